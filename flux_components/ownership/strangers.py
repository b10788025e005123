"""Sorts what deleting a namespace and CRDs would take along. Only what is shown to be disposable may go."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from flux_components.adoption.helm_records import Release, releases_of
from flux_components.model.marks import is_released, is_retained, owner_of
from flux_components.model.objects import CRD, Object, Ref, annotations, is_terminating, labels_of
from flux_components.ownership.deliveries import Deliveries, is_marked_to_be_kept
from flux_components.ownership.helm_history import Target
from flux_components.ownership.injected import is_injected

_MAY_ORPHAN = ("Kustomization", "HelmRelease")
_WORKLOADS_AND_VOLUMES = {
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Job",
    "PersistentVolumeClaim",
    "Pod",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
    "VolumeSnapshot",
}


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What is in a namespace, and the objects of some CRDs in all namespaces. Their metadata is enough."""

    objects: Mapping[str, Collection[Object]] = field(default_factory=dict)
    """By `<plural>.<group>`, which is also the name of a CRD."""
    owners: Mapping[str, Object | None] = field(default_factory=dict)
    """By UID, their owners that are not among them. None for one that is known to be gone."""
    unchecked: Collection[str] = ()
    """Why some of the namespace could not be listed."""
    deliveries: Deliveries = field(default_factory=Deliveries)

    def delivered_by(self, roots: Collection[Ref]) -> list[Object]:
        """The roots themselves are left out."""
        names, found = {*map(str, roots)}, (item for items in self.objects.values() for item in items)
        return [item for item in found if Ref.of(item) not in roots and self.deliveries.is_from(item, names)]

    def within(self, namespace: str | None, crds: Collection[str]) -> list[Object]:
        return [
            item
            for name, items in self.objects.items()
            for item in items
            if name in crds or (namespace and item["metadata"].get("namespace") == namespace)
        ]


class Fate(IntEnum):
    """An object with owners shares the highest fate among them."""

    DISPOSABLE = 0
    PRUNED = 1
    """A workload that Flux is about to delete. It is disposable only once Flux has."""
    KEPT = 2
    """Helm's history, or marked to be kept. What holds it stays, and destroy goes on."""
    STRANGER = 3


