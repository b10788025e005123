"""Flux's objects in one cluster, and which of them are broken, suspended or pinned."""

from collections.abc import Sequence
from dataclasses import dataclass

from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.model.marks import owner_of
from flux_components.model.objects import (
    HELM_API,
    KUSTOMIZE_API,
    SOURCE_API,
    Object,
    Ref,
    condition,
    deliverer_of,
    is_terminating,
    source_of,
)
from flux_components.model.secrecy import applier_of
from flux_components.readiness.overrides import by_hand, pins
from flux_components.readiness.tree import SOURCES, Tree, last_failure
from flux_components.readiness.tree_reading import read_tree

_KINDS = (
    (KUSTOMIZE_API, "Kustomization"),
    (HELM_API, "HelmRelease"),
    *((SOURCE_API, kind) for kind in SOURCES),
    # Before Flux 2.6.
    (f"{SOURCE_API}beta2", "OCIRepository"),
)
_PASSING = ("DependencyNotReady", "HealthCheckCanceled")


@dataclass(frozen=True)
class Survey:
    """`tree` has the whole cluster. `ours` are the stack's syncs, their sources and what they deliver."""

    tree: Tree
    ours: frozenset[Ref]


@dataclass(frozen=True)
class Finding:
    ref: Ref
    kind: str
    words: str
    is_trouble: bool
    """Whether one of the stack's own syncs does not do what the file says."""


def survey(cluster: Cluster, syncs: Sequence[Ref]) -> Survey:
    listed: dict[Ref, Object] = {}
    for found in side_by_side(lambda kind: cluster.find(*kind), _KINDS):
        listed = {Ref.of(item): item for item in found} | listed
    ours = read_tree(cluster, syncs, listed)
    others = {ref: None for ref, item in listed.items() if ref not in ours.members and not is_terminating(item)}
    whole = read_tree(cluster, others, ours.objects)
    sources = [ours.source(ref) for ref in syncs if ours[ref]]
    # An existing source is not ours to annotate.
    made = [Ref.of(one) for one in sources if one and (owner_of(one) or applier_of(one) != deliverer_of(one))]
    return Survey(Tree({**whole.members, **ours.members}, whole.objects), frozenset([*ours.members, *made]))


def findings(tree: Tree, syncs: Sequence[Ref]) -> list[Finding]:
    own = {*syncs, *(source_of(tree[ref]) for ref in syncs if tree[ref])}
    found = [Finding(ref, "broken", "is gone", True) for ref in sorted(own, key=str) if not tree[ref]]
    for ref in sorted(tree.members, key=lambda ref: (ref.kind == "Kustomization", str(ref))):
        item = tree[ref]
        if item["spec"].get("suspend"):
            edit = by_hand(item, "spec.suspend")
            words = "is suspended" + (f", by the field manager {edit.who}" if edit else "")
            found.append(Finding(ref, "suspended", words, ref in own and edit is not None))
        elif reason := _failure(item):
            found.append(Finding(ref, "broken", f"is failing: {reason}", ref in own))
        # Where neither the program nor a repository gives the source, its ref is nobody's to override.
        for pin in pins(item) if ref in own or tree.members[ref] else ():
            words = f"is pinned: {pin.path} was set by the field manager {pin.who}"
            found.append(Finding(ref, "pinned", words, ref in own))
    return found


def _failure(item: Object) -> str | None:
    """One that is being retried, or is held up, stands as it did."""
    ready = condition(item, "Ready")
    if ready.get("status") == "False" and not _is_passing(ready):
        return str(ready.get("reason"))
    return None if ready.get("status") == "True" else last_failure(item)


def _is_passing(ready: Object) -> bool:
    """source-controller loses its artifacts with each restart. Whether they come back, the source says."""
    lacks_artifact = ready.get("reason") == "ArtifactFailed" and any(
        sign in ready.get("message", "") for sign in ("artifact not found", "failed to download")
    )
    return lacks_artifact or ready.get("reason") in _PASSING
