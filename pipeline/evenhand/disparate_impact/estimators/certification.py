"""Certification: features that cannot predict the group cannot cause disparate impact."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evenhand.core.repair.estimate import Estimate
from evenhand.core.repair.rates import SelectionRates, Verdict
from evenhand.core.threads import map_on_threads
from evenhand.disparate_impact.estimators.arguments import (
    convert_to_frame,
    convert_to_list,
    validate_integer,
)
from evenhand.disparate_impact.estimators.layout import ColumnLayout
from evenhand.disparate_impact.estimators.measurement import resolve_grouping_arguments
from evenhand.disparate_impact.estimators.models import limit_to_one_thread
from evenhand.disparate_impact.estimators.outcomes import get_outcome_column, read_outcomes
from evenhand.disparate_impact.estimators.predictability import (
    build_proxy_meter,
    estimate_pair_error,
    list_group_pairs,
)
from evenhand.disparate_impact.groups import Grouping, find_grouped_rows
from evenhand.disparate_impact.impact_tests import build_impact_tests, describe_lowest_ratio
from evenhand.errors import DataError, SettingsError


@dataclass(frozen=True, eq=False)
class Certificate:
    """The result of `certify`. Each `_low` and `_high` pair is a 95% confidence interval.

    Attributes
    ----------
    verdict : "certified", "inconclusive" or "not_certified".
    impact_ratio : The minimum over the judged groups and strata.
    balanced_error : The error in predicting the group: the minimum over classifiers and groups.
    threshold : The balanced error above which the features cannot cause disparate impact.
    favoured : The reference group of `impact_ratio`: by default, the one with the highest rate.
    group_name, stratum : The group whose ratio `impact_ratio` is, and its stratum.
    unknown : The number of rows that are left out for lack of a group.
    groups : The selection rate, impact ratio and balanced error of each group.
    tests : The rows of `impact_tests`, overall and in each stratum.
    proxies : The balanced error and distance of each single feature, in ascending order of error.
    """

    verdict: Verdict
    impact_ratio: float
    ratio_low: float
    ratio_high: float
    balanced_error: float
    error_low: float
    error_high: float
    threshold: float
    favoured: str
    group_name: str | None
    stratum: str | None
    unknown: int
    groups: pd.DataFrame = field(repr=False)
    tests: pd.DataFrame = field(repr=False)
    proxies: pd.DataFrame = field(repr=False)


def certify(
    frame: Any,
    protected: Any,
    features: Any,
    selected: Any,
    *,
    favourable: Any = None,
    within: Any = None,
    reference_group: Any = None,
    ignore_groups: Any = None,
    categorical: Any = None,
    min_group_size: int = 5,
    seed: int = 0,
) -> Certificate:
    """Compute the impact ratios, and test whether `features` predict the group.

    `selected` is a column or one decision per row: booleans, 1 and 0, or labels of which
    `favourable` lists the favourable ones. The other parameters are the keys of a repair audit
    file. Rows whose group is missing or unknown are left out.
    """
    validate_integer("min_group_size", min_group_size, 2)
    frame = convert_to_frame(frame)
    attributes, strata, reference_labels = resolve_grouping_arguments(
        frame, protected, within, reference_group
    )
    if 0 < len(reference_labels) < len(attributes):
        raise SettingsError(
            f"`reference_group` must cover every `protected` column, got {reference_group!r}."
        )
    has_group = find_grouped_rows(frame, attributes, convert_to_list(ignore_groups))
    if not has_group.any():
        raise DataError("Every row's group is missing, unknown or in `ignore_groups`.")
    if pd.api.types.is_list_like(selected):
        selected = get_outcome_column(frame, selected, "selected")[has_group]
    frame = frame if has_group.all() else frame[has_group]
    layout, matrix = ColumnLayout.fit_encode(
        frame, protected, features, categorical=categorical, within=within, seed=seed
    )
    layout.validate_group_sizes(matrix, min_group_size)
    decisions = read_outcomes(frame, layout, selected, favourable, "selected")
    grouping = Grouping.from_frame(frame, attributes, strata, reference_labels, min_group_size)
    rates = SelectionRates.from_decisions(grouping.cells, decisions)
    pairs = list_group_pairs(rates)
    with limit_to_one_thread():  # The BLAS limit is global, so it must outlast every thread's own.
        errors = map_on_threads(partial(estimate_pair_error, matrix), list(pairs.values()))
    error_by_group = dict(zip(pairs, errors, strict=True))
    min_error = Estimate.from_minimum(error_by_group.values())
    lowest = describe_lowest_ratio(grouping, rates)
    tests = build_impact_tests(grouping, rates)
    groups = build_rate_table(tests, min_group_size)
    groups["balanced_error"] = pd.Series(
        {group: error.value for group, error in error_by_group.items()}
    )
    meter = build_proxy_meter(matrix.row_keys, matrix.group_codes, list_compared_groups(rates))
    measures = matrix.map_features(
        lambda index: meter.measure_feature(matrix.features[index], matrix.is_categorical[index])
    )
    proxies = pd.DataFrame(
        measures,
        pd.Index([feature.column for feature in layout.features], name="feature"),
        ["balanced_error", "distance"],
    )
    proxies.insert(0, "kind", [feature.kind for feature in layout.features])
    return Certificate(
        verdict=rates.get_verdict(min_error),
        impact_ratio=lowest["impact_ratio"],
        ratio_low=lowest["ratio_low"],
        ratio_high=lowest["ratio_high"],
        balanced_error=min_error.value,
        error_low=min_error.low,
        error_high=min_error.high,
        threshold=rates.threshold,
        favoured=lowest["reference_group"] or layout.groups.names[rates.reference_group],
        group_name=lowest["group_name"],
        stratum=lowest["stratum"],
        unknown=len(has_group) - len(frame),
        groups=groups.set_index("group_name"),
        tests=tests,
        proxies=proxies.sort_values("balanced_error", kind="stable"),
    )


def build_rate_table(tests: pd.DataFrame, min_group_size: int) -> pd.DataFrame:
    """Return the counts, selection rate and impact ratio of the overall rows of `tests`."""
    overall = tests[tests["stratum"].isna()]
    columns = ["group_name", "headcount", "selected", "rate", "impact_ratio"]
    return overall[[*columns, "ratio_low", "ratio_high"]].assign(
        compared=overall["headcount"] >= min_group_size
    )


def list_compared_groups(rates: SelectionRates) -> list[int]:
    """Return the code of the overall reference group, and then of the other compared groups."""
    is_other = rates.cells.is_overall & rates.cells.is_compared & ~rates.is_reference
    return [rates.reference_group, *np.flatnonzero(is_other).tolist()]
