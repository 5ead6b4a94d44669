"""References to immutable tables. Steps pass these to each other, never data frames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, starmap
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.core.partitioning import Columns
from evenhand.execution.enforcement import enforce_schema
from evenhand.execution.table_model import TableModel, find_arrow_type, get_arrow_schema

# The most rows that are converted, written or validated at once.
BATCH_ROWS = 250_000
# `regroup_rows` puts fewer rows in a batch of many columns.
_BATCH_CELLS = 4_000_000

# Columns by name, each a NumPy or Arrow array, a pandas Series or a list.
type Batch = Mapping[str, Any] | pa.RecordBatch | pa.Table


@dataclass(frozen=True)
class MemoryTable:
    """A partitioned table that is held as NumPy arrays."""

    partitions: Sequence[Columns]
    is_in_memory: ClassVar[bool] = True

    def read_partition(self, index: int) -> Columns:
        return self.partitions[index]


@dataclass(frozen=True)
class ParquetTable:
    """A table with one Parquet file for each partition. NaN is stored as null.

    Its files come from `write_parquet`, which has validated them against `model`.
    """

    model: type[TableModel]
    files: tuple[Path, ...]
    is_in_memory: ClassVar[bool] = False

    @classmethod
    def concatenate_files(cls, parts: Sequence[ParquetTable]) -> ParquetTable:
        """Return a table of the files of `parts`, of which there must be at least one."""
        return cls(parts[0].model, tuple(path for part in parts for path in part.files))

    def split_files(self) -> list[ParquetTable]:
        """Return a table for each file."""
        return [ParquetTable(self.model, (path,)) for path in self.files]

    def read_partition(self, index: int) -> Columns:
        return convert_to_numpy(_read_file(self.files[index]))

    def read_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(_read_file(path, columns) for path in self.files)

    def read_rows(self, rows: range, columns: Sequence[str]) -> pa.Table:
        """Return a range of the rows of a table that has one file."""
        [path] = self.files
        return read_row_range(path, rows, columns)

    def count_rows(self) -> int:
        return sum(pq.read_metadata(path).num_rows for path in self.files)


@contextmanager
def _open_reader(path: Path) -> Iterator[pq.ParquetFile]:
    # `pre_buffer` would read on Arrow's I/O threads, which must wait for a core that tasks occupy.
    with pa.OSFile(str(path)) as file:  # given a path, PyArrow would first resolve its file system
        yield pq.ParquetFile(file, pre_buffer=False)


def _read_file(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with _open_reader(path) as file:
        return file.read(columns, use_threads=False)


def list_row_groups(metadata: pq.FileMetaData) -> list[range]:
    """Return the range of rows of each row group."""
    sizes = (metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))
    return list(starmap(range, pairwise(accumulate(sizes, initial=0))))


def read_row_range(path: Path, rows: range, columns: Sequence[str] | None = None) -> pa.Table:
    with _open_reader(path) as file:
        groups = list_row_groups(file.metadata)
        indices = [i for i, x in enumerate(groups) if x.start < rows.stop and rows.start < x.stop]
        table = file.read_row_groups(indices, columns, use_threads=False)
    return table.slice(rows.start - groups[indices[0]].start, len(rows))


def join_side_by_side(*tables: pa.Table) -> pa.Table:
    return pa.table({name: table[name] for table in tables for name in table.column_names})


def repeat_encoded(value: object, row_count: int) -> pa.Array:
    """Return a constant column as a dictionary, which takes no space in a file."""
    return pa.DictionaryArray.from_arrays(np.zeros(row_count, dtype=np.int8), [value])


def regroup_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Yield the rows of `batches` in tables that `write_parquet` writes as one row group each."""
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        row_count = min(BATCH_ROWS, _BATCH_CELLS // batch.num_columns)
        pending.append(batch)
        while sum(map(len, pending)) >= row_count:
            table = pa.Table.from_batches(pending)
            yield table[:row_count]
            pending = table[row_count:].to_batches()
    if any(map(len, pending)):
        yield pa.Table.from_batches(pending)


def convert_to_numpy(batch: pa.Table | pa.RecordBatch) -> Columns:
    """Return the columns of `batch`. A null in a numeric column becomes NaN."""
    return {name: np.asarray(batch[name]) for name in batch.column_names}


def write_parquet(path: Path, model: type[TableModel], batches: Iterable[Batch]) -> None:
    """Cast each of `batches` to the types of `model`, validate it, and write it to one file."""
    tables = (_convert_to_arrow(batch, model) for batch in batches)
    first = next(tables, None)
    if first is None:
        first = get_arrow_schema(model).empty_table()
    with open_writer(path, first.schema, float_codec="none") as writer:
        for table in chain([first], tables):
            enforce_schema(model, table)
            writer.write_table(table, row_group_size=BATCH_ROWS)


def open_writer(
    path: Path, schema: pa.Schema, float_codec: str, statistics_columns: Sequence[str] = ()
) -> pq.ParquetWriter:
    """Snappy shrinks floats by a third, which is worth its time only in a file that is kept."""
    # Delta encoding packs integers faster and tighter than a codec does.
    packed = {x.name: "DELTA_BINARY_PACKED" for x in schema if pa.types.is_integer(x.type)}
    codecs = {x.name: float_codec if x.type == pa.float64() else "snappy" for x in schema}
    path.touch(mode=0o600)
    return pq.ParquetWriter(
        path,
        schema,
        use_dictionary=[field.name for field in schema if pa.types.is_dictionary(field.type)],
        column_encoding=packed,
        compression=codecs | dict.fromkeys(packed, "none"),
        write_statistics=list(statistics_columns),
        store_schema=False,
    )


def _convert_to_arrow(batch: Batch, model: type[TableModel]) -> pa.Table:
    columns = {}
    for name in batch if isinstance(batch, Mapping) else batch.column_names:
        column = batch[name]
        if not isinstance(column, pa.Array | pa.ChunkedArray):
            column = pa.array(column, from_pandas=True)
        if (data_type := find_arrow_type(model, name)) is not None:
            if pa.types.is_dictionary(column.type):
                data_type = pa.dictionary(column.type.index_type, data_type)
            column = column.cast(data_type)
        columns[name] = column
    return pa.table(columns)
