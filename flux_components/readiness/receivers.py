"""Whether a Receiver takes calls, and at which path."""

import time

from flux_components.clients.kube.cluster import Cluster
from flux_components.model.objects import SOURCE_API, Object, Ref
from flux_components.readiness import waiting
from flux_components.readiness.tree_reading import unless_forbidden


def wait_for_receiver(cluster: Cluster, receiver: Ref, seconds: float, setting: waiting.Setting) -> str | None:
    """Returns the path. The controller reads the token anew when it is asked, so that is the present token's."""
    waiting.wait_for_fetch(cluster, receiver, time.monotonic() + seconds, setting)
    live = cluster.get(receiver)
    with unless_forbidden():
        for ref in _missing_sources(cluster, live) if live else ():
            # Git may yet deliver it.
            setting.warn(f"warning: resources: {ref} does not exist. Until it does, {receiver} answers with an error.")
    return path_of(live)


def path_of(live: Object | None) -> str | None:
    return live.get("status", {}).get("webhookPath") if live and not live["spec"].get("suspend") else None


def _missing_sources(cluster: Cluster, live: Object) -> list[Ref]:
    named = [
        Ref(SOURCE_API, one["kind"], one.get("namespace") or Ref.of(live).namespace, one["name"])
        for one in live["spec"]["resources"]
        if one["kind"] != "ImageRepository"
    ]
    found = cluster.get_all(named)
    return [ref for ref in named if ref not in found]
