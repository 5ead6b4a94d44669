"""A workbook for each manager or unit, in which nothing depends on another unit's rows."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb

from evenhand.audits.export.output import connect_with_spill, require_raises
from evenhand.audits.export.workbook import describe_run
from evenhand.errors import SettingsError
from evenhand.pay import terms
from evenhand.pay.queries.raises import IS_ADJUSTED_SQL, IS_IN_SCOPE_SQL, define_manager_columns
from evenhand.pay.queries.workbook_columns import format_total
from evenhand.reporting.file_names import build_file_names
from evenhand.reporting.output_directory import write_files_atomically
from evenhand.reporting.terminal_text import format_count
from evenhand.reporting.worksheets import SheetColumn, build_column_layouts, deduplicate_headers
from evenhand.reporting.xlsx_writer import (
    MAX_SHEET_ROWS,
    TextRow,
    build_table_worksheet,
    build_text_worksheet,
    write_workbook,
)
from evenhand.storage.cursors import iterate_rows
from evenhand.storage.runs import Run

# The columns of `adjustments` that can split it, besides those of the stored input.
_VIEW_COLUMNS = ("entity", "category", "pool")
_HANDLING_NOTICE = "This workbook holds individuals' pay. It is for their manager alone."


class _Unit(NamedTuple):
    label: str  # "" for the rows without one
    row_count: int
    raise_count: int
    cost: float
    column_widths: list[int | None]


def export_split_workbooks(
    run: Run, output_directory: Path, split_column: str, *, force: bool = False
) -> tuple[int, list[str]]:
    """Write a workbook for each label of `split_column`, or none. Return their count, and notes."""
    require_raises(run, "--split-by")
    source = _build_source(run, split_column)
    columns = deduplicate_headers(define_manager_columns(run))
    with run.connect() as database:
        units = _measure_units(database, source, columns)
    if max(unit.row_count for unit in units) > MAX_SHEET_ROWS:
        raise SettingsError(
            f"A label of {split_column!r} has more rows than Excel's limit of {MAX_SHEET_ROWS:,}. "
            "Split by a column with smaller units, or export the raises to a .csv file."
        )
    file_names = build_file_names((unit.label for unit in units), ".xlsx")
    with (
        write_files_atomically(output_directory, file_names.values(), force=force) as directory,
        connect_with_spill(run, directory) as database,
    ):
        cells_sql = ", ".join(column.build_cell_sql() for column in columns)
        query = f"SELECT {cells_sql} {source} ORDER BY unit, adjustment = 0, row_number"
        rows = iterate_rows(database.execute(query))
        for unit in units:
            layouts = build_column_layouts(columns, unit.column_widths)
            worksheets = [
                build_text_worksheet("About", _build_about_rows(run, split_column, unit)),
                build_table_worksheet("People", layouts, islice(rows, unit.row_count)),
            ]
            write_workbook(directory / file_names[unit.label], worksheets)
    notes = []
    if "" in file_names:
        notes.append(f"The people without a {split_column!r} label are in {file_names['']}.")
    existing_names = {path.name for path in output_directory.glob("*.xlsx")}
    if other_count := len(existing_names) - len(file_names):
        notes.append(
            f"{output_directory} also has {format_count(other_count, 'workbook')} that this "
            "export did not write. Do not hand out an outdated one."
        )
    return len(units), notes


def _build_source(run: Run, split_column: str) -> str:
    """Return the FROM and WHERE clauses of the rows in scope, with their label as `unit`."""
    if split_column in run.input_columns:
        cell = f"column_{run.input_columns.index(split_column) + 1}"
        table = f"adjustments JOIN (SELECT row_number, {cell} FROM input) USING (row_number)"
    elif split_column in _VIEW_COLUMNS:
        cell, table = split_column, "adjustments"
    else:
        choices = ", ".join(map(repr, dict.fromkeys((*run.input_columns, *_VIEW_COLUMNS))))
        raise SettingsError(
            f"--split-by {split_column!r} is not a column of this run, which has {choices}. To "
            "split by another, list it under `columns.attributes` and run the audit again."
        )
    unit = f"coalesce(nfc_normalize(trim({cell})), '')"
    return f"FROM (SELECT *, {unit} AS unit FROM {table}) AS sheet WHERE {IS_IN_SCOPE_SQL}"


def _measure_units(
    database: duckdb.DuckDBPyConnection, source: str, columns: Sequence[SheetColumn]
) -> list[_Unit]:
    """Return the units in order. A width across units would give the size of the highest pay."""
    widths_sql = ", ".join(column.build_width_sql() for column in columns)
    cursor = database.execute(
        f"SELECT unit, count(*), count(*) FILTER ({IS_ADJUSTED_SQL}), fsum(adjustment), "
        f"[{widths_sql}] {source} GROUP BY unit ORDER BY unit"
    )
    return [_Unit(*row) for row in cursor.fetchall()]


def _build_about_rows(run: Run, split_column: str, unit: _Unit) -> list[TextRow]:
    return [
        ("Confidential", _HANDLING_NOTICE),
        ("For", f"{split_column}: {unit.label or '(empty)'}"),
        *describe_run(run),
        (terms.PEOPLE_RAISED, f"{unit.raise_count:,} of {unit.row_count:,}"),
        (terms.COST, format_total(run, unit.cost)),
        ("Sheets",),
        (
            "People",
            "Each person's current basic pay, proposed raise and new pay, with those who are "
            "raised first. “Not compared” means that the audit could not judge the person's pay.",
        ),
    ]
