"""The regression's design matrix: dense numeric columns, and dummies stored as column indices."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csc_array, csr_array

from evenhand.core.segments import FloatArray, IntArray, sum_by_segment


@dataclass(frozen=True)
class Design:
    """A matrix of shape (rows, columns). A column that neither part mentions is 0."""

    dense_columns: IntArray  # (dense columns,), ascending
    dense: FloatArray  # (dense columns, rows)
    dummies: IntArray  # (entries, rows): the columns at which each row is 1

    @property
    def row_count(self) -> int:
        return int(self.dense.shape[1])

    def append_dummy(self, columns: IntArray | int) -> Design:
        """Return the design with one more entry in each row: 1 at `columns`."""
        entry = np.broadcast_to(columns, self.row_count)
        return replace(self, dummies=np.vstack([self.dummies, entry]))

    def multiply_vector(self, coefficients: FloatArray) -> FloatArray:
        """Return x @ `coefficients` for each row x. Equal rows give bitwise equal results."""
        product = np.zeros(self.row_count)
        for coefficient, values in zip(coefficients[self.dense_columns], self.dense, strict=True):
            product += coefficient * values
        for columns in self.dummies:
            product += coefficients.take(columns)
        return product

    def multiply_rows(self, matrix: FloatArray, matrix_rows: IntArray) -> FloatArray:
        """Return x @ `matrix[i]` for each row x and its entry i of `matrix_rows`."""
        coefficients = matrix[:, self.dense_columns].take(matrix_rows, axis=0)
        product: FloatArray = np.einsum("rc,cr->r", coefficients, self.dense)
        offsets, entries = matrix_rows * matrix.shape[1], matrix.ravel()
        for columns in self.dummies:
            product += entries.take(offsets + columns)
        return product

    def compute_quadratic_form(self, matrix: FloatArray) -> FloatArray:
        """Return x @ `matrix` @ x for each row x. `matrix` must be symmetric."""
        dense_block = matrix[np.ix_(self.dense_columns, self.dense_columns)]
        product: FloatArray = np.einsum("cr,cr->r", dense_block @ self.dense, self.dense)
        for entry, columns in enumerate(self.dummies):
            earlier = replace(self, dummies=self.dummies[:entry])
            product += 2 * earlier.multiply_rows(matrix, columns) + matrix.diagonal().take(columns)
        return product

    def build_dummy_matrix(self, column_count: int) -> csr_array:
        """Return the dummies alone, with shape (rows, `column_count`)."""
        offsets = len(self.dummies) * np.arange(self.row_count + 1)
        entries = np.ones(self.dummies.size), self.dummies.T.ravel(), offsets
        return csr_array(entries, shape=(self.row_count, column_count))

    def sum_by_segment(
        self, segment: IntArray, weight: FloatArray, shape: tuple[int, int]
    ) -> csr_array:
        """Return the `weight`ed sum of each `segment`'s rows, with `shape` (segments, columns)."""
        segment_count, column_count = shape
        sums = np.array([sum_by_segment(segment, x * weight, segment_count) for x in self.dense])
        offsets = len(self.dense) * np.arange(segment_count + 1)
        dense = csr_array(
            (sums.T.ravel(), np.tile(self.dense_columns, segment_count), offsets), shape
        )
        if not len(self.dummies):
            return dense
        weights = build_segment_matrix(segment, weight, segment_count)
        return dense + weights @ self.build_dummy_matrix(column_count)


def build_segment_matrix(segment: IntArray, weight: FloatArray, segment_count: int) -> csr_array:
    """Return a matrix of shape (segments, rows) with each row's `weight` at its `segment`."""
    entries = weight, segment, np.arange(len(segment) + 1)
    return csc_array(entries, shape=(segment_count, len(segment))).tocsr()
