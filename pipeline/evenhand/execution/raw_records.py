"""The first transform of every audit: the export's used columns, as text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evenhand.config.base import AuditConfig
from evenhand.core.threads import prefetch_items
from evenhand.errors import EvenhandError, SettingsError
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.problems import attach_problems
from evenhand.execution.side_inputs import SideTable, get_stored_name, store_side_input
from evenhand.execution.table_model import TableModel, declare_column
from evenhand.execution.tables import (
    ParquetTable,
    join_side_by_side,
    list_row_groups,
    read_row_range,
    regroup_rows,
)
from evenhand.ingestion.export import open_export
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.screening import ScreenedColumn, find_column_topic, keep_labels
from evenhand.storage.files import ExportFile
from evenhand.storage.runs import INPUT_FILE, Run

# The labels of the screened columns that hold several. `verify` needs them to recompute a run.
_SCREENED_FILE = get_stored_name("screened")


class RawRecordsModel(TableModel):
    """The export's used columns as text. A run stores this table as its input."""

    row_number: int = declare_column("The data row, from 1.", nullable=False, ge=1)
    line: int = declare_column("The line of the export, or the row of the sheet.", nullable=False)
    cell: str = declare_column(
        "One text column for each column that the audit uses.", alias=r"column_\d+", regex=True
    )

    class Config:
        name = "raw_records"


@dataclass(frozen=True)
class AuditInput(ExportFile):
    """An export, and the side inputs that its audit file names."""

    side_files: Mapping[str, ExportFile]

    @classmethod
    def from_config(cls, path: Path, config: AuditConfig, audit_file: Path) -> AuditInput:
        export = ExportFile.from_path(path)
        side_paths = config.find_side_files(audit_file)
        side_files = {key: ExportFile.from_path(side_path) for key, side_path in side_paths.items()}
        return cls(export.path, export.signature, export.sha256, side_files)

    @property
    def side_hashes(self) -> dict[str, str]:
        return {key: file.sha256 for key, file in self.side_files.items()}


def _get_stored_column(column_names: Sequence[str], name: str) -> str:
    return f"column_{column_names.index(name) + 1}"


@dataclass(frozen=True)
class InputBatch:
    """Some rows of `RawRecords.read_rows`."""

    table: pa.Table
    column_names: Sequence[str]

    def read_column(self, name: str) -> pd.Series:
        return self.table[_get_stored_column(self.column_names, name)].to_pandas()

    def list_screened_columns(self) -> list[ScreenedColumn]:
        """Return the unused columns that hold several labels of one topic. Other cells are null."""
        keys = {name: json.loads(name) for name in self.table.column_names if name.startswith("[")}
        return [
            ScreenedColumn(topic, header, self.table[name].to_pandas())
            for name, (topic, header) in keys.items()
        ]


@dataclass(frozen=True, kw_only=True)
class RawRecords(StepOutput):
    records: ParquetTable
    column_names: tuple[str, ...]  # the configured names of column_1, column_2, ...

    @property
    def row_count(self) -> int:
        return int(self.headline["rows_read"])

    def get_stored_column(self, name: str) -> str:
        """Return the name in `records` of the configured column `name`."""
        return _get_stored_column(self.column_names, name)

    def list_row_ranges(self) -> list[range]:
        """Divide the rows into batches of a size that one task can hold."""
        return list_row_groups(pq.read_metadata(self.records.files[0]))

    def read_rows(self, rows: range) -> pa.Table:
        """Return the `row_index`, the cells and the screened labels of `rows`."""
        parts = [
            pa.table({"row_index": np.arange(rows.start, rows.stop)}),
            self.records.read_rows(rows, [*map(self.get_stored_column, self.column_names)]),
        ]
        if _SCREENED_FILE in self.files:
            parts.append(read_row_range(self.files[_SCREENED_FILE], rows))
        return join_side_by_side(*parts)

    def read_column(self, name: str) -> pd.Series:
        """Return every cell of the configured column `name`, in row order."""
        return self.records.read_arrow([self.get_stored_column(name)]).column(0).to_pandas()

    def read_side_input(self, key: str, config: AuditConfig) -> SideTable:
        """Return the table that the audit file names under `key`."""
        if (path := self.files.get(get_stored_name(key))) is None:
            raise SettingsError(f"The run has no stored `{key}` file.")
        return SideTable.from_file(path, config.get_side_inputs()[key])


