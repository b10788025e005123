"""The options of a sync, in each component that takes them. Flux's CRDs judge them in test_sync_fields.py."""

import json

import pulumi
import pytest
import yaml

from flux_components import (
    AccessKeyAuth,
    BasicAuth,
    BucketSource,
    CommitOptions,
    Controllers,
    Dependency,
    Existing,
    FluxBootstrapGit,
    FluxBootstrapOci,
    FluxInstall,
    FluxInstance,
    FluxOperator,
    FluxSync,
    GitSource,
    IgnoreDrift,
    Image,
    KubeconfigFrom,
    OciSource,
    OptionError,
    SourceRef,
    Sts,
    Sync,
    VariablesFrom,
    WorkloadIdentity,
    testing,
)
from flux_components.config.modes import flux_config
from flux_components.config.nodes import Node
from flux_components.forecast.drift_rules import is_left_to_others
from flux_components.model.objects import Ref
from flux_components.options.selectors import selects
from flux_components.options.settings import delivery_settings
from flux_components.ownership.deliveries import Deliveries
from tests.e2e import story
from tests.sandbox import data

URL, OCI, S3 = "https://git.example.test/fleet", "oci://registry.example.test/fleet", "https://s3.example.test"
GIT, THEIRS = GitSource(URL, auth=BasicAuth("robot", "password")), Existing("theirs")
SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA someone"
READY = "pulumi-python:dynamic/flux-components:SyncReady"
DROP = [{"op": "remove", "path": "/spec/replicas"}]


def kubeconfig(**user):
    return json.dumps(
        {
            "current-context": "edge",
            "contexts": [{"name": "edge", "context": {"cluster": "edge", "user": "flux"}}],
            "clusters": [{"name": "edge", "cluster": {"server": "https://edge.example.test"}}],
            "users": [{"name": "flux", "user": user}, {"name": "other", "user": {"exec": {"command": "login"}}}],
        }
    )


def settings(**arguments):
    return delivery_settings(arguments)


def late(value):
    return pulumi.CustomResource("cloud:index:Thing", f"thing-{value}", {}).id.apply(lambda _: value)


def install(version="2.9.4", **arguments):
    return FluxInstall("flux", version=version, **arguments)


def bootstrap(**arguments):
    return FluxBootstrapGit("prod", **{"version": "2.9.4", "source": GIT, **arguments})


def instance(version="2.9.4", **arguments):
    return FluxInstance("flux", operator=FluxOperator("operator", version="0.58.1"), version=version, **arguments)


def spec(result, name, kind="Kustomization"):
    return result.object(kind, name).manifest["spec"]


def published(result, file):
    return {
        (item["kind"], item["metadata"]["name"]): item
        for item in yaml.safe_load_all(result.published["prod"].files[f"flux-system/{file}"])
        if item
    }


