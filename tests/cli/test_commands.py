import csv
import io
import json
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from command_line import call_command
from helpers import ROOT, TWO_JOBS, parse_json_lines, run_audit_in_process, run_cli, write_audit

from evenhand import DataError, SettingsError, run_audit
from evenhand.storage.store import Store


def test_demo_ends_with_a_summary(tmp_path):
    result = run_cli("demo", cwd=tmp_path)
    [run] = Store.open(tmp_path / "results").list_runs()
    assert "raw records" in result.stderr
    for expected in (
        f"{run.headline['cost']:,.0f}",
        f"{run.headline['chance_cost']:,.0f}",
        f"{run.headline['calibrated_cost']:,.0f}",
        "per month",
        "1,994  rows read",
        "3  set aside: the pay is absent or zero",
        "had nobody to be compared with",
        "Costliest categories",
        str(run.path / "report.html"),
    ):
        assert expected in result.stdout
    assert "unchanged" in call_command("demo", cwd=tmp_path).stdout


def test_invalid_export_blocks_only_its_snapshot_and_its_run_is_retained(tmp_path):
    audit_file = write_audit(tmp_path, input="pay-*.csv")
    (tmp_path / "pay-2026-01.csv").write_text(TWO_JOBS + "1131,F,lots\n")
    (tmp_path / "pay-2026-02.csv").write_text(TWO_JOBS)
    result = call_command("run", audit_file, "--json", cwd=tmp_path, status=1)
    assert "pay-2026-01.csv, line 14, column 'pay': the pay is not a number" in result.stderr
    assert [run["status"] for run in parse_json_lines(result)] == ["blocked", "published"]
    assert (Path(parse_json_lines(result)[1]["path"]) / "report.html").is_file()
    with pytest.raises(DataError, match="line 14"):
        run_audit(audit_file, tmp_path / "results")

    (tmp_path / "pay-2026-01.csv").write_text(TWO_JOBS)
    assert [run.status for run in run_audit(audit_file, tmp_path / "results")] == ["published"] * 2
    runs_output = call_command("runs", cwd=tmp_path).stdout
    assert (runs_output.count("blocked"), runs_output.count("published")) == (1, 2)


def test_two_exports_of_one_snapshot_are_rejected(tmp_path):
    audit_file = write_audit(tmp_path, input="*.csv")
    for name in ("2026-01.csv", "2026-01 corrected.csv"):
        (tmp_path / name).write_text(TWO_JOBS)
    assert (
        "would all be the snapshot"
        in call_command("run", audit_file, cwd=tmp_path, status=2).stderr
    )
    [run] = run_audit(audit_file, tmp_path / "s", input=tmp_path / name, snapshot=date(2025, 5, 5))
    assert run.snapshot == "2025-05-05"


def test_undated_export_among_several_is_rejected(tmp_path):
    audit_file = write_audit(tmp_path, input="*.csv")
    for name in ("Sept 2026.csv", "autumn.csv"):
        (tmp_path / name).write_text(TWO_JOBS)
    with pytest.raises(SettingsError, match=r"autumn\.csv is one of several exports"):
        run_audit(audit_file, tmp_path / "results")
    assert [run.snapshot for run in Store.open(tmp_path / "results").list_runs()] == ["2026-09-01"]


def test_reordered_groups_or_a_damaged_run_trigger_a_new_run(tmp_path):
    def run_with_groups(**groups):
        audit_file = write_audit(tmp_path, TWO_JOBS, groups=groups)
        return run_audit(audit_file, tmp_path / "results", snapshot="2026-01-01")[0]

    assert run_with_groups(a="F", b="M").headline["mean_gap"] == pytest.approx(20 / 290)
    reordered_run = run_with_groups(b="M", a="F")
    assert reordered_run.headline["mean_gap"] == pytest.approx(-20 / 270)
    assert run_with_groups(b="M", a="F") == reordered_run
    (reordered_run.path / "adjustments.parquet").unlink()
    assert "is damaged" in call_command("export", "a.xlsx", cwd=tmp_path, status=3).stderr
    repeated_run = run_with_groups(b="M", a="F")
    assert repeated_run != reordered_run
    (repeated_run.path / "manifest.json").write_text("")
    assert repeated_run.run_id in call_command("explain", "1", cwd=tmp_path, status=3).stderr


