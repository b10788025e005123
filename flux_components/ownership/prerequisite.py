"""Claims, releases and removes the chart of a HelmPrerequisite, for as long as Flux has not taken it over."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from flux_components.adoption import helm_records
from flux_components.adoption.helm_records import Release
from flux_components.clients import helm
from flux_components.clients.kube.cluster import Cluster, wait_until_none
from flux_components.errors import ApiError, ClusterError, FluxError
from flux_components.model.connection import InCluster
from flux_components.model.marks import GIT, MANAGED_BY, Owner, owner_of, released_marks
from flux_components.model.objects import HELM_API
from flux_components.model.prerequisite import (
    Chart,
    HelmAdmitted,
    HelmClaimRecord,
    HelmClaimRequest,
    HelmInstallRecord,
)
from flux_components.model.stored import Unknown, is_known
from flux_components.ownership import prerequisite_rules
from flux_components.ownership.admission_run import identify_cluster
from flux_components.ownership.helm_history import Revision, Target, annotate, installed, read_history, signature
from flux_components.ownership.prerequisite_rules import Snapshot, Standing, standing_of
from flux_components.run.declarations import prerequisite_ref
from flux_components.run.run import Run


class _JustRead(dict[tuple[str, Target], Snapshot]):
    """By cluster, from the claim's check for that of the install step, which follows it."""


def claim(
    run: Run, request: HelmClaimRequest, old: HelmClaimRecord | None, new_id: str
) -> tuple[HelmAdmitted, list[str]]:
    """Returns notices too. Raises FluxError for a change that must not be made."""
    checks = request.checks
    cluster, uid, unreachable = identify_cluster(run, request.connection, old, preview=checks.preview)
    namespace, name = request.namespace, request.release_name
    moved = None
    if last := old if old and old.cluster == uid else None:
        namespace = namespace if is_known(namespace) else last.namespace
        name = name if request.name_is_chosen and is_known(name) else last.release_name
        moved = "target_namespace" if namespace != last.namespace else name != last.release_name and "release_name"
        # A first install that failed on a wrong name has left nothing to lose.
        if moved and (not cluster or _snapshot(cluster, _target(last)).latest):
            raise prerequisite_rules.refusal_to_move(_target(last), moved)
    former = {*(last.scope.owners if last else ()), *checks.aliases} - {request.owner}
    claim_id = last.scope.claim_id if last else new_id
    owner = Owner(owners=(request.owner, *sorted(former)), claim_id=claim_id, owns_by_name=False)
    if isinstance(uid, str) and isinstance(namespace, str) and isinstance(name, str):
        run.declarations.declare(uid, owner.name, [prerequisite_ref(namespace, name)])
        if cluster and (moved or not last):
            snapshot = _snapshot(cluster, Target(name, namespace, namespace))
            if standing_of(snapshot, owner, has_claimed=False) is Standing.FOREIGN:
                prerequisite_rules.refuse_takeover(snapshot, owner, adopt=checks.adopt)
    notices = [f"{unreachable} This preview could not check it."] if unreachable and checks.preview else []
    return HelmAdmitted(cluster=uid, scope=owner, namespace=namespace, release_name=name), notices


def is_left_to_flux(run: Run, request: HelmClaimRequest, admitted: HelmAdmitted) -> bool:
    """The program must know before it registers the install step, for a destroy to show that as retained."""
    connection, uid, namespace, name = request.connection, admitted.cluster, admitted.namespace, admitted.release_name
    if not (isinstance(uid, str) and isinstance(namespace, str) and isinstance(name, str)):
        return False
    place = None if isinstance(connection, Unknown) else InCluster(connection=connection, cluster=uid)
    if not place or not (cluster := run.cluster_to_inspect(place)):
        return False
    target = Target(name, namespace, namespace)
    history = read_history(cluster, target.history)
    # After a handover the history says so, and nothing else need be read.
    if standing_of(Snapshot(target=target, history=history), admitted.scope, has_claimed=True) is Standing.FLUXS:
        return True
    snapshot = run.memory(_JustRead)[uid, target] = _snapshot(cluster, target, history)
    return standing_of(snapshot, admitted.scope, has_claimed=True) is Standing.FLUXS


