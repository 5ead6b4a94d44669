"""The number formats of worksheet columns."""

from dataclasses import dataclass

from evenhand.core.thresholds import ASSESSMENT_THRESHOLD, MIN_IMPACT_RATIO, SIGNIFICANCE_LEVEL

_MAX_EXTRA_DECIMALS = 4
# Excel rounds a decimal half up, even if its binary representation is just below the half.
_TOLERANCE = 1e-11


@dataclass(frozen=True)
class NumberFormat:
    """An Excel format `code`, under which a magnitude below `threshold` never rounds up to it."""

    code: str
    threshold: float | None = None

    def list_threshold_ranges(self) -> list[tuple[float, float, str]]:
        """Return the minimum, maximum and code of each range that needs more decimals."""
        if self.threshold is None:
            return []
        digits = self.code.removesuffix("%")
        suffix = self.code.removeprefix(digits)
        decimals = len(digits.partition(".")[2]) + 2 * len(suffix)
        bounds = [
            self.threshold - 0.5 * 10 ** -(decimals + count) - _TOLERANCE
            for count in range(_MAX_EXTRA_DECIMALS + 1)
        ]
        ranges = [
            (bounds[count - 1], bounds[count], f"{digits}{'0' * count}{suffix}")
            for count in range(1, len(bounds))
        ]
        return ranges + [(-maximum, -minimum, code) for minimum, maximum, code in ranges]


TEXT = NumberFormat("@")
DATE = NumberFormat("yyyy-mm-dd")
GENERAL = NumberFormat("General")
ROW_NUMBER = NumberFormat("0")
COUNT = NumberFormat("#,##0")
DECIMAL = NumberFormat("0.000")
SHORT_DECIMAL = NumberFormat("0.00#")
PERCENT = NumberFormat("0.0%")
GAP = NumberFormat("0.0%", ASSESSMENT_THRESHOLD)
P_VALUE = NumberFormat("0.000", SIGNIFICANCE_LEVEL)
IMPACT_RATIO = NumberFormat("0.0%", MIN_IMPACT_RATIO)
