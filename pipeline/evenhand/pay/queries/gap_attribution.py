"""Attribution of a change in the mean gap to joiners, leavers, pay changes and moves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, permutations

import duckdb

from evenhand.pay import terms
from evenhand.pay.queries import read_query
from evenhand.reporting.run_comparison import PERCENT_FORMAT
from evenhand.reporting.terminal_text import format_table_lines
from evenhand.storage.database import fetch_records

_CAUSE_LABELS = {
    "joiners": "Joiners",
    "leavers": "Leavers",
    "pay_changes": "Pay changes",
    "moves": "Moves between categories",
    "exchange_rates": "Exchange rates",
    "other": "Other changes of record",
}
_CAUSES_OMITTED_IF_ABSENT = ("exchange_rates", "other")


@dataclass(frozen=True)
class GapChange:
    """A gap in both runs, and the part of the difference that is due to each cause."""

    old_gap: float
    new_gap: float
    parts: dict[str, float]


@dataclass(frozen=True)
class GapAttribution:
    """A change is None if a run lacks that gap, or if no order of the causes keeps it defined."""

    headcounts: dict[str, int]  # by cause
    overall: GapChange | None
    within_categories: GapChange | None


def attribute_gap_change(database: duckdb.DuckDBPyConnection) -> GapAttribution:
    """Split the change in both gaps among its causes. Requires the table `matched_people`."""
    [headcounts] = fetch_records(database, read_query("cause_headcounts"))
    causes = [cause for cause, headcount in headcounts.items() if headcount]
    rows = database.execute(read_query("intermediate_gaps"), {"causes": causes}).fetchall()
    return GapAttribution(
        headcounts,
        _compute_shapley_values({mask: gap for mask, gap, _ in rows if gap is not None}, causes),
        _compute_shapley_values({mask: gap for mask, _, gap in rows if gap is not None}, causes),
    )


def _compute_shapley_values(gaps: Mapping[int, float], causes: Sequence[str]) -> GapChange | None:
    """Average each cause's effect over the orders of `causes` in which every gap is defined.

    `gaps` is keyed by the bit mask of the indices in `causes` that have taken effect.
    """
    effects_by_order = []
    for order in permutations(range(len(causes))):
        masks = list(accumulate((1 << index for index in order), initial=0))
        if all(mask in gaps for mask in masks):
            effects = (gaps[after] - gaps[before] for before, after in pairwise(masks))
            effects_by_order.append(dict(zip(order, effects, strict=True)))
    if not effects_by_order:
        return None
    parts = dict.fromkeys(_CAUSE_LABELS, 0.0)
    for index, cause in enumerate(causes):
        effect_sum = math.fsum(effects[index] for effects in effects_by_order)
        # Stored gaps have 12 decimals too. Rounding makes a part without an effect exactly 0.
        parts[cause] = round(effect_sum / len(effects_by_order), 12) + 0.0
    return GapChange(gaps[0], gaps[2 ** len(causes) - 1], parts)


def format_gap_attribution(attribution: GapAttribution) -> list[str]:
    """Return a table with a row for each cause, between the old and the new gaps."""
    headcounts = {
        cause: headcount
        for cause, headcount in attribution.headcounts.items()
        if headcount or cause not in _CAUSES_OMITTED_IF_ABSENT
    }

    def format_column(heading: str, change: GapChange | None) -> list[str]:
        if change is None:
            return [heading, *[PERCENT_FORMAT.format_value(None)] * (len(headcounts) + 3)]
        differences = [*(change.parts[cause] for cause in headcounts), sum(change.parts.values())]
        return [
            heading,
            PERCENT_FORMAT.format_value(change.old_gap),
            *(PERCENT_FORMAT.format_difference(0.0, value) or "0" for value in differences),
            PERCENT_FORMAT.format_value(change.new_gap),
        ]

    columns = [
        ["", "Old gap", *(_CAUSE_LABELS[cause] for cause in headcounts), "All changes", "New gap"],
        [terms.HEADCOUNT, "", *(f"{headcount:,}" for headcount in headcounts.values()), "", ""],
        format_column(terms.WHOLE_EMPLOYER, attribution.overall),
        format_column("Within categories", attribution.within_categories),
    ]
    lines = format_table_lines(list(zip(*columns, strict=True)))
    if headcounts["moves"]:
        lines.append("  A move includes the mover's change in pay, beyond any general rise.")
    if "other" in headcounts:
        lines.append("  Other: the group changed, the id is missing, or one run set the row aside.")
    return lines
