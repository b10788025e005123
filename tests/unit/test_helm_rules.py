"""Whose a Helm release is, and which edits would uninstall it, as data."""

import json

import pytest

from flux_components import OwnershipError
from flux_components.adoption.helm_records import unpacked
from flux_components.model.marks import GIT, MANAGED_BY, Owner, released_marks
from flux_components.model.objects import Ref
from flux_components.ownership import helm_admission
from flux_components.ownership.helm_history import Revision, Target, signature
from flux_components.ownership.prerequisite_rules import Snapshot, standing_of
from tests.e2e import story
from tests.e2e.charts import record

NAME = "org/urn:pulumi:prod::fleet::flux-components:index:HelmPrerequisite::cni"
US = Owner(owners=(NAME,), claim_id="1234", owns_by_name=False)
OURS, NAMESAKES = signature(US), signature(Owner(owners=(NAME,), claim_id="5678"))
TARGET = Target("cni", "net", "net")
RELEASED = released_marks(Ref.of(record()), NAME)
LABELLED = story.config_map("settings", "net")
LABELLED["metadata"]["labels"] = {"helm.toolkit.fluxcd.io/name": "cni", "helm.toolkit.fluxcd.io/namespace": "flux"}
MENTIONING = story.config_map("dashboard", "net", query="helm.toolkit.fluxcd.io/name: cni")


def history(*revisions):
    stored = (record(number=number, **fields) for number, fields in enumerate(revisions, start=1))
    return [Revision(one, unpacked(one)) for one in stored]


def helm_release(name="cni", namespace="flux", released=None, chart="chart", **spec):
    item = story.manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, spec=spec)
    if released:
        latest = {"name": released.name, "namespace": released.namespace, "chartName": chart, "version": 2}
        item["status"] = {"storageNamespace": released.storage_namespace, "history": [latest]}
    return item


ONCE_OURS = {"status": "superseded", "description": OURS}
HISTORIES = {
    "none": ([], "ABSENT"),
    "uninstalled with its history kept": ([{"status": "uninstalled"}], "ABSENT"),
    "ours": ([{"description": OURS}], "OURS"),
    "ours, and our upgrade failed": ([{"description": OURS}, {"status": "failed"}], "OURS"),
    "ours, and upgraded by hand": ([ONCE_OURS, {}], "OURS"),
    "retained by a stack of our name": ([{"description": NAMESAKES, "annotations": RELEASED}], "OURS"),
    "our first install was cut short": ([{"status": "pending-install"}], "OURS"),
    "a chart that only mentions Flux": ([ONCE_OURS, {"manifest": json.dumps(MENTIONING)}], "OURS"),
    "installed by hand": ([{}], "FOREIGN"),
    "installed by hand, and an upgrade failed": ([{}, {"status": "failed"}], "FOREIGN"),
    "installed by hand after ours was uninstalled": ([ONCE_OURS, {"status": "uninstalled"}, {}], "FOREIGN"),
    "adopted by a stack of our name": ([ONCE_OURS, {"description": NAMESAKES}], "FOREIGN"),
    "upgraded by Flux": ([ONCE_OURS, {"manifest": json.dumps(LABELLED)}], "FLUXS"),
    "Flux's upgrade failed": ([{"description": OURS}, {"status": "failed", "manifest": json.dumps(LABELLED)}], "FLUXS"),
    "Flux's, and then upgraded by hand": ([{"status": "superseded", "manifest": json.dumps(LABELLED)}, {}], "FLUXS"),
    "Flux released no object": ([ONCE_OURS, {"managedFields": [{"manager": "helm-controller"}]}], "FLUXS"),
    "a HelmRelease was once seen": ([{"description": OURS, "annotations": {MANAGED_BY: GIT}}], "FLUXS"),
}


