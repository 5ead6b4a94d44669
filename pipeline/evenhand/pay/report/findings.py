"""The findings and key figures at the top of a pay audit's report."""

import math
from collections.abc import Sequence

from evenhand.pay import terms
from evenhand.pay.category_verdicts import list_factor_names
from evenhand.pay.cost_comparison import format_cost
from evenhand.pay.gap_breakdown import GapPart
from evenhand.pay.report.categories import CategorySummary
from evenhand.pay.report.costs import CostSummary
from evenhand.pay.report.entities import EntityGaps
from evenhand.pay.report.gaps import GapSummary
from evenhand.pay.report.headcounts import Headcounts
from evenhand.pay.report.statutory import StatutoryFigures
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import KeyFigure
from evenhand.reporting.formatting import (
    SUPPRESSED_TEXT,
    format_headcount,
    format_list,
    format_money,
    format_optional,
    format_percent,
    format_points,
)
from evenhand.reporting.svg import truncate_text
from evenhand.reporting.terminal_text import format_count

_MAX_NAMED_FACTORS = 3
_MAX_NAME_LENGTH = 40
_MIN_DESCRIBED_GAP = 0.01


def describe_scope(context: ReportContext) -> str:
    """Return a phrase such as `1,233 people in 30 categories and 3 legal entities`."""
    [counts] = context.fetch_rows(
        "SELECT count(*) AS categories, count(DISTINCT entity) AS entities FROM categories"
    )
    scope = (
        f"{format_headcount(context.run_record['headcount'])} in "
        f"{format_count(counts['categories'], 'category', 'categories')}"
    )
    if counts["entities"] > 1:
        scope += f" and {counts['entities']:,} legal entities"
    if excluded_count := context.run_record["rows_set_aside"]:
        scope += f", {format_count(excluded_count, 'row')} set aside"
    return scope


def build_findings(
    context: ReportContext,
    headcounts: Headcounts,
    gaps: GapSummary,
    parts: Sequence[GapPart],
    statutory_figures: StatutoryFigures | None,
    entities: Sequence[EntityGaps],
    costs: CostSummary,
) -> list[str]:
    sentences = [
        f"{_describe_overall_gap(context, headcounts, gaps)} {_describe_entities(entities)}",
        f"{_describe_largest_part(parts)} {_describe_variable_gap(headcounts, statutory_figures)}",
        _describe_unexplained_gap(context, headcounts, gaps, parts),
        _describe_precision(headcounts, gaps, costs),
    ]
    if uncompared_share := context.run_record["uncompared_share"]:
        sentences.append(
            f"{format_percent(uncompared_share)} of the people had too few colleagues of another "
            "group to be compared with. The audit cannot say whether their pay is fair."
        )
    return list(filter(None, map(str.strip, sentences)))


def _describe_entities(entities: Sequence[EntityGaps]) -> str:
    ranked = sorted(
        (entity.mean_gap, truncate_text(entity.name, _MAX_NAME_LENGTH))
        for entity in entities
        if entity.mean_gap is not None and math.isfinite(entity.mean_gap)
    )
    if len(ranked) < 2:
        return ""
    low, high = (f"{format_percent(gap)} ({name})" for gap, name in (ranked[0], ranked[-1]))
    subject = "legal entity" if len(ranked) == entities[0].entity_count else "legal entity shown"
    return f"By {subject}, the gap runs from {low} to {high}."


def _describe_largest_part(parts: Sequence[GapPart]) -> str:
    total_gap = sum(part.gap for part in parts)
    if abs(total_gap) < _MIN_DESCRIBED_GAP:
        return ""
    part = max(parts, key=lambda part: part.gap * total_gap)
    name = {
        "job_mix": f"comes from {terms.JOB_MIX.lower()}",
        "unexplained": "is unexplained",
    }.get(part.kind, f"comes from {truncate_text(part.name, _MAX_NAME_LENGTH)}")
    return f"The largest part of the gap, {format_points(abs(part.gap))} points, {name}."


def _describe_variable_gap(headcounts: Headcounts, figures: StatutoryFigures | None) -> str:
    indicator = figures.find_gap("variable_mean_gap") if figures else None
    gap = indicator.before if indicator else None
    if gap is None or not math.isfinite(gap):
        return ""
    comparison = _format_comparison(gap, *headcounts.group_pair)
    return f"Variable pay, among those who get any, is {comparison}."


