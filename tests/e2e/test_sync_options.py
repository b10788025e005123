"""The options of a sync, carried out by the real controllers."""

import json

import pytest

from tests.e2e import story
from tests.e2e.forecasts import Flux
from tests.e2e.story import config_map, files
from tests.sandbox import openpgp

SOURCE = "GitSource(given.url, auth=SshAuth(given.key, given.known_hosts)%s)"
INSTALL = 'install = FluxInstall("flux", version="2.9.4")'
COMPONENT = {
    "apiVersion": "kustomize.config.k8s.io/v1alpha1",
    "kind": "Component",
    "resources": ["configmap-extra.yaml"],
}
REGION_PATCH = json.dumps(config_map("%s", region="${region}"))


def data_of(cluster, name, namespace="default"):
    return (cluster.get("ConfigMap", name, namespace) or {}).get("data")


def sources(cluster):
    return sorted(item["metadata"]["name"] for item in cluster.list("GitRepository"))


@pytest.mark.matrix
def test_the_options_of_a_build_are_foreseen_and_applied(cluster, git, stack):
    fixed = config_map("fixed", size="${size}") | {"immutable": True}
    apps = [story.deployment("web"), config_map("settings"), fixed]
    git.commit(files(apps=apps, extra=[config_map("extra")]) | {"extra/kustomization.yaml": json.dumps(COMPONENT)})
    cluster.apply(story.namespace("flux-system"))
    program = f"""
        import pulumi_kubernetes as k8s
        install = FluxInstall("flux", version="2.9.4", namespace=Existing("flux-system"))
        where = {{"namespace": "flux-system", "name": "cluster"}}
        FluxSync("apps", install=install, source={SOURCE % ', timeout="1h"'}, path="apps", %s)
    """
    stack.program(program % "").up()

    values = 'values = k8s.core.v1.ConfigMap("values", metadata=where, data={"region": "eu", "size": "none"})'
    with_values = program.replace("FluxSync(", f"{values}; FluxSync(")
    options = f"""
        name_prefix="eu-", name_suffix="-1", components=["../extra", "../absent"], ignore_missing_components=True,
        images=[Image("example.test/app", new_tag="1.10")], patches=[{REGION_PATCH % "settings"}],
        common_labels={{"team": "shop"}}, common_annotations={{"owner": "someone"}}, retry_interval="20s", timeout="2m",
        variables_from=[VariablesFrom("ConfigMap", values), VariablesFrom("Secret", "absent", optional=True)],
        health_checks=[{{"apiVersion": "v1", "kind": "ConfigMap", "name": "eu-settings-1", "namespace": "default"}}],
        health_check_expressions=[HealthCheckExpression(api_version="v1", current="true", failed="%s")],
        ignore_drift=[IgnoreDrift(["/data/from"])], force=True, variables={{"size": "%s"}}"""
    stack.program(with_values % (options % ("false", "small"))).preview().says("known only during `up`")
    stack.up().says("+ Deployment/default/eu-web-1", "+ ConfigMap/default/eu-extra-1", "- Deployment/default/web")
    web = cluster.get("Deployment", "eu-web-1", "default")
    assert web["spec"]["template"]["spec"]["containers"][0]["image"] == "example.test/app:1.10"
    assert (web["metadata"]["labels"]["team"], web["metadata"]["annotations"]["owner"]) == ("shop", "someone")
    assert data_of(cluster, "eu-settings-1") == {"from": "git", "region": "eu"}
    assert data_of(cluster, "eu-fixed-1") == {"size": "small"} and not cluster.get("Deployment", "web", "default")
    assert not stack.up("--refresh").changes

    cluster.patch("ConfigMap", "eu-settings-1", "default", {"data": {"from": "an autoscaler"}})
    run = stack.program(with_values % (options % ("false", "large"))).up().says("deleted and made anew")
    assert "eu-settings-1" not in run.output
    assert data_of(cluster, "eu-settings-1")["from"] == "an autoscaler"
    assert data_of(cluster, "eu-fixed-1") == {"size": "large"}

    unhealthy = options % ("data.region == 'eu'", "large")
    stack.program(with_values % unhealthy).up(fails=True).says("HealthCheckFailed")
    stack.destroy()


