"""Repair of the features' joint distribution, as a chain of conditional one-dimensional repairs.

The chain is that of J. E. Johndrow and K. Lum, "An Algorithm for Removing Sensitive Information",
The Annals of Applied Statistics 13 (2019). Trees replace their parametric conditional models.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from evenhand.core.repair.cells import Cell, Cells
from evenhand.core.repair.distributions import RepairTarget, ValueCounts, break_ties
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.fitted_repair import FeatureRepair, FittedRepair, TiePolicy
from evenhand.core.repair.numeric import RepairPath
from evenhand.core.repair.partition_tree import MIN_LEAF_GROUP_SIZE, BinnedFeature, PartitionTree
from evenhand.core.repair.row_hashing import HashArray, draw_uniform, hash_splitmix64
from evenhand.core.segments import BoolArray, FloatArray, IntArray, divide_safely

# The pooled distribution changes the larger groups least, and consists of values that occur. A
# median target would create new values in every leaf.
STEP_TARGET: RepairTarget = "pooled"
# The trees are grown on about this many rows of a larger cell. The leaves are fitted on all rows.
MAX_TREE_ROWS_PER_CELL = 10_000
# Every leaf needs rows of every group, so a group below this fraction of the size of its
# stratum's second largest group would prevent the trees of the larger groups from growing.
MIN_RELATIVE_GROUP_SIZE = 0.2
# Disjoint from the salts of the marginal repair, the predictability test and the cross-validation.
_SAMPLE_SALT, _LEVEL_SALT, _FIRST_STEP_SALT = 2**42, 2**42 + 1, 2**42 + 2
# `FittedRepair.transform` uses the salts 0 and 1 for a single feature.
_TIE_SALT, _IMPUTATION_SALT, _DONOR_SALT = 0, 2, 3


@dataclass(frozen=True)
class RepairStep:
    """The repair of one feature in each leaf of `tree`. Its cells are (leaf, group).

    Attributes
    ----------
    imputation_probabilities : For each of `imputed_cells`, the probability with which a missing
        value is imputed. It lowers the cell's rate of missing values to the lowest rate of any
        group in the leaf.
    """

    feature_index: int
    tree: PartitionTree
    repair: FeatureRepair
    imputed_cells: Cells
    imputation_probabilities: FloatArray

    def transform(self, leaf_matrix: FeatureMatrix, ties: TiePolicy) -> FloatArray:
        """Return the full repair of the only feature of `leaf_matrix`, whose strata are leaves."""
        if len(self.imputed_cells):
            leaf_matrix = self._impute_values(leaf_matrix)
        return FittedRepair([self.repair], ties).transform_feature(leaf_matrix, 1.0, "mixture", 0)

    def _impute_values(self, leaf_matrix: FeatureMatrix) -> FeatureMatrix:
        """Give each imputed row a value of its leaf's donor group, and that group's code."""
        values, group_codes = leaf_matrix.features[0].copy(), leaf_matrix.group_codes.copy()
        rows = np.flatnonzero(np.isnan(values) & (group_codes >= 0))
        cells = self.imputed_cells.find_indices(leaf_matrix.cells)[leaf_matrix.cell_indices[rows]]
        donors, row_keys = self._donor_cells[leaf_matrix.stratum_codes[rows]], leaf_matrix.row_keys
        is_drawn = (
            draw_uniform(row_keys[rows], _IMPUTATION_SALT) < self.imputation_probabilities[cells]
        )
        is_imputed = is_drawn & (cells >= 0) & (donors >= 0)
        rows, donors, samples = rows[is_imputed], donors[is_imputed], self.repair.samples
        ranks = (draw_uniform(row_keys[rows], _DONOR_SALT) * samples.sizes[donors]).astype(np.intp)
        ranks += samples.cumulative_counts[samples.starts[donors]]
        values[rows] = samples.values[samples.cumulative_counts[1:].searchsorted(ranks, "right")]
        group_codes[rows] = self.repair.cells.group_codes[donors]
        return replace(leaf_matrix.replace_features([values]), group_codes=group_codes)

    @cached_property
    def _donor_cells(self) -> IntArray:
        """For each node of `tree`, its fitted cell with the most values, or -1."""
        leaves = self.repair.cells.stratum_codes
        order = np.lexsort((self.repair.samples.sizes, leaves))
        largest_cells = order[np.flatnonzero(np.diff(leaves, append=-1))]
        donor_cells = np.full(len(self.tree.children), -1)
        donor_cells[leaves[largest_cells]] = largest_cells
        return donor_cells


@dataclass(frozen=True, eq=False)
class JointRepair:
    """The `steps` of the full repair, in order, and the training values of each feature.

    Every sweep has one step per feature, in the order of `FeatureMatrix.features`. The last sweep
    is unconditional.
    """

    steps: Sequence[RepairStep]
    pooled_counts: Sequence[ValueCounts]
    ties: TiePolicy

    @classmethod
    def fit(cls, matrix: FeatureMatrix, min_group_size: int, ties: TiePolicy) -> JointRepair:
        """Fit each step on the output of the steps before it."""
        features = list(matrix.features)
        sample_rows = _sample_tree_rows(matrix)
        sample_strata = matrix.stratum_codes[sample_rows]
        stratum_count = int(matrix.stratum_codes.max()) + 1

        def bin_feature(index: int) -> BinnedFeature:
            values = features[index][sample_rows]
            return BinnedFeature.from_values(values, matrix.is_categorical[index])

        binned = [bin_feature(index) for index in range(len(features))]
        steps: list[RepairStep] = []
        for index, predictors, group_codes in _plan_steps(matrix, min_group_size):
            tree = PartitionTree.fit(
                binned[index],
                {predictor: binned[predictor] for predictor in predictors},
                sample_strata,
                stratum_count,
                group_codes[sample_rows],
                min_group_size,
            )
            leaf_matrix = _build_leaf_matrix(matrix, features, index, tree, len(steps), group_codes)
            [repair] = FittedRepair.fit(leaf_matrix, min_group_size, ties, STEP_TARGET).features
            imputation = _compute_imputation_probabilities(leaf_matrix, min_group_size)
            steps.append(RepairStep(index, tree, repair, *imputation))
            features[index] = steps[-1].transform(leaf_matrix, ties)
            binned[index] = bin_feature(index)
        fitted = cls(steps, [ValueCounts.from_values(values) for values in matrix.features], ties)
        matrix.compute_once(fitted, partial(fitted._clip_features, matrix, features))
        return fitted

    def transform(self, matrix: FeatureMatrix, level: float, path: RepairPath) -> list[FloatArray]:
        """Return `transform_feature` of each feature of `matrix`."""
        indices = range(len(matrix.features))
        return [self.transform_feature(matrix, level, path, index) for index in indices]

    def transform_feature(
        self, matrix: FeatureMatrix, level: float, path: RepairPath, index: int
    ) -> FloatArray:
        """Return a repaired copy of feature `index` of `matrix`, shape (n,), at `level` in [0, 1].

        The full repair is computed once per `matrix`. Below level 1, a number moves the fraction
        `level` of the distance to it: in value if path="geometric", and otherwise in percentile
        among the training values. A category or a missing value takes its full repair with
        probability `level`.
        """
        original = matrix.features[index]
        if level == 0:
            return np.array(original)
        full_repair = matrix.compute_once(self, partial(self._apply_steps, matrix))[index]
        if level == 1:
            return full_repair.copy()
        is_discrete = np.isnan(original) | self._last_sweep.features[index].by_frequency
        output = full_repair.copy()
        discrete_rows = np.flatnonzero(is_discrete)
        retained = discrete_rows[draw_uniform(matrix.row_keys[discrete_rows], _LEVEL_SALT) >= level]
        output[retained] = original[retained]
        if not (is_moved := ~is_discrete & (original != full_repair)).any():
            return output
        rows, ends = matrix.compute_once(
            (self, index), partial(self._rank_ends, matrix, index, full_repair, is_moved)
        )
        values, percentiles, offsets = (1 - level) * ends[0] + level * ends[1]
        if path == "mixture":
            pooled = self.pooled_counts[index].distributions
            values = pooled.compute_quantiles(np.zeros_like(rows), percentiles) + offsets
        output[rows] = values.clip(ends[:, 0].min(axis=0), ends[:, 0].max(axis=0))
        return output

    def reads_row_keys(self, index: int) -> bool:
        """Return true: any step may draw variates, and each feature depends on the others."""
        return True

    def find_unrepaired_cells(self, matrix: FeatureMatrix) -> dict[Cell, list[int]]:
        """Map each cell of `matrix` to the indices of features that have values but no repair."""
        return self._last_sweep.find_unrepaired_cells(matrix)

    @cached_property
    def _last_sweep(self) -> FittedRepair:
        steps = self.steps[-len(self.pooled_counts) :]
        return FittedRepair([step.repair for step in steps], self.ties)

    def _apply_steps(self, matrix: FeatureMatrix) -> list[FloatArray]:
        features = list(matrix.features)
        for step_index, step in enumerate(self.steps):
            leaf_matrix = _build_leaf_matrix(
                matrix, features, step.feature_index, step.tree, step_index, matrix.group_codes
            )
            features[step.feature_index] = step.transform(leaf_matrix, self.ties)
        return self._clip_features(matrix, features)

    def _rank_ends(
        self, matrix: FeatureMatrix, index: int, full_repair: FloatArray, is_moved: BoolArray
    ) -> tuple[IntArray, FloatArray]:
        """Return the moved rows, and their ends at the levels 0 and 1, shape (2, 3, rows).

        An end is a value, its percentile in the training values, and its offset from their range.
        """
        original, counts = matrix.features[index], self.pooled_counts[index]
        rows = np.flatnonzero(is_moved)
        rows = rows[
            original[rows].argsort()
        ]  # Searching for sorted values is several times faster.
        fractions: FloatArray | float = 0.5
        if self.ties == "spread":  # The feature's first step broke its ties with the same variates.
            fractions = draw_uniform(_derive_step_keys(matrix, index)[rows], _TIE_SALT)
        samples, ends = np.zeros_like(rows), []
        for values in (original[rows], full_repair[rows]):
            clipped = counts.clip_values(samples, values)
            percentiles = break_ties(*counts.compute_percentile_ranges(samples, clipped), fractions)
            ends.append([values, percentiles, values - clipped])
        return rows, np.array(ends)

    def _clip_features(
        self, matrix: FeatureMatrix, features: Sequence[FloatArray]
    ) -> list[FloatArray]:
        """Limit `features` to the training range, extended to each row's value in `matrix`.

        A value outside its leaf's range keeps its offset, which could make an amount negative.
        """
        return [
            values.clip(np.fmin(original, counts.values[0]), np.fmax(original, counts.values[-1]))
            if len(counts.values)
            else values
            for values, original, counts in zip(
                features, matrix.features, self.pooled_counts, strict=True
            )
        ]


def _plan_steps(
    matrix: FeatureMatrix, min_group_size: int
) -> Iterator[tuple[int, Sequence[int], IntArray]]:
    """Yield each step's feature, its predictors, and group codes with -1 for the omitted rows."""
    indices = range(len(matrix.features))
    min_size = 2 * max(min_group_size, MIN_LEAF_GROUP_SIZE)
    previous_codes = np.full_like(matrix.group_codes, -1)
    for min_relative_size in (0.0, MIN_RELATIVE_GROUP_SIZE) if len(indices) > 1 else ():
        group_codes = _select_large_groups(matrix, min_size, min_relative_size)
        if not np.array_equal(group_codes, previous_codes):
            yield from ((index, indices[:index], group_codes) for index in indices)
        previous_codes = group_codes
    if (previous_codes >= 0).any():
        for index in indices:
            yield index, [other for other in indices if other != index], previous_codes
    yield from ((index, (), matrix.group_codes) for index in indices)


