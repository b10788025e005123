"""Every example that needs no cloud runs as the project that it is. `test_<folder>` gets that folder."""

import json
import subprocess
import sys

import pytest

from tests.e2e import story
from tests.e2e.artifacts import flux_push
from tests.e2e.story import config_map, files
from tests.sandbox import SecureRegistry, data
from tests.sandbox.cache import CHECKOUT

GREETING = config_map("hello", cluster="${cluster_name}")


def greeted(cluster):
    return cluster.get("ConfigMap", "hello", "default")["data"]["cluster"]


def test_bootstrap_git():
    demo = [sys.executable, "-m", "tests.sandbox.shell", "--plain", sys.executable, "-m", "tests.sandbox.demo"]
    run = subprocess.run(demo, cwd=CHECKOUT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "-> Flux is back" in run.stdout


@pytest.mark.matrix
def test_existing_namespace(cluster, git, example):
    git.commit(files(apps=[GREETING]))
    cluster.apply(story.namespace("platform"), story.git_secret(git, "platform"))
    example.up("--config", f"url={git.url}")
    assert greeted(cluster) == "test"


@pytest.mark.matrix
def test_install_and_sync(tmp_path, cluster, registry, example):
    digest = flux_push(tmp_path, f"{registry.address}/apps:latest", GREETING)
    example.up("--config", f"url=oci://{registry.address}/apps", "--config", "insecure=true")
    assert greeted(cluster) == "test"
    assert example.outputs() == {"revision": f"latest@{digest}"}


@pytest.mark.matrix
def test_bootstrap_git_deploy_key(cluster, git, example):
    git.commit({"clusters/test/hello.yaml": json.dumps(config_map("hello", cluster="from Git"))})
    example.configure(url=git.url, knownHosts=git.known_hosts)
    example.up()
    git.authorize(example.outputs()["publicKey"])
    example.up("--config", "keyIsRegistered=true")
    assert greeted(cluster) == "from Git"
    assert example.outputs()["commit"] == git.log()[0]


@pytest.mark.matrix
def test_bootstrap_oci(tmp_path, cluster, example):
    with SecureRegistry(tmp_path / "registry") as registry:
        plain = {"registry": f"oci://{registry.address}", "username": registry.username, "ca": registry.ca_pem}
        example.configure({"password": registry.password}, **plain)
        example.up()
    assert cluster.get("ConfigMap", "greeting", "shop")["data"] == {"message": "Hello from the registry, test"}


@pytest.mark.matrix
def test_operator(cluster, git, example):
    git.commit(files(apps=[GREETING]))
    cluster.apply(story.namespace("platform"), story.git_secret(git, "platform"))
    example.up("--config", f"url={git.url}")
    assert greeted(cluster) == "test"


@pytest.mark.matrix
def test_fleet(cluster, second_cluster, git, example):
    data.release_folder("2.9.4")
    commit = git.commit(files(apps=[GREETING]))
    folder = example.folder
    (folder / "kube").mkdir()
    for name, text in {
        "fleet.yaml": (folder / "fleet.yaml").read_text().replace("git@git.example.com:acme/fleet.git", git.url),
        "identity": git.private_key,
        "known_hosts": git.known_hosts,
        "kube/canary.yaml": cluster.kubeconfig.read_text(),
        "kube/us-1.yaml": second_cluster.kubeconfig.read_text(),
    }.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "flux_components.cli", "fleet", "up", "fleet.yaml"]
    run = subprocess.run(command, cwd=folder, env=example.environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
    assert (greeted(cluster), greeted(second_cluster)) == ("canary", "us-1")
    assert f"main@sha1:{commit}" in example.pulumi("stack", "output", "--stack", "prod.canary")


@pytest.mark.matrix
def test_platform_component(cluster, git, example):
    commit = git.commit(files(infrastructure=[story.namespace("shop")], apps=[config_map("shop", "shop")]))
    # Only the provider that the component passes on leads to the cluster.
    example.environment["KUBECONFIG"] = str(example.folder / "absent")
    secret = {"kubeconfig": cluster.kubeconfig.read_text(), "privateKey": git.private_key}
    example.configure(secret, url=git.url, knownHosts=git.known_hosts)

    example.up()
    assert example.outputs() == {"revision": f"main@sha1:{commit}"}
    spec = cluster.get("Kustomization", "prod-apps", "flux-system")["spec"]
    assert spec["dependsOn"] == [{"name": "prod-infrastructure", "namespace": "flux-system"}]
    assert example.up("--refresh").changes == []

    start = cluster.audit_mark()
    example.destroy()
    deleted = [(write.resource, write.name) for write in cluster.writes(start) if write.verb == "delete"]
    assert deleted.index(("configmaps", "shop")) < deleted.index(("namespaces", "shop"))
    assert cluster.get("Namespace", "shop") is None
