"""The `calibrated` method: pay, increased by the posterior mean of the category's gap."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.gap_guard import MAX_TARGET_RATIO, compute_guard_scales
from evenhand.core.methods.base import Method, Targets, mask_uncompared
from evenhand.core.payroll import FULL_TIME_TOLERANCE, Payroll, QuantilePoints, Status
from evenhand.core.segments import CodeArray, FloatArray, IntArray, divide_safely
from evenhand.core.statistics.group_offsets import estimate_group_offsets
from evenhand.core.statistics.moments import (
    compute_cell_means,
    compute_cell_moments,
    compute_indexed_moments,
)

# A tilt within this many standard errors of 0 is set to 0.
_MIN_TILT_Z_SCORE = 2.0

# The columns of the fitted parameters. The log raise is (1 - tilt) * lift at the lowest pay and
# (1 + tilt) * lift at the highest. There is one lift column for each group.
_STATUS, _LOCAL_WEIGHT, _TILT, _LIFTS = 0, 1, 2, slice(3, None)


class CalibratedMethod(Method):
    """T = pay * exp(lift): the posterior mean of a group's gap to its category's best-paid group.

    The gaps come from `group_offsets`. A tilt varies the raise with rank and preserves its mean,
    and `gap_guard` limits the result. The steps are specified in docs/statistics.md.
    """

    requires_global_fit = True
    has_group_targets = True
    uses_local_targets = False

    def configure_policy(self, policy: AdjustmentPolicy) -> AdjustmentPolicy:
        return replace(policy, guard_gaps=True)

    def has_zero_cost(self, fitted: FloatArray) -> bool:
        return not fitted[:, _LIFTS].any()

    def summarize_labelings(
        self, payroll: Payroll, labelings: Iterable[CodeArray]
    ) -> Iterator[FloatArray]:
        """Yield the groups' sizes, then their means and sums of squares of net log pay."""
        restored = _restore_interior_outliers(payroll)
        net_log_pay = _compute_net_log_pay(restored)
        cell, sizes = restored.cell.copy(), restored.sizes
        relabeled = cell[: len(payroll.group)]  # a view: the outliers keep their cells
        for group in labelings:
            np.multiply(group, payroll.category_count, out=relabeled, dtype=np.intp)
            relabeled += payroll.category
            yield np.concatenate([sizes, *compute_indexed_moments(cell, sizes, net_log_pay)]).T

    def fit(self, summary: FloatArray, category_pools: IntArray) -> FloatArray:
        cells = np.ascontiguousarray(summary.T).reshape(3, -1, len(summary))
        sizes, means, sum_of_squares = cells
        minority_sizes = sizes.sum(axis=0) - sizes.max(axis=0)
        is_shared = minority_sizes > 0
        status = Status.pooled if np.count_nonzero(is_shared) > 1 else Status.local
        if minority_sizes.sum() < self.parameters.min_evidence:
            status = Status.insufficient_evidence
        fitted = np.zeros((_LIFTS.start + len(sizes), len(summary)))
        fitted[_STATUS] = np.where(is_shared, status, Status.single_group)

        # A category with constant pay has no gap and is uninformative about the others.
        shortfall = _compute_shortfalls(means, sizes)
        is_varying = sum_of_squares.any(axis=0) | (shortfall.max(axis=0) > FULL_TIME_TOLERANCE)
        informative = np.flatnonzero(is_shared & is_varying)
        if not len(informative) or status == Status.insufficient_evidence:
            return fitted.T
        sizes, means, sum_of_squares = cells.take(informative, axis=2)
        offsets = estimate_group_offsets(sizes, means, sum_of_squares, category_pools[informative])
        fitted[_LOCAL_WEIGHT, informative] = offsets.local_weight
        lift = _compute_shortfalls(offsets.offset, sizes)
        if lift.any():
            # A lifted group passes the unlifted ones by at most the guard's ratio, net of factors.
            reference_sizes = sizes * (lift == 0)
            reference_mean = (reference_sizes * means).sum(axis=0) / reference_sizes.sum(axis=0)
            max_lift = np.maximum(reference_mean - means + np.log(MAX_TARGET_RATIO), 0.0)
            fitted[_LIFTS, informative] = np.minimum(lift, max_lift)
            fitted[_TILT] = _estimate_tilt(sizes, sum_of_squares, lift, offsets.row_variance)
        return fitted.T

    def compute_targets(
        self,
        payroll: Payroll,
        points: QuantilePoints,
        local_targets: FloatArray,
        fitted: FloatArray | None,
    ) -> Targets:
        assert fitted is not None
        status, target = fitted[:, _STATUS].astype(np.int8), points.pay
        if not self.has_zero_cost(fitted):
            target = target * (1 + _compute_relative_raises(payroll, fitted, points))
        point_status = status.take(points.category)
        return Targets(
            point_status,
            mask_uncompared(point_status, target),
            local_weight=mask_uncompared(status, fitted[:, _LOCAL_WEIGHT]),
        )


