import itertools
import shutil

import pytest

from tests.e2e.stack import VERSION, Stack
from tests.sandbox import Cluster, data
from tests.sandbox.cache import CHECKOUT
from tests.sandbox.process import LAZY_GO_COLLECTOR, SERVER_ENVIRONMENT

# These have tests of several minutes, which would leave one worker running alone if they came last.
LONGEST = (
    "test_recovery",
    "test_compatibility",
    "test_random_runs",
    "test_commands",
    "test_fleets",
    "test_platform",
    "test_racing_publishers",
    "test_secret_sweep",
    "test_shared_roots",
    "test_upgrades",
    "test_retain_and_protect",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name != "e2e" or item.path.stem not in LONGEST)


@pytest.fixture(autouse=True)
def servers_on_one_core(monkeypatch):
    """The workers fill the cores already, and a Go program that has several spends time looking for work."""
    monkeypatch.setitem(SERVER_ENVIRONMENT, "GOMAXPROCS", "1")


@pytest.fixture
def cli():
    return "3.277"


@pytest.fixture
def new_stack(tmp_path, cli, git):
    numbers = itertools.count()

    def make(cluster, **options):
        given = {"url": git.url, "key": git.private_key, "known_hosts": git.known_hosts}
        stack = Stack(tmp_path / f"stack-{next(numbers)}", cluster.kubeconfig, cli=cli, **given, **options)
        stack.environment |= LAZY_GO_COLLECTOR
        return stack

    return make


@pytest.fixture
def stack(new_stack, cluster):
    return new_stack(cluster)


@pytest.fixture
def example(request, stack):
    """The stack, in a copy of the project. It has the example's own Flux release wherever the tests have that."""
    (stack.folder / "Pulumi.test.yaml").unlink()
    folder = CHECKOUT / "examples" / request.node.name.removeprefix("test_")
    shutil.copytree(folder, stack.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("Pulumi.*.yaml", "venv"))
    stack.pulumi("stack", "init", "test")
    if not (data.distribution() / "flux/v2.9.4").is_dir():
        stack.configure(version=VERSION)
    return stack


@pytest.fixture
def second_cluster(tmp_path):
    with Cluster(tmp_path / "second-cluster") as started:
        yield started
