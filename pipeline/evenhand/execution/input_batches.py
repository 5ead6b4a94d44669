"""The raw records as batches that executor tasks read and validate, so that none holds a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.config.base import RowOptions
from evenhand.core.segments import argsort_by_segment
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.raw_records import InputBatch, RawRecords
from evenhand.execution.sorted_runs import SortedRun, count_keys, read_key_range
from evenhand.execution.table_model import TableModel, declare_column
from evenhand.execution.tables import ParquetTable, join_side_by_side
from evenhand.validation.batches import (
    BatchHaltedError,
    BatchLog,
    BatchResult,
    Decisions,
    MergedResult,
    decide_facts,
)
from evenhand.validation.exclusions import RowCounts
from evenhand.validation.ids import parse_text

_SQL_DIRECTORY = Path(__file__).with_name("sql")
_BATCH_KEY = "batch_index"
DISTINCT_INDEX = "distinct_index"

# Returns some rows of `RawRecords.read_rows`, in ascending order.
type BatchReader = Callable[[], pa.Table]


class IdHashesModel(TableModel):
    """One row for each input row."""

    id_hash: int = declare_column("The hash of the normalised id; null where it is absent.")

    class Config:
        name = "id_hashes"


class DistinctRowsModel(TableModel):
    """One row for each input row."""

    distinct_index: int = declare_column("The row in `DistinctCells.table`.", nullable=False)

    class Config:
        name = "distinct_rows"


def split_into_batches(
    raw_records: RawRecords,
    derived: ParquetTable | None,
    id_column: str | None,
    directory: Path,
    backend: ParquetBackend,
) -> list[BatchReader]:
    """Divide the rows so that those with one id are in one batch. `directory` takes scratch files.

    The batches are ranges of rows, unless an id is repeated. They also have the columns of any
    `derived` table, which has a file for each of `list_row_ranges`.
    """
    row_ranges = raw_records.list_row_ranges()
    readers: list[BatchReader] = [partial(raw_records.read_rows, rows) for rows in row_ranges]
    if derived is not None:
        parts = zip(row_ranges, derived.split_files(), strict=True)
        readers = [partial(_read_rows, raw_records, rows, part) for rows, part in parts]
    if id_column is None or len(readers) == 1:
        return readers
    hashes = backend.compute_table(
        IdHashesModel, _hash_ids, row_ranges, raw_records, id_column, backend
    )
    sql_file, tables = _SQL_DIRECTORY / "repeated_ids.sql", {"id_hashes": hashes}
    if not backend.run_task(backend.fetch_rows, sql_file, tables)[0]["has_repeated_ids"]:
        return readers
    items = zip(readers, (part.read_arrow for part in hashes.split_files()), strict=True)
    runs = backend.map_tasks(_write_run_by_id, items, len(readers), directory)
    indices = np.flatnonzero(backend.run_task(count_keys, runs, len(readers))).tolist()
    return [partial(read_key_range, runs, range(index, index + 1)) for index in indices]


def _read_rows(raw_records: RawRecords, rows: range, derived: ParquetTable) -> pa.Table:
    return join_side_by_side(raw_records.read_rows(rows), derived.read_arrow())


def _hash_ids(
    rows: range, raw_records: RawRecords, column: str, backend: ParquetBackend
) -> Iterator[pa.RecordBatch]:
    cells = raw_records.records.read_rows(rows, [raw_records.get_stored_column(column)])
    ids = pa.table({"id": parse_text(cells.column(0).to_pandas())})
    return backend.stream_query(_SQL_DIRECTORY / "id_hashes.sql", {"ids": ids})


def _write_run_by_id(
    readers: tuple[BatchReader, BatchReader], batch_count: int, directory: Path
) -> SortedRun:
    table, hashes = (read() for read in readers)
    keys = np.asarray(pc.coalesce(hashes["id_hash"], table["row_index"])) % batch_count
    table = table.append_column(_BATCH_KEY, [keys]).take(argsort_by_segment(keys, batch_count))
    return SortedRun.write_batch(directory, pa.concat_batches(table.to_batches()), _BATCH_KEY)


@dataclass(frozen=True)
class DistinctCells:
    """The combinations of cells that the input has in some columns."""

    table: pa.Table  # with the configured names

    @classmethod
    def from_records(
        cls, raw_records: RawRecords, names: Sequence[str], backend: ParquetBackend
    ) -> DistinctCells:
        stored_names = [raw_records.get_stored_column(name) for name in names]
        batches = backend.stream_query(
            _SQL_DIRECTORY / "distinct_cells.sql",
            {"raw_records": raw_records.records},
            {"names": stored_names},
        )
        return cls(pa.Table.from_batches(batches).select(stored_names).rename_columns(names))

    def read_column(self, name: str) -> pd.Series:
        return self.table[name].to_pandas()

    def index_rows(self, raw_records: RawRecords, backend: ParquetBackend) -> ParquetTable:
        """Return each input row's index in `table`, in a file for each of `list_row_ranges`."""
        row_ranges = raw_records.list_row_ranges()
        # Each task hashes the whole of `table`, so it looks up three times as many rows.
        range_count = -(-3 * len(self.table) // len(row_ranges[0]))
        items = batched(row_ranges, range_count, strict=False)
        parts = backend.map_tasks(self._index_row_ranges, items, raw_records, backend)
        return ParquetTable.concatenate_files(parts)

    def _index_row_ranges(
        self, row_ranges: Sequence[range], raw_records: RawRecords, backend: ParquetBackend
    ) -> ParquetTable:
        rows = range(row_ranges[0].start, row_ranges[-1].stop)
        names = [raw_records.get_stored_column(name) for name in self.table.column_names]
        keys = _join_cells(raw_records.records.read_rows(rows, names).columns)
        indices = pa.table({DISTINCT_INDEX: pc.index_in(keys, _join_cells(self.table.columns))})
        parts = (indices.slice(part.start - rows.start, len(part)) for part in row_ranges)
        return ParquetTable.concatenate_files(
            [backend.create_table(DistinctRowsModel, x) for x in parts]
        )


def _join_cells(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Return one key for each row. UTF-8 has no byte FF, and null means the same as empty text."""
    if len(columns) == 1:
        return columns[0]
    cells = [column.cast(pa.binary()) for column in columns]
    return pc.binary_join_element_wise(*cells, b"\xff", null_handling="replace")


@dataclass(frozen=True)
class _Attempt[T]:
    log: BatchLog
    row_counts: RowCounts
    outputs: tuple[T, ...]  # empty if the batch halted


def validate_batches[T](
    validate: Callable[[InputBatch, BatchResult], T],
    readers: Sequence[BatchReader],
    raw_records: RawRecords,
    options: RowOptions,
    backend: ParquetBackend,
) -> tuple[MergedResult, list[T]]:
    """Call `validate` on each batch, again where it guessed a whole-input fact wrongly.

    Each round settles at least one more fact. Most inputs take one round, and few over three.
    """
    task = partial(_validate_batch, validate, raw_records.column_names, options)
    attempts: dict[int, _Attempt[T]] = {}
    decisions: Decisions = {}
    pending = list(range(len(readers)))
    while pending:
        results = backend.map_tasks(task, [readers[index] for index in pending], decisions)
        attempts |= zip(pending, results, strict=True)
        logs = [attempt.log for attempt in attempts.values()]
        decisions = decide_facts(logs)
        pending = [index for index, log in enumerate(logs) if not log.agrees_with(decisions)]
    logs[0].raise_failure()
    merged = MergedResult(logs, [attempt.row_counts for attempt in attempts.values()], options)
    return merged, [attempt.outputs[0] for attempt in attempts.values()]


def _validate_batch[T](
    validate: Callable[[InputBatch, BatchResult], T],
    column_names: Sequence[str],
    options: RowOptions,
    read_batch: BatchReader,
    decisions: Decisions,
) -> _Attempt[T]:
    batch = InputBatch(read_batch(), column_names)
    result = BatchResult(np.asarray(batch.table["row_index"]), options, decisions)
    try:
        outputs: tuple[T, ...] = (validate(batch, result),)
    except BatchHaltedError:
        outputs = ()
    return _Attempt(result.log, result.count_rows(), outputs)
