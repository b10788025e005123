"""Taking over a running Flux from another tool, and handing it back."""

import pytest

from tests.e2e import story
from tests.e2e.other_tools import (
    OLD_OPTIONS,
    flux,
    flux_bootstrap,
    helm,
    kubectl_apply,
    unsuffixed_install,
    write_chart,
)
from tests.e2e.story import config_map, files, flux_objects, our_writes, reconcile, uid
from tests.sandbox import tools, wait_until

HERE = "flux-system"
EXISTING = f'namespace=Existing("{HERE}")'
PUSH = "push_auth=SshAuth(given.key, given.known_hosts)"
TOLERANT = 'controllers=Controllers(toleration_keys=["%s"])'


def tolerated(cluster, name="kustomize-controller"):
    pod = cluster.get("Deployment", name, HERE)["spec"]["template"]["spec"]
    return [toleration["key"] for toleration in pod.get("tolerations", ())]


def rollouts(cluster, name="kustomize-controller"):
    return int(cluster.get("Deployment", name, HERE)["metadata"]["annotations"]["deployment.kubernetes.io/revision"])


def sync_by_hand(cluster, git):
    """Returns the UIDs of the workloads, once it has delivered them."""
    story.commit_platform(git)
    spec = {"interval": "1h", "url": git.url, "ref": {"branch": "main"}, "secretRef": {"name": "git-auth"}}
    source = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", HERE, spec=spec)
    wait_until(lambda: "helmreleases" in cluster.kubectl("api-resources", check=False))
    kubectl_apply(
        cluster, story.git_secret(git, HERE), source, story.kustomization("apps", "./apps", retryInterval="3s")
    )
    wait_until(lambda: cluster.get("ConfigMap", "hello", "default"), 90)
    return story.platform_workloads(cluster)


def adopt_install_and_sync(cluster, git, stack, options, *, previewed):
    workloads, installed, start = sync_by_hand(cluster, git), flux_objects(cluster), cluster.audit_mark()
    stack.flux(f"adopt=True, {options}", 'adopt=True, path="apps"', auth='Existing("git-auth")')
    stack.preview().says(
        "Deployment helm-controller, kustomize-controller, notification-controller, source-controller",
        'tolerations loses {"key": "old", "operator": "Exists"}',
        "Kustomization apps: retryInterval 3s goes",
        "Deployment image-reflector-controller",
        *previewed,
    )
    assert our_writes(cluster, start) == []

    stack.up()
    assert installed.items() <= flux_objects(cluster).items()
    assert our_writes(cluster, start, verbs=["delete"]) == []
    assert story.platform_workloads(cluster) == workloads
    assert story.is_ready(cluster, "apps")
    assert (tolerated(cluster), rollouts(cluster)) == ([], 2)
    assert (tolerated(cluster, "image-reflector-controller"), rollouts(cluster, "image-reflector-controller")) == (
        ["old"],
        1,
    )
    assert "retryInterval" not in cluster.get("Kustomization", "apps", HERE)["spec"]
    for kind, name in (
        ("Deployment", "source-controller"),
        ("CustomResourceDefinition", "buckets.source.toolkit.fluxcd.io"),
    ):
        metadata = cluster.get(kind, name, HERE)["metadata"]
        assert not [key for key in metadata["labels"] | metadata["annotations"] if "helm" in key or "kubectl" in key]
        assert "app.kubernetes.io/managed-by" not in metadata["labels"]
    assert stack.up("--refresh").changes == []
    return workloads


def assert_only_the_namespace_and_secret_outlive_destroy(cluster, stack, secret_name):
    kept = [uid(cluster.get("Namespace", HERE)), uid(cluster.get("Secret", secret_name, HERE))]
    stack.destroy()
    assert [uid(cluster.get("Namespace", HERE)), uid(cluster.get("Secret", secret_name, HERE))] == kept
    assert flux_objects(cluster).keys() <= {f"Namespace/{HERE}"}


def test_flux_install_is_adopted_and_a_controller_that_was_left_over_can_follow(cluster, git, stack):
    flux(cluster, "install", *OLD_OPTIONS)
    namespace = cluster.get("Namespace", HERE)
    workloads = adopt_install_and_sync(cluster, git, stack, EXISTING, previewed=["imagepolicies.image"])

    with_images = 'controllers=Controllers(components_extra=["image-reflector-controller"])'
    stack.flux(f"{EXISTING}, {with_images}", 'path="apps"', auth='Existing("git-auth")').up()
    assert tolerated(cluster, "image-reflector-controller") == []
    assert "left-over" not in str(cluster.get("Deployment", "image-reflector-controller", HERE))

    assert_only_the_namespace_and_secret_outlive_destroy(cluster, stack, "git-auth")
    assert cluster.get("Namespace", HERE) == namespace
    assert story.platform_workloads(cluster) == workloads


