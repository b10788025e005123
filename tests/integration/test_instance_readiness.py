"""Waiting for a FluxInstance on a real API server. A thread that writes its status stands in for the operator."""

import contextlib
import shlex
import threading

import pytest
import yaml

from flux_components import ClusterError, render
from flux_components.clients.kube.cluster import connect
from flux_components.model.objects import Ref, annotations, source_of
from flux_components.model.readiness import REQUEST
from flux_components.readiness.waiting import wait_for_instance
from tests.e2e import story
from tests.sandbox.operator import install_file

SPEC = {"distribution": {"version": "2.x", "registry": "example.test"}}
INSTANCE = story.manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", "default", spec=SPEC)
REF, REVISION = Ref.of(INSTANCE), "v2.9.4@sha256:0"
APPLIED = {"lastAttemptedRevision": REVISION, "lastAppliedRevision": REVISION}


@pytest.fixture
def client(api_server):
    api_server.apply(
        *(item for item in yaml.safe_load_all(install_file().read_text()) if "names" in item.get("spec", ()))
    )
    api_server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    api_server.apply(INSTANCE)
    return connect({"kubeconfig": api_server.kubeconfig.read_text()})


def status(ready, generation=1, **fields):
    condition = {"type": "Ready", "status": ready, "reason": "Test", "message": "the operator's words"}
    stamp = {"observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"}
    return {"conditions": [condition | stamp], **fields}


@contextlib.contextmanager
def answering(client, *statuses):
    """Each new request gets the next status, and after the last, that again."""
    done, left = threading.Event(), list(statuses)

    def answer():
        handled = None
        while not done.wait(0.05):
            if (request := annotations(client.get(REF)).get(REQUEST)) != handled:
                handled, given = request, left.pop(0) if left[1:] else left[0]
                client.patch(REF, {"status": given | {"lastHandledReconcileAt": request}}, "status")

    operator = threading.Thread(target=answer)
    operator.start()
    try:
        yield
    finally:
        done.set()
        operator.join()


def test_an_answer_from_before_the_first_apply_is_asked_again(client):
    with answering(client, status("Unknown", lastAttemptedRevision=REVISION), status("True", **APPLIED)):
        assert wait_for_instance(client, REF, [], 60) == ("2.9.4", None)


def test_ready_counts_only_at_the_current_generation_and_with_the_rest_of_the_status(client):
    client.patch(REF, {"spec": {"wait": False}})
    half_written = status("True", 2, **APPLIED | {"lastAttemptedRevision": "v2.9.5@sha256:1"})
    for stale in (status("True", 1, **APPLIED), half_written):
        with answering(client, stale), pytest.raises(ClusterError, match="not ready in time"):
            wait_for_instance(client, REF, [], 2)


def test_a_lasting_failure_ends_the_wait_with_the_operators_message(client):
    with answering(client, status("False")), pytest.raises(ClusterError, match=r"failed\. Test: the operator's words"):
        wait_for_instance(client, REF, [], 60)


def test_a_secret_variable_that_the_operator_quotes_is_withheld(client, api_server):
    api_server.apply(*(item for item in render(version="2.8.8") if item["kind"] == "CustomResourceDefinition"))
    api_server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    sync = story.kustomization("root", "./", "default", postBuild={"substituteFrom": [{"kind": "Secret", "name": "v"}]})
    api_server.apply(sync, story.manifest("v1", "Secret", "v", "default", stringData={"token": "operator's"}))
    with answering(client, status("False")), pytest.raises(ClusterError, match=r"failed\. Test\.") as raised:
        wait_for_instance(client, REF, [source_of(sync), Ref.of(sync)], 60)
    assert "words" not in str(raised.value)
    (command,) = (line for line in str(raised.value).splitlines() if line.startswith("  kubectl "))
    assert api_server.kubectl(*shlex.split(command)[1:]) == "the operator's words"
