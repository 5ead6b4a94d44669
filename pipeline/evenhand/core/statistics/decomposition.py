"""Decompose the gap in mean log pay into between-category, explained and unexplained parts.

The model is ordinary least squares of log pay on group, category and factors. Centring each column
within its category replaces the category dummies (the within transformation), and the resulting
cross products are additive over partitions.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from evenhand.core.payroll import Payroll
from evenhand.core.segments import (
    FloatArray,
    IntArray,
    divide_safely,
    get_segment_indices,
    get_segment_starts,
)
from evenhand.core.statistics.design import Design, build_segment_matrix
from evenhand.core.statistics.regression import (
    BASIC,
    RESPONSE_COUNT,
    Regression,
    fit_regression,
)


@dataclass(frozen=True)
class Factors:
    """The explanatory variables of the regression, indexed by `Payroll.row`."""

    numbers: FloatArray  # (rows, numeric factors); NaN if missing
    levels: IntArray  # (rows, categorical factors); -1 if missing
    level_counts: tuple[int, ...]

    def select_rows(self, rows: IntArray) -> Factors:
        numbers, levels = self.numbers.T.take(rows, axis=1), self.levels.T.take(rows, axis=1)
        return Factors(numbers.T, levels.T, self.level_counts)

    def build_design(self, origins: FloatArray) -> Design:
        """Return the factors' columns.

        They are `numbers - origins` (0 if missing), the numbers' missing indicators, and for each
        categorical factor a dummy for missing values and one for each level.
        """
        dense = np.subtract(self.numbers.T, origins[:, None], order="C")
        dense_columns = np.arange(len(origins))
        if (is_undefined := np.isnan(dense)).any():
            dense[is_undefined] = 0.0
            is_missing = np.isnan(self.numbers.T)
            incomplete = np.flatnonzero(is_missing.any(axis=1))
            dense = np.concatenate([dense, is_missing[incomplete]])
            dense_columns = np.concatenate([dense_columns, len(origins) + incomplete])
        starts = get_segment_starts(np.array(self.level_counts, dtype=np.intp) + 1)
        dummies = np.add(self.levels.T, (2 * len(origins) + starts + 1)[:, None], order="C")
        return Design(dense_columns, dense, dummies)


@dataclass(frozen=True)
class CrossProducts:
    """The sufficient statistics of the regression for a set of complete categories."""

    within: FloatArray  # of the responses, the factors and the groups, centred within categories
    origins: FloatArray  # the minimum of each numeric factor; NaN if all values are missing
    level_counts: tuple[int, ...]
    column_counts: FloatArray  # the number of non-zero entries in each factor and group column
    log_pay: FloatArray  # the sum of each group
    category_count: int  # of non-empty categories


@dataclass(frozen=True)
class Decomposition:
    """The gap B - A in log points: total = between_categories + factors + unexplained.

    If group is collinear with the categories and factors, `unexplained` is not identified. It is
    then 0, and its standard error and 95% interval (`low`, `high`) are NaN.
    """

    total: float
    between_categories: float
    factors: float
    unexplained: float
    standard_error: float
    low: float
    high: float
    regression: Regression = field(repr=False, compare=False)
    origins: FloatArray = field(repr=False, compare=False)
    level_counts: tuple[int, ...] = field(repr=False, compare=False)
    column_counts: FloatArray = field(repr=False, compare=False)

    @property
    def factor_count(self) -> int:
        return len(self.origins) + len(self.level_counts)

    @property
    def column_factors(self) -> IntArray:
        """The factor index of each factor column. The numeric factors come first."""
        numeric = np.arange(len(self.origins))
        categorical = get_segment_indices(np.array(self.level_counts, dtype=np.intp) + 1)
        return np.concatenate([numeric, numeric, len(numeric) + categorical])

    def compute_explained_log_pay(self, factors: Factors, response: int = BASIC) -> FloatArray:
        """Return the factors' contribution to log pay, shape (rows,), up to a category constant."""
        design = factors.build_design(self.origins)
        return design.multiply_vector(self.regression.coefficients[:, response])


