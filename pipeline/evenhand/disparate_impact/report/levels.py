"""The sections on selection rates, the repair level trade-off, certification and baselines."""

import math
from collections.abc import Callable

from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.report.findings import describe_reference
from evenhand.disparate_impact.report.formatting import (
    format_level,
    format_rate,
    format_rule_result,
)
from evenhand.disparate_impact.report.results import Evaluation, RepairResults
from evenhand.disparate_impact.report.sections import (
    RATIO_NOTE,
    build_estimate_cell,
    build_ratio_cell,
)
from evenhand.disparate_impact.terms import TECHNIQUE_LABELS, VERDICT_LABELS, build_column_labels
from evenhand.reporting.charts import LineChart, Series
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Cell, Figure, Section, Table
from evenhand.reporting.formatting import format_list, format_optional
from evenhand.reporting.svg import Axis, format_percent_tick

_REPAIR_SUBJECTS = {
    "marginal": "each feature is",
    "joint": "the features, taken together, are",
    "score": "the score is",
}
_BASELINE_DESCRIPTIONS = {
    "attribute_removal": "only leaves the group out of the model",
    "relabelling": "changes borderline past decisions before training",
    "preferential_sampling": "copies or drops borderline cases",
    "group_blind": "shifts its threshold by a guess at the group",
}


def format_evaluation_name(evaluation: Evaluation) -> str:
    if evaluation.level is None:
        return TECHNIQUE_LABELS[evaluation.technique]
    name = f"Repair at {format_level(evaluation.level)}" if evaluation.level else "No repair"
    return f"{name}, as applied" if evaluation.is_applied else name


def build_rates_section(context: ReportContext, results: RepairResults) -> Section:
    labels = build_column_labels(context.settings)
    measures = (labels["rate"], labels["impact_ratio"])
    headings = [labels["group_name"], labels["headcount"], *(f"{x}, as given" for x in measures)]
    rows: list[list[str | Cell]] = [
        [
            group.name,
            f"{group.headcount:,}",
            format_rate(group.rate),
            build_ratio_cell(group.impact_ratio),
        ]
        for group in results.groups
    ]
    notes = [RATIO_NOTE]
    if context.run_record["level"] is not None:
        headings += [f"{measure}, repaired" for measure in measures]
        for row, group in zip(rows, results.groups, strict=True):
            row += [
                format_optional(group.repaired_rate, format_rate),
                format_optional(group.repaired_ratio, format_rate),
            ]
        if context.settings["outcome"]:
            notes.append(
                "The repaired figures are a model's decisions. It may select more or fewer people "
                "in all than were selected before, so compare the ratios rather than the rates."
            )
    if results.suppressed_group_count:
        notes.append(
            f"Groups left out for having under {context.disclosure.min_cell_size} people: "
            f"{results.suppressed_group_count}."
        )
    if results.evaluations and len(results.compared_groups) < len(results.groups):
        min_group_size = context.settings["min_group_size"]
        notes.append(f"A group of under {min_group_size} people is not judged, and has no ratio.")
    introduction = (
        f"A group's impact ratio is its selection rate over that of {describe_reference(context)}."
    )
    if within := context.settings["within"]:
        introduction += (
            f" These are totals. The 80% rule is judged in each {format_list(within)}, below."
        )
    tables = [Table.from_rows(headings, rows, "wide")] if rows else []
    return Section("Who is selected", [introduction], tables=tables, notes=notes)


def _build_level_chart(
    results: RepairResults,
    y_title: str,
    get_metric: Callable[[Evaluation], float],
    y_range: tuple[float, float],
    *reference_lines: Series,
) -> LineChart:
    """Plot `get_metric` against the repair level, on a y axis that covers at least `y_range`."""
    points = sorted(
        (evaluation.level, get_metric(evaluation))
        for evaluation in results.evaluations
        if evaluation.level is not None and math.isfinite(get_metric(evaluation))
    )
    x_axis = Axis.from_values("Repair strength", [0, 1], format_percent_tick)
    y_values = [*y_range, *(value for _, value in points)]
    y_axis = Axis.from_values(y_title, y_values, format_percent_tick)
    all_series = [Series.from_palette(0, y_title, points)]
    if (applied := results.applied_evaluation) and applied.level is not None:
        endpoints = [(applied.level, y_axis.low), (applied.level, y_axis.high)]
        all_series.append(Series.build_reference_line("Applied", endpoints, "1.5 3"))
    return LineChart(x_axis, y_axis, [*all_series, *reference_lines])


def _build_ratio_figure(results: RepairResults) -> Figure:
    chart = _build_level_chart(
        results,
        "Lowest impact ratio",
        lambda evaluation: evaluation.impact_ratio.value,
        (0.6, 1),
        Series.build_reference_line("The 80% rule", [(0, MIN_IMPACT_RATIO), (1, MIN_IMPACT_RATIO)]),
    )
    caption = "The least favoured group's selection rate, over the most favoured group's."
    return Figure("What the repair gains", chart, caption)


