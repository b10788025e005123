"""`flux-components fleet`."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn

import click

from flux_components.cli import report, review
from flux_components.cli.fleet_init import init
from flux_components.clients.background import in_background
from flux_components.fleet.export import caveats, stack_objects
from flux_components.fleet.file import Fleet, Member, read_fleet
from flux_components.fleet.groups import grouped, own_words
from flux_components.fleet.interruption import Interruption
from flux_components.fleet.project import open_project
from flux_components.fleet.results import Exit, Result, State
from flux_components.fleet.runner import Runner
from flux_components.fleet.selection import select
from flux_components.fleet.shared_roots import shared_roots
from flux_components.fleet.stacks import secret_config
from flux_components.model.objects import listing
from flux_components.options import scalars
from flux_components.render.text import to_yaml

_Command = Callable[..., None]
_refresh = click.option("--refresh", is_flag=True, help="Run every cluster, and look for drift too.")


def _choice_options(command: _Command) -> _Command:
    help_ = "A name, or terms such as region=eu,wave!=1 that must all hold. * matches anything. Repeat it for more."
    command = click.option("-l", "--select", "selectors", multiple=True, metavar="SELECTOR", help=help_)(command)
    return click.argument("file", type=click.Path(dir_okay=False, path_type=Path))(command)


def _run_options(command: _Command) -> _Command:
    options = (
        click.option("-v", "--verbose", is_flag=True, help="Show Pulumi's own output for each cluster."),
        click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text."),
        click.option("--timeout", default="30m", show_default=True, metavar="DURATION", help="For one cluster."),
        click.option(
            "-p", "--parallel", type=click.IntRange(min=1), default=4, show_default=True, help="Clusters at a time."
        ),
    )
    for option in options:
        command = option(command)
    return _choice_options(command)


@click.group(commands=[init])
def fleet() -> None:
    """Run a stack for each cluster of a fleet file.

    \b
    Exit codes:
      0    all is well
      1    a cluster failed, was held back, or is degraded (status)
      2    the file or the arguments cannot be used; nothing was changed
      3    work is left (status, init, and preview --check)
      130  interrupted
    """


@fleet.command()
@_run_options
@_refresh
@click.option("--check", is_flag=True, help="Exit with 3 if there are changes.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
def preview(file: Path, selectors: Sequence[str], check: bool, **options: Any) -> None:
    """Show what up would change, once for all clusters that get the same change."""
    if options["markdown"] and options["as_json"]:
        raise click.UsageError("--markdown and --json both replace the usual output. Keep one of them.")
    _run(Runner.preview, *_read_with_secrets(file, selectors), unfinished=[State.PENDING] * check, **options)


@fleet.command()
@_run_options
@_refresh
def up(file: Path, selectors: Sequence[str], **options: Any) -> None:
    """Bring the clusters to what FILE says, wave by wave."""
    _run(Runner.up, *_read_with_secrets(file, selectors), **options)


@fleet.command()
@_run_options
def status(file: Path, selectors: Sequence[str], **options: Any) -> None:
    """Show what each cluster runs, and what is left to do."""
    _run(Runner.status, *_read_with_secrets(file, selectors), unfinished=[State.PENDING, State.ABSENT], **options)


@fleet.command()
@_run_options
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def destroy(file: Path, selectors: Sequence[str], yes: bool, **options: Any) -> None:
    """Remove Flux from the clusters, and delete their stacks."""
    whole = read_fleet(file)
    chosen = select(whole.members, selectors)
    if not yes:
        _confirm_destroy(whole, chosen)
    _run(Runner.destroy, whole, chosen, **options)


@fleet.command()
@_choice_options
def export(file: Path, selectors: Sequence[str]) -> None:
    """Print Stack objects for the Pulumi Kubernetes Operator."""
    whole = read_fleet(file)
    warnings = [*caveats(whole)]
    click.echo(to_yaml(stack_objects(whole, select(whole.members, selectors))).encode(), nl=False)
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)


def _read_with_secrets(file: Path, selectors: Sequence[str]) -> tuple[Fleet, list[Member]]:
    """A missing secret stops the run here, and not in its last wave."""
    whole = read_fleet(file)
    shared_roots(whole)
    chosen = select(whole.members, selectors)
    for member in chosen:
        for secret in secret_config(member).values():
            secret.read()
    return whole, chosen


def _confirm_destroy(whole: Fleet, chosen: Sequence[Member]) -> None:
    if not sys.stdin.isatty():
        raise click.UsageError("destroy asks first, and there is no terminal to ask at. Pass --yes.")
    click.echo(f"This removes Flux from:\n{listing([member.name for member in chosen])}", err=True)
    if click.prompt(f'Type "{whole.name}" to go on', err=True, default="", show_default=False).strip() != whole.name:
        raise click.UsageError("That is not the fleet's name. Nothing was destroyed.")


def _run(
    operation: Callable[[Runner], list[Result]],
    whole: Fleet,
    chosen: Sequence[Member],
    *,
    parallel: int,
    timeout: str,
    as_json: bool,
    verbose: bool,
    refresh: bool = False,
    markdown: bool = False,
    unfinished: Sequence[State] = (),
) -> NoReturn:
    seconds = scalars.seconds(scalars.duration("--timeout", timeout))
    with (
        report.progress(operation.__name__, len(chosen), verbose=verbose) as progress,
        _noting_signals(progress) as interruption,
        open_project(whole, interruption, seconds) as project,
    ):
        results = operation(Runner(project, chosen, parallel, progress, refresh))
    if as_json:
        report.print_json(whole.name, operation.__name__, results)
    elif operation is Runner.preview:
        groups = grouped(results, {member.name: own_words(member) for member in chosen})
        click.echo((review.as_markdown if markdown else review.on_screen)(whole.name, groups))
    else:
        report.print_table(results)
    states = {result.state for result in results}
    if State.INTERRUPTED in states:
        sys.exit(Exit.INTERRUPTED)
    has_failed = states & {State.FAILED, State.HELD, State.DEGRADED}
    sys.exit(Exit.FAILED if has_failed else Exit.WORK_LEFT if states & {*unfinished} else 0)


@contextlib.contextmanager
def _noting_signals(progress: report.Display) -> Iterator[Interruption]:
    interruption = Interruption()
    asked: SimpleQueue[bool] = SimpleQueue()

    def note(*_: object) -> None:
        interruption.count += 1
        asked.put(True)

    # Not in the handler, which may run in the middle of another write.
    def tell() -> None:
        if asked.get():
            progress.note("Stopping: running steps may finish, and no others start. Ctrl-C again cuts them short.")

    told = in_background(tell)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, SIGHUP is ignored and must stay so.
    former = {number: signal.signal(number, note) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    try:
        yield interruption
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)
        asked.put(False)
        told.result()
