"""Remembers what our syncs had delivered once they are gone, so that their installer's destroy still knows it.

The entries are annotations of a CRD of ours, and so go with it. The run keeps them too, which serves a sync that was
not given its installer, and an inventory that is too large.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ApiError
from flux_components.model.marks import DELIVERED_PREFIX, RELEASED_PREFIX, Owner
from flux_components.model.objects import INSTANCE_CRD, KUSTOMIZATION_CRD, Object, Ref, annotations
from flux_components.ownership.deliveries import Deliveries, verdict_entry
from flux_components.ownership.inventories import read_deliveries
from flux_components.run.run import Run

LEDGER_CRDS = (KUSTOMIZATION_CRD, INSTANCE_CRD)
# Half of what Kubernetes allows, so that others can still annotate the CRD.
_MOST_BYTES = 128 * 1024


class _OfThisRun(dict[str, set[str]]):
    """By the cluster's UID."""


@dataclass(frozen=True)
class Ledger:
    run: Run
    cluster: Cluster
    cluster_uid: str
    owners: Collection[Owner]
    """The component and those that it stands on. It writes only to a CRD that is theirs."""

    def entries(self) -> frozenset[str]:
        found = set(self._of_this_run)
        for crd in self.cluster.get_all(LEDGER_CRDS).values():
            for key, note in annotations(crd).items():
                if key.startswith(DELIVERED_PREFIX):
                    found.update(note.split())
                elif key.startswith(RELEASED_PREFIX):
                    found.update(json.loads(note))
        return frozenset(found)

    def remember(self, kustomization: Object) -> None:
        """What it delivered itself. Those of its deliveries that deliver more stay, with their inventories."""
        ref = Ref.of(kustomization)
        self._add(ref, Deliveries([kustomization]).entries_below([str(ref)], ref.namespace))

    def remember_all_below(self, sync: Ref, roots: Iterable[Ref]) -> None:
        """For roots that take other deliverers along."""

        def installs_beside_flux(release: Object) -> bool:
            return bool((release["spec"].get("targetNamespace") or Ref.of(release).namespace) == sync.namespace)

        known = self.entries()
        deliveries = read_deliveries(self.cluster, known, installs_beside_flux)
        self._add(sync, deliveries.entries_below({*map(str, roots)}, sync.namespace) - known)

    def remember_verdict(self, namespace: Ref, delivered: Iterable[Object]) -> None:
        """A namespace and CRDs take the deliverers along, and a destroy that is cut short then has only this."""
        self._add(namespace, {*map(verdict_entry, delivered)})

    def _add(self, about: Ref, entries: Collection[str]) -> None:
        """Under a key of its own, since syncs are deleted side by side."""
        self._of_this_run.update(entries)
        key = DELIVERED_PREFIX + hashlib.sha256(str(about).encode()).hexdigest()[:16]
        for ref, crd in self.cluster.get_all(LEDGER_CRDS if entries else ()).items():
            note = " ".join(sorted({*annotations(crd).get(key, "").split(), *entries}))
            size = sum(len(name) + len(text) for name, text in (annotations(crd) | {key: note}).items())
            if size <= _MOST_BYTES and any(owner.owns(crd) for owner in self.owners):
                try:
                    self.cluster.patch(ref, {"metadata": {"annotations": {key: note}}})
                except ApiError as error:
                    # Other syncs have filled it up in the meantime.
                    if error.status != 422:
                        raise

    @property
    def _of_this_run(self) -> set[str]:
        return self.run.memory(_OfThisRun).setdefault(self.cluster_uid, set())
