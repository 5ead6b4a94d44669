"""The verdicts of repair audits: strata, unknown groups, invalid features and `level: auto`."""

import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from impact_helpers import make_decisions, publish_impact_audit, publish_run, read_table

from evenhand import DisparateImpactRemover, certify
from evenhand.core.repair.group_cells import GroupCells
from evenhand.core.repair.rates import SelectionRates
from evenhand.disparate_impact.estimators import level_search
from evenhand.disparate_impact.estimators.level_search import choose_level
from evenhand.disparate_impact.transforms import predictability

HIRING = {"protected": "group", "features": "mark", "outcome": {"column": "hired", "favourable": 1}}


def add_marks(frame):
    """Add marks from 40 to 99, of which those of the hired rows reach 70."""
    return frame.assign(mark=40 + 30 * frame.hired + frame.index % 30)


def test_opposite_strata_do_not_cancel(tmp_path, parse_page):
    counts = {("clerk", "F"): (60, 100), ("clerk", "M"): (30, 100)}
    counts |= {("driver", "F"): (30, 100), ("driver", "M"): (60, 100)}
    frame = add_marks(make_decisions(counts, ("job", "sex")))
    rule = {"weights": {"mark": 1}, "pass_mark": 70}
    run = publish_impact_audit(
        tmp_path, frame, protected="sex", features="mark", within="job", rule=rule, level="auto"
    )
    observed, applied = read_table(
        run.path, "repair_levels", "chosen OR level IS NULL"
    ).itertuples()
    assert (observed.impact_ratio, observed.meets_rule) == (0.5, False)
    assert observed.verdict == "not_certified"
    assert applied.level > 0
    tests = read_table(run.path, "impact_tests", "judged")
    assert tests[tests.technique == "observed"].impact_ratio.tolist() == [0.5, 0.5]
    assert tests[tests.level == applied.level].impact_ratio.min() == applied.impact_ratio >= 0.8
    page = parse_page(run)
    assert "in “clerk”, the group “M” is selected 50% as often as “F”: 30% against 60%" in page.text
    assert ["F in driver, against M", "30 of 100", "60 of 100"] in [row[:3] for row in page.rows]


def test_unknown_is_no_group(tmp_path, parse_page):
    frame = add_marks(make_decisions({"F": (20, 40), "M": (20, 40), "Unknown": (5, 6)}))
    run = publish_impact_audit(tmp_path, frame, **HIRING, level="auto")
    assert (run.headline["impact_ratio_before"], run.headline["rows_set_aside"]) == (1, 6)
    assert "The group of 6 people is unknown" in parse_page(run).text
    assert list(run.warnings) == ["level_has_margin"]


@pytest.mark.usefixtures("end_levels_only")
def test_invalid_feature_removes_no_decision(tmp_path, parse_page):
    frame = add_marks(make_decisions({"F": (20, 50), "M": (35, 50)})).astype(str)
    frame.loc[20:34, "mark"], frame.loc[85:95, "mark"] = "50%-60%", "Exempt"
    run = publish_impact_audit(tmp_path, frame, **HIRING, on_invalid="set_aside")
    assert run.headline["impact_ratio_before"] == pytest.approx(20 / 35)
    assert run.headline["headcount"] == 100
    assert parse_page(run).find_row("Kept: mark is not a number") == ["26"]


def test_ricci_level_passes_both_exams(shared, tmp_path):
    rule = {"weights": {"Oral": 0.4, "Written": 0.6}, "pass_mark": 70}
    settings = {"protected": "Race", "features": ["Oral", "Written"], "within": "Position"}
    run = publish_run(tmp_path, shared / "data/ricci.csv", rule=rule, level="auto", **settings)
    assert read_table(run, "runs").level[0] == 0.42
    rates = (
        pd.read_csv(run / "repaired.csv").groupby(["Position", "Race"]).selected.mean().unstack()
    )
    assert (rates.min(axis=1) / rates.max(axis=1)).min() >= 0.8


