"""The Dagster instance inside a store."""

import shutil
from pathlib import Path

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef

from evenhand.bundled import DAGSTER_YAML
from evenhand.orchestration.sqlite_storage import (
    ExistingScheduleStorage,
    PooledEventLogStorage,
    PooledRunStorage,
)
from evenhand.storage.store import Store

# For each key of dagster.yaml, the class that opens the default storage, and its database.
_STORAGES = {
    "event_log_storage": (PooledEventLogStorage, "history/runs/index.db"),
    "run_storage": (PooledRunStorage, "history/runs.db"),
    "schedule_storage": (ExistingScheduleStorage, "schedules/schedules.db"),
}


def ensure_dagster_home(store: Store) -> Path:
    """Return the instance's directory. It is created by a rename, so it is never partial."""
    home = store.root / "dagster"
    if not home.exists():
        with store.get_lock():
            if not home.exists():
                temporary_home = store.root / "dagster.new"
                shutil.rmtree(temporary_home, ignore_errors=True)
                temporary_home.mkdir(mode=0o700)
                shutil.copyfile(DAGSTER_YAML, temporary_home / "dagster.yaml")
                with dg.DagsterInstance.from_config(str(temporary_home)) as instance:
                    # These calls create the run and the schedule databases.
                    instance.get_run_ids()
                    instance.all_instigator_state()
                temporary_home.rename(home)
    return home


def open_instance(store: Store) -> dg.DagsterInstance:
    """Open the store's instance. Dagster opens a storage that is absent or in its dagster.yaml."""
    home = ensure_dagster_home(store)
    settings = yaml.safe_load((home / "dagster.yaml").read_bytes()) or {}
    overrides = {
        key: {
            "module": storage_class.__module__,
            "class": storage_class.__name__,
            "config": {"base_dir": str((home / database).parent)},
        }
        for key, (storage_class, database) in _STORAGES.items()
        if not settings.keys() & {"storage", key} and (home / database).exists()
    }
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


def fail_orphaned_runs(store: Store, instance: dg.DagsterInstance) -> None:
    """Delete the staging directory of each run whose process was killed, and mark it as failed."""
    for run_id in store.remove_orphaned_staging_directories():
        run = instance.get_run_by_id(run_id)
        if run and not run.is_finished:
            instance.report_run_failed(run, "The run's process ended before the run.")
