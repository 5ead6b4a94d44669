"""Writes rows to an XLSX file in constant memory. No other module knows the library."""

import errno
import math
import os
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rustpy_xlsxwriter import Format, write_worksheets

from evenhand.reporting.number_formats import TEXT, NumberFormat

# Excel's limits. The row limit excludes the header row.
MAX_SHEET_ROWS = 1_048_575
MAX_CELL_LENGTH = 32_767

# A label with its text, or a heading alone.
type TextRow = tuple[str, ...]

_MAX_COLUMN_WIDTH = 80
_LABEL_COLUMN_WIDTH = 32
_TEXT_COLUMN_WIDTH = 110
_FILTER_BUTTON_WIDTH = 4
# The total column width that is still legible when it is scaled to one landscape page.
_PAGE_WIDTH = 280
# In points.
_LINE_HEIGHT = 15
_MAX_ROW_HEIGHT = 409


class ColumnLayout(NamedTuple):
    header: str
    number_format: NumberFormat
    content_width: int  # in characters; Excel shows a wider number as ####


@dataclass(frozen=True)
class Worksheet:
    """The `records` of a sheet, and its value for each per-sheet option of `write_worksheets`."""

    title: str
    records: Iterable[dict[str, Any]]
    options: dict[str, Any]


def build_table_worksheet(
    title: str, columns: Sequence[ColumnLayout], rows: Iterable[Sequence[Any]]
) -> Worksheet:
    """Return a sheet with filters and frozen panes. The headers of `columns` must be distinct."""
    headers = [column.header for column in columns]
    widths = list(map(_compute_column_width, columns))
    options = {
        "header_format": _build_heading_format(),
        "column_formats": [_build_cell_format(column.number_format) for column in columns],
        "conditional_formats": {
            column.header: _build_threshold_rules(column.number_format)
            for column in columns
            if column.number_format.threshold
        },
        # Ids and codes are digits that are stored as text on purpose.
        "ignore_errors": [column.header for column in columns if column.number_format == TEXT],
        "row_heights": {0: _compute_row_height(headers, widths)},
        "autofilter": True,
        "freeze_panes": {"row": 1, "col": 1},
    }
    records = _iterate_records(headers, rows)
    return Worksheet(title, records, options | _build_size_options(widths))


def build_text_worksheet(title: str, rows: Sequence[TextRow]) -> Worksheet:
    """Return a sheet of labels and wrapped text. `rows[0]` is its header, and needs both."""
    headers, *body = rows
    cells = [(label, "".join(text)[:MAX_CELL_LENGTH] or None) for label, *text in body]
    widths = [_LABEL_COLUMN_WIDTH, _TEXT_COLUMN_WIDTH]
    options = {
        "header_format": _build_heading_format(),
        "row_heights": {index: _compute_row_height(row, widths) for index, row in enumerate(rows)},
        "column_formats": [Format().set_align("top").set_text_wrap()] * 2,
        "row_formats": {
            index: _build_heading_format() for index, row in enumerate(rows) if len(row) == 1
        },
        "sheet_view": {"gridlines": False},
    }
    return Worksheet(title, _iterate_records(headers, cells), options | _build_size_options(widths))


def write_workbook(path: Path, worksheets: Sequence[Worksheet]) -> None:
    """Write `worksheets` to `path`. A string is always a text cell, never a formula or a link."""
    options: dict[str, Any] = {}
    for worksheet in worksheets:
        for name, value in worksheet.options.items():
            options.setdefault(name, {})[worksheet.title] = value
    try:
        with _redirect_temporary_files(path.parent):
            write_worksheets([(x.title, x.records) for x in worksheets], path, **options)
    except BaseException as error:
        # The library panics if a write to its temporary file fails. PyO3 exports no such class.
        if type(error).__name__ == "PanicException":
            raise OSError(errno.EIO, str(error)) from None
        raise


def _iterate_records(
    headers: Collection[str], rows: Iterable[Sequence[Any]]
) -> Iterator[dict[str, Any]]:
    records = (dict(zip(headers, row, strict=True)) for row in rows)
    # The library takes the header row from the first record, so a sheet without rows needs one.
    yield next(records, dict.fromkeys(headers))
    yield from records


def _compute_column_width(column: ColumnLayout) -> int:
    """Return a width that fits the content, and the header on about two lines."""
    word_width = max(map(len, column.header.split()), default=0)
    header_width = max(word_width, math.ceil(len(column.header) / 2)) + _FILTER_BUTTON_WIDTH
    return min(max(header_width, column.content_width + 3), _MAX_COLUMN_WIDTH)


def _compute_row_height(texts: Sequence[str], column_widths: Sequence[int]) -> int:
    """Return the height of wrapped `texts`. LibreOffice does not fit these rows itself."""
    line_count = max(
        len(textwrap.wrap(text, width - 2))
        for text, width in zip(texts, column_widths, strict=False)
    )
    return min(max(line_count, 1) * _LINE_HEIGHT, _MAX_ROW_HEIGHT)


def _build_cell_format(number_format: NumberFormat) -> Format:
    cell_format = Format().set_num_format(number_format.code)
    # The indent separates text from a right-aligned number in the previous column.
    return cell_format.set_align("left").set_indent(1) if number_format == TEXT else cell_format


def _build_heading_format() -> Format:
    return Format().set_bold().set_background_color("#E8ECF1").set_align("top").set_text_wrap()


def _build_threshold_rules(number_format: NumberFormat) -> list[dict[str, Any]]:
    return [
        {"type": "cell", "criteria": "between", "min": minimum, "max": maximum}
        | {"format": Format().set_num_format(code)}
        for minimum, maximum, code in number_format.list_threshold_ranges()
    ]


def _build_size_options(column_widths: Sequence[int]) -> dict[str, Any]:
    page_setup = {
        "landscape": True,
        "repeat_rows": 0,
        "repeat_columns": 0,
        "fit_to_pages": (math.ceil(sum(column_widths) / _PAGE_WIDTH), 0),
        "footer": "&LConfidential&C&A&R&P / &N",
    }
    return {"column_widths": column_widths, "page_setup": page_setup}


@contextmanager
def _redirect_temporary_files(directory: Path) -> Iterator[None]:
    """Keep the library's temporary files, which contain pay, in `directory`. It has no option."""
    name = "TMP" if os.name == "nt" else "TMPDIR"
    previous_value = os.environ.get(name)
    os.environ[name] = str(directory)
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ[name]
        else:
            os.environ[name] = previous_value
