"""Expected full-time basic pay as a member of the best-paid group, with a prediction interval."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import stdtrit

from evenhand.core.partitioning import Columns, PartitionedDataset, PoolPartition
from evenhand.core.segments import BoolArray, FloatArray, IntArray, divide_safely
from evenhand.core.statistics.decomposition import Decomposition, Factors
from evenhand.core.statistics.regression import BASIC

PREDICTION_LEVEL = 0.8

# A smaller group's coefficient is mostly sampling error, so it is not a candidate for the best-paid
# group. The two largest groups always are.
_MIN_REFERENCE_HEADCOUNT = 10


@dataclass(frozen=True)
class ExpectedPayModel:
    """The regression of log basic pay, as numeric arrays only.

    `np.savez(file, **vars(model))` stores it, and `ExpectedPayModel(**np.load(file))` restores it,
    so the field names are a storage format.
    """

    coefficients: FloatArray  # (columns,)
    inverse_products: FloatArray  # (columns, columns)
    column_counts: FloatArray  # (columns,): the number of rows that have each dummy
    origins: FloatArray  # (numeric factors,)
    level_counts: IntArray  # (categorical factors,)
    reference_group: IntArray  # (): the best-paid group
    reference_column: IntArray  # (): the column of its dummy
    margin: FloatArray  # (): Student's quantile times the residual standard deviation
    category_sizes: IntArray  # (categories,)
    category_log_pay: FloatArray  # (categories,): the mean, or NaN for an empty category
    # The categories' column means: a CSR matrix of shape (categories, columns).
    mean_values: FloatArray
    mean_columns: IntArray
    mean_offsets: IntArray

    def find_unseen_values(self, factors: Factors) -> BoolArray:
        """Return a mask, shape (rows, factors), of the values that no fitted row had.

        The numeric factors come first. A missing value is unseen if no fitted row lacked one.
        """
        dummies = factors.build_design(self.origins).dummies
        missing_counts = self.column_counts[len(self.origins) : 2 * len(self.origins)]
        is_unseen_number = np.isnan(factors.numbers) & (missing_counts == 0)
        return np.hstack([is_unseen_number, (self.column_counts == 0)[dummies].T])

    def predict(self, category: IntArray, factors: Factors) -> Columns:
        """Return `expected_value`, `expected_low` and `expected_high`, each of shape (rows,).

        `category` indexes the audit's categories. The results are NaN for a category without
        fitted rows and for unseen values. The interval is NaN without degrees of freedom.
        """
        design = factors.build_design(self.origins).append_dummy(int(self.reference_column))
        categories, inverse = np.unique(category, return_inverse=True)
        means = csr_array(
            (self.mean_values, self.mean_columns, self.mean_offsets),
            shape=(len(self.category_sizes), len(self.coefficients)),
        )[categories]
        intercept = self.category_log_pay[categories] - means @ self.coefficients
        log_pay = intercept[inverse] + design.multiply_vector(self.coefficients)
        log_pay[self.find_unseen_values(factors).any(axis=1)] = np.nan

        # (x - m)' V (x - m) is expanded, so that no dense (rows, columns) matrix is needed.
        mean_products = means @ self.inverse_products
        leverage = (
            design.compute_quadratic_form(self.inverse_products)
            - 2 * design.multiply_rows(mean_products, inverse)
            + means.multiply(mean_products).sum(axis=1)[inverse]
        )
        mean_variance = divide_safely(np.ones(1), self.category_sizes[category])
        margin = self.margin * np.sqrt(1 + mean_variance + np.maximum(leverage, 0.0))
        return {
            "expected_value": np.exp(log_pay),
            "expected_low": np.exp(log_pay - margin),
            "expected_high": np.exp(log_pay + margin),
        }


def fit_expected_pay(dataset: PartitionedDataset, model: Decomposition) -> ExpectedPayModel:
    """Return the model for predictions. `model` must have been fitted to `dataset`."""
    regression = model.regression
    parts = dataset.map_partitions(_compute_category_means, model)
    sizes, log_pay, partition_means = zip(*parts, strict=True)
    means = vstack(partition_means, format="csr")

    groups = slice(regression.factor_column_count, None)
    headcounts = model.column_counts[groups]
    is_candidate = headcounts >= min(_MIN_REFERENCE_HEADCOUNT, np.sort(headcounts)[-2])
    is_candidate &= regression.is_varying[groups]
    reference_group = np.where(
        is_candidate, regression.group_coefficients[:, BASIC], -np.inf
    ).argmax()
    quantile = stdtrit(regression.degrees_of_freedom or np.nan, (1 + PREDICTION_LEVEL) / 2)
    return ExpectedPayModel(
        coefficients=regression.coefficients[:, BASIC],
        inverse_products=regression.inverse_products,
        column_counts=model.column_counts,
        origins=model.origins,
        level_counts=np.array(model.level_counts, dtype=np.intp),
        reference_group=np.array(reference_group),
        reference_column=np.array(groups.start + reference_group),
        margin=np.array(quantile * np.sqrt(regression.residual_variance[BASIC])),
        category_sizes=np.concatenate(sizes),
        category_log_pay=np.concatenate(log_pay),
        mean_values=means.data,
        mean_columns=means.indices,
        mean_offsets=means.indptr,
    )


def compute_expected_columns(partition: PoolPartition, model: ExpectedPayModel) -> Columns:
    """Return `row_index` and the full-time predictions of each record of `partition.columns`."""
    columns, factors = partition.columns, partition.get_factors()
    category = columns["category_index"]
    if len(model.origins) or len(model.level_counts):
        predictions = model.predict(category, factors)
    else:  # one prediction serves a whole category
        starts = np.flatnonzero(np.diff(category, prepend=-1))
        predictions = model.predict(category[starts], factors.select_rows(starts))
        sizes = np.diff(starts, append=len(category))
        predictions = {name: np.repeat(column, sizes) for name, column in predictions.items()}
    return {"row_index": columns["row_index"], **predictions}


def _compute_category_means(
    partition: PoolPartition, model: Decomposition
) -> tuple[IntArray, FloatArray, csr_array]:
    """Return the compared records' count, mean log pay and column means for each category."""
    payroll, regression = partition.payroll, model.regression
    sizes = payroll.sizes.sum(axis=0)
    design = partition.get_factors().select_rows(payroll.row).build_design(model.origins)
    design = design.append_dummy(regression.factor_column_count + payroll.group.astype(np.intp))
    shape = len(sizes), len(regression.coefficients)
    return (
        sizes,
        divide_safely(payroll.sum_by_cell(np.log(payroll.pay)).sum(axis=0), sizes),
        design.sum_by_segment(payroll.category, 1 / sizes[payroll.category], shape),
    )
