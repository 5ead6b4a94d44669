"""The published tables' columns, as plain data.

`table_definitions.json` is generated from the Pandera models by `docs/make_views.py`, so that
opening a store imports neither Pandera nor pandas.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

DEFINITIONS_FILE = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    type: str  # the DuckDB type
    description: str


@dataclass(frozen=True)
class TableDefinition:
    name: str
    description: str
    columns: tuple[ColumnDefinition, ...]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


# Publication prepends these columns to every table.
RUN_KEY_COLUMNS = (
    ColumnDefinition("run_id", "VARCHAR", "The run, by Dagster's id for it."),
    ColumnDefinition("audit", "VARCHAR", "The audit's name."),
    ColumnDefinition("snapshot", "DATE", "The date that the data describes."),
)
RUN_KEY_NAMES = tuple(column.name for column in RUN_KEY_COLUMNS)
# The only view with no file of its own: it selects from `runs`.
HISTORY_VIEW = "history"


@cache
def load_table_definitions() -> Mapping[str, TableDefinition]:
    """Return the definition of each view by name, without `RUN_KEY_COLUMNS`."""
    return {
        name: TableDefinition(
            name,
            table["description"],
            tuple(ColumnDefinition(key, *column) for key, column in table["columns"].items()),
        )
        for name, table in json.loads(DEFINITIONS_FILE.read_bytes()).items()
    }


def list_stored_tables() -> list[TableDefinition]:
    """Return the definitions of the tables that a run stores as Parquet files."""
    return [table for table in load_table_definitions().values() if table.name != HISTORY_VIEW]


@cache
def hash_declared_columns() -> str:
    """Hash the name and type of every stored column. Runs with equal hashes have equal schemas."""
    columns = [
        (table.name, x.name, x.type) for table in list_stored_tables() for x in table.columns
    ]
    return hashlib.sha256(repr(columns).encode()).hexdigest()
