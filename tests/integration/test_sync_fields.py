"""Every field of Flux's CRDs has an argument or a reason to have none, and a release that lacks one refuses it."""

import functools
import json

import pytest
import yaml

from flux_components import (
    AccessKeyAuth,
    BasicAuth,
    BucketSource,
    Dependency,
    Existing,
    GitSource,
    HealthCheckExpression,
    IgnoreDrift,
    Image,
    Include,
    KubeconfigFrom,
    OciSource,
    OidcIdentity,
    OptionError,
    Sops,
    SourceRef,
    Sts,
    VariablesFrom,
    WorkloadIdentity,
)
from flux_components.options.settings import delivery_settings
from flux_components.render.sync import SyncObjects, as_fields, render_kustomization, render_source
from flux_components.render.sync_releases import refuse_newer_fields
from tests.integration.test_sync_objects import APP, accepted, flux_api  # noqa: F401
from tests.sandbox import data

HTTPS, OCI, S3 = "https://git.example.test/fleet", "oci://registry.example.test/fleet", "s3.example.test"
KINDS = ("Kustomization", "GitRepository", "OCIRepository", "Bucket")
THEIRS = Existing("theirs")
TARGET = {"group": "apps", "version": "v1", "kind": "Deployment", "name": "web", "namespace": "shop"}
TARGET |= {"labelSelector": "a=b", "annotationSelector": "c"}
OF_ANY_SOURCE = {"proxy": THEIRS, "ignore": "*.md", "timeout": "1h", "suspend": True}
HEALTH = {"api_version": "example.test/v1", "current": "true", "in_progress": "false", "failed": "false"}

# Each case adds as little as it can, so that a release refuses it for one cause.
SOURCES = [
    GitSource(HTTPS, auth=THEIRS, recurse_submodules=True, sparse_checkout=["apps"], **OF_ANY_SOURCE),
    GitSource(HTTPS, commit="a" * 40, verify=THEIRS, include=[Include("base", from_path="a", to_path="b")]),
    GitSource(HTTPS, tag="v1", verify=THEIRS, verify_mode="tag"),
    GitSource(HTTPS, semver="1.x", verify=THEIRS, verify_mode="both"),
    GitSource(HTTPS, ref="refs/pull/1/head", auth=APP),
    GitSource(HTTPS, auth=WorkloadIdentity("aws")),
    GitSource(HTTPS, auth=WorkloadIdentity("azure", service_account="reader")),
    OciSource(OCI, auth=THEIRS, tls=THEIRS, insecure=True, verify=THEIRS, layer_operation="extract", **OF_ANY_SOURCE),
    OciSource(OCI, semver="1.x", semver_filter="rc", verify=THEIRS, verify_provider="notation"),
    OciSource(OCI, digest="sha256:" + "0" * 64, layer_media_type="a/b", layer_operation="copy"),
    OciSource(OCI, verify=OidcIdentity(issuer="a", subject="b"), service_account="puller"),
    OciSource(OCI, verify=OidcIdentity(issuer="a", subject="b"), trusted_root="{}"),
    *(OciSource(OCI, auth=WorkloadIdentity(cloud)) for cloud in ("aws", "azure", "gcp")),
    BucketSource("a", endpoint=S3, region="eu", prefix="a/", tls=THEIRS, insecure=True, **OF_ANY_SOURCE),
    BucketSource("a", endpoint=S3, auth=AccessKeyAuth("a", "b")),
    BucketSource("a", endpoint=S3, sts=Sts(f"https://{S3}", auth=BasicAuth("a", "b"), tls=THEIRS)),
    BucketSource("a", endpoint=S3, auth=WorkloadIdentity("aws"), sts=Sts(f"https://{S3}")),
    BucketSource("a", endpoint=S3, auth=WorkloadIdentity("gcp", service_account="reader")),
    BucketSource("a", endpoint=S3, auth=THEIRS, provider="azure"),
]
DELIVERIES = [
    {
        "patches": [{"patch": [{"op": "remove", "path": "/spec/replicas"}], "target": TARGET}],
        "images": [Image("web", new_name="mirror.example.test/web", new_tag="1.10", digest="sha256:" + "0" * 64)],
        "components": ["../tls"],
        "name_prefix": "eu-",
        "name_suffix": "-1",
        "common_labels": {"team": "shop"},
        "common_annotations": {"owner": "someone"},
        "target_namespace": "shop",
        "service_account": "deployer",
        "variables_from": [VariablesFrom("ConfigMap", "cluster"), VariablesFrom("Secret", "keys", optional=True)],
        "decryption": THEIRS,
        "retry_interval": 30,
        "timeout": "2h",
        "force": True,
        "suspend": True,
        "prune_on_destroy": True,
        "health_checks": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "namespace": "shop"}],
        "health_check_expressions": [HealthCheckExpression(kind="Thing", **HEALTH)],
        "remote_kubeconfig": KubeconfigFrom("Secret", "edge", key="admin"),
        "after": Dependency("base", namespace="platform"),
    },
    {"decryption": Sops(service_account="kms")},
    {"health_checks": True, "health_check_expressions": [HEALTH]},
    {"components": ["../tls"], "ignore_missing_components": True},
    {"build_metadata": ["originAnnotations", "transformerAnnotations"]},
    {"always_substitute": True},
    {"ignore_drift": [IgnoreDrift(["/spec/replicas"], target=TARGET)]},
    {"remote_kubeconfig": KubeconfigFrom("ConfigMap", "edge")},
    {"after": Dependency("base", ready_expr="true")},
    {"source": SourceRef("GitRepository", "fleet", namespace="platform")},
    {"source": SourceRef("ExternalArtifact", "fleet")},
]
CASES = [*({"source": source} for source in SOURCES), *DELIVERIES]

