"""What FluxOperator and FluxInstance make of their arguments, under Pulumi's mocks and against the operator's CRD."""

import asyncio
import contextvars
import json

import pulumi
import pytest
import yaml
from pulumi.runtime.stack import run_pulumi_func

from flux_components import (
    AccessKeyAuth,
    BasicAuth,
    BucketSource,
    ControllerOptions,
    Controllers,
    DistributionError,
    Existing,
    FluxInstance,
    FluxOperator,
    FluxSync,
    GitSource,
    OciSource,
    OptionError,
    Sharding,
    Storage,
    WorkloadIdentity,
)
from flux_components.options.instance import instance_settings
from flux_components.releases import operator_distribution
from flux_components.releases.operator_distribution import fetch_operator
from tests.e2e.artifacts import run_tool
from tests.integration.distribution_origins import WebServer, pack, write
from tests.sandbox.operator import VERSION, install_file

GIT = "https://git.example.test/fleet"
DIGEST = "sha256:" + "ab" * 32


def children(instance=None, operator=None, more=lambda operator, instance: None):
    """The inputs of each Kubernetes child, by `Kind/name`."""
    seen = {}

    class Recorder(pulumi.runtime.Mocks):
        def new_resource(self, args):
            if args.typ.startswith("kubernetes:"):
                seen[f"{args.inputs['kind']}/{args.inputs['metadata']['name']}"] = args.inputs
            return args.name, args.inputs

        def call(self, args):
            raise AssertionError(f"Unexpected call of {args.token}")

    def program():
        made = FluxOperator("operator", **{"version": VERSION, "distribution": install_file(), **(operator or {})})
        more(made, FluxInstance("flux", **{"operator": made, "version": "2.9.4", **(instance or {})}))

    async def run():
        pulumi.runtime.set_mocks(Recorder(), preview=False)
        await run_pulumi_func(program)

    contextvars.Context().run(asyncio.run, run())
    return seen


def spec_of(**instance):
    return children(instance)["FluxInstance/flux"]["spec"]


def patched(spec, kind):
    (patch,) = (patch for patch in spec["kustomize"]["patches"] if patch["target"] == {"kind": kind})
    return json.loads(patch["patch"])[0]["value"]


def instance_crd():
    return next(
        item for item in yaml.safe_load_all(install_file().read_text()) if "fluxinstances" in item["metadata"]["name"]
    )


def fields(schema, prefix=""):
    inner = schema.get("properties", {})
    return {found for key in inner for found in fields(inner[key], f"{prefix}.{key}")} or {prefix}


def written(value, prefix=""):
    inner = value if isinstance(value, dict) and not prefix.endswith(("labels", "annotations")) else {}
    return {found for key in inner for found in written(inner[key], f"{prefix}.{key}")} or {prefix}


def test_every_field_of_the_operators_api_can_be_set_and_is_accepted(api_server):
    tenants = {f"tenant{role}_service_account": "tenant" for role in ("", "_decryption", "_kubeconfig")}
    controllers = Controllers(
        components_extra=["source-watcher"],
        registry_credentials="robot:password",
        cluster_type="aws",
        cluster_domain="corp.local",
        size="large",
        network_policy=False,
        multitenant=True,
        multitenant_workload_identity=True,
        sharding=Sharding(["one"], key="example.test/shard", persistent=True),
        storage=Storage(storage_class="fast", size="1Gi"),
        **tenants,
    )
    spec = spec_of(
        controllers=controllers,
        variant="upstream-alpine",
        distribution="oci://mirror.example.test/manifests:latest",
        distribution_auth=BasicAuth("robot", "password"),
        common_labels={"team": "platform"},
        common_annotations={"owner": "platform"},
        migrate_resources=False,
        wait=False,
        source=GitSource(GIT, auth=Existing("app"), provider="github"),
        interval="5m",
        sync_name="root",
    )
    crd = instance_crd()
    assert written(spec) == fields(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])
    api_server.apply(crd)
    api_server.kubectl("wait", "--for=condition=Established", "crd", "--all")
    metadata = {"name": "flux", "namespace": "default"}
    whole = {"apiVersion": "fluxcd.controlplane.io/v1", "kind": "FluxInstance", "metadata": metadata, "spec": spec}
    api_server.apply(whole)
    assert api_server.get("FluxInstance", "flux", "default")["spec"] == spec


