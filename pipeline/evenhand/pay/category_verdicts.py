"""Which categories a summary lists, and the action that each one needs."""

from collections.abc import Mapping
from typing import Any

from evenhand.core.thresholds import ASSESSMENT_THRESHOLD
from evenhand.pay.terms import ACTION_LABELS
from evenhand.reporting.formatting import format_column_name

# The `categories` view with an `action`, which is a key of `ACTION_LABELS` or NULL if none is
# needed, and a `verdict`, which is that on basic pay where only that flags the category.
CATEGORY_ACTIONS_SQL = f"""(
    SELECT categories.*, CASE
        WHEN assessments.status = 'justified' THEN 'justified'
        WHEN is_overdue THEN 'overdue'
        WHEN needs_assessment AND adjusted_finding = 'gap' THEN 'remedy'
        WHEN needs_assessment AND main_factor IS NOT NULL
            AND abs(adjusted_gap) < {ASSESSMENT_THRESHOLD} THEN 'record'
        WHEN needs_assessment THEN 'justify'
        WHEN 'gap' IN (adjusted_finding, finding) THEN 'review'
    END AS action,
    if(action = 'review', 'gap', adjusted_finding) AS verdict
    FROM categories LEFT JOIN assessments USING (category)
)"""
PRIORITY_ORDER_SQL = (
    f"list_position({list(ACTION_LABELS)}, action), "
    "abs(mean_gap) * least(headcount_a, headcount_b) DESC, category"
)


def list_factor_names(settings: Mapping[str, Any]) -> list[str]:
    factors = settings["columns"]["factors"]
    return [format_column_name(x["column"] if isinstance(x, dict) else x) for x in factors]
