"""Constructors for the Pandera columns and checks of an input schema.

An input schema describes parsed columns, named `<role>:<column>`. In a numeric column, NaN is an
absent cell and infinity is a cell that is not a number. In a text column, null is an absent cell.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum

import numpy as np
import pandas as pd
import pandera.pandas as pandera

from evenhand.core.segments import BoolArray, FloatArray
from evenhand.ingestion.numbers import ParsedNumbers


class Violation(StrEnum):
    """What the failure of a check means for a row."""

    BLOCKING = "blocking"  # blocks the run, whatever `on_invalid` says
    INVALID = "invalid"  # blocks the run, or is set aside under `on_invalid: set_aside`
    ABSENT = "absent"  # is set aside, and counts towards MAX_MISSING_ROW_FRACTION
    OUT_OF_SCOPE = "out_of_scope"  # is set aside
    WARNING = "warning"  # is reported


def format_column_key(role: str, column: str) -> str:
    """Return the name in the schema of `column`, which may have several roles."""
    return f"{role}:{column}"


def build_schema(name: str, columns: Iterable[pandera.Column]) -> pandera.DataFrameSchema:
    schema = pandera.DataFrameSchema(name=name)
    # The constructor would deep-copy each column, which takes 10% of a small `adjust` call.
    schema.columns.update({column.name: column for column in columns})
    return schema


def build_column(
    role: str, column: str, asset_check: str, *checks: pandera.Check
) -> pandera.Column:
    """Declare the `checks` on the input's `column`. `asset_check` reports their failures."""
    return pandera.Column(
        name=format_column_key(role, column),
        checks=list(checks),
        nullable=True,
        required=False,  # some roles are derived, and apply only to some inputs
        metadata={"asset_check": asset_check},
    )


def build_check(
    violation: Violation, kind: str, remedy: str, is_valid: Callable[[pd.Series], BoolArray]
) -> pandera.Check:
    """Declare a check that passes where `is_valid` is true. `kind` and `remedy` quote no cell."""

    def check_values(values: pd.Series) -> pd.Series | bool:
        passed = is_valid(values)
        # Pandera processes a scalar several times as fast as a Series.
        return bool(passed.all()) or pd.Series(passed, values.index, copy=False)

    return pandera.Check(
        check_values,
        name=kind,
        title=violation,
        description=remedy,
        ignore_na=False,  # otherwise Pandera drops the nulls, and `check_output` has fewer rows
    )


def build_presence_check(kind: str, *, reject_zero: bool = False) -> pandera.Check:
    """Declare a check that fails on absent cells, and with `reject_zero` on zeros too."""

    def is_present(values: pd.Series) -> BoolArray:
        return np.abs(values.to_numpy()) > 0 if reject_zero else ~np.asarray(values.array.isna())

    return build_check(Violation.ABSENT, kind, "Fill it in, if it is known.", is_present)


def build_range_check(
    kind: str,
    remedy: str,
    minimum: float = -np.inf,
    maximum: float = np.inf,
    violation: Violation = Violation.INVALID,
) -> pandera.Check:
    """Declare a check that fails on finite numbers outside `[minimum, maximum]`."""

    def is_in_range(values: pd.Series) -> BoolArray:
        numbers: FloatArray = values.to_numpy()
        return ~((numbers < minimum) | (numbers > maximum)) | np.isinf(numbers)

    return build_check(violation, kind, remedy, is_in_range)


def build_number_check(
    kind: str, remedy: str, max_magnitude: float = np.finfo(np.float64).max
) -> pandera.Check:
    """Declare a check that fails on unparsable cells, and on magnitudes above `max_magnitude`."""
    return build_check(
        Violation.INVALID, kind, remedy, lambda values: ~(np.abs(values.to_numpy()) > max_magnitude)
    )


def encode_numbers(parsed: ParsedNumbers) -> FloatArray:
    """Return the values as a schema expects them: infinite where a cell is not a number."""
    if parsed.unreadable.any():
        return np.where(parsed.unreadable, np.inf, parsed.values)
    return parsed.values
