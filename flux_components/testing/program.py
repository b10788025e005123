"""Runs a program in this process, against the mock engine."""

import asyncio
import contextlib
import contextvars
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

from pulumi.runtime import Mocks, run_in_stack, set_all_config
from pulumi.runtime.settings import Settings

from flux_components.options import scalars
from flux_components.program import Program
from flux_components.testing.isolation import ChosenReleases, isolated
from flux_components.testing.monitor import Monitor
from flux_components.testing.patches import PatchMode
from flux_components.testing.project import Project
from flux_components.testing.result import Result


def run(
    program: Callable[[], object] | str | os.PathLike[str],
    *,
    preview: bool = False,
    config: Mapping[str, object] | None = None,
    mocks: Mocks | None = None,
    stack: str = "test",
    distribution: str | os.PathLike[str] | None = None,
    patches: PatchMode = "refuse",
) -> Result:
    """Runs a program to its end, as the first `pulumi up` of a stack, and returns a `Result`.

    It raises what the program raises, and what a step refuses without asking a cluster, Git or a registry.

    Args:
        program: A function without arguments, or the folder of a project with its `Pulumi.yaml`.
        preview: Run it as `pulumi preview` does. What only `up` can tell is then `pulumi.UNKNOWN`.
        config: The stack's configuration, secrets included. A key with no `:` is the project's.
        mocks: Your `pulumi.runtime.Mocks`, which get every resource and call that is not ours.
        stack: The stack's name. A function's project is called `project`.
        distribution: An origin of real manifests, for every component. By default a stand-in release is used.
        patches: What becomes of `Controllers.patches`. `refuse` raises, `skip` leaves them out and warns, and
            `apply` runs the `kustomize` or `kubectl` on `PATH`.
    """
    scalars.one_of(*get_args(PatchMode))("patches", patches)
    project = None if callable(program) else Project(Path(program))
    function: Any = project.run if project else program
    name = project.name if project else "project"
    settings = _qualified(project.config if project else {}, name) | _qualified(config or {}, name)

    releases = ChosenReleases(distribution if distribution is None else _anchored(distribution))

    async def deploy() -> Result:
        # The first failure is raised. Every Output that hung on it would report it once more.
        asyncio.get_running_loop().set_exception_handler(lambda _loop, _context: None)
        shared = Program(is_mocked=True, releases=releases)
        monitor = Monitor(mocks, shared, preview=preview, patch_mode=patches)
        shared.serve(monitor)
        folder = str(project.folder if project else Path.cwd())
        # Its constructor makes them the settings of this context.
        Settings(name, stack, monitor, monitor, dry_run=preview, organization="organization", root_directory=folder)
        set_all_config(settings, [])
        await run_in_stack(function)
        return monitor.result()

    with (
        isolated(releases),
        project.entered() if project else contextlib.nullcontext(),
        # With a factory, the thread's own loop is left as it is.
        asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner,
    ):
        return runner.run(deploy(), context=contextvars.Context())


def _anchored(distribution: str | os.PathLike[str]) -> str | Path:
    """A project runs in its own folder, and a relative path means the caller's."""
    is_path = isinstance(distribution, os.PathLike) or (distribution != "flux" and Path(distribution).exists())
    return scalars.local_path("distribution", os.fspath(distribution)).absolute() if is_path else str(distribution)


def _qualified(config: Mapping[str, object], project: str) -> dict[str, str]:
    return {
        key if ":" in key else f"{project}:{key}": value if isinstance(value, str) else json.dumps(value)
        for key, value in config.items()
    }
