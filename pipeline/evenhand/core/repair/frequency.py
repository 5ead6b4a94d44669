"""Repair of a categorical or binary feature, which equalises its frequencies across groups."""

from dataclasses import dataclass

import numpy as np

from evenhand.core.repair.distributions import RepairTarget, ValueCounts, compute_group_medians
from evenhand.core.repair.numeric import RepairPath
from evenhand.core.segments import (
    FloatArray,
    IntArray,
    divide_safely,
    get_segment_indices,
    get_segment_starts,
    sum_by_segment,
)


class FrequencyRepair:
    """A randomised map from each cell's frequencies to the target frequencies of its stratum.

    With p[g, v] the frequency of value v in group g, the target is q[v] ∝ median_g p[g, v]. A row
    of group g with value v is reassigned with probability

        level · max(p[g, v] − q[v], 0) / p[g, v],

    and its new value w is drawn with probability ∝ max(q[w] − p[g, w], 0). At level 1 this is a
    maximal coupling of p[g] and q, so it minimises the expected number of reassigned rows. With
    target="pooled", q[v] is the frequency of v among the rows of all groups.

    `samples` has one sample for each cell, and stratum s has the next `group_counts[s]` cells.
    """

    def __init__(self, samples: ValueCounts, group_counts: IntArray, target: RepairTarget) -> None:
        self._pooled, pooled_entries = samples.pool_samples(group_counts)
        self._cell_strata = get_segment_indices(group_counts)
        # Each cell has a row of the flat tables, with a column for each value of its stratum.
        # Entry e of `_pooled` is at the index e + `_table_offsets[cell]`.
        widths = self._pooled.lengths[self._cell_strata]
        self._table_bounds = np.append(0, widths.cumsum())
        self._table_offsets = get_segment_starts(widths) - self._pooled.starts[self._cell_strata]
        sample_frequencies = samples.counts / samples.sizes.repeat(samples.lengths)
        frequencies = np.zeros(widths.sum())
        frequencies[self._table_offsets.repeat(samples.lengths) + pooled_entries] = (
            sample_frequencies
        )
        strata, stratum_count = get_segment_indices(self._pooled.lengths), len(group_counts)
        if target == "pooled":
            weights = self._pooled.counts.astype(np.float64)
        else:
            medians = compute_group_medians(
                lambda cells, entries: frequencies[self._table_offsets[cells] + entries],
                self._pooled.lengths,
                group_counts,
            )
            # The medians are all 0 if no value occurs in half of the groups.
            has_medians = sum_by_segment(strata, medians, stratum_count) > 0
            totals = sum_by_segment(pooled_entries, sample_frequencies, len(strata))
            weights = np.where(has_medians[strata], medians, totals)
        expected = weights / sum_by_segment(strata, weights, stratum_count)[strata]
        expected = expected[np.arange(len(frequencies)) - self._table_offsets.repeat(widths)]
        surplus = np.maximum(frequencies - expected, 0)
        self._reassignment_probabilities = divide_safely(surplus, frequencies, 0.0)
        self._cumulative_deficits = np.append(0, np.maximum(expected - frequencies, 0).cumsum())

    def draw_reassignments(
        self,
        cells: IntArray,
        counts: ValueCounts,
        selection_variates: FloatArray,
        destination_variates: FloatArray,
    ) -> Reassignments:
        """Do the work that all levels share, for rows whose sample s belongs to `cells[s]`.

        Each row has two variates, uniform on [0, 1): `selection_variates` selects the rows to
        reassign, and `destination_variates` their new values. A value that was not fitted stays.
        """
        cells = cells.repeat(counts.lengths)
        entries, is_seen = self._pooled.find_entries(self._cell_strata[cells], counts.values)
        table_indices = self._table_offsets[cells] + entries
        probabilities = self._reassignment_probabilities[table_indices] * is_seen
        probabilities = probabilities.repeat(counts.counts)
        rows = np.flatnonzero(selection_variates < probabilities)
        cells = cells.repeat(counts.counts)[rows]
        starts, stops = self._table_bounds[cells], self._table_bounds[cells + 1]
        lower, upper = self._cumulative_deficits[starts], self._cumulative_deficits[stops]
        offsets = lower + destination_variates[rows] * (upper - lower)
        destinations = np.minimum(self._cumulative_deficits.searchsorted(offsets, "right"), stops)
        return Reassignments(
            counts.values.repeat(counts.counts),
            rows,
            selection_variates[rows],
            probabilities[rows],
            self._pooled.values[destinations - 1 - self._table_offsets[cells]],
        )


@dataclass(frozen=True)
class Reassignments:
    """The `values` of all rows, and the `rows` that level 1 reassigns to `destinations`."""

    values: FloatArray
    rows: IntArray
    variates: FloatArray
    probabilities: FloatArray
    destinations: FloatArray

    def compute_values(self, level: float, path: RepairPath) -> FloatArray:
        """Return each row's value, on either `path`. A reassignment holds at all higher levels."""
        reassigned = np.flatnonzero(self.variates < level * self.probabilities)
        repaired = self.values.copy()
        repaired[self.rows[reassigned]] = self.destinations[reassigned]
        return repaired
