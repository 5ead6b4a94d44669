"""Evaluate the repair levels and the baselines, and choose the level to apply."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenhand.core.repair.estimate import Estimate
from evenhand.core.repair.rates import SelectionRates
from evenhand.core.thresholds import MIN_IMPACT_RATIO
from evenhand.disparate_impact.estimators.evaluation import DecisionEvaluator, Decisions

GRID_LEVELS = tuple(step / 10 for step in range(11))


@dataclass(frozen=True)
class TechniqueResult:
    """The decisions of one technique. `level` is None unless `technique` is "repair"."""

    technique: str
    level: float | None
    rates: SelectionRates
    utility: Estimate


@dataclass(frozen=True)
class LevelSearchResult:
    """The result of `search_repair_levels`.

    Attributes
    ----------
    results : The observed decisions, then the repair levels in ascending order, then the baselines.
    chosen : The item of `results` to apply; None if level="auto" and no level meets the 80% rule.
    id_dependent_share : The share of the decisions of `chosen` that depend on the row's id.
    """

    results: list[TechniqueResult]
    chosen: TechniqueResult | None
    id_dependent_share: float | None


def choose_level(
    get_rates: Callable[[float], SelectionRates], *, with_margin: bool
) -> float | None:
    """Return the level of `level: auto`, or None if no level meets the 80% rule.

    It is the first of `GRID_LEVELS` at which the ratios reach 0.8, lowered to the first multiple
    of 0.01 above the preceding grid level at which they do. With `with_margin`, the lower bounds
    of their intervals must reach 0.8. If they never do, it is the grid level with the highest
    bound among those that meet the rule.
    """

    def find_passing_levels(levels: Iterable[float], with_margin: bool) -> Iterator[float]:
        for level in levels:
            if get_rates(level).find_deciding_ratio(with_margin=with_margin) >= MIN_IMPACT_RATIO:
                yield level

    grid_level = next(find_passing_levels(GRID_LEVELS, with_margin), None)
    if grid_level is None:
        return max(
            find_passing_levels(GRID_LEVELS, with_margin=False),
            key=lambda level: get_rates(level).find_deciding_ratio(with_margin=True),
            default=None,
        )
    # The impact ratio is not monotone in the level, so bisection does not apply.
    max_percent = round(grid_level * 100)
    percents = range(max(max_percent - 9, 0), max_percent + 1)
    return next(find_passing_levels((percent / 100 for percent in percents), with_margin))


def search_repair_levels(
    evaluator: DecisionEvaluator, observed: SelectionRates, level: float | Literal["auto"]
) -> LevelSearchResult:
    """Evaluate `GRID_LEVELS`, the chosen level and the baselines, in the cells of `observed`."""
    by_level: dict[float, TechniqueResult] = {}

    def build_result(technique: str, level: float | None, decisions: Decisions) -> TechniqueResult:
        rates = SelectionRates(observed.cells, decisions.selected_counts)
        return TechniqueResult(technique, level, rates, decisions.utility)

    def evaluate_levels(*levels: float) -> None:
        for level, decisions in zip(levels, evaluator.evaluate_levels(levels), strict=True):
            by_level[level] = build_result("repair", level, decisions)

    def get_rates(level: float) -> SelectionRates:
        if level not in by_level:
            evaluate_levels(level)
        return by_level[level].rates

    chosen_level: float | None
    if level == "auto":
        evaluate_levels(*GRID_LEVELS)
        chosen_level = choose_level(get_rates, with_margin=evaluator.is_predictive)
    else:
        evaluate_levels(*{*GRID_LEVELS, chosen_level := level})
    results = [
        TechniqueResult("observed", None, observed, Estimate(np.nan, np.nan, np.nan)),
        *(by_level[level] for level in sorted({*GRID_LEVELS, chosen_level or 0.0})),
        *(build_result(name, None, item) for name, item in evaluator.evaluate_baselines().items()),
    ]
    if chosen_level is None:
        return LevelSearchResult(results, None, None)
    id_dependent_share = evaluator.measure_id_dependence(chosen_level)
    return LevelSearchResult(results, by_level[chosen_level], id_dependent_share)
