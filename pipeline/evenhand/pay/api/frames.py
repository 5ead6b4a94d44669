"""Validates the keywords and the data frame of a Python API call, as an audit does its own."""

from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from evenhand.config.base import ConfigModel
from evenhand.config.messages import validate_config
from evenhand.core.adjustment_policy import Overrides
from evenhand.errors import DataError, SettingsError
from evenhand.execution.side_inputs import SideTable
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.headers import match_headers
from evenhand.ingestion.labels import MISSING_VALUE_TOKENS
from evenhand.ingestion.screening import ScreenedColumn
from evenhand.pay.config import (
    OVERRIDE_COLUMNS,
    AdjustmentConfig,
    ColumnsConfig,
    LimitsConfig,
    MethodConfig,
)
from evenhand.pay.validation.overrides import find_named_people, validate_overrides
from evenhand.pay.validation.records import ValidatedRecords, validate_records
from evenhand.validation.messages import MAX_EXAMPLES_PER_KIND, MAX_QUOTE_LENGTH, format_problems

_SECTIONS: dict[str, type[ConfigModel]] = {
    "columns": ColumnsConfig,
    "method": MethodConfig,
    "limits": LimitsConfig,
}
_SECTION_BY_KEY = {key: name for name, model in _SECTIONS.items() for key in model.model_fields}


def parse_keywords[C: AdjustmentConfig](
    model: type[C], caller: str, keywords: dict[str, Any], frame: pd.DataFrame
) -> C:
    """Nest `keywords` in the audit file's sections and validate them. None selects the default.

    `currency` and `full_time_hours` are keys of `columns` only if they name a column of `frame`.
    """
    if not isinstance(frame, pd.DataFrame):
        raise SettingsError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
    raw_config: dict[str, Any] = {name: {} for name in _SECTIONS}
    for key, value in keywords.items():
        if (
            value is None
            and key != "outlier_ratio"
            and key in (*_SECTION_BY_KEY, *model.model_fields)
        ):
            continue
        if key in _SECTIONS:
            raw_config[key] |= value if isinstance(value, dict) else {"name": value}
        elif key not in _SECTION_BY_KEY or (
            key in model.model_fields and not (isinstance(value, str) and value in frame.columns)
        ):
            raw_config[key] = value
        else:
            # As text, an amount gets the audit file's check for a missing percent sign.
            is_amount = key in ("budget", "min_raise")
            raw_config[_SECTION_BY_KEY[key]][key] = str(value) if is_amount else value
    return validate_config(model, raw_config, caller)


def validate_frame(frame: pd.DataFrame, config: AdjustmentConfig) -> ValidatedRecords:
    """Return the validated records of `frame`, or raise a DataError that lists every error."""
    column_indices = match_headers(config.get_used_columns(), [str(name) for name in frame.columns])
    columns = {name: frame.iloc[:, index] for name, index in column_indices.items()}
    unused_columns = _screen_unused_columns(frame, column_indices.values(), config)
    records = validate_records(columns.__getitem__, len(frame), config, unused_columns)
    if records.validation.blocked:
        errors = [finding for finding in records.validation.findings if finding.severity == "error"]
        summaries = [(len(error.rows), _build_examples(error, columns)) for error in errors]
        raise DataError(format_problems("The data frame", summaries))
    return records


def validate_overrides_frame(
    frame: pd.DataFrame, records: ValidatedRecords, config: AdjustmentConfig
) -> tuple[Overrides, pd.Series]:
    """Return the overrides in `frame` and their reasons, or raise an error that lists faults."""
    if not isinstance(frame, pd.DataFrame) or not {*OVERRIDE_COLUMNS} <= {*frame.columns}:
        raise SettingsError("`overrides` should be a DataFrame with id, adjustment and reason.")
    if conflict := config.find_overrides_conflict():
        raise SettingsError(f"{conflict}.")
    table = SideTable("overrides", range(1, len(frame) + 1), frame.reset_index(drop=True))
    assert records.ids is not None
    people, budget = (
        find_named_people(table, records.ids, records.counted),
        records.resolve_budget(config),
    )
    overrides, reasons, findings = validate_overrides(table, people, budget, config)
    if findings:
        raise DataError("\n".join(f"{finding.detail}. {finding.remedy}" for finding in findings))
    return overrides, reasons


def _screen_unused_columns(
    frame: pd.DataFrame, used_indices: Collection[int], config: AdjustmentConfig
) -> Iterator[ScreenedColumn]:
    """Yield the unused text columns whose sampled cells name a unit, or are all absent."""
    if len(used_indices) == frame.shape[1] or frame.empty:
        return
    labels_by_topic = config.get_screened_labels()
    sample_rows = (0, len(frame) // 2, len(frame) - 1)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "OU" or index in used_indices:
            continue
        column = frame.iloc[:, index]
        cells = map(column.array.__getitem__, sample_rows)
        sample = {cell.strip().lower() for cell in cells if isinstance(cell, str)}
        sample.difference_update(MISSING_VALUE_TOKENS)
        for topic, labels in labels_by_topic.items():
            if not sample or any(cell in labels for cell in sample):
                yield ScreenedColumn(topic, str(column.name), column)


def _build_examples(finding: Finding, columns: dict[str, pd.Series]) -> list[dict[str, Any]]:
    """Return the first rows of `finding`, in the form that `format_problems` takes."""
    shared_fields = {"column_name": finding.column, "remedy": finding.full_remedy}
    if finding.column is None or not len(finding.rows):
        return [shared_fields | {"reason": finding.detail or finding.kind}]
    cells = columns[finding.column].iloc[finding.rows[:MAX_EXAMPLES_PER_KIND]]
    return [
        shared_fields
        | {"index": index, "reason": f"{finding.kind}: '{str(cell)[:MAX_QUOTE_LENGTH]}'"}
        for index, cell in cells.items()
    ]
