"""The rules for sources that need no server. No test here makes a request or asks DNS."""

import socket

import pytest

from flux_components.clients.git import Remote
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import git_remotes, hosts, limits, tag_filters, versions
from flux_components.forecast.sources.fetching import Pending
from tests.sources import fetch, named, resolve_only_loopback, source

GIT = {"url": "https://127.0.0.1:1/app"}
OCI = {"url": "oci://127.0.0.1:1/app"}
BUCKET = {"endpoint": "127.0.0.1:1", "bucketName": "app"}


@pytest.fixture(autouse=True)
def no_dns(monkeypatch):
    resolve_only_loopback(monkeypatch)


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.169.254", "169.254.170.2.", "2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518"),
        *("::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200"),
        "Metadata.Google.Internal.",
    ],
)
def test_a_metadata_address_is_known_in_any_spelling(host):
    assert hosts.is_metadata(host)


@pytest.mark.parametrize("host", ["127.0.0.1", "10.0.0.7", "::1", "git.example.com", "metadata.example.com", ""])
def test_other_hosts_are_not_taken_for_one(host):
    assert not hosts.is_metadata(host)


def test_a_name_is_judged_by_each_of_its_addresses(monkeypatch):
    stand_in_answer = [(0, 0, 0, "", (address, 0)) for address in ("10.0.0.7", "169.254.0.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: stand_in_answer)
    with pytest.raises(NotForeseenError, match="link-local"):
        hosts.refuse_metadata("git.sandbox.test")


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        (source("ExternalArtifact"), "kind ExternalArtifact"),
        (source("GitRepository", **GIT, provider="azure"), "cloud identity"),
        (source("OCIRepository", **OCI, provider="aws"), "cloud identity"),
        (source("OCIRepository", **OCI, serviceAccountName="puller"), "service account"),
        (source("Bucket", **BUCKET, provider="aws"), "cloud identity"),
        (source("Bucket", **BUCKET, sts={"provider": "ldap"}), "cloud identity"),
        (source("Bucket", **BUCKET, provider="gcp", secretRef=named("key")), "S3 API"),
        (source("GitRepository"), "spec.url must be text"),
        (source("GitRepository", **GIT, ref={"tag": 1.1}), "spec.ref.tag must be text"),
        (source("GitRepository", **GIT, include=["other"]), "must be a mapping"),
        (source("GitRepository", url="https://a#@127.0.0.1:1/app"), "URL cannot be used"),
        (source("OCIRepository", **OCI, ref={"tag": "../../other"}), "tag of its source cannot be read"),
        (source("Bucket", endpoint="user:pass@127.0.0.1:1", bucketName="app"), "malformed"),
    ],
)
def test_what_cannot_be_read_from_here_is_not_foreseen(item, reason):
    with pytest.raises(NotForeseenError, match=reason) as caught:
        fetch(item)
    assert not isinstance(caught.value, FluxFailsError)


@pytest.mark.parametrize("field", ["secretRef", "proxySecretRef"])
@pytest.mark.parametrize(("kind", "spec"), [("GitRepository", GIT), ("OCIRepository", OCI), ("Bucket", BUCKET)])
def test_flux_fails_without_a_secret_that_the_source_names(kind, spec, field):
    with pytest.raises(FluxFailsError, match="Secret 'absent'"):
        fetch(source(kind, **spec, **{field: named("absent")}))


def test_a_push_is_the_whole_artifact_and_needs_no_registry():
    pending = Pending({"./a/b.yaml": b"b", "c/logo.png": b""}, replaces_all=True, revision="latest@sha256:1")
    artifact = fetch(source("OCIRepository", **OCI, provider="aws"), pending=pending)
    assert (artifact.revision, artifact.files, artifact.empty_folders) == ("latest@sha256:1", {"a/b.yaml": b"b"}, {"c"})


def test_only_a_submodule_on_the_same_server_gets_the_credential():
    parent = Remote("https://git.sandbox.test/team/app.git", {"username": "u", "password": "p", "ca.crt": "ca"})
    sibling = git_remotes.of_submodule(parent, "../lib.git")
    assert (sibling.url, sibling.credentials) == ("https://git.sandbox.test/team/lib.git", parent.credentials)
    for url in ("https://other.sandbox.test/lib", "http://git.sandbox.test/lib", "https://git.sandbox.test:8/lib"):
        other = git_remotes.of_submodule(parent, url)
        assert other.credentials == {"ca.crt": "ca"}
        assert other.check_host and not other.uses_own_setup


@pytest.mark.parametrize(
    ("wanted", "best"),
    [
        ("1.x", ["1.10.0+b", "v1.10.0"]),
        ("<1.10", ["1.9.0"]),
        (">=1.0.0-0", ["2.0.0-rc.10"]),
        ("0.1 - 1.9 || 0.x", ["1.9.0"]),
    ],
)
def test_a_range_selects_the_highest_version(wanted, best):
    tags = ["1.9.0", "v1.10.0", "1.10.0+b", "1.11", "2.0.0-rc.9", "2.0.0-rc.10", "latest"]
    assert versions.highest(tags, wanted, limits.Deadline()) == best


@pytest.mark.parametrize("wanted", ["newest", "1.x,", "1.x ||", "1.2.3.4", "1 " * 300])
def test_a_range_that_cannot_be_read_is_not_guessed_at(wanted):
    with pytest.raises(NotForeseenError, match="range of versions"):
        versions.highest(["1.2.3"], wanted, limits.Deadline())


@pytest.mark.parametrize("pattern", ["(a+)+$", "[[:digit:]]", "("])
def test_a_filter_that_python_cannot_match_as_go_does_ends(monkeypatch, pattern):
    monkeypatch.setattr(limits, "TAG_FILTER_SECONDS", 2)
    with pytest.raises(NotForeseenError, match="semverFilter"):
        tag_filters.matching(["a" * 100 + "-"], pattern)
