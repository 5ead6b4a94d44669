import logging
import os
import signal
import socket
import threading

import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from helpers import COLUMNS, TWO_JOBS, fetch_rows, run_audit_in_process
from payrolls import generate_payroll

from evenhand.audits.pipelines import load_pipeline
from evenhand.core import partitioning
from evenhand.errors import EvenhandError
from evenhand.execution import dask_executor, tables
from evenhand.execution.backends import open_parquet_backend
from evenhand.execution.table_model import describe_model
from evenhand.pay.intermediate_schemas import ComparedRecordsModel
from evenhand.pay.schemas import PAY_MODELS


@pytest.mark.slow
def test_workers_give_the_local_results_even_if_one_is_killed(tmp_path, monkeypatch):
    load_pipeline("pay")  # a module that is imported later would keep the patched constants
    monkeypatch.setattr(partitioning, "PARTITION_ROWS", 500)
    monkeypatch.setattr(tables, "BATCH_ROWS", 2500)
    text = (
        generate_payroll(6000, 300).assign(age=lambda frame: frame.index % 41).to_csv(index=False)
    )
    settings = {
        "columns": COLUMNS | {"factors": ["age"]},
        "code": "xxc",
        "method": "calibrated",
        "limits": {"budget": 1e6},
        "pairs": True,
    }
    local = run_audit_in_process(tmp_path, text, **settings)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.run(setattr, tables, "BATCH_ROWS", tables.BATCH_ROWS)
        worker_process, finished = (
            next(iter(cluster.workers.values())).process.process,
            threading.Event(),
        )

        def kill_worker_during_run():
            while not finished.wait(0.02):
                task_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
                if len(task_counts) == 2 and min(task_counts.values()) > 10:
                    os.kill(worker_process.pid, signal.SIGKILL)
                    return

        kill_thread = threading.Thread(target=kill_worker_during_run)
        kill_thread.start()
        try:
            remote = run_audit_in_process(tmp_path, scheduler=cluster.scheduler_address, **settings)
        finally:
            finished.set()
            kill_thread.join()
        assert not worker_process.is_alive()
    for table in map(describe_model, PAY_MODELS):
        query = f"SELECT * EXCLUDE run_id FROM {table.name}"
        assert fetch_rows(remote, query) == fetch_rows(local, query), table.name


def test_a_worker_error_reaches_the_caller_and_no_log(tmp_path, caplog):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, processes=False, silence_logs=False, **loopback) as cluster,
        open_parquet_backend(tmp_path, cluster.scheduler_address) as backend,
    ):
        (sql_file := tmp_path / "query.sql").write_text("SELECT * FROM numbers")
        table_sets = [{"numbers": pa.table({"position": [index]})} for index in range(20)]
        table = backend.compute_query(ComparedRecordsModel, sql_file, table_sets)
        assert table.read_arrow()["position"].to_pylist() == list(range(20))
        logging.getLogger("distributed.worker").addHandler(caplog.handler)
        with pytest.raises(ValueError, match="EMP1X"):
            backend.map_tasks(float, ["1", "EMP1X"])
        logging.getLogger("distributed.worker").removeHandler(caplog.handler)
    assert "EMP1X" not in caplog.text


def test_an_unreachable_scheduler_gets_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 1)
    # Bound by this test, and not listening.
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(EvenhandError, match="Connection to scheduler=tcp"):
            run_audit_in_process(
                tmp_path, TWO_JOBS, scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
            )
