"""Parses a numeric column and validates it against the input schema."""

from dataclasses import replace

import numpy as np

from evenhand.core.segments import FloatArray
from evenhand.validation.checks import encode_numbers
from evenhand.validation.exclusions import ColumnReader
from evenhand.validation.numbers import parse_column, read_number_column
from evenhand.validation.validator import SchemaValidator

CHECK = "pay"


def read_numbers(
    read_column: ColumnReader,
    role: str,
    column: str,
    validator: SchemaValidator,
    scale: float | None = None,
) -> FloatArray:
    """Parse `column` and validate it in `role`. A cell that fails a check becomes NaN.

    With `scale`, the column holds fractions: percentages, or numbers to divide by `scale`.
    """
    parsed = parse_column(
        read_number_column(read_column, column, validator.result, share=scale is not None),
        column,
        validator.result,
        percent=scale is not None or role == "factor",
    )
    if scale is not None:
        fractions = np.where(parsed.percent, parsed.values, parsed.values / scale)
        parsed = replace(parsed, values=fractions)
    return validator.validate_numbers(role, column, encode_numbers(parsed))