MISTAKES = [
    (lambda: settings(images=[{"name": "web"}]), "Image", "changes nothing"),
    (lambda: settings(images=[{"name": "web", "newTag": 1.10}]), "Image.new_tag", "in quotes"),
    (lambda: settings(images=[{"name": "web", "tag": "1"}]), "tag", "new_tag"),
    (lambda: settings(images=["web:1"]), r"images\[0\]", "Image(...)"),
    (lambda: Image("web", new_tag="web:1"), "Image.new_tag", "the tag alone"),
    (lambda: settings(components=["https://example.test/a"]), r"components\[0\]", "from path"),
    (lambda: settings(components=["/tls"]), r"components\[0\]", "from path"),
    (lambda: settings(ignore_missing_components=True), "ignore_missing_components", "without components"),
    (lambda: settings(name_prefix="EU_"), "name_prefix", "lower-case"),
    (lambda: settings(common_labels={"kustomize.toolkit.fluxcd.io/name": "a"}), "common_labels", "Leave it out"),
    (lambda: settings(patches=[{"patch": {"spec": {}}, "target": {"kind": "A"}}]), r"patches\[0\]", "metadata.name"),
    (lambda: settings(patches=[{"kind": "A", "metadata": {"name": "a"}, "b": {1}}]), r"patches\[0\]", "type set"),
    (lambda: settings(variables_from=["cluster"]), r"variables_from\[0\]", "VariablesFrom(...)"),
    (lambda: VariablesFrom("Map", "cluster"), "VariablesFrom.kind", "ConfigMap, Secret"),
    (
        lambda: settings(health_check_expressions=[{"apiVersion": "a/v1", "current": "true"}]),
        "health_check_expressions",
        "without health_checks",
    ),
    (lambda: IgnoreDrift(["spec.replicas"]), r"IgnoreDrift.paths\[0\]", "JSON pointer"),
    (lambda: settings(timeout="soon"), "timeout", "duration"),
    (lambda: settings(remote_kubeconfig="~/.kube/edge"), "remote_kubeconfig", "not its path"),
    (lambda: settings(remote_kubeconfig=kubeconfig(exec={"command": "aws"})), "remote_kubeconfig", "a program"),
    (lambda: settings(remote_kubeconfig=kubeconfig(tokenFile="/token")), "remote_kubeconfig", "--flatten"),
    (lambda: KubeconfigFrom("ConfigMap", "edge", key="a"), "KubeconfigFrom.key", "no effect"),
    (lambda: GitSource(URL, verify="keys.asc"), "GitSource.verify", "no public key"),
    (lambda: GitSource(URL, verify=[]), "GitSource.verify", "at least one"),
    (lambda: GitSource(URL, verify_mode="commit"), "GitSource.verify_mode", "without verify"),
    (lambda: GitSource(URL, verify=THEIRS, verify_mode="tag"), "GitSource.verify_mode", "needs a tag"),
    (lambda: OciSource(OCI, trusted_root="{}"), "OciSource.trusted_root", "without verify"),
    (lambda: OciSource(OCI, verify=THEIRS, trusted_root="root.json"), "OciSource.trusted_root", "not its path"),
    (lambda: OciSource(OCI, auth=THEIRS, service_account="a"), "OciSource.service_account", "Keep one"),
    (lambda: OciSource(OCI, layer_operation="copy", ignore="a"), "OciSource.ignore", "no effect"),
    (lambda: BucketSource("a", endpoint=S3, sts=Sts(S3)), "BucketSource.sts", "LDAP login"),
    (lambda: BucketSource("a", endpoint=S3, auth=AccessKeyAuth("a", "b"), sts=Sts(S3)), "BucketSource.sts", "Keep one"),
    (lambda: BucketSource("a", endpoint=S3, auth=WorkloadIdentity("gcp"), sts=Sts(S3)), "BucketSource.sts", "only for"),
    (lambda: FluxSync("a", namespace="a", source=SourceRef("Bucket", "b"), interval="5m"), "interval", "shares"),
    (lambda: FluxSync("a", install=install("2.8.8"), source=GIT, always_substitute=True), "always_substitute", "2.9"),
    (lambda: FluxSync("a", install=install("2.8.8"), source=GitSource(URL, verify=SSH_KEY)), "GitSource.verify", "2.9"),
    (lambda: bootstrap(version="2.8.8", syncs=[Sync("a", ignore_drift={"paths": "/a"})]), "ignore_drift", "2.9"),
    (lambda: instance("2.8.x", source=GIT, build_metadata="originAnnotations"), "build_metadata", "2.9"),
    (lambda: instance(source=GIT, suspend=True), "suspend", "FluxSync"),
    (lambda: instance(source=SourceRef("Bucket", "b")), "source", "GitSource(...)"),
    (lambda: FluxSync("a", namespace="a", source=SourceRef("HelmRepository", "b")), "source", "FluxHelmRelease"),
    (lambda: Sync("a", source=SourceRef("HelmRepository", "b")), "Sync.source", "FluxHelmRelease"),
    (lambda: instance(force=True), "force", "without source"),
    (lambda: bootstrap(syncs=[Sync("a", interval="5m")]), "interval", "shares"),
    (lambda: bootstrap(health_checks=True, syncs=[Sync("a", after="flux-system")]), "syncs", "waits for it"),
    (lambda: bootstrap(health_checks=True, syncs=[Sync("a", suspend=True)]), "health_checks", "never ready"),
    (lambda: bootstrap(name_prefix="a-"), "name_prefix", "rename Flux"),
    (lambda: bootstrap(name_suffix=late("-a")), "name_suffix", "rename Flux"),
    (lambda: bootstrap(components=["../a"]), "components", "one of syncs"),
    (lambda: bootstrap(remote_kubeconfig=THEIRS), "remote_kubeconfig", "one of syncs"),
    (lambda: bootstrap(suspend=True), "suspend", "flux suspend"),
    (lambda: bootstrap(source=GitSource(URL, suspend=True)), "GitSource.suspend", "one of syncs"),
    (lambda: bootstrap(source=GitSource(URL, verify=THEIRS)), "GitSource.verify", "signing_key"),
    (
        lambda: FluxBootstrapOci("a", version="2.9.4", source=OciSource(OCI, layer_media_type="a/b"), signing=False),
        "OciSource.layer_media_type",
        "Remove it",
    ),
]


