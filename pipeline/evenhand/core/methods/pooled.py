"""The `pooled` method: a category's envelope, blended with the other envelopes of its pool."""

import numpy as np

from evenhand.core.envelope import Envelope
from evenhand.core.methods.base import Method, Targets, compute_category_status, mask_uncompared
from evenhand.core.payroll import Payroll, QuantilePoints, Status
from evenhand.core.segments import FloatArray, divide_safely, sum_by_segment


class PooledMethod(Method):
    """T(p) = w * Q_local(p) + (1 - w) * Q_pool(p), with w = 2E / (2E + tau).

    E is the evidence size. Q_pool is the E-weighted mean of Q_local over the donors: the pool's
    other categories with E >= `min_evidence`. Source: R. Tjörnhammar's counterpartner, DOI
    10.5281/zenodo.3833963.
    """

    def compute_targets(
        self,
        payroll: Payroll,
        points: QuantilePoints,
        local_targets: FloatArray,
        fitted: FloatArray | None,
    ) -> Targets:
        evidence_size, category_pools = payroll.evidence, payroll.category_pools
        is_donor = evidence_size >= self.parameters.min_evidence
        donor_weight = np.where(is_donor, evidence_size, 0.0)
        pool_count = int(category_pools[-1]) + 1
        other_donor_weight = (
            sum_by_segment(category_pools, donor_weight, pool_count)[category_pools] - donor_weight
        )
        status = compute_category_status(payroll, is_donor, other_donor_weight > 0)
        is_pooled = status == Status.pooled
        local_weight = mask_uncompared(
            status,
            np.where(is_pooled, 2 * evidence_size / (2 * evidence_size + self.parameters.tau), 1.0),
        )

        point_status = status.take(points.category)
        target = mask_uncompared(point_status, local_targets)
        if not is_pooled.any():
            return Targets(point_status, target, np.full(len(target), np.nan), local_weight)

        is_pool_used = np.bincount(category_pools[is_pooled], minlength=pool_count) > 0
        donor_curves = Envelope(payroll, self.parameters.min_evidence).compute_curves(
            is_donor & is_pool_used[category_pools]
        )
        pooled_target = donor_curves.evaluate_weighted_sums(
            donor_weight, category_pools, category_pools.take(points.category), points.percentile
        )
        pooled_target -= donor_weight.take(points.category) * target
        inverse_weight = np.where(is_pooled, divide_safely(np.ones(1), other_donor_weight), np.nan)
        pooled_target *= inverse_weight.take(points.category)
        correction = pooled_target - target
        correction *= (1 - local_weight).take(points.category)
        np.add(target, correction, out=target, where=point_status == Status.pooled.value)
        return Targets(point_status, target, pooled_target, local_weight)
