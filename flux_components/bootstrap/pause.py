"""Holds a root Kustomization still while Pulumi changes what it also applies.

Left running, the root would put its last revision back over the new objects, and over its own source and path. A field
that both have applied would also outlive its removal by either, so the fields are ours only during the pause.
"""

import base64
import contextlib
import secrets
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from flux_components.adoption import field_managers
from flux_components.bootstrap import pause_rules, pruning, root_files
from flux_components.bootstrap.pause_rules import Pause, Suspended, resume_command, suspension_of
from flux_components.clients.kube import inventory
from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.errors import ApiError, ClusterError, FluxError
from flux_components.model.marks import PAUSED
from flux_components.model.objects import CRD, Object, Ref, annotations, source_of
from flux_components.model.publishing import AWAITING_MERGE, ResumeRecord, RootInCluster, RootRecord, known_part
from flux_components.model.stored import decode, encode
from flux_components.readiness import patience, waiting
from flux_components.readiness.reconciliation import is_applying
from flux_components.run.run import Run

_IDLE_SECONDS = 120
# Flux gives a fetch 60 s by default.
_FETCH_SECONDS = 70
_PATCH_ATTEMPTS = 8
_OUR_SUSPENSIONS = (Suspended.BY_A_RUN, Suspended.UNTIL_MERGED)


class _SeenRoots(dict[str, Object | None]):
    """As the publishers found them. A run that publishes nothing thus reads each root once."""


def prepare(run: Run, record: RootRecord) -> bool:
    """Whether a killed run has left the root paused.

    The publisher takes such a pause over, so that this run ends it however the run ends.
    """
    if not (known := known_part(RootInCluster, record)) or not (cluster := run.cluster_to_inspect(known)):
        return False
    root = run.memory(_SeenRoots)[_key(known)] = cluster.get(known.root)
    return root is not None and suspension_of(root) is Suspended.BY_A_RUN


def publish_paused(
    run: Run, record: RootInCluster, files: root_files.Files, variables: str | None, publish: Callable[[], str | None]
) -> str | None:
    """`publish` returns the commit or digest. The root stays paused until `resume`, or until the run ends."""
    cluster = run.recorded_cluster(record)
    run.memory(_SeenRoots).pop(_key(record), None)
    if not (root := _started_root(cluster, record.root)):
        _stop_pruning(cluster, record)
        published = publish()
    else:
        paused = _plan_pause(cluster, record, root, files, variables)
        _end_with_run(run, paused)
        try:
            _suspend(cluster, record.root, paused.mark, pruning.spared(run, record).__contains__)
            _stop_pruning(cluster, record)
            published = publish()
        except FluxError:
            if message := _end(cluster, paused):
                run.report(message)
            run.at_exit.cancel(_key(record))
            raise
        paused = replace(paused, published=published)
        _end_with_run(run, paused)
        # Now, since the change may stop source-controller.
        _end_with_run(run, _fetch(cluster, paused, source_of(root)))
    _take_fields(cluster, record.objects.owned)
    return published


def pause_until_merged(run: Run, record: RootInCluster) -> str:
    """Someone else commits our files while no `up` is running. Returns what to tell the user, if anything."""
    if not (exposed := run.declarations.unlisted(record.cluster, record.root)):
        return ""
    cluster = run.recorded_cluster(record)
    if not _started_root(cluster, record.root):
        return ""
    is_ours = _suspend(cluster, record.root, AWAITING_MERGE, pruning.spared(run, record).__contains__)
    afterwards = (
        f"The `pulumi up` after the merge resumes it. To keep it suspended longer, remove its annotation {PAUSED}."
        if is_ours
        else f"Run {resume_command(record.root)} only after that `pulumi up`."
    )
    return f"\nUntil then {record.root} stays suspended, since it would prune {exposed[0]}. {afterwards}"


def pause(cluster: Cluster, root: Ref, is_spared: Callable[[Ref], bool]) -> None:
    """For a root that is about to be deleted."""
    if _started_root(cluster, root):
        _suspend(cluster, root, "true", is_spared)


def needs_resuming(run: Run, record: ResumeRecord) -> bool:
    """Whether the root has a mark, be it of this run or of one that was killed."""
    root = run.memory(_SeenRoots).get(_key(record))
    if root is None and (cluster := run.cluster_to_inspect(record)):
        root = cluster.get(record.root)
    if root is None:
        return False
    if suspension_of(root) is Suspended.BY_SOMEONE_ELSE:
        run.report(
            f"warning: {record.root} is suspended, by a person or by a run that failed, and `pulumi up` leaves it so. "
            f"Once `pulumi up` has applied the program, run {resume_command(record.root)}."
        )
    return PAUSED in annotations(root)


