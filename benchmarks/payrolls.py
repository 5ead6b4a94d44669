"""Seeded synthetic payrolls for speed benchmarks, and the Montgomery payroll's column mapping."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import yaml
from gap_simulator import format_job_codes
from pyarrow import csv

MONTGOMERY = {
    "value": "Base_Salary",
    "group": "Gender",
    "category": "Department",
    "pool": "Grade",
    "variable": ["Overtime_Pay", "Longevity_Pay"],
}


def generate_payroll(
    headcount: int,
    category_count: int,
    *,
    categories_per_pool: int = 5,
    pay_step: float = 0.01,
    groups: str = "FM",
    extra_column_count: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """Return the columns job (an `xxc` code), sex and pay. Category sizes are log-normal."""
    rng = np.random.default_rng(seed)
    category_weights = rng.lognormal(0, 1, category_count)
    category = rng.choice(category_count, headcount, p=category_weights / category_weights.sum())
    # Three characters in base 36 can name 46,656 pools.
    pool = np.arange(category_count) // categories_per_pool % 36**3
    group = rng.binomial(len(groups) - 1, rng.beta(3, 3, category_count)[category])
    mean_log_pay = rng.normal(10.6, 0.25, category_count)[pool] + rng.normal(
        0, 0.08, category_count
    )
    pay = np.exp(mean_log_pay[category] + 0.03 * group + rng.normal(0, 0.1, headcount))
    codes = format_job_codes(pool)
    columns = {
        "job": codes.take(category),
        "sex": pd.array(list(groups), dtype="str").take(group),
        "pay": np.round(np.round(pay / pay_step) * pay_step, 2),
    }
    extra = {f"note_{n}": rng.integers(10_000, size=headcount) for n in range(extra_column_count)}
    return pd.DataFrame(columns | extra)


def generate_typical_payroll(headcount: int, **options: Any) -> pd.DataFrame:
    return generate_payroll(headcount, max(headcount // 50, 16), **options)


# Each shape's generator and the audit settings that it requires.
SHAPES: dict[str, tuple[Callable[[int], pd.DataFrame], dict[str, Any]]] = {
    "Ordinary: 50 to a category, 5 categories to a pool": (generate_typical_payroll, {}),
    "Many ties": (partial(generate_typical_payroll, pay_step=2500), {}),
    "Tiny categories, of 5": (
        lambda headcount: generate_payroll(headcount, headcount // 5, categories_per_pool=8),
        {},
    ),
    "One pool of 5,000 categories": (
        partial(generate_payroll, category_count=5000, categories_per_pool=5000),
        {},
    ),
    "One category": (partial(generate_payroll, category_count=1), {}),
    "Three groups": (
        partial(generate_typical_payroll, groups="FMX"),
        {"groups": {g: [g] for g in "FMX"}},
    ),
    "100 unused columns": (partial(generate_typical_payroll, extra_column_count=100), {}),
}


def write_audit(
    directory: Path, table: pd.DataFrame, stem: str = "payroll", **settings: Any
) -> Path:
    """Write `table` to `<stem>.csv` and its audit file to `<stem>.yaml`. Return the latter path."""
    csv.write_csv(
        pa.table(table), directory / f"{stem}.csv", csv.WriteOptions(quoting_style="none")
    )
    if "kind" not in settings:
        columns = {"value": "pay", "group": "sex", "category": "job"}
        settings = settings | {"code": "xxc", "columns": columns | settings.get("columns", {})}
    audit_path = directory / f"{stem}.yaml"
    audit_path.write_text(yaml.safe_dump({"name": stem, "input": f"{stem}.csv"} | settings))
    return audit_path
