"""The `adjustments` transform: from targets to the reporting table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.budget import solve_budget_scale
from evenhand.core.engine import apply_method, compute_adjustment_columns
from evenhand.core.methods.base import Method
from evenhand.core.partitioning import Columns, PartitionedTable, PoolPartition, concatenate_columns
from evenhand.core.statistics.expected_pay import ExpectedPayModel, compute_expected_columns
from evenhand.execution.backends import Backend, ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.tables import ParquetTable
from evenhand.pay.config import AdjustmentConfig, PayAuditConfig
from evenhand.pay.intermediate_schemas import ComputedAdjustmentsModel, InvertedRowsModel
from evenhand.pay.transforms.category_statistics import (
    CategoryStatisticsModel,
    compute_category_statistics,
)
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.expected_pay_file import EXPECTED_PAY_FILE, read_expected_model
from evenhand.pay.transforms.gap_parts import GapParts
from evenhand.pay.transforms.inversions import build_inversions_table, find_inverted_rows
from evenhand.pay.transforms.methods import build_comparison_policy, build_method, build_policy
from evenhand.pay.transforms.partitioning import PartitionedRecords
from evenhand.pay.transforms.reporting_rows import LARGE_RAISE, UNCOMPARED_RESULTS, write_rows
from evenhand.pay.transforms.row_lookup import RowLookup, write_lookup_file
from evenhand.pay.transforms.targets import LocalTargets, PooledTargets


@dataclass(frozen=True, kw_only=True)
class Adjustments(StepOutput):
    adjustments: ParquetTable
    inversions: ParquetTable
    category_statistics: ParquetTable
    counted_people: ParquetTable
    policy: AdjustmentPolicy  # with the budget's scale


def compute_adjustments(
    checked_records: CheckedRecords,
    gap_parts: GapParts,
    local_targets: LocalTargets,
    pooled_targets: PooledTargets,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> Adjustments:
    """Compute each input row's raise, after the step, the limits and rounding."""
    policy = _solve_policy(checked_records, pooled_targets, config, backend)
    model_path = gap_parts.files.get(EXPECTED_PAY_FILE)
    is_pooled = config.method.name == "pooled"
    task = _PartitionTask(
        policy,
        local_targets.targets,
        pooled_targets.targets,
        read_expected_model(model_path) if model_path else None,
        None if is_pooled else build_method(config, checked_records, "pooled"),
        build_comparison_policy(config, "pooled"),
        # Without factors, everybody in a category has the same expected pay.
        can_invert=gap_parts.factor_model is not None,
        backend=backend,
    )
    paths, statistics, inverted_rows = zip(
        *checked_records.get_dataset(backend).map_partitions(task.adjust_partition), strict=True
    )
    lookup = RowLookup(paths, checked_records.category_bounds)
    table, counted_people, totals = write_rows(checked_records, lookup, config, backend)
    for path in paths:
        path.unlink()
    metadata = {
        "people_raised": totals["raised_count"],
        "uncompared_share": totals["uncompared_count"] / totals["headcount"],
    }
    warnings = {}
    if large_count := totals["large_raise_count"]:
        warnings["raises_are_modest"] = (
            f"Raises above {LARGE_RAISE:.0%} of pay: {large_count:,}. Review each before paying it."
        )
    return Adjustments(
        adjustments=table,
        inversions=build_inversions_table([*filter(None, inverted_rows)], table, backend),
        category_statistics=backend.create_table(
            CategoryStatisticsModel, concatenate_columns(statistics)
        ),
        counted_people=counted_people,
        policy=policy,
        headline={
            "cost": totals["cost_millionths"] / 10**6,
            **metadata,
            "budget_scale": policy.budget_scale,
            "max_gap": pooled_targets.max_gap,
        },
        # The cost may be one person's raise. The report shows it where it is not.
        metadata=metadata,
        warnings=warnings,
    )


def apply_policy(
    records: PartitionedRecords,
    local_targets: LocalTargets,
    pooled_targets: PooledTargets,
    config: AdjustmentConfig,
    backend: Backend,
) -> tuple[PartitionedTable, AdjustmentPolicy]:
    """Return the compared records' adjustments, and the policy that keeps them in the budget."""
    policy = _solve_policy(records, pooled_targets, config, backend)
    computed = backend.compute_partitions(
        ComputedAdjustmentsModel,
        records.get_dataset(backend),
        compute_adjustment_columns,
        policy,
        local_targets.targets,
        pooled_targets.targets,
    )
    return computed, policy


def _solve_policy(
    records: PartitionedRecords,
    pooled_targets: PooledTargets,
    config: AdjustmentConfig,
    backend: Backend,
) -> AdjustmentPolicy:
    policy = build_policy(config, records)
    if pooled_targets.max_gap is not None:  # the targets already meet the budget
        return policy
    dataset = records.get_dataset(backend)
    return solve_budget_scale(dataset, pooled_targets.targets, policy, records.budget)


@dataclass(frozen=True)
class _PartitionTask:
    policy: AdjustmentPolicy
    local_targets: PartitionedTable
    targets: PartitionedTable
    expected_model: ExpectedPayModel | None
    pooled_method: Method | None  # None where it is the audit's own
    pooled_policy: AdjustmentPolicy
    can_invert: bool
    backend: ParquetBackend

    def adjust_partition(
        self, partition: PoolPartition
    ) -> tuple[Path, Columns, ParquetTable | None]:
        """Return the partition's lookup file, category statistics and inverted rows."""
        results, row_index = self._compute_results(partition), partition.columns["row_index"]
        write_lookup_file(path := self.backend.allocate_path(".bin"), row_index, results)
        adjustment, gap_part = results["adjustment"], results["gap_part"]
        if (overrides := self.policy.overrides) is not None:
            adjustment, gap_part = (overrides.apply(row_index, x) for x in (adjustment, gap_part))
        inverted_rows = None
        if self.can_invert:
            columns = find_inverted_rows(partition, results["expected_value"], adjustment)
            inverted_rows = self.backend.create_table(InvertedRowsModel, columns)
        return path, compute_category_statistics(partition, adjustment, gap_part), inverted_rows

    def _compute_results(self, partition: PoolPartition) -> Columns:
        """Return the columns of `UNCOMPARED_RESULTS` for each record, outliers included."""
        payroll, record_count = partition.payroll, len(partition.columns["pay"])
        results = {name: np.repeat(x, record_count) for name, x in UNCOMPARED_RESULTS.items()}
        compared = compute_adjustment_columns(
            partition, self.policy, self.local_targets, self.targets
        )
        if self.pooled_method is not None:
            compared["pooled_adjustment"] = apply_method(
                payroll, self.pooled_method, self.pooled_policy, None
            )
        for name in results.keys() & compared.keys():
            results[name][payroll.row] = compared[name]
        if self.expected_model is not None:
            results |= compute_expected_columns(partition, self.expected_model)
        return {name: results[name] for name in UNCOMPARED_RESULTS}
