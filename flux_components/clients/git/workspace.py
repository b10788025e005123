"""A private temporary folder, and bounded runs of programs. Neither outlives its user."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from flux_components.clients import processes
from flux_components.clients.git.errors import GitError
from flux_components.clients.temporary import PrivateFolder, private_folder

SILENCE_SECONDS = 60.0
DEADLINE_SECONDS = 600.0
OUTPUT_LIMIT = 128 * 2**20


class Workspace:
    def __init__(self, private: PrivateFolder) -> None:
        self.folder = private.path
        self.watch: Callable[[], None] = lambda: None
        """Called several times a second while a program runs. What it raises ends the program."""
        self._private = private

    def write(self, name: str, content: str | bytes) -> Path:
        """Write a file that only this user can read."""
        self._require_open()
        file = self.folder / name
        with _reporting(f"A file could not be written in {self.folder}"):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(mode=0o600)
            file.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        return file

    def run(self, command: Sequence[str], variables: processes.Variables, stdin: bytes = b"") -> processes.Outcome:
        """Run a program with no terminal, and then kill all that it started."""
        self._require_open()
        try:
            return processes.run(
                command,
                seconds=DEADLINE_SECONDS,
                silence=SILENCE_SECONDS,
                output_limit=OUTPUT_LIMIT,
                stdin=stdin,
                # What a program says is read, and Git and gpg would say it in the user's language.
                variables={**variables, "LANGUAGE": "C"},
                detached=True,
                watch=self._watch,
                check_limits=False,
            )
        except processes.ProcessError as error:
            raise GitError(f"`{command[0]}` {error}. Check that it is installed, and the system's limits.") from None
        finally:
            self._private.take_along(None)

    def _watch(self, process: processes.Process) -> None:
        self._private.take_along(process.pid)
        self.watch()

    def _require_open(self) -> None:
        if not self.folder.is_dir():
            raise GitError("The snapshot is closed. Read it inside its `with` block.")


@contextlib.contextmanager
def open_workspace(parent: str | None = None) -> Iterator[Workspace]:
    if os.name != "posix":
        raise GitError("Publishing to Git needs Linux or macOS. On Windows, run Pulumi in WSL.")
    require_program("git", "Install Git 2.32 or newer.")
    with contextlib.ExitStack() as cleanup:
        with _reporting("No temporary folder could be set up"):
            private = cleanup.enter_context(private_folder("flux-git-", parent))
        yield Workspace(private)


def require_program(name: str, way_on: str) -> None:
    if shutil.which(name) is None:
        raise GitError(f"`{name}` is not on PATH. {way_on}")


@contextlib.contextmanager
def _reporting(problem: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GitError(f"{problem} ({error.strerror}). Check TMPDIR, its free space and the system's limits.") from None