WITHOUT_ARGUMENT = {
    "Kustomization.postBuild.substitute": "`variables` go in a ConfigMap and a Secret, so a new value needs no commit",
    "Kustomization.sourceRef.apiVersion": "the controller finds a source by its kind alone",
    "Kustomization.deletionPolicy=MirrorPrune": "`prune_on_destroy` says outright what `prune` would imply",
    "Kustomization.deletionPolicy=WaitForTermination": "destroy itself waits for what `prune_on_destroy` deletes",
    "Kustomization.postBuild.substituteStrategy=WithVariables": "it is the default",
    "GitRepository.verify.mode=head": "it is an older spelling of HEAD",
    **{f"{kind}.provider=generic": "it is the default" for kind in KINDS[1:]},
}


def rendered(source=SOURCES[0], after=None, **arguments):
    objects, settings = SyncObjects("apps", "default"), delivery_settings(arguments)
    if not isinstance(source, SourceRef):
        render_source(objects, source, settings.interval)
    depends_on = [as_fields(after)] if after else []
    render_kustomization(objects, settings, objects.source or source, depends_on=depends_on, health_timeout="1m")
    return objects


@functools.cache
def schemas(version):
    files = (data.release_folder(version) / f"{name}-controller.yaml" for name in ("source", "kustomize"))
    crds = [item for file in files for item in yaml.load_all(file.read_text(), yaml.CSafeLoader) if item]
    return {
        crd["spec"]["names"]["kind"]: served["schema"]["openAPIV3Schema"]["properties"]["spec"]
        for crd in crds
        if crd["kind"] == "CustomResourceDefinition" and crd["spec"]["names"]["kind"] in KINDS
        for served in crd["spec"]["versions"]
        if served["name"] == "v1"
    }


def offered(schema, path):
    """Each field, and each word of a field that takes only some."""
    schema = schema.get("items", schema)
    yield from (f"{path}={word}" for word in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from offered(inner, f"{path}.{name}")


def used(value, path):
    if isinstance(value, list):
        yield from (found for item in value for found in used(item, path))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from used(inner, f"{path}.{name}")
    else:
        yield f"{path}={value}"


def fits(value, schema):
    if isinstance(value, list):
        return all(fits(item, schema["items"]) for item in value)
    if isinstance(value, dict) and (fields := schema.get("properties")):
        is_whole = value.keys() >= {*schema.get("required", ())}
        return is_whole and all(name in fields and fits(inner, fields[name]) for name, inner in value.items())
    return value in schema.get("enum", [value])


def test_each_field_of_the_newest_crds_has_an_argument_or_a_reason():
    fields = {name for kind, schema in schemas(data.releases()[-1]).items() for name in offered(schema, kind)}
    objects = [item for case in CASES for item in rendered(**case).flux_objects]
    reached = {name for item in objects for name in used(item["spec"], item["kind"])}
    assert fields - reached == WITHOUT_ARGUMENT.keys()


def test_the_api_server_takes_each_as_it_is(flux_api):  # noqa: F811
    for item in {json.dumps(item): item for case in CASES for item in rendered(**case).flux_objects}.values():
        assert {*used(item["spec"], "")} <= {*used(accepted(flux_api, item)["spec"], "")}


@pytest.mark.parametrize("version", data.releases())
def test_a_release_refuses_exactly_what_its_crds_lack(version):
    for case in CASES:
        objects = rendered(**case)
        if all(fits(item["spec"], schemas(version)[item["kind"]]) for item in objects.flux_objects):
            refuse_newer_fields(objects, version)
        else:
            with pytest.raises(OptionError, match=rf"needs Flux 2\.\d+, since {version} lacks .* spec\.\w+"):
                refuse_newer_fields(objects, version)
