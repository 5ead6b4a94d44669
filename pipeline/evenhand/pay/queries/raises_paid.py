"""How much of one run's proposed raises a later run shows as paid."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import duckdb

from evenhand.pay import terms
from evenhand.pay.queries import read_query
from evenhand.reporting.formatting import format_money, format_percent
from evenhand.reporting.terminal_text import format_table_lines

# A raise counts as paid in full from this fraction, since payroll rounds hourly and monthly rates.
_MIN_FULL_FRACTION = 0.99
_OUTCOME_LABELS = {
    "proposed": terms.PLAN,
    "left": "  for people who left",
    "unknown": "  for people set aside or without an id",
    "stayed": "  for people who stayed",
}


class RaiseTotals(NamedTuple):
    """The totals of the raises with one outcome."""

    headcount: int = 0
    full_headcount: int = 0  # people whose whole raise has the outcome
    amount: float = 0.0
    min_general_rise: float = 0.0  # over the entities of those people
    max_general_rise: float = 0.0


def compute_raises_paid(database: duckdb.DuckDBPyConnection) -> Mapping[str, RaiseTotals]:
    """Return the totals of each outcome. Requires the table `matched_people`.

    `proposed` is the sum of `left`, `unknown` and `stayed`. `paid` is the part of `stayed` that
    pay rose by, and `paid_net` the part that it rose by beyond the general rise.
    """
    parameters = {"min_full_fraction": _MIN_FULL_FRACTION}
    rows = database.execute(read_query("raises_paid"), parameters).fetchall()
    return defaultdict(RaiseTotals, {outcome: RaiseTotals(*totals) for outcome, *totals in rows})


def format_raises_paid(totals: Mapping[str, RaiseTotals]) -> list[str]:
    """Return a table of `totals`. Shares are of the raises of the people who stayed."""
    rows = [["", terms.HEADCOUNT, "Amount", "Share", "People paid in full"]]
    rows += [
        [label, f"{totals[outcome].headcount:,}", format_money(totals[outcome].amount), "", ""]
        for outcome, label in _OUTCOME_LABELS.items()
        if totals[outcome].headcount
    ]
    stayed = totals["stayed"]
    labels = {"paid": "Paid"} if stayed.headcount else {}
    if any(rises := (stayed.min_general_rise, stayed.max_general_rise)):
        rise_range = " to ".join(dict.fromkeys(map(format_percent, rises)))
        labels["paid_net"] = f"  beyond the general rise of {rise_range}"
    for outcome, label in labels.items():
        headcount, full_headcount, amount, *_ = totals[outcome]
        share = f"{amount / stayed.amount:.1%}"
        rows.append([label, f"{headcount:,}", format_money(amount), share, f"{full_headcount:,}"])
    return format_table_lines(rows)
