"""Refuses shards that leave out objects which a controller reconciles now. Deleting such an object would hang."""

from collections.abc import Iterable

from flux_components.clients.kube.api_versions import objects_of
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.errors import OptionError
from flux_components.model.claim import Shards
from flux_components.model.objects import COMPONENT_LABEL, CRD, CRD_API, Object, Ref, labels_of, listing

_SELECTOR = "--watch-label-selector="


def refuse_stranding(cluster: Cluster, namespace: str, shards: Shards) -> None:
    """It lists objects only if a controller watches other ones than the shards call for."""
    running = cluster.find("apps/v1", "Deployment", namespace, labels="app.kubernetes.io/part-of=flux")
    changing = [deployment for deployment in running if _may_lose_objects(deployment, shards)]
    lines: list[str] = []
    for controller in sorted({labels_of(deployment)[COMPONENT_LABEL] for deployment in changing}):
        crds = cluster.find(CRD_API, CRD, labels=f"{COMPONENT_LABEL}={controller}")
        objects = [item for found in side_by_side(lambda crd: objects_of(cluster, crd), crds) for item in found]
        watchers = [deployment for deployment in changing if labels_of(deployment)[COMPONENT_LABEL] == controller]
        lines += (f"{Ref.of(item)}: {labels_of(item)[shards.key]}" for item in stranded(objects, watchers, shards))
    if lines:
        raise OptionError(
            "Controllers.sharding",
            f"no shard would reconcile these objects any more, by their label {shards.key}:\n"
            f"{listing(sorted(lines), most=8)}\n"
            "Give them another shard's label, or none, in Git if they come from there. Then run again.",
        )


def stranded(objects: Iterable[Object], deployments: list[Object], shards: Shards) -> list[Object]:
    """Those that one of the running `deployments` watches, and no controller would."""
    return [
        item
        for item in objects
        if labels_of(item).get(shards.key) not in (None, *shards.names)
        and any(_may_lose_objects(deployment, shards) and _watches(deployment, item) for deployment in deployments)
    ]


def _may_lose_objects(deployment: Object, shards: Shards) -> bool:
    controller, selectors = labels_of(deployment).get(COMPONENT_LABEL), _selectors(deployment)
    # A second selector is the user's own, and stays. So does a source-watcher of a release that cannot shard it.
    if controller not in shards.controllers or selectors[1:] or (controller == "source-watcher" and not selectors):
        return False
    return not selectors or selectors[0] not in (f"!{shards.key}", *(f"{shards.key}={name}" for name in shards.names))


def _watches(deployment: Object, item: Object) -> bool:
    is_elsewhere = item["metadata"].get("namespace") != deployment["metadata"]["namespace"]
    if is_elsewhere and "--watch-all-namespaces=false" in _flags(deployment):
        return False
    for selector in _selectors(deployment):
        key, _, value = selector.partition("=")
        return key[1:] not in labels_of(item) if key.startswith("!") else labels_of(item).get(key) == value
    return True


def _selectors(deployment: Object) -> list[str]:
    return [flag.removeprefix(_SELECTOR) for flag in _flags(deployment) if flag.startswith(_SELECTOR)]


def _flags(deployment: Object) -> list[str]:
    return [flag for one in deployment["spec"]["template"]["spec"]["containers"] for flag in one.get("args", ())]