def _select_large_groups(
    matrix: FeatureMatrix, min_size: int, min_relative_size: float
) -> IntArray:
    """Return the group codes, with -1 for the rows of a cell that is too small.

    A cell needs `min_size` rows, and `min_relative_size` times the rows of the second largest
    cell of its stratum.
    """
    sizes, strata = matrix.cell_sizes, matrix.cells.stratum_codes
    descending_sizes = sizes[np.lexsort((-sizes, strata))]
    second_sizes = descending_sizes.take(strata.searchsorted(strata) + 1, mode="clip")
    is_large = _find_compared_cells(matrix, min_size) & (sizes >= min_relative_size * second_sizes)
    return np.where(np.append(is_large, False)[matrix.cell_indices], matrix.group_codes, -1)


def _find_compared_cells(matrix: FeatureMatrix, min_size: int) -> BoolArray:
    """Return a mask of the cells of at least `min_size` rows, in each stratum that has several."""
    is_large = matrix.cell_sizes >= min_size
    return is_large & (matrix.cells.count_in_stratum(is_large) > 1)


def _sample_tree_rows(matrix: FeatureMatrix) -> IntArray:
    """Return about `MAX_TREE_ROWS_PER_CELL` rows of each cell, independently of the row order."""
    probabilities = np.append(MAX_TREE_ROWS_PER_CELL / matrix.cell_sizes, 0)[matrix.cell_indices]
    return np.flatnonzero(draw_uniform(matrix.row_keys, _SAMPLE_SALT) < probabilities)


