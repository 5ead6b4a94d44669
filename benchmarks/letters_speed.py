"""Compare `evenhand letters` with one `evenhand explain`, as whole commands.

python benchmarks/letters_speed.py [HEADCOUNT...]
"""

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

REPEAT_COUNT = 3


def write_input(directory: Path, headcount: int) -> None:
    """Write an audit with variable pay and hours, so that each letter has all four rows."""
    import numpy as np
    from payrolls import generate_typical_payroll, write_audit

    rng, frame = np.random.default_rng(0), generate_typical_payroll(headcount)
    hours = rng.choice([40, 40, 32, 20], headcount)
    frame = frame.assign(
        id=rng.permutation(headcount) + 1,
        pay=(frame.pay * hours / 40).round(2),
        hours=hours,
        bonus=rng.exponential(900, headcount).round(),
    )
    write_audit(directory, frame, columns={"id": "id", "hours": "hours", "variable": "bonus"})


def measure_commands(headcount: int) -> list[str]:
    """Return a table row with the fastest of `REPEAT_COUNT` calls of each command."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        call_in_subprocess("letters_speed:write_input", directory, headcount)

        def measure_command(*arguments: object) -> tuple[float, float]:
            return measure_process(*EVENHAND_COMMAND, *arguments, cwd=directory)[:2]

        measure_command("run", "payroll.yaml")
        explain = min(measure_command("explain", 7) for _ in range(REPEAT_COUNT))
        letters = min(measure_command("letters", f"output-{x}") for x in range(REPEAT_COUNT))
        assert len(list(directory.glob("output-0/*.html"))) == headcount
    measurements = format_measurement(*explain), format_measurement(*letters)
    return [f"{headcount:,}", *measurements, f"{letters[0] / explain[0]:.1f}"]


if __name__ == "__main__":
    headcounts = [int(argument) for argument in sys.argv[1:]] or [10_000, 100_000]
    print_table(["Workers", "`explain`", "`letters`", "Ratio"], map(measure_commands, headcounts))