@pytest.mark.matrix
def test_kubectl_apply_is_adopted_and_destroy_takes_its_differently_named_objects_along(cluster, git, stack):
    kubectl_apply(cluster, *unsuffixed_install(cluster))
    renamed = ["ClusterRoleBinding cluster-reconciler, crd-controller", "ResourceQuota critical-pods"]
    adopt_install_and_sync(cluster, git, stack, EXISTING, previewed=renamed)
    assert_only_the_namespace_and_secret_outlive_destroy(cluster, stack, "git-auth")


@pytest.mark.parametrize(
    "version", [tools.HELM_VERSIONS[0], pytest.param(tools.HELM_VERSIONS[1], marks=pytest.mark.matrix)]
)
def test_a_helm_release_is_adopted_and_can_no_longer_remove_flux(cluster, git, stack, version):
    chart = write_chart(cluster, config_map("dashboards", HERE))
    helm(version, cluster, "install", "flux", chart, "--create-namespace")
    helm(version, cluster, "upgrade", "flux", chart)
    rest = ["Helm release flux-system/flux. Uninstalling that then deletes only: ConfigMap dashboards"]
    workloads = adopt_install_and_sync(cluster, git, stack, "", previewed=rest)
    adopted = flux_objects(cluster)

    assert "cannot be imported" in helm(version, cluster, "upgrade", "flux", chart, fails=True)
    helm(version, cluster, "rollback", "flux", "1")
    helm(version, cluster, "uninstall", "flux")
    assert cluster.get("ConfigMap", "dashboards", HERE) is None
    assert (flux_objects(cluster), tolerated(cluster)) == (adopted, [])

    cluster.delete("Secret", "git-auth", HERE)
    stack.destroy()
    assert flux_objects(cluster) == {}
    assert story.platform_workloads(cluster) == workloads


@pytest.mark.matrix
@pytest.mark.parametrize("driver", ["secret", pytest.param("configmap", marks=pytest.mark.matrix)])
def test_the_records_of_a_release_that_lists_nothing_more_go_with_the_namespace(control_plane, new_stack, driver):
    cluster, version = control_plane, tools.HELM_VERSIONS[1]
    helm(version, cluster, "install", "flux", write_chart(cluster), "--create-namespace", HELM_DRIVER=driver)
    stack = new_stack(cluster)
    options = 'adopt=True, wait_for_ready=False, controllers=Controllers(env={"LATE": late("value", "x")},'
    options += ' registry=Output.secret("s3cret.example.test"))'
    unknown = 'import pulumi_kubernetes as k8s; provider = k8s.Provider("new", kubeconfig=late("cluster", "x"))'
    stack.flux(f"{options}, opts=ResourceOptions(provider=provider)", None, before=unknown).preview()
    previewed = stack.flux(options, None).preview().says("Uninstalling that then deletes nothing")
    adopted = stack.up()
    assert adopted.changes == previewed.changes
    assert "s3cret" not in previewed.output + adopted.output + stack.state()
    assert helm(version, cluster, "get", "manifest", "flux", HELM_DRIVER=driver).strip() == ""
    assert tolerated(cluster) == []
    stack.destroy()
    assert flux_objects(cluster) == {}


def bootstrapped_by_the_cli(cluster, git):
    child = story.kustomization("team", "./team", sourceRef={"kind": "GitRepository", "name": HERE})
    git.commit(
        files(**{"clusters/prod": [config_map("hello"), story.deployment("web"), child]}, team=[config_map("team")])
    )
    flux_bootstrap(cluster, git, *OLD_OPTIONS)
    return story.platform_workloads(cluster), flux_objects(cluster)


def test_what_cannot_be_adopted_in_place_is_refused_before_anything_is_published(control_plane, git, new_stack):
    cluster, stack = control_plane, new_stack(control_plane)
    theirs = story.deployment("other", HERE)
    theirs["metadata"]["name"] = "source-controller"
    cluster.apply(story.namespace(HERE), theirs)
    history, start = git.log(), cluster.audit_mark()
    stack.bootstrap(f"adopt=True, {EXISTING}").up(fails=True).says("source-controller has the selector")
    assert (git.log(), our_writes(cluster, start)) == (history, [])


