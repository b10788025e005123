"""Reads a component's objects with the marks that they have, or that follow from their root's."""

from collections.abc import Collection, Iterable

from flux_components.clients.kube.cluster import Cluster
from flux_components.model.marks import with_implied_marks
from flux_components.model.objects import Object, Ref
from flux_components.model.operator_handover import with_restored_marks


def live_root(cluster: Cluster, root: Ref | None) -> Object | None:
    return cluster.get(root, metadata_only=True) if root else None


def live_objects(
    cluster: Cluster, refs: Iterable[Ref], root: Ref | None, wanted: Collection[Ref] = ()
) -> dict[Ref, Object]:
    """The metadata of those that exist."""
    found = live_root(cluster, root)
    live = {
        ref: with_implied_marks(item, found, is_wanted=ref in wanted) for ref, item in cluster.get_all(refs).items()
    }
    return live if root else with_restored_marks(live)
