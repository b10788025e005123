"""What Kubernetes and well-known add-ons put in a namespace unasked. It is of no use once the namespace is gone."""

from collections.abc import Collection

from flux_components.flux_operator import operated
from flux_components.model.objects import Object, Ref, labels_of

NEVER_LISTED = {("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease")}
APIS_THAT_STORE_NOTHING = {
    "custom.metrics.k8s.io",
    "external.metrics.k8s.io",
    "metrics.k8s.io",
    "packages.operators.coreos.com",
}

_RBAC_API = "rbac.authorization.k8s.io/v1"
_BY_NAME = {
    "ConfigMap": {
        "istio-ca-crl",
        "istio-ca-root-cert",
        "kube-root-ca.crt",
        "linkerd-identity-trust-roots",
        "odh-trusted-ca-bundle",
        "openshift-service-ca.crt",
    },
    "RoleBinding": {"system:deployers", "system:image-builders", "system:image-pullers"},
    "ServiceAccount": {"default"},
}
# Anywhere else, people give these names to accounts of their own. OpenShift makes each together with a RoleBinding.
_OPENSHIFT_ACCOUNTS = {"builder": "system:image-builders", "deployer": "system:deployers"}
# The API group of a cluster-wide object, and the kinds that it has copied into each namespace, as their owner.
_BY_OWNER = {
    "capsule.clastix.io": {"LimitRange", "NetworkPolicy", "ResourceQuota", "RoleBinding"},
    "external-secrets.io": {"ExternalSecret"},
    "operator.tekton.dev": {"ConfigMap", "RoleBinding", "ServiceAccount"},
    "rbacmanager.reactiveops.io": {"RoleBinding"},
    "trust.cert-manager.io": {"ConfigMap", "Secret"},
}


def is_injected(item: Object, owners: Collection[Object], neighbours: Collection[Ref]) -> bool:
    """`owners` are the live objects that its owner references name, and `neighbours` all that would go with it."""
    ref, labels = Ref.of(item), labels_of(item)
    if (ref.group, ref.kind) == ("operators.coreos.com", "ClusterServiceVersion"):
        return labels.get("olm.copiedFrom", ref.namespace) != ref.namespace
    if ref.kind == "Endpoints":
        return "endpoints.kubernetes.io/managed-by" in labels
    if ref.kind == "ServiceAccount" and (binding := _OPENSHIFT_ACCOUNTS.get(ref.name)):
        return Ref(_RBAC_API, "RoleBinding", ref.namespace, binding) in neighbours
    return (
        ref.name in _BY_NAME.get(ref.kind, ())
        or operated.is_operators_own(item)
        or any(ref.kind in _BY_OWNER.get(owner.group, ()) and not owner.namespace for owner in map(Ref.of, owners))
    )
