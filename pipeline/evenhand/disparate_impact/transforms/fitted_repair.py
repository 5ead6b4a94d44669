"""The `fitted_repair` transform."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from evenhand.core.repair.cells import Cells
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.methods import Repair
from evenhand.core.segments import BoolArray, IntArray
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.estimators.remover import DisparateImpactRemover, UnrepairedWarning
from evenhand.disparate_impact.estimators.serialization import read_repair
from evenhand.disparate_impact.groups import Grouping
from evenhand.disparate_impact.intermediate_schemas import UnrepairedRowsModel
from evenhand.disparate_impact.rules import build_selection_rule
from evenhand.disparate_impact.transforms.checked_records import CheckedApplicants, read_array
from evenhand.disparate_impact.transforms.encoded_records import Candidates, EncodedRecords
from evenhand.disparate_impact.validation import build_groupings, filter_rows
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.problems import attach_problems
from evenhand.execution.raw_records import RawRecords
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.findings import Finding

UNREPAIRED_REASON = "the group has too few values to be repaired, or no group to be compared with"


@dataclass(frozen=True, kw_only=True)
class RepairFit(StepOutput):
    unrepaired_rows: ParquetTable
    repair_file: Path
    records: EncodedRecords
    candidates: Candidates | None  # None without a rule
    grouping: Grouping  # without rows
    observed_counts: IntArray  # the number selected in each cell of `grouping`

    def read_repair(self) -> Repair:
        return read_repair(self.repair_file)[1]


def make_name_unique(name: str, user_columns: Iterable[str]) -> str:
    """Prefix the `name` of an added column until it differs from all of `user_columns`."""
    while name in (column.lower() for column in user_columns):
        name = f"evenhand_{name}"
    return name


def fit_repair(
    raw_records: RawRecords,
    checked_records: CheckedApplicants,
    config: RepairAuditConfig,
    backend: ParquetBackend,
) -> RepairFit:
    """Fit each group's distribution of each feature, and the one that the groups will share."""
    return backend.run_task(_fit_records, raw_records, checked_records, config, backend)


def _fit_records(
    raw_records: RawRecords,
    checked_records: CheckedApplicants,
    config: RepairAuditConfig,
    backend: ParquetBackend,
) -> RepairFit:
    all_rows, is_audited = checked_records.read_frame(), checked_records.read_audited_mask()
    frame, features = filter_rows(all_rows, is_audited), list(config.features)
    selected = read_array(checked_records.decisions, "selected")[is_audited]
    [grouping] = build_groupings(frame, config)
    observed_counts, grouping = grouping.cells.count_rows(selected), grouping.drop_rows()
    rule = None
    if config.rule:
        is_candidate = checked_records.read_candidate_mask()
        rule = build_selection_rule(
            filter_rows(all_rows, is_candidate), is_audited[is_candidate], config
        )
        if config.method == "score":
            frame = frame.drop(columns=features)
            features = [make_name_unique("score", frame.columns)]
            frame[features[0]] = rule.original_scores[rule.has_group]
    remover = DisparateImpactRemover(
        [entry.model_dump() if entry.at_most else entry.column for entry in config.protected],
        features,
        id=config.id,
        within=list(config.within),
        categorical=[name for name in features if frame[name].dtype.kind != "f"],
        method=config.feature_method,
        path=config.path,
        ties=config.ties,
        min_group_size=config.min_group_size,
        seed=config.seed,
    )
    # The unrepaired rows become a finding.
    with warnings.catch_warnings(action="ignore", category=UnrepairedWarning):
        matrix = remover.fit_encode(frame)
    remover.save(repair_file := backend.allocate_path(".npz"))
    if rule and config.id and rule.has_group.all():  # The same ids need not be hashed twice.
        rule = replace(rule, compute_row_keys=lambda: matrix.row_keys)
    rows = np.flatnonzero(is_audited)[_find_unrepaired_rows(remover.repair_, matrix)]
    findings, failed_checks = [], {}
    if len(rows):
        check, column = "every_group_repaired", config.protected[0].column
        remedy = "Merge small groups in the export, or lower `min_group_size`."
        findings.append(Finding(check, "warning", UNREPAIRED_REASON, remedy, column, rows))
        failed_checks[check] = f"For some rows, {UNREPAIRED_REASON}."
    output = RepairFit(
        unrepaired_rows=backend.create_table(UnrepairedRowsModel, {"row_index": rows}),
        repair_file=repair_file,
        records=EncodedRecords.from_matrix(matrix, selected, backend),
        candidates=Candidates.from_rule(rule, backend) if rule else None,
        grouping=grouping,
        observed_counts=observed_counts,
        metadata={"groups": len(remover.groups_), "strata": len(remover.layout_.strata.names)},
        warnings=failed_checks,
    )
    return attach_problems(output, findings, raw_records, backend)


def _find_unrepaired_rows(repair: Repair, matrix: FeatureMatrix) -> BoolArray:
    pairs = np.array(sorted(repair.find_unrepaired_cells(matrix)), dtype=np.intp).reshape(-1, 2)
    return (Cells(*pairs.T).find_indices(matrix.cells) >= 0).take(matrix.cell_indices)