def _describe_precision(headcounts: Headcounts, gaps: GapSummary, costs: CostSummary) -> str:
    if headcounts.raise_precision.is_exact:
        return ""
    sentence = (
        "So few people differ from another run of this audit that comparing the two could reveal "
        "somebody's pay, so some figures are withheld."
    )
    if gaps.mean_gap is not None and (ratio_step := headcounts.gap_precision.ratio_step):
        sentence += f" The overall gaps are rounded to the nearest {ratio_step * 100:g}%."
    has_rounded_cost = any(entry.cost for entry in costs.comparison.costs)
    if has_rounded_cost and (money_step := headcounts.cost_precision.money_step):
        sentence += f" Costs are rounded to the nearest {format_money(money_step)}."
    return sentence


def _format_comparison(gap: float, group_a: str, group_b: str) -> str:
    if abs(gap) < 0.0005:
        return f"about the same for {group_a} as for {group_b}"
    direction = "lower" if gap > 0 else "higher"
    return f"{format_percent(abs(gap))} {direction} for {group_a} than for {group_b}"


def _describe_overall_gap(context: ReportContext, headcounts: Headcounts, gaps: GapSummary) -> str:
    (group_a, group_b), columns = headcounts.group_pair, context.settings["columns"]
    if gaps.mean_gap is None and headcounts.is_gap_visible:
        return f"The gap between {group_a} and {group_b} is {SUPPRESSED_TEXT}."
    if gaps.mean_gap is None:
        return (
            f"The gap between {group_a} and {group_b} is {SUPPRESSED_TEXT}: a group has fewer "
            f"than {context.disclosure.min_cell_size} people."
        )
    if headcounts.sum_by_group("non_positive_count").total():
        # With negative values, the sign of the relative gap does not say which mean is lower.
        return (
            f"The gap in the average, as ({group_b} − {group_a}) / {group_b}, is "
            f"{format_percent(gaps.mean_gap)}."
        )
    measure_label = f"{'full-time ' if headcounts.is_pay_converted else ''}pay"
    measure_label += ", variable pay included," if columns["variable"] else ""
    comparison = _format_comparison(gaps.mean_gap, group_a, group_b)
    sentence = f"Across all staff, average {measure_label} is {comparison}."
    if (group_count := len(headcounts.sum_by_group("headcount"))) > 2:
        sentence += (
            f" Every gap here compares these two; the raises cover all {group_count} groups."
        )
    return sentence


def _describe_unexplained_gap(
    context: ReportContext, headcounts: Headcounts, gaps: GapSummary, parts: Sequence[GapPart]
) -> str:
    if gaps.unexplained_gap is None:
        return ""
    (group_a, group_b), columns = headcounts.group_pair, context.settings["columns"]
    gap, low, high = gaps.unexplained_gap
    prefix = "Within a category of equal work"
    if factors := list_factor_names(context.settings):
        names = format_list(factors)
        is_short = len(factors) <= _MAX_NAMED_FACTORS and len(names) <= 2 * _MAX_NAME_LENGTH
        prefix += f", allowing for {names if is_short else format_count(len(factors), 'factor')}"
    measure_label = "basic pay" if columns["variable"] else "pay"
    if gaps.could_be_chance:
        return (
            f"{prefix}, {measure_label} shows no clear difference between {group_a} and {group_b} "
            f"(the unexplained gap is likely {format_percent(low)} to {format_percent(high)})."
        )
    interval_text = " to ".join(map(format_percent, sorted((abs(low), abs(high)))))
    comparison = _format_comparison(gap, group_a, group_b)
    sentence = f"{prefix}, {measure_label} is {comparison} (likely {interval_text})."
    if part := next((part for part in parts if part.kind == "unexplained"), None):
        sentence += f" This unexplained gap adds {format_points(part.gap)} points to the whole."
    return sentence


def build_key_figures(
    context: ReportContext, gaps: GapSummary, categories: CategorySummary, costs: CostSummary
) -> list[KeyFigure]:
    run_record, plan = context.run_record, costs.comparison.plan
    count_text = f"{categories.assessment_count:,} of {categories.comparable_count:,}"
    is_count_visible = categories.is_within_gap_visible or not categories.comparable_count
    return [
        KeyFigure(
            format_optional(gaps.mean_gap),
            f"mean pay gap between {run_record['group_a']} and {run_record['group_b']}",
        ),
        KeyFigure(
            format_optional(gaps.median_gap), "median pay gap, between the people in the middle"
        ),
        KeyFigure(
            count_text if is_count_visible else SUPPRESSED_TEXT,
            "categories have a gap of 5% or more",
        ),
        KeyFigure(format_cost(plan.cost), f"{costs.comparison.unit} for the proposed raises"),
    ]