def test_shortened_tests_find_the_most_predictable_group(tmp_path, monkeypatch):
    """Only group d has the category z, so it is predictable until the repair is nearly full."""
    monkeypatch.setattr(predictability, "MAX_FULLY_TESTED_ROWS", 0)
    monkeypatch.setattr(predictability, "MAX_GROUPS_PER_FAILED_RESULT", 1)
    monkeypatch.setattr(level_search, "GRID_LEVELS", (0.0, 0.1))
    frame = add_marks(make_decisions({"a": (60, 90), "b": (30, 90), "c": (30, 90), "d": (30, 90)}))
    frame["kind"] = np.where(frame.group == "d", "z", "y")
    rule = {"weights": {"mark": 1}, "pass_mark": 70}
    run = publish_run(tmp_path, frame, protected="group", features=["mark", "kind"], rule=rule)
    [row] = read_table(run, "repair_levels", "level = 0.1").itertuples()
    assert not row.meets_rule
    assert row.balanced_error < 0.1


def test_headline_interval_belongs_to_one_group():
    frame = add_marks(make_decisions({"a": (500, 1000), "b": (300, 1000), "c": (20, 60)}))
    result = certify(frame, "group", "mark", "hired")
    assert result.groups.ratio_low["c"] < result.groups.ratio_low["b"]
    expected = result.groups.loc["b", ["impact_ratio", "ratio_low", "ratio_high"]].tolist()
    assert [result.impact_ratio, result.ratio_low, result.ratio_high] == expected


@pytest.mark.parametrize(("small_group_size", "expected"), [(20, 0.6), (21, None)])
def test_minor_group_does_not_veto_auto(small_group_size, expected):
    cells = GroupCells.from_rows(np.repeat([0, 1, 2], [500, 500, small_group_size]), None, 5)

    def get_rates(level):
        return SelectionRates(cells, np.array([200, 100 + round(100 * level), 0]))

    assert choose_level(get_rates, with_margin=False) == expected


def test_auto_level_holds_on_new_rows():
    simulate_lender = runpy.run_path(str(ROOT / "benchmarks/auto_level.py"))["simulate_lender"]
    # These arguments give the bundled loans.
    level, ratio = simulate_lender(seed=0, row_count=2000, new_row_count=40_000)
    assert level == 0.63
    assert ratio >= 0.8


@pytest.mark.usefixtures("end_levels_only")
def test_joint_repair_is_certified_where_the_marginal_one_is_not(tmp_path, parse_page):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"group": [*"ab"] * 1500, "x": rng.normal(size=3000)})
    frame["y"] = np.where(frame.group == "a", 0.8, -0.8) * frame.x + 0.6 * rng.normal(size=3000)
    frame["hired"] = (frame.x + rng.normal(size=3000) > -1).astype(int)
    settings = HIRING | {"features": ["x", "y"]}
    marginal = publish_impact_audit(tmp_path / "marginal", frame, **settings)
    assert marginal.headline["verdict"] == "not_certified"
    assert "Try “method: joint”" in parse_page(marginal).text
    joint = publish_impact_audit(tmp_path / "joint", frame, **settings, method="joint")
    assert joint.headline["verdict"] == "certified"
    assert "Try “method" not in parse_page(joint).text
    repaired = DisparateImpactRemover.load(joint.path / "repair.npz").transform(frame)
    assert repaired.y.to_numpy() == pytest.approx(pd.read_csv(joint.path / "repaired.csv").y)


@pytest.mark.parametrize("ties", ["spread", "keep"])
@pytest.mark.usefixtures("end_levels_only")
def test_share_of_id_dependent_decisions(tmp_path, parse_page, ties):
    # The repair lifts half of a's 80 tied zeros over the pass mark, by lot.
    marks = [0] * 80 + [4] * 20 + [0] * 40 + [4] * 60
    frame = pd.DataFrame({"group": ["a"] * 100 + ["b"] * 100, "mark": marks})
    frame.loc[[99, 199], "mark"] = 5
    rule = {"weights": {"mark": 1}, "pass_mark": 1}
    run = publish_impact_audit(
        tmp_path, frame, protected="group", features="mark", rule=rule, ties=ties
    )
    [share] = read_table(run.path, "repair_levels", "chosen").id_dependent_share
    assert share == (pytest.approx(0.4, abs=0.01) if ties == "spread" else 0)
    assert ("are decided by lot" in parse_page(run).text) == (ties == "spread")
