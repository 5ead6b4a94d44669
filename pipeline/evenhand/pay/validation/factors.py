"""Parses the factors as numbers, categories or years since a date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.segments import FloatArray, IntArray
from evenhand.core.statistics.decomposition import Factors
from evenhand.ingestion.dates import compute_years_since, match_full_dates
from evenhand.ingestion.labels import EncodedColumn, merge_labels
from evenhand.ingestion.numbers import has_numeric_majority
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.validation.numbers import CHECK
from evenhand.validation.checks import encode_numbers
from evenhand.validation.exclusions import ColumnReader
from evenhand.validation.numbers import parse_column, read_number_column
from evenhand.validation.validator import SchemaValidator

MAX_FACTOR_LEVELS = 1000
# An untyped factor of whole numbers is categorical up to this number of distinct values.
MAX_CODE_COUNT = 12


@dataclass(frozen=True)
class FactorDescription:
    """How a configured factor was read. Runs store these fields."""

    column: str
    type: Literal["number", "category", "years_since"]
    levels: tuple[str, ...] = ()  # of a category, by level index; match them ignoring case
    has_numeric_levels: bool = False  # if so, parse a cell as a number, and compare with `levels`


@dataclass(frozen=True)
class _TextLevels:
    """The labels of a text factor in the whole input, and their values if they are dates."""

    labels: pa.Array
    years: pa.Array | None = None  # infinite for a label that is not a date
    is_ambiguous: bool = False


def read_factors(
    read_column: ColumnReader,
    config: AdjustmentConfig,
    validator: SchemaValidator,
    snapshot_date: date,
) -> tuple[Factors, tuple[FactorDescription, ...]]:
    """Read each factor as its `type`, or as the type of most of its cells if it has none.

    The descriptions are in the order of `Factors`: the numeric factors first.
    """
    result = validator.result
    numeric: list[FloatArray] = []
    categorical: list[IntArray] = []
    descriptions, level_counts = [], []
    for factor in config.columns.factors:
        column = factor.column
        if (numbers := _read_if_numeric(read_column, column, factor.type, validator)) is not None:
            levels = None
            if factor.type is None:
                summary = _sample_distinct_numbers(numbers)
                levels = result.resolve_fact(f"codes of {column}", _find_whole_levels, summary)
            if levels is None:
                numeric.append(numbers)
                descriptions.append(FactorDescription(column, "number"))
            else:
                codes = np.searchsorted(levels, numbers)
                categorical.append(np.where(np.isnan(numbers), -1, codes))
                level_counts.append(len(levels))
                labels = tuple(str(int(level)) for level in levels)
                descriptions.append(FactorDescription(column, "category", labels, True))
            continue
        encoded = EncodedColumn.from_series(result.mask_excluded_rows(read_column(column)))
        decide = partial(_decide_text_levels, factor.type, snapshot_date)
        text_levels = result.resolve_fact(f"levels of {column}", decide, encoded.labels)
        codes = _find_level_indices(encoded, text_levels.labels)
        if text_levels.years is None:
            categorical.append(codes)
            level_counts.append(len(text_levels.labels))
            labels = tuple(text_levels.labels.to_pylist())
            descriptions.append(FactorDescription(column, "category", labels))
        else:
            numeric.append(_read_years_since(codes, text_levels, column, validator))
            descriptions.append(FactorDescription(column, "years_since"))
    if sum(level_counts) > MAX_FACTOR_LEVELS:
        result.record_input_error(
            CHECK,
            f"the text factors have more than {MAX_FACTOR_LEVELS:,} levels in all",
            "Give a date `type: years_since`, or use a coarser column.",
        )
    row_count = len(result.reason)
    factors = Factors(
        np.array(numeric, dtype=np.float64).reshape(len(numeric), row_count).T,
        np.array(categorical, dtype=np.intp).reshape(len(categorical), row_count).T,
        tuple(level_counts),
    )
    return factors, tuple(sorted(descriptions, key=lambda factor: factor.type == "category"))


def _read_if_numeric(
    read_column: ColumnReader, column: str, factor_type: str | None, validator: SchemaValidator
) -> FloatArray | None:
    if factor_type not in ("number", None):
        return None
    result = validator.result
    cells = read_number_column(read_column, column, result)
    if factor_type is None and not result.resolve_fact(
        f"type of {column}", has_numeric_majority, cells.count_numbers()
    ):
        return None
    parsed = parse_column(cells, column, result, percent=True)
    return validator.validate_numbers("factor", column, encode_numbers(parsed))


def _sample_distinct_numbers(numbers: FloatArray) -> FloatArray:
    """Return the distinct finite `numbers`, or just over `MAX_CODE_COUNT` of them."""
    finite = numbers[np.isfinite(numbers)]
    # The first rows of a measurement already have too many values, which saves the sort.
    leading = np.unique(finite[: 10 * MAX_CODE_COUNT])
    distinct = leading if len(leading) > MAX_CODE_COUNT else np.unique(finite)
    return distinct[: MAX_CODE_COUNT + 1].copy()


def _find_whole_levels(samples: Sequence[FloatArray]) -> list[float] | None:
    """Return the distinct numbers of `samples`, or None unless they are few and all whole."""
    levels = np.unique(np.concatenate(samples))
    is_code = 0 < len(levels) <= MAX_CODE_COUNT and (levels == np.floor(levels)).all()
    return list(map(float, levels)) if is_code else None


def _decide_text_levels(
    factor_type: str | None, snapshot_date: date, label_arrays: Sequence[pa.Array]
) -> _TextLevels:
    labels = merge_labels(label_arrays)
    if factor_type == "years_since" or (
        factor_type is None and 2 * np.count_nonzero(match_full_dates(labels)) > len(labels)
    ):
        elapsed = compute_years_since(labels, snapshot_date)
        years = np.where(np.isnan(elapsed.values), np.inf, elapsed.values)
        return _TextLevels(labels, pa.array(years), elapsed.is_ambiguous)
    # One level above the limit blocks the run.
    return _TextLevels(labels.take(np.arange(min(len(labels), MAX_FACTOR_LEVELS + 1))))


def _find_level_indices(encoded: EncodedColumn, levels: pa.Array) -> IntArray:
    """Return each row's index in `levels`, ignoring case, or -1."""
    if encoded.labels.equals(levels):
        return encoded.codes
    indices = pc.index_in(pc.utf8_lower(encoded.labels), pc.utf8_lower(levels)).fill_null(-1)
    mapping: IntArray = np.append(np.asarray(indices, dtype=np.intp), -1)
    return mapping[encoded.codes]


def _read_years_since(
    codes: IntArray, levels: _TextLevels, column: str, validator: SchemaValidator
) -> FloatArray:
    if levels.is_ambiguous:
        validator.result.record_input_error(
            CHECK,
            f"the dates in {column} fit both day/month/year and month/day/year",
            "Write them as year-month-day, such as 2026-03-31.",
        )
    # The schema takes infinity for a cell that is not a date, and NaN for an absent one.
    years = np.append(np.asarray(levels.years), np.nan)
    return validator.validate_numbers("date", column, years[codes])
