"""Histogram bins that are coarse enough not to disclose an individual's value."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from evenhand.core.segments import FloatArray, IntArray

MAX_BIN_COUNT = 10


def compute_bin_edges(values: FloatArray, min_cell_size: int) -> FloatArray:
    """Return ascending, rounded bin edges near the deciles of `values`, shape (n,).

    Bins are closed on the right, and each holds at least `min_cell_size` values. NaN is ignored.
    The result is empty if no edge satisfies that bound.
    """
    sorted_values = np.sort(values[~np.isnan(values)])
    if len(sorted_values) < 2 * min_cell_size or sorted_values[0] == sorted_values[-1]:
        return np.empty(0)
    deciles = np.quantile(sorted_values, np.arange(1, MAX_BIN_COUNT) / MAX_BIN_COUNT)
    value_range = (deciles[-1] - deciles[0]) or (sorted_values[-1] - sorted_values[0])
    decimals = -int(np.floor(np.log10(value_range / MAX_BIN_COUNT)))
    if (sorted_values == sorted_values.round()).all():
        decimals = min(decimals, 0)
    candidates = np.round(deciles, decimals) + 0.0  # Adding 0.0 converts -0.0 to 0.0.
    if candidates[-1] >= sorted_values[-1]:
        # If most values equal the maximum, only an edge below it separates them from the rest.
        edge_below_maximum = np.round(candidates[-1] - 10.0**-decimals, decimals) + 0.0
        candidates = np.append(candidates, edge_below_maximum)
    edges, binned_count = [], 0
    for edge in np.unique(candidates):
        cumulative_count = int(sorted_values.searchsorted(edge, "right"))
        remaining_count = len(sorted_values) - cumulative_count
        if min(cumulative_count - binned_count, remaining_count) >= min_cell_size:
            edges.append(edge)
            binned_count = cumulative_count
    return np.array(edges)


def find_bins(edges: FloatArray, values: FloatArray) -> IntArray:
    """Return the bin of each of `values`. For so few `edges`, comparing beats a binary search."""
    return np.asarray((values > edges[:, None]).sum(axis=0, dtype=np.int8), dtype=np.intp)


def format_bin_labels(edges: FloatArray) -> list[str]:
    """Return the labels of the `len(edges) + 1` bins that `edges` delimits."""
    bounds = [f"{edge:,.12g}" for edge in edges]
    if not bounds:
        return ["any value"]
    inner_labels = (f"over {lower} to {upper}" for lower, upper in pairwise(bounds))
    return [f"up to {bounds[0]}", *inner_labels, f"over {bounds[-1]}"]


def bin_categories(
    codes: FloatArray, names: Sequence[str], min_cell_size: int
) -> tuple[IntArray, list[str]]:
    """Return the bin index of each category, shape (len(names),), and the bin labels.

    `codes` has one category code per row, or NaN. The `MAX_BIN_COUNT` most frequent categories
    with at least `min_cell_size` rows get a bin each, in descending order of frequency. All other
    categories share the last bin.
    """
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(names))
    frequent_count = min(MAX_BIN_COUNT, int((counts >= min_cell_size).sum()))
    frequent_codes = np.argsort(-counts, kind="stable")[:frequent_count]
    bin_indices = np.full(len(names), frequent_count)
    bin_indices[frequent_codes] = np.arange(frequent_count)
    labels = [names[code] for code in frequent_codes.tolist()]
    if frequent_count < len(names):
        labels.append("(other)")
    return bin_indices, labels