@pytest.mark.parametrize(("mistake", "argument", "advice"), MISTAKES, ids=[case[1] for case in MISTAKES])
def test_a_mistake_is_refused_with_the_fix(mistake, argument, advice):
    with pytest.raises(OptionError, match=f"^{argument}: ") as raised:
        testing.run(mistake)
    assert advice in raised.value.problem


def merging(kind, name, **metadata):
    return {"patches": [{"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": {}}]}


def targeting(**target):
    return {"patches": [{"patch": DROP, "target": target}]}


FROM = {"variables_from": [VariablesFrom("ConfigMap", "cluster")]}
REGION = {"controllers": Controllers(env={"REGION": "${region:=eu}"})}
TOUCHING_FLUX = [
    (targeting(kind="Deployment"), "patches"),
    (targeting(kind="Kustomization", name="flux-.*"), "patches"),
    (targeting(kind="Kustomization", name="apps") | {"syncs": [Sync("apps")]}, "patches"),
    (targeting(labelSelector="app.kubernetes.io/part-of in (flux, other)"), "patches"),
    (targeting(kind="Deployment", labelSelector="!team"), "patches"),
    (targeting(name="("), "patches"),
    (merging("Deployment", "source-controller"), "patches"),
    ({"images": [Image("ghcr.io/fluxcd/source-controller", new_tag="v1")]}, "images"),
    ({"images": [Image("ghcr.io/fluxcd/.*", new_tag="v1")]}, "images"),
    ({"common_labels": {"app.kubernetes.io/part-of": "platform"}}, "common_labels"),
    ({"common_labels": {"sharding.fluxcd.io/key": "one"}}, "common_labels"),
    ({"common_annotations": {"kustomize.toolkit.fluxcd.io/prune": "enabled"}}, "common_annotations"),
    (FROM | REGION, "variables_from"),
    (FROM | REGION | {"variables": {"other": "a"}}, "variables_from"),
    (REGION | {"always_substitute": True}, "always_substitute"),
]
SPARING_FLUX = [
    targeting(kind="Deployment", namespace="shop"),
    targeting(kind="Deployment", labelSelector="app.kubernetes.io/part-of!=flux"),
    targeting(kind="HelmRelease"),
    merging("Deployment", "source-controller", namespace="shop"),
    {"images": [Image("ghcr.io/acme/source-controller", new_tag="v1")]},
    {"common_labels": {"team": "platform"}, "common_annotations": {"example.com/owner": "someone"}},
    FROM | REGION | {"variables": {"region": "us"}},
    {"force": True, "retry_interval": "20s", "timeout": "3m"},
    {"source": GitSource(URL, verify=THEIRS), "commit_options": CommitOptions(push=False)},
]


@pytest.mark.parametrize(("options", "argument"), TOUCHING_FLUX)
def test_a_root_is_refused_what_would_change_fluxs_own_objects(options, argument):
    with pytest.raises(OptionError, match=f"^{argument}"):
        testing.run(lambda: bootstrap(**options))


@pytest.mark.parametrize("options", SPARING_FLUX)
def test_a_root_takes_what_leaves_fluxs_own_objects_alone(options):
    result, plain = (testing.run(lambda given=given: bootstrap(**given), preview=True) for given in (options, {}))
    kinds = ("Kustomization", "GitRepository")
    assert any(spec(result, "flux-system", kind) != spec(plain, "flux-system", kind) for kind in kinds)


def test_a_patch_of_the_root_is_judged_once_the_namespace_is_known():
    options = targeting(kind="Deployment", namespace="platform")
    assert "patches" in spec(testing.run(lambda: bootstrap(namespace=late("gitops"), **options)), "gitops")
    with pytest.raises(OptionError, match="would change Flux's own Deployment"):
        testing.run(lambda: bootstrap(namespace=late("platform"), **options))


def test_a_root_with_variables_from_elsewhere_leaves_the_crds_and_the_patches_as_they_are():
    syncs = [Sync("apps", images=[Image("web", new_tag="${tag}")], variables_from=[{"kind": "Secret", "name": "a"}])]
    result = testing.run(lambda: bootstrap(**FROM, syncs=syncs), distribution=data.distribution())
    objects = published(result, "gotk-components.yaml") | published(result, "gotk-sync.yaml")
    holding = [item for item in objects.values() if "${" in json.dumps(item, default=str)]
    assert {item["kind"] for item in holding} == {"CustomResourceDefinition", "Kustomization"}
    assert {item["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/substitute"] for item in holding} == {
        "disabled"
    }
    assert [one["name"] for one in spec(result, "apps")["postBuild"]["substituteFrom"]] == ["cluster", "a"]


