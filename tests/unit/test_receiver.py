import hashlib

import pulumi
import pytest

from flux_components import (
    Controllers,
    Existing,
    FluxBootstrapGit,
    FluxBootstrapOci,
    FluxInstall,
    FluxInstance,
    FluxOperator,
    FluxReceiver,
    FluxSync,
    GitSource,
    OciSource,
    OptionError,
    ReceiverResource,
    SourceRef,
    Sync,
    testing,
)
from tests.e2e.story import decoded

GIT, OCI = GitSource("https://git.example.test/fleet.git"), OciSource("oci://registry.example.test/root")
TEAMS = ReceiverResource("GitRepository", "team", namespace="team")


def with_receiver(controllers=None, **arguments):
    def program():
        flux = FluxInstall("flux", version="2.9.4", controllers=controllers)
        given = {"install": flux, "type": "github", "resources": [FluxSync("apps", install=flux, source=GIT)]}
        hook = FluxReceiver("hook", **given | {key: flux if one == "flux" else one for key, one in arguments.items()})
        pulumi.export("path", hook.path)
        pulumi.export("token", hook.token)

    return program


def test_the_outputs_are_secret_and_belong_to_the_objects():
    result = testing.run(with_receiver(events=["ping", "push"], resource_filter="req.ref == 'refs/heads/main'"))
    token = result.outputs["token"]
    assert len(token) == 64 and token != testing.run(with_receiver()).outputs["token"]
    assert decoded(result.object("Secret", "hook-token").manifest) == {"token": token}
    assert result.outputs["path"] == "/hook/" + hashlib.sha256(f"{token}hookflux-system".encode()).hexdigest()
    assert result.secret_outputs == {"path", "token"}
    assert result.object("Receiver", "hook").manifest["spec"] == {
        "type": "github",
        "events": ["ping", "push"],
        "resourceFilter": "req.ref == 'refs/heads/main'",
        "secretRef": {"name": "hook-token"},
        "resources": [{"kind": "GitRepository", "name": "apps", "namespace": "flux-system"}],
    }
    preview = testing.run(with_receiver(), preview=True)
    assert [item.urn for item in preview.resources] == [item.urn for item in result.resources]


def test_a_plain_token_becomes_secret_without_its_line_end():
    result = testing.run(with_receiver(token="from a file\n", wait_for_ready=False))
    assert (result.outputs["token"], result.secret_outputs) == ("from a file", {"path", "token"})


@pytest.mark.parametrize(("waits", "outputs"), [(True, {"path"}), (False, set())])
def test_an_existing_token_makes_no_secret(waits, outputs):
    result = testing.run(with_receiver(token=Existing("theirs"), wait_for_ready=waits))
    assert result.object("Receiver", "hook").manifest["spec"]["secretRef"] == {"name": "theirs"}
    assert [item for item in result.objects if item.kind == "Secret"] == []
    assert {name for name, value in result.outputs.items() if value} == outputs <= result.secret_outputs


def install_and_shared_sync():
    flux = FluxInstall("flux", version="2.9.4", namespace="gitops")
    base = FluxSync("base", install=flux, source=OCI)
    return flux, FluxSync("apps", install=flux, source=base, path="apps")


def install_and_borrowing_sync():
    flux = FluxInstall("flux", version="2.9.4", namespace="gitops")
    return flux, FluxSync("apps", install=flux, source=SourceRef("Bucket", "files", namespace="team"))


def instance(**arguments):
    operator = FluxOperator("operator", version="0.58.1", namespace="gitops")
    return FluxInstance("flux", operator=operator, version="2.9.4", source=GIT, **arguments)


def bootstrap(kind, source, **arguments):
    return kind("flux", version="2.9.4", namespace="gitops", source=source, **arguments)


@pytest.mark.parametrize(
    ("make", "source"),
    [
        (install_and_shared_sync, "OCIRepository base gitops"),
        (install_and_borrowing_sync, "Bucket files team"),
        (lambda: [bootstrap(FluxBootstrapGit, GIT, syncs=[Sync("a", source=OCI)])], "GitRepository gitops gitops"),
        (lambda: [bootstrap(FluxBootstrapGit, GIT, managed_by="git")], "GitRepository gitops gitops"),
        (lambda: [bootstrap(FluxBootstrapOci, OCI, signing=False)], "OCIRepository gitops gitops"),
        (lambda: [instance()], "GitRepository gitops gitops"),
        (lambda: [instance(sync_name="fleet")], "GitRepository fleet gitops"),
    ],
)
def test_a_component_stands_for_its_source(make, source):
    def program():
        made = make()
        FluxReceiver("hook", install=made[0], type="generic", resources=[made[-1]])

    (named,) = testing.run(program).object("Receiver", "hook", namespace="gitops").manifest["spec"]["resources"]
    assert named == dict(zip(("kind", "name", "namespace"), source.split(), strict=True))


def test_only_a_lockdown_keeps_a_receiver_to_its_namespace():
    locked = Controllers(multitenant=True)
    testing.run(with_receiver(resources=[TEAMS]))
    testing.run(with_receiver(locked))
    with pytest.raises(OptionError, match='resources: one is in "team", and with multitenant=True'):
        testing.run(with_receiver(locked, resources=[TEAMS]), preview=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"controllers": Controllers(components=["source-controller", "kustomize-controller"])}, "install: does not"),
        ({"install": None}, "install: pass either"),
        ({"type": None}, "type: is required"),
        ({"type": "githup"}, 'type: "githup" is not known. Did you mean "github"?'),
        ({"type": "harbor", "events": ["push"]}, 'events: Flux ignores them for the type "harbor"'),
        ({"type": "gcr"}, 'token: the type "gcr" reads "email"'),
        ({"events": [1]}, "events[0]: expected text"),
        ({"token": " "}, "token: is empty"),
        ({"token": "hunter\n2"}, "token: holds a line break"),
        ({"token": "hunter2", "rotation": 2}, "rotation: has no effect"),
        ({"resources": []}, "resources: is empty"),
        ({"resources": "flux"}, 'resources[0]: "flux" has no source'),
        ({"resources": ["apps"]}, "resources[0]: got a value of type str"),
        ({"resources": [GIT]}, "resources[0]: got a value of type GitSource"),
        ({"resources": [SourceRef("ExternalArtifact", "a")]}, "resources[0]: an ExternalArtifact fetches nothing"),
        ({"resources": [{"kind": "Secret", "name": "a"}]}, 'ReceiverResource.kind: "Secret" is not known'),
        ({"retain": True}, "retain: what this receiver retains stands on"),
        ({"event": ["push"]}, 'event: FluxReceiver does not take this. Did you mean "events"?'),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(OptionError) as refusal:
        testing.run(with_receiver(**arguments), preview=True)
    assert str(refusal.value).startswith(message) and "hunter" not in str(refusal.value)
