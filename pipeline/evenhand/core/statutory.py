"""The figures of Articles 9 and 10 of Directive (EU) 2023/970. Groups 0 and 1 are A and B.

Each figure is computed for every *entity* at once. `entity` holds its index for each row.
"""

import numpy as np

from evenhand.core.normalization import WEEKS_PER_YEAR
from evenhand.core.order_statistics import OrderStatistics
from evenhand.core.segments import BoolArray, CodeArray, FloatArray, IntArray, divide_safely

BAND_COUNT = 4
WEEKS_PER_PERIOD = {"year": WEEKS_PER_YEAR, "month": WEEKS_PER_YEAR / 12, "week": 1.0}


def compute_relative_gap(pay_a: FloatArray, pay_b: FloatArray) -> FloatArray:
    """Return (pay_b - pay_a) / pay_b, rounded to 12 decimals so that exactly 5% equals 0.05."""
    rounded: FloatArray = np.round(divide_safely(pay_b - pay_a, pay_b), 12) + 0.0
    return rounded


def get_boundary_ranks(sizes: IntArray) -> IntArray:
    """Return the rank of the pay at each band's upper boundary, shape (BAND_COUNT, entities)."""
    ranks: IntArray = np.minimum(_get_boundaries(sizes).astype(np.intp), sizes - 1)
    return ranks


def _get_boundaries(sizes: np.ndarray) -> FloatArray:
    boundaries: FloatArray = sizes * np.arange(1, BAND_COUNT + 1)[:, None] / BAND_COUNT
    return boundaries


def count_by_group(
    rows: BoolArray, group: CodeArray, entity: IntArray, shape: tuple[int, ...]
) -> IntArray:
    """Return the number of `rows` in each group, with `shape` (entities, groups)."""
    cell = entity[rows] * shape[1] + group[rows]
    return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)


class GapAccumulator:
    """Computes the gaps in mean and median pay from batches of ascending pay."""

    def __init__(self, counts: IntArray) -> None:
        """`counts` has the number of rows in all batches, with shape (entities, groups)."""
        self._sizes = counts[:, :2].ravel()
        self._statistics = OrderStatistics(np.array([(self._sizes - 1) // 2, self._sizes // 2]))

    def add_batch(self, pay: FloatArray, group: CodeArray, entity: IntArray) -> None:
        rows = group < 2
        self._statistics.add_batch(pay[rows], 2 * entity[rows] + group[rows])

    def compute_gaps(self) -> FloatArray:
        """Return the gaps in mean and median pay, shape (2, entities); NaN without A or B."""
        means = divide_safely(self._statistics.sums, self._sizes)
        averages = np.array([means, self._statistics.values.mean(axis=0)])
        return compute_relative_gap(averages[:, 0::2], averages[:, 1::2])


def compute_mean_and_median_gap(
    pay: FloatArray, group: CodeArray, entity: IntArray | None = None, entity_count: int = 1
) -> FloatArray:
    """Return the result of a `GapAccumulator` for one unsorted batch. `entity` defaults to 0."""
    entity = np.zeros(len(pay), dtype=np.intp) if entity is None else entity
    accumulator = GapAccumulator(count_by_group(group < 2, group, entity, (entity_count, 2)))
    order = np.argsort(pay)
    accumulator.add_batch(pay[order], group[order], entity[order])
    return accumulator.compute_gaps()


def count_around_boundaries(
    pay: FloatArray,
    group: CodeArray,
    entity: IntArray,
    group_count: int,
    boundary_pay: FloatArray,
    tolerance: float,
) -> IntArray:
    """Count the rows below each of `boundary_pay`, and those within the relative `tolerance` of it.

    `boundary_pay` has shape (BAND_COUNT, entities), and the result (2, BAND_COUNT, entities,
    groups). The results of several batches add up.
    """
    counts = np.zeros((2, *boundary_pay.shape, group_count), dtype=np.intp)
    for band, entity_pay in enumerate(boundary_pay):
        difference, margin = pay - entity_pay[entity], (tolerance * np.abs(entity_pay))[entity]
        for index, rows in enumerate((difference < -margin, np.abs(difference) <= margin)):
            counts[index, band] = count_by_group(rows, group, entity, counts.shape[2:])
    return counts


def compute_band_shares(boundary_counts: IntArray, sizes: IntArray) -> FloatArray:
    """Return each group's share of the quartile bands, shape (BAND_COUNT, entities, groups).

    `boundary_counts` comes from `count_around_boundaries`, and `sizes` has each entity's headcount.
    Rows tied at a boundary are allocated to the adjacent bands in proportion.
    """
    lower_counts, tie_counts = boundary_counts
    shortfall = _get_boundaries(sizes) - lower_counts.sum(axis=2)
    tie_fraction = divide_safely(shortfall, tie_counts.sum(axis=2))
    cumulative_counts = lower_counts + tie_counts * tie_fraction[..., None]
    return divide_safely(np.diff(cumulative_counts, axis=0, prepend=0), sizes[:, None] / BAND_COUNT)
