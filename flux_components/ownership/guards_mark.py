"""The mark by which a claim notices that the state was edited.

Pulumi takes a child out of the state only together with the guard, and then does not call it. So the guard keeps a
mark on one object until it has made its check. A claim that still finds the mark knows that the guard was not called.
"""

from collections.abc import Mapping
from dataclasses import replace

from flux_components.clients.kube.cluster import Cluster
from flux_components.clients.kube.marked_objects import release
from flux_components.model.destroy import GuardChecks, GuardRecord, Marking
from flux_components.model.marks import GUARDED, guards_mark, has_guards_mark, owner_of
from flux_components.model.objects import CRD, Object, Ref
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


def take_mark_off(run: Run, cluster: Cluster, record: GuardRecord) -> None:
    _set_mark(cluster, record.marked, None)
    run.memory(_Passed)[record.cluster, record.scope.name] = record


def put_mark_back(run: Run, cluster: str, owner: str) -> None:
    """For a destroy that is stopped after the guard has left the state, and so can no longer tell of an edit."""
    if record := run.memory(_Passed).get((cluster, owner)):
        _set_mark(run.recorded_cluster(record), record.marked, guards_mark(record.scope))


def _set_mark(cluster: Cluster, ref: Ref | None, value: str | None) -> None:
    if ref:
        cluster.patch(ref, {"metadata": {"annotations": {GUARDED: value}}})
