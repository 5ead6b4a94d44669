"""Format detection, and one batch interface over the CSV, workbook and Parquet readers."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.config.base import ReaderOptions
from evenhand.core.segments import IntArray
from evenhand.errors import UnreadableError
from evenhand.ingestion import limits
from evenhand.ingestion.csv_reader import CsvReader
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.parquet_reader import ParquetReader
from evenhand.ingestion.table_layout import TableLayout
from evenhand.ingestion.workbooks import OLE_SIGNATURE, ZIP_SIGNATURE

_PARQUET_SIGNATURES = (b"PAR1", b"PARE")
_SAMPLE_ROW_COUNT = 4096

# Takes the headers and a text sample of the columns that the audit does not name, and returns the
# indices, into those, of the columns to read.
type ExtraColumnSelector = Callable[[Sequence[str], Sequence[pa.Array]], Sequence[int]]


class TableReader(Protocol):
    layout: TableLayout

    def iter_chunks(
        self, extra_indices: Sequence[int], chunk_row_count: int = ...
    ) -> Iterator[tuple[IntArray, list[pa.Array]]]:
        """Yield chunks of data rows: their line numbers, and a string array per column.

        The columns of `layout` come first, then those at `extra_indices`, which do not affect
        which rows are data. `chunk_row_count` is a hint.
        """


class Export:
    """A table whose header row has been located. Its rows can be iterated once."""

    def __init__(
        self, reader: TableReader, select_extra_columns: ExtraColumnSelector | None = None
    ) -> None:
        self._reader = reader
        # Set only for a workbook with several sheets.
        self.sheet_name: str | None = getattr(reader, "sheet_name", None)
        layout = reader.layout
        self.headers = [layout.header.cells[index] for index in layout.column_indices]
        fields = [(f"column_{number}", pa.string()) for number, _ in enumerate(self.headers, 1)]
        self.all_headers = list(layout.header.cells)
        self._extra_indices = (
            _select_extra_indices(reader, select_extra_columns) if select_extra_columns else []
        )
        self.extra_headers = [self.all_headers[index] for index in self._extra_indices]
        fields += [(f"extra_{n}", pa.string()) for n, _ in enumerate(self.extra_headers, 1)]
        self.schema = pa.schema([("line", pa.int64()), *fields])

    @property
    def findings(self) -> list[Finding]:
        """Findings for the skipped non-data lines. Complete once `batches` is exhausted."""
        return self._reader.layout.build_findings()

    def iter_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield batches of `schema`: each row's first line number, then its unparsed cells."""
        row_count = 0
        for line_numbers, columns in self._reader.iter_chunks(self._extra_indices):
            if not len(line_numbers):
                continue
            row_count += len(line_numbers)
            limits.ROW_COUNT.check_size(row_count)
            for column in columns[: len(self.headers)]:
                _check_cell_lengths(column, line_numbers)
            yield pa.record_batch([line_numbers, *columns], schema=self.schema)
        if not row_count:
            raise UnreadableError(
                "no rows of data", "The table has a header but no rows.", "Export it again."
            )


def _select_extra_indices(
    reader: TableReader, select_extra_columns: ExtraColumnSelector
) -> list[int]:
    """Return the indices in the table of the unnamed columns that the callback selects."""
    layout = reader.layout
    indices = [
        index
        for index, header in enumerate(layout.header.cells)
        if header.strip() and index not in layout.column_indices
    ]
    if not indices:
        return []
    # Iteration records the skipped lines in the layout, so the sample is read from a copy.
    sample_reader = copy.copy(reader)
    sample_reader.layout = copy.deepcopy(layout)
    chunks, row_count = [[pa.array([], pa.string())] * len(indices)], 0
    for line_numbers, columns in sample_reader.iter_chunks(indices, _SAMPLE_ROW_COUNT):
        chunks.append(
            [column[: _SAMPLE_ROW_COUNT - row_count] for column in columns[-len(indices) :]]
        )
        row_count += len(line_numbers)
        if row_count >= _SAMPLE_ROW_COUNT:
            break
    samples = [pa.concat_arrays(arrays) for arrays in zip(*chunks, strict=True)]
    headers = [layout.header.cells[index] for index in indices]
    return [indices[index] for index in select_extra_columns(headers, samples)]


def _check_cell_lengths(column: pa.Array, line_numbers: IntArray) -> None:
    # The byte length is a cheap upper bound on the character count.
    if (pc.max(pc.binary_length(column)).as_py() or 0) > limits.CELL_LENGTH.maximum:
        lengths = np.asarray(pc.utf8_length(column).fill_null(0))
        limits.CELL_LENGTH.check_size(lengths.max(), int(line_numbers[lengths.argmax()]))


def open_export(
    path: Path,
    required_columns: Sequence[str],
    numeric_columns: Collection[str],
    options: ReaderOptions,
    select_extra_columns: ExtraColumnSelector | None = None,
) -> Export:
    """Open the table in `path` that has `required_columns`.

    If `required_columns` is empty, select every named column of the most probable table. The
    format is detected from the file signature, since extensions are often wrong. The columns that
    `select_extra_columns` selects follow the required ones, as `extra_1`, `extra_2` and so on.
    """
    reader = _detect_reader_class(path)(path, required_columns, numeric_columns, options)
    return Export(reader, select_extra_columns)


def _detect_reader_class(path: Path) -> Callable[..., TableReader]:
    try:
        file_size = path.stat().st_size
        with path.open("rb") as file:
            signature = file.read(8)
    except OSError as error:
        raise UnreadableError(
            "the file cannot be opened",
            f"The file cannot be opened: {error.strerror}.",
            "Check the path, and that you may read it.",
        ) from None
    limits.FILE_BYTES.check_size(file_size)
    if not signature:
        raise UnreadableError("the file is empty", "The file is empty.", "Export it again.")
    if signature.startswith((OLE_SIGNATURE, ZIP_SIGNATURE)):
        from evenhand.ingestion.workbooks.reader import WorkbookReader

        return WorkbookReader
    # A CSV header such as PARENT_ID also starts with a Parquet signature.
    is_text = signature[4:].decode("latin-1").isprintable()
    if signature.startswith(_PARQUET_SIGNATURES) and not is_text:
        return ParquetReader
    return CsvReader
