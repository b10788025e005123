"""Keeps Flux's NetworkPolicies, which select a whole namespace, off other people's pods."""

from collections.abc import Iterable

from flux_components.render.release import Manifest

SELECTING_ALL_PODS = ("allow-egress", "allow-scraping")


def flux_pods(deployments: Iterable[str]) -> Manifest:
    """By the label of the Deployments' own selectors, which every release sets and no option can change."""
    return {"matchExpressions": [{"key": "app", "operator": "In", "values": sorted(deployments)}]}


def narrow_to_flux(objects: list[Manifest]) -> None:
    deployments = [item["metadata"]["name"] for item in objects if item["kind"] == "Deployment"]
    for item in objects:
        if item["kind"] == "NetworkPolicy" and not item["spec"].get("podSelector"):
            item["spec"]["podSelector"] = flux_pods(deployments)


def operator_policy(namespace: str) -> Manifest:
    """Its pod shares no label with the controllers. As they do, it admits its namespace, and scraping from all."""
    spec = {
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": "flux-operator"}},
        "policyTypes": ["Ingress"],
        "ingress": [
            {"from": [{"podSelector": {}}]},
            {"from": [{"namespaceSelector": {}}], "ports": [{"port": 8080, "protocol": "TCP"}]},
        ],
    }
    metadata = {"name": "isolate-flux-operator", "namespace": namespace}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
