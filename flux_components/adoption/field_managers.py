"""Moves fields from one manager to another, without changing a value.

An apply removes only the fields that its own manager held alone. Whoever takes an object over must therefore first
hold what the last tool set, or that stays for ever.
"""

from collections.abc import Callable, Collection
from functools import reduce

from flux_components.clients.kube.cluster import Cluster
from flux_components.model.field_sets import Fields, Transformed, minus, present_in, union, within, without
from flux_components.model.marks import FIELD_MANAGER, LEFTOVERS_MANAGER
from flux_components.model.objects import PRUNE, Object
from flux_components.model.readiness import RECONCILE

_CLI = "flux"
_BY_HAND = "edited-with-kubectl"
_SUSPENDED_BY_HAND = "suspended-with-kubectl"
_CONTROLLER = "kustomize-controller"
_INSTALLERS = (_CLI, LEFTOVERS_MANAGER, "helm", "helm-controller", "before-first-apply", "HashiCorp", "Terraform")
_INSTALLER_PREFIXES = ("kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", "kubectl-replace")
_PROVIDER_PREFIXES = ("pulumi-", "terraform-provider-")
_OUR_ANNOTATIONS = ("f:flux-components/", "f:pulumi.com/")
_NEVER_MOVED: Fields = {"f:metadata": {"f:finalizers": {}}, "f:spec": {"f:suspend": {}}}
_SUSPENSIONS: Fields = {"f:spec": {"f:suspend": {}}, "f:metadata": {"f:annotations": {f"f:{RECONCILE}": {}}}}
_DELIVERY_LABELS: Fields = {
    "f:metadata": {"f:labels": {f"f:kustomize.toolkit.fluxcd.io/{field}": {} for field in ("name", "namespace")}}
}


def installed_fields(item: Object) -> Fields:
    """What the tools that installed the object have set. Edits by hand and other controllers' fields are not."""
    entries = [
        entry for entry in _entries(item["metadata"]) if _is_replaced(entry) or _applies_as(entry, FIELD_MANAGER)
    ]
    return without(reduce(union, (entry["fieldsV1"] for entry in entries), _keys_of(item)), _NEVER_MOVED)


def take_over(cluster: Cluster, item: Object, *, stays_delivered: bool) -> None:
    """Have our next apply replace what the installers set. A Secret must be passed whole."""
    left = union(_NEVER_MOVED, _DELIVERY_LABELS) if stays_delivered else _NEVER_MOVED
    cluster.edit_metadata(item, lambda metadata: _moved(item, metadata, _is_replaced, FIELD_MANAGER, left))


def hand_to_cli(cluster: Cluster, item: Object, managers: Collection[str] = (FIELD_MANAGER, LEFTOVERS_MANAGER)) -> None:
    """Have the CLI's next apply replace what those managers applied, our marks included."""

    def is_moved(entry: Object) -> bool:
        return any(_applies_as(entry, manager) for manager in managers)

    cluster.edit_metadata(item, lambda metadata: _moved(item, metadata, is_moved, _CLI, {}))


def is_held_by_another_installer(item: Object) -> bool:
    entries = _entries(item["metadata"])
    return any(map(_is_installer, entries)) and not any(_applies_as(entry, FIELD_MANAGER) for entry in entries)


def take_back(cluster: Cluster, item: Object) -> None:
    cluster.edit_metadata(item, lambda metadata: _moved(item, metadata, _is_installer, FIELD_MANAGER, _NEVER_MOVED))


def hand_edits(metadata: Object, *, adopting: bool) -> list[Object]:
    """Entries with fields of the spec that the Kubernetes provider's next update would take for ours, and remove."""
    entries = [entry for entry in _entries(metadata) if "f:spec" in entry["fieldsV1"]]
    ours = {key for entry in entries if _applies_as(entry, FIELD_MANAGER) for key in entry["fieldsV1"]["f:spec"]}
    return [
        entry
        for entry in entries
        if entry.get("manager", "").startswith("kubectl") and not (adopting and _is_installer(entry))
        # A scrap of a block that we then drop would make the object invalid.
        if ours.isdisjoint(entry["fieldsV1"]["f:spec"].keys() & {"f:sync", "f:storage", "f:sharding"})
    ]


def shield_hand_edits(cluster: Cluster, item: Object, *, adopting: bool) -> None:
    """Pass them to a manager that the provider leaves alone."""

    def shielded(metadata: Object) -> Object | None:
        if not (edits := hand_edits(metadata, adopting=adopting)):
            return None
        edits += [entry for entry in _entries(metadata) if entry.get("manager") == _BY_HAND]
        fields = reduce(union, (entry["fieldsV1"] for entry in edits))
        merged = edits[0] | {"manager": _BY_HAND, "operation": "Update", "fieldsV1": fields}
        return {"managedFields": [*(entry for entry in metadata["managedFields"] if entry not in edits), merged]}

    cluster.edit_metadata(item, shielded)


def with_suspension_shielded(metadata: Object) -> Object | None:
    """The Kubernetes provider takes what kubectl has set for its own, and removes it with its next update."""
    entries = [entry for entry in _entries(metadata) if within(entry["fieldsV1"], _SUSPENSIONS)]
    if not (edits := [entry for entry in entries if entry["manager"].startswith("kubectl")]):
        return None
    edits += [entry for entry in entries if entry["manager"] == _SUSPENDED_BY_HAND]
    others = [entry for entry in metadata["managedFields"] if entry not in edits]
    rests = [entry | {"fieldsV1": rest} for entry in edits if (rest := without(entry["fieldsV1"], _SUSPENSIONS))]
    fields = reduce(union, (within(entry["fieldsV1"], _SUSPENSIONS) for entry in edits))
    shielded = edits[0] | {"manager": _SUSPENDED_BY_HAND, "operation": "Update", "fieldsV1": fields}
    return {"managedFields": [*others, *rests, shielded]}


