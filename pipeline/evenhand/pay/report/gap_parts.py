"""The parts of the employer's mean gap after disclosure control, as a chart and as a table."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from evenhand.pay import terms
from evenhand.pay.gap_breakdown import (
    GapPart,
    compute_gap_breakdown,
    iter_labelled_parts,
    merge_parts,
    read_pay_components,
    round_parts,
)
from evenhand.pay.report.gaps import GapSummary
from evenhand.pay.report.headcounts import Headcounts
from evenhand.reporting.charts import WaterfallChart, WaterfallStep
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.document import Figure, Section, Table
from evenhand.reporting.formatting import capitalize_first, format_percent, format_points
from evenhand.storage.database import build_parquet_scan

_COMPONENTS_FILE = "pay_components.parquet"
# By kind: the most bars in the chart, and the label of the bar that sums the smallest parts.
_CHART_LIMITS = {"factor": (3, "all others"), "variable": (4, "all other kinds")}


def read_gap_parts(
    context: ReportContext, headcounts: Headcounts, gaps: GapSummary
) -> list[GapPart]:
    """Return the visible parts, rounded. They sum to the mean gap, or there are none."""
    if (
        gaps.mean_gap is None
        or headcounts.gap_precision.round_detail(gaps.mean_gap) is None
        or not headcounts.is_basic_gap_visible
    ):
        return []
    # Beside the gap in basic pay, a part of variable pay gives each group's mean of it.
    sizes = zip(*map(headcounts.sum_for_pair, ("recipient_count", "headcount")), strict=True)
    is_variable_pay_safe = all(context.disclosure.is_safe_subset(*pair) for pair in sizes)
    parts = compute_gap_breakdown(context, gaps.unexplained_gap is not None, is_variable_pay_safe)
    if len(variable_parts := [part for part in parts if part.kind == "variable"]) > 1:
        hidden = [variable_parts[index] for index in _find_hidden_columns(context, headcounts)]
        label = terms.VARIABLE_PAY if len(hidden) == len(variable_parts) else "other variable pay"
        parts = merge_parts(parts, hidden, label)
    return round_parts(parts) if len(parts) > 1 else []


def _find_hidden_columns(context: ReportContext, headcounts: Headcounts) -> list[int]:
    """Return the indices of the variable pay columns whose parts can be shown only as a sum."""
    components, is_safe = read_pay_components(context)[1:], context.disclosure.is_safe
    rows = [row for pair in components for row in pair]
    if not _differs_safely_from_other_runs(context, headcounts, rows):
        return list(range(len(components)))
    counts = [[row["recipients"] for row in pair] for pair in components]
    by_size = sorted(range(len(counts)), key=lambda index: (is_safe(*counts[index]), counts[index]))
    hidden: list[int] = []
    for index in by_size:
        # One person can get several kinds, so the largest count is the lower bound of their union.
        union_counts = map(max, zip(*(counts[other] for other in hidden), strict=True))
        if not is_safe(*counts[index], *union_counts):
            hidden.append(index)
    return hidden


def _differs_safely_from_other_runs(
    context: ReportContext, headcounts: Headcounts, rows: Sequence[Row]
) -> bool:
    """Return whether, against each other run, each of `rows` is unchanged or differs in many."""
    paths = [run.path / _COMPONENTS_FILE for run in context.other_runs]
    if not (paths := [path for path in paths if path.exists()]):
        return True
    current = {(row["column_name"], row["group_name"]): row for row in rows}
    smaller_size = min(headcounts.sum_for_pair("headcount"))
    return all(
        context.disclosure.is_safe_subset(_count_min_changes(row, other), smaller_size)
        for other in context.fetch_rows(f"FROM {build_parquet_scan(*paths)}")
        if (row := current.get((other["column_name"], other["group_name"])))
    )


def _count_min_changes(row: Row, other: Row) -> int:
    """Return a lower bound of the people whose amount differs. Each moves at most two buckets."""
    sketch, other_sketch = (Counter(json.loads(x["sketch"])) for x in (row, other))
    is_mean_changed = not math.isclose(row["mean_amount"], other["mean_amount"])
    return max((sketch - other_sketch).total(), (other_sketch - sketch).total(), is_mean_changed)


def build_gap_parts_figure(
    headcounts: Headcounts, gaps: GapSummary, parts: Sequence[GapPart]
) -> Figure | None:
    if not parts or gaps.mean_gap is None:
        return None
    for kind, (max_count, label) in _CHART_LIMITS.items():
        ranked = sorted((x for x in parts if x.kind == kind), key=lambda part: -abs(part.gap))
        if len(ranked) > max_count:
            parts = merge_parts(parts, ranked[max_count - 1 :], label)
    steps = []
    for is_variable, group in groupby(parts, lambda part: part.kind == "variable"):
        members, name = list(group), terms.VARIABLE_PAY if is_variable else terms.BASIC_PAY
        heading = ""
        if parts[-1].kind == "variable" and members[0].label != name:
            heading = f"{name}: {format_points(sum(part.gap for part in members))} points"
        for part in members:
            label = f"Factor: {part.label}" if part.kind == "factor" else part.label
            steps.append(
                WaterfallStep(capitalize_first(label), part.gap, format_points(part.gap), heading)
            )
    total = WaterfallStep(terms.MEAN_GAP, sum(x.gap for x in parts), format_percent(gaps.mean_gap))
    caption = "The parts are in percentage points, and add up to the mean gap."
    if any(part.gap < 0 for part in parts):
        caption += f" A negative part favours {headcounts.group_pair[0]}."
    return Figure("What makes up the gap", WaterfallChart(steps, total), caption)


def build_gap_parts_sections(gaps: GapSummary, parts: Sequence[GapPart]) -> list[Section]:
    """Return the appendix section on the chart's method, or no section if there is no chart."""
    if not parts or gaps.mean_gap is None:
        return []
    paragraphs = [
        "Each kind of pay adds the difference between the two groups' averages of it, as a share "
        "of the second group's average total pay."
    ]
    if parts[-1].label == terms.VARIABLE_PAY:
        paragraphs[0] += (
            " Variable pay is not split further, since that could reveal what a few people get. "
            "Where a few of one group get any, its part is the mean gap less the gap in basic pay."
        )
    if gaps.unexplained_gap:
        paragraphs.append(
            "A regression compares basic pay within each category. It gives the part of each "
            f"factor, and the {terms.UNEXPLAINED_GAP.lower()}, which no factor in the file "
            f"accounts for. “{terms.JOB_MIX}” is the gap in basic pay that remains without those "
            "parts. Here the unexplained gap is in points of the mean gap, so it differs a little "
            "from the percentage in the findings. A factor that explains a gap need not justify it."
        )
    rows = [(label, format_points(part.gap)) for label, part in iter_labelled_parts(parts)]
    rows.append((f"{terms.MEAN_GAP}, all parts together", format_percent(gaps.mean_gap)))
    table = Table.from_rows(("Part", "Percentage points"), rows)
    return [Section("How the gap is split", paragraphs, tables=[table])]
