"""Finds the workload that a health check waits for. Flux names it only once the check has timed out."""

from collections.abc import Iterable

from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.model.objects import Object, Ref, condition
from flux_components.readiness import rollout
from flux_components.readiness.tree_reading import unless_forbidden
from flux_components.readiness.verdicts import Cause

_KINDS = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ("batch", "Job")}
_MOST_READS = 100


def first_unready(cluster: Cluster, refs: Iterable[Ref]) -> tuple[Object, Cause] | None:
    workloads = [ref for ref in refs if (ref.group, ref.kind) in _KINDS][:_MOST_READS]
    for item in filter(None, side_by_side(cluster.get, workloads)):
        if cause := _cause(cluster, item):
            return item, cause
    return None


def read_rollout(cluster: Cluster, deployment: Object) -> rollout.Rollout:
    namespace, labels = deployment["metadata"]["namespace"], deployment["spec"]["selector"].get("matchLabels")
    if not labels:
        return rollout.Rollout(deployment)
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    replica_sets = cluster.find("apps/v1", "ReplicaSet", namespace, labels=selector)
    pods = cluster.find("v1", "Pod", namespace, labels=selector)
    nodes: list[Object] = []
    if any(map(rollout.is_unschedulable, pods)):
        with unless_forbidden():
            nodes = cluster.find("v1", "Node")
    return rollout.Rollout(deployment, replica_sets, pods, nodes)


def _cause(cluster: Cluster, item: Object) -> Cause | None:
    ref, status = Ref.of(item), item.get("status", {})
    if ref.kind == "Deployment":
        is_late = rollout.unfinished([item], [ref.name])
        return rollout.judge(read_rollout(cluster, item)).cause if is_late else None
    if ref.kind == "Job":
        if (failure := condition(item, "Failed")).get("status") == "True":
            return Cause.of(item, failure)
        return None if condition(item, "Complete").get("status") == "True" else Cause("it has not ended", "", ref, "")
    wanted = item["spec"]["replicas"] if ref.kind == "StatefulSet" else status.get("desiredNumberScheduled", 0)
    ready = status.get("readyReplicas" if ref.kind == "StatefulSet" else "numberReady", 0)
    return Cause(f"{ready} of its {wanted} pods are ready", "", ref, "") if ready < wanted else None
