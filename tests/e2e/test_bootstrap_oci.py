"""Flux manages itself from a signed artifact."""

import base64
import json
import shutil
import textwrap
import time

import pytest
import yaml

from tests.e2e import story
from tests.e2e.artifacts import cosign_sign, cosign_verify, flux_pull, flux_push, run_tool, write_folder
from tests.e2e.forecasts import claim
from tests.e2e.other_tools import flux, flux_bootstrap
from tests.e2e.stack import VERSION
from tests.e2e.story import config_map, files, flux_objects, our_writes, uid
from tests.sandbox import SecureRegistry, data, wait_until

ROOT = 'OciSource(f"{given.oci}/root", tag="prod", **private)'


@pytest.fixture
def registry(tmp_path, stack):
    with SecureRegistry(tmp_path / "registry") as started:
        stack.given |= {"oci": f"oci://{started.address}", "password": started.password, "ca": started.ca_pem}
        yield started


def bootstrap(stack, options="", *, source=ROOT, signing="key", rotation=1, version=VERSION, before=""):
    return stack.program(
        f'key = SigningKey("key", rotation={rotation})',
        'private = {"auth": BasicAuth("sandbox", given.password), "tls": Tls(ca=given.ca)}',
        "def artifact(name):\n"
        '    return OciArtifact(name, url=f"{given.oci}/{name}", directory=name, signing=key, **private)',
        textwrap.dedent(before),
        f'flux = FluxBootstrapOci("prod", version="{version}", source={source}, signing={signing}, {options})',
        'pulumi.export("digest", flux.digest); pulumi.export("revision", flux.revision)',
        'pulumi.export("public_key", key.public_key); pulumi.export("private_key", key.private_key)',
    )


def conditions(cluster, kind="OCIRepository", name="flux-system", namespace="flux-system"):
    return {found["type"]: found for found in cluster.get(kind, name, namespace)["status"]["conditions"]}


def fetch_now(cluster):
    """Have Flux look at the root's tag, and return the source's conditions."""
    request = str(time.monotonic())
    root = ("OCIRepository", "flux-system", "flux-system")
    annotation = f"reconcile.fluxcd.io/requestedAt={request}"
    cluster.kubectl("annotate", *root[:2], "-n", root[2], "--overwrite", "--field-manager=flux", annotation)
    wait_until(lambda: cluster.get(*root)["status"].get("lastHandledReconcileAt") == request, what="the fetch")
    return conditions(cluster)


def pulled(tmp_path, registry):
    texts = flux_pull(tmp_path, f"{registry.open_address}/root:prod").values()
    objects = [item for text in texts for item in yaml.load_all(text, yaml.CSafeLoader) if "metadata" in item]
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in objects}


