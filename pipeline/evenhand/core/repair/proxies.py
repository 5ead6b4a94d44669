"""Measures of how well a single feature separates a group from a reference group."""

from collections.abc import Sequence

import numpy as np

from evenhand.core.quantiles import SortedSamples
from evenhand.core.repair.classification_metrics import estimate_balanced_error
from evenhand.core.segments import FloatArray, IntArray, argsort_by_segment, get_segment_starts

MAX_BIN_COUNT = 64


class ProxyMeter:
    """Compares the first of `compared_groups` with each of the others, one feature at a time.

    `fold_indices`, shape (n,), is a result of `assign_stratified_folds` by `group_codes`.
    """

    def __init__(
        self,
        group_codes: IntArray,
        fold_indices: IntArray,
        fold_count: int,
        compared_groups: Sequence[int],
    ) -> None:
        self._groups, self._sizes = compared_groups, np.bincount(group_codes)
        # A group's own folds are numbered as if the round-robin assignment had started with it.
        own_folds = (fold_indices - get_segment_starts(self._sizes).take(group_codes)) % fold_count
        segments, segment_count = (
            group_codes * fold_count + own_folds,
            len(self._sizes) * fold_count,
        )
        bounds = np.bincount(segments, minlength=segment_count).cumsum()[:-1]
        rows = np.split(argsort_by_segment(segments, segment_count), bounds)
        self._fold_rows = {
            group: rows[group * fold_count :][:fold_count] for group in compared_groups
        }

    def measure_feature(self, values: FloatArray, is_categorical: bool) -> tuple[float, float]:
        """Return the minimum balanced error and the maximum distance over the pairs of groups.

        The error is the cross-validated one of a histogram classifier, which predicts the group in
        which a row's bin has the higher relative frequency. Numbers are binned at quantiles.
        Missing values (NaN) form a bin, since they can predict the group.

        The distance is between the distributions of the other values: the total variation
        Σ_v |p_1(v) − p_0(v)| / 2 if `is_categorical`, and otherwise the Kolmogorov–Smirnov
        statistic max_x |F_1(x) − F_0(x)|. It is NaN if a group has no value.
        """
        min_error = max_distance = np.nan
        reference, *others = self._groups
        reference_folds, reference_values = self._sort_group(values, reference)
        for group in others:
            folds, group_values = self._sort_group(values, group)
            pooled, differences = _compare_cdfs(reference_values, group_values)
            if is_categorical:
                edges = np.unique(pooled)
                distance = np.abs(np.diff(differences, prepend=0)).sum() / 2
            else:
                edges = _compute_edges(pooled, int(self._sizes[[reference, group]].min()))
                distance = np.abs(differences).max()
            counts = np.array(
                [[_count_bins(x, edges) for x in xs] for xs in (reference_folds, folds)]
            )
            # The folds of a pair continue from the group with the lower code into the other.
            later = int(group > reference)
            counts[later] = np.roll(counts[later], self._sizes[min(group, reference)], axis=0)
            min_error = np.fmin(min_error, _cross_validate_histogram(counts))
            max_distance = np.fmax(max_distance, distance)
        return float(min_error), float(max_distance)

    def _sort_group(self, values: FloatArray, group: int) -> tuple[list[FloatArray], FloatArray]:
        """Return the sorted values of each fold, NaN last, and those of all folds without NaN."""
        folds = [np.sort(values.take(rows)) for rows in self._fold_rows[group]]
        merged = np.sort(np.concatenate(folds), kind="stable")
        return folds, merged[: merged.searchsorted(np.nan)]


def _compare_cdfs(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return two sorted samples merged, and F_first − F_second at each distinct value, or [NaN]."""
    pooled = np.append(first, second)
    if not len(first) or not len(second):
        return pooled, np.array([np.nan])
    order = pooled.argsort(kind="stable")
    pooled = pooled.take(order)
    run_ends = np.flatnonzero(np.append(pooled[1:] != pooled[:-1], True))
    first_counts = (order < len(first)).cumsum().take(run_ends)
    return pooled, first_counts / len(first) - (run_ends + 1 - first_counts) / len(second)


def _compute_edges(sorted_values: FloatArray, min_group_size: int) -> FloatArray:
    if not len(sorted_values):
        return sorted_values
    bin_count = min(int(np.sqrt(min_group_size)) + 1, MAX_BIN_COUNT)
    sample = SortedSamples(sorted_values, np.array([len(sorted_values)]), "linear")
    return np.unique(sample.compute_quantiles(0, np.arange(1, bin_count) / bin_count))


def _count_bins(sorted_values: FloatArray, edges: FloatArray) -> IntArray:
    """Count the values between and at `edges`, and NaN: a frequent tied value is its own bin."""
    edges = np.append(edges, np.nan)
    bounds = np.column_stack(
        [sorted_values.searchsorted(edges), sorted_values.searchsorted(edges, "right")]
    )
    return np.diff(bounds.ravel(), prepend=0)


def _cross_validate_histogram(counts: IntArray) -> float:
    """Return the balanced error for `counts` of the shape (2 groups, folds, bins)."""
    train_counts = counts.sum(axis=1, keepdims=True) - counts
    frequencies = train_counts / train_counts.sum(axis=2, keepdims=True)
    predicts_second = frequencies[1] > frequencies[0]
    confusion = [counts[:, mask].sum(axis=1) for mask in (~predicts_second, predicts_second)]
    return estimate_balanced_error(np.column_stack(confusion)).value
