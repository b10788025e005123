"""Asks for the forecast of a component: from its claim, or for a bootstrap from the step that publishes."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

from flux_components.bootstrap import artifacts, git_root, pruning
from flux_components.bootstrap.handover import Starts
from flux_components.clients.kube import inventory
from flux_components.clients.kube.cluster import Cluster
from flux_components.flux_operator import following
from flux_components.forecast import forecasting, helm, publications
from flux_components.forecast.forecasting import Request
from flux_components.forecast.publications import Publication
from flux_components.model.claim import Admitted, ClaimRequest
from flux_components.model.connection import Connection, InCluster
from flux_components.model.forecast import ForecastText, Syncs
from flux_components.model.git_folders import GitAccess, GitFolder
from flux_components.model.marks import Owner
from flux_components.model.objects import Object, Ref, source_of
from flux_components.model.operator_handover import CopiesInGit, is_set_from_git
from flux_components.model.publishing import PublishRecord, PushRootRecord, RootInCluster, known_part
from flux_components.model.stored import UNKNOWN, Unknown
from flux_components.run.run import Run

_NO_CLUSTER = "the cluster, or the namespace's name, is not known in this preview"


def of_claim(run: Run, request: ClaimRequest, admitted: Admitted, last: InCluster | None) -> ForecastText | None:
    checks = request.checks
    if not (syncs := checks.syncs):
        return None
    namespace = admitted.namespace if isinstance(admitted.namespace, str) else checks.namespace_placeholder
    names = {checks.namespace_placeholder: namespace, checks.name_placeholder: admitted.object_name or ""}
    allowed = {Ref.parse(_named(ref.stored, names)): one for ref, one in syncs.allow_prune.items()}
    [main] = allowed
    connection = request.connection if isinstance(request.connection, Connection) else last and last.connection
    is_known = connection and isinstance(admitted.cluster, str) and isinstance(admitted.namespace, str)
    place = InCluster(connection=connection, cluster=str(admitted.cluster)) if connection and is_known else None
    if not place or not (cluster := run.cluster_to_inspect(place)):
        # The claim has said that it checked nothing.
        return None if last else forecasting.without_cluster(run, request.owner, _unplaced(main, names), _NO_CLUSTER)
    awaited = [ref for ref, how in admitted.borrowed.items() if how == "resource" and checks.preview]
    leaving = _leaving(cluster, admitted.scope, admitted.former_objects, request.retained)
    given = _given(_named(list(syncs.objects), names), leaving)
    given |= {ref: _unknown(ref) for ref in awaited if ref.kind != "Namespace" and not cluster.get_all([ref])}
    if main.kind == "HelmRelease":
        flags = {"allow_prune": bool(allowed[main]), "adopt": checks.adopt, "is_in_state": last is not None}
        return helm.forecast(run, cluster, helm.Request(main=main, given=given, admitted=admitted, **flags))
    instance = cluster.get(admitted.scope.instance) if request.managed_by_git and admitted.scope.instance else None
    if instance and is_set_from_git(instance):
        # Of the program, only the Secrets and the variables still reach the sync.
        if not (sync := following.sync_of(instance)):
            return None
        given = {ref: item for ref, item in given.items() if not ref.is_flux_kind} | {
            ref: cluster.get(ref) for ref in sync
        }
        main, allowed = sync[-1], {sync[-1]: allowed[main]}
    note_copy = functools.partial(run.memory(CopiesInGit).__setitem__, place.cluster)
    asked = Request(
        owner=request.owner,
        main=main,
        given=given,
        allow_prune=allowed,
        ours={*admitted.objects, *given},
        publications=_pushes(run),
        is_taking_over=checks.adopt and not last,
        sought=dict.fromkeys(filter(None, [admitted.scope.instance]), note_copy),
        since=checks.due_since,
    )
    return forecasting.forecast(run, cluster, asked)


def of_commit(run: Run, old: PublishRecord | None, new: PublishRecord) -> ForecastText | None:
    place, edits = known_part(GitFolder, new), git_root.planned_edits(run, new)
    if place is None or edits is None or not isinstance(new.git_access, GitAccess):
        return _of_root(run, new, None, has_moved=_place(old) != _place(new))
    commit = publications.of_commit(place, edits, new.git_access.credentials)
    return _of_root(run, new, [commit], has_moved=_place(old) != _place(new), has_overlay=bool(new.overlay))


def of_push(run: Run, old: PushRootRecord | None, new: PushRootRecord) -> ForecastText | None:
    has_moved = not old or (old.url, old.tag, old.digest) != (new.url, new.tag, new.digest)
    return _of_root(run, new, [] if artifacts.is_planned(run, new) else None, has_moved=has_moved)


def _of_root(
    run: Run,
    record: PublishRecord | PushRootRecord,
    published: list[Publication] | None,
    *,
    has_moved: bool,
    has_overlay: bool = False,
) -> ForecastText | None:
    """`published` is None while a preview cannot tell what will be."""
    checks = record.checks
    if not checks or not isinstance(syncs := checks.syncs, Syncs) or not isinstance(checks.scope, Owner):
        return None
    root = known_part(RootInCluster, record)
    cluster = root and run.cluster_to_inspect(root)
    if not root or not cluster or published is None:
        main = record.root if isinstance(record.root, Ref) else Ref("", "Kustomization", "", "the root")
        reason = "what is to be published is not known in this preview" if cluster else _NO_CLUSTER
        return forecasting.without_cluster(run, checks.scope.name, main, reason) if has_moved or cluster else None
    names = {syncs.namespace_placeholder: root.root.namespace}
    former = {} if isinstance(checks.former_objects, Unknown) else checks.former_objects
    leaving = _leaving(cluster, checks.scope, former, checks.retained)
    given = _given(_named(list(syncs.objects), names), leaving)
    is_gits = isinstance(record, PublishRecord) and bool(record.managed_by_git)
    if is_gits:
        given = _as_git_has_them(run, cluster, root, given)
    elif has_overlay:
        # The root's own build will show what the user's patches make of them. Until then, as they are now.
        live = {ref: cluster.get(ref) for ref, item in given.items() if item and ref.is_flux_kind}
        given |= {ref: _keeping(given[ref] or {}, item) for ref, item in live.items() if item}
    asked = Request(
        owner=checks.scope.name,
        main=root.root,
        given=given,
        allow_prune={Ref.parse(_named(ref.stored, names)): one for ref, one in syncs.allow_prune.items()},
        ours={*root.objects.owned, *leaving},
        publications=[*published, *_pushes(run)],
        is_taking_over=has_moved,
        is_root=not is_gits,
        spared=leaving if is_gits else {*pruning.spared(run, root), *root.objects.owned, *leaving},
    )
    return forecasting.forecast(run, cluster, asked)


def _as_git_has_them(
    run: Run, cluster: Cluster, root: RootInCluster, given: Mapping[Ref, Object | None]
) -> dict[Ref, Object | None]:
    """Only Secrets and variables are the program's."""
    start = run.memory(Starts).get(root.cluster)
    starting = {Ref.of(item): item for item in start.objects} if start else {}
    flux_objects = [ref for ref, item in given.items() if item and ref.is_flux_kind]
    found = {ref: item for ref in flux_objects if (item := cluster.get(ref) or starting.get(ref))}
    # The program names the root's repository too, so its URL holds no secret. Other sources are anyone's.
    own = source_of(found[root.root]) if root.root in found else None
    ours = {ref: item for ref, item in found.items() if ref.kind == "Kustomization"}
    if own and own in found:
        ours[own] = found[own] | {"metadata": {"namespace": own.namespace, "name": own.name}}
    leaving = cluster.get_all(ref for ref, item in given.items() if not item and ref.is_flux_kind)
    flux_objects += [ref for ref, item in leaving.items() if inventory.is_delivered(cluster, item)]
    return {ref: item for ref, item in given.items() if ref not in flux_objects} | ours


