"""What users stored still opens."""

import pytest
import yaml

from tests.compatibility import records
from tests.compatibility.releases import export, releases
from tests.compatibility.stored import stored_by
from tests.compatibility.world import DEPLOYMENTS, OVERLAY, new_world
from tests.e2e.artifacts import flux_pull, run_tool
from tests.e2e.story import flux_objects, uid
from tests.sandbox.cache import CHECKOUT

RELEASES = releases()
*EARLIER, LAST = RELEASES
WAYS = [
    ("program", "3.277"),
    pytest.param("program", "3.125", marks=pytest.mark.matrix),
    pytest.param("fleet", "3.277", marks=pytest.mark.matrix),
]


@pytest.fixture
def world(request, tmp_path):
    with new_world(tmp_path, request.node.callspec.params.get("name")) as started:
        yield started


def workloads_of(world):
    return [uid(cluster.get("ConfigMap", "workload", "default")) for cluster in world.clusters.values()]


def running(world):
    """The UID of each of Flux's objects, and of each pod with its restarts."""
    return {
        name: (
            flux_objects(cluster, "platform" if name == "oci" else "flux-system"),
            [uid(instance) for instance in cluster.list("FluxInstance")],
            {uid(pod): pod["status"]["containerStatuses"][0]["restartCount"] for pod in cluster.list("Pod")},
        )
        for name, cluster in world.clusters.items()
    }


def digests(world):
    address = world.registry.open_address
    repositories = run_tool(world.folder, "crane", "catalog", address).split()
    return {
        (repository, tag): run_tool(world.folder, "crane", "digest", f"{address}/{repository}:{tag}")
        for repository in repositories
        for tag in run_tool(world.folder, "crane", "ls", f"{address}/{repository}").split()
    }


def root_objects(world):
    """Those of the root artifact, but for the NetworkPolicies: its namespace is an Existing one."""
    texts = flux_pull(world.folder, f"{world.registry.open_address}/root:prod")
    return {
        file: [item for item in yaml.load_all(text, yaml.CSafeLoader) if item["kind"] != "NetworkPolicy"]
        for file, text in texts.items()
    }


@pytest.mark.parametrize(
    ("name", "cli"),
    [*WAYS, *(pytest.param(name, "3.277", marks=pytest.mark.matrix) for name in ("managed_by_git", "around_flux"))],
)
def test_the_working_tree_stores_all_that_is_recorded(world, name, cli):
    deployment = DEPLOYMENTS[name](world, CHECKOUT, cli)
    deployment.up()
    lost = records.lost(records.read(name), stored_by(deployment, world))
    assert [fact for fact in lost if cli == "3.125" or "Anchor" not in fact] == [], records.ADVICE


@pytest.mark.parametrize(("name", "cli"), WAYS)
@pytest.mark.parametrize("release", [LAST, *(pytest.param(one, marks=pytest.mark.matrix) for one in EARLIER)])
def test_stacks_of_a_release_upgrade_in_place_and_destroy_cleanly(tmp_path, world, release, name, cli):
    deployment = DEPLOYMENTS[name](world, export(RELEASES[release], tmp_path / "release"), cli)
    deployment.up()
    workloads, before = workloads_of(world), running(world)
    commits, pushed, root = world.git.log(), digests(world), root_objects(world)

    deployment.use(CHECKOUT)
    steps = deployment.upgrade()
    if steps is not None:
        claims = [resource for resource in deployment.resources() if resource["type"].endswith(":Claim")]
        beyond_updates = [f"{step.op} {step.kind}" for step in steps if step.op != "update"]
        new_steps = ["create Interlock"] * len(claims) + ["create OperatorHandover"] * 2
        assert sorted(beyond_updates) == new_steps * (release == "0.1.0")
    assert running(world) == before
    assert (world.git.log(), root_objects(world)) == (commits, root)
    # Only a root that is not shared gets the narrower NetworkPolicies by a push.
    moved = {repository for (repository, _), _ in digests(world).items() ^ pushed.items()}
    assert moved <= ({"root"} if name == "program" else set())
    assert deployment.changes() == []
    assert_destroys_cleanly(deployment, world, workloads)


@pytest.mark.matrix
@pytest.mark.parametrize("release", RELEASES)
def test_a_stack_of_a_release_is_destroyed_without_an_upgrade(tmp_path, world, release):
    deployment = DEPLOYMENTS["program"](world, export(RELEASES[release], tmp_path / "release"), "3.277")
    deployment.up()
    deployment.use(CHECKOUT)
    assert_destroys_cleanly(deployment, world, workloads_of(world))


def assert_destroys_cleanly(deployment, world, workloads):
    published = world.git.files()
    deployment.destroy()

    assert deployment.resources() == []
    for cluster, workload in zip(world.clusters.values(), workloads, strict=True):
        assert flux_objects(cluster) == {}
        assert uid(cluster.get("ConfigMap", "workload", "default")) == workload
        assert cluster.get("ConfigMap", "packed", "default") is None
    assert uid(world.clusters["oci"].get("Namespace", "platform"))
    # The program's bootstrap has delete_files.
    assert world.git.files() == {path: text for path, text in published.items() if f"{OVERLAY}/gotk-" not in path}
