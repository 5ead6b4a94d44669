"""The first page of a repair audit: key figures, findings, causes and costs."""

import math
from collections.abc import Sequence

from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.problem_reasons import UNKNOWN_GROUP_REASON
from evenhand.disparate_impact.report.comparisons import Comparisons
from evenhand.disparate_impact.report.feature_charts import PairedBarChart
from evenhand.disparate_impact.report.features import Contrast
from evenhand.disparate_impact.report.findings import (
    describe_extent,
    describe_lead,
    describe_lowest,
    describe_rule,
)
from evenhand.disparate_impact.report.formatting import (
    format_level,
    format_rate,
    format_rounded_rate,
    format_rule_result,
    quote_label,
)
from evenhand.disparate_impact.report.levels import format_evaluation_name
from evenhand.disparate_impact.report.results import Evaluation, RepairResults
from evenhand.disparate_impact.terms import build_column_labels
from evenhand.reporting.charts import Bar, BarChart
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Figure, KeyFigure, Section, Table
from evenhand.reporting.formatting import format_headcount, format_list

MAX_RATE_BARS = 3


def build_key_figures(context: ReportContext, results: RepairResults) -> list[KeyFigure]:
    observed, applied = results.get_evaluation("observed"), results.applied_evaluation
    observed_figure = KeyFigure(
        format_rounded_rate(observed.impact_ratio.value),
        "lowest impact ratio, as given; the rule asks for 80%",
    )
    if applied is None or not applied.level:
        return [observed_figure, KeyFigure("None", "repair applied")]
    utility_label = build_column_labels(context.settings)["utility"].lower()
    unrepaired_utility = format_rate(results.get_evaluation("repair", 0.0).utility)
    return [
        observed_figure,
        KeyFigure(
            format_rounded_rate(applied.impact_ratio.value),
            f"lowest impact ratio, repaired at {format_level(applied.level)} strength",
        ),
        KeyFigure(
            format_rate(applied.utility),
            f"{utility_label}, against {unrepaired_utility} without the repair",
        ),
        KeyFigure(f"{applied.min_changed_count:,}", "or more decisions changed by the repair"),
    ]


def build_findings(
    context: ReportContext, results: RepairResults, comparisons: Comparisons
) -> list[str]:
    observed = results.get_evaluation("observed")
    if not math.isfinite(observed.impact_ratio.value):
        return ["Nobody is selected in the groups that the others are compared with."]
    [result] = context.fetch_rows(
        "SELECT (SELECT any_value(attribute) FROM impact_tests) AS attribute, stratum, group_name "
        "FROM repair_levels WHERE technique = 'observed'"
    )
    verdict_sentences = (
        f"The decisions as given {'meet' if observed.meets_rule else 'do not meet'} the 80% rule.",
        describe_extent(context, comparisons),
        describe_lowest(comparisons, comparisons.find_lowest(result)),
        _describe_unknown_groups(context),
    )
    return [
        *describe_lead(context, comparisons),
        " ".join(filter(None, verdict_sentences)),
        describe_rule(context),
    ]


def _describe_unknown_groups(context: ReportContext) -> str:
    """Return a sentence that counts the rows set aside for an unknown group, or "" if none are."""
    [row] = context.fetch_rows(
        "SELECT count(*) AS row_count FROM problems WHERE kind = ?", UNKNOWN_GROUP_REASON
    )
    sentence = (
        f"The group of {format_headcount(row['row_count'])} is unknown, so no ratio includes them."
    )
    return sentence if row["row_count"] else ""


def build_cause_figures(
    context: ReportContext, comparisons: Comparisons, contrasts: Sequence[Contrast]
) -> list[Figure]:
    """Return the selection rates around the lead comparison, and the features that differ most."""
    if (lead := comparisons.lead) is None:
        return []
    stratum = lead.row["stratum"]
    peers = [item.row for item in comparisons.ranked if item.row["stratum"] == stratum]
    bars = [
        Bar(row["group_name"], row["rate"], format_rounded_rate(row["rate"]), row is lead.reference)
        for row in (*peers[: MAX_RATE_BARS - 1], lead.get_reference())
    ]
    title = build_column_labels(context.settings)["rate"]
    title += f" in {quote_label(stratum)}" if stratum else ", as given"
    figures = [Figure(title, BarChart(bars, 1.0))]
    if contrasts:
        chart = PairedBarChart([(f"{x.feature}: {x.bin_label}", x.shares) for x in contrasts])
        figures.append(Figure("The features in which the groups differ most", chart))
    return figures


def find_alternative_level(context: ReportContext, results: RepairResults) -> Evaluation | None:
    """Return the weakest repair that meets the rule, unless the applied one is as good.

    A model's ratio is an estimate, so its interval must reach 0.8, unless no level's does.
    """
    applied = results.applied_evaluation
    passing = [x for x in results.evaluations if x.level is not None and x.meets_rule]
    reliable = [
        x for x in passing if context.settings["rule"] or x.impact_ratio.low >= MIN_IMPACT_RATIO
    ]
    if applied is None or not applied.meets_rule:
        return next(iter(reliable or passing), None)
    if context.settings["level"] == "auto":
        return None
    return next((x for x in reliable if (x.level or 0) < (applied.level or 0)), None)


def build_cost_section(context: ReportContext, results: RepairResults) -> Section:
    """Compare the decisions as given, no repair, the alternative level and the applied one."""
    applied, labels = results.applied_evaluation, build_column_labels(context.settings)
    options = (
        # Under a rule, level 0 is the decisions as given.
        results.get_evaluation("observed") if context.settings["outcome"] else None,
        results.get_evaluation("repair", 0.0),
        find_alternative_level(context, results),
        applied or results.get_evaluation("repair", 1.0),
    )
    rows = [
        (
            _format_option_name(context, option),
            format_rounded_rate(option.impact_ratio.value),
            format_rule_result(option.meets_rule),
            "–" if option.level is None else format_rate(option.utility),
            f"{option.min_changed_count:,} or more" if option.level else "–",
        )
        for option in results.evaluations
        if any(option is candidate for candidate in options)
    ]
    columns = ("impact_ratio", "meets_rule", "utility")
    headings = ["Decisions", *(labels[column] for column in columns), "Decisions changed"]
    table = Table.from_rows(headings, rows)
    return Section("What a repair costs", [_describe_repair(context, results)], tables=[table])


def _format_option_name(context: ReportContext, option: Evaluation) -> str:
    name = format_evaluation_name(option)
    is_model = context.settings["outcome"] and option.level is not None
    return f"Model, {name.lower()}" if is_model else name


def _describe_repair(context: ReportContext, results: RepairResults) -> str:
    applied = results.applied_evaluation
    sentences = ["A repair makes the groups' features more alike before the decision."]
    if context.settings["outcome"]:
        sentences.append(
            "Here a model decides, and its accuracy is its agreement with the decisions as given."
        )
    else:
        sentences.append("The order kept is how far the ranking stays the same.")
    if applied is None:
        sentences.append("No strength of repair meets the 80% rule, so none is applied.")
    elif not applied.level:
        sentences.append("No repair is applied.")
    elif applied.min_changed_count:
        changes = sorted(applied.selection_changes.items(), key=lambda item: -item[1])
        clauses = [
            f"{abs(change):,} {word} of {quote_label(name)}"
            for (name, change), word, sign in ((changes[0], "more", 1), (changes[-1], "fewer", -1))
            if change * sign > 0
        ]
        sentences.append(
            f"At {format_level(applied.level)} strength, {format_list(clauses)} are selected than "
            "with no repair."
        )
    return " ".join(sentences)