def _leaving(cluster: Cluster, owner: Owner, former: Mapping[Ref, str], retained: Collection[str]) -> list[Ref]:
    """One that has left in an earlier run may since have been made anew by someone else."""
    refs = [ref for ref, part in former.items() if part in ("sync", "secrets") and part not in retained]
    return [ref for ref, item in cluster.get_all(refs).items() if owner.may_delete(item)]


def _given(objects: list[Object], leaving: list[Ref]) -> dict[Ref, Object | None]:
    return dict.fromkeys(leaving) | {
        Ref.of(item): item for item in objects if isinstance(item["metadata"]["name"], str)
    }


def _keeping(wanted: Object, live: Object) -> Object:
    return wanted | {"spec": {key: value for key, value in live["spec"].items() if key != "suspend"} | wanted["spec"]}


def _pushes(run: Run) -> list[Publication]:
    return [*map(publications.of_push, artifacts.planned_pushes(run))]


def _place(record: PublishRecord | None) -> object:
    return record and (record.url, record.branch, record.folder)


def _unknown(ref: Ref) -> Object:
    metadata = {"namespace": ref.namespace, "name": ref.name}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata, "data": UNKNOWN}


def _unplaced(ref: Ref, names: Collection[str]) -> Ref:
    return Ref.parse(_named(ref.stored, dict.fromkeys(names, "unknown")))


def _named(value: Any, names: Mapping[str, str]) -> Any:
    """With the names that the claim has settled in place of their placeholders."""
    if isinstance(value, dict):
        return {key: _named(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [_named(inner, names) for inner in value]
    for placeholder, name in names.items() if isinstance(value, str) else ():
        value = value.replace(placeholder, name)
    return value
