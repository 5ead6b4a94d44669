"""Why the gap moved between two runs, and how much of the proposed raises was paid."""

import re
from dataclasses import replace
from functools import cache
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, ROOT, fetch_column, run_audit_in_process

from evenhand.audits.diff.comparison import compare_runs
from evenhand.pay.queries.gap_attribution import attribute_gap_change
from evenhand.pay.queries.matched_people import match_people
from evenhand.pay.queries.raises_paid import compute_raises_paid
from evenhand.storage.database import connect
from evenhand.storage.runs import Run

CAUSES = ("joiners", "leavers", "pay_changes", "moves", "other")
DEFAULT_CELLS = {
    **{"category": "a", "fte": 1.0, "variable": 0.0, "adjustment": 0.0, "counted": True},
    **{"status": "local", "reason": "", "entity": "north", "currency": "EUR"},
}
WITHIN_GAP_SQL = """
SELECT sum(weight * mean_gap) / sum(weight)
FROM (SELECT *, headcount_a * headcount_b / (headcount_a + headcount_b) AS weight FROM categories)
WHERE mean_gap IS NOT NULL
"""


def build_people(**cells_by_id):
    """Return rows of `adjustments`. An id starts with its group; a number is the basic pay."""
    return pd.DataFrame(
        DEFAULT_CELLS
        | {"id": person_id, "group_name": person_id[0]}
        | (cells if isinstance(cells, dict) else {"value": cells})
        for person_id, cells in cells_by_id.items()
    )


@pytest.fixture
def compare_people(tmp_path):
    """Return a function from two `adjustments` frames to the attribution and the raises paid."""

    def compare(old_people, new_people, old_settings=None, new_settings=None):
        runs = []
        for name, people, settings in (
            ("old", old_people, old_settings or {}),
            ("new", new_people, new_settings or {}),
        ):
            (tmp_path / name).mkdir(exist_ok=True)
            people.astype({"value": float}).to_parquet(tmp_path / name / "adjustments.parquet")
            values = {"include": {}, "exclude": {}, "group_a": "F", "group_b": "M"} | settings
            runs.append(SimpleNamespace(path=tmp_path / name, settings=values, headline=values))
        with connect() as database:
            match_people(database, *runs)
            return attribute_gap_change(database), compute_raises_paid(database)

    return compare


def get_nonzero(values):
    return {name: value for name, value in values.items() if value}


def test_parts_match_manual_calculation(compare_people):
    old_people = build_people(F1=80, F2=60, M1=100, M2=100)
    new_people = build_people(F1=90, F2=60, F3=30, M1=100, M2=100)
    attribution, _ = compare_people(old_people, new_people)
    # The gap is 30%. It is 43 1/3% with the joiner alone, 25% with the raise alone, 40% with both.
    expected_parts = {"joiners": (40 / 3 + 15) / 200, "pay_changes": -(5 + 10 / 3) / 200}
    assert get_nonzero(attribution.headcounts) == {"joiners": 1, "pay_changes": 1}
    for change in (attribution.overall, attribution.within_categories):
        assert (change.old_gap, change.new_gap) == pytest.approx((0.3, 0.4))
        assert get_nonzero(change.parts) == pytest.approx(expected_parts, abs=1e-12)


def generate_snapshots(seed):
    """Return two payrolls, and each id's cause. The bits of `seed` select the causes."""
    rng, size = np.random.default_rng(seed), 120
    causes = [cause for index, cause in enumerate(CAUSES) if seed >> index & 1]
    cause = np.array([*causes * 6, *["none"] * size][:size])
    old = pd.DataFrame(DEFAULT_CELLS, index=range(size)).assign(
        id=np.arange(size).astype(str),
        group_name=rng.choice(["F", "M", "X"], size, p=[0.45, 0.45, 0.1]),
        category=rng.choice([*"abcde"], size),
        fte=rng.choice([1, 0.8, 0.55], size),
        value=lambda frame: rng.lognormal(10, 0.3, size) * frame.fte,
        variable=rng.choice([0, 900.0], size),
    )
    fte = rng.choice([1, 0.7], size)  # a change of working time alone changes no full-time pay
    new = old.assign(
        fte=fte, value=old.value / old.fte * fte, variable=old.variable / old.fte * fte
    )
    new["value"] *= np.where(np.isin(cause, ["pay_changes", "moves"]), rng.uniform(1, 1.3, size), 1)
    new.loc[cause == "moves", "category"] = new.category.map(
        dict(zip("abcde", "bcdaf", strict=True))
    )
    new.loc[cause == "other", "group_name"] = new.group_name.map({"F": "M", "M": "X", "X": "F"})
    return old[cause != "joiners"], new[cause != "leavers"], dict(zip(old.id, cause, strict=True))


