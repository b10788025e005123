"""A Flux that another tool installed: what else it has, what still applies it, and whether it may be adopted.

`survey` reads the cluster. The functions that take its result only decide.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.adoption.helm_records import releases_of
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.errors import OwnershipError
from flux_components.model.adoption import immutable_field
from flux_components.model.marks import LEFT_OVER, LEFTOVERS_MANAGER, owner_of
from flux_components.model.objects import (
    CRD,
    CRD_API,
    MANAGED_BY_LABEL,
    OPERATOR_API,
    SOURCE_API,
    Object,
    Ref,
    annotations,
    deliverer_of,
    inventory_of,
    is_kept_from_pruning,
    is_terminating,
    labels_of,
    namespace_ref,
)

_RBAC_API = "rbac.authorization.k8s.io/v1"
INSTALL_KINDS = (
    ("apps/v1", "Deployment"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("v1", "ResourceQuota"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    (_RBAC_API, "ClusterRole"),
    (_RBAC_API, "ClusterRoleBinding"),
    (CRD_API, CRD),
)


@dataclass(frozen=True, kw_only=True)
class OldInstall:
    contested: Mapping[Ref, Object]
    """What we are about to take. Deployments and Secrets are whole, and of the rest the metadata is enough."""
    root: Ref | None = None
    """Our own root, which applies what we publish."""
    deliverers: Mapping[Ref, Object] = field(default_factory=dict)
    """The root, and what the labels of the objects here name as applying them, as far as those exist."""
    instances: Collection[Ref] = ()
    labelled: Mapping[Ref, Object] = field(default_factory=dict)
    """What carries the labels of the Flux in the namespace."""
    borrowed: Mapping[Ref, Object] = field(default_factory=dict)
    """The namespace, and what is `Existing`."""


def survey(
    cluster: Cluster,
    contested: Iterable[Object],
    root: Ref | None,
    *,
    namespace: str | None = None,
    borrowed: Collection[Ref] = (),
) -> OldInstall:
    """With `namespace`, it also reads what `leftovers` and `prunable_by` need."""
    given = {Ref.of(item): item for item in contested}
    if not given:
        return OldInstall(contested={}, root=root)
    partial = [
        ref
        for ref, item in given.items()
        if ref.kind in ("Deployment", "Secret") and not item.keys() & {"spec", "type"}
    ]
    given |= {Ref.of(item): item for item in side_by_side(cluster.get, partial) if item}
    labelled = find_labelled(cluster, namespace) if namespace and are_an_install(given) else {}
    named = {root, *map(deliverer_of, (*given.values(), *labelled.values()))}
    is_operated = any(map(_is_operated, given.values()))
    return OldInstall(
        contested=given,
        root=root,
        deliverers={Ref.of(item): item for item in side_by_side(cluster.get, filter(None, named)) if item},
        instances=[*map(Ref.of, cluster.find(OPERATOR_API, "FluxInstance", metadata_only=True))] if is_operated else (),
        labelled=labelled,
        borrowed=cluster.get_all([namespace_ref(namespace), *borrowed]) if namespace and root in given else {},
    )


def find_labelled(cluster: Cluster, namespace: str) -> dict[Ref, Object]:
    def find(kind: tuple[str, str]) -> list[Object]:
        instance = "" if kind[1] == CRD else f",app.kubernetes.io/instance={namespace}"
        return cluster.find(*kind, namespace, labels=f"app.kubernetes.io/part-of=flux{instance}", metadata_only=True)

    return {Ref.of(item): item for items in side_by_side(find, INSTALL_KINDS) for item in items}


def mark(cluster: Cluster, item: Object, marks: Mapping[str, str]) -> None:
    """Under a manager that counts as an installer, so that the marks go once a program has the object too."""
    named = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace", "uid")}
    metadata = named | {"annotations": marks}
    cluster.apply({"apiVersion": item["apiVersion"], "kind": item["kind"], "metadata": metadata}, LEFTOVERS_MANAGER)


def are_an_install(refs: Iterable[Ref]) -> bool:
    """Whether these objects are those of an install, and not just a namespace or a sync."""
    return any(ref.kind in (CRD, "Deployment") for ref in refs)


def leftovers(old: OldInstall, wanted: Collection[Ref]) -> dict[Ref, Object]:
    """What the install has beyond the objects that we make. An add-on with Flux's labels is no part of it."""
    releases = releases_of(old.contested.values())

    def is_left_over(ref: Ref, item: Object) -> bool:
        if ref in wanted or owner_of(item) or is_terminating(item) or item["metadata"].get("ownerReferences"):
            return False
        if ref.kind == CRD and not ref.name.endswith(".fluxcd.io"):
            return False
        if LEFT_OVER not in annotations(item) and not {*releases_of([item])} <= {*releases}:
            return False
        return (deliverer := deliverer_of(item)) == old.root or deliverer not in old.deliverers

    return {ref: item for ref, item in old.labelled.items() if is_left_over(ref, item)}


