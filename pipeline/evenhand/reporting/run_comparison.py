"""The base class and the metric formats with which an audit kind compares two runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import duckdb

from evenhand.reporting.formatting import format_money, format_percent
from evenhand.storage.database import build_parquet_scan, fetch_records
from evenhand.storage.runs import Run

# Computes the cost of a pay run's stored input under the given settings, with the running
# version. Returns None if the input does not satisfy those settings.
type CostRecomputer = Callable[[Run, dict[str, Any]], float | None]
type KeyedRecords = dict[str, dict[str, Any]]

_MISSING_TEXT = "–"


def has_changed(old_value: Any, new_value: Any) -> bool:
    """Return whether the values differ, ignoring floating-point error."""
    if isinstance(old_value, float) and isinstance(new_value, float):
        return abs(new_value - old_value) > 1e-9 + 1e-13 * abs(old_value)
    return bool(old_value != new_value)


def format_signed(value: float, decimals: int) -> str:
    return f"{value:+,.{decimals}f}".replace("-", "−")


def format_signed_money(amount: float) -> str:
    text = format_money(amount)
    return f"+{text}" if amount > 0 and text != "0" else text


class MetricFormat(NamedTuple):
    """The formatters for the values of a metric, and for the difference of two values."""

    value_formatter: Callable[[Any], str]
    difference_formatter: Callable[[float], str]

    def format_value(self, value: Any) -> str:
        return _MISSING_TEXT if value is None else self.value_formatter(value)

    def format_difference(self, old_value: Any, new_value: Any) -> str:
        """Return `new_value - old_value`, or "" unless both are numbers and differ."""
        is_numeric = isinstance(old_value, int | float) and isinstance(new_value, int | float)
        if is_numeric and has_changed(old_value, new_value):
            return self.difference_formatter(new_value - old_value)
        return ""

    def format_transition(self, old_value: Any, new_value: Any) -> str:
        """Return "old → new", or one value if they are equal."""
        if has_changed(old_value, new_value):
            return f"{self.format_value(old_value)} → {self.format_value(new_value)}"
        return self.format_value(new_value)


COUNT_FORMAT = MetricFormat("{:,}".format, lambda difference: format_signed(difference, 0))
MONEY_FORMAT = MetricFormat(format_money, format_signed_money)
PERCENT_FORMAT = MetricFormat(
    format_percent, lambda difference: f"{format_signed(100 * difference, 2)} points"
)
TEXT_FORMAT = MetricFormat(str, str)


class MetricChange(NamedTuple):
    """One row of the headline table. A value is None if the run does not have the metric."""

    label: str
    metric_format: MetricFormat
    old_value: Any
    new_value: Any
    is_comparable: bool = True  # False if the two values have different units


def build_table_scan(run: Run, table_name: str) -> str:
    """Return the SQL table function that reads the table `table_name` of `run`."""
    return build_parquet_scan(run.path / f"{table_name}.parquet")


def build_input_cell_list(run: Run, column_names: list[str]) -> str:
    """Return the SQL select list of the trimmed cells of `column_names` in the stored input."""
    return ", ".join(
        f"coalesce(trim(column_{run.input_columns.index(name) + 1}), '')" for name in column_names
    )


@dataclass(frozen=True)
class RunComparator(ABC):
    """Compares two runs of one audit kind.

    Methods other than `list_metric_changes` require both runs to be published.
    """

    notice: ClassVar[str] = ""  # follows the sections after the headline

    database: duckdb.DuckDBPyConnection
    old_run: Run
    new_run: Run

    @abstractmethod
    def list_metric_changes(self) -> list[MetricChange]:
        """Return the headline metrics that are specific to the audit kind."""

    @abstractmethod
    def format_detail_sections(self) -> list[str]:
        """Return the lines of the sections after the headline, or none if nothing changed."""

    def has_equal_parsed_rows(self) -> bool:
        """Return whether the inputs are known to be equal after parsing, given equal settings."""
        return False

    def explain_data_change(self, changed_keys: Sequence[str]) -> Iterable[str]:
        """Return sections on what changed in the data, given the keys of the changed settings."""
        return []

    def describe_unit_mismatch(self) -> list[str]:
        """Return lines that report results in different units."""
        return []

    def attribute_change(self, recompute_cost: CostRecomputer) -> list[str]:
        """Return lines that divide the change in the result among its causes."""
        return []

    @property
    def runs(self) -> tuple[Run, Run]:
        return self.old_run, self.new_run

    def compare_metric(
        self, key: str, label: str, metric_format: MetricFormat, is_comparable: bool = True
    ) -> MetricChange:
        """Return the change in the headline value `key`."""
        old_value, new_value = (run.headline.get(key) for run in self.runs)
        return MetricChange(label, metric_format, old_value, new_value, is_comparable)

    def fetch_keyed_records(self, build_query: Callable[[Run], str]) -> list[KeyedRecords]:
        """Return the rows of `build_query(run)` for each run, indexed by their `key` column."""
        return [
            {record.pop("key"): record for record in fetch_records(self.database, build_query(run))}
            for run in self.runs
        ]

    def count_unmatched_rows(self, build_query: Callable[[Run], str]) -> tuple[int, int]:
        """Return the sizes of the multiset differences old - new and new - old."""
        old_query, new_query = map(build_query, self.runs)
        [(removed_count, added_count)] = self.database.execute(
            f"""SELECT sum(greatest(-surplus, 0)), sum(greatest(surplus, 0))
            FROM (
                SELECT * EXCLUDE (weight), sum(weight) AS surplus
                FROM (
                    SELECT *, -1 AS weight FROM ({old_query})
                    UNION ALL SELECT *, 1 FROM ({new_query})
                )
                GROUP BY ALL
            )"""
        ).fetchall()
        return removed_count or 0, added_count or 0
