"""Parses and validates the columns that give each row's share of full time."""

from collections.abc import Sequence

import numpy as np

from evenhand.core.normalization import PERIODS, WorkingTime, find_commonest_week
from evenhand.core.segments import IntArray
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.validation.numbers import CHECK, read_numbers
from evenhand.validation.exclusions import ColumnReader, ValidationResult
from evenhand.validation.validator import SchemaValidator


def get_share_columns(config: AdjustmentConfig) -> dict[str, str]:
    """Return the columns of which each row must fill one, by key."""
    columns = config.columns.get_working_time_columns() if config.depends_on_working_time else {}
    return {key: column for key, column in columns.items() if key != "full_time_hours"}


def read_working_time(
    read_column: ColumnReader,
    basis: IntArray | int,
    config: AdjustmentConfig,
    validator: SchemaValidator,
) -> tuple[WorkingTime, float]:
    """Return the working time columns, and the audit's full-time weekly hours."""
    result, arrays = validator.result, {}
    was_kept = result.kept
    for key, column in config.columns.get_working_time_columns().items():
        scale = config.fte_scale if key == "fte" else None
        numbers = read_numbers(read_column, key, column, validator, scale)
        arrays[key] = np.where(numbers > 0, numbers, np.nan)
    working_time = WorkingTime(**arrays)
    full_time_hours = config.full_time_hours or result.resolve_fact(
        "full-time hours", find_commonest_week, working_time.count_full_time_weeks()
    )
    if not (share_columns := get_share_columns(config)):
        return working_time, full_time_hours

    share = working_time.compute_share(full_time_hours, basis, PERIODS.index(config.pay_period))
    assert share is not None
    # A row with an invalid cell has its finding already.
    share = np.where(was_kept & ~result.kept, 1.0, share)
    validator.validate_numbers("share", next(iter(share_columns.values())), share)
    if "paid_hours" in share_columns:
        earlier_columns = [arrays[key] for key in share_columns][:-1]
        is_from_paid_hours = np.isnan(np.array(earlier_columns)).all(axis=0)
        paid_share = np.where(is_from_paid_hours & (np.asarray(basis) >= 0), share, np.nan)
        validator.validate_numbers("paid_share", share_columns["paid_hours"], paid_share)
    result.check_input(_reject_contradictions, working_time.count_contradictions(full_time_hours))
    return working_time, full_time_hours


def _reject_contradictions(summaries: Sequence[tuple[int, int]], result: ValidationResult) -> None:
    contradiction_count, part_time_count = map(sum, zip(*summaries, strict=True))
    if 2 * contradiction_count > part_time_count:
        result.record_input_error(
            CHECK,
            f"`hours` and `fte` contradict each other in {contradiction_count:,} part-time rows",
            "If the hours are the full-time week that `fte` refers to, name that column as "
            "`columns.full_time_hours`, not as `columns.hours`. Otherwise remove the wrong column.",
        )
