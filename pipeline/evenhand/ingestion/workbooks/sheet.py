"""A sparse worksheet, whose size is proportional to the number of nonempty cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from evenhand.core.segments import IntArray
from evenhand.ingestion import limits

# The value of a formula with no cached result. Cell text cannot contain this noncharacter.
UNCALCULATED = "\uffff"
ERROR_TEXT_BY_CODE = {
    0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?",
    0x24: "#NUM!", 0x2A: "#N/A", 0x2B: "#GETTING_DATA",
}  # fmt: skip
_CELL_DTYPE = np.dtype([("row", "i4"), ("column", "i4"), ("value", "O"), ("number_format", "O")])

# The 0-based row and column, the value, and the number format code, which is "" for text.
type Cell = tuple[int, int, float | str, str]
type CellArray = NDArray[Any]  # a structured array with the fields of `Cell`
# The first row, the last row and the first column of a merged range: 0-based and inclusive.
type MergedRange = tuple[int, int, int]


def build_cell_array(cells: Iterable[Cell]) -> CellArray:
    return np.fromiter(cells, _CELL_DTYPE)


def allocate_cell_array(cell_count: int) -> CellArray:
    return np.empty(cell_count, _CELL_DTYPE)


@dataclass
class SheetContent:
    """What a file format's parser extracts from one worksheet."""

    cells: CellArray = field(default_factory=lambda: build_cell_array([]))
    hidden_rows: list[int] = field(default_factory=list)
    merged_ranges: list[MergedRange] = field(default_factory=list)


class Workbook(Protocol):
    is_visible_by_sheet: dict[str, bool]  # in workbook order
    is_1904: bool  # whether serial dates count from 1904 instead of 1900

    def read_sheet(self, name: str) -> SheetContent: ...


class Sheet:
    """The cells of a worksheet, indexed by row. Column indices count only nonempty columns."""

    def __init__(self, name: str, content: SheetContent) -> None:
        self.name = name
        self.hidden_rows = np.array(content.hidden_rows, dtype=np.intp)
        self._cells = cells = content.cells
        if (np.diff(cells["row"]) < 0).any():
            self._cells = cells = cells[np.argsort(cells["row"], kind="stable")]
        self._rows = np.ascontiguousarray(cells["row"])
        self.nonempty_rows: IntArray = np.unique(self._rows).astype(np.intp)
        limits.ROW_COUNT.check_size(int(self._rows.max(initial=0)))
        sheet_columns = np.unique(cells["column"])
        cells["column"] = np.searchsorted(sheet_columns, cells["column"])
        self.column_count = len(sheet_columns)
        ranges = np.array(sorted(content.merged_ranges), dtype=np.intp).reshape(-1, 3)
        ranges = ranges[np.isin(ranges[:, 2], sheet_columns) & (ranges[:, 1] > ranges[:, 0])]
        ranges[:, 2] = np.searchsorted(sheet_columns, ranges[:, 2])
        self._merged_ranges = ranges

    @cached_property
    def _cell_indices_by_column(self) -> list[tuple[IntArray, IntArray]]:
        """For each column: the indices of its cells, and their rows."""
        columns = self._cells["column"]
        end_indices = np.cumsum(np.bincount(columns))
        groups = np.split(np.argsort(columns, kind="stable"), end_indices[:-1])
        return [(indices, self._rows[indices].astype(np.intp)) for indices in groups]

    @cached_property
    def merged_columns(self) -> Sequence[int]:
        """The columns in which a merged range spans several rows."""
        return [int(column) for column in np.unique(self._merged_ranges[:, 2])]

    def get_row_cells(self, rows: IntArray) -> CellArray:
        """Return the nonempty cells of the ascending `rows`, in row order."""
        start_indices = np.searchsorted(self._rows, rows.astype(np.int32))
        counts = np.searchsorted(self._rows, rows.astype(np.int32), side="right") - start_indices
        offsets = np.repeat(start_indices - np.cumsum(counts) + counts, counts)
        return self._cells[offsets + np.arange(len(offsets))]

    def get_column_cells(self, column: int, rows: IntArray) -> CellArray:
        """Return the cell of `column` in each of `rows`. An empty cell has the value None."""
        cell_indices, cell_rows = self._cell_indices_by_column[column]
        matches = np.searchsorted(cell_rows, rows).clip(max=len(cell_rows) - 1)
        cells: CellArray = self._cells[cell_indices[matches]]
        is_empty = cell_rows[matches] != rows
        cells["value"][is_empty], cells["number_format"][is_empty] = None, ""
        return cells

    def find_anchor_rows(self, column: int, rows: IntArray) -> IntArray:
        """Map each of `rows` to the first row of its merged range in `column`, or to itself."""
        first_rows, last_rows, _ = self._merged_ranges[self._merged_ranges[:, 2] == column].T
        if not len(first_rows):
            return rows
        matches = np.searchsorted(first_rows, rows, side="right") - 1
        return np.where((matches >= 0) & (rows <= last_rows[matches]), first_rows[matches], rows)
