"""The SQL views over the tables of one run."""

from pathlib import Path

import duckdb

from evenhand.storage.database import build_parquet_scan, escape_glob, quote_literal
from evenhand.storage.table_definitions import load_table_definitions


def create_run_views(database: duckdb.DuckDBPyConnection, run_directory: Path) -> None:
    """Create a view for each table of one run, and the view `input` for its stored input.

    A column that was declared after the run was made is null.
    """
    definitions = load_table_definitions()
    paths = [x for x in run_directory.glob("*.parquet") if x.stem in ("input", *definitions)]
    stored_columns = set(
        database.execute(
            "SELECT parse_filename(file_name, true), name "
            f"FROM parquet_schema([{', '.join(quote_literal(escape_glob(x)) for x in paths)}])"
        ).fetchall()
    )
    statements = []
    for path in paths:
        declared = definitions[path.stem].columns if path.stem in definitions else ()
        nulls = [
            f'NULL::{x.type} AS "{x.name}"'
            for x in declared
            if (path.stem, x.name) not in stored_columns
        ]
        query = f"SELECT {', '.join(['*', *nulls])} FROM {build_parquet_scan(path)}"
        statements.append(f"CREATE OR REPLACE TEMP VIEW {path.stem} AS {query}")
    database.execute(";".join(statements))
