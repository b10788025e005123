"""What must be true of the cluster before Flux Operator acts on our FluxInstance. It takes over and prunes unasked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from flux_components.adoption import field_managers, helm_records, old_install, takeover
from flux_components.adoption.old_install import OldInstall
from flux_components.errors import OwnershipError
from flux_components.flux_operator.instance_removal import is_exempt, part_of, tenant_of
from flux_components.model.crds import storage_version
from flux_components.model.instance import DroppedSyncs, HandEdits, PrepareChecks, PrepareWork
from flux_components.model.marks import PAUSED
from flux_components.model.objects import (
    COMPONENT_LABEL,
    CRD,
    PRUNE,
    Object,
    Ref,
    annotations,
    labels_of,
    listing,
    namespace_ref,
)
from flux_components.upgrade import compatibility
from flux_components.upgrade.compatibility import Installed
from flux_components.upgrade.migration import Move, Versions


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    ref: Ref
    """Our instance's."""
    instance: Object | None = None
    instances: Collection[Ref] = ()
    applied: Mapping[Ref, Object] = field(default_factory=dict)
    """What the operator has applied for the instance."""
    present: Mapping[Ref, Object] = field(default_factory=dict)
    """What exists of all that it is going to apply."""
    objects_of_dropped: Mapping[Ref, Collection[Ref]] = field(default_factory=dict)
    """The objects of each of `dropped_crds`."""
    old: OldInstall = field(default_factory=lambda: OldInstall(contested={}))
    """Of the `foreign` objects. The next two are read only if there are any."""
    prunable: Collection[Ref] = ()
    """What the root would delete if its path were empty."""
    running: Collection[Object] = ()
    """Flux's Deployments in the namespace."""
    installed: Installed | None = None
    """Only when the version changes."""
    moves: Collection[Move] = ()

    @property
    def unapplied(self) -> dict[Ref, Object]:
        return {ref: item for ref, item in self.present.items() if ref not in self.applied}

    def foreign(self, checks: PrepareChecks) -> dict[Ref, Object]:
        return {ref: item for ref, item in self.unapplied.items() if not checks.scope.may_resume(item)}


@dataclass(frozen=True)
class Plan:
    work: PrepareWork | None
    report: str | None


def refuse_takeover(checks: PrepareChecks, snapshot: Snapshot) -> None:
    for other in snapshot.instances:
        if other != snapshot.ref:
            raise OwnershipError(
                f"{other} already exists, and a cluster can have only one.\n"
                f'Delete it if no operator runs it. Otherwise install the operator in "{other.namespace}", '
                "and pass adopt=True."
            )
    takeover.refuse_takeover(snapshot.unapplied, checks.scope, adopt=checks.adopt)


def plan_instance(checks: PrepareChecks, snapshot: Snapshot) -> Plan:
    """Raises FluxError for a change that must not be made."""
    live, foreign = snapshot.instance, snapshot.foreign(checks)
    is_adopted = live is not None and not checks.scope.may_resume(live)
    stays_theirs = live and tenant_of(live) and not checks.sync and not is_adopted
    syncs = [ref for ref in snapshot.applied if ref.kind == "Kustomization" and ref != checks.root and not stays_theirs]
    if foreign:
        _refuse_unsafe_adoption(checks, snapshot)
    if live and checks.sync:
        _refuse_replacing_sync(live, checks.sync.name, adopt=checks.adopt)
    _refuse_deletions(checks, snapshot, syncs)
    if installed := snapshot.installed:
        if checks.newest:
            compatibility.refuse_unsafe_change(installed, checks.newest, storage_versions(installed))
        if foreign and checks.oldest:
            compatibility.refuse_reaching_back(installed, checks.oldest)

    # With a source, the program says what the instance is, and edits by hand are drift.
    has_edits = live and not checks.sync and field_managers.hand_edits(live["metadata"], adopting=is_adopted)
    owner = None if is_adopted else checks.scope
    work = PrepareWork(
        dropped=DroppedSyncs(kustomizations=tuple(syncs), scope=owner) if syncs else None,
        keep_hand_edits=HandEdits(adopting=is_adopted) if has_edits else None,
        migrate=tuple(move.crd["metadata"]["name"] for move in snapshot.moves) or None,
        enable=True if live and PAUSED in annotations(live) else None,
    )
    sections: dict[str, Collection[object]] = {
        "The operator takes these over in place, and drops every setting that this program lacks": foreign,
        "The operator deletes this sync, and its workloads stay": syncs,
        "To migrate": snapshot.moves,
    }
    report = "\n".join(f"{head}:\n{listing([*map(str, items)], 40)}" for head, items in sections.items() if items)
    return Plan(None if work == PrepareWork() else work, report or None)


