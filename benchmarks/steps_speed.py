"""Measure each step of one default pay audit: `steps_speed.py [ROW_COUNT]`."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from timing import EVENHAND_COMMAND, call_in_subprocess, print_table


def measure_steps(audit: Path) -> Iterator[tuple[str, float, float]]:
    """Yield each step's name, wall time and CPU time. A progress line marks its start."""
    command = [*EVENHAND_COMMAND, "run", audit]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with psutil.Popen(command, cwd=audit.parent, text=True, **streams) as process:
        name, start, start_cpu = "start-up", time.perf_counter(), 0.0
        # The final empty line is the end of the stream. The process is not reaped before that.
        while name:
            line = process.stderr.readline()
            now, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
            yield name, now - start, cpu - start_cpu
            name, start, start_cpu = line.partition(": ")[2].removesuffix(" ...\n"), now, cpu
    if process.returncode:
        raise RuntimeError(f"{command} exited with status {process.returncode}")


def main(row_count: int = 10_000_000) -> None:
    with TemporaryDirectory() as name:
        audit = call_in_subprocess("workloads:write_staff", Path(name), row_count)
        print_table(
            ["Step", "Wall, µs a row", "CPU, µs a row"],
            (
                [step, *(f"{seconds * 1e6 / row_count:.2f}" for seconds in times)]
                for step, *times in measure_steps(audit)
            ),
        )
        sizes = (path.stat().st_size for path in Path(name, "results").rglob("*"))
        print(f"\nThe store holds {sum(sizes) / row_count:.0f} bytes a row.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
