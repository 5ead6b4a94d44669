"""Matching on one coordinate in [0, 1], vectorised over categories, in O(n log n).

Inputs have shape (rows,) and are sorted by category. Every category must contain both groups.
Results are row indices, and ties resolve to the lower index.
"""

import numpy as np

from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_by_segment,
    argsort_within_segments,
    get_segment_indices,
    get_segment_starts,
)

# Integer sums are exact, so rounding error in one category cannot break a tie in the next.
_FIXED_POINT_SCALE = float(1 << 60)


def solve_assignment(
    category: IntArray, is_group_b: BoolArray, points: FloatArray
) -> tuple[IntArray, IntArray]:
    """Return the row indices (a, b) of the one-to-one matching of minimum total distance."""
    order = _argsort_within_categories(category, points)
    matched = np.delete(
        order, _find_unmatched_rows(category, is_group_b[order], points[order], order)
    )
    # In one dimension, matching two equal-sized sets in sorted order is optimal.
    return matched[~is_group_b[matched]], matched[is_group_b[matched]]


def find_nearest_neighbors(
    category: IntArray, is_group_b: BoolArray, points: FloatArray
) -> IntArray:
    """Return the index of each row's nearest neighbour in the other group."""
    order = _argsort_within_categories(category, points)
    is_group_b, points = is_group_b[order], points[order]
    # A row's two candidates are adjacent to the run of same-group rows that contains it.
    run_starts = np.flatnonzero(np.r_[True, is_group_b[1:] != is_group_b[:-1]])
    sizes = np.diff(run_starts, append=len(order))
    candidates = np.repeat([run_starts - 1, run_starts + sizes], sizes, axis=1)
    exists = np.r_[category, -1][candidates] == category
    candidates %= len(order)
    left_distance, right_distance = np.where(exists, np.abs(points[candidates] - points), np.inf)
    left, right = order[candidates]
    result = np.empty_like(order)
    is_left_nearest = (left_distance < right_distance) | (
        (left_distance == right_distance) & (left < right)
    )
    result[order] = np.where(is_left_nearest, left, right)
    return result


def _argsort_within_categories(category: IntArray, points: FloatArray) -> IntArray:
    return argsort_within_segments(category, points, int(category[-1]) + 1)


def _find_unmatched_rows(
    category: IntArray, is_group_b: BoolArray, points: FloatArray, precedence: IntArray
) -> IntArray:
    """Return the sorted positions in each category's larger group that an optimal matching omits.

    Define a walk over the sorted rows, with step +1 for the larger group and -1 for the smaller.
    The steps between heights k - 1 and k form a chain of alternating groups, and the minimum cost
    is the sum of the chains' minimum costs. Each chain from height 1 to the final height has one
    extra row. The rows before it are matched from the left and those after it from the right, so
    one cumulative sum gives the cost of every choice. Ties resolve to the lowest `precedence`.
    """
    sizes = np.bincount(category)
    starts = get_segment_starts(sizes)
    step = np.where(is_group_b, 1, -1)
    size_difference = np.add.reduceat(step, starts)
    step *= np.where(size_difference < 0, -1, 1)[category]
    unmatched_counts = np.abs(size_difference)
    if not unmatched_counts.any():
        return np.empty(0, dtype=np.intp)

    # Each walk continues from the previous one's height, so heights index all categories' chains.
    chain = np.cumsum(step) - (step > 0)
    chain_index_ends = np.cumsum(unmatched_counts)
    members = np.flatnonzero(
        (chain >= (chain_index_ends - unmatched_counts)[category])
        & (chain < chain_index_ends[category])
    )
    members = members[argsort_by_segment(chain[members], int(chain_index_ends[-1]))]
    chain_lengths = np.bincount(chain[members])
    chain_starts, chain, step = (
        get_segment_starts(chain_lengths),
        get_segment_indices(chain_lengths),
        step[members],
    )

    # Omitting the next candidate replaces the edge after a -1 step with the edge before it.
    fixed_points = (points[members] * _FIXED_POINT_SCALE).astype(np.intp)
    cost = np.cumsum(-step * np.diff(fixed_points, prepend=0))
    cost -= cost[chain_starts][chain]  # also cancels any integer overflow
    max_integer = np.iinfo(np.intp).max
    cost[step < 0] = max_integer
    is_minimum = cost == np.minimum.reduceat(cost, chain_starts)[chain]
    rank = np.where(is_minimum, precedence[members], max_integer)
    unmatched: IntArray = members[rank == np.minimum.reduceat(rank, chain_starts)[chain]]
    return unmatched
