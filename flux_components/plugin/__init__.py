"""Serves components, and the steps among their children, to programs in any language."""

import importlib.metadata
import tomllib
from collections.abc import Iterable
from pathlib import Path

import pulumi

from flux_components import public
from flux_components.plugin import server
from flux_components.plugin.package import Package

__all__ = ["serve"]


def serve(components: Iterable[type[pulumi.ComponentResource]], *, name: str, version: str) -> None:
    """Be the Pulumi package `name`. Call it from the `__main__.py` beside a `PulumiPlugin.yaml`.

    Args:
        components: Classes that take `name`, `opts` and annotated arguments, and whose type is `<name>:index:<class>`.
        name: The package's name.
        version: Its version, such as `"1.0.0"`.
    """
    server.run(Package(name, version, tuple(components)))


def our_package() -> Package:
    kinds = [
        one
        for one in map(vars(public).get, public.__all__)
        if isinstance(one, type) and issubclass(one, pulumi.ComponentResource)
    ]
    # A base class, such as Installer, has no constructor of its own.
    components = tuple(kind for kind in kinds if "__init__" in vars(kind))
    return Package("flux-components", _version(), components)


def main() -> None:
    server.run(our_package())


def _version() -> str:
    try:
        return importlib.metadata.version("flux-components")
    except importlib.metadata.PackageNotFoundError:
        project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
        return str(project["version"])
