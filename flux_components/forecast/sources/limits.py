"""How much a source may cost. One that costs more is not foreseen."""

import time

from flux_components.archives import MEBIBYTE
from flux_components.forecast.outcomes import NotForeseenError

SECONDS = 120.0
"""For one source, with its submodules."""
FILE_LIMIT = 50_000
SIZE_LIMIT = 64 * MEBIBYTE
"""These two count what the ignore rules keep."""
TOTAL_SIZE_LIMIT = 256 * MEBIBYTE
"""Of all the sources of one forecast."""
ENTRY_LIMIT = 250_000
"""Of the files and folders that a source lists, ignored ones too."""
DEPTH_LIMIT = 100
IGNORE_SIZE_LIMIT = MEBIBYTE // 4
"""Of all the ignore rules of a source."""
GIT_DOWNLOAD_LIMIT = 256 * MEBIBYTE
SUBMODULE_LIMIT = 20
RANGE_LENGTH_LIMIT = 512
TAG_FILTER_SECONDS = 10.0


class Deadline:
    def __init__(self) -> None:
        self._end = time.monotonic() + SECONDS

    def check(self) -> float:
        """Return the seconds that are left."""
        if (left := self._end - time.monotonic()) <= 0:
            raise NotForeseenError(f"its source could not be read within {SECONDS:g} s")
        return left


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise NotForeseenError(f"its source has more than {limit:,} {things}")


def check_size(size: int, limit: int, what: str = "its source") -> None:
    if size > limit:
        raise NotForeseenError(f"{what} is larger than {limit / MEBIBYTE:g} MiB")
