"""Real kustomize is the oracle for which patches select nothing."""

import json
import os

import pytest

from flux_components import Controllers, Existing, OptionError, render
from flux_components.clients.kustomize import build_with_program
from flux_components.render.patches import unmatched_patches
from tests.sandbox import tools

TARGETS = [
    *({"kind": kind} for kind in ("Deployment", "deployment", "Deploy", "Deploy.*", "Service|Job", "Secret")),
    *({"name": name} for name in ("source", "source-.*", "(helm|image)-controller", "crd-controller", "[[:alpha:]-]+")),
    *({"kind": "Deployment", "group": group} for group in ("apps", "app", "extensions")),
    *({"kind": "Service", "version": version} for version in ("v1", "v2")),
    *({"kind": kind, "namespace": "flux-system"} for kind in ("Deployment", "ClusterRole", "Namespace")),
    {"kind": "Deployment", "namespace": "default"},
    *(
        {"kind": "Deployment", "labelSelector": selector}
        for selector in (
            *("control-plane", "!control-plane", "app", "!app", "app!=a", "control-plane != controller"),
            *("control-plane==controller,app.kubernetes.io/part-of=flux", "control-plane=controller, app=a"),
            *("control-plane in (a, controller)", "control-plane notin (a,controller)", "app notin (a,b),!other"),
        )
    ),
    *({"annotationSelector": selector} for selector in ("example.test/a", "!example.test/a")),
]


@pytest.fixture(autouse=True)
def kustomize_on_path(monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, tools.client_path()), os.environ["PATH"]]))


def marking(mark, target):
    return {"target": target, "patch": {"kind": "Any", "metadata": {"name": "any", "labels": {mark: "marked"}}}}


def test_a_patch_is_unmatched_just_when_kustomize_applies_it_to_nothing():
    objects = [item for item in render(version="2.8.8") if item["kind"] != "CustomResourceDefinition"]
    patches = [marking(f"mark-{index}", target) for index, target in enumerate(TARGETS)]
    entries = [patch | {"patch": json.dumps(patch["patch"])} for patch in patches]
    built = build_with_program(
        {
            "objects.yaml": "\n---\n".join(map(json.dumps, objects)),
            "kustomization.yaml": json.dumps({"resources": ["objects.yaml"], "patches": entries}),
        }
    )
    marks = {mark for item in built for mark in item["metadata"]["labels"]}
    idle = [target for index, target in enumerate(TARGETS) if f"mark-{index}" not in marks]
    assert [TARGETS[index] for index in unmatched_patches(objects, patches, "flux-system")] == idle
    assert 10 < len(idle) < len(TARGETS) - 10


def test_a_patch_selects_by_what_earlier_patches_have_done():
    by_new_label = [marking("first", {"name": "helm-controller"}), marking("second", {"labelSelector": "first"})]
    objects = render(version="2.8.8", controllers=Controllers(patches=by_new_label))
    assert {item["metadata"]["name"] for item in objects if "second" in item["metadata"]["labels"]} == {
        "helm-controller"
    }

    removal = {"$patch": "delete", "kind": "NetworkPolicy", "metadata": {"name": "allow-egress"}}
    with pytest.raises(OptionError, match=r"patches\[1\]: selects no object"):
        render(version="2.8.8", controllers=Controllers(patches=[removal, marking("a", {"name": "allow-egress"})]))


def test_a_patch_that_names_its_object_is_refused_only_if_that_is_not_there():
    def labels(kind, name, place, **arguments):
        patch = {"kind": kind, "metadata": {"name": name, "namespace": place, "labels": {"a": "b"}}}
        objects = render(version="2.8.8", controllers=Controllers(patches=[patch]), **arguments)
        return [item["kind"] for item in objects if "a" in item["metadata"]["labels"]]

    assert labels("Service", "source-controller", "flux-system") == ["Service"]
    assert labels("Namespace", "flux-system", "flux-system") == ["Namespace"]
    with pytest.raises(OptionError, match="selects no object"):
        labels("Service", "source-controller", "other")
    with pytest.raises(OptionError, match="selects no object"):
        labels("Namespace", "flux-system", None, namespace=Existing("flux-system"))
