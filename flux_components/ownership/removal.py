"""Deletes a component's objects in an order that neither hangs nor lets Flux prune by accident."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from flux_components.bootstrap import pause
from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.clients.kube.finalizers import drop_flux_finalizers, still_terminating, what_holds, with_finalizers
from flux_components.errors import ClusterError
from flux_components.model.objects import (
    CRD,
    Object,
    Ref,
    condition,
    inventory_of,
    is_terminating,
    labels_of,
    listing,
)
from flux_components.ownership import helm_removal, sync_removal
from flux_components.ownership.ledger import LEDGER_CRDS, Ledger
from flux_components.run.run import FORCE_VARIABLE

_POD_EXIT_SECONDS = 15
_SUCCESSOR_SECONDS = 20
_CRD_SECONDS = 60
_NAMESPACE_SECONDS = 120


@dataclass(frozen=True)
class Removal:
    cluster: Cluster
    ledger: Ledger
    prunes: Callable[[Object], bool]
    is_borrowed: Callable[[Ref], bool]
    staying_syncs: Collection[Ref]
    seconds: float
    """The user's `ready_timeout`."""
    force: bool

    def remove(self, objects: Collection[Object]) -> Callable[[], None]:
        """The objects' metadata is enough. Returns the deletion of the CRDs among them, which may come later."""
        rest = list(objects)

        def take(matches: Callable[[Ref], bool]) -> list[Object]:
            taken = [item for item in rest if matches(Ref.of(item))]
            rest[:] = [item for item in rest if not matches(Ref.of(item))]
            return taken

        crds = take(lambda ref: ref.kind == CRD)
        self._remove_kustomizations(take(lambda ref: ref.kind == "Kustomization"))
        for item in take(lambda ref: ref.kind == "HelmRelease"):
            helm_removal.remove(self.cluster, item, prunes=self.prunes(item), seconds=self.seconds, force=self.force)
        side_by_side(
            lambda item: sync_removal.remove_flux_object(self.cluster, item, self.seconds),
            take(lambda ref: ref.is_flux_kind),
        )
        self._stop_controllers(take(lambda ref: ref.kind == "Deployment"))
        # With their RBAC gone too, even controllers on a node that cannot be reached can no longer prune.
        side_by_side(self.cluster.delete, rest)
        return lambda: self._delete_crds(crds)

    def _remove_kustomizations(self, found: list[Object]) -> None:
        live = [whole for item in found if (whole := self.cluster.get(Ref.of(item)))]
        pruning = any(map(self.prunes, live)) and may_prune(self.cluster, self.staying_syncs, force=self.force)
        refs = {Ref.of(item) for item in live}
        for item in live:
            # A root left running would bring back the syncs that go before it.
            if pruning and inventory_of(item).keys() & (refs - {Ref.of(item)}):
                pause.pause(self.cluster, Ref.of(item), self.is_borrowed)
        for kustomization in _dependents_first(live):
            if pruning and self.prunes(kustomization):
                left = sync_removal.prune(self.cluster, self.ledger, kustomization, self.is_borrowed, self.seconds)
                if not left:
                    continue
                if not self.force:
                    raise sync_removal.pruning_failure(kustomization, left)
            sync_removal.orphan(self.cluster, self.ledger, kustomization, self.seconds)

    def _stop_controllers(self, deployments: list[Object]) -> None:
        if not deployments:
            return
        namespace = deployments[0]["metadata"]["namespace"]
        uids = {item["metadata"]["uid"] for item in deployments}
        sets = self.cluster.find("apps/v1", "ReplicaSet", namespace, metadata_only=True)
        set_uids = {item["metadata"]["uid"] for item in sets if _is_owned_by(item, uids)}
        side_by_side(self.cluster.delete, deployments)

        def pods() -> list[Object]:
            found = self.cluster.find("v1", "Pod", namespace, metadata_only=True)
            return [pod for pod in found if _is_owned_by(pod, set_uids)]

        # A pod on a dead node stays for ever, and would hold up the namespace.
        for pod in wait_until_none(pods, _POD_EXIT_SECONDS):
            self.cluster.delete(pod, at_once=True)

    def _delete_crds(self, crds: list[Object]) -> None:
        if not crds:
            return
        names = {crd["metadata"]["name"] for crd in crds}
        kinds = [kind for kind in self.cluster.deletable_kinds() if kind.crd_name in names]

        def release_objects() -> list[Object]:
            found = side_by_side(lambda kind: self.cluster.find(kind.api_version, kind.name, metadata_only=True), kinds)
            objects = [item for items in found for item in items]
            side_by_side(lambda item: drop_flux_finalizers(self.cluster, item), objects)
            return objects

        def pending() -> list[Object]:
            going = still_terminating(self.cluster, map(Ref.of, crds))
            return going and (release_objects() or going)

        release_objects()
        # The ledger has to outlast the others, should the run be cut short.
        side_by_side(self.cluster.delete, [crd for crd in crds if Ref.of(crd) not in LEDGER_CRDS])
        side_by_side(self.cluster.delete, [crd for crd in crds if Ref.of(crd) in LEDGER_CRDS])
        if held := wait_until_none(pending, seconds := max(self.seconds, _CRD_SECONDS)):
            way_on = (
                "The API server may be overloaded. Run" if held[0]["kind"] == CRD else "Have those removed, then run"
            )
            raise ClusterError(
                f"Flux's CRDs were deleted, and finalizers still hold these after {seconds:g} s:\n"
                f"{listing([with_finalizers(item) for item in held])}\n{way_on} again."
            )


