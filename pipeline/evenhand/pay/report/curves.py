"""Binned quantile curves of pay and targets for the largest categories.

Each point is the mean of a percentile bin divided by the category mean, so no absolute pay is
plotted. Both tails are trimmed, so subtracting the bins from a group's mean isolates no individual.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.core.segments import FloatArray
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.formatting import format_category
from evenhand.reporting.svg import PALETTE, Point

MAX_CATEGORIES = 4
_MAX_BINS = 9
_MIN_BINS = 2
_MIN_TRIM_FRACTION = 0.05
# The query pre-aggregates each group into this many percentile slices, which bounds its result.
_SLICE_COUNT = 400
_ROUNDING_STEP = 0.005

type Curve = list[Point]  # (bin midpoint, bin mean / category mean)


@dataclass(frozen=True)
class CategoryCurves:
    category: str  # with its label, if it has one
    headcount: int
    group_curves: dict[str, Curve]
    target_curves: dict[str, Curve]  # keyed by column of the `targets` view
    has_suppressed_targets: bool
    is_pool_coarsened: bool  # whether the pooled target has fewer bins than the group curves


def read_curves(context: ReportContext) -> list[CategoryCurves]:
    # Select one category per pool: differencing two could disclose a small third category.
    categories = context.fetch_rows(
        f"""FROM (
            SELECT category, label, pool, status, headcount, evidence_size, local_weight,
                sum(evidence_size) FILTER (evidence_size >= $2) OVER (PARTITION BY pool)
                - if(evidence_size >= $2, evidence_size, 0) AS donor_count
            FROM categories
        )
        WHERE evidence_size >= $1 AND status IN ('pooled', 'local')
        QUALIFY pool IS NULL
            OR row_number() OVER (PARTITION BY pool ORDER BY headcount DESC, category) = 1
        ORDER BY headcount DESC, category LIMIT {MAX_CATEGORIES}""",
        compute_min_group_size(context.disclosure.min_cell_size),
        context.settings["method"]["min_evidence"],
    )
    group_pair = context.run_record["group_a"], context.run_record["group_b"]
    context.disclosure.read_cells("category", [x["category"] for x in categories])  # one query
    # The targets follow the same people as the cost, which is exact only if the pay is too.
    categories = [
        category
        for category in categories
        if context.disclosure.get_precision(
            group_pair, "cost", "category", [category["category"]]
        ).is_exact
    ]
    if not categories:
        return []
    category_names = [category["category"] for category in categories]
    filter_sql = f"category IN ({', '.join('?' * len(category_names))})"
    groups_by_category: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in context.fetch_rows(
        f"""SELECT category, group_name, sum(slice_size) AS group_size,
            list(slice_size ORDER BY slice_index) AS slice_sizes,
            list(slice_sum ORDER BY slice_index) AS slice_sums
        FROM (
            SELECT category, group_name, floor(percentile * {_SLICE_COUNT}) AS slice_index,
                count(*) AS slice_size, fsum(value / fte) AS slice_sum
            FROM adjustments WHERE {filter_sql} AND counted AND percentile IS NOT NULL
            GROUP BY ALL
        ) GROUP BY ALL ORDER BY group_size DESC, group_name""",
        *category_names,
    ):
        groups_by_category[row["category"]][row["group_name"]] = row
    target_rows = context.fetch_rows(
        f"FROM targets WHERE {filter_sql} ORDER BY percentile", *category_names
    )
    all_curves = (
        _compute_category_curves(
            context,
            category,
            groups_by_category[name],
            [row for row in target_rows if row["category"] == name],
        )
        for name, category in zip(category_names, categories, strict=True)
    )
    return [curves for curves in all_curves if curves]


def _compute_trim_count(min_cell_size: int) -> int:
    """Return the minimum number of people trimmed from each tail of a curve."""
    return math.ceil(min_cell_size / 2)


def compute_min_group_size(min_cell_size: int) -> int:
    """Return the smallest group size that fills `_MIN_BINS` bins after trimming both tails."""
    binned_count = _MIN_BINS * min_cell_size
    return max(
        binned_count + 2 * _compute_trim_count(min_cell_size),
        math.ceil(binned_count / (1 - 2 * _MIN_TRIM_FRACTION)),
    )


def _compute_category_curves(
    context: ReportContext, category: Row, groups: dict[str, Row], target_rows: Sequence[Row]
) -> CategoryCurves | None:
    """Bin `groups`, which are in descending size. Return None if mean pay is not positive."""
    min_cell_size = context.disclosure.min_cell_size
    group_sizes = {name: group["group_size"] for name, group in groups.items()}
    total_pay = sum(sum(group["slice_sums"]) for group in groups.values())
    mean_pay = total_pay / sum(group_sizes.values())
    if mean_pay <= 0:
        return None
    min_group_size = compute_min_group_size(min_cell_size)
    plotted_names = [name for name in groups if group_sizes[name] >= min_group_size][: len(PALETTE)]
    min_plotted_size = group_sizes[plotted_names[-1]]
    trim_fraction = max(_MIN_TRIM_FRACTION, _compute_trim_count(min_cell_size) / min_plotted_size)

    def count_bins(size: int) -> int:
        return min(int(size * (1 - 2 * trim_fraction) / min_cell_size + 1e-9), _MAX_BINS)

    def compute_edges(bin_count: int) -> FloatArray:
        return np.linspace(trim_fraction, 1 - trim_fraction, bin_count + 1)

    # Any group can determine a target, so targets are visible only if every group fills the bins.
    target_bin_count = count_bins(min(group_sizes.values()))
    are_targets_visible = target_bin_count >= _MIN_BINS
    bin_count = target_bin_count if are_targets_visible else count_bins(min_plotted_size)
    edges = compute_edges(bin_count)
    midpoints = _compute_midpoints(edges)
    is_pooled = context.run_record["method"] == "pooled" and category["status"] == "pooled"
    pool_bin_count = min(count_bins(category["donor_count"]), bin_count) if is_pooled else bin_count
    target_means = {}
    if are_targets_visible and is_pooled:
        local_means = _compute_target_means(target_rows, "local_target", edges)
        target_means["local_target"] = local_means
        if pool_bin_count:
            # Blend the coarsened pooled target. The exact final target minus the local target
            # would disclose the pooled target at the finer resolution.
            pool_edges = compute_edges(pool_bin_count)
            coarse_means = _compute_target_means(target_rows, "pooled_target", pool_edges)
            pooled_means = np.interp(midpoints, _compute_midpoints(pool_edges), coarse_means)
            local_weight = category["local_weight"]
            target_means["pooled_target"] = pooled_means
            target_means["target"] = local_weight * local_means + (1 - local_weight) * pooled_means
    elif are_targets_visible and any(row["target"] is not None for row in target_rows):
        target_means["target"] = _compute_target_means(target_rows, "target", edges)

    def build_curve(bin_means: FloatArray) -> Curve:
        relative_means = np.round(bin_means / mean_pay / _ROUNDING_STEP) * _ROUNDING_STEP
        return list(zip(midpoints.tolist(), relative_means.tolist(), strict=True))

    return CategoryCurves(
        format_category(category["category"], category["label"]),
        category["headcount"],
        {name: build_curve(_compute_group_means(groups[name], edges)) for name in plotted_names},
        {column: build_curve(bin_means) for column, bin_means in target_means.items()},
        has_suppressed_targets=not are_targets_visible or not pool_bin_count,
        is_pool_coarsened=0 < pool_bin_count < bin_count,
    )


def _compute_midpoints(edges: FloatArray) -> FloatArray:
    return (edges[:-1] + edges[1:]) / 2


def _compute_group_means(group: Row, edges: FloatArray) -> FloatArray:
    """Return the mean pay between consecutive `edges`, splitting a slice at an edge pro rata."""
    cumulative_counts = np.cumsum([0, *group["slice_sizes"]])
    cumulative_pay = np.cumsum([0.0, *group["slice_sums"]])
    edge_ranks = edges * group["group_size"]
    bin_sums = np.diff(np.interp(edge_ranks, cumulative_counts, cumulative_pay))
    bin_means: FloatArray = bin_sums / np.diff(edge_ranks)
    return bin_means


def _compute_target_means(target_rows: Sequence[Row], column: str, edges: FloatArray) -> FloatArray:
    """Return the mean of `column` between consecutive `edges`, by a 50-point midpoint rule."""
    points = [(row["percentile"], row[column]) for row in target_rows if row[column] is not None]
    percentiles, values = np.array(points).T
    sample_percentiles = np.linspace(edges[:-1], edges[1:], 101)[1::2]
    bin_means: FloatArray = np.interp(sample_percentiles, percentiles, values).mean(axis=0)
    return bin_means
