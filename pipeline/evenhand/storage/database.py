"""DuckDB connections and SQL quoting."""

import os
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb

# Above this, a connection with a spill directory writes intermediate results to disk.
MEMORY_LIMIT = "900MB"
# A join can need over 100 MB for each thread, so a large machine's default would exhaust the limit.
_SPILL_SETTINGS: dict[str, Any] = {
    "memory_limit": MEMORY_LIMIT,
    "threads": min(os.process_cpu_count() or 1, 4),
}
_SESSION_SETTINGS = "SET enable_progress_bar = false"


def connect(spill_directory: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Open an in-memory database that downloads nothing and cannot see Python's variables."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            # The default would spill pay into the working directory.
            # Worker processes share `spill_directory`, and DuckDB's file names would collide.
            "temp_directory": str(spill_directory / f"spill-{uuid4()}") if spill_directory else "",
            **(_SPILL_SETTINGS if spill_directory else {}),
        }
    )
    return database.execute(_SESSION_SETTINGS)


def open_cursor(database: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Open another connection to `database`, with temporary views of its own."""
    return database.cursor().execute(_SESSION_SETTINGS)


def set_variables(database: duckdb.DuckDBPyConnection, **values: object) -> None:
    """Make each of `values` available to SQL as `getvariable(name)`."""
    for name, value in values.items():
        database.execute(f"SET VARIABLE {name} = ?", [value])


def quote_literal(value: object) -> str:
    """Return `value` as an SQL string literal, for statements that take no parameters."""
    return "'" + str(value).replace("'", "''") + "'"


def escape_glob(path: Path) -> str:
    """Return `path` with each character that DuckDB treats as a wildcard escaped."""
    return "".join(f"[{character}]" if character in "[*?" else character for character in str(path))


def build_parquet_scan(*paths: Path, glob: str = "") -> str:
    """Return SQL that reads `paths` in order, or the files that match `glob` under them."""
    patterns = ", ".join(quote_literal(escape_glob(path) + glob) for path in paths)
    return f"read_parquet([{patterns}], union_by_name = true, hive_partitioning = false)"


def fetch_records(
    database: duckdb.DuckDBPyConnection, query: str, *parameters: Any
) -> list[dict[str, Any]]:
    """Return a small result as one dictionary for each row."""
    result = database.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
