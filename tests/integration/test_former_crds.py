"""Which CRDs the CRD step deletes once they have left the install, on a real API server."""

import pulumi
import pytest

from flux_components import Controllers, render
from flux_components.adoption import field_managers
from flux_components.clients.kube.cluster import connect
from flux_components.model.marks import CLAIM, LEFT_OVER, marks
from flux_components.model.objects import PRUNE, Ref, crd_ref
from flux_components.steps.crds import CrdsProvider
from flux_components.upgrade.crds import summarise
from tests.e2e import story
from tests.old_objects import POLICIES, image_policy

CRD = "CustomResourceDefinition"
OWNER = "organization/urn:pulumi:test::story::flux-components:index:FluxInstall::flux"
REPOSITORIES = "imagerepositories.image.toolkit.fluxcd.io"
REFLECTOR = "image-reflector-controller"


@pytest.fixture
def inputs(api_server):
    """What the component passes for these controllers."""

    def make(*components, retained=False, protected=False, owner=OWNER, claim_id="id"):
        connection = {"kubeconfig": str(api_server.kubeconfig)}
        objects = render(version="2.8.8", controllers=Controllers(components=["kustomize-controller", *components]))
        return {
            "connection": connection,
            "cluster": connect(connection).uid(),
            "crds": {item["metadata"]["name"]: summarise(item) for item in objects if item["kind"] == CRD},
            "owner": owner,
            "claimId": claim_id,
            "retained": retained,
            "checks": {
                "stake": {"owners": [owner], "claimId": claim_id, "root": "", "objects": []},
                "controllers": ["kustomize-controller", *components],
                "protected": protected,
            },
        }

    return make


def up(news, olds=None):
    settled = CrdsProvider().checked(olds or {}, news)
    return settled, CrdsProvider().create(settled).outs


def image_crds(server):
    return {name for name in (POLICIES, REPOSITORIES) if server.get(CRD, name)}


def test_an_empty_crd_stays_while_it_is_retained_protected_used_or_another_components(api_server, inputs):
    before, _ = up(inputs(REFLECTOR, retained=True))
    assert f"{POLICIES} stays: it is retained" in up(inputs(), before)[0]["changes"]
    before, _ = up(inputs(REFLECTOR))
    assert f"{POLICIES} stays: it is retained" in up(inputs(retained=True), before)[0]["changes"]
    kept, _ = up(inputs(protected=True), before)
    assert f"{POLICIES} stays: it is protected" in kept["changes"]
    assert "changes" not in up(inputs(protected=True), kept)[0]
    assert "changes" not in up(inputs(owner=f"{OWNER}-other"), before)[0]
    assert "changes" not in up(inputs(claim_id="a namesake's"), before)[0]

    controller = story.deployment("shard")
    controller["metadata"]["labels"] = {"app.kubernetes.io/component": REFLECTOR}
    api_server.apply(controller)
    assert f"{POLICIES} stays: Deployment default/shard uses it" in up(inputs(), before)[0]["changes"]
    assert image_crds(api_server) == {POLICIES, REPOSITORIES}

    controller["metadata"]["annotations"] = marks(Ref.of(controller), OWNER, "id", retained=False)
    api_server.apply(controller)
    planned = CrdsProvider().checked(before, inputs())
    assert f"{POLICIES} is deleted" in planned["changes"]
    latecomer = api_server.apply(image_policy("latecomer", "v1"))
    CrdsProvider().create(planned)
    assert image_crds(api_server) == {POLICIES}
    assert api_server.get("ImagePolicy", "latecomer", "default") == latecomer


def test_a_crd_that_the_root_delivers_goes_only_if_it_was_this_installs(api_server, inputs):
    before, _ = up(inputs(REFLECTOR))
    root = story.kustomization("root", ".", "default")
    root["metadata"]["annotations"] = marks(Ref.of(root), OWNER, "id", retained=False)
    api_server.apply(root)
    of_root = {"kustomize.toolkit.fluxcd.io/name": "root", "kustomize.toolkit.fluxcd.io/namespace": "default"}
    for name, left_over in ((POLICIES, None), (REPOSITORIES, OWNER)):
        unmarked = {"flux-components/owner": None, CLAIM: None, PRUNE: "disabled", LEFT_OVER: left_over}
        api_server.patch(CRD, name, None, {"metadata": {"labels": of_root, "annotations": unmarked}})

    news = inputs()
    news["checks"]["stake"]["root"] = Ref.of(root).stored
    up(news, before)
    assert image_crds(api_server) == {POLICIES, REPOSITORIES}
    news["checks"]["stake"]["objects"] = [crd_ref(name).stored for name in (POLICIES, REPOSITORIES)]
    up(news, before)
    assert image_crds(api_server) == {REPOSITORIES}


def test_the_claims_id_may_be_unknown_in_a_preview_and_goes_with_a_handover(api_server, inputs):
    before, _ = up(inputs(REFLECTOR))
    assert f"{POLICIES} is deleted" in CrdsProvider().checked(before, inputs() | {"claimId": pulumi.UNKNOWN})["changes"]

    cluster = connect({"kubeconfig": str(api_server.kubeconfig)})
    ours = cluster.get(crd_ref(POLICIES))
    assert ours["metadata"]["annotations"][CLAIM] == "id"
    field_managers.hand_to_cli(cluster, ours)
    shipped = render(version="2.8.8", controllers=Controllers(components_extra=[REFLECTOR]))
    applied = cluster.apply(next(item for item in shipped if item["metadata"]["name"] == POLICIES), "flux")
    assert "flux-components/" not in str(applied["metadata"].get("annotations"))


def test_an_edited_label_is_drift_and_one_that_is_not_ours_is_not(api_server, inputs):
    _, outputs = up(inputs(REFLECTOR))
    api_server.patch(CRD, POLICIES, None, {"metadata": {"labels": {"team": "theirs"}}})
    assert "drifted" not in CrdsProvider().read("crds", outputs).outs
    api_server.patch(CRD, POLICIES, None, {"metadata": {"labels": {"app.kubernetes.io/part-of": None}}})
    assert CrdsProvider().read("crds", outputs).outs["drifted"]