def test_an_empty_registry_from_bootstrap_through_changes_to_destroy(tmp_path, cluster, git, registry, stack):
    write_folder(stack.folder / "infrastructure", story.namespace("shop"), story.deployment("ingress", "shop"))
    write_folder(stack.folder / "apps", config_map("cart", "shop", region="${region}", token="${token}"))
    flux_push(tmp_path, f"{registry.open_address}/team:1.2.0", config_map("team"))
    git.commit(files(root=[config_map("from-git")]))
    options = """variables={"region": "eu", "token": Output.secret("s3cret")}, syncs=[
        Sync("apps", ["infrastructure"], source=artifact("apps"), prune_on_destroy=True),
        Sync("infrastructure", source=artifact("infrastructure"), health_checks=True),
        %s]"""
    team = 'Sync("team", source=OciSource(f"{given.oci}/team", semver="1.x", **private))'
    of_git = (
        'Sync("git", source=GitSource(given.url, auth=SshAuth(given.key, given.known_hosts)), prune_on_destroy=True)'
    )

    previewed = bootstrap(stack, options % f"{team}, {of_git}").preview()
    assert registry.writes() == []
    start = cluster.audit_mark()
    assert stack.up().changes == previewed.changes
    outputs = stack.outputs()
    previewed.says(outputs["digest"])
    assert outputs["revision"] == f"prod@{outputs['digest']}"
    for name in ("flux-system", "infrastructure", "apps"):
        assert conditions(cluster, name=name)["SourceVerified"]["status"] == "True"
    assert cluster.get("ConfigMap", "cart", "shop")["data"] == {"region": "eu", "token": "s3cret"}
    order = [(write.resource, write.subresource, write.name) for write in cluster.writes(start) if not write.dry_run]
    is_ready = next(i for i, write in enumerate(order) if write[:2] == ("pods", "status") and "ingress" in write[2])
    assert is_ready < order.index(("configmaps", None, "cart"))

    # The tag moves last, so Flux never sees a root without its signature.
    manifests = [path.rpartition("/")[2] for _, path in registry.writes() if path.startswith("/v2/root/manifests/")]
    by_digest, signature, _stack, _state, tag = dict.fromkeys(manifests)
    assert (by_digest, signature, tag) == (outputs["digest"], f"{outputs['digest'].replace(':', '-')}.sig", "prod")
    cosign_verify(tmp_path, outputs["public_key"], f"{registry.open_address}/root:prod")
    published = pulled(tmp_path, registry)
    assert published.keys() >= {"Deployment/source-controller", "OCIRepository/flux-system", "GitRepository/git"}
    assert published["Kustomization/apps"]["spec"]["dependsOn"] == [{"name": "infrastructure"}]
    assert not [word for word in ("s3cret", registry.password, "flux-components/", "pulumi") if word in str(published)]
    assert not [word for word in ("s3cret", registry.password, "PRIVATE KEY", "/program") if word in stack.state()]

    # A colleague's checkout is elsewhere, and has other times and modes.
    registry.requests.clear()
    stack.folder = shutil.copytree(stack.folder, stack.folder.with_name("elsewhere"), copy_function=shutil.copyfile)
    (stack.folder / "apps/configmap-cart.yaml").chmod(0o600)
    assert stack.up("--refresh", "--stack=test").changes == []
    stack.pulumi("stack", "select", "test")
    assert registry.writes() == []

    kept = uid(cluster.get("ConfigMap", "team", "default"))
    write_folder(stack.folder / "apps", config_map("till", "shop"))
    write_folder(stack.folder / "extra", config_map("extra"))
    bootstrap(stack, options % 'Sync("extra", source=artifact("extra"))')
    previewed = stack.preview().says("Kustomization extra, OCIRepository extra: added", "OCIRepository apps: digest")
    assert stack.up().changes == previewed.changes
    assert stack.outputs()["revision"] == f"prod@{stack.outputs()['digest']}" != outputs["revision"]
    assert "Kustomization/team" not in pulled(tmp_path, registry)
    syncs = {item["metadata"]["name"] for item in cluster.list("Kustomization")}
    assert syncs == {"flux-system", "infrastructure", "apps", "extra"}
    assert cluster.get("ConfigMap", "till", "shop") and cluster.get("ConfigMap", "extra", "default")
    assert uid(cluster.get("ConfigMap", "team", "default")) == kept
    assert cluster.get("ConfigMap", "from-git", "default") is None

    registry.requests.clear()
    stack.destroy()
    assert registry.writes() == []
    assert flux_objects(cluster) == {}
    assert cluster.get("ConfigMap", "cart", "shop") is None and cluster.get("Deployment", "ingress", "shop")


