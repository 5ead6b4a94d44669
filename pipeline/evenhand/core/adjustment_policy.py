"""Convert targets to adjustments: projection, step, limits and rounding, for all methods."""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from evenhand.core.gap_guard import MAX_ADJUSTED_RATIO, compute_guard_scales
from evenhand.core.payroll import Payroll
from evenhand.core.segments import BoolArray, FloatArray, IntArray

# A shortfall below this fraction of pay is floating-point error and is treated as 0.
_RELATIVE_TOLERANCE = 1e-10

# Rounding down one group's raises can put the other group over the guard's limit. After this many
# passes, a group that is still over it gets no raises.
_GUARD_PASS_COUNT = 3


@dataclass(frozen=True)
class Overrides:
    """Amounts, as paid, that replace the adjustments of some input rows. No limit changes them."""

    row_index: IntArray  # distinct, in any order
    adjustment: FloatArray

    @property
    def total(self) -> float:
        return math.fsum(self.adjustment)

    def find_rows(self, row_index: IntArray) -> BoolArray:
        """Return a mask of the entries of `row_index` that have an override."""
        return np.isin(row_index, self.row_index)

    def apply(self, row_index: IntArray, adjustment: FloatArray) -> FloatArray:
        """Return `adjustment` of the input rows `row_index`, with the overrides in place."""
        is_overridden, order = self.find_rows(row_index), np.argsort(self.row_index)
        positions = np.searchsorted(self.row_index, row_index[is_overridden], sorter=order)
        result = adjustment.copy()
        result[is_overridden] = self.adjustment[order[positions]]
        return result


@dataclass(frozen=True)
class AdjustmentPolicy:
    """adjustment = min(step * max(budget_scale * target - pay, 0), max_raise * pay) * fte.

    `allow_decrease` removes the max. All arrays have shape (rows,). `pay` and `target` are
    full-time amounts, and `fte=None` means 1.
    """

    step: float = 1.0
    allow_decrease: bool = False
    max_raise: float | None = None
    budget_scale: float = 1.0  # below 1 if the budget is less than the full cost
    round_to: float | None = None
    # If set, round down with this tolerance, as a fraction of `round_to`: 1.9999999999 gives 2.
    round_down_slack: float | None = None
    # A positive adjustment under either minimum is dropped: an amount as paid, or a share of pay.
    min_raise: float = 0.0
    min_raise_share: float = 0.0
    overrides: Overrides | None = None
    # `Method.configure_policy` sets these two. `round_down_slack` overrides `round_up`.
    guard_gaps: bool = False
    round_up: bool = False

    @property
    def reserved_budget(self) -> float:
        """The part of a budget that the overrides take."""
        return 0.0 if self.overrides is None else self.overrides.total

    def without_rounding(self) -> AdjustmentPolicy:
        """Return the policy under which the permutation test compares costs."""
        return replace(self, round_to=None)

    def compute_min_raises(self, pay: FloatArray, fte: FloatArray | None) -> FloatArray:
        """Return each row's smallest permitted raise, as paid."""
        return np.maximum(
            self.min_raise_share * (pay if fte is None else pay * fte), self.min_raise
        )

    def compute_payroll_adjustments(self, payroll: Payroll, target: FloatArray) -> FloatArray:
        """Return `compute_adjustments` of `payroll`, limited by `gap_guard` if `guard_gaps`."""
        pay, fte = payroll.pay, payroll.fte
        adjustments = self.compute_adjustments(pay, target, fte)
        if not self.guard_gaps:
            return adjustments
        for pass_index in count():
            raises = adjustments if fte is None else adjustments / fte
            scales = compute_guard_scales(payroll, raises, MAX_ADJUSTED_RATIO)
            if scales.min() == 1:
                break
            scales = payroll.repeat_by_cell(scales)
            reduced = adjustments * scales * (pass_index < _GUARD_PASS_COUNT)
            reduced = replace(self, round_down_slack=0.0)._round_and_drop(reduced, pay, fte)
            adjustments = np.where(scales < 1, reduced, adjustments)
        return adjustments

    def compute_unrounded(
        self, pay: FloatArray, target: FloatArray, fte: FloatArray | None
    ) -> FloatArray:
        """Return the adjustments before rounding, scaled by `fte`. A NaN `target` gives 0."""
        change = (target if self.budget_scale == 1 else self.budget_scale * target) - pay
        if self.allow_decrease:
            change = np.where(np.abs(change) > _RELATIVE_TOLERANCE * np.abs(pay), change, 0.0)
        else:
            # `fmax` ignores NaN, and these two passes take a quarter of the time of `np.where`.
            np.fmax(change, 0.0, out=change)
            change *= change > _RELATIVE_TOLERANCE * np.abs(pay)
        if self.step != 1:
            change *= self.step
        if self.max_raise is not None:
            np.minimum(change, self.max_raise * pay, out=change)
        return change if fte is None else change * fte

    def compute_adjustments(
        self, pay: FloatArray, target: FloatArray, fte: FloatArray | None
    ) -> FloatArray:
        """Return the adjustments as multiples of `round_to`, never exceeding `max_raise`."""
        return self._round_and_drop(self.compute_unrounded(pay, target, fte), pay, fte)

    def _round_and_drop(
        self, change: FloatArray, pay: FloatArray, fte: FloatArray | None
    ) -> FloatArray:
        change = self._round_change(change, pay, fte)
        if self.min_raise or self.min_raise_share:
            minimum = self.compute_min_raises(pay, fte) * (1 - _RELATIVE_TOLERANCE)
            return np.where((change > 0) & (change < minimum), 0.0, change)
        return change

    def _round_change(
        self, change: FloatArray, pay: FloatArray, fte: FloatArray | None
    ) -> FloatArray:
        if self.round_to is None:
            return change
        units = change / self.round_to
        if self.round_down_slack is not None:
            units = np.floor(units + self.round_down_slack)
        elif self.round_up:
            units = np.ceil(units - 1e-9)
        else:
            # Rounding to 6 decimals first makes exact halves round up despite floating-point error.
            units = np.floor(np.round(units, 6) + 0.5)
        if self.max_raise is not None:
            cap = self.max_raise * (pay if fte is None else pay * fte)
            np.minimum(units, np.floor(cap / self.round_to + 1e-6), out=units)
        return round_amount(units * self.round_to)

    def compute_gap_part(
        self,
        adjustment: FloatArray,
        pay: FloatArray,
        local_target: FloatArray,
        fte: FloatArray | None,
    ) -> FloatArray:
        """Return `adjustment` clipped to the adjustment that `local_target` alone gives."""
        local_adjustment = AdjustmentPolicy(
            self.step, self.allow_decrease, round_to=self.round_to, round_up=self.round_up
        ).compute_adjustments(pay, local_target, fte)
        if self.allow_decrease:
            return np.clip(
                adjustment, np.minimum(local_adjustment, 0.0), np.maximum(local_adjustment, 0.0)
            )
        return np.minimum(adjustment, local_adjustment)


def round_amount[T: (float, FloatArray)](amount: T) -> T:
    """Round `amount` to 6 decimals to remove floating-point error, and convert -0.0 to 0.0."""
    result: T = np.round(amount, 6) + 0.0
    return result
