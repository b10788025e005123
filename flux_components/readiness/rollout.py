"""Whether a controller has come up, and why not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from flux_components.model.digests import json_digest
from flux_components.model.objects import Object, Ref, annotations, condition, is_terminating, labels_of
from flux_components.readiness.verdicts import Cause, State, Verdict

_REVISION = "deployment.kubernetes.io/revision"
_TEMPLATE = "pod-template-hash"
_FATAL_WAITS = {
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
}
_START_UP_TAINTS = ("not-ready", "network-unavailable", "uninitialized")
_SCALE_UP_EVENTS = {"TriggeredScaleUp", "Nominated"}
# Their replicas that stand by never report ready, since only the leader serves artifacts. So with their shards.
_READY_WITH_ONE = ("source-controller", "source-watcher")


@dataclass(frozen=True)
class Rollout:
    """A Deployment, with what its selector matches. Nodes and events matter only while a pod is unschedulable."""

    deployment: Object
    replica_sets: Sequence[Object] = ()
    pods: Sequence[Object] = ()
    nodes: Sequence[Object] = ()
    events: Sequence[Object] = ()


def unfinished(deployments: Collection[Object], names: Collection[str]) -> dict[str, Object | None]:
    """Those of the named that are missing or have not rolled out."""
    live = _by_name(deployments)
    return {name: live.get(name) for name in names if name not in live or not _has_rolled_out(live[name])}


def fingerprint(deployments: Collection[Object], names: Collection[str]) -> str:
    """Changes when one of the named is edited, though not when it is only restarted."""
    specs = {name: _unrestarted(item["spec"]) for name, item in _by_name(deployments).items()}
    return json_digest([specs.get(name) for name in names])


def is_unschedulable(pod: Object) -> bool:
    return condition(pod, "PodScheduled").get("reason") == "Unschedulable"


def judge(rollout: Rollout) -> Verdict:
    deployment = rollout.deployment
    if _has_rolled_out(deployment):
        return Verdict(State.READY)
    for replica_set in (current := _current_replica_sets(rollout)):
        if (failure := condition(replica_set, "ReplicaFailure")).get("status") == "True":
            return Verdict(State.FAILING, Cause.of(replica_set, failure))
    templates = {labels_of(replica_set)[_TEMPLATE] for replica_set in current}
    for pod in rollout.pods:
        if labels_of(pod).get(_TEMPLATE) not in templates or is_terminating(pod):
            continue
        if is_unschedulable(pod):
            return _judge_scheduling(rollout, pod)
        for container in pod["status"].get("containerStatuses") or ():
            waiting = container.get("state", {}).get("waiting", {})
            if waiting.get("reason") in _FATAL_WAITS or (container.get("restartCount") and not container["ready"]):
                ref, path = Ref.of(pod), ".status.containerStatuses[*].state.waiting.message"
                logs = f"See `kubectl logs -n {ref.namespace} {ref.name}`."
                return Verdict(
                    State.FAILING, Cause(waiting.get("reason", "it exits"), waiting.get("message", ""), ref, path, logs)
                )
    return Verdict(State.WAITING, Cause("its pod has not reported ready", "", Ref.of(deployment), ""))


def _current_replica_sets(rollout: Rollout) -> list[Object]:
    """An earlier, failed revision says nothing about this one, and may quote a secret that this one lacks."""
    deployment = rollout.deployment
    if deployment.get("status", {}).get("observedGeneration", 0) < deployment["metadata"]["generation"]:
        return []
    revision = annotations(deployment).get(_REVISION)
    return [replica_set for replica_set in rollout.replica_sets if annotations(replica_set).get(_REVISION) == revision]


def _judge_scheduling(rollout: Rollout, pod: Object) -> Verdict:
    """A new cluster's nodes, and an autoscaler's, take minutes to arrive."""
    scheduled = condition(pod, "PodScheduled")
    message = scheduled.get("message", "")
    may_pass = "no nodes available" in message or any(
        event.get("reason") in _SCALE_UP_EVENTS and event["involvedObject"].get("uid") == pod["metadata"]["uid"]
        for event in rollout.events
    )
    if "free ports" in message:
        advice = "With host_network each replica needs a node of its own. See first_host_port in Controllers."
        # helm-controller may take minutes to finish its work, and holds its host ports until then.
        may_pass = may_pass or any(map(is_terminating, rollout.pods))
    elif "taint" in message and _waits_for_a_starting_node(pod, rollout.nodes):
        advice = "A node is not ready. If Flux is to install its network plugin, pass Controllers(host_network=True)."
        may_pass = True
    else:
        advice = "See tolerations, node_selector, affinity and resources in Controllers."
    cause = Cause.of(pod, scheduled | {"reason": "its pod is unschedulable"}, advice)
    return Verdict(State.WAITING if may_pass else State.FAILING, cause)


def _waits_for_a_starting_node(pod: Object, nodes: Sequence[Object]) -> bool:
    """Newer schedulers do not say which taints keep a pod off."""
    tolerated = {item.get("key") for item in pod["spec"].get("tolerations", ()) if item.get("effect") != "NoExecute"}
    taints = {taint["key"] for node in nodes for taint in node["spec"].get("taints") or ()}
    return any(key.endswith(_START_UP_TAINTS) for key in taints - tolerated)


def _has_rolled_out(deployment: Object) -> bool:
    wanted, status = deployment["spec"]["replicas"], deployment.get("status", {})
    needed = min(wanted, 1) if deployment["metadata"]["name"].startswith(_READY_WITH_ONE) else wanted
    return bool(
        status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
        and status.get("updatedReplicas", 0) == status.get("replicas", 0) == wanted
        and status.get("availableReplicas", 0) >= needed
    )


def _by_name(deployments: Collection[Object]) -> Mapping[str, Object]:
    return {item["metadata"]["name"]: item for item in deployments}


def _unrestarted(spec: Object) -> Object:
    template = spec["template"]
    notes = {key: value for key, value in annotations(template).items() if key != "kubectl.kubernetes.io/restartedAt"}
    return spec | {"template": template | {"metadata": template["metadata"] | {"annotations": notes}}}
