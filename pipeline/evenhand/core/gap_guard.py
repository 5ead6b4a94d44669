"""Limit raises so that they neither create nor widen a gap that needs assessment.

The gap is the published `mean_gap`: between the groups A and B, in mean full-time total pay,
outliers included. The limit applies to the ratio of the means in both directions, so it does not
depend on which group is A.
"""

import numpy as np

from evenhand.core.payroll import Payroll
from evenhand.core.segments import FloatArray, divide_safely
from evenhand.core.thresholds import ASSESSMENT_THRESHOLD

# The limit for targets. Its margin keeps the gap under the threshold when shown to one decimal,
# and leaves room for rounding the raises.
MAX_TARGET_RATIO = 1 + ASSESSMENT_THRESHOLD - 0.001
# The limit for final adjustments.
MAX_ADJUSTED_RATIO = 1 + ASSESSMENT_THRESHOLD - 1e-9


def compute_guard_scales(payroll: Payroll, raises: FloatArray, max_ratio: float) -> FloatArray:
    """Return the factor in [0, 1] for each cell's full-time `raises`, shape (groups, categories).

    After scaling, neither group's mean exceeds the other's by more than `max_ratio`, or than the
    ratio before the raises if that is larger. The factor is 1 for groups other than A and B.
    """
    sizes, means = payroll.published_means
    mean_raises = payroll.sum_by_cell(raises)[:2] / np.maximum(sizes, 1)
    ratio = divide_safely(means, means[::-1], 0.0)
    allowed = np.maximum(max_ratio * means[::-1] - means, 0.0)
    allowed += np.maximum(ratio, max_ratio) * mean_raises[::-1]
    is_excessive = (mean_raises > allowed * (1 + 1e-12)) & sizes.all(axis=0)
    scales = np.ones(payroll.sizes.shape)
    np.divide(allowed, mean_raises, out=scales[:2], where=is_excessive)
    return scales
