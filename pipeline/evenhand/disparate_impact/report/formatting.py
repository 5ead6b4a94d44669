"""The number and label formats of the pages and of the terminal output."""

import math
from collections.abc import Iterable

from evenhand.core.thresholds import MIN_IMPACT_RATIO, SIGNIFICANCE_LEVEL
from evenhand.reporting.formatting import count_decimals_below, format_list
from evenhand.reporting.svg import truncate_text

# These limits keep the first page on one sheet.
MAX_LABEL_LENGTH = 48
MAX_LISTED_NAMES = 3


def format_rate(fraction: float | None, min_decimals: int = 1) -> str:
    """Format a rate or ratio as a percentage, with more decimals if it would round up to 80%."""
    if fraction is None or not math.isfinite(fraction):
        return "n/a"
    decimals = count_decimals_below(fraction * 100, MIN_IMPACT_RATIO * 100, min_decimals)
    return f"{fraction * 100:z,.{decimals}f}%".replace("-", "−")


def format_rounded_rate(fraction: float) -> str:
    """Format a rate or ratio as a whole percentage, or under 10% with two significant digits."""
    return format_rate(fraction, -math.floor(math.log10(fraction)) - 1 if 0 < fraction < 1 else 0)


def format_level(level: float) -> str:
    return f"{level * 100:g}%"


def format_p_value(p_value: float) -> str:
    """Format "p = `p_value`" with three decimals, or more if it would round up to 0.05."""
    decimals = count_decimals_below(p_value, SIGNIFICANCE_LEVEL, 3)
    return "p\xa0<\xa00.001" if p_value < 0.001 else f"p\xa0=\xa0{p_value:.{decimals}f}"


def format_rule_result(meets_rule: bool | None) -> str:
    return {True: "Yes", False: "No", None: "Not judged"}[meets_rule]


def quote_label(label: str) -> str:
    return f"“{truncate_text(label, MAX_LABEL_LENGTH)}”"


def format_short_list(names: Iterable[str]) -> str:
    """Join the first `MAX_LISTED_NAMES` distinct `names`, and count the others."""
    distinct_names = list(dict.fromkeys(names))
    omitted_count = len(distinct_names) - MAX_LISTED_NAMES
    remainder = [f"{omitted_count:,} more"] if omitted_count > 0 else []
    return format_list([*distinct_names[:MAX_LISTED_NAMES], *remainder])
