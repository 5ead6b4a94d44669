"""Pay adjustments for a data frame, from the audit's transforms on in-memory tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.core.engine import compute_method_costs, fit_method
from evenhand.core.statistics.permutation_test import PermutationTestResult, run_permutation_test
from evenhand.ingestion.labels import EncodedColumn
from evenhand.pay.api.frames import parse_keywords, validate_frame, validate_overrides_frame
from evenhand.pay.api.partitioning import BACKEND, partition_in_memory
from evenhand.pay.api.scatter import compute_input_order_columns
from evenhand.pay.config import FACTOR_METHODS, AdjustmentConfig
from evenhand.pay.transforms.gap_parts import GapParts, fit_pay_regression
from evenhand.pay.transforms.methods import build_method, build_policy
from evenhand.pay.transforms.partitioning import PartitionedRecords
from evenhand.pay.transforms.result_columns import (
    derive_result_columns,
    derive_source_columns,
    select_conversion_columns,
    split_over_rows,
)

_MAX_CACHED_LABELS = 16


def adjust(
    frame: pd.DataFrame,
    *,
    value: str,
    group: str | Sequence[str],
    category: str | Sequence[str],
    code: str | Mapping[str, str] | None = None,
    method: str | None = None,
    overrides: pd.DataFrame | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return each person's targets and raise, unrounded, on the index of `frame`.

    `method` defaults to calibrated. `overrides` has the columns id, adjustment and reason.
    `settings` are the audit file's column, method and limit settings, such as `pool`, `fte`,
    `groups`, `tau`, `step`, `max_raise` and `budget`. An invalid one raises SettingsError, and
    data that would block an audit raises DataError. Both are ValueErrors.
    """
    named = {"value": value, "group": group, "category": category, "code": code, "method": method}
    config = parse_keywords(AdjustmentConfig, "adjust", named | settings, frame)
    records = validate_frame(frame, config)
    partitioned = partition_in_memory(records, config, break_ties=False)
    reasons = None
    if overrides is not None:
        amounts, reasons = validate_overrides_frame(overrides, records, config)
        partitioned = replace(partitioned, overrides=amounts)
        reasons = reasons.set_axis(amounts.row_index)
    rows = compute_input_order_columns(
        partitioned, _fit_factors(partitioned, config), config, len(frame)
    )
    rows |= {"value": records.amounts.value.copy(), "reason_index": records.validation.reason}
    rows = {name: records.take_primary_rows(column) for name, column in rows.items()}
    rows = split_over_rows(rows | select_conversion_columns(records))
    labels = {
        "category": records.categories.row_categories,
        "pool": records.categories.get_row_pools(),
        "group_name": records.groups,
        "entity": records.categories.row_entities,
    }
    results: dict[str, Any] = {
        name: EncodedColumn(records.take_primary_rows(column.codes), column.labels)
        for name, column in labels.items()
        if column
    }
    results |= derive_result_columns(rows, records.validation.reasons)
    if "source_value" in rows:
        results |= derive_source_columns(rows | {"source_value": rows["source_value"].copy()})
    if "pay_share" in rows:
        results |= {"pay_share": rows["pay_share"], "counted": records.counted}
    if reasons is not None:
        person_rows = records.take_primary_rows(np.arange(len(frame)))
        results["override_reason"] = reasons.reindex(person_rows).array
    columns = {
        name: _to_categorical(column) if isinstance(column, EncodedColumn) else column
        for name, column in results.items()
    }
    return pd.DataFrame(columns, index=frame.index.copy(), copy=False)


def compute_chance_cost(
    frame: pd.DataFrame, *, shuffles: int | None = None, seed: int = 0, **settings: Any
) -> PermutationTestResult:
    """Run the audit's permutation test on the cost that `adjust` gives with `settings`."""
    config = parse_keywords(AdjustmentConfig, "compute_chance_cost", settings, frame)
    partitioned = partition_in_memory(validate_frame(frame, config), config, break_ties=True)
    dataset = partitioned.get_dataset(BACKEND, _fit_factors(partitioned, config).factor_model)
    method, policy = build_method(config, partitioned), build_policy(config, partitioned)
    [cost] = compute_method_costs(dataset, [(method, policy)], fit_method(dataset, method))
    return run_permutation_test(dataset, method, policy, cost.pool_costs, shuffles, seed)


def _fit_factors(partitioned: PartitionedRecords, config: AdjustmentConfig) -> GapParts:
    """Fit the regression only where the method works net of the factors."""
    if config.columns.factors and config.method.name in FACTOR_METHODS:
        return GapParts(regression=fit_pay_regression(partitioned, BACKEND))
    return GapParts()


def _to_categorical(column: EncodedColumn) -> pd.Categorical:
    labels = column.labels
    is_small = len(labels) <= _MAX_CACHED_LABELS
    dtype = _get_cached_dtype(*labels.to_pylist()) if is_small else _build_dtype(labels)
    return pd.Categorical.from_codes(column.codes, dtype=dtype, validate=False)


def _build_dtype(labels: pa.Array | Sequence[str]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(pd.array(labels, dtype="str")))


@lru_cache(maxsize=16)
def _get_cached_dtype(*labels: str) -> pd.CategoricalDtype:
    """Statuses, reasons and groups recur, and building their dtypes takes 10% of a small call."""
    return _build_dtype(labels)
