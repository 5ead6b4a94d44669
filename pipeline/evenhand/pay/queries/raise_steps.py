"""The explanation steps from a target to an adjustment: limits, rounding, guard and override."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import duckdb
import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.thresholds import ASSESSMENT_THRESHOLD
from evenhand.pay import terms
from evenhand.pay.config import FACTOR_METHODS, PayAuditConfig, split_limit
from evenhand.pay.queries.budget_scale import read_budget, read_budget_scale
from evenhand.pay.queries.records import AdjustmentRecord, ExplanationStep
from evenhand.reporting.terminal_text import format_compact, format_decimal
from evenhand.storage.runs import Run

_CELL_PEOPLE_SQL = """
SELECT sum(value) / sum(fte) AS pay, sum(target) / sum(fte) AS target, sum(fte) AS fte,
    sum(adjustment) AS adjustment
FROM adjustments
WHERE target IS NOT NULL AND override_reason IS NULL
    AND id IN (SELECT id FROM adjustments WHERE counted AND category = ? AND group_name = ?)
GROUP BY id
"""


@dataclass(frozen=True)
class _AppliedLimits:
    policy: AdjustmentPolicy
    budget: float | None  # None also under `threshold`, which meets a budget through `max_gap`
    has_overrides: bool


def generate_raise_steps(
    database: duckdb.DuckDBPyConnection, run: Run, config: PayAuditConfig, record: AdjustmentRecord
) -> Iterator[ExplanationStep]:
    """Yield the step that gives the adjustment of `record`, if it has a target or an override."""
    if record.override_reason:
        lines = [
            "An entry of the overrides file replaces the method's raise. No limit changes it.",
            f"Reason: {record.override_reason}",
            f"raise = {format_decimal(record.adjustment, 6)}",
        ]
        yield ExplanationStep("Override", lines)
    elif not math.isnan(record.target):
        lines = list(_explain_raise(database, record, _read_limits(database, run, config)))
        if record.adjustment and config.method.name == "pooled" and record.status == "pooled":
            lines.append(
                f"Of that, the local target accounts for {format_decimal(record.gap_part, 6)} "
                f"(gap_part), and the pull of the pool for {format_decimal(record.pool_part, 6)} "
                "(pool_part)."
            )
        yield ExplanationStep("Adjustment" if record.adjustment < 0 else terms.RAISE, lines)


def _read_limits(
    database: duckdb.DuckDBPyConnection, run: Run, config: PayAuditConfig
) -> _AppliedLimits:
    method, limits = config.method, config.limits
    budget = None if method.name == "threshold" else read_budget(run)
    min_raise, min_raise_share = split_limit(limits.min_raise)
    policy = AdjustmentPolicy(
        step=method.step,
        allow_decrease=method.direction == "both",
        max_raise=limits.max_raise,
        budget_scale=1.0 if budget is None else read_budget_scale(database, run, config),
        round_to=config.round_to,
        round_down_slack=None if budget is None else min(1e-6, 0.25 / run.headline["rows_read"]),
        min_raise=min_raise,
        min_raise_share=min_raise_share,
        # A run whose headline lacks `max_gap` predates the guard.
        guard_gaps=method.name in FACTOR_METHODS and "max_gap" in run.headline,
        round_up=method.name == "threshold",
    )
    return _AppliedLimits(policy, budget, config.overrides is not None)


def _format_equation(label: str, formula: str, result: float) -> str:
    return f"{label} = {formula} = {format_decimal(result)}"


def _explain_raise(
    database: duckdb.DuckDBPyConnection, record: AdjustmentRecord, limits: _AppliedLimits
) -> Iterator[str]:
    policy, pay, target = limits.policy, record.full_time_pay, record.full_time_target
    if limits.budget is not None:
        prefix = f"The budget of {format_decimal(limits.budget)}"
        prefix += ", less the overrides, affords" if limits.has_overrides else " affords"
        if policy.budget_scale < 1:
            scale_text = format_compact(policy.budget_scale, 9)
            yield f"{prefix} {scale_text} of every target, so the largest shortfalls go first."
            formula = f"{scale_text} × {format_decimal(target)}"
            target *= policy.budget_scale
            yield _format_equation("affordable target", formula, target)
        else:
            yield f"{prefix} every target in full."
    amount = target - pay
    yield _format_equation("shortfall", f"{format_decimal(target)} − {format_decimal(pay)}", amount)
    if amount < 5e-7 and not policy.allow_decrease and not record.adjustment:
        yield "The pay is not under that target, and nobody's pay is lowered."
        return

    formula = f"{format_compact(policy.step)} × {format_decimal(amount)}"
    amount *= policy.step
    yield _format_equation("after the step", formula, amount)
    if policy.max_raise is not None:
        cap_formula = f"{format_compact(policy.max_raise)} × {format_decimal(pay)}"
        formula = f"min({format_decimal(amount)}; {cap_formula})"
        amount = min(amount, policy.max_raise * pay)
        yield _format_equation("within max_raise", formula, amount)
    if record.fte != 1:
        formula = f"{format_decimal(amount)} × {format_compact(record.fte, 9)}"
        yield _format_equation("at own working time", formula, amount * record.fte)
    yield from _explain_rounding(database, record, policy)
    yield f"raise = {format_decimal(record.adjustment, 6)}"


def _explain_rounding(
    database: duckdb.DuckDBPyConnection, record: AdjustmentRecord, policy: AdjustmentPolicy
) -> Iterator[str]:
    """Yield the lines on rounding, the guard and `min_raise`, each only if it applies."""
    assert policy.round_to is not None
    unit = format_compact(policy.round_to)
    mode = "up to a multiple of" if policy.round_up else "to the nearest"
    if policy.round_down_slack is not None:
        mode = "down to a multiple of"
    yield f"Rounded {mode} {unit}{', and never past max_raise' * (policy.max_raise is not None)}:"

    pay, target, fte = np.array([[record.full_time_pay], [record.full_time_target], [record.fte]])
    # A stored target has floating-point error, which must not pass for an effect of the guard.
    target *= 1 - 1e-14
    without_minimum = replace(policy, min_raise=0.0, min_raise_share=0.0)
    [amount] = without_minimum.compute_adjustments(pay, target, fte)
    [minimum] = policy.compute_min_raises(pay, fte)
    is_below_minimum = minimum > 0 and not policy.compute_adjustments(pay, target, fte)[0]
    is_reduced = amount > record.adjustment + policy.round_to / 2
    if not (is_reduced and (is_below_minimum or policy.guard_gaps)):
        return
    yield f"rounded = {format_decimal(amount, 6)}"
    if not is_below_minimum:
        scale = _read_guard_scale(database, record, policy)
        yield (
            f"The raises of {record.group_name} would take the category's mean gap to "
            f"{ASSESSMENT_THRESHOLD:.0%}, or widen one that is there, so each is scaled by one "
            "factor and rounded down:"
        )
        formula = f"{format_compact(scale, 12)} × {format_decimal(amount, 6)}"
        amount *= scale
        yield _format_equation("within the guard", formula, amount)
        is_below_minimum = amount >= policy.round_to and minimum > 0 and not record.adjustment
    if is_below_minimum:
        yield "That is under min_raise, so it is not paid:"
        if policy.min_raise_share:
            formula = (
                f"{format_compact(policy.min_raise_share, 9)} × {format_decimal(record.value)}"
            )
            yield _format_equation("min_raise", formula, minimum)
        else:
            yield f"min_raise = {format_decimal(minimum)}"


def _read_guard_scale(
    database: duckdb.DuckDBPyConnection, record: AdjustmentRecord, policy: AdjustmentPolicy
) -> float:
    """Return the lowest factor that gives the stored raises of the person's group and category."""
    people = database.execute(_CELL_PEOPLE_SQL, [record.category, record.group_name]).fetchnumpy()
    pay, target, fte, stored = (np.asarray(column, dtype=np.float64) for column in people.values())
    unguarded = policy.compute_adjustments(pay, target, fte)
    return float((stored[unguarded > 0] / unguarded[unguarded > 0]).max(initial=0.0))


def generate_pooled_comparison(
    record: AdjustmentRecord, config: PayAuditConfig
) -> Iterator[ExplanationStep]:
    """Yield the raise under `pooled`, unless that is the audit's method or the run has none."""
    if config.method.name != "pooled" and not math.isnan(record.pooled_adjustment):
        lines = [
            "The pooled method aims at equal pay at every rank, and also pays for differences "
            "that are due to chance. Without limits:",
            f"raise under pooled = {format_decimal(record.pooled_adjustment, 6)}",
        ]
        yield ExplanationStep("For comparison", lines)
