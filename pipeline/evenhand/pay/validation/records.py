"""The entry point of payroll validation, shared by the audit and the Python API."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from evenhand.core.adjustment_policy import round_amount
from evenhand.core.segments import BoolArray, FloatArray
from evenhand.core.statistics.decomposition import Factors
from evenhand.ingestion.labels import EncodedColumn
from evenhand.ingestion.screening import ScreenedColumn
from evenhand.pay.config import AdjustmentConfig, split_limit
from evenhand.pay.validation.amounts import Amounts, normalize_amounts, read_source_amounts
from evenhand.pay.validation.categories import Categories, get_category_roles, read_categories
from evenhand.pay.validation.factors import FactorDescription, read_factors
from evenhand.pay.validation.groups import (
    GroupSummary,
    OrderedGroups,
    assign_groups_to_columns,
    join_groups,
    order_groups,
    read_group_columns,
    validate_groups,
)
from evenhand.pay.validation.numbers import read_numbers
from evenhand.pay.validation.people import encode_people
from evenhand.pay.validation.plausibility import validate_pay_magnitudes
from evenhand.pay.validation.schema import build_pay_schema
from evenhand.pay.validation.units import reject_undeclared_mixtures
from evenhand.validation.exclusions import ColumnReader, ValidationResult
from evenhand.validation.ids import read_ids
from evenhand.validation.validator import SchemaValidator

# Sums of whole numbers up to this one are exact in float64, for 500 million rows.
_TERM_SCALE = 2.0**24


@dataclass(frozen=True)
class ValidatedBatch:
    """Some input rows, parsed. `validation.kept` marks one row for each audited person."""

    validation: ValidationResult
    amounts: Amounts
    groups: EncodedColumn
    group_summary: GroupSummary
    categories: Categories
    ids: pd.Series | None
    factors: Factors | None
    match_on: FloatArray | None  # shape (row_count, len(pairs.on))
    counted: BoolArray  # one row for each person with a valid pay and group
    factor_descriptions: tuple[FactorDescription, ...]

    def sum_payroll_terms(self) -> FloatArray:
        """Return the sums of the whole part of the audited pay, and of two binary fractions.

        The sums are exact, so neither the order of the rows nor the batches can change them.
        """
        remainder, sums = self.amounts.value[self.validation.kept], []
        for exponent in range(3):
            whole = np.floor(remainder)
            sums.append(whole.sum() / _TERM_SCALE**exponent)
            remainder = (remainder - whole) * _TERM_SCALE
        return np.array(sums)

    def take_primary_rows[T: np.ndarray](self, values: T) -> T:
        """Return, for each input row, the entry of `values` at its person's primary row."""
        split = self.amounts.split
        return values if split is None else values[split.primary_rows]


@dataclass(frozen=True)
class ValidatedRecords(ValidatedBatch):
    """Every input row, with `groups` in their final order."""

    group_names: Sequence[str]  # of the groups with kept rows, which come first in `groups`

    def resolve_budget(self, config: AdjustmentConfig) -> float | None:
        return resolve_budget(config, lambda: compute_payroll([self.sum_payroll_terms()]))


def compute_payroll(terms: Sequence[FloatArray]) -> float:
    """Return the audited people's basic pay, given each batch's `sum_payroll_terms`."""
    return float(round_amount(np.sum(terms, axis=0).sum()))


def resolve_budget(config: AdjustmentConfig, get_payroll: Callable[[], float]) -> float | None:
    """Return `limits.budget` as an amount."""
    amount, fraction = split_limit(config.limits.budget)
    if fraction:
        return round(fraction * get_payroll(), 6)
    return None if config.limits.budget is None else amount


def validate_records(
    read_column: ColumnReader,
    row_count: int,
    config: AdjustmentConfig,
    unused_columns: Iterable[ScreenedColumn] = (),
) -> ValidatedRecords:
    """Validate an input as one batch, with `years_since` factors counted to today."""
    result = ValidationResult(row_count, config)
    find_categories = partial(read_categories, read_column, config)
    batch = validate_batch(
        read_column, result, config, unused_columns, date.today(), find_categories
    )
    ordered = validate_totals([batch.group_summary], config, result)
    groups = EncodedColumn(ordered.code_mappings[0][batch.groups.codes], ordered.labels)
    return ValidatedRecords(
        **vars(replace(batch, groups=groups)), group_names=ordered.compared_names
    )


def validate_totals(
    summaries: Sequence[GroupSummary], config: AdjustmentConfig, result: ValidationResult
) -> OrderedGroups:
    """Run the checks that follow those of every batch, on the `result` of the whole input."""
    groups = order_groups(summaries, config, result)
    result.validate_row_counts()
    return groups


def validate_batch(
    read_column: ColumnReader,
    result: ValidationResult,
    config: AdjustmentConfig,
    unused_columns: Iterable[ScreenedColumn],
    snapshot_date: date,
    find_categories: Callable[[SchemaValidator], Categories],
) -> ValidatedBatch:
    """Parse, validate and normalise the columns that `config` names, and report every problem.

    The batch must have every row of each of its ids.
    """
    result.apply_filters(read_column)
    group_columns = read_group_columns(read_column, config, result)
    reject_undeclared_mixtures(read_column, unused_columns, config, result)
    groups_by_column = assign_groups_to_columns(group_columns, config, result)
    validator = SchemaValidator(build_pay_schema(config, groups_by_column), result)

    named_columns = validate_groups(group_columns, groups_by_column, config, validator)
    del group_columns  # frees 8 bytes for each row before the numbers are parsed
    groups = join_groups(named_columns)
    amounts, ids = _read_people(read_column, groups, config, validator)
    if config.method.direction == "up":
        validate_pay_magnitudes(amounts.full_time_pay, config.columns.value, validator)
    counted = result.kept
    categories = find_categories(validator)
    factors = None
    descriptions: tuple[FactorDescription, ...] = ()
    if config.columns.factors:
        factors, descriptions = read_factors(read_column, config, validator, snapshot_date)
    match_columns = [
        read_numbers(read_column, "match", column, validator)
        for column in config.get_match_columns()
    ]
    match_on = np.column_stack(match_columns) if match_columns else None
    return ValidatedBatch(
        result,
        amounts,
        groups,
        GroupSummary.from_rows(groups, named_columns, result.kept, counted),
        categories,
        ids,
        factors,
        match_on,
        counted,
        descriptions,
    )


def _read_people(
    read_column: ColumnReader,
    groups: EncodedColumn,
    config: AdjustmentConfig,
    validator: SchemaValidator,
) -> tuple[Amounts, pd.Series | None]:
    """Return the normalised amounts and the ids. Only each person's primary row stays included."""
    source = read_source_amounts(read_column, config, validator)
    ids = read_ids(read_column, config.columns.id, validator) if config.columns.id else None
    if ids is None or config.duplicate_ids == "block":
        return normalize_amounts(source, config), ids
    lacks_hours = source.find_rates_without_hours(config)
    person = encode_people(ids, groups.codes, lacks_hours, config, validator)
    # Of two equal assignments, the one with the first label is primary, whatever the row order.
    encoded = (EncodedColumn.from_series(read_column(name)) for name in get_category_roles(config))
    tie_breakers = [np.where(column.codes < 0, -len(person), -column.codes) for column in encoded]
    amounts = normalize_amounts(source, config, person, tie_breakers)
    assert amounts.split is not None
    is_secondary = amounts.split.primary_rows != np.arange(len(person))
    validator.result.exclude_rows(is_secondary, "combined with the person's largest assignment")
    return amounts, ids
