"""The objects that Flux Operator applies for a FluxInstance.

We remove them ourselves. The operator's own removal needs a running operator, and keeps nothing back.
"""

from flux_components.adoption import field_managers, old_install
from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.flux_operator.instance_removal import InstanceRemoval
from flux_components.model.marks import LEFTOVERS_MANAGER, PAUSED, Owner, marks
from flux_components.model.objects import (
    COMPONENT_LABEL,
    MANAGED_BY_LABEL,
    OPERATOR_GROUP,
    SYNC_KINDS,
    VOLUME_CLAIM,
    Object,
    Ref,
    annotations,
    condition,
    inventory_of,
    labels_of,
    managers_of,
)
from flux_components.model.operator_handover import SKIPPED, is_set_from_git
from flux_components.model.readiness import RECONCILE, is_disabled

OPERATOR = "flux-operator"
_IDLE_SECONDS = 30
_WITH_FLUX = "with-flux"


def applied_for(cluster: Cluster, instance: Object) -> dict[Ref, Object]:
    """Their metadata. An apply that failed halfway leaves objects that have the labels and are in no inventory."""
    ref = Ref.of(instance)
    selector = ",".join(f"{key}={value}" for key, value in _labels_for(ref).items())
    kinds = (*old_install.INSTALL_KINDS, *SYNC_KINDS, ("v1", VOLUME_CLAIM))
    found = side_by_side(lambda kind: cluster.find(*kind, ref.namespace, labels=selector, metadata_only=True), kinds)
    # A copy that someone made has the labels too, but not the operator among its field managers.
    applied = {Ref.of(item): item for items in found for item in items if OPERATOR in managers_of(item)}
    applied |= cluster.get_all(entry for entry in inventory_of(instance) if entry not in applied)
    return {key: item for key, item in applied.items() if is_applied_for(item, ref) and key.kind != "Namespace"}


def is_applied_for(item: Object, instance: Ref) -> bool:
    return _labels_for(instance).items() <= labels_of(item).items()


def disable(cluster: Cluster, instance: Object) -> Object:
    """The operator then applies nothing for it, and deletes nothing with it. Returns it as it is by then."""
    ref = Ref.of(instance)
    if not is_disabled(instance):
        # A Kustomization that applies the instance could otherwise enable it again.
        is_applied = is_set_from_git(instance) and SKIPPED not in annotations(instance)
        paused = {SKIPPED: "disabled", PAUSED: _WITH_FLUX} if is_applied else {PAUSED: "true"}
        cluster.patch(ref, {"metadata": {"annotations": {RECONCILE: "disabled", **paused}}})

    def is_applying() -> bool:
        operator = cluster.get(Ref("apps/v1", "Deployment", ref.namespace, OPERATOR)) or {}
        is_running = operator.get("status", {}).get("readyReplicas")
        return bool(is_running) and condition(cluster.get(ref) or {}, "Ready").get("status") == "Unknown"

    wait_until_none(lambda: [True] * is_applying(), _IDLE_SECONDS)
    return cluster.get(ref) or instance


def enable(cluster: Cluster, instance: Ref) -> None:
    live = cluster.get(instance, metadata_only=True)
    ours = [RECONCILE, PAUSED, *([SKIPPED] if live and annotations(live).get(PAUSED) == _WITH_FLUX else [])]
    cluster.patch(instance, {"metadata": {"annotations": dict.fromkeys(ours)}})


def leave(cluster: Cluster, plan: InstanceRemoval, owner: Owner) -> None:
    """Take what stays away from the operator."""
    side_by_side(lambda item: _retain(cluster, item, owner), plan.retain)
    side_by_side(lambda item: _let_go(cluster, item, Ref.of(plan.instance)), plan.let_go)


def _retain(cluster: Cluster, item: Object, owner: Owner) -> None:
    """Without a claim's id it is released: a component of the same name resumes it, unless the flux CLI has since."""
    old_install.mark(cluster, item, marks(Ref.of(item), owner.name, None, retained=True))
    field_managers.hand_to_cli(cluster, item, (OPERATOR, LEFTOVERS_MANAGER))


def _let_go(cluster: Cluster, item: Object, instance: Ref) -> None:
    """With these labels, a later instance would take it for its own, and the flux CLI would keep off it."""
    dropped = [
        *_labels_for(instance),
        *([MANAGED_BY_LABEL] if labels_of(item).get(MANAGED_BY_LABEL) == OPERATOR else []),
    ]
    cluster.patch(Ref.of(item), {"metadata": {"labels": dict.fromkeys(dropped)}})


def operators_own(cluster: Cluster, namespace: str) -> list[Object]:
    """What the operator makes for itself."""
    found = cluster.find("v1", "Secret", namespace, labels=f"app.kubernetes.io/name={OPERATOR}", metadata_only=True)
    return [item for item in found if is_operators_own(item)]


def is_operators_own(item: Object) -> bool:
    labels = [labels_of(item).get(key) for key in (MANAGED_BY_LABEL, COMPONENT_LABEL)]
    return item["kind"] == "FluxReport" or (item["kind"] == "Secret" and labels == [OPERATOR, "entitlement"])


def _labels_for(instance: Ref) -> dict[str, str]:
    return {f"{OPERATOR_GROUP}/name": instance.name, f"{OPERATOR_GROUP}/namespace": instance.namespace}
