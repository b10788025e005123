"""No edit of the program destroys by accident."""

import textwrap

import pytest

from tests.e2e import story
from tests.e2e.stack import VERSION
from tests.e2e.story import (
    commit_platform,
    config_map,
    files,
    flux_objects,
    on_both_clis,
    our_writes,
    platform_workloads,
)

SOURCE = "GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))"


def named(stack, install, sync, *, install_options="", sync_options=""):
    return stack.program(
        f'install = FluxInstall("{install}", version="{VERSION}", {install_options})',
        f'FluxSync("{sync}", install=install, source={SOURCE}, path="apps", {sync_options})',
    )


def alias(name):
    return f'opts=ResourceOptions(aliases=[pulumi.Alias(name="{name}")])'


@on_both_clis
def test_namespace_and_secret_go_from_owned_to_existing_and_back(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    stack.flux().up()
    installed = flux_objects(cluster)
    existing_namespace, existing_secret = 'namespace=Existing("flux-system")', 'Existing("apps-auth")'
    start = cluster.audit_mark()

    assert stack.flux(existing_namespace).preview().losses == []
    stack.up()
    assert stack.up().changes == []
    stack.flux(existing_namespace, auth=existing_secret).preview(fails=True).says('retain=["secrets"]', "pulumi up")
    stack.up("--continue-on-error", fails=True)
    stack.flux(existing_namespace, 'retain=["secrets"]').up()
    stack.flux(existing_namespace, auth=existing_secret).up()
    assert flux_objects(cluster) == installed

    stack.flux().up()
    assert flux_objects(cluster) == installed
    assert our_writes(cluster, start, verbs=["delete"]) == []

    stack.flux('retain=["namespace"]', 'retain=["secrets"]').up()
    stack.flux(existing_namespace, auth=existing_secret).up()
    stack.destroy()
    assert flux_objects(cluster) == {name: installed[name] for name in ("Namespace/flux-system", "Secret/apps-auth")}

    # They were last said to be someone else's.
    stack.flux().preview(fails=True).says("Namespace flux-system", "adopt=True")
    stack.flux("adopt=True", "adopt=True").up()
    stack.destroy()
    assert flux_objects(cluster) == {}


@on_both_clis
def test_renaming_works_with_an_alias_and_is_refused_without(cluster, git, stack):
    commit_platform(git)
    named(stack, "flux", "apps").up()
    workloads, installed = platform_workloads(cluster), flux_objects(cluster)

    # Replacing the step that deletes must not make it delete.
    claims = [resource["urn"] for resource in stack.resources() if resource["type"].endswith(":Claim")]
    stack.up("--replace", claims[0], fails=True).says("leave it out of --replace")
    stack.up("--replace", claims[1])
    assert stack.up().changes == []
    assert flux_objects(cluster) == installed

    start = cluster.audit_mark()
    named(stack, "gitops", "apps").preview(fails=True).says("aliases=[", "FluxInstall::flux")
    stack.up("--continue-on-error", fails=True)
    named(stack, "gitops", "apps", install_options="adopt=True").up("--continue-on-error", fails=True)
    named(stack, "flux", "apps", install_options='namespace="other"').preview(fails=True).says("namespace: changing it")
    named(stack, "flux", "apps", sync_options='object_name="other"').preview(fails=True).says("object_name:")
    assert our_writes(cluster, start) == []

    assert (
        named(stack, "gitops", "platform", install_options=alias("flux"), sync_options=alias("apps")).up().losses == []
    )
    assert named(stack, "gitops", "platform").up().changes == []
    assert flux_objects(cluster) == installed

    stack.destroy()
    assert flux_objects(cluster) == {}
    assert platform_workloads(cluster) == workloads


@pytest.mark.matrix
@on_both_clis
def test_a_renamed_or_removed_sync_leaves_its_workloads(cluster, git, stack):
    git.commit(files(apps=[config_map("hello")]))
    named(stack, "flux", "apps", sync_options="prune_on_destroy=True").up()
    hello = story.uid(cluster.get("ConfigMap", "hello", "default"))

    broken = f'source={SOURCE.replace("auth=", "branch=given.typo, auth=")}, path="apps", wait_for_ready=False'
    stack.given["typo"] = "mian"
    stack.flux(sync=None, after=f'FluxSync("renamed", install=install, {broken})').up(fails=True).says(
        "applied nothing yet"
    )
    assert story.uid(cluster.get("ConfigMap", "hello", "default")) == hello

    named(stack, "flux", "renamed").up("--continue-on-error")
    assert [item["metadata"]["name"] for item in cluster.list("Kustomization")] == ["renamed"]
    assert story.uid(cluster.get("ConfigMap", "hello", "default")) == hello

    stack.flux(sync=None).up()
    assert cluster.list("Kustomization") + cluster.list("GitRepository") + cluster.list("Secret", "flux-system") == []
    assert story.uid(cluster.get("ConfigMap", "hello", "default")) == hello

    twice = f'FluxSync("again", install=install, object_name="apps", source={SOURCE})'
    stack.flux(after=twice).preview(fails=True).says("would both own")


def test_a_sync_is_pointed_elsewhere_with_no_flag_while_it_prunes_no_data(cluster, git, stack):
    git.commit(files(apps=[config_map("hello")], other=[config_map("other")]))
    git.commit(files(apps=[config_map("release")]), branch="next")
    stack.given |= {"https_url": git.https_url, "ca": git.ca_pem, "token": git.token}
    stack.flux(sync='path="apps"').up()
    over_https = "GitSource(given.https_url, auth=BearerAuth(given.token), tls=Tls(ca=given.ca))"

    stack.flux(sync='path="other"').preview().says("- ConfigMap/default/hello", "+ ConfigMap/default/other")
    stack.flux(sync='path="apps"', source=over_https).preview().says("change nothing else")
    assert cluster.get("ConfigMap", "hello", "default")

    stack.flux(sync='path="./apps/"', source=SOURCE.replace("auth=", 'branch="next", auth=')).up()
    assert cluster.get("ConfigMap", "release", "default")

    stack.flux(sync='path="other"', source=over_https).up()
    assert cluster.get("ConfigMap", "hello", "default") is None
    assert cluster.get("ConfigMap", "other", "default")
    assert set(cluster.get("Secret", "apps-auth", "flux-system")["data"]) == {"bearerToken", "ca.crt"}


@on_both_clis
def test_a_dependency_that_fails_does_not_cost_the_namespace_or_the_secret(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    stack.flux().up()
    installed = flux_objects(cluster)
    failing = """
        import pulumi_kubernetes as k8s
        broken = k8s.core.v1.Secret("broken", metadata={"name": "broken", "namespace": "default"})
    """
    with story.rejecting(cluster, "secrets", "broken", group=""):
        waits = 'namespace=Existing("flux-system"), opts=ResourceOptions(depends_on=[broken])'
        stack.flux(waits, before=failing).up("--continue-on-error", fails=True).says("this run deletes nothing")
        unrelated = 'k8s.core.v1.ConfigMap("unrelated", metadata={"name": late("name", "unrelated")})'
        stack.flux(auth="Existing(broken)", before=failing, after=unrelated)
        stack.up("--continue-on-error", fails=True).says("this run deletes nothing")
        assert cluster.get("ConfigMap", "unrelated", "default")
        renamed = f'FluxInstall("renamed", version="{VERSION}", opts=ResourceOptions(depends_on=[broken]))'
        stack.program(failing, renamed).up("--continue-on-error", fails=True)
        behind = 'provider = k8s.Provider("new", opts=ResourceOptions(depends_on=[broken]))'
        stack.flux("opts=ResourceOptions(provider=provider)", None, before=textwrap.dedent(failing) + behind)
        stack.up("--continue-on-error", fails=True).says("this run deletes nothing")
    assert flux_objects(cluster) == installed

    # A claim that --target leaves out has not failed.
    stack.flux(before=failing, after=f'FluxSync("new", install=install, source={SOURCE})').up("--target", "**::broken")
    assert flux_objects(cluster) == installed


@pytest.mark.matrix
def test_lost_state_is_adopted_and_refresh_repairs_drift(cluster, git, stack, new_stack):
    git.commit(files(root=[config_map("hello")]))
    with_images = 'controllers=Controllers(components_extra=["image-reflector-controller"])'
    stack.flux(with_images).up()
    installed = flux_objects(cluster)

    reborn = new_stack(cluster).flux(f"{with_images}, adopt=True", "adopt=True")
    reborn.up()
    assert flux_objects(cluster) == installed
    renamed = f'FluxInstall("renamed", version="{VERSION}", {with_images}, adopt=True, {alias("flux")})'
    new_stack(cluster).program(renamed).up()
    reborn.flux(f"{with_images}, adopt=True, {alias('renamed')}").up("--refresh")
    assert flux_objects(cluster) == installed

    cluster.delete("CustomResourceDefinition", "buckets.source.toolkit.fluxcd.io")
    cluster.delete("Deployment", "kustomize-controller", "flux-system")
    cluster.patch("GitRepository", "apps", "flux-system", {"spec": {"interval": "7h"}})
    reborn.flux(with_images).up("--refresh")
    assert flux_objects(cluster).keys() == installed.keys()
    assert cluster.get("GitRepository", "apps", "flux-system")["spec"]["interval"] == "1m0s"
    assert reborn.up("--refresh", "--expect-no-changes").changes == []

    reborn.flux().up()
    assert cluster.get("Deployment", "image-reflector-controller", "flux-system") is None
    assert cluster.get("CustomResourceDefinition", "imagepolicies.image.toolkit.fluxcd.io") is None
    reborn.destroy()
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_resources_of_the_program_can_change_and_cannot_be_adopted_from_under_it(cluster, stack):
    theirs = """
        import pulumi_kubernetes as k8s
        namespace = k8s.core.v1.Namespace("flux-system", metadata={"name": "flux-system"})
        pull = k8s.core.v1.Secret("pull", metadata={"name": "pull", "namespace": namespace.metadata.name},
                                  type="kubernetes.io/dockerconfigjson", string_data={".dockerconfigjson": '{"a": %d}'})
    """
    install = "namespace=Existing(namespace), controllers=Controllers(image_pull_secret=Existing(pull))"
    stack.flux(install, None, before=theirs % 1).up()
    installed = flux_objects(cluster)

    # Their provider deletes a Secret before it makes it anew.
    assert {step.name for step in stack.flux(install, None, before=theirs % 2).up().losses} == {"pull"}
    stack.flux("adopt=True", None).up(fails=True).says("another resource of this program", "retain_on_delete=True")
    assert flux_objects(cluster) == installed
