"""Parses the currency and pay basis columns, and finds mixtures that the config leaves out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.normalization import PERIODS
from evenhand.core.segments import FloatArray, IntArray
from evenhand.ingestion.labels import EncodedColumn, fold_case
from evenhand.ingestion.screening import ScreenedColumn
from evenhand.pay.config import AdjustmentConfig
from evenhand.pay.config.units import CURRENCY_BY_SYMBOL, UNITS_BY_TOPIC
from evenhand.pay.validation.numbers import CHECK
from evenhand.validation.exclusions import ColumnReader, ValidationResult, unite_sets
from evenhand.validation.validator import SchemaValidator

# A column holds units if at least this fraction of its filled cells name one.
_MIN_UNIT_FRACTION = 0.9
_MAX_LISTED_LABELS = 10
_MIXTURE_MESSAGES = {
    "currency": (
        "several currencies",
        "Name it as `columns.currency`, and set `currency` and `exchange_rates`. If the pay is "
        "already in one currency, list the column under `columns.attributes`.",
    ),
    "pay_basis": (
        "several pay bases",
        "Name it as `columns.pay_basis`. If the pay is already for one period, list the column "
        "under `columns.attributes`.",
    ),
}


class _UnitCounts(NamedTuple):
    """The included rows of one batch of a column."""

    labels: pa.Array  # those that name a unit
    counts: IntArray  # of each of `labels`
    filled_count: int


@dataclass(frozen=True)
class Units:
    """The units of each row's pay in the export. A scalar applies to every row."""

    basis: IntArray | int  # an index into `PERIODS`, or -1 where the cell is absent or invalid
    exchange_rate: FloatArray | float
    row_currencies: EncodedColumn | None
    currency: str | None  # of the results


def reject_undeclared_mixtures(
    read_column: ColumnReader,
    unused_columns: Iterable[ScreenedColumn],
    config: AdjustmentConfig,
    result: ValidationResult,
) -> None:
    """Block the run if an unused or filter column names several units among the included rows."""
    filter_columns = [
        ScreenedColumn(topic, column, read_column(column))
        for column in config.include | config.exclude
        if column not in config.columns.attributes
        for topic in config.get_screened_labels()
    ]
    for column in (*unused_columns, *filter_columns):
        encoded = EncodedColumn.from_series(column.labels)
        counts = np.bincount(encoded.codes[result.included] + 1, minlength=len(encoded.labels) + 1)
        is_unit = np.asarray(
            _look_up_labels(encoded.labels, UNITS_BY_TOPIC[column.topic]).is_valid()
        )
        summary = _UnitCounts(
            encoded.labels.filter(is_unit), counts[1:][is_unit], int(counts[1:].sum())
        )
        result.check_input(partial(_reject_mixture, column.topic, column.header), summary)


def _reject_mixture(
    topic: str, header: str, summaries: Sequence[_UnitCounts], result: ValidationResult
) -> None:
    encoded = EncodedColumn.concatenate_rows(
        [EncodedColumn.from_labels(x.labels) for x in summaries]
    )
    counts = np.concatenate([summary.counts for summary in summaries])
    labels = encoded.labels.filter(encoded.find_present_labels(counts > 0))
    if (
        counts.sum() >= _MIN_UNIT_FRACTION * sum(summary.filled_count for summary in summaries)
        and len(_look_up_labels(labels, UNITS_BY_TOPIC[topic]).unique()) > 1
    ):
        subject, remedy = _MIXTURE_MESSAGES[topic]
        listed = ", ".join(map(repr, labels[:_MAX_LISTED_LABELS].to_pylist()))
        result.record_input_error(
            CHECK,
            f"a column that the audit does not convert by holds {subject}",
            remedy,
            f"column {header!r} holds {subject}: {listed}",
        )


def _look_up_labels(labels: pa.Array, unit_by_label: Mapping[str, str]) -> pa.Array:
    """Return the unit of each of `labels`, whatever its case, or null if it names none."""
    indices = pc.index_in(fold_case(labels), fold_case(list(unit_by_label)))
    return pa.array(list(unit_by_label.values()), pa.large_string()).take(indices)


def parse_pay_bases(labels: pa.Array, config: AdjustmentConfig) -> IntArray:
    """Return the index in `PERIODS` of each of `labels`, or -1."""
    listed = {label: period for period, entries in config.pay_bases.items() for label in entries}
    periods = pc.coalesce(
        _look_up_labels(labels, listed), _look_up_labels(labels, UNITS_BY_TOPIC["pay_basis"])
    )
    indices = pc.index_in(periods, pa.array(PERIODS, pa.large_string()))
    return np.asarray(indices.fill_null(-1), dtype=np.intp)


def parse_currencies(labels: pa.Array) -> pa.Array:
    """Return the upper-case code of each of `labels`, or null if it is not a code or a symbol."""
    codes = pc.utf8_upper(pc.coalesce(_look_up_labels(labels, CURRENCY_BY_SYMBOL), labels))
    return pc.if_else(pc.match_substring_regex(codes, "^[A-Z]{3}$"), codes, None)


def read_units(
    read_column: ColumnReader, config: AdjustmentConfig, validator: SchemaValidator
) -> Units:
    columns = config.columns
    basis: IntArray | int = PERIODS.index(config.pay_period)
    if columns.pay_basis:
        encoded = EncodedColumn.from_series(read_column(columns.pay_basis))
        validator.validate_labels("pay_basis", columns.pay_basis, encoded)
        basis = np.append(parse_pay_bases(encoded.labels, config), -1)[encoded.codes]
    if not columns.currency:
        return Units(basis, 1.0, None, config.currency)

    encoded = EncodedColumn.from_series(read_column(columns.currency))
    validator.validate_labels("currency", columns.currency, encoded)
    encoded = encoded.rename_labels(parse_currencies(encoded.labels))
    is_present = encoded.find_present_labels(validator.result.included)
    codes: set[str] = set(encoded.labels.filter(is_present).to_pylist())
    currency = config.currency or validator.result.resolve_fact("currency", _find_sole_code, codes)
    rates = config.exchange_rates | ({currency: 1.0} if currency else {})
    validator.result.check_input(_reject_missing_rates, codes - rates.keys())
    label_rates = np.array([rates.get(code, np.nan) for code in encoded.labels.to_pylist()])
    return Units(basis, np.append(label_rates, np.nan)[encoded.codes], encoded, currency)


def _find_sole_code(summaries: Sequence[set[str]]) -> str | None:
    codes = unite_sets(summaries)
    return codes.pop() if len(codes) == 1 else None


def _reject_missing_rates(summaries: Sequence[set[str]], result: ValidationResult) -> None:
    if codes := sorted(unite_sets(summaries)):
        result.record_input_error(
            CHECK,
            "a currency has no exchange rate",
            "Set `currency` to that of the results, and give the units of it for one unit of each "
            "other currency, as in `exchange_rates: {SEK: 0.089}`.",
            f"`exchange_rates` has no rate for {', '.join(codes)}",
        )
