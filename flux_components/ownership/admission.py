"""May this `up` go on? Every refusal that a claim makes once its names are settled, as pure functions.

To add one, add what it looks at to `Snapshot` and to `admission_run.py`, and call it from `admit`.
"""

import fnmatch
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from flux_components.adoption import field_managers, old_install, takeover
from flux_components.adoption.old_install import OldInstall
from flux_components.errors import OwnershipError
from flux_components.model.claim import Need
from flux_components.model.marks import is_released
from flux_components.model.objects import CRD, Object, Ref, deliverer_of, is_terminating, namespace_ref
from flux_components.model.stored import Unknown
from flux_components.ownership.wanted import Wanted


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    live: Mapping[Ref, Object] = field(default_factory=dict)
    """The metadata of what is wanted or dropped, as far as it exists and is not being deleted."""
    needed: Mapping[Ref, Object] = field(default_factory=dict)
    """What is `Existing`, whole."""
    unserved: Collection[Ref] = ()
    """Wanted objects whose kinds the cluster lacks. Only for a sync without an installer."""
    controllers: Collection[Ref] = ()
    """Flux's Deployments in all namespaces. Only when `may_be_second`, as is the next."""
    operators: Collection[Ref] = ()
    old: OldInstall = field(default_factory=lambda: OldInstall(contested={}))
    """Whatever has made what is `contested`."""


@dataclass(frozen=True, kw_only=True)
class Admission:
    notices: tuple[str, ...] = ()
    leftovers: Mapping[Ref, str] = field(default_factory=dict)
    """What an adopted install has beyond our objects, with the part that each goes with."""
    unlisted: list[Ref] | None = None
    """What a root that is being adopted would prune once our files no longer list it."""
    take_back: tuple[Ref, ...] = ()
    """Our objects that were handed over to the flux CLI."""
    mark_anew: tuple[Ref, ...] = ()
    """Those that a destroy has released before it was stopped."""
    handed_over: bool = False
    """Whether the program must read the namespace under its former child's name, so that Pulumi lets it go."""


def admit(wanted: Wanted, cluster: Snapshot | None) -> Admission:
    """`cluster` is None in a preview that has none to look at. Raises OwnershipError."""
    notices = [*_secrets_at_risk(wanted, cluster), *(_unmet_needs(wanted, cluster) if cluster else ())]
    _refuse_owning_resources(wanted)
    # In a preview, the same program may be about to put these right.
    if notices and not wanted.request.checks.preview:
        raise OwnershipError(notices[0])
    handed_over = _hands_namespace_over(wanted, cluster)
    if cluster is None:
        return Admission(notices=tuple(notices), handed_over=handed_over)

    present = {ref: cluster.live[ref] for ref in wanted.objects if ref in cluster.live}
    foreign = {ref for ref, item in present.items() if not wanted.owner.may_resume(item)}
    takeover.refuse_takeover(present, wanted.owner, adopt=wanted.request.checks.adopt)
    takeover.refuse_second_flux(cluster.controllers, wanted.namespace)
    _refuse_second_operator(cluster.operators, wanted.namespace)
    _refuse_deleting_others(wanted, cluster.live)
    if not wanted.request.is_operator and not wanted.request.instance:
        old_install.refuse_operator(cluster.old)
    old_install.refuse_rival(_with_rivals_only(wanted, cluster.old))
    # Here, and not only in the step that adopts, since a bootstrap publishes in between.
    immutable = {ref: value for ref, value in wanted.immutable.items() if ref in foreign}
    old_install.refuse_replacement(cluster.old, immutable, wanted.objects)

    leftovers = old_install.leftovers(cluster.old, wanted.objects)
    ours = {ref: item for ref, item in present.items() if ref not in foreign}
    has_stored_id = wanted.last and wanted.last.scope.claim_id
    adopts_root = adopts_install(wanted) and wanted.root in foreign
    return Admission(
        notices=tuple(notices),
        leftovers={ref: "crds" if ref.kind == CRD else "controllers" for ref in leftovers},
        unlisted=old_install.prunable_by(cluster.old, wanted.objects) if adopts_root else None,
        take_back=tuple(ref for ref, item in ours.items() if field_managers.is_held_by_another_installer(item)),
        # A child that is still in the state is not applied again. Only an id that is stored may go into the cluster.
        mark_anew=tuple(ref for ref, item in ours.items() if is_released(item) and has_stored_id),
        handed_over=handed_over,
    )


def contested(wanted: Wanted, live: Mapping[Ref, Object]) -> list[Object]:
    """What another tool may still apply. Controllers that were handed over may since have been bootstrapped anew."""
    return [
        item
        for ref in wanted.objects
        if (item := live.get(ref))
        if not wanted.owner.may_resume(item) or (ref.kind == "Deployment" and not wanted.last)
        # A Flux that lists its namespace may go on doing so: the operator's is marked against pruning.
        if not (wanted.request.is_operator and ref.kind == "Namespace")
    ]


def adopts_install(wanted: Wanted) -> bool:
    return wanted.request.checks.adopt and wanted.is_namespace_known and not wanted.request.is_operator


def may_be_second(wanted: Wanted, live: Mapping[Ref, Object]) -> bool:
    """CRDs that are resumed or adopted may still serve controllers elsewhere."""
    return not wanted.last and wanted.is_namespace_known and any(ref.kind == CRD for ref in live)


