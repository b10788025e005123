"""What a fleet run shows: progress on standard error, and its results on standard output."""

import contextlib
import dataclasses
import json
import textwrap
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from flux_components.cli.review import some, totals
from flux_components.fleet.results import Result, State

_COLOURS = {
    State.FAILED: "red",
    State.DEGRADED: "red",
    State.HELD: "yellow",
    State.INTERRUPTED: "yellow",
    State.PENDING: "cyan",
}
_UNWRAPPED = 1000


class Display:
    """A bar at a terminal, and a line for each cluster that ends, which a preview's bar makes needless."""

    def __init__(self, bar: Progress, command: str, total: int, verbose: bool) -> None:
        self._bar, self._verbose = bar, verbose
        self._is_quiet = command == "preview" and not verbose and not bar.disable
        self._task = bar.add_task(command, total=total, running="")
        self._running: dict[str, None] = {}
        self._lock = threading.Lock()

    def started(self, cluster: str) -> None:
        with self._lock:
            self._running[cluster] = None
            self._bar.update(self._task, running=some(list(self._running)))

    def finished(self, result: Result, output: str) -> None:
        with self._lock:
            if result.cluster in self._running:
                del self._running[result.cluster]
                shown = f"\n{textwrap.indent(output.rstrip(), '  ')}" if self._verbose and output else ""
                if not self._is_quiet:
                    self.note(f"{result.cluster}: {result.state} in {result.seconds:.0f} s{shown}")
            self._bar.update(self._task, advance=1, running=some(list(self._running)))

    def note(self, text: str) -> None:
        # A terminal that has gone away must not keep the runs from ending well.
        with contextlib.suppress(OSError):
            self._bar.console.print(Text(text), soft_wrap=True)


@contextlib.contextmanager
def progress(command: str, total: int, *, verbose: bool) -> Iterator[Display]:
    console = Console(stderr=True)
    running = TextColumn("{task.fields[running]}")
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), running)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield Display(bar, command, total, verbose)


def print_json(fleet: str, command: str, results: Sequence[Result]) -> None:
    clusters = [dataclasses.asdict(result) for result in results]
    click.echo(json.dumps({"fleet": fleet, "command": command, "clusters": clusters}, indent=2))


def print_table(results: Sequence[Result]) -> None:
    console = Console() if Console().is_terminal else Console(width=_UNWRAPPED)
    table = Table("CLUSTER", "WAVE", "STATE", "FLUX", "REVISION", "TREE", "CHANGES", "TIME", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for result in results:
        table.add_row(*_cells(result))
    console.print(table)
    said: dict[str, list[str]] = defaultdict(list)
    for result in results:
        for text in filter(None, (result.message, *(f"Warning: {warning}" for warning in result.warnings))):
            said[text].append(result.cluster)
    for text, clusters in said.items():
        console.print(Text(f"\n{some(clusters)}:\n{textwrap.indent(text, '  ')}"), soft_wrap=True)
    console.print(Text(f"\n{totals(results)}"))


def _cells(result: Result) -> list[Text]:
    name, _, digest = (result.revision or "").rpartition(":")
    return [
        Text(result.cluster),
        Text("" if result.wave is None else str(result.wave)),
        Text(result.state, _COLOURS.get(result.state, "")),
        Text(result.version or ""),
        Text(f"{name}:{digest[:8]}" if name else digest),
        Text(", ".join(f"{len(names)} {kind}" for kind, names in result.tree.items())),
        Text(", ".join(f"{count} {change}" for change, count in result.changes.items())),
        Text(f"{result.seconds:.0f} s"),
    ]
