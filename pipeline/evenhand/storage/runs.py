"""A published run: an immutable directory, described by its manifest."""

import hashlib
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from evenhand.errors import EvenhandError
from evenhand.storage.database import connect
from evenhand.storage.files import compute_sha256
from evenhand.storage.hash_cache import FileHasher, open_hash_cache
from evenhand.storage.views import create_run_views

STORE_FORMAT = 1
MANIFEST_FILE = "manifest.json"
MANIFEST_HASH_FILE = "manifest.sha256"
INPUT_FILE = "input.parquet"
REPORT_FILE = "report.html"
ASSESSMENT_FILE = "assessment.html"

# The keys of manifest.json in store format 1. Each is also an attribute of `Run`.
MANIFEST_KEYS = (
    *("run_id", "audit", "snapshot", "started_at", "status", "audit_file", "input_sha256"),
    *("settings", "input_columns", "headline", "warnings", "versions", "files", "format"),
)
# Runs before version 0.3 lack this key.
_COLUMNS_HASH_KEY = "columns_sha256"


# Finds the text of a DamagedRunError in the DuckDB error that a view's guard raises.
DAMAGE_MESSAGE_PATTERN = re.compile(r"Run \S+ is damaged: .*")


class DamagedRunError(EvenhandError):
    """The files in a run's `directory` are not those that were published."""

    def __init__(self, directory: Path, cause: str) -> None:
        super().__init__(directory, cause)
        self.directory, self.cause = directory, cause

    def __str__(self) -> str:
        run_id = self.directory.name
        command = shlex.join(
            ["evenhand", "delete", run_id, "--store", str(self.directory.parents[1])]
        )
        return (
            f"Run {run_id} is damaged: {self.cause}. Restore its directory from a backup, or "
            f"remove it with `{command}` and run the audit again."
        )


@dataclass(frozen=True)
class Run:
    path: Path
    run_id: str
    audit: str
    snapshot: str  # ISO 8601, like `started_at`, so both sort as text
    started_at: str
    status: str
    audit_file: str  # its path at the time of the run
    input_sha256: str
    settings: dict[str, Any]
    input_columns: list[str]  # the names of column_1, column_2, ... in the stored input
    headline: dict[str, Any]  # the other columns of `runs`
    warnings: dict[str, str]  # the message of each non-blocking check that failed
    versions: dict[str, str]
    files: dict[str, str]  # each file's SHA-256
    format: int = STORE_FORMAT
    columns_sha256: str | None = None  # `hash_declared_columns()` at the time of the run

    @classmethod
    def read_manifest(cls, directory: Path) -> Run:
        """Return the run in `directory`. Raise DamagedRunError unless its manifest is intact."""
        try:
            content = (directory / MANIFEST_FILE).read_bytes()
            expected_hash = (directory / MANIFEST_HASH_FILE).read_bytes()
        except OSError as error:
            raise DamagedRunError(directory, _describe_read_error(error)) from None
        if hashlib.sha256(content).hexdigest().encode() != expected_hash:
            raise DamagedRunError(directory, f"{MANIFEST_FILE} has changed")
        try:
            manifest = json.loads(content)
            values = {key: manifest[key] for key in MANIFEST_KEYS}
            run = cls(directory, **values, columns_sha256=manifest.get(_COLUMNS_HASH_KEY))
        except KeyError, TypeError, ValueError:
            raise DamagedRunError(directory, f"{MANIFEST_FILE} is not a manifest") from None
        if run.run_id != directory.name:
            raise DamagedRunError(directory, f"the directory belongs to run {run.run_id}")
        return run

    def write_manifest(self) -> None:
        manifest = {key: getattr(self, key) for key in MANIFEST_KEYS}
        manifest[_COLUMNS_HASH_KEY] = self.columns_sha256
        (self.path / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1, allow_nan=False))
        (self.path / MANIFEST_HASH_FILE).write_text(compute_sha256(self.path / MANIFEST_FILE))

    def connect(self) -> duckdb.DuckDBPyConnection:
        """Open a database in which each of this run's tables is a view, unless one is damaged."""
        if self.files:  # a staged run has no hashes yet
            with open_hash_cache(self.path.parents[1]) as hash_file:
                self.require_intact_tables(hash_file)
        database = connect()
        create_run_views(database, self.path)
        return database

    def find_file_error(self, name: str, hash_file: FileHasher = compute_sha256) -> str | None:
        """Describe how the file `name` differs from the manifest's entry, if it has one."""
        try:
            if name in self.files and hash_file(self.path / name) != self.files[name]:
                return f"{name} has changed"
        except OSError as error:
            return _describe_read_error(error)
        return None

    def find_file_errors(
        self, hash_file: FileHasher = compute_sha256, suffix: str = ""
    ) -> list[str]:
        """Describe each added table, and each changed or missing file that ends in `suffix`."""
        names = (name for name in self.files if name.endswith(suffix))
        errors = [error for name in names if (error := self.find_file_error(name, hash_file))]
        added = sorted({path.name for path in self.path.glob("*.parquet")} - self.files.keys())
        return errors + [f"{name} was added" for name in added]

    def require_intact_tables(self, hash_file: FileHasher = compute_sha256) -> None:
        if errors := self.find_file_errors(hash_file, ".parquet"):
            raise DamagedRunError(self.path, errors[0])


def find_integrity_errors(directory: Path) -> list[str]:
    """Return each difference between a run's `directory` and what its manifest records."""
    try:
        return Run.read_manifest(directory).find_file_errors()
    except DamagedRunError as error:
        return [error.cause]


def _describe_read_error(error: OSError) -> str:
    is_missing = isinstance(error, FileNotFoundError)
    problem = "is missing" if is_missing else f"cannot be read ({error.strerror})"
    return f"{Path(error.filename).name if error.filename else 'a file'} {problem}"