def test_absent_empty_and_default_options_write_the_same_few_fields():
    absent = spec_of()
    assert written(absent) == {".distribution.version", ".distribution.registry", ".kustomize.patches"}
    for controllers in ({}, Controllers(), Controllers(network_policy=True, components=[], multitenant=False)):
        assert spec_of(controllers=controllers, common_labels={}, source=None, wait=None) == absent


@pytest.mark.parametrize(
    ("source", "ref", "wanted"),
    [
        (GitSource(GIT, tag="v1"), "refs/tags/v1", {"ref": {"tag": "v1"}}),
        (GitSource(GIT, semver=">=1.0"), "HEAD", {"ref": {"semver": ">=1.0"}}),
        (GitSource(GIT, branch="fix#1"), "see-patches", {"ref": {"branch": "fix#1"}}),
        (OciSource("oci://example.test/apps", digest=DIGEST), "latest", {"ref": {"digest": DIGEST}}),
        (OciSource("oci://example.test/apps", auth=WorkloadIdentity("aws")), "latest", {"provider": "aws"}),
        (
            BucketSource("apps", endpoint="s3.example.test", auth=AccessKeyAuth("a", "b")),
            "apps",
            {"bucketName": "apps"},
        ),
    ],
)
def test_what_the_sync_field_cannot_say_is_patched_in(source, ref, wanted):
    spec = spec_of(source=source, path="apps: new", prune=False, prune_on_destroy=True)
    assert (spec["sync"]["ref"], spec["sync"]["path"]) == (ref, "see-patches")
    assert wanted.items() <= patched(spec, spec["sync"]["kind"]).items()
    assert {"path": "./apps: new", "prune": False, "deletionPolicy": "Orphan"}.items() <= patched(
        spec, "Kustomization"
    ).items()