def hand_to_flux(cluster: Cluster, item: Object, transformed: Transformed | None = None) -> None:
    """Leave the fields to kustomize-controller alone, so that it can remove them too.

    Our marks stay ours, as does what a transform has added, which Flux would remove.
    """
    cluster.edit_metadata(item, lambda metadata: _handed_to_flux(item, metadata, transformed))


def has_transforms_additions(item: Object) -> bool:
    """For a published object. Until its fields have been handed to Flux, that cannot be told."""
    ours = next((entry for entry in _entries(item["metadata"]) if _applies_as(entry, FIELD_MANAGER)), None)
    rest = _without_marks(ours["fieldsV1"]) if ours else {}
    return bool(rest) and not within(rest, {"f:metadata": {"f:annotations": {f"f:{PRUNE}": {}}}})


def take_from_flux(cluster: Cluster, item: Object) -> None:
    """Have our next apply replace what kustomize-controller has applied."""

    def is_fluxs(entry: Object) -> bool:
        return _applies_as(entry, _CONTROLLER)

    def taken(metadata: Object) -> Object | None:
        left = union(_NEVER_MOVED, _DELIVERY_LABELS)
        return _moved(item, metadata, is_fluxs, FIELD_MANAGER, left) if any(map(is_fluxs, _entries(metadata))) else None

    cluster.edit_metadata(item, taken)


def _entries(metadata: Object) -> list[Object]:
    return [entry for entry in metadata.get("managedFields") or () if not entry.get("subresource")]


def _applies_as(entry: Object, manager: str) -> bool:
    return entry.get("manager") == manager and entry["operation"] == "Apply"


def _is_installer(entry: Object) -> bool:
    name = entry.get("manager", "")
    if name in (FIELD_MANAGER, _CONTROLLER):
        return False
    # A tool that we do not know gives itself away by the label that every object of an install has.
    labels = entry["fieldsV1"].get("f:metadata", {}).get("f:labels", {})
    return (
        name in _INSTALLERS
        or name.startswith((*_INSTALLER_PREFIXES, *_PROVIDER_PREFIXES))
        or _applies_as(entry, "kubectl")
        or "f:app.kubernetes.io/part-of" in labels
    )


def _is_replaced(entry: Object) -> bool:
    return _is_installer(entry) or _applies_as(entry, _CONTROLLER)


def _keys_of(item: Object) -> Fields:
    """Keys that were applied as stringData have no manager, and a stale one can win over our credential."""
    keys = item.get("data") if item["kind"] == "Secret" else None
    return {"f:data": {f"f:{key}": {} for key in keys}} if keys else {}


def _moved(
    item: Object, metadata: Object, is_moved: Callable[[Object], bool], manager: str, left: Fields
) -> Object | None:
    """The metadata in which `manager` applies the fields of the chosen entries, but for those in `left`."""
    staying, gained = [], _keys_of(item)
    if manager == FIELD_MANAGER and "rollingUpdate" in item.get("spec", {}).get("strategy", {}):
        # Left to its defaults it has no manager either, and would make the strategy Recreate invalid.
        gained = {"f:spec": {"f:strategy": {"f:rollingUpdate": {".": {}, "f:maxSurge": {}, "f:maxUnavailable": {}}}}}
    for entry in metadata.get("managedFields") or ():
        if entry.get("subresource") or not (is_moved(entry) or _applies_as(entry, manager)):
            staying.append(entry)
            continue
        moving = entry["fieldsV1"] if _applies_as(entry, manager) else without(entry["fieldsV1"], left)
        gained = union(gained, moving)
        if not _applies_as(entry, manager) and (rest := within(entry["fieldsV1"], left)):
            staying.append(entry | {"fieldsV1": rest})
    if not gained:
        return None
    applied = {"manager": manager, "operation": "Apply", "apiVersion": item["apiVersion"], "fieldsType": "FieldsV1"}
    return {"managedFields": [*staying, applied | {"fieldsV1": gained}]}


def _handed_to_flux(item: Object, metadata: Object, transformed: Transformed | None) -> Object | None:
    applied = {entry["manager"]: entry for entry in _entries(metadata) if entry["operation"] == "Apply"}
    if not (ours := applied.get(FIELD_MANAGER)):
        return None
    held = ours["fieldsV1"]
    added = minus(present_in(held, transformed.after), present_in(held, transformed.before)) if transformed else {}
    going = minus(_without_marks(held), added)
    if not going:
        return None
    fluxs = applied.get(_CONTROLLER) or ours | {"manager": _CONTROLLER, "fieldsV1": {}}
    others = [entry for entry in metadata["managedFields"] if entry not in (ours, fluxs)]
    changed = (ours | {"fieldsV1": minus(held, going)}, fluxs | {"fieldsV1": union(fluxs["fieldsV1"], going)})
    return {"managedFields": [*others, *(entry for entry in changed if entry["fieldsV1"])]}


def _without_marks(fields: Fields) -> Fields:
    keys = fields.get("f:metadata", {}).get("f:annotations", {})
    return minus(
        fields, {"f:metadata": {"f:annotations": {key: {} for key in keys if key.startswith(_OUR_ANNOTATIONS)}}}
    )
