"""Inference of the settings that make pay comparable: its period, currency and working time."""

from dataclasses import dataclass
from typing import Self, get_args

import numpy as np
import pandas as pd

from evenhand.config.proposal import Proposal, format_placeholder
from evenhand.core.normalization import WorkingTime, find_commonest_week
from evenhand.core.segments import FloatArray
from evenhand.pay.config.columns import Period
from evenhand.pay.config.units import UNITS_BY_TOPIC
from evenhand.pay.inference import header_patterns as patterns
from evenhand.pay.inference.column_inference import ColumnSample, ColumnSelector

_PERIODS: tuple[str, ...] = get_args(Period.__value__)
_PERIOD_CHOICE = format_placeholder(_PERIODS)
# Median pay below this may be an hourly rate, whatever the currency.
_MAX_HOURLY_MEDIAN = 500
# Pay is on several bases if the medians of a column's labels differ by these factors: where the
# header of the pay names a period, and where it does not. A year has 12 months.
_BASIS_RATIOS = {True: 8.0, False: 2.0}
# A working time column is proposed if this fraction of the rows fill it, since the others would
# be set aside.
_MIN_FILLED_FRACTION = 0.9


@dataclass(frozen=True)
class UnitColumns:
    """The columns that may give each row's units. They are selected before the pay column."""

    currency: ColumnSample | None
    pay_basis: ColumnSample | None
    fte: ColumnSample | None
    full_time_hours: ColumnSample | None
    paid_hours: ColumnSample | None
    hours: ColumnSample | None

    @classmethod
    def pop_from(cls, selector: ColumnSelector) -> Self:
        def pop_numbers(header_patterns: tuple[str, ...]) -> ColumnSample | None:
            return selector.pop_by_header(header_patterns, lambda column: column.is_numeric)

        return cls(
            selector.pop_by_header([""], lambda column: column.topic == "currency"),
            selector.pop_by_header(patterns.PAY_BASIS_PATTERNS, lambda c: c.topic == "pay_basis")
            or selector.pop_by_header([""], lambda column: column.topic == "pay_basis")
            or selector.pop_by_header(patterns.PAY_BASIS_PATTERNS, lambda c: c.has_few_labels),
            pop_numbers(patterns.FTE_PATTERNS),
            pop_numbers(patterns.FULL_TIME_HOURS_PATTERNS),
            pop_numbers(patterns.PAID_HOURS_PATTERNS),
            pop_numbers(patterns.HOURS_PATTERNS),
        )


def propose_units(
    proposal: Proposal,
    selector: ColumnSelector,
    units: UnitColumns,
    pay_columns: list[ColumnSample],
) -> tuple[str | None, list[str]]:
    """Propose the period, pay basis and currency.

    Returns the period of every row's pay, or None where it is undecided or varies by row, and the
    headers of the unit columns that do not apply to the pay.
    """
    pay, basis, unapplied = pay_columns[0], units.pay_basis, []
    period = pay.pay_period
    if len({column.pay_period for column in pay_columns}) > 1:
        proposal.add_setting("pay_period", _PERIOD_CHOICE, "the period of the chosen pay")
        period = None
    elif basis and _varies_by_label(pay, basis):
        proposal.add_setting("columns.pay_basis", basis.header, "the period of each row's pay")
        proposal.add_setting("pay_period", "year", "the period of the results")
        unknown = [x for x in basis.unique_values if _look_up_period(x) is None]
        if unknown:
            instruction = "{year: [...], month: [...], week: [...], hour: [...]}, or `exclude`, for"
            choice = format_placeholder(sorted(unknown), instruction)
            proposal.add_setting("pay_bases", choice, "these labels name no supported period")
        period = basis = None
    else:
        periods = {_look_up_period(label) for label in basis.unique_values} if basis else set()
        is_basis = basis and not basis.matches_header(patterns.PAY_FREQUENCY_PATTERN)
        period = period or (periods.pop() if is_basis and len(periods) == 1 else None)
        hourly_rate = selector.pop_hourly_rate_column(pay)
        has_dated_bonus = any(column.pay_period for column in selector.find_variable_pay_columns())
        if period:
            proposal.add_setting("pay_period", period, "from the export")
        elif hourly_rate or has_dated_bonus or pay.compute_median() < _MAX_HOURLY_MEDIAN:
            proposal.add_setting("pay_period", _PERIOD_CHOICE, "the period of the pay")
        else:
            period = "year"
            proposal.add_setting("pay_period", period, "the header does not say; or month, or week")
        if hourly_rate:
            reason = "the pay of rows that have no `value`"
            proposal.add_setting("columns.hourly_rate", hourly_rate.header, reason)
    if basis and basis.topic and len(basis.unique_values) > 1:
        unapplied.append(basis.header)
    return period, unapplied + _propose_currency(proposal, units.currency, pay)


def _look_up_period(label: str) -> str | None:
    unit = UNITS_BY_TOPIC["pay_basis"].get(label.lower())
    return unit if unit in _PERIODS else None


def _varies_by_label(pay: ColumnSample, labels: ColumnSample) -> bool:
    medians = pd.Series(pay.parse_values()).groupby(labels.non_missing_values).median()
    medians = medians[medians > 0]
    return bool(medians.max() >= _BASIS_RATIOS[pay.pay_period is not None] * medians.min())


