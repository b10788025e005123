"""What has been fetched, so that nothing is fetched twice."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from flux_components.forecast.sources import limits


class _HoldsFiles(Protocol):
    @property
    def files(self) -> Mapping[str, bytes]: ...


T = TypeVar("T", bound=_HoldsFiles)


class Recent:
    """What several forecasts have fetched, and when each fetch began. The oldest give way."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[Hashable, tuple[float, int, Any]] = {}

    def fetched_since(self, since: float, key: Hashable, fetch: Callable[[], T]) -> T:
        began, _, kept = self._kept.get(key, (-math.inf, 0, None))
        if began > since:
            found: T = kept
            return found
        began, fetched = time.monotonic(), fetch()
        with self._lock:
            self._kept[key] = began, _size_of(fetched), fetched
            while sum(size for _, size, _ in self._kept.values()) > limits.SIZE_LIMIT:
                del self._kept[next(iter(self._kept))]
        return fetched


class Memory:
    """Of one forecast."""

    def __init__(self, recent: Recent | None = None, since: float | None = None) -> None:
        self._recent, self._since = recent or Recent(), math.inf if since is None else since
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
                mine.set_result(self._counted(self._recent.fetched_since(self._since, key, fetch)))
            except BaseException as error:
                mine.set_exception(error)
        return outcome.result()

    def _counted(self, fetched: T) -> T:
        size = _size_of(fetched)
        with self._lock:
            limits.check_size(self._size + size, limits.TOTAL_SIZE_LIMIT, "the sum of its source and the others")
            self._size += size
        return fetched


def _size_of(fetched: _HoldsFiles) -> int:
    return sum(map(len, fetched.files.values()))
