"""Each category's sums and means, computed once for the `categories` and `category_pay` tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.core.adjustment_policy import round_amount
from evenhand.core.partitioning import Columns, PoolPartition
from evenhand.core.segments import FloatArray, divide_safely
from evenhand.core.statutory import compute_mean_and_median_gap, compute_relative_gap
from evenhand.execution.table_model import TableModel, declare_column


class CategoryStatisticsModel(TableModel):
    """One row for each category, even an empty one. Pay is full-time, and outliers are included."""

    count: int = declare_column(
        "A number of people.", alias=r"headcount(_a|_b)?|people_raised", regex=True, ge=0
    )
    total: float = declare_column("A sum over its people.", alias="fte|cost|gap_part", regex=True)
    mean: float = declare_column(
        "The mean pay of everybody, of A or of B.",
        alias=r"mean_pay|(basic|variable)_pay_(a|b)",
        regex=True,
    )
    gap: float = declare_column("(B - A) / B.", alias=r"\w+_gap(_after)?", regex=True)

    class Config:
        name = "category_statistics"


def compute_category_statistics(
    partition: PoolPartition, adjustment: FloatArray, gap_part: FloatArray
) -> Columns:
    """Return the partition's rows of `CategoryStatisticsModel`.

    `adjustment` and `gap_part` are as paid, with one entry for each of the partition's records.
    """
    payroll = partition.all_records.sort_by_group()
    sizes, total = payroll.sizes, payroll.total_pay
    fte = np.ones(len(total)) if payroll.fte is None else payroll.fte
    variable = np.zeros(len(total)) if payroll.variable is None else payroll.variable
    adjustment, sum_by_cell = adjustment[payroll.row], payroll.sum_by_cell

    def average_a_and_b(values: FloatArray, counts: np.ndarray = sizes) -> FloatArray:
        return divide_safely(sum_by_cell(values), counts)[:2]

    basic_pay, variable_pay = average_a_and_b(payroll.pay), average_a_and_b(variable)
    recipients_pay = average_a_and_b(variable.clip(0), sum_by_cell(1.0 * (variable > 0)))
    mean_gap, median_gap = compute_mean_and_median_gap(
        total, payroll.group, payroll.category, payroll.category_count
    )
    return {
        "headcount": sizes.sum(axis=0),
        "headcount_a": sizes[0],
        "headcount_b": sizes[1],
        "people_raised": sum_by_cell(1.0 * (adjustment > 0)).sum(axis=0),
        "fte": sum_by_cell(fte).sum(axis=0).round(9),
        "cost": round_amount(sum_by_cell(adjustment).sum(axis=0)),
        "gap_part": round_amount(sum_by_cell(round_amount(gap_part[payroll.row])).sum(axis=0)),
        "mean_pay": round_amount(divide_safely(sum_by_cell(total).sum(axis=0), sizes.sum(axis=0))),
        "basic_pay_a": round_amount(basic_pay[0]),
        "basic_pay_b": round_amount(basic_pay[1]),
        "variable_pay_a": round_amount(variable_pay[0]),
        "variable_pay_b": round_amount(variable_pay[1]),
        "mean_gap": mean_gap,
        "median_gap": median_gap,
        "mean_gap_after": compute_relative_gap(*average_a_and_b(total + adjustment / fte)),
        "variable_gap": compute_relative_gap(*recipients_pay),
        "basic_gap": compute_relative_gap(*basic_pay),
    }


def select_occupied_categories(columns: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Return the NumPy or Arrow `columns` in `names`, without the rows whose `headcount` is 0."""
    rows = np.flatnonzero(columns["headcount"])
    return {name: columns[name].take(rows) for name in names}