def test_exclusion_that_matches_no_row_is_reported(tmp_path):
    write_audit(tmp_path, TWO_JOBS, exclude={"job": "1133"})
    assert "`exclude` matches no row" in call_command("run", "staff.yaml", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.yaml"], "Check the audit file's path"),
        (["run", "staff.yaml"], "`input` matches no file"),
        (["run", "staff.yaml", "--input", "x.csv"], "There is no file"),
        (["run", "staff.yaml", "--snapshot", "soon"], "--snapshot"),
        (["sql", "FROM runs"], "There is no store"),
    ],
)
def test_usage_error_exits_with_status_2_and_creates_no_store(tmp_path, arguments, message):
    write_audit(tmp_path)
    assert message in call_command(*arguments, cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "results").exists()


def test_init_then_check_publishes_nothing(tmp_path):
    generated_yaml = call_command("init", ROOT / "data" / "payroll.csv", cwd=tmp_path).stdout
    (tmp_path / "a.yaml").write_text(generated_yaml)
    assert "1,994 rows read, 9 set aside" in call_command("check", "a.yaml", cwd=tmp_path).stdout
    write_audit(tmp_path, "job,sex,wage\na,F,1\n")
    assert "'pay'" in call_command("check", "staff.yaml", cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "results").exists()


def test_sql_formats(tmp_path):
    run_audit_in_process(tmp_path, TWO_JOBS.replace("1132", "a\x1b[2Jb"))
    query = "SELECT snapshot, category, cost, 1.5 AS half FROM latest_categories ORDER BY cost DESC"

    def run_query(output_format):
        return call_command("sql", query, "--format", output_format, cwd=tmp_path).stdout

    expected_record = {"snapshot": "2026-01-01", "category": "1131", "cost": 20, "half": 1.5}
    assert json.loads(run_query("json"))[0] == expected_record
    assert next(csv.DictReader(io.StringIO(run_query("csv"))))["cost"] == "20.0"
    assert "a[2Jb" in run_query("table")
    assert "latest_pairs" in call_command("sql", "SHOW TABLES", cwd=tmp_path).stdout
    assert "nothing" in call_command("sql", "FROM nothing", cwd=tmp_path, status=2).stderr


def test_commands_on_stored_runs(tmp_path):
    old_run, new_run = (
        run_audit_in_process(tmp_path, TWO_JOBS),
        run_audit_in_process(tmp_path, code="xxc"),
    )
    assert "14.75" in call_command("explain", "1", cwd=tmp_path).stdout
    assert (
        "38.75" in call_command("diff", old_run.run_id[:8], new_run.run_id[:8], cwd=tmp_path).stdout
    )
    call_command("export", "out.xlsx", "--run", old_run.run_id[:8], cwd=tmp_path)
    assert "exists" in call_command("export", "out.xlsx", cwd=tmp_path, status=2).stderr
    (old_run.path / "report.html").unlink()
    verify_output = call_command("verify", cwd=tmp_path, status=1).stdout
    assert (
        f"{old_run.run_id[:8]} FAILED: its hashes were checked\n  report.html is missing"
        in verify_output
    )
    assert f"{new_run.run_id[:8]} verified" in verify_output


@pytest.mark.parametrize("arguments", [["--help"], ["runs"], ["sql", "FROM latest_runs"]])
def test_lightweight_commands_import_no_numerical_or_orchestration_library(repair_runs, arguments):
    environment = os.environ | {"EVENHAND_STORE": str(repair_runs[0].path.parents[1])}
    command = [sys.executable, "-X", "importtime", "-m", "evenhand", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "evenhand.cli.history" in imported_modules
    assert not imported_modules & {"dagster", "numpy", "pandas"}


def test_delete_lists_the_runs_and_requires_confirmation(tmp_path):
    old_run, new_run = (
        run_audit_in_process(tmp_path, TWO_JOBS, snapshot)
        for snapshot in ("2020-01-01", "2026-01-01")
    )
    store = Store.open(tmp_path / "results")
    for run in (old_run, new_run):
        (output_directory := tmp_path / "output").mkdir()
        builds = store.get_builds(run.audit, run.snapshot)
        with builds.get_lock():
            builds.commit_output(output_directory, "raw_records", "key")
    call_command("delete", "--yes", cwd=tmp_path, status=2)
    delete_output = call_command("delete", "--before", "2021-01-01", cwd=tmp_path, status=2).stdout
    assert old_run.run_id[:8] in delete_output
    assert new_run.run_id[:8] not in delete_output
    assert old_run.path.exists()
    call_command("delete", "--before", "2021-01-01", "--yes", cwd=tmp_path)
    assert Store.open(tmp_path / "results").list_runs() == [new_run]
    assert store.list_built_snapshots() == [("staff", "2026-01-01")]
    assert not list((tmp_path / "results").rglob(f"*{old_run.run_id}*"))
