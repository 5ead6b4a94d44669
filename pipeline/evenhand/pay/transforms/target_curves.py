"""The `targets` table: each compared category's targets on a grid of percentiles."""

from typing import Any

import numpy as np
import pyarrow as pa

from evenhand.core.methods.base import Method
from evenhand.core.partitioning import PartitionedTable, PoolPartition
from evenhand.core.payroll import QuantilePoints, Status
from evenhand.core.segments import FloatArray, get_segment_indices, get_segment_offsets
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.labels import EncodedColumn
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.schemas import TargetsModel
from evenhand.pay.transforms.categories import aggregate_category_status
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.gap_parts import GapParts
from evenhand.pay.transforms.methods import build_method
from evenhand.pay.transforms.targets import PooledTargets

MAX_CURVE_POINTS = 101


def build_targets_table(
    checked_records: CheckedRecords,
    gap_parts: GapParts,
    pooled_targets: PooledTargets,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> ParquetTable:
    return backend.compute_partitions(
        TargetsModel,
        checked_records.get_dataset(backend, gap_parts.factor_model),
        _evaluate_curves,
        build_method(config, checked_records, max_gap=pooled_targets.max_gap),
        pooled_targets.targets,
        checked_records.category_labels.read_arrow(["category"]).column(0).combine_chunks(),
        by_category=pooled_targets.parameters,
    )


def _evaluate_curves(
    partition: PoolPartition,
    method: Method,
    target_table: PartitionedTable,
    category_labels: pa.Array,
    parameters: FloatArray | None = None,
) -> dict[str, Any]:
    """Evaluate the targets at the percentiles of a sample as large as the largest group."""
    payroll = partition.payroll
    status = target_table.read_partition(partition.index)["status_code"]
    is_compared = aggregate_category_status(payroll, status) <= Status.local
    point_counts = np.minimum(payroll.sizes.max(axis=0), MAX_CURVE_POINTS) * is_compared
    category = get_segment_indices(point_counts)
    percentile = (get_segment_offsets(point_counts) + 0.5) / point_counts[category]
    local_curve, pooled_curve, target_curve = np.full((3, len(category)), np.nan)
    # Evaluate each group in the categories that have it. The last group with a value sets a point.
    group_index, position = np.nonzero((payroll.sizes > 0)[:, category])
    group, point_category = group_index.astype(np.int8), category[position]
    pay = payroll.compute_quantiles(group, point_category, percentile[position])
    points = QuantilePoints(point_category, group, percentile[position], pay)
    local = method.compute_local_targets(payroll, points)
    targets = method.compute_targets(payroll, points, local, parameters)
    has_target = targets.status <= Status.local
    local_curve[position[has_target]] = local[has_target]
    if targets.pooled is not None:
        pooled_curve[position[has_target]] = targets.pooled[has_target]
    if method.has_group_targets:
        has_target &= targets.target > pay
    target_curve[position[has_target]] = targets.target[has_target]
    return {
        "category": EncodedColumn(category, category_labels[partition.categories]).to_arrow(),
        "percentile": percentile,
        "local_target": local_curve,
        "pooled_target": pooled_curve,
        "target": target_curve,
    }
