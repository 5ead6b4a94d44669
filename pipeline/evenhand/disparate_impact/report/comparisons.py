"""The observed rows of `impact_tests` that a page can show, in order of their need for action."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cached_property

from evenhand.core.repair.estimate import Estimate
from evenhand.core.thresholds import MIN_IMPACT_RATIO, SIGNIFICANCE_LEVEL
from evenhand.disparate_impact.report.results import read_estimate
from evenhand.disparate_impact.report.suppression import CellKey, find_visible_keys
from evenhand.reporting.context import ReportContext, Row

# A stratified ratio must rest on at least this share of the group.
_MIN_STRATIFIED_COVERAGE = 0.5


class Evidence(IntEnum):
    STRONG = 0  # significant after the Bonferroni correction
    UNCLEAR = 1  # significant without it
    WEAK = 2


@dataclass(frozen=True)
class Comparison:
    """A visible cell. Without a visible `reference`, its ratio and tests must not be shown.

    Attributes
    ----------
    pair_count : The pairs of groups of the attribute, overall or in all strata. The reference is
        chosen after the rates are known, so any pair could have been the one tested.
    stratified_ratio : For a total under `within`, the Mantel-Haenszel ratio of the visible strata.
    """

    row: Row
    reference: Row | None
    pair_count: int
    stratified_ratio: float | None

    @property
    def impact_ratio(self) -> Estimate | None:
        return read_estimate(self.row, "impact_ratio", "ratio") if self.reference else None

    @property
    def has_ratio(self) -> bool:
        """Whether the cell has a visible ratio against another cell."""
        is_defined = self.row["impact_ratio"] is not None
        return is_defined and self.reference is not None and self.reference is not self.row

    @property
    def shortfall(self) -> int:
        return max(round(self.row["shortfall"] or 0), 0)

    @property
    def evidence(self) -> Evidence:
        if (p_value := self.row["p_value"]) is None or p_value >= SIGNIFICANCE_LEVEL:
            return Evidence.WEAK
        is_strong = p_value * self.pair_count < SIGNIFICANCE_LEVEL
        return Evidence.STRONG if is_strong else Evidence.UNCLEAR

    @property
    def needs_action(self) -> bool:
        """Whether the cell fails the rule, or is a total whose strata clearly fail it together."""
        if not self.has_ratio or self.row["impact_ratio"] >= MIN_IMPACT_RATIO:
            return False
        ratio = self.stratified_ratio
        is_consistent = ratio is not None and ratio < MIN_IMPACT_RATIO
        return self.row["judged"] or (is_consistent and self.evidence is Evidence.STRONG)

    def get_reference(self) -> Row:
        assert self.reference is not None
        return self.reference

    def count_selections_to_rule(self) -> int:
        """Return how many more of the group must be selected for a ratio of 0.8."""
        reference = self.get_reference()
        reference_rate = Fraction(reference["selected"], reference["headcount"])
        min_rate = Fraction(str(MIN_IMPACT_RATIO)) * reference_rate
        return int(math.ceil(min_rate * self.row["headcount"]) - self.row["selected"])


@dataclass(frozen=True)
class Comparisons:
    rows: dict[CellKey, Row]  # including the suppressed ones
    visible: dict[CellKey, Comparison]  # in the order of `_get_priority`

    @cached_property
    def ranked(self) -> list[Comparison]:
        return [item for item in self.visible.values() if item.has_ratio]

    @cached_property
    def judged(self) -> list[Comparison]:
        return [item for item in self.ranked if item.row["judged"]]

    @cached_property
    def actionable(self) -> list[Comparison]:
        return [item for item in self.ranked if item.needs_action]

    @property
    def lead(self) -> Comparison | None:
        """The comparison that the first page describes."""
        return next(iter(self.ranked), None)

    def find_lowest(self, result: Row) -> Comparison | None:
        """Return the cell that `result` names, unless it or its reference is suppressed."""
        comparison = self.visible.get(get_cell_key(result))
        return comparison if comparison and comparison.reference else None


def get_cell_key(row: Row) -> CellKey:
    return row["attribute"], row["stratum"], row["group_name"]


def _get_priority(item: Comparison) -> tuple[float, ...]:
    """Sort the cells that need action by evidence and shortfall, and the others by ratio."""
    if item.needs_action:
        return 0, item.evidence, -item.row["shortfall"]
    if item.has_ratio:
        return 1, not item.row["judged"], item.row["impact_ratio"]
    return 2, item.row["rate"]


def read_comparisons(context: ReportContext) -> Comparisons:
    observed_rows = context.fetch_rows("FROM impact_tests WHERE technique = 'observed'")
    rows: dict[CellKey, Row] = {get_cell_key(row): row for row in observed_rows}
    columns = [attribute["column"] for attribute in context.settings["protected"]]
    has_marginals = context.settings["kind"] == "selection" and len(columns) > 1
    visible_keys = find_visible_keys(rows, columns if has_marginals else (), context.disclosure)
    visible_rows = {key: rows[key] for key in visible_keys}
    pair_counts, ratios = _count_pairs(rows), _compute_stratified_ratios(visible_rows)
    items = (
        Comparison(
            row,
            visible_rows.get((*key[:2], row["reference_group"])),
            pair_counts[row["attribute"], row["stratum"] is None],
            ratios.get(key),
        )
        for key, row in visible_rows.items()
    )
    return Comparisons(rows, {get_cell_key(x.row): x for x in sorted(items, key=_get_priority)})


def _count_pairs(rows: Mapping[CellKey, Row]) -> Counter[tuple[str, bool]]:
    """Count the pairs of compared groups, by attribute and by whether they are totals."""
    group_counts = Counter(key[:2] for key, row in rows.items() if row["impact_ratio"] is not None)
    pair_counts = Counter[tuple[str, bool]]()
    for (attribute, stratum), group_count in group_counts.items():
        pair_counts[attribute, stratum is None] += math.comb(group_count, 2)
    return pair_counts


def _compute_stratified_ratios(visible_rows: Mapping[CellKey, Row]) -> dict[CellKey, float]:
    """Return each total's Mantel-Haenszel ratio against its reference group.

    Only visible cells contribute, so the ratio discloses nothing about a suppressed one.
    """
    pairs_by_total: dict[CellKey, list[tuple[Row, Row]]] = defaultdict(list)
    for (attribute, stratum, group_name), row in visible_rows.items():
        total = visible_rows.get(total_key := (attribute, None, group_name))
        reference = total and visible_rows.get((attribute, stratum, total["reference_group"]))
        if stratum is not None and reference:
            pairs_by_total[total_key].append((row, reference))
    ratios = {}
    for key, pairs in pairs_by_total.items():
        numerator = sum(_weigh_selections(row, reference) for row, reference in pairs)
        denominator = sum(_weigh_selections(reference, row) for row, reference in pairs)
        coverage = sum(row["headcount"] for row, _ in pairs) / visible_rows[key]["headcount"]
        if denominator and coverage >= _MIN_STRATIFIED_COVERAGE:
            ratios[key] = numerator / denominator
    return ratios


def _weigh_selections(row: Row, other: Row) -> float:
    return float(row["selected"] * other["headcount"] / (row["headcount"] + other["headcount"]))
