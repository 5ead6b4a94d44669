"""The first page's section on what the law asks of the employer."""

from evenhand.pay.report.categories import CategorySummary
from evenhand.pay.report.headcounts import Headcounts
from evenhand.pay.statutory_groups import are_women_and_men
from evenhand.reporting.document import Section

_TITLE = "What the law asks"


def build_obligations_section(headcounts: Headcounts, categories: CategorySummary) -> Section:
    if are_women_and_men(*headcounts.group_pair):
        rule = (
            "Under the EU pay transparency directive, an employer that reports a gap of 5% or more "
            "in a category of equal work must justify it or remedy it within six months, even if "
            "it could be chance. Otherwise it must assess pay jointly with workers' "
            "representatives. Outside the EU, 5% is only a benchmark."
        )
    else:
        rule = (
            "The EU pay transparency directive compares women with men. This audit has other "
            "groups, so it uses the directive's limit of 5% only as a benchmark."
        )
    return Section(_TITLE, [f"{_describe_category_gaps(headcounts, categories)} {rule}".lstrip()])


def _describe_category_gaps(headcounts: Headcounts, categories: CategorySummary) -> str:
    if not categories.is_within_gap_visible:
        return ""
    both_groups = "both {} and {}".format(*headcounts.group_pair)
    flagged_count = categories.assessment_count
    if categories.comparable_count == 1:
        determiner = "a" if flagged_count else "no"
        sentence = f"The one category with {both_groups} has {determiner} gap of 5% or more."
    else:
        count_text = f"{flagged_count:,} have" if flagged_count > 1 else "1 has"
        sentence = (
            f"Of {categories.comparable_count:,} categories with {both_groups}, "
            f"{count_text if flagged_count else 'none has'} a gap of 5% or more, either way."
        )
    if justified_count := categories.action_counts["justified"]:
        sentence += f" A justification is recorded for {justified_count:,}."
    return sentence
