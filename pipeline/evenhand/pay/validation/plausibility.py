"""Finds pay that is orders of magnitude from the rest, as an hourly rate among salaries is."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pandera.pandas as pandera

from evenhand.core.segments import FloatArray, IntArray
from evenhand.pay.validation.numbers import CHECK
from evenhand.validation.checks import Violation, build_column, build_range_check, build_schema
from evenhand.validation.exclusions import MAX_MISSING_ROW_FRACTION, ValidationResult
from evenhand.validation.validator import SchemaValidator

# Pay is suspect beyond this factor from the 90th percentile. Public payrolls with one pay basis
# have at most 0.15% of their rows below that limit.
SUSPECT_RATIO = 100
# A few rows above `SUSPECT_RATIO` may be executives, so the limit for setting them aside is higher.
IMPLAUSIBLY_HIGH_RATIO = 1000
MAX_SUSPECT_FRACTION = 0.01
# A small payroll may have up to this number of suspect rows, one for each ten rows.
_MAX_SUSPECT_COUNT_IF_SMALL = 3
_QUANTILE = 0.9
# The bits of a positive float that remain after this shift order it in bins up to 6% wide.
_BIN_SHIFT = 48

_ROLE = "pay_ratio"
_MIXTURE_KIND = (
    "the pay seems to mix pay bases or currencies: it is under a hundredth of the 90th "
    "percentile, or over a hundred times it"
)
_REMEDY = (
    "If these rows are hourly or in another currency, name the column that says so as "
    "`columns.pay_basis` or `columns.currency`. Otherwise correct them, or use `exclude`."
)


def _build_ratio_column(column: str) -> pandera.Column:
    """Declare the ratio of full-time pay to its 90th percentile. One check applies to a run."""
    low = 1 / SUSPECT_RATIO
    few_kind = "the pay is implausible beside the rest of the payroll"
    waivable_remedy = f"{_REMEDY} `on_invalid: set_aside` goes on without them."
    return build_column(
        _ROLE,
        column,
        CHECK,
        build_range_check(few_kind, _REMEDY, low, IMPLAUSIBLY_HIGH_RATIO, Violation.OUT_OF_SCOPE),
        build_range_check(_MIXTURE_KIND, waivable_remedy, low, SUSPECT_RATIO, Violation.INVALID),
        build_range_check(_MIXTURE_KIND, _REMEDY, low, SUSPECT_RATIO, Violation.BLOCKING),
    )


def validate_pay_magnitudes(pay: FloatArray, column: str, validator: SchemaValidator) -> None:
    """Set aside a few implausible entries of the full-time `pay`, or block the run for many."""
    result, is_kept = validator.result, validator.result.kept
    kept_pay = pay[is_kept]
    extremes = kept_pay.min(initial=np.inf), kept_pay.max(initial=-np.inf)
    if not result.resolve_fact("pay range", _has_suspect_range, extremes):
        return
    ratio = np.where(is_kept, pay / _resolve_quantile(kept_pay, result), np.nan)
    suspect_count = int(np.count_nonzero((ratio < 1 / SUSPECT_RATIO) | (ratio > SUSPECT_RATIO)))
    violation = result.resolve_fact("suspect pay", _grade_suspects, (suspect_count, len(kept_pay)))
    # Most payrolls return above, so this schema is built only here.
    schema = build_schema("pay_magnitudes", [_build_ratio_column(column)])
    validator = SchemaValidator(schema, validator.result)
    validator.validate_values(_ROLE, column, pd.Series(ratio, copy=False), only=violation)


def _has_suspect_range(extremes: Sequence[tuple[float, float]]) -> bool:
    minima, maxima = np.array(extremes).T
    return bool(minima.min() * SUSPECT_RATIO < maxima.max())


def _resolve_quantile(pay: FloatArray, result: ValidationResult) -> float:
    """Return the exact `_QUANTILE` of the positive `pay` of every batch, by radix selection."""
    bins = pay.view(np.intp) >> _BIN_SHIFT
    quantile_bin = result.resolve_fact("pay bin", _select_quantile, np.unique_counts(bins))
    # The values outside that bin matter only by their number.
    clipped = np.select([bins < quantile_bin, bins > quantile_bin], [0.0, np.inf], pay)
    name = f"pay quantile in bin {quantile_bin}"
    # Only a guess, or a decision from some of the batches, can lie outside the bin and give 0.
    return result.resolve_fact(name, _select_quantile, np.unique_counts(clipped)) or 1.0


def _select_quantile(value_counts: Sequence[tuple[FloatArray | IntArray, IntArray]]) -> float:
    """Return the least value at or below which lies `_QUANTILE` of the counts, if finite, or 0."""
    values, counts = map(np.concatenate, zip(*value_counts, strict=True))
    order = np.argsort(values)
    index = np.cumsum(counts[order]).searchsorted(math.ceil(counts.sum() * _QUANTILE))
    return float(np.nan_to_num(values[order[index]], posinf=0)) if len(values) else 0.0


def _grade_suspects(counts: Sequence[tuple[int, int]]) -> Violation:
    suspect_count, row_count = map(sum, zip(*counts, strict=True))
    small_payroll_limit = min(_MAX_SUSPECT_COUNT_IF_SMALL, max(row_count // 10, 1))
    if suspect_count <= max(MAX_SUSPECT_FRACTION * row_count, small_payroll_limit):
        return Violation.OUT_OF_SCOPE
    if suspect_count <= MAX_MISSING_ROW_FRACTION * row_count:
        return Violation.INVALID
    return Violation.BLOCKING
