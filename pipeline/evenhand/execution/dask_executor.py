"""An executor that sends partition tasks to Dask workers. No other module imports Dask."""

import pickle
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evenhand.core.partitioning import Executor
from evenhand.errors import EvenhandError, SettingsError

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 30
# Items are sent in this many chunks for each worker thread. The items of a chunk share one copy of
# their common arguments, and each Dask task costs the coordinator about a millisecond.
_CHUNKS_PER_THREAD = 4


@contextmanager
def open_dask_executor(address: str, shared_directory: Path) -> Iterator[Executor]:
    """Connect to the scheduler at `address`. Every worker must be able to see `shared_directory`.

    A task carries only file paths, and returns file paths and summaries.
    """
    try:
        import distributed
    except ImportError:
        raise SettingsError(
            "`scheduler` needs Dask. Install evenhand[dask], or remove the setting."
        ) from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise EvenhandError(
            f"Connection to scheduler={address} failed within {CONNECT_TIMEOUT_SECONDS} s. Start "
            "the scheduler and its workers, correct the address, or remove `scheduler` to run "
            "locally."
        ) from None

    def wait_for_workers() -> None:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise EvenhandError(
                f"scheduler={address} had no worker for {WORKER_TIMEOUT_SECONDS} s. Start one, "
                "and run again."
            ) from None

    def wait_for_tasks(futures: Sequence[Any]) -> None:
        while True:
            try:
                with client.as_current():
                    dask.wait(futures, timeout=CONNECT_TIMEOUT_SECONDS)
            except TimeoutError:
                wait_for_workers()
            else:
                return

    def map_on_workers(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        # Through files, large arguments are neither copied for each task nor held by the scheduler.
        with TemporaryDirectory(dir=shared_directory) as directory:
            (function_path := Path(directory) / "function").write_bytes(pickle.dumps(function))
            chunk_size = max(1, -(-len(items) // (_CHUNKS_PER_THREAD * thread_count)))
            paths = []
            for index, chunk in enumerate(batched(items, chunk_size, strict=False)):
                paths.append(Path(directory) / str(index))
                paths[-1].write_bytes(pickle.dumps(chunk))
            # Dask resubmits the tasks of a terminated worker. Every task is idempotent.
            futures = client.map(partial(_run_chunk, function_path), paths, pure=False)
            wait_for_tasks(futures)
            outcomes = client.gather(futures)
        results = []
        for outcome in map(pickle.loads, outcomes):
            if isinstance(outcome, Exception):
                raise outcome
            results += outcome
        return results

    with client:
        wait_for_workers()
        reports = client.run(_describe_worker, shared_directory, on_error="return")
        for worker, report in reports.items():
            if report != (True, version("evenhand")):
                raise EvenhandError(
                    f"The Dask worker at {worker} needs Evenhand {version('evenhand')}, and must "
                    f"see {shared_directory} as the same user."
                )
        thread_count = max(1, sum(client.nthreads().values()))
        yield map_on_workers


def _run_chunk(function_path: Path, chunk_path: Path) -> bytes:
    """Return the results, or the exception. Dask would log a raised one, which may quote cells."""
    try:
        function, items = (pickle.loads(path.read_bytes()) for path in (function_path, chunk_path))
        return pickle.dumps([function(item) for item in items])
    except Exception as error:
        error.add_note("".join(["On a Dask worker:\n", *traceback.format_tb(error.__traceback__)]))
        return pickle.dumps(error)


def _describe_worker(shared_directory: Path) -> tuple[bool, str]:
    return shared_directory.is_dir(), version("evenhand")
