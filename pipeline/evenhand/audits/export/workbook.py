"""The confidential workbook of a stored run."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import duckdb

from evenhand.audits.export.output import connect_with_spill, write_output_file
from evenhand.disparate_impact.queries.workbook import build_impact_workbook_layout
from evenhand.pay.queries.workbook import build_pay_workbook_layout
from evenhand.reporting.number_formats import TEXT
from evenhand.reporting.terminal_text import format_count, require_published
from evenhand.reporting.worksheets import (
    ColumnStyle,
    SheetDefinition,
    build_column_layouts,
    deduplicate_headers,
)
from evenhand.reporting.xlsx_writer import (
    MAX_CELL_LENGTH,
    MAX_SHEET_ROWS,
    ColumnLayout,
    TextRow,
    Worksheet,
    build_table_worksheet,
    build_text_worksheet,
    write_workbook,
)
from evenhand.storage.runs import Run

_HANDLING_NOTICE = (
    "This workbook hides nothing about individuals or small groups. "
    "The run's report.html is the version to pass on."
)
_PROBLEM_STYLE = ColumnStyle(
    {"row_number": "Data row", "column_name": "Column", "reason": "Problem"},
    value_labels={
        "severity": {"set_aside": "Row set aside", "warning": "Warning", "info": "Information"}
    },
)
# By `is_dated`, which runs before version 0.3 did not record.
_DATE_LABELS = {True: "Data as of", False: "Audited on", None: "Snapshot"}
_GUIDE_TITLE = "Columns"
_GUIDE_HEADERS = ("Sheet", "Column", "In SQL", "Meaning")


def export_workbook(run: Run, path: Path) -> list[str]:
    """Write the tables of `run` atomically to `path`, and return notes on omitted content."""
    require_published(run)
    with (
        write_output_file(path) as temporary_path,
        connect_with_spill(run, temporary_path.parent) as database,
    ):
        is_pay = run.settings["kind"] == "pay"
        layout = (
            build_pay_workbook_layout(database, run)
            if is_pay
            else build_impact_workbook_layout(run)
        )
        builder = _WorkbookBuilder(database, run)
        for sheet in (*layout.sheets, _define_problems_sheet()):
            builder.add_sheet(sheet)
        write_workbook(temporary_path, builder.build_worksheets(layout.summary_rows))
    return builder.notes


def _define_problems_sheet() -> SheetDefinition:
    description = "What the checks found in the export, and what to do about it."
    columns = list(_PROBLEM_STYLE.define_columns("problems").values())
    return SheetDefinition("Problems", description, "problems", columns)


class _WorkbookBuilder:
    """Collects the sheets, and what the About and Columns sheets say about them."""

    def __init__(self, database: duckdb.DuckDBPyConnection, run: Run) -> None:
        self._database, self._run = database, run
        self.notes: list[str] = []
        self._worksheets: list[Worksheet] = []
        self._content_rows: list[TextRow] = []
        self._guide_rows: list[TextRow] = []

    def add_sheet(self, sheet: SheetDefinition) -> None:
        if f"{sheet.table_name}.parquet" not in self._run.files:
            self.notes += filter(None, [sheet.omission_note])
            return
        row_count, widths = sheet.measure_size(self._database)
        description = f"{sheet.description} {format_count(row_count, 'row')}."
        self._content_rows.append((sheet.title, description))
        command = sheet.csv_command or (
            f"evenhand sql \"FROM {sheet.table_name} WHERE run_id = '{self._run.run_id}'\" "
            "--format csv"
        )
        if row_count > MAX_SHEET_ROWS:
            # A truncated list of raises could be mistaken for the complete list, and paid.
            self.notes.append(
                f"The {sheet.title} sheet is left empty: its {row_count:,} rows pass Excel's "
                f"limit of {MAX_SHEET_ROWS:,}. Get them all with: {command}"
            )
            rows = [(sheet.title, self.notes[-1])]
            self._worksheets.append(build_text_worksheet(sheet.title, rows))
            return
        if any(width and width > MAX_CELL_LENGTH for width in widths):
            self.notes.append(
                f"The {sheet.title} sheet shortens text to Excel's limit of {MAX_CELL_LENGTH:,} "
                f"characters. Get the whole text with: {command}"
            )
        is_shown = [sheet.keeps_empty_columns or not row_count or x is not None for x in widths]
        sheet = replace(sheet, columns=deduplicate_headers(compress(sheet.columns, is_shown)))
        layouts = build_column_layouts(sheet.columns, compress(widths, is_shown))
        self._worksheets.append(
            build_table_worksheet(sheet.title, layouts, sheet.iterate_rows(self._database))
        )
        for column in sheet.columns:
            sql_name = f"{sheet.table_name}.{column.view_column}" if column.view_column else ""
            self._guide_rows.append((sheet.title, column.header, sql_name, column.description))

    def build_worksheets(self, summary_rows: Sequence[TextRow]) -> list[Worksheet]:
        guide_columns = [
            ColumnLayout(header, TEXT, max(len(row[index]) for row in self._guide_rows))
            for index, header in enumerate(_GUIDE_HEADERS)
        ]
        return [
            build_text_worksheet("About", self._build_about_rows(summary_rows)),
            *self._worksheets,
            build_table_worksheet(_GUIDE_TITLE, guide_columns, self._guide_rows),
        ]

    def _build_about_rows(self, summary_rows: Sequence[TextRow]) -> list[TextRow]:
        run, headline = self._run, self._run.headline
        return [
            ("Confidential", _HANDLING_NOTICE),
            *describe_run(run),
            *summary_rows,
            *(("Note", note) for note in self.notes),
            *(("Warning", warning) for warning in run.warnings.values()),
            ("Sheets",),
            *self._content_rows,
            (_GUIDE_TITLE, "What each column of each sheet means, and its name in the SQL views."),
            ("Record",),
            ("Rows", f"{headline['rows_read']:,} read, {headline['rows_set_aside']:,} set aside"),
            ("Input file", headline["input_file"]),
            ("Input SHA-256", run.input_sha256),
            ("Evenhand version", run.versions["evenhand"]),
            ("Settings", json.dumps(run.settings, ensure_ascii=False)),
        ]


def describe_run(run: Run) -> list[TextRow]:
    """Return the rows that identify `run`, and give none of its results."""
    return [
        ("Audit", run.settings.get("title") or run.audit),
        (_DATE_LABELS[run.headline.get("is_dated")], run.snapshot),
        ("Run id", run.run_id),
    ]
