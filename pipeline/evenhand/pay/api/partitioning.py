"""Sorts validated records into in-memory partitions, where an audit uses DuckDB and Parquet."""

import numpy as np
import pandas as pd

from evenhand.core.partitioning import Columns, assign_partitions
from evenhand.core.segments import (
    IntArray,
    argsort_within_segments,
    get_segment_indices,
)
from evenhand.core.threads import map_on_threads
from evenhand.execution.backends import MemoryBackend
from evenhand.execution.tables import MemoryTable
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.transforms.partitioning import (
    PartitionedRecords,
    exclude_outliers,
    select_sort_columns,
)
from evenhand.pay.validation.records import ValidatedRecords

BACKEND = MemoryBackend()


def partition_in_memory(
    records: ValidatedRecords, config: AdjustmentConfig, *, break_ties: bool
) -> PartitionedRecords:
    """Partition the rows that are not set aside.

    Permutations and pairs distinguish records with equal pay. `break_ties` orders those by their
    other columns, so that the order of the input rows cannot change a result. The column `slot`
    numbers the records by partition, then by input row.
    """
    rows = np.flatnonzero(records.validation.kept)
    category = records.categories.row_categories.codes
    category = category if len(rows) == len(category) else category[rows]
    pools = records.categories.category_pools
    bounds = assign_partitions(np.bincount(category, minlength=len(pools)), pools)
    row_bounds = np.array([0, len(rows)])
    if (partition_count := len(bounds) - 1) > 1:
        partitions = get_segment_indices(np.diff(bounds)).astype(
            np.min_scalar_type(partition_count)
        )
        partition = partitions.take(category)
        order = np.argsort(partition, kind="stable")
        row_bounds = np.searchsorted(
            partition, np.arange(len(bounds), dtype=partition.dtype), sorter=order
        )
        rows = order if len(rows) == len(records.counted) else rows[order]
    partition_rows = np.split(rows, row_bounds[1:-1])

    def sort_partition(index: int) -> Columns:
        rows, (start, stop) = partition_rows[index], bounds[index : index + 2]
        columns = select_sort_columns(records, rows)
        order = argsort_within_segments(
            columns["category_index"] - start, columns["pay"], int(stop - start)
        )
        if break_ties:
            _order_ties(order, columns, None if records.ids is None else records.ids.take(rows))
        columns = {name: column[order] for name, column in (columns | {"row_index": rows}).items()}
        return columns | {"slot": order + row_bounds[index]}

    table = MemoryTable(map_on_threads(sort_partition, range(len(partition_rows))))
    partitioned = PartitionedRecords(
        sorted_records=table,
        category_bounds=bounds,
        category_pools=pools,
        group_names=records.group_names,
        level_counts=records.factors.level_counts if records.factors else (),
        interpolation=config.method.quantiles,
        headcount=len(rows),
        budget=records.resolve_budget(config),
    )
    return exclude_outliers(partitioned, config, BACKEND)


def _order_ties(order: IntArray, columns: Columns, ids: pd.Series | None) -> None:
    """Reorder, in place, the entries of `order` whose category and pay equal a neighbour's."""
    pay, category = columns["pay"][order], columns["category_index"][order]
    equals_next = (np.diff(pay) == 0) & (np.diff(category) == 0)
    tied = np.flatnonzero(np.r_[equals_next, False] | np.r_[False, equals_next])
    if len(tied):
        tied_rows = order[tied]
        keys = [column[tied_rows] for column in columns.values()]
        if ids is not None:
            keys.append(ids.take(tied_rows).argsort().to_numpy().argsort())
        order[tied] = tied_rows[np.lexsort([tied_rows, *keys[::-1]])]
