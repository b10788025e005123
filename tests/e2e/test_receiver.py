"""A FluxReceiver, on the real notification-controller."""

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, flux_objects
from tests.e2e.webhooks import assert_only_a_signed_call_fetches, call

PROGRAM = """
    flux = FluxInstall("flux", version="2.10.0", %s)
    source = GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))
    apps = FluxSync("apps", install=flux, source=source, path="apps", interval="10h")
"""
EXPORTS = 'pulumi.export("path", hook.path); pulumi.export("token", hook.token)'


@pytest.fixture
def cluster(full_cluster, git):
    git.commit(files(apps=[config_map("hello")]))
    return full_cluster


def with_hook(stack, arguments="", *, install="", before="", resources="apps"):
    hook = f'hook = FluxReceiver("hook", install=flux, type="github", resources=[{resources}], {arguments})'
    return stack.program(PROGRAM % install, before, hook, EXPORTS)


def test_a_token_is_made_rotated_and_replaced_by_an_existing_one(cluster, git, stack):
    runs = [with_hook(stack, 'events=["push"]').up("--diff")]
    first, url = stack.outputs(), cluster.receiver_url()
    assert first["path"] == cluster.get("Receiver", "hook", "flux-system")["status"]["webhookPath"]
    assert_only_a_signed_call_fetches(cluster, git, "apps", **first)
    assert call(url, **first, event="issues") == 400

    runs += [with_hook(stack, "rotation=2").up("--refresh", "--diff")]
    second = stack.outputs()
    assert (call(url, **first), call(url, **second)) == (404, 200)
    seen = stack.state() + "".join(run.output for run in runs)
    assert not [value for outputs in (first, second) for value in outputs.values() if value[-40:] in seen]

    cluster.apply(story.secret("theirs", token="their-own-token"))
    theirs = cluster.get("Secret", "theirs", "flux-system")
    with_hook(stack, 'token=Existing("theirs")', resources='apps, SourceRef("Bucket", "absent")')
    stack.up().says("Bucket flux-system/absent does not exist")
    assert stack.outputs()["path"] == cluster.get("Receiver", "hook", "flux-system")["status"]["webhookPath"]
    assert "their-own-token" not in stack.pulumi("stack", "export", "--show-secrets")
    assert cluster.get("Secret", "hook-token", "flux-system") is None

    stack.destroy(env={"FLUX_COMPONENTS_KEEP": "namespace"})
    assert cluster.get("Secret", "theirs", "flux-system") == theirs
    assert list(flux_objects(cluster)) == ["Namespace/flux-system"]


@pytest.mark.matrix
def test_a_strangers_receiver_is_refused_until_it_is_adopted(cluster, stack):
    stack.program(PROGRAM % "").up()
    spec = {"type": "generic", "secretRef": {"name": "old"}, "resources": [{"kind": "GitRepository", "name": "apps"}]}
    cluster.apply(story.manifest("notification.toolkit.fluxcd.io/v1", "Receiver", "hook", "flux-system", spec=spec))
    uid = story.uid(cluster.get("Receiver", "hook", "flux-system"))
    with_hook(stack).preview(fails=True).says("Receiver flux-system/hook", "adopt=True")

    with_hook(stack, 'adopt=True, resource_filter="req.ref =="').up(fails=True).says("invalid resourceFilter")
    with_hook(stack, "adopt=True").up()
    assert story.uid(cluster.get("Receiver", "hook", "flux-system")) == uid
    assert call(cluster.receiver_url(), **stack.outputs()) == 200

    # Its finalizer has nobody to remove it.
    story.scale_controllers(cluster, 0)
    stack.destroy()
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_the_path_follows_the_token_whoever_changes_it(cluster, stack):
    def program(token):
        secret = f"""
            import pulumi_kubernetes as kubernetes
            in_place = ResourceOptions(provider=kubernetes.Provider("mutable", enable_secret_mutable=True))
            place = {{"name": "own", "namespace": flux.namespace}}
            own = kubernetes.core.v1.Secret("own", metadata=place, string_data={{"token": "{token}"}}, opts=in_place)
        """
        return with_hook(stack, "token=Existing(own)", before=secret)

    def status(token):
        return call(cluster.receiver_url(), stack.outputs()["path"], token)

    program("first").up()
    assert stack.up("--refresh").changes == []
    first = stack.outputs()["path"]
    program("second").up()
    # The old path would work too, until the controller's next interval.
    assert status("second") == 200 and stack.outputs()["path"] != first

    with_hook(stack, 'token="ours"').up()
    cluster.patch("Secret", "hook-token", "flux-system", {"stringData": {"token": "edited"}})
    story.wait_until(lambda: status("ours") == 404, what="the path to change")
    stack.up("--refresh")
    assert status("ours") == 200


@pytest.mark.matrix
def test_a_receiver_stays_with_a_protected_installer_and_then_goes_with_it(cluster, stack):
    with_hook(stack, install="protect=True").up()
    outputs = stack.outputs()
    stack.destroy(fails=True).says("protect")
    assert call(cluster.receiver_url(), **outputs) == 200
    stack.pulumi("state", "unprotect", "--all", "--yes")
    stack.destroy()
    assert flux_objects(cluster) == {}
