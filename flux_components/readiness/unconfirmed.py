"""Remembers in the cluster that a wait has failed.

Pulumi keeps the old inputs of a step that fails. Taking the edit back would then look like no change to the step, and
`up` would succeed before Flux has.
"""

import contextlib
from collections.abc import Iterable

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ClusterError
from flux_components.model.objects import Ref, annotations
from flux_components.model.readiness import UNCONFIRMED


def marked(cluster: Cluster, refs: Iterable[Ref]) -> list[Ref]:
    return [ref for ref, item in cluster.get_all(refs).items() if UNCONFIRMED in annotations(item)]


def mark(cluster: Cluster, refs: Iterable[Ref]) -> None:
    # The user must get the wait's own error.
    with contextlib.suppress(ClusterError):
        _annotate(cluster, refs, "true")


def clear(cluster: Cluster, refs: Iterable[Ref]) -> None:
    _annotate(cluster, marked(cluster, refs), None)


def _annotate(cluster: Cluster, refs: Iterable[Ref], value: str | None) -> None:
    for ref in refs:
        cluster.patch(ref, {"metadata": {"annotations": {UNCONFIRMED: value}}})
