"""Pseudorandom numbers derived from row keys, so that they do not depend on a row's batch."""

import numpy as np
from numpy.typing import NDArray

from evenhand.core.repair.interpolation import iterate_blocks
from evenhand.core.segments import FloatArray, IntArray, argsort_by_segment, get_segment_offsets

type HashArray = NDArray[np.uint64]

_GOLDEN_GAMMA = 0x9E3779B97F4A7C15


def hash_splitmix64(keys: HashArray, salt: int) -> HashArray:
    """Return output number `salt`, from 0, of SplitMix64 seeded with each of `keys`, shape (n,).

    The generator is from G. L. Steele, D. Lea and C. H. Flood, "Fast Splittable Pseudorandom
    Number Generators", OOPSLA 2014.
    """
    hashes = keys + np.uint64((salt + 1) * _GOLDEN_GAMMA % 2**64)
    for block in map(hashes.__getitem__, iterate_blocks(len(hashes))):
        block ^= block >> np.uint64(30)
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= block >> np.uint64(27)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= block >> np.uint64(31)
    return hashes


def draw_uniform(row_keys: HashArray, salt: int) -> FloatArray:
    """Return one variate in [0, 1) per key: the top 53 bits of its hash with `salt`, over 2⁵³."""
    return (hash_splitmix64(row_keys, salt) >> np.uint64(11)).view(np.int64) * 2.0**-53


def argsort_by_hash(row_keys: HashArray, salt: int, max_count: int | None = None) -> IntArray:
    """Return the permutation that sorts `row_keys` by hash, or its first `max_count` items."""
    hashes = hash_splitmix64(row_keys, salt)
    if max_count is not None and max_count < len(hashes):
        rows = np.flatnonzero(hashes <= np.partition(hashes, max_count)[max_count])
        return rows[argsort_by_hash(row_keys[rows], salt)[:max_count]]
    order = hashes.argsort()
    sorted_hashes = hashes.take(order)
    # The stable sort is four times slower, and differs only if a key is repeated.
    return (
        hashes.argsort(kind="stable") if (sorted_hashes[1:] == sorted_hashes[:-1]).any() else order
    )


def assign_stratified_folds(
    row_keys: HashArray, strata: IntArray, fold_count: int, salt: int
) -> IntArray:
    """Assign each row a fold index in `[0, fold_count)`. All arrays have shape (n,).

    Rows are sorted by `strata` and then by the hash of `row_keys`, and assigned round-robin.
    """
    permutation = argsort_by_hash(row_keys, salt)
    order = permutation[argsort_by_segment(strata[permutation], int(strata.max()) + 1)]
    fold_indices = np.empty(len(row_keys), dtype=np.intp)
    fold_indices[order] = np.arange(len(row_keys)) % fold_count
    return fold_indices


def count_previous_occurrences(codes: IntArray, code_count: int) -> IntArray:
    """Return, for each of `codes` in `[0, code_count)`, the number of equal codes before it."""
    occurrences = np.empty(len(codes), dtype=np.intp)
    occurrences[argsort_by_segment(codes, code_count)] = get_segment_offsets(
        np.bincount(codes, minlength=code_count)
    )
    return occurrences
