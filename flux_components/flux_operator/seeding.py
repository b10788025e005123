"""Makes the operator's objects, or the FluxInstance, as if Flux had applied them, and keeps only our marks on them.

An apply removes the fields that its own manager held alone. So Flux's first one drops every setting that Git lacks.
"""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import replace

from flux_components.adoption import field_managers
from flux_components.clients import cache
from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.errors import ApiError, DistributionError
from flux_components.flux_operator import operated
from flux_components.flux_operator.differences import with_integers
from flux_components.flux_operator.handover import take_snapshot
from flux_components.flux_operator.handover_rules import Snapshot, with_release_of
from flux_components.model.marks import FIELD_MANAGER, GIT, MANAGED_BY, marks
from flux_components.model.objects import CRD, PRUNE, Object, Ref, annotations, condition
from flux_components.model.operator_handover import APPLIER, CopiesInGit, OperatorSeedRecord, Seed, is_set_from_git
from flux_components.model.secrecy import SECRET_FIELDS
from flux_components.readiness import patience
from flux_components.readiness.troubles import outlook
from flux_components.readiness.verdicts import Outlook
from flux_components.run.run import Run
from flux_components.upgrade import crds

_BEFORE_APPLYING = ("ArtifactFailed", "BuildFailed")


def settle(run: Run, old: OperatorSeedRecord | None, new: OperatorSeedRecord) -> OperatorSeedRecord:
    if not (cluster := run.cluster_to_inspect(new)):
        return new
    return plan_seeding(old.objects if old else {}, new, take_snapshot(cluster, new.objects))


def plan_seeding(last: Mapping[Ref, Seed], new: OperatorSeedRecord, snapshot: Snapshot) -> OperatorSeedRecord:
    """While Flux applies any of the objects, one that is missing is for Git to bring back, or not."""
    is_held = any(map(snapshot.holder, snapshot.live.values()))

    def is_due(ref: Ref) -> bool:
        if (item := snapshot.live.get(ref)) is None:
            return not is_held
        return not is_set_from_git(item) and (ref not in last or last[ref].manifest != new.objects[ref].manifest)

    unsettled = (ref for ref, item in snapshot.live.items() if not _has_only_marks(item, _marks(item, new)))
    return replace(new, to_apply=tuple(filter(is_due, new.objects)) or None, to_let_go=tuple(unsettled) or None)


def seed(run: Run, record: OperatorSeedRecord) -> None:
    cluster, due = run.recorded_cluster(record), record.to_apply or ()
    side_by_side(lambda item: _let_go(cluster, item, record), cluster.get_all(record.to_let_go or ()).values())
    # The Deployment comes last, so that its pod finds all the rest.
    side_by_side(lambda ref: _apply(run, cluster, ref, record), [ref for ref in due if ref.kind != "Deployment"])
    side_by_side(lambda ref: _apply(run, cluster, ref, record), [ref for ref in due if ref.kind == "Deployment"])


def whole(manifest: Object) -> Object:
    if manifest["kind"] != CRD:
        return dict(with_integers(manifest))
    if (spec := cache.load(manifest["spec"])) is None:
        raise DistributionError(f"the cache lost the CRD {manifest['metadata']['name']} during this run. Run again.")
    return manifest | {"spec": json.loads(spec)}


def _apply(run: Run, cluster: Cluster, ref: Ref, record: OperatorSeedRecord) -> None:
    manifest, live = whole(record.objects[ref].manifest), cluster.get(ref, metadata_only=True)
    if live and is_set_from_git(live):
        return
    seconds = patience.for_the_cluster(run, record.owner)

    def put(item: Object) -> None:
        if cluster.get(ref, metadata_only=True):
            cluster.apply(item, APPLIER)
        else:
            _create(cluster, item, record, seconds)

    copy = run.memory(CopiesInGit).get(record.cluster)
    if copy and Ref.of(copy) == ref and (newer := with_release_of(copy, manifest)) != manifest:
        # Git's release may need the operator that Git holds. The program's then brings both.
        with contextlib.suppress(ApiError):
            put(newer)
            if _can_be_built(cluster, ref, seconds):
                return
    put(manifest)


def _create(cluster: Cluster, manifest: Object, record: OperatorSeedRecord, seconds: float) -> None:
    """In one request with the marks, so that a run that is cut short leaves nothing unmarked."""
    metadata = manifest["metadata"] | {"annotations": annotations(manifest) | _marks(manifest, record)}
    if manifest["kind"] == CRD:
        crds.apply_crds(cluster, [manifest | {"metadata": metadata}], seconds)
    else:
        cluster.apply(manifest | {"metadata": metadata})
    for made in cluster.get_all([Ref.of(manifest)]).values():
        _let_go(cluster, made, record)


def _can_be_built(cluster: Cluster, instance: Ref, seconds: float) -> bool:
    """False too if the operator does not say."""
    verdicts: list[bool] = []

    def pending() -> list[bool]:
        live = cluster.get(instance) or {}
        ready = condition(live, "Ready")
        if ready and ready.get("observedGeneration") == live["metadata"]["generation"]:
            if ready.get("reason") in _BEFORE_APPLYING:
                if outlook(live["kind"], ready["reason"], ready.get("message", "")) is not Outlook.PASSING:
                    verdicts.append(False)
            elif operated.applied_for(cluster, live):
                verdicts.append(True)
        return [] if verdicts else [True]

    wait_until_none(pending, seconds)
    return any(verdicts)


def _let_go(cluster: Cluster, item: Object, record: OperatorSeedRecord) -> None:
    ref = Ref.of(item)
    field_managers.hand_to_flux(cluster, item)
    named = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace", "uid")}
    cluster.apply(
        {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": named | {"annotations": _marks(item, record)}}
    )


def _marks(item: Object, record: OperatorSeedRecord) -> dict[str, str]:
    given = record.objects[ref := Ref.of(item)]
    ours = marks(ref, record.owner, record.claim_id, retained=given.is_retained) | {MANAGED_BY: GIT}
    if given.secret_fields:
        ours[SECRET_FIELDS] = given.secret_fields
    # Unless Git says otherwise. A revert of the commit that added the manifests would remove Flux.
    if annotations(item).get(PRUNE, "disabled") == "disabled":
        ours[PRUNE] = "disabled"
    return ours


def _has_only_marks(item: Object, ours: Mapping[str, str]) -> bool:
    entries = item["metadata"].get("managedFields") or ()
    held = [entry["fieldsV1"] for entry in entries if entry.get("manager") == FIELD_MANAGER]
    only_marks: Object = {"f:metadata": {"f:annotations": {f"f:{key}": {} for key in ours}}}
    return ours.items() <= annotations(item).items() and held == [only_marks]
