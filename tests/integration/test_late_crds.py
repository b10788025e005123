"""CRDs that a real API server does not serve at once."""

import json

import pytest

from flux_components import ClusterError, render
from flux_components.clients.kube.cluster import connect
from flux_components.upgrade.crds import apply_crds
from tests.sandbox.gateway import Gateway
from tests.sandbox.web import Response


@pytest.fixture
def crd():
    return next(item for item in render(version="2.8.8") if item["kind"] == "CustomResourceDefinition")


def test_a_crd_that_is_served_late_is_blamed_on_the_api_server(tmp_path, api_server, crd):
    stored = Response(200, json.dumps(crd).encode(), {"Content-Type": "application/json"})
    with Gateway(tmp_path / "gateway", api_server) as gateway:
        gateway.fault = lambda request: stored if request.method == "GET" and ".fluxcd.io" in request.path else None
        with pytest.raises(ClusterError, match=r"(?s)does not serve it after 1 s. It may be overloaded.*ready_timeout"):
            apply_crds(connect({"kubeconfig": gateway.kubeconfig()}), [crd], 1)


def test_a_controller_is_not_the_first_to_ask_for_a_new_kind(tmp_path, api_server, crd):
    with Gateway(tmp_path / "gateway", api_server) as gateway:
        apply_crds(connect({"kubeconfig": gateway.kubeconfig()}), [crd], 60)
    assert any(f"/namespaces/default/{crd['spec']['names']['plural']}/" in one.path for one, _ in gateway.requests)


def test_a_crd_whose_name_is_taken_is_not_waited_for(api_server, crd):
    client = connect({"kubeconfig": str(api_server.kubeconfig)})
    names = {"kind": crd["spec"]["names"]["kind"], "plural": "others"}
    theirs = crd | {"metadata": {"name": f"others.{crd['spec']['group']}"}, "spec": crd["spec"] | {"names": names}}
    apply_crds(client, [theirs], 60)
    with pytest.raises(ClusterError, match=r"another CRD has one of its names: .* is already in use"):
        apply_crds(client, [crd], 3600)
