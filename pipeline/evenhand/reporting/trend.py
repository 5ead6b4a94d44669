"""Selection of the snapshots that are comparable with the current run, and their chart."""

import math
from collections.abc import Mapping, Sequence
from datetime import date

from evenhand.reporting.charts import LineChart, Series
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.svg import Axis, format_percent_tick

MAX_SNAPSHOTS = 24


def list_matching_runs(context: ReportContext, *matching_columns: str) -> list[Row]:
    """Return the earlier runs of the same kind and `matching_columns` with no small group."""
    return [
        run
        for run in context.earlier_runs
        if all(run.get(name) == context.run_record[name] for name in ("kind", *matching_columns))
        and context.disclosure.meets_min_size(run["smallest_group"])
    ]


def select_comparable_runs(context: ReportContext, *matching_columns: str) -> list[Row]:
    """Return the matching runs whose headcounts differ safely, ending with the current run."""
    disclosure, selected_runs = context.disclosure, [context.run_record]
    for candidate in reversed(list_matching_runs(context, *matching_columns)):
        # Differencing two snapshots whose headcounts differ by one would disclose that person.
        are_differences_safe = all(
            disclosure.is_safe_subset(
                abs(later_run["headcount"] - candidate["headcount"]),
                min(later_run["smallest_group"], candidate["smallest_group"]),
            )
            for later_run in selected_runs
        )
        if are_differences_safe:
            selected_runs.append(candidate)
    return selected_runs[:MAX_SNAPSHOTS][::-1]


def build_omission_notes(context: ReportContext, selected_runs: Sequence[Row]) -> list[str]:
    """Return a note that counts the snapshots missing from `selected_runs`, if there are any."""
    omitted_count = len(context.earlier_runs) + 1 - len(selected_runs)
    note = (
        f"Earlier snapshots left out: {omitted_count:,}. The page shows the last {MAX_SNAPSHOTS} "
        "that are comparable, and none that could single out a few people."
    )
    return [note] if omitted_count else []


def build_trend_chart(
    runs: Sequence[Row], y_title: str, labels_by_column: Mapping[str, str]
) -> LineChart:
    """Plot each column in `labels_by_column` against the snapshot dates of `runs`."""
    days = [run["snapshot"].toordinal() for run in runs]
    all_series = []
    for style_index, (column, label) in enumerate(labels_by_column.items()):
        points = [
            (day, value)
            for day, run in zip(days, runs, strict=True)
            if (value := run.get(column)) is not None
        ]
        all_series.append(Series.from_palette(style_index, label, points))
    # Ticks are snapshot dates at least `min_spacing` days apart, so that labels do not overlap.
    min_spacing, tick_days = math.ceil((days[-1] - days[0]) / 3.5), [days[-1]]
    for day in reversed(days[1:-1]):
        if min(tick_days[-1] - day, day - days[0]) >= min_spacing:
            tick_days.append(day)
    ticks = tuple((day, date.fromordinal(day).isoformat()) for day in (days[0], *tick_days[::-1]))
    y_values = [0.0, *(value for series in all_series for _, value in series.points)]
    return LineChart(
        Axis("Date", days[0], days[-1], ticks),
        Axis.from_values(y_title, y_values, format_percent_tick),
        all_series,
    )
