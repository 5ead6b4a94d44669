"""A row-by-row reference implementation of the transport methods, from their definitions."""

from functools import cache
from itertools import compress

import numpy as np
from scipy.stats import rankdata


def compute_reference_adjustments(
    frame,
    method="pooled",
    tau=10,
    step=None,
    min_evidence=3,
    quantiles="hazen",
    outlier_ratio=3,
    reference_group=None,
    max_raise=np.inf,
):
    """Return each row's status and adjustment. `frame` has the columns pay, group, job and pool."""
    step = step or (0.25 if method == "reference" else 1)

    rows = list(frame.itertuples())

    @cache
    def get_median(job, group):
        category = [row for row in rows if row.job == job]
        cell = [row for row in category if row.group == group]
        return np.median([row.pay for row in (cell if len(cell) >= min_evidence else category)])

    def is_outlier(row):
        median = get_median(row.job, row.group)
        return (
            bool(outlier_ratio) and not median / outlier_ratio <= row.pay <= median * outlier_ratio
        )

    outliers = np.array([is_outlier(row) for row in rows])
    jobs = {}
    for row in compress(rows, ~outliers):
        jobs.setdefault(row.job, {}).setdefault(row.group, []).append(row.pay)
    category_pools = dict(zip(frame.job, frame.pool, strict=True))

    def get_evidence_size(job):
        return sorted([0, 0, *map(len, jobs[job].values())])[-2]

    @cache
    def evaluate_envelope(job, percentile):
        contributing_samples = [
            pay
            for pay in jobs[job].values()
            if len(pay) >= min(get_evidence_size(job), min_evidence)
        ]
        return max(np.quantile(pay, percentile, method=quantiles) for pay in contributing_samples)

    def compute_target(row):
        job, group_pay = row.job, jobs[row.job][row.group]
        percentile = (rankdata(group_pay)[list(group_pay).index(row.pay)] - 0.5) / len(group_pay)
        if len(jobs[job]) == 1:
            return "single_group", 0
        if method == "reference":
            reference_pay = jobs[job].get(reference_group, [])
            other_sizes = [len(pay) for group, pay in jobs[job].items() if group != reference_group]
            size = max(other_sizes) if row.group == reference_group else len(group_pay)
            if min(size, len(reference_pay)) < min_evidence:
                return "insufficient_evidence", 0
            if row.group == reference_group:
                return "local", 0
            return "local", np.quantile(reference_pay, percentile, method=quantiles)
        pool_jobs = [
            other for other in jobs if other != job and category_pools[other] == category_pools[job]
        ]
        donors = [other for other in pool_jobs if get_evidence_size(other) >= min_evidence]
        if method == "pooled" and donors:
            pooled_target = np.average(
                [evaluate_envelope(donor, percentile) for donor in donors],
                weights=list(map(get_evidence_size, donors)),
            )
            weight = 2 * get_evidence_size(job) / (2 * get_evidence_size(job) + tau)
            return "pooled", weight * evaluate_envelope(job, percentile) + (
                1 - weight
            ) * pooled_target
        if get_evidence_size(job) < min_evidence:
            return "insufficient_evidence", 0
        return "local", evaluate_envelope(job, percentile)

    results = [
        ("outlier", 0) if outlier else compute_target(row)
        for row, outlier in zip(rows, outliers, strict=True)
    ]
    statuses, targets = zip(*results, strict=True)
    pay = frame.pay.to_numpy()
    return list(statuses), np.minimum(
        step * np.maximum(np.array(targets) - pay, 0), max_raise * pay
    )
