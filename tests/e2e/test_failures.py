"""A mistake fails early with its real cause, and the corrected program then succeeds."""

import json

import pytest

from tests.e2e import story
from tests.e2e.stack import Stack
from tests.e2e.story import config_map, files, withheld_message
from tests.sandbox import GitServer

# Every wait is far longer than the harness allows a run, so only an early failure can end one.
PATIENT = 'ready_timeout="1h"'
BRIEF = 'ready_timeout="5s"'


def test_wrong_keys_a_missing_branch_and_a_missing_path(tmp_path, cluster, git, stack):
    commit = git.commit(files(apps=[config_map("hello")]))
    with GitServer(tmp_path / "another-git") as another:
        stack.given |= {
            "wrong_key": another.private_key,
            "wrong_hosts": " ".join([git.known_hosts.split()[0], *another.known_hosts.split()[1:]]),
        }
    right = "SshAuth(given.key, given.known_hosts)"

    def run(auth=right, branch="main", path="apps", timeout=PATIENT, **options):
        source = f'GitSource(given.url, branch="{branch}", auth={auth})'
        return stack.flux(sync=f'path="{path}", {timeout}', source=source).up(**options)

    # A key is given time to spread only in the run that brings it.
    wrong = "SshAuth(given.wrong_key, given.known_hosts)"
    run(wrong, timeout=BRIEF, fails=True).says("apps is not ready in time", "unable to authenticate")
    assert "Waiting for" not in run(wrong, fails=True).says("apps failed", "unable to authenticate").output
    run("SshAuth(given.key, given.wrong_hosts)", fails=True).says("knownhosts: key mismatch")
    run(branch="mian", fails=True).says("couldn't find remote ref", "mian")
    run(path="appz", fails=True).says("Kustomization flux-system/apps", "path not found")
    run()
    assert stack.outputs()["revision"] == f"main@sha1:{commit}"

    # The source's last status is Ready now, and only its Secret changes.
    run(wrong, timeout=BRIEF, fails=True).says("apps is not ready in time", "unable to authenticate")
    # Taking the edit back gives the wait the inputs that it last succeeded with.
    newer = git.commit(files(apps=[config_map("hello"), config_map("meanwhile")]))
    run()
    assert stack.outputs()["revision"] == f"main@sha1:{newer}"
    assert cluster.get("ConfigMap", "meanwhile", "default") and run().changes == []


def test_a_message_that_a_secret_feeds_is_withheld_and_can_be_read_with_kubectl(cluster, git, stack):
    git.commit({"map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  value: ${login}"})
    stack.given["login"] = json.dumps({"user": "svc", "password": "hunter2"})
    variables = 'target_namespace="default", variables={"login": Output.secret(given.login)}'
    foreseen = stack.flux(sync=f"{variables}, {PATIENT}").up(fails=True).says("YAML reads it as a mapping")
    # The forecast does not know that this field takes only text, so the API server gets to quote it.
    git.commit({"map.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec:\n  externalName: ${login}"})
    rejected = stack.up(fails=True)
    assert "hunter2" not in foreseen.output + rejected.output + stack.state()
    rejected.says("Kustomization flux-system/apps failed. ReconciliationFailed.")
    assert "hunter2" in withheld_message(cluster, rejected)

    source = 'GitSource(given.url, branch=Output.secret("hidden-branch"), auth=SshAuth(given.key, given.known_hosts))'
    missing = stack.flux(sync=f"{variables}, {PATIENT}", source=source).up(fails=True)
    missing.says("GitRepository flux-system/apps failed. GitOperationFailed.")
    assert "hidden-branch" in withheld_message(cluster, missing)

    commit = git.commit({"map.yaml": json.dumps(config_map("a"))}, branch="hidden-branch")
    fetched = stack.up()
    assert stack.outputs()["revision"] == f"sha1:{commit}"
    assert "hidden-branch" not in missing.output + fetched.output + stack.state()


