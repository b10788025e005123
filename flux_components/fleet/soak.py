"""Watches a wave for a time, so that a regression which comes late still holds the later waves."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ClusterError
from flux_components.fleet import live
from flux_components.fleet.confirmation import Confirmation
from flux_components.fleet.file import Member
from flux_components.fleet.interruption import Interruption
from flux_components.model.objects import KUSTOMIZATION_CRD, annotations
from flux_components.model.readiness import SOAKED

_POLL_SECONDS = 15
_FEWEST_POLLS = 10


def soaked_for(cluster: Cluster) -> int:
    """The seconds for which it has been seen to work since its last change. Only a whole soak counts."""
    crd = cluster.get(KUSTOMIZATION_CRD, metadata_only=True)
    noted = annotations(crd).get(SOAKED, "") if crd else ""
    return int(noted) if noted.isdecimal() else 0


def note_soaked(cluster: Cluster, seconds: int) -> None:
    cluster.patch(KUSTOMIZATION_CRD, {"metadata": {"annotations": {SOAKED: str(seconds) if seconds else None}}})


@dataclass(frozen=True)
class Watched:
    """A cluster whose run has succeeded. `outputs` are those of its stack."""

    cluster: Cluster
    member: Member
    outputs: Mapping[str, Any]
    is_due: bool

    def look(self) -> None:
        """Raises FluxError for a regression, and if the cluster cannot be asked."""
        health, confirmation = live.health(self.cluster, self.member, self.outputs), self._confirmation
        if trouble := health.trouble or confirmation.regressions():
            raise ClusterError(trouble)
        confirmation.note_what_is_ready()

    def passed(self, seconds: int) -> None:
        note_soaked(self.cluster, max(seconds, soaked_for(self.cluster)))
        self._confirmation.forget()

    @property
    def _confirmation(self) -> Confirmation:
        return Confirmation(self.cluster, self.member)


def watch(seconds: float, look: Callable[[], Mapping[str, str]], interruption: Interruption) -> Mapping[str, str]:
    """The first troubles that `look` finds. The last look starts after the time is up. Raises StoppedError."""
    deadline = None
    while True:
        started = time.monotonic()
        troubles = look()
        deadline = deadline or time.monotonic() + seconds
        if troubles or started >= deadline:
            return troubles
        interruption.sleep(min(_POLL_SECONDS, seconds / _FEWEST_POLLS, deadline - time.monotonic()))
