"""What Git has added to a Flux that it manages, such as the CRD of a later release. Destroy removes it too."""

from dataclasses import replace

from flux_components.clients.kube import inventory
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.flux_operator.additions import mark_additions
from flux_components.model.claim import ClaimRecord, Scope
from flux_components.model.marks import as_restored
from flux_components.model.objects import CRD, CRD_API, Ref, inventory_of

# Searched also when the root, and so its inventory, has gone in a destroy that was cut short.
_USUAL_KINDS = (
    *((CRD_API, CRD), ("apps/v1", "Deployment"), ("networking.k8s.io/v1", "NetworkPolicy")),
    *(("v1", kind) for kind in ("ResourceQuota", "Service", "ServiceAccount")),
    *(("rbac.authorization.k8s.io/v1", kind) for kind in ("ClusterRole", "ClusterRoleBinding")),
)


def added_by_git(cluster: Cluster, scope: Scope) -> dict[Ref, str]:
    """With their parts. Only what bears an install's labels counts, and only if the root's inventory lists it."""
    if scope.managed_by_git and scope.is_operator:
        return {ref: _part_of(ref) for ref in mark_additions(cluster, scope)}
    if not (scope.managed_by_git and scope.root):
        return {}
    root = cluster.get(scope.root)
    listed, namespace = inventory_of(root or {}), scope.root.namespace
    labels = f"app.kubernetes.io/part-of=flux,app.kubernetes.io/instance={namespace}"
    found = side_by_side(lambda kind: cluster.find(*kind, namespace, labels=labels, metadata_only=True), _USUAL_KINDS)
    return {
        ref: _part_of(ref)
        for items in found
        for item in items
        if (ref := Ref.of(item)) and scope.owns(as_restored(item, root) if ref in listed else item)
    }


def widened_scope(cluster: Cluster, scope: Scope) -> Scope:
    below = scope.installer_scope and widened_scope(cluster, scope.installer_scope)
    return replace(_with_crds(scope, added_by_git(cluster, scope)), installer_scope=below)


def widened_claim(cluster: Cluster, claim: ClaimRecord) -> ClaimRecord:
    added = added_by_git(cluster, claim.scope)
    syncs = [ref for ref in claim.former_objects if ref.kind == "Kustomization" and claim.scope.managed_by_git]
    # One that has left the program, and that Git still declares, is Git's.
    gits = {ref for ref, item in cluster.get_all(syncs).items() if inventory.is_delivered(cluster, item)}
    return replace(
        claim,
        scope=_with_crds(claim.scope, added),
        installer_scope=claim.installer_scope and widened_scope(cluster, claim.installer_scope),
        former_objects={ref: part for ref, part in added.items() if ref not in claim.objects}
        | {ref: part for ref, part in claim.former_objects.items() if ref not in gits},
    )


def _part_of(ref: Ref) -> str:
    return "crds" if ref.kind == CRD else "controllers"


def _with_crds(scope: Scope, added: dict[Ref, str]) -> Scope:
    """A scope that names none retains its CRDs."""
    crds = [ref for ref in added if ref.kind == CRD and any(own.kind == CRD for own in scope.objects)]
    return replace(scope, objects=tuple(dict.fromkeys((*scope.objects, *crds))))