def hand_fields_back(run: Run, record: ResumeRecord) -> None:
    """Between two runs Flux alone holds what is published, so that a commit can also remove a field."""
    if record.checks and (cluster := run.cluster_to_inspect(record)):
        transformed = {Ref.of(one.before): one for one in record.checks.transformed}
        live = cluster.get_all(record.checks.published)
        side_by_side(lambda ref: field_managers.hand_to_flux(cluster, live[ref], transformed.get(ref)), live)


def resume(run: Run, record: ResumeRecord) -> None:
    setting = waiting.Setting(report=run.report, old_credentials=patience.old_credentials(run, record.cluster))
    _resume_after_fetch(run.recorded_cluster(record), record.root, record.timeout, setting)
    run.at_exit.cancel(_key(record))


def resume_if_it_fetches(cluster: Cluster, root: Ref) -> None:
    """For a root that outlives its component. With a source that cannot fetch, it would go back to an old revision."""
    if (live := cluster.get(root, metadata_only=True)) and PAUSED in annotations(live):
        with contextlib.suppress(ClusterError):
            _resume_after_fetch(cluster, root, _FETCH_SECONDS, waiting.Setting())


def end_at_exit(stored: dict[str, Any]) -> str | None:
    """The run has ended short of `resume`."""
    paused = decode(Pause, stored)
    try:
        return _end(Run().recorded_cluster(paused), paused)
    except FluxError as error:
        return _cannot_end(paused, error)


def _plan_pause(
    cluster: Cluster, record: RootInCluster, root: Object, files: root_files.Files, variables: str | None
) -> Pause:
    wanted = {Ref.of(item): item for item in root_files.documents(files[root_files.SYNC_FILE]) or ()}
    found = suspension_of(root)
    return Pause(
        connection=record.connection,
        cluster=record.cluster,
        root=record.root,
        mark=f"run-{secrets.token_hex(8)}",
        root_spec=wanted[record.root]["spec"],
        source_spec=wanted[source_of(wanted[record.root])]["spec"],
        variables=variables,
        with_variables=tuple(ref.name for ref, item in wanted.items() if _has_own_variables(item)),
        awaited_merge=found is Suspended.UNTIL_MERGED,
        ran_on=pause_rules.revision_of(cluster.get(source_of(root)) or {}) if found is Suspended.NO else None,
    )


def _end_with_run(run: Run, paused: Pause) -> None:
    run.at_exit.register(_key(paused), end_at_exit, encode(paused))


def _key(record: Pause | RootInCluster | ResumeRecord) -> str:
    return f"pause {record.cluster} {record.root}"


def _end(cluster: Cluster, paused: Pause) -> str | None:
    """Returns what to tell the user."""
    name = f"{paused.root} at {cluster.server}"

    def is_own(live: Object) -> bool:
        return annotations(live).get(PAUSED) == paused.mark

    def finish(mark: str | None, *, lift: bool) -> bool:
        return _patch(cluster, paused.root, lambda live: _unpausing(live, mark, lift=lift) if is_own(live) else None)

    try:
        if not (root := cluster.get(paused.root)) or not is_own(root):
            return None
        if suspension_of(root) is not Suspended.BY_A_RUN:
            finish(None, lift=False)
            return None
        if paused.awaited_merge and paused.published is None:
            finish(AWAITING_MERGE, lift=False)
            return f"warning: {name} stays suspended until a `pulumi up` finds Flux's files merged."
        paused = _fetch(cluster, paused, source_of(root))
        source, variables = cluster.get(source_of(root)) or {}, _live_variables(cluster, paused)
        obstacle = pause_rules.obstacle_to_resuming(paused, root, source, variables)
        if not finish(None, lift=not obstacle):
            return None
    except ClusterError as error:
        return _cannot_end(paused, error)
    if not obstacle:
        return f"{name} was suspended for a change that did not finish, and is running again."
    return (
        f"warning: {name} is suspended, and applies nothing. It could undo the change or prune by accident, since "
        f"{obstacle}.\nRun `pulumi up` until nothing but the suspension stops it, and then "
        f"{resume_command(paused.root)}. No later run resumes it."
    )


def _cannot_end(paused: Pause, error: FluxError) -> str:
    return (
        f"warning: {paused.root} was suspended for this change, and may be so still. {error}\n"
        "The next `pulumi up` that succeeds resumes it."
    )


def _started_root(cluster: Cluster, root: Ref) -> Object | None:
    live = cluster.get(root)
    return live if live and live.get("status", {}).get("lastAttemptedRevision") else None


