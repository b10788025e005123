"""The objects of a sync, checked by Flux's own CRDs in a real API server. No controller runs, so no cloud is asked."""

import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from flux_components import (
    BearerAuth,
    BucketSource,
    Existing,
    GitHubAppAuth,
    GitSource,
    OciSource,
    OidcIdentity,
    Proxy,
    Sops,
    WorkloadIdentity,
    render,
)
from flux_components.options.settings import delivery_settings
from flux_components.render.sync import SyncObjects, render_kustomization, render_source
from tests.sandbox import Cluster, data, wait_until
from tests.sandbox.certificates import private_pem

HTTPS, OCI = "https://git.example.test/fleet", "oci://registry.example.test/fleet"
APP = GitHubAppAuth(app_id=1, installation_owner="acme", private_key=private_pem(rsa.generate_private_key(65537, 2048)))
CASES = [
    (
        GitSource(HTTPS, auth=WorkloadIdentity("azure", service_account="reader")),
        {"provider": "azure", "serviceAccountName": "reader"},
    ),
    (GitSource(HTTPS, auth=WorkloadIdentity("aws")), {"provider": "aws"}),
    (GitSource(HTTPS, auth=APP), {"provider": "github", "secretRef": {"name": "apps-auth"}}),
    (GitSource(HTTPS, auth=Existing("app"), provider="github"), {"provider": "github", "secretRef": {"name": "app"}}),
    (
        GitSource(HTTPS, tls=Existing("ca"), proxy=Existing("gate")),
        {"secretRef": {"name": "ca"}, "proxySecretRef": {"name": "gate"}},
    ),
    (GitSource(HTTPS, branch="main", commit="a" * 40), {"ref": {"branch": "main", "commit": "a" * 40}}),
    (
        GitSource(HTTPS, recurse_submodules=True, sparse_checkout=["./apps/"], ignore=["/*", "!/apps"]),
        {"recurseSubmodules": True, "sparseCheckout": ["apps"], "ignore": "/*\n!/apps\n"},
    ),
    (OciSource(OCI, auth=WorkloadIdentity("gcp")), {"provider": "gcp", "ref": {"tag": "latest"}}),
    (OciSource(OCI, semver=">=1", semver_filter="-rc"), {"ref": {"semver": ">=1", "semverFilter": "-rc"}}),
    (
        OciSource(OCI, verify=OidcIdentity(issuer="^i$", subject="^s$")),
        {"verify": {"provider": "cosign", "matchOIDCIdentity": [{"issuer": "^i$", "subject": "^s$"}]}},
    ),
    (
        OciSource(
            OCI, auth=Existing("pull"), tls=Existing("ca"), verify=Existing("keys"), proxy=Proxy("socks5://gate:1")
        ),
        {
            "secretRef": {"name": "pull"},
            "certSecretRef": {"name": "ca"},
            "verify": {"provider": "cosign", "secretRef": {"name": "keys"}},
            "proxySecretRef": {"name": "apps-proxy"},
        },
    ),
    (
        BucketSource("fleet", endpoint="https://s3.example.test", region="eu", auth=WorkloadIdentity("aws")),
        {"provider": "aws", "endpoint": "s3.example.test", "region": "eu", "bucketName": "fleet"},
    ),
    (
        BucketSource("fleet", endpoint="blob.example.test", auth=Existing("keys"), provider="azure"),
        {"provider": "azure", "endpoint": "https://blob.example.test", "secretRef": {"name": "keys"}},
    ),
]


@pytest.fixture(scope="module")
def flux_api(tmp_path_factory):
    objects = render(version="2.9.4", distribution=data.release_folder("2.9.4"))
    with Cluster(tmp_path_factory.mktemp("api"), controllers=False) as cluster:
        cluster.apply(*(item for item in objects if item["kind"] == "CustomResourceDefinition"))
        wait_until(lambda: "kustomizations" in cluster.kubectl("api-resources", check=False))
        yield cluster


def rendered(source, **arguments):
    objects, settings = SyncObjects("apps", "default"), delivery_settings(arguments)
    render_source(objects, source, settings.interval)
    render_kustomization(objects, settings, objects.source, depends_on=[{"name": "base"}], health_timeout="1m")
    return objects


def accepted(cluster, manifest):
    flags = ("--dry-run=server", "--validate=strict", "--output=json")
    return json.loads(cluster.kubectl("create", *flags, "-f", "-", input=json.dumps(manifest)))


def test_each_source_is_accepted_with_its_fields(flux_api):
    for source, expected in CASES:
        objects = rendered(source=source)
        assert expected.items() <= accepted(flux_api, objects.source)["spec"].items()
        assert bool(objects.secrets) == ("apps-" in json.dumps(expected))

    objects = rendered(
        source=GitSource(HTTPS),
        decryption=Sops(service_account="kms"),
        health_checks=[{"api_version": "apps/v1", "kind": "Deployment", "name": "web"}],
        variables={"count": 3, "enabled": True, "tag": "1.10"},
        prune=False,
        drift_interval=3600,
    )
    assert accepted(flux_api, objects.kustomization)["spec"] == {
        "decryption": {"provider": "sops", "serviceAccountName": "kms"},
        "deletionPolicy": "Orphan",
        "dependsOn": [{"name": "base"}],
        "force": False,
        "healthChecks": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}],
        "interval": "3600s",
        "path": "./",
        "postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "apps-variables", "optional": False}]},
        "prune": False,
        "sourceRef": {"kind": "GitRepository", "name": "apps"},
        "timeout": "1m",
    }
    assert accepted(flux_api, objects.config_map)["data"] == {"count": "3", "enabled": "true", "tag": "1.10"}


def test_a_registry_token_is_stored_for_the_host_alone():
    secret = rendered(source=OciSource(OCI, auth=BearerAuth("abc\n"))).secrets["registry"]
    config = json.loads(base64.b64decode(secret["data"][".dockerconfigjson"]))
    assert config == {"auths": {"registry.example.test": {"registrytoken": "abc"}}}
    assert secret["type"] == "kubernetes.io/dockerconfigjson"
