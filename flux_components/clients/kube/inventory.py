"""A Kustomization's list of what it delivered, and so may prune."""

from collections.abc import Callable

from flux_components.clients.kube.cluster import Cluster
from flux_components.model.objects import Object, Ref, deliverer_of, inventory_of, is_kept_from_pruning


def forget(cluster: Cluster, kustomization: Object, is_spared: Callable[[Ref], bool]) -> None:
    """Take objects off the list, in the cluster and in the given copy, without touching them."""
    listed = inventory_of(kustomization)
    kept = [entry for ref, entry in listed.items() if not is_spared(ref)]
    if len(kept) < len(listed):
        kustomization["status"]["inventory"]["entries"] = kept
        cluster.patch(Ref.of(kustomization), {"status": {"inventory": {"entries": kept}}}, "status")


def is_delivered(cluster: Cluster, item: Object) -> bool:
    """Whether what its labels name still lists it."""
    deliverer = deliverer_of(item)
    return bool(deliverer and Ref.of(item) in inventory_of(cluster.get(deliverer) or {}))


def prunable(cluster: Cluster, kustomization: Ref) -> list[Ref]:
    """What Flux would delete if it found the Kustomization's path empty."""
    live = cluster.get(kustomization)
    delivered = cluster.get_all(inventory_of(live)) if live and live["spec"].get("prune") else {}
    return sorted((ref for ref, item in delivered.items() if not is_kept_from_pruning(item)), key=str)
