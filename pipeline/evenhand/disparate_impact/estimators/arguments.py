"""Conversion and validation of the arguments that the public estimators share."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd
from pandas.api import types

from evenhand.errors import DataError, SettingsError


def convert_to_frame(data: Any) -> pd.DataFrame:
    """Return a DataFrame unchanged, and an array as a DataFrame with positional column labels."""
    if not isinstance(data, pd.DataFrame):
        # Imported here, because selection audits need nothing else of scikit-learn.
        from sklearn.utils import check_array

        return pd.DataFrame(check_array(data, dtype=None, ensure_all_finite=False)).infer_objects()
    if not data.columns.is_unique:
        duplicates = data.columns[data.columns.duplicated()]
        raise DataError(
            f"The data has several columns named {duplicates[0]!r}. Rename or drop the duplicates."
        )
    return data


def convert_to_list(value: Any) -> list[Any]:
    """Return None as an empty list, and a scalar or a mapping as a list of one item."""
    if value is None:
        return []
    return list(value) if types.is_list_like(value) and not isinstance(value, Mapping) else [value]


def validate_integer(parameter: str, value: Any, minimum: int) -> None:
    if not types.is_integer(value) or value < minimum:
        raise SettingsError(f"`{parameter}` must be an integer >= {minimum}, got {value!r}.")


def validate_column_roles(
    protected: Sequence[Hashable],
    within: Sequence[Hashable],
    features: Sequence[Hashable],
    categorical: Sequence[Hashable],
    id_column: Hashable | None,
) -> None:
    """Raise `SettingsError` if a required role has no column, or a column has several roles."""
    for parameter, columns in (("protected", protected), ("features", features)):
        if not columns:
            raise SettingsError(f"`{parameter}` must name at least one column, got none.")
    for column, count in Counter([*protected, *within, *features, id_column]).items():
        if count > 1:
            raise SettingsError(
                f"Column {column!r} occurs {count} times in `protected`, `features`, `within` and "
                "`id`. Name each column only once."
            )
    for column in categorical:
        if column not in features:
            raise SettingsError(
                f"`categorical` must be a subset of `features`, got {column!r}. "
                "Add that column to `features`."
            )
