"""The forecast's artifacts are those that the real source-controller stores, and it fails where that fails."""

import io
import tarfile

import pytest
import urllib3
import yaml

from flux_components.clients.oci.documents import Blob
from flux_components.forecast.outcomes import FluxFailsError
from flux_components.forecast.sources.contents import folders_of
from tests import sources
from tests.sandbox import BucketServer, Cluster, SecureRegistry, data, tools, wait_until
from tests.sandbox.process import Process
from tests.sandbox.service import Service
from tests.sources import LINK, add_entry, add_submodule, layer, named, push, source

FAILS = "fails"
GROUP = "source.toolkit.fluxcd.io"
TAGS = "0.0.3 0.0.4 0.1.0 v0.1.7 0.2.0-rc.1 1.0.0 v1.2.0 1.2.9 1.3.0-rc.2 1.3.0-rc.10 1.10 1.9.1 2.0.0 2.1.0-a 03.0.1"
RANGES = (
    *("*", "1.x", "1.2", "1", "=1.2.0", "v1.2.x", "~1.2", "~1", "~>0.1.0", "~0.0.0", "~0.0", "^1.2", "^0.1", "^0.0.3"),
    *("^0.0", "^0", "^*", "<1.2", "<=1.2", "<=1", "=<1.2.0", "<=*", ">1.2 <2", ">1, <3", ">2.0.0", "<2 != 1.9.1"),
    *("<3 !=2.x", "<2, !=1.9", "1.0 - 1.2", "0.1.0 - 1.2.0 || 0.0.x", "<1.3.0-z", "~1.3.0-0", ">=2.0.0-0 <3", "^9"),
)
TREE = {
    "apps/a.yaml": "a",
    "apps/deep/b.yaml": "b",
    "apps/logo.png": "png",
    "apps-old/c.yaml": "c",
    "blank/.gitignore": "",
    ".github/ci.yaml": "ci",
    "infra/.sops.yaml": "sops",
    "infra/größe ü.yaml": "d",
    "infra/large.yaml": "#" * 300_000,
}


class SourceController(Service):
    """Runs beside an API server, with no pod."""

    def _start(self):
        self.cluster = self._cleanup.enter_context(Cluster(self.folder / "cluster", controllers=False))
        release = (data.distribution() / "flux" / "v2.8.8").glob("*.yaml")
        manifests = (item for file in release for item in yaml.load_all(file.read_text(), yaml.CSafeLoader) if item)
        self.cluster.apply(*(item for item in manifests if item.get("spec", {}).get("group") == GROUP))
        self.cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        storage = f"127.0.0.1:{self._reserve_port()}"
        flags = [f"--storage-addr={storage}", f"--storage-adv-addr={storage}", f"--storage-path={self.folder}"]
        flags += ["--metrics-addr=0", "--health-addr=0", "--requeue-dependency=1s", "--min-retry-delay=30s"]
        environment = {"KUBECONFIG": str(self.cluster.kubeconfig), "AWS_EC2_METADATA_DISABLED": "true"}
        command = [tools.program("source-controller"), *flags]
        process = Process(command, folder=self.folder, log=self.folder / "controller.log", environment=environment)
        self._cleanup.callback(process.stop)

    def compare(self, items, secrets):
        """Returns the names of those that fail."""
        for name, values in secrets.items():
            metadata = {"name": name, "namespace": "default"}
            kind = "kubernetes.io/dockerconfigjson" if ".dockerconfigjson" in values else "Opaque"
            self.cluster.apply(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "stringData": values}
            )
        for name, item in items.items():
            metadata = {"name": name, "namespace": "default"}
            self.cluster.apply(item | {"metadata": metadata, "spec": item["spec"] | {"interval": "1h"}})

        def ours(name):
            return sources.fetch(items[name], secrets, included=ours)

        failing, differences = set(), []
        for name, item in items.items():
            try:
                artifact = ours(name)
                foreseen = facts(artifact.revision, artifact.files, artifact.empty_folders)
            except FluxFailsError:
                foreseen = {FAILS}
                failing.add(name)
            status = wait_until(lambda item=item, name=name: self._settled(item["kind"], name), 120, name)
            if foreseen != (real := stored(status)):
                said = {condition["message"] for condition in status["conditions"]}
                differences.append(f"{name}: only foreseen {foreseen - real}, only stored {real - foreseen}, {said}")
        assert not differences, "\n".join(differences)
        return failing

    def _settled(self, kind, name):
        status = self.cluster.get(kind, name, "default").get("status", {})
        ready = next((condition for condition in status.get("conditions", ()) if condition["type"] == "Ready"), {})
        has_failed = ready.get("status") == "False" and ready["reason"] not in ("NoArtifact", "NotFound")
        return status if has_failed or "artifact" in status else None


