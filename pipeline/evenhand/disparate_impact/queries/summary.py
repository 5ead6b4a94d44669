"""The terminal summary of a disparate impact audit."""

import duckdb

from evenhand.disparate_impact.report.formatting import format_level, format_rate
from evenhand.disparate_impact.terms import TECHNIQUE_LABELS, VERDICT_LABELS, build_column_labels
from evenhand.reporting.formatting import format_list
from evenhand.reporting.run_summary import SummaryFormatter
from evenhand.reporting.terminal_text import wrap_paragraph
from evenhand.reporting.text_table import format_text_table
from evenhand.storage.database import fetch_records
from evenhand.storage.runs import Run


def format_lowest_ratio(run: Run) -> str:
    ratio = run.headline.get("impact_ratio_before")
    return "" if ratio is None else f"impact ratio {format_rate(ratio)}"


def format_overview(run: Run, subject: str, *sentences: str) -> str:
    """Return the heading on `subject`, the row counts, what the 80% rule asks, and `sentences`."""
    date_prefix = " for" if run.headline.get("is_dated", True) else ", audited on"
    scope = (
        f"{run.headline['headcount']:,} rows audited, {run.headline['rows_set_aside']:,} set "
        "aside. The 80% rule asks for an impact ratio of at least 80% in each "
        f"{format_list(['group', *run.settings['within']])}."
    )
    return f"{subject}{date_prefix} {run.snapshot}\n{wrap_paragraph(' '.join([scope, *sentences]))}"


def _format_sections(database: duckdb.DuckDBPyConnection, run: Run) -> list[str]:
    headline, records = run.headline, fetch_records(database, "FROM repair_levels")
    overview = f"The lowest is {format_rate(headline['impact_ratio_before'])} as given"
    if headline.get("level") is not None:
        overview += (
            f", and {format_rate(headline['impact_ratio_after'])} at a repair strength of "
            f"{format_level(headline['level'])}"
        )
    if share := next((x.get("id_dependent_share") for x in records if x["chosen"]), 0):
        overview += f". {format_rate(share)} of cases are decided by lot"
    labels = build_column_labels(run.settings)
    columns = ("technique", "level", "impact_ratio", "utility", "verdict")
    rows = [
        (
            TECHNIQUE_LABELS[record["technique"]],
            "" if record["level"] is None else format_level(record["level"]),
            format_rate(record["impact_ratio"]),
            "" if record["utility"] is None else format_rate(record["utility"]),
            VERDICT_LABELS.get(record["verdict"]),
            "<- applied" if record["chosen"] else "",
        )
        for record in records
    ]
    header = [*(labels[column] for column in columns), ""]
    return [
        format_overview(run, "Disparate impact", f"{overview}."),
        format_text_table([header, *rows], [False, True, True, True], "  "),
    ]


def _describe_output(run: Run, store_option: str) -> tuple[str, str]:
    return "The repaired data", str(run.path / "repaired.csv")


IMPACT_SUMMARY_FORMATTER = SummaryFormatter(
    format_lowest_ratio, _format_sections, _describe_output, suggested_view="latest_repair_levels"
)
