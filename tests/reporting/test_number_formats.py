from decimal import ROUND_HALF_UP, Decimal

import pytest

from evenhand.reporting.number_formats import GAP, IMPACT_RATIO, P_VALUE


def display_value(number_format, value):
    """Return the magnitude that a spreadsheet shows, as a fraction."""
    ranges = number_format.list_threshold_ranges()
    code = next((x for low, high, x in ranges if low <= value <= high), number_format.code)
    step = Decimal(code.removesuffix("%")).scaleb(-2 if code.endswith("%") else 0)
    return abs(float(Decimal(f"{value:.15g}").quantize(step, ROUND_HALF_UP)))


@pytest.mark.parametrize("number_format", [GAP, P_VALUE, IMPACT_RATIO])
@pytest.mark.parametrize("sign", [1, -1])
def test_value_below_the_threshold_is_shown_below_it(number_format, sign):
    threshold = number_format.threshold
    for distance in (digit * 10**-power for digit in (1, 4, 5, 6) for power in range(3, 8)):
        assert display_value(number_format, sign * (threshold - distance)) < threshold
    assert display_value(number_format, sign * (threshold - 1e-15)) == threshold