def build_trade_off_section(context: ReportContext, results: RepairResults) -> Section:
    if context.settings["rule"]:
        y_range = (0.0, 1.0)
        caption = "How alike the rankings before and after are: 100% is the same order."
    else:
        y_range = (0.5, 1.0)
        caption = (
            "How often the model agrees with past decisions: 50% is a coin toss. Past decisions "
            "may themselves be biased."
        )
    y_title = build_column_labels(context.settings)["utility"]
    chart = _build_level_chart(results, y_title, lambda evaluation: evaluation.utility, y_range)
    subject = _REPAIR_SUBJECTS[context.settings["method"]]
    introduction = (
        f"At 0% the repair changes nothing. At 100% {subject} spread alike in all groups."
    )
    if context.settings["level"] == "auto":
        introduction += " The audit looks for the weakest repair that meets the 80% rule"
        introduction += (
            "."
            if context.settings["rule"]
            else (
                " with a margin, so that it should hold for new people: the ratio's whole "
                "likely range must reach 80%."
            )
        )
    figures = [_build_ratio_figure(results), Figure("What it costs", chart, caption)]
    return Section("How strong a repair", [introduction], figures)


def build_certification_section(context: ReportContext, results: RepairResults) -> Section:
    evaluations = [
        evaluation
        for evaluation in results.evaluations
        if evaluation.technique == "observed"
        or evaluation.level == 1
        or (evaluation.is_applied and evaluation.level)
    ]
    lower_bounds = (evaluation.balanced_error.low for evaluation in evaluations)
    axis = Axis.from_values("", [0.3, 0.5, *filter(math.isfinite, lower_bounds)], str)
    rows = [
        (
            format_evaluation_name(evaluation),
            format_rate(evaluation.impact_ratio.value),
            build_estimate_cell(evaluation.balanced_error, axis, evaluation.error_threshold),
            format_rate(evaluation.error_threshold),
            VERDICT_LABELS[evaluation.verdict],
        )
        for evaluation in evaluations
    ]
    introduction = (
        "If the group cannot be guessed from the data, no way of deciding on that data can favour "
        "a group by much. Guessing at random is wrong 50% of the time. The data is certified where "
        "the 80% rule is met and the best guess is clearly wrong more often than the error needed. "
        "It is inconclusive where there are too few people to tell."
    )
    labels = build_column_labels(context.settings)
    columns = ("stage", "impact_ratio", "balanced_error", "threshold", "verdict")
    notes = [
        "The upright mark is the error needed. The test is from Feldman and others (2015).",
        *_suggest_method(context, results),
    ]
    table = Table.from_rows([labels[column] for column in columns], rows, "wide")
    return Section("Certification", [introduction], tables=[table], notes=notes)


def _suggest_method(context: ReportContext, results: RepairResults) -> list[str]:
    """Return what to try if the `marginal` repair is not certified."""
    applied = results.applied_evaluation
    if context.settings["method"] != "marginal" or (applied and applied.verdict == "certified"):
        return []
    if results.get_evaluation("repair", 1.0).verdict == "certified":
        return ["A full repair is certified: set “level: 1”, or try “method: joint”."]
    if applied and applied.verdict == "inconclusive":
        return []
    suggestion = (
        "This repair treats the features one by one. Try “method: joint”, which also repairs what "
        "they give away together"
    )
    if context.settings["rule"]:
        suggestion += ", or “method: score”, which repairs the rule's score"
    return [f"{suggestion}."]


def build_baseline_sections(context: ReportContext, results: RepairResults) -> list[Section]:
    """Return the baselines, those that meet the rule first, or no section if the run has none."""
    if context.settings["rule"]:
        return []
    evaluations = sorted(
        (x for x in results.evaluations if x.is_applied or x.technique in _BASELINE_DESCRIPTIONS),
        key=lambda evaluation: (not evaluation.meets_rule, -evaluation.utility),
    )
    rows = [
        (
            Cell(
                format_evaluation_name(evaluation),
                _BASELINE_DESCRIPTIONS.get(evaluation.technique, ""),
            ),
            build_ratio_cell(evaluation.impact_ratio),
            format_rule_result(evaluation.meets_rule),
            format_rate(evaluation.utility),
        )
        for evaluation in evaluations
    ]
    labels = build_column_labels(context.settings)
    headings = [labels[column] for column in ("technique", "impact_ratio", "meets_rule", "utility")]
    introduction = (
        "The same model, trained with other ways of reducing the difference between the groups."
    )
    table = Table.from_rows(headings, rows, "wide")
    return [Section("Other techniques", [introduction], tables=[table])]