def test_a_bootstrap_is_adopted_without_losing_its_existing_namespace_and_secret(cluster, git, stack):
    workloads, installed = bootstrapped_by_the_cli(cluster, git)
    theirs = [cluster.get("Namespace", HERE), cluster.get("Secret", HERE, HERE)]
    stack.flux(f"adopt=True, {EXISTING}", None).up(fails=True).says("manages itself", "FluxBootstrapGit")

    stack.bootstrap(f"adopt=True, {EXISTING}, {PUSH}", auth=f'Existing("{HERE}")')
    with git.rejecting_pushes():
        stack.up(fails=True).says("pre-receive hook declined")
    assert reconcile(cluster)["status"] == "True"
    assert tolerated(cluster) == ["old"]

    stack.up()
    git.commit({"README.md": "One more revision."})
    assert reconcile(cluster)["message"].endswith(git.log()[0])
    assert flux_objects(cluster) == installed
    assert (tolerated(cluster), rollouts(cluster)) == ([], 2)
    assert stack.up("--refresh").changes == []

    assert_only_the_namespace_and_secret_outlive_destroy(cluster, stack, HERE)
    assert [cluster.get("Namespace", HERE), cluster.get("Secret", HERE, HERE)] == theirs
    assert story.platform_workloads(cluster) == workloads


@pytest.mark.matrix
def test_an_adoption_that_is_killed_again_and_again_loses_nothing(cluster, git, stack):
    workloads, installed = bootstrapped_by_the_cli(cluster, git)
    stack.bootstrap(f"adopt=True, {EXISTING}, {PUSH}", auth=f'Existing("{HERE}")')
    history, start = git.log(), cluster.audit_mark()

    def wrote(resource):
        return any(write.resource == resource for write in our_writes(cluster, start))

    def is_ours(kind, name):
        return "flux-components/owner" in cluster.get(kind, name, HERE)["metadata"].get("annotations", {})

    for point in (
        lambda: wrote("kustomizations"),
        lambda: git.log() != history,
        lambda: wrote("serviceaccounts"),
        lambda: is_ours("Deployment", "source-controller"),
    ):
        assert stack.kill("up", point)
        stack.cancel()
    stack.up()
    assert reconcile(cluster)["status"] == "True"
    assert (flux_objects(cluster), tolerated(cluster)) == (installed, [])
    assert_only_the_namespace_and_secret_outlive_destroy(cluster, stack, HERE)
    assert story.platform_workloads(cluster) == workloads


@pytest.mark.matrix
def test_a_bootstrap_is_adopted_through_review_and_handed_back_after_a_failed_change(cluster, git, stack):
    workloads, installed = bootstrapped_by_the_cli(cluster, git)
    options = f'adopt=True, retain=True, {EXISTING}, commit_options=CommitOptions(review_branch="flux")'
    stack.bootstrap(options).up(fails=True).says("Merge it", "stays suspended")

    # The merge takes the Namespace and the image controller's CRDs out of Git, while no `up` is running.
    git.run("update-ref", "refs/heads/main", "flux")
    flux(cluster, "reconcile", "source", "git", HERE)
    root = cluster.get("Kustomization", HERE, HERE)
    assert root["spec"].get("suspend") or reconcile(cluster)
    assert flux_objects(cluster).items() >= installed.items()
    stack.up()
    assert reconcile(cluster)["status"] == "True"
    assert flux_objects(cluster).items() >= installed.items()

    crashing = 'controllers=Controllers(overrides={"helm-controller": {"node_selector": {"pool": "absent"}}})'
    stack.bootstrap(f"retain=True, {EXISTING}, {crashing}, ready_timeout='8s'").up(fails=True).says("unschedulable")
    assert "suspend" not in cluster.get("Kustomization", HERE, HERE)["spec"]
    stack.destroy()
    flux_bootstrap(cluster, git)
    assert reconcile(cluster)["status"] == "True"
    controller = cluster.get("Deployment", "helm-controller", HERE)
    assert "pool" not in controller["spec"]["template"]["spec"]["nodeSelector"]
    assert list(controller["metadata"]["annotations"]) == ["deployment.kubernetes.io/revision"]
    assert "deletionPolicy" not in cluster.get("Kustomization", HERE, HERE)["spec"]
    assert flux_objects(cluster).items() >= installed.items()
    assert story.platform_workloads(cluster) == workloads


@pytest.mark.matrix
def test_a_retained_install_can_be_resumed_or_managed_by_the_cli(cluster, stack):
    stack.flux(f"retain=True, {TOLERANT % 'ours'}", None).up()
    installed = flux_objects(cluster)
    stack.destroy()
    assert tolerated(cluster) == ["ours"]

    stack.flux('retain=["controllers"], controllers=Controllers(env={"OURS": "1"})', None).up()
    assert tolerated(cluster) == []
    stack.destroy()

    flux(cluster, "install")
    assert "OURS" not in str(cluster.get("Deployment", "kustomize-controller", HERE))
    assert flux_objects(cluster) == installed
    stack.preview(fails=True).says("adopt=True")
