"""The figures, text and disclosure control of a disparate impact audit's report."""

import re

import pytest
from helpers import run_audit_in_process

from evenhand.disparate_impact.report.comparisons import read_comparisons
from evenhand.disparate_impact.report.features import FeatureDistribution, read_distributions
from evenhand.reporting.context import ReportContext

# The pass mark of 70 selects 20 of 40 in group a, and 10 of 40 in group b.
MARKS_BY_TEAM = {"a": range(50, 90), "b": range(40, 80)}


@pytest.fixture
def build_repair_page(tmp_path, parse_page):
    """A function that audits `{team: marks}` against a pass mark and parses the report."""

    def build_page(marks_by_team, **settings):
        lines = [f"{team},{mark}" for team, marks in marks_by_team.items() for mark in marks]
        rule = {"weights": {"mark": 1}, "pass_mark": 70}
        defaults = {"kind": "repair", "protected": "team", "features": "mark", "rule": rule}
        return parse_page(
            run_audit_in_process(tmp_path, "\n".join(["team,mark", *lines]), **defaults, **settings)
        )

    return build_page


def test_findings_give_rule_ratios_before_and_after_full_repair(build_repair_page):
    page = build_repair_page(MARKS_BY_TEAM | {"c": [""]})
    assert "80 people of 81 rows" in page.text
    assert "“b” is selected 50% as often as “a”: 25% against 50%" in page.text
    assert "would take 6 more selected in this group of 40" in page.text
    assert "The decisions as given do not meet the 80% rule" in page.text
    # The full repair moves both groups by 5 marks, so each has 15 at or above 70.
    assert "5 more of “b” and 5 fewer of “a” are selected" in page.text
    assert ["Repair at 100%, as applied", "100%", "Yes"] in [row[:3] for row in page.rows]
    assert page.rows[3][-1] == "10 or more"
    # At 60%, the marks move by about 3: 13 of b against 17 of a. At 70% or 80%, 14 against 16.
    assert re.search("[78]0% strength is enough to meet the rule. Take legal advice", page.text)
    assert page.find_row("Set aside: mark is absent") == ["1"]


def test_level_zero_is_reported_as_no_repair(build_repair_page):
    page = build_repair_page(MARKS_BY_TEAM, level=0)
    assert "No repair is applied" in page.text
    assert "Do not rely on the data as this audit leaves it" in page.text


def test_auto_level_without_solution_is_reported(build_repair_page):
    page = build_repair_page({"a": [*[50] * 10, *[100] * 10], "b": [60] * 20}, level="auto")
    assert page.run.headline["level"] is None
    assert "No strength of repair meets the 80% rule" in page.text
    assert "Selection rate, repaired" not in page.text
    assert "Do not rely on this repair" in page.text


def test_small_group_name_and_rate_are_suppressed(build_repair_page):
    page = build_repair_page(MARKS_BY_TEAM | {"rare": [71, 30, 30]})
    assert "rare" not in page.html
    assert "33.3%" not in page.text
    assert "33%" not in page.text


def test_ratios_are_suppressed_if_a_small_group_is_compared(build_repair_page):
    page = build_repair_page(MARKS_BY_TEAM | {"rare": [71, 72, 30]}, min_group_size=2)
    assert page.run.headline["impact_ratio_before"] == 0.375
    assert ["b", "40", "25.0%", "not shown"] in [row[:4] for row in page.rows]
    assert "lowest impact ratio" not in page.text.lower()


def test_feature_bins_meet_min_cell_size(build_repair_page):
    marks_by_team = {"a": range(100), "b": range(18, 80)}
    with build_repair_page(marks_by_team).run.connect() as database:
        context = ReportContext.read(database, [], {})
        [distribution] = read_distributions(context, read_comparisons(context).lead)
    for team, marks in marks_by_team.items():
        shares = distribution.shares["before"][team]
        for label, share in zip(distribution.bin_labels, shares, strict=True):
            low = float(label.split()[1]) if label.startswith("over") else -1
            high = float(label.split()[-1]) if " to " in label else 100
            expected_count = sum(low < mark <= high for mark in marks)
            assert share * len(marks) == pytest.approx(expected_count)
            assert not 0 < expected_count < 5


def test_trend_lists_the_ratio_of_each_snapshot(build_repair_page):
    build_repair_page(MARKS_BY_TEAM | {"b": range(35, 75)}, snapshot="2025-01-01")
    page = build_repair_page(MARKS_BY_TEAM)
    assert [page.find_row(snapshot)[0] for snapshot in ("2025-01-01", "2026-01-01")] == [
        "25.0%",
        "50.0%",
    ]


def test_rule_that_is_met_calls_for_no_repair(build_repair_page):
    page = build_repair_page(MARKS_BY_TEAM | {"b": range(48, 88)}, title="Promotions, 2026")
    assert "<h1>Promotions, 2026</h1>" in page.html
    assert "The rule calls for no repair" in page.text
    assert "worth its cost" not in page.text


@pytest.mark.parametrize(
    ("is_numeric", "bin_labels", "expected_label", "expected_shares"),
    [
        (True, ["up to 1", "over 1 to 2", "over 2", "(missing)"], "up to 2", [0.7, 0.2]),
        (False, ["w", "x", "y", "z"], "y", [0.2, 0.6]),
    ],
)
def test_contrast_is_the_range_or_category_that_differs_most(
    is_numeric, bin_labels, expected_label, expected_shares
):
    shares = {"before": {"a": [0.4, 0.3, 0.2, 0.1], "b": [0.1, 0.1, 0.6, 0.2]}}
    contrast = FeatureDistribution("f", is_numeric, bin_labels, shares).find_largest_contrast()
    assert contrast.bin_label == expected_label
    assert list(contrast.shares.values()) == pytest.approx(expected_shares)
