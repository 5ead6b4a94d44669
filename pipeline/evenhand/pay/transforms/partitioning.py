"""Validated records as sorted partitions with the outliers marked, for audits and `adjust`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from evenhand.core.adjustment_policy import Overrides
from evenhand.core.engine import select_compared_records
from evenhand.core.partitioning import Columns, PartitionedDataset, PartitionedTable, PoolPartition
from evenhand.core.quantiles import Interpolation
from evenhand.core.segments import BoolArray, IntArray
from evenhand.core.statistics.decomposition import Decomposition
from evenhand.execution.backends import Backend
from evenhand.execution.outputs import StepOutput
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.intermediate_schemas import ComparedRecordsModel
from evenhand.pay.validation.records import ValidatedBatch


@dataclass(frozen=True, kw_only=True)
class PartitionedRecords(StepOutput):
    """The rows that are not set aside, as the engine reads them."""

    sorted_records: PartitionedTable
    compared_records: PartitionedTable | None = None  # set by `exclude_outliers`
    category_bounds: IntArray  # partition i has the categories from entry i up to entry i + 1
    category_pools: IntArray
    group_names: Sequence[str]  # of the groups that have such rows, A and B first
    level_counts: tuple[int, ...]  # of each categorical factor
    interpolation: Interpolation
    headcount: int
    budget: float | None  # `limits.budget` as an amount
    overrides: Overrides | None = None
    is_justified: BoolArray | None = None  # for each category; None without `justifications`

    @cached_property
    def _partitions(self) -> list[PoolPartition]:
        return [
            PoolPartition(
                index,
                slice(start, stop),
                self.category_pools[start:stop] - self.category_pools[start],
                len(self.group_names),
                self.interpolation,
                self.level_counts,
                self.sorted_records,
                self.compared_records,
            )
            for index, (start, stop) in enumerate(pairwise(self.category_bounds.tolist()))
        ]

    def get_dataset(
        self, backend: Backend, factor_model: Decomposition | None = None
    ) -> PartitionedDataset:
        """Return the partitions. With `factor_model`, they give pay net of the factors too."""
        partitions = self._partitions
        if factor_model is not None:
            partitions = [replace(partition, factor_model=factor_model) for partition in partitions]
        return PartitionedDataset(partitions, self.category_pools, self.headcount, backend.executor)


def select_sort_columns(records: ValidatedBatch, rows: IntArray) -> Columns:
    """Return the columns of `SortedRecordsModel` for the input `rows`, in sort key order."""
    amounts, factors = records.amounts, records.factors
    value = amounts.value[rows]
    columns: Columns = {
        "category_index": records.categories.row_categories.codes[rows],
        "pay": value if amounts.fte is None else value / amounts.fte[rows],
        "group_index": records.groups.codes[rows].astype(np.int8),
    }
    for name, column in (("fte", amounts.fte), ("variable", amounts.variable)):
        if column is not None:
            columns[name] = column[rows]
    for prefix, matrix in (
        ("factor_number", factors.numbers if factors else None),
        ("factor_level", factors.levels if factors else None),
        ("match_value", records.match_on),
    ):
        if matrix is not None:
            columns |= {f"{prefix}_{index}": column[rows] for index, column in enumerate(matrix.T)}
    return columns


def exclude_outliers[R: PartitionedRecords](
    partitioned: R, config: AdjustmentConfig, backend: Backend
) -> R:
    """Return `partitioned` with the table of the records that are compared."""
    options = config.method
    compared_records = backend.compute_partitions(
        ComparedRecordsModel,
        partitioned.get_dataset(backend),
        select_compared_records,
        None if options.direction == "both" else options.outlier_ratio,
        options.min_evidence,
    )
    return replace(partitioned, compared_records=compared_records)
