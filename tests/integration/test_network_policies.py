"""Which pods the NetworkPolicies select, by the API server's own reading of their selectors."""

import pytest

from flux_components import Controllers, Existing, Sharding, render
from tests.integration.test_operator_options import children
from tests.sandbox import data

OTHER_PODS = {"shop": {"app": "shop"}, "bare": {}, "dashboard": {"app.kubernetes.io/part-of": "flux"}}


def selected_pods(cluster, namespace):
    """Make a pod of each Deployment and some of other people's, and list those that each policy selects."""
    templates = {
        item["metadata"]["name"]: item["spec"]["template"]["metadata"]["labels"]
        for item in cluster.list("Deployment", namespace)
    }
    cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "pods", "namespace": namespace}})
    spec = {"serviceAccountName": "pods", "containers": [{"name": "main", "image": "none"}]}
    for name, labels in (templates | OTHER_PODS).items():
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def select(selector):
        terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
        terms += [
            f"{term['key']} {term['operator'].lower()} ({','.join(term['values'])})"
            for term in selector.get("matchExpressions", ())
        ]
        listed = cluster.kubectl("get", "pods", "-n", namespace, "-o", "name", f"--selector={','.join(terms)}")
        return {name.removeprefix("pod/") for name in listed.split()}

    policies = cluster.list("NetworkPolicy", namespace)
    return set(templates), {item["metadata"]["name"]: select(item["spec"]["podSelector"]) for item in policies}


def assert_only_flux_is_selected(cluster, namespace):
    controllers, selected = selected_pods(cluster, namespace)
    assert "source-controller-a" in controllers
    assert selected == {
        "allow-egress": controllers,
        "allow-scraping": controllers,
        "allow-webhooks": {"notification-controller"},
    }


def test_in_an_existing_namespace_the_policies_select_every_controller_and_no_other_pod(api_server):
    api_server.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "platform"}})
    controllers = Controllers(sharding=Sharding(["a"]), components_extra=["source-watcher"])
    objects = render(version="2.9.4", namespace=Existing("platform"), controllers=controllers)
    api_server.apply(*(item for item in objects if item["kind"] in ("Deployment", "NetworkPolicy")))
    assert_only_flux_is_selected(api_server, "platform")


@pytest.mark.parametrize("version", data.releases())
def test_only_the_selectors_differ_from_an_install_in_its_own_namespace(version):
    _, *owned = render(version=version, namespace="platform")
    borrowed = render(version=version, namespace=Existing("platform"))
    differing = [(ours, theirs) for ours, theirs in zip(owned, borrowed, strict=True) if ours != theirs]
    assert [ours["metadata"]["name"] for ours, _ in differing] == ["allow-egress", "allow-scraping"]
    for ours, theirs in differing:
        assert ours == theirs | {"spec": theirs["spec"] | {"podSelector": {}}}


@pytest.mark.parametrize(
    ("namespace", "network_policy", "patches"),
    [(Existing("platform"), True, 1), (Existing("platform"), False, 0), ("platform", True, 0)],
)
def test_an_instance_patches_the_policies_only_in_an_existing_namespace(namespace, network_policy, patches):
    made = children({"controllers": Controllers(network_policy=network_policy)}, {"namespace": namespace})
    targets = [patch["target"]["kind"] for patch in made["FluxInstance/flux"]["spec"]["kustomize"]["patches"]]
    assert targets.count("NetworkPolicy") == patches
