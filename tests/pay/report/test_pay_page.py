"""The figures and text of a pay audit's report, for each kind of setting."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, fetch_rows, run_audit_in_process
from payrolls import generate_payroll

from evenhand.pay.report.curves import read_curves
from evenhand.reporting.context import ReportContext

TEN_PERCENT_GAP = {("a", "F"): [900] * 20, ("a", "M"): [1000] * 20}


def test_findings_name_the_groups_and_pay_period(build_pay_page):
    page = build_pay_page(TEN_PERCENT_GAP, pay_period="month")
    assert "average pay is 10.0% lower for women than for men" in page.text
    assert "raises for 20 people, costing 2,000 per month" in page.text
    assert page.find_row("Mean gap in pay") == ["10.0%", "0.0%"]
    assert page.find_row("Lowest paid quarter") == ["100.0% / 0.0%"]
    assert "every row. After the raises: 50.0% / 50.0%" in page.text
    assert page.find_row("a women: 20, men: 20")[-1] == "2,000"
    assert "10% to 20% 20 people" in page.text
    assert page.find_row("SHA-256") == [page.run.input_sha256]


def test_gap_below_threshold_is_not_rounded_to_five_percent(build_pay_page):
    page = build_pay_page({("a", "F"): [9.50383] * 5, ("a", "M"): [10] * 5})
    assert page.find_row("Mean gap in pay")[0] == "4.96%"
    assert "has no gap of 5% or more" in page.text
    assert " 5.0%" not in page.text


def test_negative_gap_is_described_as_higher_pay(build_pay_page):
    page = build_pay_page({("a", "F"): [120] * 5, ("a", "M"): [100] * 5})
    assert "20.0% higher for women than for men" in page.text
    assert page.find_row("Mean gap in pay")[0] == "−20.0%"


def test_equal_pay_has_zero_cost(build_pay_page):
    page = build_pay_page({("a", sex): range(100, 120) for sex in "FM"})
    assert "about the same for women as for men" in page.text
    assert "The audit proposes no raises." in page.text
    assert page.find_row("Mean gap in pay") == ["0.0%"]


def test_single_group_categories_are_reported_as_not_compared(build_pay_page):
    page = build_pay_page({("a", "F"): [90] * 6, ("b", "M"): [100] * 6})
    assert "100.0% of the people had too few colleagues of another group" in page.text
    assert "No category holds both women and men" in page.text


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        (
            {"limits": {"budget": 1000}},
            "costing 1,000 per year (2.6% of payroll) within a budget of 1,000",
        ),
        ({"limits": {"budget": 0}}, "no raises within a budget of 0 per year"),
        ({"limits": {"max_raise": 0.05}}, "2% to 5% 20 people"),
        ({"method": "calibrated"}, "Proposed: calibrated method"),
        ({"method": {"name": "reference", "reference_group": "men"}}, "costing 500 per year"),
        (
            {"method": {"name": "reference", "reference_group": "women", "direction": "both"}},
            "for 20 people, at a net cost of −500 per year",
        ),
    ],
)
def test_text_reflects_method_and_limits(build_pay_page, settings, expected_text):
    assert expected_text in build_pay_page(TEN_PERCENT_GAP, **settings).text


def test_negative_values_are_described_by_the_gap_formula(build_pay_page):
    scores = {("a", "F"): range(-30, -10), ("a", "M"): range(-20, 0)}
    page = build_pay_page(scores, method={"name": "envelope", "direction": "both"})
    assert "as (men − women) / men, is −95.2%" in page.text


def test_third_group_has_its_own_cost_and_curve(build_pay_page):
    groups = {"women": ["F"], "men": ["M"], "other": ["X"]}
    page = build_pay_page(TEN_PERCENT_GAP | {("a", "X"): [800] * 20}, groups=groups)
    assert "the raises cover all 3 groups" in page.text
    assert "other: 20 people 4,000" in page.text
    assert "women men other Target" in page.text


def test_intersectional_groups_have_no_statutory_figures(tmp_path, parse_page):
    frame = generate_payroll(900, 3).assign(age=np.resize(["young", "middle", "old"], 900))
    columns = COLUMNS | {"group": ["sex", "age"]}
    page = parse_page(run_audit_in_process(tmp_path, frame.to_csv(index=False), columns=columns))
    group_a, group_b = page.run.headline["group_a"], page.run.headline["group_b"]
    assert f"mean pay gap between {group_a} and {group_b}" in page.text
    assert "the raises cover all 6 groups" in page.text
    assert page.find_row("Mean gap in") is None


def test_target_curves_equal_bin_means_of_row_targets(tmp_path):
    frame = generate_payroll(4000, 1).assign(job=np.resize(["1131", "1131", "1132"], 4000))
    frame.loc[frame["job"] == "1132", "pay"] *= 1.2
    run = run_audit_in_process(tmp_path, frame.to_csv(index=False), code="xxc")
    with run.connect() as database:
        [curves] = read_curves(ReportContext.read(database, [], {}))
    from_clause = f"FROM adjustments WHERE category = '{curves.category}'"
    [category_mean] = fetch_rows(run, f"SELECT avg(value) AS pay {from_clause}")
    assert set(curves.target_curves) == {"local_target", "pooled_target", "target"}
    for column_name, curve in curves.target_curves.items():
        for percentile, relative_pay in curve:
            in_bin = f"abs(percentile - {percentile}) < .05"
            [bin_mean] = fetch_rows(
                run, f"SELECT avg({column_name}) AS pay {from_clause} AND {in_bin}"
            )
            assert relative_pay == pytest.approx(bin_mean["pay"] / category_mean["pay"], abs=0.005)


def test_trend_lists_the_gap_of_each_snapshot(build_pay_page):
    build_pay_page(TEN_PERCENT_GAP | {("a", "F"): [800] * 20}, snapshot="2025-01-01")
    page = build_pay_page(TEN_PERCENT_GAP)
    assert page.find_row("2025-01-01") == ["40", "20.0%", "20.0%", "4,000"]
    assert page.find_row("2026-01-01") == ["40", "10.0%", "10.0%", "2,000"]


def test_excluded_rows_are_counted_by_reason(build_pay_page):
    page = build_pay_page(TEN_PERCENT_GAP | {("b", "F"): ["", "", *[900] * 8]})
    assert page.find_row("Set aside: the pay is absent") == ["2", "4.0%"]
    assert page.find_row("Not compared: the category has one group") == ["8", "16.0%"]


def test_blocked_run_has_no_report(tmp_path):
    run = run_audit_in_process(tmp_path, "job,sex,pay\na,F,1\na,F,2\n")
    assert run.status == "blocked"
    assert not (run.path / "report.html").exists()


def test_report_size_is_bounded_for_5000_categories(tmp_path, parse_page):
    jobs = np.repeat(np.arange(5000), 10)
    lines = (
        f"{job},{'FM'[index % 2]},{900 + index % 2 * 100 + index % 7}"
        for index, job in enumerate(jobs)
    )
    page = parse_page(run_audit_in_process(tmp_path, "\n".join(["job,sex,pay", *lines])))
    assert len(page.html.encode()) < 200_000
    assert "leaves out 4,970. Every category is in the confidential workbook" in page.text


def test_montgomery_report_matches_expected_figures(shared, tmp_path, parse_page):
    columns = {"value": "Base_Salary", "group": "Gender", "category": "Department", "pool": "Grade"}
    columns["variable"] = ["Overtime_Pay", "Longevity_Pay"]
    page = parse_page(
        run_audit_in_process(tmp_path, input=shared / "data/montgomery-2023.csv", columns=columns)
    )
    expected = {
        "Mean gap in total pay": "13.7%",
        "Median gap in total pay": "12.4%",
        "Mean gap in basic pay": "5.3%",
        "Median gap in variable pay, among": "60.4%",
        "Share of women who get": "50.8%",
        "Set aside": "33",
    }
    assert {name: page.find_row(name)[0] for name in expected} == expected
    assert "women: 2,230 people 13.7 million" in page.text
    assert "add up to 21,864,12" in page.text
    assert "Do not yet approve the proposed raises" in page.text
    assert "among those who get any, is 54.9% lower for women" in page.text
    payroll = pd.read_csv(shared / "data/montgomery-2023.csv")
    means = payroll.groupby("Gender")[["Base_Salary", *columns["variable"]]].mean()
    overtime_part = (means.loc["M"] - means.loc["F"])["Overtime_Pay"] / means.loc["M"].sum()
    assert page.find_row("Variable pay: Overtime Pay") == [f"{100 * overtime_part:.1f}"]


def test_report_modules_import_no_heavy_library():
    code = (
        "import sys, evenhand.reporting.page, evenhand.pay.report.document, "
        "evenhand.disparate_impact.report.document; print(*sys.modules)"
    )
    loaded_modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "scipy", "sklearn", "dagster"} & set(loaded_modules)
