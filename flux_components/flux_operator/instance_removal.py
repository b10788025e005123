"""What goes with a FluxInstance that is being deleted, and what stays."""

from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass

from flux_components.model.claim import Scope
from flux_components.model.marks import FIELD_MANAGER, is_managed_by_git
from flux_components.model.objects import CRD, OPERATOR_GROUP, Object, Ref, annotations, labels_of
from flux_components.model.operator_handover import APPLIER, is_set_from_git


@dataclass(frozen=True, kw_only=True)
class InstanceRemoval:
    instance: Object
    delete: dict[Ref, Object]
    pruning: Collection[Ref]
    let_go: list[Object]
    """All that stays. It loses the operator's labels."""
    retain: list[Object]
    """Those of them that were ours, and that the same component may resume."""


def plan_instance_removal(
    scope: Scope, instance: Object, applied: Mapping[Ref, Object], in_use: Container[Ref], keep: Collection[str]
) -> InstanceRemoval | None:
    """None if the instance stays, or is not ours. The objects that the operator applied then are not either."""
    staying = {*(scope.retained or ()), *keep}
    if Ref.of(instance) in in_use or "instance" in staying or not scope.may_delete(instance):
        return None
    # A sync that someone else put in the instance is theirs.
    theirs = "sync" if tenant_of(instance) else None
    ours = {ref: item for ref, item in applied.items() if part_of(ref) != theirs and not is_exempt(item)}
    unwanted = {ref: item for ref, item in ours.items() if ref not in in_use}
    delete = {ref: item for ref, item in unwanted.items() if part_of(ref) not in staying}
    return InstanceRemoval(
        instance=instance,
        delete=delete,
        pruning=scope.pruning or (),
        let_go=[item for ref, item in applied.items() if ref not in delete],
        retain=[item for ref, item in unwanted.items() if ref not in delete],
    )


def is_exempt(item: Object) -> bool:
    return (labels_of(item) | annotations(item)).get(f"{OPERATOR_GROUP}/prune", "").lower() == "disabled"


def part_of(ref: Ref) -> str:
    return "crds" if ref.kind == CRD else "sync" if ref.is_flux_kind else "controllers"


def tenant_of(instance: Object) -> str | None:
    """Who has said what the instance syncs, if neither we have, nor the Git that we have handed it to."""
    managers = {
        entry.get("manager", "")
        for entry in instance["metadata"].get("managedFields") or ()
        if "f:sync" in entry.get("fieldsV1", {}).get("f:spec", {})
    }
    is_gits = is_managed_by_git(instance) and (APPLIER in managers or is_set_from_git(instance))
    return None if FIELD_MANAGER in managers or is_gits else min(managers, default=None)
