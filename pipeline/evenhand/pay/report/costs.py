"""The costs after disclosure control: by method, against chance, and by group."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from evenhand.pay import terms
from evenhand.pay.cost_comparison import (
    CostComparison,
    MethodCost,
    count_inversions,
    format_cost,
    read_cost_comparison,
)
from evenhand.pay.report.headcounts import Headcounts
from evenhand.pay.unit_labels import format_cost_heading
from evenhand.reporting.charts import Bar, BarChart
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.document import Cell, Figure, Section, Table
from evenhand.reporting.formatting import (
    SUPPRESSED_TEXT,
    format_headcount,
    format_money,
    format_rounded_money,
)

_MAX_GROUPS = 8
# A cost and its share give the payroll to 1% at best. From this headcount that is three salaries.
_MIN_HEADCOUNT_MASKING_SHARES = 300


@dataclass(frozen=True)
class GroupCost:
    label: str
    adjusted_count: int
    cost: float


@dataclass(frozen=True)
class CostSummary:
    comparison: CostComparison
    adjusted_count: int
    chance_interval: tuple[float, float] | None  # of the pooled method
    permutation_count: int
    pool_part: float | None
    group_costs: list[GroupCost]  # sums to the plan's cost, or is empty

    @property
    def is_plan_visible(self) -> bool:
        return self.comparison.plan.cost is not None


def read_cost_summary(context: ReportContext, headcounts: Headcounts) -> CostSummary:
    """Return the costs, with None for each suppressed value."""
    rows = {row["method"]: row for row in context.read_table("method_costs")}
    comparison = _apply_disclosure_control(read_cost_comparison(context), rows, headcounts)
    disclosure, is_exact = context.disclosure, headcounts.cost_precision.is_exact
    is_plan_visible = comparison.plan.cost is not None
    part_counts = (
        headcounts.sum_by_group(field_name).total()
        for field_name in ("gap_part_count", "pool_part_count")
    )
    is_pool_part_visible = is_plan_visible and is_exact and disclosure.is_safe(*part_counts)
    # Each bound approximates the cost of one permutation, which can be one person's raise.
    # Show the interval only if both bounds are at least `min_cell_size` mean adjustments.
    pooled = rows["pooled"]
    interval = pooled["chance_low"], pooled["chance_high"]
    is_interval_visible = (
        is_exact
        and any(x.method == "pooled" and x.chance_cost for x in comparison.costs)
        and min(map(abs, interval)) * pooled["people_raised"]
        > disclosure.min_cell_size * abs(pooled["cost"])
    )
    are_groups_visible = is_plan_visible and headcounts.raise_precision.is_exact
    return CostSummary(
        comparison,
        headcounts.adjusted_counts.total(),
        interval if is_interval_visible else None,
        pooled["shuffles"],
        sum(stratum.pool_part for stratum in headcounts.strata) if is_pool_part_visible else None,
        _compute_group_costs(headcounts) if are_groups_visible else [],
    )


def _apply_disclosure_control(
    comparison: CostComparison, rows: Mapping[str, Row], headcounts: Headcounts
) -> CostComparison:
    disclosure, precision = headcounts.disclosure, headcounts.cost_precision
    proposed_count, non_pooled_count = (
        headcounts.sum_by_group(field_name).total()
        for field_name in ("proposed_count", "non_pooled_count")
    )

    def is_visible(entry: MethodCost) -> bool:
        if entry.is_plan:
            return headcounts.is_cost_visible
        if not headcounts.is_target_safe:
            return False
        if entry.method == comparison.plan.method:
            # The cost before the budget covers at least the people whom the method raises under it.
            return disclosure.meets_min_size(proposed_count)
        if entry.method == "pooled" and not disclosure.is_safe(non_pooled_count):
            return False  # less the plan's cost, it would be the raises of a few people
        return entry.cost == 0 or disclosure.meets_min_size(rows[entry.method]["people_raised"])

    def control_entry(entry: MethodCost) -> MethodCost:
        if entry.cost is None or math.isnan(entry.cost):
            return entry
        # A cost of 0 is nobody's raise, so other runs do not restrict it.
        cost = (entry.cost and precision.round_money(entry.cost)) if is_visible(entry) else None
        if cost is None:
            return replace(entry, cost=None, chance_cost=None, p_value=None)
        chance_cost = entry.chance_cost and precision.round_money(entry.chance_cost)
        return replace(entry, cost=cost, chance_cost=chance_cost)

    headcount = headcounts.sum_by_group("headcount").total()
    is_payroll_safe = headcount >= _MIN_HEADCOUNT_MASKING_SHARES or (
        precision.is_exact
        and disclosure.is_safe(headcount - sum(headcounts.sum_for_pair("headcount")))
    )
    # With few people raised, the affordable gap approximates their category's own gap. With few
    # overrides, it gives the part of the budget that they leave.
    gap = comparison.affordable_gap
    is_gap_safe = disclosure.meets_min_size(proposed_count) and not headcounts.has_few_overrides
    return replace(
        comparison,
        costs=[control_entry(entry) for entry in comparison.costs],
        payroll=comparison.payroll if is_payroll_safe else None,
        affordable_gap=precision.round_detail(gap) if gap and is_gap_safe else None,
    )


def _compute_group_costs(headcounts: Headcounts) -> list[GroupCost]:
    """Return the cost of each visible group, then the combined cost of the other groups."""
    disclosure, adjusted_counts = headcounts.disclosure, headcounts.adjusted_counts
    group_sizes = headcounts.sum_by_group("headcount")
    names_by_size = (name for name, _ in group_sizes.most_common())
    candidate_names = [
        name
        for name in dict.fromkeys([*headcounts.group_pair, *names_by_size])
        if disclosure.meets_min_size(group_sizes[name])
        and disclosure.is_safe(adjusted_counts[name])
    ][:_MAX_GROUPS]
    visible_names = disclosure.apply_secondary_suppression(
        {name: [adjusted_counts[name]] for name in candidate_names}, [adjusted_counts.total()]
    )

    def sum_groups(label: str, names: set[str]) -> GroupCost:
        cost = sum(stratum.cost for stratum in headcounts.strata if stratum.group_name in names)
        return GroupCost(label, sum(adjusted_counts[name] for name in names), cost)

    group_costs = [sum_groups(name, {name}) for name in candidate_names if name in visible_names]
    remainder = sum_groups("All other groups", group_sizes.keys() - visible_names)
    return [*group_costs, remainder] if group_costs and remainder.adjusted_count else group_costs


def build_cost_figure(context: ReportContext, costs: CostSummary) -> Figure | None:
    """Return the chart of the visible costs, or None if the plan's cost is suppressed."""
    comparison, plan = costs.comparison, costs.comparison.plan
    if plan.cost is None:
        return None
    bars = [Bar(f"{terms.PLAN}: {plan.method} method", plan.cost, format_rounded_money(plan.cost))]
    for entry in comparison.costs:
        label = entry.method.capitalize()
        if not entry.is_plan and entry.cost is not None and not math.isnan(entry.cost):
            suffix = ", before the budget" if entry.method == plan.method else " method"
            bars.append(
                Bar(label + suffix, entry.cost, format_rounded_money(entry.cost), is_muted=True)
            )
        if entry.cost and (chance_cost := entry.chance_cost):
            label += ", by chance alone"
            bars.append(Bar(label, chance_cost, format_rounded_money(chance_cost), is_muted=True))
    caption = (
        "Chance is the average cost when the group labels are shuffled within each category, "
        f"{costs.permutation_count:,} times."
    )
    if costs.chance_interval:
        low, high = map(format_rounded_money, costs.chance_interval)
        caption += f" Under the pooled method, 95% of the shuffles cost from {low} to {high}."
    title = f"{format_cost_heading(context.run_record)}, beside chance and other methods"
    return Figure(title, BarChart(bars), caption)


