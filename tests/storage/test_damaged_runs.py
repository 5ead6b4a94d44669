"""Every command gives the answer of the intact store, or an error that names the damaged run."""

import json
import os
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import openpyxl
import pytest
import typer
from command_line import run_command
from helpers import TWO_JOBS, run_audit_in_process

from evenhand import cli
from evenhand.errors import EvenhandError
from evenhand.storage import hash_cache
from evenhand.storage.runs import DamagedRunError, Run
from evenhand.storage.store import Store
from evenhand.storage.table_definitions import load_table_definitions

COST_QUERY = "SELECT sum(adjustment) FROM {}"
DAMAGES = ("deleted", "truncated", "replaced")
LATEST_RUN_COMMANDS = (("explain", "1"), ("export", "raises.xlsx", "--force"))


@dataclass
class TwoRuns:
    """A store whose January run costs 20, and whose February run costs 38.75."""

    root: Path
    old: Run
    latest: Run

    def query_store(self, query):
        return Store(self.root).execute_query(query).fetchall()

    def query_catalog(self, query):
        with duckdb.connect(self.root / "audits.duckdb", read_only=True) as client:
            return client.sql(query).fetchall()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The shared store. A test restores the files that it changes."""
    directory = tmp_path_factory.mktemp("two_runs")
    old = run_audit_in_process(directory, TWO_JOBS, "2026-01-01")
    latest = run_audit_in_process(directory, TWO_JOBS, "2026-02-01", code="xxc")
    return TwoRuns(directory / "results", old, latest)


@contextmanager
def damage_file(run, name, damage, other_run):
    path = run.path / name
    content, other_path = path.read_bytes(), other_run.path / name
    match damage:
        case "deleted":
            path.unlink()
        case "truncated":
            path.write_bytes(content[: len(content) // 2])
        case "replaced":
            replacement = other_path.read_bytes() if other_path.exists() else content
            if replacement == content:  # both runs have the same input, or only one has the file
                replacement = (other_run.path / "runs.parquet").read_bytes()
            path.write_bytes(replacement)
            os.utime(path, (0, 0))
    try:
        yield
    finally:
        path.write_bytes(content)


@pytest.fixture(scope="module")
def intact_outcomes():
    """The outcome of each command on the intact store, filled in on first use."""
    return {}


@pytest.fixture
def capture_outcome(runs, tmp_path, capsys, monkeypatch, skip_catalog):
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr(hash_cache, "MIN_FILE_AGE_NS", 0)
    monkeypatch.setenv("EVENHAND_STORE", str(runs.root))
    monkeypatch.chdir(tmp_path)
    command = typer.main.get_command(cli.app)

    def capture(arguments):
        """Return the exit status and the output of a command, or the text of its error."""
        capsys.readouterr()
        try:
            status = command(list(arguments), standalone_mode=False) or 0
        except EvenhandError as error:
            return error.exit_status, str(error)
        output = capsys.readouterr().out
        if arguments[0] == "export":
            output = [list(sheet.values) for sheet in openpyxl.load_workbook(arguments[1])]
        return status, output

    return capture


@pytest.fixture
def get_intact_outcomes(capture_outcome, intact_outcomes):
    def get_outcomes(commands):
        for command in commands:
            if command not in intact_outcomes:
                intact_outcomes[command] = capture_outcome(command)
                assert intact_outcomes[command][0] == 0
        return {command: intact_outcomes[command] for command in commands}

    return get_outcomes


def list_queries(file_name):
    """Return the command that reads the file's `latest_` view, then those that read every run."""
    stem = file_name.removesuffix(".parquet")
    table = stem if stem in load_table_definitions() else "runs"
    views = (f"latest_{table}", table, *(["history"] if table == "runs" else []))
    return [("sql", f"FROM {view} ORDER BY ALL", "--format", "json") for view in views]


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("is_latest_damaged", [False, True], ids=["old", "latest"])
def test_each_command_is_right_or_fails_clearly_for_each_damaged_file(
    runs, capture_outcome, get_intact_outcomes, is_latest_damaged, damage
):
    run, other_run = (runs.latest, runs.old) if is_latest_damaged else (runs.old, runs.latest)
    names = sorted(path.name for path in run.path.iterdir())
    assert {"manifest.json", "input.parquet", "adjustments.parquet", "report.html"} < set(names)
    for name in names:
        latest_query, *commands = list_queries(name)
        commands.append(("diff", runs.old.run_id, runs.latest.run_id))
        if is_latest_damaged:
            commands += [latest_query, *LATEST_RUN_COMMANDS]
        expected = get_intact_outcomes(commands)
        with damage_file(run, name, damage, other_run):
            for command in commands:
                status, output = outcome = capture_outcome(command)
                if outcome != expected[command]:
                    assert status == 3, (name, command, output)
                    assert output.startswith(f"Run {run.run_id} is damaged"), (name, command)
                    assert "Restore its directory from a backup" in output
            status, output = capture_outcome(["verify", run.run_id])
            assert (status, f"{run.run_id[:8]} FAILED" in output) == (1, True), name
            _, output = capture_outcome(["runs"])
            statuses = {line[:8]: line.split()[5] for line in output.splitlines()[1:3]}
            assert statuses == {run.run_id[:8]: "damaged", other_run.run_id[:8]: "published"}


