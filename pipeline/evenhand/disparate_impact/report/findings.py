"""The first-page sentences that selection and repair audits share. They use visible cells only."""

import math

from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.report.comparisons import Comparison, Comparisons, Evidence
from evenhand.disparate_impact.report.formatting import (
    format_rounded_rate,
    format_short_list,
    quote_label,
)
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.formatting import format_headcount, format_list
from evenhand.reporting.provenance import format_subtitle

EVIDENCE_METHOD = (
    "A likely range is a 95% interval. The p-value is the chance of so large a difference if group "
    "played no part, from Fisher's exact test or, for totals over strata, the Cochran-Mantel-"
    "Haenszel test. The evidence is weak from 0.05, unclear under it, and strong where it stays "
    "under 0.05 when multiplied by the number of pairs of groups that could have been compared."
)
_EVIDENCE_SENTENCES = {
    Evidence.STRONG: "Chance is an unlikely cause.",
    Evidence.UNCLEAR: "Chance alone seldom does this, but among so many comparisons it could.",
    Evidence.WEAK: "The difference could be chance.",
}
_EXTENT_WORDS = ((1, "all"), (0.5, "most"), (0.15, "part"), (-math.inf, "little or none"))


def format_scope(context: ReportContext) -> str:
    """Return the subtitle, with the number of people audited."""
    run_record = context.run_record
    rows_read = f" of {run_record['rows_read']:,} rows" if run_record["rows_set_aside"] else ""
    return f"{format_subtitle(context)} · {format_headcount(run_record['headcount'])}{rows_read}"


def describe_outcome(outcome: Row) -> str:
    return f"{outcome['column']} is {' or '.join(outcome['favourable'])}"


def describe_reference(context: ReportContext) -> str:
    if labels := context.settings["reference_group"]:
        return f"the reference group ({format_list(map(quote_label, labels.values()))})"
    return "the most favoured group"


def describe_cell(comparison: Comparison) -> str:
    """Return the quoted group, and its stratum if it has one."""
    row = comparison.row
    return " in ".join(quote_label(name) for name in (row["group_name"], row["stratum"]) if name)


def _describe_selection(settings: Row) -> str:
    if outcome := settings["outcome"]:
        return describe_outcome(outcome)
    if score := settings.get("score"):
        return f"{score} is above the median"
    if (pass_mark := settings["rule"]["pass_mark"]) is None:
        return "the score is among the highest"
    return f"the score reaches {pass_mark:g}"


def describe_lead(context: ReportContext, comparisons: Comparisons) -> list[str]:
    """Return the size of the difference that needs action most, if a comparison is visible."""
    if (lead := comparisons.lead) is None:
        return []
    row, reference = lead.row, lead.get_reference()
    scope = f"By {row['attribute']}"
    if context.settings["within"]:
        scope += f", in {quote_label(row['stratum']) if row['stratum'] else 'the totals'}"
    sentences = [
        f"{scope}, the group {quote_label(row['group_name'])} is selected "
        f"{format_rounded_rate(row['impact_ratio'])} as often as "
        f"{quote_label(reference['group_name'])}: {format_rounded_rate(row['rate'])} against "
        f"{format_rounded_rate(reference['rate'])}.",
        _EVIDENCE_SENTENCES[lead.evidence],
    ]
    if lead.needs_action:
        sentences.append(
            f"A ratio of 80% would take {lead.count_selections_to_rule():,} more selected in this "
            f"group of {row['headcount']:,}."
        )
    sentences.append(f"Selected means that {_describe_selection(context.settings)}.")
    return [" ".join(sentences)]


def describe_extent(context: ReportContext, comparisons: Comparisons) -> str:
    """Return how many of the visible comparisons fail the rule, or "" if there is at most one."""
    if (judged_count := len(comparisons.judged)) < 2:
        return ""
    evidence = [item.evidence for item in comparisons.actionable if item.row["judged"]]
    failed_count = len(evidence)
    within = context.settings["within"]
    scope = f" within each {format_list(within)}" if within else ""
    if judged_count < sum(row["judged"] for row in comparisons.rows.values()):
        scope += " that can be shown"
    failures = {0: "none falls", 1: "one falls"}.get(failed_count, f"{failed_count:,} fall")
    is_mostly_weak = failed_count > 1 and evidence.count(Evidence.WEAK) > failed_count / 2
    qualifier = ", mostly on weak evidence" if is_mostly_weak else ""
    return f"Of {judged_count:,} comparisons{scope}, {failures} short{qualifier}."


def describe_lowest(comparisons: Comparisons, lowest: Comparison | None) -> str:
    """Return the lowest ratio, or "" if it is suppressed or `describe_lead` gives it."""
    if lowest is None or lowest is comparisons.lead:
        return ""
    chance = "" if lowest.evidence is Evidence.STRONG else ", and could be chance"
    return (
        f"The lowest impact ratio is {format_rounded_rate(lowest.row['impact_ratio'])}, for "
        f"{describe_cell(lowest)}{chance}."
    )


def describe_strata_effect(context: ReportContext, comparisons: Comparisons) -> list[str]:
    """Return how far the strata explain the first total that is under 0.8, if there is one."""
    for item in comparisons.ranked:
        ratio, total_ratio = item.stratified_ratio, item.row["impact_ratio"]
        if ratio is not None and total_ratio < MIN_IMPACT_RATIO:
            explained_share = (ratio - total_ratio) / (1 - total_ratio)
            extent = next(word for minimum, word in _EXTENT_WORDS if explained_share >= minimum)
            within = format_list(context.settings["within"])
            return [
                f"The impact ratio of {describe_cell(item)} is {format_rounded_rate(total_ratio)} "
                f"in the totals and {format_rounded_rate(ratio)} among people of the same "
                f"{within}. So {within} accounts for {extent} of the difference."
            ]
    return []


def describe_rule(context: ReportContext) -> str:
    return (
        "The rule asks that each group be selected at least 80% as often as "
        f"{describe_reference(context)}: that share is its impact ratio. It is a rule of thumb "
        "from US employment guidelines, not a legal limit. Falling short does not prove "
        "discrimination, and meeting it does not prove fairness."
    )


def list_evidence_steps(comparisons: Comparisons) -> list[str]:
    """Return a step if the strength of the evidence disagrees with the rule's verdict."""
    if actionable := comparisons.actionable:
        if actionable[0].evidence is Evidence.STRONG:
            return []
        return [
            "Add more decisions, such as those of a longer period, and audit again. The evidence "
            f"on {describe_cell(actionable[0])} is too thin to rule chance in or out."
        ]
    names = [
        describe_cell(item)
        for item in comparisons.judged
        if item.shortfall and item.evidence is Evidence.STRONG
    ]
    step = (
        "Look into the lower rate of {}. It meets the rule, but chance is an unlikely cause, and "
        "smaller differences can still matter in law."
    )
    return [step.format(format_short_list(names))] if names else []
