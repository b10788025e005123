"""Work that must be done when a run ends, however it ends.

Pulumi tells a step nothing of another resource's failure, and then kills the steps' process. So a small process of
its own holds the work, and does what is left of it when the pipe to it closes. It shares the steps' standard error,
which Pulumi reads to its end, and shows. Until then it imports nothing slow.
"""

import json
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

Job = Callable[[dict[str, Any]], str | None]
"""A function at the top of its module. It takes what was registered, and returns what to tell the user."""


class AtExit:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def register(self, key: str, job: Job, argument: dict[str, Any]) -> None:
        """It takes the place of an earlier job with that key."""
        with self._lock:
            if self._process is None:
                # In a group of its own, since Pulumi kills the steps' whole group.
                self._process = subprocess.Popen(
                    [sys.executable, "-P", __file__, json.dumps(sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    bufsize=0,
                    process_group=0,
                )
            self._send([key, f"{job.__module__}:{job.__name__}", argument])

    def cancel(self, key: str) -> None:
        with self._lock:
            self._send([key, None, None])

    def _send(self, message: list[Any]) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")


def _serve() -> None:
    sys.path[:] = json.loads(sys.argv[1])
    jobs = {key: job for key, *job in (json.loads(line) for line in sys.stdin.buffer if line.endswith(b"\n"))}
    if pending := [job for job in jobs.values() if job[0]]:
        from concurrent.futures import ThreadPoolExecutor

        calls = [(pkgutil.resolve_name(path), argument) for path, argument in pending]
        with ThreadPoolExecutor(max_workers=16) as threads:
            for outcome in [threads.submit(*call) for call in calls]:
                if message := outcome.exception() or outcome.result():
                    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    _serve()
