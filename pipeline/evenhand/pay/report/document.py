"""Assembly of the sections of a pay audit's report."""

from evenhand.pay.compliance.report import build_compliance_sections
from evenhand.pay.filings.report import build_filing_sections
from evenhand.pay.report.categories import build_categories_section, read_category_summary
from evenhand.pay.report.costs import (
    build_cost_figure,
    build_cost_section,
    build_options_section,
    read_cost_summary,
)
from evenhand.pay.report.curve_charts import build_curves_section
from evenhand.pay.report.curves import read_curves
from evenhand.pay.report.entities import build_entity_sections, read_entity_gaps
from evenhand.pay.report.findings import build_findings, build_key_figures, describe_scope
from evenhand.pay.report.gap_parts import (
    build_gap_parts_figure,
    build_gap_parts_sections,
    read_gap_parts,
)
from evenhand.pay.report.gaps import read_gap_summary
from evenhand.pay.report.headcounts import Headcounts
from evenhand.pay.report.next_steps import list_next_steps
from evenhand.pay.report.obligations import build_obligations_section
from evenhand.pay.report.overview import build_coverage_section, build_method_section
from evenhand.pay.report.raises import build_raises_section, read_raise_summary
from evenhand.pay.report.statutory import build_statutory_section, read_statutory_figures
from evenhand.pay.report.trend import build_trend_sections
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Document
from evenhand.reporting.provenance import (
    build_cautions,
    build_provenance_section,
    format_subtitle,
    get_title,
)

_CAUTIONS_BY_CHECK = {
    "variable_pay_is_plausible": "Variable pay adds up to more than basic pay. If the two are not "
    "for the same period, the gaps in total pay are wrong.",
    "raises_are_modest": "At least one proposed raise is above 20% of pay. Review such raises "
    "before paying them.",
    "cost_comes_from_gaps": "In at least one category, most of the cost comes from better paid "
    "related categories, not from a gap between the groups.",
    "like_the_last_snapshot": "Headcount, average pay or the gap has moved sharply since the "
    "snapshot before. Check that both cover the same staff, in the same unit of pay.",
    "measures_are_on_time": "At least one category's gap is still open after its due date or "
    "six months. See assessment.html.",
}


def build_pay_document(context: ReportContext) -> Document:
    headcounts = Headcounts.read(context)
    categories = read_category_summary(context, headcounts)
    gaps = read_gap_summary(context, headcounts, categories)
    costs = read_cost_summary(context, headcounts)
    raises = read_raise_summary(context, headcounts, categories.is_within_gap_visible)
    parts = read_gap_parts(context, headcounts, gaps)
    entities = read_entity_gaps(context, headcounts, categories)
    statutory_figures = read_statutory_figures(context, headcounts)
    sections = [
        *build_entity_sections(headcounts, gaps, categories, entities),
        build_categories_section(context, headcounts, categories),
        *build_compliance_sections(context),
        build_statutory_section(context, headcounts, statutory_figures),
        *build_filing_sections(context),
        build_cost_section(context, costs),
        *([build_raises_section(context, headcounts, raises)] if raises else []),
        build_curves_section(context, read_curves(context)),
        *build_trend_sections(context, headcounts),
    ]
    appendix = [
        build_coverage_section(context, headcounts),
        *build_gap_parts_sections(gaps, parts),
        build_method_section(context, headcounts),
        # An exhausted budget equals the cost, so it is suppressed whenever the cost is.
        build_provenance_section(
            context,
            suppressed_key=None if costs.is_plan_visible else "limits.budget",
            filter_keys=["filings.uk.reduced_pay"],
        ),
    ]
    return Document(
        get_title(context, "Pay equity audit"),
        f"{format_subtitle(context)} · {describe_scope(context)}",
        build_key_figures(context, gaps, categories, costs),
        build_findings(context, headcounts, gaps, parts, statutory_figures, entities, costs),
        build_cautions(context, _CAUTIONS_BY_CHECK),
        sections,
        build_cost_figure(context, costs),
        findings_figure=build_gap_parts_figure(headcounts, gaps, parts),
        summary_sections=[
            build_obligations_section(headcounts, categories),
            build_options_section(context, costs),
        ],
        next_steps=list_next_steps(context, gaps, parts, categories, costs, statutory_figures),
        appendix=appendix,
    )
