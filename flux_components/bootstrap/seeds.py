"""Makes objects of the user's overlay that the controllers need before they can apply it themselves."""

import json

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ApiError, ClusterError
from flux_components.model.objects import Object, Ref, labels_of
from flux_components.model.publishing import SeedRecord
from flux_components.run.run import Run


def create_missing(run: Run, record: SeedRecord) -> None:
    """They are Flux's from the start, so one that is there is left alone, and destroy treats them as delivered."""
    cluster = run.recorded_cluster(record)
    for item in json.loads(record.objects):
        if cluster.get(Ref.of(item), metadata_only=True) is None:
            apply_as_root(cluster, item, record.root, has_secrets=record.has_secrets)


def apply_as_root(cluster: Cluster, item: Object, root: Ref, *, has_secrets: bool) -> Object:
    of_root = {"kustomize.toolkit.fluxcd.io/name": root.name, "kustomize.toolkit.fluxcd.io/namespace": root.namespace}
    labelled = item | {"metadata": item["metadata"] | {"labels": labels_of(item) | of_root}}
    try:
        return cluster.apply(labelled, manager="kustomize-controller")
    except ApiError as error:
        if not has_secrets:
            raise
        raise ClusterError(
            f"The cluster refused {Ref.of(item)} of your kustomization.yaml with HTTP {error.status}. Its "
            "message is withheld, since it may quote a secret variable.\n"
            "To see it, build that folder with stand-in values, and run `kubectl apply --dry-run=server`."
        ) from None
