"""The interface of a method. It computes targets; `AdjustmentPolicy` converts them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from evenhand.core.adjustment_policy import AdjustmentPolicy
from evenhand.core.envelope import Envelope
from evenhand.core.payroll import Payroll, QuantilePoints, Status
from evenhand.core.segments import BoolArray, CodeArray, FloatArray, IntArray
from evenhand.core.thresholds import ASSESSMENT_THRESHOLD


@dataclass(frozen=True)
class MethodParameters:
    """The configuration values that the methods use."""

    min_evidence: int = 3
    tau: float = 10.0
    reference_group: int = 0
    max_gap: float = ASSESSMENT_THRESHOLD
    is_justified: BoolArray | None = None  # (the audit's categories,): `threshold` skips these


@dataclass(frozen=True)
class Targets:
    """Full-time targets, shape (points,), with NaN where `status` has no target."""

    status: CodeArray
    target: FloatArray
    pooled: FloatArray | None = None
    local_weight: FloatArray | None = None  # (categories,), if the method blends estimates


class Method:
    """The base class. A method with independent pools overrides only `compute_targets`.

    A method with `requires_global_fit` also implements `summarize_labelings` and `fit`.
    The partitions' summaries are concatenated and fitted once, and `compute_targets` receives its
    partition's rows of the result. A partition has at least one row, but a category may have none.
    """

    requires_global_fit = False
    # True if each group has its own target curve; False if a category's groups share one.
    has_group_targets = False
    # False if `compute_targets` ignores `local_targets`, so that a cost does not require them.
    uses_local_targets = True

    def __init__(self, parameters: MethodParameters) -> None:
        self.parameters = parameters

    def configure_policy(self, policy: AdjustmentPolicy) -> AdjustmentPolicy:
        """Return `policy` with the guard and the rounding direction that the method requires."""
        return policy

    def has_zero_cost(self, fitted: FloatArray) -> bool:
        """Return True if the result of `fit` alone shows that no target differs from pay."""
        return False

    def summarize_categories(self, payroll: Payroll) -> FloatArray:
        """Return the statistics that `fit` needs, shape (categories, statistics)."""
        return next(self.summarize_labelings(payroll, [payroll.group]))

    def summarize_labelings(
        self, payroll: Payroll, labelings: Iterable[CodeArray]
    ) -> Iterator[FloatArray]:
        """Yield `summarize_categories` with each of `labelings` as `payroll.group`.

        The rows may be in any order, and each labeling has the cell sizes of `payroll`.
        """
        raise NotImplementedError

    def fit(self, summary: FloatArray, category_pools: IntArray) -> FloatArray:
        """Return parameters of shape (categories, parameters) from all categories' `summary`."""
        raise NotImplementedError

    def compute_local_targets(self, payroll: Payroll, points: QuantilePoints) -> FloatArray:
        """Return the target from each point's own category, shape (points,): by default Q_local."""
        return Envelope(payroll, self.parameters.min_evidence).evaluate(
            points.category, points.percentile
        )

    def compute_targets(
        self,
        payroll: Payroll,
        points: QuantilePoints,
        local_targets: FloatArray,
        fitted: FloatArray | None,
    ) -> Targets:
        """Return the targets at `points`, given `local_targets` there and the result of `fit`."""
        raise NotImplementedError


def compute_category_status(
    payroll: Payroll, is_local: BoolArray, is_pooled: BoolArray | None = None
) -> CodeArray:
    """Return the status codes, shape (categories,). `is_pooled` overrides `is_local`."""
    status = np.where(is_local, Status.local, Status.insufficient_evidence).astype(np.int8)
    if is_pooled is not None:
        status[is_pooled] = Status.pooled
    status[payroll.evidence == 0] = Status.single_group
    return status


def mask_uncompared(status: CodeArray, values: FloatArray) -> FloatArray:
    """Return `values` with NaN where `status` has no target."""
    masked = values.copy()
    np.copyto(masked, np.nan, where=status > Status.local.value)
    return masked