def stored(status):
    if "artifact" not in status:
        return {FAILS}
    with tarfile.open(fileobj=io.BytesIO(urllib3.request("GET", status["artifact"]["url"]).data)) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
        # A submodule's pointer to Git's own files, which no build reads.
        files.pop("vendor/.git", None)
        folders = {member.name for member in archive if member.isdir()} - {"."}
    return facts(status["artifact"]["revision"], files, (folders | folders_of(folders)) - folders_of(files))


def facts(revision, files, empty_folders):
    return {revision, *((path, hash(content)) for path, content in files.items()), *empty_folders}


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    with SourceController(tmp_path_factory.mktemp("source-controller")) as started:
        yield started


def test_git(controller, git):
    library = git.commit({"lib.yaml": "lib", "lib.png": "png"}, "library")
    git.commit(TREE)
    first = add_entry(git, "main", "link.yaml", LINK, "apps/a.yaml")
    git.tag("v1.0.0")
    git.commit({"second.yaml": "2"})
    git.run("tag", "--annotate", "--message=Release", "v1.1.0", "main")
    git.run("update-ref", "refs/pull/1/head", first)
    git.commit({"master.yaml": "m"}, "master")
    add_entry(git, "master", "linked", LINK, "apps")
    git.commit({"apps/.sourceignore": "deep/\n", "infra/deep/e.yaml": "e"}, "nested")
    git.commit({".sourceignore": "# Only a comment\n"}, "comment")
    git.commit({".sourceignore": "*.yaml\r\n!a.yaml\r\n", "apps/.sourceignore": "!b.yaml"}, "top")
    git.commit({"x": "x"}, "modules")
    add_submodule(git, "modules", "vendor", "../repository.git", library)
    git.commit({"x": "x"}, "absolute")
    add_submodule(git, "absolute", "vendor", git.url, library)

    def at(branch="main", **spec):
        return source("GitRepository", **{"url": git.url, "secretRef": named("ssh"), "ref": {"branch": branch}} | spec)

    def including(name, **paths):
        return at("library", include=[{"repository": named(name), **paths}])

    items = {
        "plain": at(),
        "https": at(url=git.https_url, secretRef=named("https")),
        "default": at(ref={}),
        "tag": at(ref={"tag": "v1.1.0", "semver": "1.0.x", "branch": "top"}),
        "semver": at(ref={"semver": "1.x", "branch": "top"}),
        "name": at(ref={"name": "refs/heads/top", "tag": "v1.0.0"}),
        "peeled": at(ref={"name": "refs/tags/v1.1.0^{}"}),
        "commit": at(ref={"commit": first, "tag": "v1.1.0"}),
        "commit-branch": at(ref={"commit": first, "branch": "top"}),
        "commit-name": at(ref={"commit": first, "name": "refs/heads/top"}),
        "pull": at(ref={"name": "refs/pull/1/head"}),
        "nested": at("nested"),
        "comment": at("comment"),
        "top": at("top"),
        "ignore": at("top", ignore="!c.yaml\n/infra/\n!.gitignore"),
        "only": at(ignore="/*\n!/apps/deep"),
        "blank": at(ignore=""),
        "sparse": at("top", sparseCheckout=["./apps"]),
        "sparse-slash": at(sparseCheckout=["apps/", "infra"]),
        "modules-off": at("modules"),
        "modules": at("modules", recurseSubmodules=True),
        "absolute": at("absolute", recurseSubmodules=True),
        "include": including("plain"),
        "include-part": including("nested", fromPath="./apps", toPath="x/y"),
        "include-file": including("plain", fromPath="apps/a.yaml", toPath="lib.yaml"),
        "include-empty": including("plain", fromPath="blank"),
    }
    failing = {
        "no-branch": at("mian"),
        "no-tag": at(ref={"tag": "main"}),
        "no-commit": at(ref={"commit": "1" * 40}),
        "short-commit": at(ref={"commit": first[:8]}),
        "short-name": at(ref={"name": "main"}),
        "no-version": at(ref={"semver": "2.x"}),
        "no-secret": at(secretRef=named("absent")),
        "no-folder": at(sparseCheckout=["app"]),
        "include-absent": including("plain", fromPath="absent"),
        "include-taken": at(include=[{"repository": named("plain"), "toPath": "apps"}]),
        "include-top": including("plain", toPath="."),
    }
    secrets = {"ssh": git.ssh_credentials, "https": git.https_credentials}
    assert controller.compare(items | failing, secrets) == failing.keys()


