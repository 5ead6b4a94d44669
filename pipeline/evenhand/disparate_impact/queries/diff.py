"""Comparison of two runs of a disparate impact audit."""

from collections.abc import Callable

from evenhand.disparate_impact.report.formatting import format_level, format_rate
from evenhand.disparate_impact.terms import VERDICT_LABELS, build_column_labels
from evenhand.reporting.run_comparison import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    TEXT_FORMAT,
    MetricChange,
    RunComparator,
    build_table_scan,
)
from evenhand.reporting.terminal_text import format_table_lines
from evenhand.storage.runs import Run

MAX_RATE_ROWS = 60
RATIO_FORMAT = PERCENT_FORMAT._replace(value_formatter=format_rate)
_LEVEL_FORMAT = PERCENT_FORMAT._replace(value_formatter=format_level)
_VERDICT_FORMAT = TEXT_FORMAT._replace(value_formatter=VERDICT_LABELS.__getitem__)
_RATE_COLUMNS = {"headcount": COUNT_FORMAT, "rate": RATIO_FORMAT, "impact_ratio": RATIO_FORMAT}


class RateComparator(RunComparator):
    """The base of the comparators that list selection rates."""

    def format_rate_section(
        self, heading: str, build_source: Callable[[Run], str], *, only_changed: bool = False
    ) -> list[str]:
        """Compare the rows of the subquery `build_source(run)`, matched by their `key` column."""
        old_rates, new_rates = self.fetch_keyed_records(
            lambda run: (
                f"SELECT key, {', '.join(_RATE_COLUMNS)} FROM {build_source(run)} ORDER BY key"
            )
        )
        if old_rates == new_rates:
            return []
        rows = []
        for key in old_rates | new_rates:
            old_record, new_record = old_rates.get(key, {}), new_rates.get(key, {})
            transitions = (
                metric_format.format_transition(old_record.get(column), new_record.get(column))
                for column, metric_format in _RATE_COLUMNS.items()
            )
            if old_record != new_record or not only_changed:
                rows.append([key, *transitions])
        labels = build_column_labels(self.new_run.settings)
        header = [labels[column] for column in ("group_name", *_RATE_COLUMNS)]
        lines = ["", heading, *format_table_lines([header, *rows[:MAX_RATE_ROWS]])]
        if len(rows) > MAX_RATE_ROWS:
            lines.append(f"  ... and {len(rows) - MAX_RATE_ROWS:,} more. See `impact_tests`.")
        return lines


class ImpactRunComparator(RateComparator):
    """Compares the impact ratios of two repair audits, and their selection rates by group."""

    def list_metric_changes(self) -> list[MetricChange]:
        return [
            self.compare_metric("level", "Repair strength", _LEVEL_FORMAT),
            self.compare_metric("impact_ratio_before", "Impact ratio, as given", RATIO_FORMAT),
            self.compare_metric("impact_ratio_after", "Impact ratio, repaired", RATIO_FORMAT),
            self.compare_metric("verdict", "Certification", _VERDICT_FORMAT),
        ]

    def format_detail_sections(self) -> list[str]:
        def build_source(run: Run, row_filter: str) -> str:
            scan = build_table_scan(run, "selection_rates")
            return f"(SELECT group_name AS key, * FROM {scan} WHERE {row_filter})"

        def build_repaired_source(run: Run) -> str:
            level = run.headline.get("level")  # None if `level: auto` found no level
            level_sql = "NULL" if level is None else f"'{level}'::DOUBLE"
            return build_source(run, f"technique = 'repair' AND level = {level_sql}")

        return [
            *self.format_rate_section(
                "Selection, as given", lambda run: build_source(run, "technique = 'observed'")
            ),
            *self.format_rate_section("Selection, repaired", build_repaired_source),
        ]
