"""The next steps that follow from the results of a repair audit."""

from collections.abc import Sequence

from evenhand.disparate_impact.report.comparisons import Comparisons
from evenhand.disparate_impact.report.features import Contrast
from evenhand.disparate_impact.report.findings import list_evidence_steps
from evenhand.disparate_impact.report.formatting import (
    format_level,
    format_rounded_rate,
    format_short_list,
    quote_label,
)
from evenhand.disparate_impact.report.repair_first_page import find_alternative_level
from evenhand.disparate_impact.report.results import RepairResults
from evenhand.reporting.context import ReportContext

_LEGAL_ADVICE = (
    "Take legal advice first: a repair treats people by group, which can itself be unlawful."
)


def list_repair_steps(
    context: ReportContext,
    results: RepairResults,
    comparisons: Comparisons,
    contrasts: Sequence[Contrast],
) -> list[str]:
    steps = [_describe_review(context, results, contrasts), *list_evidence_steps(comparisons)]
    if not results.get_evaluation("repair", 0.0).meets_rule:
        steps.append(_describe_repair_choice(context, results))
    return steps


def _describe_review(
    context: ReportContext, results: RepairResults, contrasts: Sequence[Contrast]
) -> str:
    """Return what to do about the decisions as given."""
    unrepaired = results.get_evaluation("repair", 0.0)
    model_ratio = f"an impact ratio of {format_rounded_rate(unrepaired.impact_ratio.value)}"
    if results.get_evaluation("observed").meets_rule:
        if unrepaired.meets_rule:
            return "The rule calls for no repair. Audit again when there are new decisions."
        return (
            "Do not hand these decisions to a model as they are. They meet the rule, but a model "
            f"that learns from them gives {model_ratio}."
        )
    if rule := context.settings["rule"]:
        names = format_short_list(quote_label(x) for x, weight in rule["weights"].items() if weight)
        return (
            f"Decide whether {names}, with these weights and this cut-off, can be shown to measure "
            "what is needed. If so, record why. If not, or if a fairer test serves, change them."
        )
    if unrepaired.meets_rule:
        return (
            "Find out what else the decisions rest on. A model that uses only these features "
            f"gives {model_ratio} and meets the rule, with no repair."
        )
    names = format_short_list([quote_label(x.feature) for x in contrasts] or ["each feature"])
    return (
        f"Check whether the decisions rest on {names}, and whether they must. Features can stand "
        f"in for the group: a model that never sees the group still gives {model_ratio}."
    )


def _describe_repair_choice(context: ReportContext, results: RepairResults) -> str:
    applied, alternative = results.applied_evaluation, find_alternative_level(context, results)
    if applied and applied.meets_rule:
        option = alternative or applied
        strength = f"{format_level(option.level or 0)} strength"
        reason = f"{strength} is enough to meet" if alternative else f"at {strength} it meets"
        return f"Decide whether a repair is worth its cost: {reason} the rule. {_LEGAL_ADVICE}"
    if alternative:
        return (
            "Do not rely on the data as this audit leaves it. Decide whether to repair at "
            f"{format_level(alternative.level or 0)} strength, which meets the rule. "
            f"{_LEGAL_ADVICE}"
        )
    return "Do not rely on this repair: no strength that was tried meets the rule for every group."
