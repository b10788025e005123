"""Asks whether an installer's destroy would be refused, before the first component that stands on it goes."""

import threading

from flux_components.clients.kube.cluster import Cluster
from flux_components.model.claim import Scope
from flux_components.ownership import destroy_plan, snapshots
from flux_components.ownership.ledger import Ledger
from flux_components.run.run import Run


class _Passed(set[tuple[str, Scope]]):
    """The installers, each with its cluster."""


class _Turns(dict[str, threading.Lock]):
    """By cluster."""


def check_installer(run: Run, cluster: Cluster, uid: str, scope: Scope, installer: Scope | None) -> Scope | None:
    """Returns the installer if it must still be checked, together with what the component itself takes along.

    The check reads a whole namespace. Its verdict is the same for every sync, and the installer makes it again
    before it deletes, so a run passes it once.
    """
    if installer is None or scope.objects or scope.instance:
        return installer
    with run.memory(_Turns).setdefault(uid, threading.Lock()):
        if (uid, installer) not in run.memory(_Passed):
            scopes = destroy_plan.scopes_of(scope, installer)
            snapshot = snapshots.take_snapshot(run, cluster, Ledger(run, cluster, uid, scopes), scopes, ())
            destroy_plan.check(scopes, (), snapshot, snapshots.switches_of(run))
            run.memory(_Passed).add((uid, installer))
    return None
