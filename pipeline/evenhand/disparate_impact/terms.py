"""The plain name of each column and stored value, for the page, the workbook and the terminal."""

from collections.abc import Mapping
from typing import Any

_COLUMN_LABELS = {
    "attribute": "Compared by",
    "group_name": "Group",
    "reference_group": "Reference group",
    "headcount": "People",
    "unknown": "Group unknown",
    "selected": "Selected",
    "rate": "Selection rate",
    "impact_ratio": "Impact ratio",
    "ratio_low": "Likely range of the ratio, from",
    "ratio_high": "Likely range of the ratio, to",
    "meets_rule": "Meets the 80% rule",
    "judged": "Judged by the 80% rule",
    "compared": "Large enough to compare",
    "shortfall": "Shortfall",
    "p_value": "p-value",
    "z_score": "Standard deviations",
    "positives": "People with a good result",
    "negatives": "People with a poor result",
    "true_positive_rate": "Selected, of those with a good result",
    "false_positive_rate": "Selected, of those with a poor result",
    "technique": "Technique",
    "level": "Repair strength",
    "chosen": "Applied",
    "balanced_error": "Error in guessing the group",
    "error_low": "Likely range of the error, from",
    "error_high": "Likely range of the error, to",
    "threshold": "Error needed",
    "verdict": "Certification",
    "id_dependent_share": "Decided by lot",
    "feature": "Feature",
    "kind": "Kind of feature",
    "error_before": "Error in guessing the group, as given",
    "error_after": "Error in guessing the group, repaired",
    "distance_before": "Difference between the groups, as given",
    "distance_after": "Difference between the groups, repaired",
    "changed_share": "People whose value changes",
    "stage": "Data",
    "bin": "Band number",
    "label": "Band",
    "people": "People in the band",
    "share": "Share of the group",
}
TECHNIQUE_LABELS = {
    "observed": "As given",
    "repair": "Repair",
    "attribute_removal": "Attribute removal",
    "relabelling": "Relabelling",
    "preferential_sampling": "Preferential sampling",
    "group_blind": "Group-blind classifier",
}
VERDICT_LABELS = {
    "certified": "Certified",
    "inconclusive": "Inconclusive",
    "not_certified": "Not certified",
}
STAGE_LABELS = {"before": "As given", "after": "Repaired"}
# By column, then by stored value.
VALUE_LABELS = {"technique": TECHNIQUE_LABELS, "verdict": VERDICT_LABELS, "stage": STAGE_LABELS}


def build_column_labels(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the label of each column of the published tables, for a run with `settings`."""
    utility = "Order kept" if settings.get("rule") else "Accuracy"
    labels = _COLUMN_LABELS | {
        "stratum": " / ".join(settings.get("within") or ["Stratum"]),
        "utility": utility,
        "utility_low": f"Likely range of the {utility.lower()}, from",
        "utility_high": f"Likely range of the {utility.lower()}, to",
    }
    if settings.get("score"):
        labels |= {"selected": "Above the median", "rate": "Scoring rate"}
    return labels