def test_one_set_of_options_serves_the_operator_and_its_instance():
    shared = Controllers(
        registry="mirror.example.test/flux",
        registry_credentials="robot:password",
        image_digests={"flux-operator": f"v{VERSION}@{DIGEST}"},
        host_network=True,
        node_selector={"pool": "system"},
        overrides={"flux-operator": ControllerOptions(priority_class="high")},
    )
    seen = children({"controllers": shared}, {"controllers": shared, "namespace": "platform"})
    pod = seen["Deployment/flux-operator"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["image"] == f"mirror.example.test/flux/flux-operator:v{VERSION}@{DIGEST}"
    assert (pod["hostNetwork"], pod["nodeSelector"], pod["priorityClassName"]) == (True, {"pool": "system"}, "high")
    assert {port["name"]: port["hostPort"] for port in container["ports"]} == {"http-prom": 23470, "healthz": 23471}
    assert {"--web-server-port=0", "--health-addr=:23471", "--metrics-addr=:23470"} == set(container["args"])
    assert pod["imagePullSecrets"] == [{"name": "flux-registry-operator"}]
    assert {"Secret/flux-registry", "Secret/flux-registry-operator"} <= seen.keys()
    assert "high" not in json.dumps(seen["FluxInstance/flux"]["spec"])
    assert "flux-system" not in json.dumps([item for name, item in seen.items() if not name.startswith("Secret")])


@pytest.mark.parametrize(
    ("instance", "operator", "message"),
    [
        ({"version": "latest"}, {}, "neither a release nor a range"),
        ({"version": 2.10}, {}, "Put it in quotes"),
        ({"version": None}, {}, "version: is required"),
        ({}, {"version": "2.9.4"}, "That of Flux is for FluxInstance"),
        ({}, {"version": "0.x"}, "not an exact release"),
        ({"operator": None}, {}, "Pass this program's FluxOperator"),
        ({"namespace": "other"}, {}, "always in its operator's"),
        ({"path": "apps"}, {}, "path: has no effect without source"),
        ({"distribution": "./flux"}, {}, "only from a registry"),
        ({"controllers": {"components_extra": ["image-controller"]}}, {}, "the operator does not run"),
        ({"retain": ["controllers"]}, {}, r'Add retain=\["namespace"\]'),
        ({"retain": ["instance"]}, {}, "is not known"),
        (
            {"opts": pulumi.ResourceOptions(retain_on_delete=True)},
            {"retain": ["crds"]},
            r'Add retain=\["controllers"\]',
        ),
    ],
)
def test_bad_arguments_name_the_way_on(instance, operator, message):
    with pytest.raises(OptionError, match=message):
        children(instance, operator)


@pytest.mark.parametrize(
    ("version", "last"),
    [
        *((open_ended, None) for open_ended in ("2.x", "^2.8.3 || 2.7.x", ">=2.8.0, <3.0.0", "*")),
        *((up_to_2_9, "2.9.x") for up_to_2_9 in ("2.9.*", " >=2.8.0  <2.10 ", "~2.9", "2.7 - 2.9", "2.9", "<2.9.1")),
        ("2.7.x || <= 2.8.3", "2.8.x"),
    ],
)
def test_a_range_passes_as_it_is_and_its_end_is_found(version, last):
    settings = instance_settings({"version": version})
    assert (settings.version, settings.newest_version) == (" ".join(version.split()), last)


@pytest.mark.parametrize(
    ("first", "versions"),
    [
        ("0.0.x", ["*", "<2.9", "2.9.x || <= 2.8.3", "!=2.9.0"]),
        ("2.0.x", ["2.x", "^2", ">=2"]),
        ("2.7.x", ["^2.8.3 || 2.7.x", "2.7 - 2.9", "<3 >2.7.5"]),
        ("2.9.x", ["2.9.*", "~2.9", ">= 2.9.1, <3.0.0", ">2.8", ">2.8.x", "2.x >=v2.9"]),
    ],
)
def test_the_start_of_a_range_is_found(first, versions):
    assert {instance_settings({"version": version}).oldest_version for version in versions} == {first}


def test_a_second_instance_is_refused():
    with pytest.raises(OptionError, match="only one FluxInstance"):
        children(more=lambda operator, _: FluxInstance("second", operator=operator, version="2.x"))


def test_a_sync_that_retains_more_is_told_which_component_to_change():
    def sync(_, instance):
        FluxSync("apps", install=instance, source=GitSource(GIT), retain=["secrets"])

    with pytest.raises(OptionError, match='namespace of "operator"'):
        children(more=sync)


def test_manifests_of_another_release_are_refused():
    with pytest.raises(DistributionError, match=f"holds Flux Operator v{VERSION}, and version asks for 0.1.0"):
        children(operator={"version": "0.1.0"})


def test_every_origin_gives_the_same_manifests(tmp_path, registry, monkeypatch):
    text = install_file().read_text()
    layout = {"flux-operator/install.yaml": text}
    folder = write(tmp_path / "content", layout)
    windows = "\ufeff" + text.replace("\n", "\r\n")
    write(tmp_path, {"all.tgz": pack(layout), "windows.yaml": windows.encode("utf-16-le")})
    artifact = f"oci://{registry.address}/manifests"
    push = ("push", "artifact", f"{artifact}:v{VERSION}", f"--path={folder}", "--source=test", "--revision=1")
    run_tool(tmp_path, "flux", *push)
    with WebServer() as mirror:
        mirror.publish(f"/v{VERSION}", {"install.yaml": text})
        for origin in (None, folder, tmp_path / "all.tgz", tmp_path / "windows.yaml", artifact, mirror.url):
            assert fetch_operator(VERSION, origin) == text
        with pytest.raises(DistributionError, match=r"Flux Operator 0\.1\.0 is not there"):
            fetch_operator("0.1.0", mirror.url)
    assert fetch_operator(VERSION, mirror.url) == text

    monkeypatch.setenv("FLUX_COMPONENTS_DISTRIBUTION", "")
    monkeypatch.setattr(operator_distribution, "OPERATOR_ARTIFACT", artifact)
    assert fetch_operator(VERSION, None) == text
    for origin, message in (("flux", "binary does not hold"), (tmp_path / "registry", "does not have Flux Operator's")):
        with pytest.raises(DistributionError, match=message):
            fetch_operator(VERSION, origin)
