"""The `reporting_tables` transform: statutory figures, target and cost curves, and pairs."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from evenhand.core.budget import compute_cost_curve
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.publication import History
from evenhand.execution.tables import ParquetTable
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.schemas import CostCurveModel, IndicatorsModel
from evenhand.pay.statutory_groups import are_women_and_men
from evenhand.pay.transforms.adjustments import Adjustments
from evenhand.pay.transforms.checked_records import CheckedRecords
from evenhand.pay.transforms.gap_parts import GapParts
from evenhand.pay.transforms.indicators import compute_indicators
from evenhand.pay.transforms.pairs import build_pairs_table
from evenhand.pay.transforms.snapshot_drift import detect_snapshot_drift
from evenhand.pay.transforms.target_curves import build_targets_table
from evenhand.pay.transforms.targets import PooledTargets


@dataclass(frozen=True, kw_only=True)
class ReportingTables(StepOutput):
    targets: ParquetTable
    indicators: ParquetTable | None  # None unless the groups are women and men
    cost_curve: ParquetTable | None  # None with `direction: both`
    pairs: ParquetTable | None  # None without `pairs`


def build_reporting_tables(
    checked_records: CheckedRecords,
    gap_parts: GapParts,
    pooled_targets: PooledTargets,
    adjustments: Adjustments,
    history: History,
    config: PayAuditConfig,
    backend: ParquetBackend,
) -> ReportingTables:
    """Build the published tables that describe the adjustments and their effect."""
    figures = compute_indicators(checked_records, adjustments, backend)
    overall = figures.filter(pc.field("entity").is_null() & (pc.field("stage") == "before"))
    values = dict(zip(overall["indicator"].to_pylist(), np.asarray(overall["value"]), strict=True))
    gaps = {name: float(values[name]) for name in ("mean_gap", "median_gap")}
    indicators = cost_curve = pairs = None
    if are_women_and_men(*checked_records.group_names[:2]):
        indicators = backend.create_table(IndicatorsModel, figures)
    if config.method.direction == "up":
        dataset = checked_records.get_dataset(backend)
        curve = compute_cost_curve(dataset, pooled_targets.targets, adjustments.policy)
        cost_curve = backend.create_table(CostCurveModel, curve)
    if config.pairs:
        pairs = build_pairs_table(checked_records, adjustments, config.pairs.replace, backend)
    headline = {**checked_records.headline, **gaps}
    drift = detect_snapshot_drift(headline, history[-1]) if history else None
    return ReportingTables(
        targets=build_targets_table(checked_records, gap_parts, pooled_targets, config, backend),
        indicators=indicators,
        cost_curve=cost_curve,
        pairs=pairs,
        headline=gaps,
        metadata={"pairs": pairs.count_rows()} if pairs else {},
        warnings={"like_the_last_snapshot": drift} if drift else {},
    )
