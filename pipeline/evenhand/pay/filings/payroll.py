"""The rows that a filing covers, with validated access to their cells and their people."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
import pandera.pandas as pandera

from evenhand.core.normalization import HOUR, PERIODS, Assignments
from evenhand.core.segments import BoolArray, FloatArray, IntArray, divide_safely
from evenhand.core.statutory import WEEKS_PER_PERIOD
from evenhand.execution.raw_records import RawRecords
from evenhand.ingestion.dates import DAYS_PER_YEAR, compute_years_since
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.headers import normalize_header
from evenhand.ingestion.labels import EncodedColumn, normalize_text
from evenhand.ingestion.numbers import parse_numbers
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.filings.interface import SEXES
from evenhand.pay.validation.amounts import SourceAmounts, normalize_amounts, read_source_amounts
from evenhand.pay.validation.groups import (
    assign_groups_to_columns,
    join_groups,
    read_group_columns,
    validate_groups,
)
from evenhand.pay.validation.numbers import CHECK
from evenhand.pay.validation.schema import MAX_AMOUNT, build_pay_schema
from evenhand.pay.validation.working_time import get_share_columns
from evenhand.validation.checks import (
    Violation,
    build_check,
    build_column,
    build_number_check,
    build_range_check,
    build_schema,
    encode_numbers,
)
from evenhand.validation.exclusions import ValidationResult
from evenhand.validation.ids import parse_text
from evenhand.validation.validator import SchemaValidator

_REMEDY = "Correct it, or set `on_invalid: set_aside` to leave the person out of the filing."
# A year or a date has at least four digits in a row, or three groups of digits and letters.
_DATE_PATTERN = r"^\d{4}|^\w+[ ./-]+\w+[ ./,-]+\d"


@dataclass(frozen=True)
class Staff:
    """Every input row in its own units, including those that the audit sets aside."""

    is_included: BoolArray  # passes the filters, and is a woman or a man
    is_female: BoolArray
    is_counted: BoolArray  # the row's person counts in the audit's own indicators
    entities: EncodedColumn | None
    person: IntArray  # a code for each id and sex in each entity
    amounts: SourceAmounts

    @classmethod
    def read(cls, raw_records: RawRecords, is_counted: BoolArray, config: PayAuditConfig) -> Self:
        """Parse the audit's own columns. Their findings are discarded: the audit reports them."""
        read_column, columns = raw_records.read_column, config.columns
        result = ValidationResult(raw_records.row_count, config)
        result.apply_filters(read_column)
        group_columns = read_group_columns(read_column, config, result)
        groups_by_column = assign_groups_to_columns(group_columns, config, result)
        validator = SchemaValidator(build_pay_schema(config, groups_by_column), result)
        groups = join_groups(validate_groups(group_columns, groups_by_column, config, validator))
        amounts = read_source_amounts(read_column, config, validator)
        is_female = groups.match_rows(SEXES[:1])
        is_included = result.included & groups.match_rows(SEXES)
        entities = (
            EncodedColumn.from_series(read_column(columns.entity)) if columns.entity else None
        )
        person = np.arange(raw_records.row_count)
        if columns.id:
            id_codes, ids = pd.factorize(parse_text(read_column(columns.id)).where(is_included))
            keys = 2 * np.where(id_codes < 0, len(ids) + person, id_codes) + is_female
            if entities:
                keys = keys * (len(entities.labels) + 1) + entities.codes
            person = pd.factorize(keys)[0]
        if config.duplicate_ids == "combine" and not get_share_columns(config):
            working_time = replace(amounts.working_time, fte=1 / np.bincount(person)[person])
            amounts = replace(amounts, working_time=working_time)
        return cls(is_included, is_female, is_counted, entities, person, amounts)


