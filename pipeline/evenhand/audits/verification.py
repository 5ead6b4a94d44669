"""Verifying a stored run: its hashes, and its results against a recomputation."""

from dataclasses import dataclass
from importlib.metadata import version
from math import isclose
from pathlib import Path
from typing import Any

import duckdb

from evenhand.audits.config_loading import parse_audit_config
from evenhand.config.base import AuditConfig
from evenhand.reporting.differencing.decisions import DISCLOSURES_FILE
from evenhand.storage.database import build_parquet_scan, connect
from evenhand.storage.files import compute_sha256
from evenhand.storage.runs import INPUT_FILE, Run, find_integrity_errors
from evenhand.storage.store import Store
from evenhand.storage.table_definitions import TableDefinition, list_stored_tables

# Another processor or library release may differ in the last digits of a float.
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Verification:
    errors: list[str]
    scope: str  # what was checked


def verify_run(store: Store, directory: Path) -> Verification:
    """Check the hashes of a run, and recompute it if the running version made it."""
    if errors := find_integrity_errors(directory):
        return Verification(errors, "its hashes were checked")
    run, scope = Run.read_manifest(directory), "its files are unchanged"
    if INPUT_FILE not in run.files:
        return Verification([], f"{scope}; not recomputed, because it has no stored input")
    if (run_version := run.versions["evenhand"]) != version("evenhand"):
        reason = f"Evenhand {run_version} made it and this is {version('evenhand')}"
        return Verification([], f"{scope}; not recomputed, because {reason}")
    errors = find_recomputation_differences(store, run)
    outcome = "other results" if errors else "the same results"
    return Verification(errors, f"{scope}, and recomputing gives {outcome}")


def recompute_cost(store: Store, run: Run, settings: dict[str, Any]) -> float | None:
    """Return the cost of the stored input of the pay `run` under `settings`, if it has one."""
    from evenhand.audits.pipelines import recompute_outputs
    from evenhand.pay.pipeline import COST_PIPELINE

    config = _parse_settings(run, settings)
    if INPUT_FILE not in run.files or not {*config.get_used_columns()} <= {*run.input_columns}:
        return None
    # `run` stored only the side inputs, and their columns, that its own settings name.
    stored_inputs = _parse_settings(run, run.settings).get_side_inputs()
    for key, side_input in config.get_side_inputs().items():
        if key not in stored_inputs or not {*side_input.columns} <= {*stored_inputs[key].columns}:
            return None
    with recompute_outputs(store, run, config, COST_PIPELINE, "adjustments") as (outputs, _):
        return None if outputs[-1].is_blocked else float(outputs[-1].headline["cost"])


def find_recomputation_differences(store: Store, run: Run) -> list[str]:
    """Recompute `run` from its stored input, and describe each result that differs."""
    from evenhand.audits.pipelines import recompute_run

    tables = {f"{table.name}.parquet": table for table in list_stored_tables()}
    config = _parse_settings(run, run.settings)
    with recompute_run(store, run, config) as recomputed, connect() as database:
        differences = [
            f"{name} is {value}, and recomputes as {recomputed.headline.get(name)}"
            for name, value in run.headline.items()
            if not _is_close(value, recomputed.headline.get(name))
        ]
        # The pages and disclosure decisions depend on the store's other runs, so only their
        # hashes are checked.
        pages = {name for name in run.files if name.endswith(".html")}
        for name in sorted(
            run.files.keys() - {INPUT_FILE, DISCLOSURES_FILE, "runs.parquet", *pages}
        ):
            path = recomputed.path / name
            if not path.exists():
                differences.append(f"{name} is not produced again")
            elif name in tables:
                differences += _compare_tables(database, tables[name], run.path / name, path)
            elif compute_sha256(path) != run.files[name] and not (
                path.suffix == ".npz" and _are_archives_close(run.path / name, path)
            ):
                differences.append(f"{name} recomputes differently")
    return differences


def _parse_settings(run: Run, settings: dict[str, Any]) -> AuditConfig:
    return parse_audit_config(settings | {"input": INPUT_FILE}, f"The settings of run {run.run_id}")


def _is_close(stored: Any, recomputed: Any) -> bool:
    if isinstance(stored, float) and isinstance(recomputed, float):
        return isclose(stored, recomputed, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return bool(stored == recomputed)


def _are_archives_close(stored_path: Path, recomputed_path: Path) -> bool:
    """Compare two NumPy archives within `TOLERANCE`, since linear algebra varies by processor."""
    import numpy as np

    def is_close(stored: np.ndarray, recomputed: np.ndarray) -> bool:
        if stored.dtype.kind == recomputed.dtype.kind == "f" and stored.shape == recomputed.shape:
            return np.allclose(stored, recomputed, TOLERANCE, TOLERANCE, equal_nan=True)
        return np.array_equal(stored, recomputed)

    with np.load(stored_path) as stored, np.load(recomputed_path) as recomputed:
        return stored.files == recomputed.files and all(
            is_close(stored[name], recomputed[name]) for name in stored.files
        )


def _compare_tables(
    database: duckdb.DuckDBPyConnection, table: TableDefinition, stored: Path, recomputed: Path
) -> list[str]:
    # Findings about lines without data come from the export itself, which is not stored.
    row_filter = "WHERE row_number IS NOT NULL" if table.name == "problems" else ""
    stored_names = database.sql(f"FROM {build_parquet_scan(stored)}").columns
    columns = [column for column in table.columns if column.name in stored_names]
    aggregates = ["count(a.run_id) != count(b.run_id)"]
    for column in columns:
        a, b = f'a."{column.name}"', f'b."{column.name}"'
        differs = f"{a} IS DISTINCT FROM {b}"
        if column.type == "DOUBLE":
            differs += f" AND (abs({a} - {b}) <= {TOLERANCE} * greatest(1, abs({a}))) IS NOT TRUE"
        aggregates.append(f"count(*) FILTER ({differs})")
    [(lengths_differ, *difference_counts)] = database.execute(
        f"SELECT {', '.join(aggregates)} "
        f"FROM (FROM {build_parquet_scan(stored)} {row_filter}) AS a "
        f"POSITIONAL JOIN (FROM {build_parquet_scan(recomputed)} {row_filter}) AS b"
    ).fetchall()
    if lengths_differ:
        return [f"{table.name} recomputes with another number of rows"]
    return [
        f"{table.name}.{column.name} recomputes differently in {count:,} rows"
        for column, count in zip(columns, difference_counts, strict=True)
        if count
    ]
