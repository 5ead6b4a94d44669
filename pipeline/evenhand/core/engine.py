"""The computations from pay to adjustments. Each is a pure function of one partition.

Every returned column has one entry for each record of `partition.payroll`, in its order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.methods.base import Method, mask_uncompared
from evenhand.core.outliers import find_outliers
from evenhand.core.partitioning import Columns, PartitionedDataset, PartitionedTable, PoolPartition
from evenhand.core.payroll import Payroll
from evenhand.core.segments import FloatArray


def select_compared_records(
    partition: PoolPartition, outlier_ratio: float | None, min_evidence: int
) -> Columns:
    """Return the `position` in the partition of each record that is not an outlier."""
    payroll = partition.all_records.sort_by_group()
    if outlier_ratio is None:
        return {"position": payroll.row}
    is_outlier = find_outliers(partition.all_records, payroll, outlier_ratio, min_evidence)
    return {"position": payroll.row[~is_outlier] if is_outlier.any() else payroll.row}


def fit_method(dataset: PartitionedDataset, method: Method) -> FloatArray | None:
    """Return the parameters, with shape (categories, parameters), of a method that links pools."""
    if not method.requires_global_fit:
        return None
    summaries = dataset.map_partitions(_summarize_partition, method)
    fit = partial(method.fit, np.concatenate(summaries), dataset.category_pools)
    return dataset.run_tasks([fit])[0]


def _summarize_partition(partition: PoolPartition, method: Method) -> FloatArray:
    return method.summarize_categories(partition.payroll)


def compute_local_columns(partition: PoolPartition, method: Method) -> Columns:
    """Return each record's `percentile`, and its category's own full-time target there."""
    payroll = partition.payroll
    return {
        "percentile": payroll.points.percentile,
        "local_target": method.compute_local_targets(payroll, payroll.points),
    }


def compute_target_columns(
    partition: PoolPartition,
    method: Method,
    local_table: PartitionedTable,
    parameters: FloatArray | None = None,
) -> Columns:
    """Return each record's status and full-time targets."""
    payroll = partition.payroll
    local = local_table.read_partition(partition.index)["local_target"]
    targets = method.compute_targets(payroll, payroll.points, local, parameters)
    columns: Columns = {"status_code": targets.status, "target": targets.target}
    if targets.pooled is not None:
        columns["pooled_target"] = targets.pooled
    if targets.local_weight is not None:
        columns["local_weight"] = payroll.repeat_by_cell(targets.local_weight)
    return columns


def compute_adjustment_columns(
    partition: PoolPartition,
    policy: AdjustmentPolicy,
    local_table: PartitionedTable,
    target_table: PartitionedTable,
) -> Columns:
    """Return each record's `row_index` in the input, and its targets and adjustment as paid."""
    payroll, fte = partition.payroll, partition.payroll.fte
    local = local_table.read_partition(partition.index)
    targets = target_table.read_partition(partition.index)
    local_target = mask_uncompared(targets["status_code"], local["local_target"])
    row_index = partition.columns["row_index"][payroll.row]
    target = mask_overridden(partition, policy, targets["target"])
    adjustment = policy.compute_payroll_adjustments(payroll, target)
    if policy.overrides is not None:
        adjustment = policy.overrides.apply(row_index, adjustment)
    pooled_target = targets.get("pooled_target")
    full_time = {
        "local_target": local_target,
        "pooled_target": np.full_like(adjustment, np.nan)
        if pooled_target is None
        else pooled_target,
        "target": targets["target"],
    }
    return {
        "row_index": row_index,
        "status_code": targets["status_code"],
        "percentile": local["percentile"],
        **{name: column if fte is None else column * fte for name, column in full_time.items()},
        "adjustment": adjustment,
        "gap_part": policy.compute_gap_part(adjustment, payroll.pay, local_target, fte),
    }


def mask_overridden(
    partition: PoolPartition, policy: AdjustmentPolicy, target: FloatArray
) -> FloatArray:
    """Return `target` with NaN for the records that have an override, so that they cost 0."""
    if policy.overrides is None:
        return target
    row_index = partition.columns["row_index"][partition.payroll.row]
    return np.where(policy.overrides.find_rows(row_index), np.nan, target)


def apply_method(
    payroll: Payroll, method: Method, policy: AdjustmentPolicy, parameters: FloatArray | None
) -> FloatArray:
    """Return the adjustments of `payroll` in one call, without tables and without overrides."""
    target = _compute_final_targets(payroll, method, parameters)
    return method.configure_policy(policy).compute_payroll_adjustments(payroll, target)


def _compute_final_targets(
    payroll: Payroll, method: Method, parameters: FloatArray | None
) -> FloatArray:
    local = payroll.pay
    if method.uses_local_targets:
        local = method.compute_local_targets(payroll, payroll.points)
    return method.compute_targets(payroll, payroll.points, local, parameters).target


@dataclass(frozen=True)
class MethodCost:
    """The cost of a method, without overrides."""

    total: float
    raised_count: int  # of positive adjustments
    pool_costs: FloatArray  # (pools,), without rounding


def compute_method_costs(
    dataset: PartitionedDataset,
    plans: Sequence[tuple[Method, AdjustmentPolicy]],
    parameters: FloatArray | None,
) -> list[MethodCost]:
    """Price each of `plans` in one pass. `parameters` is for the method with a global fit."""
    parts = dataset.map_partitions(_compute_partition_costs, plans, by_category=parameters)
    return [
        MethodCost(
            sum(cost.total for cost in costs),
            sum(cost.raised_count for cost in costs),
            np.concatenate([cost.pool_costs for cost in costs]),
        )
        for costs in zip(*parts, strict=True)
    ]


def _compute_partition_costs(
    partition: PoolPartition,
    plans: Sequence[tuple[Method, AdjustmentPolicy]],
    parameters: FloatArray | None = None,
) -> list[MethodCost]:
    payroll, costs = partition.payroll, []
    for method, policy in plans:
        target = _compute_final_targets(payroll, method, parameters)
        rounded, unrounded = (
            method.configure_policy(variant).compute_payroll_adjustments(payroll, target)
            for variant in (policy, policy.without_rounding())
        )
        raised_count = int(np.count_nonzero(rounded > 0))
        costs.append(MethodCost(float(rounded.sum()), raised_count, payroll.sum_by_pool(unrounded)))
    return costs
