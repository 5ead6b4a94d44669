"""Assembling a run from its steps' outputs, and publishing it with one rename."""

import json
import math
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial
from importlib.metadata import version
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from evenhand.config.base import AuditConfig
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.parquet_merging import merge_files
from evenhand.execution.pipeline import Pipeline
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.run_schemas import ProblemsModel, RunsModel
from evenhand.execution.table_model import PublishedTableModel, TableModel, describe_model
from evenhand.execution.tables import ParquetTable
from evenhand.reporting.context import ReportContext
from evenhand.reporting.differencing.decisions import (
    DISCLOSURES_FILE,
    revise_disclosures,
    write_disclosures,
)
from evenhand.reporting.page import render_page
from evenhand.storage.database import open_cursor
from evenhand.storage.files import ExportFile, compute_sha256
from evenhand.storage.runs import INPUT_FILE, REPORT_FILE, Run
from evenhand.storage.store import Store
from evenhand.storage.table_definitions import RUN_KEY_NAMES, hash_declared_columns
from evenhand.storage.views import create_run_views

_RECORDED_PACKAGES = ("evenhand", "dagster", "duckdb", "numpy", "pandas", "scikit-learn", "scipy")
_PUBLICATION_LOCK_FILE = ".publication.lock"

# The headline figures of an audit's earlier snapshots, oldest first. Each also has its `snapshot`,
# its `run`, its `min_cell_size` and its `disclosures_path`, None if the run was judged alone.
type History = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class RunRequest:
    """What identifies a run before it has results."""

    run_id: str
    config: AuditConfig
    snapshot: date
    started_at: datetime
    audit_file: Path
    input_file: str
    input_sha256: str
    is_dated: bool = True  # False if `snapshot` defaulted to the day of the audit

    @classmethod
    def from_export(
        cls, run_id: str, config: AuditConfig, snapshot: date, audit_file: Path, export: ExportFile
    ) -> RunRequest:
        """Return the request of a run that starts now."""
        now = datetime.now(UTC)
        return cls(run_id, config, snapshot, now, audit_file, export.path.name, export.sha256)

    def get_transform_inputs(self) -> dict[str, Any]:
        return {"config": self.config, "snapshot_date": self.snapshot}


@dataclass(frozen=True, kw_only=True)
class PagedOutput(StepOutput):
    """An output with HTML pages of its own, which publication writes beside the report."""

    def render_pages(self, context: ReportContext) -> Mapping[str, str]:
        """Return the HTML of each page by its file name, which must end in .html."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Publication(StepOutput):
    run: Run
    markdown: Mapping[str, str]  # the report's findings and chart, for the Dagster UI
    last_output: StepOutput  # that of the publishing step itself


def read_history(store: Store, audit_name: str, snapshot: date) -> History:
    """Return the headline of the newest published run of each snapshot before `snapshot`."""
    headlines = {
        run.snapshot: run.headline
        | {
            "snapshot": date.fromisoformat(run.snapshot),
            "run": run,
            "min_cell_size": run.settings["min_cell_size"],
            "disclosures_path": run.path / DISCLOSURES_FILE
            if DISCLOSURES_FILE in run.files
            else None,
        }
        for run in store.list_history_runs(audit_name)
        if run.snapshot < snapshot.isoformat()
    }
    return list(headlines.values())


def stage_run(request: RunRequest, outputs: Sequence[StepOutput], backend: ParquetBackend) -> Run:
    """Write the tables and files of `outputs` to a new scratch directory, with no manifest."""
    run, tables = _prepare_run(request, outputs, backend)
    backend.map_tasks(copy_published_table, tables.values(), run)
    return run


def _prepare_run(
    request: RunRequest, outputs: Sequence[StepOutput], backend: ParquetBackend
) -> tuple[Run, dict[str, ParquetTable]]:
    """Create the run's directory with the files of `outputs`. Return the tables to add, by name.

    A blocked run keeps its input and its problems, and nothing that was computed.
    """
    directory, config = backend.allocate_path(""), request.config
    directory.mkdir(mode=0o700)
    is_blocked = any(output.is_blocked for output in outputs)
    headline: dict[str, Any] = {
        "kind": config.kind,
        "input_file": request.input_file,
        "is_dated": request.is_dated,
        "rows_read": None,
    }
    warnings: dict[str, str] = {}
    table_files: dict[type[TableModel], list[Path]] = defaultdict(list)
    for output in outputs:
        warnings |= output.warnings
        if isinstance(output, RawRecords):
            shutil.copyfile(output.records.files[0], directory / INPUT_FILE)
        if isinstance(output, RawRecords) or not is_blocked:
            headline |= {name: _to_json_value(value) for name, value in output.headline.items()}
            for name, path in output.files.items():
                shutil.copyfile(path, directory / name)
        for table in output.iter_tables():
            is_published = issubclass(table.model, PublishedTableModel)
            if table.model is ProblemsModel or (is_published and not is_blocked):
                table_files[table.model] += table.files
    run = Run(
        path=directory,
        run_id=request.run_id,
        audit=config.name,
        snapshot=request.snapshot.isoformat(),
        started_at=request.started_at.isoformat(timespec="microseconds"),
        status="blocked" if is_blocked else "published",
        audit_file=str(request.audit_file),
        input_sha256=request.input_sha256,
        settings=config.dump_stored_settings(),
        input_columns=list(config.get_used_columns()),
        headline=headline,
        warnings=warnings,
        versions={name: version(name) for name in _RECORDED_PACKAGES},
        files={},
        columns_sha256=hash_declared_columns(),
    )
    runs_table = backend.create_table_from_rows(RunsModel, [_build_runs_row(run)])
    table_files[RunsModel] += runs_table.files
    if ProblemsModel not in table_files:
        table_files[ProblemsModel] += backend.create_table_from_rows(ProblemsModel, []).files
    return run, {
        describe_model(model).name: ParquetTable(model, tuple(files))
        for model, files in table_files.items()
    }


def copy_published_table(table: ParquetTable, run: Run) -> None:
    """Write the rows of `table` to one file of the staged `run`, after the run's key."""
    definition = describe_model(table.model)
    run_key = (run.run_id, run.audit, date.fromisoformat(run.snapshot))
    constants = dict(zip(RUN_KEY_NAMES, run_key, strict=True))
    path = run.path / f"{definition.name}.parquet"
    merge_files(table.files, definition.column_names, constants, path)


