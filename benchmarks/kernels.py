"""Run the pay kernels on a data frame, without the configuration and validation of `adjust`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from evenhand.core import engine
from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.budget import solve_budget_scale, solve_max_gap
from evenhand.core.methods.base import Method
from evenhand.core.methods.threshold import ThresholdMethod
from evenhand.core.partitioning import PartitionedDataset, PoolPartition, assign_partitions
from evenhand.core.segments import FloatArray
from evenhand.core.statistics.decomposition import (
    Decomposition,
    compute_cross_products,
    decompose_gap,
)
from evenhand.execution.tables import MemoryTable


def build_dataset(
    frame: pd.DataFrame,
    numbers: Sequence[str] = (),
    levels: Sequence[str] = (),
    outlier_ratio: float | None = None,
) -> PartitionedDataset:
    """Partition a frame with `job`, `group` and full-time `pay`; `fte` and `variable` are optional.

    A pool is the first three characters of `job`. Categories and groups are indexed in sorted
    order. `numbers` and `levels` name the factors, and the latter hold level indices.
    """
    category, jobs = pd.factorize(frame["job"], sort=True)
    group, groups = pd.factorize(frame["group"], sort=True)
    pools = pd.factorize(jobs.str[:3])[0]
    columns = {
        "category_index": category,
        "pay": frame["pay"].to_numpy(float),
        "group_index": group.astype(np.int8),
        **{name: frame[name].to_numpy(float) for name in ("fte", "variable") if name in frame},
        **{f"factor_number_{i}": frame[name].to_numpy(float) for i, name in enumerate(numbers)},
        **{f"factor_level_{i}": frame[name].to_numpy() for i, name in enumerate(levels)},
        "row_index": np.arange(len(frame)),
    }
    order = np.lexsort(list(columns.values())[::-1])
    bounds = assign_partitions(np.bincount(category, minlength=len(pools)), pools)
    partition_rows = np.split(order, np.searchsorted(category[order], bounds[1:-1]))
    table = MemoryTable([{name: x[rows] for name, x in columns.items()} for rows in partition_rows])
    partitions = [
        PoolPartition(
            index,
            slice(start, stop),
            pools[start:stop] - pools[start],
            max(len(groups), 2),
            "hazen",
            tuple(int(frame[name].max()) + 1 for name in levels),
            table,
        )
        for index, (start, stop) in enumerate(pairwise(bounds.tolist()))
    ]
    compared = MemoryTable(
        [engine.select_compared_records(x, outlier_ratio, 3) for x in partitions]
    )
    partitions = [replace(partition, compared_table=compared) for partition in partitions]
    dataset = PartitionedDataset(partitions, pools, len(frame))
    if not numbers and not levels:
        return dataset
    model = fit_factors(dataset)
    return replace(dataset, partitions=[replace(x, factor_model=model) for x in partitions])


def fit_factors(dataset: PartitionedDataset) -> Decomposition:
    return decompose_gap(
        [compute_cross_products(x.payroll, x.get_factors()) for x in dataset.partitions]
    )


def compute_raises(
    dataset: PartitionedDataset,
    method: Method,
    policy: AdjustmentPolicy | None = None,
    budget: float | None = None,
) -> FloatArray:
    """Return the adjustments as paid, in the order of the frame's rows."""
    policy = method.configure_policy(policy or AdjustmentPolicy())
    if isinstance(method, ThresholdMethod):
        method, budget = solve_max_gap(dataset, method, policy, budget), None
    local = MemoryTable(dataset.map_partitions(engine.compute_local_columns, method))
    parameters = engine.fit_method(dataset, method)
    targets = MemoryTable(
        dataset.map_partitions(engine.compute_target_columns, method, local, by_category=parameters)
    )
    policy = solve_budget_scale(dataset, targets, policy, budget)
    raises = np.zeros(dataset.headcount)
    for part in dataset.map_partitions(engine.compute_adjustment_columns, policy, local, targets):
        raises[part["row_index"]] = part["adjustment"]
    if policy.overrides is not None:  # an outlier's override is in no partition's result
        raises = policy.overrides.apply(np.arange(len(raises)), raises)
    return raises