def prunable_by(old: OldInstall, wanted: Collection[Ref]) -> list[Ref]:
    """What a root that is being adopted would delete once its source lists only what we make."""
    listed = inventory_of(old.deliverers.get(old.root, {})) if old.root in old.contested and old.root else {}
    unlisted = {**old.borrowed, **leftovers(old, wanted)}
    return [
        ref for ref, item in unlisted.items() if ref in listed and ref not in wanted and not is_kept_from_pruning(item)
    ]


def self_managing_root(old: OldInstall) -> Ref | None:
    """The Kustomization that applies one of the objects, if it applies itself too."""
    for ref, item in old.contested.items():
        named = deliverer_of(item)
        if (
            named
            and named.kind == "Kustomization"
            and {ref, named} <= inventory_of(old.deliverers.get(named, {})).keys()
        ):
            return named
    return None


def refuse_rival(old: OldInstall) -> None:
    """Stop if something in the cluster would go on applying these objects."""
    for ref, item in sorted(old.contested.items(), key=lambda pair: pair[0].kind != "Deployment"):
        if not (named := deliverer_of(item)) or named not in old.deliverers:
            continue
        if named.kind == "HelmRelease":
            raise OwnershipError(
                f"adopt: {ref} belongs to {named}, which would undo our changes.\n"
                f"First {_way_to_drop(named)}. While it is suspended, deleting it uninstalls nothing."
            )
        listed = inventory_of(old.deliverers[named])
        if ref in listed and (named != old.root or _is_in_a_file_of_its_own(item, named)):
            raise _delivered(ref, named, is_itself_delivered=named in listed and named != old.root)


def refuse_operator(old: OldInstall) -> None:
    for instance in old.instances if any(map(_is_operated, old.contested.values())) else ():
        raise OwnershipError(
            f"adopt: Flux Operator runs this Flux for {instance}, and would undo our changes.\n"
            "First annotate that with fluxcd.controlplane.io/reconcile=disabled, then delete it. Flux stays."
        )


def refuse_replacement(old: OldInstall, ours: Mapping[Ref, Any], wanted: Collection[Ref] = ()) -> None:
    """`ours` has the `immutable_field` of our objects, as far as it is known.

    Before publishing, pass `wanted`: a Git bootstrap's kustomization.yaml, which is read only later, may add to the
    selectors what it has added to those of the old install.
    """
    has_overlay = old.root and Ref(SOURCE_API, "GitRepository", old.root.namespace, old.root.name) in wanted
    for ref, item in old.contested.items():
        if ours.get(ref) is None or (theirs := immutable_field(item)) == ours[ref]:
            continue
        if ref.kind == "Secret":
            raise OwnershipError(
                f"adopt: {ref} has the type {theirs}, which Kubernetes cannot change to {ours[ref]}.\n"
                f'Pass Existing("{ref.name}") to use it as it is, or delete it first.'
            )
        only_adds = ours[ref].get("matchLabels", {}).items() <= theirs.get("matchLabels", {}).items()
        if not (has_overlay and only_adds and deliverer_of(item) == old.root):
            raise OwnershipError(
                f"adopt: {ref} has the selector {json.dumps(theirs)}, which Kubernetes cannot change.\n"
                "Give ours the same selector and pod labels with Controllers(patches=...), or delete that "
                "Deployment first. Flux's objects and the workloads do not go with it."
            )


def _is_operated(item: Object) -> bool:
    return labels_of(item).get(MANAGED_BY_LABEL) == "flux-operator"


def _is_in_a_file_of_its_own(item: Object, root: Ref) -> bool:
    """Publishing a second copy of such a sync would break the root's build."""
    return Ref.of(item).is_flux_kind and item["metadata"]["name"] != root.name and not is_kept_from_pruning(item)


def _delivered(ref: Ref, deliverer: Ref, *, is_itself_delivered: bool) -> OwnershipError:
    cause = f"adopt: {deliverer} applies {ref} from its source, and would undo our changes or prune it.\n"
    if is_itself_delivered and (ref.kind in (CRD, "Deployment") or ref.name == deliverer.name):
        return OwnershipError(
            f"{cause}This Flux manages itself, so adopt it with FluxBootstrapGit. Or end that first: "
            f"{_way_to_drop(deliverer)}, which prunes nothing, and then delete Flux's own folder from the source."
        )
    return OwnershipError(
        f"{cause}Leave it to Flux; a namespace or Secret can be Existing(...). Or give it the annotation "
        f"{deliverer.group}/prune: disabled in the source, let Flux apply that, and then take it out of there."
    )


def _way_to_drop(ref: Ref) -> str:
    named = f"{ref.kind.lower()} {ref.name} -n {ref.namespace}"
    return f"run `flux suspend {named}` and `kubectl delete {named}`"
