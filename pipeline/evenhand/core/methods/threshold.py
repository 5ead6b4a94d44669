"""The `threshold` method: the raises that take each unexplained category gap under `max_gap`."""

from dataclasses import replace

import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.methods.base import Method, Targets, compute_category_status, mask_uncompared
from evenhand.core.payroll import Payroll, QuantilePoints, Status
from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_within_segments,
    cumsum_by_segment,
    get_segment_indices,
    get_segment_starts,
)

# The planned gap is this far under `max_gap`, which exceeds floating-point error.
GAP_MARGIN = 1e-7


class ThresholdMethod(Method):
    """T = t * expected pay for the lower-paid of the groups A and B, and T = pay for all others.

    t is the lowest value that takes the category's |mean_gap| under `max_gap` or its adjusted gap
    to 0. Both gaps are in full-time total pay, outliers included. The factors' coefficients are
    held fixed. The steps are specified in docs/statistics.md.
    """

    has_group_targets = True

    def configure_policy(self, policy: AdjustmentPolicy) -> AdjustmentPolicy:
        return replace(policy, guard_gaps=True, round_up=True)

    def compute_local_targets(self, payroll: Payroll, points: QuantilePoints) -> FloatArray:
        targets = self.compute_row_targets(payroll)
        if points is payroll.points:
            return targets
        cell = points.group.astype(np.intp) * payroll.category_count + points.category
        return replace(payroll.cells, values=targets).compute_quantiles(cell, points.percentile)

    def compute_targets(
        self,
        payroll: Payroll,
        points: QuantilePoints,
        local_targets: FloatArray,
        fitted: FloatArray | None,
    ) -> Targets:
        has_evidence = self._find_sufficient_evidence(payroll)
        status = compute_category_status(payroll, has_evidence)
        status[has_evidence] = Status.local  # also if one group has only outliers
        status = status[points.category]
        return Targets(status, mask_uncompared(status, local_targets))

    def compute_row_targets(self, payroll: Payroll) -> FloatArray:
        """Return the full-time target of each row, which is its pay outside the lifted cells."""
        sizes, (mean_a, mean_b) = payroll.published_means
        gap_limit = max(self.parameters.max_gap - GAP_MARGIN, 0.0)
        shortfall = sizes * np.array(
            [mean_b * (1 - gap_limit) - mean_a, mean_a / (1 + gap_limit) - mean_b]
        )
        net_weight, net_means = payroll.compute_net_means()
        net_shortfall = sizes * (net_means[::-1] - net_means)

        is_eligible = self._find_sufficient_evidence(payroll) & (mean_a > 0) & (mean_b > 0)
        if (is_justified := self.parameters.is_justified) is not None:
            categories = payroll.audit_categories
            is_eligible &= ~(is_justified if categories is None else is_justified[categories])
        is_lifted = np.zeros(payroll.sizes.shape, dtype=bool)
        is_lifted[:2] = is_eligible & (shortfall > 0) & (net_shortfall > 1e-9 * sizes * net_means)
        is_lifted &= payroll.sizes > 0
        rows = np.flatnonzero(is_lifted.ravel()[payroll.cell])
        targets = payroll.pay.copy()
        if not len(rows):
            return targets

        # t absorbs the category's constant, so expected pay is needed only up to a factor.
        expected = np.ones(len(rows))
        if payroll.explained is not None:
            expected = np.exp(payroll.center(payroll.explained)[rows])
        cell_sizes = payroll.sizes[is_lifted]
        cell = get_segment_indices(cell_sizes)
        order = argsort_within_segments(cell, payroll.pay[rows] / expected, len(cell_sizes))
        rows, expected = rows[order], expected[order]
        pay, weight = payroll.pay[rows], net_weight[rows]
        level = np.minimum(
            _solve_levels(pay, expected, cell_sizes, shortfall[is_lifted[:2]]),
            _solve_levels(
                weight * pay, weight * expected, cell_sizes, net_shortfall[is_lifted[:2]]
            ),
        )
        targets[rows] = level[cell] * expected
        return targets

    def _find_sufficient_evidence(self, payroll: Payroll) -> BoolArray:
        sizes, _ = payroll.published_means
        has_evidence: BoolArray = sizes.min(axis=0) >= self.parameters.min_evidence
        return has_evidence


def _solve_levels(
    pay: FloatArray, expected: FloatArray, sizes: IntArray, amount: FloatArray
) -> FloatArray:
    """Return for each segment the t at which sum(max(t * expected - pay, 0)) equals `amount`.

    Rows are sorted by segment, then by pay / expected. The sum is the maximum of its linear prefix
    sums, so t is the minimum of their solutions.
    """
    levels = np.repeat(amount, sizes) + cumsum_by_segment(pay.copy(), sizes)
    levels /= cumsum_by_segment(expected.copy(), sizes)
    return np.minimum.reduceat(levels, get_segment_starts(sizes))