def compute_cross_products(payroll: Payroll, factors: Factors) -> CrossProducts:
    """Return the sufficient statistics of the rows of all groups."""
    factors = factors.select_rows(payroll.row)
    origins = np.fmin.reduce(factors.numbers, axis=0, initial=np.nan)
    group_start = 2 * len(origins) + sum(factors.level_counts) + len(factors.level_counts)
    column_count = group_start + payroll.group_count
    design = factors.build_design(origins).append_dummy(group_start + payroll.group.astype(np.intp))

    log_pay, total_pay = np.log(payroll.pay), payroll.total_pay
    # A negative correction can exceed basic pay. That total has no logarithm, so basic pay is used.
    log_total_pay = np.log(np.where(total_pay > 0, total_pay, payroll.pay))
    dense = np.array([payroll.center(x) for x in (log_pay, log_total_pay, *design.dense)])
    dummies = design.build_dummy_matrix(column_count)
    within = np.zeros((RESPONSE_COUNT + column_count,) * 2)
    within[RESPONSE_COUNT:, RESPONSE_COUNT:] = _compute_dummy_products(dummies, payroll)
    dense_indices = np.r_[:RESPONSE_COUNT, RESPONSE_COUNT + design.dense_columns]
    within[RESPONSE_COUNT:, dense_indices] = dummies.T @ dense.T
    within[dense_indices] = within[:, dense_indices].T
    within[np.ix_(dense_indices, dense_indices)] = dense @ dense.T
    column_counts = np.bincount(design.dummies.ravel(), minlength=column_count).astype(np.float64)
    column_counts[design.dense_columns] = np.count_nonzero(design.dense, axis=1)
    return CrossProducts(
        within,
        origins,
        factors.level_counts,
        column_counts,
        payroll.sum_by_cell(log_pay).sum(axis=1),
        int(np.count_nonzero(payroll.sizes.any(axis=0))),
    )


def merge_cross_products(parts: Iterable[CrossProducts]) -> CrossProducts:
    """Return the statistics of all `parts`, which are consumed one at a time."""

    def merge_pair(first: CrossProducts, second: CrossProducts) -> CrossProducts:
        origins = np.fmin(first.origins, second.origins)
        return CrossProducts(
            _shift_origins(origins, first) + _shift_origins(origins, second),
            origins,
            first.level_counts,
            first.column_counts + second.column_counts,
            first.log_pay + second.log_pay,
            first.category_count + second.category_count,
        )

    return reduce(merge_pair, parts)


def decompose_gap(parts: Iterable[CrossProducts]) -> Decomposition:
    """Fit the regression from `parts`, the cross products of one or more partitions."""
    merged = merge_cross_products(parts)
    column_counts, log_pay = merged.column_counts, merged.log_pay
    headcounts = column_counts[-len(log_pay) :]
    mean_a, mean_b = divide_safely(log_pay, headcounts)[:2]
    within_df = int(headcounts.sum()) - merged.category_count
    regression = fit_regression(merged.within, len(headcounts), within_df)

    within_gap = regression.within_gaps[BASIC]
    unexplained, standard_error, margin = 0.0, np.nan, np.nan
    if regression.is_gap_identified:
        contrast = np.zeros(len(column_counts))
        contrast[regression.factor_column_count :][:2] = -1, 1
        unexplained = float(contrast @ regression.coefficients[:, BASIC])
        if regression.degrees_of_freedom > 0:
            standard_error = np.sqrt(
                regression.residual_variance[BASIC]
                * contrast
                @ regression.inverse_products
                @ contrast
            )
            margin = stdtrit(regression.degrees_of_freedom, 0.975) * standard_error
    return Decomposition(
        total=float(mean_b - mean_a),
        between_categories=float(mean_b - mean_a - within_gap),
        factors=float(within_gap - unexplained),
        unexplained=unexplained,
        standard_error=float(standard_error),
        low=float(unexplained - margin),
        high=float(unexplained + margin),
        regression=regression,
        origins=merged.origins,
        level_counts=merged.level_counts,
        column_counts=column_counts,
    )


def _compute_dummy_products(dummies: csr_array, payroll: Payroll) -> FloatArray:
    """Return the cross products of `dummies`, shape (rows, columns), centred within categories."""
    ones = np.ones(len(payroll.pay))
    counts = build_segment_matrix(payroll.category, ones, payroll.category_count) @ dummies
    shares = counts.copy()
    # Division, unlike multiplication by 1 / size, cancels exactly if a category has a single level.
    shares.data /= np.repeat(payroll.sizes.sum(axis=0), np.diff(shares.indptr))
    products: FloatArray = (dummies.T @ dummies).toarray() - (counts.T @ shares).toarray()
    return products


def _shift_origins(origins: FloatArray, part: CrossProducts) -> FloatArray:
    """Return `part.within` with its numeric factors re-expressed relative to `origins`."""
    shift = np.nan_to_num(part.origins - origins)
    if not shift.any():
        return part.within
    numeric_indices = RESPONSE_COUNT + np.arange(len(origins))
    missing_indices = numeric_indices + len(origins)
    within = part.within.copy()
    within[numeric_indices] -= shift[:, None] * within[missing_indices]
    within[:, numeric_indices] -= shift * within[:, missing_indices]
    return within
