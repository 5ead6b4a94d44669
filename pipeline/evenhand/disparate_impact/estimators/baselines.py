"""Baselines for the repair. Relabelling and preferential sampling change only training data."""

from typing import Any

import numpy as np
import pandas as pd

from evenhand.core.repair.rebalancing import relabel_outcomes, resample_rows
from evenhand.core.segments import BoolArray, FloatArray, IntArray
from evenhand.disparate_impact.estimators.arguments import convert_to_frame, convert_to_list
from evenhand.disparate_impact.estimators.columns import GroupingColumn
from evenhand.disparate_impact.estimators.layout import ColumnLayout
from evenhand.disparate_impact.estimators.models import (
    compute_logistic_scores,
    limit_to_one_thread,
)
from evenhand.disparate_impact.estimators.outcomes import read_outcomes


def remove_attributes(frame: Any, protected: Any) -> pd.DataFrame:
    """Return `frame` without the `protected` columns. Their proxy features remain."""
    frame = convert_to_frame(frame)
    columns = [
        GroupingColumn.from_argument(frame, value, "protected").column
        for value in convert_to_list(protected)
    ]
    return frame.drop(columns=columns)


def relabel(
    frame: Any,
    protected: Any,
    features: Any,
    outcome: Any,
    *,
    favourable: Any = None,
    categorical: Any = None,
    min_group_size: int = 5,
) -> pd.Series:
    """Return boolean training labels that have the same favourable rate in every group.

    A logistic regression of `outcome` on `features` scores the rows. In groups below the overall
    rate, the highest-scoring unfavourable rows become favourable. In groups above it, equally many
    of the lowest-scoring favourable rows become unfavourable. The parameters are as for `certify`,
    with `outcome` for `selected`.
    """
    frame = convert_to_frame(frame)
    group_codes, outcomes, scores = _score_rows(
        frame, protected, features, outcome, favourable, categorical, min_group_size
    )
    labels = relabel_outcomes(group_codes, outcomes, scores, min_group_size)
    return pd.Series(labels, index=frame.index)


def preferential_sample(
    frame: Any,
    protected: Any,
    features: Any,
    outcome: Any,
    *,
    favourable: Any = None,
    categorical: Any = None,
    min_group_size: int = 5,
) -> pd.DataFrame:
    """Return a resample of `frame` in which `outcome` is independent of the group.

    The rows nearest the decision boundary of a logistic regression are duplicated or dropped
    first. A duplicate keeps its index label, and no outcome changes. The parameters are as for
    `relabel`.
    """
    frame = convert_to_frame(frame)
    group_codes, outcomes, scores = _score_rows(
        frame, protected, features, outcome, favourable, categorical, min_group_size
    )
    return frame.iloc[resample_rows(group_codes, outcomes, scores, min_group_size)]


def _score_rows(
    frame: pd.DataFrame,
    protected: Any,
    features: Any,
    outcome: Any,
    favourable: Any,
    categorical: Any,
    min_group_size: int,
) -> tuple[IntArray, BoolArray, FloatArray]:
    """Return the group code, outcome and in-sample log odds of each row."""
    layout, matrix = ColumnLayout.fit_encode(frame, protected, features, categorical=categorical)
    layout.validate_group_sizes(matrix, min_group_size)
    outcomes = read_outcomes(frame, layout, outcome, favourable, "outcome")
    with limit_to_one_thread():
        scores = compute_logistic_scores(matrix, np.arange(len(outcomes)), outcomes, slice(None))
    return matrix.group_codes, outcomes, scores
