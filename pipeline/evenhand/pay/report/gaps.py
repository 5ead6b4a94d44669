"""The employer's headline gaps, after disclosure control."""

import math
from dataclasses import dataclass

from evenhand.pay.report.categories import CategorySummary
from evenhand.pay.report.headcounts import Headcounts
from evenhand.reporting.context import ReportContext
from evenhand.reporting.formatting import null_to_nan


@dataclass(frozen=True)
class GapSummary:
    mean_gap: float | None
    median_gap: float | None
    unexplained_gap: tuple[float, float, float] | None  # estimate, lower bound, upper bound

    @property
    def could_be_chance(self) -> bool:
        """Whether the interval of `unexplained_gap` is visible and contains 0."""
        interval = self.unexplained_gap
        return interval is not None and interval[1] <= 0 <= interval[2]


def read_gap_summary(
    context: ReportContext, headcounts: Headcounts, categories: CategorySummary
) -> GapSummary:
    if not headcounts.is_gap_visible:
        return GapSummary(None, None, None)
    gap_parts = {row["part"]: row for row in context.read_table("gap_parts")}
    mean_gap, median_gap = (
        headcounts.gap_precision.round_ratio(null_to_nan(context.run_record[column]))
        for column in ("mean_gap", "median_gap")
    )
    if not (gap_parts and categories.is_within_gap_visible and headcounts.is_basic_gap_visible):
        return GapSummary(mean_gap, median_gap, None)
    # Like the cost, the gap within categories depends on who is compared and in which category.
    gap, low, high = (
        headcounts.cost_precision.round_detail(null_to_nan(gap_parts["unexplained"][column]))
        for column in ("gap", "gap_low", "gap_high")
    )
    if mean_gap is None or gap is None or low is None or high is None:
        return GapSummary(mean_gap, median_gap, None)
    is_defined = math.isfinite(gap + low + high)
    return GapSummary(mean_gap, median_gap, (gap, low, high) if is_defined else None)