def publish_outputs(
    store: Store,
    pipeline: Pipeline,
    request: RunRequest,
    outputs: Sequence[StepOutput],
    history: History,
    backend: ParquetBackend,
) -> Publication:
    """Stage the run, render its report unless it is blocked, and rename it into `store`."""
    run, tables = _prepare_run(request, outputs, backend)
    tasks = [partial(copy_published_table, table, run) for table in tables.values()]
    if run.status == "published" and run.settings["kind"] == "pay":
        # Each copy uses one core, so this task reads the partitions while they are being merged.
        paths = list(tables["adjustments"].files)
        tasks.append(partial(_call_with_cursor, backend, write_disclosures, run, paths))
    backend.map_tasks(call, tasks)
    markdown: Mapping[str, str] = {}
    # Without the lock, two concurrent runs would each be judged without the other.
    with FileLock(store.root / _PUBLICATION_LOCK_FILE, mode=0o600):
        if run.status == "published":
            markdown = _write_pages(store, pipeline, run, outputs, history, backend)
        paths = sorted(run.path.iterdir())
        hashes = backend.map_tasks(compute_sha256, paths)
        run = replace(run, files={x.name: sha256 for x, sha256 in zip(paths, hashes, strict=True)})
        run = store.publish_run(run, group_readable=request.config.readable_by == "group")
    return Publication(run=run, markdown=markdown, last_output=outputs[-1], warnings=run.warnings)


def _write_pages(
    store: Store,
    pipeline: Pipeline,
    run: Run,
    outputs: Sequence[StepOutput],
    history: History,
    backend: ParquetBackend,
) -> Mapping[str, str]:
    """Revise the disclosures of the staged `run`, and write its pages. Return its Markdown."""
    disclosures_path = None
    published_runs: list[Run] = []
    if run.settings["kind"] == "pay":
        published_runs = [
            other for other in store.list_runs(run.audit) if other.status == "published"
        ]
        backend.run_task(_call_with_cursor, backend, revise_disclosures, run, published_runs)
        disclosures_path = run.path / DISCLOSURES_FILE
    with open_cursor(backend.database) as cursor:
        create_run_views(cursor, run.path)
        context = ReportContext.read(
            cursor, history, run.warnings, disclosures_path, published_runs
        )
        page = render_page(pipeline.build_document(context))
        pages = {REPORT_FILE: page.html}
        for output in outputs:
            if isinstance(output, PagedOutput):
                pages |= output.render_pages(context)
    for name, html in pages.items():
        (run.path / name).write_text(html, encoding="utf-8")
    return page.markdown


def _call_with_cursor(
    backend: ParquetBackend, function: Callable[..., None], *arguments: Any
) -> None:
    with open_cursor(backend.database) as cursor:
        function(cursor, *arguments)


def _build_runs_row(run: Run) -> dict[str, Any]:
    return run.headline | {
        "status": run.status,
        "started_at": datetime.fromisoformat(run.started_at).replace(tzinfo=None),
        "input_sha256": run.input_sha256,
        "settings": json.dumps(run.settings, ensure_ascii=False),
        "version": run.versions["evenhand"],
    }


def _to_json_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
