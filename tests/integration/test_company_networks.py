"""A company's CA, its Git host's user names, and the operator's checksums."""

import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from flux_components import DistributionError, GitSource, SshAuth
from flux_components.clients import host_keys
from flux_components.clients.git import CommitSettings, GitError, Remote, publish
from flux_components.clients.http import tls
from flux_components.clients.http.transport import Limits, Transport
from flux_components.clients.kube.endpoint import open_endpoint
from flux_components.clients.kube.kubeconfig import Selection
from flux_components.options import addresses
from flux_components.releases.distribution import fetch_manifests
from flux_components.releases.operator_distribution import fetch_operator
from tests.integration.distribution_origins import (
    FLAT,
    VERSION,
    Answer,
    WebServer,
    isolate,
    pack,
    refusal,
    release_assets,
    self_signed_certificate,
    sha256,
    write,
)
from tests.sandbox import git_ssh
from tests.sandbox.certificates import new_key, private_pem
from tests.sandbox.git import become_new_user

INSTALL, CHECKSUMS = "image: flux-operator:v0.58.1\n", "flux-operator_0.58.1_checksums.txt"


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)


@pytest.fixture
def lax_server(tmp_path, monkeypatch):
    """Its CA is trusted, but lacks the key usage and the key identifiers that Python asks for from 3.13."""
    own_key, key, now, day = new_key(), new_key(), datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)

    def signed(name, subject_key, extension):
        names = map(x509.Name.from_rfc4514_string, ("CN=company", name))
        builder = x509.CertificateBuilder(
            *names, subject_key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        certificate = builder.add_extension(extension, critical=False).sign(own_key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM).decode()

    authority = signed("CN=company", own_key, x509.BasicConstraints(ca=True, path_length=None))
    own = signed("CN=proxy", key, x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]))
    write(tmp_path, {"ca.pem": authority, "server.pem": own + private_pem(key)})
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with WebServer(tmp_path / "server.pem") as server:
        yield server


def test_a_lax_ca_serves_for_downloads(lax_server):
    lax_server.publish(f"/v{VERSION}", release_assets())
    assert fetch_manifests(VERSION, lax_server.url) == FLAT


def test_a_lax_ca_serves_for_the_proxy_to_a_cluster(lax_server):
    lax_server.routes["http://cluster.sandbox.test/version"] = Answer(body="1.34")
    transport = Transport(tls.context, lambda _: lax_server.url)
    assert transport.send("GET", "http://cluster.sandbox.test/version", (), None, Limits(30, 30, 30)).content == b"1.34"


@pytest.mark.parametrize("other_file", [None, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_ca_that_is_installed_on_the_machine_is_trusted(lax_server, tmp_path, monkeypatch, other_file):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    lax_server.publish(f"/v{VERSION}", release_assets())
    assert "is not trusted" in refusal(lax_server.url)
    monkeypatch.setattr(tls, "_MACHINE_BUNDLES", (tmp_path / "absent.pem", tmp_path / "ca.pem"))
    if other_file:
        # OpenSSL finds a certificate in a folder by the hash of its subject.
        folder = write(tmp_path / "certs", {"11a9ec0d.0": (tmp_path / "ca.pem").read_text()})
        monkeypatch.setattr(tls, "_MACHINE_FOLDERS", (folder,))
        monkeypatch.setenv(other_file, str(self_signed_certificate(tmp_path / "other.pem")))
    if other_file == "REQUESTS_CA_BUNDLE":
        assert "is not trusted" in refusal(lax_server.url)
    else:
        assert fetch_manifests(VERSION, lax_server.url) == FLAT
    cluster = open_endpoint(Selection({"server": lax_server.url}, {}))
    assert cluster.transport.send("GET", lax_server.url, (), None, Limits(30, 30, 30)).status == 404


def test_strict_checks_would_refuse_that_ca(lax_server):
    strict = tls.system_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        Transport(lambda: strict, lambda _: None).send("GET", lax_server.url, (), None, Limits(30, 30, 30))


@pytest.mark.parametrize("user", ["ann@corp.example", "ann%40corp.example"])
def test_an_ssh_user_may_be_a_mail_address(git, tmp_path, monkeypatch, user):
    become_new_user(monkeypatch, tmp_path)
    check = git_ssh.KeyCheck.validate_public_key
    monkeypatch.setattr(
        git_ssh.KeyCheck,
        "validate_public_key",
        lambda self, name, key: name == "ann@corp.example" and check(self, "git", key),
    )
    url = git.url.replace("git@", f"{user}@")
    scanned = host_keys.scan(addresses.ssh_host(url))
    source = GitSource(url, auth=SshAuth(git.private_key, scanned))
    remote = Remote(source.url, {"identity": git.private_key, "known_hosts": scanned})
    publish(remote, "main", lambda _: {"a.txt": b"text\n"}, CommitSettings("Flux", "", "Add"))
    assert git.files()["a.txt"] == "text\n"


def test_a_key_for_pushing_to_azure_devops_must_be_rsa(git, tmp_path, monkeypatch):
    become_new_user(monkeypatch, tmp_path)
    monkeypatch.setattr(addresses, "_AZURE_DEVOPS", ("127.0.0.1",))
    with pytest.raises(GitError, match="Azure DevOps takes no other kind"):
        publish(Remote(git.url, git.ssh_credentials), "main", lambda _: {"a": b""}, CommitSettings("Flux", "", "Add"))
    assert git.ssh_connections == 0


@pytest.mark.parametrize(
    "origin", ["{url}", "{url}/v0.58.1/install.yaml", "{folder}", "{folder}/install.yaml", "{folder}.tgz"]
)
def test_the_operators_manifest_is_checked_against_its_checksum(tmp_path, origin):
    listing = f"{'0' * 64}  crd-schemas.tar.gz\n{sha256(INSTALL.encode())}  install.yaml\n"
    with WebServer() as mirror:

        def fetched(text):
            mirror.publish("/v0.58.1", files := {"install.yaml": text, CHECKSUMS: listing})
            write(tmp_path, {"release.tgz": pack(files)})
            return fetch_operator("0.58.1", origin.format(url=mirror.url, folder=write(tmp_path / "release", files)))

        with pytest.raises(DistributionError, match=r"install\.yaml does not match its checksum file"):
            fetched(f"{INSTALL}altered: true\n")
        assert fetched(INSTALL) == INSTALL
