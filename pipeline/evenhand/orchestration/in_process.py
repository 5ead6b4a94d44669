"""Runs an audit's job in this process, on the store's Dagster instance."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import uuid4

from sqlalchemy.exc import OperationalError

from evenhand.audits.definition import AuditDefinition
from evenhand.audits.snapshots import Snapshot
from evenhand.core.termination import clean_up_on_signal
from evenhand.errors import EvenhandError
from evenhand.orchestration import names
from evenhand.orchestration.instance import open_instance
from evenhand.orchestration.jobs import build_job_definitions
from evenhand.orchestration.recovery import fail_interrupted_run
from evenhand.orchestration.resources import RunListener
from evenhand.orchestration.sqlite_storage import PooledEventLogStorage
from evenhand.storage.files import compute_sha256
from evenhand.storage.runs import Run
from evenhand.storage.store import Store

# The events still reach the UI. The caller prints its own messages.
_QUIET_CONSOLE = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute_job(
    audit: AuditDefinition, store: Store, snapshot: Snapshot, on_step: Callable[[str], None]
) -> Run:
    """Return the published or blocked run of `snapshot`, or raise the error that stopped it."""
    listener = RunListener(on_step)
    job = build_job_definitions(audit, listener).resolve_job_def(names.get_job_name(audit))
    partition_key = snapshot.date.isoformat()
    tags = {
        names.INPUT_TAG: str(snapshot.source),
        names.INPUT_SHA256_TAG: compute_sha256(snapshot.source),
        **({names.DATED_TAG: "true"} if snapshot.has_explicit_date else {}),
    }
    run_id = str(uuid4())
    with _explain_history_errors(store, run_id), open_instance(store) as instance:
        with store.get_lock():
            instance.add_dynamic_partitions(names.get_partitions_name(audit), [partition_key])
        if isinstance(event_log := instance.event_log_storage, PooledEventLogStorage):
            event_log.create_run_shard(run_id)
        with clean_up_on_signal(fail_interrupted_run, store.root, run_id), _restore_sigterm():
            result = job.execute_in_process(
                _QUIET_CONSOLE,
                instance,
                partition_key=partition_key,
                raise_on_error=False,
                run_id=run_id,
                tags=tags,
            )
    if listener.error:
        raise listener.error
    if store.list_run_directories(result.run_id):
        run = store.get_run(result.run_id)
        if result.success or run.status == "blocked":
            return run
    # Dagster reports an interrupt, like its own errors, as a failed run.
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    if classes := [x.cls_name for x in errors if x and "Interrupt" not in str(x.cls_name)]:
        raise EvenhandError(f"Dagster failed with {classes[0]}. `evenhand ui` shows the run's log.")
    raise KeyboardInterrupt


@contextmanager
def _explain_history_errors(store: Store, run_id: str) -> Iterator[None]:
    """Convert an error of Dagster's SQLite files, such as a full disk, to an EvenhandError."""
    try:
        yield
    except OperationalError as error:
        outcome = "The run was" if store.list_run_directories(run_id) else "Nothing was"
        raise EvenhandError(
            f"Dagster's history in {store.root} could not be written: {error.orig}. {outcome} "
            "published. Check the free space and the permissions, and run again."
        ) from None


@contextmanager
def _restore_sigterm() -> Iterator[None]:
    """On the main thread, Dagster leaves the handler of SIGINT installed for SIGTERM too."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and signal.getsignal(signal.SIGTERM) != handler:
            signal.signal(signal.SIGTERM, handler)