def test_a_bootstrap_withholds_only_the_messages_that_its_secret_variables_feed(tmp_path, cluster, git, stack):
    with GitServer(tmp_path / "another-git") as another:
        stack.given["wrong_hosts"] = " ".join([git.known_hosts.split()[0], *another.known_hosts.split()[1:]])
    options = 'push_auth=SshAuth(given.key, given.known_hosts), variables={"word": Output.secret("hunter2")}'
    stack.bootstrap(f"{options}, {PATIENT}", auth="SshAuth(given.key, given.wrong_hosts)")
    stack.up(fails=True).says("knownhosts: key mismatch")

    source = 'GitSource(given.url, branch="of-${word}", auth=SshAuth(given.key, given.known_hosts))'
    failed = stack.bootstrap(f'{options}, syncs=[Sync("team", source={source})], {PATIENT}').up(fails=True)
    assert "hunter2" not in failed.output + stack.state()
    assert "of-hunter2" in withheld_message(cluster, failed.says("GitRepository flux-system/team failed"))


@pytest.mark.matrix
def test_a_secret_variable_in_an_overlays_own_object_is_not_quoted_when_the_cluster_refuses_it(cluster, git, stack):
    settings = config_map("settings", "flux-system")
    settings["metadata"]["labels"] = {"word": "${word}"}
    overlay = {"resources": ["gotk-components.yaml", "gotk-sync.yaml", "settings.yaml"]}
    folder = "clusters/prod/flux-system"
    git.commit({f"{folder}/kustomization.yaml": json.dumps(overlay), f"{folder}/settings.yaml": json.dumps(settings)})
    stack.given["word"] = "hunter2/is/no/label"

    failed = stack.bootstrap('variables={"word": Output.secret(given.word)}').up(fails=True)

    assert "hunter2" not in failed.output + stack.state()
    failed.says("The cluster refused ConfigMap", "HTTP 422")
    stack.given["word"] = "hunter2"
    stack.bootstrap('variables={"word": Output.secret(given.word)}').up()
    assert cluster.get("ConfigMap", "settings", "flux-system")["metadata"]["labels"]["word"] == "hunter2"


@pytest.mark.matrix
def test_a_tainted_node_takes_the_controllers_only_with_a_toleration(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    cluster.taint("example.com/dedicated")
    stack.flux(BRIEF, PATIENT).up(fails=True).says("unschedulable", "untolerated taint", "tolerations")
    assert not any(pod["spec"].get("nodeName") for pod in cluster.list("Pod", "flux-system"))

    options = 'tolerations=[{"key": "example.com/dedicated", "operator": "Exists"}], anti_affinity="required"'
    two = 'overrides={"source-controller": ControllerOptions(replicas=2, anti_affinity="preferred")}'
    stack.flux(f"controllers=Controllers({options}, {two}), {PATIENT}", PATIENT).up()
    assert cluster.get("ConfigMap", "hello", "default")

    crashing = (
        f'controllers=Controllers({options}, overrides={{"kustomize-controller": {{"extra_args": ["--bogus"]}}}})'
    )
    stack.flux(f"{crashing}, {PATIENT}").up(fails=True).says("kustomize-controller does not start", "kubectl logs")

    stack.flux(f"{crashing}, wait_for_ready=False", "wait_for_ready=False").up()
    stack.destroy()
    assert story.flux_objects(cluster) == {}


@pytest.mark.matrix
def test_a_traceback_comes_from_a_bug_and_not_from_the_signal_that_ends_a_failed_run(tmp_path):
    stack = Stack(tmp_path, tmp_path / "absent-kubeconfig")
    interrupted = "import signal; signal.raise_signal(signal.SIGINT)"
    stack.program(interrupted, 'raise pulumi.RunError("refused")').preview(fails=True).says("refused")
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        stack.program(interrupted, "1 / 0").preview(fails=True)
