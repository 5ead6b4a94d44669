"""A nested normal model: estimate = employer effect + pool effect + category effect + error.

Each effect is normal with mean 0, and its variance has a discrete prior on `_VARIANCES`. The levels
are integrated out in sequence, so the likelihood and the posterior take O(categories) time.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from evenhand.core.segments import FloatArray, IntArray, sum_by_segment

# Each variance is 0 with probability 1/2. Otherwise its square root is log-uniform on [0.003, 0.4].
_VARIANCES = np.r_[0.0, np.geomspace(0.003, 0.4, 13) ** 2]
_LOG_PRIOR = np.log(np.r_[0.5, np.full(13, 0.5 / 13)])
_JOINT_LOG_PRIOR = _LOG_PRIOR[:, None, None] + _LOG_PRIOR[:, None] + _LOG_PRIOR

# All variances are set to 0 unless the Bayes factor against that null model reaches this value.
_MIN_BAYES_FACTOR = 4.0

# The probability that any category is flagged as an outlier under the model (Bonferroni).
_FAMILYWISE_ERROR_RATE = 0.005
_MAX_OUTLIER_PASSES = 3

_POOLS_PER_BLOCK = 512  # keeps the arrays over the variance grid in the CPU cache


@dataclass(frozen=True)
class Posterior:
    mean: FloatArray
    local_weight: FloatArray  # the weight of a category's own estimate in its mean
    log_bayes_factor: float  # against the model without effects


def compute_posterior(
    estimate: FloatArray, sampling_variance: FloatArray, pool: IntArray, test_count: int = 1
) -> Posterior:
    """Return the posterior of each category's true value.

    mean = m + w * (estimate - m), with w = v / (v + sampling_variance), where m and v are the
    leave-one-out predictive mean and variance. All arrays have shape (categories,), and `pool` must
    be ascending. `test_count` is the number of such fits that share one false positive rate.
    """
    pool = np.cumsum(np.diff(pool, prepend=pool[0]) > 0)
    outlier_variance = np.zeros(len(estimate))
    model = first_model = _NestedModel(
        estimate, sampling_variance, pool, outlier_variance, test_count
    )
    for _ in range(_MAX_OUTLIER_PASSES):
        # A normal effect would over-shrink one large gap among many small ones and attribute part
        # of it to the rest of its pool, so an outlier gets an additional variance.
        added_variance = model.compute_outlier_variance()
        if not added_variance.any():
            break
        model = replace(model, outlier_variance=model.outlier_variance + added_variance)
    predictive_mean, predictive_variance = model.leave_one_out_moments
    local_weight = predictive_variance / (predictive_variance + sampling_variance)
    return Posterior(
        predictive_mean + local_weight * (estimate - predictive_mean),
        local_weight,
        first_model.log_bayes_factor,
    )


@dataclass(frozen=True)
class _NestedModel:
    estimate: FloatArray
    sampling_variance: FloatArray
    pool: IntArray  # consecutive ascending indices from 0
    outlier_variance: FloatArray  # of an additional effect; 0 except for outliers
    test_count: int = 1

    def compute_outlier_variance(self) -> FloatArray:
        """Return residual^2 for each pool's most extreme category if significant, else 0."""
        predictive_mean, predictive_variance = self.leave_one_out_moments
        residual = self.estimate - predictive_mean
        squared_z_score = np.where(
            self.outlier_variance > 0,
            0.0,
            residual**2 / (predictive_variance + self.sampling_variance),
        )
        error_rate = _FAMILYWISE_ERROR_RATE / self.test_count / len(squared_z_score)
        critical_value = ndtri(error_rate / 2) ** 2
        pool_maximum = np.maximum.reduceat(squared_z_score, self._pool_starts)[self.pool]
        return np.where(
            (squared_z_score > critical_value) & (squared_z_score >= pool_maximum * (1 - 1e-9)),
            residual**2,
            0.0,
        )

    @cached_property
    def _pool_starts(self) -> IntArray:
        return np.flatnonzero(np.diff(self.pool, prepend=-1))

    @cached_property
    def leave_one_out_moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and variance of each category's true value, given only the other categories."""
        category_variance, pool_variance, employer_variance = self._estimate_variances()
        if not category_variance + pool_variance + employer_variance:
            return np.zeros_like(self.estimate), self.outlier_variance
        pool, pool_count = self.pool, len(self._pool_starts)
        weight = 1 / (self.sampling_variance + self.outlier_variance + category_variance)
        precision, score = (
            sum_by_segment(pool, weight, pool_count),
            sum_by_segment(pool, weight * self.estimate, pool_count),
        )
        shrinkage = 1 / (1 + pool_variance * precision)
        # Condition the employer effect on the other pools, then the pool effect on the pool's other
        # categories.
        variance = employer_variance / (
            1 + employer_variance * np.maximum(shrinkage @ precision - shrinkage * precision, 0.0)
        )
        mean = (variance * (shrinkage @ score - shrinkage * score))[pool]
        variance = (variance + pool_variance)[pool]
        shrinkage = 1 / (1 + variance * np.maximum(precision[pool] - weight, 0.0))
        mean = shrinkage * (mean + variance * (score[pool] - weight * self.estimate))
        return mean, shrinkage * variance + category_variance + self.outlier_variance

    @cached_property
    def _log_posterior(self) -> FloatArray:
        """The log posterior of the variances, less that of the model without effects."""
        log_posterior: FloatArray = self._compute_log_likelihoods() + _JOINT_LOG_PRIOR
        return log_posterior - float(log_posterior[0, 0, 0])

    @cached_property
    def log_bayes_factor(self) -> float:
        alternatives = self._log_posterior.ravel()[1:]
        maximum = alternatives.max()
        prior_odds = np.expm1(-_JOINT_LOG_PRIOR[0, 0, 0])
        return float(maximum + np.log(np.exp(alternatives - maximum).sum() / prior_odds))

    def _estimate_variances(self) -> tuple[float, float, float]:
        """Return the category, pool and employer variances, each as (posterior mean SD)^2."""
        if self.log_bayes_factor < np.log(_MIN_BAYES_FACTOR * self.test_count):
            return 0.0, 0.0, 0.0
        posterior_weight = np.exp(self._log_posterior - self._log_posterior.max())
        posterior_weight /= posterior_weight.sum()
        standard_deviations = np.sqrt(_VARIANCES)
        return (
            float(posterior_weight.sum(axis=(1, 2)) @ standard_deviations) ** 2,
            float(posterior_weight.sum(axis=(0, 2)) @ standard_deviations) ** 2,
            float(posterior_weight.sum(axis=(0, 1)) @ standard_deviations) ** 2,
        )

    def _compute_log_likelihoods(self) -> FloatArray:
        """Return the marginal log likelihood up to a constant, shape (14, 14, 14).

        The axes index `_VARIANCES` for the category, pool and employer effects.
        """
        grid = _VARIANCES[:, None]
        twice_log_likelihood, precision, score = np.zeros((3, len(grid), len(grid)))
        edges = np.append(self._pool_starts, len(self.pool))
        for first_pool in range(0, len(edges) - 1, _POOLS_PER_BLOCK):
            starts = edges[first_pool : first_pool + _POOLS_PER_BLOCK + 1]
            block, starts = slice(starts[0], starts[-1]), starts[:-1] - starts[0]
            estimate = self.estimate[block]
            weight = 1 / (self.sampling_variance[block] + self.outlier_variance[block] + grid)
            twice_log_likelihood += (_sum_logarithms(weight) - weight @ estimate**2)[:, None]
            pool_precision = np.add.reduceat(weight, starts, axis=1)
            pool_score = np.add.reduceat(weight * estimate, starts, axis=1)
            shrinkage = grid * pool_precision[:, None]
            shrinkage += 1
            np.reciprocal(shrinkage, out=shrinkage)
            sums = shrinkage @ np.stack([pool_precision, pool_score, pool_score**2], axis=2)
            precision += sums[..., 0]
            score += sums[..., 1]
            twice_log_likelihood += _VARIANCES * sums[..., 2]
            twice_log_likelihood += _sum_logarithms(shrinkage)
        shrinkage = 1 / (1 + _VARIANCES * precision[..., None])
        result: FloatArray = (
            twice_log_likelihood[..., None]
            + np.log(shrinkage)
            + _VARIANCES * shrinkage * score[..., None] ** 2
        )
        return result / 2


def _sum_logarithms(values: FloatArray) -> FloatArray:
    """Return the sum of log(`values`) over the last axis, with one logarithm for eight values."""
    count = values.shape[-1] // 8
    products = values[..., : 8 * count].reshape(*values.shape[:-1], 8, count).prod(axis=-2)
    sums: FloatArray = np.log(np.concatenate([products, values[..., 8 * count :]], axis=-1)).sum(-1)
    return sums