def _derive_step_keys(matrix: FeatureMatrix, step_index: int) -> HashArray:
    return hash_splitmix64(matrix.row_keys, _FIRST_STEP_SALT + step_index)


def _build_leaf_matrix(
    matrix: FeatureMatrix,
    features: Sequence[FloatArray],
    feature_index: int,
    tree: PartitionTree,
    step_index: int,
    group_codes: IntArray,
) -> FeatureMatrix:
    """Return one of `features`, with the leaves of `tree` as strata and the step's row keys."""
    return FeatureMatrix(
        [features[feature_index]],
        [matrix.is_categorical[feature_index]],
        group_codes,
        tree.find_leaves(features, matrix.stratum_codes),
        lambda: _derive_step_keys(matrix, step_index),
    )


def _compute_imputation_probabilities(
    leaf_matrix: FeatureMatrix, min_group_size: int
) -> tuple[Cells, FloatArray]:
    """Return the cells of the leaves whose missing rates differ, and their probabilities."""
    is_compared = _find_compared_cells(leaf_matrix, min_group_size)
    rates = leaf_matrix.count_by_cell(np.isnan(leaf_matrix.features[0])) / leaf_matrix.cell_sizes
    cells, rates = leaf_matrix.cells.select_cells(is_compared), rates[is_compared]
    leaves = cells.stratum_codes
    min_rates = rates[np.lexsort((rates, leaves))][leaves.searchsorted(leaves)]
    is_unequal = cells.count_in_stratum(rates > min_rates) > 0
    return cells.select_cells(is_unequal), 1 - divide_safely(min_rates, rates, 0.0)[is_unequal]