class FilingPayroll:
    """One filing's view of `staff`. Methods return one entry for each row, unless `by_person`.

    A cell that fails a check blocks the run, or under `on_invalid: set_aside` removes its person
    from this filing alone.
    """

    def __init__(
        self,
        staff: Staff,
        row_mask: BoolArray,
        raw_records: RawRecords,
        snapshot_date: date,
        config: PayAuditConfig,
    ) -> None:
        self.config = config
        self._staff, self._amounts, self._snapshot_date = staff, staff.amounts, snapshot_date
        self._read_column = raw_records.read_column
        self._result = ValidationResult(len(row_mask), config)
        self._result.included &= row_mask
        self._basis: IntArray = np.broadcast_to(staff.amounts.units.basis, row_mask.shape)

    @property
    def has_plausible_pay(self) -> BoolArray:
        """False where the audit rejects the row although it has basic pay."""
        return self._staff.is_counted | ~(self._amounts.value > 0)

    def iter_findings(self) -> Iterator[Finding]:
        for finding in self._result.findings:
            if finding.severity == "set_aside":  # the row stays in the audit
                remedy = "The person is left out of the filing. Correct it."
                yield replace(finding, severity="warning", remedy=remedy)
            else:
                yield finding

    def warn_of_input(self, kind: str, remedy: str) -> None:
        self._result.findings.append(Finding(CHECK, "warning", kind, remedy))

    def warn_of_rows(self, row_mask: BoolArray, column: str, kind: str, remedy: str) -> None:
        row_mask = row_mask & self._result.kept
        self._result.record_violation(row_mask, CHECK, Violation.WARNING, kind, remedy, column)

    def leave_out_rows(self, row_mask: BoolArray, column: str, kind: str, remedy: str) -> None:
        self.warn_of_rows(row_mask, column, kind, remedy)
        self._result.included &= ~row_mask

    def is_basic_pay(self, column: str) -> bool:
        """Whether `column` is `columns.value` or `columns.hourly_rate`, which are read as one."""
        names = filter(None, [self.config.columns.value, self.config.columns.hourly_rate])
        return normalize_header(column) in map(normalize_header, names)

    def read_amount(self, column: str, subject: str) -> FloatArray:
        """Return the amounts in the audit's currency, with 0 for an absent cell."""
        amounts = self._validate_column(
            column,
            self._parse_numbers(column),
            build_number_check(f"{subject} is not an amount", _REMEDY, MAX_AMOUNT),
            build_range_check(f"{subject} is negative", _REMEDY, minimum=0),
        )
        return self._convert_currency(amounts)

    def read_weekly_pay(
        self, column: str, subject: str, hours: FloatArray, weeks_by_period: Mapping[str, float]
    ) -> FloatArray:
        """Return a column of pay as paid for a week of `hours`.

        A column of `columns.variable` has the period that it has there. Any other has the row's.
        """
        config, amounts, basis = self.config, self._amounts, self._basis
        variable_periods = {normalize_header(x.column): x.period for x in config.columns.variable}
        if self.is_basic_pay(column):
            pay = self._convert_currency(amounts.value)
            if config.value_is_full_time:
                fraction = amounts.working_time.compute_paid_fraction(amounts.full_time_hours)
                pay = pay * np.where(basis == HOUR, 1.0, fraction)
        else:
            pay = self.read_amount(column, subject)
            if (key := normalize_header(column)) in variable_periods:
                period = variable_periods[key] or config.pay_period
                basis = np.full(len(basis), PERIODS.index(period))
            else:
                check = build_range_check(
                    f"{subject} beside an hourly rate is read as hourly, and exceeds that rate",
                    "List the column under `columns.variable`, with its `period`.",
                    maximum=1,
                )
                ratio = divide_safely(pay, self._convert_currency(amounts.value))
                self._validate_column(column, np.where(basis == HOUR, ratio, 0), check)
        return np.where(basis == HOUR, pay * hours, pay / _look_up_weeks(weeks_by_period, basis))

    def read_code(self, column: str, subject: str, max_code: int) -> FloatArray:
        check = build_check(
            Violation.INVALID,
            f"{subject} must be a code from 1 to {max_code}",
            _REMEDY,
            lambda codes: np.isin(codes, np.arange(1, max_code + 1)),
        )
        return self._validate_column(column, self._parse_numbers(column), check)

    def read_years(
        self, column: str, subject: str, minimum: int, maximum: int, by_calendar_year: bool = False
    ) -> FloatArray:
        """Read each cell as a number of years, or as a year or date counted to the snapshot."""
        cells = self._result.mask_excluded_rows(self._read_column(column))
        texts = normalize_text(cells).to_pandas()
        is_date = texts.str.contains(_DATE_PATTERN, na=False).to_numpy(dtype=bool)
        dates = EncodedColumn.from_series(cells.where(is_date))
        years = self._parse_numbers(column, ~is_date)
        if is_date.any():
            elapsed = compute_years_since(dates.labels, self._snapshot_date)
            date_years = elapsed.values
            if elapsed.is_ambiguous:
                kind = f"the dates in {column} fit both day/month/year and month/day/year"
                self._result.record_input_error(CHECK, kind, "Write them as year-month-day.")
            if by_calendar_year:
                days = pd.to_timedelta((date_years * DAYS_PER_YEAR).round(), unit="D")
                start_years = (pd.Timestamp(self._snapshot_date) - days).year
                date_years = self._snapshot_date.year - np.asarray(start_years, dtype=np.float64)
            years = np.where(is_date, np.append(date_years, np.nan)[dates.codes], years)
        check = build_check(
            Violation.INVALID,
            f"{subject} must be from {minimum} to {maximum} years at the snapshot, given as a "
            "number, a year or a date",
            _REMEDY,
            lambda values: values.between(minimum, maximum).to_numpy(),
        )
        return self._validate_column(column, years, check)

    def find_people_with_labels(self, labels_by_column: Mapping[str, Sequence[str]]) -> BoolArray:
        """Return a mask of the rows whose person has one of the labels in any row."""
        matches = np.zeros(len(self._basis), dtype=bool)
        for column, labels in labels_by_column.items():
            column_matches = EncodedColumn.from_series(self._read_column(column)).match_rows(labels)
            matches |= column_matches
            if not column_matches.any():
                kind = f"no row has a listed label in {column}"
                remedy = "If somebody should, list the labels as the file has them."
                self.warn_of_input(kind, remedy)
        return (self.sum_by_person(matches.astype(np.float64)) > 0)[self._staff.person]

    def compute_weekly_hours(
        self, weeks_by_period: Mapping[str, float] = WEEKS_PER_PERIOD
    ) -> FloatArray:
        """Return the weekly hours. `weeks_by_period` converts `paid_hours`."""
        working_time, full_time_hours = self._amounts.working_time, self._amounts.full_time_hours
        period = PERIODS.index(self.config.pay_period)
        if working_time.paid_hours is not None:
            basis = np.where(self._basis == HOUR, period, self._basis)
            scale = _look_up_weeks(WEEKS_PER_PERIOD, basis) / _look_up_weeks(weeks_by_period, basis)
            working_time = replace(working_time, paid_hours=working_time.paid_hours * scale)
        share = working_time.compute_share(full_time_hours, self._basis, period)
        share = np.ones(len(self._basis)) if share is None else share
        if not self.config.depends_on_working_time:
            share = np.nan_to_num(share, nan=1.0)
        return share * full_time_hours

    def compute_total_full_time_pay(self) -> FloatArray:
        amounts = normalize_amounts(self._amounts, self.config)
        total = amounts.value if amounts.variable is None else amounts.value + amounts.variable
        return total if amounts.fte is None else total / amounts.fte

    def sum_by_person(self, values: FloatArray) -> FloatArray:
        weights = np.where(self._result.included, values, 0)
        return np.bincount(self._staff.person, weights).astype(np.float64)

    def average_by_person(
        self, values: FloatArray, weights: FloatArray, row_mask: BoolArray
    ) -> FloatArray:
        """Return the weighted mean over each person's rows in `row_mask`, or NaN without any."""
        totals = self.sum_by_person(np.where(row_mask, values * weights, 0))
        return divide_safely(totals, self.sum_by_person(np.where(row_mask, weights, 0)))

    def find_primary_rows(self, rank_keys: Sequence[FloatArray] = ()) -> IntArray:
        """Return, by person, the included row that is highest in `rank_keys`."""
        keys = [self._result.included.astype(np.float64), *rank_keys]
        assignments = Assignments.from_person_codes(self._staff.person, keys)
        rows: IntArray = assignments.order[np.cumsum(assignments.sizes) - assignments.sizes]
        return rows

    def find_valid_people(self) -> BoolArray:
        """Return, by person, whether they have an included row and none that fails a check."""
        invalid_counts = self.sum_by_person((~self._result.kept).astype(np.float64))
        return (self.sum_by_person(np.ones(len(self._basis))) > 0) & (invalid_counts == 0)

    def _convert_currency(self, amounts: FloatArray) -> FloatArray:
        return np.nan_to_num(amounts * self._amounts.units.exchange_rate)

    def _parse_numbers(self, column: str, row_mask: BoolArray | None = None) -> FloatArray:
        cells = self._read_column(column)
        cells = cells if row_mask is None else cells.where(row_mask)
        cells = self._result.mask_excluded_rows(cells)
        return encode_numbers(parse_numbers(cells, column, self.config.decimal))

    def _validate_column(
        self, column: str, values: FloatArray, *checks: pandera.Check
    ) -> FloatArray:
        schema = build_schema("filing_input", [build_column("filing", column, CHECK, *checks)])
        return SchemaValidator(schema, self._result).validate_numbers("filing", column, values)


def _look_up_weeks(weeks_by_period: Mapping[str, float], basis: IntArray) -> FloatArray:
    """Return the weeks in each row's period, or NaN for an hour and for the absent basis, -1."""
    weeks: FloatArray = np.array([weeks_by_period.get(name, np.nan) for name in PERIODS])[basis]
    return weeks
