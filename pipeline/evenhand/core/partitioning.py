"""Pools are independent, so the records are divided into partitions of whole pools."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from evenhand.core.payroll import Payroll, SortedRecords
from evenhand.core.quantiles import Interpolation
from evenhand.core.segments import IntArray
from evenhand.core.statistics.decomposition import Decomposition, Factors
from evenhand.core.statistics.regression import TOTAL
from evenhand.core.threads import map_on_threads

type Columns = dict[str, NDArray[Any]]
# `executor(function, items)` returns `function(item)` for each item, in order.
type Executor = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

# A partition's arrays fit the processor's cache at this size. The partitioning depends on the
# data alone, so results do not depend on the executor.
PARTITION_ROWS = 40_000

# glibc returns freed memory to the system above twice the largest block that it has unmapped; see
# M_MMAP_THRESHOLD in mallopt(3). Freeing this untouched 16 MiB block lets one task reuse the pages
# of the last. Faulting them in again would take up to a third of a task's time.
np.empty(1 << 24, dtype=np.uint8)


class PartitionedTable(Protocol):
    """An immutable table with one set of columns for each partition."""

    @property
    def is_in_memory(self) -> bool: ...

    def read_partition(self, index: int, /) -> Columns: ...


@dataclass(frozen=True)
class PoolPartition:
    """The records of some whole pools, sorted by category and then by full-time pay."""

    index: int
    categories: slice  # into the audit's categories
    category_pools: IntArray  # the pool of each of `categories`, counted from 0
    group_count: int
    interpolation: Interpolation
    level_counts: tuple[int, ...]  # of each categorical factor
    sorted_table: PartitionedTable
    compared_table: PartitionedTable | None = None  # None until the outliers are found
    factor_model: Decomposition | None = None

    @cached_property
    def columns(self) -> Columns:
        return self.sorted_table.read_partition(self.index)

    @cached_property
    def all_records(self) -> SortedRecords:
        """Every record of the partition, outliers included."""
        columns, model = self.columns, self.factor_model
        fte, variable = columns.get("fte"), columns.get("variable")
        explained = explained_total = None
        if model is not None:
            factors = self.get_factors()
            explained = explained_total = model.compute_explained_log_pay(factors)
            if variable is not None:
                explained_total = model.compute_explained_log_pay(factors, TOTAL)
        if variable is not None:
            variable = np.nan_to_num(variable if fte is None else variable / fte)
        return SortedRecords(
            row=np.arange(len(columns["pay"])),
            pay=columns["pay"],
            group=columns["group_index"],
            category=columns["category_index"] - self.categories.start,
            category_pools=self.category_pools,
            group_count=self.group_count,
            fte=fte,
            explained=explained,
            interpolation=self.interpolation,
            variable=variable,
            explained_total=explained_total,
            audit_categories=np.arange(self.categories.start, self.categories.stop),
        )

    @cached_property
    def payroll(self) -> Payroll:
        """The compared records: all but the outliers, sorted by group first."""
        return Payroll(**vars(self.select_compared(self.read_compared_positions())))

    def select_compared(self, positions: IntArray) -> SortedRecords:
        """Return the records at `positions`, with all the others as their `outliers`."""
        records = self.all_records
        compared = records.select_rows(positions)
        if len(positions) == len(records.row):
            return compared
        return replace(compared, outliers=records.select_rows(np.delete(records.row, positions)))

    def read_compared_positions(self) -> IntArray:
        """Return the position in `columns` of each record of `payroll`."""
        assert self.compared_table is not None
        return self.compared_table.read_partition(self.index)["position"]

    def stack_columns(self, prefix: str, dtype: type = np.float64) -> NDArray[Any]:
        """Return the columns whose names start with `prefix`, with shape (records, columns)."""
        selected = [column for name, column in self.columns.items() if name.startswith(prefix)]
        return np.array(selected, dtype=dtype).reshape(len(selected), len(self.columns["pay"])).T

    def get_factors(self) -> Factors:
        numbers = self.stack_columns("factor_number_")
        return Factors(numbers, self.stack_columns("factor_level_", np.intp), self.level_counts)


@dataclass(frozen=True)
class PartitionedDataset:
    partitions: Sequence[PoolPartition]
    category_pools: IntArray  # the pool of each of the audit's categories
    headcount: int
    executor: Executor = map_on_threads

    def map_partitions[T](
        self, function: Callable[..., T], *arguments: Any, by_category: NDArray[Any] | None = None
    ) -> list[T]:
        """Return `function(partition, *arguments)` for each partition, in order.

        `by_category` has one row for each of the audit's categories. Where it is given, each call
        receives the rows of its own categories as a last argument.
        """
        return self.run_tasks(self.build_tasks(function, *arguments, by_category=by_category))

    def build_tasks[T](
        self, function: Callable[..., T], *arguments: Any, by_category: NDArray[Any] | None = None
    ) -> list[Callable[[], T]]:
        """Return the calls of `map_partitions`, without running them."""
        tasks: list[Callable[[], T]] = []
        for partition in self.partitions:
            rows = () if by_category is None else (by_category[partition.categories],)
            tasks.append(partial(_run_task, function, partition, *arguments, *rows))
        return tasks

    def run_tasks[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Return the result of each of `tasks`, in order."""
        return self.executor(call, tasks)


def _run_task[T](function: Callable[..., T], partition: PoolPartition, *arguments: Any) -> T:
    # A task on files gets a copy of the partition, so that its cached arrays are freed afterwards.
    is_in_memory = partition.sorted_table.is_in_memory
    return function(partition if is_in_memory else replace(partition), *arguments)


def assign_partitions(category_sizes: IntArray, category_pools: IntArray) -> IntArray:
    """Divide the categories into partitions of whole pools, of about `PARTITION_ROWS` records.

    `category_sizes` and the ascending `category_pools` have shape (categories,). Returns `bounds`,
    with shape (partitions + 1,): partition i has the categories from `bounds[i]` up to
    `bounds[i + 1]`. No partition is empty.
    """
    record_count, category_count = int(category_sizes.sum()), len(category_pools)
    if record_count <= PARTITION_ROWS:
        return np.array([0, category_count])
    pool_sizes = np.bincount(category_pools, category_sizes).astype(np.intp)
    # A pool joins the partition of its last record, so an empty pool joins the one before it.
    last_record = np.maximum(np.cumsum(pool_sizes), pool_sizes[pool_sizes > 0][0]) - 1
    # An even number of partitions keeps two cores busy until the end.
    target_size = -(-record_count // (2 * -(-record_count // (2 * PARTITION_ROWS))))
    _, starts = np.unique((last_record // target_size)[category_pools], return_index=True)
    return np.append(starts, category_count)


def concatenate_columns(parts: Sequence[Mapping[str, NDArray[Any]]]) -> Columns:
    """Concatenate the partitions' columns, by name."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
