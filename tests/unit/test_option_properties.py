"""Any argument gives a value or an error of ours, and the value means what was typed."""

import base64
import hmac
import json
import posixpath
import subprocess
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from hypothesis import example, given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

from flux_components import Controllers, DockerConfigAuth, Storage
from flux_components.clients.cosign import keys as signing_keys
from flux_components.clients.git import names, private_keys
from flux_components.clients.oci.references import Reference
from flux_components.options import addresses, keys, parts, patches, pod_fields, scalars, sources, version_ranges
from flux_components.options.usable import ssh
from tests.generated import REFUSED, attempt, data, examples, near, reshaped

DIGEST = "sha256:" + "a" * 64
HOST_KEY = "ssh-ed25519 " + base64.b64encode(b"host key").decode()
GIT_URLS = ("git@git.example.test:acme/fleet.git", "ssh://git@[fd00::1]:2222/fleet", "https://git.example.test/a/b")
OCI_URLS = ("oci://example.test:5000/acme/fleet", "example.test/a_b")
RANGES = ("2.9.4", "2.x", ">=2.7.0 <2.9.0 || ~2.9", "2.6 - 2.8.1", ">= 2.7, != 2.8.0-rc.1||^3")


def pem(key, form, encryption=None):
    return key.private_bytes(serialization.Encoding.PEM, form, encryption or serialization.NoEncryption()).decode()


CURVE_KEY = ec.derive_private_key(7, ec.SECP256R1())
PRIVATE_KEYS = (
    pem(ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32)), serialization.PrivateFormat.OpenSSH),
    pem(CURVE_KEY, serialization.PrivateFormat.PKCS8),
    pem(CURVE_KEY, serialization.PrivateFormat.TraditionalOpenSSL, serialization.BestAvailableEncryption(b"word")),
)


def field_of(value_type, name, **others):
    return lambda _, value: getattr(value_type(**others, **{name: value}), name)


TEXT_PARSERS = {
    "git_url": (addresses.git_url, GIT_URLS),
    "oci_url": (addresses.oci_url, OCI_URLS),
    "image_registry": (addresses.image_registry, ("https://example.test/fluxcd/",)),
    "bucket_endpoint": (addresses.bucket_endpoint, ("s3.example.test", "http://[::1]:9000/")),
    "web_url": (addresses.web_url, ("https://git.example.test/api/v3",)),
    "proxy_url": (addresses.proxy_url, ("socks5://proxy.example.test:1080",)),
    "api_server": (field_of(Controllers, "api_server"), ("https://10.0.0.10:6443", "[fd00::10]", "${host}")),
    "cluster_domain": (field_of(Controllers, "cluster_domain"), ("Cluster.Local.",)),
    "flux_version": (scalars.flux_version, ("v2.9.4", "2.10.0-rc.1")),
    "operator_version": (scalars.operator_version, ("0.58.1",)),
    "version_or_range": (version_ranges.version_or_range, RANGES),
    "duration": (scalars.duration, ("1h 30m", "0.5s", "250ms")),
    "quantity": (pod_fields.quantity, ("500m", "1.5Gi", "1e3")),
    "volume_size": (field_of(Storage, "size", storage_class="fast"), ("10Gi", "0.5T")),
    "namespace_name": (scalars.namespace_name, ("flux-system",)),
    "object_name": (scalars.object_name, ("git.auth-1",)),
    "qualified_name": (pod_fields.qualified_name, ("example.test/team",)),
    "source_path": (scalars.source_path, ("./clusters/prod/", "a\\b/../c")),
    "git_name": (sources.git_name("refs/heads/"), ("refs/heads/flux/main",)),
    "known_hosts": (keys.known_hosts, (f"# a\ngit.example.test {HOST_KEY} b\n@cert-authority *.test {HOST_KEY}",)),
    "private_key": (keys.private_key, (*PRIVATE_KEYS, PRIVATE_KEYS[1].replace("\n", "\\n"))),
    "public_key": (keys.public_key, (signing_keys.public_pem(CURVE_KEY.public_key()),)),
    "certificates": (keys.certificates, ("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n" * 2,)),
    "age_keys": (keys.age_keys, ("# created\nAGE-SECRET-KEY-1ABC\n",)),
    "docker_config": (field_of(DockerConfigAuth, "config"), ('{"auths": {"example.test": {"auth": "YTpi"}}}',)),
}


