"""Seeded 64-bit keys for the rows of a DataFrame. They determine every random choice."""

from collections.abc import Hashable, Sequence
from threading import Lock
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.repair.feature_matrix import map_columns
from evenhand.core.repair.interpolation import iterate_blocks
from evenhand.core.repair.row_hashing import HashArray, count_previous_occurrences, hash_splitmix64
from evenhand.core.segments import FloatArray, IntArray
from evenhand.disparate_impact.estimators.columns import format_first_row
from evenhand.errors import DataError
from evenhand.ingestion.labels import normalize_text

# pandas hashes Python strings, of which a block of rows creates this many at most.
_TEXT_BLOCK_SIZE = 1 << 18
_MAX_INTEGER_DIGITS = 18


def hash_ids(ids: pd.Series, seed: int) -> HashArray:
    """Return one key per id. A missing id raises `DataError`."""
    if (is_missing := np.asarray(ids.isna())).any():
        raise DataError(
            f"Column {ids.name!r} has a missing id in {format_first_row(ids, is_missing)}. "
            "Give every row an id."
        )
    return _apply_seed(_hash_column(ids), seed)


def hash_rows(frame: pd.DataFrame, columns: Sequence[Hashable], seed: int) -> HashArray:
    """Return one key per row, from its values in `columns` and its index among its duplicates."""
    keys, lock = np.zeros(len(frame), dtype=np.uint64), Lock()

    def add_hashes(item: tuple[Hashable, pd.Series]) -> None:
        hashes = hash_splitmix64(_hash_column(item[1]), crc32(str(item[0]).encode()))
        with lock:
            np.add(keys, hashes, out=keys)

    map_columns(add_hashes, [(column, frame[column]) for column in columns], len(frame))
    sorted_keys = np.sort(keys)
    if len(repeated_keys := sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]]):
        rows = np.flatnonzero(pd.Index(keys, copy=False).isin(repeated_keys))
        codes, distinct_keys = pd.factorize(keys[rows])
        keys[rows] += count_previous_occurrences(codes, len(distinct_keys)).astype(np.uint64)
    return _apply_seed(keys, seed)


def _apply_seed(keys: HashArray, seed: int) -> HashArray:
    return hash_splitmix64(hash_splitmix64(keys, 0), seed)


def _hash_column(column: pd.Series) -> HashArray:
    """Hash 7, 7.0 and "7" equally, because the inferred dtype depends on the rest of the batch."""
    if column.dtype.kind in "iu" and not column.hasnans:
        return np.asarray(column).astype(np.uint64)
    if column.dtype.kind in "iuf":
        return _hash_numbers(column.to_numpy(np.float64, na_value=np.nan))
    hashes = np.empty(len(column), dtype=np.uint64)
    for block in iterate_blocks(len(column), _TEXT_BLOCK_SIZE):
        hashes[block] = _hash_texts(normalize_text(column.iloc[block].astype("str")))
    return hashes


def _hash_texts(texts: pa.Array) -> HashArray:
    """Hash integers and decimals as numbers, null as NaN, and other texts with pandas."""
    is_short = pc.less_equal(pc.binary_length(texts), _MAX_INTEGER_DIGITS)
    if pc.all(pc.and_(pc.ascii_is_decimal(texts), is_short), skip_nulls=False).as_py():
        return np.asarray(texts.cast("uint64"))
    encoded = texts.dictionary_encode()
    texts = encoded.dictionary
    hashes = pd.util.hash_array(texts.to_numpy(zero_copy_only=False), categorize=False)
    is_decimal = pc.match_substring_regex(texts, r"^-?\d+\.\d+$")
    decimals = np.asarray(texts.filter(is_decimal).cast("float64"))
    hashes[np.asarray(is_decimal)] = _hash_numbers(decimals)
    is_integer = pc.match_substring_regex(texts, rf"^-?\d{{1,{_MAX_INTEGER_DIGITS}}}$")
    integers = np.asarray(texts.filter(is_integer).cast("int64"))
    hashes[np.asarray(is_integer)] = integers.view(np.uint64)
    # A missing value has the code -1, which selects the appended hash of NaN.
    hash_by_code: HashArray = np.append(hashes, _hash_numbers(np.array([np.nan])))
    codes: IntArray = np.asarray(encoded.indices.fill_null(-1))
    return hash_by_code[codes]


def _hash_numbers(values: FloatArray) -> HashArray:
    """Map an integral value to that integer, and any other to its bits, with one canonical NaN."""
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    if (is_integral := integers == values).all():
        return integers.view(np.uint64)
    bits = np.where(np.isnan(values), np.nan, values).view(np.int64)
    return np.where(is_integral, integers, bits).view(np.uint64)
