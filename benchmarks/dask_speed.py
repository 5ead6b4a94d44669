"""Compare runs on two Dask worker processes on loopback with local runs.

The coordinator is the process of `evenhand run`. Its share is of its own CPU time plus that of the
scheduler and the workers, whose modules are already imported.
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.config
import yaml
from distributed import Client, LocalCluster
from payrolls import generate_typical_payroll, write_audit
from timing import EVENHAND_COMMAND, format_duration, measure_process, print_table
from workloads import write_repair

WARM_UP_ROW_COUNT = 2000
AUDIT_WRITERS = {
    "pay": lambda directory, row_count: write_audit(directory, generate_typical_payroll(row_count)),
    "repair": lambda directory, row_count: write_repair(directory, row_count, "rule"),
}


def get_cpu_seconds(client: Client) -> tuple[float, float]:
    """Return the CPU time so far of the finished commands, and that of the cluster."""
    times, worker_seconds = os.times(), sum(client.run(time.process_time).values())
    return times.children_user + times.children_system, time.process_time() + worker_seconds


def compare_runs(kind: str, row_count: int, client: Client, *, run_locally: bool) -> list[str]:
    with TemporaryDirectory() as directory_name:
        audit_path = AUDIT_WRITERS[kind](Path(directory_name), row_count)
        command = (*EVENHAND_COMMAND, "run", audit_path, "--store")
        local = "not run"
        if run_locally:
            local = format_duration(measure_process(*command, "local", cwd=audit_path.parent)[0])
        settings = yaml.safe_load(audit_path.read_text())
        audit_path.write_text(yaml.safe_dump(settings | {"scheduler": client.scheduler.address}))
        before = get_cpu_seconds(client)
        seconds = measure_process(*command, "remote", cwd=audit_path.parent)[0]
        after = get_cpu_seconds(client)
    coordinator_seconds, cluster_seconds = after[0] - before[0], after[1] - before[1]
    return [
        kind,
        f"{row_count:,}",
        local,
        *map(format_duration, (seconds, cluster_seconds, coordinator_seconds)),
        f"{coordinator_seconds / (coordinator_seconds + cluster_seconds):.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", nargs="*", type=int, default=[100_000, 1_000_000, 5_000_000])
    parser.add_argument("--kind", choices=AUDIT_WRITERS, help="default: both")
    parser.add_argument("--skip-local", action="store_true", help="run only on the workers")
    options = parser.parse_args()
    kinds = [options.kind] if options.kind else list(AUDIT_WRITERS)
    # As with --no-nanny. Dask would set a malloc option here, which slows the local run too.
    dask.config.set({"distributed.nanny.pre-spawn-environ": {}})
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for kind in kinds:
            compare_runs(kind, WARM_UP_ROW_COUNT, client, run_locally=False)
        print_table(
            ["Audit", "Rows", "Local", "Two workers", "Cluster CPU", "Coordinator CPU", "Share"],
            (
                compare_runs(kind, row_count, client, run_locally=not options.skip_local)
                for kind in kinds
                for row_count in options.row_counts
            ),
        )


if __name__ == "__main__":
    main()
