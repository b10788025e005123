"""The command `flux-components fleet`, on the real engine and real clusters."""

import contextlib
import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

from flux_components.model.objects import annotations
from flux_components.model.readiness import REQUEST
from tests.e2e import story
from tests.e2e.fleet import Fleet
from tests.e2e.stack import OPERATOR_VERSION
from tests.e2e.story import config_map, files, flux_objects, on_both_clis, our_writes
from tests.old_objects import SOURCES, old_source, store_in_their_version, stored_versions
from tests.sandbox import Cluster, data, wait_until
from tests.sandbox.cache import CHECKOUT


@pytest.fixture
def fleet(tmp_path, git, cli):
    git.commit(files(apps=[config_map("hello", region="${region}")]))
    return Fleet(tmp_path / "fleet", git, cli=cli)


def release_of(cluster):
    return cluster.get("Deployment", "source-controller", "flux-system")["metadata"]["labels"][
        "app.kubernetes.io/version"
    ]


def region(name):
    return {"variables": {"region": name}}


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += listing.read_text().split()
    return [one for child in found for one in (child, *descendants(child))]


def arguments_seen_under(process):
    seen = set()

    def has_ended():
        for pid in descendants(process.pid):
            with contextlib.suppress(OSError):
                seen.add(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " "))
        return process.poll() is not None

    wait_until(has_ended, 400, "the run to end")
    return "\n".join(seen)


def test_an_upgrade_reaches_the_canary_first_and_a_failing_canary_stops_it(fleet, git, cluster, second_cluster):
    data.release_folder("2.9.4")
    canary, other = cluster, second_cluster
    fleet.add("other", other, flux=region("us"))
    fleet.add("canary", canary, wave=1, flux=region("eu"))
    fleet.settings["secrets_provider"] = "passphrase"
    first = fleet.start("up", "--json", "--verbose")
    arguments = arguments_seen_under(first)
    report = fleet.finish(first)
    assert report.states == {"canary": "updated", "other": "updated"}
    assert [one.get("ConfigMap", "hello", "default")["data"]["region"] for one in (canary, other)] == ["eu", "us"]
    key = git.private_key.splitlines()[2]
    assert "config set --secret" in arguments and key not in arguments + report.stdout + report.stderr
    assert not [file for file in fleet.folder.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]

    fleet.flux["version"] = "2.9.4"
    start, encryption = other.audit_mark(), fleet.encryption_of("other")
    shown = fleet.run("preview", table=True).stdout
    assert "\n2 clusters to change: canary, other\n" in shown and shown.count("v2.8.8 -> v2.9.4") == 2
    assert "containers.manager.image: ghcr.io/fluxcd/source-controller:" in shown and "Ready" not in shown
    with story.rejecting(canary, "deployments", "kustomize-controller"):
        report = fleet.run("up", exits=1)
    assert report.states == {"canary": "failed", "other": "held"}
    assert "rejected by policy" in report.clusters["canary"]["message"]
    assert fleet.run("status", exits=1).states == {"canary": "failed", "other": "pending"}
    fleet.settings["soak"] = {1: "2s"}
    report = fleet.run("up", "--select=wave=1")
    assert report.states == {"canary": "updated"} and "Wave 1 soaks for 2s." in report.stderr
    assert (release_of(canary), release_of(other), our_writes(other, start)) == ("v2.9.4", "v2.8.8", [])

    runs, start = fleet.runs_of("canary"), canary.audit_mark()
    assert fleet.run("up").states == {"canary": "current", "other": "updated"}
    assert (release_of(other), fleet.runs_of("canary"), our_writes(canary, start)) == ("v2.9.4", runs, [])
    # Another salt would be the backend's default at work, which in Pulumi Cloud is no passphrase.
    assert fleet.encryption_of("other") == encryption
    assert [line.split()[:4] for line in fleet.run("status", table=True).stdout.splitlines()[:2]] == [
        ["CLUSTER", "WAVE", "STATE", "FLUX"],
        ["canary", "1", "current", "2.9.4"],
    ]

    story.scale_controllers(canary, 0)
    canary.delete("Deployment", "source-controller", "flux-system")
    assert fleet.run("up", exits=1).states == {"canary": "failed", "other": "held"}