@dataclass(frozen=True)
class Judge:
    """`at_risk` would go with the namespace or the CRDs. `is_deleted` tells what this destroy deletes by name."""

    contents: Contents
    at_risk: Collection[Object]
    is_deleted: Callable[[Object], bool]
    prunes: Callable[[Object], bool]
    crds: Collection[str]
    """Those that go."""

    def fates(self) -> dict[Ref, Fate]:
        """Of all that is not disposable, but for the likes of a Deployment's pods, for which their owner stands."""
        fates = {uid: self._fate(item, ()) for uid, item in self._by_uid.items()}
        tops = {uid for uid, item in self._by_uid.items() if self._by_uid.keys().isdisjoint(self._owner_uids(item))}
        found = {
            Ref.of(item): fates[uid]
            for uid, item in self._by_uid.items()
            if fates[uid] > max((fates[above] for above in self._owners_above([uid]) & tops), default=0)
            or (fates[uid] and Ref.of(item).is_flux_kind)
        }
        return dict(sorted(found.items(), key=lambda pair: str(pair[0])))

    def _fate(self, item: Object, below: Collection[str]) -> Fate:
        ref, uid, uids = Ref.of(item), item["metadata"]["uid"], self._owner_uids(item)
        stands_for_workloads = ref.kind in _WORKLOADS_AND_VOLUMES or uid in self._owners_of_workloads
        if self._goes_anyway(item, ()):
            return Fate.DISPOSABLE
        if not stands_for_workloads and is_injected(item, [*filter(None, map(self._everyone.get, uids))], self._refs):
            return Fate.DISPOSABLE
        if self._left_releases.intersection(releases_of([item])):
            return Fate.KEPT
        deliveries = self.contents.deliveries
        is_delivered = deliveries.is_from(item, self._roots)
        if _is_meant_to_stay(item):
            # Flux's CRDs are not kept for the sake of someone else's object.
            return Fate.KEPT if is_delivered or not ref.is_flux_kind else Fate.STRANGER
        if not is_delivered:
            return max((self._fate_of_owner(owner, (*below, uid)) for owner in uids), default=Fate.STRANGER)
        if stands_for_workloads:
            return Fate.PRUNED if deliveries.is_pruned_with(item, self._roots) else Fate.STRANGER
        return Fate.KEPT if ref.is_flux_kind and uid not in self._of_our_crds else Fate.DISPOSABLE

    def _fate_of_owner(self, uid: str, below: Collection[str]) -> Fate:
        if uid in self._by_uid and uid not in below:
            return self._fate(self._by_uid[uid], below)
        return Fate.DISPOSABLE if self._owner_goes(uid, below) else Fate.STRANGER

    def _goes_anyway(self, item: Object, below: Collection[str]) -> bool:
        """Whether it would go even if the namespace and the CRDs stayed."""
        if self.is_deleted(item) or is_terminating(item):
            return True
        uids = self._owner_uids(item)
        return bool(uids) and all(self._owner_goes(uid, (*below, item["metadata"]["uid"])) for uid in uids)

    def _owner_goes(self, uid: str, below: Collection[str]) -> bool:
        if uid in below or uid not in self._everyone:
            return False
        owner = self._everyone[uid]
        # Whether a namespace or a CRD goes is the very question.
        return owner is None or (owner["kind"] not in ("Namespace", CRD) and self._goes_anyway(owner, below))

    def _owner_uids(self, item: Object) -> list[str]:
        """Kubernetes also deletes Endpoints with their Service, and a token with its ServiceAccount."""
        ref, uids = Ref.of(item), [owner["uid"] for owner in item["metadata"].get("ownerReferences") or ()]
        implied = {
            "Endpoints": self._services.get((ref.namespace, ref.name)),
            "Secret": annotations(item).get("kubernetes.io/service-account.uid"),
        }.get(ref.kind)
        return [implied] if implied in self._by_uid and implied else uids

    def _owners_above(self, uids: Collection[str]) -> set[str]:
        found: set[str] = set()
        pending = [*uids]
        while pending:
            fresh = {uid for uid in self._owner_uids(self._by_uid[pending.pop()]) if uid in self._by_uid} - found
            found |= fresh
            pending += fresh
        return found

    @cached_property
    def _by_uid(self) -> dict[str, Object]:
        return {item["metadata"]["uid"]: item for item in self.at_risk}

    @cached_property
    def _refs(self) -> set[Ref]:
        return {*map(Ref.of, self.at_risk)}

    @cached_property
    def _everyone(self) -> dict[str, Object | None]:
        listed = {item["metadata"]["uid"]: item for items in self.contents.objects.values() for item in items}
        return {**self.contents.owners, **listed}

    @cached_property
    def _services(self) -> dict[tuple[str, str], str]:
        services = {uid: Ref.of(item) for uid, item in self._by_uid.items() if item["kind"] == "Service"}
        return {(ref.namespace, ref.name): uid for uid, ref in services.items() if not ref.group}

    @cached_property
    def _roots(self) -> dict[str, bool]:
        """The deliverers that go by name, and whether each prunes."""
        going = {name: item for name, item in self.contents.deliveries.deliverers.items() if self.is_deleted(item)}
        return {name: item["kind"] not in _MAY_ORPHAN or self.prunes(item) for name, item in going.items()}

    @cached_property
    def _left_releases(self) -> set[Release]:
        """Those that a FluxHelmRelease leaves running, or has left."""
        going = (self.contents.deliveries.deliverers[name] for name, prunes in self._roots.items() if not prunes)
        targets = (Target.wanted_by(item) for item in going if item["kind"] == "HelmRelease")
        histories = (item for item in self.at_risk if _is_helms_history(item) and is_released(item))
        left = {Release(Ref.of(item).namespace, labels_of(item).get("name", "")) for item in histories}
        return left | {Release(target.namespace, target.name) for target in targets}

    @cached_property
    def _owners_of_workloads(self) -> set[str]:
        """Such as a database's custom resource, which stands for pods and volumes."""
        return self._owners_above([uid for uid, item in self._by_uid.items() if item["kind"] in _WORKLOADS_AND_VOLUMES])

    @cached_property
    def _of_our_crds(self) -> set[str]:
        """Any other Flux object stays with its CRD, and its finalizer would hold the namespace up for ever."""
        return {item["metadata"]["uid"] for item in self.contents.within(None, self.crds)}


def _is_helms_history(item: Object) -> bool:
    return item["kind"] in ("Secret", "ConfigMap") and labels_of(item).get("owner") == "helm"


def _is_meant_to_stay(item: Object) -> bool:
    is_left_by_a_component = bool(owner_of(item)) and (is_retained(item) or is_released(item))
    return _is_helms_history(item) or is_left_by_a_component or is_marked_to_be_kept(item)
