"""The section that plots the quantile curves of the largest categories."""

from evenhand.pay.report.curves import CategoryCurves, compute_min_group_size
from evenhand.reporting.charts import LineChart, Series
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Figure, Section
from evenhand.reporting.formatting import format_headcount
from evenhand.reporting.svg import PALETTE, Axis, format_percent_tick

_TITLE = "Pay from lowest to highest"


def build_curves_section(context: ReportContext, categories: list[CategoryCurves]) -> Section:
    min_cell_size = context.disclosure.min_cell_size
    if not categories:
        explanation = (
            "No category's pay can be drawn without showing individuals. That takes two groups "
            f"of {compute_min_group_size(min_cell_size)} people or more, and either no "
            "change or many changes since other runs of this audit."
        )
        return Section(_TITLE, [explanation])
    introduction = (
        "These are among the largest categories. Each group is lined up by full-time basic pay, "
        "from its lowest paid to its highest. Where one line lies under another, that group is "
        "paid less at the same rank."
    )
    if any("target" in curves.target_curves for curves in categories):
        introduction += " The raises move people towards the target, the dashed line."
    note = (
        f"Each point is the average of at least {format_headcount(min_cell_size)}, and the very "
        "lowest and highest paid are left out."
    )
    if any(
        curves.has_suppressed_targets or "pooled_target" in curves.target_curves
        for curves in categories
    ):
        note += (
            " The target blends what the category alone would set with what its related categories "
            "would. Of related categories, only the largest has a chart."
        )
    # A group's index selects its style, which is the same in every chart if the palette suffices.
    group_pair = context.run_record["group_a"], context.run_record["group_b"]
    plotted_names = (name for curves in categories for name in curves.group_curves)
    group_names = list(dict.fromkeys([*group_pair, *plotted_names]))
    figures = [_build_curves_figure(curves, group_names) for curves in categories]
    return Section(_TITLE, [introduction], figures, notes=[note])


def _build_curves_figure(curves: CategoryCurves, group_names: list[str]) -> Figure:
    if len(group_names) > len(PALETTE):
        group_names = [name for name in group_names if name in curves.group_curves]
    all_series = [
        Series.from_palette(style_index, name, curves.group_curves[name])
        for style_index, name in enumerate(group_names)
        if name in curves.group_curves
    ]
    if points := curves.target_curves.get("target"):
        label = "Target, roughly" if curves.is_pool_coarsened else "Target"
        all_series.append(Series(label, points, dash_pattern="6 5", width=1.5))
    if points := curves.target_curves.get("local_target"):
        all_series.append(Series("This category alone", points, "#d3d9e0", width=8))
    if points := curves.target_curves.get("pooled_target"):
        all_series.append(Series.build_reference_line("Related categories", points, "8 3 1.5 3"))
    y_values = [0.9, 1.1, *(value for series in all_series for _, value in series.points)]
    y_title = "Pay, where the category's average is 100%"
    chart = LineChart(
        Axis("Rank within the group", 0, 1, ((0, "Lowest"), (0.5, "Middle"), (1, "Highest"))),
        Axis.from_values(y_title, y_values, format_percent_tick),
        all_series,
    )
    caption = ""
    if curves.has_suppressed_targets:
        caption = "Targets that follow the pay of a few people are not shown."
    elif curves.is_pool_coarsened:
        caption = (
            "The related categories are small, so their line is flattened to hide individuals."
        )
    return Figure(f"{curves.category} ({format_headcount(curves.headcount)})", chart, caption)
