"""Parses the pay columns, and normalises them to each person's pay in the audit's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from evenhand.core.normalization import HOUR, PERIODS, Assignments, PayConverter, WorkingTime
from evenhand.core.segments import BoolArray, FloatArray, IntArray
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.validation.numbers import read_numbers
from evenhand.pay.validation.units import Units, read_units
from evenhand.pay.validation.working_time import get_share_columns, read_working_time
from evenhand.validation.checks import encode_numbers
from evenhand.validation.exclusions import ColumnReader
from evenhand.validation.numbers import parse_column, read_number_column
from evenhand.validation.validator import SchemaValidator


@dataclass(frozen=True)
class SourceAmounts:
    """The amounts of each row in the export's own units. An absent or invalid cell is NaN."""

    value: FloatArray
    variable: Sequence[FloatArray]  # one array for each variable pay column, with 0 for NaN
    units: Units
    working_time: WorkingTime
    full_time_hours: float

    def find_rates_without_hours(self, config: AdjustmentConfig) -> BoolArray:
        """Return a mask of the hourly rates, if no column gives their working time."""
        is_hourly = (self.units.basis == HOUR) & (not get_share_columns(config))
        return np.broadcast_to(is_hourly, self.value.shape)


@dataclass(frozen=True)
class RowSplit:
    """How each person's amounts are divided over their rows, under `duplicate_ids: combine`."""

    primary_rows: IntArray  # the row that stands for each row's person
    pay_share: FloatArray
    share_bounds: tuple[FloatArray, FloatArray]  # the cumulative `pay_share`, without and with it


@dataclass(frozen=True)
class Amounts:
    """For each input row, its person's amounts as paid, in the audit's currency and period."""

    value: FloatArray
    fte: FloatArray | None  # the share of full time; None means 1
    hours: FloatArray | None
    variable: FloatArray | None  # the sum of the variable pay columns
    variable_parts: Sequence[FloatArray]  # its terms, or empty unless there are several
    source_value: FloatArray  # the row's own pay, as in the export
    conversion_factor: FloatArray | None  # from `source_value` to the row's part of `value`
    units: Units
    split: RowSplit | None

    @property
    def full_time_pay(self) -> FloatArray:
        return self.value if self.fte is None else self.value / self.fte


def read_source_amounts(
    read_column: ColumnReader, config: AdjustmentConfig, validator: SchemaValidator
) -> SourceAmounts:
    value, is_hourly_rate = _read_basic_pay(read_column, config, validator)
    units = read_units(read_column, config, validator)
    if is_hourly_rate is not None:
        units = replace(units, basis=np.where(is_hourly_rate, HOUR, units.basis))
    working_time, full_time_hours = read_working_time(read_column, units.basis, config, validator)
    variable = [
        np.nan_to_num(read_numbers(read_column, "variable", entry.column, validator))
        for entry in config.columns.variable
    ]
    return SourceAmounts(value, variable, units, working_time, full_time_hours)


def _read_basic_pay(
    read_column: ColumnReader, config: AdjustmentConfig, validator: SchemaValidator
) -> tuple[FloatArray, BoolArray | None]:
    """Return `value`, or `hourly_rate` where that is absent or zero, and a mask of those rows."""
    columns, uses_rate = config.columns, None
    cells = read_number_column(read_column, columns.value, validator.result)
    parsed = parse_column(cells, columns.value, validator.result)
    if columns.hourly_rate:
        rate = read_numbers(read_column, "hourly_rate", columns.hourly_rate, validator)
        uses_rate = (np.nan_to_num(parsed.values) == 0) & ~parsed.unreadable & (rate > 0)
        parsed = replace(parsed, values=np.where(uses_rate, rate, parsed.values))
    return validator.validate_numbers("value", columns.value, encode_numbers(parsed)), uses_rate


def normalize_amounts(
    source: SourceAmounts,
    config: AdjustmentConfig,
    person: IntArray | None = None,
    tie_breakers: Sequence[IntArray] = (),
) -> Amounts:
    """Convert `source` to the audit's units, and sum the rows that have the same `person` code.

    A person's primary row has the most working time, then the most pay, then the highest of
    `tie_breakers`.
    """
    period, basis = PERIODS.index(config.pay_period), source.units.basis
    working_time, full_time_hours = source.working_time, source.full_time_hours
    if person is not None and not get_share_columns(config):
        # Without working time, each person works full time, in equal parts for their rows.
        working_time = replace(working_time, fte=1 / np.bincount(person)[person])
    share = working_time.compute_share(full_time_hours, basis, period)
    hours = None
    if config.has_weekly_hours:
        hours = full_time_hours * (np.ones(len(source.value)) if share is None else share)
    if not config.depends_on_working_time:
        share = None

    converter = PayConverter(period, full_time_hours, source.units.exchange_rate, share)
    factor = converter.compute_factor(basis)
    if config.value_is_full_time:
        paid_fraction = working_time.compute_paid_fraction(full_time_hours)
        factor = factor * np.where(basis == HOUR, 1.0, paid_fraction)
    if config.columns.pay_basis:
        factor = np.where(np.asarray(basis) < 0, np.nan, factor)
    is_converted = bool(factor.ndim or factor != 1)
    value = source.value * factor if is_converted else source.value
    variable_parts = [
        amount * converter.compute_factor(PERIODS.index(entry.period or PERIODS[period]))
        for entry, amount in zip(config.columns.variable, source.variable, strict=True)
    ]

    split = None
    if person is not None:
        assert share is not None
        assignments = Assignments.from_person_codes(person, [share, value, *tie_breakers])
        row_value, value = value, assignments.sum_by_person(value)
        pay_share = np.nan_to_num(row_value / value, nan=1.0)
        bounds = assignments.accumulate_shares(pay_share)
        split = RowSplit(assignments.find_primary_rows(), pay_share, bounds)
        share = assignments.sum_by_person(share)
        hours = None if hours is None else assignments.sum_by_person(hours)
        variable_parts = [assignments.sum_by_person(part) for part in variable_parts]
    if period == HOUR and share is not None:
        # An amount per hour does not depend on working time, so it is the full-time amount.
        value, factor, is_converted = value / share, factor / share, True
        variable_parts = [part / share for part in variable_parts]
        share = None
    return Amounts(
        value,
        share,
        hours,
        reduce(np.add, variable_parts) if variable_parts else None,
        variable_parts if len(variable_parts) > 1 else (),
        source.value,
        np.broadcast_to(factor, value.shape) if is_converted else None,
        source.units,
        split,
    )
