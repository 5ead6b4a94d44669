"""Kills runs at random times, stops commands by signals, and checks what is left."""

import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from interrupts import STAGES, interrupt_stage, interrupt_ui, prepare_directory
from timing import print_table

from evenhand import run_audit
from evenhand.audits.verification import verify_run
from evenhand.bundled import SAMPLE_AUDIT
from evenhand.storage.runs import find_integrity_errors
from evenhand.storage.store import Store


def kill_at_random(audit: Path, root: Path, kills: int) -> Counter[str]:
    run = [sys.executable, "-m", "evenhand", "run", str(audit), "--store", str(root), "--force"]

    def start_run() -> subprocess.Popen[bytes]:
        """A run that has finished its imports, which touch nothing, and begun its first step."""
        process = subprocess.Popen(run, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert process.stderr
        assert b"raw records" in process.stderr.readline()
        return process

    with start_run() as first:
        start = time.perf_counter()
        first.communicate()
    duration, store = time.perf_counter() - start, Store.open(root)
    rng, outcomes = random.Random(0), Counter[str]()
    for _ in range(kills):
        before = len(store.list_run_directories())
        with start_run() as process:
            time.sleep(rng.uniform(0, duration))
            process.kill()
        outcomes["whole" if len(store.list_run_directories()) > before else "absent"] += 1
        outcomes["left a staging directory"] += any((root / "staging").iterdir())
        assert not any(map(find_integrity_errors, store.list_run_directories()))
        assert store.execute_query("SELECT count(*) FROM runs").fetchall() == [
            (len(store.list_run_directories()),)
        ]
    run_audit(audit, root, force=True)
    assert not list((root / "staging").iterdir())
    assert not any(verify_run(store, path).errors for path in store.list_run_directories())
    return outcomes


def measure_stop_times(directory: Path, row_count: int) -> None:
    prepare_directory(directory, row_count)
    signals = (signal.SIGINT, signal.SIGTERM)
    stop_times = {
        name: [interrupt_stage(directory, stage, x, delay_seconds=0.2) for x in signals]
        for name, stage in STAGES.items()
    }
    stop_times["ui, during a run"] = [interrupt_ui(directory, x) for x in signals]
    print_table(
        [f"Stage, {row_count:,} rows", *(f"{x.name} to exit" for x in signals)],
        [
            (name, *(f"{x.seconds:.1f} s (CPU {x.cpu_seconds:.1f} s)" for x in times))
            for name, times in stop_times.items()
        ],
    )


def main() -> None:
    with TemporaryDirectory() as directory:
        outcomes = kill_at_random(SAMPLE_AUDIT, Path(directory), kills=50)
    print_table(["Killed run", "Times"], outcomes.items())
    with TemporaryDirectory() as directory:
        measure_stop_times(Path(directory), row_count=1_000_000)


if __name__ == "__main__":
    main()
