"""Work on threads. NumPy and Arrow release the interpreter lock, so threads use every core."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

# Each thread holds one task's arrays, and further threads would mostly wait for the lock.
_MAX_THREADS = 8


def map_on_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `function(item)` for each of `items`, in order."""
    if len(items) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREADS)) as pool:
        return list(pool.map(function, items))


def prefetch_items[T](items: Iterator[T]) -> Iterator[T]:
    """Yield `items`, which must not hold None, while a thread computes the next one."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(lambda: next(items, None))
        while (item := future.result()) is not None:
            future = pool.submit(lambda: next(items, None))
            yield item