@pytest.mark.parametrize(("parse", "samples"), TEXT_PARSERS.values(), ids=TEXT_PARSERS)
def test_any_value_is_refused_or_cleaned_to_text_that_stays_as_it_is(parse, samples):
    @examples(80)
    @given(st.integers(0, 5).flatmap(lambda choice: near(*samples) if choice else data))
    @example("a /")
    @example(f"# joined\n\ufeff{samples[0]}")
    @example(samples[0].replace("heads/", "heads/\xa0"))
    def holds(value):
        if (clean := attempt(parse, "argument", value)) not in (REFUSED, None):
            assert parse("argument", clean).encode() == clean.encode()

    assert all(parse("argument", sample) for sample in samples)
    holds()


CONTROLLERS = {
    "components_extra": ["source-watcher"],
    "image_digests": {"source-controller": f"example.test/source:v1.9.4@{DIGEST}"},
    "registry_credentials": "user:word",
    "tolerations": [{"key": "a", "operator": "Equal", "value": "b", "toleration_seconds": 1}],
    "affinity": {"node_affinity": {"a": [{"matchLabels": {"a_b": "c"}}]}},
    "topology_spread": [{"topologyKey": "zone"}],
    "resources": {"limits": {"memory": "1Gi"}},
    "env": {"A": "b", "C": {"valueFrom": {"secretKeyRef": {"name": "d"}}}},
    "labels": {"team": "a"},
    "extra_args": ["--a"],
    "host_network": True,
    "first_host_port": 2000,
    "dns_policy": "default",
    "log_level": "debug",
    "sharding": {"shards": ["a"], "persistent": True},
    "storage": {"storage_class": "fast", "size": "1Gi"},
    "overrides": {"source-controller-a": {"replicas": 2}},
    "patches": [{"patch": [{"op": "add", "path": "/a", "value": 1}], "target": {"kind": "Deployment"}}, "kind: A"],
}


@examples(300)
@given(reshaped(CONTROLLERS))
def test_controllers_of_any_shape(options):
    assert scalars.option_group("controllers", CONTROLLERS, Controllers).storage.size == "1Gi"
    if (made := attempt(scalars.option_group, "controllers", options, Controllers)) is not REFUSED:
        assert made.selected


@examples(50)
@given(reshaped(["namespace", "crds"]))
def test_parts_of_any_shape(value):
    if (chosen := attempt(parts.parts, "retain", value)) is not REFUSED:
        assert chosen <= parts.with_foundations(chosen) <= parts.ALL_PARTS


@examples(200)
@given(near("kind: Deployment\nmetadata: &m {name: a, 1: 0x1F}\nspec: {<<: *m, on: 2024-01-01, at: 12:30}\n"))
def test_a_patch_that_is_accepted_can_be_written_as_json(text):
    if (parsed := attempt(patches.patches, "patches", text)) is not REFUSED:
        assert json.dumps(json.loads(written := json.dumps(parsed))) == written


@examples(150)
@given(near(*GIT_URLS))
def test_a_git_url_that_is_accepted_holds_no_password_and_names_a_host(typed):
    if (url := attempt(addresses.git_url, "url", typed)) is not REFUSED:
        assert urlsplit(url).password is None
        assert urlsplit(url).hostname in addresses.ssh_host(url)
        if attempt(names.check_url, url) is not REFUSED:
            assert ".." not in urlsplit(url).path.split("/")


@examples(200)
@given(near(*OCI_URLS))
def test_the_registry_client_finds_the_same_host_in_an_oci_url(typed):
    # It reads fewer hosts: one that only Flux pulls from may hold a ${variable}.
    if (url := attempt(addresses.oci_url, "url", typed)) is not REFUSED and (reference := Reference.parse(url)):
        assert (reference.host, reference.tag, reference.digest) == (addresses.registry_host(url).lower(), None, None)


@examples(100)
@given(near("flux/main", "v1.0"))
def test_git_agrees_with_every_branch_that_we_would_push(branch):
    if attempt(names.check_branch, branch) is not REFUSED:
        assert subprocess.run(["git", "check-ref-format", f"refs/heads/{branch}"], check=False).returncode == 0


