"""Rules with `top`, `method: score`, and the `repaired_records` view."""

import numpy as np
import pandas as pd
import pytest
from impact_helpers import publish_run, read_repaired_rows, read_table

from evenhand import DataError, DisparateImpactRemover
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.rules import build_selection_rule

WEIGHTS = {"oral": 0.4, "written": 0.6}


def make_candidates():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"ref": range(80), "job": ["x"] * 40 + ["y"] * 40, "group": [*"ab"] * 40})
    marks = rng.normal(np.where(frame.group == "a", 75, 65), 8, (2, 80)).round()
    return frame.assign(oral=marks[0], written=marks[1])


def publish_top_rule(directory, frame, top, **settings):
    rule = {"weights": WEIGHTS, "top": top}
    settings = {"protected": "group", "features": list(WEIGHTS), "id": "ref"} | settings
    return publish_run(directory, frame, rule=rule, **settings)


@pytest.mark.usefixtures("end_levels_only")
def test_top_by_stratum_with_score_repair(tmp_path):
    frame = make_candidates()
    run = publish_top_rule(tmp_path, frame, {"X": 6, "y": 10}, within="job", method="score")
    rows = read_table(run, "repaired_records")
    assert rows.score_before.tolist() == pytest.approx(0.4 * frame.oral + 0.6 * frame.written)
    for suffix in ("_before", ""):
        for (_, stratum), quota in zip(rows.groupby("stratum"), (6, 10), strict=True):
            ranked = stratum.sort_values(f"rank{suffix}")
            assert ranked[f"rank{suffix}"].tolist() == list(range(1, 41))
            assert ranked[f"score{suffix}"].is_monotonic_decreasing
            assert ranked[f"selected{suffix}"].tolist() == [True] * quota + [False] * (40 - quota)
    for _, cell in rows.groupby(["stratum", "group_name"]):
        assert cell.sort_values("rank_before")["rank"].is_monotonic_increasing
    assert rows.groupby("group_name").selected.sum().tolist() == [8, 8]
    csv_rows = read_repaired_rows(run)
    assert csv_rows.oral.tolist() == frame.oral.tolist()
    assert csv_rows["rank"].tolist() == rows["rank"].tolist()
    remover = DisparateImpactRemover.load(run / "repair.npz")
    repaired = remover.transform(frame.assign(score=rows.score_before))
    assert repaired.score.tolist() == pytest.approx(rows.score)
    [first_row] = read_table(run, "repaired_records", "(record->>'ref') = '3'").itertuples()
    assert (first_row.row_number, first_row.id) == (4, "3")


def test_tie_at_the_cut_goes_to_the_original_score_and_then_by_lot():
    frame = make_candidates().assign(oral=50.0, written=[60.0] * 4 + [50.0] * 76)
    settings = {"protected": "group", "features": list(WEIGHTS), "id": "ref"}
    config = RepairAuditConfig(
        name="a", input="a", rule={"weights": WEIGHTS, "top": 10}, **settings
    )
    selected_ids = []
    for rows in (frame, frame[::-1]):
        rule = build_selection_rule(rows, np.ones(80, dtype=bool), config)
        selected_ids.append(set(rows.ref[rule.select_candidates(np.zeros(80))]))
    assert selected_ids[0] == selected_ids[1] > {0, 1, 2, 3}
    assert len(selected_ids[0]) == 10


def test_candidate_without_a_group_competes_with_an_unrepaired_score(tmp_path):
    frame = make_candidates()
    frame.loc[0, ["group", "oral", "written"]] = "Declined", 100, 100
    run = publish_top_rule(tmp_path, frame, 10, within="job")
    rows = read_table(run, "repaired_records")
    assert rows.loc[0, ["status", "score", "rank", "selected"]].tolist() == [
        "set_aside",
        100,
        1,
        True,
    ]
    assert rows.selected.sum() == 10
    assert set(read_table(run, "repair_levels").selected) == {9}


@pytest.mark.usefixtures("end_levels_only")
def test_quota_above_the_candidates_and_empty_stratum_are_warnings(tmp_path):
    run = publish_top_rule(tmp_path, make_candidates(), {"x": 99, "y": 5, "z": 2}, within="job")
    assert read_repaired_rows(run).groupby("job").selected.sum().tolist() == [40, 5]
    assert read_table(run, "problems").reason.tolist() == [
        "`top` names a stratum without candidates: 'z'",
        "`top` selects every candidate of a stratum: 'x'",
    ]


@pytest.mark.parametrize(
    ("top", "message"),
    [
        (81, "`top` selects everybody of the 80 candidates"),
        ({"x": 5}, "`top` omits a stratum: 'y'"),
    ],
)
def test_unusable_top_blocks_the_run(tmp_path, top, message):
    with pytest.raises(DataError, match=message):
        publish_top_rule(tmp_path, make_candidates(), top, within="job")


@pytest.mark.parametrize("method", ["marginal", "joint"])
@pytest.mark.usefixtures("end_levels_only")
def test_constant_feature_is_unchanged(tmp_path, method):
    frame = make_candidates().assign(oral=7, hired=lambda rows: (rows.written > 70).astype(int))
    outcome = {"column": "hired", "favourable": 1}
    run = publish_run(
        tmp_path, frame, protected="group", features=list(WEIGHTS), outcome=outcome, method=method
    )
    assert set(read_repaired_rows(run).oral) == {7}
    assert read_table(run, "proxies", "feature = 'oral'").changed_share.tolist() == [0]
