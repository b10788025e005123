"""`up` sits out what heals, and says at once what that is. The node's part in it is a stand-in's."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files
from tests.e2e.test_profiles import volume
from tests.sandbox import wait_until

HERE = "flux-system"
TWO = 'components=["source-controller", "kustomize-controller"]'
PATIENT = 'ready_timeout="1h"'
OVER_HTTPS = 'GitSource(given.https_url, auth=BasicAuth("sandbox", given.password), tls=Tls(ca=given.ca))'
# Longer than a failure that cannot heal is borne.
A_WHILE = 7


def up_while(stack, *troubles, seconds=A_WHILE):
    """Each trouble is what `up` must say, and what heals it some time after that."""
    log = stack.folder / "events.log"
    log.unlink(missing_ok=True)

    def has_said(phrase):
        lines = log.read_text().splitlines() if log.exists() else []
        return running.done() or any("Waiting for" in line and phrase in line for line in lines)

    with ThreadPoolExecutor() as threads:
        running = threads.submit(stack.up)
        for phrase, heal in troubles:
            wait_until(lambda phrase=phrase: has_said(phrase), 240, phrase)
            time.sleep(0 if running.done() else seconds)
            heal()
        return running.result().says(*(phrase for phrase, _ in troubles))


def over_https(stack, git):
    stack.given |= {"https_url": git.https_url, "password": git.password, "ca": git.ca_pem}
    return OVER_HTTPS


def test_a_late_volume_label_image_server_and_password_are_all_waited_for(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    source, password = over_https(stack, git), git.password
    git.is_overloaded, git.password = True, "not yet the new one"
    cluster.slowness.failing_pulls.add("kustomize-controller")
    options = f'{TWO}, node_selector={{"pool": "system"}}, storage=Storage(storage_class="late", size="1Gi")'
    stack.flux(f"controllers=Controllers({options})", source=source)

    up_while(
        stack,
        ("unbound immediate PersistentVolumeClaims", lambda: cluster.apply(volume("one", "late"))),
        ("node affinity/selector", lambda: cluster.label(pool="system")),
        ("ErrImagePull", cluster.slowness.failing_pulls.clear),
        ("status code: 503", lambda: setattr(git, "is_overloaded", False)),
        ("authentication required", lambda: setattr(git, "password", password)),
    )
    assert cluster.get("ConfigMap", "hello", "default")

    git.password = "revoked"
    stack.flux(f"controllers=Controllers({options})", f'interval="3m", {PATIENT}', source=source)
    assert "Waiting for" not in stack.up(fails=True).says("apps failed", "authentication required").output


@pytest.mark.matrix
def test_a_node_that_gets_its_label_after_45_seconds(cluster, stack):
    stack.flux(f'controllers=Controllers({TWO}, node_selector={{"pool": "system"}})', None)
    up_while(stack, ("node affinity/selector", lambda: cluster.label(pool="system")), seconds=45)
    assert [item["status"]["readyReplicas"] for item in cluster.list("Deployment", HERE)] == [1, 1]


@pytest.mark.matrix
def test_a_deploy_key_gets_time_to_spread_but_not_for_ever(cluster, git, stack):
    git.commit(files(**{"clusters/prod": [config_map("hello")]}))
    registered = stack.folder / "key.pub"

    def program(name):
        key = f'key = DeployKey("key", rotation="{name}")'
        note = 'key.public_key.apply(pathlib.Path("key.pub").write_text)'
        options = f"controllers=Controllers({TWO}), push_auth=SshAuth(given.key, given.known_hosts), {PATIENT}"
        return stack.bootstrap(options, auth="SshAuth(key.private_key, given.known_hosts)", before=f"{key}\n{note}")

    up_while(program("first"), ("unable to authenticate", lambda: git.authorize(registered.read_text())), seconds=45)
    assert cluster.get("ConfigMap", "hello", "default")
    program("second").up(fails=True).says("Waiting for GitRepository", "flux-system failed", "unable to authenticate")


@pytest.mark.matrix
def test_an_upgrade_waits_for_the_leases_of_pods_that_never_gave_them_up(cluster, git, stack):
    def leaders():
        leases = [item for item in cluster.list("Lease", HERE) if item["metadata"]["name"].endswith("leader-election")]
        return {item["spec"]["holderIdentity"] for item in leases}

    cluster.slowness.elects_leaders = cluster.slowness.kills_pods = True
    stack.bootstrap(f"controllers=Controllers({TWO})", version="2.8.3").up()
    before = leaders()
    git.commit(files(**{"clusters/prod": [config_map("hello")]}))

    stack.bootstrap(f"controllers=Controllers({TWO})", version="2.8.8").up().says("has not reported ready")

    assert (len(before), len(leaders() - before)) == (2, 2)
    assert cluster.get("ConfigMap", "hello", "default")
    assert "suspend" not in cluster.get("Kustomization", HERE, HERE)["spec"]


@pytest.mark.matrix
def test_a_tree_waits_for_its_own_source_to_come_back(cluster, git, stack):
    theirs = {"interval": "1h", "url": git.https_url, "ref": {"branch": "main"}, "secretRef": {"name": "login"}}
    source = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "team", "default", spec=theirs)
    team = story.kustomization("team", "./team", "default", sourceRef={"kind": "GitRepository", "name": "team"})
    git.commit(files(apps=[source, team], team=[config_map("hello")]))
    cluster.apply(story.secret("login", "default", **git.https_credentials))
    password, git.password, git.is_overloaded = git.password, "not yet the new one", True
    up_while(
        stack.flux(f"controllers=Controllers({TWO})", 'path="apps", health_checks=True'),
        ("status code: 503", lambda: setattr(git, "is_overloaded", False)),
        ("authentication required", lambda: setattr(git, "password", password)),
    )
    assert cluster.get("ConfigMap", "hello", "default")


@pytest.mark.matrix
def test_a_controller_that_can_never_start_fails_the_run_at_once(cluster, stack):
    def fails(options):
        return stack.flux(f"controllers=Controllers({TWO}, {options}), {PATIENT}", None).up(fails=True)

    def patch(path, value):
        operation = {"op": "add", "path": f"/spec/template/spec/{path}", "value": value}
        return "patches=" + json.dumps([{"patch": json.dumps([operation]), "target": {"kind": "Deployment"}}])

    fails(patch("containers/0/image", "example.test/Capitals:v1")).says("does not start: InvalidImageName")
    fails('extra_args=["--bogus"]').says("does not start: it exited with code 2", "kubectl logs --previous")
    enforcing = {"pod-security.kubernetes.io/enforce": "baseline"}
    cluster.patch("Namespace", HERE, None, {"metadata": {"labels": enforcing}})
    fails(patch("hostPID", True)).says("does not start: FailedCreate", "violates PodSecurity")


@pytest.mark.matrix
def test_a_network_plugin_that_someone_else_installs_is_waited_for(cluster, stack):
    plugin = story.deployment("plugin", "kube-system") | {"kind": "DaemonSet"}
    plugin["spec"].pop("replicas", None)
    cluster.await_network_plugin("plugin", "kube-system")
    stack.flux(f"controllers=Controllers({TWO})", None)
    up_while(stack, ("A node is not ready", lambda: cluster.apply(plugin)))
    assert not cluster.list("Node")[0]["spec"].get("taints")