def is_established(wanted: Wanted, live: Mapping[Ref, Object]) -> bool:
    """Whether the cluster shows any other first `up` that this component is there. Its namespace may differ."""
    return any(wanted.owner.owns(item) for ref, item in live.items() if ref.kind != "Namespace")


def needs_to_check(wanted: Wanted) -> dict[Need, Ref]:
    checks = wanted.request.checks
    needs = [need for need in checks.needs if not (checks.preview and need.is_resource)]
    needs += [] if checks.preview else checks.needs_of_syncs
    return {need: ref for need in needs if wanted.is_namespace_known and (ref := wanted.ref_of(need))}


def _with_rivals_only(wanted: Wanted, old: OldInstall) -> OldInstall:
    """A Kustomization is meant to apply an operator, or an instance, that Git manages."""
    if not wanted.request.managed_by_git or wanted.root:
        return old
    held = {ref for ref, part in wanted.objects.items() if part in ("crds", "controllers", "instance")}
    rivalled = {
        ref: item
        for ref, item in old.contested.items()
        if ref not in held or ((named := deliverer_of(item)) and named.kind != "Kustomization")
    }
    return replace(old, contested=rivalled)


def _secrets_at_risk(wanted: Wanted, cluster: Snapshot | None) -> Iterator[str]:
    """Pulumi deletes a child that leaves the program, also when it becomes `Existing`."""

    def would_be_deleted(ref: Ref) -> bool:
        if cluster is None:
            return bool(wanted.last and ref in wanted.last.objects and "secrets" not in wanted.last.retained)
        return ref in cluster.live and wanted.owner.may_delete(cluster.live[ref])

    at_risk = [ref for ref, part in wanted.dropped.items() if part == "secrets" and would_be_deleted(ref)]
    for need in (need for need in wanted.request.checks.needs if need.kind == "Secret"):
        if (ref := wanted.ref_of(need)) is None and at_risk:
            yield (
                f"{need.argument}: the Existing Secret's name is not known. It must not be that of {at_risk[0]}, "
                "which this change deletes."
            )
        elif ref in wanted.objects:
            raise OwnershipError(f"{need.argument}: this component makes {ref} itself. Use another name.")
        elif ref and ref in at_risk:
            raise OwnershipError(
                f"{need.argument}: {ref} is this component's, and this change would delete it.\n"
                'Hand it over in two steps: put the old value back, add retain=["secrets"] and run `pulumi up`. '
                f'Then pass Existing("{ref.name}") and take retain out again.'
            )


def _refuse_owning_resources(wanted: Wanted) -> None:
    for ref in wanted.objects:
        if wanted.last and wanted.last.borrowed.get(ref) == "resource":
            raise OwnershipError(
                f"{ref} is another resource of this program, and Pulumi deletes it when that resource goes.\n"
                f'First run `pulumi up` with retain_on_delete=True on that resource and Existing("{ref.name}") '
                "here. Then remove the resource, and pass adopt=True."
            )


def _unmet_needs(wanted: Wanted, cluster: Snapshot) -> Iterator[str]:
    """Only the names of a Secret's keys are used."""
    for need, ref in needs_to_check(wanted).items():
        if (found := cluster.needed.get(ref)) is None or is_terminating(found):
            yield (
                f"{need.argument}: the Existing {ref} {'is being deleted' if found else 'does not exist'}. "
                "Create it first. If this program makes it, pass its resource to Existing(...)."
            )
            continue
        key_sets = () if isinstance(need.key_sets, Unknown) else need.key_sets
        keys = [key for key, value in (found.get("data") or {}).items() if value]
        if key_sets and not any(all(fnmatch.filter(keys, key) for key in key_set) for key_set in key_sets):
            either = ", or ".join(" and ".join(key_set) for key_set in key_sets)
            has = ", ".join(keys) or "none"
            yield f"{need.argument}: the Existing {ref} lacks a key. It needs {either}. It has: {has}."
    for ref in [*cluster.unserved][:1]:
        yield (
            f"The cluster does not serve {ref.kind} in {ref.api_version}. Install Flux 2.6 or newer first, "
            "or pass the installer as install=."
        )


def _refuse_second_operator(operators: Collection[Ref], namespace: str) -> None:
    for other in (ref.namespace for ref in operators if ref.namespace != namespace):
        raise OwnershipError(
            f'namespace: Flux Operator already runs in "{other}", and a cluster can have only one.\n'
            f'Pass namespace="{other}" or Existing("{other}"), or remove that one first.'
        )


def _refuse_deleting_others(wanted: Wanted, live: Mapping[Ref, Object]) -> None:
    """Pulumi deletes by name a child that left the program, whoever has taken it over since."""
    for ref, part in wanted.last.objects.items() if wanted.last else ():
        is_deleted = wanted.last and part not in ("namespace", "crds", *wanted.last.retained)
        if is_deleted and ref in wanted.dropped and ref in live and not wanted.owner.may_resume(live[ref]):
            raise OwnershipError(
                f"This change would delete {ref}, which now belongs to someone else.\n"
                "Remove it from the stack's state with `pulumi state delete`, or undo the change."
            )


def _hands_namespace_over(wanted: Wanted, cluster: Snapshot | None) -> bool:
    ref, last = namespace_ref(wanted.namespace), wanted.last
    was_ours = last is not None and (ref in last.objects or last.handed_over)
    return was_ours and ref not in wanted.objects and (cluster is None or ref in cluster.live or ref in cluster.needed)
