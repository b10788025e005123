"""Whether Kubernetes would let a volume claim change."""

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ApiError, OptionError
from flux_components.model.objects import Object, Ref, is_terminating


def refuse_impossible_change(cluster: Cluster, claim: Ref, spec: Object) -> None:
    """Only the server can tell: whether a claim may grow depends on its class, and on how it was bound."""
    live = cluster.get(claim)
    if live is None or is_terminating(live):
        return
    try:
        cluster.patch(claim, {"spec": spec}, dry_run=True)
    except ApiError as error:
        # Missing rights are a 403 too, and say nothing about the claim.
        if error.status == 422 or (error.status == 403 and "resize" in str(error)):
            raise OptionError(
                "Controllers.storage",
                f"{claim} has {_described(live['spec'])}, and Kubernetes cannot change that to {_described(spec)}.\n"
                "Run `pulumi up` without storage, and then with the new one. Flux fetches its artifacts again.",
            ) from None
        if error.status != 403:
            raise


def _described(spec: Object) -> str:
    return f'{spec["resources"]["requests"]["storage"]} of the class "{spec.get("storageClassName", "")}"'
