"""What has been fetched, so that nothing is fetched twice."""

import threading
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from flux_components.forecast.sources import limits


class _HoldsFiles(Protocol):
    @property
    def files(self) -> Mapping[str, bytes]: ...


T = TypeVar("T", bound=_HoldsFiles)


class Memory:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: dict[Hashable, Future[Any]] = {}
        self._size = 0

    def once(self, key: Hashable, fetch: Callable[[], T]) -> T:
        """A second caller waits for the first, and shares its result or its error."""
        mine: Future[T] = Future()
        with self._lock:
            outcome: Future[T] = self._outcomes.setdefault(key, mine)
        if outcome is mine:
            try:
                mine.set_result(self._counted(fetch()))
            except BaseException as error:
                mine.set_exception(error)
        return outcome.result()

    def _counted(self, fetched: T) -> T:
        size = sum(map(len, fetched.files.values()))
        with self._lock:
            limits.check_size(self._size + size, limits.TOTAL_SIZE_LIMIT, "the sum of its source and the others")
            self._size += size
        return fetched
