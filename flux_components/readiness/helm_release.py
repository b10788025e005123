"""Waits until Flux has released the chart that a HelmRelease's source now holds."""

import time
from datetime import UTC, datetime

from flux_components.clients.kube.cluster import Cluster, wait_until_none
from flux_components.errors import ClusterError
from flux_components.model.objects import SOURCE_API, Object, Ref, condition, latest_snapshot, source_of
from flux_components.model.readiness import REQUEST
from flux_components.readiness.tree_watch import WAIT_LONGER
from flux_components.readiness.waiting import Setting, wait_for_fetch

_RESET = "reconcile.fluxcd.io/resetAt"
# Helm's own limit is the same, and starts later. Its verdict has the reason.
_MARGIN_SECONDS = 20
_RESET_SECONDS = 10


def wait_for_release(cluster: Cluster, ref: Ref, seconds: float, setting: Setting) -> str:
    """Returns the chart's version."""
    deadline = time.monotonic() + seconds + _MARGIN_SECONDS

    def live() -> Object:
        if not (found := cluster.get(ref)):
            raise ClusterError(f"{ref} does not exist. Run `pulumi up --refresh` to make it again.")
        return found

    chart = source_of(release := live())
    if not setting.borrows_source:
        wait_for_fetch(cluster, chart, deadline, setting)
    if "chart" in release["spec"] and not release["spec"].get("suspend"):
        if wait_until_none(lambda: [] if _is_taken_up(live()) else [ref], deadline - time.monotonic()):
            raise ClusterError(f"{ref} is not ready in time: helm-controller has not handled it.\n{WAIT_LONGER}")
        chart = Ref(SOURCE_API, "HelmChart", chart.namespace, f"{ref.namespace}-{ref.name}")
        wait_for_fetch(cluster, chart, deadline, setting)
    if condition(live(), "Stalled").get("status") == "True":
        _have_it_try_again(cluster, ref)

    def behind() -> list[Ref]:
        wait_for_fetch(cluster, ref, deadline, setting)
        return [] if _has_tried(live(), cluster.get(chart) or {}) else [chart]

    if wait_until_none(behind, deadline - time.monotonic()):
        raise ClusterError(f"{ref} has not released in time what {chart} holds.\n{WAIT_LONGER}")
    return str(latest_snapshot(live())["chartVersion"])


def _is_taken_up(release: Object) -> bool:
    """Its HelmChart is up to date by then."""
    conditions = release.get("status", {}).get("conditions") or ()
    return any(one.get("observedGeneration") == release["metadata"]["generation"] for one in conditions)


def _have_it_try_again(cluster: Cluster, ref: Ref) -> None:
    """Flux gives up on a chart and values that have failed, also when the cause lay elsewhere and is gone."""
    token = datetime.now(UTC).isoformat()
    cluster.patch(ref, {"metadata": {"annotations": {REQUEST: token, _RESET: token}}})

    def unheard() -> list[Ref]:
        return [] if (cluster.get(ref) or {}).get("status", {}).get("lastHandledResetAt") == token else [ref]

    # The next request would cancel this one.
    wait_until_none(unheard, _RESET_SECONDS)


def _has_tried(release: Object, chart: Object) -> bool:
    """An answer to our request may yet be about the chart before."""
    status, held = release["status"], chart.get("status", {}).get("artifact", {}).get("revision", "")
    if chart.get("kind") == "OCIRepository":
        return bool(status.get("lastAttemptedRevisionDigest") == held.rpartition("@")[2])
    return chart.get("kind") != "HelmChart" or status.get("lastAttemptedRevision") == held
