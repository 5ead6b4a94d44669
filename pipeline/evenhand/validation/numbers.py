"""Parses a numeric column of any batch with the number format of the whole input."""

from dataclasses import replace
from functools import partial

import numpy as np

from evenhand.ingestion.numbers import NumberColumn, ParsedNumbers, decide_decimal_mark
from evenhand.validation.exclusions import ColumnReader, ValidationResult


def read_number_column(
    read_column: ColumnReader, column: str, result: ValidationResult, *, share: bool = False
) -> NumberColumn:
    """Return the included rows of `column`, with the other cells missing."""
    return NumberColumn(result.mask_excluded_rows(read_column(column)), share=share)


def parse_column(
    cells: NumberColumn, column: str, result: ValidationResult, *, percent: bool = False
) -> ParsedNumbers:
    """Parse `cells` with the decimal mark of the whole of `column`, without validating them."""
    summary = cells.summarize_format()
    if summary.first_ambiguous:
        row_index, cell = summary.first_ambiguous
        [row_index] = result.get_input_rows(np.array([row_index])).tolist()
        summary = replace(summary, first_ambiguous=(row_index, cell))
    decide = partial(decide_decimal_mark, column, result.options.decimal)
    decimal_mark = result.resolve_fact(f"decimal mark of {column}", decide, summary)
    return cells.parse_values(decimal_mark, percent=percent)
