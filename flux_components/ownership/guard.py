"""The last check before a destroy deletes anything, and the handing over of what it keeps.

Pulumi takes a child out of the state only together with the guard, and then does not call it. So the guard keeps a
mark on one object until it has made its check. A claim that still finds the mark knows that the state was edited.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from flux_components.adoption import field_managers
from flux_components.bootstrap.pause import resume_if_it_fetches
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.errors import FluxError
from flux_components.model.destroy import GuardChecks, GuardRecord, Marking
from flux_components.model.marks import GUARDED, owner_of
from flux_components.model.objects import CRD, Object, Ref
from flux_components.ownership import additions, destroy_plan, helm_removal, removal, snapshots
from flux_components.ownership.destroy import release
from flux_components.ownership.destroy_plan import guards_mark, has_guards_mark
from flux_components.ownership.early_check import check_installer
from flux_components.ownership.ledger import Ledger
from flux_components.run.run import Run

# A new annotation on one of these rolls no pod. Every component has one, and none can become Existing.
_QUIET_KINDS = (
    "FluxInstance",
    "ServiceAccount",
    "Kustomization",
    "HelmRelease",
    "Receiver",
    "ClusterRoleBinding",
    "Service",
)


class _Passed(dict[tuple[str, str], GuardRecord]):
    """The guards that have taken their marks off in this run, by cluster and owner."""


def object_to_mark(old: GuardRecord | None, objects: Mapping[Ref, str]) -> Ref | None:
    if old and old.marked in objects:
        return old.marked
    quiet = (ref for kind in _QUIET_KINDS for ref in sorted(objects, key=str, reverse=True) if ref.kind == kind)
    return next(quiet, None)


def plan_marking(
    record: GuardRecord, checks: GuardChecks, live: Mapping[Ref, Object], *, is_new: bool
) -> Marking | None:
    """None when there is nothing to write."""
    marked = [ref for ref, item in live.items() if has_guards_mark(item, record.scope)]
    # The last guard was taken out of the state, and any child that has also left the program may have been too.
    former = [ref for ref in checks.former_objects if ref in live and ref.kind != CRD] if is_new and marked else []
    marking = Marking(
        unmark=tuple(ref for ref in marked if ref != record.marked),
        release=tuple(ref for ref in former if owner_of(live[ref]) and record.scope.may_delete(live[ref])),
    )
    return None if marking == Marking() and record.marked in (None, *marked) else marking


def settle(run: Run, old: GuardRecord | None, new: GuardRecord) -> GuardRecord:
    if not (checks := new.checks):
        return new
    old = old if old and old.cluster == new.cluster else None
    every = (*checks.former_objects, *checks.objects)
    objects = tuple(sorted({*every}, key=str)) if new.keeps_all else None
    new = replace(new, marked=object_to_mark(old, checks.objects), objects=objects)
    if not (cluster := run.cluster_to_inspect(new)):
        return new
    live = cluster.get_all(filter(None, {old.marked, new.marked}) if old else (ref for ref in every if ref.kind != CRD))
    return replace(new, marking=plan_marking(new, checks, live, is_new=old is None))


def mark(run: Run, record: GuardRecord) -> None:
    if record.marking:
        cluster = run.recorded_cluster(record)
        release(cluster, record.marking.release)
        _set_mark(cluster, record.marked, guards_mark(record.scope))
        for ref in record.marking.unmark:
            _set_mark(cluster, ref, None)


def check_and_hand_over(run: Run, record: GuardRecord) -> None:
    if record.keeps_all:
        # With nothing to delete, a cluster that cannot be reached is no reason to stop.
        with contextlib.suppress(FluxError):
            if cluster := run.cluster_to_clean(record):
                _hand_over(run, cluster, record)
    elif cluster := run.cluster_to_clean(record):
        own, switches = additions.widened_scope(cluster, record.scope), snapshots.switches_of(run)
        installer = record.installer_scope and additions.widened_scope(cluster, record.installer_scope)
        scopes = destroy_plan.scopes_of(own, check_installer(run, cluster, record.cluster, own, installer))
        snapshot = snapshots.take_snapshot(run, cluster, Ledger(run, cluster, record.cluster, scopes), scopes, ())
        destroy_plan.check(scopes, record.pruning, snapshot, switches)
        pruning = {ref.kind for ref in cluster.get_all(ref for ref in record.pruning if ref not in snapshot.in_use)}
        if "Kustomization" in pruning:
            removal.may_prune(cluster, snapshot.in_use.syncs, force=switches.forces(record.scope))
        if "HelmRelease" in pruning:
            helm_removal.may_uninstall(cluster, force=switches.forces(record.scope))
        _hand_over(run, cluster, record)


def put_mark_back(run: Run, cluster: str, owner: str) -> None:
    """For a destroy that is stopped after the guard has left the state, and so can no longer tell of an edit."""
    if record := run.memory(_Passed).get((cluster, owner)):
        _set_mark(run.recorded_cluster(record), record.marked, guards_mark(record.scope))


def _hand_over(run: Run, cluster: Cluster, record: GuardRecord) -> None:
    scope, in_use = record.scope, run.declarations.in_use(record.cluster)
    live = cluster.get_all(ref for ref in {*record.kept, record.marked} if ref and ref not in in_use)
    handed = {ref: item for ref, item in live.items() if ref in record.kept and scope.owns(item)}
    side_by_side(lambda item: field_managers.hand_to_cli(cluster, item), handed.values())
    if record.marked in live and record.marked and has_guards_mark(live[record.marked], scope):
        _set_mark(cluster, record.marked, None)
        run.memory(_Passed)[record.cluster, scope.name] = record
    release(cluster, (ref for ref in record.objects or () if ref not in in_use), scope.owns)
    if scope.root and scope.root in handed:
        resume_if_it_fetches(cluster, scope.root)


def _set_mark(cluster: Cluster, ref: Ref | None, value: str | None) -> None:
    if ref:
        cluster.patch(ref, {"metadata": {"annotations": {GUARDED: value}}})
