"""Empirical distributions of many samples of one feature, stored end to end in flat arrays.

The value of rank i among n has the percentile (i − 1/2) / n. This is definition 5 of R. J. Hyndman
and Y. Fan, "Sample Quantiles in Statistical Packages", The American Statistician 50 (1996).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from evenhand.core.repair.interpolation import (
    BLOCK_SIZE,
    Side,
    argsort_runs,
    find_knots,
    interpolate_intervals,
    interpolate_monotone,
    interpolate_quantiles,
    iterate_blocks,
    repeat_indices,
)
from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    get_segment_indices,
    get_segment_offsets,
    get_segment_starts,
)

# The distribution that a repair maps every group to: the groups' median, or that of all their rows.
type RepairTarget = Literal["median", "pooled"]


@dataclass(frozen=True)
class Distributions:
    """Distributions whose CDFs are linear between the knots (`values`, `percentiles`).

    Distribution d has the next `knot_counts[d]` knots, in order. A repeated value is a point mass.
    Each method evaluates distribution `indices[i]` at element i of its other argument.
    """

    values: FloatArray
    percentiles: FloatArray
    knot_counts: IntArray

    def select_distributions(self, indices: IntArray) -> Distributions:
        """Return the distributions at `indices`, without a copy if they are consecutive."""
        starts, sizes = get_segment_starts(self.knot_counts)[indices], self.knot_counts[indices]
        knots: IntArray | slice = slice(starts[0], starts[0] + sizes.sum())
        if (np.diff(indices) != 1).any():
            knots = starts.repeat(sizes) + get_segment_offsets(sizes)
        return Distributions(self.values[knots], self.percentiles[knots], sizes)

    def compute_quantiles(self, indices: IntArray, percentiles: FloatArray) -> FloatArray:
        """Return F⁻¹(p) for each p in `percentiles`."""
        get_knots = self.percentiles.__getitem__
        return interpolate_quantiles(get_knots, self.values, self.knot_counts, indices, percentiles)

    def compute_cdf(self, indices: IntArray, values: FloatArray) -> FloatArray:
        """Return P(X ≤ x) for each x in `values`."""
        return interpolate_monotone(
            self.values.__getitem__, self.percentiles, self.knot_counts, indices, values
        )


@dataclass(frozen=True)
class Mixtures:
    """Pairs of CDFs F and G at the union of their knots, which serve every mixture of the two."""

    values: FloatArray
    first_percentiles: FloatArray
    second_percentiles: FloatArray
    knot_counts: IntArray

    @classmethod
    def from_pairs(cls, first: Distributions, second: Distributions, pairing: IntArray) -> Mixtures:
        """Pair distribution d of `first` with distribution `pairing[d]` of `second`."""
        knot_counts = first.knot_counts + second.knot_counts[pairing]
        values, first_percentiles, second_percentiles = np.empty((3, knot_counts.sum()))
        mixtures = cls(values, first_percentiles, second_percentiles, knot_counts)
        bounds = np.append(0, knot_counts.cumsum())
        # Batches of whole pairs bound the temporary arrays.
        batch_starts = np.flatnonzero(np.diff(bounds[:-1] // (32 * BLOCK_SIZE), prepend=-1))
        for start, stop in zip(batch_starts, [*batch_starts[1:], len(pairing)], strict=True):
            own = first.select_distributions(np.arange(start, stop))
            other = second.select_distributions(pairing[start:stop])
            mixtures._merge_knots(slice(bounds[start], bounds[stop]), own, other)
        return mixtures

    def compute_quantiles(
        self, indices: IntArray, percentiles: FloatArray, weight: float
    ) -> FloatArray:
        """Return ((1 − weight) · F + weight · G)⁻¹(p) of the pair at each of `indices`."""

        def get_knots(knots: IntArray | slice) -> FloatArray:
            mixed = (1 - weight) * self.first_percentiles[knots]
            mixed += weight * self.second_percentiles[knots]
            return mixed

        return interpolate_quantiles(get_knots, self.values, self.knot_counts, indices, percentiles)

    def _merge_knots(self, knots: slice, first: Distributions, second: Distributions) -> None:
        """Fill in `knots` from aligned pairs. At equal values, the knots of `first` come first."""
        order = argsort_runs(
            np.append(first.values, second.values),
            np.append(first.knot_counts, second.knot_counts),
            np.tile(np.arange(len(first.knot_counts)), 2),
        )
        is_first = order < len(first.values)
        del order

        def insert_knots(
            own: Distributions,
            other: Distributions,
            is_own: BoolArray,
            side: Side,
            *outputs: FloatArray,
        ) -> None:
            positions = np.flatnonzero(is_own)
            # The merge has counted the knots of `other` before each knot, which saves a search.
            intervals = np.arange(-1, -len(positions) - 1, -1)
            intervals += positions
            stops = other.knot_counts.cumsum()
            np.maximum(
                intervals, (stops - other.knot_counts).repeat(own.knot_counts), out=intervals
            )
            np.minimum(intervals, (stops - 2).repeat(own.knot_counts), out=intervals)
            self.values[knots][positions], outputs[0][positions] = own.values, own.percentiles
            outputs[1][positions] = interpolate_intervals(
                other.values.__getitem__, other.percentiles, intervals, own.values, side
            )

        outputs = self.first_percentiles[knots], self.second_percentiles[knots]
        insert_knots(first, second, is_first, "left", *outputs)
        insert_knots(second, first, ~is_first, "right", *outputs[::-1])


@dataclass(frozen=True)
class ValueCounts:
    """The sorted distinct `values` of samples, and their `counts`.

    Sample s has the next `lengths[s]` entries of both arrays.
    """

    values: FloatArray
    counts: IntArray
    lengths: IntArray

    @classmethod
    def from_values(cls, values: FloatArray) -> ValueCounts:
        """Count one sample, ignoring NaN."""
        present = np.sort(values[~np.isnan(values)])
        return cls.from_sorted(present, np.array([len(present)]))

    @classmethod
    def from_sorted(cls, values: FloatArray, sizes: IntArray) -> ValueCounts:
        """Count consecutive samples of `sizes`, each of which is sorted."""
        bounds = np.append(0, sizes.cumsum())
        is_run_start = np.empty(len(values) + 1, dtype=bool)
        np.not_equal(values[1:], values[:-1], out=is_run_start[1:-1])
        is_run_start[bounds] = True
        run_bounds = np.flatnonzero(is_run_start)
        lengths = np.diff(run_bounds.searchsorted(bounds))
        return cls(values.take(run_bounds[:-1]), np.diff(run_bounds), lengths)

    @cached_property
    def starts(self) -> IntArray:
        """The index of each sample's first entry."""
        return get_segment_starts(self.lengths)

    @cached_property
    def cumulative_counts(self) -> IntArray:
        """The total of `counts` before each entry, and lastly that of all."""
        totals = np.zeros(len(self.counts) + 1, dtype=np.intp)
        self.counts.cumsum(out=totals[1:])
        return totals

    @cached_property
    def sizes(self) -> IntArray:
        return np.diff(self.cumulative_counts[np.append(self.starts, len(self.values))])

    @cached_property
    def has_ties(self) -> bool:
        return bool(self.cumulative_counts[-1] > len(self.values))

    def select_samples(self, sample_mask: BoolArray) -> ValueCounts:
        if sample_mask.all():
            return self
        is_kept = sample_mask.repeat(self.lengths)
        return ValueCounts(self.values[is_kept], self.counts[is_kept], self.lengths[sample_mask])

    def pool_samples(self, pool_sizes: IntArray) -> tuple[ValueCounts, IntArray]:
        """Merge each run of `pool_sizes` samples. Also return each entry's index in the result."""
        pools = get_segment_indices(pool_sizes)
        order = argsort_runs(self.values, self.lengths, pools)
        pool_lengths = np.bincount(pools, self.lengths).astype(np.intp)
        runs = ValueCounts.from_sorted(self.values.take(order), pool_lengths)
        pooled_indices = np.empty(len(order), dtype=np.intp)
        pooled_indices[order] = get_segment_indices(runs.counts)
        counts = np.bincount(pooled_indices, self.counts).astype(np.intp)
        return ValueCounts(runs.values, counts, runs.lengths), pooled_indices

    def find_entries(self, samples: IntArray, values: FloatArray) -> tuple[IntArray, BoolArray]:
        """Return an entry of `samples[i]` for each `values[i]`, and whether it has that value."""
        entries = find_knots(self.values.__getitem__, self.lengths, samples, values)
        return entries, self.values.take(entries) == values

    def clip_values(self, samples: IntArray, values: FloatArray) -> FloatArray:
        """Limit each `values[i]` to the range of `samples[i]`."""
        minima, maxima = self.values[self.starts], self.values[self.starts + self.lengths - 1]
        return np.minimum(np.maximum(values, minima.take(samples)), maxima.take(samples))

    @cached_property
    def distributions(self) -> Distributions:
        """The Hazen distributions. A tied value has knots at its lowest, mean and highest rank."""
        tied, last_entries = np.flatnonzero(self.counts > 1), self.starts + self.lengths - 1
        repeats = np.ones(len(self.values), dtype=np.intp)
        repeats[tied] = 3
        repeats[self.starts] += 1
        repeats[last_entries] += 1
        knots = get_segment_starts(repeats)
        first_knots = knots[self.starts]
        knots[self.starts] += 1
        # The knots that are not assigned below end their distribution.
        percentiles = np.ones(repeats.sum())
        percentiles[first_knots] = 0
        samples = repeat_indices(np.arange(len(self.lengths)), self.lengths)
        lower, upper = self._compute_rank_range(slice(None), samples)
        percentiles[knots] = lower
        knots, lower, upper = knots[tied], lower[tied], upper[tied]
        percentiles[knots + 1], percentiles[knots + 2] = lower + 0.5 * (upper - lower), upper
        knot_counts = np.diff(first_knots, append=len(percentiles))
        return Distributions(self.values.repeat(repeats), percentiles, knot_counts)

    def compute_percentile_ranges(
        self, samples: IntArray, values: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the percentiles of the lowest and highest rank of `values[i]` in `samples[i]`.

        For a value that is not in its sample, both are interpolated.
        """
        if values is self.values:
            return self._compute_rank_range(slice(None), samples)
        entries, is_seen = self.find_entries(samples, values)
        lower, upper = self._compute_rank_range(entries, samples)
        if len(unseen := np.flatnonzero(~is_seen)):
            cdf = self.distributions.compute_cdf(samples[unseen], values[unseen])
            lower[unseen] = upper[unseen] = cdf
        return lower, upper

    def _compute_rank_range(
        self, entries: IntArray | slice, samples: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        offsets, sizes = 0.5 - self.cumulative_counts[self.starts], self.sizes.astype(np.float64)
        lower_counts = self.cumulative_counts[:-1][entries]
        lower = _divide_by_sample(lower_counts, offsets, sizes, samples)
        if not self.has_ties:
            return lower, lower
        upper_counts = self.cumulative_counts[1:][entries]
        return lower, _divide_by_sample(upper_counts, offsets - 1, sizes, samples)


def _divide_by_sample(
    counts: IntArray, offsets: FloatArray, sizes: FloatArray, samples: IntArray
) -> FloatArray:
    """Return (counts + offsets[samples]) / sizes[samples]."""
    result = np.empty(len(counts))
    for block in iterate_blocks(len(counts)):
        indices = samples[block]
        np.divide(counts[block] + offsets.take(indices), sizes.take(indices), out=result[block])
    return result


def break_ties(lower: FloatArray, upper: FloatArray, fractions: FloatArray | float) -> FloatArray:
    """Return the percentile at `fractions`, in [0, 1], of the way from `lower` to `upper`."""
    return np.minimum(lower + fractions * (upper - lower), upper)


def compute_group_medians(
    get_values: Callable[[IntArray, IntArray], FloatArray],
    point_counts: IntArray,
    group_counts: IntArray,
) -> FloatArray:
    """Return, at each point of each stratum, the median of `get_values` over the stratum's cells.

    Stratum s has the next `point_counts[s]` points and the next `group_counts[s]` cells.
    `get_values(cells, points)` takes index arrays of the shapes (groups, m or 1) and (m,).
    """
    medians = np.empty(point_counts.sum())
    first_cells = get_segment_starts(group_counts).repeat(point_counts)
    for group_count in np.unique(group_counts).tolist():
        points = np.flatnonzero((group_counts == group_count).repeat(point_counts))
        for block in iterate_blocks(len(points), BLOCK_SIZE // group_count + 1):
            cells = first_cells.take(points[block])
            if cells[0] == cells[-1]:
                cells = cells[:1]  # Broadcasting saves lookups for each point.
            values = get_values(cells + np.arange(group_count)[:, None], points[block])
            if group_count > 2:
                values.sort(axis=0)
            medians[points[block]] = (values[(group_count - 1) // 2] + values[group_count // 2]) / 2
    return medians