def settle(run: Run, old: HelmInstallRecord | None, new: HelmInstallRecord) -> tuple[HelmInstallRecord, list[str]]:
    """Returns notices too."""
    run.declarations.declare(new.cluster, new.scope.name, [prerequisite_ref(new.namespace, new.release_name)])
    old = old if old and (old.cluster, _target(old)) == (new.cluster, _target(new)) else None
    is_edited = not old or _released(old) != _released(new)
    is_preview = bool(new.checks and new.checks.preview)
    if old and old.handed_over:
        return replace(new, handed_over=True), [_left_to_flux(new)] * is_edited
    if not (cluster := run.cluster_to_inspect(new)):
        return new, []
    snapshot = run.memory(_JustRead).pop((new.cluster, _target(new)), None) or _snapshot(cluster, _target(new))
    standing, latest = standing_of(snapshot, new.scope, has_claimed=True), snapshot.latest
    if standing is Standing.FLUXS:
        if not is_preview:
            _note_handover(cluster, latest)
        return replace(new, handed_over=True), [_left_to_flux(new)]
    notices = []
    if latest and standing is Standing.FOREIGN:
        prerequisite_rules.refuse_takeover(snapshot, new.scope, adopt=new.adopt)
        notices = [f"To adopt, and upgrade in place: the {snapshot.target}, now {latest.chart} {latest.version}."]
    if is_preview and is_edited and is_known([new.chart, new.credentials]):
        with _helm(new) as client:
            client.find(*_chart(new))
    # A failed upgrade stores no inputs, so taking the edit back would look like no change.
    return replace(new, repair=bool(notices or (latest and latest.status != "deployed")) or None), notices


def release(run: Run, record: HelmInstallRecord) -> HelmInstallRecord:
    cluster = run.recorded_cluster(record)
    snapshot = _once_idle(run, cluster, record)
    standing = standing_of(snapshot, record.scope, has_claimed=True)
    if record.handed_over or standing is Standing.FLUXS:
        return replace(record, handed_over=True, version=snapshot.latest.version if snapshot.latest else None)
    if standing is Standing.FOREIGN:
        prerequisite_rules.refuse_takeover(snapshot, record.scope, adopt=record.adopt)
    _unlock(cluster, snapshot.latest)
    with _helm(record) as client:
        client.release(
            *_chart(record),
            values=str(record.values),
            secret_values=None if isinstance(record.secret_values, Unknown) else record.secret_values,
            description=signature(record.scope),
            is_upgrade=not snapshot.has_never_worked,
            create_namespace=record.create_namespace,
            wait=record.wait,
        )
    latest = installed(read_history(cluster, snapshot.target.history))
    if not latest or latest.status != "deployed":
        raise ClusterError(f"Helm reported success, and {cluster.server} has no deployed {snapshot.target}. Run again.")
    return replace(record, version=latest.version)


def observe(run: Run, record: HelmInstallRecord) -> HelmInstallRecord:
    snapshot = _snapshot(run.recorded_cluster(record), _target(record))
    latest = snapshot.latest
    if record.handed_over or standing_of(snapshot, record.scope, has_claimed=True) is Standing.FLUXS:
        return replace(record, version=latest.version if latest else None, drifted=None)
    is_as_released = latest and latest.status == "deployed" and record.scope.owns(latest.marked)
    return replace(record, version=latest.version if latest else None, drifted=not is_as_released or None)


def uninstall(run: Run, record: HelmInstallRecord) -> None:
    if record.handed_over or not (cluster := _cluster_to_clean(run, record)):
        return
    snapshot = _snapshot(cluster, _target(record))
    standing = standing_of(snapshot, record.scope, has_claimed=True)
    if standing is Standing.OURS:
        with _helm(record) as client:
            client.uninstall(wait=record.wait, may_quote_secret=helm.holds_values(record.secret_values))
    elif snapshot.latest:
        whose = "Flux has taken it over" if standing is Standing.FLUXS else "someone else has released it since"
        run.report(f"The {snapshot.target} stays, since {whose}.")


