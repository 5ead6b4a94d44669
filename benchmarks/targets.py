"""Measure each speed and memory target beside its baseline: `targets.py [PART]...`.

Commands run in virtual environments without development tools, as users have them: Pandera and
NumPy import Hypothesis and pytest wherever those are installed.
"""

import logging
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from timing import (
    call_in_subprocess,
    format_duration,
    format_measurement,
    measure_min_time,
    measure_process,
    print_table,
)

ROOT = Path(__file__).parents[1]
RELEASED_COMMIT = "a0428e2"
PAYROLL_SIZES = [(2_000, 160), (100_000, 2_000), (1_000_000, 2_500)]
COUNTERPARTNER_SCRIPT = """
import pandas as pd
from counterpartner.equalize import PooledSymmetricOptimalTransportFairness as Pooled
frame = pd.read_csv("payroll.csv", dtype={"job": str})
Pooled(
    value_col="pay", group_col="sex", category_col="job", group1_label="F", group2_label="M"
).fit_transform(frame).to_csv("raises.csv")
"""

type Row = list[str]


class Workspace:
    """A temporary directory, with the two installed versions and one input at a time."""

    def __init__(self, root: Path) -> None:
        self.root, self.directory = root, root / "work"

    @cached_property
    def current(self) -> Path:
        return self._install_packages("current", str(ROOT), "counterpartner==0.50.0")

    @cached_property
    def released(self) -> Path:
        return self._install_packages("released", f"git+{ROOT.as_uri()}@{RELEASED_COMMIT}")

    def _install_packages(self, name: str, *requirements: str) -> Path:
        """Return the interpreter of a new virtual environment with `requirements`."""
        uv, python = os.environ.get("UV", "uv"), self.root / name / "bin" / "python"
        measure_process(uv, "venv", "--python", sys.executable, self.root / name)
        options = ("--compile-bytecode", "--reinstall-package", "evenhand", "--python", python)
        measure_process(uv, "pip", "install", *options, *requirements, cwd=self.root)
        return python

    def write_input(self, writer: str, *arguments: object) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir()
        self.audit = call_in_subprocess(f"workloads:{writer}", self.directory, *arguments)

    def measure_command(self, python: Path, *arguments: object) -> tuple[float, float]:
        return measure_process(python, "-m", "evenhand", *arguments, cwd=self.directory)[:2]

    def measure_run(self, python: Path) -> tuple[float, float]:
        """Return the seconds and megabytes of a run into a new store."""
        shutil.rmtree(self.directory / "results", ignore_errors=True)
        return self.measure_command(python, "run", self.audit)


def format_row(work: str, seconds: float, baseline: str, baseline_seconds: float) -> Row:
    ratio = baseline_seconds / seconds
    return [
        work,
        format_duration(seconds),
        f"{baseline}, {format_duration(baseline_seconds)}",
        f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.2g}" if ratio < 1 else f"{ratio:.1f}",
    ]


def compare_with_script(workspace: Workspace) -> Iterator[Row]:
    for headcount, category_count in PAYROLL_SIZES:
        workspace.write_input("write_payroll", headcount, category_count)
        script = partial(measure_process, workspace.current, "-c", COUNTERPARTNER_SCRIPT)
        # The two alternate, so that a change in the machine's speed affects both.
        rounds = [
            (workspace.measure_run(workspace.current)[0], script(cwd=workspace.directory)[0])
            for _ in range(5 if headcount < 10_000 else 1)
        ]
        seconds, script_seconds = map(median, zip(*rounds, strict=True))
        yield format_row(f"`run`, {headcount:,} rows", seconds, "The script", script_seconds)


def compare_with_release(workspace: Workspace, work: str) -> Row:
    seconds, megabytes = workspace.measure_run(workspace.current)
    released_seconds, _ = workspace.measure_run(workspace.released)
    row = format_row(work, seconds, "0.1.0", released_seconds)
    return [work, format_measurement(seconds, megabytes), *row[2:]]


def compare_large_run(workspace: Workspace) -> Iterator[Row]:
    workspace.write_input("write_staff", 10_000_000)
    yield compare_with_release(workspace, "`run`, 10,000,000 rows")


def compare_export(workspace: Workspace) -> Iterator[Row]:
    workspace.write_input("write_staff", 100_000)
    times = []
    for python in (workspace.current, workspace.released):
        workspace.measure_run(python)
        times.append(workspace.measure_command(python, "export", "raises.xlsx", "--force")[0])
    yield format_row("`export`, 100,000 rows", times[0], "0.1.0", times[1])


def compare_repair_audits(workspace: Workspace) -> Iterator[Row]:
    for decision in ("rule", "outcome"):
        for rows, strata in ((1_000_000, 0), (16_000, 400)):
            workspace.write_input("write_repair", rows, decision, strata)
            work = f"Repair audit, `{decision}`, {rows:,} rows"
            yield compare_with_release(workspace, work + f" in {strata} strata" * bool(strata))


def measure_memory(workspace: Workspace) -> Iterator[Row]:
    for work, arguments in {
        "`run`, 30,000,000 rows": ("write_staff", 30_000_000),
        "Repair audit, `outcome`, 10,000,000 rows": ("write_repair", 10_000_000, "outcome"),
    }.items():
        workspace.write_input(*arguments)
        yield [work, format_measurement(*workspace.measure_run(workspace.current)), "", ""]


def time_adjust() -> list[Row]:
    from pay_speed import COUNTERPARTNER_MODELS, prepare_adjust
    from payrolls import generate_payroll

    rows = []
    for headcount, category_count in PAYROLL_SIZES:
        frame = generate_payroll(headcount, category_count)
        baseline = measure_min_time(partial(COUNTERPARTNER_MODELS["pooled"].fit_transform, frame))
        for method in ("pooled", "calibrated"):
            work = f"`adjust`, `{method}`, {headcount:,} rows"
            seconds = measure_min_time(prepare_adjust(frame, method), 3)
            rows.append(format_row(work, seconds, "counterpartner", baseline))
    return rows


def time_remover() -> list[Row]:
    from repair_speed import FEATURES, generate_applicants, prepare_aif360

    from evenhand import DisparateImpactRemover

    # AIF360 logs a warning for each missing optional dependency.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    rows = []
    for row_count in (100_000, 1_000_000):
        for values in ("continuous", "tied"):
            frame = generate_applicants(row_count, values == "tied")
            remover = DisparateImpactRemover("group", FEATURES)
            seconds = measure_min_time(partial(remover.fit_transform, frame))
            work = f"Marginal repair, {row_count:,} rows, {values}"
            baseline = measure_min_time(prepare_aif360(frame, 1.0))
            rows.append(format_row(work, seconds, "AIF360", baseline))
    return rows


PARTS: dict[str, Callable[[Workspace], Iterator[Row]]] = {
    "script": compare_with_script,
    "large": compare_large_run,
    "adjust": lambda _: call_in_subprocess("targets:time_adjust"),
    "remover": lambda _: call_in_subprocess("targets:time_remover"),
    "export": compare_export,
    "repair": compare_repair_audits,
    "memory": measure_memory,
}

if __name__ == "__main__":
    with TemporaryDirectory() as name:
        workspace = Workspace(Path(name))
        print_table(
            ["Work", "Evenhand", "Baseline", "Times as fast"],
            (row for part in sys.argv[1:] or PARTS for row in PARTS[part](workspace)),
        )
