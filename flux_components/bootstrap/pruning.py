"""What a running root would prune because of what we publish."""

from flux_components.clients.kube import inventory
from flux_components.errors import UnreachableError
from flux_components.model.objects import Ref, inventory_of, namespace_ref
from flux_components.model.publishing import RootInCluster, RootRecord, known_part
from flux_components.run.run import Run


def spared(run: Run, record: RootInCluster) -> set[Ref]:
    """What is taken off the root's inventory before anything is published."""
    unlisted = run.declarations.unlisted(record.cluster, record.root)
    return {namespace_ref(record.root.namespace), *record.objects.borrowed, *unlisted}


def at_risk(run: Run, record: RootRecord) -> list[str]:
    """What Flux would delete if it found nothing but our files. Empty while that cannot be told, or is allowed."""
    if not (known := known_part(RootInCluster, record)) or known.allow_prune or not known.prune:
        return []
    try:
        prunable = inventory.prunable(run.recorded_cluster(known), known.root)
    except UnreachableError:
        return []
    safe = {*spared(run, known), *known.objects.owned}
    return [str(ref) for ref in prunable if ref not in safe]


def is_running(run: Run, record: RootRecord) -> bool:
    """Whether the root has applied anything. False while that cannot be told."""
    cluster = (known := known_part(RootInCluster, record)) and run.cluster_to_inspect(known)
    return bool(known and cluster and inventory_of(cluster.get(known.root) or {}))
