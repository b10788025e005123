"""Runs that were cut short, or that come too soon after a deletion."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, flux_objects, our_writes, uid
from tests.sandbox import wait_until

KILLS = 10


def test_up_waits_for_a_namespace_that_is_being_deleted(cluster, stack):
    held = config_map("held", "flux-system")
    held["metadata"]["finalizers"] = ["example.test/slow"]
    old = cluster.apply(story.namespace("flux-system"))
    cluster.apply(held)
    cluster.delete("Namespace", "flux-system")
    wait_until(lambda: "example.test/slow" in str(cluster.get("Namespace", "flux-system")["status"]))
    start = cluster.audit_mark()

    stack.flux('ready_timeout="2s"', None).up(fails=True).says("has not gone after 2 s", "example.test/slow")
    assert "`up` waits until it is gone" in stack.flux('ready_timeout="1h"', None).preview().warnings
    assert our_writes(cluster, start) == []

    log = stack.folder / "events.log"
    with ThreadPoolExecutor() as threads:
        running = threads.submit(stack.up)
        try:
            wait_until(lambda: running.done() or (log.exists() and "Waiting for Namespace" in log.read_text()), 90)
        finally:
            cluster.patch("ConfigMap", "held", "flux-system", {"metadata": {"finalizers": None}})
        running.result()
    assert uid(cluster.get("Namespace", "flux-system")) != uid(old)
    assert len(cluster.list("Deployment", "flux-system")) == 4


@pytest.mark.parametrize("keeps_namespace", [False, pytest.param(True, marks=pytest.mark.matrix)])
def test_a_destroy_that_was_cut_short_among_the_crds_still_knows_what_was_delivered(
    cluster, git, stack, keeps_namespace
):
    marked = story.secret("marked")
    marked["metadata"]["annotations"] = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
    apps = [story.kustomization("team", "./team"), config_map("settings", "flux-system"), *[marked] * keeps_namespace]
    git.commit(files(apps=apps, team=[story.helm_release("database")]))
    stack.flux(sync='path="apps"').up()
    wait_until(lambda: "inventory" in cluster.get("Kustomization", "team", "flux-system").get("status", {}))

    crd = ("customresourcedefinitions", "helmreleases.helm.toolkit.fluxcd.io", "apiextensions.k8s.io")
    with story.rejecting(cluster, *crd, operations=["DELETE"]):
        cut_short = stack.destroy(fails=True).says("rejected by policy")
    assert ('kept the namespace "flux-system"' in cut_short.output) == keeps_namespace
    wait_until(lambda: keeps_namespace or not cluster.get("Namespace", "flux-system"))

    cluster.apply(story.helm_release("theirs"))
    assert "database" not in stack.destroy(fails=True).says("HelmRelease default/theirs").output
    cluster.delete("HelmRelease", "theirs", "default")
    stack.destroy()
    assert list(flux_objects(cluster)) == ["Namespace/flux-system"] * keeps_namespace


@pytest.mark.matrix
def test_up_and_destroy_converge_after_being_killed(cluster, git, stack):
    """A point is a share of the writes that a whole run makes. The turns alternate between the two kinds of program."""
    child = story.kustomization("team", "./team", sourceRef={"kind": "GitRepository", "name": "flux-system"})
    delivered = [config_map("hello"), story.deployment("web"), story.helm_release("database"), child]
    git.commit(files(**{"clusters/prod": delivered, "apps": delivered}, team=[config_map("team")]))
    programs = [
        lambda: stack.flux(sync='path="apps", object_name="flux-system"'),
        lambda: stack.bootstrap("delete_files=True"),
    ]
    in_git, writes, whole = git.files(), {}, []
    for kind, program in enumerate(programs):
        program()
        for command in ("up", "destroy"):
            start = cluster.audit_mark()
            getattr(stack, command)()
            writes[kind, command] = len(our_writes(cluster, start))
            if command == "up":
                workloads = story.platform_workloads(cluster)
                whole.append(flux_objects(cluster).keys())

    seeded = random.Random(6)

    def kill(kind, command, turn):
        point = 1 + int((turn + seeded.random()) / KILLS * (writes[kind, command] - 1) * 0.95)
        start, delay = cluster.audit_mark(), seeded.random() * 0.05
        assert stack.kill(command, lambda: len(our_writes(cluster, start)) >= point and not time.sleep(delay))
        print(f"{command} killed at write {len(our_writes(cluster, start))} of {writes[kind, command]}")
        stack.cancel()

    for turn in range(KILLS):
        kind = turn % 2
        programs[kind]()
        kill(kind, "up", turn)
        made = flux_objects(cluster)
        stack.up()
        assert story.is_ready(cluster, "flux-system")
        assert flux_objects(cluster).keys() == whole[kind]
        assert flux_objects(cluster).items() >= made.items()
        if turn >= KILLS - 2:
            stack.pulumi("refresh", "--clear-pending-creates", "--yes", "--skip-preview")
            again = stack.up()
            assert again.changes == [] and "pending" not in again.output

        kill(kind, "destroy", turn)
        stack.destroy()
        assert (flux_objects(cluster), stack.resources(), git.files()) == ({}, [], in_git)
        assert story.platform_workloads(cluster) == workloads
