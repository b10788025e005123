"""Stand-ins for the manifests of Flux and its operator.

Their objects have the real kinds and names, and only the fields that our options edit. They could run nothing: the
images do not exist, the roles grant nothing and the CRDs have no schema.
"""

from collections.abc import Iterator
from typing import Any

from flux_components.model.objects import COMPONENT_LABEL, CRD, CRD_API, OPERATOR_GROUP
from flux_components.options.controllers import OPERATOR
from flux_components.options.scalars import release_numbers
from flux_components.render.release import Manifest
from flux_components.render.text import to_yaml

STAND_IN = "flux-components/stand-in"
_RBAC_API = "rbac.authorization.k8s.io/v1"
_FIRST_WITH_WATCHER = (2, 7, 0)
# For each controller, the start of its API group and its kinds.
_KINDS = {
    "source-controller": (
        "source.toolkit",
        ["Bucket", "ExternalArtifact", "GitRepository", "HelmChart", "HelmRepository", "OCIRepository"],
    ),
    "kustomize-controller": ("kustomize.toolkit", ["Kustomization"]),
    "helm-controller": ("helm.toolkit", ["HelmRelease"]),
    "notification-controller": ("notification.toolkit", ["Alert", "Provider", "Receiver"]),
    "image-reflector-controller": ("image.toolkit", ["ImagePolicy", "ImageRepository"]),
    "image-automation-controller": ("image.toolkit", ["ImageUpdateAutomation"]),
    "source-watcher": ("source.extensions", ["ArtifactGenerator"]),
}
_SERVE_ARTIFACTS = ("source-controller", "source-watcher")
_OPERATOR_KINDS = ("FluxInstance", "FluxReport", "ResourceSet", "ResourceSetInputProvider")
_OPERATOR_ROLES = ("flux-operator-edit", "flux-operator-view", "flux-web-admin", "flux-web-user")


def flux_files(version: str) -> dict[str, str]:
    """As in a release's archive."""
    has_watcher = release_numbers(version) >= _FIRST_WITH_WATCHER
    files = {"policies.yaml": to_yaml(_policies()), "rbac.yaml": to_yaml(_permissions())}
    for name, (group, kinds) in _KINDS.items():
        if has_watcher or name != "source-watcher":
            crds = [_crd(kind, f"{group}.fluxcd.io") for kind in kinds if has_watcher or kind != "ExternalArtifact"]
            files[f"{name}.yaml"] = to_yaml(_labelled(item, name) for item in (*crds, *_controller(name)))
    return files


def operator_file(version: str) -> str:
    deployment = _deployment(OPERATOR, f"v{version}", [], ["http-metrics", "http"])
    namespaced = [_object("v1", "ServiceAccount", OPERATOR), _service(OPERATOR, OPERATOR, 1), deployment]
    for item in namespaced:
        item["metadata"]["labels"] = {"app.kubernetes.io/name": OPERATOR}
    binding = _binding(f"{OPERATOR}-cluster-admin")
    binding["subjects"] = [{"kind": "ServiceAccount", "name": OPERATOR}]
    for named in (*(item["metadata"] for item in namespaced), *binding["subjects"]):
        named["namespace"] = "stand-in"
    crds = [_crd(kind, OPERATOR_GROUP) for kind in _OPERATOR_KINDS]
    return to_yaml([*crds, *map(_role, _OPERATOR_ROLES), binding, *namespaced])


def _policies() -> Iterator[Manifest]:
    for name in ("allow-egress", "allow-scraping", "allow-webhooks"):
        yield _object("networking.k8s.io/v1", "NetworkPolicy", name, spec={"podSelector": {}})


def _permissions() -> Iterator[Manifest]:
    yield _object("v1", "ResourceQuota", "critical-pods", spec={})
    yield from map(_role, ("crd-controller", "flux-edit", "flux-view"))
    yield from map(_binding, ("cluster-reconciler", "crd-controller"))


def _controller(name: str) -> Iterator[Manifest]:
    # The renderer fills in the flags that have no value here.
    flags, ports = ["--watch-all-namespaces", "--log-level"], ["http-prom", "healthz"]
    yield _object("v1", "ServiceAccount", name)
    if name == "notification-controller":
        ports += ["http", "http-webhook"]
        yield _service("webhook-receiver", name, "http-webhook")
    else:
        flags.append("--events-addr")
    if name in _SERVE_ARTIFACTS:
        flags += ["--storage-path=/stand-in", "--storage-adv-addr=stand-in"]
        ports.append("http")
    if "http" in ports:
        yield _service(name, name, "http")
    yield _deployment(name, "stand-in", flags, ports)


def _deployment(name: str, tag: str, flags: list[str], ports: list[str]) -> Manifest:
    health = "healthz" if "healthz" in ports else 2
    container = {
        "name": "manager",
        "image": f"stand-in.invalid/{name}:{tag}",
        "args": flags,
        "ports": [{"name": port, "containerPort": number} for number, port in enumerate(ports, start=1)],
        "livenessProbe": {"httpGet": {"port": health}},
        "readinessProbe": {"httpGet": {"port": health}},
        "volumeMounts": [{"name": "scratch", "mountPath": "/stand-in"}],
    }
    pod = {"serviceAccountName": name, "containers": [container], "volumes": [{"name": "scratch", "emptyDir": {}}]}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    return _object("apps/v1", "Deployment", name, spec=spec)


def _service(name: str, controller: str, target: str | int) -> Manifest:
    spec = {"selector": {"app": controller}, "ports": [{"port": 80, "targetPort": target}]}
    return _object("v1", "Service", name, spec=spec)


def _crd(kind: str, group: str) -> Manifest:
    plural = f"{kind[:-1]}ies".lower() if kind.endswith("y") else f"{kind}s".lower()
    spec = {"group": group, "names": {"kind": kind, "plural": plural}, "versions": []}
    return _object(CRD_API, CRD, f"{plural}.{group}", spec=spec)


def _role(name: str) -> Manifest:
    return _object(_RBAC_API, "ClusterRole", name, rules=[])


def _binding(name: str) -> Manifest:
    return _object(_RBAC_API, "ClusterRoleBinding", name, roleRef={"kind": "ClusterRole", "name": "stand-in"})


def _object(api_version: str, kind: str, name: str, **fields: Any) -> Manifest:
    metadata = {"name": name, "annotations": {STAND_IN: "true"}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _labelled(item: Manifest, controller: str) -> Manifest:
    """With the labels that patches select by."""
    labels = {COMPONENT_LABEL: controller}
    if item["kind"] in ("Deployment", "Service"):
        labels["control-plane"] = "controller"
    return item | {"metadata": item["metadata"] | {"labels": labels}}
