"""A private temporary folder that goes even when this process is killed."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Its input closes only if this process is killed, which leaves nobody else to stop a program and remove the keys.
_JANITOR = 'while read -r line; do group=$line; done; [ -z "$group" ] || kill -s KILL -- "-$group"; rm -rf -- "$0"'


@dataclass(frozen=True)
class PrivateFolder:
    path: Path
    _janitor: "subprocess.Popen[bytes] | None"

    def take_along(self, process_group: int | None) -> None:
        """Name the one process group to kill before the folder goes, should this process die."""
        if self._janitor and self._janitor.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._janitor.stdin.write(f"{process_group or ''}\n".encode())


@contextlib.contextmanager
def private_folder(prefix: str, parent: str | None = None) -> Iterator[PrivateFolder]:
    path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
    with contextlib.ExitStack() as cleanup:
        try:
            janitor = None
            if os.name == "posix":
                # Not through `processes`, whose programs end before their caller does.
                janitor = subprocess.Popen(
                    ["/bin/sh", "-c", _JANITOR, path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={"PATH": os.environ.get("PATH", os.defpath)},
                    bufsize=0,
                    start_new_session=True,
                )
                cleanup.enter_context(janitor)
                cleanup.callback(janitor.kill)
            yield PrivateFolder(path, janitor)
        finally:
            shutil.rmtree(path, ignore_errors=True)
