"""Each category's gap between the groups A and B in total pay, net of the factors."""

from dataclasses import replace

import numpy as np

from evenhand.core.partitioning import Columns, PoolPartition
from evenhand.core.payroll import FULL_TIME_TOLERANCE, Payroll
from evenhand.core.segments import FloatArray, IntArray, divide_safely
from evenhand.core.statistics.decomposition import Decomposition
from evenhand.core.statistics.moments import compute_cell_means
from evenhand.core.statistics.regression import TOTAL
from evenhand.core.statistics.significance import compute_category_tests


def compute_adjusted_gaps(
    partition: PoolPartition, model: Decomposition, basic_p_value: FloatArray | None = None
) -> Columns:
    """Return columns of shape (categories,), from all records, outliers included.

    Net pay is full-time total pay divided by exp(the factors' fitted contribution).

    - `adjusted_gap`: (mean B - mean A) / mean B of net pay, which is `mean_gap` without factors.
    - `adjusted_gap_low`, `adjusted_gap_high`, `adjusted_p_value`: as `compute_category_tests`, with
      the coefficients' sampling variance added. They are NaN also if a total pay of A or B is not
      positive, or if the factors and categories determine the group.
    - `main_factor_index`: the factor that contributes most to the difference between the raw and
      the adjusted gap, numeric factors first; -1 if there is no difference.
    - `main_factor_part`: that contribution, in log points; NaN if there is no difference.

    `basic_p_value`, that of `compute_category_tests`, is reused if net pay is basic pay.
    """
    regression = model.regression
    payroll = partition.all_records.sort_by_group()
    design = partition.get_factors().select_rows(payroll.row).build_design(model.origins)
    coefficients = regression.coefficients[: regression.factor_column_count, TOTAL]
    net_pay = payroll.total_pay * np.exp(-payroll.center(design.multiply_vector(coefficients)))
    mean_a, mean_b = compute_cell_means(payroll, net_pay)[:2]
    has_both_groups = payroll.sizes[:2].all(axis=0)

    # Each row of `differences` is a category's mean design row of B less that of A.
    sign = np.r_[-1.0, 1.0, np.zeros(payroll.group_count - 2)][payroll.group]
    weight = sign * has_both_groups[payroll.category] / payroll.cells.sizes[payroll.cell]
    shape = payroll.category_count, len(coefficients)
    differences = design.sum_by_segment(payroll.category, weight, shape)
    inverse_products = regression.inverse_products[: len(coefficients), : len(coefficients)]
    leverage = differences.multiply(differences @ inverse_products).sum(axis=1)

    known_p_value = None if model.factor_count or payroll.variable is not None else basic_p_value
    tests = _test_net_pay(payroll, net_pay, np.maximum(leverage, 0.0), model, known_p_value)
    is_factor_column = model.column_factors[:, None] == np.arange(model.factor_count)
    main_index, main_part = _find_main_factors(
        differences @ (coefficients[:, None] * is_factor_column)
    )
    gap = np.round(divide_safely(mean_b - mean_a, mean_b), 12) + 0.0
    return {
        "category_index": np.arange(partition.categories.start, partition.categories.stop),
        "adjusted_gap": np.where(has_both_groups, gap, np.nan),
        **{f"adjusted_{name}": column for name, column in tests.items()},
        "main_factor_index": main_index,
        "main_factor_part": main_part,
    }


def _test_net_pay(
    payroll: Payroll,
    net_pay: FloatArray,
    leverage: FloatArray,
    model: Decomposition,
    known_p_value: FloatArray | None,
) -> dict[str, FloatArray]:
    regression = model.regression
    is_testable = np.ones(payroll.category_count, dtype=bool)
    is_testable[payroll.category[(net_pay <= 0) & (payroll.group < 2)]] = False
    coefficient_variance, df_fraction = np.zeros_like(leverage), 1.0
    if regression.factor_rank:
        if regression.is_gap_identified and regression.degrees_of_freedom:
            coefficient_variance = leverage * regression.residual_variance[TOTAL]
            df_fraction = 1 / (1 + regression.factor_rank / regression.degrees_of_freedom)
        else:
            is_testable[:] = False
    tests = compute_category_tests(
        replace(payroll, pay=np.where(net_pay > 0, net_pay, 1.0)),
        coefficient_variance,
        df_fraction,
        use_welch_df=True,
        known_p_value=known_p_value,
    )
    return {name: np.where(is_testable, column, np.nan) for name, column in tests.items()}


def _find_main_factors(parts: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the index and value of the largest of `parts` that has the sign of its row's sum."""
    total = parts.sum(axis=1)
    total[np.abs(total) <= FULL_TIME_TOLERANCE] = 0.0
    # A first column of zeros is the maximum where the sum is 0.
    parts = np.column_stack([np.zeros(len(parts)), parts])
    index = (parts * np.sign(total)[:, None]).argmax(axis=1)
    return index - 1, np.where(index > 0, parts[np.arange(len(parts)), index], np.nan)
