"""Who may set the operator's objects and the FluxInstance: the program, or Git."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.errors import OwnershipError
from flux_components.flux_operator.differences import differences, unmatched_edits
from flux_components.model.field_sets import Fields, within
from flux_components.model.marks import CLAIM, GUARDED, is_managed_by_git
from flux_components.model.objects import (
    CRD,
    PRUNE,
    Object,
    Ref,
    annotations,
    deliverer_of,
    inventory_of,
    labels_of,
    listing,
)
from flux_components.model.operator_handover import APPLIER, SKIPPED, Settings, is_set_from_git
from flux_components.readiness.instance_readiness import installed_version

_POLICY = "kustomize.toolkit.fluxcd.io/ssa"
_STATE_MARKS: Fields = {"f:metadata": {"f:annotations": {f"f:{CLAIM}": {}, f"f:{GUARDED}": {}}}}


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    live: Mapping[Ref, Object] = field(default_factory=dict)
    """What exists of the program's objects. Of a CRD, the metadata is enough."""
    deliverers: Mapping[Ref, Object] = field(default_factory=dict)
    """What their labels name as applying them, as far as those exist."""

    def holder(self, item: Object) -> Ref | None:
        """What goes on applying the object from Git."""
        if not (named := deliverer_of(item)) or not (deliverer := self.deliverers.get(named)):
            return None
        if named.kind == "Kustomization" and (labels_of(item) | annotations(item)).get(SKIPPED) == "disabled":
            return None
        # Until an apply has succeeded, and for a HelmRelease before Flux 2.8, there is no inventory to ask.
        has_inventory = "inventory" in deliverer.get("status", {})
        return named if not has_inventory or Ref.of(item) in inventory_of(deliverer) else None


def is_of_sync(ref: Ref) -> bool:
    """The operator applies these for the instance."""
    return ref.is_flux_kind and ref.kind != "FluxInstance"


def running_version(item: Object) -> str | None:
    """Of the operator's Deployment, or of the Flux of an instance."""
    if item["kind"] == "FluxInstance":
        return installed_version(item) or None
    containers = item["spec"]["template"]["spec"]["containers"]
    image = next((one for one in containers if one["name"] == "manager"), containers[0])["image"]
    return str(image).partition("@")[0].rpartition("/")[2].partition(":")[2].removeprefix("v") or None


def refuse_rival(ours: Mapping[Ref, Any], snapshot: Snapshot) -> None:
    """For the default mode. Git may set fields that the program does not, as a tenant does with `spec.sync`."""
    for ref in sorted(ours, key=lambda ref: ref.kind != "Deployment"):
        item = snapshot.live.get(ref)
        if not item or is_of_sync(ref) or not (holder := snapshot.holder(item)):
            continue
        if holder.kind != "Kustomization" or _applied_by_flux(item, _settable(ours[ref])):
            kept = "" if is_managed_by_git(item) else _how_to_keep(holder)
            raise _rivalry(holder, ref, f"{kept}take it out of the source, and wait until Flux has applied that")


def refuse_coming_rival(ours: Mapping[Ref, Any], copy: Object) -> None:
    """For the default mode. `copy` is the FluxInstance that Flux would apply after this run."""
    ref, holder = Ref.of(copy), deliverer_of(copy)
    is_applied = annotations(copy).get(_POLICY, "").lower() != "ifnotpresent"
    if holder and is_applied and within(_settable(copy), _settable({"spec": ours[ref]["spec"]})):
        raise _rivalry(holder, ref, "take it out of the source first")


def with_release_of(copy: Object, seed: Object) -> Object:
    """The seed, with Git's release and controllers. Git's other objects may need their CRDs before Flux applies any.

    The rest waits for Flux, since it may need what only Git brings, such as a Secret.
    """
    theirs = copy.get("spec") or {}
    if not isinstance(version := (theirs.get("distribution") or {}).get("version"), str):
        return seed
    spec = {key: value for key, value in seed["spec"].items() if key != "components"}
    spec["distribution"] = spec["distribution"] | {"version": version}
    return seed | {"spec": spec | {key: theirs[key] for key in ("components",) if key in theirs}}


def plan_taking_back(ours: Settings, snapshot: Snapshot) -> tuple[tuple[Ref, ...], str | None]:
    """For the default mode: the objects that were Git's, and a notice of what the program then changes."""
    seeded = {ref: item for ref, item in snapshot.live.items() if is_managed_by_git(item)}
    if not any(map(is_set_from_git, seeded.values())):
        return tuple(seeded), None
    if (running := _other_version(ours.version, seeded)) is not None:
        raise OwnershipError(
            f"version: Git has set {running}, and the program would change that to {ours.version} on taking it back.\n"
            f'Pass version="{running}" first, or keep managed_by="git".'
        )
    head = "The program takes this back from Git, drops every setting that it lacks, and changes"
    return tuple(seeded), f"{head}:\n{listing(_differing(ours, snapshot) or ['nothing else'])}"