@pytest.mark.matrix
@on_both_clis
def test_ctrl_c_leaves_no_lock_and_a_rerun_finishes(fleet, cluster):
    fleet.flux |= region("eu")
    fleet.add("first", cluster, wave=1)
    fleet.clusters["later"] = {}
    for moment in (fleet.locks, lambda: cluster.list("Deployment", "flux-system")):
        process = fleet.start("up", "--json")
        wait_until(moment, 120, "the run to be under way")
        os.killpg(process.pid, signal.SIGINT)
        assert fleet.finish(process, exits=130).states == {"first": "interrupted", "later": "interrupted"}
        assert (fleet.locks(), fleet.stacks()) == ([], ["prod.first"])

    del fleet.clusters["first"]["wave"]
    fleet.clusters["later"] = {"kubeconfig": {"secret": "later"}, "secrets": {"later": {"file": "unreachable.json"}}}
    # The cluster's own address, with a path at which it serves nothing.
    (fleet.folder / "unreachable.json").write_text(json.dumps(cluster.kubeconfig_document(f"{cluster.server}/gone")))
    assert fleet.run("up", exits=1).states == {"first": "updated", "later": "failed"}
    assert story.is_ready(cluster, "root")

    for answer, exits in (("yes", 2), ("prod", 0)):
        assert flux_objects(cluster)
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\n".encode())
        report = fleet.finish(fleet.start("destroy", "--json", stdin=terminal), exits=exits)
        os.close(keyboard)
        os.close(terminal)
    assert report.states == {"first": "destroyed", "later": "absent"}
    assert (flux_objects(cluster), fleet.stacks()) == ({}, [])
    assert cluster.get("ConfigMap", "hello", "default")


@pytest.mark.matrix
@pytest.mark.parametrize("how", ["twice", "timeout", "killed"])
def test_a_run_that_is_cut_short_in_a_long_wait_leaves_no_lock(fleet, cluster, how):
    fleet.flux |= region("eu") | {"controllers": fleet.flux["controllers"] | {"priority_class": "late"}}
    fleet.add("only", cluster)
    cluster.apply(story.manifest("scheduling.k8s.io/v1", "PriorityClass", "late", value=1))
    cluster.taint("node.kubernetes.io/network-unavailable")
    process = fleet.start("up", "--json", *(["--timeout=20s"] if how == "timeout" else []))
    wait_until(lambda: len(cluster.list("Pod", "flux-system")) == 2, 120, "the pods")
    if how == "twice":
        process.send_signal(signal.SIGINT)
        assert "Stopping" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
    if how == "killed":
        names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in descendants(process.pid)[:2]}
        os.kill(int(next(pid for pid, name in names.items() if name.startswith("pulumi"))), signal.SIGKILL)
    report = fleet.finish(process, exits=130 if how == "twice" else 1)
    said = {"twice": "part of the way", "timeout": "raise --timeout", "killed": "was killed"}[how]
    assert said in report.clusters["only"]["message"]
    assert fleet.locks() == []
    cluster.untaint()
    assert fleet.run("up").states == {"only": "updated"}


@pytest.mark.matrix
def test_a_state_that_a_kill_left_unreadable_is_mended_as_the_error_says(fleet, cluster):
    fleet.add("only", cluster)
    fleet.run("up")
    # Stands in for a kill in the moment after the file backend has opened this file.
    (attributes,) = fleet.folder.glob("state/.pulumi/stacks/*/*.json.attrs")
    attributes.write_text("")

    message = fleet.run("up", exits=1).clusters["only"]["message"]
    subprocess.run(shlex.split(message.split("`")[1]), cwd=fleet.folder / "state", check=True)
    assert fleet.run("preview", "--check").states == {"only": "current"}


