"""Changing `version`, and the set of controllers, of a running Flux."""

import shutil

import pytest
import yaml

from flux_components import Controllers, render
from tests.e2e import story
from tests.e2e.other_tools import flux_bootstrap
from tests.e2e.story import config_map, files, flux_objects, our_writes, uid
from tests.old_objects import POLICIES, SOURCES, image_policy, old_source, store_in_their_version, stored_versions
from tests.sandbox import data, wait_until

CRD = "CustomResourceDefinition"
REPOSITORIES = "imagerepositories.image.toolkit.fluxcd.io"
BUCKETS = "buckets.source.toolkit.fluxcd.io"
WITH_IMAGES = 'controllers=Controllers(components_extra=["image-reflector-controller"])'
WITHOUT_HELM = (
    'controllers=Controllers(components="source-controller,kustomize-controller,notification-controller", '
    'components_extra=["image-reflector-controller"])'
)


def users_objects(cluster):
    found = (*cluster.list("GitRepository", "default"), *cluster.list("ImagePolicy", "default"))
    # The API server fills in this default, which v1beta1 does not have.
    defaults = {"ImagePolicy": {"digestReflectionPolicy": "Never"}}
    return {uid(item): defaults.get(item["kind"], {}) | item["spec"] for item in found}


def image_of(cluster, name):
    return cluster.get("Deployment", name, "flux-system")["spec"]["template"]["spec"]["containers"][0]["image"]


def test_from_2_6_to_2_9_every_object_keeps_its_uid_and_its_spec(cluster, git, stack):
    for version in ("2.6.4", "2.7.5", "2.8.8", "2.9.4"):
        data.release_folder(version)
    git.commit(files(**{"clusters/prod": [config_map("hello")]}))
    early = f"{WITH_IMAGES}, wait_for_ready=False"
    stack.bootstrap(early, version="2.6.4").up()
    # The root applies the CRDs too, and would put their storage version back.
    root = ("Kustomization", "flux-system", "flux-system")
    wait_until(lambda: cluster.get(*root)["status"].get("lastAppliedRevision"), 120, "the root's first run")
    store_in_their_version(cluster, SOURCES, [old_source("oldest"), old_source("older", "v1beta2")])
    store_in_their_version(cluster, POLICIES, [image_policy("oldest", "v1beta1"), image_policy("older", "v1beta2")])
    objects, installed, history = users_objects(cluster), flux_objects(cluster), git.log()
    assert len(objects) == 4

    start = cluster.audit_mark()
    stack.bootstrap(WITHOUT_HELM, version="2.9.4").up("--continue-on-error", fails=True).says(
        "2.9.4 cannot be reached directly", f"{POLICIES}: v1beta2", "Pass through Flux 2.7"
    )
    previewed = stack.bootstrap(early, version="2.7.5").preview()
    previewed.says("To migrate:", "3 GitRepository objects to v1", "2 ImagePolicy objects to v1beta2")
    assert our_writes(cluster, start) == []
    with story.rejecting(cluster, "imagepolicies", "oldest", "image.toolkit.fluxcd.io"):
        stack.bootstrap(WITHOUT_HELM, version="2.7.5").up("--continue-on-error", fails=True).says(
            "ImagePolicy default/oldest", "rejected by policy"
        )
    assert (flux_objects(cluster), git.log()) == (installed, history)
    assert image_of(cluster, "helm-controller").endswith(":v1.3.0")

    stack.bootstrap(early, version="2.7.5").up().says("Migrated 2 of 2 ImagePolicy objects to v1beta2.")
    stack.bootstrap(early, version="2.8.8").up()
    assert stored_versions(cluster, POLICIES) == ["v1beta2", "v1"]
    stack.bootstrap(WITH_IMAGES, version="2.9.4").up().says("Migrated 2 of 2 ImagePolicy objects to v1.")
    assert stored_versions(cluster, POLICIES) == stored_versions(cluster, SOURCES) == ["v1"]
    assert users_objects(cluster) == objects
    assert flux_objects(cluster).items() >= installed.items()
    assert git.log()[3:] == history
    assert story.reconcile(cluster)["status"] == "True"
    assert cluster.get("ConfigMap", "hello", "default")
    assert image_of(cluster, "helm-controller").endswith(":v1.6.3")
    cluster.apply(old_source("oldest", "v1"), image_policy("oldest", "v1"))

    assert stack.up("--refresh").changes == []
    stack.bootstrap(WITH_IMAGES, version="2.8.8").preview(fails=True).says("has Flux 2.9", "would be a downgrade")


@pytest.mark.matrix
def test_adopting_judges_the_flux_that_is_there(cluster, stack):
    data.release_folder("2.6.4")
    cluster.apply(*render(version="2.6.4", controllers=Controllers(components_extra=["image-reflector-controller"])))
    store_in_their_version(cluster, SOURCES, [old_source("oldest")])
    objects, start = users_objects(cluster), cluster.audit_mark()

    adopting = f'FluxInstall("flux", version="%s", adopt=True, {WITH_IMAGES})'
    stack.program(adopting % "2.9.4").up(fails=True).says("Pass through Flux 2.7")
    assert our_writes(cluster, start) == []
    stack.program(adopting % "2.8.8").up().says("Migrated 1 of 1 GitRepository object to v1.")
    assert users_objects(cluster) == objects