def _propose_currency(
    proposal: Proposal, column: ColumnSample | None, pay: ColumnSample
) -> list[str]:
    """Propose the currency, and return the header of `column` if the pay is already converted."""
    labels = column.unique_values if column else []
    units = {UNITS_BY_TOPIC["currency"].get(label.lower(), "") for label in labels}
    codes = sorted(unit.upper() for unit in units if unit.isalpha())
    header_codes = [code for code in codes if pay.matches_header(rf"\b{code.lower()}\b")]
    if len(codes) == 1 or header_codes:
        proposal.add_setting("currency", (header_codes or codes)[0], "from the export")
        return [column.header] if column and len(units) > 1 else []
    if column and codes:
        proposal.add_setting("columns.currency", column.header, "the currency of each row's pay")
        proposal.add_setting("currency", format_placeholder(codes), "the currency of the results")
        rates = format_placeholder(codes, "{CODE: RATE} for the other currencies among")
        proposal.add_setting("exchange_rates", rates, "units of `currency` for one unit")
    return []


def propose_working_time(
    proposal: Proposal,
    units: UnitColumns,
    pay: ColumnSample,
    category: ColumnSample,
    period: str | None,
) -> None:
    """Propose the working time columns, and whether the pay is already that of full time."""
    fte = units.fte if period != "hour" else None
    paid_hours = units.paid_hours if period != "hour" else None
    hours = units.hours
    if hours and not (fte or paid_hours or hours.filled_fraction >= _MIN_FILLED_FRACTION):
        proposal.add_setting("columns.hours", hours.header, "many rows lack it", enabled=False)
        hours = None
    share = None
    if hours:
        values = hours.parse_values()
        share = values / find_commonest_week([WorkingTime(hours=values).count_full_time_weeks()])
    if fte:
        values = fte.parse_values(is_fraction=True)
        scale = 100 if 2 * np.sum(values > 1.5) > np.sum(values > 0) else 1
        share = values / scale
        proposal.add_setting("columns.fte", fte.header, "share of full time")
        if scale != 1:
            proposal.add_setting("fte_scale", scale, "given in per cent")
    for key, column, reason in (
        ("hours", hours, "the person's hours a week"),
        ("full_time_hours", units.full_time_hours, "the hours of a full-time week"),
    ):
        if column:
            proposal.add_setting(f"columns.{key}", column.header, reason)
    if paid_hours:
        # With another measure of working time, it serves only the rows that lack that one.
        enabled = share is not None and bool(np.any(~(share > 0) & (paid_hours.parse_values() > 0)))
        reason = "if the pay is for these hours"
        proposal.add_setting("columns.paid_hours", paid_hours.header, reason, enabled=enabled)
    if share is not None and period != "hour":
        is_full_time = pay.matches_header(patterns.FULL_TIME_PATTERN) or _is_full_time_pay(
            pay.parse_values(), share, category, units
        )
        reason = "the pay of part-timers is listed " + (
            "for full time" if is_full_time else "as paid"
        )
        proposal.add_setting("value_is_full_time", is_full_time, reason)


def _is_full_time_pay(
    pay: FloatArray, share: FloatArray, category: ColumnSample, units: UnitColumns
) -> bool:
    """Return whether `pay` is already scaled to full time for most part-time rows.

    A row is scaled if its ratio to the median of its full-time peers exceeds `sqrt(share)`, the
    geometric mean of the ratios expected for prorated pay (`share`) and full-time pay (1).
    """
    keys = [x.raw_values.fillna("") for x in (category, units.currency, units.pay_basis) if x]
    is_usable = pay > 0
    if units.pay_basis:  # an hourly rate is never prorated
        labels = units.pay_basis.unique_values
        hourly_labels = [label for label in labels if _look_up_period(label) == "hour"]
        is_usable &= ~units.pay_basis.raw_values.str.strip().isin(hourly_labels).to_numpy()
    full_time_pay = pd.Series(pay).where(is_usable & (share >= 0.9))
    ratios = pay / full_time_pay.groupby(keys).transform("median").to_numpy()
    is_compared = is_usable & (share > 0.01) & (share <= 0.8) & ~np.isnan(ratios)
    return bool(2 * np.sum(ratios[is_compared] > np.sqrt(share[is_compared])) > is_compared.sum())


def propose_variable_pay(
    proposal: Proposal, columns: list[ColumnSample], period: str | None
) -> None:
    """List `columns`, each with its own period unless that is the `period` of the pay."""
    entries: list[object] = []
    for column in columns:
        own_period = column.pay_period
        # Beside monthly pay, overtime is monthly, but a bonus may be the year's.
        may_be_annual = period != "year" and column.matches_header(patterns.BONUS_PATTERN)
        if own_period is None and (may_be_annual or period in (None, "hour")):
            own_period = _PERIOD_CHOICE
        is_same = own_period in (None, period)
        entries.append(
            column.header if is_same else {"column": column.header, "period": own_period}
        )
    if entries:
        proposal.add_setting("columns.variable", entries, "paid on top of basic pay")
