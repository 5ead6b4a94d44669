"""Accounts for every input row: it is kept, or set aside with a reason."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.config.base import RowOptions
from evenhand.core.segments import BoolArray, IntArray
from evenhand.ingestion.findings import Finding, Severity
from evenhand.ingestion.labels import EncodedColumn, merge_labels
from evenhand.validation.checks import Violation

# Returns an input column, given its name in the config.
type ColumnReader = Callable[[str], pd.Series]
# Records the findings about a whole input, given one summary for each batch of its rows.
type InputCheck[S] = Callable[[Sequence[S], ValidationResult], None]
# The same, given a column with a row for each label that an included row has.
type LabelCheck = Callable[[EncodedColumn, ValidationResult], None]

CHECK = "rows"
MAX_MISSING_ROW_FRACTION = 0.25
_MAX_LISTED_LABELS = 10


class RowCounts(NamedTuple):
    included: int
    incomplete: int  # with an absent cell
    kept: int


class ValidationResult:
    """The findings about an input, and the state of each of its `row_count` rows.

    Code that depends on other rows through `resolve_fact`, `check_input` and `check_labels` alone
    also runs on the batches of `evenhand.validation.batches`.
    """

    def __init__(self, row_count: int, options: RowOptions) -> None:
        self.options = options
        self.findings: list[Finding] = []
        self.reasons: list[str] = []
        # The index in `reasons` of the first reason that applied to each row, or -1.
        self.reason = np.full(row_count, -1, dtype=np.int16)
        self.included = np.ones(row_count, dtype=bool)  # False where the config excludes the row
        self._has_absent_cell = np.zeros(row_count, dtype=bool)

    @property
    def kept(self) -> BoolArray:
        return self.reason < 0

    @property
    def blocked(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def get_input_rows(self, rows: IntArray) -> IntArray:
        """Return the index in the whole input of each of `rows`."""
        return rows

    def resolve_fact[S, D](self, name: str, decide: Callable[[Sequence[S]], D], summary: S) -> D:
        """Return `decide` of every batch's `summary`. The result must support `==`."""
        return decide([summary])

    def check_input[S](self, check: InputCheck[S], summary: S) -> None:
        """Have `check` record its findings here in their order, from every batch's `summary`."""
        check([summary], self)

    def check_labels(self, check: LabelCheck, encoded: EncodedColumn) -> None:
        summary = encoded.find_distinct_rows(self.included)
        self.check_input(partial(_check_merged_labels, check), summary)

    def apply_filters(self, read_column: ColumnReader) -> None:
        """Apply `include` and `exclude`. Call this first: excluded rows produce no findings."""
        for key, filters in (("include", self.options.include), ("exclude", self.options.exclude)):
            for column, labels in filters.items():
                encoded = EncodedColumn.from_series(read_column(column))
                matches = encoded.match_rows(labels)
                summary = bool(matches.any()), encoded.labels[:_MAX_LISTED_LABELS]
                self.check_input(partial(_check_filter_matches, key, column), summary)
                excluded = ~matches if key == "include" else matches
                self.exclude_rows(excluded, f"left out by `{key}` on {column}")

    def exclude_rows(self, row_mask: BoolArray, reason: str) -> None:
        """Set aside rows that the config excludes, without a finding."""
        self._assign_reason(row_mask & self.included, reason)
        self.included &= ~row_mask

    def mask_excluded_rows(self, values: pd.Series) -> pd.Series:
        """Null the excluded rows, so that format inference and uniqueness checks ignore them."""
        return values if self.included.all() else values.where(self.included)

    def record_violation(
        self,
        row_mask: BoolArray | None,
        check: str,
        violation: Violation,
        kind: str,
        remedy: str,
        column: str,
    ) -> None:
        """Record a finding for the included rows of `row_mask`, and apply `violation` to them.

        `row_mask` is None for a check that every row passes.
        """
        if row_mask is None or not (row_mask := row_mask & self.included).any():
            return
        severity: Severity
        match violation:
            case Violation.BLOCKING:
                severity = "error"
            case Violation.WARNING:
                severity = "warning"
            case Violation.INVALID if self.options.on_invalid == "block":
                severity = "error"
            case _:
                severity = "set_aside"
        rows = self.get_input_rows(np.flatnonzero(row_mask))
        self.findings.append(Finding(check, severity, kind, remedy, column, rows))
        if severity != "warning":
            self._assign_reason(row_mask, kind)
        if violation is Violation.ABSENT:
            self._has_absent_cell |= row_mask

    def record_input_error(
        self,
        check: str,
        kind: str,
        remedy: str,
        detail: str | None = None,
        *,
        remedy_detail: str = "",
        waivable: bool = False,
    ) -> None:
        """Record an error in the input as a whole, which blocks the run.

        With `waivable`, `on_invalid: set_aside` reduces it to a warning.
        """
        is_waived = waivable and self.options.on_invalid == "set_aside"
        severity: Severity = "warning" if is_waived else "error"
        self.findings.append(
            Finding(check, severity, kind, remedy, detail=detail, remedy_detail=remedy_detail)
        )

    def count_rows(self) -> RowCounts:
        masks = (self.included, self._has_absent_cell, self.kept)
        return RowCounts(*(int(np.count_nonzero(mask)) for mask in masks))

    def validate_row_counts(self) -> None:
        """Block the run if too few rows remain. Call this after every row check."""
        included_count, missing_count, kept_count = self.count_rows()
        if missing_count > MAX_MISSING_ROW_FRACTION * included_count:
            self.record_input_error(
                CHECK,
                f"{missing_count:,} of {included_count:,} rows lack an entry, "
                "which is more than a quarter",
                "Check that the audit names the right columns. To go on without these rows, "
                "leave them out with `exclude` or set `on_invalid: set_aside`.",
                waivable=True,
            )
        if not self.blocked and not kept_count:
            self.record_input_error(
                CHECK, "no row is left to audit", "Check the export and the filters."
            )

    def _assign_reason(self, row_mask: BoolArray, reason: str) -> None:
        if row_mask.any():
            if reason not in self.reasons:
                self.reasons.append(reason)
            self.reason[row_mask & self.kept] = self.reasons.index(reason)


def unite_sets[T](summaries: Sequence[set[T]]) -> set[T]:
    return set[T]().union(*summaries)


def _check_merged_labels(
    check: LabelCheck, summaries: Sequence[EncodedColumn], result: ValidationResult
) -> None:
    check(EncodedColumn.concatenate_rows(summaries), result)


def _check_filter_matches(
    key: str, column: str, summaries: Sequence[tuple[bool, pa.Array]], result: ValidationResult
) -> None:
    """Each summary tells whether the filter matches a row, and has the column's first labels."""
    if any(has_match for has_match, _ in summaries):
        return
    labels = merge_labels([labels for _, labels in summaries])[:_MAX_LISTED_LABELS]
    kind = f"`{key}` matches no row"
    result.findings.append(
        Finding(
            CHECK,
            # A snapshot may legitimately have no row to exclude.
            "error" if key == "include" else "warning",
            kind,
            "List the labels as the file has them.",
            detail=f"{kind}: column {column!r} holds {', '.join(map(repr, labels.to_pylist()))}",
        )
    )