@pytest.mark.matrix
def test_a_crd_that_leaves_goes_only_once_it_is_empty(cluster, stack, tmp_path):
    stack.flux("", None).up()
    stack.flux(WITH_IMAGES, None).up()
    policy = image_policy("theirs", "v1")
    policy["metadata"]["finalizers"] = ["finalizers.fluxcd.io"]
    policy = cluster.apply(policy)

    # A later release, which no longer ships one of source-controller's CRDs.
    release = shutil.copytree(data.release_folder("2.8.8"), tmp_path / "release")
    shipped = yaml.load_all((release / "source-controller.yaml").read_text(), yaml.CSafeLoader)
    kept = [item for item in shipped if item and item["metadata"]["name"] != BUCKETS]
    (release / "source-controller.yaml").write_text(yaml.dump_all(kept, Dumper=yaml.CSafeDumper))
    stack.given["release"] = release

    stack.flux("distribution=given.release, wait_for_ready=False", None)
    previewed = stack.preview().says(
        f"{POLICIES} stays: it has ImagePolicy default/theirs",
        f"{REPOSITORIES} is deleted: it has no objects",
        f"{BUCKETS} is deleted",
    )
    assert POLICIES in previewed.warnings and "hangs on Flux's finalizer" in previewed.warnings
    assert cluster.get(CRD, REPOSITORIES)
    assert stack.up().changes == previewed.changes
    assert [cluster.get(CRD, REPOSITORIES), cluster.get(CRD, BUCKETS)] == [None, None]
    assert cluster.get("Deployment", "image-reflector-controller", "flux-system") is None
    assert cluster.get("ImagePolicy", "theirs", "default") == policy
    again = stack.up("--refresh")
    assert again.changes == []
    assert POLICIES in again.warnings

    cluster.patch("ImagePolicy", "theirs", "default", {"metadata": {"finalizers": None}})
    cluster.delete("ImagePolicy", "theirs", "default")
    wait_until(lambda: not cluster.list("ImagePolicy"))
    assert POLICIES not in stack.up().warnings
    assert cluster.get(CRD, POLICIES) is None


@pytest.mark.matrix
def test_an_unknown_kubeconfig_is_checked_through_the_stored_one(cluster, stack):
    data.release_folder("2.7.5")
    stack.given["kubeconfig"] = str(cluster.kubeconfig)
    program = """
        import pulumi_kubernetes as k8s
        provider = k8s.Provider("cluster", kubeconfig=late("kubeconfig", given.kubeconfig, "%s"))
        FluxInstall("flux", version="%s", wait_for_ready=False, opts=ResourceOptions(provider=provider))
    """
    stack.program(program % (1, "2.8.8")).up()
    stack.program(program % (2, "2.7.5")).preview(fails=True).says("would be a downgrade")


@pytest.mark.matrix
def test_a_bootstraps_root_does_not_bring_a_dropped_controller_back(cluster, stack):
    stack.bootstrap(WITH_IMAGES).up()
    policy = cluster.apply(image_policy("theirs", "v1"))
    cluster.delete(CRD, REPOSITORIES)
    wait_until(lambda: cluster.get(CRD, REPOSITORIES) is None)
    assert story.reconcile(cluster)["status"] == "True"
    assert "flux-components/owner" not in cluster.get(CRD, REPOSITORIES)["metadata"]["annotations"]

    stack.bootstrap().up()
    assert story.reconcile(cluster)["status"] == "True"
    assert cluster.get(CRD, REPOSITORIES) is None
    assert cluster.get("Deployment", "image-reflector-controller", "flux-system") is None
    assert cluster.get("ImagePolicy", "theirs", "default") == policy
    stack.destroy(fails=True).says("ImagePolicy default/theirs")


@pytest.mark.matrix
def test_a_refused_adoption_leaves_the_old_root_running_unless_it_could_prune(cluster, git, stack):
    data.release_folder("2.7.5")
    flux_bootstrap(cluster, git)
    start = cluster.audit_mark()
    stack.bootstrap('adopt=True, namespace=Existing("flux-system")', version="2.7.5")
    stack.up(fails=True).says("has Flux 2.8", "would be a downgrade")
    assert our_writes(cluster, start) == []

    # Whoever commits the files by hand takes the Namespace out of Git.
    stack.bootstrap('adopt=True, namespace=Existing("flux-system"), commit_options=CommitOptions(push=False)')
    stack.up(fails=True).says("push is False", "would prune Namespace flux-system")
    assert cluster.get("Kustomization", "flux-system", "flux-system")["spec"]["suspend"]