@pytest.mark.matrix
def test_a_moved_tag_is_not_applied_and_keys_passwords_and_flux_change_in_one_up(tmp_path, cluster, registry, stack):
    data.release_folder("2.9.4")
    tag = f"{registry.open_address}/root:prod"
    bootstrap(stack).up()
    first, installed = stack.outputs(), flux_objects(cluster)

    run_tool(tmp_path, "cosign", "generate-key-pair", "--output-key-prefix=stranger")
    forged = flux_push(tmp_path, tag, config_map("forged"))
    assert fetch_now(cluster)["SourceVerified"]["status"] == "False"
    cosign_sign(tmp_path, "stranger", f"{registry.open_address}/root@{forged}")
    assert fetch_now(cluster)["SourceVerified"]["status"] == "False"
    stack.preview().says(f"the tag has moved to {forged}")
    stack.up("--refresh")
    assert run_tool(tmp_path, "crane", "digest", tag).strip() == first["digest"]
    assert conditions(cluster)["Ready"]["status"] == "True"
    assert cluster.get("ConfigMap", "forged", "default") is None

    previewed = bootstrap(stack, rotation=2).preview()
    assert previewed.losses == []
    assert stack.up().changes == previewed.changes
    second = stack.outputs()
    assert second["digest"] == first["digest"] and second["public_key"] != first["public_key"]
    assert story.decoded(cluster.get("Secret", "flux-system-verify", "flux-system")) == {
        "cosign-1.pub": second["public_key"]
    }
    for outputs in (first, second):
        cosign_verify(tmp_path, outputs["public_key"], tag)

    registry.requests.clear()
    registry.password = stack.given["password"] = "rotated: p@ss/word"
    bootstrap(stack, rotation=2).up("--refresh")
    assert fetch_now(cluster)["Ready"]["status"] == "True"
    assert registry.writes() == []

    bootstrap(stack, rotation=3, version="2.9.4").up()
    assert stack.outputs()["revision"] == f"prod@{stack.outputs()['digest']}" != first["revision"]
    assert conditions(cluster)["SourceVerified"]["status"] == "True"
    assert flux_objects(cluster).items() >= installed.items()
    assert len(cluster.list("ReplicaSet", "flux-system")) == 2 * len(cluster.list("Deployment", "flux-system"))

    # A root that cannot verify cannot fetch its own repair.
    stack.given["stranger"] = (tmp_path / "stranger.pub").read_text()
    verifying = ROOT.replace("**private", "verify=%s, **private")
    bootstrap(stack, rotation=3, version="2.9.4", source=verifying % "given.stranger").preview(fails=True).says(
        "lacks the public half"
    )
    cluster.apply(story.secret("keys", **{"old.pub": stack.given["stranger"]}))
    bootstrap(stack, rotation=3, version="2.9.4", source=verifying % 'Existing("keys")').up(fails=True).says(
        "no matching signatures"
    )
    bootstrap(stack, rotation=3, version="2.9.4").up()
    assert conditions(cluster)["SourceVerified"]["status"] == "True"
    assert "suspend" not in cluster.get("Kustomization", "flux-system", "flux-system")["spec"]


def test_what_is_existing_or_only_pushes_stays_apart_and_no_tag_is_taken_over(
    tmp_path, cluster, registry, stack, new_stack, api_server
):
    login = base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
    docker_config = json.dumps({"auths": {registry.address: {"auth": login}}})
    pull_secret = story.secret("pull", "platform", **{".dockerconfigjson": docker_config})
    theirs = [
        cluster.apply(story.namespace("platform")),
        cluster.apply(pull_secret | {"type": "kubernetes.io/dockerconfigjson"}),
    ]
    run_tool(tmp_path, "cosign", "generate-key-pair")
    stack.given["cosign_key"] = (tmp_path / "cosign.key").read_text().replace("\n", "\r\n")
    pipelines = flux_push(tmp_path, f"{registry.open_address}/root:prod", config_map("theirs"), claim("theirs"))
    source = 'OciSource(f"{given.oci}/root", tag="prod", auth=Existing("pull"), tls=Tls(ca=given.ca))'
    start = cluster.audit_mark()

    def program(options=""):
        return bootstrap(stack, f'namespace=Existing("platform"), {options}', source=source, signing="given.cosign_key")

    stack.environment["DOCKER_CONFIG"] = str(tmp_path)
    assert "could not compare the registry" in program().preview().warnings
    (tmp_path / "config.json").write_text(docker_config)
    stack.up(fails=True).says("tag:", pipelines, "adopt=True")
    assert our_writes(cluster, start) == [] and registry.writes() == []

    program("adopt=True").up()
    assert not {"Namespace", "Secret"} & {item["kind"] for item in pulled(tmp_path, registry).values()}
    stack.destroy()
    assert flux_objects(cluster, "platform") == {}
    (tmp_path / "config.json").unlink()
    # Its own root needs no adopt, even with the state gone. Another stack's does.
    program('push_auth=BasicAuth("sandbox", given.password), interval="2m"').up()
    staging = new_stack(api_server, name="staging")
    staging.given = stack.given
    bootstrap(staging, signing="given.cosign_key").preview(fails=True).says("tag:", "someone else's", "adopt=True")
    assert conditions(cluster, name="platform", namespace="platform")["SourceVerified"]["status"] == "True"
    secrets = [story.decoded(secret) for secret in cluster.list("Secret") if secret["metadata"]["name"] != "pull"]
    assert not [word for word in (registry.password, login, "PRIVATE KEY") if word in str(secrets)]
    assert [cluster.get("Namespace", "platform"), cluster.get("Secret", "pull", "platform")] == theirs


