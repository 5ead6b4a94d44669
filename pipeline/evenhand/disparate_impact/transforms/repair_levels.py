"""The `repair_levels` transform: evaluates each level and baseline, and chooses a level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evenhand.core.repair.estimate import Estimate
from evenhand.core.repair.lazy import Lazy
from evenhand.core.repair.methods import fit_feature_repair
from evenhand.core.repair.rates import SelectionRates
from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.estimators.certification import (
    build_rate_table,
    list_compared_groups,
)
from evenhand.disparate_impact.estimators.cross_validation import ModelEvaluator
from evenhand.disparate_impact.estimators.evaluation import DecisionEvaluator, RuleEvaluator
from evenhand.disparate_impact.estimators.level_search import TechniqueResult, search_repair_levels
from evenhand.disparate_impact.estimators.models import limit_to_one_thread
from evenhand.disparate_impact.groups import Grouping
from evenhand.disparate_impact.impact_tests import build_impact_tests, describe_lowest_ratio
from evenhand.disparate_impact.schemas import (
    ImpactTestsModel,
    RepairLevelsModel,
    SelectionRatesModel,
)
from evenhand.disparate_impact.transforms.fitted_repair import RepairFit
from evenhand.disparate_impact.transforms.predictability import estimate_balanced_errors
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import StepOutput
from evenhand.execution.problems import attach_problems
from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.findings import Finding

NO_LEVEL_REASON = "no repair level meets the 80% rule"
_NO_LEVEL_REMEDY = (
    "Nothing is repaired. See `repair_levels`, and set a `level` or change the features."
)
_NO_MARGIN_REASON = "no repair level meets the 80% rule with a margin for new rows"
_NO_MARGIN_REMEDY = "The level with the best margin is applied. Audit more rows to confirm it."


@dataclass(frozen=True, kw_only=True)
class RepairLevels(StepOutput):
    levels: ParquetTable
    selection_rates: ParquetTable
    impact_tests: ParquetTable
    level: float | None  # None where `level: auto` finds none
    compared_groups: Sequence[int]  # group codes, starting with the observed reference group


def evaluate_repair_levels(
    fitted_repair: RepairFit,
    config: RepairAuditConfig,
    backend: ParquetBackend,
) -> RepairLevels:
    """Measure the impact ratio, utility and predictability of each level and baseline."""
    grouping = fitted_repair.grouping
    observed_rates = SelectionRates(grouping.cells, fitted_repair.observed_counts)
    with limit_to_one_thread():  # The BLAS limit is global, so it must outlast every task's own.
        # No name holds the evaluator, so that its rows are freed before the next tasks read theirs.
        search = search_repair_levels(
            _build_evaluator(fitted_repair, config, backend), observed_rates, config.level
        )
        errors = estimate_balanced_errors(search, fitted_repair, config.path, backend)
    chosen, observed = search.chosen, search.results[0]
    tests = pd.concat(
        (
            build_impact_tests(grouping, result.rates, result.technique, result.level)
            for result in search.results
        ),
        ignore_index=True,
    )
    rates = build_rate_table(tests, config.min_group_size)
    rates = tests.loc[rates.index, ["technique", "level"]].join(rates)
    level_rows = [
        _describe_result(grouping, result, error)
        | {"chosen": result is chosen}
        | ({"id_dependent_share": search.id_dependent_share} if result is chosen else {})
        for result, error in zip(search.results, errors, strict=True)
    ]
    figures = {
        "level": chosen.level if chosen else None,
        "impact_ratio_before": _get_lowest_ratio(observed),
        "impact_ratio_after": _get_lowest_ratio(chosen),
        "verdict": next((row["verdict"] for row in level_rows if row["chosen"]), "not_certified"),
    }
    # The lowest ratio is one cell's figure, and that cell may be too small to be shown.
    may_show = grouping.min_compared_size >= config.min_cell_size
    findings = []
    if not chosen:
        findings.append(Finding("level_found", "warning", NO_LEVEL_REASON, _NO_LEVEL_REMEDY))
    elif (
        config.level == "auto"
        and config.outcome
        and chosen.rates.find_deciding_ratio(with_margin=True) < MIN_IMPACT_RATIO
    ):
        findings.append(
            Finding("level_has_margin", "warning", _NO_MARGIN_REASON, _NO_MARGIN_REMEDY)
        )
    output = RepairLevels(
        levels=backend.create_table_from_rows(RepairLevelsModel, level_rows),
        selection_rates=backend.create_table(SelectionRatesModel, dict(rates.items())),
        impact_tests=backend.create_table(ImpactTestsModel, dict(tests.items())),
        level=chosen.level if chosen else None,
        compared_groups=list_compared_groups(observed.rates),
        headline=figures | {"smallest_group": grouping.min_compared_size},
        metadata={key: value for key, value in figures.items() if may_show and value is not None},
        warnings={item.check: f"{item.kind.capitalize()}. {item.remedy}" for item in findings},
    )
    return attach_problems(output, findings, None, backend)


def _build_evaluator(
    fitted_repair: RepairFit, config: RepairAuditConfig, backend: ParquetBackend
) -> DecisionEvaluator:
    rows = Lazy(partial(fitted_repair.records.read_rows, fitted_repair.grouping.cells))
    if candidates := fitted_repair.candidates:
        repair, rule = Lazy(fitted_repair.read_repair), Lazy(partial(candidates.read_rule, config))
        return RuleEvaluator(rows, repair, rule, config.path, backend.executor)
    fit_repair = partial(
        fit_feature_repair,
        method=config.feature_method,
        min_group_size=config.min_group_size,
        ties=config.ties,
    )
    return ModelEvaluator(rows, config.path, fit_repair, backend.executor)


def _describe_result(
    grouping: Grouping, result: TechniqueResult, error: Estimate
) -> dict[str, Any]:
    utility = result.utility
    return describe_lowest_ratio(grouping, result.rates) | {
        "technique": result.technique,
        "level": result.level,
        "selected": result.rates.selected_counts[grouping.cells.is_overall].sum(),
        "utility": utility.value,
        "utility_low": utility.low,
        "utility_high": utility.high,
        "balanced_error": error.value,
        "error_low": error.low,
        "error_high": error.high,
        "threshold": result.rates.threshold,
        "verdict": result.rates.get_verdict(error),
    }


def _get_lowest_ratio(result: TechniqueResult | None) -> float | None:
    value = result.rates.impact_ratio.value if result else np.nan
    return None if np.isnan(value) else value
