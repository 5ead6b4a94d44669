"""An audit file and its store: which exports there are, and which are already audited."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from uuid import uuid4

from evenhand.audits.config_loading import load_audit_config
from evenhand.audits.snapshots import Snapshot, assign_snapshots, find_exports, get_today
from evenhand.config.base import AuditConfig
from evenhand.config.database import DatabaseInput
from evenhand.errors import SettingsError
from evenhand.storage.files import compute_sha256
from evenhand.storage.runs import Run, find_integrity_errors
from evenhand.storage.store import Store


@dataclass(frozen=True)
class AuditDefinition:
    file: Path
    config: AuditConfig
    store_root: Path

    @classmethod
    def from_file(cls, file: str | Path, store_root: str | Path | None) -> AuditDefinition:
        return cls(Path(file).absolute(), load_audit_config(file), Store.resolve_root(store_root))

    @property
    def identifier(self) -> str:
        """The audit's name in the form that Dagster allows for jobs, groups and resources."""
        return self.config.name.replace("-", "_")

    def open_store(self) -> Store:
        return Store.open(self.store_root, create=True)

    def find_snapshots(
        self, input_file: Path | None = None, snapshot_date: date | None = None
    ) -> tuple[list[Snapshot], list[SettingsError]]:
        """Return the snapshots of `input_file` or of the configured `input`, and the errors."""
        source = self.config.input
        if input_file:
            if not input_file.is_file():
                return [], [SettingsError(f"There is no file {input_file}. Check --input.")]
            return assign_snapshots([input_file.absolute()], self.config, snapshot_date)
        if isinstance(source, DatabaseInput):
            extract = partial(_extract_query, source, self.file.parent)
            return [self.build_extracted_snapshot(source.label, extract, snapshot_date)], []
        if not (files := find_exports(self.file.parent, source)):
            error = SettingsError(
                f"{self.file}: `input` matches no file: {self.file.parent / source}. "
                "Paths are relative to the audit file."
            )
            return [], [error]
        return assign_snapshots(files, self.config, snapshot_date)

    def build_extracted_snapshot(
        self, name: str, extract: Callable[[Path], None], snapshot_date: date | None
    ) -> Snapshot:
        """Return the snapshot of rows that are not in a file. Its date defaults to today."""
        has_explicit_date = snapshot_date is not None
        day = snapshot_date or get_today(self.config)
        return Snapshot(day, Path(name), has_explicit_date, extract)

    @contextmanager
    def open_snapshot(self, snapshot: Snapshot, store: Store) -> Iterator[Snapshot]:
        """Yield `snapshot` as a file. Extracted rows stay in the store, and are deleted on exit."""
        if snapshot.extract is None:
            yield snapshot
        else:
            with store.create_staging_directory(f"extracting-{uuid4()}") as directory:
                yield snapshot.write_export(directory)

    def find_current_run(self, snapshot: Snapshot, runs: Sequence[Run]) -> Run | None:
        """Return the snapshot's newest run, if it is intact and has these inputs and settings."""
        run = find_newest_run(runs, snapshot.date)
        # Compared as text, because the order of `groups` determines the sign of every gap.
        settings = json.dumps(self.config.dump_stored_settings())
        if run is None or json.dumps(run.settings) != settings:
            return None
        side_files = self.config.find_side_files(self.file)
        side_hashes = {key: compute_sha256(path) for key, path in side_files.items()}
        if json.loads(run.headline.get("side_inputs") or "{}") != side_hashes:
            return None
        is_same_input = run.input_sha256 == compute_sha256(snapshot.source)
        return run if is_same_input and not find_integrity_errors(run.path) else None

    @contextmanager
    def open_export(self, snapshot_date: date, store: Store) -> Iterator[Path]:
        """Yield the export of a partition that was launched from Dagster."""
        snapshots, errors = self.find_snapshots()
        newest_run = find_newest_run(store.list_runs(self.config.name), snapshot_date)
        for snapshot in sorted(snapshots, key=lambda snapshot: snapshot.date != snapshot_date):
            if snapshot.date == snapshot_date or not snapshot.has_explicit_date:
                with self.open_snapshot(snapshot, store) as opened:
                    # An undated input that has since changed does not hold the snapshot's data.
                    if (
                        snapshot.date == snapshot_date
                        or not newest_run
                        or newest_run.input_sha256 == compute_sha256(opened.source)
                    ):
                        yield opened.source
                        return
        remedy = " ".join(map(str, errors)) or "Restore it, with that date in its name."
        if isinstance(self.config.input, DatabaseInput):
            remedy = "The query's rows have changed since; materialize today's partition."
        raise SettingsError(f"No export of {snapshot_date} is found under `input`. {remedy}")


def _extract_query(source: DatabaseInput, base_directory: Path, output_path: Path) -> None:
    from evenhand.ingestion.databases import extract_query  # it imports pandas

    extract_query(source, base_directory, output_path)


def find_newest_run(runs: Sequence[Run], snapshot_date: date) -> Run | None:
    return next((run for run in reversed(runs) if run.snapshot == snapshot_date.isoformat()), None)
