"""A cluster whose node waits for the network plugin that Flux is to install, with images from a mirror."""

import contextlib
import json
import random
import socket

import pytest

from flux_components import ClusterError, Controllers, render
from flux_components.clients.kube.cluster import connect
from flux_components.readiness import waiting
from tests.e2e import story
from tests.e2e.story import config_map, files
from tests.sandbox import wait_until

DIGEST = "sha256:" + "ab" * 32
OPTIONS = f"""controllers=Controllers(
    host_network=True,
    first_host_port=given.port,
    api_server=late("api", given.server),
    registry="mirror.example.test/flux",
    image_digests={{"source-controller": "v1.8.5@{DIGEST}", "helm-controller": late("digest", "{DIGEST}")}},
    %s
)"""


def free_ports(count):
    """The first of a row of ports, below those that Linux hands out to other sandboxes."""
    for first in random.sample(range(12000, 30000, count), 20):
        with contextlib.ExitStack() as sockets, contextlib.suppress(OSError):
            for port in range(first, first + count):
                sockets.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first
    raise AssertionError("No row of free ports was found.")


def pods(cluster):
    running = [pod for pod in cluster.list("Pod", "flux-system") if "deletionTimestamp" not in pod["metadata"]]
    return {pod["metadata"]["name"].rsplit("-", 2)[0]: pod["spec"] for pod in running}


def test_flux_starts_syncs_and_rolls_on_one_node_that_is_not_ready(cluster, git, stack):
    cluster.taint("node.kubernetes.io/not-ready")
    git.commit(files(**{"clusters/prod": [config_map("network-plugin")]}))
    port = free_ports(40)
    stack.given |= {"port": port, "server": cluster.server}

    stack.bootstrap('ready_timeout="5s"').up(fails=True).says("Controllers(host_network=True)")
    stack.bootstrap(OPTIONS % "").up()
    assert cluster.get("ConfigMap", "network-plugin", "default")
    artifact = cluster.get("GitRepository", "flux-system", "flux-system")["status"]["artifact"]
    assert artifact["url"].startswith(f"http://127.0.0.1:{port + 2}/")
    assert [spec["hostNetwork"] for spec in pods(cluster).values()] == [True] * 4
    (helm,) = pods(cluster)["helm-controller"]["containers"]
    assert helm["image"] == f"mirror.example.test/flux/helm-controller:v1.5.5@{DIGEST}"
    assert {"name": "KUBERNETES_SERVICE_PORT", "value": cluster.server.rpartition(":")[2]} in helm["env"]

    stack.bootstrap(OPTIONS % 'log_level="debug"').up()
    assert ["--log-level=debug" in spec["containers"][0]["args"] for spec in pods(cluster).values()] == [True] * 4
    assert story.reconcile(cluster)["status"] == "True"
    assert stack.up("--refresh").changes == []


@pytest.mark.matrix
def test_a_busy_port_is_waited_for_and_named(cluster):
    def roll_out(seconds, **options):
        controllers = Controllers(components=["helm-controller"], host_network=True, **options)
        cluster.apply(*render(version="2.8.8", controllers=controllers))
        client = connect({"kubeconfig": str(cluster.kubeconfig)})
        waiting.wait_for_controllers(client, "flux-system", ["helm-controller"], seconds)

    # Stands for a distribution that enforces this by default.
    enforcing = story.namespace("flux-system")
    enforcing["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "baseline"}
    cluster.kubectl("create", "-f", "-", input=json.dumps(enforcing))
    roll_out(60)
    (name,) = (pod["metadata"]["name"] for pod in cluster.list("Pod", "flux-system"))
    cluster.patch("Pod", name, "flux-system", {"metadata": {"finalizers": ["example.test/slow"]}})
    with pytest.raises(ClusterError, match=r"(?s)not ready after 5 s.*free ports"):
        roll_out(5, log_level="debug")
    cluster.patch("Pod", name, "flux-system", {"metadata": {"finalizers": None}})
    wait_until(lambda: [pod["spec"].get("nodeName") for pod in cluster.list("Pod", "flux-system")] == ["sandbox"])
    with pytest.raises(ClusterError, match=r"(?s)not ready after 8 s.*each replica needs a node of its own"):
        roll_out(8, log_level="debug", replicas=2)


@pytest.mark.matrix
def test_the_operator_and_its_flux_start_on_a_node_that_is_not_ready(cluster, git, stack):
    cluster.taint("node.kubernetes.io/not-ready")
    git.commit(files(root=[config_map("network-plugin")]))
    options = f"controllers=Controllers(host_network=True, first_host_port={free_ports(80)})"

    stack.operator('ready_timeout="40s"', options).up(fails=True).says("Controllers(host_network=True)")
    stack.operator(options, options).up()
    assert cluster.get("ConfigMap", "network-plugin", "default")
    assert {name for name, pod in pods(cluster).items() if pod.get("hostNetwork")} >= {
        "flux-operator",
        "source-controller",
    }
