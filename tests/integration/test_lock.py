"""The Lease that lets one of two first runs go ahead, on a real API server."""

import time

import pytest

from flux_components import ClusterError, OwnershipError
from flux_components.model.connection import Connection, InCluster
from flux_components.ownership import lock
from flux_components.run.run import Run

LEASE = lock.lease_of("flux-system", None)


def test_one_run_holds_the_lease_until_it_lets_go_or_dies(api_server, monkeypatch):
    monkeypatch.setattr(lock, "_RENEW_SECONDS", 0.1)
    monkeypatch.setattr(lock, "_ABANDONED_SECONDS", 2)
    place = InCluster(connection=Connection(kubeconfig=str(api_server.kubeconfig)), cluster="uid")

    def acquire(run, owner, holder, meanwhile=time.monotonic):
        run.memory(lock.Locks).acquire(run, place, LEASE, owner=owner, holder=holder, seconds=0, meanwhile=meanwhile)

    def holder():
        return (api_server.get("Lease", LEASE.name, LEASE.namespace) or {"spec": {}})["spec"].get("holderIdentity")

    def refuse():
        raise OwnershipError("the winner's objects are there")

    first, second = Run(), Run()
    acquire(first, "operator", "a")
    acquire(first, "installer", "b")
    with pytest.raises(OwnershipError):
        acquire(second, "operator", "c", refuse)
    with pytest.raises(ClusterError, match="Another run is setting Flux up"):
        acquire(second, "operator", "c")
    first.memory(lock.Locks).release("uid", "operator")
    assert holder() == "a"
    first.memory(lock.Locks).release("uid", "installer")
    assert holder() is None

    # A killed run renews nothing. Its own state takes the Lease at once, and any other once it is abandoned.
    for killed, meanwhile in (("c", refuse), ("a", time.monotonic)):
        metadata = {"name": LEASE.name, "namespace": LEASE.namespace}
        api_server.apply(
            {"apiVersion": LEASE.api_version, "kind": "Lease", "metadata": metadata, "spec": {"holderIdentity": killed}}
        )
        acquire(second, "operator", "c", meanwhile)
        assert holder() == "c"
        second.memory(lock.Locks).release("uid", "operator")
