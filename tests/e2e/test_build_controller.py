"""The real kustomize-controller is the oracle for what `flux build` does not do: decryption, and reading the result."""

import hashlib
import io
import json
import tarfile
from http.server import BaseHTTPRequestHandler

import pytest
import yaml

from flux_components.clients.kubernetes_plugin import PROGRAM
from flux_components.forecast.build.building import Builder
from flux_components.forecast.outcomes import FluxFailsError
from flux_components.model.objects import Ref, condition, inventory_of
from tests import sops_files
from tests.builds import SOPS, artifact, config_map, encoded, encrypted_repository, kustomization, variables
from tests.e2e import story
from tests.sandbox import data, tools, wait_until
from tests.sandbox.process import Process
from tests.sandbox.web import LoopbackServer


def archive_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def serve(api_server, tmp_path):
    """Starts the controller, with no pod and no source-controller. Returns what makes `files` its source."""
    release = (data.distribution() / "flux" / "v2.8.8").glob("*.yaml")
    manifests = (item for file in release for item in yaml.load_all(file.read_text(), yaml.CSafeLoader) if item)
    api_server.apply(*(item for item in manifests if item["kind"] == "CustomResourceDefinition"))
    api_server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    spec = {"interval": "1h", "url": "http://127.0.0.1/never-fetched"}
    source = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", "flux-system", spec=spec)
    api_server.apply(story.namespace("flux-system"), source)
    served = []

    class Storage(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(served[-1])

    def publish(files):
        served.append(archive_of(files))
        stored = {
            "url": f"http://127.0.0.1:{server.port}/a.tar.gz",
            "path": "a.tar.gz",
            "revision": f"main@sha1:{len(served)}",
            "digest": f"sha256:{hashlib.sha256(served[-1]).hexdigest()}",
            "lastUpdateTime": sops_files.MODIFIED,
        }
        patch = json.dumps({"status": {"artifact": stored}})
        api_server.kubectl(
            "patch", "gitrepo/apps", "-n", "flux-system", "--subresource=status", "--type=merge", "-p", patch
        )

    command = [tools.program("kustomize-controller"), "--metrics-addr=0", "--health-addr=0"]
    environment = {"KUBECONFIG": str(api_server.kubeconfig), "AWS_EC2_METADATA_DISABLED": "true"}
    with LoopbackServer(Storage) as server:
        process = Process(command, folder=tmp_path, log=tmp_path / "controller.log", environment=environment)
        yield publish
        process.stop()


def labelled(name, **labels):
    item = config_map(name)
    item["metadata"]["labels"] = labels
    return item


def test_the_controller_applies_what_was_built(api_server, serve, monkeypatch):
    monkeypatch.setenv("PATH", str(tools.program(PROGRAM).parent), prepend=":")
    key, values = sops_files.new_age_key(), {"v": "x", "empty": "", "number": "1"}
    files = encrypted_repository(key) | {
        "odd/nameless.yaml": config_map("${empty}"),
        "odd/lost-labels.yaml": labelled("lost-labels", kept="no", number="${number}"),
        "odd/empty-label.yaml": labelled("empty-label", kept="yes", empty="${empty}"),
        "unset/a.yaml": config_map("unset", key="${unset}"),
        "unset-trimmed/a.yaml": config_map("unset-trimmed", key="a${unset^^}"),
        "unset-in-default/a.yaml": config_map("unset-in-default", key="${v:=${unset}}"),
        "twins/a.yaml": config_map("twin-${v}"),
        "twins/b.yaml": config_map("twin-x"),
    }
    source, failing = artifact(files), set()
    serve(source.files)
    api_server.apply(story.secret("keys", **{"identity.agekey": key}))

    def settled(name):
        live = api_server.get("Kustomization", name, "flux-system")
        return live if condition(live, "Ready").get("status") in ("True", "False") else None

    with Builder() as builder:
        for name in ("app", "odd", "unset", "unset-trimmed", "unset-in-default", "twins", "absent"):
            wanted = kustomization(path=name, postBuild={"substitute": values}, **SOPS)
            wanted["metadata"]["name"] = name
            api_server.apply(wanted)
            live = wait_until(lambda name=name: settled(name), 120, name)
            keys = {"identity.agekey": key.encode()}
            try:
                built = builder.build(wanted, source, variables=variables(values), decryption_keys=keys, is_strict=True)
            except FluxFailsError:
                assert condition(live, "Ready")["status"] == "False", name
                failing.add(name)
                continue
            assert {Ref.of(one.item) for one in built} == set(inventory_of(live)), condition(live, "Ready")
            for item in (one.item for one in built):
                applied = api_server.get(item["kind"], item["metadata"]["name"], "default")
                texts = {field: encoded(text) for field, text in item.get("stringData", {}).items()}
                assert applied.get("data", {}) == item.get("data", {}) | texts
                assert applied["metadata"]["labels"] == item["metadata"]["labels"]
    assert failing == {"unset", "unset-trimmed", "unset-in-default", "twins", "absent"}
