"""Repair of a numeric feature by quantile mapping onto a common target distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from evenhand.core.quantiles import SortedSamples
from evenhand.core.repair.distributions import (
    Distributions,
    Mixtures,
    RepairTarget,
    ValueCounts,
    break_ties,
    compute_group_medians,
)
from evenhand.core.repair.interpolation import argsort_runs, iterate_blocks, repeat_indices
from evenhand.core.repair.lazy import Lazy
from evenhand.core.segments import (
    FloatArray,
    IntArray,
    get_segment_indices,
    get_segment_offsets,
)

type RepairPath = Literal["mixture", "geometric"]

# A stratum's median distribution takes groups × knots quantile evaluations. Above this limit, and
# with more than two groups, the knots are subsampled.
MAX_QUANTILE_EVALUATIONS = 4_000_000


class NumericRepair:
    """A monotone map from each cell's distribution towards the target of its stratum.

    With F_g the CDF of group g, the target F has the quantile function median_g F_g⁻¹(p). At
    level λ, a value x of group g maps to

        path="geometric":  (1 − λ) · x + λ · F⁻¹(F_g(x))
        path="mixture":    ((1 − λ) · F_g + λ · F)⁻¹(F_g(x))

    The paths coincide at λ = 1. The target and the geometric path are those of Feldman et al.
    (2015). With target="pooled", F is the distribution of all groups' values together.

    `samples` has one sample for each cell, and stratum s has the next `group_counts[s]` cells.
    """

    def __init__(self, samples: ValueCounts, group_counts: IntArray, target: RepairTarget) -> None:
        self.samples, self.cell_strata = samples, get_segment_indices(group_counts)
        self.targets = (
            samples.pool_samples(group_counts)[0].distributions
            if target == "pooled"
            else _compute_median_distributions(samples, group_counts)
        )
        self.mixtures = Lazy(partial(_pair_with_targets, samples, self.targets, self.cell_strata))

    def rank_values(
        self,
        cells: IntArray,
        counts: ValueCounts,
        draw_tie_fractions: Callable[[slice], FloatArray] | None,
    ) -> RankedValues:
        """Do the work that all levels share, for rows whose sample s belongs to `cells[s]`.

        `draw_tie_fractions` returns a variate in [0, 1) for each of some rows, to break ties. If it
        is None, equal values get their mean rank and stay equal. A value outside the fitted range
        keeps its offset from the nearest bound.
        """
        samples, values = repeat_indices(cells, counts.lengths), counts.values
        clipped = values if counts is self.samples else self.samples.clip_values(samples, values)
        lower, upper = self.samples.compute_percentile_ranges(samples, clipped)
        offsets = None if values is clipped or np.array_equal(values, clipped) else values - clipped
        if not self.samples.has_ties or draw_tie_fractions is None:
            percentiles = break_ties(lower, upper, 0.5) if self.samples.has_ties else lower
            return RankedValues(self, counts, cells, counts.lengths, percentiles, offsets)
        entries = get_segment_indices(counts.counts)
        percentiles, offsets = np.empty(len(entries)), None if offsets is None else offsets[entries]
        for block in iterate_blocks(len(entries)):
            fractions = draw_tie_fractions(block)
            if offsets is not None:
                # A value outside the range must rank outside all values that are tied at the bound.
                fractions = np.where(offsets[block] == 0, fractions, offsets[block] > 0)
            bounds = lower.take(entries[block]), upper.take(entries[block])
            percentiles[block] = break_ties(*bounds, fractions)
        return RankedValues(self, counts, cells, counts.sizes, percentiles, offsets)


@dataclass(frozen=True)
class RankedValues:
    """The percentiles of values in their fitted cells, and their offsets from the cells' ranges.

    Both have an element for each row of `counts` if ties are broken, and otherwise for each
    distinct value. The next `sizes[s]` elements belong to `cells[s]`. `offsets` is None for all 0.
    """

    repair: NumericRepair
    counts: ValueCounts
    cells: IntArray
    sizes: IntArray
    percentiles: FloatArray
    offsets: FloatArray | None

    def compute_values(self, level: float, path: RepairPath) -> FloatArray:
        """Return each row's repaired value."""
        repair, counts = self.repair, self.counts
        if level == 1 or path == "geometric":
            strata = repeat_indices(repair.cell_strata[self.cells], self.sizes)
            repaired = repair.targets.compute_quantiles(strata, self.percentiles)
        else:
            cells = repeat_indices(self.cells, self.sizes)
            repaired = repair.mixtures.get_value().compute_quantiles(cells, self.percentiles, level)
        if self.offsets is not None:
            repaired += self.offsets
        if len(repaired) < counts.cumulative_counts[-1]:
            repaired = repaired.repeat(counts.counts)
        if level < 1 and path == "geometric":
            return (1 - level) * counts.values.repeat(counts.counts) + level * repaired
        return repaired


def _pair_with_targets(samples: ValueCounts, targets: Distributions, strata: IntArray) -> Mixtures:
    return Mixtures.from_pairs(samples.distributions, targets, strata)


def _compute_median_distributions(samples: ValueCounts, group_counts: IntArray) -> Distributions:
    """Evaluate the median of each stratum's quantile functions at the union of their knots."""
    knots, knot_counts = _merge_percentiles(samples.distributions, group_counts)
    strides = -(-knot_counts * group_counts // MAX_QUANTILE_EVALUATIONS)
    strides[group_counts <= 2] = 1
    if strides.max() > 1:
        is_kept = get_segment_offsets(knot_counts) % strides.repeat(knot_counts) == 0
        knots, knot_counts = knots[is_kept | (knots == 1)], (knot_counts - 2) // strides + 2
    rows = SortedSamples(samples.values.repeat(samples.counts), samples.sizes)
    medians = compute_group_medians(
        lambda cells, points: rows.compute_quantiles(cells, knots.take(points)),
        knot_counts,
        group_counts,
    )
    # Each stratum's first knot may be a decrease. Any other is a rounding error.
    if not np.isin(np.flatnonzero(medians[1:] < medians[:-1]) + 1, knot_counts.cumsum()).all():
        # Complex numbers compare by their real part first, so the maximum restarts in each stratum.
        medians = np.maximum.accumulate(get_segment_indices(knot_counts) + 1j * medians).imag.copy()
    return Distributions(medians, knots, knot_counts)


def _merge_percentiles(cells: Distributions, group_counts: IntArray) -> tuple[FloatArray, IntArray]:
    """Return the distinct percentiles of the knots of each stratum's cells, and their number."""
    strata = get_segment_indices(group_counts)
    knots = cells.percentiles.take(argsort_runs(cells.percentiles, cells.knot_counts, strata))
    # Each stratum's knots run from 0 to 1, so equal neighbours are in the same stratum.
    knots = knots[np.append(True, knots[1:] != knots[:-1])]
    return knots, np.diff(np.flatnonzero(knots == 1), prepend=-1)
