"""The definitions of a workbook's sheets, as SQL over a run's views."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import duckdb

from evenhand.reporting import number_formats as formats
from evenhand.reporting.number_formats import NumberFormat
from evenhand.reporting.xlsx_writer import MAX_CELL_LENGTH, ColumnLayout, TextRow
from evenhand.storage.cursors import iterate_rows
from evenhand.storage.database import quote_literal
from evenhand.storage.table_definitions import ColumnDefinition, load_table_definitions

_FORMATS_BY_TYPE = {
    "VARCHAR": formats.TEXT,
    "BOOLEAN": formats.TEXT,
    "DATE": formats.DATE,
    "BIGINT": formats.COUNT,
}
_BOOLEAN_LABELS = {"true": "Yes", "false": "No"}


@dataclass(frozen=True)
class SheetColumn:
    header: str
    expression: str  # SQL
    description: str
    number_format: NumberFormat = formats.TEXT
    view_column: str | None = None  # the column that it shows

    def build_cell_sql(self) -> str:
        is_text = self.number_format == formats.TEXT
        return f"left({self.expression}, {MAX_CELL_LENGTH})" if is_text else self.expression

    def build_width_sql(self) -> str:
        """Return an aggregate of the characters that the column shows; null if it has no values."""
        if self.number_format in (formats.TEXT, formats.DATE):
            return f"max(length(({self.expression})::VARCHAR))"
        integer_part = f"format('{{:,.0f}}', max(abs({self.expression}))::DOUBLE)"
        # The sign, the decimal mark, the decimals, and those that a threshold adds.
        return f"length({integer_part}) + {len(self.number_format.code.partition('.')[2]) + 3}"


@dataclass(frozen=True)
class SheetDefinition:
    """A sheet with the rows of the view `table_name` that pass `row_filter`, in stored order."""

    title: str
    description: str
    table_name: str
    columns: Sequence[SheetColumn]
    row_filter: str = "true"
    # A join in a column's expression does not preserve the order of the rows.
    has_join: bool = False
    # Otherwise a column without any value is omitted.
    keeps_empty_columns: bool = False
    # Writes every row where the sheet cannot. The default queries the view.
    csv_command: str | None = None
    omission_note: str | None = None  # reported if the run does not have the table

    def measure_size(self, database: duckdb.DuckDBPyConnection) -> tuple[int, list[int | None]]:
        """Return the number of rows, and each column's width by `build_width_sql`."""
        widths_sql = ", ".join(column.build_width_sql() for column in self.columns)
        [(row_count, *widths)] = database.execute(
            f"SELECT count(*), {widths_sql} FROM {self.table_name} AS sheet WHERE {self.row_filter}"
        ).fetchall()
        return row_count, widths

    def iterate_rows(self, database: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
        """Yield the rows. The query starts with the iteration, so sheets can share `database`."""
        cells_sql = ", ".join(column.build_cell_sql() for column in self.columns)
        query = (
            f"SELECT {cells_sql} FROM (SELECT *, row_number() OVER () AS stored_index "
            f"FROM {self.table_name}) AS sheet WHERE {self.row_filter}"
        )
        yield from iterate_rows(database.execute(query + " ORDER BY stored_index" * self.has_join))


@dataclass(frozen=True)
class WorkbookLayout:
    """The parts of a run's workbook that its audit kind supplies."""

    sheets: Sequence[SheetDefinition]
    summary_rows: Sequence[TextRow]


@dataclass(frozen=True)
class ColumnStyle:
    """How the columns of views appear, by column name."""

    headers: Mapping[str, str]
    # Keyed by glob pattern. The first match applies, and only to a DOUBLE.
    number_formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    # The text that replaces each stored value.
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def define_columns(
        self, table_name: str, leading_names: Iterable[str] = ()
    ) -> dict[str, SheetColumn]:
        """Return the columns `leading_names` of a view, then its others in order, by name."""
        columns = {x.name: x for x in load_table_definitions()[table_name].columns}
        return {name: self._define_column(columns[name]) for name in (*leading_names, *columns)}

    def _define_column(self, column: ColumnDefinition) -> SheetColumn:
        name, expression = column.name, f'"{column.name}"'
        labels = _BOOLEAN_LABELS if column.type == "BOOLEAN" else self.value_labels.get(name)
        if labels:
            cases = " ".join(
                f"WHEN {quote_literal(value)} THEN {quote_literal(label)}"
                for value, label in labels.items()
            )
            expression = f"CASE {expression} {cases} ELSE {expression}::VARCHAR END"
        header = self.headers.get(name, name.replace("_", " ").capitalize())
        return SheetColumn(
            header, expression, column.description, self._select_format(column), name
        )

    def _select_format(self, column: ColumnDefinition) -> NumberFormat:
        if column.name == "line" or column.name.endswith("row_number"):
            return formats.ROW_NUMBER
        matches = (
            number_format
            for pattern, number_format in self.number_formats.items()
            if fnmatchcase(column.name, pattern)
        )
        return _FORMATS_BY_TYPE.get(column.type) or next(matches, formats.DECIMAL)


def deduplicate_headers(columns: Iterable[SheetColumn]) -> list[SheetColumn]:
    """Return `columns`, with a number after each header that equals an earlier one in any case."""
    unique_columns: dict[str, SheetColumn] = {}
    for column in columns:
        header, number = column.header, 1
        while header.casefold() in unique_columns:
            number += 1
            header = f"{column.header} ({number})"
        unique_columns[header.casefold()] = replace(column, header=header)
    return list(unique_columns.values())


def build_column_layouts(
    columns: Iterable[SheetColumn], widths: Iterable[int | None]
) -> list[ColumnLayout]:
    return [
        ColumnLayout(column.header, column.number_format, width or 0)
        for column, width in zip(columns, widths, strict=True)
    ]
