"""One program for each way to run Flux, with edits as data, and what no run of it may lose."""

import base64
import contextlib
import json
from dataclasses import dataclass, replace

from flux_components.model.marks import GUARDED
from tests.e2e import story
from tests.e2e.stack import OPERATOR_VERSION, VERSION
from tests.e2e.story import config_map, files, flux_objects, our_writes, uid
from tests.sandbox import wait_until

KINDS = ("install", "git", "oci", "operator")
COMPONENT = "flux-components:index:"
STEP = "pulumi-python:dynamic/flux-components:"
GUARDED_KINDS = ("FluxInstance", "Kustomization", "ServiceAccount")
WORKLOADS = (("ConfigMap", "hello"), ("Deployment", "web"), ("PersistentVolumeClaim", "data"))


@dataclass(frozen=True)
class Program:
    kind: str
    name: str = "flux"
    namespace: str = '"flux-system"'
    auth: str = "SshAuth(given.key, given.known_hosts)"
    path: str = "apps"
    colour: str = "red"
    log_level: str = "info"
    has_helm: bool = False
    has_second_sync: bool = False
    adopt: bool = False
    retain: bool = False
    unrelated: int = 1
    protects_unrelated: bool = False

    def lines(self):
        components = ["source-controller", "kustomize-controller"] + ["helm-controller"] * self.has_helm
        controllers = f'controllers=Controllers(components={components}, log_level="{self.log_level}")'
        shared = f"adopt={self.adopt}, retain={self.retain}"
        installer = f'"{self.name}", namespace={self.namespace}, {shared}'
        flux = f'version="{VERSION}", {controllers}'
        folder, variables = f'source=source, path="{self.path}"', f'variables={{"colour": "{self.colour}"}}'
        root = 'source=OciSource(f"oci://{given.registry}/root", tag="prod", insecure=True), signing=False'
        yield "import pulumi_tls"
        for number in range(self.unrelated):
            options = f"ResourceOptions(protect={self.protects_unrelated})"
            yield f'pulumi_tls.PrivateKey("unrelated-{number}", algorithm="ED25519", opts={options})'
        yield f"source = GitSource(given.url, auth={self.auth})"
        yield from {
            "install": [
                f"flux = FluxInstall({installer}, {flux})",
                f'FluxSync("apps", install=flux, {folder}, {variables}, {shared})',
            ],
            "git": [f"flux = FluxBootstrapGit({installer}, {flux}, {folder}, {variables})"],
            "oci": [
                f'flux = FluxBootstrapOci({installer}, {flux}, {root}, {variables}, syncs=[Sync("apps", {folder})])'
            ],
            "operator": [
                f'operator = FluxOperator({installer}, version="{OPERATOR_VERSION}")',
                f'flux = FluxInstance("instance", operator=operator, version="2.8.3", {controllers}, {folder},'
                f" {variables}, {shared})",
            ],
        }[self.kind]
        if self.has_second_sync:
            yield f'FluxSync("second", install=flux, source=source, path="second", {shared})'


