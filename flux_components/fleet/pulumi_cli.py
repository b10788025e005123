"""How the Automation API starts `pulumi` for a fleet: bounded in time, and stopped without leaving a lock."""

import signal
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pulumi.automation import CommandError, CommandResult, PulumiCommand
from pulumi.automation.errors import create_command_error

from flux_components.clients import processes
from flux_components.errors import FluxError
from flux_components.fleet.interruption import Interruption, StoppedError

_ENGINE_COMMANDS = ("up", "preview", "destroy")
_QUICK_SECONDS = 300
_OUTPUT_LIMIT = 256 * 2**20
# Two signals that arrive together count as one.
_SIGNAL_GAP_SECONDS = 0.2
# A CLI that has sent no event by then is past its start all the same, and may be downloading a plugin.
_START_SECONDS = 15
# Counted from the request to stop: steps may finish, are then cut short, and the process is at last killed.
_CUT_SHORT_SECONDS = 60
_KILL_SECONDS = 90
# The file backend replaces a checkpoint atomically, but rewrites the file of its attributes in place.
_EMPTY_ATTRIBUTES = (
    "A kill can leave an empty file beside a file backend's state, which is whole. "
    "Run `find .pulumi -name '*.attrs' -empty -delete` in the backend's folder, then run again."
)


class BoundedCommand(PulumiCommand):
    """One for each stack. Its owner sets `engine_runs` at a run's first event."""

    def __init__(self, found: PulumiCommand, interruption: Interruption, seconds: float) -> None:
        self.command, self.version = found.command, found.version
        self.engine_runs = threading.Event()
        self.has_left_lock = False
        self._interruption, self._seconds = interruption, seconds

    def run(
        self,
        args: list[str],
        cwd: str,
        additional_env: Mapping[str, str],
        on_output: Any = None,
        on_error: Any = None,
        *,
        stdin: str | None = None,
    ) -> CommandResult:
        is_engine = args[0] in _ENGINE_COMMANDS
        if is_engine and self._interruption.count:
            raise StoppedError("It was not started.")
        stopper = _Stopper(self._interruption, self.engine_runs, time.monotonic() + self._seconds)
        try:
            outcome = processes.run(
                [self.command, "--non-interactive", *args],
                # The stopper ends an engine before that.
                seconds=self._seconds + 2 * _KILL_SECONDS if is_engine else _QUICK_SECONDS,
                output_limit=_OUTPUT_LIMIT,
                stdin=(stdin or "").encode(),
                variables={**additional_env, "PULUMI_AUTOMATION_API": "true"},
                cwd=cwd,
                # The terminal's Ctrl-C would also kill a CLI that has the lock and does not yet handle the signal.
                detached=True,
                watch=stopper.watch if is_engine else lambda _: None,
                check_limits=False,
            )
        except processes.ProcessError as error:
            raise FluxError(f"`pulumi {args[0]}` {error}. Check Pulumi's CLI.") from None
        self.has_left_lock |= args[0] in ("up", "destroy") and outcome.status < 0 and self.engine_runs.is_set()
        if outcome.timed_out or outcome.overflowed:
            raise FluxError(f"`pulumi {args[0]}` {outcome.timed_out or 'printed too much'}. Check the backend.")
        if stopper.since is not None and outcome.status:
            if self._interruption.count:
                raise StoppedError("It was stopped part of the way.")
            raise FluxError(f"Pulumi was stopped after {self._seconds:g} s. Run again, or raise --timeout.")
        if outcome.status < 0:
            raise FluxError("Pulumi was killed. Run again, with a lower --parallel if memory ran out.")
        result = CommandResult(outcome.stdout.decode(errors="replace"), outcome.stderr, outcome.status)
        if result.code:
            raise create_command_error(result)
        return result


@dataclass
class _Stopper:
    """Asks an engine to stop, then to hurry, and at last kills it."""

    interruption: Interruption
    engine_runs: threading.Event
    deadline: float
    since: float | None = None
    signals_sent: int = 0
    last_signal: float = 0

    def watch(self, process: processes.Process) -> None:
        now = time.monotonic()
        if not self.interruption.count and now <= self.deadline:
            return
        self.since = self.since or now
        is_urgent = self.interruption.count > 1 or now - self.since > _CUT_SHORT_SECONDS
        handles_signals = self.engine_runs.is_set() or now - self.since > _START_SECONDS
        if now - self.since > _KILL_SECONDS:
            process.kill()
        elif handles_signals and self.signals_sent < 1 + is_urgent and now - self.last_signal > _SIGNAL_GAP_SECONDS:
            process.send_signal(signal.SIGINT)
            self.signals_sent, self.last_signal = self.signals_sent + 1, now


def cause_of(error: CommandError) -> str:
    """What the CLI said, from its first error on."""
    said = str(error).rpartition("\n stderr: ")[2].strip()
    cause = said.partition("error: ")[2] or said or "pulumi failed, and did not say why. Run again with --verbose."
    return f"{cause}\n{_EMPTY_ATTRIBUTES}" if "failed to load checkpoint: EOF" in cause else cause
