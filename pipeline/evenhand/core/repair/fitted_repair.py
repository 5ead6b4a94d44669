"""The repair of all features: fitted once, then applied to any rows at any level."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from evenhand.core.repair.cells import Cell, Cells
from evenhand.core.repair.distributions import RepairTarget, ValueCounts
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.frequency import FrequencyRepair, Reassignments
from evenhand.core.repair.numeric import NumericRepair, RankedValues, RepairPath
from evenhand.core.repair.row_hashing import draw_uniform
from evenhand.core.segments import BoolArray, FloatArray, IntArray

type TiePolicy = Literal["spread", "keep"]


@dataclass(frozen=True, eq=False)
class FeatureRepair:
    """The repair of one feature in every stratum. `samples` has one sample for each of `cells`."""

    cells: Cells
    samples: ValueCounts
    by_frequency: bool
    target: RepairTarget

    @cached_property
    def repaired_cells(self) -> Cells:
        """The cells that are not the only one of their stratum."""
        return self.cells.select_cells(self._is_repaired)

    @cached_property
    def mapping(self) -> NumericRepair | FrequencyRepair:
        """The repair of `repaired_cells`, of which there must be some."""
        _, group_counts = np.unique(self.repaired_cells.stratum_codes, return_counts=True)
        repair_class = FrequencyRepair if self.by_frequency else NumericRepair
        return repair_class(
            self.samples.select_samples(self._is_repaired), group_counts, self.target
        )

    @cached_property
    def _is_repaired(self) -> BoolArray:
        return self.cells.count_in_stratum(self.samples.lengths > 0) > 1


@dataclass(frozen=True)
class FittedRepair:
    """One `FeatureRepair` per feature, in the order of `FeatureMatrix.features`."""

    features: Sequence[FeatureRepair]
    ties: TiePolicy

    @classmethod
    def fit(
        cls,
        matrix: FeatureMatrix,
        min_group_size: int,
        ties: TiePolicy,
        target: RepairTarget = "median",
    ) -> FittedRepair:
        """Fit each feature on the cells with at least `min_group_size` non-missing values."""

        def fit_feature(index: int) -> FeatureRepair:
            _, counts = matrix.sort_feature(index)
            is_fitted = counts.sizes >= min_group_size
            samples = counts.select_samples(is_fitted)
            # Frequency repair separates equal values, which ties="keep" forbids for numbers.
            by_frequency = matrix.is_categorical[index] or (
                ties == "spread" and _is_binary(samples)
            )
            return FeatureRepair(
                matrix.cells.select_cells(is_fitted), samples, by_frequency, target
            )

        return cls(matrix.map_features(fit_feature), ties)

    def transform(self, matrix: FeatureMatrix, level: float, path: RepairPath) -> list[FloatArray]:
        """Return `transform_feature` of each feature of `matrix`."""
        return matrix.map_features(partial(self.transform_feature, matrix, level, path))

    def transform_feature(
        self, matrix: FeatureMatrix, level: float, path: RepairPath, index: int
    ) -> FloatArray:
        """Return a repaired copy of feature `index` of `matrix`, shape (n,), at `level` in [0, 1].

        Missing values and cells without a fitted repair are unchanged. Feature j draws its random
        variates from the row keys with the salts 2j and 2j + 1.
        """
        feature, output = self.features[index], np.array(matrix.features[index])
        if level and len(feature.repaired_cells):
            rows, prepared = matrix.compute_once(
                feature, partial(self._prepare_rows, matrix, index)
            )
            output[rows] = prepared.compute_values(level, path)
        return output

    def copy_without_caches(self) -> FittedRepair:
        """Return the same repair. What the copy derives from the value counts is freed with it."""
        features = [replace(item, samples=replace(item.samples)) for item in self.features]
        return FittedRepair(features, self.ties)

    def reads_row_keys(self, index: int) -> bool:
        """Return whether the repair of feature `index` depends on the row keys."""
        feature = self.features[index]
        return feature.by_frequency or (self.ties == "spread" and feature.samples.has_ties)

    def find_unrepaired_cells(self, matrix: FeatureMatrix) -> dict[Cell, list[int]]:
        """Map each cell of `matrix` to the indices of features that have values but no repair."""
        unrepaired: dict[Cell, list[int]] = defaultdict(list)
        for index, feature in enumerate(self.features):
            if (lacks_repair := feature.repaired_cells.find_indices(matrix.cells) < 0).any():
                has_values = matrix.count_by_cell(~np.isnan(matrix.features[index])) > 0
                for cell in matrix.cells.select_cells(lacks_repair & has_values).list_pairs():
                    unrepaired[cell].append(index)
        return dict(unrepaired)

    def _prepare_rows(
        self, matrix: FeatureMatrix, index: int
    ) -> tuple[IntArray, RankedValues | Reassignments]:
        """Return the rows that feature `index` repairs, and what every level needs of them."""
        feature, (rows, counts) = self.features[index], matrix.sort_feature(index)
        cells = feature.repaired_cells.find_indices(matrix.cells)
        if not (is_repaired := cells >= 0).all():
            rows, cells = rows[is_repaired.repeat(counts.sizes)], cells[is_repaired]
            counts = counts.select_samples(is_repaired)

        def draw_variates(block: slice, salt: int = 2 * index) -> FloatArray:
            return draw_uniform(matrix.row_keys.take(rows[block]), salt)

        if isinstance(mapping := feature.mapping, FrequencyRepair):
            variates = (draw_variates(slice(None), salt) for salt in (2 * index, 2 * index + 1))
            return rows, mapping.draw_reassignments(cells, counts, *variates)
        draw = draw_variates if self.ties == "spread" else None
        return rows, mapping.rank_values(cells, counts, draw)


def _is_binary(samples: ValueCounts) -> bool:
    """Return whether the union of `samples` has exactly two distinct values."""
    return bool(samples.lengths.max(initial=0) <= 2) and len(np.unique(samples.values)) == 2
