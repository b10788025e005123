"""A real API server that throttles, drops connections, restarts, or stays away."""

import json
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from flux_components import render
from flux_components.clients.kube import api_server
from flux_components.clients.kube.cluster import connect
from flux_components.errors import ApiError, ClusterError, OutageError, UnreachableError
from flux_components.model.connection import InCluster
from flux_components.model.objects import Ref
from flux_components.model.stored import decode
from flux_components.ownership.snapshots import read_contents
from flux_components.run.run import Run
from tests.e2e import story
from tests.sandbox import Cluster, Gateway, data
from tests.sandbox.gateway import CUT_ANSWER, DROP, LOSE_ANSWER, in_turn, status, throttled
from tests.sandbox.web import Response

THEIRS = Ref.of(story.hand_made_source())
SOURCE_CRD = "gitrepositories.source.toolkit.fluxcd.io"
NO_PATH = Response(404, b"404 page not found\n")
BAD_GATEWAY = Response(502, b"<html>Bad Gateway</html>")
STARTING = Response(500, b"[+]ping ok\n[-]poststarthook/crd-informer-synced failed: reason withheld\n")
AILING = Response(500, b"[+]poststarthook/crd-informer-synced ok\n[-]kms-providers failed: reason withheld\n")
FORBIDDEN = status(403, 'forbidden: User "deployer" cannot get path')


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLUX_COMPONENTS_CACHE", str(tmp_path_factory.mktemp("cache")))
        objects = render(version="2.8.8", distribution=str(data.distribution()))
    with Cluster(tmp_path_factory.mktemp("api"), controllers=False) as cluster:
        cluster.apply(*(item for item in objects if item["metadata"]["name"] == SOURCE_CRD), story.hand_made_source())
        yield cluster


@pytest.fixture
def gateway(server, tmp_path):
    with Gateway(tmp_path / "gateway", server) as started:
        yield started


@pytest.fixture
def clock(monkeypatch):
    """The client's pauses pass at once, and are noted."""
    pauses = []
    monkeypatch.setattr(
        api_server,
        "time",
        types.SimpleNamespace(monotonic=lambda: time.monotonic() + sum(pauses), sleep=pauses.append),
    )
    return pauses


@pytest.fixture
def cluster(gateway, clock):
    """A cluster that has answered, some time ago."""
    connected = connect({"kubeconfig": gateway.kubeconfig()})
    connected.uid()
    clock.append(1)
    return connected


def for_a_while(clock, fault, seconds=30):
    end = sum(clock) + seconds
    return lambda request: fault(request) if sum(clock) < end else None


def starting(answer):
    return lambda request: STARTING if request.path == "/readyz" else answer


def record(gateway, cluster, **settings):
    return {"cluster": cluster.uid(), "connection": {"kubeconfig": gateway.kubeconfig(), **settings}}


def test_a_throttled_request_waits_as_long_as_it_is_told_also_on_first_contact(gateway, clock):
    gateway.fault = in_turn(*[throttled(7)] * 8)
    assert connect({"kubeconfig": gateway.kubeconfig()}).uid()
    assert len(clock) == 8
    assert min(clock) >= 7


@pytest.mark.parametrize("retry_after", [1, 86400])
def test_endless_throttling_ends_and_is_not_taken_for_a_cluster_that_is_gone(gateway, clock, retry_after):
    gateway.fault = lambda _: throttled(retry_after)
    props = {"cluster": "any", "connection": {"kubeconfig": gateway.kubeconfig(), "deleteUnreachable": "true"}}
    with pytest.raises(ApiError, match=r"Too many requests.*Run again when it is less busy"):
        Run().cluster_to_clean(decode(InCluster, props))
    assert sum(clock) < 120


@pytest.mark.parametrize("fault", [DROP, LOSE_ANSWER, CUT_ANSWER], ids=["dropped", "lost", "cut"])
def test_every_kind_of_request_survives_a_broken_connection(server, gateway, cluster, fault):
    wanted = story.config_map("survivor")
    cluster.find("v1", "ConfigMap")
    gateway.fault = in_turn(fault, None, forever=True)

    made = cluster.apply(wanted)
    cluster.edit_metadata(made, lambda metadata: None if "labels" in metadata else {"labels": {"edited": "once"}})
    assert [item["metadata"]["name"] for item in cluster.find("v1", "ConfigMap", labels="edited=once")] == ["survivor"]
    cluster.delete(made)
    assert server.get("ConfigMap", "survivor") is None
    assert {request.method for request, done in gateway.requests if done} == {"GET", "PATCH", "DELETE"}


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda _: DROP, id="down"),
        pytest.param(lambda _: BAD_GATEWAY, id="down behind a load balancer"),
        pytest.param(lambda _: NO_PATH, id="down behind an ingress"),
        pytest.param(lambda _: FORBIDDEN, id="roles not loaded"),
        pytest.param(starting(NO_PATH), id="CRDs not loaded"),
        pytest.param(starting(Response(200, b'{"groups": [], "resources": []}')), id="discovery empty"),
        pytest.param(starting(status(503, "not all paths have been installed")), id="paths not installed"),
    ],
)
def test_nothing_is_taken_for_absent_while_the_server_is_down_or_starting(gateway, cluster, clock, fault):
    gateway.fault = for_a_while(clock, fault)
    assert cluster.get(THEIRS)
    clock.append(1)
    gateway.fault = for_a_while(clock, fault)
    assert [*map(Ref.of, read_contents(cluster, None, [SOURCE_CRD], ()).within(None, [SOURCE_CRD]))] == [THEIRS]