@pytest.mark.matrix
def test_what_counts_as_left_to_do(fleet, git, cluster, second_cluster):
    fleet.flux |= {"variables": {"region": {"secret": "region"}}, "syncs": [{"name": "team", "path": "team"}]}
    git.commit(files(team=[config_map("team", region="${region}")]))
    fleet.environment["REGION"] = "hidden-one"
    settings = fleet.add("only", cluster, secrets={"region": {"env": "REGION"}, "config": {"file": "config"}})
    (fleet.folder / "config").write_text(cluster.kubeconfig.read_text() + "\n")
    settings["kubeconfig"] = {"secret": "config"}
    assert fleet.run("status", exits=3).states == {"only": "absent"}
    assert fleet.run("preview", "--check", exits=3).clusters["only"]["changes"]["create"] > 10
    assert (fleet.stacks(), flux_objects(cluster)) == ([], {})
    fleet.run("up")
    assert fleet.run("preview", "--check").states == {"only": "current"}

    fleet.environment["REGION"] = "hidden-two"
    assert fleet.run("status", exits=3).states == {"only": "pending"}
    shown = fleet.run("preview", "--markdown", table=True).stdout
    assert "Secret/flux-system/team-variables   data.region: [secret] changes" in shown and "hidden-" not in shown
    assert "\n~ ConfigMap/default/team   data.region: [secret] -> [secret]" in shown
    fleet.run("up")
    assert cluster.get("ConfigMap", "team", "default")["data"] == {"region": "hidden-two"}

    # As a run for another release leaves them, if it is killed before it records anything.
    newer = {"metadata": {"labels": {"app.kubernetes.io/version": "v2.9.4"}}}
    for name in ("source-controller", "kustomize-controller"):
        cluster.patch("Deployment", name, "flux-system", newer)
    status = fleet.run("status", exits=3).clusters["only"]
    assert (status["state"], status["version"]) == ("pending", "2.9.4")
    fleet.run("up", "--refresh")

    cluster.delete("Deployment", "source-controller", "flux-system")
    assert "source-controller" in fleet.run("status", exits=1).clusters["only"]["message"]
    assert fleet.run("up", "--refresh").states == {"only": "updated"}

    fleet.clusters = {}
    fleet.add("renamed", second_cluster, flux=region("us"))
    assert fleet.run("status", exits=3).states == {"renamed": "absent", "only": "unlisted"}


@pytest.mark.matrix
def test_a_canary_whose_sync_fails_after_an_upgrade_stops_the_rollout(fleet, git, cluster):
    fleet.add("canary", cluster, wave=1, flux=region("eu"))
    fleet.flux |= {"version": "2.8.3", "interval": "1h"}
    fleet.run("up")
    git.commit(files(apps=[story.manifest("v1", "Service", "thing", "default", spec={"type": "Bogus"})]))
    fleet.flux["version"] = "2.8.8"
    fleet.clusters["later"] = {}
    for said in ("Bogus", "is failing"):
        report = fleet.run("up", exits=1)
        assert report.states == {"canary": "failed", "later": "held"}
        assert said in report.clusters["canary"]["message"]
    cluster.patch("Kustomization", "root", "flux-system", {"spec": {"suspend": True}})
    ready = {"conditions": [cluster.get("GitRepository", "root", "flux-system")["status"]["conditions"][0]]}
    cluster.kubectl(
        "patch", "ks/root", "-nflux-system", "--type=merge", "--subresource=status", "-p", json.dumps({"status": ready})
    )
    assert fleet.run("up", exits=1).states == {"canary": "failed", "later": "held"}


@pytest.mark.matrix
def test_bootstraps_with_their_own_paths_get_the_same_change_until_one_would_prune(fleet, git, cluster, second_cluster):
    fleet.flux["mode"] = "git"
    for name, one in (("north", cluster), ("south", second_cluster)):
        fleet.add(name, one, flux=region(f"{name[0]}1") | {"path": f"sites/{name}"})
        git.commit(files(**{f"sites/{name}": [config_map("in-${region}")]}))
    shown = fleet.run("preview", table=True).stdout
    assert "2 clusters to change: north, south" in shown and "+ ConfigMap/default/in-${region}\n" in shown
    git.commit(files(**{"sites/south": [config_map("legacy")]}))
    fleet.run("up")

    fleet.flux["interval"] = "7m"
    # So that the forecast meets the commit before Flux does.
    story.scale_controllers(second_cluster, 0)
    git.commit({"sites/south/configmap-legacy.yaml": None})
    shown = fleet.run("preview", table=True).stdout
    first, _, second = shown.partition("1 cluster to change in another way: south")
    assert "spec.interval: 1m0s -> 7m" in first and "legacy" not in first and "- ConfigMap/default/legacy" in second


