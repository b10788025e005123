"""What one Kustomization's build may cost. Beyond any of these, it is not foreseen."""

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar

from flux_components.forecast.outcomes import NotForeseenError

FILE_LIMIT = 20_000
SIZE_LIMIT = 64 * 2**20
"""Of the files that a build reads, of what it builds, and of what substitution adds to that."""
DEPTH_LIMIT = 32
"""Of kustomization files that name each other."""
OBJECT_LIMIT = 10_000
SECONDS_LIMIT = 120
"""For kustomize, and again for our work before it, and after it."""
MEMORY_LIMIT = 2**30
"""Of the process that runs kustomize."""

_deadline = ContextVar("deadline", default=math.inf)


@contextlib.contextmanager
def timed() -> Iterator[None]:
    """A thread cannot be killed, so each loop that a repository can make long calls `check_time`."""
    earlier = _deadline.set(time.monotonic() + SECONDS_LIMIT)
    try:
        yield
    finally:
        _deadline.reset(earlier)


def check_time() -> None:
    if time.monotonic() > _deadline.get():
        raise NotForeseenError(f"its build did not finish within {SECONDS_LIMIT:g} s")
