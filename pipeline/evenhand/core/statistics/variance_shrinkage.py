"""Estimate the sampling variance of each category's gap when most categories are small."""

import numpy as np
from scipy import special

from evenhand.core.segments import FloatArray, divide_safely

# The approximate upper limit of the prior degrees of freedom, reached when all variances are equal.
_MAX_PRIOR_DF = 50.0

# The lower bound of the limit in `limit_z_scores`, which applies to the smallest categories.
_MIN_Z_SCORE_LIMIT = 3.0


def compute_moderated_variance(
    sum_of_squares: FloatArray, degrees_of_freedom: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the moderated variances and their degrees of freedom, each of shape (categories,).

    variance = (sum_of_squares + d0 * s0^2) / (degrees_of_freedom + d0). The scaled inverse
    chi-square prior (d0, s0^2) is fitted to the mean and variance of the log sample variances.

    Source: Smyth (2004), "Linear models and empirical Bayes methods for assessing differential
    expression in microarray experiments".
    """
    has_variance = sum_of_squares > 0
    if np.count_nonzero(has_variance) < 2:
        return divide_safely(sum_of_squares, degrees_of_freedom, 0.0), degrees_of_freedom
    half_df = degrees_of_freedom[has_variance] / 2
    log_variances = np.log(sum_of_squares[has_variance] / 2) - special.digamma(half_df)
    sampling_variance = _approximate_trigamma(half_df)
    weight = 1 / (1 + sampling_variance)
    weight /= weight.sum()
    # A long dot product would start BLAS threads, which then spin on the cores of other tasks.
    mean_log_variance = (weight * log_variances).sum()
    squared_deviations = (
        (log_variances - mean_log_variance) ** 2 * len(log_variances) / (len(log_variances) - 1)
    )
    excess_variance = (weight * (squared_deviations - sampling_variance)).sum()
    excess_variance = max(excess_variance, 2 / _MAX_PRIOR_DF)
    # Twice the inverse of the trigamma function, from its first two terms.
    prior_df = min((1 + np.sqrt(1 + 2 * excess_variance)) / excess_variance, len(log_variances) - 1)
    prior_sum_of_squares = 2 * np.exp(mean_log_variance + special.digamma(prior_df / 2))
    return (sum_of_squares + prior_sum_of_squares) / (
        degrees_of_freedom + prior_df
    ), degrees_of_freedom + prior_df


def compute_normal_equivalent_variance(
    estimate: FloatArray, variance: FloatArray, degrees_of_freedom: FloatArray
) -> FloatArray:
    """Return v such that estimate / sqrt(v) is the normal score of t = estimate / sqrt(variance).

    With d degrees of freedom, z = (8d + 1) / (8d + 3) * sqrt(d * log(1 + t^2 / d)). All arrays have
    shape (categories,). Source: Wallace (1959), "Bounds on normal approximations to Student's and
    the chi-square distributions".
    """
    t_squared_per_df = estimate**2 / (variance * degrees_of_freedom)
    inflation = (
        divide_safely(t_squared_per_df, np.log1p(t_squared_per_df), 1.0)
        * ((8 * degrees_of_freedom + 3) / (8 * degrees_of_freedom + 1)) ** 2
    )
    return variance * inflation


def limit_z_scores(
    gap: FloatArray, variance: FloatArray, size: FloatArray, other_size: FloatArray
) -> FloatArray:
    """Return `variance`, increased where the z-score of `gap` exceeds its limit.

    No permutation p-value is below 1 / C(size + other_size, size), however large the gap. The limit
    is the two-sided normal score of that probability, and at least `_MIN_Z_SCORE_LIMIT`. All arrays
    have shape (categories,).
    """
    extreme = np.flatnonzero(gap**2 > _MIN_Z_SCORE_LIMIT**2 * variance)
    size, other_size, variance = size[extreme], other_size[extreme], variance.copy()
    log_probability = np.log(size + other_size + 1) + special.betaln(size + 1, other_size + 1)
    z_score = np.maximum(-special.ndtri_exp(log_probability - np.log(2)), _MIN_Z_SCORE_LIMIT)
    variance[extreme] = np.maximum(variance[extreme], (gap[extreme] / z_score) ** 2)
    return variance


def _approximate_trigamma(x: FloatArray) -> FloatArray:
    """Approximate trigamma(x) within 0.1% for x >= 0.5. It is faster than SciPy's `polygamma`."""
    reciprocal = 1 / (x + 1)
    return 1 / x**2 + reciprocal * (1 + reciprocal * (0.5 + reciprocal / 6))
