"""What both bootstraps take: further syncs, and the generation of a shared root."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, Unpack

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.arguments import DeliveryArgs
from flux_components.options.inputs import plain, refuse_unknown
from flux_components.options.kustomization import Dependency, dependency
from flux_components.options.scalars import instance_of
from flux_components.options.settings import DeliverySettings, delivery_settings
from flux_components.options.sources import Source, SourceMaker, SourceRef, any_source, kind_of, of_manifests


@dataclass(frozen=True, init=False)
class Sync:
    """One of a bootstrap's `syncs`: a Kustomization that is published beside the root.

    Args:
        name: The Kustomization's name.
        after: What must be ready first: the names of other syncs or of Kustomizations in Git, or a `Dependency`.
        source: Where the manifests are. The root's source by default. A `SourceRef` names that of another of the
            syncs, or one in Git.
        **args: See `DeliveryArgs`. Its `variables` and `variables_from` are added to the root's.
    """

    name: str
    after: tuple[str, ...]
    dependencies: tuple[Dependency, ...]
    source: Source | None
    source_ref: SourceRef | None
    settings: DeliverySettings = field(repr=False)
    arguments: Mapping[str, Any] = field(repr=False)

    def __init__(
        self,
        name: str,
        after: Sequence[str | Dependency] = (),
        *,
        source: Source | SourceMaker | SourceRef | None = None,
        **args: Unpack[DeliveryArgs],
    ) -> None:
        refuse_unknown("Sync", args, ["after", "source", *DeliveryArgs.__annotations__])
        earlier = (other.name if isinstance(other, Sync) else other for other in scalars.items("Sync.after", after))
        dependencies = tuple(dependency("Sync.after", other) for other in earlier)
        fields = {
            "name": scalars.namespace_name("Sync.name", plain("Sync.name", name)),
            "after": tuple(other.name for other in dependencies if other.namespace is None),
            "dependencies": dependencies,
            "source": None if isinstance(source, SourceRef | None) else any_source("Sync.source", source),
            "source_ref": of_manifests("Sync.source", source) if isinstance(source, SourceRef) else None,
            "settings": delivery_settings(args),
            "arguments": args,
        }
        vars(self).update(fields)

    def reads(self, name: str, source: Source | None) -> bool:
        """Whether its `source_ref` is that source, in its own namespace."""
        if not (ref := self.source_ref) or source is None or ref.namespace is not None:
            return False
        return (ref.kind, ref.name) == (kind_of(source), name)


def generation(value: Any) -> int | None:
    if plain("shared_generation", value) is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int) or not 0 < value < 10**9:
        raise OptionError(
            "shared_generation",
            f"expected a whole number from 1 to {10**9 - 1}, got {value!r}. Start with 1, or leave it out if no other "
            "cluster shares the root.",
        )
    return value


def ordered_syncs(value: Any) -> list[Sync]:
    """Each after those that it waits for, and with only these in its `after`."""
    syncs: dict[str, Sync] = {}
    for item in scalars.items("syncs", value):
        sync = instance_of(Sync)("syncs", plain("syncs", item))
        if syncs.setdefault(sync.name, sync) is not sync:
            raise OptionError("syncs", f'two are called "{sync.name}". Give each a name of its own.')
    for name, sync in syncs.items():
        syncs[name] = copy.copy(sync)
        vars(syncs[name]).update(after=tuple(other for other in sync.after if other in syncs))
    try:
        return [syncs[name] for name in TopologicalSorter({n: s.after for n, s in syncs.items()}).static_order()]
    except CycleError as error:
        raise OptionError(
            "syncs", f"{' and '.join(sorted(set(error.args[1])))} wait for each other. Drop one after."
        ) from None
