"""One run of Pulumi, as its steps see it: the clusters, the user's switches, and what the steps tell each other."""

import json
import os
import sys
import threading
from collections.abc import Mapping
from typing import Any, TypeVar

from flux_components.clients.kube import kubeconfig, kubeconfig_copies
from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ClusterError, OwnershipError, UnreachableError
from flux_components.model.connection import Connection, InCluster
from flux_components.model.stored import encode
from flux_components.run.at_exit import AtExit
from flux_components.run.declarations import Declarations

T = TypeVar("T")

FORCE_VARIABLE = "FLUX_COMPONENTS_FORCE_DESTROY"
FORGET_VARIABLE = "FLUX_COMPONENTS_FORGET_CLUSTER"


class Run:
    """`engine` tells this run from every other, and is None where there is no engine."""

    def __init__(self, engine: str | None = None, environment: Mapping[str, str] = os.environ) -> None:
        self.declarations = Declarations(engine)
        self.at_exit = AtExit()
        self._has_engine = engine is not None
        self._environment = environment
        self._memory: dict[type, Any] = {}
        self._clusters: dict[str, Cluster] = {}
        self._opening: dict[str, threading.Lock] = {}

    def memory(self, kind: type[T]) -> T:
        """The run's one object of that class, made on first use. Steps pass things to each other in it."""
        found: T = self._memory[kind] if kind in self._memory else self._memory.setdefault(kind, kind())
        return found

    def use(self, kind: type[T], stand_in: T) -> None:
        """Have `memory` answer with this one."""
        self._memory[kind] = stand_in

    def report(self, line: str) -> None:
        # A dynamic provider has no engine to log to. Pulumi shows what it prints, as it comes.
        print(line, file=sys.stderr, flush=True)

    def variable(self, name: str) -> str:
        return self._environment.get(name, "")

    def setting(self, variable: str) -> list[str]:
        """The words in an environment variable."""
        return self.variable(variable).replace(",", " ").split()

    def is_switched_on(self, variable: str) -> bool:
        return " ".join(self.setting(variable)).lower() in ("1", "true", "yes")

    def is_forgotten(self, cluster: str) -> bool:
        return cluster in self.setting(FORGET_VARIABLE)

    def may_skip_unreachable(self, connection: Connection) -> bool:
        return self._provider_flag(connection.skip_update_unreachable, "PULUMI_K8S_SKIP_UPDATE_UNREACHABLE")

    def connect(self, connection: Connection) -> Cluster:
        """Steps share a connection, so that an exec plugin runs once. The kubeconfig is read anew each time."""
        if self._has_engine and connection.kubeconfig and kubeconfig_copies.is_text(connection.kubeconfig):
            self.at_exit.register("copies of kubeconfigs", kubeconfig_copies.remove_marked, {})
        selection = kubeconfig.select(encode(connection))
        key = json.dumps([selection.cluster, selection.user], sort_keys=True, default=str)
        with self._opening.setdefault(key, threading.Lock()):
            if key not in self._clusters:
                self._clusters[key] = Cluster(selection)
        return self._clusters[key]

    def recorded_cluster(self, record: InCluster) -> Cluster:
        """The cluster that `up` made things in, and never another."""
        cluster = self.connect(record.connection)
        if cluster.uid() != record.cluster:
            if self.is_forgotten(record.cluster):
                raise UnreachableError(f"The cluster {record.cluster} is gone.")
            raise another_cluster(cluster.server, record.cluster)
        return cluster

    def cluster_to_inspect(self, record: InCluster) -> Cluster | None:
        """For `settle`. None if there is none to be reached, of which the claim has told the user."""
        try:
            return self.recorded_cluster(record)
        except (UnreachableError, OwnershipError):
            return None

    def cluster_to_clean(self, record: InCluster) -> Cluster | None:
        """For `undo`. None when the user has said that the cluster is gone."""
        if self.is_forgotten(record.cluster):
            return None
        try:
            return self.recorded_cluster(record)
        except UnreachableError as error:
            if self._provider_flag(record.connection.delete_unreachable, "PULUMI_K8S_DELETE_UNREACHABLE"):
                return None
            raise ClusterError(
                f"{error}\nIf the cluster is gone, run again with PULUMI_K8S_DELETE_UNREACHABLE=true. "
                "If only the stored credentials are old, run `pulumi up` first."
            ) from None

    def _provider_flag(self, given: str | None, variable: str) -> bool:
        return given == "true" or (given is None and self.is_switched_on(variable))


def another_cluster(server: str, recorded: str) -> OwnershipError:
    return OwnershipError(
        f"The kubeconfig now reaches a different cluster, at {server}, than the one that this component was "
        "installed in. Nothing was changed in either.\n"
        "If the context was switched, switch it back. If the first cluster is gone or is to be left as it is, clear "
        f"it from the state: run again with {FORGET_VARIABLE}={recorded}"
    )
