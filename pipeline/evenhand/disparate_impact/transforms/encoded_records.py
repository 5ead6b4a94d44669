"""The audited rows and a rule's candidates as numbers, which later tasks read without any text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.group_cells import GroupCells
from evenhand.core.repair.row_hashing import HashArray
from evenhand.core.repair.selection_rule import SelectionRule
from evenhand.core.segments import BoolArray, IntArray
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.estimators.evaluation import AuditedRows
from evenhand.disparate_impact.intermediate_schemas import CandidatesModel, EncodedRecordsModel
from evenhand.disparate_impact.rules import get_repaired_weights
from evenhand.disparate_impact.transforms.checked_records import read_array
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.tables import ParquetTable


@dataclass(frozen=True)
class EncodedRecords:
    """A stored `FeatureMatrix`, and whether each of its rows is selected."""

    table: ParquetTable
    is_categorical: Sequence[bool]

    @classmethod
    def from_matrix(
        cls, matrix: FeatureMatrix, selected: BoolArray | None, backend: ParquetBackend
    ) -> EncodedRecords:
        columns: dict[str, Any] = {
            "group_code": matrix.group_codes,
            "stratum_code": matrix.stratum_codes,
            "row_key": matrix.row_keys.view(np.int64),
            **({} if selected is None else {"selected": selected}),
            **{f"feature_{index}": values for index, values in enumerate(matrix.features)},
        }
        return cls(backend.create_table(EncodedRecordsModel, columns), matrix.is_categorical)

    def read_matrix(self) -> FeatureMatrix:
        return FeatureMatrix(
            [
                read_array(self.table, f"feature_{index}")
                for index in range(len(self.is_categorical))
            ],
            self.is_categorical,
            read_array(self.table, "group_code"),
            read_array(self.table, "stratum_code"),
            self.read_row_keys,
        )

    def read_row_keys(self) -> HashArray:
        return read_array(self.table, "row_key").view(np.uint64)

    def read_rows(self, cells: GroupCells) -> AuditedRows:
        """Return the rows, assigned to the `cells` that were counted from them."""
        matrix = self.read_matrix()
        strata = matrix.stratum_codes if cells.is_stratified else None
        row_cells = GroupCells.from_rows(matrix.group_codes, strata, cells.min_group_size).row_cells
        return AuditedRows(
            matrix, replace(cells, row_cells=row_cells), read_array(self.table, "selected")
        )


@dataclass(frozen=True)
class Candidates:
    """A stored `SelectionRule`."""

    table: ParquetTable
    quotas: IntArray | None

    @classmethod
    def from_rule(cls, rule: SelectionRule, backend: ParquetBackend) -> Candidates:
        columns = {
            "weighted_sum": rule.weighted_sums,
            "has_group": rule.has_group,
            "ranking_code": rule.ranking_codes,
            "row_key": rule.row_keys.view(np.int64),
        }
        return cls(backend.create_table(CandidatesModel, columns), rule.quotas)

    def read_rule(self, config: RepairAuditConfig) -> SelectionRule:
        assert config.rule is not None
        return SelectionRule(
            get_repaired_weights(config),
            read_array(self.table, "weighted_sum"),
            read_array(self.table, "has_group"),
            read_array(self.table, "ranking_code"),
            lambda: read_array(self.table, "row_key").view(np.uint64),
            config.rule.pass_mark,
            self.quotas,
        )
