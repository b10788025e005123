"""The user's requests to stop a fleet run."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from typing import TypeVar

from flux_components.clients.background import in_background
from flux_components.errors import FluxError

T = TypeVar("T")

_POLL_SECONDS = 0.2


class StoppedError(FluxError):
    """The user interrupted a run."""


@dataclass
class Interruption:
    """How often the user has asked to stop. Twice means without waiting for running steps."""

    count: int = 0

    def unless_asked(self, times: int, work: Callable[[], T]) -> T:
        """Do work that may be abandoned at any point, and give it up once the user has asked so often."""
        outcome = in_background(work)
        while not wait([outcome], _POLL_SECONDS).done:
            self.stop_if_asked(times)
        return outcome.result()

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.count and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
        self.stop_if_asked()

    def stop_if_asked(self, times: int = 1) -> None:
        if self.count >= times:
            raise StoppedError("It was stopped part of the way. Run again to finish.")