@pytest.mark.parametrize(("revisions", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_the_history_says_whose_a_prerequisite_is(revisions, expected):
    assert standing_of(Snapshot(target=TARGET, history=history(*revisions)), US, has_claimed=True).name == expected


def test_a_failed_install_is_someone_elses_until_the_state_has_a_claim():
    snapshot = Snapshot(target=TARGET, history=history({"status": "failed"}))
    assert standing_of(snapshot, US, has_claimed=False).name == "FOREIGN"


HELM_RELEASES = {
    "in the release's namespace": (helm_release(namespace="net"), "FLUXS"),
    "with both names": (helm_release("x", releaseName="cni", targetNamespace="net", storageNamespace="net"), "FLUXS"),
    "with its history elsewhere": (helm_release(releaseName="cni", targetNamespace="net"), "FLUXS"),
    "on its way to another name": (helm_release(namespace="net", releaseName="next", released=TARGET), "FLUXS"),
    "with Flux's name net-cni": (helm_release(targetNamespace="net", storageNamespace="net"), "OURS"),
    "of that name in another namespace": (helm_release(), "OURS"),
    "for another cluster": (helm_release(namespace="net", kubeConfig={"secretRef": {"name": "far"}}), "OURS"),
}


@pytest.mark.parametrize(("item", "expected"), HELM_RELEASES.values(), ids=HELM_RELEASES)
def test_a_helm_release_takes_over_only_the_release_that_it_names(item, expected):
    snapshot = Snapshot(target=TARGET, history=history({"description": OURS}), helm_releases=[item])
    assert standing_of(snapshot, US, has_claimed=True).name == expected


def test_a_release_of_another_name_that_took_the_objects_takes_the_prerequisite_too():
    snapshot = Snapshot(target=TARGET, history=history({"description": OURS}), objects=[LABELLED])
    assert standing_of(snapshot, US, has_claimed=True).name == "FLUXS"


def admitted(revisions=(), rivals=(), target=TARGET, **facts):
    given = {"adopt": False, "is_in_state": False, "follows_prerequisite": False} | facts
    newcomer = helm_admission.Newcomer(ref=Ref.of(helm_release()), target=target, owner=US, **given)
    try:
        helm_admission.refuse_takeover(newcomer, history(*revisions), [*map(Ref.of, rivals)])
    except OwnershipError as error:
        return str(error)
    return "admitted"


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, "admitted"),
        ({"revisions": [{}]}, "release_name: the Helm release net/cni already exists"),
        ({"revisions": [{}], "is_in_state": True}, "release_name: the Helm release net/cni already exists"),
        ({"revisions": [{"manifest": json.dumps(LABELLED)}]}, "release_name: the Helm release net/cni already exists"),
        ({"revisions": [{"manifest": json.dumps(LABELLED)}], "is_in_state": True}, "admitted"),
        ({"revisions": [{"annotations": RELEASED}]}, "admitted"),
        ({"revisions": [{}], "adopt": True}, "admitted"),
        ({"revisions": [{}], "follows_prerequisite": True}, "admitted"),
        ({"revisions": [{"manifest": json.dumps(LABELLED)}], "follows_prerequisite": True}, "release_name: "),
        ({"rivals": [helm_release("other")], "adopt": True}, "release_name: HelmRelease flux/other already runs"),
        ({"revisions": [{}], "adopt": True, "target": Target("cni", "net", "flux")}, "storage_namespace: "),
        ({"revisions": [{}], "adopt": True, "target": Target("cni", "shop", "net")}, "target_namespace: "),
    ],
)
def test_a_flux_helm_release_takes_over_no_release_silently(facts, expected):
    assert admitted(**facts).startswith(expected)


@pytest.mark.parametrize(
    ("released", "target", "chart", "expected"),
    [
        (TARGET, TARGET, None, None),
        (TARGET, TARGET, "chart", None),
        (None, Target("other", "shop", "shop"), "other", None),
        (TARGET, Target("other", "net", "net"), None, 'To keep it, pass release_name="cni"'),
        (TARGET, Target("cni", "net", "flux"), None, 'To keep it, pass storage_namespace="net"'),
        (TARGET, Target("cni", "shop", "net"), None, 'To keep it, pass target_namespace="net"'),
        (TARGET, TARGET, "other", 'To keep it, use a chart whose name is "chart"'),
    ],
)
def test_which_edits_have_flux_uninstall_a_release(released, target, chart, expected):
    assert helm_admission.uninstalling_edit(helm_release(released=released), target, chart) == expected
