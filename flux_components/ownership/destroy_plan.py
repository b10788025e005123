"""What a destroy deletes, keeps and releases, or why it must not begin."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from flux_components.errors import OwnershipError
from flux_components.flux_operator.instance_removal import InstanceRemoval, plan_instance_removal
from flux_components.model.claim import ClaimRecord, Scope
from flux_components.model.marks import (
    GUARDED,
    INSTALLER,
    OWNER,
    Owner,
    has_guards_mark,
    is_retained,
    owner_of,
    stack_of,
    with_implied_marks,
)
from flux_components.model.objects import CRD, Object, Ref, annotations, is_terminating, labels_of, listing, managers_of
from flux_components.ownership.deliveries import prunes_when_deleted
from flux_components.ownership.strangers import Contents, Fate, Judge
from flux_components.run.declarations import InUse
from flux_components.run.run import FORCE_VARIABLE

KEEP_VARIABLE = "FLUX_COMPONENTS_KEEP"
_PARTS = {"Namespace": "namespace", CRD: "crds"}


@dataclass(frozen=True, kw_only=True)
class Switches:
    """What the user has asked of this one run."""

    force: bool = False
    keep: frozenset[str] = frozenset()
    """The parts that are to stay: the namespace, or that and the CRDs."""

    def forces(self, scope: Scope) -> bool:
        return self.force or scope.force


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    live: Mapping[Ref, Object] = field(default_factory=dict)
    """The metadata of the objects that the record and its scopes name, with their implied marks."""
    root: Object | None = None
    of_syncs: Collection[Object] = ()
    """For an installer that sweeps: the objects in its namespace of the kinds that a sync has."""
    operators_own: Collection[Object] = ()
    instance: Object | None = None
    applied: Mapping[Ref, Object] = field(default_factory=dict)
    """What the operator has applied for the instance."""
    contents: Contents = field(default_factory=Contents)
    in_use: InUse = field(default_factory=InUse)


@dataclass(frozen=True, kw_only=True)
class Keeping:
    """The parts that stay although they are not retained, and the objects that they stay for."""

    parts: frozenset[str] = frozenset()
    crds_for: tuple[Ref, ...] = ()
    namespace_for: tuple[Ref, ...] = ()
    """Pruning may yet take these away, and then the namespace goes."""


@dataclass(frozen=True, kw_only=True)
class DestroyPlan:
    delete: tuple[Object, ...]
    prune: frozenset[Ref]
    """The Kustomizations among them that take their deliveries along. Those that no record names go by their policy."""
    orphan: frozenset[Ref]
    namespace: Object | None
    """It goes last, unless something of `keeping.namespace_for` is still there."""
    taken_along: tuple[Object, ...]
    """The deliveries in the namespace and of the CRDs, if CRDs go."""
    keeping: Keeping
    release: tuple[Ref, ...]
    instance: InstanceRemoval | None

    def prunes(self, kustomization: Object) -> bool:
        ref = Ref.of(kustomization)
        return ref in self.prune or (ref not in self.orphan and prunes_when_deleted(kustomization))


def scopes_of(scope: Scope, installer: Scope | None) -> list[Scope]:
    """A component's own, its installer's, and that one's operator's."""
    return [scope, *filter(None, (installer, installer and installer.installer_scope))]


def plan_destroy(record: ClaimRecord, snapshot: Snapshot, switches: Switches) -> DestroyPlan:
    """Raises OwnershipError if anything would be lost."""
    scope, listed = record.scope, {**record.former_objects, **record.objects}
    ours = {ref: item for ref, item in snapshot.live.items() if ref in listed and scope.owns(item)}
    # Once another stack has adopted our objects, the syncs that name our installer are that stack's.
    of_syncs = _swept(scope, snapshot) if ours else []
    ours = {ref: item for ref, item in ours.items() if ref not in snapshot.in_use}
    if not switches.force and any(has_guards_mark(item, scope) for item in ours.values()):
        raise _guard_was_skipped()

    doomed = {ref: item for ref, item in ours.items() if listed[ref] not in record.retained and not is_retained(item)}
    doomed |= {Ref.of(item): item for item in of_syncs if not is_retained(item)}
    if any(ref.kind == "Deployment" for ref in doomed):
        doomed |= {Ref.of(item): item for item in snapshot.operators_own}
    scopes = scopes_of(scope, record.installer_scope)
    keeping = check(scopes, record.pruning, snapshot, switches, lambda item: Ref.of(item) in doomed)

    doomed = {ref: item for ref, item in doomed.items() if _PARTS.get(ref.kind) not in keeping.parts}
    staying = [*(ref for ref in ours if ref not in doomed), *(Ref.of(item) for item in of_syncs if is_retained(item))]
    instance = _instance_removal([scope], snapshot, keeping.parts)
    operated = instance.delete if instance else {}
    delete = {ref: item for ref, item in (doomed | operated).items() if ref.kind not in ("Namespace", "FluxInstance")}
    return DestroyPlan(
        delete=tuple(delete.values()),
        prune=frozenset(record.pruning),
        orphan=frozenset({*record.objects, *operated} - {*record.pruning}),
        namespace=next((item for ref, item in doomed.items() if ref.kind == "Namespace"), None),
        taken_along=tuple(snapshot.contents.delivered_by(delete) if any(ref.kind == CRD for ref in delete) else ()),
        keeping=keeping,
        release=tuple(ref for ref in staying if ref not in record.borrowed),
        instance=instance,
    )


def check(
    scopes: list[Scope],
    pruning: Collection[Ref],
    snapshot: Snapshot,
    switches: Switches,
    is_listed: Callable[[Object], bool] | None = None,
) -> Keeping:
    """Refuses a destroy that would take a stranger's object along, and returns what the first scope has to keep.

    A sync is deleted before its installer, and an instance before its operator, so each makes those checks too.
    `is_listed` tells the first scope's own objects, where its claim's list is at hand.
    """
    instance = _instance_removal(scopes, snapshot, switches.keep)
    found = []
    for index, scope in enumerate(scopes):
        own = _Check(scope, snapshot, instance, pruning, is_listed if index == 0 else None, is_early=index > 0)
        found.append(Keeping(parts=switches.keep) if switches.forces(scope) else own.run(switches.keep))
    return found[0]


def holders(scopes: list[Scope], snapshot: Snapshot, switches: Switches) -> set[Ref]:
    """The namespace and the CRDs whose contents `check` needs."""
    instance = _instance_removal(scopes, snapshot, switches.keep)
    checked = (scope for scope in scopes if not switches.forces(scope))
    return {ref for scope in checked for ref in _holders(scope, snapshot, instance, switches.keep)}


@dataclass(frozen=True)
class _Check:
    """Of one scope. An early one passes over what Pulumi may yet delete, and so is always made again."""

    scope: Scope
    snapshot: Snapshot
    instance: InstanceRemoval | None
    pruning: Collection[Ref]
    is_listed: Callable[[Object], bool] | None
    is_early: bool

    def run(self, keep: frozenset[str]) -> Keeping:
        going = _holders(self.scope, self.snapshot, self.instance, keep)
        namespace = next((ref.name for ref in going if ref.kind == "Namespace"), None)
        crds = [ref.name for ref in going if ref.kind == CRD]
        # With the namespace kept, an owner in it stays, so the CRDs' objects are judged once more without it.
        whole, of_crds = self._fates(namespace, crds), self._fates(None, crds)
        crds_for = tuple(ref for ref, fate in of_crds.items() if fate == Fate.KEPT)
        namespace_for = tuple(ref for ref, fate in whole.items() if ref.namespace == namespace)
        unchecked = self.snapshot.contents.unchecked if namespace else ()
        strangers = [ref for ref, fate in whole.items() if fate == Fate.STRANGER]
        needs_crds = [ref for ref, fate in of_crds.items() if fate == Fate.STRANGER]
        if not strangers and namespace_for and not crds_for:
            strangers = needs_crds
        if strangers or unchecked:
            raise self._refusal(namespace, bool(crds), strangers, unchecked, "crds" if needs_crds else "namespace")
        if crds_for:
            return Keeping(parts=frozenset(_PARTS.values()), crds_for=crds_for)
        return Keeping(parts=keep, namespace_for=namespace_for)

    def _fates(self, namespace: str | None, crds: list[str]) -> dict[Ref, Fate]:
        contents = self.snapshot.contents
        at_risk = contents.within(namespace, crds)
        fates = Judge(contents, at_risk, self._is_deleted, self._prunes, [*crds, *self._instances_crds]).fates()
        answered = {*map(Ref.of, contents.within(None, self._instances_crds))}
        return {ref: fate for ref, fate in fates.items() if ref not in answered}

    @property
    def _instances_crds(self) -> list[str]:
        """For an operator: the instance's own check answers for their objects."""
        return [] if self.scope.instance else [ref.name for ref in self._operated if ref.kind == CRD]

    @property
    def _operated(self) -> Collection[Ref]:
        return self.instance.delete if self.instance else ()

    def _is_deleted(self, item: Object) -> bool:
        scope = self.scope
        if Ref.of(item) in self._operated or scope.may_delete(item):
            return True
        if self.is_listed:
            return self.is_listed(item)
        if labels_of(item).get("app.kubernetes.io/part-of") == "flux":
            item = with_implied_marks(item, self.snapshot.root)
        if scope.may_delete(item) or (scope.sweeps_syncs and _is_of_a_sync(item, scope) and not is_retained(item)):
            return True
        is_of_this_stack = stack_of(owner_of(item) or "") == stack_of(scope.name) and not is_retained(item)
        return self.is_early and (is_of_this_stack or _may_be_managed_by_pulumi(item))

    def _prunes(self, kustomization: Object) -> bool:
        ref = Ref.of(kustomization)
        if self.instance and ref in self._operated:
            return ref in self.instance.pruning
        if self.is_early or not self.scope.owns(kustomization) or str(ref) in self.scope.former_syncs:
            return prunes_when_deleted(kustomization)
        return ref in self.pruning

    def _refusal(
        self, namespace: str | None, has_crds: bool, strangers: list[Ref], unchecked: Collection[str], part: str
    ) -> OwnershipError:
        whose, holder = ("the operator's", "operator") if self.scope.is_operator else ("Flux's", "installer")
        what = " and ".join([f'the namespace "{namespace}"'] * bool(namespace) + [f"{whose} CRDs"] * has_crds)
        lines = [*map(str, strangers), *(f"whatever could not be listed: {cause}" for cause in unchecked)]
        return OwnershipError(
            f"Deleting {what} would also delete:\n{listing(lines)}\n"
            f"Nothing of this component was deleted. To keep these, run again with {KEEP_VARIABLE}={part}, or run "
            f'`pulumi up` with retain=["{part}"] on the {holder} first.\n'
            f"To delete them too, set {FORCE_VARIABLE}=1, or run `pulumi up` with force_destroy=True on the {holder}."
            + "\nIf only this component is to go, take it out of the program and run `pulumi up`."
            * self.is_early
        )


