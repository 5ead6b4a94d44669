import json
import shutil
import stat
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from helpers import ROOT, TWO_JOBS, run_audit_in_process, run_audit_with_catalog, run_cli

from evenhand.audits.verification import find_recomputation_differences
from evenhand.errors import EvenhandError, SettingsError
from evenhand.storage.files import compute_sha256
from evenhand.storage.runs import find_integrity_errors
from evenhand.storage.store import Store
from evenhand.storage.table_definitions import load_table_definitions

VIEWS = load_table_definitions().values()

BLOCKED = TWO_JOBS + "1131,F,lots\n"


def query_catalog(store, query):
    with duckdb.connect(store / "audits.duckdb", read_only=True) as client:
        return client.sql(query).fetchall()


@pytest.fixture(scope="module")
def shared_root(tmp_path_factory):
    return run_audit_with_catalog(tmp_path_factory.mktemp("store"), TWO_JOBS).path.parents[1]


@pytest.fixture
def store(shared_root, tmp_path):
    """A copy of a store with one run. Its catalog is not rebuilt."""
    return Store(shutil.copytree(shared_root, tmp_path / "results"))


@pytest.fixture
def run(store):
    return store.get_latest_run()


def test_every_view_has_a_twin_the_run_key_and_comments(tmp_path):
    root = Store.open(Store.open(tmp_path / "new", create=True).root).root
    with duckdb.connect(root / "audits.duckdb", read_only=True) as client:
        comments = client.sql("SELECT table_name, column_name, comment FROM duckdb_columns()")
        comments = comments.fetchall()
        for name in [prefix + table.name for table in VIEWS for prefix in ("", "latest_")]:
            assert client.sql(f"SELECT count(*) FROM {name}").fetchall() == [(0,)]
            columns = [row[1:] for row in comments if row[0] == name]
            assert [column for column, _ in columns[:3]] == ["run_id", "audit", "snapshot"]
            assert all(comment for _, comment in columns)


def test_latest_follows_the_newest_snapshot_and_shows_a_blocked_month(tmp_path):
    run_audit_in_process(tmp_path, TWO_JOBS, "2026-02-01")
    corrected = run_audit_in_process(tmp_path, TWO_JOBS, "2026-02-01", code="xxc")
    backfilled = run_audit_in_process(tmp_path, TWO_JOBS, "2026-01-01")
    blocked = run_audit_with_catalog(tmp_path, BLOCKED, "2026-03-01")
    store = tmp_path / "results"
    assert query_catalog(store, "SELECT DISTINCT run_id FROM latest_adjustments") == [
        (corrected.run_id,)
    ]
    assert query_catalog(store, "SELECT run_id, status FROM latest_runs") == [
        (blocked.run_id, "blocked")
    ]
    assert query_catalog(store, "SELECT line FROM latest_problems") == [(14,)]
    assert query_catalog(store, "SELECT run_id, cost FROM history") == [
        (backfilled.run_id, 20),
        (corrected.run_id, 38.75),
    ]
    assert Store.open(store).get_latest_run() == corrected


def test_an_open_client_blocks_nothing_and_sees_the_next_run(tmp_path):
    run_audit_with_catalog(tmp_path, TWO_JOBS)
    with duckdb.connect(tmp_path / "results" / "audits.duckdb") as client:
        assert client.sql("SELECT cost FROM latest_runs").fetchall() == [(20,)]
        (tmp_path / "payroll.csv").write_text(TWO_JOBS.replace("M,60", "M,61"))
        run_cli("run", "staff.yaml", cwd=tmp_path)
        assert "21" in run_cli("sql", "SELECT cost FROM latest_runs", cwd=tmp_path).stdout
        assert client.sql("SELECT cost FROM latest_runs").fetchall() == [(21,)]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_store_answers_from_its_own_files(tmp_path, move):
    run_audit_with_catalog(tmp_path, TWO_JOBS)
    new_parent = tmp_path / "it's [old] *" / "audit=x"
    new_parent.mkdir(parents=True)
    move(tmp_path / "results", new_parent / "results")
    run_audit_in_process(tmp_path, TWO_JOBS)
    store = Store.open(new_parent / "results")
    assert query_catalog(store.root, "SELECT audit FROM runs") == [("staff",)]
    assert find_recomputation_differences(store, run_audit_in_process(new_parent, TWO_JOBS)) == []
    assert store.execute_query("SELECT count(*) FROM adjustments").fetchall() == [(24,)]


def test_only_the_owner_reads_a_store_unless_a_setting_says_otherwise(tmp_path):
    def modes(run):
        paths = (tmp_path / "results", run.path, run.path / "adjustments.parquet")
        return [stat.S_IMODE(path.stat().st_mode) for path in paths]

    assert modes(run_audit_in_process(tmp_path, TWO_JOBS)) == [0o700, 0o700, 0o600]
    assert modes(run_audit_in_process(tmp_path, readable_by="group")) == [0o750, 0o750, 0o640]


