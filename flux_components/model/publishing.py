"""The records of the steps that publish, and of those around them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from flux_components.model.connection import Connection, InCluster
from flux_components.model.field_sets import Transformed
from flux_components.model.forecast import Syncs
from flux_components.model.git_folders import GitAccess, GitFolder
from flux_components.model.marks import Owner
from flux_components.model.objects import Ref
from flux_components.model.stored import NotKnownError, Unknown, decode, encode

R = TypeVar("R")

GENERATION = "flux-components/generation"
"""On a shared root's Kustomization, also as published: `shared_generation`."""
ARTIFACT = "flux-components/artifact"
"""On an artifact that we pushed, with one of the next two values."""
ROOT_ARTIFACT = "root"
DIRECTORY_ARTIFACT = "directory"
AWAITING_MERGE = "adoption"
"""The value of the mark `PAUSED` that outlasts its run. Any other names the run, or is "true"."""


def part(kind: type[R], record: Any) -> R:
    """The record's fields that `kind` has too."""
    return decode(kind, encode(record))


def known_part(kind: type[R], record: Any) -> R | None:
    """None while a preview does not know them all."""
    try:
        return part(kind, record)
    except NotKnownError:
        return None


@dataclass(frozen=True, kw_only=True)
class PublishChecks:
    preview: bool
    adopt: bool
    scope: Owner | Unknown | None = None
    """Only a bootstrap has this and the rest."""
    variables: str | Unknown | None = None
    """A digest of their values."""
    syncs: Syncs | Unknown | None = None
    planned: str | None = None
    """The digest in the cache of what is published, with placeholders."""
    former_objects: Mapping[Ref, str] | Unknown = field(default_factory=dict)
    """What has left the program, with its part."""
    retained: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RootObjects:
    owned: tuple[Ref, ...] = ()
    borrowed: tuple[Ref, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RootInCluster(InCluster):
    """The part of a `RootRecord` that it takes to look at the running root."""

    root: Ref
    objects: RootObjects
    prune: bool
    allow_prune: bool


@dataclass(frozen=True, kw_only=True)
class RootRecord:
    """What both publishers of a root have. They read what is published also while the cluster is not known."""

    connection: Connection | Unknown = field(default_factory=Connection)
    cluster: str | Unknown
    root: Ref | Unknown
    objects: RootObjects | Unknown
    prune: bool
    allow_prune: bool
    generation: int | None = None
    paused: bool | None = None
    checks: PublishChecks | None = None


@dataclass(frozen=True, kw_only=True)
class PublishRecord(RootRecord):
    url: str | Unknown
    branch: str | Unknown
    folder: str | Unknown
    review_branch: str | Unknown | None = None
    git_access: GitAccess | Unknown
    message: str | Unknown
    push: bool
    files: Mapping[str, str] | Unknown
    """The digest of each in the cache, by its name."""
    overlay: str | None = None
    """The digest in the cache of our objects as the user's kustomization files leave them."""
    managed_by_git: bool | None = None
    version: str | None = None
    """The release in `files`."""
    predecessor: str | None = None
    """The other state that had written the files when this one first ran there."""
    changes: str | None = None
    notice: str | None = None
    commit: str | None = None


@dataclass(frozen=True, kw_only=True)
class Commit(GitFolder):
    """The part of a `PublishRecord` that it takes to commit."""

    review_branch: str | None = None
    git_access: GitAccess
    message: str
    push: bool


@dataclass(frozen=True, kw_only=True)
class ArtifactContent:
    """A folder, or a root's files by their digests in the cache."""

    directory: str | None = None
    ignore: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, repr=False)
class RegistryAccess:
    credentials: Mapping[str, str] = field(default_factory=dict)
    insecure: bool = False


@dataclass(frozen=True, kw_only=True, repr=False)
class PushRecord:
    owner: str
    """The component's URN."""
    url: str | Unknown
    tag: str | Unknown
    content: ArtifactContent | Unknown | None = None
    """Never stored, nor are the next three."""
    registry_access: RegistryAccess | Unknown | None = None
    signing: Any = None
    """The arguments of `oci.Signer`. Empty for no signature."""
    checks: PublishChecks | None = None
    digest: str | Unknown | None = None
    manifests: int | Unknown | None = None
    """How many of the files Flux could apply."""
    changes: str | None = None
    notice: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class PushRootRecord(PushRecord, RootRecord):
    release: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class ResumeChecks:
    published: tuple[Ref, ...]
    transformed: tuple[Transformed, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ResumeRecord(InCluster):
    checks: ResumeChecks | None = None
    """Only in an `up`."""
    root: Ref
    source: Ref
    timeout: float
    paused: bool | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class SeedRecord(InCluster):
    root: Ref
    objects: str
    """As JSON."""
    has_secrets: bool = False


@dataclass(frozen=True, kw_only=True)
class HandoverRecord(InCluster):
    scope: Owner
    root: Ref
    objects: Mapping[Ref, str]
    """What the program would publish, with the part that each belongs to."""
    retained: tuple[str, ...] = ()
    timeout: float | None = None
    """None not to wait for the controllers."""
    starts: bool | None = None


@dataclass(frozen=True, kw_only=True)
class RunningChecks:
    preview: bool


@dataclass(frozen=True, kw_only=True)
class RunningRecord(InCluster):
    root: Ref
    checks: RunningChecks | None = None


@dataclass(frozen=True, kw_only=True)
class Running:
    version: str | None = None
    revision: str | None = None


@dataclass(frozen=True, kw_only=True)
class HostKeysRecord:
    host: str
    known_hosts: str | None = None
