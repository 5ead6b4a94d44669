"""Running an audit's transforms outside Dagster: for `check`, `verify` and `diff`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, date, datetime
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from evenhand.audits.definition import AuditDefinition
from evenhand.audits.snapshots import Snapshot
from evenhand.config.base import AuditConfig
from evenhand.execution.backends import ParquetBackend, open_parquet_backend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.pipeline import Pipeline, run_pipeline
from evenhand.execution.publication import RunRequest, stage_run
from evenhand.execution.raw_records import AuditInput, load_stored_input
from evenhand.storage.runs import Run
from evenhand.storage.store import Store

# Imported on first use, so that a pay audit does not load scikit-learn.
_PIPELINE_MODULES = {
    "pay": "evenhand.pay.pipeline",
    "repair": "evenhand.disparate_impact.pipeline",
    "selection": "evenhand.disparate_impact.selection.pipeline",
}


def load_pipeline(kind: str) -> Pipeline:
    pipeline: Pipeline = import_module(_PIPELINE_MODULES[kind]).PIPELINE
    return pipeline


@contextmanager
def check_export(audit: AuditDefinition, snapshot: Snapshot) -> Iterator[Run]:
    """Yield an unpublished run with the problems that reading and validating `snapshot` finds."""
    config = audit.config
    with _create_temporary_directory() as directory, open_parquet_backend(directory) as backend:
        (export_directory := directory / "export").mkdir()
        path = snapshot.write_export(export_directory).source
        export = AuditInput.from_config(path, config, audit.file)
        request = RunRequest.from_export("check", config, snapshot.date, audit.file, export)
        inputs = {"export": export, **request.get_transform_inputs(), "backend": backend}
        outputs = run_pipeline(load_pipeline(config.kind), inputs, last_asset="checked_records")
        yield stage_run(request, outputs, backend)


@contextmanager
def recompute_run(store: Store, run: Run, config: AuditConfig) -> Iterator[Run]:
    """Yield an unpublished run, computed from the stored input of `run` under `config`."""
    request = RunRequest(
        run.run_id,
        config,
        date.fromisoformat(run.snapshot),
        datetime.now(UTC),
        Path(run.audit_file),
        run.headline["input_file"],
        run.input_sha256,
        run.headline.get("is_dated", True),
    )
    with recompute_outputs(store, run, config, load_pipeline(config.kind)) as (outputs, backend):
        yield stage_run(request, outputs, backend)


@contextmanager
def recompute_outputs(
    store: Store, run: Run, config: AuditConfig, pipeline: Pipeline, last_asset: str | None = None
) -> Iterator[tuple[list[StepOutput], ParquetBackend]]:
    """Yield the outputs up to `last_asset` for the stored input of `run`, and their backend."""
    # Pay stays inside the store, unless the store is read-only, as a backup may be.
    scratch: AbstractContextManager[Path] = (
        store.create_staging_directory(f"recomputing-{uuid4()}")
        if store.writable
        else _create_temporary_directory()
    )
    with scratch as directory, open_parquet_backend(directory) as backend:
        inputs = {
            "config": config,
            "snapshot_date": date.fromisoformat(run.snapshot),
            "backend": backend,
            "history": [],
            "raw_records": load_stored_input(run),
        }
        yield run_pipeline(pipeline, inputs, last_asset), backend


@contextmanager
def _create_temporary_directory() -> Iterator[Path]:
    with TemporaryDirectory(prefix="evenhand-") as directory:
        yield Path(directory)
