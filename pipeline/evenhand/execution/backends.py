"""Backends create the tables that transforms return: in memory, or as Parquet files."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from operator import call
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol
from uuid import uuid4

import duckdb
import pyarrow as pa
from numpy.typing import NDArray

from evenhand.core.partitioning import Columns, Executor, PartitionedDataset, PartitionedTable
from evenhand.core.threads import map_on_threads
from evenhand.execution.table_model import TableModel, get_arrow_schema
from evenhand.execution.tables import BATCH_ROWS, Batch, MemoryTable, ParquetTable, write_parquet
from evenhand.storage.database import build_parquet_scan, connect, open_cursor


class Backend(Protocol):
    """What the transforms that `adjust` shares with an audit need."""

    @property
    def executor(self) -> Executor: ...

    def compute_partitions(
        self,
        model: type[TableModel],
        dataset: PartitionedDataset,
        function: Callable[..., Columns],
        *arguments: Any,
        by_category: NDArray[Any] | None = None,
    ) -> PartitionedTable:
        """Return a table of the columns that `dataset.map_partitions(function, ...)` gives."""


class MemoryBackend:
    """Keeps tables in memory, and uses neither DuckDB nor the disk."""

    @property
    def executor(self) -> Executor:
        return map_on_threads

    def compute_partitions(
        self,
        model: type[TableModel],
        dataset: PartitionedDataset,
        function: Callable[..., Columns],
        *arguments: Any,
        by_category: NDArray[Any] | None = None,
    ) -> MemoryTable:
        return MemoryTable(dataset.map_partitions(function, *arguments, by_category=by_category))


class ParquetBackend:
    """Writes tables to a scratch directory, from which the IO manager moves them into a build.

    A task may take the backend as an argument, to write tables and run queries wherever it runs.
    """

    def __init__(
        self, directory: Path, database: duckdb.DuckDBPyConnection, executor: Executor
    ) -> None:
        self.directory, self.database, self.executor = directory, database, executor

    def __reduce__(self) -> tuple[Callable[[Path], ParquetBackend], tuple[Path]]:
        return _open_worker_backend, (self.directory,)

    def allocate_path(self, suffix: str = ".parquet") -> Path:
        """Return a path that no other task has, not even a terminated attempt at the same task."""
        return self.directory / f"{uuid4().hex}{suffix}"

    @contextmanager
    def share_file(self, path: Path) -> Iterator[Path]:
        """Yield a path at which tasks can read `path`. Workers see only the store."""
        if self.executor is map_on_threads:
            yield path
            return
        with TemporaryDirectory(dir=self.directory) as directory:
            yield shutil.copyfile(path, Path(directory) / path.name)

    def map_tasks[T](
        self, function: Callable[..., T], items: Iterable[Any], *arguments: Any
    ) -> list[T]:
        """Return `function(item, *arguments)` for each of `items`, computed on the executor.

        `function` must be importable. It may return summaries and any tables that it has written.
        """
        return self.executor(partial(_call_with_item, function, arguments), list(items))

    def run_task[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments)`, computed on the executor."""
        result: T = self.map_tasks(call, [function], *arguments)[0]
        return result

    def compute_table(
        self,
        model: type[TableModel],
        function: Callable[..., Batch | Iterator[Batch]],
        items: Iterable[Any],
        *arguments: Any,
    ) -> ParquetTable:
        """Return a table with one file for each of `items`: `function(item, *arguments)`.

        To map the files of a table, pass `table.split_files()` as `items`.
        """
        task = partial(_write_result, self, model, function)
        return ParquetTable.concatenate_files(self.map_tasks(task, items, *arguments))

    def compute_query(
        self,
        model: type[TableModel],
        sql_file: Path,
        table_sets: Iterable[Mapping[str, PartitionedTable | pa.Table]],
        parameters: Mapping[str, Any] | None = None,
    ) -> ParquetTable:
        """Return a table with one file for each of `table_sets`: the result of `stream_query`."""
        query = partial(self.stream_query, sql_file)
        return self.compute_table(model, query, table_sets, parameters)

    def create_table(self, model: type[TableModel], rows: Batch | Iterator[Batch]) -> ParquetTable:
        """Return a table of one partition, from one batch or a stream of batches."""
        path = self.allocate_path()
        write_parquet(path, model, rows if isinstance(rows, Iterator) else [rows])
        return ParquetTable(model, (path,))

    def create_table_from_rows(
        self, model: type[TableModel], rows: Sequence[Mapping[str, Any]]
    ) -> ParquetTable:
        """Return a small table from one mapping for each row. An omitted key is null."""
        names = dict.fromkeys(
            [*get_arrow_schema(model).names, *(key for row in rows for key in row)]
        )
        return self.create_table(model, {name: [row.get(name) for row in rows] for name in names})

    def compute_partitions(
        self,
        model: type[TableModel],
        dataset: PartitionedDataset,
        function: Callable[..., Columns],
        *arguments: Any,
        by_category: NDArray[Any] | None = None,
    ) -> ParquetTable:
        task = partial(_write_result, self, model, function)
        parts = dataset.map_partitions(task, *arguments, by_category=by_category)
        return ParquetTable.concatenate_files(parts)

    def stream_query(
        self,
        sql_file: Path,
        tables: Mapping[str, PartitionedTable | pa.Table],
        parameters: Mapping[str, Any] | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Run `sql_file` with each of `tables` as a view, and yield the result in order."""
        with open_cursor(self.database) as cursor:
            for name, table in tables.items():
                if isinstance(table, ParquetTable):
                    scan = build_parquet_scan(*table.files)
                    cursor.execute(f"CREATE TEMP VIEW {name} AS FROM {scan}")
                else:
                    cursor.register(name, table)
            result = cursor.sql(sql_file.read_text(encoding="utf-8"), params=parameters)
            reader: pa.RecordBatchReader = result.to_arrow_reader(BATCH_ROWS)
            yield from reader

    def fetch_rows(
        self,
        sql_file: Path,
        tables: Mapping[str, PartitionedTable | pa.Table],
        parameters: Mapping[str, Any] | None = None,
    ) -> list[dict[str, Any]]:
        """Return the small result of `stream_query`, as one dictionary for each row."""
        batches = self.stream_query(sql_file, tables, parameters)
        return [row for batch in batches for row in batch.to_pylist()]


def _call_with_item[T](function: Callable[..., T], arguments: Sequence[Any], item: Any) -> T:
    return function(item, *arguments)


def _write_result(
    backend: ParquetBackend,
    model: type[TableModel],
    function: Callable[..., Batch | Iterator[Batch]],
    *arguments: Any,
) -> ParquetTable:
    return backend.create_table(model, function(*arguments))


@lru_cache(maxsize=1)
def _open_worker_backend(directory: Path) -> ParquetBackend:
    """Return the backend that the tasks of one run share in a worker process."""
    return ParquetBackend(directory, connect(directory), map_on_threads)


@contextmanager
def open_parquet_backend(directory: Path, scheduler: str | None = None) -> Iterator[ParquetBackend]:
    """Use the private `directory` for scratch files, and Dask workers if `scheduler` is given."""
    with ExitStack() as stack:
        executor: Executor = map_on_threads
        if scheduler:
            from evenhand.execution.dask_executor import open_dask_executor

            executor = stack.enter_context(open_dask_executor(scheduler, directory))
        yield ParquetBackend(directory, stack.enter_context(connect(directory)), executor)
