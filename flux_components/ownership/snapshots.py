"""Reads what a destroy has to know."""

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import replace

from flux_components.clients.kube.cluster import Cluster, Kind, side_by_side
from flux_components.clients.kube.marked_objects import live_root
from flux_components.errors import ApiError, OptionError
from flux_components.flux_operator import operated
from flux_components.model.claim import Scope
from flux_components.model.marks import with_implied_marks
from flux_components.model.objects import CRD, HELM_API, SOURCE_API, SYNC_KINDS, Object, Ref
from flux_components.ownership import destroy_plan, injected
from flux_components.ownership.deliveries import labelled_deliverers
from flux_components.ownership.destroy_plan import KEEP_VARIABLE, Snapshot, Switches
from flux_components.ownership.inventories import read_deliveries
from flux_components.ownership.ledger import Ledger
from flux_components.ownership.strangers import Contents
from flux_components.run.run import FORCE_VARIABLE, Run

_KINDS_OF_A_SYNC = (
    *SYNC_KINDS,
    (HELM_API, "HelmRelease"),
    (SOURCE_API, "HelmRepository"),
    ("notification.toolkit.fluxcd.io/v1", "Receiver"),
    ("v1", "Secret"),
    ("v1", "ConfigMap"),
)


def switches_of(run: Run) -> Switches:
    keep = {word.lower() for word in run.setting(KEEP_VARIABLE)}
    if keep - {"namespace", "crds"}:
        raise OptionError(KEEP_VARIABLE, 'must be "namespace", or "crds", which keeps the namespace too.')
    return Switches(force=run.is_switched_on(FORCE_VARIABLE), keep=frozenset(keep and {*keep, "namespace"}))


def take_snapshot(run: Run, cluster: Cluster, ledger: Ledger, scopes: list[Scope], more: Iterable[Ref]) -> Snapshot:
    """Of what the scopes name, and of `more`."""
    in_use = run.declarations.in_use(ledger.cluster_uid)
    root = live_root(cluster, next(filter(None, (scope.root for scope in scopes)), None))
    live = cluster.get_all({*more, *(ref for scope in scopes for ref in scope.objects if ref not in in_use)})
    instance = next((cluster.get(scope.instance) for scope in scopes if scope.instance), None)
    snapshot = Snapshot(
        live={ref: with_implied_marks(item, root) for ref, item in live.items()},
        root=root,
        instance=instance,
        applied=operated.applied_for(cluster, instance) if instance else {},
        in_use=in_use,
    )
    if not (holders := destroy_plan.holders(scopes, snapshot, switches_of(run))):
        return snapshot
    namespace = next((ref.name for ref in holders if ref.kind == "Namespace"), None)
    crds = [ref.name for ref in holders if ref.kind == CRD]
    return replace(snapshot, contents=read_contents(cluster, namespace, crds, ledger.entries()))


def objects_of_syncs(cluster: Cluster, namespace: str) -> list[Object]:
    found = side_by_side(lambda kind: cluster.find(*kind, namespace, metadata_only=True), _KINDS_OF_A_SYNC)
    return [item for items in found for item in items]


def read_contents(cluster: Cluster, namespace: str | None, crds: Collection[str], ledger: Collection[str]) -> Contents:
    served, silent = cluster.discover()
    unchecked = [
        f"the API {version} does not answer"
        for version in silent
        if version.partition("/")[0] not in injected.APIS_THAT_STORE_NOTHING
    ]

    def objects_of(kind: Kind) -> list[Object]:
        if kind.crd_name in crds:
            return cluster.find(kind.api_version, kind.name, metadata_only=kind.name != "ArtifactGenerator")
        try:
            return cluster.find(kind.api_version, kind.name, namespace or "", metadata_only=True)
        except ApiError as error:
            unchecked.append(str(error))
            return []

    kinds = [
        kind
        for kind in served
        if kind.crd_name in crds or (namespace and kind.is_namespaced)
        if (kind.api_version.rpartition("/")[0], kind.name) not in injected.NEVER_LISTED
    ]
    objects = dict(zip((kind.crd_name for kind in kinds), side_by_side(objects_of, kinds), strict=True))
    found = [item for items in objects.values() for item in items]
    named = {name for item in found for name in labelled_deliverers(item)}
    deliveries = read_deliveries(cluster, ledger, lambda release: str(Ref.of(release)) in named)
    generators = [item for item in found if item["kind"] == "ArtifactGenerator"]
    return Contents(
        objects=objects,
        owners=_owners(cluster, found),
        unchecked=sorted(unchecked),
        deliveries=replace(deliveries, objects=[*deliveries.objects, *generators]),
    )


def _owners(cluster: Cluster, objects: list[Object]) -> dict[str, Object | None]:
    """One that cannot be read is left out, and so counts as staying."""
    found = {item["metadata"]["uid"] for item in objects}
    named = {
        owner["uid"]: Ref(owner["apiVersion"], owner["kind"], Ref.of(item).namespace, owner["name"])
        for item in objects
        for owner in item["metadata"].get("ownerReferences") or ()
        if owner["uid"] not in found
    }

    def look_up(uid: str) -> None:
        ref = named[uid]
        with contextlib.suppress(ApiError):
            if (live := cluster.get(ref, metadata_only=True)) and live["metadata"]["uid"] == uid:
                owners[uid] = live
            elif cluster.serves(ref.api_version, ref.kind):
                # Kubernetes is about to collect the object. With an owner of a kind that it lacks, it never would.
                owners[uid] = None

    owners: dict[str, Object | None] = {}
    side_by_side(look_up, named)
    return owners
