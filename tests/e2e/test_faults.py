"""Runs against an API server that is busy, restarts or refuses. tests/integration/test_api_faults.py has more cases."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, flux_objects
from tests.e2e.test_clusters import THROUGH_PROVIDER, provider
from tests.sandbox import Gateway, wait_until
from tests.sandbox.gateway import CUT_ANSWER, DROP, LOSE_ANSWER, in_turn, throttled

TWO_CONTROLLERS = 'controllers={"components": "source-controller,kustomize-controller"}'


@pytest.fixture
def gateway(cluster, git, stack, tmp_path):
    """The stack reaches the cluster through it."""
    git.commit(files(root=[config_map("hello")]))
    with Gateway(tmp_path / "gateway", cluster) as started:
        (stack.folder / "kubeconfig").write_text(started.kubeconfig())
        stack.environment["KUBECONFIG"] = str(stack.folder / "kubeconfig")
        yield started


def is_a_steps(request):
    return request.headers["User-Agent"] == "flux-components"


@contextlib.contextmanager
def restarting(cluster, gateway, method, path, seconds_down=6):
    """Kill the API server just before the first such request reaches it, and start it again."""
    restarts = []

    def come_back():
        time.sleep(seconds_down)
        cluster.start_api_server()

    def fault(request):
        if not restarts and request.method == method and path in request.path:
            cluster.kill_api_server()
            restarts.append(threads.submit(come_back))

    with ThreadPoolExecutor() as threads:
        gateway.fault = fault
        yield
        (restart,) = restarts
        restart.result()


def test_up_and_destroy_ride_through_throttling_and_broken_connections(cluster, gateway, stack):
    calm = [None] * 9
    for_steps = in_turn(throttled(), *calm, DROP, *calm, LOSE_ANSWER, *calm, CUT_ANSWER, *calm, forever=True)
    for_provider = in_turn(throttled(), *calm, forever=True)
    gateway.fault = lambda request: (for_steps if is_a_steps(request) else for_provider)(request)

    stack.flux(TWO_CONTROLLERS).up()
    assert cluster.get("ConfigMap", "hello", "default")
    stack.destroy()
    assert flux_objects(cluster) == {}
    assert cluster.get("ConfigMap", "hello", "default")
    assert {request.method for request, fault in gateway.requests if fault} >= {"GET", "PATCH", "DELETE"}


@pytest.mark.matrix
def test_up_and_destroy_ride_through_a_restart_and_still_see_strangers(cluster, gateway, stack):
    stack.flux(TWO_CONTROLLERS).up()
    whole = flux_objects(cluster).keys()
    # In a first `up`, the provider works beside the CRDs' step, and would not ride through.
    cluster.delete("CustomResourceDefinition", "buckets.source.toolkit.fluxcd.io")
    wait_until(lambda: flux_objects(cluster).keys() < whole)
    with restarting(cluster, gateway, "PATCH", "/customresourcedefinitions/"):
        stack.up("--refresh")
    installed = flux_objects(cluster)
    assert installed.keys() == whole

    cluster.apply(story.hand_made_source())
    with restarting(cluster, gateway, "GET", "/apis/batch/v1"):
        stack.destroy(fails=True).says("would also delete", "GitRepository default/theirs")
    assert flux_objects(cluster).items() > installed.items()


@pytest.mark.matrix
def test_a_restart_under_the_provider_is_finished_by_the_next_up_and_destroy_rides_through(cluster, gateway, stack):
    stack.flux(TWO_CONTROLLERS)
    with restarting(cluster, gateway, "PATCH", "/deployments/", seconds_down=20):
        stack.up(fails=True)
    made = flux_objects(cluster)
    stack.up()
    assert flux_objects(cluster).items() > made.items()
    assert stack.up("--refresh").changes == []

    with restarting(cluster, gateway, "DELETE", "/customresourcedefinitions/", seconds_down=20):
        stack.destroy()
    assert flux_objects(cluster) == {}
    assert cluster.get("ConfigMap", "hello", "default")


@pytest.mark.matrix
def test_a_cluster_that_goes_away_during_destroy_stays_in_the_state(cluster, gateway, stack):
    stack.flux(TWO_CONTROLLERS).up()

    def away_from_the_first_delete(request):
        return DROP if gateway.faults or request.method == "DELETE" else None

    gateway.fault = away_from_the_first_delete
    stack.destroy(fails=True, env={"PULUMI_K8S_DELETE_UNREACHABLE": "true"}).says("Run the same command again")
    gateway.fault = in_turn()
    stack.destroy()
    assert flux_objects(cluster) == {}


def test_missing_rights_and_an_expired_token_stop_a_run_before_it_changes_anything(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    reader = "get,list,watch *"
    token = cluster.service_account_token("deployer", reader)
    stack.given |= {
        "deployer": json.dumps(cluster.kubeconfig_document(token=token)),
        "renewed": json.dumps(cluster.kubeconfig_document()),
    }

    def may_delete():
        return "yes" in cluster.kubectl("auth", "can-i", "delete", "pods", f"--token={token}", check=False)

    start = cluster.audit_mark()
    stack.flux(f"{TWO_CONTROLLERS}, {THROUGH_PROVIDER}", before=provider("given.deployer"))
    lacking = (
        "create, patch customresourcedefinitions",
        'create, patch deployments.apps in the namespace "flux-system"',
    )
    stack.preview(fails=True).says(*lacking, "Grant them")
    stack.up(fails=True).says(*lacking)
    assert [write for write in cluster.writes(start) if write.user.endswith(":deployer")] == []

    cluster.grant("deployer", "* *")
    wait_until(may_delete)
    stack.up()
    installed = flux_objects(cluster)

    cluster.grant("deployer", reader)
    wait_until(lambda: not may_delete())
    assert stack.preview().changes == []
    stack.destroy(fails=True).says("forbidden", "Use a user who may")
    assert flux_objects(cluster) == installed

    # A token ends with its account, once the API server's cache has let go of it.
    cluster.delete("ServiceAccount", "deployer", "default")
    wait_until(lambda: not cluster.kubectl("get", "namespaces", f"--token={token}", check=False))
    stack.destroy(fails=True).says("Unauthorized", "run `pulumi up` first")
    assert flux_objects(cluster) == installed

    stack.flux(f"{TWO_CONTROLLERS}, {THROUGH_PROVIDER}", before=provider("given.renewed")).up()
    assert flux_objects(cluster) == installed
    stack.destroy()
    assert flux_objects(cluster) == {}
