"""The terminal summary of a pay audit."""

from collections.abc import Callable, Iterable

import duckdb

from evenhand.pay import terms
from evenhand.pay.category_verdicts import CATEGORY_ACTIONS_SQL, PRIORITY_ORDER_SQL
from evenhand.pay.cost_comparison import count_inversions, format_cost, read_cost_comparison
from evenhand.pay.gap_breakdown import compute_gap_breakdown, iter_labelled_parts, round_parts
from evenhand.pay.unit_labels import format_run_unit
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.formatting import (
    format_category,
    format_column_name,
    format_money,
    format_percent,
    format_points,
    null_to_nan,
)
from evenhand.reporting.run_summary import SummaryFormatter
from evenhand.reporting.terminal_text import wrap_paragraph
from evenhand.reporting.text_table import format_text_table
from evenhand.storage.runs import Run

_MAX_LISTED_GROUPS = 100
_MAX_LISTED_CATEGORIES = 5
_GROUP_COSTS_SQL = f"""
SELECT group_name AS name, sum(adjustment) AS cost, count(*) FILTER (counted) AS headcount,
    count(*) FILTER (counted AND adjustment > 0) AS people_raised
FROM adjustments WHERE status != 'set_aside'
GROUP BY name ORDER BY cost DESC, name LIMIT {_MAX_LISTED_GROUPS}
"""
_CATEGORY_COSTS_SQL = f"""
SELECT category AS name, * FROM categories WHERE cost != 0
ORDER BY cost DESC, name LIMIT {_MAX_LISTED_CATEGORIES}
"""


def _format_result(run: Run) -> str:
    headline = run.headline
    if headline.get("cost") is None:
        return ""
    return f"{headline['method']}: {format_money(headline['cost'])} {format_run_unit(run)}"


def _format_sections(database: duckdb.DuckDBPyConnection, run: Run) -> list[str]:
    context, period = ReportContext.read(database, [], {}), format_run_unit(run)
    group_costs = _format_cost_breakdown(context.fetch_rows(_GROUP_COSTS_SQL))
    category_costs = _format_cost_breakdown(context.fetch_rows(_CATEGORY_COSTS_SQL))
    date_text = f" for {run.snapshot}" if run.headline.get("is_dated", True) else ""
    return [
        f"Cost of the raises{date_text}, {period}\n{_format_total_costs(context)}",
        *_format_gap_sections(context),
        f"People\n{_format_headcounts(context)}",
        f"Cost by group, {period}\n{group_costs}",
        f"Costliest categories, {period}\n{category_costs}",
    ]


def _format_total_costs(context: ReportContext) -> str:
    comparison = read_cost_comparison(context)
    rows = [
        (
            entry.name,
            entry.method,
            format_cost(entry.cost, format_money),
            comparison.format_share(entry),
            format_money(entry.chance_cost) if entry.cost and entry.chance_cost else "",
            terms.PLAN.lower() if entry.is_plan else "",
        )
        for entry in comparison.costs
    ]
    headings = ("", "method", "cost", "of payroll", "by chance", "")
    lines = [format_text_table([headings, *rows], [False, False, True, True, True], "  ")]
    sentences = [
        *map(comparison.describe_chance, comparison.costs),
        comparison.describe_affordable_gap(),
    ]
    return "\n".join(lines + [wrap_paragraph(sentence) for sentence in sentences if sentence])


