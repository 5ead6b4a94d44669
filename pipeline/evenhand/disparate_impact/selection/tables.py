"""The tables of a selection audit's report: each attribute's groups, and their error rates."""

from evenhand.disparate_impact.report.comparisons import Comparison, Comparisons
from evenhand.disparate_impact.report.findings import describe_cell, describe_outcome
from evenhand.disparate_impact.report.formatting import format_rate
from evenhand.disparate_impact.report.sections import build_ratio_cell, build_test_cells
from evenhand.disparate_impact.terms import build_column_labels
from evenhand.reporting.charts import Bar, BarChart
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.document import Cell, Figure, Section, Table
from evenhand.reporting.formatting import SUPPRESSED_TEXT, format_list

MAX_GROUP_ROWS = 100
MAX_BARS = 10


def _list_overall_comparisons(comparisons: Comparisons, attribute: str) -> list[Comparison]:
    """Return the visible groups of `attribute` that need action most, and their reference."""
    items = [item for key, item in comparisons.visible.items() if key[:2] == (attribute, None)]
    references = [item for item in items if item.reference is item.row]
    others = [item for item in items if item.reference is not item.row]
    return [*references, *others][:MAX_GROUP_ROWS]


def build_attribute_section(
    context: ReportContext, comparisons: Comparisons, result: Row
) -> Section:
    attribute, settings = result["attribute"], context.settings
    items, labels = _list_overall_comparisons(comparisons, attribute), build_column_labels(settings)
    rows: list[list[str | Cell]] = [
        [
            Cell(item.row["group_name"], "reference" if item.reference is item.row else ""),
            f"{item.row['headcount']:,}",
            f"{item.row['selected']:,}",
            format_rate(item.row["rate"]),
            build_ratio_cell(item.impact_ratio),
            format_rate(item.stratified_ratio) if item.has_ratio and settings["within"] else "",
            *build_test_cells(item),
        ]
        for item in items
    ]
    columns = ("group_name", "headcount", "selected", "rate", "impact_ratio")
    headings = (
        *(labels[column] for column in columns),
        f"In the same {labels['stratum']}",
        labels["shortfall"],
        "Evidence",
    )
    notes = [f"People whose group is unknown: {result['unknown']:,}."]
    group_count = sum(key[:2] == (attribute, None) for key in comparisons.rows)
    if omitted_count := group_count - len(items):
        notes.append(
            f"Groups left out: {omitted_count:,}. The table has up to {MAX_GROUP_ROWS}, and none "
            f"that has under {context.disclosure.min_cell_size} people or would give such a group "
            "away by subtraction."
        )
    if any(item.row["headcount"] < settings["min_group_size"] for item in items):
        notes.append(f"A group of under {settings['min_group_size']} people has no ratio.")
    paragraphs = []
    if attribute == settings["protected"][0]["column"] and settings["within"]:
        within = format_list(settings["within"])
        paragraphs.append(
            f"These are totals, and their evidence compares people of the same {within}. The 80% "
            f"rule is judged in each {within}, below."
        )
    tables = [Table.from_rows(headings, rows, "wide")] if rows else []
    return Section(f"By {attribute}", paragraphs, tables=tables, notes=[" ".join(notes)])


def build_error_rate_sections(context: ReportContext, comparisons: Comparisons) -> list[Section]:
    """Return the error rates of each single attribute's groups, or nothing without `truth`."""
    if not (truth := context.settings["truth"]):
        return []
    tables, labels = [], build_column_labels(context.settings)
    for attribute in context.settings["protected"]:
        rows = [
            (item.row["group_name"], *_build_error_cells(context, item.row))
            for item in _list_overall_comparisons(comparisons, attribute["column"])
        ]
        headings = (
            f"{labels['group_name']}, by {attribute['column']}",
            labels["true_positive_rate"],
            labels["false_positive_rate"],
        )
        tables.append(Table.from_rows(headings, rows))
    introduction = (
        f"A result is good where {describe_outcome(truth)}, and poor where it is anything else "
        "that is known. Where a column differs between groups, people with the same result were "
        "selected at different rates."
    )
    return [Section("Selection and later results", [introduction], tables=tables)]


def _build_error_cells(context: ReportContext, row: Row) -> list[Cell]:
    # The three counts partition the group, so a small one would follow from the other two.
    unknown_count = row["headcount"] - row["positives"] - row["negatives"]
    if not context.disclosure.is_safe(row["positives"], row["negatives"], unknown_count):
        return [Cell(SUPPRESSED_TEXT)] * 2
    return [
        Cell(format_rate(row[rate]), f"of {row[count]:,}")
        for rate, count in (
            ("true_positive_rate", "positives"),
            ("false_positive_rate", "negatives"),
        )
    ]


def build_ratio_figure(comparisons: Comparisons) -> Figure | None:
    bars = [
        Bar(
            describe_cell(item),
            item.row["impact_ratio"],
            format_rate(item.row["impact_ratio"]),
            is_muted=not item.needs_action,
        )
        for item in comparisons.ranked[:MAX_BARS]
    ]
    return Figure("Impact ratios, by need for action", BarChart(bars, 1.0)) if bars else None
