"""Parses and validates the entity, category and pool columns, or a code for the last two."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.segments import BoolArray, IntArray
from evenhand.ingestion.labels import EncodedColumn, join_columns
from evenhand.pay.config import AdjustmentConfig, CodePattern
from evenhand.validation.exclusions import ColumnReader
from evenhand.validation.near_duplicates import reject_near_duplicate_labels, select_near_duplicates
from evenhand.validation.validator import SchemaValidator

CHECK = "category_codes"
_POOL_PREFIX_LENGTH = 3
_DEFAULT_BESTA_LENGTH = 4
_SEPARATOR = " / "


@dataclass(frozen=True)
class Categories:
    """The category of each row and the pool of each category. Categories are sorted by pool."""

    row_categories: EncodedColumn
    category_pools: IntArray
    pool_labels: pa.Array | None  # None if the config defines no pools
    row_entities: EncodedColumn | None

    def get_row_pools(self) -> EncodedColumn:
        """Return the pool of each row."""
        category_codes = self.row_categories.codes
        if self.pool_labels is None:
            return EncodedColumn(np.full(len(category_codes), -1), pa.array([], pa.string()))
        return EncodedColumn(np.append(self.category_pools, -1)[category_codes], self.pool_labels)


def get_category_roles(config: AdjustmentConfig) -> dict[str, str]:
    """Map each column that defines the categories to its role: entity, category or pool."""
    columns = config.columns
    roles = {columns.entity: "entity"} if columns.entity else {}
    for column in (*columns.category, *columns.pool):
        roles[column] = "category" if column in columns.category else "pool"
    return roles


def read_categories(
    read_column: ColumnReader, config: AdjustmentConfig, validator: SchemaValidator
) -> Categories:
    """Return the categories and pools. Their names start with the entity, so none spans two.

    `read_column` must give every row of the input, or every distinct one, and not a batch.
    """
    columns, encoded = config.columns, {}
    row_pools = None
    for column, role in get_category_roles(config).items():
        labels = EncodedColumn.from_series(read_column(column))
        is_valid = validator.validate_labels(role, column, labels)
        if config.code and role == "category":
            labels = _convert_codes_to_categories(labels, is_valid, config)
            row_pools = labels.rename_labels(extract_pools(labels.labels, config.code))
        if near_duplicates := select_near_duplicates(labels):
            reject_near_duplicate_labels(near_duplicates, column, CHECK, validator.result)
        encoded[column] = labels
    categories = join_columns(list(encoded.values()), _SEPARATOR)
    entities = encoded[columns.entity] if columns.entity else None
    if row_pools:
        pool_columns = [row_pools]
    else:
        pool_columns = [encoded[column] for column in columns.pool if column != columns.entity]
    if not (pool_columns or columns.pool):
        return Categories(categories, np.arange(len(categories.labels)), None, entities)
    row_pools = join_columns([entities, *pool_columns] if entities else pool_columns, _SEPARATOR)
    pools = EncodedColumn(take_by_category(categories, row_pools.codes), row_pools.labels)
    order = np.argsort(pools.codes, kind="stable")
    used_pools, category_pools = np.unique(pools.codes[order], return_inverse=True)
    return Categories(
        categories.select_labels(order), category_pools, pools.labels.take(used_pools), entities
    )


def take_by_category(categories: EncodedColumn, row_codes: IntArray) -> IntArray:
    """Return each category's entry of `row_codes`, which must be equal within a category."""
    codes = np.zeros(len(categories.labels) + 1, dtype=np.intp)
    codes[categories.codes] = row_codes
    return codes[:-1]


def find_commonest_labels(
    categories: EncodedColumn, labels: EncodedColumn, weights: IntArray | None = None
) -> pa.Array:
    """Return each category's commonest entry of `labels`, the first on a tie, or null.

    Each row counts as many times as its entry of `weights`, or once.
    """
    label_count = max(len(labels.labels), 1)
    rows = (categories.codes >= 0) & (labels.codes >= 0)
    pairs, pair_indices = np.unique(
        categories.codes[rows] * label_count + labels.codes[rows], return_inverse=True
    )
    counts = np.bincount(pair_indices, None if weights is None else weights[rows])
    category, label = np.divmod(pairs[np.argsort(-counts, kind="stable")], label_count)
    labelled_categories, first_indices = np.unique(category, return_index=True)
    codes = np.full(len(categories.labels), -1)
    codes[labelled_categories] = label[first_indices]
    return labels.labels.take(pa.array(codes, mask=codes < 0))


def _convert_codes_to_categories(
    codes: EncodedColumn, is_valid: BoolArray, config: AdjustmentConfig
) -> EncodedColumn:
    """Drop the labels that are not `is_valid`, and truncate BESTA codes to `code_length`."""
    labels = codes.labels
    if config.code == "besta":
        length = config.code_length or _DEFAULT_BESTA_LENGTH
        labels = pc.utf8_slice_codeunits(pc.utf8_upper(labels), 0, length)
    elif is_valid.all():
        return codes
    return codes.rename_labels(pc.if_else(is_valid, labels, None))


def extract_pools(codes: pa.Array, scheme: str | CodePattern) -> pa.Array:
    """Return the pool of each of the distinct `codes`, or null where a pattern captures none."""
    if isinstance(scheme, CodePattern):
        matches = map(re.compile(scheme.pattern).match, codes.to_pylist())
        return pa.array([(match and match["pool"]) or None for match in matches], codes.type)
    return pc.utf8_slice_codeunits(codes, 0, _POOL_PREFIX_LENGTH)
