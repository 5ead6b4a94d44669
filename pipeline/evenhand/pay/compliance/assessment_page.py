"""assessment.html: the joint pay assessment of Article 10(2) of Directive (EU) 2023/970."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from evenhand.pay import terms
from evenhand.pay.compliance.assessment_points import EntityRecords, Point, build_points
from evenhand.pay.compliance.disclosed_pay import (
    DisclosedCategory,
    compute_gap,
    read_disclosed_categories,
    read_group_pay,
)
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.document import Cell, Table
from evenhand.reporting.formatting import format_optional
from evenhand.reporting.page import render_template
from evenhand.reporting.provenance import format_subtitle, get_title
from evenhand.storage.runs import ASSESSMENT_FILE

_SUMMARY_HEADINGS = {
    "category_count": "Categories",
    "open_count": "Open gaps",
    "overdue_count": "Open and overdue",
    "justified_count": "Justified gaps",
    "remedied_count": "Remedied gaps",
}
_COUNTS_SQL = """
SELECT entity, sum(category_count)::BIGINT AS category_count,
    count(*) FILTER (status = 'open') AS open_count,
    count(*) FILTER (status = 'justified') AS justified_count,
    count(*) FILTER (status = 'remedied') AS remedied_count,
    count(*) FILTER (is_overdue) AS overdue_count,
    count(*) FILTER (status = 'open' AND measure IS NULL) AS unplanned_count,
    count(*) FILTER (first_flagged < snapshot) AS followed_count
FROM (
    SELECT entity, count(*) AS category_count FROM categories GROUP BY entity
    UNION ALL BY NAME FROM assessments
)
GROUP BY entity HAVING sum(category_count) > 0
"""


@dataclass(frozen=True)
class _Chapter:
    title: str
    points: Sequence[Point]


def render_assessment(context: ReportContext) -> str:
    counts = {row["entity"]: row for row in context.fetch_rows(_COUNTS_SQL)}
    categories_by_entity = read_disclosed_categories(context)
    first_gaps = _read_first_gaps(context, [x for xs in categories_by_entity.values() for x in xs])
    leave_rows = context.read_table("leave_returns")
    chapters, summary_rows = [], []
    for entity, categories in categories_by_entity.items():
        title, entity_counts = entity or terms.WHOLE_EMPLOYER, counts[entity]
        leave = {row["group_name"]: row for row in leave_rows if row["entity"] == entity}
        records = EntityRecords(context, categories, entity_counts, leave, first_gaps)
        chapters.append(_Chapter(title, build_points(records)))
        summary_rows.append(_build_summary_row(title, [entity_counts]))
    if len(counts) > 1:
        summary_rows.insert(0, _build_summary_row(terms.WHOLE_EMPLOYER, counts.values()))
    return render_template(
        ASSESSMENT_FILE,
        subtitle=" · ".join(filter(None, [get_title(context, ""), format_subtitle(context)])),
        summary=Table.from_rows((terms.ENTITY, *_SUMMARY_HEADINGS.values()), summary_rows),
        chapters=chapters,
        omitted_entity_count=len(counts) - len(chapters),
        min_cell_size=context.disclosure.get_member_policy().min_cell_size,
        run=context.run_record,
    )


def _build_summary_row(title: str, counts: Collection[Row]) -> list[str]:
    return [title, *(f"{sum(row[key] for row in counts):,}" for key in _SUMMARY_HEADINGS)]


def _read_first_gaps(
    context: ReportContext, categories: Sequence[DisclosedCategory]
) -> dict[str, Cell]:
    """Return each category's gap when first flagged, as far as that snapshot's run disclosed it."""
    by_snapshot: dict[date, list[DisclosedCategory]] = defaultdict(list)
    for category in categories:
        by_snapshot[category.row["first_flagged"]].append(category)
    policy, cells = context.disclosure.get_member_policy(), {}
    for run in context.earlier_runs:
        rows = [category.row for category in by_snapshot[run["snapshot"]]]
        names, path = [row["category"] for row in rows], run["disclosures_path"]
        groups = read_group_pay(context, context.get_policy(path), names)
        for name, row in zip(names, rows, strict=True):
            gap, women = compute_gap(groups[name]), groups[name][0]
            # A run of version 0.1 disclosed every category that was large enough.
            if path is None and policy.meets_min_size(row["first_group_size"]):
                gap = row["first_gap"]
            if gap is not None:
                snapshot = (women and women.snapshot) or run["snapshot"]
                cells[name] = Cell(format_optional(gap), f"as of {snapshot}")
    return cells
