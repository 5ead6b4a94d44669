"""Access to the tables, settings and history of the run that a report describes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from evenhand.reporting.disclosure import DisclosurePolicy, Level
from evenhand.storage.database import build_parquet_scan, fetch_records
from evenhand.storage.runs import Run

type Row = Mapping[str, Any]


@dataclass(frozen=True)
class ReportContext:
    database: duckdb.DuckDBPyConnection
    run_record: Row  # the run's row of the `runs` view
    settings: Row
    earlier_runs: Sequence[Row]  # the headline figures of earlier snapshots, oldest first
    failed_checks: Sequence[str]
    disclosures_path: Path | None = None  # None if the run is judged alone
    other_runs: Sequence[Run] = ()  # of the audit, published before this one, of any snapshot
    _cells: dict[tuple[Path, Level], dict[str, list[Row]]] = field(default_factory=dict, repr=False)

    @classmethod
    def read(
        cls,
        database: duckdb.DuckDBPyConnection,
        earlier: Sequence[Row],
        warnings: Mapping[str, str],
        disclosures_path: Path | None = None,
        other_runs: Sequence[Run] = (),
    ) -> ReportContext:
        """Build the context from `database`, whose views must contain exactly one run."""
        [run_record] = fetch_records(database, "FROM runs")
        settings = json.loads(run_record["settings"])
        # Keep only the check names: the messages in `warnings` can describe small groups.
        return cls(
            database, run_record, settings, earlier, list(warnings), disclosures_path, other_runs
        )

    @property
    def disclosure(self) -> DisclosurePolicy:
        return self.get_policy(self.disclosures_path)

    def get_policy(self, disclosures_path: Path | None) -> DisclosurePolicy:
        """Return the policy with the decisions that one run stored at `disclosures_path`."""
        min_cell_size = self.settings["min_cell_size"]
        if disclosures_path is None:
            return DisclosurePolicy(min_cell_size)
        return DisclosurePolicy(min_cell_size, partial(self._read_cells, disclosures_path))

    def _read_cells(self, path: Path, level: Level, names: Sequence[str]) -> Sequence[Row]:
        """Return the cells of `names`. One query reads all those that no earlier call has read."""
        cells_by_name = self._cells.setdefault((path, level), {})
        if unread_names := [name for name in names if name not in cells_by_name]:
            query = f"FROM {build_parquet_scan(path)} WHERE level = ? AND name IN ?"
            cells = self.fetch_rows(query, level, unread_names)
            cells_by_name |= {name: [] for name in unread_names}
            for cell in cells:
                cells_by_name[cell["name"]].append(cell)
        return [cell for name in names for cell in cells_by_name[name]]

    def fetch_rows(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        return fetch_records(self.database, query, *parameters)

    def read_table(self, table_name: str) -> list[dict[str, Any]]:
        """Return every row of a small table, or no rows if the run did not write it."""
        try:
            return self.fetch_rows(f"FROM {table_name}")
        except duckdb.CatalogException:
            return []
