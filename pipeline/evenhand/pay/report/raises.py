"""The histogram of adjustments, and the gap reduction as a function of the budget."""

from collections import Counter
from dataclasses import dataclass

from evenhand.pay.report.headcounts import RAISE_BIN_EDGES, Headcounts
from evenhand.pay.unit_labels import format_pay_unit
from evenhand.reporting.charts import Bar, BarChart, LineChart, Series
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Figure, Section
from evenhand.reporting.formatting import format_headcount
from evenhand.reporting.svg import Axis, Point, format_number_tick, format_percent_tick

_COST_CURVE_STRIDE = 2
# The divisor of the budget axis, and the suffix of its title.
_BUDGET_SCALES = (
    (1e9, ", in billions"),
    (1e6, ", in millions"),
    (1e3, ", in thousands"),
    (1.0, ""),
)


@dataclass(frozen=True)
class RaiseSummary:
    histogram: list[tuple[str, int]]  # (bin label, headcount)
    # (budget, reduction of the absolute gap in percentage points)
    overall_gap_reductions: list[Point]
    category_gap_reductions: list[Point]


def read_raise_summary(
    context: ReportContext, headcounts: Headcounts, is_within_gap_visible: bool
) -> RaiseSummary | None:
    """Return the summary, or None if there is no adjustment or the cost is suppressed."""
    if not headcounts.is_cost_visible or not headcounts.adjusted_counts.total():
        return None
    if not headcounts.raise_precision.is_exact:
        return None
    # The curve ends at the cost without overrides, and `threshold` spends a budget otherwise.
    is_curve_visible = (
        headcounts.is_adjusted_gap_visible
        and headcounts.is_basic_gap_visible
        and not headcounts.has_few_overrides
        and context.run_record["method"] != "threshold"
    )
    rows = context.read_table("cost_curve") if is_curve_visible else []
    rows = [row for row in rows if context.disclosure.is_safe(row["people_raised"])]
    rows = rows[:-1][::_COST_CURVE_STRIDE] + rows[-1:]

    def compute_reductions(column: str) -> list[Point]:
        # The curve's gaps exclude outliers, so differencing them with the statutory gap would
        # disclose the outliers' pay. Only the change from the first point is shown.
        gaps = [(row["budget"], abs(row[column])) for row in rows if row[column] is not None]
        return [(budget, round(100 * (gaps[0][1] - gap), 1)) for budget, gap in gaps]

    return RaiseSummary(
        _compute_histogram(headcounts),
        compute_reductions("mean_gap"),
        compute_reductions("category_gap") if is_within_gap_visible else [],
    )


def _compute_histogram(headcounts: Headcounts) -> list[tuple[str, int]]:
    bin_counts: Counter[int] = Counter()
    for stratum in headcounts.strata:
        if stratum.counted and stratum.bin_number is not None:
            bin_counts[stratum.bin_number] += stratum.headcount
    max_bin = len(RAISE_BIN_EDGES) + 1
    min_bin = -max_bin if min(bin_counts) < 0 else 1
    merged_bins = headcounts.disclosure.merge_small_bins(
        [number for number in range(min_bin, max_bin + 1) if number],
        lambda number: [bin_counts[number]],
    )
    return [
        (
            _format_bin_label(numbers[0], numbers[-1], min_bin),
            sum(bin_counts[number] for number in numbers),
        )
        for numbers in merged_bins
    ]


def _format_bin_label(first_bin: int, last_bin: int, min_bin: int) -> str:
    """Label the bins `first_bin` to `last_bin`. The lower edge of `min_bin` is omitted."""
    edges = [*(-edge for edge in reversed(RAISE_BIN_EDGES)), 0.0, *RAISE_BIN_EDGES]
    edge_labels = ["", *map(format_percent_tick, edges), ""]
    zero_index = len(RAISE_BIN_EDGES) + 1
    low = "" if first_bin == min_bin else edge_labels[zero_index + first_bin - (first_bin > 0)]
    high = edge_labels[zero_index + last_bin + (last_bin < 0)]
    if low and high:
        return f"{low} to {high}"
    return f"Over {low}" if low else f"Up to {high}" if high else "Any size"


def build_raises_section(
    context: ReportContext, headcounts: Headcounts, raises: RaiseSummary
) -> Section:
    noun = "raises" if context.settings["method"]["direction"] == "up" else "adjustments"
    bars = [Bar(label, count, format_headcount(count)) for label, count in raises.histogram]
    figures = [Figure(f"Size of the {noun}, as a share of basic pay", BarChart(bars))]
    if len(raises.overall_gap_reductions) > 1:
        figures.append(_build_budget_figure(context, headcounts, raises))
    return Section(f"The {noun}", figures=figures)


def _build_budget_figure(
    context: ReportContext, headcounts: Headcounts, raises: RaiseSummary
) -> Figure:
    (group_a, group_b), run_record = headcounts.group_pair, context.run_record
    unit = format_pay_unit(run_record["pay_period"], run_record["currency"])
    all_series = [Series.from_palette(0, "Overall gap", raises.overall_gap_reductions)]
    if points := raises.category_gap_reductions:
        all_series.append(Series.from_palette(1, "Average gap within a category", points))
    budgets, reductions = zip(*raises.overall_gap_reductions, *points, strict=True)
    divisor, suffix = next(
        (scale for scale in _BUDGET_SCALES if max(budgets) >= scale[0]), _BUDGET_SCALES[-1]
    )
    x_axis = Axis.from_values(
        f"Budget, {unit}{suffix}", budgets, lambda budget: format_number_tick(budget / divisor)
    )
    y_axis = Axis.from_values(
        "Narrowing of the gap, in percentage points", [0.0, 1.0, *reductions], format_number_tick
    )
    caption = (
        f"The gaps are between {group_a} and {group_b}, in mean basic pay. The largest shortfalls "
        "are paid first."
    )
    return Figure("What each budget achieves", LineChart(x_axis, y_axis, all_series), caption)
