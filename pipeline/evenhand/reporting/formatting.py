"""Number and list formatting shared by the report, the Dagster UI and the command line."""

import math
from collections.abc import Callable, Iterable
from datetime import date

from evenhand.core.thresholds import ASSESSMENT_THRESHOLD

SUPPRESSED_TEXT = "not shown"
_MAX_DECIMALS = 7


def format_money(amount: float) -> str:
    """Format `amount` without a currency sign: two decimals below 1,000, otherwise none."""
    omit_decimals = abs(amount) >= 999.995 or abs(amount) < 0.005
    return f"{amount:z,.{0 if omit_decimals else 2}f}".replace("-", "−")


def format_rounded_money(amount: float, significant_digits: int = 3) -> str:
    """Format `amount` for a reader, as in `21.9 million`, `621,000`, `519` or `12.30`."""
    rounded = float(f"{amount:.{significant_digits}g}")
    for divisor, word in ((1e9, "billion"), (1e6, "million")):
        if abs(rounded) >= divisor:
            return f"{rounded / divisor:,g}\N{NO-BREAK SPACE}{word}".replace("-", "−")
    return format_money(rounded).removesuffix(".00")


def format_points(fraction: float) -> str:
    """Format `fraction` in percentage points, without a unit."""
    return f"{fraction * 100:z,.1f}".replace("-", "−")


def format_percent(fraction: float) -> str:
    """Format `fraction` with one decimal, or more if it would round up to the 5% threshold."""
    if not math.isfinite(fraction):
        return "n/a"
    decimals = count_decimals_below(abs(fraction) * 100, ASSESSMENT_THRESHOLD * 100, 1)
    return f"{fraction * 100:z,.{decimals}f}%".replace("-", "−")


def count_decimals_below(value: float, limit: float, min_decimals: int) -> int:
    """Return the fewest decimals, from `min_decimals`, at which `value` rounds below `limit`.

    Return `min_decimals` if no precision up to `_MAX_DECIMALS` does.
    """
    candidates = range(min_decimals, _MAX_DECIMALS + 1)
    return next((count for count in candidates if round(value, count) < limit), min_decimals)


def format_optional(value: float | None, formatter: Callable[[float], str] = format_percent) -> str:
    """Apply `formatter` to `value`, or return `SUPPRESSED_TEXT` if `value` is None."""
    return SUPPRESSED_TEXT if value is None else formatter(value)


def null_to_nan(value: float | None) -> float:
    """Convert SQL NULL to NaN. In a report, NaN means undefined and None means suppressed."""
    return math.nan if value is None else value


def format_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def format_headcount(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def format_category(name: str, label: str | None) -> str:
    return f"{name} · {label}" if label and label != name else name


def format_column_name(name: str) -> str:
    return name.replace("_", " ")


def capitalize_first(text: str) -> str:
    """Capitalise the first character. `str.capitalize` would lower the others."""
    return text[:1].upper() + text[1:]


def format_list(names: Iterable[str]) -> str:
    """Join the non-empty `names` as "a, b and c"."""
    *leading_names, last_name = names
    return f"{', '.join(leading_names)} and {last_name}" if leading_names else last_name
