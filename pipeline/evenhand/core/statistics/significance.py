"""Significance tests and confidence intervals for each category's gap."""

import numpy as np
from scipy import special

from evenhand.core.payroll import FULL_TIME_TOLERANCE, Payroll
from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    argsort_within_segments,
    divide_safely,
    get_segment_starts,
)
from evenhand.core.statistics.moments import Moments, compute_cell_means

# The robust tests can only increase a p-value, so they are skipped from this value up.
_ROBUST_TEST_THRESHOLD = 0.25
_MAX_NEWTON_ITERATIONS = 30


def compute_category_tests(
    payroll: Payroll,
    coefficient_variance: FloatArray | None = None,
    df_fraction: float = 1.0,
    *,
    use_welch_df: bool = False,
    known_p_value: FloatArray | None = None,
) -> dict[str, FloatArray]:
    """Return `gap_low`, `gap_high` and `p_value` for groups 0 (A) and 1 (B), shape (categories,).

    `p_value` is from Student's two-sided t-test on log pay, increased to the robust p-value where
    that is larger. The 95% interval is for (mean B - mean A) / mean B. All three are NaN unless the
    category has both groups and at least three rows. The interval is also NaN if pay is constant
    within both groups.

    For pay net of fitted factors, `coefficient_variance` is added to the variance of each gap, and
    `df_fraction` is the share of the degrees of freedom that the fit leaves. `use_welch_df` gives
    the interval Welch's degrees of freedom where they are fewer. `known_p_value` is the `p_value`
    of an earlier call that differed only in `use_welch_df`.
    """
    log_pay = np.log(payroll.pay)
    moments = Moments.from_payroll(payroll, log_pay)
    tested = np.flatnonzero((moments.information > 0) & (moments.degrees_of_freedom > 0))
    gap, degrees_of_freedom = moments.gap[tested], moments.degrees_of_freedom[tested] * df_fraction
    sizes, sum_of_squares = moments.sizes[:, tested], moments.sum_of_squares[:, tested]
    added_variance = 0.0 if coefficient_variance is None else coefficient_variance[tested]
    standard_error = np.sqrt(
        sum_of_squares.sum(axis=0) / degrees_of_freedom / moments.information[tested]
        + added_variance
    )
    low, high, p_value = np.full((3, payroll.category_count), np.nan)

    t_test_p_value = 2 * special.stdtr(
        degrees_of_freedom, -divide_safely(np.abs(gap), standard_error, np.inf)
    )
    p_value[tested] = np.where(gap == 0, 1.0, t_test_p_value)
    needs_robust_test = p_value < _ROBUST_TEST_THRESHOLD
    if known_p_value is not None:
        p_value = known_p_value
    elif needs_robust_test.any():
        p_value[needs_robust_test] = np.maximum(
            p_value[needs_robust_test],
            _compute_robust_p_values(payroll, log_pay, needs_robust_test),
        )

    # The pooled standard error is too small if the smaller group has the larger variance, so take
    # the maximum with Welch's.
    mean_variances = divide_safely(sum_of_squares, sizes * (sizes - 1) * df_fraction, 0.0)
    welch_variance = mean_variances.sum(axis=0)
    standard_error = np.maximum(standard_error, np.sqrt(welch_variance + added_variance))
    if use_welch_df:
        denominator = divide_safely(mean_variances**2, sizes - 1, 0.0).sum(axis=0)
        welch_df = np.floor(divide_safely(welch_variance**2, denominator, np.inf) + 1e-6)
        degrees_of_freedom = np.minimum(degrees_of_freedom, welch_df)
    # The test compares geometric means and the reported gap arithmetic means. Cover both ratios.
    mean_a, mean_b = compute_cell_means(payroll, payroll.pay)[:2, tested]
    log_mean_ratio = np.log(mean_b / mean_a)
    unique_df, df_indices = np.unique(degrees_of_freedom, return_inverse=True)
    margin = np.where(
        standard_error > 0, special.stdtrit(unique_df, 0.975)[df_indices] * standard_error, np.nan
    )
    low[tested] = -np.expm1(margin - np.minimum(gap, log_mean_ratio))
    high[tested] = -np.expm1(-margin - np.maximum(gap, log_mean_ratio))
    return {"gap_low": low, "gap_high": high, "p_value": p_value}


