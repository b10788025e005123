"""What the components of one running program share."""

import os
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from flux_components import pulumi_internals
from flux_components.releases.distribution import fetch_manifests
from flux_components.releases.operator_distribution import fetch_operator

T = TypeVar("T")
Distribution = str | os.PathLike[str] | None


class Releases(Protocol):
    """Where the published manifests come from."""

    def flux(self, version: str, origin: Distribution, /) -> Mapping[str, str]: ...

    def operator(self, version: str, origin: Distribution, /) -> str: ...


class _PublishedReleases:
    flux = staticmethod(fetch_manifests)
    operator = staticmethod(fetch_operator)


@dataclass(frozen=True)
class Host:
    """The plugin in which components run for a program in another process."""

    name: str
    """It tells this plugin from the stack's others."""
    transforms: pulumi_internals.EngineTransform
    """All that the engine applies to a child, as one."""
    refuse_ambient_cluster: Callable[[], None]
    """For a component with no provider. It raises if the program has a default one, which did not reach it."""


@dataclass
class Program:
    is_mocked: bool
    releases: Releases = field(default_factory=_PublishedReleases)
    host: Host | None = None
    _memory: dict[type, Any] = field(default_factory=dict)

    @staticmethod
    def current() -> "Program":
        """One process can run several, as with the Automation API. Each has a monitor of its own."""
        if (monitor := pulumi_internals.monitor()) is None:
            return Program(is_mocked=True)
        if monitor not in _programs:
            _programs[monitor] = Program(is_mocked=pulumi_internals.is_mocked())
        return _programs[monitor]

    def serve(self, monitor: object) -> None:
        """Be the program that runs against this monitor."""
        _programs[monitor] = self

    def memory(self, kind: type[T]) -> T:
        """The program's one object of that class, made on first use."""
        if kind not in self._memory:
            self._memory[kind] = kind()
        found: T = self._memory[kind]
        return found

    def use(self, kind: type[T], stand_in: T) -> None:
        """Have `memory` answer with this one."""
        self._memory[kind] = stand_in


_programs: weakref.WeakKeyDictionary[Any, Program] = weakref.WeakKeyDictionary()
