"""The mean and median gap of each legal entity, beside those of the whole employer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.pay import terms
from evenhand.pay.report.categories import CategorySummary
from evenhand.pay.report.gaps import GapSummary
from evenhand.pay.report.headcounts import Headcounts
from evenhand.pay.statutory_groups import are_women_and_men
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.disclosure import Counts
from evenhand.reporting.document import Cell, Section, Table
from evenhand.reporting.formatting import SUPPRESSED_TEXT, format_optional, null_to_nan

MAX_LISTED_ENTITIES = 30
_ENTITIES_SQL = f"""
SELECT entity, count(*) OVER () AS entity_count,
    max(value) FILTER (indicator = 'headcount' AND group_name = $1)::BIGINT AS headcount_a,
    max(value) FILTER (indicator = 'headcount' AND group_name = $2)::BIGINT AS headcount_b,
    max(value) FILTER (indicator = 'mean_gap') AS mean_gap,
    max(value) FILTER (indicator = 'median_gap') AS median_gap,
    any_value(flagged_count) AS flagged_count, any_value(comparable_count) AS comparable_count
FROM indicators LEFT JOIN (
    SELECT entity, count(*) FILTER (needs_assessment) AS flagged_count,
        count(mean_gap) AS comparable_count
    FROM categories GROUP BY entity
) USING (entity)
WHERE entity IS NOT NULL AND stage = 'before' GROUP BY entity
ORDER BY headcount_a + headcount_b DESC, entity LIMIT {MAX_LISTED_ENTITIES}
"""


@dataclass(frozen=True)
class EntityGaps:
    name: str
    group_sizes: Counts
    mean_gap: float | None
    median_gap: float | None
    flag_counts: tuple[int, int] | None  # categories at 5% or more, and those with both groups
    is_exact: bool = True
    entity_count: int = 0  # of the employer, listed or not


def read_entity_gaps(
    context: ReportContext, headcounts: Headcounts, categories: CategorySummary
) -> list[EntityGaps]:
    """Return the largest entities, with None for each suppressed value."""
    group_pair = headcounts.group_pair
    if not context.settings["columns"]["entity"] or not are_women_and_men(*group_pair):
        return []
    rows = context.fetch_rows(_ENTITIES_SQL, *group_pair)
    visible_names = select_visible_entities(rows, headcounts, categories)

    def build_entity(row: Row) -> EntityGaps:
        name, is_visible = row["entity"], row["entity"] in visible_names
        precision = context.disclosure.get_precision(group_pair, "pay", "entity", [name])
        mean_gap, median_gap = (
            precision.round_ratio(null_to_nan(row[column])) if is_visible else None
            for column in ("mean_gap", "median_gap")
        )
        is_count_visible = is_visible and categories.is_within_gap_visible
        return EntityGaps(
            name,
            (row["headcount_a"], row["headcount_b"]),
            mean_gap,
            median_gap,
            (row["flagged_count"] or 0, row["comparable_count"] or 0) if is_count_visible else None,
            precision.is_exact,
            row["entity_count"],
        )

    return list(map(build_entity, rows))


def build_entity_sections(
    headcounts: Headcounts,
    gaps: GapSummary,
    categories: CategorySummary,
    entities: Sequence[EntityGaps],
) -> list[Section]:
    """Return the section, or no section if there are no `entities`."""
    if not entities:
        return []
    flag_counts = categories.assessment_count, categories.comparable_count
    employer = EntityGaps(
        terms.WHOLE_EMPLOYER,
        headcounts.sum_for_pair("headcount"),
        gaps.mean_gap,
        gaps.median_gap,
        flag_counts if categories.is_within_gap_visible else None,
    )
    rows = [
        (
            Cell(entity.name, headcounts.format_pair_sizes(entity.group_sizes)),
            format_optional(entity.mean_gap),
            format_optional(entity.median_gap),
            "{:,} of {:,}".format(*entity.flag_counts) if entity.flag_counts else SUPPRESSED_TEXT,
        )
        for entity in (employer, *entities)
    ]
    notes = []
    if not all(entity.is_exact for entity in entities):
        notes.append("Gaps are rounded or withheld where few people differ from another run.")
    if omitted_count := entities[0].entity_count - len(entities):
        notes.append(f"Smaller entities left out: {omitted_count:,}.")
    headings = (terms.ENTITY, terms.MEAN_GAP, terms.MEDIAN_GAP, "Categories at 5% or more")
    introduction = "These are the gaps in total pay, before the raises."
    table = Table.from_rows(headings, rows, "wide")
    return [Section("Each legal entity", [introduction], tables=[table], notes=notes)]


def select_visible_entities(
    entities: Sequence[Row], headcounts: Headcounts, categories: CategorySummary
) -> set[str]:
    """Return the entities that leave no small remainder, with or without the listed categories."""
    disclosure = headcounts.disclosure
    listed_sizes: Counter[tuple[str | None, int]] = Counter()
    for category in categories.listed_categories:
        for index, size in enumerate(category.group_sizes):
            listed_sizes[category.entity, index] += size
    cells: dict[str, Counts] = {}
    for entity in entities:
        name, sizes = entity["entity"], (entity["headcount_a"], entity["headcount_b"])
        unlisted_sizes = [size - listed_sizes[name, index] for index, size in enumerate(sizes)]
        if disclosure.meets_min_size(*sizes) and disclosure.is_safe(*unlisted_sizes):
            cells[name] = [*sizes, *unlisted_sizes]
    totals = headcounts.sum_for_pair("headcount")
    unlisted_totals = [
        total - sum(category.group_sizes[index] for category in categories.listed_categories)
        for index, total in enumerate(totals)
    ]
    return disclosure.apply_secondary_suppression(cells, [*totals, *unlisted_totals])
