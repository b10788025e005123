"""Applies an install's CRDs, and reads and deletes its former ones."""

import contextlib
import json
from collections.abc import Collection, Iterable, Mapping
from typing import cast

from flux_components.clients import cache
from flux_components.clients.kube.api_versions import objects_of
from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.clients.kube.finalizers import still_terminating
from flux_components.clients.kube.marked_objects import live_root
from flux_components.errors import ApiError, ClusterError, DistributionError
from flux_components.model.crds import kind_of
from flux_components.model.marks import as_restored, marks
from flux_components.model.objects import (
    COMPONENT_LABEL,
    CRD,
    CRD_API,
    Object,
    Ref,
    condition,
    crd_ref,
    is_terminating,
    labels_of,
)
from flux_components.model.stored import Props, inputs
from flux_components.model.upgrade import CrdsChecks, CrdsRecord, CrdSummary
from flux_components.upgrade.former_crds import FormerCrd, former_among


def summarise(crd: Object) -> Props:
    """A `CrdSummary`, as the program gives it."""
    return inputs(
        metadata={key: value for key, value in crd["metadata"].items() if key != "name"},
        spec=cache.store(json.dumps(crd["spec"], sort_keys=True, default=str).encode()),
    )


def manifests(record: CrdsRecord) -> list[Object]:
    def whole(name: str) -> Object:
        if (spec := cache.load(cast(CrdSummary, record.crds[name]).spec)) is None:
            raise DistributionError(f"the cache lost the CRD {name} during this run. Run again.")
        return {"apiVersion": CRD_API, "kind": CRD, "metadata": _metadata(name, record), "spec": json.loads(spec)}

    return [*map(whole, record.crds)]


def apply_crds(cluster: Cluster, crds: Iterable[Object], seconds: float) -> dict[str, str]:
    """Apply them and wait until they are served. Returns the state of each, for `have_drifted`."""
    applied = side_by_side(lambda crd: _apply(cluster, crd), crds)
    wait_until_served(cluster, applied, seconds)
    return {crd["metadata"]["name"]: _state(crd) for crd in applied}


def wait_until_served(cluster: Cluster, crds: Iterable[Object], seconds: float) -> None:
    waiting = list(crds)

    def pending() -> list[Object]:
        # One at a time: the server is busy establishing them, and a whole CRD is costly to send.
        while waiting:
            name = waiting[0]["metadata"]["name"]
            if not _is_established(waiting[0]):
                waiting[0] = cluster.get(crd_ref(name)) or {"metadata": {"name": name}}
            if not (_is_established(waiting[0]) and _answers(cluster, waiting[0])):
                if (names := condition(waiting[0], "NamesAccepted")).get("status") == "False":
                    raise ClusterError(
                        f"The CRD {name} cannot be served, since another CRD has one of its names: "
                        f"{names.get('message')}.\nRemove that one, then run again."
                    )
                break
            del waiting[0]
        return waiting

    if late := wait_until_none(pending, seconds):
        raise ClusterError(
            f"The API server has stored the CRD {late[0]['metadata']['name']}, and does not serve it after "
            f"{seconds:g} s. It may be overloaded.\nRun again, or raise ready_timeout."
        )


def have_drifted(cluster: Cluster, record: CrdsRecord) -> bool:
    """A change in the metadata leaves the generation as it was."""
    live = cluster.get_all(map(crd_ref, record.crds))
    intact = {ref.name: _state(crd) for ref, crd in live.items() if _still_has(crd, _metadata(ref.name, record))}
    return record.states != intact


def read_former(cluster: Cluster, wanted: Collection[str], checks: CrdsChecks) -> list[FormerCrd]:
    root = live_root(cluster, checks.scope.root)

    def examine(listed: Object) -> FormerCrd:
        crd, component = cluster.get(Ref.of(listed)), labels_of(listed).get(COMPONENT_LABEL)
        objects = sorted(map(Ref.of, objects_of(cluster, crd) if crd else ()), key=str)
        if not component or component in checks.controllers:
            return FormerCrd(listed, objects)
        running = cluster.find("apps/v1", "Deployment", labels=f"{COMPONENT_LABEL}={component}", metadata_only=True)
        return FormerCrd(listed, objects, [as_restored(item, root) for item in running])

    live = cluster.find(CRD_API, CRD, labels="app.kubernetes.io/part-of=flux", metadata_only=True)
    return side_by_side(examine, former_among(live, wanted, checks.scope, root))


def delete_if_empty(cluster: Cluster, uids: Mapping[str, str], seconds: float) -> None:
    """Looks once more, since an object may have come since the run was planned."""

    def delete(name: str) -> None:
        crd = cluster.get(crd_ref(name))
        if crd and crd["metadata"]["uid"] == uids[name] and not objects_of(cluster, crd):
            cluster.delete(crd)

    side_by_side(delete, uids)
    wait_until_none(lambda: still_terminating(cluster, map(crd_ref, uids)), seconds)


def _metadata(name: str, record: CrdsRecord) -> Object:
    given = cast(CrdSummary, record.crds[name]).metadata
    ours = marks(crd_ref(name), record.owner, record.claim_id, retained=record.retained)
    return given | {"name": name, "annotations": given.get("annotations", {}) | ours}


def _still_has(crd: Object, metadata: Object) -> bool:
    return not is_terminating(crd) and all(
        (metadata.get(field) or {}).items() <= (crd["metadata"].get(field) or {}).items()
        for field in ("labels", "annotations")
    )


def _apply(cluster: Cluster, crd: Object) -> Object:
    try:
        return cluster.apply(crd)
    except ApiError as error:
        if "storedVersions" not in str(error):
            raise
        raise ClusterError(
            f"version: the CRD {crd['metadata']['name']} still has objects stored in an API version that this Flux "
            "does not have. Run `pulumi up` again, without --target, to have them migrated."
        ) from None


def _answers(cluster: Cluster, crd: Object) -> bool:
    """The first request opens the kind's storage. If that is a controller's watch, it is turned away for a second."""
    served = (f"{crd['spec']['group']}/{version['name']}" for version in crd["spec"]["versions"] if version["served"])
    if not (api_version := next(served, None)):
        return True
    with contextlib.suppress(ApiError):
        cluster.get(Ref(api_version, kind_of(crd), "default", "any"), metadata_only=True)
    return bool(cluster.kind(api_version, kind_of(crd)))


def _is_established(crd: Object) -> bool:
    return condition(crd, "Established").get("status") == "True"


def _state(crd: Object) -> str:
    return f"{crd['metadata']['uid']}/{crd['metadata']['generation']}"