def give_up(run: Run, record: HelmClaimRecord) -> None:
    """For what the install step has left: a first install that failed, or a release that is retained."""
    # With nothing to delete, a cluster that cannot be reached is no reason to stop.
    with contextlib.suppress(*[FluxError] * record.retained):
        if not (cluster := _cluster_to_clean(run, record)):
            return
        snapshot = _snapshot(cluster, _target(record))
        if not snapshot.latest or standing_of(snapshot, record.scope, has_claimed=True) is not Standing.OURS:
            return
        if snapshot.has_never_worked and not record.retained:
            with _helm(record) as client:
                client.uninstall(wait=False, may_quote_secret=True)
        else:
            annotate(cluster, snapshot.latest, released_marks(snapshot.latest.ref, record.scope.name))


def note_handovers(cluster: Cluster) -> None:
    """Before HelmReleases go. One that has released nothing yet would leave no sign that it took a release over."""
    try:
        unreleased = [item for item in cluster.find(HELM_API, "HelmRelease") if not Target.released_by(item)]
        for target in (Target.wanted_by(item) for item in unreleased if not item["spec"].get("kubeConfig")):
            for namespace in {target.namespace, target.storage_namespace}:
                history = read_history(cluster, Release(namespace, target.name))
                if any(owner_of(revision.marked) for revision in history):
                    _note_handover(cluster, installed(history))
    except ApiError as error:
        # A tenant may not look, and has no prerequisite.
        if error.status != 403:
            raise


def _note_handover(cluster: Cluster, latest: Revision | None) -> None:
    if latest and not latest.deliverer:
        annotate(cluster, latest, {MANAGED_BY: GIT})


def _cluster_to_clean(run: Run, record: HelmClaimRecord) -> Cluster | None:
    """None also when the step was only replaced, or another component of the program has the release now."""
    is_wanted = prerequisite_ref(record.namespace, record.release_name) in run.declarations.in_use(record.cluster)
    return None if is_wanted else run.cluster_to_clean(record)


def _snapshot(cluster: Cluster, target: Target, history: Sequence[Revision] | None = None) -> Snapshot:
    history = read_history(cluster, target.history) if history is None else history
    latest = installed(history)
    return Snapshot(
        target=target,
        history=history,
        helm_releases=cluster.find(HELM_API, "HelmRelease"),
        objects=list(cluster.get_all(latest.objects if latest else ()).values()),
    )


def _once_idle(run: Run, cluster: Cluster, record: HelmInstallRecord) -> Snapshot:
    """Helm's lock does not say whether its holder is alive. One that is gives up within its time limit."""
    target = _target(record)

    def busy() -> list[Revision]:
        latest = installed(read_history(cluster, target.history))
        return [latest] if latest and _is_locked(latest) else []

    for revision in [] if record.handed_over else busy():
        started = datetime.fromisoformat(revision.stored["metadata"]["creationTimestamp"]).timestamp()
        if (seconds := min(record.timeout, started + record.timeout - time.time())) > 0:
            run.report(f"Waiting up to {seconds:.0f} s for the {target}, which is {revision.status}.")
            wait_until_none(busy, seconds)
    return _snapshot(cluster, target)


def _unlock(cluster: Cluster, latest: Revision | None) -> None:
    if latest and _is_locked(latest):
        content = latest.content | {"info": latest.content["info"] | {"status": "failed"}}
        metadata = {"resourceVersion": latest.stored["metadata"]["resourceVersion"], "labels": {"status": "failed"}}
        cluster.patch(latest.ref, {"metadata": metadata, "data": helm_records.packed(content, latest.ref.kind)})


def _is_locked(revision: Revision) -> bool:
    return revision.status.startswith("pending-") or revision.status == "uninstalling"


def _helm(record: HelmClaimRecord) -> contextlib.AbstractContextManager[helm.Helm]:
    return helm.started(record.connection, record.namespace, record.release_name, record.timeout)


def _chart(record: HelmInstallRecord) -> tuple[Chart, dict[str, str]]:
    assert isinstance(record.chart, Chart) and not isinstance(record.credentials, Unknown)
    return replace(record.chart, name=record.path or record.chart.name), dict(record.credentials or {})


def _released(record: HelmInstallRecord) -> object:
    return record.chart, record.values, record.secret_values


def _target(record: HelmClaimRecord) -> Target:
    return Target(record.release_name, record.namespace, record.namespace)


def _left_to_flux(record: HelmClaimRecord) -> str:
    return (
        f"Flux has taken the {_target(record)} over, so Pulumi no longer upgrades or uninstalls it. The chart and the "
        "values in this program now serve only new clusters. Change this one's in its HelmRelease."
    )
