"""Detect pay in another unit, such as hourly or part-year amounts among annual salaries."""

import numpy as np

from evenhand.core.payroll import Payroll, SortedRecords
from evenhand.core.quantiles import SortedSamples
from evenhand.core.segments import BoolArray


def find_outliers(
    records: SortedRecords, payroll: Payroll, ratio: float, min_evidence: int
) -> BoolArray:
    """Return a mask over the rows of `payroll`: pay outside [median / ratio, median * ratio].

    The median is that of the row's cell, or of its category if the cell has fewer than
    `min_evidence` rows. `payroll` must be `records.sort_by_group()`.
    """
    category_medians = SortedSamples(records.pay, payroll.sizes.sum(axis=0)).compute_medians()
    cell_medians = payroll.cells.compute_medians().reshape(payroll.sizes.shape)
    median = np.where(payroll.sizes >= min_evidence, cell_medians, category_medians)
    # The tolerance keeps pay at exactly `ratio` within the limit, in any currency unit.
    limit = ratio * (1 + 1e-12)
    row_median = payroll.repeat_by_cell(median)
    return (payroll.pay * limit < row_median) | (payroll.pay > row_median * limit)
