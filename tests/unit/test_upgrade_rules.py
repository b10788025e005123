"""The tables of the page on upgrading, with no cluster."""

import pytest

from flux_components import OptionError
from flux_components.model.claim import Scope
from flux_components.model.marks import marks
from flux_components.model.objects import Ref, crd_ref
from flux_components.model.upgrade import CrdsChecks
from flux_components.upgrade import compatibility, migration
from flux_components.upgrade.compatibility import Installed
from flux_components.upgrade.former_crds import FormerCrd, former_among, plan_former
from tests.e2e import story

NAME = "imagepolicies.image.toolkit.fluxcd.io"
US = Scope(owners=("us",), claim_id="id", owns_by_name=False)


def crd(release=None, storage="v1", stored=("v1",)):
    spec = {"names": {"kind": "ImagePolicy"}, "versions": [{"name": storage, "storage": True}]}
    item = story.manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", NAME, spec=spec)
    item["metadata"] |= {"uid": "uid", "labels": {"app.kubernetes.io/version": release} if release else {}}
    return item | {"status": {"storedVersions": stored}}


def test_an_object_is_named_if_it_sets_a_field_that_the_release_drops():
    fields = {"kept": {}, "summary": {}, "mode": {"default": "auto"}}
    old = crd()
    old["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}}
    dropped = migration.dropped_fields(old, {NAME: ["kept"]})
    assert migration.dropped_fields(old, {NAME: [*fields]}) == migration.dropped_fields(old, {}) == {}

    def warning(**spec):
        return migration.lost_settings([(story.manifest("v1", "Alert", "a", "apps", spec=spec), dropped)], "2.10.0")

    assert warning(kept="x", mode="auto") is None
    assert "Alert apps/a: spec.mode\n  Alert apps/a: spec.summary" in warning(summary="x", mode="manual")


def running(tag):
    return [{"spec": {"template": {"spec": {"containers": [{"image": f"fluxcd/source-controller:{tag}"}]}}}}]


@pytest.mark.parametrize(
    ("installed", "version", "refusal"),
    [
        (Installed([]), "2.6.4", None),
        (Installed([crd("v2.6.4")]), "2.9.4", None),
        (Installed([crd("v2.8.8")]), "2.8.3", None),
        (Installed([crd("v2.9.4")]), "2.10.0", None),
        (Installed([crd("v2.8.8")]), "2.7.5", "would be a downgrade"),
        (Installed([crd()], running("v1.8.5")), "2.7.5", "says the image"),
        (Installed([crd("1.99.0")], running("v1.7.0")), "2.7.5", None),
        (Installed([crd("v2.6.4", "v1beta2")]), "2.9.4", "Pass through Flux 2.7"),
        (Installed([crd("v2.8.8", "v1beta2")]), "2.9.4", "No release lies between"),
        (Installed([crd(None, "v1beta2")]), "2.9.4", "one minor release at a time"),
    ],
)
def test_which_release_may_follow(installed, version, refusal):
    try:
        compatibility.refuse_unsafe_change(installed, version, {NAME: ["v1"]})
    except OptionError as error:
        assert refusal and refusal in str(error)
    else:
        assert refusal is None


@pytest.mark.parametrize(
    ("kubernetes", "version", "warns"),
    [("v1.33.1-eks", "2.8.8", False), ("v1.33.1", "2.9.4", True), ("v1.33.1", "2.10.0", True), ("", "2.9.4", False)],
)
def test_too_old_a_kubernetes_is_warned_of(kubernetes, version, warns):
    assert bool(compatibility.kubernetes_shortfall(kubernetes, version)) is warns


@pytest.mark.parametrize(
    ("stored", "written_in", "move"),
    [
        (["v1"], ["v1"], "None"),
        (["v1"], ["v1", "v1beta2"], "1 ImagePolicy object to v1"),
        (["v1beta2", "v1"], ["v1", "v1"], "2 ImagePolicy objects to v1"),
        (["v1beta2", "v1"], [], "0 ImagePolicy objects to v1"),
    ],
)
def test_which_objects_are_migrated(stored, written_in, move):
    objects = [{"apiVersion": "v1", "metadata": {"managedFields": [{"apiVersion": one}]}} for one in written_in]
    assert str(migration.plan_move(crd(stored=stored), objects)) == move


def marked(item, owner="us", claim_id="id", *, retained=False):
    notes = marks(Ref.of(item), owner, claim_id, retained=retained)
    return item | {"metadata": item["metadata"] | {"annotations": notes}}


@pytest.mark.parametrize(
    ("live", "wanted", "scope", "is_former"),
    [
        (marked(crd()), [], US, True),
        (marked(crd()), [NAME], US, False),
        (crd(), [], US, False),
        (marked(crd(), "them"), [], US, False),
        (marked(crd(), claim_id="a namesake's"), [], US, False),
        (marked(crd(), claim_id=None), [], US, False),
        (marked(crd(), claim_id=None), [], Scope(owners=("us",), claim_id="id", owns_by_name=True), True),
    ],
)
def test_only_a_crd_that_the_state_proves_ours_is_a_former_one(live, wanted, scope, is_former):
    assert bool(former_among([live], wanted, scope, None)) is is_former


CONTROLLER = story.deployment("reflector")


@pytest.mark.parametrize(
    ("former", "option", "outcome", "warns"),
    [
        (FormerCrd(crd()), None, "is deleted", False),
        (FormerCrd(crd(), [], [marked(CONTROLLER)]), None, "is deleted", False),
        (FormerCrd(crd(), [crd_ref("a"), crd_ref("b")]), None, "and 1 more", True),
        (FormerCrd(crd(), [crd_ref("a")], [CONTROLLER]), None, "stays: it has", False),
        (FormerCrd(crd()), "retained", "stays: it is retained", False),
        (FormerCrd(marked(crd(), retained=True)), None, "stays: it is retained", False),
        (FormerCrd(crd()), "protected", "stays: it is protected", False),
        (FormerCrd(crd(), [], [marked(CONTROLLER, retained=True)]), None, "reflector uses it", False),
        (FormerCrd(crd(), [], [marked(CONTROLLER, claim_id="other")]), None, "reflector uses it", False),
    ],
)
def test_what_becomes_of_a_former_crd(former, option, outcome, warns):
    checks = CrdsChecks(scope=US, controllers=(), protected=option == "protected")
    plan = plan_former([former], checks, [NAME], retained=option == "retained")
    assert outcome in plan.changes
    assert (plan.to_delete, bool(plan.notice)) == ({NAME: "uid"} if outcome == "is deleted" else {}, warns)
