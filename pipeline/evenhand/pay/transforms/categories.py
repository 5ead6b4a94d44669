"""The `categories` table: each category's statistics, with the tests of its gaps."""

from typing import Any

import numpy as np
import pyarrow as pa

from evenhand.core.adjustment_policy import round_amount
from evenhand.core.partitioning import Columns, PartitionedTable, PoolPartition, concatenate_columns
from evenhand.core.payroll import STATUS_NAMES, Payroll, Status
from evenhand.core.segments import CodeArray, FloatArray
from evenhand.core.statistics.adjusted_gaps import compute_adjusted_gaps
from evenhand.core.statistics.decomposition import Decomposition
from evenhand.core.statistics.significance import compute_category_tests, compute_q_values
from evenhand.core.thresholds import ASSESSMENT_THRESHOLD, SIGNIFICANCE_LEVEL
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.table_model import get_arrow_schema
from evenhand.execution.tables import ParquetTable, convert_to_numpy
from evenhand.pay.schemas import CategoriesModel
from evenhand.pay.transforms.adjustments import Adjustments
from evenhand.pay.transforms.category_statistics import select_occupied_categories
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.gap_parts import GapParts
from evenhand.pay.transforms.targets import PooledTargets

# `main_factor` is null where `mean_gap` and `adjusted_gap` differ by less than this.
MIN_EXPLAINED_GAP = 0.005
_TEST_COLUMNS = ("gap_low", "gap_high", "p_value")


def build_categories_table(
    checked_records: CheckedRecords,
    gap_parts: GapParts,
    pooled_targets: PooledTargets,
    adjustments: Adjustments,
    backend: ParquetBackend,
) -> ParquetTable:
    tests: dict[str, Any] = concatenate_columns(
        checked_records.get_dataset(backend).map_partitions(
            _test_categories, pooled_targets.targets, gap_parts.regression
        )
    )
    tests["q_value"] = compute_q_values(tests["p_value"])
    tests["adjusted_q_value"] = compute_q_values(tests["adjusted_p_value"])
    tests["status"] = pa.array(STATUS_NAMES).take(tests["status"])
    statistics = convert_to_numpy(adjustments.category_statistics.read_arrow())
    labels = checked_records.category_labels.read_arrow(["category", "pool", "entity", "label"])
    factors = pa.array([x.column for x in checked_records.factor_descriptions], pa.string())
    factor_index, mean_gap = tests.pop("main_factor_index"), statistics["mean_gap"]
    is_explained = np.abs(mean_gap - tests["adjusted_gap"]) >= MIN_EXPLAINED_GAP
    group_a, group_b = checked_records.group_names[:2]
    columns = {
        **dict(zip(labels.column_names, labels.columns, strict=True)),
        **statistics,
        **tests,
        "pool_part": round_amount(statistics["cost"] - statistics["gap_part"]),
        "group_a": pa.repeat(group_a, len(labels)),
        "group_b": pa.repeat(group_b, len(labels)),
        "needs_assessment": np.abs(mean_gap) >= ASSESSMENT_THRESHOLD,
        "finding": _classify_gaps(tests["q_value"]),
        "adjusted_finding": _classify_gaps(tests["adjusted_q_value"]),
        "main_factor": factors.take(
            pa.array(factor_index, mask=~is_explained | (factor_index < 0))
        ),
    }
    rows = select_occupied_categories(columns, get_arrow_schema(CategoriesModel).names)
    return backend.create_table(CategoriesModel, rows)


def _classify_gaps(q_values: FloatArray) -> pa.Array:
    codes = np.where(np.isnan(q_values), 2, q_values >= SIGNIFICANCE_LEVEL)
    return pa.array(["gap", "no_clear_gap", "too_small"]).take(codes)


def aggregate_category_status(payroll: Payroll, status: CodeArray) -> CodeArray:
    """Return each category's lowest `status` code. One with only outliers has no evidence."""
    lowest = np.full(payroll.category_count, Status.outlier, dtype=np.int8)
    np.minimum.at(lowest, payroll.category, status)
    return np.where(lowest == Status.outlier, np.int8(Status.insufficient_evidence), lowest)


def _test_categories(
    partition: PoolPartition, target_table: PartitionedTable, regression: Decomposition | None
) -> Columns:
    payroll, targets = partition.payroll, target_table.read_partition(partition.index)
    status = aggregate_category_status(payroll, targets["status_code"])
    local_weight = np.ones(payroll.category_count)
    local_weight[payroll.category] = targets.get("local_weight", 1.0)
    if regression is None:
        names = (*_TEST_COLUMNS, *(f"adjusted_{name}" for name in ("gap", *_TEST_COLUMNS)))
        tests: Columns = dict.fromkeys(names, np.full(len(status), np.nan))
        tests["main_factor_index"] = np.full(len(status), -1)
    else:
        tests = compute_category_tests(partition.all_records.sort_by_group())
        tests |= compute_adjusted_gaps(partition, regression, tests["p_value"])
        del tests["main_factor_part"]
    return {
        "evidence_size": payroll.evidence,
        "local_weight": np.where(status <= Status.local, local_weight, np.nan),
        "status": status,
        **tests,
    }
