"""The numeric encoding of rows that the repair and the classifiers operate on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np

from evenhand.core.repair.cells import Cells
from evenhand.core.repair.distributions import ValueCounts
from evenhand.core.repair.row_hashing import HashArray
from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_segment,
    argsort_within_segments,
    get_segment_indices,
)
from evenhand.core.threads import map_on_threads

# With fewer rows, starting threads takes longer than they save.
_MIN_THREADED_ROWS = 50_000
# Cells of this mean size are sorted one by one, within the cache, and smaller ones together.
_MIN_SEPARATELY_SORTED_ROWS = 2_000


def map_columns[T, R](function: Callable[[T], R], columns: Sequence[T], row_count: int) -> list[R]:
    """Return `function(column)` for each of `columns`, on threads if `row_count` is large."""
    if row_count < _MIN_THREADED_ROWS:
        return list(map(function, columns))
    return map_on_threads(function, columns)


@dataclass(frozen=True)
class FeatureMatrix:
    """The features, group and stratum of n rows. Every array has shape (n,).

    Attributes
    ----------
    features : One array per feature. A category is stored as its code, a missing value as NaN.
    is_categorical : One flag per feature.
    group_codes, stratum_codes : Codes from 0. A row with the group code -1 is in no cell.
    compute_row_keys : Returns one hash per row. It is called lazily, because hashing is slow and
        the repair of numeric features without ties does not need it.
    """

    features: Sequence[FloatArray]
    is_categorical: Sequence[bool]
    group_codes: IntArray
    stratum_codes: IntArray
    compute_row_keys: Callable[[], HashArray]
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _locks: dict[Hashable, Lock] = field(default_factory=dict, init=False, repr=False)

    @property
    def row_keys(self) -> HashArray:
        return self.compute_once("row_keys", self.compute_row_keys)

    @property
    def cells(self) -> Cells:
        return self._cell_assignment[0]

    @property
    def cell_indices(self) -> IntArray:
        """Each row's index in `cells`, or `len(cells)` if it has no group."""
        return self._cell_assignment[1]

    @cached_property
    def cell_sizes(self) -> IntArray:
        return self.count_by_cell(slice(None))

    def count_by_cell(self, rows: IntArray | BoolArray | slice) -> IntArray:
        """Return the number of `rows` in each cell."""
        return np.bincount(self.cell_indices[rows], minlength=len(self.cells))[: len(self.cells)]

    def compute_once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached under `key`. The repair's levels share their work here."""
        with self._locks.setdefault(key, Lock()):
            if key not in self._cache:
                self._cache[key] = compute()
        result: T = self._cache[key]
        return result

    def sort_feature(self, index: int) -> tuple[IntArray, ValueCounts]:
        """Return the rows with a cell and a value, sorted by both, and each cell's value counts."""

        return self.compute_once(index, lambda: self._sort_values(self.features[index]))

    def map_features[T](self, function: Callable[[int], T]) -> list[T]:
        """Return `function(index)` for each feature."""
        return map_columns(function, range(len(self.features)), len(self.group_codes))

    def select_rows(self, rows: IntArray | BoolArray | slice) -> FeatureMatrix:
        """Return the subset that `rows` selects, with unchanged row keys."""
        return FeatureMatrix(
            [values[rows] for values in self.features],
            self.is_categorical,
            self.group_codes[rows],
            self.stratum_codes[rows],
            lambda: self.row_keys[rows],
        )

    def replace_features(self, features: Sequence[FloatArray]) -> FeatureMatrix:
        """Return the same rows with the values `features`, and with unchanged row keys."""
        return replace(self, features=features, compute_row_keys=lambda: self.row_keys)

    def replace_row_keys(self, row_keys: HashArray) -> FeatureMatrix:
        """Return the same rows with other keys. The features that are already sorted stay so."""
        matrix = replace(self, compute_row_keys=lambda: row_keys)
        for key in self._cache.keys() & {"cells", "rows", *range(len(self.features))}:
            matrix._cache[key] = self._cache[key]
        return matrix

    def _sort_values(self, values: FloatArray) -> tuple[IntArray, ValueCounts]:
        cell_count, sizes = len(self.cells), self.cell_sizes
        if len(values) == 1:
            sizes = sizes * ~np.isnan(values)
            rows = np.flatnonzero(sizes)
            return rows, ValueCounts(values[rows], sizes[rows], sizes)
        rows = self.compute_once(
            "rows", lambda: argsort_by_segment(self.cell_indices, cell_count + 1)
        )
        rows = rows[: sizes.sum()]
        values = values.take(rows)
        if (is_missing := np.isnan(values)).any():
            rows, values = rows[~is_missing], values[~is_missing]
            sizes = self.count_by_cell(rows)
        if len(rows) >= (cell_count - 1) * _MIN_SEPARATELY_SORTED_ROWS:
            order = np.empty_like(rows)
            for start, stop in pairwise([0, *sizes.cumsum().tolist()]):
                np.add(values[start:stop].argsort(), start, out=order[start:stop])
        else:
            order = argsort_within_segments(get_segment_indices(sizes), values, cell_count)
        values = values.take(order)
        rows = rows.take(order)
        del order
        return rows, ValueCounts.from_sorted(values, sizes)

    @property
    def _cell_assignment(self) -> tuple[Cells, IntArray]:
        return self.compute_once(
            "cells", lambda: Cells.from_rows(self.stratum_codes, self.group_codes)
        )
