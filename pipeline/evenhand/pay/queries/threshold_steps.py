"""The explanation steps of the `threshold` method, in full-time amounts."""

from collections.abc import Iterator, Mapping
from typing import Any

import duckdb

from evenhand.core.methods.threshold import GAP_MARGIN
from evenhand.pay import terms
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.queries.records import AdjustmentRecord, ExplanationStep
from evenhand.reporting.formatting import format_headcount, format_percent
from evenhand.reporting.terminal_text import format_compact, format_decimal
from evenhand.storage.database import fetch_records

_GROUP_TOTALS_SQL = """
SELECT group_name, count(*) AS headcount, favg((value + coalesce(variable, 0)) / fte) AS mean_pay,
    count(*) FILTER (is_lifted) AS lifted_count,
    fsum(value / fte) FILTER (is_lifted) AS lifted_pay,
    fsum(target / fte) FILTER (is_lifted) AS lifted_target,
    fsum(expected_value / fte) FILTER (is_lifted) AS lifted_expected
FROM (SELECT *, target > value * (1 + 1e-10) AS is_lifted FROM adjustments)
WHERE counted AND category = ? AND status != 'set_aside' GROUP BY group_name
"""


def generate_threshold_steps(
    database: duckdb.DuckDBPyConnection,
    record: AdjustmentRecord,
    category: Mapping[str, Any],
    config: PayAuditConfig,
    max_gap: float,
) -> Iterator[ExplanationStep]:
    """Yield the steps for a `record` that has a target. `max_gap` is the limit as applied."""
    rows = fetch_records(database, _GROUP_TOTALS_SQL, record.category)
    groups = {row["group_name"]: row for row in rows}
    own, lines = groups[record.group_name], []
    if max_gap > config.method.max_gap:
        lines.append(
            f"The budget does not afford a max_gap of {format_percent(config.method.max_gap)}. "
            f"The lowest that it affords is {format_percent(max_gap)}."
        )
    target_text = format_decimal(record.full_time_target)
    if not own["lifted_count"]:
        lines += [_describe_unlifted_group(record, category, max_gap), f"target = {target_text}"]
        yield ExplanationStep(terms.TARGET_PAY, lines)
        return

    is_group_a = record.group_name == category["group_a"]
    other = groups[category["group_b" if is_group_a else "group_a"]]
    limit = max(max_gap - GAP_MARGIN, 0.0)
    required_mean = other["mean_pay"] * (1 - limit if is_group_a else 1 / (1 + limit))
    required_sum = own["headcount"] * (required_mean - own["mean_pay"])
    own_mean, other_mean = format_decimal(own["mean_pay"], 8), format_decimal(other["mean_pay"], 8)
    operation = "× (1 −" if is_group_a else "/ (1 +"
    lines += [
        f"Mean total pay is {own_mean} for {record.group_name} "
        f"({format_headcount(own['headcount'])}), and {other_mean} for {other['group_name']}.",
        f"To take the mean gap just under {format_percent(max_gap)} (max_gap):",
        f"required mean = {other_mean} {operation} {format_compact(limit, 12)}) "
        f"= {format_decimal(required_mean, 8)}",
        f"required sum = {own['headcount']:,} × ({format_decimal(required_mean, 8)} − {own_mean}) "
        f"= {format_decimal(required_sum)}",
    ]
    planned_sum = own["lifted_target"] - own["lifted_pay"]
    if planned_sum < required_sum - 1e-9 * own["lifted_target"]:
        lines.append(
            "A smaller sum takes the unexplained gap to 0, and the factors explain the rest:"
        )
    lines.append(f"sum to distribute = {format_decimal(planned_sum)}")
    yield ExplanationStep("Sum for the category", lines)

    multiplier = format_compact(own["lifted_target"] / own["lifted_expected"], 12)
    lifted_pay, expected = format_decimal(own["lifted_pay"]), format_decimal(own["lifted_expected"])
    lines = [
        f"Each target among {record.group_name} is one multiple of expected pay, so the people "
        "furthest below theirs are raised first.",
        f"Under their target: {format_headcount(own['lifted_count'])}, with pay of {lifted_pay} "
        f"and expected pay of {expected} in all.",
        f"multiplier = ({lifted_pay} + {format_decimal(planned_sum)}) / {expected} = {multiplier}",
        f"target = {multiplier} × {format_decimal(record.expected_value / record.fte)} "
        f"= {target_text}",
    ]
    yield ExplanationStep(terms.TARGET_PAY, lines)


def _describe_unlifted_group(
    record: AdjustmentRecord, category: Mapping[str, Any], max_gap: float
) -> str:
    """Return the reason why the targets of the person's group equal their pay."""
    group_a, group_b, gap = category["group_a"], category["group_b"], category["mean_gap"]
    if record.group_name not in (group_a, group_b):
        reason = f"The threshold method compares only {group_a} and {group_b}"
    elif gap is None:
        reason = "The category's mean gap is undefined"
    elif abs(gap) <= max(max_gap - GAP_MARGIN, 0.0):
        reason = f"The mean gap is within {format_percent(max_gap)} (max_gap)"
    elif (gap > 0) != (record.group_name == group_a):
        reason = "This person is in the better-paid group"
    elif (category["adjusted_gap"] or 0.0) * (1 if gap > 0 else -1) <= 1e-9:
        reason = "The factors explain the whole gap"
    else:
        reason = "A justification of the gap is on record"
    return f"{reason}, so the target is the present pay."
