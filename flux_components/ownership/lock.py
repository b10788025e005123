"""Lets one of two first `up`s go ahead whole.

Until its objects carry its marks, a component holds a Lease. The other waits, and then finds those marks.
"""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ApiError, ClusterError
from flux_components.model.connection import InCluster
from flux_components.model.objects import Object, Ref
from flux_components.model.stored import Props, decode, encode
from flux_components.run.run import Run

_RENEW_SECONDS = 4
_ABANDONED_SECONDS = 20
_POLL_SECONDS = 0.5


def lease_of(namespace: str, object_name: str | None) -> Ref:
    """A cluster has one installer. Its Lease is not in kube-system, which some clusters keep users out of."""
    place = (namespace, f"flux-components-{object_name}") if object_name else ("default", "flux-components")
    return Ref("coordination.k8s.io/v1", "Lease", *place)


class Locks:
    """Those of one run, whose components may share one."""

    def __init__(self) -> None:
        self._users: dict[tuple[str, Ref], set[str]] = defaultdict(set)
        self._releases: dict[tuple[str, Ref], Callable[[], None]] = {}
        self._mutex = threading.Lock()

    def acquire(
        self,
        run: Run,
        place: InCluster,
        lease: Ref,
        *,
        owner: str,
        holder: str,
        seconds: float,
        meanwhile: Callable[[], object],
    ) -> None:
        """`meanwhile` is called while another holds it, and may raise."""
        key = (place.cluster, lease)
        with self._mutex:
            if self._users[key]:
                self._users[key].add(owner)
                return
        cluster, ended = run.connect(place.connection), threading.Event()
        _take(run, cluster, lease, holder, seconds, meanwhile)
        run.at_exit.register(
            str(key), _remove_at_exit, {"place": encode(place), "lease": lease.stored, "holder": holder}
        )
        threading.Thread(target=_renew, args=(cluster, lease, holder, ended), daemon=True).start()

        def release() -> None:
            ended.set()
            remove(cluster, lease, holder)
            run.at_exit.cancel(str(key))

        with self._mutex:
            self._users[key].add(owner)
            self._releases[key] = release

    def release(self, cluster: str, owner: str) -> None:
        with self._mutex:
            for key, users in self._users.items():
                if key[0] == cluster and owner in users:
                    users.remove(owner)
                    if not users:
                        self._releases.pop(key)()


def remove(cluster: Cluster, lease: Ref, holder: str | None) -> None:
    """One that is left behind does no harm, since nobody renews it."""
    with contextlib.suppress(ClusterError):
        if (live := cluster.get(lease)) and _holder_of(live) == holder:
            cluster.delete(live)


def _take(run: Run, cluster: Cluster, lease: Ref, holder: str, seconds: float, meanwhile: Callable[[], object]) -> None:
    """A Lease is abandoned when it does not change, which needs no clocks to agree."""
    metadata = {"name": lease.name, "namespace": lease.namespace}
    wanted = {"apiVersion": lease.api_version, "kind": lease.kind, "metadata": metadata, "spec": _spec(holder)}
    deadline = time.monotonic() + max(seconds, 2 * _ABANDONED_SECONDS)
    first_seen: dict[str, float] = {}
    while not cluster.create(wanted):
        if live := cluster.get(lease):
            if not first_seen and _holder_of(live) != holder:
                run.report(f"Waiting for another run, which holds {lease}.")
            age = time.monotonic() - first_seen.setdefault(live["metadata"]["resourceVersion"], time.monotonic())
            if (_holder_of(live) == holder or age > _ABANDONED_SECONDS) and _swap(cluster, live, holder):
                return
        if time.monotonic() > deadline:
            raise ClusterError(
                f"Another run is setting Flux up in this cluster, and still holds {lease}. This component has changed "
                "nothing.\nRun again once that has ended."
            )
        meanwhile()
        time.sleep(_POLL_SECONDS)


def _renew(cluster: Cluster, lease: Ref, holder: str, ended: threading.Event) -> None:
    """With one request each time, since a run may hold a Lease for each of its syncs."""
    written = None
    while not ended.wait(_RENEW_SECONDS):
        with contextlib.suppress(ClusterError):
            live = written or cluster.get(lease)
            written = _swap(cluster, live, holder) if live and _holder_of(live) == holder else None


def _swap(cluster: Cluster, live: Object, holder: str) -> Object | None:
    """None if someone else wrote first."""
    changes = {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}, "spec": _spec(holder)}
    try:
        return cluster.patch(Ref.of(live), changes)
    except ApiError as error:
        if error.status != 409:
            raise
        return None


def _spec(holder: str) -> Object:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"holderIdentity": holder, "leaseDurationSeconds": _ABANDONED_SECONDS, "renewTime": now}


def _holder_of(lease: Object) -> str:
    return str(lease.get("spec", {}).get("holderIdentity"))


def _remove_at_exit(job: Props) -> None:
    with contextlib.suppress(ClusterError):
        remove(Run().connect(decode(InCluster, job["place"]).connection), Ref.parse(job["lease"]), job["holder"])
