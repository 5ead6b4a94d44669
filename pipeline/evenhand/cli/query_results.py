"""Output of a query result as a text table, CSV or JSON."""

import csv
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

import duckdb

from evenhand.cli.terminal import print_error, print_message, replace_control_characters
from evenhand.reporting.formula_escaping import escape_formula
from evenhand.reporting.text_table import format_text_table
from evenhand.storage.cursors import iterate_rows

type RowIterator = Iterator[tuple[Any, ...]]

_MAX_TABLE_ROWS = 1000
_MAX_CACHED_CELLS = 4096


def print_query_result(
    cursor: duckdb.DuckDBPyConnection, output_format: str, *, is_raw: bool = False
) -> None:
    """Print the result of `cursor` in `output_format`: "table", "csv" or "json".

    `is_raw` leaves the cells of a CSV unchanged, except for control characters on a terminal.
    """
    printers: dict[str, Callable[[list[str], RowIterator], None]] = {
        "table": _print_table,
        "csv": partial(_print_csv, is_raw=is_raw),
        "json": _print_json,
    }
    column_names = [column[0] for column in cursor.description or ()]
    printers[output_format](column_names, iterate_rows(cursor))


def _print_table(column_names: list[str], rows: RowIterator) -> None:
    first_rows = list(islice(rows, _MAX_TABLE_ROWS))
    right_aligned = [
        any(isinstance(row[index], int | float | Decimal) for row in first_rows)
        for index in range(len(column_names))
    ]
    separators = ["-" * len(name) for name in column_names]
    formatted_rows = [
        [f"{cell:.12g}" if isinstance(cell, float) else cell for cell in row] for row in first_rows
    ]
    print_message(format_text_table([column_names, separators, *formatted_rows], right_aligned))
    if next(rows, None) is not None:
        print_error(f"These are the first {_MAX_TABLE_ROWS:,} rows. --format csv gives them all.")


def _print_csv(column_names: list[str], rows: RowIterator, *, is_raw: bool) -> None:
    @lru_cache(_MAX_CACHED_CELLS)
    def escape_text(text: str) -> str:
        text = replace_control_characters(text)
        return text if is_raw else escape_formula(text)

    lines: Iterable[Sequence[Any]] = chain([column_names], rows)
    if not is_raw or sys.stdout.isatty():
        lines = ([escape_text(x) if isinstance(x, str) else x for x in line] for line in lines)
    csv.writer(sys.stdout, lineterminator="\n").writerows(lines)


def _print_json(column_names: list[str], rows: RowIterator) -> None:
    # A join can repeat a column name, and object keys must be unique.
    keys = [
        f"{name}_{duplicate_count}"
        if (duplicate_count := column_names[:index].count(name))
        else name
        for index, name in enumerate(column_names)
    ]
    # `json.dumps` escapes every character outside printable ASCII.
    print(end="[")
    for index, row in enumerate(rows):
        record = dict(zip(keys, map(_convert_to_json_value, row), strict=True))
        print("," if index else "", json.dumps(record, default=str), sep="\n", end="")
    print("\n]")


def _convert_to_json_value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return float(value) if isinstance(value, Decimal) else value
