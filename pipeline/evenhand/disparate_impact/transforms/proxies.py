"""The `proxies` transform: how well each feature predicts the group, before and after repair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evenhand.core.repair import binning
from evenhand.core.repair.lazy import Lazy
from evenhand.core.repair.proxies import ProxyMeter
from evenhand.core.segments import BoolArray, FloatArray, IntArray
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.estimators.layout import FeatureEncoder
from evenhand.disparate_impact.estimators.predictability import build_proxy_meter
from evenhand.disparate_impact.estimators.serialization import read_layout
from evenhand.disparate_impact.schemas import FeatureDistributionsModel, ProxiesModel
from evenhand.disparate_impact.transforms.checked_records import CheckedApplicants, read_array
from evenhand.disparate_impact.transforms.fitted_repair import RepairFit
from evenhand.disparate_impact.transforms.repair_levels import RepairLevels
from evenhand.disparate_impact.transforms.repaired_records import RepairedRecords
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.tables import ParquetTable

type _Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Proxies(StepOutput):
    proxies: ParquetTable
    feature_distributions: ParquetTable


def measure_proxies(
    checked_records: CheckedApplicants,
    fitted_repair: RepairFit,
    repair_levels: RepairLevels,
    repaired_records: RepairedRecords,
    config: RepairAuditConfig,
    backend: ParquetBackend,
) -> Proxies:
    """Measure each feature alone, and bin its distribution in each compared group."""
    rows = Lazy(partial(_read_rows, checked_records, fitted_repair, repair_levels.compared_groups))
    features = enumerate(read_layout(fitted_repair.repair_file).features)
    results = backend.map_tasks(
        _measure_feature, features, rows, fitted_repair, repaired_records.values, config
    )
    proxies = sorted((row for row, _ in results), key=lambda row: row["error_before"])
    return Proxies(
        proxies=backend.create_table_from_rows(ProxiesModel, proxies),
        feature_distributions=backend.create_table_from_rows(
            FeatureDistributionsModel, [row for _, bins in results for row in bins]
        ),
    )


def _read_rows(
    checked_records: CheckedApplicants, fitted_repair: RepairFit, compared_groups: Sequence[int]
) -> tuple[BoolArray, IntArray, ProxyMeter]:
    """Return the mask of the audited rows, their group codes, and their folds in a meter."""
    group_codes = read_array(fitted_repair.records.table, "group_code")
    meter = build_proxy_meter(fitted_repair.records.read_row_keys(), group_codes, compared_groups)
    return checked_records.read_audited_mask(), group_codes, meter


def _measure_feature(
    feature: tuple[int, FeatureEncoder],
    rows: Lazy[tuple[BoolArray, IntArray, ProxyMeter]],
    fitted_repair: RepairFit,
    repaired_values: ParquetTable,
    config: RepairAuditConfig,
) -> tuple[_Row, list[_Row]]:
    """Return the feature's row of `proxies`, and its rows of `feature_distributions`."""
    (index, encoder), (is_audited, group_codes, meter) = feature, rows.get_value()
    before = read_array(fitted_repair.records.table, f"feature_{index}")
    after = read_array(repaired_values, f"feature_{index}")[is_audited]
    changed_share = np.count_nonzero(np.abs(before - after) > 0) / len(before)
    proxy: _Row = {"feature": encoder.column, "kind": encoder.kind, "changed_share": changed_share}
    for stage, values in (("before", before), ("after", after)):
        measures = meter.measure_feature(values, encoder.categories is not None)
        proxy[f"error_{stage}"], proxy[f"distance_{stage}"] = measures
    names = fitted_repair.grouping.group_names
    distributions: list[_Row] = []
    for stage, bin_indices, labels in _assign_bins(encoder, before, after, config.min_cell_size):
        counts = np.bincount(
            group_codes * len(labels) + bin_indices, minlength=len(names) * len(labels)
        ).reshape(len(names), len(labels))
        is_shown = counts.sum(axis=1) >= max(config.min_group_size, config.min_cell_size)
        distributions += [
            {"feature": encoder.column, "stage": stage, "group_name": names[group]} | row
            for group in np.flatnonzero(is_shown).tolist()
            for row in _describe_bins(counts[group], labels)
        ]
    return proxy, distributions


def _assign_bins(
    encoder: FeatureEncoder, before: FloatArray, after: FloatArray, min_cell_size: int
) -> Iterator[tuple[str, IntArray, list[str]]]:
    """Yield each stage's name, the bin index of each row, and the labels of the bins."""
    if encoder.categories is None:
        edges = binning.compute_bin_edges(before, min_cell_size)
        labels = binning.format_bin_labels(edges)
        indices = [binning.find_bins(edges, values) for values in (before, after)]
    else:
        bins, labels = binning.bin_categories(before, encoder.categories.names, min_cell_size)
        indices = [bins[np.nan_to_num(codes).astype(np.intp)] for codes in (before, after)]
    is_missing = np.isnan(before)
    all_labels = [*labels, "(missing)"] if is_missing.any() else labels
    for stage, bin_indices in zip(("before", "after"), indices, strict=True):
        yield stage, np.where(is_missing, len(labels), bin_indices), all_labels


def _describe_bins(counts: IntArray, labels: list[str]) -> Iterator[_Row]:
    headcount = int(counts.sum())
    for index, count in enumerate(counts.tolist()):
        shares = {"headcount": headcount, "people": count, "share": count / headcount}
        yield {"bin": index + 1, "label": labels[index]} | shares
