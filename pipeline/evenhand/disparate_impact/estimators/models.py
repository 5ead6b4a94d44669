"""The classifiers that certification, the baselines and the audits train."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.segments import BoolArray, FloatArray, IntArray

type Rows = IntArray | slice

# newton-cholesky converges in few iterations, but each is quadratic in the number of columns.
MAX_CHOLESKY_COLUMNS = 400
MAX_TREE_CATEGORIES = 250
# Created once: library discovery takes the dynamic loader's lock, which is unsafe among threads.
_THREADPOOL_CONTROLLER = ThreadpoolController()


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, so that rounding does not depend on the core count.

    It also skips scikit-learn's checks of inputs, which the encoding has already made.
    """
    with (
        _THREADPOOL_CONTROLLER.limit(limits=1),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        yield


def compute_logistic_scores(
    matrix: FeatureMatrix, train_rows: IntArray, train_labels: BoolArray, test_rows: Rows
) -> FloatArray:
    """Fit a class-balanced logistic regression on `train_rows`; return the log odds of `test_rows`.

    If `train_labels` has only one class, every score is 1 for true or -1 for false.
    """
    if train_labels.all() or not train_labels.any():
        return np.full(len(matrix.group_codes[test_rows]), 1.0 if train_labels.any() else -1.0)
    design = _Design(matrix, train_rows)
    solver = "newton-cholesky" if design.column_count <= MAX_CHOLESKY_COLUMNS else "newton-cg"
    # These are the weights of class_weight="balanced", which would take a fifth of the fit's time.
    classes = _convert_to_classes(train_labels)
    weights = (len(classes) / (2 * np.bincount(classes))).take(classes)
    model = LogisticRegression(solver=solver).fit(design.build_matrix(train_rows), classes, weights)
    return np.asarray(design.build_matrix(test_rows) @ model.coef_[0] + model.intercept_[0])


def fit_class_probabilities(
    matrix: FeatureMatrix, train_rows: IntArray, train_classes: IntArray
) -> Callable[[Rows], FloatArray]:
    """Fit a multinomial regression, which maps rows to probabilities, shape (rows, classes)."""
    design = _Design(matrix, train_rows)
    model = LogisticRegression(solver="newton-cg").fit(
        design.build_matrix(train_rows), train_classes
    )
    return lambda rows: np.asarray(model.predict_proba(design.build_matrix(rows)))


def compute_boosting_scores(
    matrix: FeatureMatrix, train_rows: IntArray, train_labels: BoolArray, test_rows: IntArray
) -> FloatArray:
    """Fit gradient-boosted trees on `train_rows`, and return the log odds of `test_rows`.

    Unlike the logistic regression, they capture nonlinear effects and interactions.
    """
    rows = np.concatenate([train_rows, test_rows])
    columns: list[Any] = []
    for values, is_categorical in zip(matrix.features, matrix.is_categorical, strict=True):
        if is_categorical:
            codes = _convert_to_codes(values[rows])
            frequency_ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
            columns.append(np.minimum(frequency_ranks[codes], MAX_TREE_CATEGORIES))
        elif np.isnan(values[train_rows]).all():
            columns.append(np.zeros(len(rows)))
        else:
            columns.append(values[rows])
    design = np.column_stack(columns).astype(np.float64)
    minority_size, majority_size = np.sort(np.bincount(train_labels))
    model = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=50,
        # Small trees train faster, and generalise better from a small sample.
        max_leaf_nodes=int(np.clip(np.sqrt(minority_size) / 2, 4, 31)),
        min_samples_leaf=int(np.clip(minority_size // 5, 2, 20)),
        l2_regularization=1.0,
        categorical_features=list(matrix.is_categorical),
        # Weights of 1 would give the same trees, more slowly.
        class_weight="balanced" if minority_size < majority_size else None,
        early_stopping=False,
        random_state=0,
    )
    model.fit(design[: len(train_rows)], _convert_to_classes(train_labels))
    return np.asarray(model.decision_function(design[len(train_rows) :]))


def _convert_to_classes(labels: BoolArray) -> IntArray:
    """Return `labels` as integers, because scikit-learn encodes booleans in a Python loop."""
    return labels.astype(np.intp)


def _convert_to_codes(values: FloatArray) -> IntArray:
    """Return integer category codes from 1, with 0 for a missing value."""
    return np.fmax(values + 1, 0).astype(np.intp)


class _Design:
    """One-hot categories, numbers standardised on `train_rows`, and missing-value indicators."""

    def __init__(self, matrix: FeatureMatrix, train_rows: IntArray) -> None:
        self._categories: list[tuple[FloatArray, int]] = []  # the codes, and their first column
        self._numbers: list[tuple[FloatArray, float, float, bool]] = []
        self._one_hot_width = self._dense_width = 0
        for values, is_categorical in zip(matrix.features, matrix.is_categorical, strict=True):
            if is_categorical:
                self._categories.append((values, self._one_hot_width))
                self._one_hot_width += int(np.fmax.reduce(values, initial=-1)) + 2
                continue
            present = values.take(train_rows)
            if has_missing := bool((is_missing := np.isnan(present)).any()):
                present = present[~is_missing]
            has_variance = len(present) and present.min() < present.max()
            mean, scale = (present.mean(), present.std()) if has_variance else (0.0, 0.0)
            self._numbers.append((values, mean, scale or np.inf, has_missing))
            self._dense_width += 1 + has_missing
        self.column_count = self._one_hot_width + self._dense_width

    def build_matrix(self, rows: Rows) -> Any:
        """Return a CSR array if any feature is categorical, and otherwise a dense array."""
        columns: list[Any] = []
        for values, mean, scale, has_missing in self._numbers:
            column = (values[rows] - mean) / scale
            column[is_missing := np.isnan(column)] = 0
            columns += [column, is_missing] if has_missing else [column]
        if not self._categories:
            return np.array(columns).T
        indices = [_convert_to_codes(values[rows]) + start for values, start in self._categories]
        row_count = len(indices[0])
        entries = np.column_stack([*[np.ones(row_count)] * len(indices), *columns])
        indices += [
            np.full(row_count, index) for index in range(self._one_hot_width, self.column_count)
        ]
        row_offsets = np.arange(row_count + 1) * len(indices)
        return sparse.csr_array(
            (entries.ravel(), np.column_stack(indices).ravel(), row_offsets),
            (row_count, self.column_count),
        )
