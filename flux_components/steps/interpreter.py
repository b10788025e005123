"""Refuses a project in which Pulumi would start the steps with a Python that lacks this package.

Pulumi finds a program's environment by its toolchain, but that of dynamic providers by a simpler rule. We cannot choose
for it, since a destroy runs no program. Its own error advises a second environment.
"""

import functools
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flux_components import bounded_yaml
from flux_components.clients import processes
from flux_components.errors import OptionError

_FIND_PACKAGE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('flux_components'))"


@functools.cache
def check_project(root: str | None) -> None:
    """Call it in the program, whose working directory the steps share. CLIs that know no uv name no root."""
    for file in [*Path(root).glob("Pulumi.y*ml"), *Path(root).glob("Pulumi.json")][:1] if root else []:
        runtime = bounded_yaml.load(file.read_bytes())[0].get("runtime")
        python = _python_of_steps((runtime.get("options") or {}) if isinstance(runtime, dict) else {})
        if python and python.parents[1].resolve() != Path(sys.prefix).resolve() and not _has_package(python):
            raise OptionError(
                file.name,
                f"Pulumi would run this package's steps with {python}, which lacks it. The program runs in "
                f"{sys.prefix}. Under runtime.options, {_way_on(file.parent)}.",
            )


def _python_of_steps(options: Mapping[str, Any]) -> Path | None:
    """None where Pulumi finds it as it found the program's."""
    toolchain = options.get("toolchain") or _detected_toolchain()
    if options.get("virtualenv") or toolchain is None or not (variables := variables_of_the_cli()):
        return None
    if "toolchain" in options:
        return Path.cwd() / ".venv" / "bin" / "python" if toolchain == "uv" else None
    found = shutil.which(variables.get("PULUMI_PYTHON_CMD", "python3"), path=variables.get("PATH"))
    return Path(found).absolute() if found else None


def _detected_toolchain() -> str | None:
    folders = [Path.cwd(), *Path.cwd().parents]
    return next((tool for tool in ("uv", "poetry") if any((up / f"{tool}.lock").exists() for up in folders)), None)


def _way_on(root: Path) -> str:
    if _detected_toolchain() == "poetry":
        return "add `toolchain: poetry`"
    # For the program Pulumi takes a relative path from the root, and for the steps from the program's folder.
    path = os.path.relpath(sys.prefix) if root.samefile(Path.cwd()) else sys.prefix
    return f"add `virtualenv: {path}`"


def variables_of_the_cli() -> dict[str, str] | None:
    """The program's own have its environment activated. None if no CLI started it, as with the mocks."""
    import psutil

    hosts = (parent for parent in psutil.Process().parents() if parent.name().startswith("pulumi-language"))
    return next((host.environ() for host in hosts), None)


def _has_package(python: Path) -> bool:
    command = [str(python), "-c", _FIND_PACKAGE]
    return python.exists() and processes.run(command, seconds=60, output_limit=2**16).succeeded
