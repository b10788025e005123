"""What a destroy reads, remembers and waits for, on a real control plane. test_destroy_plan.py has the rules."""

import base64
import gzip
import json
from dataclasses import replace

import pytest

from flux_components import ClusterError, FluxError, OwnershipError, render
from flux_components.model.claim import ClaimRecord, Scope
from flux_components.model.connection import Connection
from flux_components.model.objects import KUSTOMIZATION_CRD, Ref
from flux_components.ownership import removal
from flux_components.ownership.destroy import destroy
from flux_components.run.run import Run
from tests.e2e import story
from tests.sandbox import wait_until

HERE, STACK = "flux-system", "org/urn:pulumi:test::story::flux-components:index:"
# What helm-controller makes of a long name, and records in the status.
SHORTENED = f"{'n' * 40}-0123456789ab"
VOLUME = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


class Scene:
    """Flux's namespace and CRDs, as an installer's. Each destroy is a run of its own."""

    def __init__(self, server):
        self.server, self._connection = server, Connection(kubeconfig=server.kubeconfig.read_text())
        self.cluster = Run().connect(self._connection)
        parts = {"Namespace": "namespace", "CustomResourceDefinition": "crds"}
        self.installer = self.claim("FluxInstall::flux", [i for i in render(version="2.8.8") if i["kind"] in parts])
        objects = {ref: parts[ref.kind] for ref in self.installer.objects}
        self.installer = replace(
            self.installer, objects=objects, scope=replace(self.installer.scope, objects=tuple(objects))
        )
        server.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def claim(self, name, items, **fields):
        scope = Scope(owners=(STACK + name,), claim_id=f"id of {name}", owns_by_name=False)
        for item in items:
            item["metadata"]["annotations"] = scope.marks(Ref.of(item), retained=False)
        self.server.apply(*items)
        objects = dict.fromkeys(map(Ref.of, items), "sync")
        place = {"connection": self._connection, "cluster": self.cluster.uid(), "namespace": HERE}
        return ClaimRecord(**place, scope=scope, objects=objects, timeout=1, **fields)

    def sync(self, *listed):
        root = story.kustomization("root", ".", prune=False)
        claim = self.claim("FluxSync::root", [root], installer_scope=self.installer.scope)
        self.deliver(root, *listed)
        return claim

    def deliver(self, deliverer, *items):
        if items:
            self.server.apply(*(labelled(deliverer, item) for item in items))
        self.list_in(deliverer, map(Ref.of, items))

    def list_in(self, deliverer, refs):
        entries = [{"id": f"{ref.namespace}_{ref.name}_{ref.group}_{ref.kind}", "v": "v1"} for ref in refs]
        self.cluster.patch(Ref.of(deliverer), {"status": {"inventory": {"entries": entries}}}, "status")

    def destroy(self, claim=None, **environment):
        destroy(Run(environment=environment), claim or self.installer)

    def strangers(self, claim=None):
        with pytest.raises(OwnershipError) as refusal:
            self.destroy(claim)
        return [line.strip() for line in str(refusal.value).splitlines() if line.startswith("  ")]


@pytest.fixture
def scene(control_plane):
    return Scene(control_plane)


def labelled(deliverer, item):
    ref = Ref.of(deliverer)
    labels = {f"{ref.group}/name": ref.name, f"{ref.group}/namespace": ref.namespace}
    return item | {"metadata": item["metadata"] | {"labels": labels}}


