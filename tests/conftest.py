import signal

import pytest

from tests.sandbox import Cluster, GitServer, Registry, data

pytest.register_assert_rewrite("tests.e2e.site")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that a test starts and then interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    """Keep every test away from the default download URL, the user's cache and the user's cluster."""
    monkeypatch.setenv("FLUX_COMPONENTS_DISTRIBUTION", str(data.distribution()))
    monkeypatch.setenv("FLUX_COMPONENTS_CACHE", str(tmp_path / "flux-components-cache"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent-kubeconfig"))
    # Inside a pod, clients fall back to the cluster that this names.
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture
def cluster(tmp_path):
    """A control plane with a node that runs Flux's controllers. Needs the Go builds."""
    with Cluster(tmp_path / "cluster") as started:
        yield started


@pytest.fixture
def full_cluster(tmp_path):
    """Like `cluster`, and helm-controller is real too. So is notification-controller, under Flux 2.10."""
    with Cluster(tmp_path / "full-cluster", full=True) as started:
        yield started


@pytest.fixture
def control_plane(tmp_path):
    """The API server and the controller manager: namespaces finish deleting, but no pod runs."""
    with Cluster(tmp_path / "control-plane", node=False) as started:
        yield started


@pytest.fixture
def api_server(tmp_path):
    with Cluster(tmp_path / "api-server", controllers=False) as started:
        yield started


@pytest.fixture
def git(tmp_path):
    with GitServer(tmp_path / "git") as started:
        yield started


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry") as started:
        yield started
