"""The IO manager that persists each asset's output as Parquet."""

from functools import partial
from typing import Any

import dagster as dg

from evenhand.audits.definition import AuditDefinition
from evenhand.errors import SettingsError
from evenhand.execution.outputs import StepOutput
from evenhand.execution.publication import Publication
from evenhand.execution.serialization import load_output, save_output
from evenhand.orchestration.names import get_resource_key
from evenhand.orchestration.resources import AuditRun
from evenhand.storage.runs import Run

# Input metadata that marks an asset of the audit itself, as opposed to a user's asset.
AUDIT_INPUT = "evenhand/audit_input"
# The assets whose value is the published run.
_PUBLISHED_ASSETS = ("reporting_tables", "report")


class ParquetIOManager(dg.IOManager):
    """Keeps outputs in `builds/<audit>/<snapshot>/<build_key>/<asset>/`.

    The build key hashes the input, the settings and the version, so an asset can never read an
    output that was computed from others.
    """

    def __init__(self, run: AuditRun[Any]) -> None:
        self._run = run

    def handle_output(self, context: dg.OutputContext, obj: StepOutput) -> None:
        if not isinstance(obj, Publication):
            self._run.call_redacted(partial(self._save_output, context.asset_key.path[-1], obj))

    def load_input(self, context: dg.InputContext) -> StepOutput | Run:
        asset_name = context.asset_key.path[-1]
        if AUDIT_INPUT in (context.definition_metadata or {}):
            return self._run.call_redacted(partial(load_current_output, self._run, asset_name))
        snapshots = context.asset_partition_keys if context.has_asset_partitions else []
        return self._run.call_redacted(partial(self._load_for_user, asset_name, sorted(snapshots)))

    def _save_output(self, asset_name: str, output: StepOutput) -> None:
        run = self._run
        save_output(output, directory := run.backend.allocate_path(""))
        run.builds.commit_output(directory, asset_name, run.build_key)

    def _load_for_user(self, asset_name: str, snapshots: list[str]) -> StepOutput | Run:
        """Return the published run, or the stored output, of the newest of `snapshots`."""
        store, audit_name = self._run.store, self._run.audit.config.name
        if asset_name in _PUBLISHED_ASSETS:
            for run in reversed(store.list_runs(audit_name)):
                if run.status == "published" and run.snapshot in snapshots:
                    return run
        else:
            for snapshot in reversed(snapshots):
                if directory := store.get_builds(audit_name, snapshot).find_output(asset_name):
                    return load_output(directory)
        raise SettingsError(f"{audit_name}/{asset_name} has no output. Materialize it first.")


def load_current_output(run: AuditRun[Any], asset_name: str) -> StepOutput:
    """Return the output of `asset_name` for the input, settings and version of `run`."""
    if directory := run.builds.find_output(asset_name, run.build_key):
        return load_output(directory)
    asset = f"{run.config.name}/{asset_name}"
    if run.builds.find_output(asset_name):
        cause = "is outdated: the export, the settings or Evenhand's version has changed since"
    else:
        cause = "is missing"
    raise SettingsError(
        f"The output of {asset} for snapshot {run.snapshot_date} {cause}. Materialize {asset} "
        "and its upstream assets with the same config, or materialize all."
    )


def build_io_manager(audit: AuditDefinition) -> dg.IOManagerDefinition:
    resource_key = get_resource_key(audit)

    @dg.io_manager(
        required_resource_keys={resource_key},
        description="Keeps each asset's validated tables as Parquet in the store.",
    )
    def create_io_manager(context: dg.InitResourceContext) -> ParquetIOManager:
        return ParquetIOManager(getattr(context.resources, resource_key))

    return create_io_manager
