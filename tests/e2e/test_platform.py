"""examples/platform, from a node without a network and back, on all of Flux's controllers."""

import functools

import pytest

from tests import sops_files
from tests.e2e import charts, story
from tests.e2e.story import config_map, decoded, files, flux_objects, uid
from tests.e2e.webhooks import assert_only_a_signed_call_fetches, call
from tests.sandbox import GitServer, wait_until
from tests.sandbox.web import Exchange, LoopbackServer, Request, basic


@pytest.fixture
def cluster(full_cluster):
    full_cluster.await_network_plugin("cilium", "kube-system")
    return full_cluster


@pytest.fixture
def team(tmp_path):
    with GitServer(tmp_path / "team") as started:
        yield started


@pytest.fixture
def public_charts(tmp_path):
    """Stand-ins under the names and versions of the real charts, with no login."""
    repository = charts.Repository(tmp_path / "charts")
    repository.add("cilium", "1.18.2", kind="DaemonSet")
    repository.add("podinfo", "6.9.2")
    login = {"Authorization": basic(repository.username, repository.password)}

    def respond(request):
        return repository._answer(Request(request.method, request.path, login, b""))

    with LoopbackServer(functools.partial(Exchange, respond=respond, log=tmp_path / "charts.log")) as server:
        yield f"http://127.0.0.1:{server.port}"


def test_platform(cluster, git, team, public_charts, example):
    folder = example.folder / "repository"
    git.commit({str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*.yaml")})
    team.commit(files(root=[story.deployment("web", "shop")]))
    example.configure(
        {"key": git.private_key, "teamKey": team.private_key},
        url=git.url,
        teamUrl=team.url,
        knownHosts=git.known_hosts + team.known_hosts,
        networkCharts=public_charts,
        appCharts=public_charts,
        version="2.10.0",
    )
    planned = example.preview()
    assert (
        cluster.get("Node", "sandbox")["spec"]["taints"] and cluster.get("DaemonSet", "cilium", "kube-system") is None
    )
    made = example.up()
    assert made.changes == planned.changes
    outputs = example.outputs()
    hook = {"path": outputs["webhookPath"], "token": outputs["webhookToken"]}
    assert charts.settings(cluster, "podinfo", "podinfo")[1]["ui"] == {"message": f"Encrypt for {outputs['recipient']}"}

    encrypted = sops_files.encrypted_yaml(story.secret("database", "shop", password="hunter2"), outputs["recipient"])
    git.commit({"platform/database.yaml": encrypted})
    assert_only_a_signed_call_fetches(cluster, git, "platform", **hook)
    secret = wait_until(lambda: cluster.get("Secret", "database", "shop"), what="the decrypted Secret")
    assert decoded(secret) == {"password": "hunter2"}

    def protected():
        workloads = (("DaemonSet", "cilium", "kube-system"), ("Deployment", "podinfo", "podinfo"))
        of_team = (("Deployment", "web", "shop"), ("Secret", "database", "shop"), ("Namespace", "shop", None))
        return [uid(cluster.get(*one)) for one in (*workloads, *of_team)], charts.history(cluster, "podinfo", "podinfo")

    before = protected()
    assert example.up("--refresh").changes == []
    assert call(cluster.receiver_url(), **hook) == 200

    team.commit(files(root=[config_map("outside", "default")]))
    assert "forbidden" in story.reconcile(cluster, "shop")["message"]
    assert cluster.get("ConfigMap", "outside", "default") is None

    key = decoded(cluster.get("Secret", "platform-decryption", "flux-system"))["identity.agekey"].strip()
    assert "protect" in example.pulumi("destroy", "--yes", fails=True)
    assert uid(cluster.get("Receiver", "github", "flux-system"))
    example.destroy("--exclude-protected")
    assert flux_objects(cluster) == flux_objects(cluster, "shop") == {}
    assert protected() == before
    assert key in example.pulumi("stack", "export", "--show-secrets")
