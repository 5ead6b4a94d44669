"""The cells in which selections are counted: each group overall, and in each stratum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.core.repair.cells import Cells
from evenhand.core.segments import BoolArray, IntArray

OVERALL = -1  # The stratum code of a cell that spans all strata.
# Joins the labels of several columns into the name of a group or a stratum.
LABEL_SEPARATOR = " / "
# A group under this percentage of its stratum is minor, as in New York City's Local Law 144.
MINOR_GROUP_PERCENT = 2


@dataclass(frozen=True)
class GroupCells:
    """Cell g is group g overall. The non-empty cells of the strata follow, by stratum and group.

    Attributes
    ----------
    group_codes, stratum_codes, sizes : Each cell's group, stratum and size, shape (cell_count,).
    row_cells : Each row's overall cell and, with strata, its stratum's cell; shape (1 or 2, n).
        A row without a group has the index `cell_count`.
    min_group_size : A smaller cell is not compared.
    reference_group : The code of the group to compare with; None for the most favoured.
    """

    group_codes: IntArray
    stratum_codes: IntArray
    sizes: IntArray
    row_cells: IntArray
    min_group_size: int
    reference_group: int | None

    @classmethod
    def from_rows(
        cls,
        group_codes: IntArray,
        stratum_codes: IntArray | None,
        min_group_size: int,
        reference_group: int | None = None,
    ) -> GroupCells:
        """Build the cells of n rows. A negative value of `group_codes` is a row with no group."""
        group_count, lacks_group = int(group_codes.max(initial=-1)) + 1, group_codes < 0
        groups, strata = np.arange(group_count), np.full(group_count, OVERALL)
        cell_indices = [group_codes]
        if stratum_codes is not None:
            cells, indices = Cells.from_rows(stratum_codes, group_codes)
            groups, strata = (
                np.append(groups, cells.group_codes),
                np.append(strata, cells.stratum_codes),
            )
            cell_indices.append(group_count + indices)
        row_cells = np.where(lacks_group, len(groups), np.stack(cell_indices))
        sizes = np.bincount(row_cells.ravel(), minlength=len(groups))[: len(groups)]
        return cls(groups, strata, sizes, row_cells, min_group_size, reference_group)

    def select_rows(self, rows: IntArray) -> GroupCells:
        """Return the same cells and `sizes`, for counting among only `rows`."""
        return replace(self, row_cells=self.row_cells.take(rows, axis=1))

    def count_rows(self, row_mask: BoolArray) -> IntArray:
        """Return the number of rows of each cell that `row_mask` selects."""
        cell_count, row_cells = len(self.sizes), self.row_cells.compress(row_mask, axis=1)
        return np.bincount(row_cells.ravel(), minlength=cell_count)[:cell_count]

    def sum_by_stratum(self, counts: IntArray | BoolArray) -> IntArray:
        """Return, for each cell, the sum of `counts` over the cells of its stratum."""
        indices = self.stratum_codes - OVERALL
        return np.bincount(indices, counts).astype(np.intp)[indices]

    @property
    def is_stratified(self) -> bool:
        return len(self.row_cells) > 1

    @cached_property
    def is_overall(self) -> BoolArray:
        return np.equal(self.stratum_codes, OVERALL)

    @cached_property
    def is_compared(self) -> BoolArray:
        return self.sizes >= self.min_group_size

    @cached_property
    def is_minor(self) -> BoolArray:
        return 100 * self.sizes < MINOR_GROUP_PERCENT * self.sum_by_stratum(self.sizes)

    @cached_property
    def is_judged(self) -> BoolArray:
        """Whether the 80% rule applies to the cell.

        It applies in each stratum with two compared cells. A group that is in no such stratum is
        judged overall, so that thin strata cannot exempt it.
        """
        has_comparison = self.is_compared & (self.sum_by_stratum(self.is_compared) > 1)
        stratified_groups = self.group_codes[has_comparison & ~self.is_overall]
        return has_comparison & ~(self.is_overall & np.isin(self.group_codes, stratified_groups))
