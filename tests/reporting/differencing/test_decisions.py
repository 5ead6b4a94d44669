"""Which cells a run withholds, given the runs published before it."""

import hashlib
import shutil
from dataclasses import replace
from datetime import date, timedelta

import pyarrow as pa
import pytest
from pyarrow import parquet

from evenhand.reporting.differencing import decisions
from evenhand.reporting.differencing.decisions import (
    DISCLOSURES_FILE,
    revise_disclosures,
    write_disclosures,
)
from evenhand.storage.database import connect
from evenhand.storage.files import compute_sha256
from evenhand.storage.runs import DamagedRunError, Run

EMPLOYER = ""
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("run_id", "id", "entity", "category", "group_name", "status")]
    + [(name, pa.float64()) for name in ("value", "fte", "hours", "variable", "adjustment")]
    + [("counted", pa.bool_())]
)


def build_people(prefix, count, category="a", group="women", start=40_000, **fields):
    return {
        f"{prefix}{index}": {
            "category": category,
            "group_name": group,
            "value": start + 431 * index + 57 * index**2,
            **fields,
        }
        for index in range(count)
    }


STAFF = (
    build_people("aw", 12)
    | build_people("am", 12, group="men", start=43_000)
    | build_people("bw", 12, "b", start=51_000)
    | build_people("bm", 12, "b", "men", 55_000)
)


def update_people(people, ids, **fields):
    return people | {name: people[name] | fields for name in ids}


def raise_pay(people, ratio=1.0, amount=0, ids=None):
    return people | {
        name: people[name] | {"value": round(people[name]["value"] * ratio + amount)}
        for name in ids or people
    }


def remove_people(people, *ids):
    return {name: person for name, person in people.items() if name not in ids}


class AuditHistory:
    """Runs that consist of an `adjustments` table and its disclosure decisions."""

    def __init__(self, directory):
        self.directory, self.runs, self.id_column = directory, [], "id"

    def publish_run(self, people, day=None, min_cell_size=5, input_sha256=None):
        """Return the names of the scopes whose pay is withheld."""
        index = len(self.runs)
        run_id = f"run{index}"
        (path := self.directory / "runs" / run_id).mkdir(parents=True)
        defaults = {"run_id": run_id, "status": "local", "fte": 1, "adjustment": 0, "counted": True}
        rows = [
            defaults | {"id": name if self.id_column else str(number)} | person
            for number, (name, person) in enumerate(people.items())
        ]
        parquet.write_table(pa.Table.from_pylist(rows, SCHEMA), path / "adjustments.parquet")
        snapshot = (date(2026, 1, 1) + timedelta(index if day is None else day)).isoformat()
        settings = {
            "kind": "pay",
            "min_cell_size": min_cell_size,
            "columns": {"id": self.id_column},
        }
        headline = {"group_a": "women", "group_b": "men", "rows_read": len(rows)}
        run = Run(
            *(path, run_id, "staff", snapshot, "", "published", "", input_sha256 or run_id),
            *(settings, [], headline, {}, {}, {}),
        )
        with connect() as database:
            write_disclosures(database, run, [path / "adjustments.parquet"])
        with connect() as database:
            revise_disclosures(database, run, sorted(self.runs, key=lambda other: other.snapshot))
        files = {file.name: compute_sha256(file) for file in path.iterdir()}
        self.runs.append(replace(run, files=files))
        return self.list_withheld("pay")

    def read_cells(self):
        return parquet.read_table(self.runs[-1].path / DISCLOSURES_FILE).to_pylist()

    def list_withheld(self, subject):
        cells = self.read_cells()
        return {
            cell["name"] for cell in cells if cell["is_withheld"] and cell["subject"] == subject
        }


@pytest.fixture
def history(tmp_path):
    return AuditHistory(tmp_path)


