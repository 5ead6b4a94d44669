"""Estimate each group's offset in log pay in each category, for any number of groups.

Forward selection orders the groups by the evidence that they differ from the rest. The groups
without such evidence form a baseline with offset 0. Each selected group is then fitted with
`hierarchical_model` against the baseline and the groups selected after it, net of their offsets.
Two groups have one contrast, so they need one fit.
"""

from dataclasses import dataclass

import numpy as np

from evenhand.core.payroll import FULL_TIME_TOLERANCE
from evenhand.core.segments import BoolArray, FloatArray, IntArray
from evenhand.core.statistics.hierarchical_model import Posterior, compute_posterior
from evenhand.core.statistics.variance_shrinkage import (
    compute_moderated_variance,
    compute_normal_equivalent_variance,
    limit_z_scores,
)

# The sampling variance of a gap that is not observed. Its posterior is the model's prediction.
_UNOBSERVED_VARIANCE = 1e12


@dataclass(frozen=True)
class GroupOffsets:
    offset: FloatArray  # (groups, categories); only differences within a category have a meaning
    local_weight: FloatArray  # (categories,): the largest over the selected groups
    row_variance: FloatArray  # (categories,)


def estimate_group_offsets(
    sizes: FloatArray, means: FloatArray, sum_of_squares: FloatArray, pool: IntArray
) -> GroupOffsets:
    """Fit cell statistics of shape (groups, categories). Pay must vary in every category."""
    headcount = sizes.sum(axis=0)
    means = np.where(sizes > 0, means - (sizes * means).sum(axis=0) / headcount, 0.0)
    cell_counts = np.count_nonzero(sizes, axis=0)
    within_squares = sum_of_squares.sum(axis=0)
    variance, moderated_df = compute_moderated_variance(within_squares, headcount - cell_counts)
    # If pay is constant within each group, use the between-group variance as a lower bound.
    lower_bound = (sizes * means**2).sum(axis=0) / (headcount - 1)
    variance = np.where(within_squares > 0, variance, np.maximum(variance, lower_bound))

    is_baseline = sizes.any(axis=1)
    group_count = int(is_baseline.sum())
    contrasts = _Contrasts(
        sizes,
        means,
        variance,
        np.maximum(moderated_df, 1),
        pool,
        group_count if group_count > 2 else 1,
    )
    selected = _select_groups(contrasts, is_baseline)
    is_baseline[selected] = False
    rest_size, rest_sum = (x[is_baseline].sum(axis=0) for x in (sizes, sizes * means))
    offset, local_weight = np.zeros_like(means), np.zeros(len(pool))
    for group in reversed(selected):
        categories, posterior = contrasts.fit_gap(group, rest_size, rest_sum)
        offset[group, categories] = -posterior.mean
        local_weight[categories] = np.maximum(local_weight[categories], posterior.local_weight)
        rest_size += sizes[group]
        rest_sum += sizes[group] * (means[group] - offset[group])
    return GroupOffsets(offset, local_weight, variance)


@dataclass(frozen=True)
class _Contrasts:
    sizes: FloatArray
    means: FloatArray
    variance: FloatArray
    degrees_of_freedom: FloatArray
    pool: IntArray
    test_count: int  # the number of distinct contrasts of one group with all others

    def fit_gap(
        self, group: int, rest_size: FloatArray, rest_sum: FloatArray
    ) -> tuple[IntArray, Posterior]:
        """Return the categories that have `group`, and the posterior of rest - `group` in them."""
        categories = np.flatnonzero(self.sizes[group])
        is_observed = rest_size[categories] > 0
        size, other_size = self.sizes[group, categories], np.maximum(rest_size[categories], 1)
        gap = rest_sum[categories] / other_size - self.means[group, categories]
        gap[~is_observed | (np.abs(gap) <= FULL_TIME_TOLERANCE)] = 0.0
        variance = compute_normal_equivalent_variance(
            gap,
            self.variance[categories] * (1 / size + 1 / other_size),
            self.degrees_of_freedom[categories],
        )
        variance = limit_z_scores(gap, variance, size, other_size)
        variance[~is_observed] = _UNOBSERVED_VARIANCE
        return categories, compute_posterior(gap, variance, self.pool[categories], self.test_count)


def _select_groups(contrasts: _Contrasts, is_present: BoolArray) -> list[int]:
    """Return the groups that may differ from the rest, the strongest evidence first.

    One group's gap shifts every other group's contrast, so the evidence is recomputed after each
    selection. The number selected at once doubles, which bounds the rounds by log2(groups) + 2.
    """
    sizes, sums = contrasts.sizes, contrasts.sizes * contrasts.means
    # Ties in evidence are broken by the data, so that the groups' indices have no effect.
    order = np.lexsort((sums.sum(axis=1), sizes.sum(axis=1)))
    remaining: list[int] = order[is_present[order]].tolist()
    selected: list[int] = []
    while len(remaining) > 2:
        total_size, total_sum = sizes[remaining].sum(axis=0), sums[remaining].sum(axis=0)
        evidence = {}
        for group in remaining:
            _, fit = contrasts.fit_gap(group, total_size - sizes[group], total_sum - sums[group])
            if fit.mean.any():
                evidence[group] = round(fit.log_bayes_factor, 6)
        if not evidence:
            return selected
        count = min(max(len(selected), 1), len(remaining) - 2)
        selected += sorted(evidence, key=evidence.__getitem__, reverse=True)[:count]
        remaining = [group for group in remaining if group not in selected]
    return [*selected, remaining[0]]
