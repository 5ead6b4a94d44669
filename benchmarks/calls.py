"""Time one call in this process: `python calls.py NAME`, in a directory prepared by `workloads.py`.

The measurement excludes imports and reading the frame.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from timing import measure_min_time

import evenhand

PAY_COLUMNS = {"value": "pay", "group": "sex", "category": "job", "code": "xxc"}
FEATURES = ["pay", "tenure", "rating"]


def read_frame() -> Any:
    import pandas as pd

    return pd.read_parquet("frame.parquet")


def prepare_adjust(method: str = "pooled", **settings: Any) -> Callable[[], object]:
    return partial(evenhand.adjust, read_frame(), **PAY_COLUMNS, method=method, **settings)


def prepare_dagster_job() -> Callable[[], object]:
    import dagster as dg

    job = evenhand.build_definitions(["payroll.yaml"], "by-job").resolve_job_def("payroll_audit")
    instance = dg.DagsterInstance.local_temp()
    instance.add_dynamic_partitions("payroll_snapshots", ["2026-01-01"])
    return partial(job.execute_in_process, instance=instance, partition_key="2026-01-01")


def prepare_sql_query() -> Callable[[], object]:
    import duckdb

    def execute_query() -> object:
        with duckdb.connect("results/audits.duckdb", read_only=True) as connection:
            return connection.sql(COST_BY_GROUP).fetchall()

    return execute_query


def prepare_prediction() -> Callable[[], object]:
    [run] = evenhand.run_audit("payroll.yaml", snapshot="2026-01")
    return partial(evenhand.predict_pay, run, read_frame()[["job"]])


def prepare_classifier() -> Callable[[], object]:
    from sklearn.linear_model import LogisticRegression

    frame = read_frame()
    classifier = evenhand.GroupBlindClassifier(LogisticRegression(), "sex")
    features = frame[["tenure", "rating"]]
    return lambda: classifier.fit(features.assign(sex=frame.sex), frame.promoted).predict(features)


def prepare_remover(**settings: Any) -> Callable[[], object]:
    remover = evenhand.DisparateImpactRemover("sex", FEATURES, id="id", **settings)
    return partial(remover.fit_transform, read_frame())


COST_BY_GROUP = "SELECT group_name, sum(adjustment) FROM latest_adjustments GROUP BY ALL"
CALLS: dict[str, Callable[[], Callable[[], object]]] = {
    "Dagster: the job": prepare_dagster_job,
    "SQL: cost by group, in a DuckDB client": prepare_sql_query,
    "Python: `adjust`, pooled": prepare_adjust,
    "Python: `adjust`, pooled under a budget": partial(prepare_adjust, budget=1e5, max_raise=0.1),
    "Python: `adjust`, envelope": partial(prepare_adjust, method="envelope"),
    "Python: `adjust`, reference": partial(prepare_adjust, method="reference", reference_group="M"),
    "Python: `adjust`, calibrated": partial(prepare_adjust, method="calibrated", factors="tenure"),
    "Python: `adjust`, threshold": partial(prepare_adjust, method="threshold"),
    "Python: `run_audit` on a frame": lambda: partial(
        evenhand.run_audit, "payroll.yaml", "by-frame", input=read_frame(), force=True
    ),
    "Python: `match_pairs`": lambda: partial(evenhand.match_pairs, read_frame(), **PAY_COLUMNS),
    "Python: `predict_pay`": prepare_prediction,
    "Python: `DisparateImpactRemover`": prepare_remover,
    "Python: `DisparateImpactRemover`, joint": partial(prepare_remover, method="joint"),
    "Python: `GroupBlindClassifier`": prepare_classifier,
    "Python: `measure_impact`": lambda: partial(
        evenhand.measure_impact, read_frame(), protected="sex", selected="promoted"
    ),
    "Python: `certify`": lambda: partial(
        evenhand.certify, read_frame(), "sex", FEATURES, "promoted"
    ),
}

if __name__ == "__main__":
    print(measure_min_time(CALLS[sys.argv[1]](), min_total_seconds=1))
