"""The interface that evaluates decisions at each repair level, and its form for a rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from evenhand.core.partitioning import Executor
from evenhand.core.repair.estimate import Estimate
from evenhand.core.repair.feature_matrix import FeatureMatrix
from evenhand.core.repair.group_cells import GroupCells
from evenhand.core.repair.lazy import Lazy
from evenhand.core.repair.methods import Repair
from evenhand.core.repair.numeric import RepairPath
from evenhand.core.repair.rank_correlation import RankCorrelation
from evenhand.core.repair.row_hashing import hash_splitmix64
from evenhand.core.repair.selection_rule import SelectionRule
from evenhand.core.segments import BoolArray, FloatArray, IntArray

# Each salt gives every row another id. They are disjoint from the salts of the repair.
REDRAW_SALTS = range(2**41 + 2, 2**41 + 12)


@dataclass(frozen=True)
class AuditedRows:
    """The rows that have a group, their `cells`, and whether each is `selected` as observed."""

    matrix: FeatureMatrix
    cells: GroupCells
    selected: BoolArray


@dataclass(frozen=True)
class Decisions:
    """The number selected in each cell, and the utility of those decisions."""

    selected_counts: IntArray
    utility: Estimate


class DecisionEvaluator(Protocol):
    """A decision procedure. Its tasks read the rows themselves, and return only counts."""

    is_predictive: bool  # whether the procedure will be applied to new rows

    def evaluate_levels(self, levels: Sequence[float]) -> list[Decisions]:
        """Return the decisions on the features repaired at each of `levels`."""

    def evaluate_baselines(self) -> dict[str, Decisions]:
        """Return the decisions of each applicable baseline, by technique."""

    def measure_id_dependence(self, level: float) -> float:
        """Return the share of rows whose decision at `level` changes under any of 10 other ids."""


class RuleEvaluator:
    """Applies `rule` to repaired features. Utility is rank correlation with the original scores."""

    # A rule decides about these very candidates, so its ratio is not an estimate.
    is_predictive = False

    def __init__(
        self,
        rows: Lazy[AuditedRows],
        repair: Lazy[Repair],
        rule: Lazy[SelectionRule],
        path: RepairPath,
        executor: Executor,
    ) -> None:
        self._executor = executor
        self._application = Lazy(partial(_RuleApplication, rows, repair, rule, path))

    def evaluate_levels(self, levels: Sequence[float]) -> list[Decisions]:
        return self._executor(partial(_evaluate_rule, self._application), levels)

    def evaluate_baselines(self) -> dict[str, Decisions]:
        return {}

    def measure_id_dependence(self, level: float) -> float:
        return float(self._executor(partial(_redraw_ids, self._application), [level])[0])


class _RuleApplication:
    """What the tasks of all levels share."""

    def __init__(
        self,
        rows: Lazy[AuditedRows],
        repair: Lazy[Repair],
        rule: Lazy[SelectionRule],
        path: RepairPath,
    ) -> None:
        self.rows, self.repair, self.rule = rows.get_value(), repair.get_value(), rule.get_value()
        self.path, matrix = path, self.rows.matrix
        scores = self.rule.original_scores[self.rule.has_group]
        self.correlation = RankCorrelation(scores, matrix.stratum_codes, matrix.group_codes)

    def apply_rule(
        self, rule: SelectionRule, matrix: FeatureMatrix, level: float
    ) -> tuple[FloatArray, BoolArray]:
        """Return the score and the decision of each row of `matrix`."""
        scores = rule.compute_scores(
            partial(self.repair.transform_feature, matrix, level, self.path)
        )
        return scores[rule.has_group], rule.select_candidates(scores)[rule.has_group]


def _evaluate_rule(shared: Lazy[_RuleApplication], level: float) -> Decisions:
    application = shared.get_value()
    scores, selected = application.apply_rule(application.rule, application.rows.matrix, level)
    utility = Estimate(application.correlation.compute_mean_tau(scores), np.nan, np.nan)
    return Decisions(application.rows.cells.count_rows(selected), utility)


def _redraw_ids(shared: Lazy[_RuleApplication], level: float) -> float:
    application = shared.get_value()
    rule, matrix = application.rule, application.rows.matrix
    draws_variates = level and any(
        weight and application.repair.reads_row_keys(index)
        for index, weight in rule.weights.items()
    )
    if not draws_variates and rule.quotas is None:
        return 0.0
    _, selected = application.apply_rule(rule, matrix, level)
    has_changed = np.zeros(len(selected), dtype=bool)
    for salt in REDRAW_SALTS:
        other_rule = replace(rule, compute_row_keys=partial(hash_splitmix64, rule.row_keys, salt))
        other_matrix = matrix
        if draws_variates:
            other_matrix = matrix.replace_row_keys(hash_splitmix64(matrix.row_keys, salt))
        has_changed |= application.apply_rule(other_rule, other_matrix, level)[1] != selected
    return float(has_changed.mean())