def compute_reference_gaps(people):
    """Return the overall and the within-category gap of a list of rows."""

    def compute_gap_and_weight(rows):
        pay_a, pay_b = (
            [(row.value + row.variable) / row.fte for row in rows if row.group_name == group]
            for group in "FM"
        )
        if not (pay_a and pay_b):
            return 0, 0
        return 1 - np.mean(pay_a) / np.mean(pay_b), 1 / (1 / len(pay_a) + 1 / len(pay_b))

    gaps, weights = zip(
        *(compute_gap_and_weight([x for x in people if x.category == name]) for name in "abcdef"),
        strict=True,
    )
    return np.array([compute_gap_and_weight(people)[0], np.average(gaps, weights=weights)])


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 8, 16, 3, 12, 15, 23, 27, 29, 30, 31])
def test_parts_are_shapley_values_that_sum_to_the_change(compare_people, seed):
    old, new, cause_by_id = generate_snapshots(seed)
    attribution, _ = compare_people(old, new.sample(frac=1, random_state=0))
    causes = sorted(set(cause_by_id.values()) - {"none"})
    old_rows, new_rows = list(old.itertuples()), list(new.itertuples())

    @cache
    def compute_gaps(applied):
        return compute_reference_gaps(
            [row for row in old_rows if cause_by_id[row.id] not in applied]
            + [row for row in new_rows if cause_by_id[row.id] in applied]
        )

    assert get_nonzero(attribution.headcounts) == dict.fromkeys(causes, 6)
    differences = compute_reference_gaps(new_rows) - compute_reference_gaps(old_rows)
    for index, change in enumerate((attribution.overall, attribution.within_categories)):
        assert sum(change.parts.values()) == pytest.approx(differences[index], abs=1e-9)
        expected_parts = {}
        for cause in causes:
            prefixes = [frozenset(order[: order.index(cause)]) for order in permutations(causes)]
            effects = [compute_gaps(x | {cause}) - compute_gaps(x) for x in prefixes]
            expected_parts[cause] = np.mean(effects, axis=0)[index]
        assert get_nonzero(change.parts) == pytest.approx(expected_parts, abs=1e-9)


@pytest.mark.parametrize("new_settings", [{}, {"pay_period": "month"}], ids=["rise", "unit"])
def test_scaling_all_new_pay_changes_no_part(compare_people, new_settings):
    old, new, _ = generate_snapshots(31)
    expected, _ = compare_people(old, new)
    scaled = new.assign(value=new.value * 1.07, variable=new.variable * 1.07)
    actual, _ = compare_people(old, scaled, new_settings=new_settings)
    assert actual.overall.parts == pytest.approx(expected.overall.parts, abs=1e-11)
    assert actual.within_categories.parts == pytest.approx(expected.within_categories.parts)
    assert (actual.headcounts == expected.headcounts) == bool(new_settings)


def test_move_without_a_pay_change_affects_only_the_gap_within_categories(compare_people):
    old, new, _ = generate_snapshots(8)
    attribution, _ = compare_people(old, old.assign(category=new.category))
    assert get_nonzero(attribution.overall.parts) == {}
    assert [*get_nonzero(attribution.within_categories.parts)] == ["moves"]


def test_orders_with_an_undefined_gap_are_omitted(compare_people):
    attribution, _ = compare_people(build_people(F1=80, M1=100), build_people(F2=60, M1=100))
    assert get_nonzero(attribution.overall.parts) == {"joiners": 0.1, "leavers": 0.1}
    separated = build_people(F1={"value": 80, "category": "b"}, M1=100)
    attribution, _ = compare_people(build_people(F1=80, M1=100), separated)
    assert attribution.within_categories is None


SET_ASIDE = {"value": 60, "status": "set_aside", "counted": False}
FILTERED = SET_ASIDE | {"reason": "left out by `include` on state"}


@pytest.mark.parametrize(
    ("cells", "settings", "expected_causes"),
    [
        (SET_ASIDE, {}, ["other", "other"]),
        (SET_ASIDE | {"counted": True}, {}, ["other", "other"]),
        (FILTERED, {}, ["leavers", "joiners"]),
        (FILTERED, {"include": {"state": ["active"]}}, ["other", "other"]),
    ],
    ids=["no valid pay", "no category", "same filter", "new filter"],
)
def test_row_set_aside_in_one_run(compare_people, cells, settings, expected_causes):
    complete = build_people(F1=80, F2=60, M1=100)
    reduced = build_people(F1=80, F2=cells, M1=100)
    comparisons = (
        compare_people(complete, reduced, {}, settings),
        compare_people(reduced, complete, settings),
    )
    for (attribution, _), cause, sign in zip(comparisons, expected_causes, (-1, 1), strict=True):
        assert get_nonzero(attribution.headcounts) == {cause: 1}
        assert get_nonzero(attribution.within_categories.parts) == {cause: sign * 0.1}


def test_exchange_rate_is_neither_a_pay_change_nor_a_paid_raise(compare_people):
    old_people, new_people = (
        build_people(F1={"value": 800 * rate, "currency": "SEK", "adjustment": 5}, M1=100)
        for rate in (0.1, 0.11)
    )
    old_settings, new_settings = ({"exchange_rates": {"SEK": rate}} for rate in (0.1, 0.11))
    attribution, raises = compare_people(old_people, new_people, old_settings, new_settings)
    assert get_nonzero(attribution.headcounts) == {"exchange_rates": 1}
    assert get_nonzero(attribution.overall.parts) == {"exchange_rates": -0.08}
    assert (raises["stayed"].amount, raises["paid"].amount) == (5, 0)


