"""When a wait asks Flux to try again, on a real API server. The test writes the statuses, and nothing answers."""

import pytest

from flux_components import ClusterError, render
from flux_components.clients.kube.cluster import connect
from flux_components.model.objects import Ref, annotations
from flux_components.model.readiness import REQUEST
from flux_components.readiness import waiting
from tests.e2e import story

REVISION = "main@sha1:" + "0" * 40
ARTIFACT = {
    "revision": REVISION,
    "path": "a",
    "url": "a",
    "digest": "sha256:0",
    "lastUpdateTime": "2026-01-01T00:00:00Z",
}


def test_only_an_object_that_this_run_has_made_and_that_succeeds_is_not_asked(api_server, monkeypatch):
    monkeypatch.setattr(waiting, "_REPORT_SECONDS", 0)
    api_server.apply(*(item for item in render(version="2.8.8") if item["kind"] == "CustomResourceDefinition"))
    api_server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    client = connect({"kubeconfig": api_server.kubeconfig.read_text()})
    get = client.get

    def report(ref, ready):
        condition = {"type": "Ready", "status": ready, "reason": "Test", "message": "", "observedGeneration": 1}
        conditions = {"conditions": [condition | {"lastTransitionTime": ARTIFACT["lastUpdateTime"]}]}
        revisions = {"lastAttemptedRevision": REVISION, "lastAppliedRevision": REVISION}
        rest = revisions if ref.kind == "Kustomization" else {"artifact": ARTIFACT}
        if ready != "absent":
            client.patch(ref, {"status": conditions | rest}, "status")

    def asked(name, new, *, first=None, ready="True"):
        """The kind of the first object that the wait asks. Each shows `first` until the wait has seen that."""
        sync = story.kustomization(name, ".", "default", sourceRef={"kind": "GitRepository", "name": name})
        source = story.hand_made_source(name)
        source["spec"]["suspend"] = False
        refs = [Ref.of(api_server.apply(item)) for item in (source, sync)]
        for ref in refs:
            report(ref, first or ready)

        def get_and_go_on(ref, **options):
            found = get(ref, **options)
            report(ref, ready)
            return found

        monkeypatch.setattr(client, "get", get_and_go_on)
        setting = waiting.Setting(newcomers=[ref for ref in refs if ref.kind in new])
        if len(new) == 2 and ready == "True" and first != "absent":
            assert waiting.wait_for_sync(client, *refs, 0.1, setting) == REVISION
        else:
            with pytest.raises(ClusterError, match="is not ready in time"):
                waiting.wait_for_sync(client, *refs, 0.1, setting)
        return next((ref.kind for ref in refs if REQUEST in annotations(get(ref))), None)

    both = ["GitRepository", "Kustomization"]
    assert asked("new", both) is None
    assert asked("under-way", both, first="Unknown") is None
    assert asked("not-begun", both, first="absent") == "GitRepository"
    assert asked("failing", both, ready="False") == "GitRepository"
    assert asked("failing-later", both, first="Unknown", ready="False") == "GitRepository"
    assert asked("stuck", both, ready="Unknown") == "GitRepository"
    assert asked("old-source", ["Kustomization"]) == "GitRepository"
    assert asked("old-sync", ["GitRepository"]) == "Kustomization"
