"""Reads what `admission.py` decides on, and carries its verdict out.

In a preview Pulumi hands a dynamic resource's checked inputs on as its outputs. What is settled here is therefore
known to every child, even while the kubeconfig or the namespace's name is not.
"""

from collections.abc import Mapping
from dataclasses import replace

from flux_components.adoption import field_managers, old_install, takeover
from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.clients.kube.finalizers import what_holds
from flux_components.clients.kube.marked_objects import live_objects
from flux_components.errors import ClusterError, OutageError, OwnershipError, UnreachableError
from flux_components.model.claim import Admitted, ClaimReceipt, ClaimRecord, ClaimRequest, Scope
from flux_components.model.connection import Connection, InCluster
from flux_components.model.marks import CLAIM
from flux_components.model.objects import Object, Ref, is_terminating, listing
from flux_components.model.stored import UNKNOWN, Unknown
from flux_components.ownership import admission, handing_over, lock, rights, stranding, volumes
from flux_components.ownership.admission import Admission, Snapshot
from flux_components.ownership.wanted import Wanted, digest_of, wanted_by
from flux_components.run.declarations import Newcomers
from flux_components.run.run import Run, another_cluster


class _FormerPlaces(dict[str, ClaimRecord]):
    """By owner. The engine checks a claim that moves to another cluster a second time, and without its record."""


def claim(run: Run, request: ClaimRequest, old: ClaimRecord | None, new_id: str) -> tuple[Admitted, ClaimReceipt]:
    """Raises FluxError for a change that must not be made."""
    old = old or run.memory(_FormerPlaces).get(request.owner)
    cluster, uid, unreachable = identify_cluster(run, request.connection, old, preview=request.checks.preview)
    installers = request.checks.installer_cluster
    if isinstance(uid, str) and isinstance(installers, str) and uid != installers:
        raise OwnershipError("install: is in another cluster than this sync's provider. Give both the same provider.")
    if old and old.cluster != uid:
        run.memory(_FormerPlaces)[request.owner] = old
    wanted = wanted_by(request, old if old and old.cluster == uid else None, new_id)
    run.declarations.declare_components(wanted.owner.owners)
    if isinstance(uid, str) and wanted.is_namespace_known:
        run.declarations.declare(uid, request.owner, wanted.objects, wanted.borrowed)
    notices = [f"{unreachable} This preview could not check it."] if unreachable and request.checks.preview else []
    if cluster and isinstance(uid, str):
        snapshot, verdict = _admit_to(run, cluster, uid, wanted)
        for ref, item in snapshot.live.items():
            if ref.is_flux_kind and ref in wanted.objects and not request.checks.preview:
                cluster.edit_metadata(item, field_managers.with_suspension_shielded)
        run.memory(Newcomers).setdefault(uid, set()).update(_newcomers(wanted, snapshot.live))
    else:
        snapshot, verdict = Snapshot(), admission.admit(wanted, None)
    if wanted.root and verdict.unlisted is not None and isinstance(uid, str):
        run.declarations.declare_unlisted(uid, wanted.root, verdict.unlisted)

    has_moved = old is not None and (old.has_moved or old.cluster != uid)
    arrived = {ref for ref, item in snapshot.live.items() if wanted.owner.owns(item)}
    # With no record the claim may be a replacement, which newer CLIs extend to every child.
    created_first = set() if old else set(wanted.objects)
    if has_moved:
        created_first = wanted.objects.keys() - arrived
    receipt = ClaimReceipt(
        is_unreachable=unreachable is not None,
        last_owner=old.scope.name if old else None,
        created_first=frozenset(created_first),
        let_go=handing_over.children_to_let_go(wanted, snapshot.live if cluster else None),
    )
    return _admitted(wanted, uid, replace(verdict, notices=(*notices, *verdict.notices)), has_moved=has_moved), receipt


def _newcomers(wanted: Wanted, live: Mapping[Ref, Object]) -> set[Ref]:
    """Only with a source that is new too. An old one may change its content and keep its revision."""
    of_flux = {ref for ref in wanted.objects if ref.is_flux_kind}
    syncs = {ref for ref in of_flux if ref.kind == "Kustomization"}
    return set() if of_flux & live.keys() or of_flux == syncs or wanted.request.managed_by_git else of_flux


