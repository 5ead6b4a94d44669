"""The published tables do not depend on the size of the files and partitions behind them."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from helpers import COLUMNS, fetch_rows, run_audit_in_process

from evenhand.core import partitioning
from evenhand.execution import backends, tables

ROW_COUNT = 300
SETTINGS = {
    "columns": COLUMNS
    | {"id": "id", "entity": "site", "hours": "hours", "variable": "bonus"}
    | {"factors": ["age"], "job_value": "points"},
    "duplicate_ids": "combine",
    "full_time_hours": 40,
    "leave": {"column": "leave", "pay_improved": "improved"},
}
TABLES = (
    *("adjustments", "categories", "category_pay", "equal_value_comparisons"),
    *("indicators", "inversions", "leave_returns"),
)


def generate_export():
    """Return people with tied pay, some without a job, and 20 with a distant second row."""
    rng = np.random.default_rng(0)
    job = rng.integers(6, size=ROW_COUNT)
    people = pd.DataFrame(
        {
            "id": np.arange(ROW_COUNT),
            "job": np.where(job == 0, "", job.astype(str)),
            "site": rng.choice(["north", "south"], ROW_COUNT),
            "sex": np.where(rng.random(ROW_COUNT) < 0.25 + job / 10, "F", "M"),
            "pay": rng.integers(30, 40, ROW_COUNT) * 1000,
            "hours": 30,
            "bonus": rng.choice([0, 500, 800], ROW_COUNT),
            "age": rng.integers(20, 60, ROW_COUNT),
            "points": 100 + job,
            "leave": rng.choice(["yes", "no"], ROW_COUNT),
            "improved": rng.choice(["yes", "no", ""], ROW_COUNT),
        }
    )
    return pd.concat([people, people[:20].assign(hours=10, pay=11_000)])


def publish_in_batches(directory, export, monkeypatch):
    for module in (tables, backends):
        monkeypatch.setattr(module, "BATCH_ROWS", 70)
    monkeypatch.setattr(partitioning, "PARTITION_ROWS", 60)
    return run_audit_in_process(directory, export.to_csv(index=False), **SETTINGS)


def test_small_batches_give_the_same_tables(tmp_path, monkeypatch):
    export = generate_export()
    whole = run_audit_in_process(tmp_path / "whole", export.to_csv(index=False), **SETTINGS)
    batched = publish_in_batches(tmp_path / "batched", export, monkeypatch)
    assert pq.read_metadata(batched.path / "adjustments.parquet").num_row_groups > 3
    for name in TABLES:
        expected, actual = (
            pd.read_parquet(run.path / f"{name}.parquet").drop(columns="run_id")
            for run in (whole, batched)
        )
        assert len(expected), name
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-9, obj=name)
    for key in ("cost", "people_raised", "uncompared_share", "mean_gap", "median_gap"):
        assert batched.headline[key] == whole.headline[key]


def test_invalid_job_value_is_reported_in_every_batch(tmp_path, monkeypatch):
    export = generate_export().astype({"points": str}).reset_index(drop=True)
    export.loc[[30, 130, 290], ["job", "points"]] = "1", "high"
    run = publish_in_batches(tmp_path, export, monkeypatch)
    errors = fetch_rows(run, "SELECT line FROM problems WHERE severity = 'error' ORDER BY line")
    assert [error["line"] for error in errors] == [32, 132, 292]
