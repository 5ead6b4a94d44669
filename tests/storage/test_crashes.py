"""The short form of benchmarks/crashes.py."""

import resource
import signal
import subprocess

import pytest
from command_line import call_command
from crashes import kill_at_random
from helpers import COMMAND, TWO_JOBS, parse_json_lines, run_audit_in_process, run_cli, write_audit

from evenhand.storage.store import Store

pytestmark = pytest.mark.slow


def test_a_killed_run_is_whole_or_absent(tmp_path):
    outcomes = kill_at_random(write_audit(tmp_path, TWO_JOBS), tmp_path / "results", kills=4)
    assert outcomes["absent"] + outcomes["whole"] == 4


def test_ctrl_c_stops_the_other_snapshots_too(tmp_path):
    audit = write_audit(tmp_path, input="*.csv", shuffles=9999)
    for month in (1, 2):
        (tmp_path / f"2026-0{month}.csv").write_text(TWO_JOBS)
    with subprocess.Popen(
        [*COMMAND, "run", audit, "--store", tmp_path / "results"],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        next(line for line in process.stderr if "evidence" in line)
        process.send_signal(signal.SIGINT)
        assert "2026-02" not in process.stderr.read()
    assert process.returncode == 130
    assert Store(tmp_path / "results").list_runs() == []


def test_a_failed_write_publishes_nothing_and_harms_nothing(tmp_path):
    run_audit_in_process(tmp_path, TWO_JOBS)
    lines = "".join(f"{row % 50},{'FM'[row % 7 % 2]},{30000 + row}\n" for row in range(60_000))
    (tmp_path / "payroll.csv").write_text("job,sex,pay\n" + lines)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    failed = run_cli("run", "staff.yaml", cwd=tmp_path, status=3, preexec_fn=limit_file_size)
    assert "Nothing was published" in failed.stderr
    store = Store(tmp_path / "results")
    assert len(store.list_run_directories()) == 1
    call_command("run", "staff.yaml", cwd=tmp_path)
    assert call_command("verify", cwd=tmp_path).stdout.count("verified") == 2
    assert not list((store.root / "staging").iterdir())


def test_four_first_runs_at_once_all_publish(tmp_path):
    audit = write_audit(tmp_path, TWO_JOBS)
    running = [
        subprocess.Popen([*COMMAND, "run", audit, "--store", tmp_path / "results", "--force"])
        for _ in range(4)
    ]
    assert [process.wait() for process in running] == [0] * 4
    assert len(Store(tmp_path / "results").list_runs()) == 4
    [last] = parse_json_lines(call_command("run", audit, "--json", cwd=tmp_path))
    assert last["unchanged"]
