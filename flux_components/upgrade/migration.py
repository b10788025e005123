"""Which objects must move off the API versions that a new CRD drops, as with `flux migrate`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from flux_components.model import field_sets
from flux_components.model.crds import kind_of, storage_version, stored_fields, version_names
from flux_components.model.objects import Object, Ref, inventory_of, listing

Versions = Mapping[str, Collection[str]]
"""The API versions that each CRD is going to have, by its name."""


@dataclass(frozen=True)
class Move:
    """What one CRD needs. `stored` are the versions in which objects may lie, other than the storage version."""

    crd: Object
    stored: list[str]
    objects: list[Object]

    def __str__(self) -> str:
        number = len(self.objects)
        return f"{number} {kind_of(self.crd)} object{'' if number == 1 else 's'} to {storage_version(self.crd)}"


def dropped_versions(crd: Object, wanted: Versions) -> list[str]:
    return [name for name in version_names(crd) if name not in wanted[crd["metadata"]["name"]]]


def plan_move(crd: Object, objects: Iterable[Object]) -> Move | None:
    """For a CRD that loses a version."""
    stored = [name for name in crd["status"]["storedVersions"] if name != storage_version(crd)]
    # No object tells in which version it is stored.
    moving = [item for item in objects if stored or has_older_managers(item)]
    return Move(crd, stored, moving) if stored or moving else None


def outdated_manifests(
    crds: Iterable[Object], kustomizations: Iterable[Object], version: str, wanted: Versions
) -> str | None:
    """A warning of objects that are applied in a version that is dropped. Only their source can put that right."""
    dropped = {
        (f"{crd['spec']['group']}/{name}", kind_of(crd)) for crd in crds for name in dropped_versions(crd, wanted)
    }
    outdated = sorted(
        f"{ref} as {ref.api_version}, by {Ref.of(kustomization)}"
        for kustomization in kustomizations
        if not kustomization.get("spec", {}).get("kubeConfig")
        for ref in inventory_of(kustomization)
        if (ref.api_version, ref.kind) in dropped
    )
    if not outdated:
        return None
    return (
        f"version: Flux applies these in API versions that {version} does not have, and will fail to:\n"
        f"{listing(outdated, most=8)}\nRun `flux migrate -f .` on their manifests, and commit the result."
    )


def dropped_fields(crd: Object, wanted: Mapping[str, Collection[str]]) -> Object:
    """The fields of `spec` that it stores now and is not going to, each with its default."""
    kept = wanted.get(crd["metadata"]["name"])
    return {name: field.get("default") for name, field in stored_fields(crd).items() if kept and name not in kept}


def lost_settings(objects: Iterable[tuple[Object, Object]], version: str) -> str | None:
    """A warning of the objects that set one of their `dropped_fields`."""
    lost = sorted(
        f"{Ref.of(item)}: spec.{name}"
        for item, dropped in objects
        for name, default in dropped.items()
        if item.get("spec", {}).get(name, default) != default
    )
    if not lost:
        return None
    return (
        f"version: Flux {version} no longer has these fields, and drops them:\n{listing(lost, most=8)}\n"
        "Its release notes say what takes their place. Change these objects first, where they are declared."
    )


def has_older_managers(item: Object) -> bool:
    """Every server-side apply fails on an object that has a manager in a version which is gone."""
    return any(entry["apiVersion"] != item["apiVersion"] for entry in item["metadata"].get("managedFields") or ())


def managers_in(api_version: str, metadata: Object) -> list[Object]:
    """A manager that has written in two versions has two entries, of which the API server would keep only one."""
    entries: dict[tuple[str, ...], Object] = {}
    for entry in metadata.get("managedFields") or ():
        key = tuple(entry.get(field, "") for field in ("manager", "operation", "subresource"))
        fields = field_sets.union(entries.get(key, {}).get("fieldsV1", {}), entry.get("fieldsV1", {}))
        entries[key] = entry | {"apiVersion": api_version, "fieldsV1": fields}
    return list(entries.values())
