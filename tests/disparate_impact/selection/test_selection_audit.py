"""Selection audits from the audit file to the run, its page and its commands."""

from dataclasses import replace

import pytest
from impact_helpers import make_decisions, publish_impact_audit, read_table, write_audit_file
from pandas.testing import assert_frame_equal

from evenhand import DataError, SettingsError, measure_impact, run_audit
from evenhand.audits.diff.comparison import compare_runs
from evenhand.audits.diff.input_changes import list_setting_changes
from evenhand.audits.verification import verify_run
from evenhand.cli.summary import format_run_summary
from evenhand.storage.store import Store

HIRING = {
    "kind": "selection",
    "protected": ["sex", "race"],
    "outcome": {"column": "hired", "favourable": 1},
}
COUNTS = {
    ("F", "Black"): (4, 20),
    ("F", "White"): (8, 20),
    ("M", "Black"): (18, 40),
    ("M", "White"): (30, 40),
}


def make_applicants(extra_counts=None):
    frame = make_decisions(COUNTS | (extra_counts or {}), ("sex", "race"))
    return frame.assign(job=frame.index % 2, good=frame.index // 2 % 2)


@pytest.fixture(scope="module")
def hiring(tmp_path_factory):
    """The input, the store and the run of an audit that Dagster executes."""
    directory = tmp_path_factory.mktemp("hiring")
    frame = make_applicants({("Unknown", ""): (5, 6)})
    settings = HIRING | {"within": "job", "truth": {"column": "good", "favourable": 1}}
    [run] = run_audit(write_audit_file(directory, frame, **settings), store=directory / "store")
    return frame, Store(directory / "store"), run


def test_audit_publishes_the_rows_of_measure_impact(hiring):
    frame, _, run = hiring
    expected = measure_impact(frame, ["sex", "race"], "hired", "job", truth="good")
    assert_frame_equal(
        read_table(run.path, "impact_tests")[expected.columns], expected, check_dtype=False
    )
    results = read_table(run.path, "attribute_results")
    assert results.impact_ratio.tolist() == pytest.approx([0.5, 11 / 19, 4 / 15])
    assert results.unknown.tolist() == [6, 6, 6]
    assert (run.headline["headcount"], run.headline["rows_set_aside"]) == (120, 6)
    assert list(run.warnings) == ["meets_rule"]


def test_page_has_the_tables_of_local_law_144(hiring, parse_page):
    page = parse_page(hiring[2])
    rows = {row[0]: row[1:4] for row in page.rows if len(row) >= 5}
    assert rows["F"] == ["40", "12", "30.0%"]
    assert rows["White reference"] == ["60", "38", "63.3%"]
    assert rows["F / Black"] == ["20", "4", "20.0%"]
    assert page.text.count("People whose group is unknown: 6.") == 3
    assert "By sex, race and sex / race, the decisions do not meet the 80% rule" in page.text
    assert ["F", "30.0% of 20", "30.0% of 20"] in page.rows


def test_run_is_verified_and_summarised(hiring):
    _, store, run = hiring
    verification = verify_run(store, run.path)
    assert (verification.errors, verification.scope.endswith("the same results")) == ([], True)
    summary = " ".join(format_run_summary(run, None).split())
    assert "sex / race 6 26.7%" in summary


def test_diff_and_trend_show_the_changed_rates(tmp_path, parse_page):
    old_run = publish_impact_audit(tmp_path, make_applicants(), "2025-01-01", **HIRING)
    new_run = publish_impact_audit(tmp_path, make_applicants({("F", "Black"): (12, 20)}), **HIRING)
    text = " ".join(compare_runs(old_run, new_run).split())
    assert "Cause: the data alone." in text
    assert "sex: F 40 30.0% → 50.0% 50.0% → 83.3%" in text
    assert parse_page(new_run).find_row("2025-01-01") == ["26.7%"]


def test_small_group_cannot_be_derived_from_the_page(tmp_path, parse_page):
    frame = make_applicants({("F", "Asian"): (1, 2), ("M", "Asian"): (6, 12)})
    page = parse_page(publish_impact_audit(tmp_path, frame, **HIRING))
    shown = {row[0].removesuffix(" reference") for row in page.rows if " / " in row[0]}
    shown = {name.partition(" against ")[0] for name in shown}
    assert ["Asian", "14", "7"] in [row[:3] for row in page.rows]
    # Each total that has the small cell has another hidden cell, and so has each of theirs.
    assert shown == {"F / White", "M / White"}


def test_named_reference_and_scoring_rate(tmp_path, parse_page):
    frame = make_applicants({("F", "Refugee"): (0, 20)}).assign(mark=range(140))
    settings = {"outcome": None, "score": "mark", "ignore_groups": "refugee"}
    run = publish_impact_audit(
        tmp_path, frame, **HIRING | settings, reference_group={"race": "black"}
    )
    tests = read_table(run.path, "impact_tests", "attribute = 'race'")
    assert tests.selected.tolist() == [10, 40]
    assert tests.impact_ratio.tolist() == [1, 4]
    assert "Scoring rate" in parse_page(run).text


@pytest.mark.parametrize(
    ("frame", "settings", "error", "message"),
    [
        (make_applicants().assign(sex="F"), {}, DataError, "no two groups.*'sex' are 'F'"),
        (make_applicants().assign(race=""), {}, DataError, "'race' are all unknown"),
        (make_applicants(), {"reference_group": {"sex": "X"}}, DataError, "'X' has 0 row"),
        (make_applicants(), {"truth": {"column": "good", "favourable": 2}}, DataError, "no row"),
        (make_applicants().assign(good=1), {"outcome": None, "score": "good"}, DataError, "median"),
        (make_applicants(), {"score": "good"}, SettingsError, "either `outcome`"),
    ],
)
def test_unusable_input_is_named(tmp_path, frame, settings, error, message):
    with pytest.raises(error, match=message):
        publish_impact_audit(tmp_path, frame, **HIRING | settings)


def test_key_that_an_earlier_version_lacked_is_no_change_of_settings(hiring):
    run = hiring[2]
    settings = {key: value for key, value in run.settings.items() if key != "min_group_size"}
    assert list_setting_changes(replace(run, settings=settings), run) == []
