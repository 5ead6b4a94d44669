"""Finds labels that differ only in trailing punctuation, and so may be one label mistyped."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.segments import IntArray
from evenhand.ingestion.labels import EncodedColumn, fold_case
from evenhand.validation.exclusions import ValidationResult

# Without + - # * and the apostrophe, which distinguish labels such as C, C++ and C#.
_TRAILING_CHARACTERS = ".,;:!?…。、 "
_MAX_LISTED_PAIRS = 10


def _find_first_with_stem(labels: pa.Array) -> IntArray:
    """Return, for each label, the index of the first that is equal without trailing punctuation."""
    stems = pc.utf8_rtrim(labels, _TRAILING_CHARACTERS)
    if stems.equals(labels):
        return np.arange(len(labels))
    stems = fold_case(stems)
    return np.asarray(pc.index_in(stems, stems), dtype=np.intp)


def select_near_duplicates(encoded: EncodedColumn) -> EncodedColumn | None:
    """Return `encoded` with only the labels that have a near duplicate, or None if none has."""
    first_indices = _find_first_with_stem(encoded.labels)
    indices = np.flatnonzero(np.bincount(first_indices)[first_indices] > 1)
    return encoded.select_labels(indices) if len(indices) else None


def reject_near_duplicate_labels(
    encoded: EncodedColumn, column: str, check: str, result: ValidationResult
) -> None:
    """Block the run if two labels of the included rows are equal without trailing punctuation."""
    result.check_labels(partial(_report_near_duplicates, column, check), encoded)


def _report_near_duplicates(
    column: str, check: str, encoded: EncodedColumn, result: ValidationResult
) -> None:
    labels = encoded.labels.take(np.unique(encoded.codes[encoded.codes >= 0]))
    first_indices = _find_first_with_stem(labels)
    duplicates = np.flatnonzero(first_indices != np.arange(len(labels)))
    if not len(duplicates):
        return
    pairs = "; ".join(
        f"{labels[first_indices[index]].as_py()!r} and {labels[index].as_py()!r}"
        for index in duplicates[:_MAX_LISTED_PAIRS]
    )
    omitted_count = len(duplicates) - _MAX_LISTED_PAIRS
    result.record_input_error(
        check,
        "two labels differ only in trailing punctuation",
        "Give them one spelling, or set `on_invalid: set_aside` if they are different labels.",
        f"{column} has labels that differ only in trailing punctuation: {pairs}"
        + (f"; and {omitted_count:,} more" if omitted_count > 0 else ""),
        waivable=True,
    )