def take_back(run: Run, record: ClaimRecord) -> None:
    if record.take_back or record.mark_anew:
        cluster, mark = run.recorded_cluster(record), {"metadata": {"annotations": {CLAIM: record.scope.claim_id}}}
        side_by_side(lambda item: field_managers.take_back(cluster, item), cluster.get_all(record.take_back).values())
        side_by_side(lambda ref: cluster.patch(ref, mark), record.mark_anew)


def identify_cluster(
    run: Run, connection: Connection | Unknown, old: InCluster | None, *, preview: bool
) -> tuple[Cluster | None, str | Unknown, UnreachableError | None]:
    """An unknown kubeconfig is taken to lead where the stored one does."""
    uid: str | Unknown = old.cluster if old else UNKNOWN
    cluster, unreachable = None, None
    if isinstance(connection, Unknown):
        cluster = _behind_stored_connection(run, old, uid)
    else:
        try:
            reached = run.connect(connection)
            uid, cluster = reached.uid(), reached
        except UnreachableError as error:
            if not preview and not (old and run.may_skip_unreachable(connection)):
                raise
            unreachable = error
    is_elsewhere = old and old.cluster != uid and not run.is_forgotten(old.cluster)
    if old and is_elsewhere and (switched := _behind_stored_connection(run, old, uid)):
        raise another_cluster(switched.server, old.cluster)
    return cluster, uid, unreachable


def _behind_stored_connection(run: Run, old: InCluster | None, uid: str | Unknown) -> Cluster | None:
    """None unless it is that cluster."""
    try:
        cluster = run.connect(old.connection) if old else None
        return cluster if cluster and cluster.uid() == uid else None
    except OutageError:
        raise
    except ClusterError:
        return None


def _admit_to(run: Run, cluster: Cluster, uid: str, wanted: Wanted) -> tuple[Snapshot, Admission]:
    request = wanted.request

    def decide() -> tuple[Snapshot, Admission]:
        live, notices = _live_objects(run, cluster, wanted)
        snapshot = _snapshot(cluster, wanted, live)
        verdict = admission.admit(wanted, snapshot)
        return snapshot, replace(verdict, notices=(*notices, *verdict.notices))

    if wanted.is_namespace_known:
        # Only for what is new, so that an unchanged stack costs no request, and a reader can preview it.
        rights.refuse_missing_rights(cluster, [ref for ref in wanted.objects if ref not in wanted.earlier])
    snapshot, verdict = decide()
    for ref, spec in wanted.changed_volumes().items():
        volumes.refuse_impossible_change(cluster, ref, spec)
    if request.checks.shards and wanted.is_namespace_known and not (request.managed_by_git or request.is_operator):
        stranding.refuse_stranding(cluster, wanted.namespace, request.checks.shards)
    if not wanted.is_namespace_known or admission.is_established(wanted, snapshot.live):
        return snapshot, verdict
    rights.refuse_missing_rights(cluster, [lease := lock.lease_of(wanted.namespace, wanted.object_name)])
    if request.checks.preview:
        return snapshot, verdict
    assert isinstance(request.connection, Connection) and wanted.owner.claim_id
    run.memory(lock.Locks).acquire(
        run,
        InCluster(connection=request.connection, cluster=uid),
        lease,
        owner=request.owner,
        holder=wanted.owner.claim_id,
        seconds=request.timeout,
        meanwhile=decide,
    )
    return decide()


