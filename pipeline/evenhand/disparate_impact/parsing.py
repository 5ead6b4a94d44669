"""Parses one batch of the input of a selection or repair audit, and accounts for every row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.core.segments import BoolArray, FloatArray
from evenhand.disparate_impact.config import (
    ImpactAuditConfig,
    RepairAuditConfig,
    SelectionAuditConfig,
)
from evenhand.disparate_impact.groups import find_unknown_rows
from evenhand.disparate_impact.input_schema import build_applicant_schema
from evenhand.ingestion.numbers import NumberColumn, has_numeric_majority
from evenhand.validation.checks import encode_numbers
from evenhand.validation.exclusions import ColumnReader, ValidationResult
from evenhand.validation.ids import parse_text, read_ids
from evenhand.validation.numbers import parse_column, read_number_column
from evenhand.validation.validator import SchemaValidator


@dataclass(frozen=True)
class ParsedApplicants:
    columns: dict[str, pd.Series | FloatArray]  # by name, without the outcome and the truth
    is_candidate: BoolArray  # audited, or set aside only for lack of a group


def parse_applicants(
    read_column: ColumnReader, result: ValidationResult, config: ImpactAuditConfig
) -> ParsedApplicants:
    """Parse the columns that `config` names, and record each row's problems in `result`."""
    result.apply_filters(read_column)
    parser = _ColumnParser(read_column, config, result)
    parser.parse_decision_columns()
    is_candidate = result.kept
    parser.parse_protected_columns()
    names = [name for name in config.get_used_columns() if name in parser.columns]
    return ParsedApplicants({name: parser.columns[name] for name in names}, is_candidate)


class _ColumnParser:
    """Parses input columns into `columns`, and runs the checks of the schema on each."""

    def __init__(
        self, read_column: ColumnReader, config: ImpactAuditConfig, result: ValidationResult
    ) -> None:
        self.read_column, self.config, self.result = read_column, config, result
        self.validator = SchemaValidator(build_applicant_schema(config), result)
        self.columns: dict[str, pd.Series | FloatArray] = {}

    def parse_decision_columns(self) -> None:
        """Parse every column that determines whether a row is a candidate."""
        config, read_column = self.config, self.read_column
        if config.id:
            ids = read_ids(read_column, config.id, self.validator)
            self.columns[config.id] = self._fill_absent_ids(ids)
        for column in config.within:
            self.columns[column] = self._parse_labels(column)
        if isinstance(config, SelectionAuditConfig) and config.score:
            cells = read_number_column(read_column, config.score, self.result)
            self.columns[config.score] = self._parse_numbers(config.score, cells)
        if isinstance(config, RepairAuditConfig):
            for column in config.features:
                self.columns[column] = self._parse_feature(column, config)
        if config.outcome:
            self._parse_labels(config.outcome.column)

    def parse_protected_columns(self) -> None:
        """Parse the protected columns, and set aside the rows that have no group.

        A repair needs every column. A selection audit needs any one, and accepts empty cells.
        """
        is_repair = isinstance(self.config, RepairAuditConfig)
        unknown_by_column = {}
        for attribute in self.config.protected:
            column, raw_values = attribute.column, self.read_column(attribute.column)
            labels = self._parse_labels(column) if is_repair else parse_text(raw_values)
            unknown_by_column[column] = find_unknown_rows(labels, self.config.ignore_groups)
            self.columns[column] = labels
            if attribute.at_most:
                known = self.result.mask_excluded_rows(raw_values.mask(unknown_by_column[column]))
                self.columns[column] = self._parse_numbers(column, NumberColumn(known))
        is_wholly_unknown = np.all(list(unknown_by_column.values()), axis=0)
        for column, is_unknown in unknown_by_column.items():
            lacks_group = self.result.kept & (is_unknown if is_repair else is_wholly_unknown)
            self.validator.validate_values("group", column, pd.Series(~lacks_group))

    def _parse_labels(self, column: str) -> pd.Series:
        labels = parse_text(self.read_column(column))
        self.validator.validate_values("label", column, labels)
        return labels

    def _parse_feature(self, column: str, config: RepairAuditConfig) -> pd.Series | FloatArray:
        if column not in config.categorical:
            cells = read_number_column(self.read_column, column, self.result)
            if column in config.get_rule_weights() or self.result.resolve_fact(
                f"type of {column}", has_numeric_majority, cells.count_numbers()
            ):
                return self._parse_numbers(column, cells)
        return parse_text(self.read_column(column))

    def _parse_numbers(self, column: str, cells: NumberColumn) -> FloatArray:
        """Return the numbers, with NaN wherever a check fails."""
        parsed = parse_column(cells, column, self.result, percent=True)
        numbers = self.validator.validate_numbers("number", column, encode_numbers(parsed))
        is_plain = (np.abs(parsed.values) > 0) & ~parsed.percent  # A zero fits either notation.
        plain_lead = int(np.count_nonzero(is_plain) - np.count_nonzero(parsed.percent))
        is_mostly_plain = self.result.resolve_fact(f"notation of {column}", _has_lead, plain_lead)
        is_minority = parsed.percent if is_mostly_plain else is_plain
        has_notation = self.validator.validate_values("notation", column, pd.Series(~is_minority))
        return np.where(has_notation, numbers, np.nan)

    def _fill_absent_ids(self, ids: pd.Series) -> pd.Series:
        """Use the row number where there is no id: row hashing needs a key for every row."""
        rows = np.flatnonzero(ids.isna())
        ids.iloc[rows] = [f"row {index + 1}" for index in self.result.get_input_rows(rows)]
        return ids


def _has_lead(leads: Sequence[int]) -> bool:
    return sum(leads) > 0
