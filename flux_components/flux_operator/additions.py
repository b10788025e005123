"""What Git has added to an operator that it manages, such as the CRDs of a later release. It goes with the operator."""

from flux_components.adoption import old_install
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.flux_operator.handover_rules import Snapshot
from flux_components.flux_operator.operated import OPERATOR
from flux_components.model.claim import Scope
from flux_components.model.marks import OWNER, is_managed_by_git
from flux_components.model.objects import (
    CRD,
    OPERATOR_GROUP,
    Object,
    Ref,
    annotations,
    deliverer_of,
    is_kept_from_pruning,
    labels_of,
)

_NAMING_LABELS = ("app.kubernetes.io/name", "app.kubernetes.io/part-of")
_UNLABELLED_ROLES = ("flux-operator-cluster-admin", "flux-operator-edit", "flux-operator-view", "flux-web-user")


def mark_additions(cluster: Cluster, scope: Scope) -> list[Ref]:
    """Returns all that is the operator's. The marks outlast the inventories, which go with the instance."""
    deployments = cluster.find("apps/v1", "Deployment", labels=f"{_NAMING_LABELS[0]}={OPERATOR}", metadata_only=True)
    namespace = next((Ref.of(item).namespace for item in deployments if scope.owns(item)), "")
    found = side_by_side(lambda kind: cluster.find(*kind, namespace, metadata_only=True), old_install.INSTALL_KINDS)
    live = {Ref.of(item): item for items in found for item in items}
    ours = {ref: item for ref, item in live.items() if scope.owns(item)}
    named = {deliverer_of(item) for item in ours.values() if is_managed_by_git(item)}
    deliverers = {Ref.of(item): item for item in side_by_side(cluster.get, filter(None, named)) if item}
    added = additions_among(Snapshot(live=live, deliverers=deliverers))
    for ref in added:
        old_install.mark(cluster, live[ref], scope.marks(ref, retained=False))
    return [*ours, *added]


def additions_among(snapshot: Snapshot) -> list[Ref]:
    """The snapshot's deliverers are those that apply the operator. They may well apply the user's objects too."""
    return [
        ref
        for ref, item in snapshot.live.items()
        if OWNER not in annotations(item) and not is_kept_from_pruning(item)
        if _is_part_of_a_release(item) and snapshot.holder(item)
    ]


def _is_part_of_a_release(item: Object) -> bool:
    ref = Ref.of(item)
    if ref.kind == CRD:
        return ref.name.endswith(f".{OPERATOR_GROUP}")
    is_known_role = ref.kind.startswith("ClusterRole") and ref.name in _UNLABELLED_ROLES
    return is_known_role or OPERATOR in map(labels_of(item).get, _NAMING_LABELS)
