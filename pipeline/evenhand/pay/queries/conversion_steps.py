"""The explanation steps between a row's own pay basis and currency, and comparable pay."""

import math
from collections.abc import Iterator

from evenhand.core.normalization import DEFAULT_FULL_TIME_HOURS, WEEKS_PER_YEAR
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.queries.records import AdjustmentRecord, ExplanationStep
from evenhand.pay.unit_labels import format_pay_unit
from evenhand.reporting.terminal_text import format_compact, format_decimal


def generate_conversion_steps(
    record: AdjustmentRecord, config: PayAuditConfig, currency: str | None
) -> Iterator[ExplanationStep]:
    """Yield the steps from the pay in the export to the full-time pay of `record`."""
    if _is_converted(record):
        unit = format_pay_unit(config.pay_period, currency)
        lines = [f"Pay is compared {'in ' if currency else ''}{unit}."]
        full_time_hours = _get_full_time_hours(record)
        for row in record.get_rows():
            lines += _explain_row_conversion(row, full_time_hours, config)
        if record.assignments:
            formula = " + ".join(format_decimal(row.value) for row in record.assignments)
            lines.append(f"pay = {formula} = {format_decimal(record.value)}")
            lines.append("The category is that of the largest assignment.")
        yield ExplanationStep("Comparable pay", lines)
    if config.columns.fte or not math.isclose(record.fte, 1):
        lines, share = ["Pay is compared at full time."], format_compact(record.fte)
        # Runs that stored no `pay_basis` did not derive the share from the hours.
        if record.pay_basis and not math.isnan(record.hours) and config.pay_period != "hour":
            hours, week = format_compact(record.hours), format_compact(_get_full_time_hours(record))
            lines.append(f"share of full time = {hours} / {week} = {share}")
        lines.append(
            f"full-time pay = {format_decimal(record.value)} / {share} "
            f"= {format_decimal(record.full_time_pay)}"
        )
        yield ExplanationStep("Full-time pay", lines)


def generate_payroll_steps(record: AdjustmentRecord) -> Iterator[ExplanationStep]:
    """Yield the step from the adjustment to each row's own unit, if the two differ."""
    if not (record.adjustment and _is_converted(record)):
        return
    lines = ["The raise is split in proportion to pay."] if record.assignments else []
    for row in record.get_rows():
        source_value, raised = format_decimal(row.source_value), row.source_adjustment
        lines += [
            f"Data row {row.row_number}, {format_pay_unit(row.pay_basis, row.currency)}:",
            f"raise = {format_decimal(row.adjustment)} × {source_value} / "
            f"{format_decimal(row.value)} = {format_decimal(raised)}",
            f"new pay = {source_value} + {format_decimal(raised)} "
            f"= {format_decimal(row.source_value + raised)}",
        ]
    yield ExplanationStep("In the export's own units", lines)


def _is_converted(record: AdjustmentRecord) -> bool:
    has_source = not math.isnan(record.source_value)
    return bool(record.assignments) or (has_source and record.source_value != record.value)


def _get_full_time_hours(record: AdjustmentRecord) -> float:
    return DEFAULT_FULL_TIME_HOURS if math.isnan(record.hours) else record.hours / record.fte


def _explain_row_conversion(
    row: AdjustmentRecord, full_time_hours: float, config: PayAuditConfig
) -> Iterator[str]:
    amount = row.source_value
    unit = format_pay_unit(row.pay_basis, row.currency)
    yield f"Data row {row.row_number} gives {format_decimal(amount)} {unit}."

    def apply_factors(label: str, multipliers: list[float], divisors: list[float]) -> str:
        nonlocal amount
        formula = format_decimal(amount)
        formula += "".join(f" × {format_compact(factor, 9)}" for factor in multipliers)
        formula += "".join(f" / {format_compact(factor, 9)}" for factor in divisors)
        amount *= math.prod(multipliers) / math.prod(divisors)
        return f"{label} = {formula} = {format_decimal(amount)}"

    if (rate := config.exchange_rates.get(row.currency, 1.0)) != 1:
        yield apply_factors(f"in {config.currency}", [rate], [])
    if row.pay_basis != config.pay_period:
        factors_per_year: dict[str, list[float]] = {
            "year": [],
            "month": [12.0],
            "week": [WEEKS_PER_YEAR],
            "hour": [full_time_hours, WEEKS_PER_YEAR],
        }
        multipliers, divisors = factors_per_year[row.pay_basis], factors_per_year[config.pay_period]
        yield apply_factors(f"per {config.pay_period}", multipliers, divisors)
    if not math.isclose(amount, row.value):
        yield apply_factors("for the time worked", [row.value / amount], [])
