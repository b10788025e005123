"""Whether a controller has come up, and why not."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from flux_components.model.digests import json_digest
from flux_components.model.objects import Object, Ref, annotations, condition, is_terminating, labels_of
from flux_components.readiness.verdicts import Cause, Outlook, State, Verdict

_REVISION = "deployment.kubernetes.io/revision"
_TEMPLATE = "pod-template-hash"
_ORDINARY_WAITS = (None, "ContainerCreating", "PodInitializing")
_LASTING_WAITS = re.compile("^InvalidImageName|^ErrImageNeverPull|runAsNonRoot|executable file not found")
# By the cluster's rules. A quota that is used up, or a ServiceAccount or webhook that is not there yet, may heal.
_REJECTED = re.compile(
    "violates PodSecurity|denied (the )?request|is invalid|must specify|usage per (Container|Pod)"
    "|security context constraint"
)
_BAD_FLAG_EXIT = 2
# Go also exits so when a liveness probe has it stopped, which takes longer.
_BAD_FLAG_SECONDS = 10
_START_UP_TAINTS = ("not-ready", "network-unavailable", "uninitialized")
# Their replicas that stand by never report ready, since only the leader serves artifacts. So with their shards.
_READY_WITH_ONE = ("source-controller", "source-watcher")


@dataclass(frozen=True)
class Rollout:
    """A Deployment, with what its selector matches. Nodes matter only while a pod is unschedulable."""

    deployment: Object
    replica_sets: Sequence[Object] = ()
    pods: Sequence[Object] = ()
    nodes: Sequence[Object] = ()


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
            return _failing(Cause.of(replica_set, failure), lasts=bool(_REJECTED.search(failure.get("message", ""))))
    templates = {labels_of(replica_set)[_TEMPLATE] for replica_set in current}
    # An evicted pod stays, and has been replaced.
    pods = [
        pod
        for pod in rollout.pods
        if labels_of(pod).get(_TEMPLATE) in templates
        and not is_terminating(pod)
        and pod["status"].get("phase") != "Failed"
    ]
    if failures := [verdict for pod in pods for verdict in _failures(pod, rollout.nodes)]:
        return max(failures, key=lambda verdict: verdict.outlook is Outlook.LASTING)
    if not all(pod["spec"].get("nodeName") for pod in pods):
        words = "its pod waits for a node or a volume"
    elif any(pod["status"].get("phase") == "Pending" for pod in pods):
        words = "its pod waits for its image, a volume or the network"
    else:
        words = "its pod has not reported ready"
    advice = f"(See `kubectl describe pod -n {Ref.of(pods[0]).namespace} {Ref.of(pods[0]).name}`.)" if pods else ""
    return Verdict(State.WAITING, Cause(words, "", Ref.of(deployment), "", advice))


def _failing(cause: Cause, *, lasts: bool = False) -> Verdict:
    return Verdict(State.FAILING, cause, outlook=Outlook.LASTING if lasts else Outlook.PASSING)


def _failures(pod: Object, nodes: Sequence[Object]) -> Iterator[Verdict]:
    if is_unschedulable(pod):
        yield _failing(_why_unschedulable(pod, nodes))
    ref = Ref.of(pod)
    for field in ("initContainerStatuses", "containerStatuses"):
        for container in pod["status"].get(field) or ():
            state, path = container.get("state", {}), f".status.{field}[*].state.waiting.message"
            reason, message = (state.get("waiting", {}).get(key) for key in ("reason", "message"))
            ended = state.get("terminated") or container.get("lastState", {}).get("terminated") or {}
            if reason not in (*_ORDINARY_WAITS, "CrashLoopBackOff"):
                lasts = bool(_LASTING_WAITS.search(f"{reason}: {message}"))
                yield _failing(Cause(reason, message or "", ref, path), lasts=lasts)
            elif ended.get("exitCode") and not container.get("ready"):
                is_flag = _has_refused_its_flags(ended)
                how = "as on a flag that it does not take" if is_flag else ended.get("reason", "Error")
                logs = f"See `kubectl logs --previous -n {ref.namespace} {ref.name}`."
                cause = Cause(f"it exited with code {ended['exitCode']} ({how}).", "", ref, "", logs)
                yield _failing(cause, lasts=is_flag or bool(_LASTING_WAITS.search(ended.get("message", ""))))


def _has_refused_its_flags(ended: Object) -> bool:
    """A controller that cannot reach the API server, or has lost its lease, exits with 1."""
    if ended["exitCode"] != _BAD_FLAG_EXIT:
        return False
    times = [datetime.fromisoformat(ended[key]) for key in ("startedAt", "finishedAt") if ended.get(key)]
    return not times or (times[-1] - times[0]).total_seconds() < _BAD_FLAG_SECONDS


def _current_replica_sets(rollout: Rollout) -> list[Object]:
    """An earlier, failed revision says nothing about this one, and may quote a secret that this one lacks."""
    deployment = rollout.deployment
    if deployment.get("status", {}).get("observedGeneration", 0) < deployment["metadata"]["generation"]:
        return []
    revision = annotations(deployment).get(_REVISION)
    return [replica_set for replica_set in rollout.replica_sets if annotations(replica_set).get(_REVISION) == revision]


def _why_unschedulable(pod: Object, nodes: Sequence[Object]) -> Cause:
    """Any of these can heal, since nodes come, and get labels, at any time."""
    scheduled = condition(pod, "PodScheduled")
    message = scheduled.get("message", "")
    if "free ports" in message:
        advice = "With host_network each replica needs a node of its own. See first_host_port in Controllers."
    elif "persistentvolumeclaim" in message.lower():
        advice = f"See `kubectl describe pvc -n {pod['metadata']['namespace']}`."
    elif "taint" in message and _waits_for_a_starting_node(pod, nodes):
        advice = "A node is not ready. If Flux is to install its network plugin, pass Controllers(host_network=True)."
    else:
        advice = "See tolerations, node_selector, affinity and resources in Controllers."
    return Cause.of(pod, scheduled | {"reason": "its pod is unschedulable"}, advice)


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