@pytest.mark.matrix
def test_syncs_share_sources_and_are_suspended_without_a_loss(cluster, git, stack):
    git.commit(files(base=[story.namespace("shop")], apps=[config_map("app")], other=[config_map("other")]))

    def program(base='path="base"', more="", ref=""):
        return stack.program(
            INSTALL,
            f'base = FluxSync("base", install=install, source={SOURCE % ref}, {base})',
            'apps = FluxSync("apps", install=install, source=base, path="apps", after=[base])',
            'pulumi.export("revision", apps.revision)',
            more,
        )

    assert program().preview().output.count("+ ConfigMap/default/app") == 1
    program('path="base", suspend=True').up()
    assert not cluster.get("Namespace", "shop") and not data_of(cluster, "app")
    program().up().says("+ Namespace/shop")
    assert data_of(cluster, "app") and sources(cluster) == ["base"]
    shop = story.uid(cluster.get("Namespace", "shop"))

    # A suspension puts a loss off, and the run that would lift it is refused.
    program('path="other", suspend=True').up().says("is suspended. Once resumed")
    program('path="other"').up(fails=True).says("Namespace/shop is pruned")
    program().up()
    # The source changes before the Kustomization is suspended.
    git.commit({"base/namespace-shop.yaml": json.dumps(config_map("instead"))}, branch="next")
    program('path="base", suspend=True', ref=', branch="next"').up(fails=True).says("Namespace/shop is pruned if")
    stack.program(INSTALL, 'FluxSync("base", install=install, source=SourceRef("GitRepository", "base"), path="base")')
    stack.up(fails=True).says("GitRepository flux-system/base is this component's, and this change would delete it")
    assert story.uid(cluster.get("Namespace", "shop")) == shop

    spec = {"interval": "1h", "url": git.url, "ref": {"branch": "main"}, "secretRef": {"name": "git-auth"}}
    theirs = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "theirs", "default", spec=spec)
    cluster.apply(story.git_secret(git, "default"), theirs)
    mark, borrowed = cluster.audit_mark(), 'SourceRef("GitRepository", "theirs", namespace="default")'
    more = f'FluxSync("other", install=install, source={borrowed}, path="other", prune_on_destroy=True)'
    program(more=more).up().says("+ ConfigMap/default/other")
    assert data_of(cluster, "other") and not stack.up("--refresh").changes
    program().up()
    assert not data_of(cluster, "other") and sources(cluster) == ["base", "theirs"]
    assert not [write for write in story.our_writes(cluster, mark) if write.name == "theirs"]
    cluster.delete("GitRepository", "theirs", "default")
    stack.destroy()


@pytest.mark.matrix
def test_a_sync_applies_to_another_cluster_and_proves_nothing_about_this_one(cluster, second_cluster, git, stack):
    git.commit(files(root=[story.namespace("flux-system"), config_map("app", "flux-system")]))
    stack.given["remote"] = second_cluster.kubeconfig.read_text()
    options = "remote_kubeconfig=Output.secret(given.remote), "
    stack.flux(sync=options).up().says("not foreseen: it applies to another cluster")
    delivered = second_cluster.get("ConfigMap", "app", "flux-system")
    assert delivered and not data_of(cluster, "app", "flux-system")
    assert second_cluster.server not in stack.state()

    # As when someone copies the object from there, with its labels.
    copy = config_map("app", "flux-system")
    copy["metadata"]["labels"] = delivered["metadata"]["labels"]
    cluster.apply(copy)
    stack.destroy(fails=True).says("ConfigMap flux-system/app")
    cluster.delete("ConfigMap", "app", "flux-system")

    stack.flux(sync=options + "prune_on_destroy=True").up()
    stack.destroy()
    assert not second_cluster.get("ConfigMap", "app", "flux-system")
    assert (
        "deletionTimestamp"
        in (second_cluster.get("Namespace", "flux-system") or {"metadata": ["deletionTimestamp"]})["metadata"]
    )


@pytest.mark.matrix
def test_a_bootstrap_takes_the_options_in_its_root_and_its_syncs(cluster, git, stack):
    in_git = story.kustomization("in-git", "./base", sourceRef={"kind": "GitRepository", "name": "flux-system"})
    settings = config_map("cluster", "flux-system", region="eu", zone="a")
    folders = {"clusters/prod": [in_git, config_map("direct")], "base": [settings]}
    git.commit(files(**folders, apps=[config_map("app", zone="${zone}")], held=[config_map("held")]))
    options = f"""
        common_labels={{"team": "platform"}}, patches=[{REGION_PATCH % "direct"}], variables={{"region": "root"}},
        variables_from=[VariablesFrom("ConfigMap", "optional", optional=True)],
        health_checks=[{{"kind": "Deployment", "name": "source-controller", "namespace": "flux-system"}}],
        timeout="3m", retry_interval="20s", force=True, ready_timeout="%s",
        syncs=[
            Sync("apps", after="in-git", path="apps", name_prefix="eu-", patches=[{REGION_PATCH % "app"}],
                 variables={{"region": "own"}}, variables_from=[VariablesFrom("ConfigMap", "cluster")]),
            Sync("held", path="held", suspend=%s),
        ]
    """
    stack.bootstrap(options % ("4m", True), version="2.9.4").up()
    assert data_of(cluster, "direct")["region"] == "root" and not data_of(cluster, "held")
    assert data_of(cluster, "eu-app") == {"region": "own", "zone": "a"}
    assert cluster.get("Deployment", "source-controller", "flux-system")["metadata"]["labels"]["team"] == "platform"

    def generations():
        objects = (item for kind in ("Deployment", "Kustomization") for item in cluster.list(kind, "flux-system"))
        return {item["metadata"]["name"]: item["metadata"]["generation"] for item in objects}

    before, commit = generations(), stack.outputs()["commit"]
    assert story.reconcile(cluster)["status"] == "True" and not stack.up("--refresh").changes
    stack.bootstrap(options % ("9m", True), version="2.9.4").up()
    assert (generations(), stack.outputs()["commit"]) == (before, commit)

    stack.bootstrap(options % ("9m", False), version="2.9.4").up().says("+ ConfigMap/default/held")
    assert data_of(cluster, "held")
    stack.bootstrap(options % ("9m", True), version="2.9.4").up()
    assert cluster.get("Kustomization", "held", "flux-system")["spec"]["suspend"]
    stack.destroy()


