"""Kendall's tau-b in every stratum at once, between fixed scores and each of their repairs."""

import numpy as np

from evenhand.core.segments import (
    FloatArray,
    IntArray,
    argsort_by_segment,
    argsort_within_segments,
    divide_safely,
    sum_by_segment,
)


class RankCorrelation:
    """Sorts the rows by stratum and `scores` once. All arrays have shape (n,)."""

    def __init__(self, scores: FloatArray, stratum_codes: IntArray, group_codes: IntArray) -> None:
        self._stratum_count = int(stratum_codes.max()) + 1
        ranks = _rank_densely(scores, stratum_codes, self._stratum_count)
        # Rows of one group with one score often share their repaired score, and then count as one.
        order = argsort_by_segment(group_codes, int(group_codes.max()) + 1)
        self._order = order.take(argsort_by_segment(ranks.take(order), int(ranks.max()) + 1))
        self._ranks, self._strata = ranks.take(self._order), stratum_codes.take(self._order)
        self._sizes = np.bincount(stratum_codes)
        self._pair_counts = self._sizes * (self._sizes - 1) / 2
        self._tie_counts = self._count_ties(self._strata, np.ones(len(ranks)), self._ranks)

    def compute_mean_tau(self, scores: FloatArray) -> float:
        """Return the mean tau-b with `scores`, weighted by the size of each stratum.

        A stratum whose fixed scores are constant is omitted, and one whose `scores` are has tau 0.
        """
        scores = scores.take(self._order)
        run_starts = _find_run_starts(self._ranks, scores)
        weights = np.diff(run_starts, append=len(scores)).astype(np.float64)
        strata, first_ranks = self._strata.take(run_starts), self._ranks.take(run_starts)
        second_ranks = _rank_densely(scores.take(run_starts), strata, self._stratum_count)
        # Both ranks ascend with the stratum, so neither order below changes `strata`.
        order = argsort_by_segment(second_ranks, int(second_ranks.max()) + 1)
        weights = weights.take(order)
        first_ranks, second_ranks = first_ranks.take(order), second_ranks.take(order)
        tie_counts = self._count_ties(strata, weights, second_ranks)
        joint_tie_counts = self._count_ties(strata, weights, second_ranks, first_ranks)
        order = argsort_by_segment(first_ranks, int(self._ranks[-1]) + 1)
        inversions = _count_inversions(order, weights.take(order))
        untied_counts = self._pair_counts - self._tie_counts
        surplus = untied_counts - tie_counts + joint_tie_counts
        surplus -= 2 * sum_by_segment(strata, inversions, self._stratum_count)
        taus = divide_safely(
            surplus, np.sqrt(untied_counts * (self._pair_counts - tie_counts)), 0.0
        )
        stratum_weights = self._sizes * (untied_counts > 0)
        total_weight = stratum_weights.sum()
        return float(taus.clip(-1, 1) @ stratum_weights / total_weight) if total_weight else np.nan

    def _count_ties(self, strata: IntArray, weights: FloatArray, *keys: IntArray) -> FloatArray:
        """Return each stratum's number of pairs that are equal in all the sorted `keys`."""
        run_starts = _find_run_starts(*keys)
        sizes = np.add.reduceat(weights, run_starts)
        return sum_by_segment(strata.take(run_starts), sizes * (sizes - 1) / 2, self._stratum_count)


def _find_run_starts(*keys: IntArray | FloatArray) -> IntArray:
    is_start = np.zeros(len(keys[0]), dtype=bool)
    is_start[0] = True
    for values in keys:
        is_start[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(is_start)


def _rank_densely(values: FloatArray, stratum_codes: IntArray, stratum_count: int) -> IntArray:
    """Number the distinct pairs of a stratum and a value, in ascending order from 0."""
    order = argsort_within_segments(stratum_codes, values, stratum_count)
    increments, ranks = np.zeros((2, len(order)), dtype=np.intp)
    increments[_find_run_starts(stratum_codes.take(order), values.take(order))[1:]] = 1
    ranks[order] = increments.cumsum()
    return ranks


def _count_inversions(permutation: IntArray, weights: FloatArray) -> FloatArray:
    """Sum weights[i] · weights[j] over the pairs i < j with permutation[i] > permutation[j].

    The result has shape (n,). Its sum over any slice that `permutation` maps to itself is that
    slice's total. This is a radix sort from the highest bit: each pass moves the values with a 0
    bit to the front half of their block, past the values with a 1 bit that precede them.
    """
    size = len(permutation)
    bit_count = (size - 1).bit_length()
    values = np.append(permutation, np.arange(size, 1 << bit_count)).astype(np.uint32)
    weights = np.append(weights, np.zeros(len(values) - size))
    totals = np.zeros(len(values))
    for half in (1 << bit for bit in reversed(range(bit_count))):
        length = -(-size // (2 * half)) * 2 * half  # Later blocks hold only padding.
        values, weights = values[:length], weights[:length]
        has_bit = values & np.uint32(half) != 0
        zeros, ones = (np.flatnonzero(mask).reshape(-1, half) for mask in (~has_bit, has_bit))
        passed = (weights * has_bit).cumsum()
        block_bases = np.append(0, passed[2 * half - 1 : -1 : 2 * half])[:, None]
        order = np.hstack([zeros, ones]).ravel()
        values, weights = values.take(order), weights.take(order)
        zero_weights = weights.reshape(-1, 2, half)[:, 0]
        totals[:length].reshape(-1, 2, half)[:, 0] += zero_weights * (
            passed.take(zeros) - block_bases
        )
    return totals[:size]