def build_options_section(context: ReportContext, costs: CostSummary) -> Section:
    """Return the first page's table of the costs."""
    comparison = costs.comparison
    rows = [
        (
            Cell(entry.name, f"{entry.method} method", badge=terms.PLAN if entry.is_plan else ""),
            format_cost(entry.cost),
            comparison.format_share(entry),
            format_rounded_money(entry.chance_cost) if entry.cost and entry.chance_cost else "",
        )
        for entry in comparison.costs
    ]
    cost_heading = format_cost_heading(context.run_record)
    headings = ("Option", cost_heading, terms.PAYROLL_SHARE, terms.CHANCE_COST)
    note = "The options are alternatives, and leave out employer's charges."
    if any(row[-1] for row in rows):
        note += f" “{terms.CHANCE_COST}” is what the option would cost even if pay were fair."
    if not context.run_record["currency"]:
        note += " Amounts are in the currency of the payroll file, which the audit does not name."
    if any(entry.cost is None for entry in comparison.costs):
        note += f" A cost is {SUPPRESSED_TEXT} where it could reveal the pay of a few people."
    table = Table.from_rows(headings, rows, "wide options")
    return Section("What it costs", tables=[table], notes=[note])


def build_cost_section(context: ReportContext, costs: CostSummary) -> Section:
    comparison = costs.comparison
    paragraphs = [
        "Each option on the first page is one method of setting raises, which the appendix "
        "describes. Payroll is the basic pay of everybody audited.",
        *filter(None, map(comparison.describe_chance, comparison.costs)),
    ]
    if (cost := comparison.plan.cost) and format_money(cost) != format_rounded_money(cost):
        paragraphs.append(f"The proposed raises add up to {format_money(cost)} {comparison.unit}.")
    if costs.pool_part and comparison.plan.method == "pooled":
        paragraphs.append(
            f"Of the proposed cost, {format_rounded_money(costs.pool_part)} {comparison.unit} "
            "comes from the pay in related categories, not from a difference within the person's "
            "own."
        )
    if review_text := _describe_review_counts(context):
        paragraphs.append(review_text)
    figures = [figure] if (figure := build_cost_figure(context, costs)) else []
    if costs.adjusted_count and costs.group_costs:
        bars = [
            Bar(
                f"{group.label}: {format_headcount(group.adjusted_count)}",
                group.cost,
                format_rounded_money(group.cost),
            )
            for group in costs.group_costs
        ]
        chart = BarChart(bars, comparison.plan.cost or 0.0)
        figures.append(Figure("The proposed cost, by group", chart))
    notes = []
    if (
        any(x is not None for x in context.settings["limits"].values())
        or (context.run_record["overrides"])
    ):
        notes.append("This audit's limits and overrides do not apply to the other methods' costs.")
    if context.settings["method"]["direction"] == "both":
        notes.append("The calibrated and threshold methods only raise pay, so they are left out.")
    if costs.is_plan_visible and costs.adjusted_count and not costs.group_costs:
        notes.append(
            f"The cost by group is {SUPPRESSED_TEXT}: it could reveal the raises of a few people."
        )
    return Section("The costs in detail", paragraphs, figures, notes=notes)


def _describe_review_counts(context: ReportContext) -> str:
    """Return the sentences on the numbers of overrides and inversions, or ""."""
    sentences = []
    if override_count := context.run_record["overrides"]:
        sentences.append(
            f"An override, with a recorded reason, sets the raise of "
            f"{format_headcount(override_count)}."
        )
    if context.settings["columns"]["factors"] and context.run_record["people_raised"]:
        inversion_count = count_inversions(context)
        sentences.append(
            f"The raises put {format_headcount(inversion_count) if inversion_count else 'nobody'} "
            "behind a colleague with lower expected pay"
            f"{'; the confidential workbook lists them' * bool(inversion_count)}."
        )
    return " ".join(sentences)
