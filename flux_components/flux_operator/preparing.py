"""Reads what a change of the FluxInstance is planned from, and makes the cluster safe for it."""

from dataclasses import replace

from flux_components.adoption import field_managers, old_install, takeover
from flux_components.clients.kube import inventory
from flux_components.clients.kube.api_versions import objects_of
from flux_components.clients.kube.cluster import Cluster
from flux_components.flux_operator import instance_plan, operated
from flux_components.flux_operator.instance_plan import Snapshot, storage_versions
from flux_components.model.instance import PrepareChecks, PrepareRecord, PrepareWork
from flux_components.model.marks import PAUSED
from flux_components.model.objects import CRD, CRD_API, Object, Ref, annotations, is_terminating
from flux_components.model.operator_handover import is_set_from_git
from flux_components.run.run import Run
from flux_components.upgrade import migrating


def settle(run: Run, old: PrepareRecord | None, new: PrepareRecord) -> PrepareRecord:
    if not (checks := new.checks) or not (cluster := run.cluster_to_inspect(new)):
        return new
    if checks.sync:
        run.declarations.declare(new.cluster, checks.scope.name, checks.sync.objects)
    instance = cluster.get(new.instance)
    if checks.scope.managed_by_git and instance and is_set_from_git(instance):
        # The program's settings will not be applied.
        return replace(new, work=PrepareWork(enable=True) if PAUSED in annotations(instance) else None)
    snapshot = _take_snapshot(cluster, new.instance, instance, checks)
    instance_plan.refuse_takeover(checks, snapshot)
    if snapshot.unapplied:
        takeover.refuse_second_flux(takeover.running_controllers(cluster), new.instance.namespace)
    if not old or old.version != new.version:
        installed = migrating.read_installed(cluster, [ref.name for ref in snapshot.present if ref.kind == CRD])
        moves = migrating.plan_moves(cluster, installed.crds, storage_versions(installed)) if checks.migrate else ()
        snapshot = replace(snapshot, installed=installed, moves=moves)
    plan = instance_plan.plan_instance(checks, snapshot)
    return replace(new, work=plan.work, report=plan.report)


def carry_out(run: Run, record: PrepareRecord) -> None:
    if not (work := record.work):
        return
    cluster = run.recorded_cluster(record)
    for sync in work.dropped.kustomizations if work.dropped else ():
        cluster.patch(sync, {"spec": {"deletionPolicy": "Orphan"}})
    if work.keep_hand_edits and (live := cluster.get(record.instance, metadata_only=True)):
        field_managers.shield_hand_edits(cluster, live, adopting=work.keep_hand_edits.adopting)
    installed = migrating.read_installed(cluster, work.migrate or ())
    for move in migrating.plan_moves(cluster, installed.crds, storage_versions(installed)):
        migrating.migrate(cluster, move, run.report)
    if work.enable:
        operated.enable(cluster, record.instance)


def _take_snapshot(cluster: Cluster, ref: Ref, instance: Object | None, checks: PrepareChecks) -> Snapshot:
    applied = operated.applied_for(cluster, instance) if instance else {}
    crds = {
        Ref.of(crd): crd
        for crd in cluster.find(CRD_API, CRD, metadata_only=True)
        if instance_plan.comes_with(crd, checks.components) and not is_terminating(crd)
    }
    dropped = filter(None, map(cluster.get, instance_plan.dropped_crds(applied, checks.components)))
    snapshot = Snapshot(
        ref=ref,
        instance=instance,
        instances=[*map(Ref.of, cluster.find(ref.api_version, ref.kind, metadata_only=True))],
        applied=applied,
        present=crds | cluster.get_all(checks.expected),
        objects_of_dropped={Ref.of(crd): [*map(Ref.of, objects_of(cluster, crd))] for crd in dropped},
    )
    if not (foreign := snapshot.foreign(checks)):
        return snapshot
    return replace(
        snapshot,
        old=old_install.survey(cluster, foreign.values(), checks.root),
        prunable=inventory.prunable(cluster, checks.root) if checks.root and checks.borrows_namespace else (),
        running=cluster.find("apps/v1", "Deployment", ref.namespace, labels="app.kubernetes.io/part-of=flux"),
    )
