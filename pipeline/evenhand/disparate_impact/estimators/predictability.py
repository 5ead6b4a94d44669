"""The cross-validated balanced error with which classifiers predict the group from the features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evenhand.core.repair.classification_metrics import count_confusions, estimate_balanced_error
from evenhand.core.repair.estimate import Estimate
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.proxies import ProxyMeter
from evenhand.core.repair.rates import SelectionRates
from evenhand.core.repair.row_hashing import (
    HashArray,
    argsort_by_hash,
    assign_stratified_folds,
    count_previous_occurrences,
)
from evenhand.core.segments import BoolArray, IntArray, argsort_by_segment
from evenhand.disparate_impact.estimators.models import (
    compute_boosting_scores,
    compute_logistic_scores,
    limit_to_one_thread,
)

type GroupPair = tuple[int, int]  # group codes, in ascending order

FOLD_COUNT = 3
# The first fold may stand for all if it has this many rows of both groups, and if its error is this
# many half-widths of its interval from the threshold. That is three standard errors.
MIN_SINGLE_FOLD_SIZE, MIN_SINGLE_FOLD_MARGIN = 1_000, 1.5
# A larger group is subsampled. At this size the interval's half-width is below 0.005.
MAX_ROWS_PER_GROUP = 30_000
# The smaller group bounds what a classifier can learn, so the larger group's training rows are
# limited to MAX_CLASS_RATIO times as many, or to MIN_SUBSAMPLE_SIZE if that is more.
MAX_CLASS_RATIO = 5
MIN_SUBSAMPLE_SIZE = 2_000
# Disjoint from the salts of `FittedRepair.transform`, which start at 0.
_SAMPLE_SALT, _FOLD_SALT = 2**40, 2**40 + 1


def list_group_pairs(rates: SelectionRates) -> dict[int, GroupPair]:
    """Map each judged group to its pair with its reference group."""
    return {
        group: (min(group, reference), max(group, reference))
        for group, reference in rates.find_reference_groups().items()
    }


def estimate_pair_error(
    matrix: FeatureMatrix, pair: GroupPair, threshold: float | None = None
) -> Estimate:
    """Return the minimum of the logistic regression's and the boosted trees' errors.

    Given a `threshold`, the test of large groups stops after one fold if its error is clearly on
    one side. The interval is then the wider one of the rows judged.
    """
    matrix, fold_indices = _build_pair_sample(matrix, pair)
    labels = matrix.group_codes == pair[0]
    confusions = np.zeros((2, 2, 2), dtype=np.intp)  # a matrix for each classifier
    for train_rows, test_rows in _iterate_splits(fold_indices, labels):
        with limit_to_one_thread():
            for index, compute_scores in enumerate(
                (compute_logistic_scores, compute_boosting_scores)
            ):
                scores = compute_scores(matrix, train_rows, labels[train_rows], test_rows)
                confusions[index] += count_confusions(labels[test_rows], scores > 0)
        if threshold is not None and confusions.sum(axis=2).min() >= MIN_SINGLE_FOLD_SIZE:
            error = Estimate.from_minimum(map(estimate_balanced_error, confusions))
            if abs(error.value - threshold) > MIN_SINGLE_FOLD_MARGIN * (error.value - error.low):
                break
        threshold = None
    return Estimate.from_minimum(map(estimate_balanced_error, confusions))


def _build_pair_sample(matrix: FeatureMatrix, pair: GroupPair) -> tuple[FeatureMatrix, IntArray]:
    """Return a sample of the two groups in `pair`, and the fold index of each of its rows.

    With strata, the sample has equally many rows of both groups in each stratum and fold, and the
    stratum as a further feature. The stratum alone then says nothing about the group, and
    differences of opposite sign in two strata do not cancel.
    """
    samples = [_sample_group_rows(matrix, group) for group in pair]
    stratum_count = int(matrix.stratum_codes.max()) + 1
    strata = [matrix.stratum_codes[rows] for rows in samples]
    quotas = np.minimum(*(np.bincount(codes, minlength=stratum_count) for codes in strata))
    if stratum_count == 1 or quotas.sum() < FOLD_COUNT:
        sample = matrix.select_rows(np.concatenate(samples))
        return sample, _assign_folds(sample.row_keys, sample.group_codes)
    matched_rows = []
    for rows, codes in zip(samples, strata, strict=True):
        is_matched = count_previous_occurrences(codes, stratum_count) < quotas[codes]
        matched_rows.append(rows[is_matched][argsort_by_segment(codes[is_matched], stratum_count)])
    sample = matrix.select_rows(np.concatenate(matched_rows))
    sample = replace(
        sample,
        features=[*sample.features, sample.stratum_codes.astype(np.float64)],
        is_categorical=[*sample.is_categorical, False],
    )
    return sample, np.tile(np.arange(quotas.sum()) % FOLD_COUNT, 2)


def subsample_groups(matrix: FeatureMatrix) -> FeatureMatrix:
    """Return the rows of `matrix` that `estimate_pair_error` reads, in their original order."""
    is_large = np.bincount(matrix.group_codes) > MAX_ROWS_PER_GROUP
    is_sampled = ~is_large.take(matrix.group_codes)
    for group in np.flatnonzero(is_large).tolist():
        is_sampled[_sample_group_rows(matrix, group)] = True
    sample = matrix.select_rows(np.flatnonzero(is_sampled))
    return sample.replace_row_keys(sample.row_keys)  # Lazy keys would keep `matrix` in memory.


def _assign_folds(row_keys: HashArray, group_codes: IntArray) -> IntArray:
    """Assign each row a fold index in `[0, FOLD_COUNT)`, stratified by group."""
    return assign_stratified_folds(row_keys, group_codes, FOLD_COUNT, _FOLD_SALT)


def build_proxy_meter(
    row_keys: HashArray, group_codes: IntArray, compared_groups: Sequence[int]
) -> ProxyMeter:
    return ProxyMeter(
        group_codes, _assign_folds(row_keys, group_codes), FOLD_COUNT, compared_groups
    )


def _sample_group_rows(matrix: FeatureMatrix, group: int) -> IntArray:
    """Return up to `MAX_ROWS_PER_GROUP` rows of `group`. Every prefix is a uniform sample."""
    rows = np.flatnonzero(matrix.group_codes == group)
    return rows[argsort_by_hash(matrix.row_keys[rows], _SAMPLE_SALT, MAX_ROWS_PER_GROUP)]


def _iterate_splits(
    fold_indices: IntArray, labels: BoolArray
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the training rows and the test rows of each fold."""
    for fold_index in range(FOLD_COUNT):
        is_test = fold_indices == fold_index
        rows_by_class = [np.flatnonzero(~is_test & in_class) for in_class in (labels, ~labels)]
        max_class_size = max(MAX_CLASS_RATIO * min(map(len, rows_by_class)), MIN_SUBSAMPLE_SIZE)
        train_rows = np.concatenate([rows[:max_class_size] for rows in rows_by_class])
        yield train_rows, np.flatnonzero(is_test)
