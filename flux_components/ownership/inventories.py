"""Reads the Flux objects that deliver others, with what each lists."""

from collections.abc import Callable, Collection

from flux_components.adoption.adopting import helm_history
from flux_components.adoption.helm_records import Release
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.errors import ClusterError, OutageError
from flux_components.model.objects import HELM_API, KUSTOMIZE_API, OPERATOR_API, Object, Ref
from flux_components.ownership.deliveries import Deliveries, is_remote

_DELIVERERS = ((KUSTOMIZE_API, "Kustomization"), (HELM_API, "HelmRelease"), (OPERATOR_API, "ResourceSet"))


def read_deliveries(cluster: Cluster, ledger: Collection[str], matters: Callable[[Object], bool]) -> Deliveries:
    """Helm's history is slow to read, so `matters` picks the HelmReleases for which it is."""
    objects = [item for items in side_by_side(lambda kind: cluster.find(*kind), _DELIVERERS) for item in items]
    releases = [
        item
        for item in objects
        if item["kind"] == "HelmRelease"
        and "inventory" not in item.get("status", {})
        and not is_remote(item)
        and matters(item)
    ]
    manifests = side_by_side(lambda release: _in_helms_history(cluster, release), releases)
    return Deliveries(objects, ledger, dict(zip((str(Ref.of(item)) for item in releases), manifests, strict=True)))


def _in_helms_history(cluster: Cluster, release: Object) -> list[Ref]:
    """A history that cannot be read lists nothing, and so shows nothing to be disposable."""
    status = release.get("status", {})
    if not status.get("history") or not status.get("storageNamespace"):
        return []
    try:
        records = helm_history(cluster, Release(status["storageNamespace"], status["history"][0]["name"]))
    except OutageError:
        raise
    except ClusterError:
        return []
    return records[-1].objects_but(()) if records else []
