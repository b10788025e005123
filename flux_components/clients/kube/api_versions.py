"""The objects of a CRD, in the API version in which it stores them."""

from flux_components.clients.kube.cluster import Cluster
from flux_components.model.crds import kind_of, storage_version
from flux_components.model.objects import Object


def objects_of(cluster: Cluster, crd: Object, *, metadata_only: bool = True) -> list[Object]:
    """That they cannot be listed is an error, and never taken for "none"."""
    api_version = f"{crd['spec']['group']}/{storage_version(crd)}"
    return cluster.find(api_version, kind_of(crd), metadata_only=metadata_only, must_be_served=True)
