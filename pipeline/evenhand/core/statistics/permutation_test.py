"""A permutation test of a method's total cost, under the null that pay is independent of group.

With m permutations, of which k cost at least the observed amount, p = (1 + k) / (1 + m) (Phipson
and Smyth, 2010). Unless m is given, the test is sequential, as docs/statistics.md specifies.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.methods.base import Method
from evenhand.core.partitioning import PartitionedDataset
from evenhand.core.segments import FloatArray, IntArray
from evenhand.core.statistics.permuted_costs import PermutationSampler

# Above this headcount the cost varies so little between permutations that fewer are enough.
_LARGE_HEADCOUNT = 25_000
# If none of this many permutations costs as much as observed, the p-value is final. Their minimum
# and maximum enclose 95% of the costs, so the observed cost is then outside that range.
_DECISIVE_COUNT = 39
# The permutation counts at which the sequential test may stop.
_STAGES = (19, _DECISIVE_COUNT, 99, 199)
# The p-value is also final once this many permutations cost as much as observed: h of Besag and
# Clifford (1991), "Sequential Monte Carlo p-values".
_EXCEEDANCE_LIMIT = 10
# A method with independent pools first gets this many permutations, priced by pool.
_SCREENING_COUNT = 3
# The probability that screening rejects a true null. It adds to the test's false positive rate.
_SCREENING_LEVEL = 1e-6
# The half-width of the mean's 95% interval, relative to the mean, at which sampling may stop.
_MAX_RELATIVE_MARGIN = 0.02
# Costs within this relative difference are equal but for the order of summation.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class PermutationTestResult:
    """Costs are before any budget, override and rounding."""

    cost: float  # observed
    mean: float  # of the permutations' costs, like the 95% range from `low` to `high`
    low: float
    high: float
    p_value: float
    shuffles: int


def run_permutation_test(
    dataset: PartitionedDataset,
    method: Method,
    policy: AdjustmentPolicy,
    pool_costs: FloatArray,
    shuffle_count: int | None,
    seed: int,
) -> PermutationTestResult:
    """Compare the observed `pool_costs`, those of `compute_method_costs`, with permuted costs.

    The test takes exactly `shuffle_count` permutations, or is sequential if that is None.
    """
    sampler = PermutationSampler(dataset, method, policy.without_rounding(), seed)
    observed = float(pool_costs.sum())
    if shuffle_count is None:
        return _run_sequential_test(sampler, pool_costs)
    costs = sampler.compute_costs(range(shuffle_count))
    p_value = (1 + len(_find_exceedances(costs, observed))) / (1 + shuffle_count)
    return _build_result(observed, costs, p_value, None)


def _run_sequential_test(
    sampler: PermutationSampler, pool_costs: FloatArray
) -> PermutationTestResult:
    """Add permutations until the p-value is final and the mean cost is precise."""
    observed = float(pool_costs.sum())
    max_count = _DECISIVE_COUNT if sampler.dataset.headcount > _LARGE_HEADCOUNT else _STAGES[-1]
    costs: FloatArray = np.empty(0)
    p_value: float | None = None
    stages: tuple[int, ...] = _STAGES
    if sampler.method.requires_global_fit:
        if observed:  # chance seldom costs anything, so the first stage would not be the last
            stages = _STAGES[1:]
    else:
        permuted = sampler.compute_pool_costs(range(_SCREENING_COUNT))
        costs = permuted.sum(axis=1)
        if _bound_tail_probability(pool_costs, permuted) <= _SCREENING_LEVEL:
            p_value = 1 / (1 + _DECISIVE_COUNT)
            # So few equal costs do not show that the cost is constant.
            if (margin := _estimate_margin(permuted)) and _is_precise(costs, margin):
                return _build_result(observed, costs, p_value, margin)
    for count in stages:
        costs = np.append(costs, sampler.compute_costs(range(len(costs), count)))
        p_value = p_value or _find_final_p_value(costs, observed, max_count)
        margin = _estimate_margin(costs[:, None])
        if count == max_count or (p_value and _is_precise(costs, margin)):
            break
    assert p_value is not None
    return _build_result(observed, costs, p_value, margin if count < _DECISIVE_COUNT else None)


def _find_final_p_value(costs: FloatArray, observed: float, max_count: int) -> float | None:
    """Return the exact sequential p-value, or None if it requires more permutations than `costs`.

    For k exceedances in n permutations, it is the probability under the null of at most k in n, or
    else of none among the first `_DECISIVE_COUNT`.
    """
    exceedances = _find_exceedances(costs, observed)
    if len(costs) >= _DECISIVE_COUNT and not (exceedances < _DECISIVE_COUNT).any():
        return 1 / (1 + _DECISIVE_COUNT)
    if len(exceedances) >= _EXCEEDANCE_LIMIT:
        k, n = _EXCEEDANCE_LIMIT - 1, int(exceedances[_EXCEEDANCE_LIMIT - 1])
    elif len(costs) == max_count:
        k, n = len(exceedances), max_count
    else:
        return None
    # The probability that the k + 1 highest of all costs are among the later permutations.
    late_probability = math.comb(max(n - _DECISIVE_COUNT, 0), k + 1) / math.comb(n + 1, k + 1)
    return (k + 1) / (n + 1) + late_probability / (1 + _DECISIVE_COUNT)


def _find_exceedances(costs: FloatArray, observed: float) -> IntArray:
    return np.flatnonzero(costs >= observed - _TOLERANCE * abs(observed))


def _bound_tail_probability(observed: FloatArray, permuted: FloatArray) -> float:
    """Return a conservative p-value for costs of shape (pools,) and (permutations, pools).

    Under the null, each pool's observed cost is a uniform draw from its observed and permuted
    costs, independently of the other pools. The inequality of Hoeffding (1963) bounds the
    probability that the sum of such draws reaches the observed total.
    """
    costs = np.vstack([observed, permuted])
    excess = float((observed - costs.mean(axis=0)).sum())
    if excess <= _TOLERANCE * np.abs(observed).sum():
        return 1.0
    return float(np.exp(-2 * excess**2 / np.square(np.ptp(costs, axis=0)).sum()))


def _estimate_margin(costs: FloatArray) -> float:
    """Return Student's 97.5% quantile times the standard deviation of a permutation's total.

    `costs` has shape (permutations, independent parts). The degrees of freedom are Satterthwaite's.
    """
    variances = costs.var(axis=0, ddof=1)
    if not (variance := variances.sum()):
        return 0.0
    degrees_of_freedom = (len(costs) - 1) / np.square(variances / variance).sum()
    return float(stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance))


def _is_precise(costs: FloatArray, margin: float) -> bool:
    return bool(margin / np.sqrt(len(costs)) <= _MAX_RELATIVE_MARGIN * abs(costs.mean()))


def _build_result(
    observed: float, costs: FloatArray, p_value: float, margin: float | None
) -> PermutationTestResult:
    """The range is Student's prediction interval given a `margin`, and otherwise the quantiles."""
    mean = float(costs.mean())
    if margin is None:
        low, high = np.quantile(costs, [0.025, 0.975], method="weibull").tolist()
    else:
        half_width = margin * (1 + 1 / len(costs)) ** 0.5
        low, high = mean - half_width, mean + half_width
    return PermutationTestResult(observed, mean, low, high, p_value, len(costs))
