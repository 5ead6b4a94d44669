"""The selection rates and the evaluation of each technique, after disclosure control."""

import math
from collections import defaultdict
from dataclasses import dataclass

from evenhand.core.repair.estimate import Estimate
from evenhand.reporting.context import ReportContext, Row
from evenhand.reporting.formatting import null_to_nan


@dataclass(frozen=True)
class GroupRate:
    name: str
    headcount: int
    rate: float
    impact_ratio: Estimate | None  # None if suppressed; NaN if the group is not compared
    repaired_rate: float | None  # None if no repair is applied
    repaired_ratio: float | None


@dataclass(frozen=True)
class Evaluation:
    """The metrics of one technique at one repair level: a row of `repair_levels`."""

    technique: str
    level: float | None
    impact_ratio: Estimate
    meets_rule: bool
    utility: float
    balanced_error: Estimate
    error_threshold: float
    verdict: str
    is_applied: bool
    id_dependent_share: float | None  # None unless `is_applied`
    selection_changes: dict[str, int]  # by visible group: the number selected, less that at level 0

    @property
    def min_changed_count(self) -> int:
        """A lower bound on the decisions that differ from level 0: opposite changes cancel."""
        return sum(map(abs, self.selection_changes.values()))


@dataclass(frozen=True)
class RepairResults:
    groups: list[GroupRate]  # in ascending order of selection rate
    suppressed_group_count: int
    # Empty if a suppressed group is compared, because any impact ratio could be that group's.
    evaluations: list[Evaluation]

    @property
    def applied_evaluation(self) -> Evaluation | None:
        return next((evaluation for evaluation in self.evaluations if evaluation.is_applied), None)

    def get_evaluation(self, technique: str, level: float | None = None) -> Evaluation:
        """Return an evaluation that every run has: the observed one, or a tenth of the repair."""
        return next(x for x in self.evaluations if (x.technique, x.level) == (technique, level))

    @property
    def compared_groups(self) -> list[GroupRate]:
        """The groups with a visible, finite impact ratio."""
        return [
            group
            for group in self.groups
            if group.impact_ratio and math.isfinite(group.impact_ratio.value)
        ]


def read_results(context: ReportContext) -> RepairResults:
    rate_rows, applied_level = context.read_table("selection_rates"), context.run_record["level"]
    observed_rows = [row for row in rate_rows if row["technique"] == "observed"]
    repaired_rows = {
        row["group_name"]: row
        for row in rate_rows
        if row["technique"] == "repair" and row["level"] == applied_level
    }
    suppressed_rows = [
        row for row in observed_rows if not context.disclosure.meets_min_size(row["headcount"])
    ]
    are_ratios_visible = context.disclosure.meets_min_size(context.run_record["smallest_group"])

    def build_group_rate(row: Row) -> GroupRate:
        repaired = repaired_rows.get(row["group_name"])
        return GroupRate(
            row["group_name"],
            row["headcount"],
            row["rate"],
            read_estimate(row, "impact_ratio", "ratio") if are_ratios_visible else None,
            repaired["rate"] if repaired else None,
            null_to_nan(repaired["impact_ratio"]) if repaired and are_ratios_visible else None,
        )

    groups = [
        build_group_rate(row)
        for row in sorted(observed_rows, key=lambda row: (row["rate"], row["group_name"]))
        if row not in suppressed_rows
    ]
    selected_counts: dict[tuple[str, float | None], dict[str, int]] = defaultdict(dict)
    for row in rate_rows:
        if context.disclosure.meets_min_size(row["headcount"]):
            selected_counts[row["technique"], row["level"]][row["group_name"]] = row["selected"]
    evaluations = [
        Evaluation(
            row["technique"],
            row["level"],
            read_estimate(row, "impact_ratio", "ratio"),
            row["meets_rule"],
            null_to_nan(row["utility"]),
            read_estimate(row, "balanced_error", "error"),
            null_to_nan(row["threshold"]),
            row["verdict"],
            row["chosen"],
            row["id_dependent_share"],
            {
                name: count - selected_counts["repair", 0.0][name]
                for name, count in selected_counts[row["technique"], row["level"]].items()
            },
        )
        for row in context.read_table("repair_levels")
    ]
    return RepairResults(groups, len(suppressed_rows), evaluations if are_ratios_visible else [])


def read_estimate(row: Row, value_column: str, bounds_prefix: str) -> Estimate:
    return Estimate(
        null_to_nan(row[value_column]),
        null_to_nan(row[f"{bounds_prefix}_low"]),
        null_to_nan(row[f"{bounds_prefix}_high"]),
    )
