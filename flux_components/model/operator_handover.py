"""The records of the steps that let Git manage Flux Operator or its instance."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.model.connection import InCluster
from flux_components.model.interlock import InterlockRecord
from flux_components.model.marks import CLAIM, OWNER, is_managed_by_git, is_retained, marks, owner_of
from flux_components.model.objects import Object, Ref, annotations, deliverer_of
from flux_components.model.stored import NotKnownError, Unknown, is_known

APPLIER = "kustomize-controller"
SKIPPED = "kustomize.toolkit.fluxcd.io/reconcile"
"""With the value "disabled", no Kustomization applies or prunes the object."""


class CopiesInGit(dict[str, Object]):
    """By the cluster's UID: the FluxInstance that this run's forecast has seen a Kustomization build."""


def is_set_from_git(item: Object) -> bool:
    """Once Flux has applied an object, the program's settings are out of date, even if Git has dropped it since."""
    return deliverer_of(item) is not None


def with_restored_marks(live: Mapping[Ref, Object]) -> dict[Ref, Object]:
    """What Flux makes of an operator's objects has no marks. It gets those of one that Flux applies along with it."""
    seeded = (item for ref, item in live.items() if is_managed_by_git(item) and owner_of(item) and not ref.is_flux_kind)
    siblings = {deliverer_of(item): item for item in seeded if is_set_from_git(item)}

    def restored(ref: Ref, item: Object) -> Object:
        sibling = siblings.get(deliverer_of(item))
        if not sibling or OWNER in annotations(item) or ref.kind in ("Namespace", "Secret") or ref.is_flux_kind:
            return item
        implied = marks(ref, owner_of(sibling), annotations(sibling).get(CLAIM), retained=is_retained(sibling))
        return item | {"metadata": item["metadata"] | {"annotations": annotations(item) | implied}}

    return {ref: restored(ref, item) for ref, item in live.items()}


@dataclass(frozen=True, kw_only=True)
class Settings:
    version: str
    manifests: tuple[Any, ...]
    """As the program would have them, and with them an instance's sync. A CRD has a digest in place of its spec."""

    @property
    def objects(self) -> dict[Ref, Any]:
        return _by_name(self.manifests)


@dataclass(frozen=True, kw_only=True)
class OperatorHandoverRecord(InCluster):
    in_git: bool | None = None
    seeded: Settings | Unknown | None = None
    """With `in_git`, so that the next run can tell what was edited."""
    checks: Settings | None = None
    """In a preview, single fields may be unknown."""
    take_back: tuple[Ref, ...] | None = None
    notice: str | None = None


@dataclass(frozen=True, kw_only=True)
class HandoverReceipt:
    former_children: tuple[Ref, ...] = ()
    """What the state may still hold as resources of the Kubernetes provider."""


@dataclass(frozen=True, kw_only=True)
class Seed:
    manifest: Any
    """As in `Settings`."""
    is_retained: bool = False
    secret_fields: str = ""


@dataclass(frozen=True, kw_only=True)
class OperatorSeedRecord(InterlockRecord):
    claim_id: str
    seeds: tuple[Seed, ...]
    to_apply: tuple[Ref, ...] | None = None
    to_let_go: tuple[Ref, ...] | None = None

    @property
    def objects(self) -> dict[Ref, Seed]:
        return dict(zip(_by_name(seed.manifest for seed in self.seeds), self.seeds, strict=True))


@dataclass(frozen=True, kw_only=True)
class Running:
    version: str | None = None
    revision: str | None = None


@dataclass(frozen=True, kw_only=True)
class OperatorStatusRecord(InCluster):
    subject: Ref
    """The operator's Deployment, or the FluxInstance."""
    running: Running | None = None


def _by_name(manifests: Iterable[Any]) -> dict[Ref, Any]:
    """Raises NotKnownError while the namespace's name is not known, which ends a step's check."""
    given = list(manifests)
    if not is_known([item["metadata"].get(key) for item in given for key in ("name", "namespace")]):
        raise NotKnownError
    return {Ref.of(item): item for item in given}
