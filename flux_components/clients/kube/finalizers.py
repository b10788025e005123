"""Deleting Flux objects whether or not a controller is there to let them go."""

from collections.abc import Iterable

from flux_components.clients.kube.cluster import Cluster
from flux_components.model.objects import Object, Ref, condition, is_fluxs, is_terminating


def drop_flux_finalizers(cluster: Cluster, item: Object) -> None:
    """Other finalizers are not ours to drop."""

    def without_fluxs(metadata: Object) -> Object | None:
        present = metadata.get("finalizers") or []
        kept = [name for name in present if not is_fluxs(name.partition("/")[0])]
        return None if kept == present else {"finalizers": kept}

    cluster.edit_metadata(item, without_fluxs)


def still_terminating(cluster: Cluster, refs: Iterable[Ref]) -> list[Object]:
    return [item for item in cluster.get_all(refs).values() if is_terminating(item)]


def with_finalizers(item: Object) -> str:
    return f"{Ref.of(item)} (finalizers: {', '.join(item['metadata'].get('finalizers') or ['none'])})"


def what_holds(cluster: Cluster, ref: Ref) -> list[str]:
    """Why an object that was deleted is still there."""
    live = cluster.get(ref)
    if ref.kind != "Namespace":
        return [with_finalizers(live)] if live else []
    kinds = ("NamespaceDeletionDiscoveryFailure", "NamespaceFinalizersRemaining", "NamespaceContentRemaining")
    return [found["message"] for kind in kinds if (found := condition(live or {}, kind)).get("status") == "True"]