@examples(100)
@given(near("./clusters/prod/", "a\\b/../c"))
def test_no_path_leads_out_of_its_source(typed):
    if (path := attempt(scalars.source_path, "path", typed)) is not REFUSED:
        assert f"{posixpath.normpath(f'/source/{path}')}/".startswith("/source/")
    if (steps := attempt(names.split_path, typed)) is not REFUSED:
        assert not {b"..", b".git", b""} & set(steps)


@examples(60)
@given(st.timedeltas(timedelta(milliseconds=1), timedelta(days=3650)))
def test_a_duration_keeps_its_length(length):
    assert scalars.seconds(scalars.duration("interval", length)) == pytest.approx(length.total_seconds(), abs=0.001)


@examples(100)
@given(near("500m", "1.5Gi", "1e3"))
def test_kubernetes_client_reads_every_quantity_that_is_accepted(typed):
    if (quantity := attempt(pod_fields.quantity, "memory", typed)) is not REFUSED and len(quantity) < 20:
        assert parse_quantity(quantity) >= 0


@examples(150)
@given(near(*RANGES))
@example("2.6 - 2.8.1 -")
def test_a_range_that_is_accepted_spans_all_of_its_alternatives(typed):
    if (clean := attempt(version_ranges.version_or_range, "version", typed)) is not REFUSED:
        assert version_ranges.last_minor(f"{clean} || >=3.0") is None
        assert version_ranges.last_minor(f"{clean} || 0.0.x") == version_ranges.last_minor(clean)
        assert version_ranges.first_minor(f"{clean} || 0.0.x") == "0.0.x"
        assert version_ranges.first_minor(f"{clean} || {clean}") == version_ranges.first_minor(clean)


def hashed(host):
    salt = b"salt"
    return "|1|" + "|".join(
        base64.b64encode(part).decode() for part in (salt, hmac.digest(salt, host.encode(), "sha1"))
    )


@examples(150)
@given(near(f"a.test,[b.test]:2222 {HOST_KEY}\n{hashed('c.test')} {HOST_KEY}\n"))
def test_known_hosts_pin_an_added_host_and_no_stranger(typed):
    if (clean := attempt(keys.known_hosts, "known_hosts", typed)) is not REFUSED:
        assert ssh.pins_host(f"{clean}{hashed('added.test')} {HOST_KEY}\n", "ssh://added.test") or "@revoked" in clean
        assert not ssh.pins_host(clean, "ssh://stranger.test") or "*" in clean or "?" in clean
        assert attempt(ssh.known_hosts, clean, "ssh://a.test") in (REFUSED, clean)


@examples(150)
@given(near(*PRIVATE_KEYS), st.sampled_from([None, "word", "wrong"]))
def test_a_damaged_private_key_is_refused_or_is_a_key(typed, passphrase):
    if (key := attempt(keys.private_key, "key", typed)) is REFUSED:
        return
    assert attempt(ssh.private_key, key, passphrase) in (REFUSED, key)
    public = attempt(keys.ssh_public_key, "key", key, passphrase)
    assert public in (REFUSED, None) or serialization.load_ssh_public_key(public.encode())
    opened = attempt(private_keys.load, "It", key, passphrase)
    assert opened is REFUSED or opened.public_key()
    if (signer := attempt(signing_keys.load_private_key, key, passphrase)) is not REFUSED:
        assert signing_keys.verifies(signer.public_key(), signing_keys.sign(signer, b"a"), b"a")


ENVELOPE = {
    "kdf": {"params": {"N": 2, "r": 1, "p": 1}, "salt": "AAAA"},
    "cipher": {"nonce": "A" * 32},
    "ciphertext": "A" * 64,
}


@examples(150)
@given(reshaped(ENVELOPE))
@example({"kdf": {"params": {"N": float("inf")}}})
def test_a_cosign_key_that_no_passphrase_opens_is_refused_in_any_shape(envelope):
    label = "ENCRYPTED SIGSTORE PRIVATE KEY"
    body = base64.b64encode(json.dumps(envelope).encode()).decode()
    key = f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"
    assert attempt(signing_keys.load_private_key, key, "word") is REFUSED
