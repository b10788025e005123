"""What a component asks its claim for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flux_components.options.parts import Part
from flux_components.render.release import Manifest
from flux_components.render.secrets import Need


@dataclass(frozen=True)
class Contents:
    """Those of an install and of each sync add up. Objects are named as they are stored."""

    objects: tuple[tuple[Part, Manifest], ...] = ()
    needs: tuple[Need, ...] = ()
    pruning: tuple[str, ...] = ()
    """The Kustomizations that have `prune_on_destroy`."""
    volumes: Mapping[str, Manifest] = field(default_factory=dict)
    """The spec that each volume claim is to have."""

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(
            objects=self.objects + other.objects,
            needs=self.needs + other.needs,
            pruning=self.pruning + other.pruning,
            volumes={**self.volumes, **other.volumes},
        )

    def of_part(self, part: Part) -> list[Manifest]:
        return [item for its_part, item in self.objects if its_part == part]
