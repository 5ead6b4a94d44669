"""Repair audits from the audit file to the published run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from impact_helpers import publish_run, read_repaired_rows, read_table, write_audit_file
from pandas.testing import assert_frame_equal
from scipy.stats import kendalltau

from evenhand import DataError, DisparateImpactRemover, SettingsError, run_audit

DATA = Path(__file__).parents[2] / "data"
RULE = {"weights": {"oral": 0.4, "written": 0.6}, "pass_mark": 70}
EXAM = {"protected": "group", "features": ["oral", "written"], "rule": RULE}
HIRING = EXAM | {"rule": None, "outcome": {"column": "result", "favourable": "hired"}}


def make_exam(rows=60):
    random = np.random.default_rng(0)
    group = np.resize(["a", "b"], rows)
    marks = random.normal(np.where(group == "a", 75, 65), 8, (2, rows)).round()
    result = np.where(marks.mean(axis=0) > 70, "hired", "rejected")
    columns = {"group": group, "oral": marks[0], "written": marks[1], "result": result}
    return pd.DataFrame(columns).astype(object)


def make_exam_with_cell(column, value, row=3):
    frame = make_exam()
    frame.loc[row, column] = value
    return frame


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    [run] = run_audit(DATA / "loans.yaml", store=tmp_path_factory.mktemp("loans"))
    return run.path


def test_auto_picks_the_lowest_level_whose_interval_meets_the_rule(loans):
    levels = read_table(loans, "repair_levels", "technique = 'repair'")
    [chosen] = levels[levels.chosen].itertuples()
    assert 0 < chosen.level == levels.level[levels.ratio_low >= 0.8].min() < 1
    [run] = read_table(loans, "runs").itertuples()
    source = pd.read_csv(DATA / "loans.csv")
    older, young = (source.decision == "approved").groupby(source.age <= 25).mean()
    assert run.impact_ratio_before == pytest.approx(young / older)
    assert (run.level, run.impact_ratio_after) == (chosen.level, chosen.impact_ratio)


def test_one_table_compares_the_techniques(loans):
    others = read_table(loans, "repair_levels", "level IS NULL").set_index("technique").impact_ratio
    assert list(others.index) == [
        "observed",
        "attribute_removal",
        "relabelling",
        "preferential_sampling",
        "group_blind",
    ]
    assert min(others.relabelling, others.preferential_sampling) > others.attribute_removal + 0.05
    assert others.group_blind >= 0.8
    tests = read_table(loans, "impact_tests", "judged AND level IS NULL")
    assert tests.impact_ratio.tolist() == others.tolist()


def test_the_kept_repair_reproduces_the_kept_rows(loans):
    again = DisparateImpactRemover.load(loans / "repair.npz")
    rows = again.transform(pd.read_csv(DATA / "loans.csv"))
    assert_frame_equal(
        rows, read_repaired_rows(loans)[rows.columns], check_dtype=False, check_exact=True
    )


def test_the_features_are_described_in_coarse_bins(loans):
    assert read_table(loans, "proxies").feature.iloc[[0, -1]].tolist() == [
        "years_in_job",
        "debt_ratio",
    ]
    bins = read_table(loans, "feature_distributions")
    assert (
        bins.groupby(["feature", "stage", "group_name"]).share.sum().tolist()
        == [pytest.approx(1)] * 20
    )
    before = bins[bins.stage == "before"]
    assert before.groupby(["feature", "bin"]).people.sum().min() >= 5
    lowest = before.query("feature == 'income' and label == 'up to 25,000'").set_index("group_name")
    source = pd.read_csv(DATA / "loans.csv")
    assert lowest.people["age <= 25"] == len(source.query("age <= 25 and income <= 25000"))


@pytest.mark.usefixtures("end_levels_only")
def test_ricci(shared, tmp_path):
    rule = {"weights": {"Oral": 0.4, "Written": 0.6}, "pass_mark": 70}
    settings = {"protected": ["Race"], "features": ["Oral", "Written"], "within": ["Position"]}
    run = publish_run(tmp_path, shared / "data/ricci.csv", rule=rule, **settings)
    before = read_table(run, "selection_rates", "level = 0")[
        ["group_name", "selected", "headcount"]
    ]
    assert before.to_numpy().tolist() == [["B", 9, 27], ["H", 6, 23], ["W", 41, 68]]

    source, rows = pd.read_csv(shared / "data/ricci.csv"), read_repaired_rows(run)
    for _, sitting in source.groupby("Position"):
        marks = sitting.groupby("Race").Written
        percentile = (marks.rank() - 0.5) / marks.transform("size")
        expected = np.median([np.quantile(x, percentile, method="hazen") for _, x in marks], axis=0)
        assert rows.Written[sitting.index].to_numpy() == pytest.approx(expected)
    passed = (0.4 * rows.Oral + 0.6 * rows.Written >= 70).groupby(rows.Race).sum()
    assert read_table(run, "selection_rates", "level = 1").selected.tolist() == passed.tolist()
    taus = rows.groupby("Position").apply(lambda x: len(x) * kendalltau(x.score_before, x.score)[0])
    assert read_table(run, "repair_levels", "chosen").utility[0] == pytest.approx(taus.sum() / 118)


@pytest.mark.usefixtures("end_levels_only")
def test_german(shared, tmp_path):
    run = publish_run(
        tmp_path,
        shared / "data/german-credit.csv",
        protected={"column": "age", "at_most": 25},
        features=["checking_status", "duration", "credit_amount", "employment", "housing"],
        outcome={"column": "class", "favourable": ["good"]},
    )
    assert round(read_table(run, "runs").impact_ratio_before[0], 3) == 0.795
    rates = read_table(run, "selection_rates", "technique = 'observed'")
    assert rates.set_index("group_name").headcount.to_dict() == {"age <= 25": 190, "age > 25": 810}


@pytest.mark.usefixtures("end_levels_only")
def test_adult(shared, tmp_path):
    run = publish_run(
        tmp_path,
        shared / "data/adult-train.csv",
        protected="sex",
        features=["age", "education-num", "capital-gain", "capital-loss", "hours-per-week"],
        outcome={"column": "income-per-year", "favourable": ">50K"},
    )
    [observed] = read_table(run, "repair_levels", "technique = 'observed'").itertuples()
    assert (round(observed.impact_ratio, 3), round(observed.threshold, 4)) == (0.358, 0.4863)
    assert (
        round(read_table(run, "selection_rates", "technique = 'observed'").rate.min(), 4) == 0.1095
    )
    before, after = read_table(run, "repair_levels", "level IN (0, 1)").itertuples()
    assert round(before.impact_ratio, 2) == 0.63
    assert after.impact_ratio >= 0.8
    assert before.utility - after.utility <= 0.025
    assert after.verdict == "not_certified"


def test_a_model_is_judged_on_rows_that_it_has_not_seen(tmp_path):
    frame = make_exam(300).assign(
        result=np.random.default_rng(1).choice(["hired", "rejected"], 300)
    )
    frame["name"] = [f"person {row}" for row in range(300)]  # a model can learn these by heart
    run = publish_run(tmp_path, frame, **HIRING | {"features": ["oral", "name"]})
    assert read_table(run, "repair_levels").utility.max() < 0.6
    assert set(read_table(run, "feature_distributions", "feature = 'name'").label) == {"(other)"}


@pytest.mark.usefixtures("end_levels_only")
def test_the_same_input_gives_the_same_run(tmp_path):
    frame = make_exam_with_cell("oral", "")
    first, second = (publish_run(tmp_path / name, frame, **HIRING) for name in "ab")
    for name in ("selection_rates", "repair_levels", "proxies", "feature_distributions"):
        tables = (read_table(run, name).drop(columns="run_id") for run in (first, second))
        assert_frame_equal(*tables, check_exact=True)
    for name in ("repaired.csv", "repair.npz"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    assert read_repaired_rows(first).loc[3, ["oral", "status"]].fillna("gap").tolist() == [
        "gap",
        "repaired",
    ]


@pytest.mark.usefixtures("end_levels_only")
def test_every_row_is_accounted_for(tmp_path):
    frame = make_exam().assign(status="sat", ref=[f"=HYPERLINK({row})" for row in range(60)])
    frame.loc[0, "status"], frame.loc[1, "group"], frame.loc[2, "oral"] = "absent", "N/A", ""
    frame.loc[3, "written"], frame.loc[4, "group"], frame.loc[5, "ref"] = "ill", "@c", ""
    frame.loc[0, "oral"], frame.loc[6, "group"] = "did not come", " A "
    settings = {"id": "ref", "include": {"status": "sat"}, "on_invalid": "set_aside"}
    run = publish_run(tmp_path, frame, **EXAM, **settings, within="status")
    rows = read_repaired_rows(run)
    assert rows.row_number.tolist() == list(range(1, 61))
    assert rows.evenhand_status.tolist() == ["set_aside"] * 4 + ["unrepaired"] + ["repaired"] * 55
    assert rows.reason[:4].tolist() == [
        "left out by `include` on status",
        "group is absent",
        "oral is absent",
        "written is not a number",
    ]
    assert rows.written[:4].isna().all()
    assert rows.oral[4] == frame.oral[4]
    assert (rows.ref[7], rows.group[4]) == ("'=HYPERLINK(7)", "'@c")
    assert read_table(run, "runs")[["headcount", "rows_set_aside"]].to_numpy().tolist() == [[56, 4]]
    assert read_table(run, "problems").line.sort_values().tolist() == [3, 4, 5, 6, 7]
    assert read_table(run, "selection_rates", "level = 1").compared.tolist() == [False, True, True]
    assert "@c" not in set(read_table(run, "feature_distributions").group_name)


@pytest.mark.usefixtures("end_levels_only")
def test_a_mark_exactly_on_the_line_passes(tmp_path):
    frame = pd.DataFrame({"group": [*"ab"] * 6, "oral": [58] * 6 + [50] * 6})
    frame["written"] = frame.oral
    assert 0.3 * 58 + 0.7 * 58 < 58
    rule = {"weights": {"oral": 0.3, "written": 0.7}, "pass_mark": 58}
    assert (
        read_repaired_rows(publish_run(tmp_path, frame, **EXAM | {"rule": rule})).selected.sum()
        == 6
    )


def test_auto_says_when_no_level_meets_the_rule(tmp_path):
    # Each mark has one distribution in both groups, but only in `a` do the two go together.
    marks = list(range(50, 80))
    frame = pd.DataFrame({"group": ["a"] * 30 + ["b"] * 30, "oral": marks * 2})
    run = publish_run(tmp_path, frame.assign(written=marks + marks[::-1]), **EXAM, level="auto")
    assert not read_table(run, "repair_levels").chosen.any()
    assert read_table(run, "runs").level.isna().all()
    assert "no repair level meets the 80% rule" in read_table(run, "problems").reason[0]
    assert set(read_repaired_rows(run).status) == {"unrepaired"}
    assert not (run / "repair.npz").exists()


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (
            make_exam_with_cell("oral", "good"),
            EXAM,
            "line 5, column 'oral': oral is not a number.*good",
        ),
        (make_exam_with_cell("oral", "good"), HIRING, "line 5, column 'oral'"),
        (make_exam_with_cell("oral", "70%"), EXAM, "line 5, column 'oral': oral mixes per cent"),
        (
            make_exam().assign(result="hired"),
            HIRING,
            "only one value: column 'result' holds 'hired'",
        ),
        (
            make_exam().replace("hired", "yes"),
            HIRING,
            "`favourable` matches no row.*'rejected', 'yes'",
        ),
        (make_exam().assign(result=["hired"] * 58 + ["no"] * 2), HIRING, "fewer than 5 rows"),
        (make_exam().assign(written=""), HIRING, "written is empty"),
        (make_exam().assign(group="a"), EXAM, "no two groups have 5 people"),
        (make_exam(600).assign(group=np.arange(600) % 60), EXAM, "makes 60 groups"),
        (make_exam().assign(oral=1, written=2), EXAM, "nobody reaches the pass mark"),
        (
            make_exam().assign(ref=[7, *range(1, 60)]),
            EXAM | {"id": "ref"},
            "line 2.*id is repeated",
        ),
    ],
)
def test_bad_data_blocks_the_run_and_is_named(tmp_path, frame, settings, message):
    with pytest.raises(DataError, match=message):
        publish_run(tmp_path, frame, **settings)


def test_a_blocked_run_is_published_without_a_repair(tmp_path):
    file = write_audit_file(tmp_path, make_exam_with_cell("oral", "good"), **EXAM)
    with pytest.raises(DataError, match="line 5, column 'oral'"):
        run_audit(file, store=tmp_path / "store")
    kept = {path.name for path in (tmp_path / "store").rglob("*")}
    assert "manifest.json" in kept
    assert not kept & {"repaired.csv", "repair.npz"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"level": 1.5}, "level.* from 0 to 1, or auto, not '1.5'"),
        ({"rule": None}, "either `rule`"),
        ({"rule": RULE | {"top": 3}}, "either `pass_mark` or `top`"),
        ({"rule": {"weights": {"oral": 1}, "top": 0}}, "whole number above 0"),
        ({"rule": {"weights": {"oral": 1}, "top": {"a": 1}}}, "column under `within`"),
        (HIRING | {"method": "score"}, "`method: score` repairs the score of a `rule`"),
        ({"reference_group": {"oral": "a"}}, "`reference_group` names 'oral'"),
        ({"features": ["oral"]}, "names 'written'"),
        ({"within": "group"}, "'group' is listed under `within` and under `protected`"),
        ({"categorical": "oral"}, "weighs 'oral' as a number"),
    ],
)
def test_bad_settings_are_named(tmp_path, change, message):
    with pytest.raises(SettingsError, match=message):
        publish_run(tmp_path, make_exam(), **EXAM | change)
