"""The short form of the stop times in benchmarks/crashes.py, which asserts each outcome."""

import itertools
import signal
import subprocess
import sys

import psutil
import pytest
from helpers import TWO_JOBS, write_audit
from interrupts import STAGES, interrupt_stage, interrupt_ui, is_running, prepare_directory
from ui_server import TIMEOUT_SECONDS, start_ui, wait_until

from evenhand import run_audit

pytestmark = pytest.mark.slow

SIGNALS = (signal.SIGINT, signal.SIGTERM)
# The other stages of a run differ from these only in the library that is executing.
STAGE_NAMES = (
    "imports",
    "permutation test",
    "waiting for a lock",
    "scikit-learn fits",
    "check",
    "sql",
    "export",
    "verify",
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("signals")
    prepare_directory(directory, row_count=40_000)
    return directory


@pytest.mark.parametrize(("name", "stop_signal"), [*zip(STAGE_NAMES, itertools.cycle(SIGNALS))])
def test_a_signal_stops_the_command_and_leaves_nothing(directory, name, stop_signal):
    interrupt_stage(directory, STAGES[name], stop_signal)


def test_sigint_stops_a_background_ui_and_fails_its_run(directory):
    interrupt_ui(directory, signal.SIGINT)


def test_the_servers_do_not_outlive_a_killed_ui(tmp_path, tmp_path_factory):
    write_audit(tmp_path, TWO_JOBS)
    with start_ui(tmp_path, TMPDIR=str(tmp_path_factory.mktemp("sockets"))) as server:
        process = psutil.Process(server.process.pid)
        wait_until(lambda: len(process.children(recursive=True)) > 1)
        children = process.children(recursive=True)
        process.kill()
        assert wait_until(lambda: not any(map(is_running, children)))


def test_run_audit_leaves_the_signal_handlers_unchanged(tmp_path):
    def get_signal_state():
        return [*map(signal.getsignal, SIGNALS)], signal.pthread_sigmask(signal.SIG_BLOCK, ())

    previous_handler = signal.signal(signal.SIGTERM, lambda number, frame: None)
    try:
        expected = get_signal_state()
        run_audit(write_audit(tmp_path, TWO_JOBS, shuffles=19), tmp_path / "results")
        assert get_signal_state() == expected
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def test_a_failed_cleanup_call_does_not_prevent_the_others(tmp_path):
    script = """
import os, signal, time
from evenhand.core.termination import clean_up_on_signal, install_signal_watcher
install_signal_watcher()
with clean_up_on_signal(os.mkdir, "unregistered"):
    pass
with clean_up_on_signal(os.mkdir, "cleaned"), clean_up_on_signal(os.rmdir, "missing"):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(1000)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, timeout=TIMEOUT_SECONDS
    )
    assert process.returncode == 143
    assert process.stderr.startswith(b"Cleanup failed with FileNotFoundError")
    assert [path.name for path in tmp_path.iterdir()] == ["cleaned"]
