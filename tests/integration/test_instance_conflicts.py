"""What `Prepare` refuses, on a real API server. Objects with the operator's labels stand in for its work."""

import copy

import pytest
import yaml

from flux_components import render
from flux_components.clients.kube.cluster import connect
from flux_components.model.marks import marks
from flux_components.model.objects import Ref
from flux_components.options.controllers import DEFAULT_COMPONENTS
from flux_components.steps.prepare import PrepareProvider
from tests.e2e import story
from tests.sandbox.operator import install_file

HERE, OWNER = "flux-system", "org/urn:pulumi:test::story::flux-components:index:FluxInstance::flux"
ROOT = story.kustomization(HERE, "./")
SYNC = {"kind": "GitRepository", "url": "https://git.example.test/fleet", "ref": "refs/heads/main", "path": "./"}
OPERATED = {"fluxcd.controlplane.io/name": "flux", "fluxcd.controlplane.io/namespace": HERE}
DELIVERED = {"kustomize.toolkit.fluxcd.io/name": HERE, "kustomize.toolkit.fluxcd.io/namespace": HERE}


def instance(place=HERE, **spec):
    spec = {"distribution": {"version": "2.x", "registry": "example.test"}, **spec}
    made = story.manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", place, spec=spec)
    made["metadata"]["annotations"] = marks(Ref.of(made), OWNER, None, retained=False)
    return made


class Scene:
    def __init__(self, server):
        self.server, self._connection = server, {"kubeconfig": server.kubeconfig.read_text()}
        self.cluster = connect(self._connection)
        self.flux = [item for item in render(version="2.8.8") if item["kind"] != "ResourceQuota"]
        server.apply(
            *(
                item
                for item in yaml.safe_load_all(install_file().read_text())
                if "spec" in item and "names" in item["spec"]
            )
        )

    def install(self, labels=None, annotations=None, manager="kubectl"):
        for items in (self.flux, [ROOT]):
            for item in copy.deepcopy(items):
                item["metadata"].setdefault("labels", {}).update(labels or {})
                item["metadata"].setdefault("annotations", {}).update(annotations or {})
                self.cluster.apply(item, manager)
            self.server.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def refusal(self, *, sync=True, name=None, components=DEFAULT_COMPONENTS, **checks):
        expected = [Ref("apps/v1", "Deployment", HERE, component).stored for component in components]
        asked = {
            "stake": {"owners": [OWNER]},
            "adopt": False,
            "borrowsNamespace": False,
            "components": components,
            "expected": expected + [Ref.of(ROOT).stored] * sync,
            "sync": sync and {"objects": [Ref.of(ROOT).stored], "name": name},
            "protected": [],
            "migrate": True,
        }
        props = {"connection": self._connection, "cluster": self.cluster.uid(), "version": "2.x"}
        result = PrepareProvider().check({}, props | {"instance": Ref.of(instance()).stored, "checks": asked | checks})
        return "".join(failure.reason for failure in result.failures)


@pytest.fixture
def scene(api_server):
    return Scene(api_server)


def test_another_tools_flux_is_adopted_only_when_asked_and_safe(scene):
    scene.install(DELIVERED)
    refs = map(Ref.of, (*scene.flux, ROOT))
    entries = [{"id": f"{ref.namespace}_{ref.name}_{ref.group}_{ref.kind}", "v": "v1"} for ref in refs]
    scene.cluster.patch(Ref.of(ROOT), {"status": {"inventory": {"entries": entries}}}, "status")

    assert scene.refusal(adopt=True) == ""
    assert "did not create them" in scene.refusal()
    assert "would prune every workload" in scene.refusal(adopt=True, sync=False)
    assert "would prune the Existing Namespace" in scene.refusal(adopt=True, borrowsNamespace=True)
    assert "also runs notification-controller" in scene.refusal(adopt=True, components=DEFAULT_COMPONENTS[:3])
    assert "would be a downgrade" in scene.refusal(adopt=True, newest="2.7.x")
    assert 'Pass "2.8.x" or ">=2.8.0"' in scene.refusal(adopt=True, oldest="2.0.x")
    assert scene.refusal(adopt=True, oldest="2.8.x") == ""
    scene.install(annotations={"meta.helm.sh/release-name": "flux2"})
    assert "belongs to the Helm release" in scene.refusal(adopt=True)


def test_edits_that_have_the_operator_delete_or_replace_something_are_refused(scene):
    scene.install(OPERATED)
    scene.cluster.apply(instance(sync=SYNC | {"name": HERE}))
    # The labels alone, which a copy has too, do not make an object the instance's.
    assert "did not create them" in scene.refusal()
    scene.install(OPERATED, manager="flux-operator")
    without_helm = [name for name in DEFAULT_COMPONENTS if name != "helm-controller"]

    assert scene.refusal() == scene.refusal(components=without_helm) == scene.refusal(sync=False) == ""
    assert scene.refusal(oldest="2.0.x") == ""
    assert "without sync_name" in scene.refusal(name="other")
    assert "delete Kustomization" in scene.refusal(sync=False, protected=["sync"])
    assert "delete Deployment" in scene.refusal(components=without_helm, protected=["controllers"])
    scene.server.apply(story.helm_release("database"))
    assert "HelmRelease default/database" in scene.refusal(components=without_helm)

    scene.cluster.apply(instance())
    scene.cluster.apply(instance(sync=SYNC), "tenant")
    assert '"tenant" has set spec.sync' in scene.refusal()
    assert scene.refusal(sync=False, protected=["sync"]) == ""
    scene.server.apply(instance("default"))
    assert "can have only one" in scene.refusal(sync=False)
