"""The last check before a destroy deletes anything, and the handing over of what it keeps."""

import contextlib

from flux_components.adoption import field_managers
from flux_components.bootstrap.pause import resume_if_it_fetches
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.clients.kube.marked_objects import release
from flux_components.errors import FluxError
from flux_components.model.destroy import GuardRecord
from flux_components.model.marks import has_guards_mark
from flux_components.ownership import additions, destroy_plan, helm_removal, removal, snapshots
from flux_components.ownership.early_check import check_installer
from flux_components.ownership.guards_mark import take_mark_off
from flux_components.ownership.ledger import Ledger
from flux_components.run.run import Run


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


def _hand_over(run: Run, cluster: Cluster, record: GuardRecord) -> None:
    scope, in_use = record.scope, run.declarations.in_use(record.cluster)
    live = cluster.get_all(ref for ref in {*record.kept, record.marked} if ref and ref not in in_use)
    handed = {ref: item for ref, item in live.items() if ref in record.kept and scope.owns(item)}
    side_by_side(lambda item: field_managers.hand_to_cli(cluster, item), handed.values())
    if record.marked in live and record.marked and has_guards_mark(live[record.marked], scope):
        take_mark_off(run, cluster, record)
    release(cluster, (ref for ref in record.objects or () if ref not in in_use), scope.owns)
    if scope.root and scope.root in handed:
        resume_if_it_fetches(cluster, scope.root)
