"""`measure_impact`: the tests of a selection audit, on a DataFrame."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from evenhand.core.segments import BoolArray, FloatArray
from evenhand.disparate_impact.estimators.arguments import (
    convert_to_frame,
    convert_to_list,
    validate_integer,
)
from evenhand.disparate_impact.estimators.columns import (
    GroupingColumn,
    format_first_row,
    format_labels,
    read_numbers,
    resolve_column,
)
from evenhand.disparate_impact.estimators.outcomes import get_outcome_column, parse_outcomes
from evenhand.disparate_impact.groups import Grouping, find_unknown_rows, list_attribute_sets
from evenhand.disparate_impact.impact_tests import measure_decisions, select_above_median
from evenhand.errors import DataError, SettingsError


def measure_impact(
    frame: Any,
    protected: Any,
    selected: Any = None,
    within: Any = None,
    *,
    favourable: Any = None,
    outcome: Any = None,
    score: Any = None,
    truth: Any = None,
    reference_group: Any = None,
    ignore_groups: Any = None,
    min_group_size: int = 5,
) -> pd.DataFrame:
    """Return the rows of `impact_tests` for each of `protected` and for their intersection.

    Give the decisions as one of `selected` (as for `certify`), `outcome` and `score`. The other
    parameters are the keys of a selection audit file; `truth` may also be a boolean column. The
    result's `attrs["unknown"]` maps each attribute to its number of rows without a group.
    """
    validate_integer("min_group_size", min_group_size, 2)
    frame = convert_to_frame(frame)
    attributes, strata, reference_labels = resolve_grouping_arguments(
        frame, protected, within, reference_group
    )
    if sum(value is not None for value in (selected, outcome, score)) != 1:
        raise SettingsError("Pass exactly one of `selected`, `outcome` and `score`.")
    if score is not None:
        decisions = _select_by_score(get_outcome_column(frame, score, "score"))
    else:
        parameter = "selected" if outcome is None else "outcome"
        argument = selected if outcome is None else outcome
        decisions = parse_outcomes(*_resolve_outcome(frame, argument, favourable, parameter))
    truth_values = None if truth is None else _read_truth(frame, truth)
    ignored = convert_to_list(ignore_groups)
    groupings = [
        Grouping.from_frame(frame, items, strata, reference_labels, min_group_size, ignored)
        for items in list_attribute_sets(attributes)
    ]
    for grouping in groupings[: len(attributes)]:
        if grouping.compared_group_count < 2:
            raise DataError(
                f"No two groups of {grouping.attribute!r} have at least "
                f"min_group_size={min_group_size} rows. Its groups are "
                f"{format_labels(grouping.group_names) or 'all unknown'}. Check "
                "`protected`, bin a numeric column with `at_most`, or lower `min_group_size`."
            )
    tables = [measure_decisions(grouping, decisions, truth_values)[1] for grouping in groupings]
    result = pd.concat(tables, ignore_index=True)
    result.attrs["unknown"] = {item.attribute: len(frame) - item.headcount for item in groupings}
    return result


def resolve_grouping_arguments(
    frame: pd.DataFrame, protected: Any, within: Any, reference_group: Any
) -> tuple[list[GroupingColumn], list[GroupingColumn], dict[Hashable, Any]]:
    """Return the columns of `protected` and `within`, and the reference label by column."""
    attributes, strata = (
        [GroupingColumn.from_argument(frame, item, parameter) for item in convert_to_list(value)]
        for parameter, value in (("protected", protected), ("within", within))
    )
    columns = [item.column for item in attributes]
    all_columns = [*columns, *(item.column for item in strata)]
    if not columns or len(set(all_columns)) < len(all_columns):
        raise SettingsError(
            "`protected` must name at least one column, and no column may occur twice in "
            f"`protected` and `within`, got {format_labels(all_columns) or 'none'}."
        )
    if not len(frame):
        raise DataError("The data has no rows.")
    if reference_group is None:
        return attributes, strata, {}
    if not isinstance(reference_group, Mapping) and len(columns) == 1:
        return attributes, strata, {columns[0]: reference_group}
    if isinstance(reference_group, Mapping):
        labels = {
            resolve_column(frame, key, "reference_group"): label
            for key, label in reference_group.items()
        }
        if labels.keys() <= set(columns):
            return attributes, strata, labels
    raise SettingsError(
        f"`reference_group` must map columns of `protected` to labels, got {reference_group!r}."
    )


def _resolve_outcome(
    frame: pd.DataFrame, argument: Any, favourable: Any, parameter: str
) -> tuple[pd.Series, Any, str]:
    """Return the arguments of `parse_outcomes` for a column, an array or a mapping."""
    if isinstance(argument, Mapping):
        if argument.keys() != {"column", "favourable"}:
            raise SettingsError(
                f"`{parameter}` must have the keys 'column' and 'favourable', got {argument!r}."
            )
        argument, favourable = argument["column"], argument["favourable"]
    return get_outcome_column(frame, argument, parameter), favourable, parameter


def _read_truth(frame: pd.DataFrame, truth: Any) -> FloatArray:
    column, favourable, parameter = _resolve_outcome(frame, truth, None, "truth")
    values, is_known = np.full(len(frame), np.nan), ~find_unknown_rows(column, ())
    values[is_known] = parse_outcomes(column[is_known], favourable, parameter)
    return values


def _select_by_score(column: pd.Series) -> BoolArray:
    scores = read_numbers(column)
    if (is_missing := np.isnan(scores)).any():
        raise DataError(
            f"`score` has a missing value in {format_first_row(column, is_missing)}. "
            "Drop the rows without a score."
        )
    if not (selected := select_above_median(scores)).any():
        raise DataError(
            "No `score` is above the median, because at least half equal the highest. "
            "Pass the decisions as `selected`."
        )
    return selected
