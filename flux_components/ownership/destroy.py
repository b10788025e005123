"""Carries out the destroy of a component, and the removal of the syncs that have left a bootstrap."""

from collections.abc import Callable, Collection
from dataclasses import replace

from flux_components.bootstrap.git_root import delete_files
from flux_components.bootstrap.pause import resume_if_it_fetches
from flux_components.clients.kube import inventory
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.clients.kube.marked_objects import release
from flux_components.flux_operator import operated
from flux_components.model.claim import ClaimRecord, Scope
from flux_components.model.connection import InCluster
from flux_components.model.destroy import RetireRecord
from flux_components.model.objects import (
    CRD,
    KUSTOMIZE_API,
    Object,
    Ref,
    is_terminating,
    listing,
    namespace_ref,
)
from flux_components.ownership import additions, prerequisite, snapshots
from flux_components.ownership.deliveries import prunes_when_deleted
from flux_components.ownership.destroy_plan import DestroyPlan, plan_destroy, scopes_of
from flux_components.ownership.early_check import check_installer
from flux_components.ownership.ledger import Ledger
from flux_components.ownership.removal import Removal, wait_for_namespace
from flux_components.ownership.sync_removal import remove_flux_object
from flux_components.run.run import Run


def destroy(run: Run, claim: ClaimRecord) -> None:
    if cluster := run.cluster_to_clean(claim):
        _remove_component(run, cluster, additions.widened_claim(cluster, claim))
        # An adoption that was given up leaves the root to its old owner.
        if claim.scope.root and claim.scope.root not in run.declarations.in_use(claim.cluster):
            resume_if_it_fetches(cluster, claim.scope.root)
    # Only now, with the controllers gone, can no Flux answer the missing files by pruning.
    if claim.published_files and not run.is_forgotten(claim.cluster):
        delete_files(run, claim, force=snapshots.switches_of(run).forces(claim.scope))


def retire(run: Run, record: RetireRecord) -> None:
    cluster, in_use = run.recorded_cluster(record), run.declarations.in_use(record.cluster)
    live = cluster.get_all(Ref.parse(f"{KUSTOMIZE_API} {name}") for name in record.scope.former_syncs)
    doomed = [item for ref, item in live.items() if record.scope.may_delete(item) and ref not in in_use]
    if record.scope.managed_by_git:
        doomed = [item for item in doomed if not inventory.is_delivered(cluster, item)]
    _removal(Ledger(run, cluster, record.cluster, [record.scope]), record, prunes_when_deleted).remove(doomed)


def remember_syncs(run: Run, record: InCluster, scope: Scope, syncs: Collection[Ref]) -> None:
    """Before Flux Operator deletes them."""
    cluster = run.recorded_cluster(record)
    ledger = Ledger(run, cluster, record.cluster, scopes_of(scope, scope.installer_scope))
    for kustomization in filter(None, map(cluster.get, syncs)):
        ledger.remember(kustomization)


def _remove_component(run: Run, cluster: Cluster, claim: ClaimRecord) -> None:
    ledger = Ledger(run, cluster, claim.cluster, scopes_of(claim.scope, claim.installer_scope))
    installer = check_installer(run, cluster, claim.cluster, claim.scope, claim.installer_scope)
    claim = replace(claim, installer_scope=installer)
    switches, scopes = snapshots.switches_of(run), scopes_of(claim.scope, installer)
    snapshot = replace(
        snapshots.take_snapshot(run, cluster, ledger, scopes, (*claim.former_objects, *claim.objects)),
        of_syncs=snapshots.objects_of_syncs(cluster, claim.namespace) if claim.scope.sweeps_syncs else (),
        operators_own=operated.operators_own(cluster, claim.namespace) if claim.scope.is_operator else (),
    )
    plan = plan_destroy(claim, snapshot, switches)
    if plan.prune or plan.instance or any(item["kind"] in (CRD, "HelmRelease") for item in plan.delete):
        prerequisite.note_handovers(cluster)
    if plan.instance:
        instance = operated.disable(cluster, plan.instance.instance)
        # The operator may have applied more in the meantime.
        snapshot = replace(snapshot, instance=instance, applied=operated.applied_for(cluster, instance))
        plan = plan_destroy(claim, snapshot, switches)
    if plan.instance:
        # Flux's CRDs take every deliverer along, before the operator's destroy asks who put what in its namespace.
        ledger.remember_all_below(Ref.of(plan.instance.instance), plan.instance.delete)
        operated.leave(cluster, plan.instance, claim.scope)

    if claim.scope.managed_by_git and claim.scope.root:
        # What Flux has made is ours only by the root's marks, and the root goes first. Marks also keep it from pruning.
        side_by_side(lambda ref: _mark(cluster, ref, claim), {*map(Ref.of, plan.delete), *plan.release})
    delete_crds = _removal(ledger, claim, plan.prunes).remove(plan.delete)
    ledger.remember_verdict(namespace_ref(claim.namespace), plan.taken_along)
    left = [ref for ref, item in cluster.get_all(plan.keeping.namespace_for).items() if not is_terminating(item)]
    # Before the CRDs, which hold the ledger. They can also use the five seconds that Kubernetes lets a namespace lie.
    if plan.namespace and left:
        release(cluster, [Ref.of(plan.namespace)])
    elif plan.namespace:
        cluster.delete(plan.namespace)
    _report(run, claim, plan, left)
    delete_crds()
    if plan.namespace and not left:
        wait_for_namespace(cluster, Ref.of(plan.namespace), claim.timeout, run.report)
    if plan.instance:
        # Last, since only the instance shows that the others are ours, should the run be cut short.
        remove_flux_object(cluster, plan.instance.instance, claim.timeout)
    release(cluster, plan.release)


def _mark(cluster: Cluster, ref: Ref, claim: ClaimRecord) -> None:
    is_retained = {**claim.former_objects, **claim.objects}.get(ref) in claim.retained
    cluster.patch(ref, {"metadata": {"annotations": claim.scope.marks(ref, retained=is_retained)}})


def _report(run: Run, claim: ClaimRecord, plan: DestroyPlan, left: list[Ref]) -> None:
    if kept_for := plan.keeping.crds_for or left:
        crds = " and Flux's CRDs" * bool(plan.keeping.crds_for)
        run.report(
            f'warning: Flux is removed. Destroy kept the namespace "{claim.namespace}"{crds}, so as not to delete '
            f"Helm's history or what is marked to be kept:\n{listing([*map(str, kept_for)])}\n"
            "Delete what was kept yourself once nothing needs it."
        )


def _removal(ledger: Ledger, record: ClaimRecord | RetireRecord, prunes: Callable[[Object], bool]) -> Removal:
    in_use = ledger.run.declarations.in_use(record.cluster)
    borrowed = {namespace_ref(record.namespace), *record.borrowed}
    return Removal(
        ledger.cluster,
        ledger=ledger,
        prunes=prunes,
        is_borrowed=lambda ref: ref in borrowed or ref in in_use,
        staying_syncs=in_use.syncs,
        seconds=record.timeout,
        force=snapshots.switches_of(ledger.run).forces(record.scope),
    )
