"""What adopting keeps, lists and refuses, on a real API server."""

import json

import pytest

from flux_components import OwnershipError, render
from flux_components.adoption import field_managers, old_install
from flux_components.clients.kube.cluster import connect
from flux_components.model.marks import CLAIM, LEFT_OVER, marks
from flux_components.model.objects import Ref
from flux_components.steps.adopt import AdoptProvider
from tests.e2e import story
from tests.e2e.other_tools import kubectl_apply
from tests.sandbox import wait_until

HERE = "flux-system"
ROOT = Ref.of(story.kustomization(HERE, "."))


@pytest.fixture
def cluster(api_server):
    api_server.apply(
        *(item for item in render(version="2.8.8") if item["kind"] in ("Namespace", "CustomResourceDefinition"))
    )
    wait_until(lambda: "helmreleases" in api_server.kubectl("api-resources", check=False))
    return connect({"kubeconfig": str(api_server.kubeconfig)})


def adopt(api_server, cluster, *ours):
    """Runs the step and then applies, as an `up` does. Returns the report."""
    checks = {
        "manifests": [json.dumps(item) for item in ours],
        "areSecret": ["s3cret" in json.dumps(item) for item in ours],
        "namespace": HERE,
        "objects": {Ref.of(item).stored: "controllers" for item in ours},
        "stake": {"owners": ["us"], "claimId": "id", "ownsByName": False, "root": ""},
    }
    news = {"connection": {"kubeconfig": str(api_server.kubeconfig)}, "cluster": cluster.uid(), "checks": checks}
    settled = AdoptProvider().checked({}, news)
    AdoptProvider().create(settled)
    for item in ours:
        cluster.apply(item)
    return settled.get("report")


def refuse_rival(cluster, items, root):
    old_install.refuse_rival(old_install.survey(cluster, items, root))


def labelled(item, **labels):
    return item | {"metadata": item["metadata"] | {"labels": labels}}


def delivered_by(group, name, item):
    return labelled(item, **{f"{group}.toolkit.fluxcd.io/name": name, f"{group}.toolkit.fluxcd.io/namespace": HERE})


def test_the_installers_fields_go_while_hand_edits_a_suspension_and_finalizers_stay(api_server, cluster):
    old = story.kustomization("apps", ".", suspend=True, wait=True)
    old["metadata"]["finalizers"] = ["finalizers.fluxcd.io"]
    kubectl_apply(api_server, old)
    api_server.kubectl("label", "kustomization", "apps", "-n", HERE, "team=blue")
    api_server.apply(story.secret("auth", bearerToken="stale", password="old"))
    secret = story.manifest("v1", "Secret", "auth", HERE, type="Opaque", data={"password": "bmV3"})

    report = adopt(api_server, cluster, story.kustomization("apps", "./apps"), secret)
    assert report.splitlines()[3:] == [
        "Settings that this program lacks or changes:",
        "  Kustomization apps: path . -> ./apps",
        "  Kustomization apps: wait true goes",
        "  Secret auth: data.bearerToken goes",
    ]
    live = api_server.get("Kustomization", "apps", HERE)
    assert (live["spec"]["suspend"], live["spec"].get("wait")) == (True, None)
    assert (live["metadata"]["labels"], live["metadata"]["finalizers"]) == ({"team": "blue"}, ["finalizers.fluxcd.io"])
    assert story.decoded(api_server.get("Secret", "auth", HERE)) == {"password": "new"}


def test_an_unknown_tools_install_is_replaced_and_its_defaults_are_not_reported(api_server, cluster):
    ours = [item for item in render(version="2.8.8") if item["kind"] not in ("Namespace", "CustomResourceDefinition")]
    old = json.loads(json.dumps(ours))
    pod = next(item for item in old if item["kind"] == "Deployment")["spec"]["template"]["spec"]
    pod["containers"][0]["args"].append("--concurrent=9")
    pod["containers"][0]["env"].append({"name": "TOKEN", "value": "s3cret"})
    api_server.kubectl("create", "--field-manager=a-script", "-f", "-", input="\n---\n".join(map(json.dumps, old)))

    report = adopt(api_server, cluster, *ours)
    assert report.partition("lacks or changes:\n")[2].partition("The old install")[0].splitlines() == [
        "  Deployment source-controller: args loses --concurrent=9",
        "  Deployment source-controller: env.TOKEN goes",
    ]
    assert "s3cret" not in str(api_server.get("Deployment", "source-controller", HERE))


def test_the_report_shows_neither_a_secret_value_nor_a_login_in_a_url(api_server, cluster):
    def source(name, url):
        return story.manifest(
            "source.toolkit.fluxcd.io/v1", "GitRepository", name, HERE, spec={"interval": "1h", "url": url}
        )

    kubectl_apply(api_server, source("a", "https://git.invalid/a"), source("b", "https://me:t0ken@git.invalid/b"))
    report = adopt(api_server, cluster, source("a", "https://git.invalid/s3cret"), source("b", "https://git.invalid/c"))
    assert report.splitlines()[3:] == [
        "  GitRepository a: url changes",
        "  GitRepository b: url https://git.invalid/b -> https://git.invalid/c",
    ]


