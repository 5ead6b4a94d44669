"""The decisions of a cross-validated model, at each repair level and under each baseline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from evenhand.core.partitioning import Executor
from evenhand.core.repair.classification_metrics import count_confusions, estimate_balanced_accuracy
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.group_blind_rule import GroupBlindRule
from evenhand.core.repair.interpolation import iterate_blocks
from evenhand.core.repair.lazy import Lazy
from evenhand.core.repair.methods import Repair
from evenhand.core.repair.numeric import RepairPath
from evenhand.core.repair.rebalancing import relabel_outcomes, resample_rows
from evenhand.core.repair.row_hashing import (
    argsort_by_hash,
    assign_stratified_folds,
    draw_uniform,
    hash_splitmix64,
)
from evenhand.core.segments import BoolArray, FloatArray, IntArray
from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.config import OUTCOME_FOLD_COUNT
from evenhand.disparate_impact.estimators.evaluation import REDRAW_SALTS, AuditedRows, Decisions
from evenhand.disparate_impact.estimators.models import (
    compute_logistic_scores,
    fit_class_probabilities,
    limit_to_one_thread,
)

# A fold with more training rows than these fits on a sample. Each fold draws its own, so together
# they use five times as many. Every row is still a test row once.
REPAIR_SAMPLE_SIZE, MODEL_SAMPLE_SIZE = 100_000, 30_000
# The repair's sample has about this many rows of each cell, and the model's of each group, or all.
MIN_SAMPLED_CELL_SIZE, MIN_SAMPLED_GROUP_SIZE = 2_000, 200
# The model's sample grows, up to a limit, for many coefficients or a rare outcome.
ROWS_PER_COEFFICIENT, MIN_SAMPLED_OUTCOME_COUNT, MAX_MODEL_SAMPLE_SIZE = 50, 3_000, 200_000
# The share of decisions that depend on the id is estimated from this many rows of each fold.
MAX_REDRAWN_ROWS_PER_FOLD = 4_000
# A fold of more rows frees its ranks after each task, although `level: auto` may need them again.
MAX_CACHED_ROWS_PER_FOLD = 300_000
# Disjoint from the salts of the repair, the predictability test and `REDRAW_SALTS`.
_ORDER_SALT, _FOLD_SALT, _FIRST_SAMPLE_SALT = 2**41, 2**41 + 1, 2**41 + 12

# The number selected in each cell, and the confusion matrix.
type _Counts = tuple[IntArray, IntArray]


class ModelEvaluator:
    """Cross-validates the repair and a logistic regression. Utility is balanced accuracy."""

    is_predictive = True

    def __init__(
        self,
        rows: Lazy[AuditedRows],
        path: RepairPath,
        fit_repair: Callable[[FeatureMatrix], Repair],
        executor: Executor,
    ) -> None:
        self._executor, fold_indices = executor, Lazy(partial(_assign_folds, rows))
        self._folds = [
            Lazy(partial(_Fold, rows, fold_indices, index, path, fit_repair))
            for index in range(OUTCOME_FOLD_COUNT)
        ]

    def evaluate_levels(self, levels: Sequence[float]) -> list[Decisions]:
        return _add_counts(self._map_folds(partial(_Fold.count_levels, levels=levels)))

    def evaluate_baselines(self) -> dict[str, Decisions]:
        techniques = "attribute_removal", "relabelling", "preferential_sampling", "group_blind"
        return dict(
            zip(techniques, _add_counts(self._map_folds(_Fold.count_baselines)), strict=True)
        )

    def measure_id_dependence(self, level: float) -> float:
        counts = self._map_folds(partial(_Fold.count_id_dependent_rows, level=level))
        dependent_count, row_count = np.sum(counts, axis=0)
        return float(dependent_count / row_count)

    def _map_folds[T](self, function: Callable[[_Fold], T]) -> list[T]:
        return self._executor(partial(_call_on_fold, function), self._folds)


def _call_on_fold[T](function: Callable[[_Fold], T], fold: Lazy[_Fold]) -> T:
    with limit_to_one_thread():
        return function(fold.get_value())


def _add_counts(counts_by_fold: Sequence[Sequence[_Counts]]) -> list[Decisions]:
    decisions = []
    for counts in zip(*counts_by_fold, strict=True):
        selected_counts, confusions = (np.sum(x, axis=0) for x in zip(*counts, strict=True))
        decisions.append(Decisions(selected_counts, estimate_balanced_accuracy(confusions)))
    return decisions


def _assign_folds(shared_rows: Lazy[AuditedRows]) -> IntArray:
    rows = shared_rows.get_value()
    matrix = rows.matrix
    stratum_count, group_count = matrix.stratum_codes.max() + 1, matrix.group_codes.max() + 1
    codes = (
        rows.selected * group_count + matrix.group_codes
    ) * stratum_count + matrix.stratum_codes
    return assign_stratified_folds(matrix.row_keys, codes, OUTCOME_FOLD_COUNT, _FOLD_SALT)


def sample_training_rows(
    rows: AuditedRows, is_train: BoolArray, fold_index: int
) -> tuple[IntArray, IntArray]:
    """Return the rows on which a fold fits its repair, and those for its model, in hash order."""
    matrix, train_count = rows.matrix, np.count_nonzero(is_train)
    coefficient_count = sum(
        np.fmax.reduce(values, initial=0) + 1 if is_categorical else 1
        for values, is_categorical in zip(matrix.features, matrix.is_categorical, strict=True)
    )
    favourable_share = np.count_nonzero(rows.selected) / len(is_train)
    model_size = np.clip(
        max(
            ROWS_PER_COEFFICIENT * coefficient_count,
            MIN_SAMPLED_OUTCOME_COUNT / min(favourable_share, 1 - favourable_share),
        ),
        MODEL_SAMPLE_SIZE,
        MAX_MODEL_SAMPLE_SIZE,
    )
    variates = draw_uniform(matrix.row_keys, _FIRST_SAMPLE_SALT + fold_index)

    def draw_sample(size: float, min_cell_size: int, row_cells: IntArray) -> IntArray:
        min_probabilities = min_cell_size / (rows.cells.sizes * (train_count / len(is_train)))
        probabilities = np.maximum(size / train_count, min_probabilities).take(row_cells)
        sample = np.flatnonzero(is_train & (variates < probabilities))
        return sample[argsort_by_hash(matrix.row_keys[sample], _ORDER_SALT)]

    return (
        draw_sample(REPAIR_SAMPLE_SIZE, MIN_SAMPLED_CELL_SIZE, rows.cells.row_cells[-1]),
        draw_sample(float(model_size), MIN_SAMPLED_GROUP_SIZE, rows.cells.row_cells[0]),
    )


class _Fold:
    """One cross-validation split. `matrix` has the model's training rows, then the test rows."""

    def __init__(
        self,
        shared_rows: Lazy[AuditedRows],
        fold_indices: Lazy[IntArray],
        index: int,
        path: RepairPath,
        fit_repair: Callable[[FeatureMatrix], Repair],
    ) -> None:
        rows, is_test = shared_rows.get_value(), fold_indices.get_value() == index
        repair_rows, train_rows = sample_training_rows(rows, ~is_test, index)
        test_rows = np.flatnonzero(is_test)
        self.path, self.repair = path, fit_repair(rows.matrix.select_rows(repair_rows))
        self.matrix = rows.matrix.select_rows(np.concatenate([train_rows, test_rows]))
        self.train_labels, self.test_labels = rows.selected[train_rows], rows.selected[test_rows]
        self.test_cells = rows.cells.select_rows(test_rows)
        self.train_rows, self.test_rows = np.arange(len(train_rows)), slice(len(train_rows), None)

    def count_levels(self, levels: Sequence[float]) -> list[_Counts]:
        is_cached = len(self.test_labels) <= MAX_CACHED_ROWS_PER_FOLD
        matrix = self.matrix if is_cached else replace(self.matrix)
        return [self._count_decisions(self._predict_repaired(matrix, level)) for level in levels]

    def count_baselines(self) -> list[_Counts]:
        """Count attribute removal, relabelling, preferential sampling and the group-blind rule."""
        matrix, labels = self.matrix, self.train_labels
        # The protected columns are never model inputs, so attribute removal equals level 0.
        scores = compute_logistic_scores(matrix, self.train_rows, labels, slice(None))
        arguments = matrix.group_codes[self.train_rows], labels, scores[self.train_rows]
        relabelled = relabel_outcomes(*arguments, self.test_cells.min_group_size)
        resampled = resample_rows(*arguments, self.test_cells.min_group_size)
        predictions = (
            scores[self.test_rows] > 0,
            compute_logistic_scores(matrix, self.train_rows, relabelled, self.test_rows) > 0,
            compute_logistic_scores(matrix, resampled, labels[resampled], self.test_rows) > 0,
            self._predict_group_blind(scores),
        )
        return list(map(self._count_decisions, predictions))

    def count_id_dependent_rows(self, level: float) -> tuple[int, int]:
        """Return how many sampled test rows another row key decides otherwise, and of how many."""
        row_keys = self.matrix.row_keys
        order = argsort_by_hash(row_keys[self.test_rows], _ORDER_SALT, MAX_REDRAWN_ROWS_PER_FOLD)
        sample = len(self.train_rows) + order
        rows = np.concatenate([self.train_rows, np.tile(sample, len(REDRAW_SALTS) + 1)])
        other_keys = [hash_splitmix64(row_keys[sample], salt) for salt in REDRAW_SALTS]
        keys = np.concatenate([row_keys[self.train_rows], row_keys[sample], *other_keys])
        matrix = self.matrix.select_rows(rows).replace_row_keys(keys)
        decisions = self._predict_repaired(matrix, level).reshape(-1, len(sample))
        return int(np.count_nonzero((decisions != decisions[0]).any(axis=0))), len(sample)

    def _predict_repaired(self, matrix: FeatureMatrix, level: float) -> BoolArray:
        """Fit on the repaired training rows of `matrix`, and classify the rows after them."""
        repair_feature = partial(self.repair.transform_feature, matrix, level, self.path)
        matrix = matrix.replace_features(list(map(repair_feature, range(len(matrix.features)))))
        return (
            compute_logistic_scores(matrix, self.train_rows, self.train_labels, self.test_rows) > 0
        )

    def _predict_group_blind(self, scores: FloatArray) -> BoolArray:
        """Apply the rule of `GroupBlindClassifier` to logistic models of the outcome and group."""
        min_group_size, group_codes = (
            self.test_cells.min_group_size,
            self.matrix.group_codes[self.train_rows],
        )
        train_rows = np.flatnonzero(np.bincount(group_codes)[group_codes] >= min_group_size)
        _, classes = np.unique(group_codes[train_rows], return_inverse=True)
        if not classes.any():
            return scores[self.test_rows] > 0
        predict_groups = fit_class_probabilities(self.matrix, train_rows, classes)
        outcome_probabilities = expit(scores)
        rule = GroupBlindRule.fit(
            outcome_probabilities[train_rows],
            predict_groups(train_rows),
            classes,
            MIN_IMPACT_RATIO,
            min_group_size,
        )
        selected = [
            rule.select_rows(outcome_probabilities[block], predict_groups(block))
            for block in iterate_blocks(len(scores))
        ]
        return np.concatenate(selected)[self.test_rows]

    def _count_decisions(self, selected: BoolArray) -> _Counts:
        return self.test_cells.count_rows(selected), count_confusions(self.test_labels, selected)