JOINER = build_people("new", 1, start=61_234)
FIVE_JOINERS = build_people("five", 5, start=47_123)
FIVE_WOMEN = [f"aw{index}" for index in range(5)]
UNSAFE = {"a", EMPLOYER}
CHANGES = {
    "identical": (dict(reversed(STAFF.items())), set()),
    "joiner": (STAFF | JOINER, UNSAFE),
    "leaver": (remove_people(STAFF, "aw3"), UNSAFE),
    "raise": (raise_pay(STAFF, 1.1, ids=["aw3"]), UNSAFE),
    "three raises": (raise_pay(STAFF, 1.1, ids=FIVE_WOMEN[:3]), UNSAFE),
    "swap": (remove_people(STAFF, "aw3") | JOINER, UNSAFE),
    "move": (update_people(STAFF, ["aw3"], category="b"), {"a", "b"}),
    "five joiners": (STAFF | FIVE_JOINERS, set()),
    "general raise": (raise_pay(STAFF, 1.0225), set()),
    "general raise and joiner": (raise_pay(STAFF, 1.0225) | JOINER, UNSAFE),
    "general raise and swap": (remove_people(raise_pay(STAFF, 1.03), "aw0") | JOINER, UNSAFE),
    "general raise and promotion": (raise_pay(raise_pay(STAFF, 1.03), 1.1, ids=["aw3"]), UNSAFE),
    "flat raise and joiner": (raise_pay(STAFF, amount=2000) | JOINER, UNSAFE),
    "five raises and joiner": (raise_pay(STAFF, 1.04, ids=FIVE_WOMEN) | JOINER, UNSAFE),
    "remainder of one": (STAFF | FIVE_JOINERS | build_people("x", 1, "b"), {"b", EMPLOYER}),
    "joiner without category": (STAFF | build_people("x", 1, None), {EMPLOYER}),
    "one bonus among joiners": (
        update_people(STAFF | FIVE_JOINERS, ["five0"], variable=900),
        UNSAFE,
    ),
}


@pytest.mark.parametrize("id_column", ["id", None])
@pytest.mark.parametrize("change", CHANGES)
def test_scopes_with_few_changes_are_withheld(history, change, id_column):
    history.id_column = id_column
    people, expected = CHANGES[change]
    assert history.publish_run(STAFF) == set()
    assert history.publish_run(people) == expected


RENAMED = update_people(STAFF, [name for name in STAFF if name.startswith("a")], category="c")


@pytest.mark.parametrize(
    ("people", "expected"),
    [
        (RENAMED, set()),
        (remove_people(RENAMED, "aw3"), {"c", EMPLOYER}),
        (update_people(STAFF, FIVE_WOMEN, category="b") | JOINER, UNSAFE),
        (raise_pay(raise_pay(STAFF, amount=2000), 1.1, ids=["aw3"]), UNSAFE),
    ],
)
def test_ids_expose_changes_behind_moves_and_flat_raises(history, people, expected):
    history.publish_run(STAFF)
    assert history.publish_run(people) == expected


@pytest.mark.parametrize("id_column", ["id", None])
@pytest.mark.parametrize("change", ["general raise", "general raise and promotion"])
def test_slices_of_the_cells_give_the_same_decisions(history, monkeypatch, change, id_column):
    monkeypatch.setattr(decisions, "MAX_SLICE_ROWS", 20)
    test_scopes_with_few_changes_are_withheld(history, change, id_column)


@pytest.mark.parametrize(("raised_count", "expected"), [(5, UNSAFE), (6, set())])
def test_general_raise_is_zero_only_if_most_are_unchanged(history, raised_count, expected):
    # Two raises of 30% are jumps against a median raise of 0%, but not against one of 10%.
    ids = [f"aw{index}" for index in range(raised_count)]
    history.publish_run(STAFF)
    later = raise_pay(raise_pay(STAFF, 1.3, ids=ids[:2]), 1.2, ids=ids[2:])
    assert history.publish_run(later) == expected


def test_stored_sketches_keep_the_digests_of_earlier_versions(history):
    def compute_digest(text):
        return int.from_bytes(hashlib.md5(text.encode()).digest()[8:], "little")

    history.publish_run(build_people("p", 1, start=40_000.5, variable=250))
    pay_digest = compute_digest("40000.5/250.0")
    for cell in history.read_cells():
        assert cell["member_bits"] == 1 << compute_digest("p0") % 64
        assert (cell["pay_bits"], cell["pay_checksum"]) == (
            1 << pay_digest % 64,
            pay_digest % 2**63,
        )


