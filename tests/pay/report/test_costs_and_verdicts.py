"""The three costs and the adjusted verdicts, on the page and in the terminal summary."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import COLUMNS, fetch_rows, run_audit_in_process

from evenhand.cli.summary import format_run_summary
from evenhand.storage.store import Store

SUPPRESSED = "not shown"
RELEASED_STORE = Path(__file__).parents[2] / "storage/fixtures/store-format-1-methods"
# The payroll is 20 * 900 + 20 * 1,000 + 2 * 190 = 38,380, and the men's mean is 1,009.50.
PAYROLL = {
    f"{sex}{index}": (sex, start + index)
    for sex, start in (("F", 900), ("M", 1000))
    for index in range(20)
}


def publish_people(directory, people=PAYROLL, snapshot="2026-01-01", overrides=None, **settings):
    if overrides:
        lines = (f"{name},{amount},Private reason" for name, amount in overrides.items())
        (directory / "overrides.csv").write_text("\n".join(["id,adjustment,reason", *lines]))
        settings["overrides"] = "overrides.csv"
    lines = (f"{name},a,{sex},{pay}" for name, (sex, pay) in people.items())
    csv_text = "\n".join(["id,job,sex,pay", *lines])
    columns = COLUMNS | {"id": "id"}
    return run_audit_in_process(directory, csv_text, snapshot, columns=columns, **settings)


def format_summary(run):
    return " ".join(format_run_summary(run, None).split())


def test_three_costs_have_currency_share_and_plan(tmp_path, parse_page):
    run = publish_people(tmp_path, method="threshold", currency="EUR")
    page, summary = parse_page(run), format_summary(run)
    # 20 * (0.95 * 1,009.50 - 909.50) = 990.50, and each raise is rounded up to a cent.
    cost = run.headline["cost"]
    assert 990.5 <= cost <= 990.8
    row = page.find_row("Bring unexplained gaps under 5% threshold method Proposed")
    assert row[:2] == ["991", "2.6%"]
    assert f"The proposed raises add up to {cost:.2f} EUR per year" in page.text
    assert re.search(rf"under 5% threshold {cost:.2f} 2.6% [\d. ]*proposed", summary)
    chance_text = f"{run.headline['pooled_chance_cost']:.0f}"
    assert page.find_row("Equalise pay at every") == ["2,000", "5.2%", chance_text]
    assert page.find_row("Option")[:2] == ["Cost in EUR per year", "Share of payroll"]
    assert f"pooled method would cost about {chance_text} by chance" in summary
    calibrated_cost = run.headline["calibrated_cost"]
    assert page.find_row("Close the gaps")[0] == f"{round(calibrated_cost, -1):,.0f}"
    assert f"evidence supports calibrated {calibrated_cost:,.0f}" in summary
    assert "which the audit does not name" not in page.text


def test_every_method_reports_the_threshold_cost(tmp_path, parse_page):
    run = publish_people(tmp_path, method="envelope")
    page = parse_page(run)
    assert page.find_row("Bring unexplained")[0] == "991"
    assert f"threshold {run.headline['threshold_cost']:.2f}" in format_summary(run)
    assert page.find_row("Equalise pay within each category alone envelope")[0] == "2,000"
    assert "currency of the payroll file, which the audit does not name" in page.text


def test_binding_budget_is_compared_with_chance_before_the_budget(tmp_path, parse_page):
    run = publish_people(tmp_path, limits={"budget": 100}, shuffles=199)
    page, chance_cost = parse_page(run), run.headline["chance_cost"]
    assert 100 < chance_cost < 1000
    assert page.find_row("Equalise pay at every") == ["2,000", "5.2%", f"{chance_cost:.0f}"]
    assert page.find_row("Spend the budget pooled method Proposed")[0] == "99.90"
    assert "Decide when to fund what the budget leaves unpaid." in page.text
    for text in (page.text, format_summary(run)):
        assert (
            f"about {chance_cost:.0f} by chance alone; its cost before the budget is more than "
            "chance explains"
        ) in text


def test_threshold_reports_the_gap_that_a_percentage_budget_affords(tmp_path, parse_page):
    run = publish_people(tmp_path, method="threshold", limits={"budget": "1%"})
    page = parse_page(run)
    # (100 - 383.80 / 20) / 1,009.50 = 8.0%
    for text in (page.text, format_summary(run)):
        assert "that the budget affords is 8.0%" in text
    assert "within a budget of 1% of payroll" in page.text


def test_gap_in_bonus_alone_is_significant(build_pay_page):
    page = build_pay_page(
        {
            ("Clerk", sex): [(40_000 + 100 * index, bonus + 20 * index) for index in range(20)]
            for sex, bonus in (("F", 1000), ("M", 5000))
        },
        method="calibrated",
    )
    basic_gap, _, total_gap, verdict, _ = page.find_row("Clerk")
    # 4,000 / (40,950 + 5,190) = 8.7%
    assert (basic_gap, total_gap[:4], verdict) == ("0.0%", "8.7%", "More than chance")
    assert "In that one, it is more than chance." in page.text
    assert "Review who gets bonus, and why. It makes up 8.7 points of the gap." in page.text
    assert "Clerk 8.7% More than chance Act first" in format_summary(page.run)


def test_gap_that_tenure_explains_names_the_factor(tmp_path, parse_page):
    lines = (
        f"a,{sex},{40_000 * 1.02 ** (start + index) * noise:.2f},{start + index + 0.5}"
        for sex, start in (("F", 0), ("M", 5))
        for index in range(10)
        for noise in (0.99, 1.01)
    )
    run = run_audit_in_process(
        tmp_path,
        "\n".join(["job,sex,pay,tenure", *lines]),
        columns=COLUMNS | {"factors": ["tenure"]},
        method="calibrated",
    )
    page, summary = parse_page(run), format_summary(run)
    raw_gap, adjusted_gap, *other_cells = page.find_row("a women")
    # 1 - 1.02 ** -5 = 9.4%
    assert (raw_gap, adjusted_gap[:4]) == ("9.4%", "0.0%")
    assert other_cells == ["tenure", "Could be chance", "0"]
    assert "Record the reason: the factors take the gap under 5%" in page.text
    assert "In that one, the factors explain it: record the reason." in page.text
    assert page.find_row("Factor: tenure") == ["9.4"]
    assert "a 9.4% 0.0% tenure Could be chance Record the reason" in summary
    assert "9.4 Factor: tenure 0.0 Unexplained gap" in summary


def test_inversions_are_counted(tmp_path, parse_page):
    lines = (
        f"a,{sex},{start + 10 * index + 40 * (index % 3)},{index + 0.5}"
        for sex, start in (("F", 900), ("M", 1000))
        for index in range(20)
    )
    csv_text = "\n".join(["job,sex,pay,tenure", *lines])
    run = run_audit_in_process(tmp_path, csv_text, columns=COLUMNS | {"factors": ["tenure"]})
    count = len(fetch_rows(run, "FROM inversions"))
    assert count > 1
    assert f"put {count} people behind a colleague" in parse_page(run).text
    assert f"{count} put behind a colleague" in format_summary(run)


@pytest.mark.parametrize(("method", "pooled_text"), [("pooled", "2,680"), ("envelope", SUPPRESSED)])
def test_one_override_cannot_be_derived_from_two_costs(tmp_path, parse_page, method, pooled_text):
    run = publish_people(tmp_path, overrides={"F13": 777}, method=method)
    page = parse_page(run)
    assert "add up to 2,677" in page.text
    assert page.find_row("Equalise pay at every")[0] == pooled_text
    assert not re.search(r"\b(2,000|777|F13|Private reason)\b", page.text)
    assert "What each budget achieves" not in page.text
    assert "sets the raise of 1 person" in page.text
    assert "1 with an override" in format_summary(run)


def test_cost_before_the_budget_is_suppressed_if_few_are_raised(tmp_path, parse_page):
    people = {name: (sex, 1000) for name, (sex, _) in PAYROLL.items()} | {"F0": ("F", 679)}
    overrides = {f"M{index}": 10 for index in range(6)}
    page = parse_page(publish_people(tmp_path, people, overrides=overrides, limits={"budget": 99}))
    assert page.run.headline["unbudgeted_cost"] == 321
    assert page.find_row("Equalise pay at every")[0] == SUPPRESSED
    assert not re.search(r"\b321\b", page.text)


def test_one_joiner_withholds_exact_costs_shares_and_parts(tmp_path, parse_page):
    publish_people(tmp_path, method="calibrated")
    people = PAYROLL | {"NEW": ("F", 1234)}
    page = parse_page(publish_people(tmp_path, people, "2026-02-01", method="calibrated"))
    for option in ("Close the gaps", "Bring unexplained", "Equalise pay at every"):
        assert page.find_row(option) == [SUPPRESSED]
    assert "Share of payroll" not in page.text
    assert "What makes up the gap" not in page.text


def test_zero_cost_is_shown_after_one_joiner(tmp_path, parse_page):
    people = {name: (sex, 1000 + pay % 100) for name, (sex, pay) in PAYROLL.items()}
    publish_people(tmp_path, people, method="calibrated")
    people |= {"NEW": ("F", 1010)}
    page = parse_page(publish_people(tmp_path, people, "2026-02-01", method="calibrated"))
    assert "The audit proposes no raises." in page.text


def test_settings_table_quotes_no_id_of_a_nested_filter(tmp_path, parse_page):
    filings = {"uk": {"ordinary_pay": ["pay"], "reduced_pay": {"id": ["F13"]}}}
    page = parse_page(publish_people(tmp_path, filings=filings, full_time_hours=40))
    assert page.find_row("filings.uk.reduced_pay") == ["by id"]
    assert "F13" not in page.text


def test_summary_of_every_released_run_prints(tmp_path):
    store = Store.open(shutil.copytree(RELEASED_STORE, tmp_path / "store"))
    summaries = {run.run_id[:8]: format_summary(run) for run in store.list_runs()}
    assert len(summaries) == 5
    assert all("threshold not computed" in summary for summary in summaries.values())
    assert re.search(r"every rank pooled 22,153 [\d.]+% [\d,.]+ proposed", summaries["31d505c0"])
    assert re.search(r"the budget pooled 5,000 [\d.]+% proposed", summaries["5a42a2b8"])
    assert "by chance alone" not in summaries["5a42a2b8"]