def comes_with(crd: Object, components: Collection[str]) -> bool:
    groups = tuple(
        ".source.extensions.fluxcd.io" if name == "source-watcher" else f".{name.partition('-')[0]}.toolkit.fluxcd.io"
        for name in components
    )
    # The two image controllers share a group.
    return bool(crd["metadata"]["name"].endswith(groups)) and labels_of(crd).get(COMPONENT_LABEL) in (None, *components)


def dropped_crds(applied: Mapping[Ref, Object], components: Collection[str]) -> list[Ref]:
    """The operator deletes those of a controller that leaves."""
    crds = {ref: item for ref, item in applied.items() if ref.kind == CRD and not is_exempt(item)}
    return [ref for ref, item in crds.items() if labels_of(item).get(COMPONENT_LABEL) not in (None, *components)]


def storage_versions(installed: Installed) -> Versions:
    """The operator migrates only after it has applied, which is too late for a version that the release drops."""
    return {crd["metadata"]["name"]: [storage_version(crd)] for crd in installed.crds}


def _refuse_unsafe_adoption(checks: PrepareChecks, snapshot: Snapshot) -> None:
    if releases := helm_records.releases_of(snapshot.old.contested.values()):
        raise OwnershipError(
            f"adopt: Flux belongs to the Helm release {releases[0]}, and uninstalling that would still delete it.\n"
            "Adopt it with FluxInstall first, which takes it out of the release, then move that to the operator."
        )
    root = old_install.self_managing_root(snapshot.old)
    if root and root != checks.root:
        raise OwnershipError(
            f"adopt: {root} applies Flux and itself, and would prune every workload once its files leave the "
            f'source.\nPass its source and path, with sync_name="{root.name}", so that the operator takes it over.'
        )
    old_install.refuse_rival(snapshot.old)
    if root and checks.borrows_namespace and (namespace := namespace_ref(root.namespace)) in snapshot.prunable:
        raise OwnershipError(
            f"adopt: {root} would prune the Existing {namespace} once Flux's files leave the source.\n"
            f"Run `kubectl annotate namespace {namespace.name} {PRUNE}=disabled --field-manager=platform`, or let "
            "FluxOperator own it, with adopt=True."
        )
    if extra := {labels_of(item).get(COMPONENT_LABEL, "") for item in snapshot.running} - {*checks.components, ""}:
        raise OwnershipError(
            f"adopt: this Flux also runs {', '.join(sorted(extra))}, which the operator would not take over. "
            "Nothing would upgrade or remove it, unless a root prunes it, with its CRDs and their objects.\n"
            "Add it to Controllers(components_extra=...), or remove it."
        )


def _refuse_replacing_sync(instance: Object, wanted: str | None, *, adopt: bool) -> None:
    if not adopt and (tenant := tenant_of(instance)):
        raise OwnershipError(
            f'source: "{tenant}" has set spec.sync of {Ref.of(instance)}, and this would replace it.\n'
            "Leave source out and use a FluxSync, have that sync removed first, or pass adopt=True."
        )
    name = instance["spec"].get("sync", {}).get("name")
    if name and wanted and name != wanted:
        raise OwnershipError(
            f'sync_name: the operator cannot change it from "{name}" to "{wanted}" directly.\n'
            f'Run `pulumi up` without sync_name, then with "{wanted}". The workloads stay throughout.'
        )


def _refuse_deletions(checks: PrepareChecks, snapshot: Snapshot, syncs: Collection[Ref]) -> None:
    for crd, objects in snapshot.objects_of_dropped.items():
        if objects:
            component = labels_of(snapshot.applied[crd])[COMPONENT_LABEL]
            raise OwnershipError(
                f"controllers: without {component} the operator deletes the CRD {crd.name}, and with it:\n"
                f"{listing([*map(str, objects)], most=8)}\n"
                f"Keep {component} among the components, or delete these first, while it still runs."
            )
    unlisted = [ref for ref in snapshot.applied if ref.kind in (CRD, "Deployment") and ref not in snapshot.present]
    for ref in (*unlisted, *syncs):
        if (part := part_of(ref)) in checks.protected:
            raise OwnershipError(
                f'protect: this change has the operator delete {ref}.\nTake "{part}" out of protect if you mean that.'
            )