@pytest.mark.matrix
def test_a_regression_during_the_soak_holds_the_later_waves_and_no_rerun_skips_it(fleet, git, cluster):
    shop = story.kustomization("shop", "./shop", sourceRef={"kind": "GitRepository", "name": "root"})
    git.commit(files(apps=[shop], shop=[config_map("shop")]))
    fleet.add("canary", cluster, wave=1, flux=region("eu"))
    # It has no context, so it fails if it is ever started.
    fleet.clusters["later"] = {}
    fleet.settings["soak"] = {1: "1h"}

    def soaking():
        process = fleet.start("up", "--json")
        assert any("Wave 1 soaks" in line for line in process.stderr)
        return process

    process = soaking()
    with story.rejecting(cluster, "configmaps", "shop", ""):
        cluster.patch("Kustomization", "shop", "flux-system", {"metadata": {"annotations": {REQUEST: "now"}}})
        report = fleet.finish(process, exits=1)
        assert report.states == {"canary": "failed", "later": "held"}
        assert "While it soaked: Kustomization flux-system/shop is failing" in report.clusters["canary"]["message"]
        assert fleet.run("up", exits=1).states == {"canary": "failed", "later": "held"}

    process = soaking()
    os.killpg(process.pid, signal.SIGINT)
    assert fleet.finish(process, exits=130).states == {"canary": "interrupted", "later": "interrupted"}
    del fleet.clusters["later"]
    assert "yet to soak" in fleet.run("status", exits=3).clusters["canary"]["message"]

    fleet.settings["soak"] = {1: "1s"}
    assert ["soaks" in fleet.run("up").stderr for _ in range(2)] == [True, False]

    # The soak of the last change must not count for the next, whose own is cut short.
    fleet.clusters["canary"]["flux"], fleet.settings["soak"] = region("us"), {1: "1h"}
    os.killpg((process := soaking()).pid, signal.SIGINT)
    fleet.finish(process, exits=130)
    fleet.settings["soak"] = {1: "1s"}
    assert "soaks" in fleet.run("up").stderr


@pytest.mark.matrix
def test_ctrl_c_ends_the_wait_for_a_canarys_sync(fleet, cluster):
    fleet.add("canary", cluster, wave=1, flux=region("eu"))
    fleet.run("up")
    waiting = {"metadata": {"annotations": {REQUEST: "earlier"}}, "spec": {"dependsOn": [{"name": "absent"}]}}
    cluster.patch("Kustomization", "root", "flux-system", waiting)
    wait_until(lambda: not story.is_ready(cluster, "root"))
    fleet.clusters["later"] = {}
    process = fleet.start("up", "--json")
    wait_until(lambda: annotations(cluster.get("Kustomization", "root", "flux-system"))[REQUEST] != "earlier", 120)
    os.killpg(process.pid, signal.SIGINT)
    assert fleet.finish(process, exits=130).states == {"canary": "interrupted", "later": "interrupted"}


@pytest.mark.matrix
def test_a_kubeconfig_that_leads_elsewhere_is_not_taken_for_done(fleet, tmp_path, control_plane):
    fleet.flux = {"mode": "install", "version": "2.8.8", "wait_for_ready": False}
    fleet.add("only", control_plane)
    fleet.run("up")
    runs = fleet.runs_of("only")
    with Cluster(tmp_path / "rebuilt", controllers=False) as rebuilt:
        fleet.add("only", rebuilt)
        assert "FLUX_COMPONENTS_FORGET_CLUSTER" in fleet.run("up", exits=1).clusters["only"]["message"]
        assert fleet.runs_of("only") == runs


@pytest.mark.matrix
def test_every_cluster_of_a_shared_root_is_migrated_before_the_commit(fleet, git, tmp_path, control_plane):
    """No controllers run: the sandbox's need newer CRDs than those of Flux 2.6."""
    for version in ("2.6.4", "2.7.5"):
        data.release_folder(version)
    fleet.flux |= {"mode": "git", "version": "2.6.4", "shared_generation": 1, "wait_for_ready": False}
    with Cluster(tmp_path / "second", node=False) as second:
        fleet.add("first", control_plane, flux=region("eu"))
        settings = fleet.add("second", second, flux=region("us"))
        assert fleet.run("up").states == {"first": "updated", "second": "updated"}
        history = git.log()
        assert len(history) == 2
        store_in_their_version(second, SOURCES, [old_source("oldest")])

        fleet.flux |= {"version": "2.7.5", "shared_generation": 2}
        assert "--select leaves it out" in fleet.run("up", "-l", "first", exits=1).clusters["first"]["message"]
        settings["context"] = "gone"
        assert fleet.run("up", exits=1).states == {"first": "held", "second": "held"}
        del settings["context"]
        with story.rejecting(second, "gitrepositories", "oldest", "source.toolkit.fluxcd.io"):
            assert "rejected by policy" in fleet.run("up", exits=1).clusters["first"]["message"]
        assert git.log() == history

        process = fleet.start("up", "--json", "--parallel=1")
        wait_until(lambda: git.log() != history, 120, "the commit")
        assert (stored_versions(second, SOURCES), release_of(second)) == (["v1"], "v2.6.4")
        assert fleet.finish(process).states == {"first": "updated", "second": "updated"}
        assert (git.log()[1:], release_of(second)) == (history, "v2.7.5")


