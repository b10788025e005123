"""Removes a HelmRelease of ours, with or without the release that it runs."""

from flux_components.clients.kube.cluster import Cluster, wait_until_none
from flux_components.clients.kube.finalizers import still_terminating
from flux_components.errors import ClusterError
from flux_components.model.chart_templates import templated_source
from flux_components.model.marks import owner_of, released_marks
from flux_components.model.objects import Object, Ref, condition
from flux_components.model.secrecy import kubectl_get
from flux_components.ownership.helm_history import Target, annotate, installed, read_history, rivals_of
from flux_components.ownership.sync_removal import can_prune, remove_flux_object
from flux_components.run.run import FORCE_VARIABLE

_LEAVE_IT = f"set {FORCE_VARIABLE}=1 to leave the release"


def may_uninstall(cluster: Cluster, *, force: bool) -> bool:
    """Without force, that Flux cannot is an error."""
    if (is_running := can_prune(cluster, "helm-controller")) or force:
        return is_running
    raise ClusterError(
        "prune_on_destroy: nothing was deleted. helm-controller is not running, so nothing can be uninstalled.\n"
        f"Bring it back with `pulumi up --refresh`, or {_LEAVE_IT}."
    )


def remove(cluster: Cluster, item: Object, *, prunes: bool, seconds: float, force: bool) -> None:
    if not (live := cluster.get(ref := Ref.of(item))):
        return
    target = Target.released_by(live) or Target.wanted_by(live)
    # Another HelmRelease for the release, as after a move to Git, would lose it.
    if prunes and not rivals_of(cluster, ref, target) and may_uninstall(cluster, force=force):
        try:
            return _uninstall(cluster, live, target, seconds)
        except ClusterError:
            if not force:
                raise
    # Flux uninstalls nothing for a suspended one, and leaves its HelmChart too.
    live = cluster.patch(ref, {"spec": {"suspend": True}}) or live
    _leave(cluster, live, target)
    if chart := (named := templated_source(live)) and cluster.get(named, metadata_only=True):
        remove_flux_object(cluster, chart, seconds)
    return remove_flux_object(cluster, item, seconds, grace=0)


def _uninstall(cluster: Cluster, live: Object, target: Target, seconds: float) -> None:
    ref = Ref.of(live)
    cluster.patch(ref, {"spec": {"suspend": None}})
    cluster.delete(live)
    if wait_until_none(lambda: still_terminating(cluster, [ref]), seconds):
        reason = condition(cluster.get(ref) or {}, "Ready").get("reason")
        raise ClusterError(
            f"prune_on_destroy: {ref} was deleted, and has not gone within ready_timeout ({reason}). To see why:\n"
            f"  {kubectl_get(ref)}\nClear that and run again, or {_LEAVE_IT}."
        )
    if Target.released_by(live) and _leave(cluster, live, target):
        raise ClusterError(
            f"prune_on_destroy: {ref} is gone, and Flux has not uninstalled the {target}, as when service_account is "
            f"missing.\nRun `helm uninstall {target.name} -n {target.storage_namespace}` to remove it, then run again."
        )


def _leave(cluster: Cluster, helm_release: Object, target: Target) -> bool:
    """Lets a component of the same name resume the release. False if there is none of this HelmRelease's."""
    latest = installed(read_history(cluster, target.history))
    if not latest or not (target == Target.released_by(helm_release) or latest.deliverer == Ref.of(helm_release)):
        return False
    annotate(cluster, latest, released_marks(latest.ref, str(owner_of(helm_release))))
    return True