def wait_for_namespace(cluster: Cluster, ref: Ref, seconds: float, report: Callable[[str], None]) -> None:
    def pending() -> list[Object]:
        live = cluster.get(ref)
        return [live] if live and is_terminating(live) and not _waits_only_for_an_api(live) else []

    if wait_until_none(pending, max(seconds, _NAMESPACE_SECONDS)):
        causes = what_holds(cluster, ref) or ["Kubernetes gives no reason. Its controller manager may be overloaded."]
        raise ClusterError(f"{ref} was deleted and does not go.\n{listing(causes)}\nClear that, then run again.")
    if causes := what_holds(cluster, ref):
        report(f"warning: {ref} is deleted and empty. Kubernetes removes it once every API answers:\n{listing(causes)}")


def _waits_only_for_an_api(namespace: Object) -> bool:
    """Kubernetes removes no namespace while an extension server, such as that for metrics, is down."""
    kinds = ("DeletionDiscoveryFailure", "DeletionContentFailure", "ContentRemaining", "FinalizersRemaining")
    return [condition(namespace, f"Namespace{kind}").get("status") for kind in kinds] == ["True", *["False"] * 3]


def may_prune(cluster: Cluster, staying_syncs: Collection[Ref], *, force: bool) -> bool:
    """Whether Flux can prune, and safely. Without force, that it cannot is an error."""
    if not sync_removal.can_prune(cluster):
        problem = (
            "kustomize-controller is not running, so nothing can be pruned.\nBring it back with `pulumi up --refresh`"
        )
    elif waiting := sync_removal.not_yet_applied(cluster, staying_syncs, _SUCCESSOR_SECONDS):
        problem = f"{waiting[0]} has applied nothing yet, and may be this sync under a new name.\nMake it work first"
    else:
        return True
    if force:
        return False
    raise ClusterError(
        f"prune_on_destroy: nothing was deleted. {problem}, or set {FORCE_VARIABLE}=1 to leave the workloads."
    )


def _is_owned_by(item: Object, uids: Collection[str]) -> bool:
    return any(owner["uid"] in uids for owner in item["metadata"].get("ownerReferences") or ())


def _dependents_first(kustomizations: list[Object]) -> list[Object]:
    by_name = {item["metadata"]["name"]: item for item in kustomizations}
    needs = {name: [other["name"] for other in item["spec"].get("dependsOn", ())] for name, item in by_name.items()}
    for name, item in by_name.items():
        # A root that delivered the others goes last.
        if (root := labels_of(item).get("kustomize.toolkit.fluxcd.io/name", name)) != name:
            needs[name].append(root)
    try:
        return [by_name[name] for name in TopologicalSorter(needs).static_order() if name in by_name][::-1]
    except CycleError:
        return kustomizations