class Site:
    """A cluster, a repository and the stack that joins them. The kubeconfig is text in the stack's configuration."""

    def __init__(self, program, cluster, git, registry, new_stack):
        self.program, self.cluster, self.git = program, cluster, git
        self._registry, self._new_stack = registry, new_stack
        self._certificate, self._key = cluster.client_certificate()
        self._kept = {}
        volume = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        apps = [
            config_map("hello", colour="${colour}"),
            story.deployment("web"),
            story.manifest("v1", "PersistentVolumeClaim", "data", "default", spec=volume),
        ]
        git.commit(files(apps=apps, other=[config_map("other")], second=[config_map("second")]))
        self.stack = self.twin()

    def twin(self):
        """The same program, project and stack name, on another backend."""
        stack = self._new_stack(self.cluster, registry=self._registry.address)
        stack.environment["KUBECONFIG"] = str(stack.folder / "absent")
        self.configure(stack)
        return stack.program(*self.program.lines())

    def configure(self, stack, token=None):
        document = self.cluster.kubeconfig_document(token=token)
        if token is None:
            pair = {"client-certificate-data": self._certificate, "client-key-data": self._key}
            document["users"][0]["user"] = {key: _base64(text) for key, text in pair.items()}
        stack.pulumi("config", "set", "--secret", "kubernetes:kubeconfig", json.dumps(document))

    def edit(self, **changes):
        self.program = replace(self.program, **changes)
        return self.stack.program(*self.program.lines())

    @contextlib.contextmanager
    def edited(self, **changes):
        before = self.program
        yield self.edit(**changes)
        self.edit(**vars(before))

    def urns(self, *kinds, prefix=""):
        """Those in the state whose type has the prefix and, if kinds are given, is one of them."""
        return sorted(
            resource["urn"]
            for resource in self.stack.resources()
            if resource["type"].startswith(prefix) and not resource.get("external")
            if not kinds or resource["type"].rpartition(":")[2] in kinds
        )

    def keep(self, kind, name, namespace=None):
        """From now on, `check` fails if this object is gone or is another."""
        found = wait_until(lambda: self.cluster.get(kind, name, namespace), what=f"{kind} {name}")
        self._kept[kind, name, namespace] = uid(found)

    def keep_workloads(self):
        for kind, name in WORKLOADS:
            self.keep(kind, name, "default")

    def remove(self, *address):
        del self._kept[address]
        self.cluster.delete(*address)

    def check(self):
        for address, first in self._kept.items():
            found = self.cluster.get(*address)
            assert found and uid(found) == first, f"{address} was lost"

    def objects(self):
        instance = self.cluster.get("FluxInstance", "flux", "flux-system")
        return flux_objects(self.cluster) | ({"FluxInstance/flux": uid(instance)} if instance else {})

    def picture(self):
        return self._facts(), self.cluster.audit_mark()

    def _facts(self):
        specs = [item["spec"] for kind in ("Kustomization", "FluxInstance") for item in self.cluster.list(kind)]
        return self.objects(), self.git.log(), specs, self._guarded()

    def _guarded(self):
        items = (item for kind in GUARDED_KINDS for item in self.cluster.list(kind))
        return {
            (f"{item['kind'].lower()}s", item["metadata"]["name"]): item["metadata"]["annotations"]
            for item in items
            if GUARDED in item["metadata"].get("annotations", {})
        }

    def assert_unchanged(self, picture, *, is_partial_destroy=False):
        """A partial destroy is stopped only after the guard has taken its mark off, which is then put back."""
        facts, mark = picture
        put_back = self._guarded() if is_partial_destroy else {}
        writes = [write for write in our_writes(self.cluster, mark) if (write.resource, write.name) not in put_back]
        # Before an update that the API server refuses, the provider may patch the object's field managers.
        refused = {(write.verb, write.resource, write.name) for write in writes if write.code >= 400}
        assert [write for write in writes if (write.verb, write.resource, write.name) not in refused] == []
        assert self._facts() == facts
        self.check()

    @contextlib.contextmanager
    def changing_nothing(self):
        picture = self.picture()
        yield
        self.assert_unchanged(picture)

    @contextlib.contextmanager
    def losing_nothing(self):
        objects = self.objects()
        yield
        assert self.objects() == objects
        self.check()

    def assert_delivered(self):
        def colour():
            return self.cluster.get("ConfigMap", "hello", "default")["data"]["colour"]

        wait_until(lambda: colour() == self.program.colour, 60, "the program's variable to arrive")

    def copies_of_the_credential(self):
        texts = (self._key.splitlines()[1], _base64(self._key))
        left = (file for file in (self.stack.backend / "tmp").rglob("*") if file.is_file())
        return [file.name for file in left if any(text in file.read_text(errors="replace") for text in texts)]


def _base64(text):
    return base64.b64encode(text.encode()).decode()