def test_raises_paid_match_manual_calculation(compare_people):
    proposed = {"value": 100, "adjustment": 10}
    south = {"entity": "south"}
    old_people = build_people(
        **dict.fromkeys(["F1", "F2", "F3", "F4", "F5", "F6"], proposed),
        F7={"value": 50, "fte": 0.5, "adjustment": 5},
        F8=proposed | south,
        F9=proposed | {"id": None},
        **{"M1": 100, "M2": 200, "M3": 100, "M4": {"value": 100} | south},
    )
    new_people = build_people(
        **{"F1": 150, "F2": 108, "F3": 102, "F4": 90, "F6": SET_ASIDE, "F7": 110},
        F8={"value": 107} | south,
        **{"M1": 102, "M2": 204, "M3": 130, "M4": {"value": 105} | south},
    )
    _, raises = compare_people(old_people, new_people)
    assert {outcome: totals[:3] for outcome, totals in raises.items()} == {
        "proposed": (9, 9, 85),
        "left": (1, 1, 10),
        "unknown": (2, 2, 20),
        "stayed": (6, 6, 55),
        "paid": (5, 2, 10 + 8 + 2 + 5 + 7),
        "paid_net": (4, 1, 10 + 6 + 4 + 2),  # after 2% in the north and 5% in the south
    }
    assert raises["stayed"][3:] == (0.02, 0.05)


@pytest.fixture(scope="module")
def audited_runs(tmp_path_factory):
    """F1 has two rows. Later all get 10% and their raise, F3 leaves, and M3 changes entity."""
    directory, runs = tmp_path_factory.mktemp("gap_attribution"), []
    columns = COLUMNS | {"id": "id", "fte": "fte", "entity": "site", "category_label": "job"}
    for snapshot, rows in {
        "2026-01-01": "F1,48,.6,n F1,32,.4,n F2,90,1,n F3,70,1,n M1,100,1,n M2,100,1,n M3,100,1,n",
        "2026-02-01": "F1,108,1,n F2,99,1,n M1,110,1,n M2,110,1,n M3,132,1,s",
    }.items():
        lines = ["id,pay,fte,site,job,sex", *(f"{row},a,{row[0]}" for row in rows.split())]
        settings = {"columns": columns, "duplicate_ids": "combine", "method": "envelope"}
        runs.append(run_audit_in_process(directory, "\n".join(lines), snapshot, **settings))
    return runs


def test_diff_prints_the_parts_and_the_raises_paid(audited_runs):
    text = compare_runs(*audited_runs)
    rows = {
        label: cells for label, *cells in (re.split(r"  +", x.strip()) for x in text.split("\n"))
    }
    assert rows["Old gap"] == ["20.0%", "20.0%"]
    assert rows["Joiners"] == ["0", "0", "0"]
    assert rows["All changes"] == ["−8.21 points", "−14.09 points"]
    assert rows["New gap"] == ["11.8%", "5.9%"]
    assert rows["for people who left"] == ["1", "30.00"]
    assert rows["Paid"] == ["2", "29.00", "96.7%", "1"]
    assert rows["beyond the general rise of 10.0%"] == ["1", "20.00", "66.7%", "1"]
    assert rows["n / a · a"][0] == "6 → 4"
    assert text.count("Confidential") == 1
    assert not re.search(r"\b[FM]\d\b", text)


def test_diff_says_why_a_section_is_unknown(audited_runs):
    old_run, new_run = audited_runs
    assert "Give the earlier run first" in compare_runs(replace(old_run, snapshot="2027"), new_run)
    headline = new_run.headline | {"group_a": "other", "pay_period": "month"}
    settings = new_run.settings | {"value_is_full_time": True}
    text = compare_runs(old_run, replace(new_run, headline=headline, settings=settings))
    assert "compare different groups" in text
    assert "Unknown: the amounts" in text
    assert "The effect of changing value_is_full_time" in text


def test_gaps_equal_those_of_the_stored_runs(audited_runs, tmp_path):
    store = (ROOT / "tests/storage/fixtures/store-format-1-snapshots").copy(tmp_path / "store")
    released_runs = [Run.read_manifest(next(store.glob(f"runs/{x}*"))) for x in ("9b4c", "6878")]
    assert "no id counts in both runs" in compare_runs(released_runs[0], audited_runs[1])
    for runs in (audited_runs, released_runs):
        with connect() as database:
            match_people(database, *runs)
            attribution = attribute_gap_change(database)
        for change, (old_gap, new_gap) in (
            (attribution.overall, [run.headline["mean_gap"] for run in runs]),
            (attribution.within_categories, [fetch_column(run, WITHIN_GAP_SQL)[0] for run in runs]),
        ):
            assert (change.old_gap, change.new_gap) == pytest.approx((old_gap, new_gap), abs=1e-9)
            assert sum(change.parts.values()) == pytest.approx(new_gap - old_gap, abs=1e-9)
