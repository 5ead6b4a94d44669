"""Ordinary least squares of log pay on category, factors and group, from cross products.

The columns are the factors' columns, then one dummy for each group. Each is centred within its
category, which replaces the category dummies. The responses are log basic and log total pay.
"""

from dataclasses import dataclass

import numpy as np

from evenhand.core.segments import BoolArray, FloatArray, divide_safely

# The indices of the responses.
BASIC, TOTAL = 0, 1
RESPONSE_COUNT = 2

# An eigenvalue of the factors' correlation matrix below this value indicates collinearity.
_COLLINEARITY_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Regression:
    """A least squares solution. The factors take whatever is collinear with the groups."""

    coefficients: FloatArray  # (columns, responses)
    inverse_products: FloatArray  # (columns, columns): a generalised inverse of X'X
    residual_variance: FloatArray  # (responses,); NaN without residual degrees of freedom
    degrees_of_freedom: int
    factor_rank: int
    factor_column_count: int
    is_gap_identified: bool  # whether the coefficient of B less that of A is estimable
    # For each response, then each factor column: B - A in its regression on group and category.
    within_gaps: FloatArray
    is_varying: BoolArray  # (columns,): False for a column that is constant in every category

    @property
    def group_coefficients(self) -> FloatArray:
        """Shape (groups, responses). Only differences between groups have a meaning."""
        return self.coefficients[self.factor_column_count :]


def fit_regression(within: FloatArray, group_count: int, within_df: int) -> Regression:
    """Fit from the centred cross products `within` of the responses, factors and groups.

    `within_df` is the number of rows less the number of non-empty categories.
    """
    responses, groups = slice(RESPONSE_COUNT), slice(-group_count, None)
    factors = slice(RESPONSE_COUNT, -group_count)
    squares = within.diagonal()
    group_tolerance = 100 * _COLLINEARITY_TOLERANCE

    # Frisch-Waugh-Lovell theorem: residualise pay and the groups on the factors, then regress.
    factor_inverse, factor_rank = _invert_products(
        within[factors, factors], squares[factors], _COLLINEARITY_TOLERANCE
    )
    slopes = factor_inverse @ within[factors]
    residual = within - within[:, factors] @ slopes
    group_inverse, group_rank = _invert_products(
        residual[groups, groups], squares[groups], group_tolerance
    )
    group_coefficients = group_inverse @ residual[groups, responses]
    group_loadings = np.vstack([-slopes[:, groups], np.eye(group_count)])
    coefficients = group_loadings @ group_coefficients
    coefficients[:-group_count] += slopes[:, responses]
    inverse_products = group_loadings @ group_inverse @ group_loadings.T
    inverse_products[:-group_count, :-group_count] += factor_inverse

    degrees_of_freedom = within_df - factor_rank - group_rank
    residual_squares = residual.diagonal()[responses] - np.sum(
        group_coefficients * residual[groups, responses], axis=0
    )
    contrast = np.r_[-1.0, 1.0, np.zeros(group_count - 2)]
    unadjusted_inverse, _ = _invert_products(
        within[groups, groups], squares[groups], group_tolerance
    )
    projected_contrast = residual[groups, groups] @ group_inverse @ contrast
    return Regression(
        coefficients=coefficients,
        inverse_products=inverse_products,
        residual_variance=np.maximum(residual_squares, 0.0) / (degrees_of_freedom or np.nan),
        degrees_of_freedom=degrees_of_freedom,
        factor_rank=factor_rank,
        factor_column_count=len(slopes),
        is_gap_identified=bool(np.abs(projected_contrast - contrast).max() < 1e-5),
        within_gaps=contrast @ unadjusted_inverse @ within[groups, :-group_count],
        is_varying=squares[RESPONSE_COUNT:] > 0,
    )


def _invert_products(
    products: FloatArray, squares: FloatArray, tolerance: float
) -> tuple[FloatArray, int]:
    """Return a generalised inverse and the rank, with each column scaled by sqrt(`squares`)."""
    scale = divide_safely(np.ones(1), np.sqrt(np.maximum(squares, 0.0)), 0.0)[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(products * scale * scale.T)
    is_retained = eigenvalues > tolerance
    eigenvectors = eigenvectors[:, is_retained] * scale
    return eigenvectors / eigenvalues[is_retained] @ eigenvectors.T, int(is_retained.sum())
