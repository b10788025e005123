"""How a step reaches its cluster."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, repr=False)
class Connection:
    """The Kubernetes provider's settings. With no `kubeconfig`, each run reads KUBECONFIG anew."""

    kubeconfig: str | None = None
    context: str | None = None
    cluster: str | None = None
    delete_unreachable: str | None = None
    skip_update_unreachable: str | None = None


@dataclass(frozen=True, kw_only=True)
class InCluster:
    """The base of every record of a step that works in a cluster."""

    connection: Connection = Connection()
    cluster: str
    """The UID of `kube-system`, which tells the cluster from every other."""
