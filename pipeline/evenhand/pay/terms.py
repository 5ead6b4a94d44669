"""The one display name of each term, for the page, the workbook, the letters and the terminal.

Names are capitalised as headings. Inside a sentence, use `str.lower`.
"""

from evenhand.core.thresholds import ASSESSMENT_THRESHOLD

CATEGORY = "Category"
CATEGORY_LABEL = "Category name"
ENTITY = "Legal entity"
WHOLE_EMPLOYER = "Whole employer"
GROUP = "Group"
HEADCOUNT = "People"

BASIC_PAY = "Basic pay"
VARIABLE_PAY = "Variable pay"
TOTAL_PAY = "Total pay"
EXPECTED_PAY = "Expected pay"
TARGET_PAY = "Target pay"
RAISE = "Raise"  # `adjustment`
NEW_PAY = "New pay"  # `adjusted_value`
PEOPLE_RAISED = "People raised"

MEAN_GAP = "Mean gap"
MEDIAN_GAP = "Median gap"
UNEXPLAINED_GAP = "Unexplained gap"  # `adjusted_gap`, and `unexplained` in `gap_parts`
LIKELY_RANGE = "Likely range"  # a confidence or prediction interval
MAIN_FACTOR = "Main factor"
JOB_MIX = "Who holds which job"  # `between_categories`
VERDICT = "Evidence"  # `finding` and `adjusted_finding`

COST = "Cost"
PAYROLL_SHARE = "Share of payroll"
CHANCE_COST = "Cost by chance alone"
PLAN = "Proposed"  # marks the cost that is the sum of the run's raises
BUDGETED_COST = "Spend the budget"

# By `finding` or `adjusted_finding`.
VERDICT_LABELS = {
    "gap": "More than chance",
    "no_clear_gap": "Could be chance",
    "too_small": "Too few to tell",
}
# By `status` in `adjustments` and `categories`.
STATUS_LABELS = {
    "pooled": "Compared within the category, and with related ones",
    "local": "Compared within the category",
    "single_group": "Not compared: the category has one group only",
    "insufficient_evidence": "Not compared: the category has too few of each group",
    "outlier": "Not compared: pay is far from colleagues', to be reviewed",
    "set_aside": "Set aside",
}
# By `action` in `category_verdicts.CATEGORY_ACTIONS_SQL`, most urgent first.
ACTION_LABELS = {
    "overdue": "Overdue",
    "remedy": "Act first",
    "review": "Review",
    "justify": "Justify or remedy",
    "record": "Record the reason",
    "justified": "Justified",
}
# By `status` in `assessments`.
ASSESSMENT_LABELS = {"open": "Open", "justified": "Justified", "remedied": "Remedied"}

_COST_NAMES = {
    "calibrated": "Close the gaps that the evidence supports",
    "threshold": "Bring unexplained gaps under {max_gap:g}%",
    "pooled": "Equalise pay at every rank",
    "envelope": "Equalise pay within each category alone",
    "reference": "Move pay towards one group's",
}


def format_cost_name(method: str, max_gap: float = ASSESSMENT_THRESHOLD) -> str:
    """Return what the cost of `method` pays for. `max_gap` is the limit of `threshold`."""
    return _COST_NAMES[method].format(max_gap=max_gap * 100)
