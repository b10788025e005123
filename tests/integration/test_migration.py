"""The migration step on a real API server, without the engine."""

import json
import subprocess
import sys

import pytest

from flux_components import ClusterError, Controllers, OptionError, render
from flux_components.clients.kube.cluster import connect
from flux_components.model.crds import version_names
from flux_components.steps.migration import MigrationProvider
from flux_components.upgrade import compatibility
from flux_components.upgrade.crds import apply_crds
from tests.e2e import story
from tests.old_objects import POLICIES, SOURCES, image_policy, old_source, store_in_their_version, stored_versions
from tests.sandbox import data, wait_until

IMAGES = Controllers(components=["source-controller", "kustomize-controller", "image-reflector-controller"])
RUN_STEP = """
import json, sys
from flux_components.steps.migration import MigrationProvider
MigrationProvider().create(json.loads(sys.argv[1]))
"""


def crds(version, controllers=IMAGES):
    data.release_folder(version)
    return [item for item in render(version=version, controllers=controllers) if item["kind"].startswith("Custom")]


def client(server):
    return connect({"kubeconfig": str(server.kubeconfig)})


def install(server, version, controllers=IMAGES):
    apply_crds(client(server), crds(version, controllers), 60)


def props(server, version, controllers=IMAGES):
    return {
        "connection": {"kubeconfig": str(server.kubeconfig)},
        "cluster": client(server).uid(),
        "version": version,
        "apiVersions": {crd["metadata"]["name"]: version_names(crd) for crd in crds(version, controllers)},
    }


def settled(server, version, controllers=IMAGES):
    return MigrationProvider().checked({}, props(server, version, controllers))


def identities(server, kind):
    return {item["metadata"]["uid"]: item["spec"] for item in server.list(kind)}


def manager_versions(server, kind):
    return [{entry["apiVersion"] for entry in item["metadata"]["managedFields"]} for item in server.list(kind)]


def test_two_thousand_objects_are_migrated_with_progress_and_a_kill_half_way_loses_nothing(api_server):
    install(api_server, "2.6.4")
    # Some were written through the new version, and so show no sign of how they are stored.
    sources = [old_source(f"team-{number}", "v1" if number % 10 == 5 else "v1beta1") for number in range(2000)]
    store_in_their_version(api_server, SOURCES, sources)
    before = identities(api_server, "GitRepository")
    with pytest.raises(ClusterError, match="still has objects stored"):
        install(api_server, "2.7.5", Controllers(components=["source-controller"]))
    assert settled(api_server, "2.7.5")["changes"].split("\n") == ["  2000 GitRepository objects to v1"]

    command = [sys.executable, "-c", RUN_STEP, json.dumps(props(api_server, "2.7.5"))]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as step:
        seen = next(line for line in step.stderr if "1000 of" in line)
        step.kill()
    assert seen == "Migrated 1000 of 2000 GitRepository objects to v1.\n"
    assert 0 < manager_versions(api_server, "GitRepository").count({"source.toolkit.fluxcd.io/v1beta1"}) <= 1000
    assert "v1beta1" in stored_versions(api_server, SOURCES)

    progress = subprocess.run(command, capture_output=True, text=True, check=True, timeout=240).stderr.splitlines()
    assert [int(line.split()[1]) for line in progress] == list(range(250, 2001, 250))
    assert stored_versions(api_server, SOURCES) == ["v1"]
    assert "changes" not in settled(api_server, "2.7.5")
    install(api_server, "2.7.5")
    wait_until(lambda: not client(api_server).serves("source.toolkit.fluxcd.io/v1beta1", "GitRepository"))
    assert len(before) == 2000
    assert identities(api_server, "GitRepository") == before
    api_server.apply(old_source("team-1999", "v1"))


def test_managers_of_a_dropped_version_are_merged_and_manifests_in_it_are_named(api_server):
    install(api_server, "2.7.5")
    api_server.apply(old_source("theirs", "v1beta2"), old_source("current", "v1"))
    for version in ("v1beta2", "v1"):
        kind = f"gitrepositories.{version}.source.toolkit.fluxcd.io"
        api_server.kubectl("label", kind, "theirs", "--field-manager=editor", f"{version}=written")
    entries = [{"id": "default_theirs_source.toolkit.fluxcd.io_GitRepository", "v": "v1beta2"}]
    status = json.dumps({"status": {"inventory": {"entries": entries}}})
    api_server.apply(story.namespace("flux-system"), story.kustomization("apps", "."))
    api_server.kubectl("patch", "ks/apps", "-n=flux-system", "--subresource=status", "--type=merge", "-p", status)

    start = api_server.audit_mark()
    inputs = settled(api_server, "2.8.8")
    assert story.our_writes(api_server, start) == []
    assert inputs["changes"] == "  1 GitRepository object to v1"
    assert "GitRepository default/theirs as source.toolkit.fluxcd.io/v1beta2, by Kustomization" in inputs["outdated"]
    MigrationProvider().create(inputs)
    assert [write.name for write in story.our_writes(api_server, start)] == ["theirs"]

    install(api_server, "2.8.8")
    wait_until(lambda: not client(api_server).serves("source.toolkit.fluxcd.io/v1beta2", "GitRepository"))
    managers = api_server.apply(old_source("theirs", "v1"))["metadata"]["managedFields"]
    (editor,) = (entry for entry in managers if entry["manager"] == "editor")
    assert {"f:v1", "f:v1beta2"} <= editor["fieldsV1"]["f:metadata"]["f:labels"].keys()