def read_raw_records(
    export: AuditInput, config: AuditConfig, backend: ParquetBackend
) -> RawRecords:
    """Read the columns that `config` uses from `export`, one batch at a time.

    One task reads the whole file, since a line's meaning depends on the quotes and lines before it.
    """
    with backend.share_file(export.path) as path:
        records, files, findings = backend.run_task(_store_export, path, config, backend)
    for key, side_input in config.get_side_inputs().items():
        path = files[get_stored_name(key)] = backend.allocate_path()
        findings += store_side_input(key, side_input, export.side_files[key].path, path)
    for file in (export, *export.side_files.values()):
        if file.has_changed():
            raise EvenhandError(
                f"{file.path} changed while it was read. Run again once it is written."
            )
    side_hashes = {"side_inputs": json.dumps(export.side_hashes)} if export.side_files else {}
    output = RawRecords(
        records=records,
        column_names=config.get_used_columns(),
        files=files,
        headline={"rows_read": records.count_rows(), **side_hashes},
        metadata={"file": export.path.name, "sha256": export.sha256},
    )
    return attach_problems(output, findings, output, backend)


def _store_export(
    path: Path, config: AuditConfig, backend: ParquetBackend
) -> tuple[ParquetTable, dict[str, Path], list[Finding]]:
    """Return the raw records, any file of screened labels by its stored name, and the findings."""
    column_names, labels_by_topic = config.get_used_columns(), config.get_screened_labels()
    screened_topics: dict[str, str] = {}  # by the JSON of the topic and the header

    def select_screened(headers: Sequence[str], samples: Sequence[pa.Array]) -> list[int]:
        indices = []
        for index, (header, sample) in enumerate(zip(headers, samples, strict=True)):
            topic = find_column_topic(sample, labels_by_topic)
            if topic and (name := json.dumps([topic, header])) not in screened_topics:
                screened_topics[name] = topic
                indices.append(index)
        return indices

    selector = select_screened if labels_by_topic else None
    reader = open_export(path, column_names, config.get_numeric_columns(), config, selector)
    screened_path = backend.allocate_path()
    screened_schema = pa.schema(dict.fromkeys(screened_topics, pa.large_string()))
    found_labels: dict[str, set[str]] = {name: set() for name in screened_topics}

    def number_rows(screened_writer: pq.ParquetWriter) -> Iterator[pa.Table]:
        row_count, used_count = 0, 1 + len(column_names)
        for table in prefetch_items(regroup_rows(reader.iter_batches())):
            screened = {
                name: keep_labels(table.column(index).combine_chunks(), labels_by_topic[topic])
                for index, (name, topic) in enumerate(screened_topics.items(), used_count)
            }
            for name, labels in screened.items():
                found_labels[name].update(labels.unique().drop_null().to_pylist())
            screened_writer.write_table(pa.table(screened, screened_schema))
            row_numbers = np.arange(len(table)) + row_count + 1
            yield table.select(range(used_count)).add_column(0, "row_number", [row_numbers])
            row_count += len(table)

    with pq.ParquetWriter(screened_path, screened_schema) as writer:
        records = backend.create_table(RawRecordsModel, number_rows(writer))
    files = {}
    if mixed_names := [name for name, labels in found_labels.items() if len(labels) > 1]:
        files[_SCREENED_FILE] = _copy_columns(screened_path, mixed_names, backend.allocate_path())
    return records, files, reader.findings


def _copy_columns(source_path: Path, names: list[str], output_path: Path) -> Path:
    with pq.ParquetFile(source_path) as file:
        schema = pa.schema(map(file.schema_arrow.field, names))
        with pq.ParquetWriter(output_path, schema) as writer:
            for index in range(file.num_row_groups):
                writer.write_table(file.read_row_group(index).select(names))
    return output_path


def load_stored_input(run: Run) -> RawRecords:
    """Return the raw records that `run` stored, in place of those of its export."""
    records = ParquetTable(RawRecordsModel, (run.path / INPUT_FILE,))
    return RawRecords(
        records=records,
        column_names=tuple(run.input_columns),
        files={x: run.path / x for x in run.files if Path(x).match(get_stored_name("*"))},
        headline={
            "rows_read": records.count_rows(),
            "side_inputs": run.headline.get("side_inputs"),
        },
    )
