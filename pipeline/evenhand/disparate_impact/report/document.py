"""Assembly of the sections of a disparate impact audit's report."""

from dataclasses import replace

from evenhand.disparate_impact.report.comparisons import read_comparisons
from evenhand.disparate_impact.report.features import (
    build_features_section,
    list_contrasts,
    read_distributions,
)
from evenhand.disparate_impact.report.findings import (
    EVIDENCE_METHOD,
    describe_outcome,
    describe_strata_effect,
    format_scope,
)
from evenhand.disparate_impact.report.formatting import format_rounded_rate
from evenhand.disparate_impact.report.levels import (
    build_baseline_sections,
    build_certification_section,
    build_rates_section,
    build_trade_off_section,
)
from evenhand.disparate_impact.report.repair_first_page import (
    build_cause_figures,
    build_cost_section,
    build_findings,
    build_key_figures,
)
from evenhand.disparate_impact.report.repair_steps import list_repair_steps
from evenhand.disparate_impact.report.results import RepairResults, read_results
from evenhand.disparate_impact.report.sections import (
    build_coverage_section,
    build_stratum_sections,
    build_trend_sections,
)
from evenhand.disparate_impact.terms import STAGE_LABELS
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.document import Document, Section
from evenhand.reporting.formatting import SUPPRESSED_TEXT, format_list
from evenhand.reporting.provenance import (
    build_cautions,
    build_provenance_section,
    format_privacy_note,
    get_title,
)

_CAUTIONS_BY_CHECK = {
    "every_group_repaired": "Some people's data is left unrepaired, because their group is too "
    "small or has no other to be compared with.",
    "level_found": "Nothing is repaired. The audit needs a fixed level, or other features.",
    "level_has_margin": "The data is too thin to show that the repair will meet the 80% rule for "
    "new people, at any strength.",
}
_CAUTIONS_BY_VERDICT = {
    "not_certified": "The repaired data is not certified: it still gives the group away, so "
    "another way of deciding on it could fall short.",
    "inconclusive": "There are too few people to tell whether the repaired data still gives the "
    "group away.",
}
_TREND_LABELS = {f"impact_ratio_{stage}": label for stage, label in STAGE_LABELS.items()}
_REPAIRED_VALUES = {"marginal": "values", "joint": "combinations of values", "score": "scores"}


def build_repair_document(context: ReportContext) -> Document:
    results = read_results(context)
    rates_section = build_rates_section(context, results)
    suppressed_document = Document(
        get_title(context, "Disparate impact audit"),
        format_scope(context),
        key_figures=[],
        findings=[
            f"The groups' comparison is {SUPPRESSED_TEXT}: the audit judges a group of fewer than "
            f"{context.disclosure.min_cell_size} people, and any ratio could be that group's."
        ],
        next_steps=[
            "Ask the analyst to set min_group_size no lower than min_cell_size, for a page that "
            "can show the comparison."
        ],
        cautions=[*build_cautions(context, _CAUTIONS_BY_CHECK), *_describe_repair_limits(results)],
        sections=[rates_section],
        main_figure=None,
        appendix=[
            build_coverage_section(context),
            _build_method_section(context),
            build_provenance_section(context),
        ],
    )
    if not results.evaluations:
        return suppressed_document
    comparisons = read_comparisons(context)
    distributions = read_distributions(context, comparisons.lead)
    contrasts = list_contrasts(context, distributions)
    figures = build_cause_figures(context, comparisons, contrasts)
    strata_effect = describe_strata_effect(context, comparisons)
    return replace(
        suppressed_document,
        key_figures=build_key_figures(context, results),
        findings=build_findings(context, results, comparisons),
        summary_sections=[
            *([Section("For whom, and why", figures=figures)] if figures else []),
            build_cost_section(context, results),
        ],
        next_steps=list_repair_steps(context, results, comparisons, contrasts),
        sections=[
            replace(rates_section, paragraphs=[*rates_section.paragraphs, *strata_effect]),
            *build_stratum_sections(context, comparisons),
            build_trade_off_section(context, results),
            *build_baseline_sections(context, results),
            build_features_section(context, distributions),
            build_certification_section(context, results),
            *(build_trend_sections(context, _TREND_LABELS) if results.compared_groups else []),
        ],
        main_figure=figures[0] if figures else None,
    )


def _describe_repair_limits(results: RepairResults) -> list[str]:
    """Return one caution on the certification and the lots of the applied repair, if it has any."""
    if (applied := results.applied_evaluation) is None:
        return []
    sentences = []
    if applied.level and applied.meets_rule and applied.verdict in _CAUTIONS_BY_VERDICT:
        sentences.append(_CAUTIONS_BY_VERDICT[applied.verdict])
    if applied.id_dependent_share:
        sentences.append(
            f"As applied, {format_rounded_rate(applied.id_dependent_share)} of cases are decided "
            "by lot: somebody with the same features can get the other decision."
        )
    return [" ".join(sentences)] if sentences else []


def _describe_rule(settings: Row) -> str:
    rule = settings["rule"]
    weighted_sum = f"weighted sum of {format_list(rule['weights'])}"
    if (top := rule["top"]) is None:
        return f"A person is selected where a {weighted_sum} reaches {rule['pass_mark']:g}. "
    counts = (
        f"{top:,} in all"
        if isinstance(top, int)
        else format_list(f"{count:,} for “{stratum}”" for stratum, count in top.items())
    )
    return (
        f"Those with the highest {weighted_sum} are selected: {counts}. A tie at the cut goes to "
        "the higher score before the repair, and then by lot. "
    )


def _build_method_section(context: ReportContext) -> Section:
    settings = context.settings
    protected_columns = (attribute["column"] for attribute in settings["protected"])
    description = f"The groups are formed by {format_list(protected_columns)}. "
    if settings["rule"]:
        description += _describe_rule(settings)
        description += "The order kept is Kendall's tau between the scores before and after. "
    else:
        description += (
            f"A person counts as selected where {describe_outcome(settings['outcome'])}. A model "
            "learns these decisions from the features, and is judged on people whom it has "
            "not seen. Its accuracy is balanced: those selected and those not count equally. "
        )
    description += (
        f"The repair moves each group's {_REPAIRED_VALUES[settings['method']]} towards a spread "
        "that all the groups share"
    )
    description += (
        f", for each {format_list(settings['within'])} on its own." if settings["within"] else "."
    )
    if settings["ties"] == "spread":
        description += " It parts equal numbers by lot, which “ties: keep” avoids."
    changes = (
        "Decisions changed add up the change in each shown group's number selected. Changes in "
        "opposite directions within a group cancel, so the true number can be higher."
    )
    limitation = (
        "A repair changes people's values according to their group. That can itself be unlawful: "
        "US federal law, for one, forbids adjusting employment test scores by race or sex."
    )
    paragraphs = [description, limitation, changes, EVIDENCE_METHOD, format_privacy_note(context)]
    return Section("How the audit works", paragraphs)
