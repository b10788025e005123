"""What a user lacks is named before anything is made, and agrees with what the API server enforces."""

import json

import pytest

from flux_components import ClusterError, render
from flux_components.clients.kube.cluster import connect
from flux_components.model.objects import Ref
from flux_components.ownership.rights import refuse_missing_rights
from tests.e2e import story
from tests.sandbox import Cluster, Gateway, wait_until
from tests.sandbox.gateway import status


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("api"), controllers=False) as cluster:
        yield cluster


def as_user(server, name, *rules, namespace=None):
    token = server.service_account_token(name, *rules, namespace=namespace)
    cluster = connect({"kubeconfig": json.dumps(server.kubeconfig_document(token=token))})
    verb, resource = (part.partition(",")[0] for part in rules[0].split())
    first = {"verb": verb, "resource": resource, "namespace": namespace or ""}
    wait_until(lambda: cluster.review_access(first)["allowed"], what="the role to take effect")
    return cluster


def lacking(cluster, objects):
    with pytest.raises(ClusterError, match="Grant them") as raised:
        refuse_missing_rights(cluster, [*map(Ref.of, objects)])
    return {line.strip() for line in str(raised.value).splitlines()[1:-1]}


def test_every_right_that_an_install_lacks_is_named_at_once_also_for_kinds_not_yet_served(server):
    made = "namespaces,serviceaccounts,services,resourcequotas,clusterroles,clusterrolebindings,networkpolicies"
    cluster = as_user(server, "builder", f"get,create,patch {made}", "get,patch deployments")
    assert lacking(cluster, [*render(version="2.8.8"), story.hand_made_source()]) == {
        "get, create, patch customresourcedefinitions.apiextensions.k8s.io",
        'create deployments.apps in the namespace "flux-system"',
        'get, create, patch gitrepositories.source.toolkit.fluxcd.io in the namespace "default"',
    }


def test_a_tenant_passes_in_its_own_namespace_and_needs_no_create_for_what_exists(server):
    server.apply(story.namespace("team"), story.secret("there", "team"))
    cluster = as_user(server, "tenant", "get,create,patch configmaps", "get,patch secrets,namespaces", namespace="team")
    allowed = [story.namespace("team"), story.config_map("new", "team"), story.secret("there", "team")]
    refuse_missing_rights(cluster, [*map(Ref.of, allowed)])
    assert all(map(cluster.apply, allowed))

    assert lacking(cluster, [story.secret("new", "team")]) == {'create secrets in the namespace "team"'}
    with pytest.raises(ClusterError, match="forbidden"):
        cluster.apply(story.secret("new", "team"))


def test_an_administrator_costs_one_request_and_a_cluster_that_will_not_say_stops_nothing(server, tmp_path):
    refs = [*map(Ref.of, render(version="2.8.8"))]
    with Gateway(tmp_path, server) as gateway:
        cluster = connect({"kubeconfig": gateway.kubeconfig()})
        refuse_missing_rights(cluster, refs)
        assert len(gateway.requests) == 1

        gateway.fault = lambda request: status(403, "reviews are forbidden") if request.method == "POST" else None
        refuse_missing_rights(cluster, refs)
        assert gateway.faults
