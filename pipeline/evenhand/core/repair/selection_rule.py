"""A selection rule on a weighted sum of features: a pass mark, or the top of a ranking."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.core.repair.row_hashing import HashArray, argsort_by_hash
from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_segment,
    argsort_within_segments,
    get_segment_offsets,
)

# Disjoint from the salts of the repair, the predictability test and the cross-validation.
_TIE_SALT = 2**42


def compute_weighted_sum(
    weights: Mapping[int, float], get_feature: Callable[[int], FloatArray]
) -> FloatArray:
    """Return Σ_j weights[j] · get_feature(j), skipping zero weights, whose features may be NaN."""
    return np.asarray(
        sum(weight * get_feature(index) for index, weight in weights.items() if weight)
    )


@dataclass(frozen=True)
class SelectionRule:
    """A rule and the m candidates to whom it applies. Exactly one of the last two fields is set.

    Attributes
    ----------
    weights : The weight of each repaired feature, by index.
    weighted_sums : The unrepaired, unrounded score of each candidate, shape (m,).
    has_group : Whether the candidate has a group. The others compete with unrepaired scores.
    ranking_codes : The ranking in which each candidate competes, from 0.
    compute_row_keys : Returns the hash of each candidate, which breaks the remaining ties.
    pass_mark : The lowest score that is selected.
    quotas : The number selected from each ranking.
    """

    weights: Mapping[int, float]
    weighted_sums: FloatArray
    has_group: BoolArray
    ranking_codes: IntArray
    compute_row_keys: Callable[[], HashArray]
    pass_mark: float | None
    quotas: IntArray | None

    @cached_property
    def row_keys(self) -> HashArray:
        return self.compute_row_keys()

    @cached_property
    def original_scores(self) -> FloatArray:
        return np.round(self.weighted_sums, self._decimals)

    def compute_scores(self, get_feature: Callable[[int], FloatArray]) -> FloatArray:
        """Return each candidate's score, given the features of those that have a group."""
        scores = self.original_scores.copy()
        scores[self.has_group] = compute_weighted_sum(self.weights, get_feature).round(
            self._decimals
        )
        return scores

    def compute_ranks(self, scores: FloatArray) -> IntArray:
        """Return distinct ranks from 1 in each ranking: by score, original score, and then hash."""
        return self._rank_rows(self._tie_order, scores)

    def select_candidates(self, scores: FloatArray) -> BoolArray:
        if self.quotas is None:
            pass_marks: FloatArray = np.round(np.array([self.pass_mark]), self._decimals)
            return scores >= pass_marks
        # Only those who reach the score at their ranking's cut need ranks.
        sizes = np.bincount(self.ranking_codes)
        order = argsort_within_segments(self.ranking_codes, scores, len(sizes))
        cut_scores = scores[order[sizes.cumsum() - self.quotas.clip(1, sizes)]]
        rows = self._order_ties(np.flatnonzero(scores >= cut_scores.take(self.ranking_codes)))
        ranks = self._rank_rows(rows, scores)
        return (ranks > 0) & (ranks <= self.quotas.take(self.ranking_codes))

    @cached_property
    def _tie_order(self) -> IntArray:
        return self._order_ties(np.arange(len(self.ranking_codes)))

    def _order_ties(self, rows: IntArray) -> IntArray:
        rows = rows.take(argsort_by_hash(self.row_keys.take(rows), _TIE_SALT))
        return _sort_descending(rows, self.original_scores)

    def _rank_rows(self, rows: IntArray, scores: FloatArray) -> IntArray:
        """Rank `rows`, whose order breaks ties. Every other candidate gets 0."""
        rows = _sort_descending(rows, scores)
        codes = self.ranking_codes.take(rows)
        sizes, ranks = np.bincount(codes), np.zeros(len(scores), dtype=np.intp)
        ranks[rows.take(argsort_by_segment(codes, len(sizes)))] = get_segment_offsets(sizes) + 1
        return ranks

    @cached_property
    def _decimals(self) -> int:
        """Scores are rounded at the 12th significant digit of `pass_mark`, or of the median score.

        This removes floating-point error, which could fail a score that equals the pass mark, or
        separate two equal scores.
        """
        scale = np.median(np.abs(self.weighted_sums)) if self.pass_mark is None else self.pass_mark
        return 11 - int(np.floor(np.log10(abs(scale) or 1)))


def _sort_descending(rows: IntArray, scores: FloatArray) -> IntArray:
    """Sort `rows` stably by score. Sorting by codes is faster than a stable sort of floats."""
    distinct_scores, codes = np.unique(-scores.take(rows), return_inverse=True)
    return rows.take(argsort_by_segment(codes, len(distinct_scores)))
