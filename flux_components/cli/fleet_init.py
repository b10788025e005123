"""`flux-components fleet init`."""

import os
import sys
import textwrap
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import click

from flux_components.clients.kube.kubeconfig import context_names
from flux_components.config.nodes import Node
from flux_components.errors import OptionError
from flux_components.fleet.file import check_name
from flux_components.fleet.init import document
from flux_components.fleet.results import Exit
from flux_components.forecast.layout import printable
from flux_components.options import scalars
from flux_components.options.inputs import guess

_LONGEST_NAME = 40


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--name", required=True, help="The fleet's name, which starts that of each stack.")
@click.option(
    "--kubeconfig", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="By default KUBECONFIG."
)
@click.option("--context", "patterns", multiple=True, help="By default all. * matches anything. Repeat it for more.")
@click.option("--version", help="Flux's release, for the clusters that have none yet.")
@click.option("--timeout", default="2m", show_default=True, metavar="DURATION", help="For one cluster.")
@click.option("-p", "--parallel", type=click.IntRange(min=1), default=8, show_default=True, help="Clusters at a time.")
def init(
    *,
    file: Path,
    name: str,
    kubeconfig: Path | None,
    patterns: Sequence[str],
    version: str | None,
    timeout: str,
    parallel: int,
) -> None:
    """Write a first FILE, with the settings of any Flux that already runs."""
    if os.path.lexists(file) or not file.parent.is_dir():
        raise OptionError(str(file), "exists already, or its folder does not. Name a new file.")
    check_name(Node(name), "--name", name)
    if len(name) > _LONGEST_NAME:
        raise OptionError("--name", f"has more than {_LONGEST_NAME} characters. Shorten it.")
    version = version and scalars.flux_version("--version", version)
    seconds = scalars.seconds(scalars.duration("--timeout", timeout))
    files = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    contexts = document.ask(
        _chosen(context_names(files), patterns),
        files,
        version,
        seconds=seconds,
        parallel=parallel,
        report=lambda context: click.echo(printable(f"Reading {context}"), err=True),
    )
    for context in (context for context in contexts if context.remarks):
        click.echo(printable(f"{context.name}:\n" + textwrap.indent("\n".join(context.remarks), "  ")))
    if not (listed := [context for context in contexts if context.is_listed]):
        click.echo("No cluster could be read, so no file was written.")
        sys.exit(Exit.FAILED)
    is_kept = not kubeconfig or kubeconfig.is_absolute()
    place = kubeconfig if is_kept else os.path.relpath(Path(kubeconfig or "").resolve(), file.parent.resolve())
    text = document.fleet_text(name, contexts, version, {"kubeconfig": str(place)} if place else {})
    try:
        with file.open("x", encoding="utf-8") as new:
            new.write(text)
    except OSError as error:
        raise OptionError(str(file), f"cannot be written ({error.strerror}). Name a new file.") from None
    click.echo(f"Wrote {file}, with {len(listed)} of {len(contexts)} contexts. Next, run `fleet preview` on it.")
    if any(context.failure for context in contexts):
        sys.exit(Exit.FAILED)
    sys.exit(Exit.WORK_LEFT if any(context.reading and context.reading.missing for context in listed) else 0)


def _chosen(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    def matches(name: str, pattern: str) -> bool:
        return name == pattern or fnmatchcase(name, pattern)

    if not names:
        raise OptionError("--kubeconfig", "no context was found. Name a kubeconfig that has one, or set KUBECONFIG.")
    for pattern in (pattern for pattern in patterns if not any(matches(name, pattern) for name in names)):
        way_on = guess(pattern, names) or "See `kubectl config get-contexts`."
        raise OptionError("--context", f'no context matches "{pattern}". {way_on}')
    return [name for name in names if not patterns or any(matches(name, pattern) for pattern in patterns)]