def refuse_edits(old: Settings, new: Settings, snapshot: Snapshot) -> None:
    """For `managed_by="git"`. An edit of what Git has set would have no effect, unless it only follows Git."""
    held = {ref: item for ref, item in snapshot.live.items() if not is_of_sync(ref) and is_set_from_git(item)}
    is_upgrade = old.version != new.version
    if is_upgrade and (running := _other_version(new.version, held)) is not None:
        raise OwnershipError(
            f'version: with managed_by="git", Git decides the release, and has set {running}.\n'
            f'Change it there. Here, keep "{old.version}" or pass "{running}".'
        )

    def edits(ref: Ref) -> Iterator[str]:
        before, after = old.objects.get(ref), new.objects.get(ref)
        if ref.kind == CRD and not is_upgrade and before and after and before["spec"] != after["spec"]:
            yield "spec"
        found = unmatched_edits(before, after, snapshot.live.get(ref))
        yield from (name for name in found if name != "spec.distribution.version")

    has_sync = any(ref.kind == "FluxInstance" for ref in held)
    refs = [ref for ref in {**old.objects, **new.objects} if ref in held or (has_sync and is_of_sync(ref))]
    if lines := [f"{ref}: {', '.join(names)}" for ref in refs if (names := _brief([*edits(ref)]))]:
        raise OwnershipError(
            f'managed_by: is "git", so this edit would have no effect. Git has set these otherwise:\n{listing(lines)}\n'
            "Make the change in Git, and undo it here, or repeat it once Flux has applied it. To let the program "
            'decide again, take the manifests out of Git and pass managed_by="pulumi".'
        )


def refuse_handing_over_part(ours: Settings, snapshot: Snapshot) -> None:
    """A missing object would be seeded, and then deleted as a child that has left the program."""
    for ref in ours.objects:
        if ref not in snapshot.live and ref.kind != CRD and not is_of_sync(ref):
            raise OwnershipError(
                f"managed_by: {ref} does not exist, and so cannot be handed over.\n"
                'Run `pulumi up --refresh` with managed_by="pulumi" first.'
            )


def handover_notice(ours: Settings, snapshot: Snapshot, copy: Object | None) -> str | None:
    """For the run that hands over what Git holds already."""
    if copy and Ref.of(copy) not in snapshot.live:
        names = differences(ours.objects[Ref.of(copy)], copy | {"spec": copy.get("spec") or {}})
        return (
            f"Git holds {Ref.of(copy)}, and decides. It differs from the program in {', '.join(names)}."
            if names
            else None
        )
    if not any(is_set_from_git(item) for ref, item in snapshot.live.items() if not is_of_sync(ref)):
        return None
    head = "From now on Git decides, and Flux drops every setting that Git lacks"
    lines = _differing(ours, snapshot)
    return f"{head}. These differ from the program's already:\n{listing(lines)}" if lines else f"{head}."


def refuse_marks_in_git(snapshot: Snapshot) -> None:
    """They would name this state in every other cluster, and in this one once it is rebuilt."""
    for ref, item in snapshot.live.items():
        if (holder := snapshot.holder(item)) and _applied_by_flux(item, _STATE_MARKS):
            raise OwnershipError(
                f"{holder} applies {ref} with annotations that were copied from the cluster.\n"
                'Take every "flux-components/" annotation out of the source, and wait until Flux has applied that.'
            )


def _rivalry(holder: Ref, ref: Ref, way_back: str) -> OwnershipError:
    return OwnershipError(
        f"managed_by: {holder} applies {ref} from its source, so it and this program would overwrite each other.\n"
        f'To let Git decide, pass managed_by="git". To let the program decide, {way_back}.'
    )


def _other_version(version: str, objects: Mapping[Ref, Object]) -> str | None:
    """What is set in the cluster, unless that is this version or this version runs."""
    for ref, item in objects.items():
        if ref.kind == "FluxInstance":
            stated = str(item["spec"]["distribution"]["version"])
            return None if version in (stated.removeprefix("v"), running_version(item)) else stated
        if ref.kind == "Deployment" and (running := running_version(item)) not in (None, version):
            return running
    return None


def _differing(ours: Settings, snapshot: Snapshot) -> list[str]:
    found = {ref: _brief(differences(item, snapshot.live.get(ref))) for ref, item in ours.objects.items()}
    return [f"{ref}: {', '.join(names)}" for ref, names in found.items() if names]


def _brief(names: list[str]) -> list[str]:
    """An object that comes or goes differs in its kind, and in all the rest."""
    return ["all of it"] if "kind" in names else names


def _settable(value: Any) -> Fields:
    """The branches that applying the manifest sets."""

    def branches(inner: Any) -> Fields:
        return {f"f:{key}": branches(item) for key, item in inner.items()} if isinstance(inner, Mapping) else {}

    return branches({key: item for key, item in value.items() if key not in ("apiVersion", "kind")})


def _applied_by_flux(item: Object, branches: Fields) -> bool:
    entries = item["metadata"].get("managedFields") or ()
    return any(within(entry["fieldsV1"], branches) for entry in entries if entry.get("manager") == APPLIER)


def _how_to_keep(holder: Ref) -> str:
    kept = {"Kustomization": f"{PRUNE}: disabled", "HelmRelease": "helm.sh/resource-policy: keep"}
    annotation = kept.get(holder.kind, f"{holder.group}/prune: disabled")
    return f"first have Flux apply it with the annotation {annotation}, or pruning it removes Flux. Then "
