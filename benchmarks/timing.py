"""Timing and output helpers for the benchmarks."""

import os
import pkgutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

EVENHAND_COMMAND = (sys.executable, "-m", "evenhand")
MAX_EXCEL_ROWS = 1_048_575


def call_in_subprocess(function_name: str, *arguments: object) -> Any:
    """Call `module:function` in a new process, since a child inherits its parent's peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(_call_by_name, function_name, *arguments).result()


def _call_by_name(function_name: str, *arguments: object) -> Any:
    return pkgutil.resolve_name(function_name)(*arguments)


def measure_min_time(function: Callable[[], object], min_total_seconds: float = 2.0) -> float:
    """Call `function` until `min_total_seconds` have elapsed, and return the shortest duration."""
    times: list[float] = []
    while sum(times) < min_total_seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row, because a row can take minutes to compute."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def measure_process(*command: object, cwd: Path | None = None) -> tuple[float, float, str]:
    """Run `command`, and return its duration in seconds, peak resident memory in MB and output."""
    with TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{output.read()}")
        return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output.read()


def format_duration(seconds: float) -> str:
    """Format `seconds` with three significant digits, in ms or s."""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_measurement(seconds: float, megabytes: float) -> str:
    return f"{format_duration(seconds)}, {megabytes:,.0f} MB"
