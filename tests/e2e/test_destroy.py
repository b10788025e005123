"""Destroy removes what `up` made, stops there, and ends."""

import pytest

from tests.e2e import story
from tests.e2e.story import commit_platform, config_map, files, flux_objects, on_both_clis, platform_workloads


def test_destroy_leaves_the_workloads_whether_the_controllers_run_or_not(cluster, git, stack):
    commit_platform(git)
    stack.flux(sync='path="./apps/"').up()
    workloads = platform_workloads(cluster)
    assert cluster.get("HelmRelease", "database", "default")["metadata"]["finalizers"]

    stack.destroy()
    assert flux_objects(cluster) == {}
    assert platform_workloads(cluster) == workloads

    stack.up()
    story.wait_until(lambda: cluster.get("Kustomization", "team", "flux-system")["metadata"].get("finalizers"))
    story.scale_controllers(cluster, 0)
    # A policy that someone edited by hand, and objects that are already gone, change nothing.
    cluster.patch("Kustomization", "apps", "flux-system", {"spec": {"deletionPolicy": "Delete"}})
    cluster.delete("Deployment", "helm-controller", "flux-system")
    cluster.delete("CustomResourceDefinition", "buckets.source.toolkit.fluxcd.io")
    stack.destroy(env={"FLUX_COMPONENTS_CACHE": str(stack.folder / "empty"), "FLUX_COMPONENTS_DISTRIBUTION": "/absent"})
    assert flux_objects(cluster) == {}
    assert platform_workloads(cluster) == workloads
    assert stack.resources() == []


@on_both_clis
def test_destroy_ends_after_an_up_that_failed_half_way(cluster, git, stack):
    commit_platform(git)
    with story.rejecting(cluster, "deployments", "helm-controller"):
        stack.flux(sync='path="apps"').up(fails=True).says("rejected by policy")
    assert "Namespace/flux-system" in flux_objects(cluster)
    stack.destroy()
    assert flux_objects(cluster) == {}

    never_healthy = (
        'health_checks=[{"kind": "ConfigMap", "name": "absent", "namespace": "default"}], ready_timeout="6s"'
    )
    stack.flux(sync=f'path="apps", {never_healthy}').up(fails=True).says(
        "Kustomization flux-system/apps", "health check"
    )
    workloads = platform_workloads(cluster)
    stack.destroy()
    assert flux_objects(cluster) == {}
    assert platform_workloads(cluster) == workloads


def test_prune_on_destroy_removes_the_workloads_and_needs_a_controller_for_it(cluster, git, stack):
    commit_platform(git)
    # Git lists the Existing namespace too, so the sync and its child have it in their inventories.
    git.commit(
        files(apps=[story.namespace("platform")], team=[story.namespace("platform")])
        | {"apps/kustomization-team.yaml": None}
    )
    git.commit(files(apps=[story.kustomization("team", "./team", "platform")]))
    namespace = cluster.apply(story.namespace("platform"))
    stack.flux('namespace=Existing("platform")', 'path="apps", prune_on_destroy=True').up()
    workloads = platform_workloads(cluster)
    installed = flux_objects(cluster, "platform")

    story.scale_controllers(cluster, 0, "platform")
    stack.destroy(fails=True).says("kustomize-controller is not running", "pulumi up --refresh")
    assert flux_objects(cluster, "platform") == installed
    assert platform_workloads(cluster) == workloads

    stack.up("--refresh")
    stack.destroy()
    assert flux_objects(cluster, "platform") == {}
    assert [item["metadata"]["name"] for item in cluster.list("ConfigMap", "default")] == ["kube-root-ca.crt"]
    assert cluster.list("Deployment") == []
    assert story.uid(cluster.get("Namespace", "platform")) == story.uid(namespace)


@pytest.mark.matrix
def test_syncs_are_applied_in_order_and_pruned_in_reverse(cluster, git, stack):
    git.commit(files(base=[story.namespace("shop")], apps=[config_map("shop", "shop")]))
    stack.flux(
        sync='path="base", prune_on_destroy=True',
        after="""
            FluxSync("Shop Front", install=install, after=[sync], path="apps", prune_on_destroy=True,
                     source=GitSource(given.url, auth=SshAuth(given.key, given.known_hosts)))
        """,
    ).up()
    spec = cluster.get("Kustomization", "shop-front", "flux-system")["spec"]
    assert spec["dependsOn"] == [{"name": "apps", "namespace": "flux-system"}]
    assert cluster.get("ConfigMap", "shop", "shop")

    start = cluster.audit_mark()
    # The program is ahead of the state by now.
    stack.flux(after='FluxSync("new", install=install, source=GitSource("https://git.invalid/new"))')
    stack.destroy("--run-program")
    deleted = [(write.resource, write.name) for write in cluster.writes(start) if write.verb == "delete"]
    assert deleted.index(("configmaps", "shop")) < deleted.index(("namespaces", "shop"))
    assert cluster.get("Namespace", "shop") is None


@pytest.mark.matrix
def test_a_cluster_that_is_gone_or_goes_too_does_not_hold_up_destroy(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    with_cluster = "opts=ResourceOptions(deleted_with=the_cluster)"
    before = 'import pulumi_tls; the_cluster = pulumi_tls.PrivateKey("the-cluster", algorithm="ED25519")'
    stack.flux(with_cluster, with_cluster, before=before).up()
    start = cluster.audit_mark()
    stack.destroy()
    assert story.our_writes(cluster, start) == []

    # That destroy has released nothing, since it took the cluster to be going.
    stack.flux("adopt=True", "adopt=True").up()
    cluster.stop()
    stack.destroy(fails=True).says("cannot be reached", "PULUMI_K8S_DELETE_UNREACHABLE=true")
    stack.destroy(env={"PULUMI_K8S_DELETE_UNREACHABLE": "true"})
    assert stack.resources() == []


@on_both_clis
def test_a_child_that_was_taken_out_of_the_state_is_not_deleted(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))

    def forget(name):
        (urn,) = [resource["urn"] for resource in stack.resources() if resource["urn"].endswith(f"::{name}")]
        stack.pulumi("state", "delete", urn, "--target-dependents", "--yes")

    stack.flux(sync='variables={"region": "eu"}').up()
    installed = flux_objects(cluster)
    forget("apps-auth")
    forget("apps-variables")
    stack.destroy(fails=True).says("pulumi state delete", "Run `pulumi up`", "retain=[")
    assert flux_objects(cluster) == installed

    # One is retained, and the other has left the program.
    stack.flux('retain=["namespace"]', 'retain=["secrets"]').up()
    assert stack.up("--refresh").changes == []
    stack.destroy()
    staying = ("Namespace/flux-system", "Secret/apps-auth", "ConfigMap/apps-variables")
    assert flux_objects(cluster) == {name: installed[name] for name in staying}
