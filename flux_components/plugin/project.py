"""The caller's project, for what the engine does not tell a plugin about a program in YAML."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flux_components import bounded_yaml
from flux_components.clients import processes
from flux_components.errors import FluxError, OptionError

_PROJECT_FILES = ("Pulumi.json", "Pulumi.yaml", "Pulumi.yml")
_PROGRAM_FILES = ("Main.json", "Main.yaml", "Pulumi.yaml", "Pulumi.yml")
_CLUSTER_SETTINGS = ("kubeconfig", "context", "cluster", "renderYamlToDirectory")
_COMPILER_SECONDS = 120


@dataclass(frozen=True)
class YamlProject:
    folder: Path
    """The program's."""
    options: Mapping[str, Any]
    config: Mapping[str, str]
    variables: Mapping[str, str]
    """Those that Pulumi gives a compiler."""

    @classmethod
    def of(cls, folder: Path, request: Any) -> "YamlProject | None":
        """`request` asks for a component. None for a program in another language."""
        file = _first([up / name for up in (folder, *folder.parents) for name in _PROJECT_FILES])
        runtime = _read(file[0]).get("runtime") if file else None
        runtime = runtime if isinstance(runtime, dict) else {"name": runtime}
        if runtime.get("name") != "yaml":
            return None
        variables = {
            "PULUMI_STACK": request.stack,
            "PULUMI_ORGANIZATION": request.organization,
            "PULUMI_PROJECT": request.project,
            "PULUMI_CONFIG": json.dumps(dict(request.config)),
            "PULUMI_ROOT_DIRECTORY": str(file[0].parent),
        }
        return cls(folder, runtime.get("options") or {}, dict(request.config), variables)

    def refuse_ambient_cluster(self) -> None:
        """YAML gives a default provider only to resources of its own package.

        Nor does it make that provider before a component, which so cannot tell a late one from one that never comes.
        """
        for name, resource in self._resources().items():
            is_default = resource.get("type") == "pulumi:providers:kubernetes" and resource.get("defaultprovider")
            if is_default and not self._is_ambient(resource):
                raise OptionError(
                    "provider",
                    f'none was given. "{name}" has `defaultProvider: true`, which Pulumi does not pass on to this '
                    "component, so it could act on another cluster. Give it the resource option "
                    f'`providers: ["${{{name}}}"]`.',
                )

    def _is_ambient(self, provider: Mapping[str, Any]) -> bool:
        """Whether it and the stack's settings both leave the cluster to KUBECONFIG."""
        given = provider.get("properties") or {}
        if not isinstance(given, dict) or "get" in provider or "envvarmappings" in _lowered(provider.get("options")):
            return False
        return not any(setting in given or f"kubernetes:{setting}" in self.config for setting in _CLUSTER_SETTINGS)

    def _resources(self) -> dict[str, dict[str, Any]]:
        if compiler := self.options.get("compiler"):
            programs = [self._compiled(compiler)]
        elif self.options.get("merge"):
            files = [*self.folder.glob("*.yaml"), *self.folder.glob("*.yml")]
            programs = [_read(file) for file in files if file.is_file()]
        else:
            programs = [*map(_read, _first([self.folder / name for name in _PROGRAM_FILES]))]
        return {name: _lowered(one) for program in programs for name, one in (program.get("resources") or {}).items()}

    def _compiled(self, compiler: str) -> dict[str, Any]:
        try:
            outcome = processes.run(
                shlex.split(compiler),
                seconds=_COMPILER_SECONDS,
                output_limit=bounded_yaml.SIZE_LIMIT,
                variables={**self.variables, **os.environ},
                cwd=str(self.folder),
            )
            if outcome.succeeded:
                return _document(outcome.stdout)
            problem = f"ended with status {outcome.status}"
        except FluxError as error:
            problem = str(error).rstrip(".")
        raise OptionError(
            "provider",
            f"none was given, and the project's compiler, run to look for a default one, {problem}. Name the cluster "
            "with the resource option `providers`.",
        )


def _first(files: list[Path]) -> list[Path]:
    return [file for file in files if file.is_file()][:1]


def _read(file: Path) -> dict[str, Any]:
    try:
        return _document(file.read_bytes())
    except bounded_yaml.YamlError as error:
        raise OptionError(file.name, str(error)) from None


def _document(content: bytes) -> dict[str, Any]:
    return _lowered(next(iter(bounded_yaml.load(content)), None))


def _lowered(mapping: object) -> dict[str, Any]:
    """Pulumi takes these keys in any case."""
    return {key.lower(): value for key, value in mapping.items()} if isinstance(mapping, dict) else {}
