"""The budget constraint. It links the pools, but needs only each partition's costs on a grid.

With scale t, a record with pay x and target T costs min(step * max(t * T - x, 0), max_raise * x),
so the total cost is piecewise linear and nondecreasing in t. A minimum raise adds a jump where
each record reaches it. The `threshold` method meets a budget through its `max_gap` instead.
"""

import math
from dataclasses import replace

import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy, round_amount
from evenhand.core.engine import mask_overridden
from evenhand.core.methods.threshold import ThresholdMethod
from evenhand.core.partitioning import Columns, PartitionedDataset, PartitionedTable, PoolPartition
from evenhand.core.payroll import Payroll
from evenhand.core.segments import FloatArray, divide_safely, sum_by_segment

# Each pass narrows the interval 8,192 times, so four passes determine all 52 bits of the scale.
_GRID_STEPS = 8192
_PASS_COUNT = 4
CURVE_POINTS = 21
# These determine `max_gap` to about 2e-10.
_BISECTION_STEPS = 32


def solve_budget_scale(
    dataset: PartitionedDataset,
    target_table: PartitionedTable,
    policy: AdjustmentPolicy,
    budget: float | None,
) -> AdjustmentPolicy:
    """Return `policy` with the largest `budget_scale` whose rounded cost is within `budget`.

    The overrides are paid first. Raises ValueError if they exceed `budget`.
    """
    if budget is None:
        return policy
    budget = _subtract_overrides(budget, policy)
    if policy.round_to is not None:
        budget = math.floor(budget / policy.round_to + 1e-6) * policy.round_to
        # The summed slack is under one rounding unit, so whole units cannot exceed the budget.
        policy = replace(policy, round_down_slack=min(1e-6, 0.25 / dataset.headcount))
    low, high = 0.0, 1.0
    for _ in range(_PASS_COUNT):
        grid, costs = _compute_grid_costs(dataset, target_table, policy, low, high)
        last_affordable = int(np.flatnonzero(costs <= budget * (1 - 1e-13)).max(initial=0))
        if last_affordable == _GRID_STEPS:
            return replace(policy, budget_scale=high)
        low, high = float(grid[last_affordable]), float(grid[last_affordable + 1])
    return replace(policy, budget_scale=low)


def solve_max_gap(
    dataset: PartitionedDataset,
    method: ThresholdMethod,
    policy: AdjustmentPolicy,
    budget: float | None,
) -> ThresholdMethod:
    """Return `method` with the lowest `max_gap`, from its own upwards, that `budget` affords.

    The cost is that after all of `policy`, so `solve_budget_scale` must not be applied as well.
    The overrides are paid first. Raises ValueError if they exceed `budget`.
    """
    if budget is None:
        return method
    budget, policy = _subtract_overrides(budget, policy), method.configure_policy(policy)

    def build_candidate(position: float) -> ThresholdMethod:
        # A gap in favour of A has no upper bound, so [0, 1) maps to [max_gap, infinity).
        max_gap = method.parameters.max_gap + position / (1 - position)
        return ThresholdMethod(replace(method.parameters, max_gap=max_gap))

    def is_affordable(position: float) -> bool:
        costs = dataset.map_partitions(_compute_threshold_cost, build_candidate(position), policy)
        return (sum(costs) if policy.round_to is None else round_amount(sum(costs))) <= budget

    if is_affordable(0.0):
        return method
    low, high = 0.0, 1 - 1e-15
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        low, high = (low, middle) if is_affordable(middle) else (middle, high)
    return build_candidate(high)


def _compute_threshold_cost(
    partition: PoolPartition, method: ThresholdMethod, policy: AdjustmentPolicy
) -> float:
    target = mask_overridden(partition, policy, method.compute_row_targets(partition.payroll))
    return float(policy.compute_payroll_adjustments(partition.payroll, target).sum())


def _subtract_overrides(budget: float, policy: AdjustmentPolicy) -> float:
    if round_amount(policy.reserved_budget - budget) > 0:
        raise ValueError("The sum of `overrides` exceeds `budget`.")
    return max(budget - policy.reserved_budget, 0.0)


def _compute_grid_costs(
    dataset: PartitionedDataset,
    target_table: PartitionedTable,
    policy: AdjustmentPolicy,
    low: float,
    high: float,
) -> tuple[FloatArray, FloatArray]:
    grid = np.linspace(low, high, _GRID_STEPS + 1)
    costs = dataset.map_partitions(_compute_partition_costs, target_table, policy, grid)
    return grid, np.sum(costs, axis=0)


