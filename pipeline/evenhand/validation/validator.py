"""Runs the checks of a Pandera input schema and records their failures as findings.

`DataFrameSchema.validate` formats every failing cell into a report, which quotes pay and takes
seconds for a million failures, and `PANDERA_VALIDATION_ENABLED` can disable it. This module calls
each `Check` of a column directly, and keeps only the mask in its `check_output`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa

from evenhand.core.segments import BoolArray, FloatArray, IntArray
from evenhand.ingestion.labels import EncodedColumn
from evenhand.validation.checks import Violation, format_column_key
from evenhand.validation.exclusions import ValidationResult


@dataclass(frozen=True)
class SchemaValidator:
    """Validates one column at a time. A row's reason is the first check that it fails."""

    schema: pandera.DataFrameSchema
    result: ValidationResult

    def validate_values(
        self,
        role: str,
        column: str,
        values: pd.Series,
        only: Violation | None = None,
        value_indices: IntArray | None = None,
    ) -> BoolArray:
        """Run the checks on `column` in `role`, and return which `values` pass them all.

        `only` selects the checks of one violation type. `values` has one entry for each row,
        unless `value_indices` gives each row's index into it.
        """
        schema_column = self.schema.columns[format_column_key(role, column)]
        passed_all = np.ones(len(values), dtype=bool)
        for check in schema_column.checks:
            if only not in (None, check.title):
                continue
            passed, failed_rows = _run_check(check, values), None
            if not passed.all():
                passed_all &= passed
                failed_rows = ~passed if value_indices is None else ~passed[value_indices]
            self.result.record_violation(
                failed_rows,
                schema_column.metadata["asset_check"],
                Violation(check.title),
                check.name,
                check.description,
                column,
            )
        return passed_all

    def validate_numbers(self, role: str, column: str, numbers: FloatArray) -> FloatArray:
        """Validate `numbers`, and return them with NaN wherever a check fails."""
        passed = self.validate_values(role, column, pd.Series(numbers, copy=False))
        return numbers if passed.all() else np.where(passed, numbers, np.nan)

    def validate_labels(
        self, role: str, column: str, encoded: EncodedColumn, only: Violation | None = None
    ) -> BoolArray:
        """Validate each distinct label once, and return which of `encoded.labels` pass."""
        labels = encoded.labels
        if encoded.codes.min(initial=0) < 0:  # the code of an absent cell, -1, indexes this null
            labels = pa.concat_arrays([labels, pa.nulls(1, labels.type)])
        values = pd.Series(pd.array(labels, dtype="str"), copy=False)
        passed = self.validate_values(role, column, values, only, encoded.codes)
        return passed[: len(encoded.labels)]


def _run_check(check: pandera.Check, values: pd.Series) -> BoolArray:
    """Return the mask of the `values` that pass `check`, or a scalar True if all do."""
    try:
        passed: BoolArray = np.asarray(check(values).check_output, dtype=bool)
    except Exception as error:
        error_type = type(error).__name__
    else:
        return passed
    # Raised outside the handler: the original message may quote cells, so it must not be chained.
    raise RuntimeError(f"The check {check.name!r} raised {error_type}.")