def test_oci(controller, tmp_path):
    odd = {"./dot.yaml": "dot", "soft": (tarfile.SYMTYPE, "dot.yaml"), "hard": (tarfile.LNKTYPE, "./dot.yaml")}
    with SecureRegistry(tmp_path / "registry") as registry:
        address = registry.open_address
        digest = push(address, "latest", layer(TREE | odd | {"none": (tarfile.DIRTYPE, "")}), layer(TREE, "x/second"))
        push(address, "rules", layer(TREE | {"apps/.sourceignore": "deep"}))
        push(address, "outside", layer({"../a.yaml": "a"}))
        push(address, "text", Blob.of("text/plain", b"kind: ConfigMap"))
        for tag in TAGS.split():
            push(address, tag, layer({"version": tag}))

        def at(**spec):
            return source("OCIRepository", url=f"oci://{address}/app", insecure=True, **spec)

        logins = {"secretRef": named("pull"), "certSecretRef": named("ca")}
        items = {
            "latest": at(),
            "secure": source("OCIRepository", url=f"oci://{registry.address}/app", **logins),
            "either": source("OCIRepository", url=f"oci://{registry.address}/app", insecure=True, **logins),
            "digest": at(ref={"digest": digest, "semver": "1.x", "tag": "rules"}),
            "rules": at(ref={"tag": "rules"}, ignore="/infra"),
            "second": at(layerSelector={"mediaType": "x/second"}),
            "copy": at(layerSelector={"mediaType": "x/second", "operation": "copy"}, ignore="*.yaml"),
            "filter": at(ref={"semver": ">=0.0.0-0", "semverFilter": r"-rc\.\d+$", "tag": "rules"}),
            "no-tag": at(ref={"tag": "absent"}),
            "no-layer": at(layerSelector={"mediaType": "x/third"}),
            "outside": at(ref={"tag": "outside"}),
            "text": at(ref={"tag": "text"}),
            **{f"range-{number}": at(ref={"semver": wanted}) for number, wanted in enumerate(RANGES)},
        }
        secrets = {"pull": {".dockerconfigjson": sources.docker_config(registry)}, "ca": {"ca.crt": registry.ca_pem}}
        failing = {"no-tag", "no-layer", "outside", "text", *(f"range-{RANGES.index(none)}" for none in ("^9", "^*"))}
        assert controller.compare(items, secrets) == failing


def test_bucket(controller, tmp_path):
    with BucketServer(tmp_path / "bucket") as server:
        for key, text in (
            TREE | {".sourceignore": "c.yaml", "apps/.sourceignore": "a.yaml", "a+b=c%.yaml": ""}
        ).items():
            server.put(key, text)

        def at(**spec):
            given = {"endpoint": server.endpoint, "bucketName": server.bucket, "secretRef": named("keys")}
            return source("Bucket", insecure=True, **given | spec)

        items = {
            "whole": at(),
            "prefix": at(prefix="apps", region="eu-west-1"),
            "ignore": at(ignore="!c.yaml\ninfra/"),
            "no-bucket": at(bucketName="absent"),
        }
        secrets = {"keys": {"accesskey": server.access_key, "secretkey": server.secret_key}}
        assert controller.compare(items, secrets) == {"no-bucket"}
