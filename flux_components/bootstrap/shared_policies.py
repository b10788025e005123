"""Lets each cluster of a shared root keep NetworkPolicies that select only Flux's pods.

A stack of 0.1.0 refuses a shared root unless the policies in it select the whole namespace, as Flux's own do. So they
are published like that, and the narrow ones that Pulumi applies tell the root to leave them alone.
"""

from flux_components.model.objects import Object
from flux_components.render.network_policies import flux_pods

_RECONCILE = "kustomize.toolkit.fluxcd.io/reconcile"


def as_published(install: list[Object]) -> list[Object]:
    return [_widened(item) if _is_narrowed(item, install) else item for item in install]


def as_applied(install: list[Object]) -> list[Object]:
    return [_left_alone(item) if _is_narrowed(item, install) else item for item in install]


def _is_narrowed(item: Object, install: list[Object]) -> bool:
    if item["kind"] != "NetworkPolicy" or any(other["kind"] == "Namespace" for other in install):
        return False
    first = (item["spec"].get("podSelector", {}).get("matchExpressions") or [{}])[0]
    # A patch may have deleted a controller since the selector was made.
    names = {*first.get("values", ()), *(one["metadata"]["name"] for one in install if one["kind"] == "Deployment")}
    return bool([first] == flux_pods(names)["matchExpressions"])


def _widened(policy: Object) -> Object:
    selector = dict(policy["spec"]["podSelector"])
    if others := selector.pop("matchExpressions")[1:]:
        selector["matchExpressions"] = others
    return policy | {"spec": policy["spec"] | {"podSelector": selector}}


def _left_alone(policy: Object) -> Object:
    metadata = policy["metadata"]
    return policy | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | {_RECONCILE: "disabled"}}}
