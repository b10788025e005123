"""The one way to run another program: with limits on its time and its output."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

from flux_components.errors import FluxError

Process = subprocess.Popen[bytes]
Variables = Mapping[str, str | None]
"""Changes to the environment. None unsets a variable."""

_POLL_SECONDS = 0.1
_KEPT_STDERR = 2**20
# Something that the program left behind, such as a shared SSH connection, may hold its pipes open for good.
_STDOUT_DRAIN_SECONDS = 5
_STDERR_DRAIN_SECONDS = 1


class ProcessError(FluxError):
    """A program could not be started, or passed a limit. The message reads on from the program's name."""


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: bytes = field(repr=False)
    stderr: str = field(repr=False)
    timed_out: str | None = None
    """Reads on from the program's name."""
    overflowed: bool = False

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and not self.timed_out and not self.overflowed


def run(
    command: Sequence[str],
    *,
    seconds: float,
    output_limit: int,
    silence: float | None = None,
    stdin: bytes | None = b"",
    variables: Variables | None = None,
    cwd: str | None = None,
    detached: bool = False,
    watch: Callable[[Process], None] = lambda _: None,
    check_limits: bool = True,
    relay: Callable[[bytes], None] = lambda _: None,
) -> Outcome:
    """Run `command` to its end, whatever its exit status.

    Args:
        stdin: With None, it reads this process's own.
        detached: It gets no terminal and so no Ctrl-C, and all that it started is killed when it ends.
        watch: Called at the start, and then several times a second.
        check_limits: With False, a limit that was passed shows in the outcome and raises nothing.
        relay: Gets its standard error as it comes.
    """
    environment = {name: value for name, value in {**os.environ, **(variables or {})}.items() if value is not None}
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            command,
            stdin=None if stdin is None else pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            env=environment,
            cwd=cwd,
            start_new_session=detached,
        )
    except OSError as error:
        raise ProcessError(f"could not be started ({error.strerror})") from None
    try:
        stdout, stderr = _Collector(process.stdout, output_limit), _Collector(process.stderr, relay=relay)
        if stdin is not None:
            threading.Thread(target=_feed, args=(process.stdin, stdin), daemon=True).start()
        started, timed_out = time.monotonic(), None
        while process.poll() is None and not timed_out and not stdout.overflowed:
            watch(process)
            _pause(process, stdout)
            if silence and time.monotonic() - max(stdout.last_heard, stderr.last_heard) > silence:
                timed_out = f"was silent for {silence:g} s"
            elif time.monotonic() - started > seconds:
                timed_out = f"did not finish within {seconds:g} s"
    finally:
        _kill(process, detached)
    stdout.join(_STDOUT_DRAIN_SECONDS)
    stderr.join(_STDERR_DRAIN_SECONDS)
    if check_limits and (timed_out or stdout.overflowed):
        raise ProcessError(timed_out or f"printed more than {output_limit} bytes")
    complaints = stderr.content.decode(errors="replace")
    return Outcome(process.returncode, bytes(stdout.content), complaints, timed_out, stdout.overflowed)


class _Collector(threading.Thread):
    """Stops at `limit`. With none, it keeps only the end. A thread, since Windows cannot poll a pipe."""

    def __init__(
        self, stream: IO[bytes] | None, limit: int | None = None, relay: Callable[[bytes], None] = lambda _: None
    ) -> None:
        super().__init__(daemon=True)
        assert stream is not None
        self._stream, self._limit, self._relay = stream, limit, relay
        self.content, self.last_heard = bytearray(), time.monotonic()
        self.start()

    @property
    def overflowed(self) -> bool:
        return self._limit is not None and len(self.content) > self._limit

    def run(self) -> None:
        with self._stream:
            while not self.overflowed and (chunk := self._stream.read(2**16)):
                kept = self.content if self._limit is not None else self.content[-_KEPT_STDERR:]
                kept += chunk
                self.content, self.last_heard = kept, time.monotonic()
                self._relay(chunk)


def _feed(stream: IO[bytes], content: bytes) -> None:
    with contextlib.suppress(OSError), stream:
        rest = memoryview(content)
        while rest:
            rest = rest[stream.write(rest) :]


def _pause(process: Process, stdout: _Collector) -> None:
    """The end of the output is noticed at once, where `wait` polls."""
    if stdout.is_alive():
        stdout.join(_POLL_SECONDS)
    else:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)


def _kill(process: Process, with_group: bool) -> None:
    if with_group and sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
