"""The raises as CSV, for import into payroll."""

from dataclasses import replace
from pathlib import Path

from evenhand.audits.export.output import connect_with_spill, require_raises, write_output_file
from evenhand.pay.queries.raises import IS_ADJUSTED_SQL, define_csv_columns
from evenhand.reporting.formula_escaping import build_formula_test, escape_formula
from evenhand.reporting.number_formats import ROW_NUMBER, TEXT
from evenhand.reporting.terminal_text import format_count
from evenhand.reporting.worksheets import SheetColumn, deduplicate_headers
from evenhand.storage.database import quote_literal
from evenhand.storage.runs import Run


def export_raises_csv(run: Run, path: Path, *, is_raw: bool = False) -> list[str]:
    """Stream the raises of `run` atomically to `path`, and return a note on escaped ids.

    Unless `is_raw`, text that a spreadsheet would evaluate gets a leading apostrophe.
    """
    require_raises(run, "A CSV export")
    columns = deduplicate_headers(
        column if is_raw else _escape_column(column) for column in define_csv_columns(run)
    )
    cells_sql = ", ".join(f"{_build_cell_sql(x)} AS {_quote_identifier(x.header)}" for x in columns)
    quoted_sql = ", ".join(_quote_identifier(x.header) for x in columns if x.number_format == TEXT)
    source = f"FROM adjustments WHERE {IS_ADJUSTED_SQL}"
    with (
        write_output_file(path) as temporary_path,
        connect_with_spill(run, temporary_path.parent) as database,
    ):
        database.execute(
            f"COPY (SELECT {cells_sql} {source}) TO {quote_literal(temporary_path.absolute())} "
            f"(FORMAT csv, FORCE_QUOTE ({quoted_sql}))"
        )
        if is_raw:
            return []
        query = f"SELECT count(*) {source} AND {build_formula_test('id')}"
        [(formula_count,)] = database.execute(query).fetchall()
    if not formula_count:
        return []
    return [
        f"{format_count(formula_count, 'id')} got a leading apostrophe, so that a spreadsheet "
        "evaluates none. For an import that needs the exact ids, pass --raw."
    ]


def _escape_column(column: SheetColumn) -> SheetColumn:
    if column.number_format != TEXT:
        return column
    text = column.expression
    expression = f"CASE WHEN {build_formula_test(text)} THEN '''' || {text} ELSE {text} END"
    return replace(column, header=escape_formula(column.header), expression=expression)


def _build_cell_sql(column: SheetColumn) -> str:
    if column.number_format in (TEXT, ROW_NUMBER):
        return column.expression
    # Two to six decimals, without an exponent or floating-point error.
    return f"regexp_replace(format('{{:.6f}}', {column.expression}), '0{{1,4}}$', '')"


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
