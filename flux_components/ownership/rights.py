"""Asks the API server whether the user may make a component's objects."""

from collections import defaultdict
from collections.abc import Collection

from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.errors import ApiError, ClusterError
from flux_components.model.objects import Ref, listing

# Applying an object that is absent takes both `create` and `patch`.
_VERBS = ("get", "create", "patch")
_EVERYTHING = {"verb": "*", "group": "*", "resource": "*"}


def refuse_missing_rights(cluster: Cluster, refs: Collection[Ref]) -> None:
    """An administrator costs one request."""
    if not refs or _is_allowed(cluster, _EVERYTHING):
        return
    lacking: dict[str, set[str]] = defaultdict(set)
    for ref, verbs in zip(refs, side_by_side(lambda ref: _denied_verbs(cluster, ref), refs), strict=True):
        resource = ".".join(filter(None, [_plural(ref), ref.group]))
        lacking[f'{resource} in the namespace "{ref.namespace}"' if ref.namespace else resource].update(verbs)
    lines = [
        f"{', '.join(verb for verb in _VERBS if verb in verbs)} {what}" for what, verbs in lacking.items() if verbs
    ]
    if lines:
        raise ClusterError(
            f"The kubeconfig's user lacks these rights in the cluster at {cluster.server}:\n{listing(lines)}\n"
            "This component has changed nothing. Grant them, or use a user who has them, such as a cluster admin."
        )


def _denied_verbs(cluster: Cluster, ref: Ref) -> list[str]:
    target = {"group": ref.group, "resource": _plural(ref), "name": ref.name}
    # The API server counts a namespace as lying in itself.
    target["namespace"] = ref.name if ref.kind == "Namespace" else ref.namespace
    denied = [verb for verb in _VERBS if not _is_allowed(cluster, target | {"verb": verb})]
    if "create" in denied and "get" not in denied and cluster.get(ref, metadata_only=True):
        denied.remove("create")
    return denied


def _is_allowed(cluster: Cluster, attributes: dict[str, str]) -> bool:
    """Where the cluster will not say, the request itself is left to tell."""
    try:
        verdict = cluster.review_access(attributes)
    except ApiError:
        return True
    return bool(verdict.get("allowed", True))


def _plural(ref: Ref) -> str:
    """Discovery cannot tell, since Flux's kinds are not served before the install."""
    name = ref.kind.lower()
    if name.endswith("y") and name[-2] not in "aeiou":
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith("s") else f"{name}s"
