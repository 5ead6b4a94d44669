"""The `gap_parts` transform: a regression of log pay on group, category and factors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched

from evenhand.core.partitioning import PoolPartition
from evenhand.core.statistics.decomposition import (
    CrossProducts,
    Decomposition,
    compute_cross_products,
    decompose_gap,
    merge_cross_products,
)
from evenhand.core.statistics.expected_pay import fit_expected_pay
from evenhand.core.statistics.factor_effects import compute_factor_effects
from evenhand.execution.backends import Backend, ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.tables import ParquetTable
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.schemas import FactorEffectsModel, GapPartsModel
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.expected_pay_file import (
    EXPECTED_PAY_FILE,
    StoredExpectedPay,
    write_expected_pay,
)
from evenhand.pay.transforms.partitioning import PartitionedRecords
from evenhand.pay.transforms.pay_components import build_pay_components

# The approximate limit of the cross product entries that are held at once.
_MAX_HELD_PRODUCTS = 20_000_000


@dataclass(frozen=True, kw_only=True)
class GapParts(StepOutput):
    """If a pay is not positive, only `pay_components` is set, and `files` is empty."""

    pay_components: ParquetTable | None = None
    parts: ParquetTable | None = None
    factor_effects: ParquetTable | None = None
    regression: Decomposition | None = None

    @property
    def factor_model(self) -> Decomposition | None:
        """`regression`, or None if it has no factors."""
        return self.regression if self.regression and self.regression.factor_count else None


def compute_gap_parts(
    checked_records: CheckedRecords, config: AdjustmentConfig, backend: ParquetBackend
) -> GapParts:
    """Split the gap in mean log pay into its parts between categories, by factors, and the rest."""
    pay_components = build_pay_components(checked_records, config, backend)
    if not checked_records.has_log_pay:
        return GapParts(pay_components=pay_components)
    model = fit_pay_regression(checked_records, backend)
    log_gaps = {
        "total": model.total,
        "between_categories": model.between_categories,
        "factors": model.factors,
        "unexplained": model.unexplained,
    }
    rows = {
        part: {"part": part, "log_gap": log_gap, "gap": _convert_log_gap(log_gap)}
        for part, log_gap in log_gaps.items()
    }
    rows["unexplained"] |= {
        "standard_error": model.standard_error,
        "gap_low": _convert_log_gap(model.low),
        "gap_high": _convert_log_gap(model.high),
    }
    expected_pay = StoredExpectedPay(
        fit_expected_pay(checked_records.get_dataset(backend), model),
        tuple(checked_records.category_labels.read_arrow(["category"]).column(0).to_pylist()),
        tuple(checked_records.factor_descriptions),
    )
    write_expected_pay(path := backend.allocate_path(".npz"), expected_pay)
    return GapParts(
        pay_components=pay_components,
        parts=backend.create_table_from_rows(GapPartsModel, list(rows.values())),
        factor_effects=_build_factor_effects(checked_records, model, config, backend),
        regression=model,
        files={EXPECTED_PAY_FILE: path},
    )


def _build_factor_effects(
    checked_records: CheckedRecords,
    model: Decomposition,
    config: AdjustmentConfig,
    backend: ParquetBackend,
) -> ParquetTable:
    effects, descriptions = compute_factor_effects(model), checked_records.factor_descriptions
    columns = [factor.column for factor in config.columns.factors]
    rows = [
        {
            "factor": factor.column,
            "type": factor.type,
            "coefficient": effects.coefficient[index],
            "log_gap": effects.log_gap[index],
            "gap": _convert_log_gap(effects.log_gap[index]),
        }
        for index, factor in sorted(
            enumerate(descriptions), key=lambda x: columns.index(x[1].column)
        )
    ]
    return backend.create_table_from_rows(FactorEffectsModel, rows)


def fit_pay_regression(records: PartitionedRecords, backend: Backend) -> Decomposition:
    dataset = records.get_dataset(backend)
    tasks = dataset.build_tasks(_compute_cross_products)
    # Each result is a square matrix with a row for each level, so tasks merge their partitions'.
    max_task_count = max(_MAX_HELD_PRODUCTS // (1 + sum(records.level_counts)) ** 2, 2)
    batches = batched(tasks, -(-len(tasks) // max_task_count), strict=False)
    parts = dataset.executor(_merge_batch, list(batches))
    return dataset.run_tasks([partial(decompose_gap, parts)])[0]


def _merge_batch(tasks: Sequence[Callable[[], CrossProducts]]) -> CrossProducts:
    return merge_cross_products(task() for task in tasks)


def _compute_cross_products(partition: PoolPartition) -> CrossProducts:
    return compute_cross_products(partition.payroll, partition.get_factors())


def _convert_log_gap(log_gap: float) -> float:
    """Return 1 - exp(-log_gap), the gap as a share of group B's pay, without overflow."""
    return -math.expm1(-max(log_gap, -700.0))
