"""Merging, searching and linear interpolation in many sorted segments at once."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import numpy as np

from evenhand.core.segments import FloatArray, IntArray, argsort_by_segment

type Side = Literal["left", "right"]
# Returns the knots at some indices. A search for few queries then computes only those it probes.
type KnotGetter = Callable[[IntArray | slice], FloatArray]

# The temporary arrays of a block of this many elements fit the processor's cache.
BLOCK_SIZE = 1 << 15
# A linear scan pays for every knot, so fewer queries than these bounds use a tree search.
_MIN_SCAN_QUERIES, _MAX_KNOTS_PER_SCAN_QUERY = 64, 40
# A tree search for few queries probes up to this many knots per step, to save NumPy calls.
_PROBES_PER_STEP = 512
# Quantile functions with this many queries for each knot are tabulated, in buckets of that many.
_QUERIES_PER_BUCKET = 16


def iterate_blocks(size: int, block_size: int = BLOCK_SIZE) -> Iterator[slice]:
    """Yield consecutive slices that cover `[0, size)`."""
    return (slice(start, start + block_size) for start in range(0, size, block_size))


def repeat_indices(indices: IntArray, sizes: IntArray) -> IntArray:
    """Return `indices.repeat(sizes)` in the narrowest type, which saves memory traffic."""
    repeated: IntArray = indices.astype(np.min_scalar_type(indices.max(initial=0))).repeat(sizes)
    return repeated


def argsort_runs(values: FloatArray, run_sizes: IntArray, run_segments: IntArray) -> IntArray:
    """Return the permutation that sorts by segment, then by `values`, which are sorted runs.

    NumPy's stable sort detects the runs and only merges them.
    """
    order = values.argsort(kind="stable")
    if not run_segments.any():
        return order
    segment_indices = repeat_indices(run_segments, run_sizes).take(order)
    return order.take(argsort_by_segment(segment_indices, int(run_segments.max()) + 1))


def find_knots(
    get_knots: KnotGetter,
    sizes: IntArray,
    segment_indices: IntArray,
    queries: FloatArray,
    skipped_count: int = 0,
) -> IntArray:
    """Return the index of the last knot ≤ each query.

    The knots form sorted segments of `sizes`, and query i searches segment `segment_indices[i]`
    without its last `skipped_count` knots. If no knot qualifies, the result is the segment's first.
    """
    stops = sizes.cumsum()
    starts, last_indices = stops - sizes, stops - 1 - skipped_count
    if not _prefers_scan(len(queries), int(stops[-1])):
        bounds = starts.take(segment_indices), last_indices.take(segment_indices)
        return _search_tree(get_knots, *bounds, queries)
    # With an offset for each segment, all knots ascend, and `np.interp` finds sorted queries in
    # linear time. Rounding can make an index incorrect, so each is verified.
    knots = get_knots(slice(None))
    offsets = np.arange(len(sizes)) * (2 * (knots[stops - 1].max() - knots[starts].min()) + 1)
    keys = offsets.repeat(sizes)
    keys += knots
    positions = np.arange(len(knots), dtype=np.float64)
    indices, is_correct = np.empty(len(queries), np.intp), np.empty(len(queries), bool)
    for block in iterate_blocks(len(queries)):
        segments, values = segment_indices[block], queries[block]
        if segments.min() == segments.max():
            segments = segments[:1]  # Broadcasting saves three lookups for each query.
        found = np.interp(values + offsets.take(segments), keys, positions)
        guesses = np.maximum(found.astype(np.intp), starts.take(segments))
        np.minimum(guesses, last_indices.take(segments), out=indices[block])
        lower, upper = knots.take(indices[block]), knots.take(indices[block] + 1, mode="clip")
        is_correct[block] = (lower <= values) & (values < upper)
    retried = np.flatnonzero(~is_correct)
    bounds = starts.take(segment_indices[retried]), last_indices.take(segment_indices[retried])
    indices[retried] = _search_tree(knots.__getitem__, *bounds, queries[retried])
    return indices


def _prefers_scan(query_count: int, knot_count: int) -> bool:
    return query_count >= max(_MIN_SCAN_QUERIES, knot_count // _MAX_KNOTS_PER_SCAN_QUERY)


def _search_tree(
    get_knots: KnotGetter, indices: IntArray, last_indices: IntArray, queries: FloatArray
) -> IntArray:
    """Advance each of `indices`, in place, over the qualifying knots up to `last_indices`."""
    remaining_count = int((last_indices - indices).max(initial=0))
    while remaining_count:
        probe_count = min(max(_PROBES_PER_STEP // len(queries), 1), remaining_count)
        step = remaining_count // (probe_count + 1) + 1
        probes = indices + step * np.arange(1, probe_count + 1)[:, None]
        qualifies = get_knots(np.minimum(probes, last_indices)) <= queries
        indices += step * (qualifies & (probes <= last_indices)).sum(axis=0)
        remaining_count = step - 1
    return indices


def interpolate_monotone(
    get_knot_x: KnotGetter,
    knot_y: FloatArray,
    sizes: IntArray,
    segment_indices: IntArray,
    queries: FloatArray,
) -> FloatArray:
    """Evaluate non-decreasing piecewise linear functions, one for each segment of knots.

    Between adjacent knots, y = y0 + (x − x0) / (x1 − x0) · (y1 − y0). Outside the knots, y is
    constant. Unlike with `np.interp`, a repeated x is a discontinuity, at which the right limit
    applies, and the result is monotone in `queries` despite rounding.
    """
    if _prefers_scan(len(queries), len(knot_y)):
        get_knot_x = get_knot_x(slice(None)).__getitem__
    intervals = find_knots(get_knot_x, sizes, segment_indices, queries, skipped_count=1)
    return interpolate_intervals(get_knot_x, knot_y, intervals, queries, "right")


def interpolate_quantiles(
    get_knot_x: KnotGetter,
    knot_y: FloatArray,
    sizes: IntArray,
    segment_indices: IntArray,
    percentiles: FloatArray,
) -> FloatArray:
    """Return `interpolate_monotone` at `percentiles` in [0, 1], faster for heavily tied samples.

    Their quantile functions are mostly constant. A query needs no search if its function has the
    same value at both ends of its bucket.
    """
    interpolate = partial(interpolate_monotone, get_knot_x, knot_y, sizes)
    if len(percentiles) < _QUERIES_PER_BUCKET * len(knot_y):
        return interpolate(segment_indices, percentiles)
    # A power of two makes the bounds of the buckets exact.
    bucket_count = 1 << (len(percentiles) // (_QUERIES_PER_BUCKET * len(sizes))).bit_length() - 1
    segments, bounds = np.divmod(np.arange(len(sizes) * (bucket_count + 1)), bucket_count + 1)
    table = interpolate(segments, bounds / bucket_count)
    table[:-1][table[:-1] != table[1:]] = np.nan
    result = np.empty(len(percentiles))
    for block in iterate_blocks(len(percentiles)):
        buckets = (percentiles[block] * bucket_count).astype(np.intp)
        buckets += segment_indices[block] * np.intp(bucket_count + 1)
        result[block] = table.take(buckets)
    searched = np.flatnonzero(np.isnan(result))
    result[searched] = interpolate(segment_indices.take(searched), percentiles.take(searched))
    return result


def interpolate_intervals(
    get_knot_x: KnotGetter, knot_y: FloatArray, intervals: IntArray, queries: FloatArray, side: Side
) -> FloatArray:
    """Interpolate query i between knot `intervals[i]` and the next, with the limit of `side`."""
    result = np.empty(len(queries))
    for block in iterate_blocks(len(queries)):
        lower, upper = intervals[block], intervals[block] + 1
        x0, y0, y1 = get_knot_x(lower), knot_y.take(lower), knot_y.take(upper)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            fractions = (queries[block] - x0) / (get_knot_x(upper) - x0)
        # At a discontinuity the fraction is 0 / 0.
        fractions[np.isnan(fractions)] = side == "right"
        np.minimum(y0 + fractions.clip(0.0, 1.0) * (y1 - y0), y1, out=result[block])
    return result
