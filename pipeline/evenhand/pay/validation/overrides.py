"""Validates the `overrides` file against the payroll."""

import numpy as np
import pandas as pd

from evenhand.core.adjustment_policy import Overrides, round_amount
from evenhand.core.segments import BoolArray, IntArray
from evenhand.execution.side_inputs import SideTable
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.numbers import parse_numbers
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.validation.schema import MAX_AMOUNT
from evenhand.validation.ids import parse_text

CHECK = "overrides"


def find_named_people(table: SideTable, ids: pd.Series, counted: BoolArray) -> pd.DataFrame:
    """Return the `id` and `counted` of the rows whose id is in `table`, indexed by position."""
    rows = np.flatnonzero(ids.isin(parse_text(table.frame["id"]).dropna()))
    return pd.DataFrame({"id": ids.array.take(rows), "counted": counted[rows]}, index=rows)


def validate_overrides(
    table: SideTable, people: pd.DataFrame, budget: float | None, config: AdjustmentConfig
) -> tuple[Overrides, pd.Series, list[Finding]]:
    """Return the overrides, their reasons and the findings. Any finding makes them invalid.

    `people` is the result of `find_named_people` for the whole export.
    """
    ids, reasons = parse_text(table.frame["id"]), parse_text(table.frame["reason"])
    cells = table.frame["adjustment"]
    amounts = parse_numbers(cells, f"adjustment in {table.file_name}", config.decimal).values
    rows, is_counted = _find_person_rows(ids, people)
    has_id, is_amount = ids.notna().to_numpy(), np.abs(amounts) <= MAX_AMOUNT
    checks = (
        (~has_id, "the override has no id", "Give the person's id.", None),
        (
            has_id & (rows < 0),
            "the override's id is not in the export",
            "Correct the id, or remove the row.",
            ids,
        ),
        (
            has_id & ids.duplicated(keep=False).to_numpy(),
            "the override's id is repeated",
            "Give each person one row.",
            ids,
        ),
        (
            (rows >= 0) & ~is_counted & (amounts > 0),
            "the override is for a person who is excluded, or has no valid pay or group",
            "Correct the person's row in the export, or remove the override.",
            ids,
        ),
        (
            ~is_amount,
            "the override's adjustment is not an amount",
            "Give the raise in the audit's currency and period, or 0 to withhold it.",
            cells.astype("str").fillna("(empty)"),
        ),
        (
            is_amount & (amounts < 0),
            "the override's adjustment is negative",
            "No pay is lowered. Give 0 to withhold a raise.",
            cells.astype("str"),
        ),
        (reasons.isna().to_numpy(), "the override has no reason", "Give the reason.", None),
    )
    findings = [
        finding
        for is_invalid, kind, remedy, details in checks
        for finding in table.report_rows(is_invalid, CHECK, kind, remedy, details)
    ]
    overrides = Overrides(rows, round_amount(amounts))
    findings = findings or _check_budget(table, overrides, budget)
    return overrides, reasons, findings


def _find_person_rows(ids: pd.Series, people: pd.DataFrame) -> tuple[IntArray, BoolArray]:
    """Return the export row of each of `ids`, or -1, and whether it is `counted`, as preferred."""
    people = people.sort_values("counted", ascending=False, kind="stable").drop_duplicates("id")
    positions = pd.Index(people["id"]).get_indexer(pd.Index(ids))
    return np.append(people.index, -1)[positions], np.append(people["counted"], False)[positions]


def _check_budget(table: SideTable, overrides: Overrides, budget: float | None) -> list[Finding]:
    """Report the first row at which the running total of `overrides` exceeds `budget`."""
    amounts, total = overrides.adjustment, overrides.total
    if budget is None or round_amount(total - budget) <= 0:
        return []
    row_index = min(np.count_nonzero(round_amount(np.cumsum(amounts)) <= budget), len(amounts) - 1)
    return table.report_rows(
        np.arange(len(amounts)) == row_index,
        CHECK,
        "the overrides exceed `budget`",
        "Lower them, or raise `limits.budget`.",
        [f"they add up to {total:,.2f}, and the budget is {budget:,.2f}"] * len(amounts),
    )