def _restore_interior_outliers(payroll: Payroll) -> Payroll:
    """Append the outliers whose pay is inside the range of their category's compared rows.

    Outliers are defined by their own group's median. Where pay has two modes, the groups can lose
    different modes, which would create a gap. The result is unsorted, and valid for moments only.
    """
    if (outliers := payroll.outliers) is None:
        return payroll
    lowest, highest = np.full(payroll.category_count, np.inf), np.zeros(payroll.category_count)
    np.minimum.at(lowest, payroll.category, payroll.pay)
    np.maximum.at(highest, payroll.category, payroll.pay)
    is_interior = (lowest[outliers.category] <= outliers.pay) & (
        outliers.pay <= highest[outliers.category]
    )
    interior = outliers.select_rows(is_interior)
    columns: dict[str, Any] = {
        name: np.concatenate([column, getattr(interior, name)])
        for name in ("pay", "group", "category", "explained")
        if (column := getattr(payroll, name)) is not None
    }
    return replace(payroll, **columns)


def _compute_net_log_pay(payroll: Payroll) -> FloatArray:
    log_pay = np.log(payroll.pay)
    return log_pay if payroll.explained is None else log_pay - payroll.explained


def _compute_shortfalls(values: FloatArray, sizes: FloatArray) -> FloatArray:
    """Return each cell's distance below its category's highest value; 0 for an empty cell."""
    is_present = sizes > 0
    return np.where(is_present, np.where(is_present, values, -np.inf).max(axis=0) - values, 0.0)


def _estimate_tilt(
    sizes: FloatArray, sum_of_squares: FloatArray, lift: FloatArray, variance: FloatArray
) -> float:
    """Estimate one tilt in [-1, 1] for all cells, by weighted least squares.

    A gap that increases with rank reduces a lifted group's standard deviation below that of the
    category's unlifted groups:

        sd_difference = tilt * lift / sqrt(pi)

    An estimate t with standard error se is shrunk to t - (z * se)^2 / t, or to 0 if |t| <= z * se,
    where z is `_MIN_TILT_Z_SCORE`. `variance` has shape (categories,), and the other arrays
    (groups, categories).
    """
    cell_df = np.maximum(sizes - 1, 0)
    reference_df = (cell_df * (lift == 0)).sum(axis=0)
    reference_squares = (sum_of_squares * (lift == 0)).sum(axis=0)
    cells = np.nonzero((lift > 0) & (cell_df > 0) & (reference_df > 0))
    category = cells[1]
    degrees_of_freedom = np.array([cell_df[cells], reference_df[category]])
    # This divisor makes a small group's standard deviation unbiased, to within 1%.
    own_sd, reference_sd = np.sqrt(
        np.array([sum_of_squares[cells], reference_squares[category]])
        / (degrees_of_freedom - 0.5 + 1 / (8 * degrees_of_freedom))
    )
    sd_difference = reference_sd - own_sd
    regressor = lift[cells] / np.sqrt(np.pi)  # the reduction of a normal deviation at tilt = 1
    weight = 2 / (1 / degrees_of_freedom).sum(axis=0) / variance[category]
    information = weight @ regressor**2
    if information == 0:
        return 0.0
    tilt = weight @ (regressor * sd_difference) / information
    # The sandwich estimate allows for heavier tails than the normal weights assume.
    robust_information = np.sum((weight * regressor * (sd_difference - tilt * regressor)) ** 2)
    threshold = _MIN_TILT_Z_SCORE**2 * max(information, robust_information) / information**2
    return float(np.clip(tilt - threshold / tilt, -1, 1)) if tilt**2 > threshold else 0.0


