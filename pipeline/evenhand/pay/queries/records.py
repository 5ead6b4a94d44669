"""One person's row of `adjustments`, and the pay distributions that it was compared with."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import duckdb
import numpy as np

from evenhand.core.payroll import Payroll, SortedRecords
from evenhand.core.quantiles import Interpolation
from evenhand.core.segments import FloatArray, IntArray
from evenhand.storage.database import fetch_records

# True for a row of `adjustments` that `include` or `exclude` leaves out.
IS_FILTERED_SQL = "coalesce(starts_with(reason, 'left out by `'), false)"

_ADDITIVE_FIELDS = (
    *("value", "fte", "hours", "variable", "local_target", "pooled_target", "target"),
    *("adjustment", "adjusted_value", "gap_part", "pool_part", "pay_share"),
    *("expected_value", "expected_low", "expected_high", "pooled_adjustment"),
)


class ExplanationStep(NamedTuple):
    """A numbered section of the explanation. Its formulas are exact enough to recompute."""

    heading: str
    lines: list[str]


@dataclass(frozen=True)
class AdjustmentRecord:
    """A row of `adjustments`, with NULL as NaN in numeric fields and as "" in text fields."""

    row_number: int
    id: str
    category: str
    pool: str
    group_name: str
    status: str
    reason: str
    counted: bool
    value: float
    fte: float
    hours: float
    variable: float
    percentile: float
    local_target: float
    pooled_target: float
    target: float
    adjustment: float
    adjusted_value: float
    relative_adjustment: float
    gap_part: float
    pool_part: float
    pay_share: float
    pay_basis: str
    currency: str
    source_value: float
    source_adjustment: float
    expected_value: float
    expected_low: float
    expected_high: float
    pooled_adjustment: float
    override_reason: str
    # The person's rows, if several are combined. This record then has the sums of their amounts.
    assignments: tuple[AdjustmentRecord, ...] = ()

    def get_rows(self) -> tuple[AdjustmentRecord, ...]:
        return self.assignments or (self,)

    @property
    def full_time_pay(self) -> float:
        return self.value / self.fte

    @property
    def full_time_target(self) -> float:
        return self.target / self.fte


def fetch_adjustment_records(
    database: duckdb.DuckDBPyConnection, person_id: str
) -> list[AdjustmentRecord]:
    """Return the rows whose id is `person_id`, with those that were combined as one record."""
    null_values: dict[str, Any] = {
        field.name: np.nan if field.type is float else ""
        for field in fields(AdjustmentRecord)
        if field.name != "assignments"
    }
    records = []
    query = "FROM adjustments WHERE id = ? ORDER BY row_number"
    for row in fetch_records(database, query, person_id):
        cells = {name: row[name] for name in null_values if row[name] is not None}
        records.append(AdjustmentRecord(**(null_values | cells)))
    if not (assignments := tuple(record for record in records if record.pay_share < 1)):
        return records
    sums: dict[str, Any] = {
        name: sum(getattr(row, name) for row in assignments) for name in _ADDITIVE_FIELDS
    }
    sums["relative_adjustment"] = sums["adjustment"] / sums["value"]
    primary_row = max(assignments, key=lambda row: row.counted)
    person = replace(primary_row, assignments=assignments, **sums)
    return [person, *(record for record in records if not record.pay_share < 1)]


@dataclass(frozen=True)
class ComparisonPool:
    """The compared rows of a person's pool, or of their category if it has no pool."""

    payroll: Payroll
    category_names: list[str]
    group_names: list[str]
    category_index: int  # of the person's category
    group_index: int  # of the person's group

    @classmethod
    def load(
        cls,
        database: duckdb.DuckDBPyConnection,
        record: AdjustmentRecord,
        interpolation: Interpolation,
    ) -> ComparisonPool:
        columns = database.execute(
            "SELECT category, group_name, value / fte AS pay FROM adjustments "
            "WHERE counted AND status NOT IN ('outlier', 'set_aside') "
            "AND (category = ? OR pool = ?) ORDER BY category, pay",
            [record.category, record.pool],
        ).fetchnumpy()
        category_names, category_codes = _encode_labels(columns["category"].tolist())
        group_names, group_codes = _encode_labels(columns["group_name"].tolist())
        sorted_records = SortedRecords(
            row=np.arange(len(category_codes)),
            pay=np.asarray(columns["pay"]),
            group=group_codes.astype(np.int8),
            category=category_codes,
            category_pools=np.zeros(len(category_names), dtype=np.intp),
            group_count=max(len(group_names), 2),
            interpolation=interpolation,
        )
        return cls(
            sorted_records.sort_by_group(),
            category_names,
            group_names,
            category_names.index(record.category),
            group_names.index(record.group_name),
        )

    def get_sorted_pay(self, group_index: int) -> FloatArray:
        """Return the ascending full-time pay of a group in the person's category."""
        payroll = self.payroll
        pay: FloatArray = payroll.pay[
            (payroll.category == self.category_index) & (payroll.group == group_index)
        ]
        return pay

    def list_nonempty_groups(self) -> list[int]:
        """Return the indices of the groups that have rows in the person's category."""
        return [int(index) for index in np.flatnonzero(self.payroll.sizes[:, self.category_index])]


def _encode_labels(labels: list[str]) -> tuple[list[str], IntArray]:
    """Return the distinct labels in order of first occurrence, and each label's index in them."""
    codes = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    return list(codes), np.array([codes[label] for label in labels], dtype=np.intp)
