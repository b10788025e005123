"""The record of the step `Prepare`."""

from dataclasses import dataclass

from flux_components.model.claim import Scope
from flux_components.model.connection import InCluster
from flux_components.model.objects import Ref


@dataclass(frozen=True, kw_only=True)
class InstanceSync:
    objects: tuple[Ref, ...]
    """Its source, and then its Kustomization."""
    name: str | None = None


@dataclass(frozen=True, kw_only=True)
class PrepareChecks:
    scope: Scope
    adopt: bool
    borrows_namespace: bool
    components: tuple[str, ...]
    expected: tuple[Ref, ...]
    """What the operator is going to apply, but for the CRDs."""
    sync: InstanceSync | None = None
    oldest: str | None = None
    newest: str | None = None
    """The ends of the range that `version` admits."""
    protected: tuple[str, ...]
    migrate: bool

    @property
    def root(self) -> Ref | None:
        return self.sync.objects[-1] if self.sync else None


@dataclass(frozen=True, kw_only=True)
class DroppedSyncs:
    kustomizations: tuple[Ref, ...]
    scope: Scope | None = None
    """None for those that an adoption drops: they were never ours, and so neither is what they delivered."""


@dataclass(frozen=True, kw_only=True)
class HandEdits:
    adopting: bool


@dataclass(frozen=True, kw_only=True)
class PrepareWork:
    dropped: DroppedSyncs | None = None
    keep_hand_edits: HandEdits | None = None
    migrate: tuple[str, ...] | None = None
    """The names of the CRDs."""
    enable: bool | None = None
    """Whether a destroy that was cut short has left the instance suspended."""


@dataclass(frozen=True, kw_only=True)
class PrepareRecord(InCluster):
    instance: Ref
    version: str
    checks: PrepareChecks | None = None
    work: PrepareWork | None = None
    report: str | None = None
