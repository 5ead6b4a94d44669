"""Exact weighted sums of many piecewise linear functions on [0, 1]."""

from dataclasses import dataclass

import numpy as np

from evenhand.core.segments import (
    FloatArray,
    IntArray,
    argsort_within_segments,
    cumsum_by_segment,
    get_segment_indices,
    get_segment_starts,
    sum_by_segment,
)

# The slope between knots closer than this is dominated by rounding error and is set to 0.
_MIN_KNOT_DISTANCE = 1e-14


def _pack_sort_keys(segment_indices: IntArray, knots: FloatArray, segment_count: int) -> IntArray:
    """Return int64 keys that sort by `segment_indices`, then by `knots` in [0, 1]."""
    knot_bits = 62 - segment_count.bit_length()
    keys = (knots * float(1 << knot_bits)).astype(np.intp)
    keys |= segment_indices << (knot_bits + 1)
    return keys


def merge_knots(curve_indices: IntArray, knots: FloatArray, curve_count: int) -> IntArray:
    """Return the permutation that sorts a few sorted runs by `curve_indices`, then by `knots`."""
    return np.argsort(_pack_sort_keys(curve_indices, knots, curve_count), kind="stable")


@dataclass(frozen=True)
class PiecewiseLinearCurves:
    """Piecewise linear functions on [0, 1], constant outside their first and last knots."""

    sizes: IntArray  # (curves,): the number of knots, which may be 0
    knots: FloatArray  # (knots,), by curve, and ascending within each curve
    values: FloatArray  # (knots,)

    def evaluate_weighted_sums(
        self,
        weights: FloatArray,
        curve_pools: IntArray,
        query_pools: IntArray,
        percentile: FloatArray,
    ) -> FloatArray:
        """Evaluate sum(weights[c] * f_c(p)) over the curves c of each query's pool.

        With knots k_j and slope changes d_j, f(p) = f(0) + sum_j d_j * max(p - k_j, 0). One sort
        and two cumulative sums therefore give every pool's sum exactly, in O(n log n) for n knots.

        `weights` and the ascending `curve_pools` have shape (curves,). `query_pools`, `percentile`
        and the result have shape (queries,).
        """
        pool_count = int(curve_pools[-1]) + 1
        curves = np.flatnonzero(self.sizes)
        sizes, pools = self.sizes[curves], curve_pools[curves]
        starts = get_segment_starts(sizes)
        intercepts = sum_by_segment(pools, self.values[starts] * weights[curves], pool_count)

        # Normalise each pool by its magnitude, so that its rounding error in the shared cumulative
        # sum is negligible for the next pool.
        magnitudes = np.abs(self.values[starts]) + np.abs(self.values[starts + sizes - 1])
        scale = sum_by_segment(pools, magnitudes * weights[curves], pool_count)
        scale[scale == 0] = 1.0
        width = np.diff(self.knots)
        width[starts[1:] - 1] = np.inf
        width[width <= _MIN_KNOT_DISTANCE] = np.inf
        slope = np.zeros(len(self.knots) + 1)
        np.divide(np.diff(self.values), width, out=slope[1:-1])
        slope[:-1] *= np.repeat(weights[curves] / scale[pools], sizes)

        # Add a knot at 0 to each pool, so that every query has a knot at or before it.
        knots, slope_change = np.zeros((2, pool_count + len(self.knots)))
        knots[pool_count:] = self.knots
        np.subtract(slope[1:], slope[:-1], out=slope_change[pool_count:])
        knot_pools = np.repeat(
            np.r_[:pool_count, pools], np.r_[np.ones(pool_count, np.intp), sizes]
        )
        order = argsort_within_segments(knot_pools, knots, pool_count)
        pool_sizes = 1 + np.bincount(pools, sizes, pool_count).astype(np.intp)
        knots, slope = knots.take(order), cumsum_by_segment(slope_change.take(order), pool_sizes)
        increments = np.zeros(len(knots))
        np.multiply(slope[:-1], np.diff(knots), out=increments[1:])
        increments[get_segment_starts(pool_sizes)] = 0.0
        knot_sums = cumsum_by_segment(increments, pool_sizes)

        keys = _pack_sort_keys(get_segment_indices(pool_sizes), knots, pool_count)
        query_keys = _pack_sort_keys(query_pools, percentile, pool_count)
        left_knots = np.searchsorted(keys, query_keys, side="right")
        left_knots -= 1
        total = percentile - knots.take(left_knots)
        total *= slope.take(left_knots)
        total += knot_sums.take(left_knots)
        total *= scale.take(query_pools)
        total += intercepts.take(query_pools)
        return total