def test_rerun_of_a_withheld_snapshot_withholds_the_same(history):
    history.publish_run(STAFF)
    assert history.publish_run(STAFF | JOINER, 31, input_sha256="february") == UNSAFE
    assert history.publish_run(STAFF | JOINER, 31, input_sha256="february") == UNSAFE


def test_ids_that_change_with_each_export_are_ignored(history):
    history.publish_run(STAFF)
    people = {f"other-{name}": person for name, person in (STAFF | JOINER).items()}
    assert history.publish_run(people) == UNSAFE


def test_changes_accumulate_until_a_cell_is_disclosed_again(history):
    results = [history.publish_run(STAFF | build_people("new", count)) for count in range(7)]
    assert results == [set(), *[UNSAFE] * 4, set(), UNSAFE]
    [cell] = (c for c in history.read_cells() if (c["name"], c["group_name"]) == ("a", "women"))
    assert (cell["averages_snapshot"], cell["averages"]["headcount"]) == (date(2026, 1, 6), 17)


@pytest.mark.parametrize("near_count", [24, 1])
def test_every_earlier_run_counts(history, monkeypatch, near_count):
    monkeypatch.setattr(decisions, "MAX_NEAR_RUNS", near_count)
    history.publish_run(STAFF)
    assert history.publish_run(STAFF | FIVE_JOINERS | build_people("more", 5)) == set()
    assert history.publish_run(STAFF | build_people("other", 20, start=30_000)) == set()
    assert history.publish_run(STAFF | JOINER) == UNSAFE


@pytest.mark.parametrize("day", [-30, 0])
def test_backfills_and_corrections_are_judged(history, day):
    history.publish_run(STAFF)
    assert history.publish_run(STAFF | JOINER, day) == UNSAFE
    assert history.publish_run(STAFF, day) == set()


def test_run_without_decisions_counts_as_disclosed(history):
    history.publish_run(STAFF)
    (history.runs[0].path / DISCLOSURES_FILE).unlink()
    history.runs[0] = replace(history.runs[0], files={})
    assert history.publish_run(STAFF | JOINER) == UNSAFE


def test_employer_less_disclosed_entities_isolates_nobody(history):
    north = build_people("n", 12, None, entity="north")
    south = build_people("s", 12, None, entity="south")
    history.publish_run(north | south)
    joiners = build_people("x", 5, None, entity="north") | build_people(
        "y", 1, None, entity="south"
    )
    assert history.publish_run(north | south | joiners) == {"south", EMPLOYER}


def test_cost_is_withheld_if_it_follows_a_joiner_in_another_category(history):
    history.publish_run(update_people(STAFF, FIVE_WOMEN, adjustment=100))
    people = update_people(STAFF, FIVE_WOMEN, adjustment=170) | build_people("x", 1, "b")
    assert "a" not in history.publish_run(people)
    assert history.list_withheld("cost") == {"a", "b", EMPLOYER}


def test_cost_is_withheld_if_other_settings_change_one_raise(history):
    people = update_people(STAFF, FIVE_WOMEN, adjustment=100)
    history.publish_run(people)
    assert history.publish_run(update_people(people, ["aw0"], adjustment=80)) == set()
    assert history.list_withheld("cost") == UNSAFE


def test_min_cell_size_of_one_withholds_nothing(history):
    history.publish_run(STAFF)
    assert history.publish_run(STAFF | JOINER, min_cell_size=1) == set()


@pytest.mark.parametrize("name", ["adjustments.parquet", DISCLOSURES_FILE])
def test_one_damaged_file_of_an_earlier_run_still_protects_a_joiner(history, name):
    history.publish_run(STAFF)
    shutil.copyfile(__file__, history.runs[0].path / name)
    assert history.publish_run(STAFF | JOINER) == {"a", EMPLOYER}


def test_earlier_run_without_a_usable_file_is_named(history):
    history.publish_run(STAFF)
    for name in ("adjustments.parquet", DISCLOSURES_FILE):
        shutil.copyfile(__file__, history.runs[0].path / name)
    with pytest.raises(DamagedRunError, match=r"run0 is damaged: adjustments\.parquet has changed"):
        history.publish_run(STAFF)
