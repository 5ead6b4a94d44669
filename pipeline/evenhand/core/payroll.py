"""Sorted array representations of the records of one or more complete pools."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.core.quantiles import Interpolation, SortedSamples
from evenhand.core.segments import (
    BoolArray,
    CodeArray,
    FloatArray,
    IntArray,
    argsort_by_segment,
    sum_by_segment,
)

# The relative tolerance for ties in full-time pay, since division by `fte` adds rounding error.
FULL_TIME_TOLERANCE = 1e-6


class Status(IntEnum):
    """The outcome for a row or a category. Only `pooled` and `local` have a target."""

    pooled = 0
    local = 1
    insufficient_evidence = 2
    single_group = 3
    outlier = 4
    set_aside = 5


# The stored value of each `Status`, indexed by its code.
STATUS_NAMES = ("pooled", "local", "insufficient_evidence", "single_group", "outlier", "set_aside")

# The fields of `SortedRecords` that have one entry for each row.
_ROW_FIELDS = ("row", "pay", "group", "category", "fte", "explained", "variable", "explained_total")


@dataclass(frozen=True)
class SortedRecords:
    """Records sorted by category, then by full-time pay. Arrays have shape (rows,) unless noted.

    Category and pool indices start at 0. A category without a pool is a pool of its own.
    """

    row: IntArray  # index into the partition's columns
    pay: FloatArray
    group: CodeArray  # 0 and 1 are the groups A and B of a gap
    category: IntArray
    category_pools: IntArray  # (categories,), ascending
    group_count: int
    fte: FloatArray | None = None
    explained: FloatArray | None = None  # the fitted contribution of the factors to log pay
    interpolation: Interpolation = "hazen"
    variable: FloatArray | None = None  # full-time variable pay
    explained_total: FloatArray | None = None  # as `explained`, for log total pay
    outliers: SortedRecords | None = None  # get no raise, but count in the published gaps
    audit_categories: IntArray | None = None  # (categories,): their indices in the whole audit

    @property
    def total_pay(self) -> FloatArray:
        return self.pay if self.variable is None else self.pay + self.variable

    def select_rows(self, rows: IntArray | BoolArray) -> SortedRecords:
        """Return the records at `rows` (indices or a mask), with the same category indices."""
        columns: dict[str, Any] = {
            name: column[rows]
            for name in _ROW_FIELDS
            if (column := getattr(self, name)) is not None
        }
        return replace(self, **columns)

    def repeat_pools(self, count: int) -> SortedRecords:
        """Return `count` copies end to end, each with categories and pools of its own."""
        if count == 1:
            return self
        copies, pools = np.arange(count)[:, None], self.category_pools
        audit_categories = self.audit_categories
        return replace(
            self.select_rows(np.tile(np.arange(len(self.pay)), count)),
            category=(self.category + copies * len(pools)).ravel(),
            category_pools=(pools + copies * (pools[-1] + 1)).ravel(),
            outliers=None if self.outliers is None else self.outliers.repeat_pools(count),
            audit_categories=None if audit_categories is None else np.tile(audit_categories, count),
        )

    def permute_groups(self, generators: Iterable[np.random.Generator]) -> Iterator[CodeArray]:
        """Yield `group` for each of `generators`, permuted uniformly within each category.

        Each sort key packs the category, random bits and the group code, so one sort suffices.
        """
        category_shift = 63 - len(self.category_pools).bit_length()
        fixed_bits = (self.category << category_shift) | self.group
        random_mask = (1 << category_shift) - (1 << 8)
        for generator in generators:
            sort_keys = generator.bit_generator.random_raw(len(self.pay)).view(np.int64)
            sort_keys &= random_mask
            sort_keys |= fixed_bits
            sort_keys.sort()
            yield sort_keys.astype(np.int8)

    def sort_by_group(self) -> Payroll:
        """Return the records as a `Payroll`. The sort is stable, which preserves the pay order."""
        return Payroll(**vars(self.select_rows(argsort_by_segment(self.group, self.group_count))))


@dataclass(frozen=True)
class QuantilePoints:
    """Points on the groups' quantile functions: observed rows or a grid. Shapes are (points,)."""

    category: IntArray
    group: CodeArray
    percentile: FloatArray
    pay: FloatArray


