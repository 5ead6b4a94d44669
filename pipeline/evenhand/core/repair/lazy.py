"""A value that the tasks of one process share."""

from collections.abc import Callable
from threading import Lock


class Lazy[T]:
    """Calls `compute` on first use, in one thread only. A pickled copy calls it again."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute, self._lock = compute, Lock()
        self._results: list[T] = []

    def __reduce__(self) -> tuple[type[Lazy[T]], tuple[Callable[[], T]]]:
        return Lazy, (self._compute,)

    def get_value(self) -> T:
        with self._lock:
            if not self._results:
                self._results.append(self._compute())
            return self._results[0]