def test_what_kubernetes_cannot_change_in_place_is_refused(api_server, cluster):
    theirs = story.deployment("other", HERE)
    theirs["metadata"]["name"] = "source-controller"
    api_server.apply(theirs, story.secret("auth") | {"type": "example.test/token"})
    with pytest.raises(OwnershipError, match=r"has the selector.*\n.*patches"):
        adopt(api_server, cluster, story.deployment("source-controller", HERE))
    with pytest.raises(OwnershipError, match=r'has the type example.test/token.*\nPass Existing\("auth"\)'):
        adopt(api_server, cluster, story.manifest("v1", "Secret", "auth", HERE, type="Opaque", data={}))


def test_a_controller_with_the_default_strategy_can_get_another(api_server, cluster):
    old = story.deployment("source-controller", HERE)
    cluster.apply(old, "flux")
    adopt(api_server, cluster, old | {"spec": old["spec"] | {"strategy": {"type": "Recreate"}}})
    assert cluster.get(Ref.of(old))["spec"]["strategy"] == {"type": "Recreate"}


def test_what_something_else_keeps_applying_is_refused(api_server, cluster):
    controller = story.deployment("source-controller", HERE)
    sync = delivered_by("kustomize", HERE, story.kustomization("apps", "."))
    of_a_release = delivered_by("helm", "flux", controller)
    refuse_rival(cluster, [sync, of_a_release], None)

    api_server.apply(story.helm_release("flux", HERE), story.kustomization(HERE, "."))
    with pytest.raises(OwnershipError, match="flux suspend helmrelease flux -n flux-system"):
        refuse_rival(cluster, [of_a_release], ROOT)

    refuse_rival(cluster, [sync], None)
    entry = {"id": "flux-system_apps_kustomize.toolkit.fluxcd.io_Kustomization", "v": "v1"}
    cluster.patch(ROOT, {"status": {"inventory": {"entries": [entry]}}}, "status")
    for root in (None, ROOT):
        with pytest.raises(OwnershipError, match="applies Kustomization flux-system/apps from its source"):
            refuse_rival(cluster, [sync], root)

    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": "FluxInstance", "plural": "fluxinstances"}
    spec = {"group": "fluxcd.controlplane.io", "names": names, "scope": "Namespaced", "versions": [version]}
    api_server.apply(
        story.manifest(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", "fluxinstances.fluxcd.controlplane.io", spec=spec
        ),
        story.manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", HERE),
    )
    with pytest.raises(OwnershipError, match="Flux Operator runs this Flux"):
        operated = labelled(controller, **{"app.kubernetes.io/managed-by": "flux-operator"})
        old_install.refuse_operator(old_install.survey(cluster, [operated], None))


def test_only_objects_of_this_install_are_left_over(api_server, cluster):
    def account(name, namespace=HERE, instance=HERE, **more):
        labels = {"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/instance": instance, **more}
        return labelled(story.manifest("v1", "ServiceAccount", name, namespace), **labels)

    of_addons = {"kustomize.toolkit.fluxcd.io/name": "addons", "kustomize.toolkit.fluxcd.io/namespace": HERE}
    api_server.apply(
        story.kustomization("addons", "."),
        account("left"),
        account("elsewhere", "default"),
        account("of-another", instance="another"),
        account("delivered", **of_addons),
        story.manifest("v1", "ServiceAccount", "unlabelled", HERE),
    )
    old = old_install.survey(cluster, [story.deployment("source-controller", HERE)], ROOT, namespace=HERE)
    found = old_install.leftovers(old, [*map(Ref.of, render(version="2.8.8"))])
    assert [*map(str, found)] == ["ServiceAccount flux-system/left"]


@pytest.mark.parametrize(("claim", "is_adopted"), [("id", False), ("released", False), ("a namesake's", True)])
def test_only_what_we_may_not_resume_is_adopted(api_server, cluster, claim, is_adopted):
    live = story.config_map("settings", HERE)
    live["metadata"]["annotations"] = marks(Ref.of(live), "us", claim, retained=False)
    api_server.apply(live)
    assert bool(adopt(api_server, cluster, story.config_map("settings", HERE))) is is_adopted


def test_a_leftover_gets_the_claims_id_and_the_cli_can_drop_that(api_server, cluster):
    labels = {"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/instance": HERE}
    controller = story.deployment("source-controller", HERE)
    account = labelled(story.manifest("v1", "ServiceAccount", "left", HERE), **labels)
    kubectl_apply(api_server, controller)
    cluster.apply(account, "flux")
    adopt(api_server, cluster, controller)
    marked = cluster.get(Ref.of(account))
    assert marked["metadata"]["annotations"].items() >= {LEFT_OVER: "us", CLAIM: "id"}.items()
    field_managers.hand_to_cli(cluster, marked)
    assert "annotations" not in cluster.apply(account, "flux")["metadata"]


def test_handing_over_and_taking_back_change_no_value(api_server, cluster):
    ours = cluster.apply(story.config_map("settings", HERE, old="1"))
    field_managers.hand_to_cli(cluster, ours)
    lent = cluster.get(Ref.of(ours))
    assert lent["data"] == {"old": "1"} and field_managers.is_held_by_another_installer(lent)
    field_managers.take_back(cluster, lent)
    assert cluster.apply(story.config_map("settings", HERE, new="2"))["data"] == {"new": "2"}
