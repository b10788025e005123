"""What becomes of the root's suspension when a run does not finish."""

import signal
import subprocess

import pytest

from tests.e2e import story
from tests.e2e.other_tools import flux
from tests.e2e.story import on_both_clis, reconcile
from tests.sandbox import wait_until

ROOT = ("Kustomization", "flux-system", "flux-system")
RESUME = "`flux resume kustomization flux-system -n flux-system`"
DEBUG = 'controllers=Controllers(log_level="debug")'
FAILING = 'def fail(_): raise pulumi.RunError("Broken.")\npulumi.export("x", flux.commit.apply(fail))'


def suspension(cluster):
    """Whether the root is suspended, and whether it has our mark."""
    root = cluster.get(*ROOT)
    return root["spec"].get("suspend", False), "flux-components/paused" in root["metadata"]["annotations"]


def log_level(cluster):
    arguments = cluster.get("Deployment", "helm-controller", "flux-system")["spec"]["template"]["spec"]["containers"][0]
    return next(word for word in arguments["args"] if word.startswith("--log-level=")).partition("=")[2]


@on_both_clis
def test_a_failed_run_resumes_the_root_and_a_persons_suspension_outlasts_the_next(cluster, git, stack):
    git.commit(story.files(apps=[story.config_map("app")]))
    options = 'variables={"a": "1", "b": Output.secret("s3cret")}, '
    options += 'syncs=[Sync("apps", path="apps", variables={"c": "2"})], '
    stack.bootstrap(options).up()
    nowhere = 'controllers=Controllers(node_selector={"pool": "none"}), ready_timeout="8s"'
    stack.bootstrap(options + nowhere).up(fails=True).says("unschedulable", "is running again")
    assert suspension(cluster) == (False, False)

    # The provider would remove a field of kubectl's along with any change to the root.
    cluster.kubectl("patch", *ROOT[:2], "-n", ROOT[2], "--type=merge", '--patch={"spec": {"suspend": true}}')
    stack.bootstrap(options + 'drift_interval="7m", wait_for_ready=False').up().says(RESUME)
    assert suspension(cluster) == (True, False)
    assert cluster.get(*ROOT)["spec"]["interval"].startswith("7m")


@on_both_clis
def test_a_root_that_would_undo_the_change_stays_suspended_until_a_person_resumes_it(cluster, stack):
    options = 'controllers=Controllers(env={"REGION": "${region}"}), variables={"region": "%s"}'
    stack.bootstrap(options % "eu").up()
    with story.rejecting(cluster, "deployments", "helm-controller"):
        stack.bootstrap(options % "us").up(fails=True).says("is suspended", "new variables are not applied", RESUME)
    assert suspension(cluster) == (True, False)

    stack.up(fails=True).says(RESUME)
    assert suspension(cluster) == (True, False)
    flux(cluster, "resume", "kustomization", "flux-system")
    assert "'value': 'us'" in str(cluster.get("Deployment", "helm-controller", "flux-system")["spec"])


@on_both_clis
def test_a_killed_runs_pause_is_lifted_by_the_next_unless_a_person_has_made_it_theirs(cluster, stack):
    stack.bootstrap().up()
    assert stack.bootstrap(DEBUG).kill("up", lambda: suspension(cluster) == (True, True))
    stack.cancel()
    assert suspension(cluster) == (True, True)
    stack.up()
    assert suspension(cluster) == (False, False) and log_level(cluster) == "debug"

    # As 0.1.0 left it.
    pause = '--patch={"metadata": {"annotations": {"flux-components/paused": "true"}}, "spec": {"suspend": true}}'
    cluster.kubectl("patch", *ROOT[:2], "-n", ROOT[2], "--type=merge", "--field-manager=flux-components-steps", pause)
    stack.bootstrap(DEBUG, after=FAILING).up(fails=True).says("Broken.", "is running again")
    assert suspension(cluster) == (False, False)

    cluster.kubectl("patch", *ROOT[:2], "-n", ROOT[2], "--type=merge", "--field-manager=flux-components-steps", pause)
    flux(cluster, "resume", "kustomization", "flux-system")
    flux(cluster, "suspend", "kustomization", "flux-system")
    stack.bootstrap(DEBUG).up().says(RESUME)
    assert suspension(cluster) == (True, False)


@pytest.mark.matrix
@pytest.mark.parametrize("cli", ["3.277", "3.125"])
def test_a_run_that_is_interrupted_resumes_the_root(cluster, stack):
    stack.bootstrap().up()
    stack.bootstrap(DEBUG)
    command = ["pulumi", "--non-interactive", "up", "--yes", "--skip-preview"]
    with subprocess.Popen(
        command, cwd=stack.folder, env=stack.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as up:
        wait_until(lambda: suspension(cluster) == (True, True), 120)
        up.send_signal(signal.SIGINT)
        output, _ = up.communicate(timeout=180)
    assert up.returncode and "is running again" in " ".join(output.split()), output
    assert suspension(cluster) == (False, False)
    # The change restarts source-controller, which has no artifact to serve for a moment.
    wait_until(lambda: reconcile(cluster)["status"] == "True", 120, what="the root to apply the change")
    assert log_level(cluster) == "debug"


@pytest.mark.matrix
def test_a_run_that_leaves_out_the_step_that_resumes_does_not_leave_the_root_suspended(cluster, stack):
    stack.bootstrap().up()
    stack.bootstrap(DEBUG).up("--exclude", "**:Resume::*", fails=True).says("is running again")
    assert suspension(cluster) == (False, False)


def test_a_sync_that_was_suspended_with_kubectl_stays_so_through_an_update(cluster, git, stack):
    git.commit(story.files(root=[story.config_map("app")]))
    stack.flux().up()
    for kind in ("Kustomization", "GitRepository"):
        cluster.kubectl("patch", kind, "apps", "-n", "flux-system", "--type=merge", '-p={"spec": {"suspend": true}}')
    stack.flux(sync='interval="7m", drift_interval="7m", wait_for_ready=False').up()
    for kind in ("Kustomization", "GitRepository"):
        spec = cluster.get(kind, "apps", "flux-system")["spec"]
        assert (spec.get("suspend"), spec["interval"][:2]) == (True, "7m")
