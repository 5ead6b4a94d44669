"""The explanation steps on a category's raw and adjusted gaps, and on a person's expected pay."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from evenhand.pay import terms
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.queries.pay_range import POSITIONS, compute_position_indices
from evenhand.pay.queries.records import AdjustmentRecord, ExplanationStep
from evenhand.reporting.formatting import format_list, format_percent
from evenhand.reporting.terminal_text import format_decimal, format_table_lines

_VERDICT_BY_FINDING = {
    "gap": "The unexplained gap is more than chance",
    "no_clear_gap": "The unexplained gap could be chance",
}


def generate_category_steps(
    record: AdjustmentRecord, category: Mapping[str, Any], config: PayAuditConfig
) -> Iterator[ExplanationStep]:
    """Yield the steps whose figures the run has. `category` is the row of `categories`."""
    if category["adjusted_gap"] is not None and category["mean_gap"] is not None:
        yield _explain_gaps(category, config)
    if not math.isnan(record.expected_value):
        yield _explain_expected_pay(record, config)


def _explain_gaps(category: Mapping[str, Any], config: PayAuditConfig) -> ExplanationStep:
    group_a, group_b = category["group_a"], category["group_b"]
    low, high = category["adjusted_gap_low"], category["adjusted_gap_high"]
    raw_gap, adjusted_gap = (format_percent(category[key]) for key in ("mean_gap", "adjusted_gap"))
    interval = "n/a" if None in (low, high) else f"{format_percent(low)} to {format_percent(high)}"
    header = [terms.MEAN_GAP, terms.UNEXPLAINED_GAP, f"{terms.LIKELY_RANGE} (95%)"]
    rows = [header, [raw_gap, adjusted_gap, interval]]
    lines = [
        f"Gaps are ({group_b} − {group_a}) / {group_b}, in mean full-time total pay.",
        *format_table_lines(rows, label_column_count=0),
    ]
    if factors := [factor.column for factor in config.columns.factors]:
        lines.append(f"The unexplained gap is net of {format_list(factors)}.")
        if category["main_factor"]:
            lines.append(
                f"The factor that explains most of the difference is {category['main_factor']}."
            )
    else:
        lines.append("The audit names no factors, so the two gaps are equal.")
    if verdict := _VERDICT_BY_FINDING.get(category["adjusted_finding"]):
        q_value = category["adjusted_q_value"]
        lines.append(f"{verdict} (q {'under 0.001' if q_value < 0.001 else f'is {q_value:.3f}'}).")
    else:
        lines.append("The data does not allow a test of the unexplained gap.")
    return ExplanationStep("Category gap", lines)


def _explain_expected_pay(record: AdjustmentRecord, config: PayAuditConfig) -> ExplanationStep:
    low, high = record.expected_low / record.fte, record.expected_high / record.fte
    predictors = format_list(["category", *(factor.column for factor in config.columns.factors)])
    lines = [
        f"The fitted full-time basic pay of the best-paid group, for this {predictors}.",
        f"expected pay = {format_decimal(record.expected_value / record.fte)}",
    ]
    if not math.isnan(low):
        pay = record.full_time_pay
        position = POSITIONS[int(compute_position_indices(pay, low, high))]
        lines.append(
            f"{format_decimal(pay, 2)} is {position} its likely range (80%), "
            f"{format_decimal(low, 2)} to {format_decimal(high, 2)}."
        )
    return ExplanationStep(terms.EXPECTED_PAY, lines)
