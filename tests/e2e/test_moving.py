"""The steps that a refused change of namespace spells out move Flux with nothing pruned."""

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, reconcile, uid
from tests.sandbox import wait_until

RELEASES = (("database", "default"), ("cache", "flux-system"))


def platform(folder, source, *, child_in):
    """Workloads, and child Kustomizations and HelmReleases both in and outside Flux's first namespace."""
    reference = {"kind": "GitRepository", **source}
    children = [
        story.kustomization("team", "./team", child_in, sourceRef=reference),
        story.kustomization("tenant", "./tenant", "default", sourceRef=reference),
    ]
    objects = [config_map("hello"), story.deployment("web"), *children, *(story.helm_release(*at) for at in RELEASES)]
    return files(**{folder: objects}, team=[config_map("team")], tenant=[config_map("tenant")])


def survivors(cluster):
    wait_until(lambda: cluster.get("ConfigMap", "tenant", "default"))
    found = [cluster.get("HelmRelease", *at) for at in RELEASES]
    found += [cluster.get("Kustomization", "tenant", "default"), cluster.get("ConfigMap", "tenant", "default")]
    return [*story.platform_workloads(cluster), *map(uid, found)]


def assert_that_the_children_deliver_from(namespace, source, cluster, git):
    git.commit(files(team=[config_map("team", moved="yes")], tenant=[config_map("tenant", moved="yes")]))
    cluster.patch(
        "GitRepository", source, namespace, {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}}
    )
    wait_until(
        lambda: all("moved" in cluster.get("ConfigMap", name, "default")["data"] for name in ("team", "tenant")), 60
    )
    assert {item["metadata"]["namespace"] for item in cluster.list("Deployment")} == {"default", namespace}


def test_an_install_and_its_sync_move(cluster, git, stack):
    git.commit(platform("apps", {"name": "apps", "namespace": "flux-system"}, child_in="flux-system"))
    stack.flux(sync='path="apps", prune_on_destroy=True').up()
    before = survivors(cluster)
    stack.flux('namespace="gitops"', 'path="apps"').preview(fails=True).says(
        '1. Put "flux-system" back, pass retain=["crds"], take every prune_on_destroy out', 'name it in "gitops"'
    )

    stack.flux('retain=["crds"]', 'path="apps"').up()
    stack.program().up()
    git.commit(platform("apps", {"name": "apps", "namespace": "gitops"}, child_in="flux-system"))
    stack.flux('namespace="gitops"', 'path="apps"').up()
    assert_that_the_children_deliver_from("gitops", "apps", cluster, git)
    assert survivors(cluster) == before


@pytest.mark.matrix
def test_a_bootstrap_moves_and_takes_a_child_along(cluster, git, stack):
    git.commit(platform("clusters/prod", {"name": "flux-system", "namespace": "flux-system"}, child_in="flux-system"))
    stack.bootstrap().up()
    before = survivors(cluster)
    stack.bootstrap('namespace="gitops"').preview(fails=True).says('retain=["crds"] and delete_files=True')

    stack.bootstrap('retain=["crds"], delete_files=True').up()
    stack.program().up()
    git.commit(platform("clusters/prod", {"name": "gitops", "namespace": "gitops"}, child_in="gitops"))
    stack.bootstrap('namespace="gitops"').up()
    assert not [path for path in git.files() if "/flux-system/" in path]
    assert_that_the_children_deliver_from("gitops", "gitops", cluster, git)

    cluster.patch("Kustomization", "team", "flux-system", {"spec": {"suspend": True}})
    cluster.kubectl("delete", "kustomization", "team", "-n", "flux-system")
    assert reconcile(cluster, "gitops")["status"] == "True"
    assert survivors(cluster) == before
