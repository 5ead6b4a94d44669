"""A store: published runs, the catalog over them, builds, and staging directories."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from evenhand.errors import EvenhandError, SettingsError
from evenhand.storage.builds import SnapshotBuilds
from evenhand.storage.catalog import CATALOG_FILE, is_catalog_current, rebuild_catalog
from evenhand.storage.database import connect
from evenhand.storage.files import (
    TEMPORARY_SUFFIX,
    create_private_directory,
    restrict_permissions,
    share_with_group,
    sync_to_disk,
    write_atomically,
)
from evenhand.storage.hash_cache import open_hash_cache
from evenhand.storage.inventory import (
    EMPTY_RUN,
    HISTORY,
    LATEST_PUBLISHED,
    RUNS_DIRECTORY,
    RunEntry,
    list_run_directories,
    read_inventory,
)
from evenhand.storage.runs import STORE_FORMAT, Run
from evenhand.storage.store_views import build_query_script

_logger = logging.getLogger(__name__)

_FORMAT_FILE = "store.json"
_LOCK_FILE = ".lock"


@dataclass(frozen=True)
class Store:
    root: Path

    @staticmethod
    def resolve_root(root: str | Path | None) -> Path:
        return Path(root or os.environ.get("EVENHAND_STORE") or "results").resolve()

    @classmethod
    def exists(cls, root: str | Path | None) -> bool:
        return (cls.resolve_root(root) / _FORMAT_FILE).is_file()

    @classmethod
    def open(cls, root: str | Path | None = None, *, create: bool = False) -> Store:
        """Check the store's format, and rebuild its catalog if that is outdated.

        A caller that passes `create` is about to publish, and refreshes the catalog after that.
        """
        store = cls(cls.resolve_root(root))
        if create and not store.writable:
            raise SettingsError(
                f"You may not write to {store.root}. Give --store another directory."
            )
        if not cls.exists(root):
            if not create:
                raise SettingsError(
                    f"There is no store at {store.root}. Run an audit first, or give --store."
                )
            store._create_root()
        store._check_format()
        if create:
            create_private_directory(store.runs_directory)
        else:
            store.refresh_catalog()
        return store

    def refresh_catalog(self) -> None:
        """Rebuild the catalog if the store was moved, copied or upgraded, or a run has changed."""
        if not self.writable or is_catalog_current(self.root):
            return
        try:
            with self.get_lock():
                rebuild_catalog(self.root)
        except (OSError, duckdb.Error) as error:
            if error.__cause__:  # DuckDB wraps an interrupt during a query
                raise
            # No command reads the catalog, and `delete` must work on a full disk.
            _logger.warning("%s was not rebuilt: %s", self.root / CATALOG_FILE, error)

    @property
    def writable(self) -> bool:
        return os.access(next(filter(Path.exists, (self.root, *self.root.parents))), os.W_OK)

    @property
    def runs_directory(self) -> Path:
        return self.root / RUNS_DIRECTORY

    @property
    def _staging_root(self) -> Path:
        return self.root / "staging"

    def get_lock(self) -> FileLock:
        return FileLock(self.root / _LOCK_FILE, mode=0o600)

    def _create_root(self) -> None:
        if self.root.is_file():
            raise SettingsError(f"{self.root} is a file. Give --store a directory.")
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Listed before the format file is checked: a concurrent first run writes that file first.
        other_files = [path for path in self.root.iterdir() if not path.name.startswith(".")]
        if (self.root / _FORMAT_FILE).exists():
            return
        if other_files:
            raise SettingsError(
                f"{self.root} holds other files, and is not a store. Give --store a new directory."
            )
        self.root.chmod(0o700)
        with self.get_lock(), write_atomically(self.root / _FORMAT_FILE) as temporary_path:
            temporary_path.write_text(json.dumps({"format": STORE_FORMAT}))
            sync_to_disk(temporary_path)

    def _check_format(self) -> None:
        try:
            stored_format = int(json.loads((self.root / _FORMAT_FILE).read_bytes())["format"])
        except ValueError, KeyError, TypeError:
            raise EvenhandError(
                f"{self.root / _FORMAT_FILE} is damaged. Restore it from a backup."
            ) from None
        if stored_format > STORE_FORMAT:
            raise EvenhandError(
                f"{self.root} has store format {stored_format}, and this Evenhand reads up to "
                f"{STORE_FORMAT}. Upgrade Evenhand."
            )

    def execute_query(self, query: str) -> duckdb.DuckDBPyConnection:
        """Run `query` on views in memory. It fails if it needs a damaged run's rows."""
        database = connect()
        # Without the cache, creating a view and querying it each read every run's footer.
        database.execute("SET parquet_metadata_cache = true")
        with open_hash_cache(self.root) as hash_file:
            database.execute(build_query_script(self.read_inventory(), hash_file, query))
        return database.execute(query)

    def list_run_directories(self, id_prefix: str = "") -> list[Path]:
        return [path for path in list_run_directories(self.root) if path.name.startswith(id_prefix)]

    def read_inventory(self, audit: str | None = None) -> list[RunEntry]:
        """Return an entry for each run, intact or damaged, that may belong to `audit`."""
        entries = read_inventory(self.root)
        return [entry for entry in entries if audit is None or entry.audit in (None, audit)]

    def find_run_directory(self, id_prefix: str) -> Path:
        matches = self.list_run_directories(id_prefix)
        if len(matches) != 1:
            problem = f"{len(matches)} runs start with" if matches else "No run starts with"
            raise SettingsError(f"{problem} {id_prefix!r}. `evenhand runs` lists them.")
        return matches[0]

    def list_runs(self, audit: str | None = None) -> list[Run]:
        """Return the runs by snapshot, then oldest first. A damaged manifest logs a warning."""
        return _collect_runs(self.read_inventory(audit))

    def list_history_runs(self, audit: str) -> list[Run]:
        """Return each snapshot's newest published run, and none if its manifest is damaged."""
        return _collect_runs(HISTORY.select_entries(self.read_inventory(audit)))

    def get_run(self, id_prefix: str) -> Run:
        return Run.read_manifest(self.find_run_directory(id_prefix))

    def get_latest_run(self, audit: str | None = None) -> Run:
        """Return the newest published run of the newest snapshot of `audit`, or of the only one."""
        entries = LATEST_PUBLISHED.select_entries(self.read_inventory(audit))
        runs = [Run.read_manifest(entry.path) for entry in entries]
        if len(runs) != 1:
            audits = ", ".join(run.audit for run in runs)
            problem = f"holds the audits {audits}" if runs else "has no such run"
            raise SettingsError(f"The store {problem}. Choose with --audit or --run.")
        return runs[0]

    def get_builds(self, audit: str, snapshot: str) -> SnapshotBuilds:
        return SnapshotBuilds(self.root / "builds" / audit / snapshot)

    def list_built_snapshots(self) -> list[tuple[str, str]]:
        """Return the audit name and the snapshot of each build."""
        builds = self.root.glob("builds/*/*/*/")
        return sorted({(path.parents[1].name, path.parent.name) for path in builds})

    @contextmanager
    def create_staging_directory(self, name: str) -> Iterator[Path]:
        """Create `staging/<name>` and delete it on exit. It is locked while its process lives."""
        directory = self._staging_root / name
        liveness_lock = FileLock(directory / _LOCK_FILE, mode=0o600, thread_local=False)
        with self.get_lock():
            create_private_directory(self._staging_root)
            directory.mkdir(mode=0o700)
            liveness_lock.acquire()
        try:
            yield directory
        finally:
            with self.get_lock():
                liveness_lock.release()
                shutil.rmtree(directory, ignore_errors=True)

    def remove_orphaned_staging_directories(self) -> list[str]:
        """Delete the staging directories of terminated processes, and return their names."""
        orphans = []
        with self.get_lock():
            for directory in self._staging_root.glob("*/"):
                with suppress(Timeout), FileLock(directory / _LOCK_FILE, blocking=False):
                    orphans.append(directory)
            for directory in orphans:
                shutil.rmtree(directory, ignore_errors=True)
            for parent in (self.root, self.runs_directory / EMPTY_RUN):
                for path in parent.glob(f".*{TEMPORARY_SUFFIX}*"):
                    # The hash cache is written without the lock, and tolerates this.
                    with suppress(OSError):
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
        return [directory.name for directory in orphans]

    def publish_run(self, run: Run, *, group_readable: bool) -> Run:
        """Write the manifest of the staged `run`, and make the run visible with one rename."""
        run.write_manifest()
        restrict_permissions(run.path, group_readable=False)
        if group_readable:
            for path in (*run.path.iterdir(), run.path):
                share_with_group(path, self.root)
            self._admit_group()
        for path in (*run.path.iterdir(), run.path):
            sync_to_disk(path)
        with self.get_lock():
            published_path = run.path.rename(self.runs_directory / run.run_id)
        sync_to_disk(self.runs_directory)
        return replace(run, path=published_path)

    def _admit_group(self) -> None:
        """Let the root's group enter the store. The catalog's permissions follow the root's."""
        for path in (self.root / _FORMAT_FILE, self.runs_directory):
            share_with_group(path, self.root)
        self.root.chmod(self.root.stat().st_mode | 0o050)

    def delete_runs(self, directories: list[Path]) -> None:
        """Remove each run from the views with one rename, and then delete its files."""
        for directory in directories:
            name = f"deleting-{directory.name}"
            with self.create_staging_directory(name) as trash, self.get_lock():
                directory.rename(trash / "run")
        self.refresh_catalog()


def _collect_runs(entries: list[RunEntry]) -> list[Run]:
    for entry in entries:
        if entry.manifest_error:
            _logger.warning("%s Until then it is omitted from trends.", entry.manifest_error)
    return [entry.run for entry in entries if entry.run]
