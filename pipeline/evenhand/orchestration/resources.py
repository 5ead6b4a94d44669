"""The resource that gives an audit's assets their configuration, input, backend and store."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import dagster as dg
import duckdb

from evenhand.audits.definition import AuditDefinition
from evenhand.audits.pipelines import load_pipeline
from evenhand.config.base import AuditConfig
from evenhand.errors import EvenhandError, QueryError, SettingsError
from evenhand.execution.backends import ParquetBackend, open_parquet_backend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.publication import (
    History,
    Publication,
    RunRequest,
    publish_outputs,
    read_history,
)
from evenhand.execution.raw_records import AuditInput
from evenhand.orchestration.instance import fail_orphaned_runs
from evenhand.orchestration.launch_config import LaunchConfig
from evenhand.orchestration.names import DATED_TAG, INPUT_SHA256_TAG, INPUT_TAG
from evenhand.storage.builds import SnapshotBuilds, compute_build_key
from evenhand.storage.files import write_atomically
from evenhand.storage.store import Store


@dataclass
class RunListener:
    """Lets a caller in the same process follow a run. Dagster's events carry only redacted text."""

    on_step: Callable[[str], None] = lambda asset_name: None
    error: EvenhandError | None = None


@dataclass
class AuditRun[C: AuditConfig]:
    """One Dagster run of one audit. It holds no results, and opens each member on first use."""

    audit: AuditDefinition
    launch_config: LaunchConfig
    dagster_run: dg.DagsterRun
    instance: dg.DagsterInstance
    listener: RunListener
    exit_stack: ExitStack

    @cached_property
    def config(self) -> C:
        """The audit file's settings, with the launchpad's changes."""
        return cast("C", self.launch_config.apply_to(self.audit.config))

    @cached_property
    def store(self) -> Store:
        return self.audit.open_store()

    @cached_property
    def snapshot_date(self) -> date:
        partition_key = self.dagster_run.tags.get("dagster/partition", "")
        try:
            return date.fromisoformat(partition_key)
        except ValueError:
            raise SettingsError(
                f"The partition key must be the snapshot's date, as YYYY-MM-DD; got "
                f"{partition_key!r}."
            ) from None

    @cached_property
    def export(self) -> AuditInput:
        """The export for which the run was requested, unless it has changed since."""
        tags, audit = self.dagster_run.tags, self.audit
        if INPUT_TAG in tags and (path := Path(tags[INPUT_TAG])).is_file():
            export = AuditInput.from_config(path, self.config, audit.file)
            if export.sha256 == tags.get(INPUT_SHA256_TAG):
                return export
        path = self.exit_stack.enter_context(audit.open_export(self.snapshot_date, self.store))
        return AuditInput.from_config(path, self.config, audit.file)

    @cached_property
    def request(self) -> RunRequest:
        run_id, audit_file = self.dagster_run.run_id, self.audit.file
        request = RunRequest.from_export(
            run_id, self.config, self.snapshot_date, audit_file, self.export
        )
        is_dated = DATED_TAG in self.dagster_run.tags or any(
            snapshot.has_explicit_date and snapshot.date == self.snapshot_date
            for snapshot in self.audit.find_snapshots()[0]
        )
        return replace(request, is_dated=is_dated)

    @cached_property
    def build_key(self) -> str:
        input_hashes = " ".join([self.request.input_sha256, *self.export.side_hashes.values()])
        return compute_build_key(input_hashes, self.config.dump_result_settings())

    @cached_property
    def builds(self) -> SnapshotBuilds:
        """The snapshot's builds, locked until the resource is closed."""
        builds = self.store.get_builds(self.config.name, self.snapshot_date.isoformat())
        self.exit_stack.enter_context(builds.get_lock())
        return builds

    @cached_property
    def backend(self) -> ParquetBackend:
        # The lock comes first: steps in separate processes share the staging directory's name.
        self.builds  # noqa: B018
        fail_orphaned_runs(self.store, self.instance)
        staging = self.store.create_staging_directory(self.request.run_id)
        directory = self.exit_stack.enter_context(staging)
        return self.exit_stack.enter_context(open_parquet_backend(directory, self.config.scheduler))

    @cached_property
    def history(self) -> History:
        return read_history(self.store, self.config.name, self.snapshot_date)

    def publish_outputs(self, outputs: Sequence[StepOutput]) -> Publication:
        """Publish `outputs` with one rename."""
        pipeline = load_pipeline(self.config.kind)
        publication = publish_outputs(
            self.store, pipeline, self.request, outputs, self.history, self.backend
        )
        self.store.refresh_catalog()
        return publication

    def call_redacted[T](self, function: Callable[[], T]) -> T:
        """Return `function()`, or raise a Failure whose text is safe for Dagster to store."""
        try:
            return function()
        except Exception as error:
            if isinstance(error.__cause__, dg.DagsterExecutionInterruptedError):
                raise error.__cause__ from None  # DuckDB wraps an interrupt during a query
            self.listener.error = self._redact_error(error)
        # Raised outside the handler, because Dagster would store the original as its context.
        raise dg.Failure(str(self.listener.error), allow_retries=False)

    def _redact_error(self, error: Exception) -> EvenhandError:
        if isinstance(error, EvenhandError) and not isinstance(error, QueryError):
            return error
        if isinstance(error, OSError | duckdb.IOException):
            return EvenhandError(
                f"A file could not be read or written: {error}. Nothing was published. "
                "Check the free space and the permissions, and run again."
            )
        # A library's message may quote a cell.
        error_file = self.audit.store_root / "last-error.txt"
        with write_atomically(error_file) as path:
            path.write_text("".join(traceback.format_exception(error)), encoding="utf-8")
        summary = f"Evenhand failed with {type(error).__name__}"
        return EvenhandError(
            f"{error.summary if isinstance(error, QueryError) else summary}. Nothing was "
            f"published. The details are in {error_file}. They may quote the data, so read them "
            "before you pass them on."
        )


def build_run_resource(
    audit: AuditDefinition, config_type: type[LaunchConfig], listener: RunListener | None
) -> dg.ResourceDefinition:
    @dg.resource(
        config_schema=config_type.to_config_schema().as_field(),
        description="Settings for this run alone, in place of the audit file's.",
    )
    def open_audit_run(context: dg.InitResourceContext) -> Iterator[AuditRun[Any]]:
        assert context.run is not None
        assert context.instance is not None
        launch_config = config_type(**context.resource_config)
        with ExitStack() as stack:
            yield AuditRun(
                audit,
                launch_config,
                context.run,
                context.instance,
                listener or RunListener(),
                stack,
            )

    return open_audit_run