def owned(item, owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
    return item | {"metadata": item["metadata"] | {"ownerReferences": [reference | {"uid": story.uid(owner)}]}}


def history_of(name, *items):
    release = {"version": 1, "namespace": HERE, "manifest": "\n---\n".join(map(json.dumps, items))}
    packed = base64.b64encode(gzip.compress(json.dumps(release).encode())).decode()
    history = story.secret(f"sh.helm.release.v1.{name}.v1", release=packed)
    history["metadata"]["labels"] = {"owner": "helm", "name": name}
    return history


def broken_api(server, group):
    spec = {"group": group, "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": {"name": "absent", "namespace": "default"}, "insecureSkipTLSVerify": True}
    server.apply(story.manifest("apiregistration.k8s.io/v1", "APIService", f"v1beta1.{group}", spec=spec))
    server.kubectl("wait", "--for=condition=Available=False", f"apiservice/v1beta1.{group}")


def test_only_what_our_sync_delivered_may_go_along_and_never_a_workload(scene, capsys):
    server, child, release = scene.server, story.kustomization("child", "."), story.helm_release("database", HERE)
    # Stands for an operator's custom resource, which owns the pods that run for it.
    sync = scene.sync(child, story.config_map("operated", HERE))
    scene.deliver(child, release)
    of_the_chart = [
        story.config_map("of-the-chart", HERE),
        story.manifest("v1", "PersistentVolumeClaim", "data", HERE, spec=VOLUME),
    ]
    chart = {"chart": "x", "interval": "1h", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
    loop = story.kustomization("loop", ".")
    server.apply(
        *(labelled(release, item) for item in (*of_the_chart, story.config_map("only-labelled", HERE))),
        story.manifest("source.toolkit.fluxcd.io/v1", "HelmChart", "flux-system-database", HERE, spec=chart),
        history_of(SHORTENED, *of_the_chart),
        labelled(story.kustomization("gone", "."), story.config_map("orphan", HERE)),
        owned(story.deployment("operated", HERE), server.get("ConfigMap", "operated", HERE)),
        owned(story.secret("dependent"), server.get("Namespace", "default")),
        owned(story.helm_release("of-a-resource"), server.apply(story.config_map("resource"))),
    )
    scene.deliver(loop, loop)
    revision = {"name": SHORTENED, "namespace": HERE, "version": 1, "status": "deployed"}
    revision |= dict.fromkeys(("chartName", "chartVersion", "configDigest", "digest"), "x")
    revision |= dict.fromkeys(("firstDeployed", "lastDeployed"), "2026-01-01T00:00:00Z")
    status = {"helmChart": f"{HERE}/flux-system-database", "storageNamespace": HERE, "history": [revision]}
    scene.cluster.patch(Ref.of(release), {"status": status}, "status")

    strangers = [
        "ConfigMap flux-system/only-labelled",
        "ConfigMap flux-system/operated",
        "ConfigMap flux-system/orphan",
        "HelmRelease default/of-a-resource",
        "Kustomization flux-system/loop",
        "PersistentVolumeClaim flux-system/data",
        "Secret flux-system/dependent",
    ]
    assert scene.strangers(sync) == strangers
    scene.destroy(sync, FLUX_COMPONENTS_KEEP="crds")
    assert scene.strangers() == strangers

    for kind, _, path in (line.partition(" ") for line in strangers):
        scene.cluster.patch(Ref("v1", kind, *path.split("/")), {"metadata": {"finalizers": None}})
        server.delete(kind, *reversed(path.split("/")))
    scene.destroy()
    assert server.list("CustomResourceDefinition") == []
    assert story.uid(server.get("Secret", f"sh.helm.release.v1.{SHORTENED}.v1", HERE))
    assert 'kept the namespace "flux-system"' in capsys.readouterr().err
    namespace = server.get("Namespace", HERE)
    namesake = replace(scene.installer.scope, claim_id="another")
    assert namesake.may_resume(namespace)
    assert not scene.installer.scope.owns(namespace)


def test_the_ledger_takes_no_namesakes_entries_and_no_more_than_fits(scene):
    settings, found = story.config_map("settings", HERE), ["ConfigMap flux-system/settings"]
    namesake = replace(scene.installer.scope, claim_id="another")
    scene.destroy(replace(scene.sync(settings), installer_scope=namesake))
    assert scene.strangers() == found

    sync = scene.sync(settings)
    many = (Ref("v1", "ConfigMap", HERE, str(number)) for number in range(21_000))
    scene.list_in(story.kustomization("root", "."), [Ref.of(settings), *many])
    run = Run(environment={})
    destroy(run, sync)
    assert len(json.dumps(scene.cluster.get(KUSTOMIZATION_CRD)["metadata"]["annotations"])) < 1000
    assert scene.strangers() == found
    # The run that deleted the sync still knows.
    destroy(run, scene.installer)
    assert scene.server.get("Namespace", HERE) is None


def test_an_api_that_does_not_answer_stops_destroy_unless_it_stores_nothing(scene, capsys):
    broken_api(scene.server, "metrics.k8s.io")
    broken_api(scene.server, "storage.example.test")
    wait_until(lambda: len(scene.cluster.discover()[1]) == 2)
    assert scene.strangers() == ["whatever could not be listed: the API storage.example.test/v1beta1 does not answer"]
    with pytest.raises(FluxError, match='FLUX_COMPONENTS_KEEP: must be "namespace"'):
        scene.destroy(FLUX_COMPONENTS_KEEP="all")

    scene.server.delete("APIService", "v1beta1.storage.example.test")
    wait_until(lambda: len(scene.cluster.discover()[1]) == 1)
    scene.destroy()
    assert scene.server.list("CustomResourceDefinition") == []
    assert "deletionTimestamp" in scene.server.get("Namespace", HERE)["metadata"]
    assert "metrics.k8s.io" in capsys.readouterr().err


def test_a_finalizer_that_is_not_fluxs_ends_the_removal_with_its_name(scene, monkeypatch):
    monkeypatch.setattr(removal, "_CRD_SECONDS", 3)
    held = story.helm_release("database")
    held["metadata"]["finalizers"].append("backup.example.test/hold")
    scene.server.apply(held)
    switches = {"FLUX_COMPONENTS_FORCE_DESTROY": "1", "FLUX_COMPONENTS_KEEP": "namespace"}

    with pytest.raises(ClusterError, match=r"HelmRelease default/database \(finalizers: backup.example.test/hold\)"):
        scene.destroy(**switches)
    scene.server.patch("HelmRelease", "database", "default", {"metadata": {"finalizers": None}})
    monkeypatch.undo()
    scene.destroy(**switches)
    assert scene.server.list("CustomResourceDefinition") == []
    assert story.uid(scene.server.get("Namespace", HERE))
