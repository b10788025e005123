"""Keeps racing publishers from moving a shared tag to different artifacts, or back to an older one.

A registry cannot move a tag on a condition. So a publisher first pushes a claim: a tag that names its generation and
its digest. It goes on only if the list of tags then shows no rival. Of two rivals, at least one sees the other's claim.
"""

import hashlib
import re
from dataclasses import dataclass

from flux_components.clients.oci.errors import ArtifactError
from flux_components.clients.oci.packages import Package
from flux_components.clients.oci.references import MANIFEST_TYPE
from flux_components.clients.oci.registry import Repository

_MOST_CATCH_UPS = 5


@dataclass(frozen=True)
class Claims:
    """Those of the highest generation, which is 0 if there are none."""

    tag: str
    generation: int
    names: frozenset[str]

    @classmethod
    def read(cls, repository: Repository, tag: str) -> "Claims":
        pattern = re.compile(rf"{_prefix(tag)}([0-9]{{1,9}})-[0-9a-f]{{16}}")
        generations = {name: int(found[1]) for name in repository.list_tags() if (found := pattern.fullmatch(name))}
        highest = max(generations.values(), default=0)
        return cls(tag, highest, frozenset(name for name, generation in generations.items() if generation == highest))

    def are_only_for(self, generation: int, digest: str) -> bool:
        return self.names == {_name(self.tag, generation, digest)}

    def refuse_rival(self, place: str, generation: int, digest: str) -> None:
        if self.generation > generation:
            raise ArtifactError(
                f"shared_generation: is {generation}, and {place} has moved on to {self.generation}.\n"
                f"Pass shared_generation={self.generation} and the options that go with it."
            )
        if self.generation == generation and not self.are_only_for(generation, digest):
            raise ArtifactError(
                f"shared_generation: another run has claimed generation {generation} of {place} for other content.\n"
                "Give every cluster the same options, and run again. If that is refused too, no run won: pass "
                f"shared_generation={generation + 1} to each."
            )


def move_tag(repository: Repository, tag: str, generation: int, package: Package) -> None:
    place, claim = f"{repository.name}:{tag}", _name(tag, generation, package.digest)
    # Looking first spares the generation a claim that could only spoil it.
    Claims.read(repository, tag).refuse_rival(place, generation, package.digest)
    repository.push_manifest(claim, package.manifest, MANIFEST_TYPE)
    claims = Claims.read(repository, tag)
    claims.refuse_rival(place, generation, package.digest)
    if claim not in claims.names:
        raise ArtifactError(
            f"{repository.name} does not list the tag {claim} that it was sent, so {tag} was not moved. "
            "A shared root needs a registry that lists new tags at once. Run again."
        )
    repository.push_manifest(tag, package.manifest, MANIFEST_TYPE)
    _give_way(repository, tag, generation).refuse_rival(place, generation, package.digest)


def _give_way(repository: Repository, tag: str, generation: int) -> Claims:
    """A later generation may have moved the tag just before we did. Returns its claims, or none."""
    latest = Claims(tag, 0, frozenset())
    for _ in range(_MOST_CATCH_UPS):
        claims = Claims.read(repository, tag)
        if claims.generation <= max(generation, latest.generation):
            break
        latest = claims
        # Among rivals, only the winner knows itself, and its next run moves the tag or asks for a new generation.
        if len(latest.names) == 1:
            repository.push_manifest(tag, repository.pull_manifest(min(latest.names)), MANIFEST_TYPE)
    return latest


def _name(tag: str, generation: int, digest: str) -> str:
    return f"{_prefix(tag)}{generation}-{digest.removeprefix('sha256:')[:16]}"


def _prefix(tag: str) -> str:
    return f"generation-{hashlib.sha256(tag.encode()).hexdigest()[:16]}-"