@pytest.mark.parametrize("damage", DAMAGES)
def test_no_damage_to_the_old_run_affects_a_command_on_the_latest(
    runs, capture_outcome, get_intact_outcomes, damage
):
    # Without both its manifest and runs.parquet, a run could be the latest.
    for names in (runs.old.files, ["manifest.json"], ["manifest.sha256"]):
        expected = get_intact_outcomes({*LATEST_RUN_COMMANDS, *(list_queries(x)[0] for x in names)})
        with ExitStack() as stack:
            for name in names:
                stack.enter_context(damage_file(runs.old, name, damage, runs.latest))
            assert {command: capture_outcome(command) for command in expected} == expected


@pytest.mark.parametrize("damage", DAMAGES)
def test_client_reads_the_latest_run_and_fails_on_the_damaged_old_one(runs, damage):
    Store.open(runs.root)
    with damage_file(runs.old, "adjustments.parquet", damage, runs.latest):
        assert runs.query_catalog(COST_QUERY.format("latest_adjustments")) == [(38.75,)]
        with pytest.raises(duckdb.Error, match=runs.old.run_id):
            runs.query_catalog(COST_QUERY.format("adjustments"))


def test_only_a_filter_that_excludes_the_damaged_run_is_answered(runs):
    with damage_file(runs.old, "adjustments.parquet", "deleted", runs.latest):
        Store.open(runs.root)
        for execute in (runs.query_store, runs.query_catalog):
            for condition in (f"run_id = '{runs.latest.run_id}'", "snapshot > '2026-01-01'"):
                assert execute(COST_QUERY.format(f"adjustments WHERE {condition}")) == [(38.75,)]
            for condition in (
                "true",
                "adjustment > 0",
                "id = 'x'",
                "audit = 'staff'",
                "id IS NULL",
            ):
                with pytest.raises(duckdb.Error, match=f"{runs.old.run_id} is damaged.*Restore"):
                    execute(f"SELECT count(*) FROM adjustments WHERE {condition}")


def test_damaged_latest_run_is_not_replaced_by_an_older_one(runs):
    with (
        damage_file(runs.latest, "manifest.json", "deleted", runs.old),
        damage_file(runs.latest, "runs.parquet", "deleted", runs.old),
    ):
        store = Store.open(runs.root)
        with pytest.raises(DamagedRunError, match=runs.latest.run_id):
            store.get_latest_run("staff")
        for execute in (runs.query_store, runs.query_catalog):
            with pytest.raises(duckdb.Error, match=f"{runs.latest.run_id} is damaged"):
                execute("FROM latest_adjustments WHERE audit = 'staff'")


def test_connect_checks_its_own_run_only(runs):
    with damage_file(runs.old, "categories.parquet", "replaced", runs.latest):
        assert runs.latest.connect().sql(COST_QUERY.format("adjustments")).fetchall() == [(38.75,)]
        with pytest.raises(DamagedRunError, match=r"categories\.parquet has changed"):
            runs.old.connect()


def test_query_hashes_only_its_files_and_the_cache_misses_no_edit(runs, monkeypatch):
    hashed_paths, compute_sha256 = [], hash_cache.compute_sha256
    monkeypatch.setattr(hash_cache, "MIN_FILE_AGE_NS", 0)
    monkeypatch.setattr(
        hash_cache, "compute_sha256", lambda path: hashed_paths.append(path) or compute_sha256(path)
    )
    (runs.root / hash_cache.CACHE_FILE).write_text("[truncated")
    for _ in range(2):
        assert runs.query_store(COST_QUERY.format("latest_adjustments")) == [(38.75,)]
    path = runs.latest.path / "adjustments.parquet"
    assert hashed_paths == [path]

    content, status = path.read_bytes(), path.stat()
    path.write_bytes(content[:100] + bytes([content[100] ^ 1]) + content[101:])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(duckdb.Error, match=r"adjustments\.parquet has changed"):
        runs.query_store(COST_QUERY.format("latest_adjustments"))
    path.write_bytes(content)


def test_edited_manifest_is_reported_and_kept_out_of_the_trend(
    runs, tmp_path, caplog, skip_catalog
):
    root = shutil.copytree(runs.root, tmp_path / "results")
    path = root / "runs" / runs.old.run_id / "manifest.json"
    manifest = json.loads(path.read_bytes())
    manifest["headline"]["cost"] = 987654
    path.write_text(json.dumps(manifest))
    new_run = run_audit_in_process(tmp_path, TWO_JOBS, "2026-03-01")
    assert "987,654" not in (new_run.path / "report.html").read_text(encoding="utf-8")
    assert f"Run {runs.old.run_id} is damaged: manifest.json has changed" in caplog.text
    history = Store(root).list_history_runs("staff")
    assert [run.snapshot for run in history] == ["2026-02-01", "2026-03-01"]

    assert "damaged" in run_command("delete", "--before", "2026-02", "--yes", "--store", root)
    query = "SELECT count(*) AS run_count FROM history"
    output = run_command("sql", query, "--format", "json", "--store", root)
    assert json.loads(output) == [{"run_count": 2}]
