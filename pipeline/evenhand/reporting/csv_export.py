"""CSV output in which a spreadsheet evaluates no cell or header as a formula."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from evenhand.reporting.formula_escaping import (
    FORMULA_PATTERN,
    SIGNED_NUMBER_PATTERN,
    escape_formula,
)


def write_csv(table: pa.Table, path: Path) -> None:
    """Write `table` to `path`, with `escape_formula` applied to each header and text cell."""
    names = list(map(escape_formula, table.column_names))
    csv.write_csv(pa.table(list(map(_escape_column, table.columns)), names), path)


def _escape_column(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        chunks = [_escape_column(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(chunks, column.type.value_type)
    is_text = column.type in (pa.string(), pa.large_string())
    if not is_text or not pc.any(pc.match_substring_regex(column, FORMULA_PATTERN)).as_py():
        return column
    escaped = pc.replace_substring_regex(column, FORMULA_PATTERN, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(column, SIGNED_NUMBER_PATTERN), column, escaped)
