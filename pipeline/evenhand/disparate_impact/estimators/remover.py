"""The repair as a scikit-learn transformer."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.fitted_repair import TiePolicy
from evenhand.core.repair.methods import RepairMethod, fit_feature_repair
from evenhand.core.repair.numeric import RepairPath
from evenhand.disparate_impact.estimators.arguments import convert_to_frame
from evenhand.disparate_impact.estimators.columns import format_labels
from evenhand.disparate_impact.estimators.layout import ColumnLayout
from evenhand.disparate_impact.estimators.serialization import read_repair, write_repair
from evenhand.errors import DataError, SettingsError

# Warnings are attributed to the first stack frame outside these directories.
_WARNING_SKIP_PREFIXES = (str(Path(__file__).parents[2]), str(Path(sklearn.__file__).parent))


class UnrepairedWarning(UserWarning):
    """Some values are unchanged, because no repair was fitted for their group."""


class DisparateImpactRemover(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Equalise each feature's distribution across groups, or the features' joint distribution.

    Columns are specified by label or by position. The output omits the `protected` and `id`
    columns. Other columns that are not `features` pass through unchanged.

    Parameters
    ----------
    protected : The columns that define the groups. `{"column": "age", "at_most": 25}` bins numbers.
    features : The columns to repair.
    level : From 0 (no change) to 1 (full repair). Changing it does not require a refit.
    id : A column that identifies a row. It makes a row's result independent of its batch.
    within : The columns that define strata, which are repaired separately.
    categorical : Numeric features to treat as categorical. Non-numeric features always are.
    method : "marginal" repairs each feature separately, and preserves the order within groups.
        "joint" also removes what the features and their missing values reveal together.
    on_unknown_group : "error" rejects a row whose group or stratum is missing or was not seen in
        `fit`. "passthrough" returns it unrepaired, and issues `UnrepairedWarning`.
    path : For `level` < 1, "mixture" maps a group to a mixture of its own and the target
        distribution, and "geometric" interpolates between each value and its full repair.
    ties : "spread" breaks ties between equal numbers pseudorandomly; "keep" preserves them.
    min_group_size : A smaller group is not repaired, and does not affect the target distribution.
    seed : The seed of the row hashes, which break ties and reassign categories.

    Attributes
    ----------
    groups_ : The names of the groups seen in `fit`.
    unrepaired_ : Maps the name of each group with unrepaired features to those features.
    """

    def __init__(
        self,
        protected: Any,
        features: Any,
        level: float = 1.0,
        id: Any = None,
        *,
        within: Any = None,
        categorical: Any = None,
        method: RepairMethod = "marginal",
        on_unknown_group: Literal["error", "passthrough"] = "error",
        path: RepairPath = "mixture",
        ties: TiePolicy = "spread",
        min_group_size: int = 5,
        seed: int = 0,
    ) -> None:
        self.protected = protected
        self.features = features
        self.level = level
        self.id = id
        self.within = within
        self.categorical = categorical
        self.method = method
        self.on_unknown_group = on_unknown_group
        self.path = path
        self.ties = ties
        self.min_group_size = min_group_size
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit each group's distribution of each feature. `y` is ignored."""
        self.fit_encode(convert_to_frame(X))
        return self

    def transform(self, X: Any) -> Any:
        """Repair the rows of `X`. Return a DataFrame if `X` is one, and otherwise an array."""
        check_is_fitted(self, "repair_")
        self._validate_parameters()
        frame = self._align_columns(convert_to_frame(X), has_labels=isinstance(X, pd.DataFrame))
        matrix = self.layout_.encode_rows(frame, self.on_unknown_group == "passthrough")
        self._report_unrepaired_groups(matrix)
        return self._build_output(X, frame, matrix)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Return `fit(X).transform(X)`, encoding `X` only once."""
        frame = convert_to_frame(X)
        return self._build_output(X, frame, self.fit_encode(frame))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the input column names without the `protected` and `id` columns."""
        check_is_fitted(self, "repair_")
        fitted_names = getattr(self, "feature_names_in_", None)
        names = fitted_names if input_features is None else np.asarray(input_features, dtype=object)
        if names is None:
            names = np.array([f"x{index}" for index in range(self.n_features_in_)], dtype=object)
        # scikit-learn's estimator checks match the beginnings of these two messages.
        if fitted_names is not None and not np.array_equal(fitted_names, names):
            raise SettingsError(
                f"input_features is not equal to feature_names_in_: "
                f"expected {format_labels(fitted_names)}, "
                f"got {input_features!r}."
            )
        if len(names) != self.n_features_in_:
            raise SettingsError(
                f"input_features should have length equal to {self.n_features_in_}, "
                f"got {len(names)}."
            )
        dropped_columns = self.layout_.dropped_columns
        return names[[column not in dropped_columns for column in self.layout_.columns]]

    def save(self, file: str | PathLike[str]) -> None:
        """Write the fitted repair to `file` as arrays and JSON, atomically.

        It contains the training values, so only its owner can read it.
        """
        check_is_fitted(self, "repair_")
        parameters: dict[str, Any] = {
            "level": self.level,
            "path": self.path,
            "min_group_size": self.min_group_size,
        }
        if self.on_unknown_group != "error":
            parameters["on_unknown_group"] = self.on_unknown_group
        write_repair(Path(file), self.layout_, self.repair_, parameters, self.unrepaired_)

    @classmethod
    def load(cls, file: str | PathLike[str]) -> Self:
        """Read a `file` that `save` or an audit wrote. Nothing is unpickled or executed."""
        layout, repair, parameters, unrepaired = read_repair(Path(file))
        remover = cls(**parameters)
        validate_data(remover, pd.DataFrame(columns=layout.columns), skip_check_array=True)
        remover.layout_, remover.repair_ = layout, repair
        remover.groups_, remover.unrepaired_ = list(layout.groups.names), unrepaired
        return remover

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _validate_parameters(self) -> None:
        is_number = pd.api.types.is_float(self.level) or pd.api.types.is_integer(self.level)
        if not (is_number and 0 <= self.level <= 1):
            raise SettingsError(f"`level` must be a number in [0, 1], got {self.level!r}.")
        for name, choices in (
            ("method", ("marginal", "joint")),
            ("on_unknown_group", ("error", "passthrough")),
            ("path", ("mixture", "geometric")),
            ("ties", ("spread", "keep")),
        ):
            if (value := getattr(self, name)) not in choices:
                raise SettingsError(f"`{name}` must be one of {choices}, got {value!r}.")

    def fit_encode(self, frame: pd.DataFrame) -> FeatureMatrix:
        """Set the fitted attributes, and return the encoded `frame`."""
        self._validate_parameters()
        layout, matrix = ColumnLayout.fit_encode(
            frame,
            self.protected,
            self.features,
            categorical=self.categorical,
            within=self.within,
            id_column=self.id,
            seed=self.seed,
            allow_unknown=self.on_unknown_group == "passthrough",
        )
        layout.validate_group_sizes(matrix, self.min_group_size)
        validate_data(self, frame, skip_check_array=True)
        self.layout_, self.groups_ = layout, list(layout.groups.names)
        self.repair_ = fit_feature_repair(matrix, self.method, self.min_group_size, self.ties)
        self.unrepaired_ = self._report_unrepaired_groups(matrix)
        return matrix

    def _report_unrepaired_groups(self, matrix: FeatureMatrix) -> dict[str, list[Any]]:
        """Return the unrepaired features by group, and issue `UnrepairedWarning` if any exist."""
        layout = self.layout_
        unrepaired = {
            layout.format_cell(cell): [layout.features[index].column for index in feature_indices]
            for cell, feature_indices in self.repair_.find_unrepaired_cells(matrix).items()
        }
        if unrepaired:
            warnings.warn(
                f"Not repaired: {format_labels(list(unrepaired))}. "
                "The training data had fewer than "
                f"min_group_size={self.min_group_size} values of the group, or no other group "
                "of that size in its stratum.",
                UnrepairedWarning,
                skip_file_prefixes=_WARNING_SKIP_PREFIXES,
            )
        if unknown_count := np.count_nonzero(matrix.group_codes < 0):
            warnings.warn(
                f"Not repaired: {unknown_count:,} row(s) whose group or stratum is missing or was "
                "not in the training data, because on_unknown_group='passthrough'.",
                UnrepairedWarning,
                skip_file_prefixes=_WARNING_SKIP_PREFIXES,
            )
        return unrepaired

    def _align_columns(self, frame: pd.DataFrame, has_labels: bool) -> pd.DataFrame:
        """Give `frame` the fitted column order or labels.

        If it `has_labels`, its pass-through columns, such as the outcome, may differ from the
        fitted ones.
        """
        fitted_columns = list(self.layout_.columns)
        if has_labels and list(frame.columns) == fitted_columns:
            return frame
        if has_labels and set(frame.columns) == set(fitted_columns):
            return frame[fitted_columns]
        if not has_labels and frame.shape[1] != len(fitted_columns):
            raise DataError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(fitted_columns)} features as input."
            )
        if not has_labels or fitted_columns == list(range(frame.shape[1])):
            return frame.set_axis(fitted_columns, axis="columns")
        output_config = getattr(self, "_sklearn_output_config", {})
        if output_config.get("transform", sklearn.get_config()["transform_output"]) != "default":
            # `set_output` assigns the fitted names to the output, so the columns must match.
            validate_data(self, frame, reset=False, skip_check_array=True)
        return frame

    def _build_output(self, X: Any, frame: pd.DataFrame, matrix: FeatureMatrix) -> Any:
        """Return `frame` with its features repaired, in the container type of `X`."""
        repaired_columns = {}
        if self.level > 0:
            repaired_features = self.repair_.transform(matrix, float(self.level), self.path)
            for encoder, original, repaired in zip(
                self.layout_.features, matrix.features, repaired_features, strict=True
            ):
                repaired_columns[encoder.column] = (
                    repaired
                    if encoder.categories is None
                    else encoder.decode_categories(frame[encoder.column], original, repaired)
                )
        dropped_columns = self.layout_.dropped_columns
        output_columns = {
            column: repaired_columns[column] if column in repaired_columns else frame[column]
            for column in frame.columns
            if column not in dropped_columns
        }
        output = pd.DataFrame(output_columns, index=frame.index.copy(), copy=False)
        return output if isinstance(X, pd.DataFrame) else output.to_numpy(copy=True)
