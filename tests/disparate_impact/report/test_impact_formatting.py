"""The rounding of rates, and the length of lists."""

import pytest

from evenhand.disparate_impact.report.formatting import (
    format_rate,
    format_rounded_rate,
    format_short_list,
)


def test_ratio_below_threshold_is_not_rounded_to_eighty_percent():
    assert [format_rate(ratio) for ratio in (0.7996, 0.8)] == ["79.96%", "80.0%"]


@pytest.mark.parametrize(
    ("fraction", "expected"),
    [(0, "0%"), (0.0043, "0.43%"), (0.086, "8.6%"), (0.358, "36%"), (0.797, "79.7%"), (4, "400%")],
)
def test_rounded_rate_keeps_two_significant_digits(fraction, expected):
    assert format_rounded_rate(fraction) == expected


def test_short_list_counts_the_omitted_names():
    assert [format_short_list(names) for names in ("aab", "abcde")] == [
        "a and b",
        "a, b, c and 2 more",
    ]
