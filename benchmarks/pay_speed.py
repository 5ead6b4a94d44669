"""Compare each method of `adjust` with counterpartner, on the same data."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from counterpartner import equalize
from payrolls import MONTGOMERY, SHAPES, generate_payroll
from timing import format_duration, measure_min_time, print_table

from evenhand import adjust
from evenhand.pay.api.adjust import compute_chance_cost

MONTGOMERY_FILE = Path(__file__).parents[2] / "shared" / "data" / "montgomery-2023.csv"
SIZES = [(2_000, 160), (100_000, 2_000), (1_000_000, 2_500)]
COUNTERPARTNER_COLUMNS = {"value_col": "pay", "group_col": "sex", "category_col": "job"}
GROUP_LABELS = {"instance1_label": "F", "instance2_label": "M"}
POOLED_PARAMETERS = COUNTERPARTNER_COLUMNS | {"group1_label": "F", "group2_label": "M"}
COUNTERPARTNER_MODELS = {
    "pooled": equalize.PooledSymmetricOptimalTransportFairness(**POOLED_PARAMETERS),
    "envelope": equalize.SymmetricOptimalTransportFairness(
        **COUNTERPARTNER_COLUMNS, **GROUP_LABELS
    ),
    "reference": equalize.OptimalTransportFairness(**COUNTERPARTNER_COLUMNS, **GROUP_LABELS),
}


def prepare_adjust(
    frame: pd.DataFrame, method: str = "pooled", **settings: Any
) -> Callable[[], object]:
    if method == "reference":
        settings["reference_group"] = "M"
    columns = {"value": "pay", "group": "sex", "category": "job", "code": "xxc"}
    return partial(adjust, frame, **columns, method=method, **settings)


def generate_comparison_rows() -> Iterator[list[str]]:
    """counterpartner has no calibrated method, so its pooled class is that method's baseline."""
    for headcount, category_count in SIZES:
        frame = generate_payroll(headcount, category_count)
        counterpartner_seconds = {
            name: measure_min_time(partial(model.fit_transform, frame))
            for name, model in COUNTERPARTNER_MODELS.items()
        }
        for method in (*COUNTERPARTNER_MODELS, "calibrated"):
            evenhand_seconds, baseline_seconds = (
                measure_min_time(prepare_adjust(frame, method), 4),
                counterpartner_seconds.get(method, counterpartner_seconds["pooled"]),
            )
            times = (
                format_duration(evenhand_seconds),
                format_duration(baseline_seconds),
                f"{baseline_seconds / evenhand_seconds:,.0f}",
            )
            yield [f"{headcount:,} in {category_count:,}", f"`{method}`", *times]


def generate_shape_rows() -> Iterator[list[str]]:
    for name, (generate, settings) in SHAPES.items():
        times = (
            measure_min_time(prepare_adjust(generate(size), **settings))
            for size in (100_000, 1_000_000)
        )
        yield [name, *map(format_duration, times)]


def measure_permutation_test() -> list[str]:
    county = pd.read_csv(MONTGOMERY_FILE, dtype={"Grade": str}).dropna(subset="Grade")
    # counterpartner reads the pool from a code's first three characters.
    job = county.Grade.str.zfill(3) + county.Department
    frame = pd.DataFrame({"pay": county.Base_Salary, "sex": county.Gender, "job": job})
    columns = {role: MONTGOMERY[role] for role in ("value", "group", "category", "pool")}
    evenhand_seconds = measure_min_time(
        partial(compute_chance_cost, county, shuffles=199, **columns)
    )
    return [
        format_duration(evenhand_seconds),
        format_duration(
            measure_min_time(partial(COUNTERPARTNER_MODELS["pooled"].fit_transform, frame))
        ),
    ]


def main() -> None:
    size = "People in categories"
    print_table(
        [size, "Method", "`adjust`", "counterpartner", "Times faster"], generate_comparison_rows()
    )
    print_table(["Shape", "`adjust`, 100,000", "`adjust`, 1,000,000"], generate_shape_rows())
    if MONTGOMERY_FILE.exists():
        print_table(["Permutation test", "One counterpartner pass"], [measure_permutation_test()])


if __name__ == "__main__":
    main()
