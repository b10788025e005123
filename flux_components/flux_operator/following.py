"""What runs, and when it has come to rest, while Git may change the operator and the instance at any time."""

import time
from collections.abc import Callable
from typing import TypeVar

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ClusterError
from flux_components.flux_operator.handover_rules import running_version
from flux_components.flux_operator.operated import OPERATOR
from flux_components.model.objects import KUSTOMIZE_API, SOURCE_API, Object, Ref
from flux_components.model.operator_handover import Running
from flux_components.readiness import waiting
from flux_components.readiness.telling import Report

T = TypeVar("T")


def sync_of(instance: Object | None) -> tuple[Ref, ...]:
    """Its source and its Kustomization, if it has a sync."""
    if not instance or not (sync := instance["spec"].get("sync")):
        return ()
    namespace = instance["metadata"]["namespace"]
    name = sync.get("name") or namespace
    return Ref(SOURCE_API, sync["kind"], namespace, name), Ref(KUSTOMIZE_API, "Kustomization", namespace, name)


def read_running(cluster: Cluster, subject: Ref) -> Running:
    if not (live := cluster.get(subject)):
        return Running()
    sync = sync_of(live) if subject.kind == "FluxInstance" else ()
    root = cluster.get(sync[-1]) if sync else None
    return Running(version=running_version(live), revision=waiting.shown_revision(cluster, root) if root else None)


def until_at_rest(
    cluster: Cluster, instance: Ref, seconds: float, wait: Callable[[tuple[Ref, ...], float], T], report: Report
) -> T:
    """`wait` gets the sync and the seconds left. Its verdict counts once that sync has changed neither in between."""
    deadline, operator = time.monotonic() + seconds, Ref("apps/v1", "Deployment", instance.namespace, OPERATOR)

    def generations() -> dict[Ref, int]:
        return {ref: item["metadata"]["generation"] for ref, item in cluster.get_all([instance, operator]).items()}

    def left() -> float:
        return max(1, round(deadline - time.monotonic()))

    while time.monotonic() < deadline:
        before = generations()
        try:
            waiting.wait_for_controllers(cluster, instance.namespace, [OPERATOR], left(), report)
            result = wait(sync_of(cluster.get(instance)), left())
        except ClusterError:
            if generations() == before or time.monotonic() >= deadline:
                raise
        else:
            if generations() == before:
                return result
    raise ClusterError(
        f"Git is still changing {instance} or the operator after {seconds:g} s.\n"
        "See that only one Kustomization applies each, or raise ready_timeout."
    )
