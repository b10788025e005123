"""Facts that all processes which serve steps in one run must know.

There are several when a stack uses two packages, or Python and a package. And after an upgrade, the engine starts
the old provider to delete what has left the program.
"""

import contextlib
import hashlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from flux_components.errors import OwnershipError

Entry = tuple[str, ...]

_PREFIX = "flux-components-run-"
_LONGEST_RUN_SECONDS = 2 * 24 * 3600


class Journal:
    """Entries in the order in which they were first added. With no `engine`, they are this object's alone."""

    def __init__(self, engine: str | None) -> None:
        name = _PREFIX + hashlib.sha256(str(engine).encode()).hexdigest()[:24]
        self._file = Path(tempfile.gettempdir(), name) if engine else None
        self._entries: dict[Entry, None] = {}
        self._read_up_to = 0
        self._lock = threading.Lock()

    def add(self, entries: Iterable[Entry]) -> None:
        with self._lock:
            new = [entry for entry in entries if entry not in self._entries]
            if not self._file:
                self._entries |= dict.fromkeys(new)
            elif new:
                if not self._file.exists():
                    _remove_old_ones(self._file.parent)
                # One unbuffered write to the end, which another process's cannot split.
                with open(self._file, "ab", buffering=0, opener=_private) as file:
                    file.write(json.dumps(new).encode() + b"\n")
                self._catch_up(self._file)

    def under(self, *start: str) -> list[Entry]:
        """The rest of each entry that starts so."""
        with self._lock:
            if self._file:
                self._catch_up(self._file)
            return [entry[len(start) :] for entry in self._entries if entry[: len(start)] == start]

    def _catch_up(self, path: Path) -> None:
        with contextlib.suppress(FileNotFoundError), open(path, "rb", opener=_private) as file:
            file.seek(self._read_up_to)
            for line in (line for line in file if line.endswith(b"\n")):
                self._entries |= dict.fromkeys(map(tuple, json.loads(line)))
                self._read_up_to += len(line)


def _private(path: str, flags: int) -> int:
    descriptor = os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o600)
    if os.name == "posix" and os.fstat(descriptor).st_uid != os.getuid():
        os.close(descriptor)
        raise OwnershipError(f"{path} is another user's. Set TMPDIR to a folder of your own, and run again.")
    return descriptor


def _remove_old_ones(folder: Path) -> None:
    """No process can know that it is the last of its run, so later runs clear up."""
    for file in folder.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if time.time() - file.stat().st_mtime > _LONGEST_RUN_SECONDS:
                file.unlink()