def compute_q_values(p_values: FloatArray) -> FloatArray:
    """Return q_(i) = min over j >= i of m * p_(j) / j, for the m `p_values` that are not NaN.

    The result has the input's shape and NaNs. Source: Benjamini and Hochberg (1995), "Controlling
    the false discovery rate".
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.full(len(p_values), np.nan)
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q_values


def _compute_robust_p_values(
    payroll: Payroll, log_pay: FloatArray, needs_robust_test: BoolArray
) -> FloatArray:
    """Return approximate permutation p-values for the categories in the mask `needs_robust_test`.

    The t-test assumes normal tails, which discrete pay scales and single extreme values violate.
    """
    rows = np.flatnonzero(needs_robust_test[payroll.category] & (payroll.group < 2))
    rows = rows[
        argsort_within_segments(payroll.category[rows], log_pay[rows], len(needs_robust_test))
    ]
    log_pay, is_group_b = log_pay[rows], payroll.group[rows].astype(np.intp)
    size_a, size_b = payroll.sizes[:2, needs_robust_test]
    return np.maximum(
        _compute_assignment_probability(log_pay, is_group_b, size_a, size_b),
        _compute_logistic_p_values(log_pay, is_group_b, size_a, size_b),
    )


def _compute_assignment_probability(
    log_pay: FloatArray, is_group_b: IntArray, size_a: IntArray, size_b: IntArray
) -> FloatArray:
    """Return the probability of the observed group counts at each pay rate, under permutation.

    prod over rates r of C(n_r, b_r), divided by C(size_a + size_b, size_b), is a lower bound of the
    exact p-value. `log_pay` and `is_group_b` have shape (rows,), sorted by category and pay. The
    sizes and the result have shape (categories,).
    """
    starts = get_segment_starts(size_a + size_b)
    is_rate_start = np.diff(log_pay, prepend=0.0) > FULL_TIME_TOLERANCE
    is_rate_start[starts] = True
    rate_starts = np.flatnonzero(is_rate_start)
    log_assignment_count = _compute_log_binomial(
        np.diff(rate_starts, append=len(is_group_b)), np.add.reduceat(is_group_b, rate_starts)
    )
    log_assignment_count = np.add.reduceat(
        log_assignment_count, np.searchsorted(rate_starts, starts)
    )
    # With equal group sizes, swapping the labels gives the same absolute gap.
    probability: FloatArray = np.exp(
        log_assignment_count - _compute_log_binomial(size_a + size_b, size_b)
    ) * np.where(size_a == size_b, 2, 1)
    return np.clip(probability, np.finfo(float).tiny, 1.0)


def _compute_log_binomial(n: IntArray, k: IntArray) -> FloatArray:
    log_factorial: FloatArray = special.gammaln(np.arange(n.max() + 1) + 1.0)
    return log_factorial[n] - log_factorial[k] - log_factorial[n - k]


def _compute_logistic_p_values(
    log_pay: FloatArray, is_group_b: IntArray, size_a: IntArray, size_b: IntArray
) -> FloatArray:
    """Return the likelihood ratio p-values of a logistic regression of group on log pay.

    To first order this is the permutation test. Newton's method with step halving runs on all
    categories at once, with gradient (g0, g1) and negative Hessian [[h0, h1], [h1, h2]]. Early
    termination can only increase a p-value. Shapes are as in `_compute_assignment_probability`.
    """
    sizes = size_a + size_b
    x = log_pay - np.repeat(np.add.reduceat(log_pay, get_segment_starts(sizes)) / sizes, sizes)
    sufficient_statistics = np.array(
        [size_b, np.add.reduceat(x * is_group_b, get_segment_starts(sizes))]
    )
    coefficients = np.array([np.log(size_b / size_a), np.zeros(len(size_a))])  # intercept and slope
    null_log_likelihood = size_b * np.log(size_b / sizes) + size_a * np.log(size_a / sizes)
    best_log_likelihood, step = np.full(len(size_a), -np.inf), np.zeros_like(coefficients)
    active = np.arange(len(size_a))
    for _ in range(_MAX_NEWTON_ITERATIONS):
        candidate, starts = (coefficients + step)[:, active], get_segment_starts(sizes[active])
        intercept, slope = np.repeat(candidate, sizes[active], axis=1)
        log_odds = intercept + slope * x
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        log_likelihood = (candidate * sufficient_statistics[:, active]).sum(
            axis=0
        ) - np.add.reduceat(softplus, starts)
        probability = np.exp(log_odds - softplus)
        weight = probability * (1 - probability)
        g0, g1 = sufficient_statistics[:, active] - [
            np.add.reduceat(v, starts) for v in (probability, probability * x)
        ]
        h0, h1, h2 = (np.add.reduceat(v, starts) for v in (weight, weight * x, weight * x * x))
        newton_step = divide_safely(
            np.array([h2 * g0 - h1 * g1, h0 * g1 - h1 * g0]), h0 * h2 - h1 * h1, 0.0
        )

        is_improved = log_likelihood >= best_log_likelihood[active]
        coefficients[:, active[is_improved]], best_log_likelihood[active[is_improved]] = (
            candidate[:, is_improved],
            log_likelihood[is_improved],
        )
        step[:, active] = np.where(is_improved, newton_step, step[:, active] / 2)
        is_unconverged = ~is_improved | (newton_step[0] * g0 + newton_step[1] * g1 > 1e-8)
        if not is_unconverged.any():
            break
        active, x = active[is_unconverged], x[np.repeat(is_unconverged, sizes[active])]
    p_value: FloatArray = special.erfc(
        np.sqrt(np.maximum(best_log_likelihood - null_log_likelihood, 0.0))
    )
    return p_value