def test_an_answer_from_just_before_the_start_finished_is_asked_for_again(gateway, cluster):
    gateway.fault = in_turn(NO_PATH)
    assert cluster.get(THEIRS)


def test_credentials_that_a_restarted_server_does_not_know_yet_are_tried_again(gateway, cluster):
    gateway.fault = in_turn(DROP, *[status(401, "Unauthorized")] * 8)
    assert cluster.uid()


@pytest.mark.parametrize("readiness", [AILING, NO_PATH, FORBIDDEN], ids=["ailing", "not passed on", "forbidden"])
def test_a_server_that_has_started_is_believed_though_it_does_not_say_that_it_is_ready(
    gateway, cluster, clock, readiness
):
    gateway.fault = lambda request: readiness if request.path == "/readyz" else None
    assert cluster.get(THEIRS)
    assert not cluster.serves("absent.example.test/v1", "Absent")
    assert gateway.faults
    assert clock == [1]


def test_what_a_healthy_server_refuses_is_not_waited_for(gateway, cluster, clock):
    gateway.fault = lambda request: status(500, "failed calling webhook") if request.method == "PATCH" else None
    with pytest.raises(ApiError, match="failed calling webhook"):
        cluster.apply(story.config_map("refused"))
    assert sum(clock) < 10


def test_a_cluster_that_never_answered_fails_fast(gateway, clock):
    for fault, message in ((DROP, "cannot be reached"), (BAD_GATEWAY, "HTTP 502"), (NO_PATH, "Is it a Kubernetes")):
        gateway.fault = in_turn(fault, forever=True)
        clock.clear()
        with pytest.raises(UnreachableError, match=message):
            connect({"kubeconfig": gateway.kubeconfig()}).uid()
        assert sum(clock) < 5


def test_a_cluster_that_stays_away_is_waited_for_once_and_again_after_it_was_back(gateway, cluster, clock):
    gateway.fault = lambda _: DROP
    for _ in range(3):
        with pytest.raises(OutageError, match=r"not back within 90 s(.|\n)*Run the same command again"):
            cluster.uid()
    assert 90 < sum(clock) < 120

    gateway.fault = in_turn()
    cluster.uid()
    gateway.fault = for_a_while(clock, lambda _: DROP)
    assert cluster.uid()


@pytest.mark.parametrize("fault", [DROP, status(401, "Unauthorized")], ids=["away", "token expired"])
def test_a_cluster_that_is_lost_in_mid_run_is_neither_forgotten_nor_left_unchecked(gateway, cluster, fault):
    run, place = Run(), decode(InCluster, record(gateway, cluster, deleteUnreachable="true"))
    assert run.cluster_to_inspect(place)
    gateway.fault = lambda _: fault
    with pytest.raises(ClusterError):
        run.cluster_to_clean(place)
    with pytest.raises(ClusterError):
        run.cluster_to_inspect(place)


def test_a_real_restart_hides_no_object_from_an_administrator_or_a_service_account(server, monkeypatch):
    # Asking without pause makes sure that requests fall into the moments in which the server knows too little.
    monkeypatch.setattr(api_server, "_PAUSES", (0.01,))
    tokens = (server.token, server.service_account_token("deployer", "* *"))
    clusters = [connect({"kubeconfig": json.dumps(server.kubeconfig_document(token=token))}) for token in tokens]
    assert all(cluster.uid() for cluster in clusters)

    server.kill_api_server()
    with ThreadPoolExecutor() as threads:
        kinds = [threads.submit(cluster.deletable_kinds) for cluster in clusters]
        found = [threads.submit(cluster.get, THEIRS) for cluster in clusters]
        server.start_api_server()
    assert all(SOURCE_CRD in {kind.crd_name for kind in each.result()} for each in kinds)
    assert all(each.result() for each in found)