def _format_gap_sections(context: ReportContext) -> list[str]:
    """Return the gap's parts and the flagged categories, which version 0.1 did not store."""
    [first_category] = context.fetch_rows("FROM categories LIMIT 1") or [{}]
    if first_category.get("adjusted_finding") is None:
        return []
    sections = []
    if parts := round_parts(compute_gap_breakdown(context)):
        part_rows = [(format_points(x.gap), label) for label, x in iter_labelled_parts(parts)]
        sections.append(
            f"What makes up the mean gap of {format_percent(context.run_record['mean_gap'])}, in "
            f"percentage points\n{format_text_table(part_rows, [True], '  ')}"
        )
    if categories := context.fetch_rows(
        f"SELECT *, count(*) OVER () AS flagged_count FROM {CATEGORY_ACTIONS_SQL} "
        f"WHERE action IS NOT NULL ORDER BY {PRIORITY_ORDER_SQL} LIMIT {_MAX_LISTED_CATEGORIES}"
    ):
        count_text = f"{len(categories)} of {categories[0]['flagged_count']:,}"
        table = _format_categories(categories, bool(context.settings["columns"]["factors"]))
        sections.append(f"Categories that need attention ({count_text})\n{table}")
    return sections


def _format_categories(categories: Iterable[Row], has_factors: bool) -> str:
    formatters: dict[str, Callable[[Row], str]] = {
        terms.CATEGORY: lambda row: format_category(row["category"], row["label"]),
        terms.MEAN_GAP: lambda row: format_percent(null_to_nan(row["mean_gap"])),
        terms.UNEXPLAINED_GAP: lambda row: format_percent(null_to_nan(row["adjusted_gap"])),
        terms.MAIN_FACTOR: lambda row: format_column_name(row["main_factor"] or ""),
        terms.VERDICT: lambda row: terms.VERDICT_LABELS[row["verdict"]],
        "Action": lambda row: terms.ACTION_LABELS[row["action"]],
    }
    if not has_factors:
        del formatters[terms.UNEXPLAINED_GAP], formatters[terms.MAIN_FACTOR]
    rows = [[format_cell(row) for format_cell in formatters.values()] for row in categories]
    return format_text_table(
        [[*map(str.lower, formatters)], *rows], [False, True, has_factors], "  "
    )


def _format_headcounts(context: ReportContext) -> str:
    headline = context.run_record
    exclusions = context.database.execute(
        "SELECT reason, count(*) AS row_count FROM adjustments WHERE status = 'set_aside' "
        "GROUP BY reason ORDER BY row_count DESC, reason"
    ).fetchall()
    combined_count = headline["rows_read"] - headline["rows_set_aside"] - headline["headcount"]
    rows = [
        (f"{headline['rows_read']:,}", "rows read"),
        (f"{headline['headcount']:,}", "people audited"),
        *([(f"{combined_count:,}", "further rows of those people")] if combined_count else []),
        *((f"{row_count:,}", f"set aside: {reason}") for reason, row_count in exclusions),
        (f"{headline['outliers']:,}", "outliers, which get no raise"),
        (format_percent(headline["uncompared_share"]), "had nobody to be compared with"),
    ]
    if override_count := headline.get("overrides"):
        rows.append((f"{override_count:,}", "with an override"))
    if inversion_count := count_inversions(context):
        label = "put behind a colleague with lower expected pay (the `inversions` view)"
        rows.append((f"{inversion_count:,}", label))
    if headline["mean_gap"] is not None:
        formula = f"({headline['group_b']} - {headline['group_a']}) / {headline['group_b']}"
        rows.append((format_percent(headline["mean_gap"]), f"mean pay gap, as {formula}"))
    return format_text_table(rows, [True], "  ")


def _format_cost_breakdown(records: Iterable[Row]) -> str:
    rows = [
        (
            format_category(record["name"], record.get("label")),
            format_money(record["cost"]),
            f"{record['people_raised']:,} of {record['headcount']:,} raised",
        )
        for record in records
    ]
    return format_text_table(rows, [False, True], "  ") if rows else "  none"


def _describe_output(run: Run, store_option: str) -> tuple[str, str]:
    return "The raises (confidential)", f"evenhand export raises.xlsx{store_option}"


PAY_SUMMARY_FORMATTER = SummaryFormatter(
    _format_result, _format_sections, _describe_output, suggested_view="latest_categories"
)