@pytest.mark.matrix
def test_a_fleet_that_the_operator_runs(fleet, git, cluster):
    git.commit(files(team=[config_map("team", region="${region}")]))
    operator = {"version": OPERATOR_VERSION, "namespace": "gitops"}
    fleet.flux |= {"mode": "operator", "operator": operator, "version": "2.8.3"}
    fleet.flux["syncs"] = [{"name": "team", "path": "team"}]
    fleet.add("only", cluster, flux=region("eu"))
    fleet.run("up")
    assert [cluster.get("ConfigMap", name, "default")["data"]["region"] for name in ("hello", "team")] == ["eu", "eu"]
    status = fleet.run("status").clusters["only"]
    assert (status["state"], status["version"], status["revision"]) == ("current", "2.8.3", f"main@sha1:{git.log()[0]}")
    fleet.run("destroy", "--yes")
    assert (flux_objects(cluster, "gitops"), cluster.list("CustomResourceDefinition")) == ({}, [])


@pytest.mark.matrix
def test_an_exported_stack_is_the_fleets_own_once_it_is_run_as_the_operators_agent_runs_it(fleet, api_server):
    """A stand-in for the Pulumi Kubernetes Operator: the commands that the source of its release 2.9.0 gives."""
    (fleet.folder / "config").write_text(kubeconfig := json.dumps(api_server.kubeconfig_document()))
    fleet.flux = {"mode": "install", "version": "2.8.8", "wait_for_ready": False}
    fleet.flux["controllers"] = {"env": {"GREETING": "a=b, привет"}}
    fleet.clusters["only"] = {"kubeconfig": {"secret": "own"}, "secrets": {"own": {"file": "config"}}}
    fleet.settings["export"] = {"spec": {"projectRepo": "https://git.example.test/stack.git", "commit": "abc"}}
    spec = yaml.safe_load(fleet.run("export", table=True).stdout)["spec"]
    items = [("--plaintext", *item) for item in spec["config"].items()]
    items += [("--secret", key, kubeconfig) for key in spec["secretsRef"]]
    settings = ['{}={}:["{}"]={}'.format(kind, *key.split(":"), value) for kind, key, value in items]
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(CHECKOUT / name, fleet.folder)
    for command in (["stack", "init", spec["stack"]], ["config", "set-all", "--path", *settings], ["up", "--yes"]):
        subprocess.run(["pulumi", *command], cwd=fleet.folder, env=fleet.environment, check=True, timeout=300)
    assert fleet.run("status").states == {"only": "current"}


@pytest.mark.matrix
def test_the_command_works_from_a_wheel_and_with_relative_paths(tmp_path, git, api_server):
    """The dependencies are the sandbox's own, so that nothing is downloaded."""
    venv, quiet = tmp_path / "venv", {"check": True, "capture_output": True, "timeout": 200, "env": {}}
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=CHECKOUT, **quiet)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], **quiet)
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([venv / "bin/python", "-m", "pip", "install", "--no-index", "--no-deps", wheel], **quiet)

    fleet = Fleet(tmp_path / "fleet", git, program=[venv / "bin/flux-components"])
    del fleet.environment["PYTHONPATH"], fleet.environment["PULUMI_PYTHON_CMD"]
    (fleet.folder / "config").write_text(json.dumps(api_server.kubeconfig_document(name="only")))
    (fleet.folder / "releases").symlink_to(data.distribution())
    fleet.environment |= {"PULUMI_BACKEND_URL": "file://.", "KUBECONFIG": "config"}
    fleet.flux = {"mode": "install", "version": "2.8.8", "wait_for_ready": False, "distribution": "releases"}
    fleet.clusters["only"] = None
    assert fleet.run("up").states == {"only": "updated"}
    assert release_of(api_server) == "v2.8.8"
    assert fleet.run("status").states == {"only": "current"}

    login = ["pulumi", "login", fleet.environment.pop("PULUMI_BACKEND_URL")]
    subprocess.run(login, cwd=fleet.folder, **quiet | {"env": fleet.environment})
    assert "depends on the current folder" in fleet.run("up", exits=2).stderr
