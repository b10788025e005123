"""What a cluster itself says of its Flux."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.clients.kube import kubeconfig
from flux_components.clients.kube.cluster import Cluster
from flux_components.fleet import trees
from flux_components.fleet.file import Member
from flux_components.fleet.secrets import Secret
from flux_components.model.objects import KUSTOMIZE_API, VERSION_LABEL, Object, Ref, labels_of
from flux_components.options.bootstrap import ordered_syncs
from flux_components.readiness import rollout, waiting
from flux_components.readiness.telling import Teller


@dataclass(frozen=True)
class Health:
    """`trouble` is about the stack's own objects, and `notes` about what its syncs deliver."""

    version: str | None = None
    revision: str | None = None
    trouble: str | None = None
    notes: tuple[str, ...] = ()
    tree: dict[str, list[str]] = field(default_factory=dict)
    """The names of what is broken, suspended and pinned."""


def reach(member: Member) -> Cluster:
    """A connection of its own, since shared ones are kept until the process ends."""
    text = member.kubeconfig.read() if isinstance(member.kubeconfig, Secret) else None
    # Naming the files keeps a runner inside a pod from taking its own cluster for this one.
    files = "" if text else str(member.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    return Cluster(kubeconfig.select({"kubeconfig": text, "context": member.context}, files))


def first_sync(cluster: Cluster, outputs: Mapping[str, Any]) -> Object | None:
    name = outputs.get("sync")
    return cluster.get(Ref(KUSTOMIZE_API, "Kustomization", outputs["namespace"], name)) if name else None


def is_managed_by_git(member: Member) -> bool:
    """Git then decides the release, the controllers and a bootstrap's further syncs."""
    return member.config.arguments.get("managed_by") == "git"


def own_syncs(member: Member, outputs: Mapping[str, Any]) -> list[Ref]:
    further = [sync.name for sync in ordered_syncs(member.config.arguments.get("syncs"))]
    if is_managed_by_git(member) and member.config.mode != "operator":
        further = []
    names = [outputs["sync"], *further] if outputs.get("sync") else []
    return [Ref(KUSTOMIZE_API, "Kustomization", outputs["namespace"], name) for name in names]


def health(cluster: Cluster, member: Member, outputs: Mapping[str, Any]) -> Health:
    """`outputs` are those of the cluster's stack. Flux's own messages are left out, since they may quote secrets."""
    namespace, syncs = outputs["namespace"], own_syncs(member, outputs)
    deployments = waiting.deployments(cluster, namespace)
    of_flux = [item for item in deployments if labels_of(item).get("app.kubernetes.io/part-of") == "flux"]
    versions = {labels_of(item).get(VERSION_LABEL, "").removeprefix("v") for item in of_flux}
    tree = trees.survey(cluster, syncs).tree
    findings = trees.findings(tree, syncs)
    name = Teller(cluster, tree).name if findings else str
    troubles = [f"{name(one.ref)} {one.words}." for one in findings if one.is_trouble]
    controllers: Collection[str] = member.config.controllers.selected
    if is_managed_by_git(member):
        controllers = sorted({"source-controller", "kustomize-controller", *(Ref.of(item).name for item in of_flux)})
    if late := rollout.unfinished(deployments, controllers):
        troubles = [f"These controllers are not ready: {', '.join(late)}."]
    kinds = sorted({one.kind for one in findings})
    return Health(
        version=", ".join(sorted(versions - {""})) or None,
        revision=waiting.shown_revision(cluster, tree[syncs[0]]) if syncs and tree[syncs[0]] else None,
        trouble="\n".join(troubles) or None,
        notes=tuple(f"{name(one.ref)} {one.words}." for one in findings if not one.is_trouble),
        tree={kind: [name(one.ref) for one in findings if one.kind == kind] for kind in kinds},
    )