def _holders(scope: Scope, snapshot: Snapshot, instance: InstanceRemoval | None, keep: Collection[str]) -> list[Ref]:
    live = {ref: item for ref in scope.objects if (item := snapshot.live.get(ref)) and ref not in snapshot.in_use}
    going = [ref for ref, item in live.items() if scope.may_delete(item) and not is_terminating(item)]
    going += instance.delete if instance and scope.instance else ()
    return [ref for ref in going if ref.kind in _PARTS and _PARTS[ref.kind] not in keep]


def _instance_removal(scopes: list[Scope], snapshot: Snapshot, keep: Collection[str]) -> InstanceRemoval | None:
    scope = next((scope for scope in scopes if scope.instance), None)
    if scope is None or snapshot.instance is None:
        return None
    return plan_instance_removal(scope, snapshot.instance, snapshot.applied, snapshot.in_use, keep)


def _swept(scope: Scope, snapshot: Snapshot) -> list[Object]:
    """The objects of a protected installer's syncs, whose own claims are never called."""
    found = [item for item in snapshot.of_syncs if _is_of_a_sync(item, scope)]
    unchecked = {owner_of(item) for item in found if GUARDED in annotations(item)}
    return [item for item in found if owner_of(item) not in unchecked and Ref.of(item) not in snapshot.in_use]


def _is_of_a_sync(item: Object, installer: Owner) -> bool:
    return bool(owner_of(item)) and annotations(item).get(INSTALLER) in installer.owners


def _may_be_managed_by_pulumi(item: Object) -> bool:
    """An object with nothing but a name, such as a bare ServiceAccount, records no manager at all."""
    managers = managers_of(item)
    chosen = annotations(item).get("pulumi.com/patchFieldManager") if OWNER not in annotations(item) else None
    return not managers or any(manager.startswith("pulumi-") or manager == chosen for manager in managers)


def _guard_was_skipped() -> OwnershipError:
    return OwnershipError(
        "Part of this component was taken out of the stack's state, as by `pulumi state delete` or a partial destroy, "
        "and this run cannot tell which objects were meant to stay. Nothing was deleted.\n"
        "Run `pulumi up` with the component in the program, and with retain=[...] for the parts that must stay. "
        "Then destroy or remove it again."
    )