def test_a_timeout_keeps_ready_timeout_out_of_what_is_published():
    def files(**options):
        syncs = [Sync("apps", health_checks=True, timeout=options.get("timeout"))]
        return published(testing.run(lambda: bootstrap(health_checks=True, syncs=syncs, **options)), "gotk-sync.yaml")

    assert files() == files(timeout="5m0s", ready_timeout="20m") != files(ready_timeout="20m")


def test_a_bootstraps_syncs_share_sources_and_wait_for_what_is_in_git():
    syncs = [
        Sync("shop", source=SourceRef("OCIRepository", "base"), after=["base", "in-git"]),
        Sync("base", source=OciSource(OCI), after=[Dependency("shop", namespace="other")]),
        Sync("team", source=SourceRef("GitRepository", "team", namespace="team")),
    ]
    result = testing.run(lambda: bootstrap(syncs=syncs))
    assert [name for kind, name in published(result, "gotk-sync.yaml") if "Repo" in kind] == ["flux-system", "base"]
    assert spec(result, "shop")["sourceRef"] == {"kind": "OCIRepository", "name": "base"}
    assert spec(result, "shop")["dependsOn"] == [{"name": "base"}, {"name": "in-git"}]
    assert spec(result, "base")["dependsOn"] == [{"name": "shop", "namespace": "other"}]
    assert spec(result, "team")["sourceRef"] == {"kind": "GitRepository", "name": "team", "namespace": "team"}
    assert result.resource(READY, "prod-sync-shop-ready").inputs["source"].endswith("OCIRepository flux-system/base")


def test_syncs_share_the_source_of_the_first():
    def program(**options):
        flux = install(retain=True)
        base = FluxSync("base", install=flux, source=GitSource(URL, tag="v1"))
        apps = FluxSync("apps", install=flux, source=base, path="apps")
        third = FluxSync("third", source=apps, **{"install": flux} | options)
        pulumi.export("revision", third.revision)
        assert third.source is base.source

    result = testing.run(program)
    assert [item.name for item in result.objects if item.kind == "GitRepository"] == ["base"]
    assert spec(result, "third")["sourceRef"] == {"kind": "GitRepository", "name": "base"}
    assert result.outputs["revision"].startswith("v1@")
    with pytest.raises(OptionError, match="stands on the source of"):
        testing.run(lambda: program(retain=["sync"]))
    with pytest.raises(OptionError, match="in another namespace"):
        testing.run(lambda: program(install=None, namespace="team"))


def test_nothing_waits_for_what_the_program_suspends():
    def program():
        syncs = [Sync("held", suspend=True), Sync("behind", after="held"), Sync("free")]
        flux = bootstrap(syncs=syncs)
        frozen = FluxSync("frozen", install=flux, source=GitSource(URL, suspend=True))
        FluxSync("sharing", install=flux, source=frozen)
        FluxSync("later", install=flux, source=GIT, after=[frozen])
        FluxSync("apart", install=flux, source=SourceRef("GitRepository", "theirs"))

    waits = {item.name for item in testing.run(program).resources if item.type == READY}
    assert waits == {"prod-root-ready", "prod-sync-free-ready", "apart-ready"}


def test_late_values_reach_patches_and_secrets():
    def program():
        patch = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": late("1.10")}}
        source = GitSource(URL, verify=late(SSH_KEY))
        FluxSync("a", install=install(), source=source, patches=[patch], remote_kubeconfig=late(kubeconfig(token="t")))

    result = testing.run(program)
    assert yaml.safe_load(spec(result, "a")["patches"][0]["patch"])["data"] == {"a": "1.10"}
    assert story.decoded(result.object("Secret", "a-verify").manifest) == {"signer-1.sshpub": f"{SSH_KEY}\n"}
    assert story.decoded(result.object("Secret", "a-remote-kubeconfig").manifest) == {"value": kubeconfig(token="t")}
    assert spec(testing.run(program, preview=True), "a")["patches"] == [{"patch": pulumi.UNKNOWN}]


def test_an_instance_passes_the_options_on_and_keeps_common_labels_for_the_operator():
    result = testing.run(lambda: instance(source=GIT, name_prefix="eu-", common_labels={"team": "a"}, **FROM))
    made = spec(result, "flux", "FluxInstance")
    patch = next(one for one in made["kustomize"]["patches"] if one.get("target") == {"kind": "Kustomization"})
    of_sync = json.loads(patch["patch"])[0]["value"]
    assert (of_sync["namePrefix"], of_sync["postBuild"]["substituteFrom"][0]["name"]) == ("eu-", "cluster")
    assert made["commonMetadata"] == {"labels": {"team": "a"}} and "commonMetadata" not in of_sync


