"""The per-run table of what may be disclosed, decided once against the audit's earlier runs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa

from evenhand.reporting.disclosure import DisclosurePolicy
from evenhand.storage.database import build_parquet_scan, escape_glob, quote_literal, set_variables
from evenhand.storage.hash_cache import open_hash_cache
from evenhand.storage.runs import DamagedRunError, Run

DISCLOSURES_FILE = "disclosures.parquet"
# Earlier runs are compared row by row within these bounds, and the rest by their stored sketches.
MAX_NEAR_RUNS = 24
MAX_NEAR_ROWS = 1_000_000
# DuckDB cannot spill a median's values to disk, so such a query runs on slices of the cells.
MAX_SLICE_ROWS = 2_000_000

_ADJUSTMENTS_FILE = "adjustments.parquet"
_UNIT_KEYS = ("pay_period", "currency")
_SQL_DIRECTORY = Path(__file__).with_name("sql")


def write_disclosures(
    database: duckdb.DuckDBPyConnection, run: Run, adjustments_paths: Sequence[Path]
) -> None:
    """Write `DISCLOSURES_FILE` into the staged pay `run`, as if its audit had no other run."""
    set_variables(
        database,
        current_paths=[escape_glob(path) for path in adjustments_paths],
        has_ids=bool(run.settings["columns"]["id"]),
        min_cell_size=run.settings["min_cell_size"],
    )
    database.execute(_read_sql("cells"))
    _write_cells(database, run, _read_sql("current_cells"))


def revise_disclosures(
    database: duckdb.DuckDBPyConnection, run: Run, published_runs: Sequence[Run]
) -> None:
    """Withhold those cells from `write_disclosures` that `published_runs` make unsafe.

    `published_runs` are the published runs of the audit, by snapshot and then oldest first.
    """
    min_cell_size, earlier_runs = run.settings["min_cell_size"], _deduplicate_runs(published_runs)
    if min_cell_size <= 1 or not earlier_runs:
        return
    set_variables(
        database,
        current_paths=[escape_glob(run.path / _ADJUSTMENTS_FILE)],
        group_pair=[run.headline["group_a"], run.headline["group_b"]],
        min_count=DisclosurePolicy(min_cell_size).get_member_policy().min_cell_size,
    )
    database.execute(
        f"{_read_sql('cells')}CREATE OR REPLACE TEMP TABLE cells AS SELECT * "
        f"EXCLUDE (averages_snapshot) FROM {build_parquet_scan(run.path / DISCLOSURES_FILE)}"
    )
    _judge_cells(database, run, earlier_runs)
    _write_cells(database, run, _read_sql("disclosures"))


def build_disclosures_query(database: duckdb.DuckDBPyConnection, run: Run) -> str:
    """Return a query for the cells of the published pay `run`, to execute on `database`."""
    if DISCLOSURES_FILE in run.files:
        return f"FROM {build_parquet_scan(run.path / DISCLOSURES_FILE)}"
    database.execute(_read_sql("cells"))
    path = quote_literal(escape_glob(run.path / _ADJUSTMENTS_FILE))
    return f"FROM summarize_unchecked_cells([{path}], {int(run.settings['min_cell_size'])})"


def _read_sql(name: str) -> str:
    return (_SQL_DIRECTORY / f"{name}.sql").read_text(encoding="utf-8")


def _write_cells(database: duckdb.DuckDBPyConnection, run: Run, query: str) -> None:
    path = quote_literal(run.path / DISCLOSURES_FILE)
    database.execute(f"COPY ({query}\n) TO {path} (FORMAT parquet, WRITE_BLOOM_FILTER false)")


def _deduplicate_runs(runs: Sequence[Run]) -> list[Run]:
    """Return the pay runs among `runs`, without all but the last of those that are identical."""
    distinct_runs = {
        (run.input_sha256, repr(run.settings), run.files.get(DISCLOSURES_FILE)): run.run_id
        for run in runs
        if run.settings["kind"] == "pay"
    }
    run_ids = set(distinct_runs.values())
    return [run for run in runs if run.run_id in run_ids]


def _select_near_runs(run: Run, earlier_runs: Sequence[Run]) -> list[Run]:
    """Return the runs whose snapshots are nearest to that of `run`, the newest first in a tie."""
    snapshot = date.fromisoformat(run.snapshot)
    run_count = min(max(MAX_NEAR_ROWS // run.headline["rows_read"], 1), MAX_NEAR_RUNS)
    distances = {
        other.run_id: (abs(date.fromisoformat(other.snapshot) - snapshot), -index)
        for index, other in enumerate(earlier_runs)
    }
    return sorted(earlier_runs, key=lambda other: distances[other.run_id])[:run_count]


def _judge_cells(database: duckdb.DuckDBPyConnection, run: Run, earlier_runs: list[Run]) -> None:
    """Set `is_withheld` and `is_disclosed` in the table `cells`."""
    # No row of an identical run differs, which its sketches show without reading its rows.
    near_runs = [x for x in _select_near_runs(run, earlier_runs) if not _has_same_rows(x, run)]
    earlier_runs = _omit_damaged_files(earlier_runs, near_runs)
    near_runs = [
        other
        for other in earlier_runs
        if _ADJUSTMENTS_FILE in other.files and other.path in {near.path for near in near_runs}
    ]
    near_ids = {other.run_id for other in near_runs}
    rows = [
        {
            "run_index": index,
            "run_id": other.run_id,
            "snapshot": date.fromisoformat(other.snapshot),
            "is_near": other.run_id in near_ids,
            "has_ids": all(each.settings["columns"]["id"] for each in (run, other)),
            "is_repeatable": _is_repeatable(other, run),
        }
        for index, other in enumerate(earlier_runs)
    ]
    database.register("earlier_runs", pa.Table.from_pylist(rows))
    _create_earlier_cells(database, earlier_runs)
    database.execute(_read_sql("setup") + _read_sql("distant_runs"))
    if near_runs:
        _find_changes(database, run, near_runs)
    levels = database.sql("SELECT DISTINCT level FROM cells").fetchall()
    for level in ("category", "entity", "employer"):
        if (level,) in levels:
            set_variables(database, level=level)
            if near_runs:
                database.execute(_read_sql("judge_level"))
            database.execute(_read_sql("withhold_level"))


def _find_changes(database: duckdb.DuckDBPyConnection, run: Run, near_runs: list[Run]) -> None:
    """Create the tables `pairings`, `changes` and `near_cells`."""
    paths = [escape_glob(other.path / _ADJUSTMENTS_FILE) for other in near_runs]
    set_variables(database, near_paths=paths)

    def execute_in_slices(name: str, row_count: int) -> None:
        slice_count = math.ceil(row_count / MAX_SLICE_ROWS)
        for index in range(slice_count):
            set_variables(database, slice=index, slice_count=slice_count)
            database.execute(_read_sql(name))

    database.execute(_read_sql("people"))
    if database.sql("FROM pairings WHERE NOT uses_ids").fetchall():
        max_row_count = max(x.headline["rows_read"] for x in (run, *near_runs))
        execute_in_slices("anonymous_keys", max_row_count * len(near_runs))
    database.execute(_read_sql("paired"))
    counts = database.sql("SELECT sum(stayer_count) FROM stayer_groups GROUP BY measure").fetchall()
    execute_in_slices("general_raises", max((count for (count,) in counts), default=0))
    database.execute(_read_sql("changes"))


def _has_same_rows(other: Run, run: Run) -> bool:
    """Return whether everything that determines `adjustments` is equal in the two runs."""
    inputs = [
        (x.input_sha256, x.headline.get("side_inputs"), x.snapshot, repr(x.settings), x.versions)
        for x in (other, run)
    ]
    return inputs[0] == inputs[1]


def _is_repeatable(source: Run, run: Run) -> bool:
    """Return whether `run` can quote the averages of `source`."""
    return (
        source.snapshot <= run.snapshot
        and source.settings["min_cell_size"] >= run.settings["min_cell_size"]
        and all(source.headline.get(key) == run.headline.get(key) for key in _UNIT_KEYS)
    )


def _create_earlier_cells(database: duckdb.DuckDBPyConnection, runs: Sequence[Run]) -> None:
    """Create the view `earlier_cells`: the cells of each of `runs`, with its `run_id`."""
    database.execute(
        "CREATE OR REPLACE TEMP TABLE unchecked_cells AS "
        "SELECT '' AS run_id, *, NULL::DATE AS averages_snapshot FROM cells LIMIT 0"
    )
    query, paths = "FROM unchecked_cells", []
    for run in runs:
        if DISCLOSURES_FILE in run.files:
            paths.append(run.path / DISCLOSURES_FILE)
        else:
            cells_query = build_disclosures_query(database, run)
            database.execute(
                f"INSERT INTO unchecked_cells BY NAME SELECT ? AS run_id, * {cells_query}",
                [run.run_id],
            )
    if paths:
        query += (
            " UNION ALL BY NAME SELECT parse_path(filename)[-2] AS run_id, * "
            f"FROM {build_parquet_scan(*paths)}"
        )
    database.execute(f"CREATE OR REPLACE TEMP VIEW earlier_cells AS {query}")


def _omit_damaged_files(runs: Sequence[Run], near_runs: Sequence[Run]) -> list[Run]:
    """Return `runs`, each without the damaged file among those that the comparison reads.

    Either file can replace the other, and withholds at least as much: a run without its rows is
    compared by its sketches, and a run without its decisions counts as fully disclosed. Raises
    DamagedRunError for a run that has neither.
    """
    usable_runs = []
    with open_hash_cache(runs[0].path.parents[1]) as hash_file:
        for run in runs:
            files = dict(run.files)
            if run.find_file_error(DISCLOSURES_FILE, hash_file):
                del files[DISCLOSURES_FILE]
            if (run in near_runs or DISCLOSURES_FILE not in files) and (
                error := run.find_file_error(_ADJUSTMENTS_FILE, hash_file)
            ):
                if DISCLOSURES_FILE not in files:
                    raise DamagedRunError(run.path, error)
                del files[_ADJUSTMENTS_FILE]
            usable_runs.append(replace(run, files=files))
    return usable_runs
