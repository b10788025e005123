"""Holds `flux_components.testing` to the real engine: one project, run under both."""

import json
import re

import pulumi
from pulumi.runtime import rpc

from flux_components import testing
from tests.e2e.artifacts import flux_pull, write_folder
from tests.e2e.story import config_map
from tests.sandbox import data

PROGRAM = """
def keep_sources(args):
    if args.type_.endswith(":OCIRepository"):
        args.opts.retain_on_delete = True
        return pulumi.ResourceTransformResult(args.props, args.opts)

platform = pulumi.ComponentResource("acme:index:Platform", "platform", None, ResourceOptions(transforms=[keep_sources]))
inside = ResourceOptions(parent=platform)
key = SigningKey("key", ResourceOptions(parent=pulumi.ComponentResource(
    "acme:index:Vault", "vault", None, ResourceOptions(retain_on_delete=True, protect=True)
)))
flux = FluxBootstrapGit(
    "prod", inside, version="2.8.8", namespace="platform", path="clusters/prod",
    source=GitSource(given.url, auth=SshAuth(given.key, given.known_hosts)),
    variables={"region": "eu", "token": Output.secret("hidden")}, retain=["secrets"], protect=["crds"],
)
artifact = OciArtifact("apps", inside, url=given.artifact, directory="apps", insecure=True, signing=key)
apps = FluxSync("apps", inside, install=flux, source=artifact, protect=["sync"])
for name, value in dict(
    namespace=flux.namespace, version=flux.version, commit=flux.commit, root=flux.revision,
    digest=artifact.digest, apps=apps.revision, key=key.public_key, private=key.private_key,
).items():
    pulumi.export(name, value)
"""
SYNC_KINDS = ("GitRepository", "OCIRepository", "Kustomization", "ConfigMap")


def is_registered_by_program(urn):
    name = urn.rpartition("::")[2]
    # The mocks have no cluster whose identity could be read.
    return not ("::pulumi:pulumi:Stack::" in urn or name.startswith("default") or name.endswith("-cluster-identity"))


def without_claim_id(value):
    """It is random, and so is its hash in a root's files."""
    return json.loads(re.sub(r'(flux-components/claim": "|from the state )[\w-]+', r"\1", json.dumps(value)))


def test_the_same_program_gives_the_same_children_objects_files_and_outputs(tmp_path, git, registry, stack):
    stack.given["artifact"] = f"oci://{registry.address}/apps"
    write_folder(stack.program(PROGRAM).folder / "apps", config_map("hello"))
    mocked, mocked_preview = (testing.run(stack.folder, preview=preview) for preview in (False, True))

    preview = stack.preview()
    assert {item.urn for item in mocked_preview.resources} == {
        step.urn for step in preview.steps if is_registered_by_program(step.urn)
    }
    previewed = next(
        event["resOutputsEvent"]["metadata"]["new"]["outputs"]
        for event in reversed(preview.events)
        if event.get("resOutputsEvent", {}).get("metadata", {}).get("type") == "pulumi:pulumi:Stack"
    )
    assert {
        name: rpc.UNKNOWN if value is pulumi.UNKNOWN else value for name, value in mocked_preview.outputs.items()
    } == (previewed | {"private": rpc.UNKNOWN})

    stack.up()
    exported = json.loads(stack.pulumi("stack", "export", "--show-secrets"))["deployment"]["resources"]
    real = {item["urn"]: item for item in exported if is_registered_by_program(item["urn"])}
    assert {item.urn: (item.retained, item.protected, item.depends_on) for item in mocked.resources} == {
        urn: (item.get("retainOnDelete", False), item.get("protect", False), set(item.get("dependencies", ())))
        for urn, item in real.items()
    }
    syncing = [item for item in mocked.resources if item.type.rpartition(":")[2] in SYNC_KINDS]
    assert len(syncing) == 5
    for item in syncing:
        assert without_claim_id(item.inputs) == without_claim_id(real[item.urn]["inputs"])

    outputs, commit = stack.outputs(), git.log()[0]
    random = dict.fromkeys(("key", "private"))
    assert json.loads(json.dumps(outputs).replace(commit, "0" * 40)) | random == mocked.outputs | random
    hidden = json.loads(stack.pulumi("stack", "output", "--json"))
    assert {name for name, value in hidden.items() if value == "[secret]"} == mocked.secret_outputs == {"private"}

    # Only with the real manifests can Flux's own file be the same too.
    published = testing.run(stack.folder, distribution=data.distribution()).published
    texts = {name: {path: text.decode() for path, text in one.files.items()} for name, one in published.items()}
    pulled = flux_pull(tmp_path, f"{registry.address}/apps:latest")
    assert without_claim_id(texts) == without_claim_id({"prod": git.files(), "apps": pulled})
