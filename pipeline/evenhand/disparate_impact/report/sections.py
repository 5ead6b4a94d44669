"""The cells and sections that the pages of selection and repair audits share."""

import math
from collections.abc import Mapping, Sequence

from evenhand.core.repair.estimate import Estimate
from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.problem_reasons import DISCARDED_CELL_SUFFIX
from evenhand.disparate_impact.report.comparisons import Comparison, Comparisons, get_cell_key
from evenhand.disparate_impact.report.formatting import format_p_value, format_rate
from evenhand.disparate_impact.terms import build_column_labels
from evenhand.reporting.charts import IntervalPlot
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Cell, Figure, Section, Table
from evenhand.reporting.formatting import SUPPRESSED_TEXT, format_list
from evenhand.reporting.svg import Axis
from evenhand.reporting.trend import build_omission_notes, build_trend_chart, select_comparable_runs

MAX_STRATUM_ROWS = 20
RATIO_NOTE = "The dot is the impact ratio, the line its likely range, and the upright mark 80%."
WORKBOOK_NOTE = "The confidential workbook, from “evenhand export”, has them all."
TEST_NOTE = (
    "The shortfall is how many more of the group would be selected at the reference group's rate. "
    "The evidence is strong where chance is an unlikely cause, even among so many comparisons, "
    "weak where chance could well be the cause, and unclear in between."
)


def build_estimate_cell(estimate: Estimate | None, axis: Axis, reference_value: float) -> Cell:
    if estimate is None:
        return Cell(SUPPRESSED_TEXT)
    value, low, high = estimate.value, estimate.low, estimate.high
    if not math.isfinite(value + low + high):
        return Cell(format_rate(value))
    return Cell(
        format_rate(value),
        f"({format_rate(low)} to {format_rate(high)})" if low < high else "",
        IntervalPlot(axis, value, low, high, reference_value),
    )


def build_ratio_cell(impact_ratio: Estimate | None) -> Cell:
    return build_estimate_cell(impact_ratio, Axis("", 0, 1.3, ()), MIN_IMPACT_RATIO)


def build_test_cells(comparison: Comparison) -> list[Cell]:
    """Return the shortfall and the evidence."""
    if comparison.reference is None:
        return [Cell(SUPPRESSED_TEXT)] * 2
    p_value, shortfall = comparison.row["p_value"], comparison.shortfall
    return [
        Cell(f"{shortfall:,}" if shortfall else "–"),
        Cell("–")
        if p_value is None
        else Cell(comparison.evidence.name.capitalize(), format_p_value(p_value)),
    ]


def build_comparison_table(
    context: ReportContext,
    items: Sequence[Comparison],
    repaired_ratios: Sequence[float | None] = (),
) -> Table:
    """Return one row for each of `items`, whose references must be visible."""
    labels, rows = build_column_labels(context.settings), []
    for item in items:
        row, reference = item.row, item.get_reference()
        location = f"in {row['stratum']}" if row["stratum"] else "in the totals"
        scope = f"{location}, " if context.settings["within"] else ""
        rows.append(
            [
                Cell(row["group_name"], f"{scope}against {reference['group_name']}"),
                *(Cell(f"{x['selected']:,}\xa0of\xa0{x['headcount']:,}") for x in (row, reference)),
                build_ratio_cell(item.impact_ratio),
                *build_test_cells(item),
            ]
        )
    columns = ("group_name", "selected", "reference_group", "impact_ratio", "shortfall")
    headings = [*(labels[column] for column in columns), "Evidence"]
    if repaired_ratios:
        headings.append(f"{labels['impact_ratio']}, repaired")
        for cells, ratio in zip(rows, repaired_ratios, strict=True):
            cells.append(Cell(format_rate(ratio)))
    return Table(headings, rows, "wide")


def build_stratum_sections(context: ReportContext, comparisons: Comparisons) -> list[Section]:
    """Return the table of the strata that need action most, or nothing without `within`."""
    if not (within := context.settings["within"]):
        return []
    shown = [item for item in comparisons.judged if item.row["stratum"]][:MAX_STRATUM_ROWS]
    repaired_rows = context.fetch_rows(
        "FROM impact_tests WHERE technique = 'repair' AND level = ? AND stratum IN ?",
        context.run_record["level"],
        [item.row["stratum"] for item in shown],
    )
    ratios_by_key = {get_cell_key(row): row["impact_ratio"] for row in repaired_rows}
    repaired_ratios = [ratios_by_key[get_cell_key(item.row)] for item in shown if ratios_by_key]
    judged_count = sum(row["judged"] and bool(row["stratum"]) for row in comparisons.rows.values())
    notes = [
        f"{TEST_NOTE} A group of under {context.settings['min_group_size']} people is not judged "
        f"in that {format_list(within)}."
    ]
    if len(shown) < judged_count:
        notes.append(
            f"The table has {len(shown):,} of {judged_count:,} comparisons, and none that would "
            f"single out a small group. {WORKBOOK_NOTE}"
        )
    introduction = (
        f"The 80% rule is judged in each {format_list(within)}, since opposite differences can "
        "cancel out in the totals. Groups that fall short come first, by evidence and shortfall."
    )
    tables = [build_comparison_table(context, shown, repaired_ratios)] if shown else []
    return [Section(f"In each {format_list(within)}", [introduction], tables=tables, notes=notes)]


def build_trend_sections(
    context: ReportContext, labels_by_column: Mapping[str, str]
) -> list[Section]:
    if not context.earlier_runs:
        return []
    runs = select_comparable_runs(context)
    notes = build_omission_notes(context, runs)
    if len(runs) < 2:
        return [Section("Over time", notes)]
    rows = [
        (
            run["snapshot"].isoformat(),
            *(format_rate(run.get(column)) for column in labels_by_column),
        )
        for run in runs
    ]
    chart = build_trend_chart(runs, "Lowest impact ratio", labels_by_column)
    figure = Figure("The least favoured group against the most favoured", chart)
    table = Table.from_rows(("Snapshot", *labels_by_column.values()), rows)
    return [Section("Over time", (), [figure], [table], notes)]


def build_coverage_section(context: ReportContext) -> Section:
    run_record = context.run_record
    introduction = (
        f"The file has {run_record['rows_read']:,} rows: {run_record['headcount']:,} audited and "
        f"{run_record['rows_set_aside']:,} set aside."
    )
    # Group by `kind`, because `reason` can quote a cell. A row with several problems counts once.
    kind_rows = context.fetch_rows(
        """SELECT kind, count(*) AS row_count FROM (
            SELECT min(kind) AS kind FROM problems WHERE severity = 'set_aside' GROUP BY row_number
        ) GROUP BY kind ORDER BY row_count DESC, kind"""
    )
    exclusion_counts = [(row["kind"].replace("`", ""), row["row_count"]) for row in kind_rows]
    if filtered_count := run_record["rows_set_aside"] - sum(count for _, count in exclusion_counts):
        exclusion_counts.append(("left out by the audit's filters", filtered_count))
    rows = [(f"Set aside: {reason}", f"{count:,}") for reason, count in exclusion_counts]
    rows += [
        (f"Kept: {row['kind']}", f"{row['row_count']:,}")
        for row in context.fetch_rows(
            "SELECT kind, count(*) AS row_count FROM problems WHERE suffix(kind, ?) "
            "GROUP BY kind ORDER BY kind",
            DISCARDED_CELL_SUFFIX,
        )
    ]
    tables = [Table.from_rows(("Rows of the file", "Number"), rows)] if rows else []
    return Section("Who is covered", [introduction], tables=tables)
