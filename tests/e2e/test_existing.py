"""Existing means hands off, and nothing is taken over silently."""

import base64

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, flux_objects, on_both_clis, our_writes, uid


def test_an_existing_namespace_and_secret_are_never_written(cluster, git, stack):
    commit = git.commit(files(root=[config_map("hello")]))
    stack.flux('namespace=Existing("platform")', auth='Existing("git-auth")')
    start = cluster.audit_mark()

    assert "the Existing Namespace platform does not exist" in stack.preview().warnings
    stack.up(fails=True).says("the Existing Namespace platform does not exist")
    cluster.apply(story.namespace("platform"), story.secret("git-auth", "platform", identity=git.private_key))
    assert "needs identity and known_hosts" in stack.preview().warnings
    stack.up(fails=True).says("source.auth", "lacks a key")
    assert our_writes(cluster, start) == []

    cluster.apply(story.git_secret(git, "platform"))
    theirs = [cluster.get("Namespace", "platform"), cluster.get("Secret", "git-auth", "platform")]
    start = cluster.audit_mark()
    previewed = stack.preview()
    assert our_writes(cluster, start) == []
    assert stack.up().changes == previewed.changes
    assert cluster.get("ConfigMap", "hello", "default")["data"] == {"from": "git"}
    assert stack.outputs()["revision"] == f"main@sha1:{commit}"
    everything_stored = stack.pulumi("stack", "export", "--show-secrets")
    assert git.private_key.splitlines()[2] not in everything_stored
    assert base64.b64encode(git.private_key.encode()).decode()[100:160] not in everything_stored

    assert stack.up("--expect-no-changes").changes == []
    assert stack.up("--refresh").changes == []
    stack.destroy()
    assert flux_objects(cluster, "platform") == {}
    assert cluster.get("ConfigMap", "hello", "default")
    stack.up()

    assert [cluster.get("Namespace", "platform"), cluster.get("Secret", "git-auth", "platform")] == theirs
    touched = [
        write
        for write in cluster.writes(start)
        if (write.resource, write.name) in (("namespaces", "platform"), ("secrets", "git-auth"))
    ]
    assert touched == []


@pytest.mark.matrix
@on_both_clis
def test_the_same_program_may_make_the_namespace_key_and_secret(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    theirs = """
        import pulumi_kubernetes as k8s, pulumi_tls as tls
        namespace = k8s.core.v1.Namespace("platform")
        key = tls.PrivateKey("key", algorithm="RSA")
        keys = {"identity": key.private_key_pem, "identity.pub": key.public_key_openssh}
        keys["known_hosts"] = given.known_hosts
        secret = k8s.core.v1.Secret("git-auth", metadata={"namespace": namespace.metadata.name}, string_data=keys)
    """
    register_key = """
        key.public_key_openssh.apply(pathlib.Path("registered.pub").write_text)
    """
    stack.flux("namespace=Existing(namespace)", auth="Existing(secret)", before=theirs, after=register_key)

    previewed = stack.preview()
    assert "Existing" not in previewed.warnings
    with story.registering_key(git, stack.folder / "registered.pub"):
        assert stack.up().changes == previewed.changes
    assert cluster.get("ConfigMap", "hello", "default")
    (secret,) = [item for item in cluster.list("Secret") if item["metadata"]["name"].startswith("git-auth")]
    name = secret["metadata"]["namespace"]
    namespace = cluster.get("Namespace", name)

    stack.program(theirs).up()
    assert flux_objects(cluster, name) == {}
    assert cluster.get("Namespace", name) == namespace
    assert cluster.get("Secret", secret["metadata"]["name"], name) == secret
    assert "tls:index/privateKey:PrivateKey" in [resource["type"] for resource in stack.resources()]


def test_what_is_already_there_is_taken_only_with_adopt(cluster, git, stack, new_stack):
    git.commit(files(root=[config_map("hello")]))
    namespace = cluster.apply(story.namespace("flux-system"))
    start = cluster.audit_mark()
    stack.flux().preview(fails=True).says('Existing("flux-system")', "adopt=True")
    stack.up(fails=True).says("already exists")
    assert our_writes(cluster, start) == []

    secret = cluster.apply(story.secret("apps-auth"))
    stack.flux("adopt=True").preview(fails=True).says(
        "Secret flux-system/apps-auth", 'Existing("apps-auth")', "adopt=True"
    )
    stack.flux("adopt=True", "adopt=True").up()
    assert uid(cluster.get("Namespace", "flux-system")) == uid(namespace)
    assert uid(cluster.get("Secret", "apps-auth", "flux-system")) == uid(secret)
    installed = flux_objects(cluster)

    other = new_stack(cluster, name="other")
    other.flux(sync=None).preview(fails=True).says("urn:pulumi:test::story::", "Existing(...)", "adopt=True")
    other.flux('namespace="second", adopt=True', None).preview(fails=True).says('already runs in "flux-system"')

    # Once another stack has adopted Flux, the first one's destroy must leave it.
    other.flux("adopt=True", "adopt=True").up()
    stack.destroy()
    assert flux_objects(cluster) == installed
    other.destroy()
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_an_earlier_sync_may_deliver_an_existing_secret(cluster, git, stack):
    git.commit(files(base=[story.git_secret(git, "platform")], apps=[config_map("hello")]))
    cluster.apply(story.namespace("platform"))
    source = 'GitSource(given.url, auth=Existing("git-auth"))'
    later = f'FluxSync("later", install=install, after=[sync], path="apps", source={source})'
    stack.flux('namespace=Existing("platform")', 'path="base"', after=later).up()
    assert cluster.get("ConfigMap", "hello", "default")
