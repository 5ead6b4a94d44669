"""The three costs of every summary, and their wording on the page and in the terminal."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import duckdb

from evenhand.core.thresholds import ASSESSMENT_THRESHOLD, SIGNIFICANCE_LEVEL
from evenhand.pay import terms
from evenhand.pay.unit_labels import format_pay_unit
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.formatting import (
    SUPPRESSED_TEXT,
    format_money,
    format_percent,
    format_rounded_money,
    null_to_nan,
)

COMPARED_METHODS = ("calibrated", "threshold", "pooled")


@dataclass(frozen=True)
class MethodCost:
    """The cost of one option. An amount is None if suppressed, and NaN if not computed."""

    method: str
    name: str
    is_plan: bool  # whether `cost` is the sum of the run's adjustments
    cost: float | None
    chance_cost: float | None = None  # the mean over the permutations, before any budget
    p_value: float | None = None
    is_budgeted: bool = False  # whether a binding budget sets `cost`


@dataclass(frozen=True)
class CostComparison:
    """`COMPARED_METHODS`, then the run's own method if it is another, then the budgeted plan."""

    costs: Sequence[MethodCost]
    unit: str
    payroll: float | None  # None if no share of it is shown
    budget: float | str | None  # the setting: an amount or a percentage
    affordable_gap: float | None  # the `max_gap` of `threshold` under a binding budget

    @property
    def plan(self) -> MethodCost:
        return next(entry for entry in self.costs if entry.is_plan)

    def format_share(self, entry: MethodCost) -> str:
        """Return the cost as a percentage of payroll, to two significant digits, or ""."""
        if not self.payroll or entry.cost is None or math.isnan(entry.cost):
            return ""
        percentage = float(f"{100 * entry.cost / self.payroll:.2g}")
        if 0 < abs(percentage) < 0.001:
            return "under 0.001%"
        decimals = max(1 - math.floor(math.log10(abs(percentage))), 0) if percentage else 0
        return f"{percentage:z,.{decimals}f}%".replace("-", "−")

    def describe_cost(self, entry: MethodCost) -> str:
        """Return a phrase such as `2,000 EUR per year (5.3% of payroll)`."""
        if entry.cost is None or math.isnan(entry.cost):
            return format_cost(entry.cost)
        share = self.format_share(entry) if entry.cost else ""
        return f"{format_rounded_money(entry.cost)} {self.unit}" + (
            share and f" ({share} of payroll)"
        )

    def describe_chance(self, entry: MethodCost) -> str:
        """Return the sentence on the permutation test of `entry`, or "" if there is none."""
        if entry.p_value is None or entry.cost == 0:
            return ""
        verdict = (
            f"{_describe_significance(entry.p_value)} "
            f"(p = {entry.p_value:.{3 if entry.p_value < 0.1 else 2}f})"
        )
        if entry.chance_cost is None:
            return f"The {entry.method} method's need for raises {verdict}."
        is_before_budget = self.plan.is_budgeted and self.plan.method == entry.method
        return (
            f"Even with fair pay, the {entry.method} method would cost about "
            f"{format_rounded_money(entry.chance_cost)} by chance alone; its cost"
            f"{' before the budget' * is_before_budget} {verdict}."
        )

    def describe_budget(self) -> str:
        """Return a phrase such as `a budget of 0.5% of payroll`. Requires a budget."""
        if isinstance(self.budget, str):
            return f"a budget of {self.budget} of payroll"
        return f"a budget of {format_money(self.budget or 0.0)} {self.unit}"

    def describe_affordable_gap(self) -> str:
        if self.affordable_gap is None:
            return ""
        return (
            "The lowest limit on unexplained gaps that the budget affords is "
            f"{format_percent(self.affordable_gap)}."
        )


def format_cost(
    cost: float | None, formatter: Callable[[float], str] = format_rounded_money
) -> str:
    if cost is None:
        return SUPPRESSED_TEXT
    return "not computed" if math.isnan(cost) else formatter(cost)


def read_cost_comparison(context: ReportContext) -> CostComparison:
    """Return the costs without disclosure control. The run may be of version 0.1."""
    run_record, settings = context.run_record, context.settings
    rows: dict[str, Row] = {row["method"]: row for row in context.read_table("method_costs")}
    own_method = run_record["method"]
    max_gap = settings["method"].get("max_gap", ASSESSMENT_THRESHOLD)
    applied_max_gap = run_record.get("max_gap") or 0.0
    is_gap_limited = applied_max_gap > max_gap
    budget = settings["limits"]["budget"]
    # Version 0.1 stored no `budget_scale`, so its budgets count as binding.
    is_scaled = budget is not None and (run_record["budget_scale"] or 0.0) < 1
    is_budget_binding = is_gap_limited or is_scaled

    def build_entry(method: str) -> MethodCost:
        row = rows.get(method, {})
        entry = MethodCost(
            method,
            terms.format_cost_name(method, max_gap),
            method == own_method,
            null_to_nan(row.get("cost")),
            row.get("chance_cost"),
            row.get("p_value"),
        )
        if not (entry.is_plan and is_budget_binding):
            return entry
        if row.get("unbudgeted_cost") is None:
            # Version 0.1 stored no cost before the budget, and capped `chance_cost` at the budget.
            return replace(entry, is_plan=False, cost=math.nan, chance_cost=None)
        return replace(entry, is_plan=False, cost=row["unbudgeted_cost"])

    costs = [build_entry(method) for method in dict.fromkeys([*COMPARED_METHODS, own_method])]
    if is_budget_binding:
        costs.append(
            MethodCost(own_method, terms.BUDGETED_COST, True, run_record["cost"], is_budgeted=True)
        )
    return CostComparison(
        costs,
        format_pay_unit(run_record["pay_period"], run_record.get("currency")),
        run_record["payroll"] if run_record["payroll"] > 0 else None,
        budget,
        applied_max_gap if is_gap_limited else None,
    )


def count_inversions(context: ReportContext) -> int:
    """Return the number of rows of `inversions`, which is 0 if the run did not write it."""
    try:
        [row] = context.fetch_rows("SELECT count(*) AS row_count FROM inversions")
    except duckdb.CatalogException:
        return 0
    return int(row["row_count"])


def _describe_significance(p_value: float) -> str:
    """Return the predicate of a sentence that states the result of the permutation test.

    The test is one-sided, so a cost with `p_value` above half the significance level can be
    significant and still lie inside the two-sided 95% interval. It is qualified with "probably".
    """
    if p_value > SIGNIFICANCE_LEVEL:
        return "could be due to chance"
    return f"is {'probably ' * (p_value > SIGNIFICANCE_LEVEL / 2)}more than chance explains"
