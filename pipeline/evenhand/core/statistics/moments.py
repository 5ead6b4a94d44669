"""Means and sums of squares of groups A and B in each category."""

from dataclasses import dataclass

import numpy as np

from evenhand.core.payroll import FULL_TIME_TOLERANCE, Payroll
from evenhand.core.segments import FloatArray, IntArray, divide_safely, sum_by_segment


@dataclass(frozen=True)
class Moments:
    """The moments of one value per row, such as log pay. Fields have shape (2, categories)."""

    sizes: IntArray
    means: FloatArray  # 0 for an empty cell
    sum_of_squares: FloatArray  # of the deviations from the cell's mean

    @classmethod
    def from_payroll(cls, payroll: Payroll, values: FloatArray) -> Moments:
        means, sum_of_squares = compute_cell_moments(payroll, values)
        return cls(payroll.sizes[:2], means[:2], sum_of_squares[:2])

    @property
    def gap(self) -> FloatArray:
        """mean B - mean A, shape (categories,); 0 if a group is empty or within the tolerance."""
        gap: FloatArray = self.means[1] - self.means[0]
        gap[~self.sizes.all(axis=0) | (np.abs(gap) <= FULL_TIME_TOLERANCE)] = 0.0
        return gap

    @property
    def degrees_of_freedom(self) -> IntArray:
        """The degrees of freedom of the pooled variance: (n_A - 1) + (n_B - 1), each at least 0."""
        degrees_of_freedom: IntArray = np.maximum(self.sizes - 1, 0).sum(axis=0)
        return degrees_of_freedom

    @property
    def information(self) -> FloatArray:
        """1 / (1 / n_A + 1 / n_B): the variance of one row divided by the variance of `gap`."""
        return divide_safely(self.sizes.prod(axis=0), self.sizes.sum(axis=0), 0.0)


def compute_cell_moments(payroll: Payroll, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the means and the sums of squared deviations, each of shape (groups, categories)."""
    return compute_indexed_moments(payroll.cell, payroll.sizes, values)


def compute_indexed_moments(
    cell: IntArray, sizes: IntArray, values: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `compute_cell_moments`, given each value's flat index `cell` into `sizes`."""
    means = _compute_indexed_means(cell, sizes, values)
    deviations = means.take(cell)
    deviations -= values
    deviations *= deviations
    sum_of_squares = sum_by_segment(cell, deviations, sizes.size).reshape(sizes.shape)
    is_rounding_error = sum_of_squares <= sizes * FULL_TIME_TOLERANCE**2
    sum_of_squares[is_rounding_error] = 0.0
    return means, sum_of_squares


def compute_cell_means(payroll: Payroll, values: FloatArray) -> FloatArray:
    """Return the means of `values`, shape (groups, categories), with 0 for an empty cell."""
    return _compute_indexed_means(payroll.cell, payroll.sizes, values)


def _compute_indexed_means(cell: IntArray, sizes: IntArray, values: FloatArray) -> FloatArray:
    return sum_by_segment(cell, values, sizes.size).reshape(sizes.shape) / np.maximum(sizes, 1)
