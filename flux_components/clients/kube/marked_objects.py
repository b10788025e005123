"""Reads a component's objects with the marks that they have, or that follow from their root's, and releases them."""

from collections.abc import Callable, Collection, Iterable

from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.model.marks import OBJECT, is_released, release_marks, with_implied_marks
from flux_components.model.objects import Object, Ref, annotations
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


def release(cluster: Cluster, refs: Iterable[Ref], is_ours: Callable[[Object], bool] = bool) -> None:
    """Give the objects up, so that a component of the same name may claim them once."""
    marked = [item for ref, item in cluster.get_all(refs).items() if annotations(item).get(OBJECT) == str(ref)]
    held = [item for item in marked if is_ours(item) and not is_released(item)]
    side_by_side(lambda item: cluster.patch(Ref.of(item), {"metadata": {"annotations": release_marks(item)}}), held)
