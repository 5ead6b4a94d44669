"""The columns of `adjustments` that audits and `adjust` derive from the engine's results."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from evenhand.core.adjustment_policy import round_amount
from evenhand.core.normalization import split_amount
from evenhand.core.partitioning import Columns
from evenhand.core.payroll import STATUS_NAMES, Status
from evenhand.core.segments import FloatArray, divide_safely
from evenhand.ingestion.labels import EncodedColumn
from evenhand.pay.validation.records import ValidatedBatch

TARGET_COLUMNS = ("percentile", "local_target", "pooled_target", "target")
EXPECTED_COLUMNS = ("expected_value", "expected_low", "expected_high")

_SPLIT_COLUMNS = ("value", "fte", "hours", "variable", *TARGET_COLUMNS[1:], *EXPECTED_COLUMNS)
# An override need not be a multiple of `round_to`, so it is split in this unit if that is smaller.
_OVERRIDE_UNIT = 0.01
_STATUS_LABELS = pa.array(STATUS_NAMES)
_STATUS_REASONS = {
    Status.insufficient_evidence: "too few people of each group to compare, and no donor category",
    Status.single_group: "the category has one group only",
    Status.outlier: "the pay is too far from the median of the person's peers",
}


def select_conversion_columns(records: ValidatedBatch) -> Columns:
    """Return the columns that map a person's results back to each row and its own units."""
    amounts, columns = records.amounts, {}
    if amounts.conversion_factor is not None:
        columns["conversion_factor"] = amounts.conversion_factor
    if split := amounts.split:
        columns["pay_share"] = split.pay_share
        columns["share_lower"], columns["share_upper"] = split.share_bounds
    return columns | {"source_value": amounts.source_value} if columns else columns


def split_over_rows(rows: Columns, round_to: float | None = None) -> Columns:
    """Return `rows` with each person's amounts divided over their rows in proportion to pay."""
    if (pay_share := rows.get("pay_share")) is None:
        return rows
    parts = {name: rows[name] * pay_share for name in _SPLIT_COLUMNS if name in rows}
    for name in {"adjustment", "pooled_adjustment"} & rows.keys():
        if round_to:
            unit = np.where(rows["is_overridden"], min(round_to, _OVERRIDE_UNIT), round_to)
            bounds = rows["share_lower"], rows["share_upper"]
            parts[name] = round_amount(split_amount(rows[name] / unit, *bounds, 1.0) * unit)
        else:
            parts[name] = rows[name] * pay_share
    gap_share = divide_safely(rows["gap_part"], rows["adjustment"], 0.0)
    return rows | parts | {"gap_part": parts["adjustment"] * gap_share}


def derive_source_columns(rows: Columns) -> dict[str, FloatArray]:
    """Return the pay, raise and new pay of `rows` in their own basis and currency."""
    value, adjustment = rows.get("source_value", rows["value"]), rows["adjustment"]
    if "conversion_factor" in rows:
        adjustment = np.where(adjustment == 0, 0.0, adjustment / rows["conversion_factor"])
    return {
        "source_value": value,
        "source_adjustment": adjustment,
        "source_adjusted_value": value + adjustment,
    }


def derive_result_columns(
    rows: Columns, reasons: Sequence[str]
) -> dict[str, FloatArray | EncodedColumn]:
    """Return the result columns of `adjustments` for input rows.

    `rows` has `value` and `reason_index`, and the columns of `ComputedAdjustmentsModel`. For a row
    that was not compared, `status_code` is -1, the targets are NaN and the amounts are 0.
    """
    value, adjustment, reason_index = rows["value"], rows["adjustment"], rows["reason_index"]
    uncompared = np.flatnonzero(rows["status_code"] < 0)
    status: np.ndarray = rows["status_code"].copy()
    # A row that is neither compared nor set aside is an outlier.
    status[uncompared] = np.where(reason_index[uncompared] < 0, Status.outlier, Status.set_aside)
    reason = reason_index.copy()
    for index, code in enumerate(_STATUS_REASONS, len(reasons)):
        reason[status == code.value] = index
    with np.errstate(divide="ignore", invalid="ignore"):
        relative_adjustment = adjustment / value
    # These rows are few, and a mask over all would take longer than the division.
    irregular = np.flatnonzero(~(value > 0))
    relative_adjustment[irregular] = np.where(
        adjustment[irregular] == 0, 0.0, divide_safely(adjustment[irregular], value[irregular])
    )
    return {
        "value": value,
        **{name: rows[name] for name in TARGET_COLUMNS},
        "adjustment": adjustment,
        "adjusted_value": value + adjustment,
        "relative_adjustment": relative_adjustment,
        "gap_part": rows["gap_part"],
        "pool_part": adjustment - rows["gap_part"],
        "status": EncodedColumn(status, _STATUS_LABELS),
        "reason": EncodedColumn(reason, pa.array([*reasons, *_STATUS_REASONS.values()])),
    }
