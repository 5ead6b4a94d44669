"""The SQL views over a store's runs.

A view reads an explicit list of files whose hashes match their manifests. Its guard is a
branch of the union that yields no row, and raises an error for a damaged file unless the query's
filters on `run_id`, `audit` or `snapshot` exclude that run.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from evenhand.storage.database import quote_literal
from evenhand.storage.hash_cache import FileHasher
from evenhand.storage.inventory import (
    HISTORY,
    LATEST_ATTEMPT,
    LATEST_PUBLISHED,
    RunEntry,
    RunSelection,
)
from evenhand.storage.table_definitions import (
    HISTORY_VIEW,
    RUN_KEY_COLUMNS,
    RUN_KEY_NAMES,
    ColumnDefinition,
    load_table_definitions,
)

# The `latest_` views of these tables include blocked runs, so that a blocked snapshot is seen.
_ATTEMPT_TABLES = ("runs", "problems")
# ASCII's unit separator, which joins paths and messages.
_ITEM_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class View:
    name: str
    description: str
    columns: tuple[ColumnDefinition, ...]
    file_name: str
    selection: RunSelection | None  # None selects every run

    def select_entries(self, entries: Sequence[RunEntry]) -> Sequence[RunEntry]:
        return self.selection.select_entries(entries) if self.selection else entries

    def build_guard(self, checks: Sequence[str]) -> str:
        """Return a branch that evaluates `checks`, which come from `build_check`.

        Every column derives from a check's aggregate, so the optimizer cannot discard the branch
        for a filter on it.
        """
        select_list = ", ".join(
            x.name if x in RUN_KEY_COLUMNS else f'failure::{x.type} AS "{x.name}"'
            for x in self.columns
        )
        return f"SELECT {select_list} FROM ({' UNION ALL '.join(checks)}) WHERE failure IS NOT NULL"

    def build_statements(self, branches: Sequence[str]) -> Iterator[str]:
        """Yield the SQL that creates and comments this view. The first branch has every column."""
        query = f"FROM {build_union(branches)}"
        if self.name.endswith(HISTORY_VIEW):  # it omits some columns of its file
            query = f"SELECT {', '.join(f'"{x.name}"' for x in self.columns)} {query}"
        ordering = " ORDER BY audit, snapshot" if self.name == HISTORY_VIEW else ""
        yield f"CREATE VIEW {self.name} AS {query}{ordering}"
        yield f"COMMENT ON VIEW {self.name} IS {quote_literal(self.description)}"
        for column in self.columns:
            description = quote_literal(column.description)
            yield f'COMMENT ON COLUMN {self.name}."{column.name}" IS {description}'


def list_views() -> list[View]:
    """Return each table's view and its `latest_` view. No view depends on another."""
    views = []
    for name, table in load_table_definitions().items():
        columns, is_history = (*RUN_KEY_COLUMNS, *table.columns), name == HISTORY_VIEW
        file_name = "runs.parquet" if is_history else f"{name}.parquet"
        noun, latest = "published run", LATEST_PUBLISHED
        if name in _ATTEMPT_TABLES:
            noun, latest = "attempt", LATEST_ATTEMPT
        latest_description = f"{name}, for each audit's newest {noun} of its newest snapshot."
        views += [
            View(name, table.description, columns, file_name, HISTORY if is_history else None),
            View(f"latest_{name}", latest_description, columns, file_name, latest),
        ]
    return views


def build_union(branches: Iterable[str]) -> str:
    return "(" + " UNION ALL BY NAME ".join(branches) + ")"


def build_null_columns(columns: Iterable[ColumnDefinition]) -> str:
    return ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in columns)


def _build_list(items: Iterable[str]) -> str:
    """Return a list of text as one constant: each COMMENT copies its view's syntax tree."""
    return f"string_split({quote_literal(_ITEM_SEPARATOR.join(items))}, '{_ITEM_SEPARATOR}')"


def build_values(rows: Iterable[Iterable[object]], names: Sequence[str]) -> str:
    """Return at least one of `rows` as a subquery with the text columns `names`."""
    columns = (
        f"unnest({_build_list(map(str, values))}) AS {name}"
        for name, values in zip(names, zip(*rows, strict=True), strict=True)
    )
    return f"(SELECT {', '.join(columns)})"


def build_check(source: str, failure: str, key_names: Sequence[str] = ()) -> str:
    """Return a query that evaluates `failure`, NULL or a call of `error()`, for rows of `source`.

    A filter on one of `key_names` skips the rows that it excludes.
    """
    keys = [f"{x.name}::{x.type} AS {x.name}" for x in RUN_KEY_COLUMNS if x.name in key_names]
    aggregates = ", ".join([*keys, f"max(({failure})::VARCHAR) AS failure"])
    select_list = ", ".join(
        x.name if x.name in key_names else f"failure::{x.type} AS {x.name}" for x in RUN_KEY_COLUMNS
    )
    return f"SELECT {select_list}, failure FROM (SELECT {aggregates} FROM {source} GROUP BY ALL)"


def check_entries(
    view: View, entries: Sequence[RunEntry], hash_file: FileHasher
) -> tuple[list[str], list[RunEntry]]:
    """Return the checks that fail for the damaged runs of `view`, and its intact entries."""
    intact_entries, identified, unidentified = [], [], []
    for entry in view.select_entries(entries):
        if not (error := entry.find_error(hash_file, view.file_name)):
            if entry.run and view.file_name in entry.run.files:
                intact_entries.append(entry)
        elif entry.audit:
            identified.append((error, entry.path.name, entry.audit, entry.snapshot))
        else:
            unidentified.append((error, entry.path.name))
    checks = [
        build_check(build_values(rows, ("message", *key_names)), "error(message)", key_names)
        for rows, key_names in ((identified, RUN_KEY_NAMES), (unidentified, ("run_id",)))
        if rows
    ]
    return checks, intact_entries


def build_scans(view: View, entries: Sequence[RunEntry]) -> list[str]:
    """Return the branches that read the files of the intact `entries`, in order."""
    scans = []
    for columns_sha256, members in groupby(entries, lambda x: x.run and x.run.columns_sha256):
        patterns = (f"{entry.escaped_path}/{view.file_name}" for entry in members)
        # `union_by_name` opens every file to create the view. Equal hashes make it unnecessary.
        scans.append(
            f"FROM read_parquet({_build_list(patterns)}, "
            f"union_by_name = {not columns_sha256}, hive_partitioning = false)"
        )
    return scans


def build_query_script(entries: Sequence[RunEntry], hash_file: FileHasher, query: str) -> str:
    """Return SQL that creates the views that `query` names. No other view's files are hashed."""
    identifiers = set(re.findall(r"\w+", query.lower()))
    statements: list[str] = []
    named_views = [view for view in list_views() if view.name in identifiers]
    for view in named_views:
        # The first branch gives the view the columns that runs of earlier versions lack.
        branches = [f"SELECT {build_null_columns(view.columns)} WHERE false"]
        checks, intact_entries = check_entries(view, entries, hash_file)
        if checks:
            branches.append(view.build_guard(checks))
        statements += view.build_statements([*branches, *build_scans(view, intact_entries)])
    if not named_views:  # as for SHOW TABLES, which needs only the columns
        for view in list_views():
            failure = f"error('Write the name {view.name} literally in the query.')"
            guard = view.build_guard([build_check("range(1)", failure)])
            statements += view.build_statements([guard])
    return ";\n".join(statements)
