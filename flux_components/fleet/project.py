"""The Pulumi project of one run: the ready stack's program, in a temporary folder."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pulumi import automation

from flux_components.clients.cache import CACHE_VARIABLE
from flux_components.clients.temporary import private_folder
from flux_components.errors import FluxError, OptionError
from flux_components.fleet import package_list
from flux_components.fleet.file import PROJECT, Fleet
from flux_components.fleet.interruption import Interruption
from flux_components.fleet.pulumi_cli import BoundedCommand, cause_of
from flux_components.model.forecast import FORECAST_VARIABLE
from flux_components.options import scalars
from flux_components.releases.distribution import DISTRIBUTION_VARIABLE

_PROGRAM = "from flux_components.config import run_stack\n\nrun_stack()\n"
_PATH_VARIABLES = (
    *(CACHE_VARIABLE, FORECAST_VARIABLE),
    *("KUBECONFIG", "PULUMI_CONFIG_PASSPHRASE_FILE", "PULUMI_HOME", "PYTHONPATH"),
)
_BACKEND = "PULUMI_BACKEND_URL"


class Workspace(automation.LocalWorkspace):
    """Every command names its stack. Selecting one would be a race, since all stacks share the folder."""

    pulumi_command: BoundedCommand

    def select_stack(self, stack_name: str) -> None:
        pass

    def create_stack(self, stack_name: str) -> None:
        provider = ["--secrets-provider", self.secrets_provider] if self.secrets_provider else []
        self.run("stack", "init", stack_name, "--no-select", *provider)

    def stack_outputs(self, stack_name: str) -> automation.OutputMap:
        """Each `up` ends with it. Secrets stay masked, which spares a second command and the derivation of a key."""
        masked = json.loads(self.run("stack", "output", "--json", "--stack", stack_name))
        return {name: automation.OutputValue(value, secret=value == "[secret]") for name, value in masked.items()}

    def run(self, *arguments: str, stdin: str | None = None) -> str:
        return self.pulumi_command.run(list(arguments), self.work_dir, self.env_vars, stdin=stdin).stdout


@dataclass(frozen=True)
class Project:
    fleet: Fleet
    folder: Path
    environment: dict[str, str]
    cli: automation.PulumiCommand
    interruption: Interruption
    timeout: float

    def workspace(self, **variables: str) -> Workspace:
        return Workspace(
            work_dir=str(self.folder),
            env_vars=self.environment | variables,
            secrets_provider=self.fleet.secrets_provider,
            pulumi_command=BoundedCommand(self.cli, self.interruption, self.timeout),
        )

    def clusters_with_stacks(self) -> list[str]:
        fleet, found = self.fleet, []
        for stack in self.workspace().list_stacks():
            *owners, name = stack.name.split("/")
            if name.startswith(f"{fleet.name}.") and owners[:1] in ([], [fleet.organization]):
                found.append(name.removeprefix(f"{fleet.name}."))
        return found


@contextlib.contextmanager
def open_project(fleet: Fleet, interruption: Interruption, timeout: float) -> Iterator[Project]:
    try:
        cli = automation.PulumiCommand()
    except (OSError, subprocess.CalledProcessError, automation.InvalidVersionError):
        raise FluxError("There is no working `pulumi` on PATH. Install Pulumi's CLI, 3.125 or newer.") from None
    with private_folder("flux-components-") as temporary:
        folder = temporary.path
        (folder / "Pulumi.yaml").write_text(f"name: {PROJECT}\nruntime: python\n")
        (folder / "__main__.py").write_text(_PROGRAM)
        shutil.copyfile(package_list.__file__, folder / "pip.py")
        # What Pulumi and its plugins leave in their temporary folder, such as a kubeconfig, then goes with ours.
        (folder / "tmp").mkdir()
        environment = _environment(fleet) | dict.fromkeys(("TMPDIR", "TMP"), str(folder / "tmp"))
        project = Project(fleet, folder, environment, cli, interruption, timeout)
        _check_backend(project)
        yield project


def anchored_origin(origin: str, folder: Path) -> str:
    is_path = origin.strip() not in ("", "flux") and "://" not in origin and not origin.startswith("~")
    return str(folder / origin.strip()) if is_path else origin


def _environment(fleet: Fleet) -> dict[str, str]:
    """Pulumi runs in another folder than the user's, so no path may stay relative."""
    variables = {"PULUMI_PYTHON_CMD": os.environ.get("PULUMI_PYTHON_CMD") or sys.executable}
    # Pulumi's processes are small and short-lived, and by default spend a sixth of their time collecting garbage.
    variables["GOGC"] = os.environ.get("GOGC") or "400"
    for name in filter(os.environ.get, _PATH_VARIABLES):
        paths = filter(None, os.environ[name].split(os.pathsep))
        variables[name] = os.pathsep.join(str(scalars.local_path(name, path).absolute()) for path in paths)
    if origin := os.environ.get(DISTRIBUTION_VARIABLE):
        variables[DISTRIBUTION_VARIABLE] = anchored_origin(origin, Path.cwd())
    if backend := fleet.backend or os.environ.get(_BACKEND):
        folder = fleet.folder if fleet.backend else Path.cwd()
        variables[_BACKEND] = f"file://{folder / backend.removeprefix('file://')}" if _is_relative(backend) else backend
    return variables | {"PULUMI_SKIP_UPDATE_CHECK": "true"}


def _is_relative(backend: str) -> bool:
    path = backend.removeprefix("file://")
    return path != backend and not path.startswith("~") and not Path(path).is_absolute()


def _check_backend(project: Project) -> None:
    way_on = f"Set backend in the fleet file, or {_BACKEND}."
    try:
        url = project.workspace().who_am_i().url or ""
    except automation.CommandError as error:
        raise OptionError("backend", f"{cause_of(error)}\nLog in with `pulumi login`. Or: {way_on}") from None
    # The state would be deleted with the temporary folder.
    if _is_relative(url):
        raise OptionError("backend", f"you are logged in to {url}, which depends on the current folder. {way_on}")
