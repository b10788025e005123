"""Reading a tree from a real API server, with all rights and with a tenant's."""

import json

import pytest

from flux_components import render
from flux_components.clients.kube.cluster import connect
from flux_components.model.objects import Ref
from flux_components.readiness.rulings import Ruling
from flux_components.readiness.telling import Progress, say_nothing
from flux_components.readiness.tree_reading import read_tree
from flux_components.readiness.tree_watch import TreeWatch
from tests.e2e import story

TOP = story.kustomization("top", "./", "default")
TEAMS = [story.kustomization(f"team-{number}", "./", "default") for number in range(15)]
ELSEWHERE = story.kustomization("elsewhere", "./", "kube-public")


@pytest.mark.parametrize("is_tenant", [False, True])
def test_a_wide_tree_is_read_whole_but_for_what_the_user_may_not_read(api_server, is_tenant):
    api_server.apply(*(item for item in render(version="2.8.8") if item["kind"] == "CustomResourceDefinition"))
    api_server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    api_server.apply(TOP, *TEAMS, ELSEWHERE, story.kustomization("stranger", "./", "default"))
    listed = map(Ref.of, (TOP, *TEAMS, ELSEWHERE, story.kustomization("deleted", "./", "default")))
    entries = [{"id": f"{ref.namespace}_{ref.name}_{ref.group}_{ref.kind}", "v": "v1"} for ref in listed]
    status = json.dumps({"status": {"inventory": {"entries": entries}}})
    api_server.kubectl("patch", "ks/top", "--type=merge", "--subresource=status", "-p", status)
    token = api_server.service_account_token("tenant", "get *", namespace="default") if is_tenant else None
    client = connect({"kubeconfig": json.dumps(api_server.kubeconfig_document(token=token))})

    tree = read_tree(client, [Ref.of(TOP)], {})

    assert tree.members.keys() == {*map(Ref.of, (TOP, *TEAMS, *[ELSEWHERE] * (not is_tenant)))}
    warnings = TreeWatch(client, lambda *_: Ruling.PASS).wait(lambda: tree, 0, Progress(say_nothing), "")
    assert warnings == [f"{Ref.of(ELSEWHERE)}: you may not read it, so it was not checked"] * is_tenant
