"""A DuckDB client never answers from another store than the one that it opened."""

import shutil
from dataclasses import replace

import duckdb
import pyarrow.parquet as pq
import pytest
from helpers import TWO_JOBS, run_audit_with_catalog

from evenhand.storage.files import compute_sha256
from evenhand.storage.store import Store

QUERY = "SELECT sum(adjustment) FROM other.latest_adjustments"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return run_audit_with_catalog(tmp_path_factory.mktemp("catalog"), TWO_JOBS).path.parents[1]


def query_attached_catalog(path, query=QUERY):
    with duckdb.connect() as client:
        return client.execute(f"ATTACH '{path}' AS other (READ_ONLY); {query}").fetchall()


def test_catalog_works_under_another_name_by_relative_path_and_through_symlinks(
    root, tmp_path, monkeypatch
):
    (tmp_path / "store").symlink_to(root)
    (tmp_path / "file.duckdb").symlink_to(root / "audits.duckdb")
    monkeypatch.chdir(root)
    for path in ("audits.duckdb", tmp_path / "store/audits.duckdb", tmp_path / "file.duckdb"):
        assert query_attached_catalog(path) == [(20,)]


def test_copy_fails_with_the_command_that_repairs_it(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "results")
    for query in (
        QUERY,
        "SELECT count(*) FROM other.runs WHERE audit = 'absent'",
        "FROM other.history LIMIT 1",
        "FROM other.repair_levels WHERE level > 0",
        f"ATTACH '{root}/audits.duckdb' AS original (READ_ONLY); {QUERY}",
    ):
        with pytest.raises(duckdb.Error, match=f'evenhand runs --store "{copy}"'):
            query_attached_catalog(copy / "audits.duckdb", query)
    Store.open(copy)
    assert query_attached_catalog(copy / "audits.duckdb") == [(20,)]

    moved = copy.rename(tmp_path / "moved")
    with pytest.raises(duckdb.Error, match="evenhand runs --store"):
        query_attached_catalog(moved / "audits.duckdb")


def test_read_only_copy_is_queried_from_its_own_files(root, tmp_path, monkeypatch):
    copy = shutil.copytree(root, tmp_path / "results")
    shutil.rmtree(next(copy.glob("runs/*-*")))
    monkeypatch.setattr(Store, "writable", False)
    assert Store.open(copy).execute_query("SELECT count(*) FROM runs").fetchall() == [(0,)]


def test_truncated_catalog_is_rebuilt(root):
    (root / "audits.duckdb").write_bytes(b"")
    Store.open(root)
    assert query_attached_catalog(root / "audits.duckdb") == [(20,)]


def test_runs_with_other_columns_keep_them_all(root, tmp_path):
    store = Store(shutil.copytree(root, tmp_path / "results"))
    [run] = store.list_runs()
    path = shutil.copytree(run.path, run.path.with_name("older"))
    table = pq.read_table(path / "adjustments.parquet").drop_columns("target")
    pq.write_table(table, path / "adjustments.parquet")
    files = {name: compute_sha256(path / name) for name in run.files}
    older_run = replace(run, path=path, run_id="older", snapshot="2025-01-01", files=files)
    replace(older_run, columns_sha256="other").write_manifest()
    query = "SELECT count(*), count(target) FROM adjustments"
    assert store.execute_query(query).fetchall() == [(24, 12)]
