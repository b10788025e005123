"""The records of the steps that wait for Flux."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flux_components.model.choices import Choices
from flux_components.model.connection import InCluster
from flux_components.model.objects import OPERATOR_GROUP, Object, Ref, annotations
from flux_components.model.stored import Unknown

REQUEST = "reconcile.fluxcd.io/requestedAt"
RECONCILE = f"{OPERATOR_GROUP}/reconcile"
BLAMED = "flux-components/failed-below"
"""On a sync's Kustomization, until a wait succeeds: the UIDs of what it delivers and has failed a run."""
UNCONFIRMED = "flux-components/unconfirmed"
"""On what a wait was for, from its failure after an edit until it next succeeds."""
AWAITED = "flux-components/ready-before"
"""On the Kustomization CRD, until a fleet run has confirmed the cluster: digests of what was ready before that run."""
SOAKED = "flux-components/soaked"
"""On that CRD too, until a fleet run next changes the cluster: the seconds for which its wave has soaked."""


def is_disabled(instance: Object) -> bool:
    """The operator applies nothing for such a FluxInstance."""
    return annotations(instance).get(RECONCILE, "").lower() == "disabled"


@dataclass(frozen=True, kw_only=True)
class WaitRecord(InCluster):
    """The program also gives a digest of what is waited for, so that a change in that makes the step wait again."""

    timeout: float
    drifted: bool | None = None
    """Whether a refresh found it broken."""
    replaced: bool | None = None
    """Whether this run makes an object anew, which changes no digest."""
    retry: bool | None = None
    """Whether the last wait failed."""
    asked: Mapping[Ref, Choices] | Unknown | None = None
    """The refs and releases that must be in effect. A component leaves out what Git decides."""


@dataclass(frozen=True, kw_only=True)
class ControllersReadyRecord(WaitRecord):
    namespace: str
    controllers: tuple[str, ...]
    fingerprint: str | None = None


@dataclass(frozen=True, kw_only=True)
class SyncReadyRecord(WaitRecord):
    source: Ref
    kustomization: Ref
    borrows_source: bool | None = None
    revision: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReleaseReadyRecord(WaitRecord):
    release: Ref
    borrows_source: bool | None = None
    only_asks: bool | None = None
    """For a program that does not wait."""
    version: str | None = None


@dataclass(frozen=True, kw_only=True)
class InstanceReadyRecord(WaitRecord):
    instance: Ref
    sync: tuple[Ref, ...] = ()
    """The source and its Kustomization, if the program gives the instance one."""
    installed: str | None = None
    revision: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReceiverReadyRecord(WaitRecord):
    receiver: Ref
    path: str | None = field(default=None, repr=False)
