"""The decisions that follow from a pay audit's visible results, most urgent first."""

import math
from collections.abc import Sequence

from evenhand.core.thresholds import SIGNIFICANCE_LEVEL
from evenhand.pay.compliance.report import count_underpaid_jobs
from evenhand.pay.gap_breakdown import GapPart
from evenhand.pay.report.categories import CategorySummary
from evenhand.pay.report.costs import CostSummary
from evenhand.pay.report.gaps import GapSummary
from evenhand.pay.report.statutory import StatutoryFigures
from evenhand.reporting.context import ReportContext
from evenhand.reporting.formatting import format_headcount, format_percent, format_points
from evenhand.reporting.svg import truncate_text
from evenhand.reporting.terminal_text import format_count

_MAX_STEPS = 5
# A part of the gap gets a step from this size, and from this share of the largest part.
_MIN_PART_GAP, _MIN_PART_SHARE = 0.01, 0.25
_MAX_UNCOMPARED_SHARE = 0.2
_CLAUSES_BY_ACTION = {
    "overdue": "the deadline has passed",
    "remedy": "it is more than chance",
    "record": "the factors explain it: record the reason",
}
_URGENT_ACTIONS = ("overdue", "remedy", "review")


def list_next_steps(
    context: ReportContext,
    gaps: GapSummary,
    parts: Sequence[GapPart],
    categories: CategorySummary,
    costs: CostSummary,
    statutory_figures: StatutoryFigures | None,
) -> list[str]:
    steps = [
        _advise_on_plan(context, gaps, costs, statutory_figures),
        _advise_on_categories(categories, costs),
        *_advise_on_parts(context, parts),
    ]
    if underpaid_count := count_underpaid_jobs(context):
        steps.append(
            f"Review the pay of {format_count(underpaid_count, 'female-dominated job')}: other "
            "jobs of equal or lower value are paid more. The costs above leave this out."
        )
    if context.run_record["uncompared_share"] >= _MAX_UNCOMPARED_SHARE:
        steps.append("Form wider categories of equal work, so that more people can be compared.")
    return [step for step in steps if step][:_MAX_STEPS]


def _advise_on_plan(
    context: ReportContext, gaps: GapSummary, costs: CostSummary, figures: StatutoryFigures | None
) -> str:
    comparison, plan = costs.comparison, costs.comparison.plan
    if plan.cost is None:
        return "Review the proposed raises in the confidential workbook, which has their cost."
    budget_text = "" if comparison.budget is None else f" within {comparison.describe_budget()}"
    if not costs.adjusted_count:
        sentence = f"The audit proposes no raises{budget_text}"
        if plan.is_budgeted:
            return f"{sentence}. Decide whether to set a larger budget."
        if plan.method == "calibrated" and gaps.could_be_chance:
            return f"{sentence}: it finds no clear gap in basic pay for equal work to close."
        return f"{sentence}."
    people_text, cost_text = format_headcount(costs.adjusted_count), comparison.describe_cost(plan)
    proposal = f"raises for {people_text}, costing {cost_text}{budget_text}"
    if context.settings["method"]["direction"] == "both":
        proposal = f"adjustments, up or down, for {people_text}, at a net cost of {cost_text}"
    # The 5% limit applies whatever chance explains, so `threshold` is not judged by its p-value.
    p_value = next(entry.p_value for entry in comparison.costs if entry.method == plan.method)
    if plan.method != "threshold" and p_value is not None and p_value > SIGNIFICANCE_LEVEL:
        return (
            f"Do not yet approve the proposed {proposal}: even fair pay could show such a cost by "
            "chance. Weigh the other options above first."
        )
    sentence = f"Approve {proposal}."
    gap = figures.find_gap("mean_gap") if figures else None
    if gap and gap.after is not None and math.isfinite(gap.after):
        sentence += f" The mean gap would then be {format_percent(gap.after)}."
    if plan.is_budgeted:
        sentence += " Decide when to fund what the budget leaves unpaid."
    return f"{sentence} {comparison.describe_affordable_gap()}".rstrip()


def _advise_on_categories(categories: CategorySummary, costs: CostSummary) -> str:
    if not categories.is_within_gap_visible:
        return ""
    counts = categories.action_counts
    if open_count := categories.assessment_count - counts["justified"]:
        count_text = format_count(open_count, "category", "categories")
        sentences = [
            f"Justify or remedy the gap in {count_text}.",
            *(
                f"In {f'{counts[action]:,}' if open_count > 1 else 'that one'}, {clause}."
                for action, clause in _CLAUSES_BY_ACTION.items()
                if counts[action]
            ),
            _describe_remedy(open_count, categories.remaining_count, costs),
        ]
    elif counts["review"]:
        count_text = format_count(counts["review"], "category", "categories")
        sentences = [f"Review {count_text} with a gap under 5% that is more than chance."]
    else:
        return "No category has a gap to act on. Repeat the audit after the next pay review."
    listed = categories.listed_categories
    if categories.flagged_count > 1 and listed and listed[0].action in _URGENT_ACTIONS:
        sentences.append(f"Start with category {truncate_text(listed[0].title, 60)}.")
    return " ".join(filter(None, sentences))


def _describe_remedy(open_count: int, remaining_count: int | None, costs: CostSummary) -> str:
    """Return what the proposed raises close, or else what `threshold` would cost, or ""."""
    if remaining_count is not None:
        closed_count = open_count - remaining_count
        return (
            f"The proposed raises bring {f'{closed_count:,}' if closed_count else 'none'} under 5%."
        )
    comparison = costs.comparison
    threshold = next(entry for entry in comparison.costs if entry.method == "threshold")
    if costs.adjusted_count or not (threshold.cost or 0) > 0:
        return ""
    return f"To {threshold.name.lower()} would cost {comparison.describe_cost(threshold)}."


def _advise_on_parts(context: ReportContext, parts: Sequence[GapPart]) -> list[str]:
    """Return a step for each large part that raises for equal work do not close."""
    variable_parts = [part for part in parts if part.kind == "variable"]
    job_mix_parts = [part for part in parts if part.kind == "job_mix"]
    total_gap = sum(part.gap for part in parts)
    largest_gap = max((abs(part.gap) for part in parts), default=0.0)
    steps = []
    for candidates in filter(None, (variable_parts, job_mix_parts)):
        part = max(candidates, key=lambda part: part.gap * total_gap)
        if part.gap * total_gap <= 0 or abs(part.gap) < max(
            _MIN_PART_GAP, _MIN_PART_SHARE * largest_gap
        ):
            continue
        size_text = f"{format_points(abs(part.gap))} points of the gap"
        if part.kind == "variable":
            text = (
                f"Review who gets {truncate_text(part.name, 40)}, and why. It makes up {size_text}."
            )
        else:
            group_name = context.run_record["group_a" if part.gap > 0 else "group_b"]
            text = (
                f"Review hiring and promotion: {group_name} more often hold the lower-paid jobs. "
                f"That makes up {size_text}, which raises for equal work do not close."
            )
        steps.append((abs(part.gap), text))
    return [text for _, text in sorted(steps, reverse=True)]
