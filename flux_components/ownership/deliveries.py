"""Which Flux object delivered what. An object's labels only say where to ask; an inventory has to confirm it."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from flux_components.model.chart_templates import templated_source
from flux_components.model.marks import PRUNE_ON_DESTROY, owner_of
from flux_components.model.objects import (
    OPERATOR_GROUP,
    SOURCE_API,
    Object,
    Ref,
    annotations,
    inventory_of,
    is_kept_from_pruning,
    labels_of,
    managers_of,
)

_LABEL_GROUPS = {
    "Kustomization": "kustomize.toolkit.fluxcd.io",
    "HelmRelease": "helm.toolkit.fluxcd.io",
    "ResourceSet": f"resourceset.{OPERATOR_GROUP}",
}
_HANDS_OFF = {
    "kustomize.toolkit.fluxcd.io/reconcile": "disabled",
    "kustomize.toolkit.fluxcd.io/ssa": "ignore",
    f"{OPERATOR_GROUP}/prune": "disabled",
}


@dataclass(frozen=True)
class Deliveries:
    """A deliverer is named as `str(Ref)`, which leaves out the API version."""

    objects: Collection[Object] = ()
    """The Kustomizations, HelmReleases, ResourceSets and ArtifactGenerators, whole."""
    ledger: Collection[str] = frozenset()
    """A `ledger_entry` for each delivery of a sync of ours that is gone, and a `verdict_entry` for each that a destroy
    has passed. 0.1.0 entered only the sync's name."""
    helm_manifests: Mapping[str, Collection[Ref]] = field(default_factory=dict)
    """What Helm's history lists. Before Flux 2.8 a HelmRelease has no other inventory."""

    @cached_property
    def deliverers(self) -> dict[str, Object]:
        return {str(Ref.of(item)): item for item in self.objects}

    def is_from(self, item: Object, roots: Collection[str], seen: Collection[str] = ()) -> bool:
        """Whether one of the roots, or a sync in the ledger, delivered it, directly or through others."""
        if verdict_entry(item) in self.ledger:
            return True
        for name in self._named_by(item):
            is_remembered = ledger_entry(name, Ref.of(item)) in self.ledger
            if name not in self.deliverers:
                if is_remembered or name in self.ledger:
                    return True
                continue
            is_listed = name not in seen and (is_remembered or self._lists(name, item))
            if is_listed and (name in roots or self.is_from(self.deliverers[name], roots, (*seen, name))):
                return True
        return False

    def is_pruned_with(self, item: Object, roots: Mapping[str, bool], seen: Collection[str] = ()) -> bool:
        """Whether deleting the roots has Flux delete the object. `roots` says of each whether it prunes."""
        if is_marked_to_be_kept(item):
            return False
        for name in self._named_by(item):
            if name in self.deliverers and name not in seen and self._lists(name, item):
                if name in roots:
                    return roots[name]
                parent = self.deliverers[name]
                prunes = parent["kind"] != "Kustomization" or prunes_when_deleted(parent)
                is_running = not parent["spec"].get("suspend")
                return prunes and is_running and self.is_pruned_with(parent, roots, (*seen, name))
        return False

    def entries_below(self, roots: Collection[str], namespace: str) -> set[str]:
        """Ledger entries for what the roots and their descendants delivered, into that namespace or as Flux objects."""
        ours = [name for name, item in self.deliverers.items() if name in roots or self.is_from(item, roots)]
        listed = ((name, ref) for name in ours for ref in self._inventories[name])
        return {ledger_entry(name, ref) for name, ref in listed if ref.namespace == namespace or ref.is_flux_kind}

    def _lists(self, name: str, item: Object) -> bool:
        parent = self.deliverers[name]
        if parent["kind"] == "Kustomization" and not is_remote(parent) and "inventory" not in parent.get("status", {}):
            # Until an apply has succeeded, only the API server records what it, or our Seed, has made.
            return "kustomize-controller" in managers_of(item)
        return Ref.of(item) in self._inventories[name]

    def _named_by(self, item: Object) -> list[str]:
        return [*labelled_deliverers(item), *filter(None, [self._unlabelled.get(Ref.of(item))])]

    @cached_property
    def _inventories(self) -> dict[str, set[Ref]]:
        return {
            name: {
                *_made_by(item),
                *(() if is_remote(item) else (*_applied_by(item), *self.helm_manifests.get(name, ()))),
            }
            for name, item in self.deliverers.items()
        }

    @cached_property
    def _unlabelled(self) -> dict[Ref, str]:
        """Not every controller puts such labels on the charts and artifacts that they make."""
        return {ref: name for name, item in self.deliverers.items() for ref in _made_by(item)}


def ledger_entry(deliverer: str, delivered: Ref) -> str:
    return _shortened(f"{deliverer} {delivered.group} {delivered}")


def verdict_entry(delivered: Object) -> str:
    """It needs no deliverer, and serves no later object of the same name."""
    return _shortened(delivered["metadata"]["uid"])


def labelled_deliverers(item: Object) -> list[str]:
    labels = labels_of(item)
    return [
        f"{kind} {labels.get(f'{group}/namespace')}/{name}"
        for kind, group in _LABEL_GROUPS.items()
        if (name := labels.get(f"{group}/name"))
    ]


def is_marked_to_be_kept(item: Object) -> bool:
    marked = labels_of(item) | annotations(item)
    return is_kept_from_pruning(item) or any(marked.get(key, "").lower() == word for key, word in _HANDS_OFF.items())


def prunes_when_deleted(deliverer: Object) -> bool:
    if deliverer["kind"] == "HelmRelease":
        # One of ours is suspended first, unless it says otherwise.
        return not owner_of(deliverer) or PRUNE_ON_DESTROY in annotations(deliverer)
    spec = deliverer["spec"]
    policy = spec.get("deletionPolicy", "MirrorPrune")
    return bool(spec.get("prune")) if policy == "MirrorPrune" else policy != "Orphan"


def is_remote(deliverer: Object) -> bool:
    """It applies to another cluster, so what it lists says nothing of the objects of those names here."""
    return bool(deliverer.get("spec", {}).get("kubeConfig"))


def _shortened(entry: str) -> str:
    """All of an object's annotations must fit in 256 KiB."""
    return hashlib.sha256(entry.encode()).hexdigest()[:12]


def _applied_by(deliverer: Object) -> Iterable[Ref]:
    return () if deliverer["kind"] == "ArtifactGenerator" else inventory_of(deliverer)


def _made_by(deliverer: Object) -> Iterator[Ref]:
    status = deliverer.get("status", {})
    if source := templated_source(deliverer):
        yield source
    if deliverer["kind"] == "ArtifactGenerator":
        for entry in status.get("inventory") or ():
            yield Ref(SOURCE_API, "ExternalArtifact", entry["namespace"], entry["name"])
