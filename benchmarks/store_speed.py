"""Time the commands on a store of one run and on one of many: `store_speed.py [RUN_COUNT]`."""

import shutil
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from calls import COST_BY_GROUP
from timing import (
    EVENHAND_COMMAND,
    call_in_subprocess,
    format_duration,
    measure_process,
    print_table,
)

SAMPLE_AUDIT = Path(__file__).parents[1] / "data" / "staff.yaml"
COMMANDS = {
    "`--help`": ["--help"],
    "`runs`": ["runs"],
    "`sql 'FROM latest_runs'`": ["sql", "FROM latest_runs"],
    "`sql`, cost by group": ["sql", COST_BY_GROUP],
    "`explain`": ["explain", "00102"],
    "`run`": ["run", SAMPLE_AUDIT, "--force"],
}


def populate_store(root: Path, run_count: int) -> None:
    """Write `run_count` copies of the sample run, each with a distinct run id and snapshot."""
    from evenhand.storage.database import build_parquet_scan, connect, quote_literal
    from evenhand.storage.files import compute_sha256
    from evenhand.storage.runs import INPUT_FILE
    from evenhand.storage.store import Store

    measure_process(*EVENHAND_COMMAND, "demo", "--store", root)
    [source] = Store.open(root).list_runs()
    with connect() as database:
        for index in range(1, run_count):
            run_id, snapshot = str(uuid4()), str(date(2020, 1, 1) + timedelta(index))
            path = shutil.copytree(source.path, source.path.with_name(run_id))
            replacements = f"'{run_id}' AS run_id, DATE '{snapshot}' AS snapshot"
            for name in {x.name for x in path.glob("*.parquet")} - {INPUT_FILE}:
                scan = build_parquet_scan(source.path / name)
                if "run_id" in database.sql(f"FROM {scan}").columns:
                    query = f"SELECT * REPLACE ({replacements}) FROM {scan}"
                    database.execute(f"COPY ({query}) TO {quote_literal(path / name)}")
            files = {name: compute_sha256(path / name) for name in source.files}
            replace(
                source, path=path, run_id=run_id, snapshot=snapshot, files=files
            ).write_manifest()


def measure_commands(run_count: int) -> list[str]:
    with TemporaryDirectory() as name:
        call_in_subprocess("store_speed:populate_store", Path(name) / "results", run_count)
        return [
            format_duration(
                min(measure_process(*EVENHAND_COMMAND, *x, cwd=Path(name))[0] for _ in range(3))
            )
            for x in COMMANDS.values()
        ]


def main(run_count: int = 500) -> None:
    columns = (COMMANDS, measure_commands(1), measure_commands(run_count))
    print_table(["Command", "One run", f"{run_count} runs"], zip(*columns, strict=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