def _compute_partition_costs(
    partition: PoolPartition,
    target_table: PartitionedTable,
    policy: AdjustmentPolicy,
    grid: FloatArray,
) -> FloatArray:
    """Return the unrounded cost at each scale in `grid`, from the breakpoints of the cost."""
    payroll, target = partition.payroll, target_table.read_partition(partition.index)["target"]
    target = mask_overridden(partition, policy, target)
    minimum = _compute_min_unrounded_raises(payroll, policy)
    is_raised = target > payroll.pay
    if policy.max_raise is not None:
        is_raised &= policy.max_raise * payroll.pay >= minimum
    pay, target, minimum = payroll.pay[is_raised], target[is_raised], minimum[is_raised]
    fte = 1.0 if payroll.fte is None else payroll.fte[is_raised]
    # From its breakpoint on, each term adds slope_change * (scale - root) to the cost.
    slope_change, roots = policy.step * target * fte, pay / target
    breakpoints = roots + minimum / (policy.step * target)
    if policy.max_raise is not None:
        capped_from = roots * (1 + policy.max_raise / policy.step)
        roots, breakpoints = np.r_[roots, capped_from], np.r_[breakpoints, capped_from]
        slope_change = np.concatenate([slope_change, -slope_change])
    # Measuring from `grid[0]` limits cancellation error where the grid is fine.
    grid_index, size = np.searchsorted(grid, breakpoints), len(grid) + 1
    slopes = np.cumsum(sum_by_segment(grid_index, slope_change, size))[:-1]
    offsets = np.cumsum(sum_by_segment(grid_index, slope_change * (roots - grid[0]), size))
    costs: FloatArray = slopes * (grid - grid[0]) - offsets[:-1]
    return costs


def _compute_min_unrounded_raises(payroll: Payroll, policy: AdjustmentPolicy) -> FloatArray:
    """Return a lower bound of the full-time raises that reach the minimum when rounded down.

    The bound is strict by more than floating-point error, so no raise is paid but not counted.
    """
    minimum = policy.compute_min_raises(payroll.pay, payroll.fte) * (1 - 1e-9)
    if policy.round_to is not None:
        minimum = (np.ceil(minimum / policy.round_to) - 2e-6) * policy.round_to
    full_time = minimum if payroll.fte is None else minimum / payroll.fte
    return np.maximum(full_time - 1e-12 * payroll.pay, 0.0)


def compute_cost_curve(
    dataset: PartitionedDataset, target_table: PartitionedTable, policy: AdjustmentPolicy
) -> Columns:
    """Return the remaining gaps at about evenly spaced budgets from 0 to the full cost.

    The records with an override count as not raised.
    """
    grid, costs = _compute_grid_costs(dataset, target_table, policy, 0.0, 1.0)
    cost_shares = np.linspace(0, 1, CURVE_POINTS)[1:-1]
    scales = np.r_[0.0, np.interp(cost_shares * costs[-1], np.maximum.accumulate(costs), grid), 1.0]
    totals = np.sum(dataset.map_partitions(_sum_at_scales, target_table, policy, scales), axis=0)
    spent, raised_count, pay_a, pay_b, count_a, count_b, weighted_gap, weight = totals.T
    mean_ratio = divide_safely(divide_safely(pay_a, count_a), divide_safely(pay_b, count_b))
    curve = {
        "budget": round_amount(spent),
        "people_raised": raised_count,
        "remaining_cost": round_amount(spent[-1] - spent),
        "mean_gap": 1 - mean_ratio,
        "category_gap": divide_safely(weighted_gap, weight),
    }
    is_distinct = np.diff(spent, prepend=-1) > 0
    return {name: column[is_distinct] for name, column in curve.items()}


def _sum_at_scales(
    partition: PoolPartition,
    target_table: PartitionedTable,
    policy: AdjustmentPolicy,
    scales: FloatArray,
) -> FloatArray:
    """Return the sums that `compute_cost_curve` unpacks, with shape (scales, 8)."""
    payroll, target = partition.payroll, target_table.read_partition(partition.index)["target"]
    target, sizes = mask_overridden(partition, policy, target), payroll.sizes[:2]
    weight = np.where(sizes.all(axis=0), sizes.sum(axis=0), 0)
    pay_totals, rows = payroll.sum_by_cell(payroll.pay)[:2], []
    # The other records cost 0 at every scale. As `outliers`, they still count in the guard's gaps.
    is_priced = (target > payroll.pay) | policy.allow_decrease
    payroll = Payroll(**vars(partition.select_compared(payroll.row[is_priced])))
    target = target[is_priced]
    for scale in scales:
        scaled_policy = replace(policy, budget_scale=scale)
        adjustments = scaled_policy.compute_payroll_adjustments(payroll, target)
        raises = adjustments if payroll.fte is None else adjustments / payroll.fte
        totals = pay_totals + payroll.sum_by_cell(raises)[:2]
        mean_a, mean_b = divide_safely(totals, sizes, 1.0)
        weighted_gap = (np.abs(1 - mean_a / mean_b) * weight).sum()
        cost = adjustments.sum(), np.count_nonzero(adjustments != 0)
        rows.append([*cost, *totals.sum(axis=1), *sizes.sum(axis=1), weighted_gap, weight.sum()])
    return np.array(rows)
