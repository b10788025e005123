"""From a node without a network to a platform and back, on all of Flux's controllers."""

import functools
import json
import shutil
import subprocess

import pytest

from tests import sops_files
from tests.e2e import charts, story
from tests.e2e.fleet import Fleet
from tests.e2e.languages import YamlStack
from tests.e2e.story import config_map, decoded, files, flux_objects, uid
from tests.e2e.webhooks import assert_only_a_signed_call_fetches, call
from tests.sandbox import GitServer, languages, wait_until
from tests.sandbox.cache import CHECKOUT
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


@pytest.mark.matrix
def test_a_fleet_file_makes_the_same_around_a_bootstrap(tmp_path, cluster, git, public_charts):
    def chart(name, version):
        return {"source": {"helm": {"url": public_charts}}, "chart": name, "version": version}

    git.commit({"README.md": "The fleet."})
    fleet = Fleet(tmp_path / "fleet", git)
    fleet.environment["PASSWORD"] = "not-in-the-file"
    fleet.flux |= {
        "mode": "git",
        "version": "2.10.0",
        "controllers": {},
        "interval": "10h",
        "decryption": {"age_key": {"secret": "sops"}},
        "age_keys": {"sops": {}},
        "helm_prerequisites": {"cilium": chart("cilium", "1.18.2") | {"target_namespace": "kube-system"}},
        "helm_releases": {
            "podinfo": chart("podinfo", "6.9.2")
            | {"target_namespace": "default", "secret_values": {"extras.password": {"secret": "password"}}}
        },
        "receivers": {"github": {"type": "github", "resources": ["root", "podinfo"]}},
    }
    own = fleet.add("one", cluster, secrets={"password": {"env": "PASSWORD"}})
    report = fleet.run("up", "--verbose")
    command = [
        "pulumi",
        "stack",
        "output",
        "--json",
        "--show-secrets",
        "--stack",
        "organization/flux-components/prod.one",
    ]
    outputs = json.loads(subprocess.check_output(command, env=fleet.environment, cwd=fleet.folder, timeout=120))
    key, hook = outputs["age_keys"]["sops"], outputs["receivers"]["github"]
    assert outputs["helm_releases"] == {"podinfo": {"version": "6.9.2"}}
    assert charts.settings(cluster, "podinfo", "default")[1]["extras"]["password"] == "not-in-the-file"
    stored = [file.read_text() for file in fleet.folder.glob("state/**/*.json")]
    seen = "".join([report.stdout, report.stderr, *stored, *git.files().values()])
    assert stored and not [
        one for one in (key["private_key"].strip(), *hook.values(), "not-in-the-file") if one in seen
    ]

    git.commit({"apps/database.yaml": sops_files.encrypted_yaml(story.secret("db", "default"), key["recipient"])})
    assert_only_a_signed_call_fetches(cluster, git, "flux-system", **hook)
    assert decoded(wait_until(lambda: cluster.get("Secret", "db", "default"), what="the Secret")) == {"token": "theirs"}

    before, refused = flux_objects(cluster), fleet.run("destroy", "--yes", exits=1)
    assert flux_objects(cluster) == before
    assert "protected: age-key-sops" in refused.clusters["one"]["message"]
    own["flux"] = {"age_keys": {"sops": {"protect": False}}}
    fleet.run("up")
    assert fleet.run("destroy", "--yes").states == {"one": "destroyed"}
    assert flux_objects(cluster) == {} and uid(cluster.get("Deployment", "podinfo", "default"))


def test_the_platform_as_a_package_from_yaml(tmp_path, cluster, git, team, public_charts):
    example = CHECKOUT / "examples/platform"
    folder = example / "repository"
    git.commit({str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*.yaml")})
    team.commit(files(root=[story.deployment("web", "shop")]))
    plugins = [languages.plugin_on_path("acme-platform", example / "package")]
    stack = YamlStack(tmp_path / "stack", cluster.kubeconfig, plugins)
    (stack.folder / "Pulumi.test.yaml").unlink()
    shutil.copy(example / "in_yaml/Pulumi.yaml", stack.folder)
    stack.pulumi("stack", "init", "test")
    stack.configure(
        {"key": git.private_key, "teamKey": team.private_key},
        url=git.url,
        teamUrl=team.url,
        knownHosts=git.known_hosts + team.known_hosts,
        networkCharts=public_charts,
        version="2.10.0",
    )
    stack.up()
    outputs = stack.outputs()
    assert call(cluster.receiver_url(), outputs["webhookPath"], outputs["webhookToken"]) == 200
    assert outputs["recipient"].startswith("age1")
    assert outputs["webhookToken"] not in stack.pulumi("stack", "export")
    web = uid(cluster.get("Deployment", "web", "shop"))
    stack.destroy("--exclude-protected")
    assert flux_objects(cluster) == flux_objects(cluster, "shop") == {}
    assert uid(cluster.get("Deployment", "web", "shop")) == web
