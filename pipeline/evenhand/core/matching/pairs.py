"""Match the rows of groups A and B within each category, by minimum distance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.core.matching import univariate
from evenhand.core.payroll import Payroll
from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_within_segments,
    divide_safely,
    get_segment_indices,
    get_segment_offsets,
    get_segment_starts,
)


@dataclass(frozen=True)
class Pairs:
    """Matched values of `Payroll.row`, shape (pairs,), sorted by category, pay of a, pay of b."""

    a: IntArray  # in group 0
    b: IntArray  # in group 1
    distance: FloatArray


def match_within_categories(payroll: Payroll, on: FloatArray | None, replace: bool) -> Pairs:
    """Match groups 0 and 1 within each category, by percentile or by the columns of `on`.

    `on` has shape (rows, columns) and is indexed by `payroll.row`; a row with a NaN is unmatched.
    Its distance is Euclidean, with each column divided by its standard deviation over the
    category's complete rows of both groups. Without `replace`, the matching is one-to-one and
    minimises the total distance. With it, each row gets its nearest neighbour, and a mutual pair
    appears once.
    """
    points = payroll.points.percentile[:, None] if on is None else on[payroll.row]
    rows, sizes = _select_candidates(payroll, np.isfinite(points).all(axis=1))
    if not len(rows):
        return Pairs(rows, rows, np.empty(0))
    category, is_group_b, points = (
        get_segment_indices(sizes),
        payroll.group[rows] == 1,
        points[rows],
    )

    standardized = points
    if on is not None:
        points = _scale_to_unit_range(points, sizes)
        standardized = _standardize_columns(points, sizes)
    if points.shape[1] == 1:
        # Standardising one column does not change the optimum, but its rounding breaks exact ties.
        solve_assignment, find_nearest_neighbors, coordinates = (
            univariate.solve_assignment,
            univariate.find_nearest_neighbors,
            points[:, 0],
        )
    else:
        from evenhand.core.matching import multivariate  # SciPy is slow to import

        solve_assignment, find_nearest_neighbors, coordinates = (
            multivariate.solve_assignment,
            multivariate.find_nearest_neighbors,
            standardized,
        )

    if replace:
        query_rows, neighbors = (
            np.arange(len(rows)),
            _find_counterparts(find_nearest_neighbors, category, is_group_b, coordinates),
        )
        a, b = (
            np.where(is_group_b, neighbors, query_rows),
            np.where(is_group_b, query_rows, neighbors),
        )
        is_unique = ~is_group_b | (neighbors[neighbors] != query_rows)
        a, b = a[is_unique], b[is_unique]
    else:
        a, b = solve_assignment(category, is_group_b, coordinates)
    order = np.argsort(rows[a] * len(payroll.row) + rows[b])
    a, b = a[order], b[order]
    distance = np.linalg.norm(standardized[a] - standardized[b], axis=1)
    return Pairs(payroll.row[rows[a]], payroll.row[rows[b]], distance)


def _select_candidates(payroll: Payroll, is_complete: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the complete rows of the categories with both groups, and those categories' sizes.

    The order within a category breaks ties. Pay order would always select the lowest paid of
    equidistant rows and bias the pairs' gap. The order is therefore that of a hash of pay, which is
    independent of the input order and of other categories.
    """
    category_count = payroll.category_count
    sizes = np.bincount(payroll.cell[is_complete], minlength=2 * category_count)[
        : 2 * category_count
    ].reshape(2, category_count)
    has_both_groups = sizes.all(axis=0)
    rows = np.flatnonzero(is_complete & (payroll.group < 2) & has_both_groups[payroll.category])
    pay_hash = payroll.pay[rows].view(np.uint64)
    for _ in range(3):
        pay_hash = (pay_hash ^ (pay_hash >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    order = argsort_within_segments(
        payroll.category[rows], pay_hash.astype(np.float64), category_count
    )
    return rows[order], sizes.sum(axis=0)[has_both_groups]


def _scale_to_unit_range(points: FloatArray, sizes: IntArray) -> FloatArray:
    """Map each category's columns into [0, 1]. A power-of-two scale preserves exact ties."""
    starts = get_segment_starts(sizes)
    points = points - np.repeat(np.minimum.reduceat(points, starts), sizes, axis=0)
    _, exponent = np.frexp(np.maximum.reduceat(points, starts))
    return np.ldexp(points, -np.repeat(exponent, sizes, axis=0))


def _standardize_columns(points: FloatArray, sizes: IntArray) -> FloatArray:
    """Divide each category's columns by their standard deviations. A constant column gives 0."""

    def compute_category_means(values: FloatArray) -> FloatArray:
        return np.repeat(
            np.add.reduceat(values, get_segment_starts(sizes)) / sizes[:, None], sizes, axis=0
        )

    return divide_safely(
        points,
        np.sqrt(compute_category_means((points - compute_category_means(points)) ** 2)),
        default=0.0,
    )


def _find_counterparts(
    find_nearest_neighbors: Callable[[IntArray, BoolArray, FloatArray], IntArray],
    category: IntArray,
    is_group_b: BoolArray,
    coordinates: FloatArray,
) -> IntArray:
    """Return each row's nearest neighbour, cycling round-robin over rows with equal coordinates."""
    cell, cell_count = 2 * category + is_group_b, 2 * int(category[-1]) + 2
    order, columns = np.arange(len(cell)), np.atleast_2d(coordinates.T)
    for column in columns:
        order = order[argsort_within_segments(cell[order], column[order], cell_count)]
    differs = np.diff(columns[:, order]).any(axis=0) | (np.diff(cell[order]) != 0)
    tie_starts = np.flatnonzero(np.r_[True, differs])
    sizes = np.diff(tie_starts, append=len(order))
    # Search with one representative per set of tied rows, in the original tie-breaking order.
    tie_order = np.argsort(order[tie_starts])
    representatives = order[tie_starts[tie_order]]
    nearest_ties = np.empty_like(tie_order)
    nearest_ties[tie_order] = tie_order[
        find_nearest_neighbors(
            category[representatives], is_group_b[representatives], coordinates[representatives]
        )
    ]
    nearest_ties = np.repeat(nearest_ties, sizes)
    result = np.empty_like(order)
    result[order] = order[
        tie_starts[nearest_ties] + get_segment_offsets(sizes) % sizes[nearest_ties]
    ]
    return result
