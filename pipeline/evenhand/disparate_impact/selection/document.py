"""Assembly of the report of a selection audit."""

from dataclasses import replace

from evenhand.disparate_impact.report.comparisons import read_comparisons
from evenhand.disparate_impact.report.findings import (
    EVIDENCE_METHOD,
    describe_outcome,
    describe_reference,
    format_scope,
)
from evenhand.disparate_impact.report.sections import (
    build_coverage_section,
    build_stratum_sections,
    build_trend_sections,
)
from evenhand.disparate_impact.selection.first_page import (
    build_findings,
    build_key_figures,
    build_priority_sections,
    describe_unknown_counts,
    find_verdicts,
    list_next_steps,
)
from evenhand.disparate_impact.selection.tables import (
    build_attribute_section,
    build_error_rate_sections,
    build_ratio_figure,
)
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Document, Section
from evenhand.reporting.formatting import format_list
from evenhand.reporting.provenance import (
    build_cautions,
    build_provenance_section,
    format_privacy_note,
    get_title,
)

_TREND_LABELS = {"impact_ratio_before": "Lowest impact ratio"}


def build_selection_document(context: ReportContext) -> Document:
    comparisons, results = read_comparisons(context), context.read_table("attribute_results")
    verdicts = find_verdicts(context, comparisons, results)
    judged_results = [result for result in results if result["attribute"] in verdicts]
    lowest_result = min(judged_results, key=lambda result: result["impact_ratio"], default=None)
    lowest = comparisons.find_lowest(lowest_result) if lowest_result else None
    # The findings give the verdict where it is visible, and the check would disclose it elsewhere.
    other_checks = [name for name in context.failed_checks if name != "meets_rule"]
    return Document(
        get_title(context, "Selection audit"),
        format_scope(context),
        key_figures=build_key_figures(comparisons, verdicts),
        findings=build_findings(context, comparisons, results, verdicts, lowest),
        summary_sections=build_priority_sections(context, comparisons),
        next_steps=list_next_steps(context, comparisons, results, verdicts),
        cautions=[
            *describe_unknown_counts(context, results),
            *build_cautions(replace(context, failed_checks=other_checks), {}),
        ],
        sections=[
            *(build_attribute_section(context, comparisons, result) for result in results),
            *build_stratum_sections(context, comparisons),
            *build_error_rate_sections(context, comparisons),
            *(build_trend_sections(context, _TREND_LABELS) if lowest else []),
        ],
        main_figure=build_ratio_figure(comparisons),
        appendix=[
            build_coverage_section(context),
            _build_method_section(context),
            _build_local_law_section(context),
            build_provenance_section(context),
        ],
    )


def _build_method_section(context: ReportContext) -> Section:
    settings = context.settings
    if score := settings["score"]:
        decisions = (
            f"A group's scoring rate is the share whose {score} is above the median of everybody, "
            "including those whose group is unknown."
        )
    else:
        decisions = f"A person counts as selected where {describe_outcome(settings['outcome'])}."
    decisions += (
        f" A group's impact ratio is its rate over that of {describe_reference(context)}. The 80% "
        "rule asks for at least 80% in every group. A group of under 2% of the people is the "
        "reference only if the audit names it."
    )
    if within := settings["within"]:
        decisions += (
            f" The ratio among people of the same {format_list(within)} is Mantel and Haenszel's, "
            "over the comparisons that single out no small group."
        )
    paragraphs = [decisions, EVIDENCE_METHOD, format_privacy_note(context)]
    return Section("How the audit works", paragraphs)


def _build_local_law_section(context: ReportContext) -> Section:
    paragraphs = [
        "A bias audit under New York City's Local Law 144 reports, by sex, by race or ethnicity "
        "and by both together: the number of applicants, the selection or scoring rate, the impact "
        "ratio against the most favoured group, and the number of people whose group is unknown. "
        "The tables above have that form for the columns that this audit names. The law also "
        "requires an independent auditor, and sets no minimum ratio. This page is not legal advice."
    ]
    if context.settings["reference_group"]:
        paragraphs.append("For the law's ratios, run the audit without reference_group.")
    if context.disclosure.min_cell_size > 1:
        paragraphs.append(
            "The law's summary lists every group, however small. With min_cell_size: 1 this page "
            "does so, and may then reveal one person's outcome."
        )
    return Section("Local Law 144", paragraphs)