@pytest.mark.matrix
def test_a_root_verifies_its_commits_and_includes_another_source(cluster, git, stack):
    git.commit(files(base=[config_map("base")]))
    with openpgp.key_ring() as ring:
        stack.given |= {"public": ring.public, "private": ring.private}
    include = ', include=[Include("flux-system", from_path="base", to_path="copied")]'
    options = "commit_options=CommitOptions(signing_key=given.private), "
    options += f'syncs=[Sync("apps", source={SOURCE % include}, path="copied")]'
    stack.bootstrap(options, source=SOURCE % ", verify=given.public").up()
    assert data_of(cluster, "base")

    git.commit(files(**{"clusters/prod": [config_map("unsigned")]}))
    story.reconcile(cluster)
    conditions = cluster.get("GitRepository", "flux-system", "flux-system")["status"]["conditions"]
    assert "InvalidCommitSignature" in str(conditions) and not data_of(cluster, "unsigned")


@pytest.mark.matrix
def test_a_flux_that_is_managed_elsewhere_refuses_a_field_that_it_lacks(cluster, git, stack, new_stack):
    git.commit(files(root=[config_map("app")]))
    stack.flux(sync=None).up()
    sync = f'FluxSync("apps", namespace="flux-system", source={SOURCE % ""}, always_substitute=True)'
    new_stack(cluster).program(sync).up(fails=True).says("substituteStrategy")
    assert not data_of(cluster, "app")


@pytest.mark.matrix
def test_an_instances_sync_takes_the_options(cluster, git, stack):
    git.commit(files(root=[config_map("app")]))
    options = f'name_prefix="eu-", patches=[{REGION_PATCH % "app"}], variables={{"region": "eu"}}, retry_interval="20s"'
    stack.operator(options).up()
    assert data_of(cluster, "eu-app") == {"from": "git", "region": "eu"}


def test_a_new_patch_or_image_that_matches_nothing_is_refused(cluster, git, tmp_path):
    flux = Flux(cluster, git, tmp_path)
    git.commit(files(apps=[story.deployment("web"), config_map("old"), config_map("kept")]))

    def patch(body, **target):
        return {"patch": json.dumps(body, indent=0), "target": target}

    def adding(path, value, **target):
        return patch([{"op": "add", "path": path, "value": value}], **target)

    patches = [
        adding("/metadata/labels", {"team": "shop"}, name="web"),
        adding("/metadata/annotations", {"a": "b"}, labelSelector="team=shop"),
        adding("/data/from", "git", name="kept"),
        patch(config_map("any") | {"$patch": "delete"}, name="old"),
    ]
    images = [{"name": "example.test/app", "newName": "mirror.test/app"}]
    objects = flux.sync("apps", patches=patches, images=images, namePrefix="eu-")
    found = flux.forecast(objects)
    assert not found.refusal and found.names("create") == {"Deployment/default/eu-web", "ConfigMap/default/eu-kept"}

    idle = {"patches": [*patches, adding("/a", "b", name="wbe")], "images": [*images, {"name": "app", "newTag": "1"}]}
    lines = flux.forecast(flux.sync("apps", **idle)).refusal.splitlines()
    assert [line.partition(": matches nothing")[0] for line in lines] == ["patches[4]", "images[1]"]

    flux.apply(objects)
    git.commit({"apps/deployment-web.yaml": json.dumps(config_map("instead"))})
    found = flux.forecast(flux.sync("apps", patches=patches, images=images, namePrefix="us-"))
    assert not found.refusal and "ConfigMap/default/us-instead" in found.names("create")