def test_an_object_that_cannot_be_rewritten_is_named_and_its_version_stays_on_record(api_server):
    install(api_server, "2.6.4")
    store_in_their_version(api_server, POLICIES, [image_policy(name, "v1beta1") for name in ("frozen", "free")])
    with story.rejecting(api_server, "imagepolicies", "frozen", "image.toolkit.fluxcd.io"):
        with pytest.raises(ClusterError, match=r"ImagePolicy default/frozen: .*rejected by policy"):
            MigrationProvider().create(props(api_server, "2.7.5"))
        assert "v1beta1" in stored_versions(api_server, POLICIES)

    api_server.apply(story.kustomization("sealed", ".", "default", decryption={"provider": "sops"}))
    of_sealed = {"kustomize.toolkit.fluxcd.io/name": "sealed", "kustomize.toolkit.fluxcd.io/namespace": "default"}
    api_server.patch("ImagePolicy", "frozen", "default", {"metadata": {"labels": of_sealed}})
    with story.rejecting(api_server, "imagepolicies", "frozen", "image.toolkit.fluxcd.io"):
        with pytest.raises(ClusterError, match=r"default/frozen: HTTP \d+. The message may quote a secret") as raised:
            MigrationProvider().create(props(api_server, "2.7.5"))
        assert "rejected by policy" not in str(raised.value)
    MigrationProvider().create(props(api_server, "2.7.5"))
    assert stored_versions(api_server, POLICIES) == ["v1beta2"]

    versions = api_server.get("CustomResourceDefinition", POLICIES)["spec"]["versions"]
    unserved = [version | {"served": not version["storage"]} for version in versions]
    api_server.patch("CustomResourceDefinition", POLICIES, None, {"spec": {"versions": unserved}})
    wait_until(lambda: not client(api_server).serves("image.toolkit.fluxcd.io/v1beta2", "ImagePolicy"))
    with pytest.raises(ClusterError, match="does not serve ImagePolicy"):
        settled(api_server, "2.7.5")


def test_which_release_may_follow_is_read_from_the_cluster(api_server, monkeypatch):
    without_images = Controllers(components=["source-controller", "kustomize-controller"])
    install(api_server, "2.6.4")
    with pytest.raises(OptionError, match=rf"(?s)2\.9\.4 cannot be reached.*{POLICIES}: v1beta2.*through Flux 2\.7:"):
        settled(api_server, "2.9.4")
    settled(api_server, "2.8.8")
    settled(api_server, "2.9.4", without_images)

    install(api_server, "2.8.8", without_images)
    settled(api_server, "2.8.3")
    with pytest.raises(OptionError, match=r"has Flux 2\.8 .* 2\.7\.5 would be a downgrade"):
        settled(api_server, "2.7.5")
    with pytest.raises(OptionError, match=r"They were left by Flux 2\.6\. Apply those of Flux 2\.7"):
        settled(api_server, "2.9.4")

    # As after `kubectl apply` of manifests that carry no version label.
    for crd in api_server.list("CustomResourceDefinition"):
        unlabelled = {"metadata": {"labels": {"app.kubernetes.io/version": None}}}
        api_server.patch("CustomResourceDefinition", crd["metadata"]["name"], None, unlabelled)
    api_server.apply(*(item for item in render(version="2.8.8") if item["kind"] in ("Namespace", "Deployment")))
    with pytest.raises(OptionError, match=r"has Flux 2\.8 \(says the image .*-controller:v1\.8\.5\)"):
        settled(api_server, "2.7.5")

    future = props(api_server, "2.9.4", without_images) | {"version": "2.10.0"}
    assert "notice" not in MigrationProvider().checked({}, future)
    monkeypatch.setitem(compatibility._OLDEST_KUBERNETES, (2, 9), (1, 100))
    assert "older than 1.100, and this cluster runs 1." in MigrationProvider().checked({}, future)["notice"]
    assert "notice" not in settled(api_server, "2.8.8")