def test_configuration_has_the_same_options():
    text = f"""
        mode: install
        version: 2.9.4
        source: {{git: {{url: "{URL}", timeout: 2m, include: [{{repository: base}}]}}}}
        variables_from: [{{kind: ConfigMap, name: cluster}}]
        syncs:
          - name: edge
            source: {{kind: GitRepository, name: root}}
            after: [root, {{name: base, namespace: platform}}]
            images: [{{name: web, new_tag: "1.10"}}]
            remote_kubeconfig: {{secret: edge}}
            patches: [{{patch: [{{op: remove, path: /spec/replicas}}], target: {{kind: Deployment}}}}]
    """

    def deploy(text):
        return lambda: flux_config(Node.of(yaml.safe_load(text)), "flux", lambda _: kubeconfig(token="t")).deploy()

    result = testing.run(deploy(text))
    edge = spec(result, "edge")
    assert [item.name for item in result.objects if item.kind == "GitRepository"] == ["root"]
    assert edge["images"] == [{"name": "web", "newTag": "1.10"}]
    assert edge["postBuild"] == {"substituteFrom": [{"kind": "ConfigMap", "name": "cluster"}]}
    assert [(one["name"], one["namespace"]) for one in edge["dependsOn"]] == [
        ("root", "flux-system"),
        ("base", "platform"),
    ]
    assert (edge["kubeConfig"], yaml.safe_load(edge["patches"][0]["patch"])) == (
        {"secretRef": {"name": "edge-remote-kubeconfig"}},
        DROP,
    )
    with pytest.raises(OptionError, match="is a credential"):
        testing.run(deploy(text.replace("{secret: edge}", "text")))


WEB = story.deployment("web", "shop")
WEB["metadata"] |= {"labels": {"team": "a", "tier": ""}}


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({}, True),
        ({"group": "apps", "version": "v1", "kind": "Deployment|Job", "name": "w.*"}, True),
        ({"name": "we"}, False),
        ({"labelSelector": "team=a, tier, !other, team notin (b,c), tier="}, True),
        ({"labelSelector": "team in (b)"}, False),
        ({"labelSelector": "other!=a"}, True),
        ({"annotationSelector": "team"}, False),
        ({"labelSelector": "team>1"}, None),
        ({"labelSelector": "team>1", "kind": "Job"}, False),
    ],
)
def test_what_a_target_selects(target, expected):
    assert selects(target, WEB) is expected


@pytest.mark.parametrize(
    ("rule", "path", "expected"),
    [
        ({"paths": ["/spec/replicas"]}, ("spec", "replicas"), True),
        ({"paths": ["/spec/replicas"]}, ("spec", "paused"), False),
        ({"paths": ["/spec/containers/0"]}, ("spec", "containers", 0, "image"), True),
        ({"paths": ["/metadata/labels/a~1b"]}, ("metadata", "labels", "a/b"), True),
        ({"paths": ["/spec"], "target": {"name": "(api|w.*)"}}, ("spec", "replicas"), True),
        ({"paths": ["/spec"], "target": {"kind": "Job"}}, ("spec", "replicas"), False),
        ({"paths": ["/spec"], "target": {"name": "(.*)*b"}}, ("spec", "replicas"), False),
    ],
)
def test_which_changes_an_ignore_rule_keeps_out_of_the_forecast(rule, path, expected):
    assert is_left_to_others({"spec": {"ignore": [rule]}}, WEB, path) is expected


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("has_applied", [False, True])
def test_the_inventory_of_another_cluster_shows_nothing_here_to_be_ours(is_remote, has_applied):
    sync = story.kustomization("edge", "./", **{"kubeConfig": {"secretRef": {"name": "edge"}}} if is_remote else {})
    sync["status"] = {"inventory": {"entries": [{"id": "flux-system_a__ConfigMap", "v": "v1"}]}} if has_applied else {}
    item = story.config_map("a", "flux-system")
    labels = {"kustomize.toolkit.fluxcd.io/name": "edge", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}
    item["metadata"] |= {"uid": "of-a", "labels": labels, "managedFields": [{"manager": "kustomize-controller"}]}
    deliveries, name = Deliveries([sync]), str(Ref.of(sync))
    assert deliveries.is_from(item, [name]) is deliveries.is_pruned_with(item, {name: True}) is not is_remote
    assert bool(deliveries.entries_below([name], "flux-system")) is (has_applied and not is_remote)
