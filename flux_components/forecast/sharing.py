"""What the forecasts of one run share, so that each does not start kustomize and fetch the same source anew."""

import contextlib
import os
import threading
from collections.abc import Iterator

from flux_components.forecast.build.building import Builder
from flux_components.forecast.sources.fetching import Fetcher
from flux_components.forecast.sources.memory import Recent

_LINGER_SECONDS = 10


class Sharing:
    """Use `Run.memory`. A run's first forecast leaves nothing behind, since most runs have no second."""

    def __init__(self) -> None:
        self._open = contextlib.ExitStack()
        self._kept: tuple[Recent, Builder] | None = None
        self._lock = threading.Lock()
        self._begun = self._ended = 0

    @contextlib.contextmanager
    def tools(self, since: float | None) -> Iterator[tuple[Fetcher, Builder]]:
        """`since` is as for `Fetcher`."""
        with self._lock:
            self._begun += 1
            recent, builder = self._kept = self._kept or (Recent(), self._open.enter_context(Builder()))
        try:
            builder.warm_up()
            with Fetcher(recent, since) as fetcher:
                yield fetcher, builder
        finally:
            with self._lock:
                ended = self._ended = self._ended + 1
            # Elsewhere nothing would stop the builder's plugin when Pulumi kills this process.
            if ended > 1 and os.name == "posix":
                timer = threading.Timer(_LINGER_SECONDS, self._close_unless_used, [ended])
                timer.daemon = True
                timer.start()
            else:
                self._close_unless_used(ended)

    def _close_unless_used(self, ended: int) -> None:
        with self._lock:
            if self._begun == ended:
                self._kept = None
                self._open.close()
