"""The first page of a selection audit: key figures, findings, priorities and next steps."""

from collections.abc import Sequence

from evenhand.disparate_impact.report.comparisons import (
    Comparison,
    Comparisons,
    Evidence,
    get_cell_key,
)
from evenhand.disparate_impact.report.findings import (
    describe_cell,
    describe_extent,
    describe_lead,
    describe_lowest,
    describe_rule,
    describe_strata_effect,
    list_evidence_steps,
)
from evenhand.disparate_impact.report.formatting import format_rounded_rate, format_short_list
from evenhand.disparate_impact.report.sections import RATIO_NOTE, TEST_NOTE, build_comparison_table
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.document import KeyFigure, Section
from evenhand.reporting.formatting import SUPPRESSED_TEXT, format_headcount

MAX_PRIORITY_ROWS = 5
# Above this share of unknown labels, collecting them is a next step.
MAX_UNKNOWN_SHARE = 0.1

type Verdicts = dict[str, bool | None]  # by judged attribute; None if suppressed


def find_verdicts(
    context: ReportContext, comparisons: Comparisons, results: Sequence[Row]
) -> Verdicts:
    """Return whether each judged attribute meets the rule, as far as the page can tell."""
    failed_attributes = {x.row["attribute"] for x in comparisons.actionable if x.row["judged"]}

    def is_visible(result: Row) -> bool:
        # Even the verdict on a cell under `min_cell_size` would tell its members' outcomes.
        attribute, stratum, _ = key = get_cell_key(result)
        keys = key, (attribute, stratum, result["reference_group"])
        sizes = (comparisons.rows[cell_key]["headcount"] for cell_key in keys)
        return attribute in failed_attributes or context.disclosure.meets_min_size(*sizes)

    return {
        result["attribute"]: result["meets_rule"] if is_visible(result) else None
        for result in results
        if result["impact_ratio"] is not None
    }


def build_key_figures(comparisons: Comparisons, verdicts: Verdicts) -> list[KeyFigure]:
    figures = []
    if False in verdicts.values():
        figures.append(KeyFigure("Not met", "the 80% rule"))
    elif verdicts and all(verdicts.values()):
        figures.append(KeyFigure("Met", "the 80% rule"))
    if lead := comparisons.lead:
        ratio = format_rounded_rate(lead.row["impact_ratio"])
        figures += [
            KeyFigure(ratio, f"impact ratio of {describe_cell(lead)}"),
            KeyFigure(
                f"{lead.shortfall:,}", "more would be selected at an equal rate: the shortfall"
            ),
        ]
    return figures


def build_findings(
    context: ReportContext,
    comparisons: Comparisons,
    results: Sequence[Row],
    verdicts: Verdicts,
    lowest: Comparison | None,
) -> list[str]:
    templates = {
        False: "By {}, the decisions do not meet the 80% rule.",
        True: "By {}, the decisions meet the 80% rule.",
        None: f"By {{}}, the verdict is {SUPPRESSED_TEXT}, since it would give away a small group.",
    }
    sentences = [
        template.format(format_short_list(names))
        for verdict, template in templates.items()
        if (names := [name for name, value in verdicts.items() if value is verdict])
    ]
    if unjudged := [x["attribute"] for x in results if x["attribute"] not in verdicts]:
        sentences.append(
            f"By {format_short_list(unjudged)}, there is no ratio: the groups are too small, or "
            "have no selection."
        )
    sentences += [describe_extent(context, comparisons), describe_lowest(comparisons, lowest)]
    return [
        *describe_lead(context, comparisons),
        " ".join(filter(None, sentences)),
        *describe_strata_effect(context, comparisons),
        describe_rule(context),
    ]


def build_priority_sections(context: ReportContext, comparisons: Comparisons) -> list[Section]:
    if not (items := (comparisons.actionable or comparisons.judged)[:MAX_PRIORITY_ROWS]):
        return []
    title = "Where to look first" if comparisons.actionable else "The lowest impact ratios"
    table = build_comparison_table(context, items)
    return [Section(title, tables=[table], notes=[f"{RATIO_NOTE} {TEST_NOTE}"])]


def list_next_steps(
    context: ReportContext, comparisons: Comparisons, results: Sequence[Row], verdicts: Verdicts
) -> list[str]:
    steps = []
    if actionable := comparisons.actionable:
        clear_cases = [item for item in actionable if item.evidence is Evidence.STRONG]
        names = format_short_list(map(describe_cell, clear_cases or actionable[:1]))
        steps += [
            f"Look for a test, criterion or stage that holds back {names}. This audit sees only "
            "the decisions. A repair audit shows which features differ, and what a repair costs.",
            "Decide whether each one that you find is needed. If so, record why, and whether a "
            "fairer one would serve. If not, change it. Take legal advice before selecting by "
            "group.",
        ]
    elif not verdicts:
        steps.append("Add more decisions or merge small groups, and audit again.")
    elif all(verdicts.values()):
        steps.append("The rule calls for no change. Audit again when there are new decisions.")
    else:
        steps.append(
            "Have the analyst read the comparisons that this page cannot show, in the "
            "confidential workbook from “evenhand export”."
        )
    steps += list_evidence_steps(comparisons)
    if names_to_collect := [
        result["attribute"]
        for result in _list_single_attributes(context, results)
        if result["unknown"] > MAX_UNKNOWN_SHARE * (result["unknown"] + result["headcount"])
    ]:
        steps.append(
            f"Collect the missing {format_short_list(names_to_collect)}: over "
            f"{MAX_UNKNOWN_SHARE:.0%} are unknown, which could change the ratios."
        )
    return steps


def describe_unknown_counts(context: ReportContext, results: Sequence[Row]) -> list[str]:
    clauses = [
        f"the {result['attribute']} of {format_headcount(result['unknown'])}"
        for result in _list_single_attributes(context, results)
        if result["unknown"]
    ]
    if not clauses:
        return []
    return [f"The comparisons leave out what is unknown: {format_short_list(clauses)}."]


def _list_single_attributes(context: ReportContext, results: Sequence[Row]) -> Sequence[Row]:
    """Return `results` without the intersection, which is the last row."""
    return results[: len(context.settings["protected"])]