def test_a_directory_of_other_files_is_not_taken_for_a_store(tmp_path):
    (tmp_path / "staging").mkdir()
    with pytest.raises(SettingsError, match="holds other files"):
        Store.open(tmp_path, create=True)


def test_a_newer_format_is_refused(tmp_path):
    Store.open(tmp_path, create=True)
    (tmp_path / "store.json").write_text('{"format": 2}')
    with pytest.raises(EvenhandError, match="Upgrade Evenhand"):
        Store.open(tmp_path)


def test_a_store_of_format_1_opens_whole(tmp_path):
    """Never regenerate this fixture: it stands for what users have stored."""
    store = Store.open(
        shutil.copytree(ROOT / "tests/storage/fixtures/store-format-1", tmp_path / "store")
    )
    [run] = store.list_runs()
    assert find_integrity_errors(run.path) == []
    raises = query_catalog(store.root, "SELECT adjustment FROM latest_adjustments LIMIT 3")
    assert raises == [(14.75,), (7.75,), (3.75,)]
    for name in run.files.keys() & {f"{table.name}.parquet" for table in VIEWS}:
        stored = duckdb.read_parquet(str(run.path / name))
        query = f"SELECT {', '.join(stored.columns)} FROM {name.removesuffix('.parquet')}"
        assert query_catalog(store.root, query) == stored.fetchall()


def test_any_changed_missing_or_added_file_is_detected(run):
    assert find_integrity_errors(run.path) == []
    for path in list(run.path.iterdir()):
        original = path.read_bytes()
        path.write_bytes(original + b" ")
        assert find_integrity_errors(run.path), path
        path.unlink()
        assert find_integrity_errors(run.path) == [f"{path.name} is missing"]
        path.write_bytes(original)
    shutil.copy(run.path / "runs.parquet", run.path / "pairs.parquet")
    assert find_integrity_errors(run.path) == ["pairs.parquet was added"]


def test_recomputing_finds_a_forged_table_even_if_its_hash_is_updated(store, run, tmp_path):
    assert (
        find_recomputation_differences(store, run_audit_in_process(tmp_path, BLOCKED))
        == find_recomputation_differences(store, run)
        == []
    )
    path = str(run.path / "adjustments.parquet")
    forged = "* REPLACE (adjustment + (row_number = 2)::INT / 100 AS adjustment)"
    duckdb.from_arrow(duckdb.read_parquet(path).select(forged).to_arrow_table()).to_parquet(path)
    assert find_recomputation_differences(store, run) == [
        "adjustments.adjustment recomputes differently in 1 rows"
    ]


@pytest.mark.parametrize(
    ("factor", "expected"), [(1 + 1e-13, []), (1.01, ["expected_pay.npz recomputes differently"])]
)
def test_recomputing_compares_the_stored_fit_within_a_tolerance(store, run, factor, expected):
    path = run.path / "expected_pay.npz"
    with np.load(path) as archive:
        arrays = {
            name: array * factor if array.dtype.kind == "f" else array
            for name, array in archive.items()
        }
    np.savez(path, **arrays)
    changed_run = replace(run, files=run.files | {path.name: compute_sha256(path)})
    assert find_recomputation_differences(store, changed_run) == expected


def test_drift_from_the_previous_snapshot_warns(tmp_path):
    run_audit_in_process(tmp_path, TWO_JOBS, "2026-01-01")
    assert (
        "like_the_last_snapshot"
        not in run_audit_in_process(tmp_path, TWO_JOBS, "2026-02-01").warnings
    )
    header, *lines = TWO_JOBS.splitlines()
    yearly = "\n".join([header, *(f"{line[:7]}{int(line[7:]) * 12}" for line in lines)])
    warning = run_audit_in_process(tmp_path, yearly, "2026-03-01").warnings[
        "like_the_last_snapshot"
    ]
    assert warning.startswith("Against 2026-02-01, mean pay is over 1.25 times as high.")


def test_the_manifest_holds_the_resolved_settings(run):
    manifest = json.loads((run.path / "manifest.json").read_text())
    assert (manifest["format"], manifest["settings"]["seed"]) == (1, 0)
    assert manifest["settings"]["method"]["tau"] == 10
    assert "duckdb" in manifest["versions"]


def test_a_read_only_copy_can_be_verified(store, run, monkeypatch):
    (store.root / "staging").rmdir()
    monkeypatch.setattr(Store, "writable", False)
    assert find_recomputation_differences(store, run) == []
    assert not (store.root / "staging").exists()
    with pytest.raises(SettingsError, match="may not write"):
        Store.open(store.root, create=True)


def test_variable_pay_for_another_period_warns(tmp_path):
    text = "job,sex,pay,bonus\n" + "a,F,20,900\na,M,22,0\n" * 3
    named = {"value": "pay", "group": "sex", "category": "job", "variable": "bonus"}
    assert (
        "variable_pay_is_plausible" in run_audit_in_process(tmp_path, text, columns=named).warnings
    )
    assert not run_audit_in_process(tmp_path, text.replace("900", "9"), columns=named).warnings
