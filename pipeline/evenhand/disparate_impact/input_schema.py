"""The Pandera input schema of a selection or repair audit: every row check, by column."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pandera.pandas as pandera

from evenhand.disparate_impact.config import (
    ImpactAuditConfig,
    RepairAuditConfig,
    SelectionAuditConfig,
)
from evenhand.disparate_impact.estimators.columns import MAX_FEATURE_MAGNITUDE
from evenhand.disparate_impact.problem_reasons import DISCARDED_CELL_SUFFIX, UNKNOWN_GROUP_REASON
from evenhand.validation.checks import (
    Violation,
    build_check,
    build_column,
    build_presence_check,
    build_schema,
)
from evenhand.validation.ids import build_id_column

_CORRECT_OR_CLEAR = "Correct it, or leave the cell empty."


def build_applicant_schema(config: ImpactAuditConfig) -> pandera.DataFrameSchema:
    return build_schema(f"{config.kind}_input", _build_columns(config))


def _build_columns(config: ImpactAuditConfig) -> Iterator[pandera.Column]:
    if config.id:
        yield build_id_column(config.id)
    for column in config.within:
        yield build_column("label", column, "groups", build_presence_check(f"{column} is absent"))
    for attribute in config.protected:
        column = attribute.column
        if attribute.at_most:
            yield from _build_numeric_columns(column, "groups", _CORRECT_OR_CLEAR)
        yield build_column("label", column, "groups", build_presence_check(f"{column} is absent"))
        group_check = build_check(
            Violation.OUT_OF_SCOPE, UNKNOWN_GROUP_REASON, "", pd.Series.to_numpy
        )
        yield build_column("group", column, "groups", group_check)
    if config.outcome:
        presence_check = build_presence_check("the outcome is absent")
        yield build_column("label", config.outcome.column, "decisions", presence_check)
    if isinstance(config, SelectionAuditConfig) and config.score:
        yield from _build_numeric_columns(
            config.score, "decisions", _CORRECT_OR_CLEAR, is_required=True
        )
    if isinstance(config, RepairAuditConfig):
        yield from _build_feature_columns(config)


def _build_feature_columns(config: RepairAuditConfig) -> Iterator[pandera.Column]:
    """Yield the checks of each feature, which apply only if it is parsed as numbers."""
    weights = config.get_rule_weights()
    for column in config.features:
        remedy = _CORRECT_OR_CLEAR
        if column not in weights:
            remedy += " If the column holds labels, list it under `categorical`."
        # A rule cannot compute a score without the value. Any other decision is known without it,
        # so `on_invalid: set_aside` discards only the cell.
        is_required = bool(weights.get(column))
        keeps_row = not is_required and config.on_invalid == "set_aside"
        violation = Violation.WARNING if keeps_row else Violation.INVALID
        yield from _build_numeric_columns(
            column, "features", remedy, is_required=is_required, violation=violation
        )


def _build_numeric_columns(
    column: str,
    asset_check: str,
    remedy: str,
    *,
    is_required: bool = False,
    violation: Violation = Violation.INVALID,
) -> Iterator[pandera.Column]:
    suffix = DISCARDED_CELL_SUFFIX if violation is Violation.WARNING else ""
    checks = [
        build_check(
            violation,
            f"{column} is not a number{suffix}",
            remedy,
            lambda values: ~(np.abs(values.to_numpy()) > MAX_FEATURE_MAGNITUDE),
        )
    ]
    if is_required:
        checks.append(build_presence_check(f"{column} is absent"))
    yield build_column("number", column, asset_check, *checks)
    notation_check = build_check(
        violation,
        f"{column} mixes per cent with plain numbers{suffix}",
        "Type the whole column in one way.",
        pd.Series.to_numpy,
    )
    yield build_column("notation", column, asset_check, notation_check)
