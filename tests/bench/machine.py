"""What the benchmarks ask of the machine: quiet, its memory, and the processes of one run."""

import contextlib
import os
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

QUIET_SHARE = 0.2
LONGEST_SECONDS = 1800
MEMORY_EVERY_SECONDS = 0.2


@dataclass(frozen=True)
class Usage:
    """Of one process. `megabytes` divides shared pages among their users; `peak_megabytes` is its highest RSS."""

    program: str
    cpu_seconds: float
    megabytes: float
    peak_megabytes: float


@dataclass(frozen=True)
class Cost:
    """Of some commands and all that they start. `megabytes` is the highest sum of their RSS that a sample saw."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def megabytes(file, field):
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(file).read_text(), re.MULTILINE)
    return int(found[1]) / 1024 if found else 0


def wait_for_quiet(seconds=10):
    """A control plane that has just started, or has just been given CRDs, is busy for a while."""

    def ticks():
        user, nice, system, idle = map(int, Path("/proc/stat").read_text().split()[1:5])
        return user + nice + system, idle

    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        before = ticks()
        time.sleep(0.4)
        busy, idle = (now - then for now, then in zip(ticks(), before, strict=True))
        if busy <= QUIET_SHARE * (busy + idle):
            return


def cost(action, *arguments):
    """What the commands cost that `action` runs from this thread. The sandbox's servers and pods are not counted."""
    thread, cpu, ended = threading.get_native_id(), [], threading.Event()
    children = Path(f"/proc/{os.getpid()}/task/{thread}/children")
    servers = set(children.read_text().split())

    def waitpid(process, options):
        found, status, usage = os.wait4(process, options)
        if found and threading.get_native_id() == thread:
            cpu.append(usage.ru_utime + usage.ru_stime)
        return found, status

    def peak():
        sums = [0]
        while not ended.wait(MEMORY_EVERY_SECONDS):
            sums.append(sum(map(_megabytes_below, set(children.read_text().split()) - servers)))
        return max(sums)

    wait_for_quiet()
    with mock.patch("os.waitpid", waitpid), ThreadPoolExecutor(1) as threads:
        memory, started = threads.submit(peak), time.perf_counter()
        try:
            action(*arguments)
            seconds = time.perf_counter() - started
        finally:
            ended.set()
    return Cost(seconds, sum(cpu), memory.result())


def _megabytes_below(process):
    total = 0
    with contextlib.suppress(OSError):
        total += megabytes(f"/proc/{process}/status", "VmRSS")
        for thread in os.listdir(f"/proc/{process}/task"):  # noqa: PTH208
            total += sum(map(_megabytes_below, Path(f"/proc/{process}/task/{thread}/children").read_text().split()))
    return total


def samples(stack, *arguments, every):
    """Run `pulumi`, and return what its processes were using at each moment, by their IDs."""
    log, taken, started = stack.folder / "sampled.log", [], time.monotonic()
    with log.open("w") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "start_new_session": True}
        command = ["pulumi", "--non-interactive", *arguments]
        run = subprocess.Popen(command, cwd=stack.folder, env=stack.environment, **options)
    try:
        while run.poll() is None:
            assert time.monotonic() - started < LONGEST_SECONDS
            taken.append(_processes(run.pid))
            time.sleep(every)
    finally:
        run.terminate()
    assert run.returncode == 0, log.read_text()[-4000:]
    return taken


def _processes(session):
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            fields = (folder / "stat").read_text().rpartition(")")[2].split()
            if int(fields[3]) == session:
                found[folder.name] = Usage(
                    Path((folder / "cmdline").read_text().partition("\0")[0]).name,
                    (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
                    megabytes(folder / "smaps_rollup", "Pss"),
                    megabytes(folder / "status", "VmHWM"),
                )
    return found
