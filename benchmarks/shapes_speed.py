"""Time `evenhand run` on inputs of unusual shapes: `shapes_speed.py [ROW_COUNT]...`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import (
    EVENHAND_COMMAND,
    call_in_subprocess,
    format_measurement,
    measure_process,
    print_table,
)

SIZES = (100_000, 1_000_000)


def measure_shape(name: str, row_count: int) -> str:
    with TemporaryDirectory() as directory:
        audit = call_in_subprocess("workloads:write_shape", Path(directory), name, row_count)
        seconds, megabytes, _ = measure_process(*EVENHAND_COMMAND, "run", audit, cwd=audit.parent)
    return format_measurement(seconds, megabytes)


def main(*row_counts: int) -> None:
    row_counts = row_counts or SIZES
    print_table(
        ["Shape", *(f"`run`, {row_count:,}" for row_count in row_counts)],
        (
            [name, *(measure_shape(name, row_count) for row_count in row_counts)]
            for name in call_in_subprocess("workloads:list_shapes")
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