def _live_objects(run: Run, cluster: Cluster, wanted: Wanted) -> tuple[dict[Ref, Object], list[str]]:
    """`up` waits for those that are being deleted, or whose namespace is. A preview says so."""
    live = live_objects(cluster, [*wanted.objects, *wanted.dropped], wanted.root, wanted.objects)
    deleted = [ref for ref in wanted.objects if ref in live and is_terminating(live[ref])]
    namespaces = {ref.name for ref in deleted if ref.kind == "Namespace"}
    going = [ref for ref in wanted.objects if ref in deleted or (ref in live and ref.namespace in namespaces)]
    if not going:
        return live, []
    if wanted.request.checks.preview:
        notice = f"{going[0]} is being deleted. `up` waits until it is gone, and then makes it anew."
        return {ref: item for ref, item in live.items() if ref not in going}, [notice]

    def pending() -> list[Ref]:
        found = cluster.get_all(going)
        return [ref for ref, item in found.items() if item["metadata"]["uid"] == live[ref]["metadata"]["uid"]]

    run.report(f"Waiting for {going[0]}, which is being deleted.")
    if held := wait_until_none(pending, seconds := wanted.request.timeout):
        raise ClusterError(
            f"{held[0]} is being deleted, and has not gone after {seconds:g} s.\n"
            f"{listing(what_holds(cluster, held[0]))}\nClear that, or raise ready_timeout, then run again."
        )
    return live_objects(cluster, live, wanted.root, wanted.objects), []


def _snapshot(cluster: Cluster, wanted: Wanted, live: Mapping[Ref, Object]) -> Snapshot:
    request, may_be_second = wanted.request, admission.may_be_second(wanted, live)
    asks_for_flux = request.checks.needs_flux and wanted.is_namespace_known
    return Snapshot(
        live=live,
        needed={ref: item for ref in {*admission.needs_to_check(wanted).values()} if (item := cluster.get(ref))},
        unserved=[
            ref
            for ref in wanted.objects
            if asks_for_flux and ref.is_flux_kind and not cluster.serves(ref.api_version, ref.kind)
        ],
        controllers=takeover.running_controllers(cluster) if may_be_second else (),
        operators=_operators(cluster) if may_be_second and request.is_operator else (),
        old=old_install.survey(
            cluster,
            admission.contested(wanted, live),
            wanted.root,
            namespace=wanted.namespace if admission.adopts_install(wanted) else None,
            borrowed=wanted.borrowed,
        ),
    )


def _operators(cluster: Cluster) -> list[Ref]:
    labels = "app.kubernetes.io/name=flux-operator"
    return [*map(Ref.of, cluster.find("apps/v1", "Deployment", labels=labels, metadata_only=True))]


def _admitted(wanted: Wanted, uid: str | Unknown, verdict: Admission, *, has_moved: bool) -> Admitted:
    request, owner, last, borrowed = wanted.request, wanted.owner, wanted.last, wanted.borrowed
    former = {ref: part for ref, part in wanted.dropped.items() if ref not in borrowed} | dict(verdict.leftovers)
    parts = {**former, **wanted.objects}
    cascading = [ref for ref, part in parts.items() if part in ("namespace", "crds") and part not in request.retained]
    scope = Scope(
        owners=owner.owners,
        claim_id=owner.claim_id,
        owns_by_name=owner.owns_by_name,
        objects=tuple(sorted(cascading, key=lambda ref: ref.stored)),
        former_syncs=tuple(sorted(str(ref) for ref in former if ref.kind == "Kustomization")),
        root=wanted.root,
        force=request.force_destroy,
        sweeps_syncs=request.sweeps_syncs,
        is_operator=request.is_operator,
        managed_by_git=request.managed_by_git,
    )
    if request.instance:
        instance = next(ref for ref, part in wanted.objects.items() if part == "instance")
        operators = request.installer_scope if isinstance(request.installer_scope, Scope) else None
        scope = replace(
            scope, instance=instance, retained=request.retained, pruning=wanted.pruning, installer_scope=operators
        )
    last_volumes = (last and last.volumes) or {}
    assert owner.claim_id
    return Admitted(
        cluster=uid,
        claim_id=owner.claim_id,
        former_owners=owner.owners[1:],
        scope=scope,
        namespace=wanted.namespace if wanted.is_namespace_known else UNKNOWN,
        object_name=wanted.object_name,
        objects=wanted.objects,
        former_objects=former,
        borrowed=borrowed,
        root=wanted.root or "",
        pruning=wanted.pruning,
        handed_over=verdict.handed_over,
        has_moved=has_moved or None,
        volumes={ref: digest_of(spec) or last_volumes.get(ref) or UNKNOWN for ref, spec in wanted.volumes.items()}
        or None,
        notices=verdict.notices,
        take_back=verdict.take_back or None,
        mark_anew=verdict.mark_anew or None,
    )
