"""The steps reach a real API server through every kind of kubeconfig."""

import base64
import json
import sys
import tempfile

import pytest

from flux_components.clients.kube import kubeconfig_plugins
from flux_components.clients.kube.cluster import connect
from flux_components.errors import ApiError, UnreachableError
from tests.sandbox import Cluster, ProxyServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("api"), controllers=False) as cluster:
        cluster.expected_uid = cluster.get("Namespace", "kube-system")["metadata"]["uid"]
        yield cluster


def document(server, user=None, **cluster):
    config = server.kubeconfig_document()
    config["clusters"][0]["cluster"] |= {key.replace("_", "-"): value for key, value in cluster.items()}
    config["users"][0]["user"] = user or config["users"][0]["user"]
    return config


def uid_through(config):
    return connect({"kubeconfig": json.dumps(config)}).uid()


def plugin(program):
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", program]}
    }


def printing(status):
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
    return plugin(f"print({json.dumps(credential)!r})")


def test_a_client_certificate_works_and_leaves_no_key_on_disk(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    certificate, key = (base64.b64encode(pem.encode()).decode() for pem in server.client_certificate())
    user = {"client-certificate-data": certificate, "client-key-data": key}
    assert uid_through(document(server, user)) == server.expected_uid
    assert uid_through(document(server, user, tls_server_name="localhost")) == server.expected_uid
    assert list(tmp_path.iterdir()) == []


def test_certificates_may_be_files_with_comments(server, tmp_path):
    certificate, key = server.client_certificate()
    for name, text in {"ca": f"\ufeff# Société\n{server.ca_pem}", "cert": certificate.rstrip(), "key": key}.items():
        (tmp_path / name).write_text(text.replace("\n", "\r\n"))
    user = {"client-certificate": str(tmp_path / "cert"), "client-key": str(tmp_path / "key")}
    config = document(server, user, certificate_authority_data=None, certificate_authority=str(tmp_path / "ca"))
    assert uid_through(config) == server.expected_uid


@pytest.mark.parametrize(
    "user",
    [
        {"token": "s3cret\nmore"},
        {"tokenFile": "/no/such/file"},
        {"client-certificate-data": "s3cret"},
        {"client-certificate-data": base64.b64encode(b"s3cret").decode()},
    ],
)
def test_a_credential_that_cannot_be_used_is_not_quoted(server, user):
    with pytest.raises(UnreachableError, match="credentials cannot be used") as raised:
        uid_through(document(server, user))
    assert "s3cret" not in str(raised.value)


def test_an_auth_provider_gives_its_token(server):
    server.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "guest", "namespace": "default"}})
    signed = server.kubectl("create", "token", "guest").strip()
    with pytest.raises(ApiError, match='User "system:serviceaccount:default:guest" cannot get'):
        uid_through(document(server, {"auth-provider": {"name": "oidc", "config": {"id-token": signed}}}))


def test_exec_plugins_give_tokens_or_certificates(server):
    certificate, key = server.client_certificate()
    for status in ({"token": server.token}, {"clientCertificateData": certificate, "clientKeyData": key}):
        assert uid_through(document(server, printing(status))) == server.expected_uid


def test_a_plugin_that_fails_or_hangs_is_reported(server, monkeypatch):
    with pytest.raises(UnreachableError, match="sign in again"):
        uid_through(document(server, plugin("raise SystemExit('sign in again')")))
    monkeypatch.setattr(kubeconfig_plugins, "_PLUGIN_SECONDS", 0.2)
    with pytest.raises(UnreachableError, match="gave no answer"):
        uid_through(document(server, plugin("import time; time.sleep(2)")))


def test_a_token_that_has_expired_is_read_again(server, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired")
    cluster = connect({"kubeconfig": json.dumps(document(server, {"tokenFile": str(token)}))})
    with pytest.raises(UnreachableError, match="Renew the kubeconfig's credentials"):
        cluster.uid()
    token.write_text(server.token + "\n")
    assert cluster.uid() == server.expected_uid


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_is_used_with_its_login(server, scheme):
    with ProxyServer(username="gate", password="p@ss é密", scheme=scheme) as proxy:
        address = proxy.address.replace("://", "://gate:p%40ss%20%C3%A9%E5%AF%86@")
        assert uid_through(document(server, proxy_url=address)) == server.expected_uid
        assert proxy.connections == [server.server.removeprefix("https://")]


def test_impersonation_is_honoured(server):
    with pytest.raises(ApiError, match=r'User "intern" cannot get'):
        uid_through(document(server, {"token": server.token, "as": "intern", "as-groups": ["guests"]}))


def test_an_untrusted_server_is_refused_unless_the_kubeconfig_says_otherwise(server):
    with pytest.raises(UnreachableError, match="certificate verify failed"):
        uid_through(document(server, certificate_authority_data=None))
    insecure = document(server, certificate_authority_data=None, insecure_skip_tls_verify=True)
    assert uid_through(insecure) == server.expected_uid


def test_merged_files_keep_their_own_folders_and_the_first_context(server, tmp_path, monkeypatch):
    config = document(server, certificate_authority_data=None, certificate_authority="ca.crt")
    elsewhere = server.kubeconfig_document("https://127.0.0.1:1", name="elsewhere")
    (tmp_path / "team").mkdir()
    (tmp_path / "team/ca.crt").write_text(server.ca_pem)
    (tmp_path / "team/config").write_bytes(
        b"\xef\xbb\xbf" + json.dumps(config, indent=1).replace("\n", "\r\n").encode()
    )
    (tmp_path / "other").write_text(json.dumps(elsewhere))
    (tmp_path / "empty").touch()
    monkeypatch.setenv(
        "KUBECONFIG", ":".join(str(tmp_path / name) for name in ("absent", "empty", "team/config", "other"))
    )
    assert connect({}).uid() == server.expected_uid
    assert connect({"context": "elsewhere"}).server == "https://127.0.0.1:1"
    assert connect({"context": "elsewhere", "cluster": "sandbox"}).uid() == server.expected_uid


@pytest.mark.parametrize("kubeconfig", ["token: s3cret\n  broken: [", "/no/such/s3cret", "users: s3cret"])
def test_a_broken_kubeconfig_is_not_quoted_and_does_not_fall_back(server, monkeypatch, kubeconfig):
    monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
    with pytest.raises(UnreachableError) as raised:
        connect({"kubeconfig": kubeconfig})
    assert "s3cret" not in str(raised.value)
