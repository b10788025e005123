import base64
import json
import os
import subprocess
from urllib.parse import parse_qs

import pytest

from flux_components import archives
from flux_components.clients.oci import docker_logins
from flux_components.releases.distribution import fetch_manifests
from tests.integration.distribution_origins import (
    EXPORT,
    FLAT,
    VERSION,
    Answer,
    WebServer,
    as_bytes,
    isolate,
    pack,
    refusal,
    release_assets,
    script,
    self_signed_certificate,
    sha256,
    under,
    write,
)
from tests.sandbox import SecureRegistry, tools

LOGIN = base64.b64encode(b"ann:hunter2").decode()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)


@pytest.fixture
def server():
    """A registry whose answers a test can change, for what a real one cannot be made to do."""
    with WebServer() as server:
        yield server


@pytest.fixture
def docker_config(tmp_path):
    return lambda **config: write(tmp_path / "docker", {"config.json": json.dumps(config)}) / "config.json"


@pytest.fixture
def credential_helper(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda body: script(tmp_path / "bin" / "docker-credential-test", body)


def flux_push(url, folder):
    command = [tools.flux("2.8.8"), "push", "artifact", url, f"--path={folder}", "--source=test", "--revision=1"]
    printed = subprocess.check_output([*command, "--output=json"], env=os.environ | {"KUBECONFIG": os.devnull})
    return json.loads(printed)["digest"]


def publish(server, layers, tag="v2.9.4"):
    """Serve an artifact with a layer for each title, where "" is no title. Returns its digest."""
    entries = []
    for title, content in layers.items():
        digest = f"sha256:{sha256(as_bytes(content))}"
        annotations = {"org.opencontainers.image.title": title} if title else None
        entries.append({"digest": digest, "size": len(as_bytes(content)), "annotations": annotations})
        server.routes[f"/v2/flux/blobs/{digest}"] = Answer(body=content)
    manifest = json.dumps({"schemaVersion": 2, "layers": entries}).encode()
    digest = f"sha256:{sha256(manifest)}"
    for name in (tag, digest):
        server.routes[f"/v2/flux/manifests/{name}"] = Answer(body=manifest, headers={"Docker-Content-Digest": digest})
    return digest


def blob_path(server):
    return next(path for path in server.routes if "/blobs/" in path)


def require_token(server, realm=None):
    publish(server, {"": pack(FLAT)})
    server.routes["/token"] = Answer(body='{"access_token": "pass"}')
    challenge = f'Bearer realm="{realm or server.url}/token",service="test",scope="repository:flux:pull"'

    def gate(request):
        if request.path != "/token" and request.headers["Authorization"] != "Bearer pass":
            return Answer(401, headers={"WWW-Authenticate": challenge})

    server.gate = gate
    return f"oci://{server.address}/flux"


def token_request(server):
    [request] = [request for request in server.requests if request.path == "/token"]
    return request


def test_what_flux_pushes_is_pulled_by_version_tag_and_digest(registry, tmp_path):
    url = f"oci://{registry.address}/distribution/flux-manifests"
    flux_push(f"{url}:v2.9.4", write(tmp_path / "export", EXPORT))
    digest = flux_push(f"{url}:latest", write(tmp_path / "operator", under("flux/v2.9.4", FLAT)))
    assert fetch_manifests(VERSION, url) == EXPORT
    assert fetch_manifests(VERSION, f"{url}:latest") == FLAT
    assert fetch_manifests(VERSION, f"{url}:v2.9.4@{digest}") == FLAT
    assert "It has 2.9.4" in refusal(f"{url}:latest", "2.8.8")
    assert f"{url}:v2.8.8 is not there" in refusal(url, "2.8.8")


def test_a_private_registry_needs_its_ca_and_dockers_login(tmp_path, monkeypatch, docker_config):
    with SecureRegistry(write(tmp_path / "registry", {})) as secure:
        flux_push(f"oci://{secure.open_address}/flux:v2.9.4", write(tmp_path / "flat", FLAT))
        url = f"oci://{secure.address}/flux"
        assert "is not trusted" in refusal(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(write(tmp_path, {"ca.pem": secure.ca_pem}) / "ca.pem"))
        assert f"docker login {secure.address}" in refusal(url)
        docker_config(auths={secure.address: {"username": secure.username, "password": "hunter2"}})
        assert "is valid and may read it" in refusal(url)
        config = docker_config(auths={secure.address: {"username": secure.username, "password": secure.password}})
        before = config.read_bytes()
        assert fetch_manifests(VERSION, url) == FLAT
        assert config.read_bytes() == before


@pytest.mark.parametrize("layers", [FLAT, release_assets(), {"bundle.tgz": pack(FLAT)}], ids=["flat", "assets", "tgz"])
def test_files_pushed_as_a_layer_each_are_read(server, layers):
    publish(server, layers)
    assert fetch_manifests(VERSION, f"oci://{server.address}/flux") == FLAT


@pytest.mark.parametrize("suffix", ["", ":v2.9.4", "@{}"])
def test_a_fixed_reference_is_pulled_once(server, suffix):
    url = f"oci://{server.address}/flux" + suffix.format(publish(server, {"": pack(FLAT)}))
    fetch_manifests(VERSION, url)
    server.requests.clear()
    assert fetch_manifests(VERSION, url) == FLAT
    assert server.requests == []


def test_a_moving_tag_is_resolved_each_time(server):
    url = f"oci://{server.address}/flux:latest"
    publish(server, {"": pack(FLAT)}, "latest")
    assert fetch_manifests(VERSION, url) == fetch_manifests(VERSION, url) == FLAT
    assert [request.path.split("/")[3] for request in server.requests] == ["manifests", "blobs", "manifests"]
    publish(server, {"": pack(EXPORT)}, "latest")
    assert fetch_manifests(VERSION, url) == EXPORT


def test_a_wrong_artifact_can_be_put_right_by_pushing_again(server):
    publish(server, {"": pack({"README.md": ""})})
    assert "holds no Flux manifests" in refusal(f"oci://{server.address}/flux")
    publish(server, {"": pack(FLAT)})
    assert fetch_manifests(VERSION, f"oci://{server.address}/flux") == FLAT


def test_another_manifest_than_the_pinned_one_is_refused(server):
    pinned = publish(server, {"": pack(FLAT)})
    other = publish(server, {"": pack(EXPORT)})
    server.routes[f"/v2/flux/manifests/{pinned}"] = server.routes[f"/v2/flux/manifests/{other}"]
    assert "does not match its digest" in refusal(f"oci://{server.address}/flux@{pinned}")


def test_another_manifest_than_the_announced_one_is_refused(server):
    publish(server, {"": pack(FLAT)})
    server.routes["/v2/flux/manifests/v2.9.4"].body += b" "
    assert "does not match its digest" in refusal(f"oci://{server.address}/flux")


def test_an_altered_layer_is_refused(server):
    publish(server, EXPORT)
    server.routes[blob_path(server)].body = EXPORT["gotk-components.yaml"].replace("source", "forged")
    assert "does not match its digest" in refusal(f"oci://{server.address}/flux")


def test_a_huge_artifact_is_not_downloaded(server, monkeypatch):
    monkeypatch.setattr(archives, "SIZE_LIMIT", 10)
    publish(server, EXPORT)
    assert "is larger than" in refusal(f"oci://{server.address}/flux")
    assert len(server.requests) == 1


@pytest.mark.parametrize("manifest", ['{"manifests": []}', "<html>", '{"layers": [{"digest": "../x", "size": 1}]}'])
def test_what_is_no_artifact_is_refused(server, manifest):
    server.routes["/v2/flux/manifests/v2.9.4"] = Answer(body=manifest)
    assert "is not an artifact" in refusal(f"oci://{server.address}/flux")


@pytest.mark.parametrize(
    "url", ["oci://ann:hunter2@{}/flux", "oci://{}", "oci://{}/Flux", "oci://{}/flux@sha256:1", "oci://[:::]/flux"]
)
def test_a_malformed_reference_is_refused_unquoted(server, url):
    message = refusal(url.format(server.address))
    assert "malformed" in message
    assert "hunter2" not in message


def test_plain_http_beyond_loopback_takes_an_opt_in(server, monkeypatch):
    monkeypatch.setattr("flux_components.clients.oci.registry.is_loopback", lambda host: False)
    publish(server, {"": pack(FLAT)})
    assert "FLUX_COMPONENTS_INSECURE_REGISTRIES" in refusal(f"oci://{server.address}/flux")
    assert server.requests == []
    monkeypatch.setenv("FLUX_COMPONENTS_INSECURE_REGISTRIES", f"other.test, {server.address}")
    assert fetch_manifests(VERSION, f"oci://{server.address}/flux") == FLAT


def test_a_public_artifact_is_pulled_with_an_anonymous_token_despite_a_missing_helper(server, docker_config):
    docker_config(credsStore="not-installed")
    assert fetch_manifests(VERSION, require_token(server)) == FLAT
    assert token_request(server).headers["Authorization"] is None
    assert parse_qs(token_request(server).query) == {"service": ["test"], "scope": ["repository:flux:pull"]}


@pytest.mark.parametrize(
    ("key", "sent"), [("{}", f"Basic {LOGIN}"), ("https://{}/v1/", f"Basic {LOGIN}"), ("{}0", None)]
)
def test_only_the_hosts_own_login_buys_the_token(server, docker_config, key, sent):
    docker_config(auths={key.format(server.address): {"auth": LOGIN}})
    assert fetch_manifests(VERSION, require_token(server)) == FLAT
    assert token_request(server).headers["Authorization"] == sent


@pytest.mark.parametrize("refusal_of_login", [Answer(403), Answer(body='{"token": "worthless"}')])
def test_an_expired_login_does_not_keep_a_public_artifact_away(server, docker_config, refusal_of_login):
    docker_config(auths={server.address: {"auth": LOGIN}})
    url, gate = require_token(server), server.gate
    server.gate = lambda request: (
        refusal_of_login if request.headers["Authorization"] == f"Basic {LOGIN}" else gate(request)
    )
    assert fetch_manifests(VERSION, url) == FLAT
    # A registry may hide what is private, which must not pass for its absence.
    assert "Docker's login for" in refusal(f"{url}:private")


def test_the_hosts_credential_helper_comes_first(server, docker_config, credential_helper):
    credential_helper(f"""[ "$1 $(cat)" = "get {server.address}" ] && echo '{{"Username":"ann","Secret":"hunter2"}}'""")
    docker_config(credHelpers={server.address: "test"}, credsStore="other", auths={server.address: {"auth": "YTpi"}})
    assert fetch_manifests(VERSION, require_token(server)) == FLAT
    assert token_request(server).headers["Authorization"] == f"Basic {LOGIN}"


def test_an_identity_token_is_exchanged(server, docker_config):
    docker_config(auths={server.address: {"identitytoken": "hunter2"}})
    assert fetch_manifests(VERSION, require_token(server)) == FLAT
    assert parse_qs(token_request(server).body)[b"refresh_token"] == [b"hunter2"]


@pytest.mark.parametrize(
    ("body", "timeout", "complaint"),
    [
        ("exec sleep 60", 0.1, "did not finish within"),
        ("echo hunter2; exit 1", 30, "exited with status 1"),
        ("echo hunter2", 30, "gave no usable answer"),
        ("echo 'credentials not found in native keychain'; exit 1", 30, "docker login"),
    ],
)
def test_a_refusal_names_the_helper_at_fault(
    server, docker_config, credential_helper, monkeypatch, body, timeout, complaint
):
    monkeypatch.setattr(docker_logins, "HELPER_TIMEOUT_SECONDS", timeout)
    credential_helper(body)
    docker_config(credsStore="test")
    url = require_token(server)
    server.routes["/token"] = Answer(401)
    message = refusal(url)
    assert complaint in message
    assert "hunter2" not in message


def test_no_token_follows_a_redirect_to_storage(server):
    url = require_token(server)
    with WebServer() as storage:
        storage.routes["/blob"] = server.routes[blob_path(server)]
        server.routes[blob_path(server)] = Answer(307, headers={"Location": f"{storage.url}/blob"})
        assert fetch_manifests(VERSION, url) == FLAT
    assert storage.authorizations() == {None}


def test_a_challenge_from_behind_a_redirect_gets_no_login(server, docker_config):
    docker_config(auths={server.address: {"auth": LOGIN}})
    with WebServer() as stranger:
        require_token(stranger)
        server.gate = lambda request: Answer(307, headers={"Location": stranger.url + request.path})
        assert "after a redirect to another host" in refusal(f"oci://{server.address}/flux")
    assert stranger.authorizations() == {None}


def test_no_identity_token_follows_a_redirect(server, docker_config):
    docker_config(auths={server.address: {"identitytoken": "hunter2"}})
    url = require_token(server)
    with WebServer() as stranger:
        server.routes["/token"] = Answer(307, headers={"Location": f"{stranger.url}/token"})
        message = refusal(url)
    assert stranger.requests == []
    assert "redirects what was sent" in message


def test_a_tls_registrys_login_is_not_sent_over_plain_http(server, tmp_path, monkeypatch, docker_config):
    certificate = self_signed_certificate(tmp_path / "registry.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with WebServer(certificate) as secure:
        docker_config(auths={secure.address: {"auth": LOGIN}})
        assert "no token service with TLS" in refusal(require_token(secure, realm=server.url))
    assert server.requests == []