def _compute_relative_raises(
    payroll: Payroll, fitted: FloatArray, points: QuantilePoints
) -> FloatArray:
    """Return raise / pay, shape (points,). Ranks and ties within a cell are preserved."""
    lift, tilt = fitted[:, _LIFTS].T, fitted[:, _TILT]
    if not tilt.any():
        raises: FloatArray = np.expm1(lift)
        row_raises = payroll.repeat_by_cell(raises) * payroll.pay
        raises *= compute_guard_scales(payroll, row_raises, MAX_TARGET_RATIO)
        return _take_cells(raises, payroll, points)
    row_raises, raises = map(np.expm1, _compute_tilted_raises(payroll, lift, tilt, points))
    scales = compute_guard_scales(payroll, row_raises * payroll.pay, MAX_TARGET_RATIO)
    return raises * _take_cells(scales, payroll, points)


def _take_cells(values: FloatArray, payroll: Payroll, points: QuantilePoints) -> FloatArray:
    """Return each point's entry of `values`, which has shape (groups, categories)."""
    if points is payroll.points:
        return payroll.repeat_by_cell(values)
    return values[points.group, points.category]


def _compute_tilted_raises(
    payroll: Payroll, lift: FloatArray, tilt: FloatArray, points: QuantilePoints
) -> tuple[FloatArray, FloatArray]:
    """Return the log raises of the rows and of `points`. A cell's mean raise equals its `lift`.

    `lift` has shape (groups, categories), and `tilt` (categories,).
    """
    means, sum_of_squares = compute_cell_moments(payroll, np.log(payroll.pay))
    sum_of_squares = sum_of_squares.sum(axis=0)
    if payroll.explained is not None:
        # Attenuate the tilt: rank in pay predicts the residual less as the factors explain more.
        _, net_squares = compute_cell_moments(payroll, _compute_net_log_pay(payroll))
        unexplained_fraction = divide_safely(net_squares.sum(axis=0), sum_of_squares, 0.0)
        tilt = tilt * np.sqrt(np.minimum(unexplained_fraction, 1))
    point_sets = [payroll.points] if points is payroll.points else [payroll.points, points]
    if tilt.max() > 0:
        positions, slope = [2 * p.percentile - 1 for p in point_sets], lift * tilt
        intercept = lift
    else:
        # A raise that decreases with rank would reorder close values. This one decreases with log
        # pay, with a slope of at least -1/2, and is clipped at 0.
        degrees_of_freedom = np.maximum(payroll.sizes - 1, 0).sum(axis=0)
        half_range = np.sqrt(3 * divide_safely(sum_of_squares, degrees_of_freedom, 0.0))
        positions = [_scale_log_pay_deviation(p, means, half_range) for p in point_sets]
        mean_position = compute_cell_means(payroll, positions[0])
        slope = np.maximum(lift * tilt / (1 - mean_position), -half_range / 2)
        intercept = lift - slope * mean_position
    raises = [
        np.maximum(
            _take_cells(intercept, payroll, p) + _take_cells(slope, payroll, p) * position, 0.0
        )
        for p, position in zip(point_sets, positions, strict=True)
    ]
    return raises[0], raises[-1]


def _scale_log_pay_deviation(
    points: QuantilePoints, means: FloatArray, half_range: FloatArray
) -> FloatArray:
    """Return (log pay - cell mean) / half_range, clipped to [-1, 1], shape (points,)."""
    deviation = np.log(points.pay) - means[points.group, points.category]
    return np.clip(divide_safely(deviation, half_range[points.category], 0.0), -1, 1)
