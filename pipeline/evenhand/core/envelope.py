"""The upper envelope of the groups' quantile functions in each category."""

import numpy as np
from numpy.typing import NDArray

from evenhand.core.curves import PiecewiseLinearCurves, merge_knots
from evenhand.core.payroll import Payroll
from evenhand.core.segments import BoolArray, CodeArray, FloatArray, IntArray

# A curve within this fraction of an intersection passes through it, but for rounding error.
_TOLERANCE = 1e-13


class Envelope:
    """Q_local(p) = max over groups g of Q_g(p), per category.

    Source: the symmetric target of R. Tjörnhammar's counterpartner, DOI 10.5281/zenodo.3833963.
    """

    def __init__(self, payroll: Payroll, min_evidence: int) -> None:
        self.payroll = payroll
        # Shape (groups, categories): whether the group enters the maximum. A group smaller than
        # both the evidence size and `min_evidence` does not.
        self.shapes = payroll.sizes >= np.clip(payroll.evidence, 1, min_evidence)
        # Shape (slots, categories): the cells that enter the maximum. A category with fewer such
        # cells than slots repeats its first.
        counts = self.shapes.sum(axis=0)
        groups = np.argsort(~self.shapes, axis=0, kind="stable")[: max(counts.max(), 1)]
        groups = np.where(np.arange(len(groups))[:, None] < counts, groups, groups[0])
        self._slot_cells = groups * payroll.category_count + np.arange(payroll.category_count)

    def evaluate(self, category: IntArray, percentile: FloatArray) -> FloatArray:
        """Evaluate Q_local. `category`, `percentile` and the result have shape (points,)."""
        maximum = self._evaluate_slot(0, category, percentile)
        for slot in range(1, len(self._slot_cells)):
            np.maximum(maximum, self._evaluate_slot(slot, category, percentile), out=maximum)
        return maximum

    def compute_curves(self, category_mask: BoolArray) -> PiecewiseLinearCurves:
        """Return the exact envelopes of the categories in `category_mask`, shape (categories,).

        The knots are those of every contributing group, plus the intersections of their curves.
        """
        payroll, is_used = self.payroll, self.shapes & category_mask
        knots = payroll.cells.compute_knots()[payroll.repeat_by_cell(is_used)]
        cell_sizes = payroll.sizes * is_used
        categories = np.broadcast_to(np.arange(payroll.category_count), cell_sizes.shape)
        category = np.repeat(categories, cell_sizes.ravel())
        order = merge_knots(category, knots, payroll.category_count)
        category, knots = category.take(order), knots.take(order)
        if len(self._slot_cells) > 2:  # small groups share most of their knots
            is_distinct = np.r_[True, (knots[1:] != knots[:-1]) | (category[1:] != category[:-1])]
            category, knots = category[is_distinct], knots[is_distinct]
        values, slots = self._find_maximum(category, knots)

        # Every Q is linear between adjacent knots, so the argmax changes only in intervals whose
        # endpoints differ in it.
        left = np.flatnonzero((slots[:-1] != slots[1:]) & (category[:-1] == category[1:]))
        ends = np.array([left, left + 1])
        intervals, new_knots, new_values = self._find_intersections(
            category[left], knots[ends], values[ends], slots[ends]
        )
        positions = left[intervals] + 1
        return PiecewiseLinearCurves(
            np.bincount(category[positions], minlength=len(category_mask))
            + np.bincount(category, minlength=len(category_mask)),
            np.insert(knots, positions, new_knots),
            np.insert(values, positions, new_values),
        )

    def _find_intersections(
        self, category: IntArray, knots: FloatArray, values: FloatArray, slots: CodeArray
    ) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return the interval index, percentile and value of Q_local's corners, in that order.

        `category` has shape (intervals,). The others have shape (2, intervals), for the left and
        the right end, and every Q is linear in between.
        """
        interval = np.arange(len(category))
        corners = [(interval[:0], np.empty(0), np.empty(0))]
        for _ in range(len(self._slot_cells) - 1):
            # The lead of each end's maximum over the curve that is highest at the other end.
            cells = self._slot_cells[slots[::-1], category[interval]]
            margins = values - self.payroll.cells.compute_quantiles(cells, knots)
            intersecting = np.flatnonzero((margins > 0).all(axis=0))
            interval = interval[intersecting]
            knots, values, margins = (x[:, intersecting] for x in (knots, values, margins))
            slots, fraction = slots[:, intersecting], margins[0] / margins.sum(axis=0)
            knot = knots[0] + fraction * (knots[1] - knots[0])
            value, slot = self._find_maximum(category[interval], knot)
            corners.append((interval, knot, value))

            # Where a third curve exceeds the intersection, both halves contain a further one.
            crossing = values[0] + fraction * (values[1] - margins[1] - values[0])
            split = np.flatnonzero(value - crossing > _TOLERANCE * np.abs(value))
            if not len(split):
                break
            interval = np.tile(interval[split], 2)
            knots, values = (
                _split_intervals(knots, knot, split),
                _split_intervals(values, value, split),
            )
            slots = _split_intervals(slots, slot, split)
        interval, knot, value = map(np.concatenate, zip(*corners, strict=True))
        order = np.lexsort((knot, interval)) if len(corners) > 2 else slice(None)
        return interval[order], knot[order], value[order]

    def _evaluate_slot(self, slot: int, category: IntArray, percentile: FloatArray) -> FloatArray:
        cell = self._slot_cells[slot].take(category)
        return self.payroll.cells.compute_quantiles(cell, percentile)

    def _find_maximum(
        self, category: IntArray, percentile: FloatArray
    ) -> tuple[FloatArray, CodeArray]:
        """Return Q_local and the lowest slot that attains it."""
        maximum = self._evaluate_slot(0, category, percentile)
        argmax_slot = np.zeros(len(maximum), dtype=np.int8)
        for slot in range(1, len(self._slot_cells)):
            values = self._evaluate_slot(slot, category, percentile)
            np.maximum(argmax_slot, (values > maximum) * np.int8(slot), out=argmax_slot)
            np.maximum(maximum, values, out=maximum)
        return maximum, argmax_slot


def _split_intervals[T: np.generic](
    ends: NDArray[T], middle: NDArray[T], selected: IntArray
) -> NDArray[T]:
    """Return the `ends` of the left halves of the `selected` intervals, then of the right ones."""
    points = np.array([ends[0, selected], middle[selected], ends[1, selected]])
    return np.concatenate([points[:2], points[1:]], axis=1)
