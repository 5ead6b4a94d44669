"""The rows of `impact_tests`, which audits publish and `measure_impact` returns."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.core.repair.rates import SelectionRates
from evenhand.core.segments import BoolArray, FloatArray, divide_safely
from evenhand.disparate_impact.groups import Grouping


def build_impact_tests(
    grouping: Grouping,
    rates: SelectionRates,
    technique: str = "observed",
    level: float | None = None,
) -> pd.DataFrame:
    """Return one row for each cell of `grouping`, without error rates."""
    cells = grouping.cells
    group_names = pa.array(grouping.group_names, pa.string()).take(cells.group_codes)
    stratum_names = pa.array(grouping.stratum_names, pa.string()).take(
        pa.array(cells.stratum_codes, mask=cells.is_overall)
    )
    is_tested = cells.is_compared & ~rates.is_reference
    return pd.DataFrame(
        {
            "technique": technique,
            "level": np.nan if level is None else level,
            "attribute": grouping.attribute,
            "stratum": stratum_names.to_pandas(),
            "group_name": group_names.to_pandas(),
            "reference_group": group_names.take(rates.reference_cells).to_pandas(),
            "headcount": cells.sizes,
            "selected": rates.selected_counts,
            "rate": rates.cell_rates,
            "impact_ratio": rates.ratios,
            "ratio_low": rates.ratio_bounds[0],
            "ratio_high": rates.ratio_bounds[1],
            "z_score": np.where(is_tested, rates.tables.compute_z_scores(), np.nan),
            "p_value": rates.compute_p_values(),
            "shortfall": np.where(cells.is_compared, rates.tables.compute_shortfalls(), np.nan),
            "true_positive_rate": np.nan,
            "false_positive_rate": np.nan,
            "positives": pd.array([None] * len(cells.sizes), dtype="Int64"),
            "negatives": pd.array([None] * len(cells.sizes), dtype="Int64"),
            "judged": rates.is_judged,
        }
    )


def measure_decisions(
    grouping: Grouping, selected: BoolArray, truth: FloatArray | None
) -> tuple[SelectionRates, pd.DataFrame]:
    """Return the rates and the tests of observed decisions. `truth` is 1, 0 or NaN for each row."""
    cells = grouping.cells
    rates = SelectionRates.from_decisions(cells, selected)
    table = build_impact_tests(grouping, rates)
    if truth is not None:
        for value, count_column, rate_column in (
            (1, "positives", "true_positive_rate"),
            (0, "negatives", "false_positive_rate"),
        ):
            counts = cells.count_rows(truth == value)
            table[count_column] = pd.array(counts, dtype="Int64")
            table[rate_column] = divide_safely(
                cells.count_rows(selected & (truth == value)), counts
            )
    return rates, table


def describe_lowest_ratio(grouping: Grouping, rates: SelectionRates) -> dict[str, Any]:
    """Return the lowest judged ratio, its interval, and the names of its cell and reference."""
    ratio, cells = rates.impact_ratio, grouping.cells
    description: dict[str, Any] = {
        "impact_ratio": ratio.value,
        "ratio_low": ratio.low,
        "ratio_high": ratio.high,
        "meets_rule": rates.meets_rule,
    } | dict.fromkeys(["stratum", "group_name", "reference_group"])
    if (cell := rates.lowest_cell) is not None:
        for key, index in (("group_name", cell), ("reference_group", rates.reference_cells[cell])):
            description[key] = grouping.group_names[cells.group_codes[index]]
        if not cells.is_overall[cell]:
            description["stratum"] = grouping.stratum_names[cells.stratum_codes[cell]]
    return description


def select_above_median(scores: FloatArray) -> BoolArray:
    """Return whether each of `scores` is strictly above their median, as Local Law 144 defines."""
    return np.greater(scores, np.median(scores))
