"""Text normalisation, and dictionary encoding so that each distinct label is processed once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.segments import BoolArray, IntArray, get_segment_starts
from evenhand.core.threads import map_on_threads

MISSING_VALUE_TOKENS = ("", "null", "n/a", "-", "–")
# In a label column these are missing values. In a numeric column they are invalid.
SPREADSHEET_ERRORS = (
    "#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!", "#spill!", "#calc!",
)  # fmt: skip
_WHITESPACE_PATTERN = r"[\s\v\x{85}\pZ]+"
# Control and format characters, except white space and the joiners that some scripts spell with.
_INVISIBLE_PATTERN = r"[^\P{Cc}\s\v\x{85}]|[^\P{Cf}\x{200c}\x{200d}]"
# A column of more than two such chunks is encoded on threads. An audit's batches are not longer.
_CHUNK_ROWS = 125_000


def normalize_text(values: pd.Series | pd.Index | Sequence[str]) -> pa.Array:
    """Convert `values` to strings, trimmed of whitespace and in Unicode form NFC.

    Saved repairs depend on the hashes of ids in this form, so it must not change.
    """
    if isinstance(values, pd.Series | pd.Index) and not _is_string_or_integer_dtype(values.dtype):
        values = values.astype(object).map(_format_label, na_action="ignore").astype("str")
    texts = pa.array(values, from_pandas=True)
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    texts = pc.utf8_trim_whitespace(texts.cast(pa.large_string()))
    return texts if pc.all(pc.string_is_ascii(texts)).as_py() else pc.utf8_normalize(texts, "NFC")


def normalize_labels(values: pa.Array | pd.Series | pd.Index | Sequence[str]) -> pa.Array:
    """Return `values` in form NFKC, without control characters, and with single inner spaces.

    An Arrow array must be a result of `normalize_text`.
    """
    texts = values if isinstance(values, pa.Array) else normalize_text(values)
    if _is_plain_ascii(texts):
        return texts
    texts = pc.utf8_normalize(pc.replace_substring_regex(texts, _INVISIBLE_PATTERN, ""), "NFKC")
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _WHITESPACE_PATTERN, " "))


def _is_plain_ascii(texts: pa.Array) -> bool:
    """Return whether the data buffer of `texts` is printable ASCII without consecutive spaces."""
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    is_space = data == ord(" ")
    return (
        not ((data < ord(" ")) | (data > ord("~"))).any()
        and not (is_space[1:] & is_space[:-1]).any()
    )


def _is_string_or_integer_dtype(dtype: object) -> bool:
    return isinstance(dtype, pd.StringDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "iu")


def _format_label(value: object) -> str:
    """Format 1131.0 as "1131": pandas casts integer codes to float if any value is missing."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def fold_case(texts: pa.Array | Sequence[str]) -> pa.Array:
    """Return the keys by which labels are compared: `texts`, normalised and in lower case."""
    return pc.utf8_lower(normalize_labels(texts))


def is_missing(
    texts: pa.Array, tokens: Sequence[str] = MISSING_VALUE_TOKENS + SPREADSHEET_ERRORS
) -> BoolArray:
    """Return a mask of the normalised `texts` that are null or, ignoring case, in `tokens`."""
    is_token = pc.is_in(pc.utf8_lower(texts), pa.array(tokens, pa.large_string()))
    return np.asarray(pc.or_(is_token, texts.is_null()))


