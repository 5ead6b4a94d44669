"""Results that were computed in the partitions' order, looked up by input row.

Each partition writes one file: its sorted `row_index`, then a row-major matrix of float64. A reader
maps the files into memory, and so touches only the few pages that hold its own rows.
"""

import mmap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evenhand.core.partitioning import Columns
from evenhand.core.segments import FloatArray, IntArray, argsort_by_segment, get_segment_starts

_BLOCK_ROWS = 4096  # keeps a transposed block in the CPU cache


def write_lookup_file(path: Path, row_index: IntArray, columns: Columns) -> None:
    """Write `columns`, whose entries belong to the distinct input rows `row_index`."""
    order = np.argsort(row_index)
    matrix = np.stack([columns[name] for name in sorted(columns)], axis=1, dtype=np.float64)
    with path.open("wb") as file:
        file.write(row_index[order].astype(np.int64, copy=False).data)
        file.write(matrix.take(order, axis=0).data)


@dataclass(frozen=True)
class RowLookup:
    paths: tuple[Path, ...]  # one for each partition
    category_bounds: IntArray  # partition i has the categories from entry i up to entry i + 1

    def read_rows(
        self, row_index: IntArray, category_index: IntArray, defaults: Columns
    ) -> Columns:
        """Return the columns of the rows `row_index`, which lie in the categories `category_index`.

        A row whose category is -1 is in no file, and takes the one entry of each of `defaults`.
        `defaults` must have the names and types of the columns that were written.
        """
        # Segment 0 holds the rows without a category, and segment i + 1 those of partition i.
        partition_sizes = np.diff(self.category_bounds, prepend=-1)
        segment = np.repeat(np.arange(len(partition_sizes)), partition_sizes)[category_index + 1]
        order = argsort_by_segment(segment, len(partition_sizes))
        sizes = np.bincount(segment, minlength=len(partition_sizes))
        sorted_row_index, starts = row_index[order], get_segment_starts(sizes)
        names = sorted(defaults)
        matrix = np.empty((len(order), len(names)))
        matrix[: sizes[0]] = np.concatenate([defaults[name] for name in names])
        for path, start, size in zip(self.paths, starts[1:], sizes[1:], strict=True):
            if size:
                rows = slice(start, start + size)
                matrix[rows] = _read_file_rows(path, sorted_row_index[rows], len(names))
        positions = np.empty(len(order), dtype=np.intp)
        positions[order] = np.arange(len(order))
        columns = np.empty(matrix.shape[::-1])
        for start in range(0, len(order), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            columns[:, rows] = matrix.take(positions[rows], axis=0).T
        return {
            name: column.astype(defaults[name].dtype, copy=False)
            for name, column in zip(names, columns, strict=True)
        }


def _read_file_rows(path: Path, row_index: IntArray, column_count: int) -> FloatArray:
    with path.open("rb", buffering=0) as file:
        words = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.int64)
    row_count = len(words) // (1 + column_count)
    matrix = words[row_count:].view(np.float64).reshape(row_count, column_count)
    return matrix.take(words[:row_count].searchsorted(row_index), axis=0)