@dataclass(frozen=True)
class Payroll(SortedRecords):
    """Records sorted by group, category and pay. A *cell* is one group in one category."""

    @property
    def category_count(self) -> int:
        return len(self.category_pools)

    @cached_property
    def cell(self) -> IntArray:
        """The cell index of each row: group * category_count + category."""
        cell = self.group.astype(np.intp)
        cell *= self.category_count
        cell += self.category
        return cell

    @cached_property
    def cells(self) -> SortedSamples:
        sizes = np.bincount(self.cell, minlength=self.group_count * self.category_count)
        return SortedSamples(self.pay, sizes, self.interpolation)

    @property
    def sizes(self) -> IntArray:
        """The row count of each cell, shape (groups, categories)."""
        return self.cells.sizes.reshape(self.group_count, self.category_count)

    @cached_property
    def evidence(self) -> IntArray:
        """The evidence size E: the size of the second largest group, shape (categories,)."""
        second_largest: IntArray = np.sort(self.sizes, axis=0)[-2]
        return second_largest

    @cached_property
    def points(self) -> QuantilePoints:
        tolerance = 0.0 if self.fte is None else FULL_TIME_TOLERANCE
        return QuantilePoints(
            self.category, self.group, self.cells.compute_percentiles(tolerance), self.pay
        )

    @cached_property
    def published_means(self) -> tuple[FloatArray, FloatArray]:
        """The headcount and mean total pay of A and B with the outliers, shape (2, categories)."""
        sizes = self.sizes[:2] + self._sum_outliers(lambda records: np.ones(len(records.pay)))
        return sizes, self._sum_with_outliers(lambda x: x.total_pay) / np.maximum(sizes, 1)

    def compute_net_means(self) -> tuple[FloatArray, FloatArray]:
        """Return each row's ratio of net to total pay, and `published_means` of net pay.

        Net pay is total pay without the factors' contribution, up to a constant for each category.
        """
        sizes, means = self.published_means
        if self.explained_total is None:
            return np.ones(len(self.pay)), means
        origin = self._compute_category_means(self.explained_total)

        def compute_ratio(records: SortedRecords) -> FloatArray:
            assert records.explained_total is not None
            return np.exp(origin[records.category] - records.explained_total)

        totals = self._sum_with_outliers(lambda x: x.total_pay * compute_ratio(x))
        return compute_ratio(self), totals / np.maximum(sizes, 1)

    def sum_by_cell(self, values: FloatArray) -> FloatArray:
        """Return the sums of the rows' `values`, shape (groups, categories)."""
        sizes, totals = self.cells.sizes, np.zeros(self.sizes.size)
        if len(nonempty := np.flatnonzero(sizes)):
            totals[nonempty] = np.add.reduceat(values, self.cells.starts[nonempty])
        return totals.reshape(self.sizes.shape)

    def repeat_by_cell[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Return each row's entry of `values`, of shape (groups, categories) or (categories,)."""
        return np.repeat(np.resize(values, self.sizes.size), self.cells.sizes)

    def sum_by_pool(self, values: FloatArray) -> FloatArray:
        """Return the sums of the rows' `values`, shape (pools,)."""
        totals = self.sum_by_cell(values).sum(axis=0)
        return sum_by_segment(self.category_pools, totals, int(self.category_pools[-1]) + 1)

    def center(self, values: FloatArray) -> FloatArray:
        """Return `values` less their category's mean: exactly 0 where they are constant in it."""
        reference = np.zeros(self.category_count)
        first_rows = self.cells.starts[self.cells.sizes > 0]
        reference[self.category[first_rows]] = values[first_rows]
        values = values - self.repeat_by_cell(reference)
        return values - self.repeat_by_cell(self._compute_category_means(values))

    def _compute_category_means(self, values: FloatArray) -> FloatArray:
        totals = self.sum_by_cell(values).sum(axis=0)
        means: FloatArray = totals / np.maximum(self.sizes.sum(axis=0), 1)
        return means

    def _sum_with_outliers(self, get_values: Callable[[SortedRecords], FloatArray]) -> FloatArray:
        """Return the sums of `get_values` over the cells of A and B, shape (2, categories)."""
        return self.sum_by_cell(get_values(self))[:2] + self._sum_outliers(get_values)

    def _sum_outliers(self, get_values: Callable[[SortedRecords], FloatArray]) -> FloatArray:
        if (outliers := self.outliers) is None:
            return np.zeros((2, self.category_count))
        cell = outliers.group.astype(np.intp) * self.category_count + outliers.category
        totals = sum_by_segment(cell, get_values(outliers), self.sizes.size)
        return totals.reshape(self.sizes.shape)[:2]

    def compute_quantiles(
        self, group: CodeArray | int, category: IntArray, percentile: FloatArray
    ) -> FloatArray:
        """Evaluate the quantile function of each (`group`, `category`) at `percentile`."""
        offset = np.asarray(group, dtype=np.intp) * self.category_count
        return self.cells.compute_quantiles(offset + category, percentile)
