"""The terminal summary and the comparison of a stored selection audit."""

import duckdb

from evenhand.disparate_impact.queries.diff import RATIO_FORMAT, RateComparator
from evenhand.disparate_impact.queries.summary import format_lowest_ratio, format_overview
from evenhand.disparate_impact.report.formatting import format_rate, format_rule_result
from evenhand.disparate_impact.terms import build_column_labels
from evenhand.reporting.run_comparison import MetricChange, build_table_scan
from evenhand.reporting.run_summary import SummaryFormatter
from evenhand.reporting.text_table import format_text_table
from evenhand.storage.database import fetch_records
from evenhand.storage.runs import Run


def _format_sections(database: duckdb.DuckDBPyConnection, run: Run) -> list[str]:
    labels = build_column_labels(run.settings)
    header = (
        *(labels[column] for column in ("attribute", "unknown", "impact_ratio")),
        "Likely range",
        *(labels[column] for column in ("meets_rule", "group_name")),
    )
    rows = [
        (
            record["attribute"],
            f"{record['unknown']:,}",
            format_rate(record["impact_ratio"]),
            f"{format_rate(record['ratio_low'])} to {format_rate(record['ratio_high'])}"
            if record["impact_ratio"] is not None
            else "",
            format_rule_result(record["meets_rule"]),
            " in ".join(filter(None, (record["group_name"], record["stratum"]))),
        )
        for record in fetch_records(database, "FROM attribute_results")
    ]
    return [
        format_overview(run, "Selection rates", "These are the lowest."),
        format_text_table([header, *rows], [False, True, True], "  "),
    ]


def _describe_output(run: Run, store_option: str) -> tuple[str, str]:
    return "Every test", f"evenhand export tests.xlsx --run {run.run_id[:8]}{store_option}"


SELECTION_SUMMARY_FORMATTER = SummaryFormatter(
    format_lowest_ratio, _format_sections, _describe_output, suggested_view="latest_impact_tests"
)


class SelectionRunComparator(RateComparator):
    """Compares the lowest impact ratio, and the selection rates by attribute, stratum and group."""

    def list_metric_changes(self) -> list[MetricChange]:
        return [self.compare_metric("impact_ratio_before", "Lowest impact ratio", RATIO_FORMAT)]

    def format_detail_sections(self) -> list[str]:
        def build_source(run: Run, key: str, row_filter: str) -> str:
            scan = build_table_scan(run, "impact_tests")
            return f"(SELECT {key} AS key, * FROM {scan} WHERE {row_filter})"

        group_key = "attribute || ': ' || group_name"
        return [
            *self.format_rate_section(
                "Selection overall", lambda run: build_source(run, group_key, "stratum IS NULL")
            ),
            *self.format_rate_section(
                "Selection by stratum",
                lambda run: build_source(
                    run, f"{group_key} || ' in ' || stratum", "stratum IS NOT NULL"
                ),
                only_changed=True,
            ),
        ]
