"""Vectorised operations on segments: variable-length groups stored in one flat array."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.intp]
type CodeArray = NDArray[np.int8]
type BoolArray = NDArray[np.bool_]

# Below this length, packing sort keys takes longer than it saves.
_MIN_PACKED_LENGTH = 1_500
# With fewer bits for the value, too many packed keys would be equal.
_MIN_VALUE_BITS = 24


def get_segment_starts(sizes: IntArray) -> IntArray:
    """Return the index of each segment's first element, shape (segments,)."""
    return np.cumsum(sizes) - sizes


def get_segment_indices(sizes: IntArray) -> IntArray:
    """Return the segment index of each element, shape (sum(sizes),)."""
    return np.repeat(np.arange(len(sizes)), sizes)


def get_segment_offsets(sizes: IntArray) -> IntArray:
    """Return each element's zero-based offset within its segment, shape (sum(sizes),)."""
    return np.arange(sizes.sum()) - np.repeat(get_segment_starts(sizes), sizes)


def sum_by_segment(segment_indices: IntArray, values: FloatArray, segment_count: int) -> FloatArray:
    """Return the sum of `values` per segment, shape (segment_count,). The input may be unsorted."""
    return np.bincount(segment_indices, values, segment_count).astype(np.float64, copy=False)


def argsort_by_segment(segment_indices: IntArray | CodeArray, segment_count: int) -> IntArray:
    """Return the stable permutation that sorts `segment_indices`, all in [0, segment_count)."""
    if segment_count == 2:
        is_first = segment_indices == 0
        return np.concatenate([np.flatnonzero(is_first), np.flatnonzero(~is_first)])
    # NumPy sorts 8 and 16 bit integers by radix, several times faster than wider ones.
    if segment_count <= 1 << 16:
        return np.argsort(
            segment_indices.astype(np.min_scalar_type(max(segment_count - 1, 0))), kind="stable"
        )
    shift = len(segment_indices).bit_length()
    sort_keys = (segment_indices.astype(np.intp) << shift) | np.arange(len(segment_indices))
    sort_keys.sort()
    return sort_keys & ((1 << shift) - 1)


def argsort_within_segments(
    segment_indices: IntArray, values: FloatArray, segment_count: int
) -> IntArray:
    """Return the stable permutation that sorts by `segment_indices`, then by `values`."""
    index_bits = len(values).bit_length()
    value_bits = 62 - index_bits - segment_count.bit_length()
    if len(values) < _MIN_PACKED_LENGTH or value_bits < _MIN_VALUE_BITS:
        return _argsort_in_two_passes(segment_indices, values, segment_count)
    minimum = float(values.min())
    if not 1e-200 < (value_range := float(values.max()) - minimum) < 1e200:
        return _argsort_in_two_passes(segment_indices, values, segment_count)

    # `sort` is three times as fast as `argsort`, so each key packs the segment, the value in
    # fixed point, and the element's index.
    scaled = np.subtract(values, minimum, dtype=np.float64)
    scaled *= (1 << value_bits) / value_range
    sort_keys = scaled.astype(np.intp)
    sort_keys |= segment_indices.astype(np.intp, copy=False) << (value_bits + 1)
    sort_keys <<= index_bits
    sort_keys |= np.arange(len(values))
    sort_keys.sort()
    order = sort_keys & ((1 << index_bits) - 1)

    # Values that are equal in fixed point are in index order. Sort the runs where that is wrong.
    sort_keys >>= index_bits
    sorted_values = values.take(order)
    is_inverted = (sorted_values[1:] < sorted_values[:-1]) & (sort_keys[1:] == sort_keys[:-1])
    if is_inverted.any():
        run_keys = np.unique(sort_keys[1:][is_inverted])
        starts = np.searchsorted(sort_keys, run_keys)
        sizes = np.searchsorted(sort_keys, run_keys, side="right") - starts
        positions = np.repeat(starts, sizes) + get_segment_offsets(sizes)
        order[positions] = order[positions][
            _argsort_in_two_passes(get_segment_indices(sizes), sorted_values[positions], len(sizes))
        ]
    return order


def _argsort_in_two_passes(
    segment_indices: IntArray, values: FloatArray, segment_count: int
) -> IntArray:
    value_order = np.argsort(values, kind="stable")
    return value_order[argsort_by_segment(segment_indices[value_order], segment_count)]


def cumsum_by_segment(values: FloatArray, sizes: IntArray) -> FloatArray:
    """Return cumulative sums that restart at each segment, none empty. Overwrites `values`."""
    starts = get_segment_starts(sizes)
    first_values = values[starts]
    # Subtracting each segment's total bounds the cumulative sum and its rounding error.
    values[starts[1:]] -= np.add.reduceat(values, starts)[:-1]
    sums = np.cumsum(values)
    sums -= np.repeat(sums[starts] - first_values, sizes)
    return sums


def divide_safely(
    numerator: NDArray[np.number], denominator: NDArray[np.number], default: float = np.nan
) -> FloatArray:
    """Return `numerator / denominator`, broadcast, with `default` where `denominator` is 0."""
    result = np.full(np.broadcast(numerator, denominator).shape, default)
    np.divide(numerator, denominator, out=result, where=denominator != 0)
    return result
