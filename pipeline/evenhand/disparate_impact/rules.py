"""Builds the `SelectionRule` of a repair audit from its config and its candidates."""

import numpy as np
import pandas as pd

from evenhand.core.repair.selection_rule import SelectionRule, compute_weighted_sum
from evenhand.core.segments import BoolArray, IntArray
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.estimators.columns import GroupingColumn
from evenhand.disparate_impact.estimators.layout import encode_joint_labels
from evenhand.disparate_impact.estimators.row_keys import hash_ids, hash_rows
from evenhand.ingestion.labels import EncodedColumn, fold_case

NO_QUOTA = -1


def encode_rankings(candidates: pd.DataFrame, config: RepairAuditConfig) -> EncodedColumn:
    """Return each candidate's stratum, or one ranking for all if `top` is a single number."""
    assert config.rule is not None
    columns = () if isinstance(config.rule.top, int) else config.within
    return encode_joint_labels(candidates, [GroupingColumn(column) for column in columns])


def find_quotas(rankings: EncodedColumn, top: int | dict[str, int]) -> IntArray:
    """Return the number to select from each ranking, or `NO_QUOTA` if `top` omits it."""
    if isinstance(top, int):
        return np.array([top])
    quotas = pd.Series(list(top.values()), fold_case(list(top)).to_pylist())
    return np.asarray(quotas.reindex(fold_case(rankings.labels).to_pylist(), fill_value=NO_QUOTA))


def get_repaired_weights(config: RepairAuditConfig) -> dict[int, float]:
    """Return the weight of each repaired feature. Under `method: score` that is the score alone."""
    return {0: 1.0} if config.method == "score" else _get_feature_weights(config)


def build_selection_rule(
    candidates: pd.DataFrame, has_group: BoolArray, config: RepairAuditConfig
) -> SelectionRule:
    """Return `config.rule` for `candidates`, of which `has_group` marks the audited ones."""
    rule = config.rule
    assert rule is not None
    rankings = encode_rankings(candidates, config)
    return SelectionRule(
        get_repaired_weights(config),
        compute_weighted_sum(
            _get_feature_weights(config),
            lambda index: candidates[config.features[index]].to_numpy(),
        ),
        has_group,
        rankings.codes,
        lambda: (
            hash_ids(candidates[config.id], config.seed)
            if config.id
            else hash_rows(candidates, list(candidates.columns), config.seed)
        ),
        rule.pass_mark,
        None if rule.top is None else find_quotas(rankings, rule.top),
    )


def _get_feature_weights(config: RepairAuditConfig) -> dict[int, float]:
    weights = config.get_rule_weights()
    return {config.features.index(name): weight for name, weight in weights.items()}
