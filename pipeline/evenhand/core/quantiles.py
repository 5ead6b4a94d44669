"""Percentile ranks and quantile functions, shared by the pay methods and the repair."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from evenhand.core.segments import (
    BoolArray,
    FloatArray,
    IntArray,
    get_segment_offsets,
    get_segment_starts,
)

type Interpolation = Literal["hazen", "linear"]


def compute_rank_percentiles(
    lower_count: IntArray, tie_count: IntArray, size: IntArray | int
) -> FloatArray:
    """Return (mean rank - 1/2) / size = (lower_count + tie_count / 2) / size.

    `lower_count` counts the smaller values, and `tie_count` the equal ones, including the value.
    """
    return (lower_count + 0.5 * tie_count) / size


@dataclass(frozen=True)
class SortedSamples:
    """Concatenated sorted samples: `values` has shape (sum(sizes),), and `sizes` (samples,).

    `hazen` and `linear` are NumPy's methods: definitions 5 and 7 of Hyndman and Fan (1996), "Sample
    quantiles in statistical packages".
    """

    values: FloatArray
    sizes: IntArray
    interpolation: Interpolation = "hazen"

    @cached_property
    def starts(self) -> IntArray:
        return get_segment_starts(self.sizes)

    @cached_property
    def _differences(self) -> FloatArray:
        differences = np.zeros_like(self.values)
        np.subtract(self.values[1:], self.values[:-1], out=differences[:-1])
        return differences

    @cached_property
    def _last_indices(self) -> FloatArray:
        return self.sizes - 1.0

    @cached_property
    def _untied_percentiles(self) -> FloatArray:
        ranks = np.arange(0.5, len(self.values))
        ranks -= np.repeat(self.starts.astype(np.float64), self.sizes)
        ranks /= np.repeat(self.sizes.astype(np.float64), self.sizes)
        return ranks

    def compute_quantiles(
        self, sample_indices: IntArray | int, percentile: FloatArray
    ) -> FloatArray:
        """Return Q(percentile) of the samples at `sample_indices`, with the shape of `percentile`.

        Q interpolates linearly at the zero-based position n * p - 1/2 (`hazen`) or (n - 1) * p
        (`linear`). The result for an empty sample is undefined.
        """
        last_index = self._last_indices.take(sample_indices)
        if self.interpolation == "hazen":
            position = percentile * (last_index + 1.0)
            position -= 0.5
            np.minimum(position, last_index, out=position)
        else:
            position = percentile * last_index
        np.maximum(position, 0.0, out=position)
        index = position.astype(np.intp)
        position -= index
        index += self.starts.take(sample_indices)
        position *= self._differences.take(index, mode="clip")
        position += self.values.take(index, mode="clip")
        return position

    def compute_medians(self) -> FloatArray:
        """Return the medians, shape (samples,), with NaN for an empty sample."""
        result = np.full(len(self.sizes), np.nan)
        nonempty = np.flatnonzero(self.sizes)
        starts, sizes = self.starts[nonempty], self.sizes[nonempty]
        lower, upper = self.values[starts + (sizes - 1) // 2], self.values[starts + sizes // 2]
        result[nonempty] = lower + 0.5 * (upper - lower)
        return result

    def compute_knots(self) -> FloatArray:
        """Return for each value the percentile p at which its sample's Q(p) equals it."""
        if self.interpolation == "hazen":
            return self._untied_percentiles
        return get_segment_offsets(self.sizes) / np.repeat(
            np.maximum(self.sizes - 1, 1), self.sizes
        )

    def compute_percentiles(self, tolerance: float = 0.0) -> FloatArray:
        """Return each value's percentile rank. Values within the relative `tolerance` are tied."""
        is_tie_start = self._find_tie_starts(tolerance)
        if is_tie_start.all():
            return self._untied_percentiles
        is_tied = ~is_tie_start
        is_tied[:-1] |= is_tied[1:]
        tied = np.flatnonzero(is_tied)
        run_starts = np.flatnonzero(is_tie_start[tied])
        tie_starts, tie_count = tied[run_starts], np.diff(run_starts, append=len(tied))
        run_counts = np.diff(np.searchsorted(tie_starts, self.starts), append=len(tie_starts))
        lower_count = tie_starts - np.repeat(self.starts, run_counts)
        percentiles = self._untied_percentiles.copy()
        percentiles[tied] = np.repeat(
            compute_rank_percentiles(lower_count, tie_count, np.repeat(self.sizes, run_counts)),
            tie_count,
        )
        return percentiles

    def _find_tie_starts(self, tolerance: float) -> BoolArray:
        """Return a mask of the first value of each run of ties."""
        values = self.values
        is_tie_start = np.ones(len(values), dtype=bool)
        is_tie_start[1:] = self._differences[:-1] > (
            tolerance * np.abs(values[1:]) if tolerance else 0.0
        )
        is_tie_start[self.starts[self.sizes > 0]] = True
        if tolerance:
            # Closeness is not transitive: split each chain of close values into bins of width 2 *
            # tolerance.
            chain_minimum = values[is_tie_start][np.cumsum(is_tie_start) - 1]
            bin_width = np.maximum(2 * tolerance * np.abs(chain_minimum), np.finfo(float).tiny)
            is_tie_start[1:] |= np.diff(np.floor((values - chain_minimum) / bin_width)) > 0
        return is_tie_start
