"""Ways to run an audit from a test."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path
from uuid import uuid4

import yaml

from evenhand.audits.definition import AuditDefinition
from evenhand.audits.pipelines import load_pipeline
from evenhand.execution.backends import open_parquet_backend
from evenhand.execution.pipeline import run_pipeline
from evenhand.execution.publication import RunRequest, publish_outputs, read_history
from evenhand.execution.raw_records import AuditInput
from evenhand.storage.database import fetch_records
from evenhand.storage.store import Store

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "evenhand"]
COLUMNS = {"value": "pay", "group": "sex", "category": "job"}
# Case P2: a gap in 1131, and a better paid sibling category.
TWO_JOBS = (
    "job,sex,pay\n1131,F,30\n1131,F,40\n1131,F,50\n1131,M,36\n1131,M,44\n1131,M,60\n"
    + "1132,F,50\n" * 3
    + "1132,M,50\n" * 3
)


def write_audit(directory, csv_text=None, **settings):
    """An audit file, by default with `pooled` on the columns pay, sex and job."""
    directory.mkdir(parents=True, exist_ok=True)
    defaults = {"name": "staff", "input": "payroll.csv"}
    if settings.get("kind", "pay") == "pay":
        defaults |= {"columns": COLUMNS, "method": "pooled"}
    settings = defaults | settings
    settings["input"] = str(settings["input"])
    if csv_text is not None:
        (directory / settings["input"]).write_text(csv_text, encoding="utf-8")
    file = directory / f"{settings['name']}.yaml"
    file.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    return file


def publish_audit(audit_file, store_root, snapshot="2026-01-01"):
    """Call the transforms that the assets call, and publish, without Dagster's start-up time."""
    audit = AuditDefinition.from_file(audit_file, store_root)
    config, store, snapshot_date = audit.config, audit.open_store(), date.fromisoformat(snapshot)
    export = AuditInput.from_config(audit.find_snapshots()[0][0].source, config, audit.file)
    request = RunRequest.from_export(str(uuid4()), config, snapshot_date, audit.file, export)
    pipeline, history = load_pipeline(config.kind), read_history(store, config.name, snapshot_date)
    with (
        store.create_staging_directory(request.run_id) as directory,
        open_parquet_backend(directory, config.scheduler) as backend,
    ):
        inputs = request.get_transform_inputs() | {
            "export": export,
            "backend": backend,
            "history": history,
        }
        outputs = run_pipeline(pipeline, inputs)
        return publish_outputs(store, pipeline, request, outputs, history, backend).run


def run_audit_in_process(directory, csv_text=None, snapshot="2026-01-01", **settings):
    """A published or blocked run in the store `directory / "results"`."""
    if settings.get("kind", "pay") == "pay":
        settings = {"shuffles": 19} | settings
    return publish_audit(
        write_audit(directory, csv_text, **settings), directory / "results", snapshot
    )


def run_audit_with_catalog(directory, *arguments, **settings):
    """Also refresh audits.duckdb, as the job does. That takes as long as a small audit."""
    run = run_audit_in_process(directory, *arguments, **settings)
    Store(run.path.parents[1]).refresh_catalog()
    return run


def fetch_rows(run, query):
    with run.connect() as database:
        return fetch_records(database, query)


def fetch_column(run, query):
    return [next(iter(row.values())) for row in fetch_rows(run, query)]


def run_cli(*arguments, cwd, status=0, **options):
    """The command, in a process of its own."""
    process = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        **options,
    )
    assert process.returncode == status, process.stdout + process.stderr
    assert "Traceback" not in process.stderr
    return process


def parse_json_lines(process):
    return [json.loads(line) for line in process.stdout.splitlines()]
