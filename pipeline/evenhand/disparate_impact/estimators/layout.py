"""The fitted column roles and labels, which encode a DataFrame as a `FeatureMatrix`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.core.repair.cells import Cell
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.group_cells import LABEL_SEPARATOR
from evenhand.core.repair.row_hashing import HashArray
from evenhand.core.segments import FloatArray, IntArray
from evenhand.disparate_impact.estimators.arguments import (
    convert_to_list,
    validate_column_roles,
    validate_integer,
)
from evenhand.disparate_impact.estimators.columns import (
    GroupingColumn,
    format_labels,
    is_numeric_column,
    read_numbers,
    resolve_column,
)
from evenhand.disparate_impact.estimators.row_keys import hash_ids, hash_rows
from evenhand.errors import DataError
from evenhand.ingestion.labels import EncodedColumn, fold_case, join_columns, normalize_text


@dataclass(frozen=True)
class LabelIndex:
    """Fitted labels in code order. Lookup ignores case and surrounding whitespace."""

    names: Sequence[str]

    @cached_property
    def _code_by_name(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(fold_case(self.names).to_pylist())}

    def get_codes(self, encoded: EncodedColumn) -> IntArray:
        """Return the fitted code of each row of `encoded`, or -1 for a missing or unseen label."""
        codes = [self._code_by_name.get(name, -1) for name in fold_case(encoded.labels).to_pylist()]
        return np.array([*codes, -1])[encoded.codes]


@dataclass(frozen=True)
class FeatureEncoder:
    """Converts one feature column to float64. `categories` is None for a numeric feature."""

    column: Hashable
    categories: LabelIndex | None

    @property
    def kind(self) -> str:
        return "numeric" if self.categories is None else "categorical"

    def encode_values(self, frame: pd.DataFrame) -> FloatArray:
        """Return numbers or category codes, with NaN for a missing value or an unseen category."""
        column = frame[self.column]
        if self.categories is None:
            return read_numbers(column)
        return _convert_to_floats(self.categories.get_codes(EncodedColumn.from_series(column)))

    def decode_categories(
        self, column: pd.Series, original_codes: FloatArray, repaired_codes: FloatArray
    ) -> pd.Series:
        """Return `column` in its own dtype, with new labels in the rows whose code changed."""
        assert self.categories is not None
        is_changed = (original_codes != repaired_codes) & ~np.isnan(repaired_codes)
        if len(imputed := np.flatnonzero(is_changed & np.isnan(original_codes))):
            # An unseen category is encoded like a missing value, but must pass through.
            is_changed[imputed] = EncodedColumn.from_series(column.iloc[imputed]).codes < 0
        changed = np.flatnonzero(is_changed)
        if not len(changed):
            return column
        codes, label_indices = np.unique(
            repaired_codes[changed].astype(np.intp), return_inverse=True
        )
        texts = normalize_text([self.categories.names[code] for code in codes.tolist()])
        present_rows = changed[~np.isnan(original_codes[changed])]
        if not len(present_rows):
            present_rows = np.flatnonzero(~np.isnan(original_codes))
        sample_value = next(iter(column.iloc[present_rows[:1]].tolist()), _get_sample_value(column))
        try:
            labels = texts.cast(pa.scalar(sample_value).type).to_pylist()
        except pa.ArrowException:  # The column has mixed types.
            labels, column = texts.to_pylist(), column.astype(object)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.add_categories(pd.Index(labels).difference(column.cat.categories))
        source_indices = np.arange(len(column))
        source_indices[changed] = len(column) + label_indices
        extended = pd.concat([column, pd.Series(labels, dtype=column.dtype)], ignore_index=True)
        return extended.take(source_indices).set_axis(column.index)


@dataclass(frozen=True)
class ColumnLayout:
    """The role of each column and the labels seen in fitting. `columns` lists all fitted ones."""

    columns: Sequence[Hashable]
    protected: Sequence[GroupingColumn]
    within: Sequence[GroupingColumn]
    id_column: Hashable | None
    features: Sequence[FeatureEncoder]
    groups: LabelIndex
    strata: LabelIndex
    seed: int

    @classmethod
    def fit_encode(
        cls,
        frame: pd.DataFrame,
        protected: Any,
        features: Any,
        *,
        categorical: Any = None,
        within: Any = None,
        id_column: Any = None,
        seed: int = 0,
        allow_unknown: bool = False,
    ) -> tuple[ColumnLayout, FeatureMatrix]:
        """Resolve the column arguments, fit the labels and encode `frame`, reading it once.

        With `allow_unknown`, a row without a group or a stratum gets the group code -1.
        """

        def parse_attributes(value: Any, parameter: str) -> list[GroupingColumn]:
            items = convert_to_list(value)
            return [GroupingColumn.from_argument(frame, item, parameter) for item in items]

        def resolve_columns(value: Any, parameter: str) -> list[Hashable]:
            return [resolve_column(frame, key, parameter) for key in convert_to_list(value)]

        group_attributes = parse_attributes(protected, "protected")
        stratum_attributes = parse_attributes(within, "within")
        feature_columns = resolve_columns(features, "features")
        categorical_columns = resolve_columns(categorical, "categorical")
        id_column = None if id_column is None else resolve_column(frame, id_column, "id")
        validate_column_roles(
            _get_columns(group_attributes),
            _get_columns(stratum_attributes),
            feature_columns,
            categorical_columns,
            id_column,
        )
        validate_integer("seed", seed, 0)
        if not len(frame):
            raise DataError("The data has no rows.")
        encoders, feature_values = [], []
        for column in feature_columns:
            if column in categorical_columns or not is_numeric_column(frame[column]):
                encoded = EncodedColumn.from_series(frame[column])
                encoders.append(FeatureEncoder(column, LabelIndex(encoded.labels.to_pylist())))
                feature_values.append(_convert_to_floats(encoded.codes))
            else:
                encoders.append(FeatureEncoder(column, None))
                feature_values.append(read_numbers(frame[column]))
        groups = encode_joint_labels(frame, group_attributes, allow_unknown)
        strata = encode_joint_labels(frame, stratum_attributes, allow_unknown)
        layout = cls(
            columns=list(frame),
            protected=group_attributes,
            within=stratum_attributes,
            id_column=id_column,
            features=encoders,
            groups=LabelIndex(groups.labels.to_pylist()),
            strata=LabelIndex(strata.labels.to_pylist()),
            seed=int(seed),
        )
        return layout, layout._build_matrix(frame, feature_values, groups.codes, strata.codes)

    @property
    def dropped_columns(self) -> list[Hashable]:
        """The protected and id columns, which must not reach a downstream model."""
        return _get_columns(self.protected) + ([] if self.id_column is None else [self.id_column])

    @property
    def required_columns(self) -> list[Hashable]:
        return [*self.dropped_columns, *_get_columns([*self.within, *self.features])]

    def encode_rows(self, frame: pd.DataFrame, allow_unknown: bool = False) -> FeatureMatrix:
        """Encode `frame` with the fitted codes.

        A missing or unseen group or stratum raises `DataError`, or with `allow_unknown` gives the
        row the group code -1.
        """
        for column in self.required_columns:
            if column not in frame.columns:
                raise DataError(f"The data lacks column {column!r}, which the repair requires.")
        return self._build_matrix(
            frame,
            [feature.encode_values(frame) for feature in self.features],
            _encode_fitted_labels(frame, self.protected, self.groups, "Group", allow_unknown),
            _encode_fitted_labels(frame, self.within, self.strata, "Stratum", allow_unknown),
        )

    def format_cell(self, cell: Cell) -> str:
        stratum, group = cell
        group_name = self.groups.names[group]
        return f"{group_name} in {self.strata.names[stratum]}" if self.within else group_name

    def validate_group_sizes(self, matrix: FeatureMatrix, min_group_size: int) -> None:
        """Raise `DataError` unless a stratum has two groups of at least `min_group_size` rows."""
        validate_integer("min_group_size", min_group_size, 1)
        if matrix.cells.count_in_stratum(matrix.cell_sizes >= min_group_size).max(initial=0) < 2:
            raise DataError(
                f"No two groups{' in one stratum' if self.within else ''} have at least "
                f"min_group_size={min_group_size} rows: "
                f"{format_labels(_get_columns(self.protected))} "
                f"defines {len(self.groups.names):,} group(s) in {len(matrix.group_codes):,} "
                "sample(s). Check `protected`, bin a numeric column with `at_most`, or lower "
                "`min_group_size`."
            )

    def _build_matrix(
        self,
        frame: pd.DataFrame,
        feature_values: list[FloatArray],
        group_codes: IntArray,
        stratum_codes: IntArray,
    ) -> FeatureMatrix:
        def compute_row_keys() -> HashArray:
            if self.id_column is not None:
                return hash_ids(frame[self.id_column], self.seed)
            present_columns = [column for column in self.columns if column in frame.columns]
            return hash_rows(frame, present_columns, self.seed)

        is_categorical = [feature.categories is not None for feature in self.features]
        return FeatureMatrix(
            feature_values,
            is_categorical,
            np.where(stratum_codes < 0, -1, group_codes),
            np.maximum(stratum_codes, 0),
            compute_row_keys,
        )


def encode_joint_labels(
    frame: pd.DataFrame, attributes: Sequence[GroupingColumn], allow_missing: bool = False
) -> EncodedColumn:
    """Encode each row's combination of `attributes`. Without attributes, the label is "all"."""
    if not attributes:
        return EncodedColumn(np.zeros(len(frame), dtype=np.intp), normalize_text(["all"]))
    columns = [attribute.encode_labels(frame, allow_missing) for attribute in attributes]
    return join_columns(columns, LABEL_SEPARATOR)