@pytest.mark.matrix
def test_an_artifact_serves_a_sync_and_a_root_does_not_prune_data_that_another_artifact_delivered(
    tmp_path, cluster, registry, stack
):
    write_folder(stack.folder / "apps", config_map("hello"))
    plain = f'OciSource("{registry.open_address}/root", tag="prod", insecure=True)'
    sync = 'FluxSync("apps", install=flux, source=artifact("apps"), opts=ResourceOptions(depends_on=[flux]))'
    stack.program(
        (bootstrap(stack, source=plain, signing="False").folder / "__main__.py").read_text(),
        f'pulumi.export("apps", {sync}.revision)',
    ).up()
    pushed = run_tool(tmp_path, "crane", "digest", f"{registry.open_address}/apps:latest").strip()
    assert stack.outputs()["apps"] == pushed
    assert conditions(cluster, name="apps")["SourceVerified"]["status"] == "True"

    flux_push(tmp_path, f"{registry.open_address}/root:prod", config_map("theirs"), claim("theirs"))
    fetch_now(cluster)
    theirs = uid(wait_until(lambda: cluster.get("ConfigMap", "theirs", "default"), what="the unsigned root"))
    stack.up(fails=True).says("- ConfigMap/default/theirs", "prune=False", "PersistentVolumeClaim/default/theirs is")
    (stack.folder / "apps/configmap-hello.yaml").rename(stack.folder / "apps/.gitkeep")
    stack.preview(fails=True).says("holds no manifest any more")
    write_folder(stack.folder / "others", config_map("other"))
    twins = """
        for name in ("apps", "others"):
            OciArtifact(f"twin{name}", url=f"{given.oci}/twin", directory=name, **private)
    """
    bootstrap(stack, "prune=False", source=plain, signing="False", before=twins).preview(fails=True).says(
        "two components of this program"
    )
    stack.program(
        'OciArtifact("a", url=f"{given.oci}/apps", directory="apps", annotations={"token": Output.secret("s3cret")})'
    ).preview(fails=True).says("annotations: a secret Output")
    bootstrap(stack, "prune=False", source=plain, signing="False").up()
    assert stack.outputs()["revision"] == f"prod@{stack.outputs()['digest']}"
    assert uid(cluster.get("ConfigMap", "theirs", "default")) == theirs


@pytest.mark.matrix
def test_a_flux_that_the_cli_bootstrapped_from_git_moves_to_the_registry(cluster, git, registry, stack):
    git.commit(files(**{"clusters/prod": [config_map("hello"), claim("data")]}))
    flux_bootstrap(cluster, git)
    hello, installed = uid(cluster.get("ConfigMap", "hello", "default")), flux_objects(cluster)
    adopting = 'namespace=Existing("flux-system"), adopt=True'
    # The artifact holds the public key, which only `up` makes.
    bootstrap(stack, adopting).preview().says("flux-system not foreseen")
    stack.up(fails=True).says("PersistentVolumeClaim/default/data is", "prune=False")
    assert cluster.get("Kustomization", "flux-system", "flux-system")["spec"]["sourceRef"]["kind"] == "GitRepository"

    # The tag moves long before the root is applied, and anyone may resume the root after a run has failed.
    with story.rejecting(cluster, "deployments", "helm-controller"):
        bootstrap(stack, f"{adopting}, prune=False").up(fails=True).says("rejected by policy", "is suspended")
    assert cluster.get("Kustomization", "flux-system", "flux-system")["spec"]["prune"] is False
    stack.up(fails=True).says("flux resume")
    flux(cluster, "resume", "kustomization", "flux-system")
    stack.up()
    bootstrap(stack, adopting).up()
    root = cluster.get("Kustomization", "flux-system", "flux-system")
    assert root["spec"]["prune"] and root["status"]["lastAppliedRevision"] == f"prod@{stack.outputs()['digest']}"
    assert uid(cluster.get("ConfigMap", "hello", "default")) == hello
    assert flux_objects(cluster).items() >= installed.items()
