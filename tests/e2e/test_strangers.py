"""Destroy stops before it takes along what is not ours."""

import pytest

from tests.e2e import story
from tests.e2e.story import commit_platform, files, flux_objects, on_both_clis, our_writes, platform_workloads


def refused_destroy(cluster, stack):
    start = cluster.audit_mark()
    run = stack.destroy(fails=True).says(
        "FLUX_COMPONENTS_KEEP=", "retain=[", "force_destroy", "FLUX_COMPONENTS_FORCE_DESTROY=1"
    )
    assert our_writes(cluster, start) == []
    return run


@on_both_clis
def test_strangers_stop_destroy_before_a_sync_prunes(cluster, git, stack):
    commit_platform(git)
    made_by_the_program = """
        import pulumi_kubernetes as k8s
        k8s.core.v1.Secret("ours", metadata={"name": "of-the-program", "namespace": install.namespace},
                           string_data={"token": "ours"})
        k8s.core.v1.ServiceAccount("bare", metadata={"namespace": install.namespace})
    """
    stack.flux(sync='path="apps", prune_on_destroy=True', after=made_by_the_program).up()
    workloads = platform_workloads(cluster)

    cluster.apply(story.secret("sops-age"))
    refused_destroy(cluster, stack).says("would also delete: Secret flux-system/sops-age Nothing of")
    installed = flux_objects(cluster)
    stack.destroy("--continue-on-error", fails=True)
    assert flux_objects(cluster) == installed
    cluster.delete("Secret", "sops-age", "flux-system")

    # A copy of our own object has our annotations, and is still not ours.
    copy = story.hand_made_source()
    copy["metadata"]["annotations"] = cluster.get("GitRepository", "apps", "flux-system")["metadata"]["annotations"]
    cluster.apply(copy)
    refused_destroy(cluster, stack).says("GitRepository default/theirs", 'retain=["crds"]')
    cluster.delete("GitRepository", "theirs", "default")
    assert platform_workloads(cluster) == workloads

    assert [change for change in stack.up().changes if "Ready" not in change and "default_" not in change] == [
        "create Secret ours",
        "create ServiceAccount bare",
    ]
    lease = story.manifest("coordination.k8s.io/v1", "Lease", "leader", "flux-system")
    dependent = story.secret("dependent")
    owner = {"apiVersion": "v1", "kind": "Service", "name": "source-controller"}
    uid = story.uid(cluster.get("Service", "source-controller", "flux-system"))
    dependent["metadata"]["ownerReferences"] = [owner | {"uid": uid}]
    cluster.apply(lease, dependent, story.config_map("istio-ca-root-cert", "flux-system"))
    stack.destroy()
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_strangers_stop_destroy_after_an_up_that_failed_half_way(cluster, stack):
    with story.rejecting(cluster, "deployments", "helm-controller"):
        stack.flux().up(fails=True)
    installed = flux_objects(cluster)
    cluster.apply(story.secret("sops-age"), story.hand_made_source())

    refused_destroy(cluster, stack).says("Secret flux-system/sops-age", "GitRepository default/theirs")
    assert installed.items() <= flux_objects(cluster).items()

    stack.destroy(env={"FLUX_COMPONENTS_FORCE_DESTROY": "1"})
    assert flux_objects(cluster) == {}


def test_a_delivered_workload_in_our_namespace_stops_destroy_and_both_ways_on_work(cluster, git, stack):
    git.commit(files(root=[story.deployment("dashboard", "flux-system"), story.config_map("settings", "flux-system")]))
    stack.flux().up()
    assert (
        "ConfigMap flux-system/settings"
        not in refused_destroy(cluster, stack).says("Deployment flux-system/dashboard").output
    )

    # A sync that leaves on its own takes nothing along, so the stranger does not stop it.
    stack.flux(sync=None).up()
    assert cluster.list("Kustomization") == []
    refused_destroy(cluster, stack).says("Deployment flux-system/dashboard", 'retain=["namespace"]')

    stack.flux('retain=["namespace"]', None).up()
    stack.destroy()
    assert list(flux_objects(cluster)) == ["Namespace/flux-system"]
    assert cluster.get("Deployment", "dashboard", "flux-system")

    stack.flux("force_destroy=True").up()
    stack.destroy()
    assert cluster.get("Namespace", "flux-system") is None


@pytest.mark.matrix
def test_a_sync_of_another_stack_is_a_stranger(cluster, git, stack, new_stack):
    commit_platform(git)
    tenant = new_stack(cluster, name="tenant").program("""
        FluxSync("apps", namespace=Existing("flux-system"), path="apps", prune_on_destroy=True,
                 source=GitSource(given.url, auth=SshAuth(given.key, given.known_hosts)))
    """)
    assert "does not serve GitRepository" in tenant.preview().warnings
    stack.flux(sync=None).up()
    tenant.up()
    platform_workloads(cluster)

    refused_destroy(cluster, stack).says("Kustomization flux-system/apps", "HelmRelease default/database")
    tenant.destroy()
    assert cluster.get("ConfigMap", "team", "default") is None
    stack.destroy()
    assert flux_objects(cluster) == {}


@on_both_clis
def test_the_namespace_stays_for_what_is_marked_or_when_asked_and_is_then_resumed(cluster, git, stack):
    marked = story.secret("marked")
    marked["metadata"]["annotations"] = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
    git.commit(files(root=[marked]))
    stack.flux().up()
    uid = story.uid(cluster.get("Secret", "marked", "flux-system"))
    stack.destroy().says('kept the namespace "flux-system"', "Secret flux-system/marked")
    assert list(flux_objects(cluster)) == ["Namespace/flux-system"]

    cluster.apply(story.secret("sops-age"))
    stack.flux("wait_for_ready=False", None).up()
    refused_destroy(cluster, stack).says("Secret flux-system/sops-age", "FLUX_COMPONENTS_KEEP=namespace")
    stack.destroy(env={"FLUX_COMPONENTS_KEEP": "namespace"})
    assert stack.resources() == []
    assert list(flux_objects(cluster)) == ["Namespace/flux-system"]
    assert story.uid(cluster.get("Secret", "marked", "flux-system")) == uid
    assert story.uid(cluster.get("Secret", "sops-age", "flux-system"))