def _encode_fitted_labels(
    frame: pd.DataFrame,
    attributes: Sequence[GroupingColumn],
    fitted_labels: LabelIndex,
    label_kind: str,
    allow_unknown: bool,
) -> IntArray:
    """Return each row's code in `fitted_labels`, or -1 if `allow_unknown` and it has none."""
    if not attributes or not len(frame):
        return np.zeros(len(frame), dtype=np.intp)
    encoded = encode_joint_labels(frame, attributes, allow_unknown)
    codes = fitted_labels.get_codes(encoded)
    if not allow_unknown and (is_unseen := codes < 0).any():
        raise DataError(
            f"{label_kind} {encoded.labels[encoded.codes[is_unseen][0]].as_py()!r} of "
            f"{format_labels(_get_columns(attributes))} was not in the training data, which had "
            f"{format_labels(fitted_labels.names)}. "
            "Correct the label, refit on data that contains it, or set "
            "on_unknown_group='passthrough' to leave such rows unrepaired."
        )
    return codes


def _get_sample_value(column: pd.Series) -> Any:
    """Return a value of the type that the dtype of `column` stores, for a column without values."""
    dtype = column.cat.categories.dtype if column.dtype == "category" else column.dtype
    return {"f": 0.0, "i": 0, "u": 0, "b": False}.get(dtype.kind, "")


def _get_columns(items: Sequence[GroupingColumn | FeatureEncoder]) -> list[Hashable]:
    return [item.column for item in items]


def _convert_to_floats(codes: IntArray) -> FloatArray:
    """Return `codes` as float64, with NaN for -1."""
    return np.where(codes < 0, np.nan, codes)
