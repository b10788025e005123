"""The record of the step `Adopt`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.model.claim import Scope
from flux_components.model.connection import InCluster
from flux_components.model.marks import LEFT_OVER, OWNER, Owner
from flux_components.model.objects import Object, Ref
from flux_components.model.stored import Unknown


@dataclass(frozen=True, kw_only=True)
class AdoptChecks:
    namespace: str
    objects: Mapping[Ref, str]
    borrowed: Mapping[Ref, str] = field(default_factory=dict)
    scope: Scope
    manifests: tuple[str | Unknown, ...] = ()
    """Our objects as JSON, without the CRDs and the Secrets' values."""
    are_secret: tuple[bool, ...] = ()
    """Whether each of them holds a secret Output."""


@dataclass(frozen=True, kw_only=True)
class AdoptionWork:
    owner: str
    claim_id: str | None = None
    has_root: bool = False
    adopted: tuple[Ref, ...] = ()
    leftovers: tuple[Ref, ...] = ()
    releases: tuple[tuple[str, ...], ...] = ()
    """The namespace and the name of each Helm release."""
    taken_from_helm: tuple[Ref, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AdoptRecord(InCluster):
    checks: AdoptChecks | None = None
    work: AdoptionWork | None = None
    report: str | None = None


def left_over_marks(owner: Owner, ref: Ref) -> dict[str, str]:
    """The owner's name goes under another key, so that only a destroy takes the object for ours."""
    return {LEFT_OVER if key == OWNER else key: value for key, value in owner.marks(ref, retained=False).items()}


def immutable_field(item: Object) -> Any:
    """What Kubernetes cannot change in place: a Deployment's selector, or a Secret's type. Otherwise None."""
    return item["spec"]["selector"] if item["kind"] == "Deployment" else item.get("type")
