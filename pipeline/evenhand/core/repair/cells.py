"""The cells of a repair: each group in each stratum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.core.segments import BoolArray, IntArray

type Cell = tuple[int, int]  # (stratum code, group code)


@dataclass(frozen=True)
class Cells:
    """Distinct pairs of a stratum code and a group code, in ascending order."""

    stratum_codes: IntArray
    group_codes: IntArray

    @classmethod
    def from_rows(cls, stratum_codes: IntArray, group_codes: IntArray) -> tuple[Cells, IntArray]:
        """Return the non-empty cells, and each row's index in them.

        A row with the group code -1 gets the number of cells as its index.
        """
        stride = int(group_codes.max(initial=0)) + 1
        end_key = (int(stratum_codes.max(initial=0)) + 1) * stride
        row_keys = stratum_codes * stride + group_codes
        row_keys[group_codes < 0] = end_key
        if end_key <= len(row_keys):
            is_used = np.bincount(row_keys, minlength=end_key + 1) > 0
            keys, indices = np.flatnonzero(is_used), (is_used.cumsum() - 1).take(row_keys)
        else:
            keys, indices = np.unique(row_keys, return_inverse=True)
        return cls(*np.divmod(keys[keys < end_key], stride)), indices

    def __len__(self) -> int:
        return len(self.group_codes)

    def select_cells(self, selector: IntArray | BoolArray) -> Cells:
        return Cells(self.stratum_codes[selector], self.group_codes[selector])

    def list_pairs(self) -> list[Cell]:
        return list(zip(self.stratum_codes.tolist(), self.group_codes.tolist(), strict=True))

    def count_in_stratum(self, cell_mask: BoolArray) -> IntArray:
        """Return, for each cell, the number of cells of its stratum that `cell_mask` selects."""
        counts = np.bincount(self.stratum_codes, cell_mask).astype(np.intp)
        return counts[self.stratum_codes]

    def find_indices(self, other: Cells) -> IntArray:
        """Return the index of each cell of `other`, or -1 where it is absent."""
        indices = self._keys.searchsorted(other._keys[:-1])
        return np.where(self._keys[indices] == other._keys[:-1], indices, -1)

    @cached_property
    def _keys(self) -> IntArray:
        """One ascending integer for each cell, and then a sentinel."""
        return np.append((self.stratum_codes << 32) | self.group_codes, np.iinfo(np.intp).max)
