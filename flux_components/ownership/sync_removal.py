"""Removes a sync's Kustomization and source, with or without what they delivered."""

from collections.abc import Callable, Collection

from flux_components.clients.kube import inventory
from flux_components.clients.kube.cluster import Cluster, wait_until_none
from flux_components.clients.kube.finalizers import drop_flux_finalizers, still_terminating, with_finalizers
from flux_components.errors import ClusterError
from flux_components.model.marks import owner_of
from flux_components.model.objects import (
    KUSTOMIZE_API,
    OPERATOR_GROUP,
    Object,
    Ref,
    condition,
    inventory_of,
    is_terminating,
    labels_of,
    listing,
)
from flux_components.ownership import deliveries
from flux_components.ownership.ledger import Ledger
from flux_components.readiness.waiting import wait_while_applying

_SOURCE_CLEANUP_SECONDS = 2
_SETTLE_SECONDS = 15
_CONTROLLER_RETURN_SECONDS = 15
_CONTROLLER_START_SECONDS = 120
_FOREIGN_FINALIZER_SECONDS = 60


def orphan(cluster: Cluster, ledger: Ledger, kustomization: Object, seconds: float) -> None:
    """Delete the Kustomization and leave what it delivered, whatever someone made of its policy."""
    if suspended := cluster.patch(Ref.of(kustomization), {"spec": {"deletionPolicy": "Orphan", "suspend": True}}):
        ledger.remember(suspended)
    remove_flux_object(cluster, kustomization, seconds, grace=0)


def remove_flux_object(cluster: Cluster, item: Object, seconds: float, grace: float = _SOURCE_CLEANUP_SECONDS) -> None:
    """A running controller gets a moment to clear its storage. A dead one is not waited for."""
    ref = Ref.of(item)
    cluster.delete(item)
    for lingering in wait_until_none(lambda: still_terminating(cluster, [ref]), grace):
        drop_flux_finalizers(cluster, lingering)
    if held := wait_until_none(lambda: still_terminating(cluster, [ref]), max(seconds, _FOREIGN_FINALIZER_SECONDS)):
        raise ClusterError(f"{with_finalizers(held[0])} does not go. Have its finalizer removed, then run again.")


def can_prune(cluster: Cluster, controller: str = "kustomize-controller") -> bool:
    """A controller that is wanted may be changing nodes. One that is not may still be brought back by the operator."""

    def wanted() -> list[Object]:
        found = cluster.find("apps/v1", "Deployment", labels=f"app.kubernetes.io/component={controller}")
        return [item for item in found if item["spec"]["replicas"]]

    def is_ready() -> bool:
        return any(item["status"].get("readyReplicas") for item in wanted())

    is_unwanted = wait_until_none(lambda: [True] * (not wanted()), _CONTROLLER_RETURN_SECONDS)
    return not is_unwanted and not wait_until_none(lambda: [True] * (not is_ready()), _CONTROLLER_START_SECONDS)


def not_yet_applied(cluster: Cluster, kustomizations: Collection[Ref], seconds: float) -> list[Ref]:
    return wait_until_none(
        lambda: [ref for ref in kustomizations if not (cluster.get(ref) or {}).get("status", {}).get("inventory")],
        seconds,
    )


def prune(
    cluster: Cluster, ledger: Ledger, kustomization: Object, is_borrowed: Callable[[Ref], bool], seconds: float
) -> list[str]:
    """Delete the Kustomization and what it delivered. Returns what is still there when the time is up."""
    ref = Ref.of(kustomization)
    # Flux prunes nothing for a suspended one. Without a source, it cannot apply once more when it is resumed.
    is_suspended = (cluster.get(ref) or kustomization)["spec"].get("suspend")
    resumed = {"suspend": None, "sourceRef": {"name": "being-deleted"}} if is_suspended else {}
    cluster.patch(ref, {"spec": {"deletionPolicy": "Delete", **resumed}})
    # A run that is under way would write back the inventory that we are about to trim.
    wait_until_none(lambda: [live] if (live := cluster.get(ref)) and _is_reconciling(live) else [], _SETTLE_SECONDS)
    wait_while_applying(cluster, ref, seconds)
    everyone = {Ref.of(item): item for item in cluster.find(KUSTOMIZE_API, "Kustomization")}
    if ref not in everyone:
        return []
    ledger.remember_all_below(ref, [ref])
    generations = _generations(cluster, everyone[ref], everyone, is_borrowed)
    cluster.delete(kustomization)

    def pending() -> list[Object]:
        # A parent goes only after it has deleted its children, so the first generation that is going is the front.
        for generation in generations:
            if going := [item for item in still_terminating(cluster, generation) if _is_worth_waiting(cluster, item)]:
                return going
        return []

    return [with_finalizers(item) for item in wait_until_none(pending, seconds)]


def pruning_failure(kustomization: Object, left: list[str]) -> ClusterError:
    return ClusterError(
        f"prune_on_destroy: {Ref.of(kustomization)} was deleted, and these have not gone within ready_timeout:\n"
        f"{listing(left)}\nSee what holds them, then run again."
    )


def _is_reconciling(kustomization: Object) -> bool:
    ready = condition(kustomization, "Ready")
    is_behind = ready.get("observedGeneration") != kustomization["metadata"]["generation"]
    return not is_terminating(kustomization) and (is_behind or ready["status"] == "Unknown")


def _generations(
    cluster: Cluster, root: Object, everyone: dict[Ref, Object], is_borrowed: Callable[[Ref], bool]
) -> list[list[Ref]]:
    """What will be pruned: the root, what it delivered, what that delivered, and so on.

    On the way, each inventory loses what a component, or another sync such as this one renamed, also stands for.
    """
    others = [item for ref, item in everyone.items() if ref != Ref.of(root) and _belongs_to_a_component(item)]
    shared = {ref for other in others if not deliveries.is_remote(other) for ref in inventory_of(other)}
    generations, seen, parents = [[Ref.of(root)]], {Ref.of(root)}, [root]
    while parents := [parent for parent in parents if not deliveries.is_remote(parent)]:
        live = cluster.get_all({ref for parent in parents for ref in inventory_of(parent)})
        shared.update(ref for ref, item in live.items() if owner_of(item))
        for parent in parents:
            inventory.forget(cluster, parent, lambda ref: ref in shared or is_borrowed(ref))
        children = [ref for parent in parents for ref in inventory_of(parent) if ref not in seen]
        generations.append(children)
        seen.update(children)
        parents = [
            everyone[ref] for ref in children if ref in everyone and deliveries.prunes_when_deleted(everyone[ref])
        ]
    return generations


def _belongs_to_a_component(kustomization: Object) -> bool:
    return bool(owner_of(kustomization)) or f"{OPERATOR_GROUP}/name" in labels_of(kustomization)


def _is_worth_waiting(cluster: Cluster, item: Object) -> bool:
    """A HelmRelease that no controller ever handled has nothing to uninstall."""
    if item["kind"] != "HelmRelease":
        return True
    status = (cluster.get(Ref.of(item)) or {}).get("status", {})
    return bool(status.get("conditions") or status.get("history"))
