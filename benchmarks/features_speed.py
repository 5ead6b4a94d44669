"""Time every feature through every interface: `features_speed.py [ROW_COUNT]...`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import calls
from timing import (
    EVENHAND_COMMAND,
    MAX_EXCEL_ROWS,
    call_in_subprocess,
    format_measurement,
    measure_process,
    print_table,
)

SIZES = (200, 100_000, 1_000_000)
# These commands write a file for each person, or for each manager.
MAX_ROWS_FOR_FILE_SETS = 100_000


def list_commands(directory: Path, headcount: int) -> Iterator[tuple[str, list[object]]]:
    """Yield each label and its arguments. A command may read what the earlier ones stored."""
    yield "`init`", ["init", "payroll.csv"]
    yield "`check`, CSV", ["check", "payroll.yaml"]
    yield "`check`, Parquet", ["check", "payroll.yaml", "--input", "frame.parquet"]
    if headcount <= MAX_EXCEL_ROWS:
        yield "`check`, XLSX", ["check", "payroll.yaml", "--input", "frame.xlsx"]
    run = ["run", "payroll.yaml", "--snapshot"]
    yield "`run`", [*run, "2026-01"]
    yield "`run`, unchanged", [*run, "2026-01"]
    [first_run] = directory.glob("results/runs/*-*")
    yield "`verify`", ["verify"]
    yield "`run`, the next month", [*run, "2026-02", "--input", "later.csv"]
    [next_run] = {*directory.glob("results/runs/*-*")} - {first_run}
    yield "`diff` of the two", ["diff", first_run.name, next_run.name]
    yield "`sql`, cost by group", ["sql", calls.COST_BY_GROUP]
    yield "`explain`", ["explain", 7]
    yield "`offer`", ["offer", f"job={(directory / 'job.txt').read_text()}"]
    yield "`export`, workbook", ["export", "raises.xlsx"]
    yield "`export`, CSV", ["export", "raises.csv"]
    if headcount <= MAX_ROWS_FOR_FILE_SETS:
        yield "`export --split-by`, 50 to a manager", ["export", "split", "--split-by", "manager"]
        yield "`letters`", ["letters", "letters"]
    for label, stem in {
        "`threshold`, limits, pairs, equal value and both filings": "everything",
        "repair with a rule": "rule",
        "repair with an outcome": "outcome",
        "joint repair": "joint",
        "selection": "selection",
    }.items():
        yield f"`run`, {label}", ["run", f"{stem}.yaml", "--store", stem]


def measure_features(directory: Path, headcount: int) -> Iterator[tuple[str, str]]:
    for label, arguments in list_commands(directory, headcount):
        seconds, megabytes, _ = measure_process(*EVENHAND_COMMAND, *arguments, cwd=directory)
        yield label, format_measurement(seconds, megabytes)
    for label in calls.CALLS:
        _, megabytes, output = measure_process(sys.executable, calls.__file__, label, cwd=directory)
        yield label, format_measurement(float(output.split()[-1]), megabytes)


def main(*headcounts: int) -> None:
    table: dict[str, dict[int, str]] = defaultdict(dict)
    for headcount in (headcounts := headcounts or SIZES):
        with TemporaryDirectory() as directory:
            call_in_subprocess("workloads:write_feature_inputs", Path(directory), headcount)
            for label, result in measure_features(Path(directory), headcount):
                print(f"{headcount:,} {label}: {result}", file=sys.stderr)
                table[label][headcount] = result
    rows = ([label, *(row.get(x, "") for x in headcounts)] for label, row in table.items())
    print_table(["Rows", *(f"{headcount:,}" for headcount in headcounts)], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
