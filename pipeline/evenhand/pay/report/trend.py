"""The gaps and cost of each snapshot, no finer than that snapshot's own page showed them."""

import math

from evenhand.pay import terms
from evenhand.pay.report.headcounts import Headcounts
from evenhand.pay.unit_labels import format_cost_heading
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.disclosure import Precision
from evenhand.reporting.document import Figure, Section, Table
from evenhand.reporting.formatting import format_optional, format_rounded_money, null_to_nan
from evenhand.reporting.trend import (
    MAX_SNAPSHOTS,
    build_omission_notes,
    build_trend_chart,
    list_matching_runs,
)

_TITLE = "Over time"
_COST_BASIS = ("method", "pay_period", "currency")
_GAP_LABELS = {"mean_gap": terms.MEAN_GAP, "median_gap": terms.MEDIAN_GAP}


def build_trend_sections(context: ReportContext, headcounts: Headcounts) -> list[Section]:
    """Return the trend section, or no section if there is no earlier run or no visible gap."""
    if not context.earlier_runs or not headcounts.is_gap_visible:
        return []
    runs = _read_trend_runs(context, headcounts)
    notes = build_omission_notes(context, runs)
    if len(runs) < 2:
        return [Section(_TITLE, notes)]
    if not all(run["is_exact"] for run in runs):
        notes.append(
            "Where only a few people differ from another run, a snapshot's figures are rounded or "
            "withheld."
        )

    def format_cost(run: Row) -> str:
        if any(run.get(column) != context.run_record[column] for column in _COST_BASIS):
            return "not comparable"
        return format_optional(run["cost"], lambda cost: format_rounded_money(cost, 2))

    rows = [
        (
            run["snapshot"].isoformat(),
            f"{run['headcount']:,}",
            *(format_optional(run[column]) for column in _GAP_LABELS),
            format_cost(run),
        )
        for run in runs
    ]
    cost_heading = format_cost_heading(context.run_record)
    headings = ("Date", terms.HEADCOUNT, *_GAP_LABELS.values(), cost_heading)
    table = Table.from_rows(headings, rows)
    # The chart's coordinates are finer than the table, so they are rounded to its step.
    points = [
        {"snapshot": run["snapshot"]} | {column: round(run[column], 3) for column in _GAP_LABELS}
        for run in runs
        if all(run[column] is not None and math.isfinite(run[column]) for column in _GAP_LABELS)
    ]
    if len(points) < 2:
        return [Section(_TITLE, tables=[table], notes=notes)]
    group_a, group_b = headcounts.group_pair
    figure = Figure(
        f"The gap between {group_a} and {group_b}",
        build_trend_chart(points, "Pay gap", _GAP_LABELS),
        f"Gaps are ({group_b} − {group_a}) / {group_b}.",
    )
    return [Section(_TITLE, (), [figure], [table], notes)]


def _read_trend_runs(context: ReportContext, headcounts: Headcounts) -> list[Row]:
    """Return the runs to show, oldest first, with None for each withheld figure."""
    disclosure, group_pair = context.disclosure, headcounts.group_pair
    earlier_runs = list_matching_runs(context, "group_a", "group_b")[1 - MAX_SNAPSHOTS :]
    # Runs of version 0.1 were not judged against each other, so only the last of them is exact.
    unchecked_runs = [run for run in earlier_runs if not run["disclosures_path"]]

    def get_precisions(run: Row) -> tuple[Precision, Precision]:
        if run is context.run_record:
            return headcounts.gap_precision, headcounts.cost_precision
        if run["min_cell_size"] < disclosure.min_cell_size or run in unchecked_runs[:-1]:
            # The largest amount is not in the headline, so the current run's stands in for it.
            cells = [
                {**cell, "headcount": run["smallest_group"]}
                for cell in disclosure.read_cells("employer", [""])
                if cell["group_name"] in group_pair
            ]
            return Precision.from_cells(cells), Precision.from_cells(cells)
        policy = context.get_policy(run["disclosures_path"])
        return policy.get_precision(group_pair), policy.get_precision(group_pair, "cost")

    def apply_precisions(run: Row) -> Row:
        gap_precision, cost_precision = get_precisions(run)
        is_cost_safe = run["cost"] == 0 or disclosure.meets_min_size(run["people_raised"])
        is_cost_visible = is_cost_safe and headcounts.is_cost_visible
        return {
            **run,
            **{name: gap_precision.round_ratio(null_to_nan(run[name])) for name in _GAP_LABELS},
            "cost": cost_precision.round_money(run["cost"]) if is_cost_visible else None,
            "is_exact": cost_precision.is_exact,
        }

    return [apply_precisions(run) for run in (*earlier_runs, context.run_record)]
