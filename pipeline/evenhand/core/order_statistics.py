"""Exact order statistics and sums of many segments, from a sorted stream."""

import numpy as np

from evenhand.core.segments import FloatArray, IntArray, argsort_by_segment, get_segment_starts


class OrderStatistics:
    """Selects values by their zero-based rank within their segment, and holds no batch.

    `ranks` and `values` have shape (statistics, segments). A rank that no value has gives NaN.
    """

    def __init__(self, ranks: IntArray) -> None:
        self.values: FloatArray = np.full(ranks.shape, np.nan)
        self.sums: FloatArray = np.zeros(ranks.shape[1])
        self._remaining_ranks = ranks.copy()

    def add_batch(self, values: FloatArray, segment: IntArray) -> None:
        """Add `values`. Within a segment they must ascend, over all batches."""
        ranks, segment_count = self._remaining_ranks, len(self.sums)
        values = values[argsort_by_segment(segment, segment_count)]
        sizes = np.bincount(segment, minlength=segment_count)
        starts, is_reached = get_segment_starts(sizes), (ranks >= 0) & (ranks < sizes)
        self.values[is_reached] = values[(starts + ranks)[is_reached]]
        self.sums[sizes > 0] += np.add.reduceat(values, starts[sizes > 0])
        ranks -= sizes
