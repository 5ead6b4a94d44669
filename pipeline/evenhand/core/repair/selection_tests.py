"""Tests and intervals that compare the selection rate of a group with that of its reference."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, chdtrc

from evenhand.core.segments import (
    FloatArray,
    IntArray,
    divide_safely,
    get_segment_indices,
    get_segment_offsets,
    get_segment_starts,
    sum_by_segment,
)

Z_95 = 1.959963984540054  # The 0.975 quantile of the standard normal distribution.
# The bisection searches ln(ratio) in ±_MAX_LOG_RATIO, to a precision of about 1e-13.
_MAX_LOG_RATIO, _BISECTION_STEPS = 30.0, 48
# Tables whose log probabilities differ by less than this are equally probable.
_LOG_PROBABILITY_TOLERANCE = 1e-7
# By Hoeffding's bound, a count further than sqrt(375 · draws) from its mean has a probability
# below exp(−750), which is 0 in float64.
_UNDERFLOW_FACTOR = 375


@dataclass(frozen=True)
class TwoByTwoTables:
    """Tables of `selected` of `sizes` rows against a reference. Every array has shape (m,)."""

    selected: IntArray
    sizes: IntArray
    reference_selected: IntArray
    reference_sizes: IntArray

    @property
    def total_selected(self) -> IntArray:
        return self.selected + self.reference_selected

    @property
    def total_sizes(self) -> IntArray:
        return self.sizes + self.reference_sizes

    def compute_ratios(self) -> FloatArray:
        """Return each rate over the reference's rate; NaN where the latter is 0."""
        # A single division of integers, so that a ratio of exactly 4/5 is not rounded below 0.8.
        return divide_safely(
            self.selected * self.reference_sizes, self.sizes * self.reference_selected
        )

    def compute_shortfalls(self) -> FloatArray:
        """Return the number selected at the reference's rate, less the number selected."""
        return divide_safely(-self._compute_cross_differences(), self.reference_sizes) + 0.0

    def compute_z_scores(self) -> FloatArray:
        """Return the pooled two-proportion z; NaN where all or none of a table are selected."""
        deviations = np.sqrt(divide_safely(self._multiply_margins(), self.total_sizes))
        return divide_safely(self._compute_cross_differences(), deviations)

    def compute_score_intervals(self) -> tuple[FloatArray, FloatArray]:
        """Return the bounds of each ratio's 95% interval; NaN where the ratio is NaN.

        The interval holds the ratios that the score test does not reject: P. A. R. Koopman,
        "Confidence Intervals for the Ratio of Two Binomial Proportions", Biometrics 40 (1984).
        """
        ratios = self.compute_ratios()
        log_ratios = np.log(np.fmax(ratios, np.exp(-_MAX_LOG_RATIO)))
        accepted = np.stack([log_ratios, log_ratios])
        rejected = np.broadcast_to([[-_MAX_LOG_RATIO], [_MAX_LOG_RATIO]], accepted.shape)
        for _ in range(_BISECTION_STEPS):
            midpoints = (accepted + rejected) / 2
            is_accepted = self._compute_score_statistics(np.exp(midpoints)) <= Z_95**2
            accepted = np.where(is_accepted, midpoints, accepted)
            rejected = np.where(is_accepted, rejected, midpoints)
        lower_bounds, upper_bounds = np.exp(accepted)
        return np.minimum(lower_bounds, ratios), np.maximum(upper_bounds, ratios)

    def compute_fisher_p_values(self) -> FloatArray:
        """Return the two-sided p-value of Fisher's exact test.

        It equals that of `scipy.stats.fisher_exact`, which takes one table for each call.
        """
        means = divide_safely(self.sizes * self.total_selected, self.total_sizes, 0.0)
        radii = np.sqrt(_UNDERFLOW_FACTOR * np.minimum(self.sizes, self.total_selected))
        starts = np.maximum(self.total_selected - self.reference_sizes, 0)
        starts = np.maximum(starts, (means - radii).astype(np.intp))
        stops = np.minimum(self.sizes, self.total_selected)
        stops = np.minimum(stops, (means + radii).astype(np.intp))
        support_sizes = stops - starts + 1
        tables = get_segment_indices(support_sizes)

        def compute_log_weights(counts: IntArray, tables: IntArray | slice) -> FloatArray:
            """Return the hypergeometric log probabilities, up to a constant for each table."""
            selected, sizes = self.total_selected[tables], self.sizes[tables]
            unselected = self.total_sizes[tables] - selected
            weights: FloatArray = -betaln(counts + 1, selected - counts + 1)
            weights -= betaln(sizes - counts + 1, unselected - sizes + counts + 1)
            return weights

        log_weights = compute_log_weights(
            starts[tables] + get_segment_offsets(support_sizes), tables
        )
        limits = compute_log_weights(self.selected, slice(None)) + _LOG_PROBABILITY_TOLERANCE
        modes = np.maximum.reduceat(log_weights, get_segment_starts(support_sizes))
        probabilities = np.exp(log_weights - modes[tables])
        extreme_probabilities = probabilities * (log_weights <= limits[tables])
        return divide_safely(
            sum_by_segment(tables, extreme_probabilities, len(limits)),
            sum_by_segment(tables, probabilities, len(limits)),
        )

    def compute_cmh_p_values(self, test_indices: IntArray, test_count: int) -> FloatArray:
        """Return the Cochran-Mantel-Haenszel p-value of each test, without continuity correction.

        `test_indices` assigns each table to a test. A test without an informative table is NaN.
        """
        totals = self.total_sizes.astype(np.float64)
        deviations = divide_safely(self._compute_cross_differences(), totals, 0.0)
        variances = divide_safely(self._multiply_margins(), totals**2 * (totals - 1), 0.0)
        statistics = divide_safely(
            sum_by_segment(test_indices, deviations, test_count) ** 2,
            sum_by_segment(test_indices, variances, test_count),
        )
        return np.asarray(chdtrc(1, statistics))

    def _compute_cross_differences(self) -> IntArray:
        return self.selected * self.reference_sizes - self.reference_selected * self.sizes

    def _multiply_margins(self) -> FloatArray:
        """Return the product of the four margins, as a float because it can overflow int64."""
        unselected = self.total_sizes - self.total_selected
        row_products = (self.sizes * self.reference_sizes).astype(np.float64)
        return row_products * self.total_selected * unselected

    def _compute_score_statistics(self, ratios: FloatArray) -> FloatArray:
        """Return Pearson's χ² at the rates of maximum likelihood whose ratio is `ratios`."""
        linear_terms = ratios * (self.sizes + self.reference_selected)
        linear_terms += self.selected + self.reference_sizes
        discriminants = linear_terms**2 - 4 * ratios * self.total_sizes * self.total_selected
        reference_rates = divide_safely(
            2 * self.total_selected, linear_terms + np.sqrt(np.maximum(discriminants, 0))
        )
        statistics = np.zeros(ratios.shape)
        for selected, sizes, rates in (
            (self.selected, self.sizes, ratios * reference_rates),
            (self.reference_selected, self.reference_sizes, reference_rates),
        ):
            variances = sizes * rates * np.maximum(1 - rates, 0)
            statistics += divide_safely((selected - sizes * rates) ** 2, variances, 0.0)
        return statistics
