"""Every run directory of a store, intact or damaged, and the rules that select among them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb

from evenhand.storage.database import build_parquet_scan, connect, escape_glob
from evenhand.storage.hash_cache import FileHasher
from evenhand.storage.runs import DamagedRunError, Run

RUNS_DIRECTORY = "runs"
# DuckDB raises an error for a glob that matches nothing, so each table has one empty file here.
EMPTY_RUN = "empty"


@dataclass(frozen=True)
class RunEntry:
    """A run directory. It has either `run` or `manifest_error`.

    `audit` is None if neither the manifest nor `runs.parquet` identifies the run.
    """

    path: Path
    audit: str | None = None
    snapshot: str = ""
    started_at: str = ""
    status: str = ""
    run: Run | None = None
    manifest_error: DamagedRunError | None = None

    @cached_property
    def escaped_path(self) -> str:
        return escape_glob(self.path)

    def find_error(
        self, hash_file: FileHasher, file_name: str | None = None
    ) -> DamagedRunError | None:
        """Check the manifest, and the file `file_name` or else every file."""
        if self.run is None:
            return self.manifest_error
        if file_name:
            cause = self.run.find_file_error(file_name, hash_file)
        else:
            cause = ", ".join(self.run.find_file_errors(hash_file))
        return DamagedRunError(self.path, cause) if cause else None


@dataclass(frozen=True)
class RunSelection:
    """Selects the newest run of the newest snapshot for each value of `partition_columns`."""

    partition_columns: tuple[str, ...]
    is_published_only: bool = True

    def select_entries(self, entries: Sequence[RunEntry]) -> list[RunEntry]:
        """Select from the sorted `entries`. An unidentified run could be any, so it is included."""
        newest = {
            tuple(getattr(entry, name) for name in self.partition_columns): entry
            for entry in entries
            if entry.audit and (entry.status == "published" or not self.is_published_only)
        }
        return [*(entry for entry in entries if entry.audit is None), *newest.values()]


LATEST_PUBLISHED = RunSelection(("audit",))
LATEST_ATTEMPT = RunSelection(("audit",), is_published_only=False)
HISTORY = RunSelection(("audit", "snapshot"))


def list_run_directories(root: Path) -> list[Path]:
    with os.scandir(parent := root / RUNS_DIRECTORY) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir())
    return [parent / name for name in names if name != EMPTY_RUN and name[0] != "."]


def read_inventory(root: Path) -> list[RunEntry]:
    """Return the entries of the store at `root`, by snapshot and then oldest first."""
    entries = map(_read_entry, list_run_directories(root))
    return sorted(entries, key=lambda entry: (entry.snapshot, entry.started_at, entry.path.name))


def _read_entry(directory: Path) -> RunEntry:
    try:
        run = Run.read_manifest(directory)
    except DamagedRunError as error:
        return _identify_damaged_run(error)
    return RunEntry(directory, run.audit, run.snapshot, run.started_at, run.status, run)


def _identify_damaged_run(error: DamagedRunError) -> RunEntry:
    """Read the run's key from `runs.parquet`, only to decide which queries need the run."""
    try:
        with connect() as database:
            rows = database.execute(
                "SELECT run_id, audit, snapshot::VARCHAR, "
                "strftime(started_at, '%Y-%m-%dT%H:%M:%S.%f+00:00'), status "
                f"FROM {build_parquet_scan(error.directory / 'runs.parquet')}"
            ).fetchall()
    except duckdb.Error:
        rows = []
    match rows:
        case [(error.directory.name, str(audit), str(snapshot), str(started_at), str(status))]:
            return RunEntry(error.directory, audit, snapshot, started_at, status, None, error)
    return RunEntry(error.directory, manifest_error=error)