def _suspend(cluster: Cluster, root: Ref, mark: str, is_spared: Callable[[Ref], bool]) -> bool:
    """Whether the suspension is ours. Someone else's is theirs to lift."""

    def pausing(live: Object) -> Object | None:
        is_theirs = suspension_of(live) is Suspended.BY_SOMEONE_ELSE
        return None if is_theirs else {"metadata": {"annotations": {PAUSED: mark}}, "spec": {"suspend": True}}

    if is_ours := _patch(cluster, root, pausing):
        wait_until_none(lambda: [True] * _is_applying(cluster, root), _IDLE_SECONDS)
    if live := cluster.get(root):
        # A root that the flux CLI made would prune these as soon as Git stops listing them.
        inventory.forget(
            cluster, live, lambda ref: is_spared(ref) or (ref.kind == CRD and ref.name.endswith(".fluxcd.io"))
        )
    return is_ours


def _stop_pruning(cluster: Cluster, record: RootInCluster) -> None:
    """The root itself is applied last. Whoever resumes it after a failed run must not set off pruning."""
    if not record.prune and cluster.get(record.root, metadata_only=True):
        cluster.patch(record.root, {"spec": {"prune": False}})


def _fetch(cluster: Cluster, paused: Pause, source: Ref) -> Pause:
    """Have the source fetch if it can, whatever the outcome."""
    live = cluster.get(source)
    if not live or live["spec"].get("suspend") or pause_rules.has_fetched(paused, live):
        return paused
    if not _runs(cluster, paused.root.namespace, "source-controller"):
        return paused
    asked = replace(paused, request=waiting.request(cluster, source))
    wait_until_none(
        lambda: [] if pause_rules.has_answered(asked, cluster.get(source) or {}) else [True], _FETCH_SECONDS
    )
    return asked


def _resume_after_fetch(cluster: Cluster, root: Ref, seconds: float, setting: waiting.Setting) -> None:
    if not (live := cluster.get(root)):
        return
    if suspension_of(live) in _OUR_SUSPENSIONS:
        waiting.wait_for_fetch(cluster, source_of(live), time.monotonic() + seconds, setting)
    _patch(cluster, root, lambda now: _unpausing(now, None, lift=True) if PAUSED in annotations(now) else None)


def _unpausing(root: Object, mark: str | None, *, lift: bool) -> Object:
    is_lifted = lift and suspension_of(root) in _OUR_SUSPENSIONS
    return {"metadata": {"annotations": {PAUSED: mark}}, "spec": {"suspend": None} if is_lifted else {}}


def _patch(cluster: Cluster, root: Ref, decide: Callable[[Object], Object | None]) -> bool:
    """Patch the very version that `decide` has seen, since a person may suspend the root at any moment."""
    for attempts_left in reversed(range(_PATCH_ATTEMPTS)):
        if not (live := cluster.get(root)) or not (changes := decide(live)):
            break
        changes["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
        try:
            return cluster.patch(root, changes) is not None
        except ApiError as error:
            if error.status != 409 or not attempts_left:
                raise
    return False


def _has_own_variables(item: Object) -> bool:
    own = {"kind": "ConfigMap", "name": f"{item['metadata']['name']}-variables"}
    return own in item["spec"].get("postBuild", {}).get("substituteFrom", ())


def _live_variables(cluster: Cluster, paused: Pause) -> str:
    def read(kind: str, name: str) -> dict[str, str]:
        return (cluster.get(Ref("v1", kind, paused.root.namespace, f"{name}-variables")) or {}).get("data") or {}

    by_sync = {}
    for name in paused.with_variables:
        secret = {key: base64.b64decode(value).decode(errors="replace") for key, value in read("Secret", name).items()}
        by_sync["" if name == paused.root.name else name] = read("ConfigMap", name) | secret
    return root_files.digest_of_variables(by_sync)


def _take_fields(cluster: Cluster, refs: Iterable[Ref]) -> None:
    """Make us the only manager of what Flux has applied. It removes what leaves a CRD's metadata itself."""
    live = cluster.get_all(ref for ref in refs if ref.kind != CRD)
    side_by_side(lambda item: field_managers.take_from_flux(cluster, item), live.values())


def _is_applying(cluster: Cluster, root: Ref) -> bool:
    return is_applying(cluster.get(root) or {}) and _runs(cluster, root.namespace, "kustomize-controller")


def _runs(cluster: Cluster, namespace: str, controller: str) -> bool:
    live = cluster.get(Ref("apps/v1", "Deployment", namespace, controller)) or {}
    return bool(live.get("status", {}).get("availableReplicas"))