@dataclass(frozen=True)
class EncodedColumn:
    """A dictionary-encoded column. The order of `labels` is independent of the row order."""

    codes: IntArray  # (row_count,) indices into `labels`; -1 for a missing value
    labels: pa.Array  # (label_count,)

    @classmethod
    def from_series(cls, column: pd.Series) -> EncodedColumn:
        return (
            cls._from_chunks(column) if len(column) > 2 * _CHUNK_ROWS else cls._from_values(column)
        )

    @classmethod
    def _from_values(cls, column: pd.Series) -> EncodedColumn:
        codes, unique_values = pd.factorize(column)
        labels = normalize_labels(unique_values)
        return cls(codes, labels).rename_labels(pc.if_else(is_missing(labels), None, labels))

    @classmethod
    def _from_chunks(cls, column: pd.Series) -> EncodedColumn:
        """Factorize chunks of `column` on threads, and then the chunks' unique values."""
        codes = np.empty(len(column), dtype=np.intp)
        chunks = [slice(x, x + _CHUNK_ROWS) for x in range(0, len(column), _CHUNK_ROWS)]

        def factorize_chunk(chunk: slice) -> pd.Series:
            codes[chunk], unique_values = pd.factorize(column.iloc[chunk])
            return pd.Series(unique_values, dtype=column.dtype)

        parts = map_on_threads(factorize_chunk, chunks)
        merged = cls._from_values(pd.concat(parts))
        mappings = np.split(merged.codes, np.cumsum([len(part) for part in parts[:-1]]))
        for chunk, mapping in zip(chunks, mappings, strict=True):
            codes[chunk] = np.append(mapping, -1).take(codes[chunk])
        return cls(codes, merged.labels)

    @classmethod
    def concatenate_rows(cls, columns: Sequence[EncodedColumn]) -> EncodedColumn:
        """Return the rows of `columns`, each of which is a result of `rename_labels`, in turn."""
        if len(columns) == 1:
            return columns[0]
        offsets = get_segment_starts(np.array([len(column.labels) for column in columns]))
        codes = [
            np.where(column.codes < 0, -1, column.codes + offset)
            for column, offset in zip(columns, offsets, strict=True)
        ]
        labels = pa.concat_arrays([column.labels for column in columns])
        return cls(np.concatenate(codes), labels).rename_labels(labels)

    @classmethod
    def from_labels(cls, labels: pa.Array) -> EncodedColumn:
        """Return a column with one row for each of `labels`."""
        return cls(np.arange(len(labels)), labels)

    def take_rows(self, rows: IntArray | BoolArray) -> EncodedColumn:
        return EncodedColumn(self.codes[rows], self.labels)

    def find_distinct_rows(self, row_mask: BoolArray) -> EncodedColumn:
        """Return a column with one row for each code, -1 too, that occurs in `row_mask`."""
        codes = np.append(np.arange(len(self.labels)), -1)
        return EncodedColumn(codes[self._find_present_codes(row_mask)], self.labels)

    def rename_labels(self, new_labels: pa.Array) -> EncodedColumn:
        """Replace `labels[i]` with `new_labels[i]`, where null means missing.

        The resulting labels are sorted, and those that differ only in case are merged.
        """
        folded_labels = pc.utf8_lower(new_labels)
        sort_keys = pa.table({"folded": folded_labels, "exact": new_labels})
        sort_order = np.asarray(
            pc.sort_indices(sort_keys, [("folded", "ascending"), ("exact", "ascending")])
        )[: len(new_labels) - new_labels.null_count]
        merged_codes = np.asarray(
            folded_labels.take(sort_order).dictionary_encode().indices, dtype=np.intp
        )
        code_mapping = np.full(len(new_labels) + 1, -1)
        code_mapping[sort_order] = merged_codes
        first_indices = sort_order[np.flatnonzero(np.diff(merged_codes, prepend=-1))]
        return EncodedColumn(code_mapping[self.codes], new_labels.take(first_indices))

    def select_labels(self, label_indices: IntArray) -> EncodedColumn:
        """Keep the labels at `label_indices`, in that order. Other rows become missing."""
        code_mapping = np.full(len(self.labels) + 1, -1)
        code_mapping[label_indices] = np.arange(len(label_indices))
        return EncodedColumn(code_mapping[self.codes], self.labels.take(label_indices))

    def drop_absent_labels(self) -> EncodedColumn:
        """Keep only the labels that some row has."""
        return self.select_labels(np.flatnonzero(self._is_code_present[:-1]))

    def to_arrow(self) -> pa.Array:
        codes = pa.array(self.codes.clip(0).astype(np.int32), mask=self.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, self.labels)

    def find_present_labels(self, row_mask: BoolArray) -> BoolArray:
        """Return a mask of the labels that occur in the rows selected by `row_mask`."""
        return self._find_present_codes(row_mask)[:-1]

    def _find_present_codes(self, row_mask: BoolArray) -> BoolArray:
        return (self if row_mask.all() else self.take_rows(row_mask))._is_code_present.copy()

    @cached_property
    def _is_code_present(self) -> BoolArray:
        """One entry for each label, and a last one for -1."""
        is_present: BoolArray = np.zeros(len(self.labels) + 1, dtype=bool)
        is_present[self.codes] = True
        return is_present

    def match_rows(self, labels: Sequence[str]) -> BoolArray:
        """Return a mask of the rows whose label is in `labels`, ignoring case.

        Any missing-value token in `labels` matches every missing value.
        """
        return self.broadcast_to_rows(
            self.match_labels(labels), bool(is_missing(normalize_labels(labels)).any())
        )

    def broadcast_to_rows(self, label_mask: BoolArray, absent: bool = False) -> BoolArray:
        """Expand `label_mask` to a row mask, with the value `absent` for missing values."""
        row_mask: BoolArray = np.append(label_mask, absent)[self.codes]
        return row_mask

    def match_labels(self, labels: Iterable[str]) -> BoolArray:
        """Return a mask of the column's labels that are in `labels`, ignoring case."""
        return np.asarray(pc.is_in(self._folded_labels, _fold_listed_labels(*labels)))

    @cached_property
    def _folded_labels(self) -> pa.Array:
        return fold_case(self.labels)


@lru_cache(maxsize=256)
def _fold_listed_labels(*labels: str) -> pa.Array:
    return fold_case(labels)


def merge_labels(label_arrays: Sequence[pa.Array]) -> pa.Array:
    """Return the labels of a column, given those of each of its batches."""
    return EncodedColumn.concatenate_rows([*map(EncodedColumn.from_labels, label_arrays)]).labels


def join_columns(columns: Sequence[EncodedColumn], separator: str) -> EncodedColumn:
    """Join the labels of `columns` row by row. A row is missing if any of its values is."""
    joined, *remaining_columns = columns
    for column in remaining_columns:
        label_count = len(column.labels)
        is_present = (joined.codes >= 0) & (column.codes >= 0)
        codes = np.full(len(is_present), -1)
        codes[is_present], pair_codes = pd.factorize(
            (joined.codes * label_count + column.codes)[is_present], sort=True
        )
        left_labels = joined.labels
        if joined is columns[0]:
            left_labels = _quote_labels(left_labels, separator)
        labels = pc.binary_join_element_wise(
            left_labels.take(pair_codes // label_count),
            _quote_labels(column.labels, separator).take(pair_codes % label_count),
            _to_string_scalar(separator),
        )
        joined = EncodedColumn(codes, labels)
    return joined


def _to_string_scalar(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _quote_labels(labels: pa.Array, separator: str) -> pa.Array:
    """Quote the `labels` that contain `separator`, so ("a / b", "c") and ("a", "b / c") differ."""
    quote = _to_string_scalar('"')
    quoted_labels = pc.binary_join_element_wise(quote, labels, quote, _to_string_scalar(""))
    return pc.if_else(pc.match_substring(labels, separator), quoted_labels, labels)
