"""Computes the adjustments of in-memory partitions, and stores them in input order."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.engine import (
    compute_adjustment_columns,
    compute_local_columns,
    compute_target_columns,
    fit_method,
)
from evenhand.core.methods.base import Method
from evenhand.core.partitioning import Columns, PoolPartition
from evenhand.core.segments import FloatArray
from evenhand.core.threads import map_on_threads
from evenhand.pay.api.partitioning import BACKEND
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.transforms.adjustments import apply_policy
from evenhand.pay.transforms.gap_parts import GapParts
from evenhand.pay.transforms.methods import build_method, build_policy
from evenhand.pay.transforms.partitioning import PartitionedRecords
from evenhand.pay.transforms.reporting_rows import UNCOMPARED_RESULTS
from evenhand.pay.transforms.result_columns import TARGET_COLUMNS
from evenhand.pay.transforms.targets import compute_local_targets, compute_pooled_targets

# The values of a row that is not compared, by column.
_DEFAULTS = {
    name: UNCOMPARED_RESULTS[name]
    for name in ("status_code", *TARGET_COLUMNS, "adjustment", "gap_part")
}


def compute_input_order_columns(
    partitioned: PartitionedRecords, gap_parts: GapParts, config: AdjustmentConfig, row_count: int
) -> Columns:
    """Return the columns of `ComputedAdjustmentsModel` for each input row.

    `status_code` is -1 for a row that is not compared.
    """
    # Writing straight to the input rows would miss the cache for every value. Instead, each
    # partition fills its own range of slots, and the last slot holds the defaults.
    default_slot = partitioned.headcount
    staged = {name: np.empty(default_slot + 1, x.dtype) for name, x in _DEFAULTS.items()}
    row_slots = np.full(row_count, default_slot)

    def store_columns(partition: PoolPartition, columns: Columns) -> None:
        # No two partitions share a slot or a row, so the threads need no lock.
        slots = partition.columns["slot"][partition.read_compared_positions()]
        row_slots[columns["row_index"]] = slots
        for name, column in staged.items():
            column[slots] = columns[name]

    def gather_column(name: str) -> NDArray[Any]:
        column = staged.pop(name)
        column[default_slot:] = _DEFAULTS[name]
        return column.take(row_slots)

    dataset = partitioned.get_dataset(BACKEND, gap_parts.factor_model)
    if partitioned.budget is None:
        method, policy = build_method(config, partitioned), build_policy(config, partitioned)
        dataset.map_partitions(
            lambda x, *fit: store_columns(x, _adjust_partition(replace(x), method, policy, *fit)),
            by_category=fit_method(dataset, method),
        )
    else:
        local_targets = compute_local_targets(partitioned, gap_parts, config, BACKEND)
        pooled_targets = compute_pooled_targets(partitioned, local_targets, config, BACKEND)
        computed, _ = apply_policy(partitioned, local_targets, pooled_targets, config, BACKEND)
        dataset.map_partitions(lambda x: store_columns(x, computed.read_partition(x.index)))

    names = list(_DEFAULTS)
    is_small = len(dataset.partitions) == 1  # starting threads would take longer
    columns = map(gather_column, names) if is_small else map_on_threads(gather_column, names)
    rows = dict(zip(names, columns, strict=True))
    if overrides := partitioned.overrides:  # also those of rows that were not compared
        for name in ("adjustment", "gap_part"):
            rows[name][overrides.row_index] = overrides.adjustment
    return rows


@dataclass(frozen=True)
class _SinglePartitionTable:
    columns: Columns
    is_in_memory: ClassVar[bool] = True

    def read_partition(self, index: int) -> Columns:
        return self.columns


def _adjust_partition(
    partition: PoolPartition,
    method: Method,
    policy: AdjustmentPolicy,
    parameters: FloatArray | None = None,
) -> Columns:
    """Run every stage while the partition is in the processor's cache, and retain no table."""
    local = _SinglePartitionTable(compute_local_columns(partition, method))
    targets = _SinglePartitionTable(compute_target_columns(partition, method, local, parameters))
    return compute_adjustment_columns(partition, policy, local, targets)
