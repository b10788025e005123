"""What Flux deletes, and what Kubernetes and Flux then delete along with it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from flux_components.forecast.live import Live
from flux_components.forecast.outcomes import NotForeseenError
from flux_components.forecast.reconciling import Build, placed
from flux_components.forecast.world import is_ignored, mark_of
from flux_components.model.objects import (
    CRD,
    OPERATOR_GROUP,
    VOLUME_CLAIM,
    Object,
    Ref,
    annotations,
    inventory_of,
    is_terminating,
    labels_of,
)
from flux_components.ownership.deliveries import labelled_deliverers, prunes_when_deleted

_PRECIOUS_KINDS = {
    ("", "Namespace"),
    ("", "PersistentVolume"),
    ("", VOLUME_CLAIM),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
}
# Other groups that end in k8s.io, such as that of volume snapshots, have CRDs and controllers like anyone's.
_BUILT_IN_GROUPS = (
    *(
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "coordination",
        "discovery",
        "flowcontrol.apiserver",
    ),
    *("networking", "node", "rbac.authorization", "resource", "scheduling", "storage"),
)
_GARBAGE_COLLECTORS = ("foregroundDeletion", "orphan")


@dataclass(frozen=True)
class Going:
    ref: Ref
    is_precious: bool = False
    """Whether Git cannot bring it back, or that could not be checked."""
    along: tuple["Going", ...] = ()
    unchecked: str | None = None

    def __iter__(self) -> Iterator["Going"]:
        yield self
        for other in self.along:
            yield from other


def stale(live: Live, build: Build, spared: Collection[Ref]) -> list[Ref]:
    """What a Kustomization prunes after this build, were it not suspended."""
    running = live.kustomizations.get(build.ref)
    if build.problem or not running or not build.kustomization["spec"].get("prune"):
        return []
    listed = (placed(live, ref) for ref in inventory_of(running))
    gone = [ref for ref in listed if ref not in build.objects and ref not in spared]
    return gone if build.is_remote else _still_of(live, running, gone)


def taken_along(live: Live, deliverer: Object) -> list[Ref]:
    """What goes when a Kustomization, or one of the operator's kinds, is deleted."""
    if deliverer["kind"] == "Kustomization":
        prunes = prunes_when_deleted(deliverer) and not deliverer["spec"].get("suspend")
    else:
        prunes = annotations(deliverer).get(f"{OPERATOR_GROUP}/reconcile") != "disabled"
    listed = [placed(live, ref) for ref in inventory_of(deliverer)] if prunes else []
    return listed if deliverer["spec"].get("kubeConfig") else _still_of(live, deliverer, listed)


def going(live: Live, ref: Ref, *, is_remote: bool = False, seen: Collection[Ref] = ()) -> Going:
    if is_remote:
        # Nothing but its kind is known.
        return Going(ref, (ref.group, ref.kind) in _PRECIOUS_KINDS or ref.kind == CRD or _is_custom(ref))
    try:
        item = live.get(ref)
        return _going(live, item, seen) if item else Going(ref)
    except NotForeseenError as error:
        may_hold_data = (ref.group, ref.kind) in _PRECIOUS_KINDS or ref.kind in (CRD, "StatefulSet") or _is_custom(ref)
        return Going(ref, may_hold_data, unchecked=str(error))


def is_precious(item: Object) -> bool:
    """By itself, and not for what it holds. Flux's own finalizers only clear a cache or stand for an inventory."""
    ref, finalizers = Ref.of(item), item["metadata"].get("finalizers") or ()
    has_finalizer = any(one not in _GARBAGE_COLLECTORS for one in finalizers)
    is_controlled = _is_custom(ref) and has_finalizer and not _is_toolkits(ref)
    return (ref.group, ref.kind) in _PRECIOUS_KINDS or is_controlled


def _going(live: Live, item: Object, seen: Collection[Ref]) -> Going:
    ref = Ref.of(item)
    seen = (*seen, ref)

    def each(items: Iterable[Object]) -> tuple[Going, ...]:
        """All that they own is among them, but what they deliver may not be."""
        return tuple(
            going(live, Ref.of(one), seen=seen) if _delivers(Ref.of(one)) else Going(Ref.of(one), is_precious(one))
            for one in items
            if Ref.of(one) not in seen
        )

    if (ref.group, ref.kind) == ("", "Namespace"):
        return Going(ref, True, each(one for one in live.contents(ref.name) if not _is_in_every_namespace(one)))
    if ref.kind == CRD:
        spec = item["spec"]
        served = [f"{spec['group']}/{version['name']}" for version in spec["versions"] if version["served"]]
        objects = live.metadata_of_all(served[0], spec["names"]["kind"]) if served else []
        return Going(ref, bool(objects), each(objects))
    if _delivers(ref):
        is_remote = bool(item["spec"].get("kubeConfig"))
        delivered = [other for other in taken_along(live, item) if other not in seen]
        return Going(ref, False, tuple(going(live, other, is_remote=is_remote, seen=seen) for other in delivered))
    owned = each(_owned_by(live, item))
    owns_data = any(one.is_precious for branch in owned for one in branch)
    return Going(ref, is_precious(item) or owns_data, owned if owns_data else ())


def _owned_by(live: Live, owner: Object) -> list[Object]:
    """At any depth, but not through a Pod, whose own volumes are meant to go with it."""
    ref = Ref.of(owner)
    is_operated = _is_custom(ref) and not _is_toolkits(ref)
    candidates = live.metadata_of_all("v1", VOLUME_CLAIM, ref.namespace) if ref.namespace or is_operated else []
    if is_operated:
        candidates = [*candidates, *(item for item in live.contents(ref.namespace) if item["kind"] != VOLUME_CLAIM)]
    found, uids = [], {owner["metadata"]["uid"]}
    while more := [
        item
        for item in candidates
        if item["metadata"]["uid"] not in uids and item["kind"] != "Pod"
        if any(named["uid"] in uids for named in item["metadata"].get("ownerReferences") or ())
    ]:
        found += more
        uids.update(item["metadata"]["uid"] for item in more)
    return found


def _still_of(live: Live, deliverer: Object, refs: list[Ref]) -> list[Ref]:
    """Flux deletes only what still carries its labels, and no mark against that."""
    live.read_ahead(refs)
    name = str(Ref.of(deliverer))

    def is_deleted(ref: Ref) -> bool:
        try:
            item = live.get(ref)
        except NotForeseenError:
            return True
        if not item or is_terminating(item):
            return False
        if deliverer["kind"] != "Kustomization":
            return (labels_of(item) | annotations(item)).get(f"{OPERATOR_GROUP}/prune") != "disabled"
        return name in labelled_deliverers(item) and mark_of(item, "prune") != "disabled" and not is_ignored(item)

    return [*filter(is_deleted, refs)]


def _delivers(ref: Ref) -> bool:
    return ref.is_flux_kind and ref.kind in ("Kustomization", "ResourceSet", "FluxInstance")


def _is_custom(ref: Ref) -> bool:
    return "." in ref.group and ref.group.removesuffix(".k8s.io") not in _BUILT_IN_GROUPS


def _is_toolkits(ref: Ref) -> bool:
    return ref.group.endswith(".toolkit.fluxcd.io") or ref.group == OPERATOR_GROUP


def _is_in_every_namespace(item: Object) -> bool:
    return (item["kind"], item["metadata"]["name"]) in (
        ("ServiceAccount", "default"),
        ("ConfigMap", "kube-root-ca.crt"),
    )
