"""Credentials, and registries that misbehave. The real registry answers whatever a test does not."""

import dataclasses
import gzip
import io
import json
import os
import socket
import subprocess
import sys
import tarfile
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from flux_components import archives
from flux_components.clients.http import downloads
from flux_components.clients.oci import (
    ArtifactError,
    Package,
    RegistryUnavailableError,
    Signer,
    Target,
    docker_logins,
    documents,
    is_signed,
    lookups,
    pack_directory,
    pack_files,
    publish,
    read_files,
    tagged_digest,
)
from flux_components.clients.oci.errors import RegistryRefusedError
from flux_components.clients.oci.references import digest_of
from tests.integration.distribution_origins import isolate, script, write
from tests.sandbox import SecureRegistry
from tests.sandbox.certificates import Authority, new_key, private_pem
from tests.sandbox.proxy import ProxyServer
from tests.sandbox.web import UNAUTHORIZED, HttpsServer, Response, basic

FILES = {"a.yaml": b"a" * 300_000}
PACKAGE = pack_files(FILES, {})
LAYER = PACKAGE.blobs[-1]
SIGNER = Signer(key=private_pem(new_key()))


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    # In place of the public authorities, which take longer to load than a request takes.
    monkeypatch.setenv("SSL_CERT_FILE", str(write(tmp_path, {"public.pem": Authority("public").pem}) / "public.pem"))


@pytest.fixture
def secure(tmp_path):
    with SecureRegistry(tmp_path / "registry") as started:
        yield started


@pytest.fixture
def target(secure):
    return Target(f"oci://{secure.address}/fleet", secure.credentials())


def with_login(target, login):
    return Target(target.url, {"ca.crt": target.credentials["ca.crt"], **login})


def publishes(target):
    publish(target, PACKAGE, "latest", SIGNER)
    return read_files(target, tagged_digest(target, "latest")) == FILES


def failure(target, kind=ArtifactError, package=PACKAGE):
    with pytest.raises(ArtifactError) as raised:
        publish(target, package, "latest", SIGNER)
    assert type(raised.value) is kind, raised.value
    message = str(raised.value)
    assert "hunter2" not in message
    assert target.credentials.get("password", "hunter2") not in message
    return message


def refusal(status, code, message):
    return Response(status, json.dumps({"errors": [{"code": code, "message": message}]}).encode())


def is_layer_upload(request):
    return request.method == "PUT" and LAYER.digest.removeprefix("sha256:") in request.target


class TokenService:
    """Stands in for a registry's token service, in front of the real registry."""

    def __init__(self, secure):
        self.tokens = {}
        self.allowed = {"pull", "push"}
        self._secure = secure
        secure.intercept = self.respond

    def respond(self, request):
        secure = self._secure
        if request.path == "/token":
            if request.headers["Authorization"] != basic(secure.username, secure.password):
                return UNAUTHORIZED
            [scope] = parse_qs(urlsplit(request.target).query)["scope"]
            token = os.urandom(8).hex()
            self.tokens[f"Bearer {token}"] = self.allowed & set(scope.removeprefix("repository:fleet:").split(","))
            return Response(200, json.dumps({"token": token}).encode())
        needed = "pull" if request.method in ("GET", "HEAD") else "push"
        granted = self.tokens.get(request.headers["Authorization"])
        if granted is None:
            challenge = (
                f'Bearer realm="https://{secure.address}/token",service="test",scope="repository:fleet:{needed}"'
            )
            return Response(401, headers={"WWW-Authenticate": challenge})
        return secure.forward(request) if needed in granted else refusal(403, "DENIED", "insufficient scope")


def test_a_repository_that_only_a_pusher_may_miss_is_asked_for_as_one(secure, target):
    service = TokenService(secure)

    def hiding(request):
        is_reader = service.tokens.get(request.headers["Authorization"]) == {"pull"}
        return refusal(403, "DENIED", "no such repository") if is_reader else service.respond(request)

    secure.intercept = hiding
    with pytest.raises(RegistryUnavailableError):
        tagged_digest(target, "latest")
    assert tagged_digest(target, "latest", may_create=True) is None


def test_plain_http_takes_an_opt_in_even_on_loopback(secure):
    url = f"oci://{secure.open_address}/fleet"
    assert "insecure=True" in failure(Target(url, {}))
    assert publishes(Target(url, {}, insecure=True))


def test_a_private_ca_must_be_given(target):
    assert "Tls(ca=...)" in failure(Target(target.url, {}))
    assert "not a path" in failure(Target(target.url, {"ca.crt": "/etc/ca.crt"}))


def test_a_private_ca_adds_to_the_public_ones(secure, tmp_path):
    (tmp_path / "public.pem").write_text(secure.ca_pem)
    credentials = secure.credentials() | {"ca.crt": f"# Autorité\n{Authority('private').pem}"}
    assert tagged_digest(Target(f"oci://{secure.address}/fleet", credentials), "latest") is None


def test_a_changed_password_is_refused_until_it_is_given(secure, target):
    secure.password = "rotated"
    assert "may push to it" in failure(target, RegistryRefusedError)
    with pytest.raises(RegistryUnavailableError, match="may read it"):
        tagged_digest(target, "latest")
    assert publishes(Target(target.url, secure.credentials()))


def test_dockers_login_is_used_only_when_none_is_given(secure, target, tmp_path, monkeypatch):
    answer = json.dumps({"Username": secure.username, "Secret": secure.password})
    script(tmp_path / "bin" / "docker-credential-test", f"echo '{answer}'")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    config = json.dumps({"credsStore": "test"})
    write(tmp_path / "docker", {"config.json": config})
    for login in (
        {"username": "ann", "password": "hunter2"},
        {"bearerToken": "hunter2"},
        {".dockerconfigjson": config},
    ):
        assert "was refused" in failure(with_login(target, login), RegistryRefusedError)
    assert publishes(with_login(target, {}))
    assert (tmp_path / "docker" / "config.json").read_text() == config


def test_a_docker_config_can_be_given_as_text(secure, target):
    config = {"auths": {secure.address: {"auth": basic(secure.username, secure.password).removeprefix("Basic ")}}}
    assert publishes(with_login(target, {".dockerconfigjson": json.dumps(config)}))
    assert "is not valid" in failure(with_login(target, {".dockerconfigjson": "hunter2"}))


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        (["a.corp.test/shop", "a.corp.test/infra", "a.corp.test"], "a.corp.test/infra"),
        (["a.corp.test/shop", "https://a.corp.test/v1/"], "https://a.corp.test/v1/"),
        (["https://a.corp.test", "a.corp.test"], "a.corp.test"),
        (["*.corp.test"], "*.corp.test"),
        (["*.corp.test", "https://a.corp.test"], "https://a.corp.test"),
        (["*.test", "*.corp.test:5000", "*.corp.test/shop", "docker.io"], None),
        (["a.corp.test/v1"], "a.corp.test/v1"),
    ],
)
def test_of_several_logins_the_one_that_flux_takes_is_chosen(keys, chosen):
    config = json.dumps({"auths": {key: {"username": key, "password": "hunter2"} for key in keys}})
    login = docker_logins.login_in_config(config, "a.corp.test", "infra/fleet")
    assert (login and login.username) == chosen


def test_each_project_of_a_registry_may_have_its_own_login(secure, target, tmp_path):
    own = {"username": secure.username, "password": secure.password}
    logins = {f"{secure.address}/shop": own | {"password": "hunter2"}, f"{secure.address}/fleet": own}
    assert publishes(with_login(target, {".dockerconfigjson": json.dumps({"auths": logins})}))
    write(tmp_path / "docker", {"config.json": json.dumps({"auths": logins})})
    assert publishes(with_login(target, {}))


@pytest.mark.parametrize("place", ["named.json", "run/containers/auth.json", ".config/containers/auth.json"])
def test_podmans_login_serves_where_docker_has_no_configuration(secure, target, tmp_path, monkeypatch, place):
    for name, path in {"HOME": "", "REGISTRY_AUTH_FILE": "named.json", "XDG_RUNTIME_DIR": "run"}.items():
        monkeypatch.setenv(name, str(tmp_path / path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    login = {"username": secure.username, "password": secure.password}
    write(tmp_path, {place: json.dumps({"auths": {secure.address: login}})})
    assert docker_logins.find_login(secure.address) is None
    monkeypatch.delenv("DOCKER_CONFIG")
    assert publishes(with_login(target, {}))
    write(tmp_path, {".docker/config.json": "{}"})
    assert docker_logins.find_login(secure.address) is None


def test_a_pusher_asks_for_the_right_that_listing_tags_takes(secure, target):
    """As in Azure's registries."""
    service = TokenService(secure)
    service.allowed.add("metadata_read")

    def respond(request):
        granted = service.tokens.get(request.headers["Authorization"], ())
        if not request.path.endswith("/tags/list"):
            return service.respond(request)
        if "metadata_read" in granted:
            return secure.forward(request)
        challenge = f'Bearer realm="https://{secure.address}/token",scope="repository:fleet:metadata_read"'
        return Response(401, headers={"WWW-Authenticate": challenge})

    secure.intercept = respond
    publish(target, PACKAGE, "latest", None, generation=1)
    assert lookups.read_claims(target, "latest").are_only_for(1, PACKAGE.digest)


def test_a_bearer_token_goes_to_the_registry_as_it_is(secure, target):
    TokenService(secure).tokens["Bearer hunter2"] = {"pull", "push"}
    assert publishes(with_login(target, {"bearerToken": "hunter2\n"}))


def test_a_client_certificate_is_shown_to_the_registry_alone(tmp_path):
    with SecureRegistry(tmp_path / "registry", wants_client_certificate=True) as secure:
        certificate, key = secure.authority.client_certificate("ann")
        target = Target(
            f"oci://{secure.address}/fleet", secure.credentials() | {"tls.crt": certificate, "tls.key": key}
        )
        assert publishes(target)
        assert list(tmp_path.glob("flux-components-*/*.pem")) == []
        assert "its own key" in failure(with_login(target, {"tls.crt": certificate, "tls.key": private_pem(new_key())}))
        other = HttpsServer(
            tmp_path / "other", secure.forward, secure.authority, "a.test", wants_client_certificate=True
        )
        with other:
            secure.intercept = lambda request: Response(
                307, headers={"Location": f"https://{other.address}{request.path}"}
            )
            with pytest.raises(ArtifactError):
                tagged_digest(target, "latest")


@pytest.mark.parametrize(("scheme", "refusal"), [("http", "HTTP 407"), ("socks5", "valid login (SOCKS5)")])
def test_a_proxy_is_used_with_its_login(secure, scheme, refusal):
    host = secure.address.replace("127.0.0.1", "localhost")
    with ProxyServer("ann", "p@ss:/word é密", scheme=scheme) as proxy:
        credentials = secure.credentials() | {"proxy.address": proxy.address, "proxy.username": "ann"}
        wrong = Target(f"oci://{host}/fleet", credentials | {"proxy.password": "hunter2"})
        assert refusal in failure(wrong, RegistryUnavailableError)
        assert publishes(Target(wrong.url, credentials | {"proxy.password": proxy.password}))
    assert set(proxy.connections) == {host}


def test_one_token_with_the_push_scope_serves_a_whole_push(secure, target):
    service = TokenService(secure)
    publish(target, PACKAGE, "latest", SIGNER)
    assert list(service.tokens.values()) == [{"pull", "push"}]
    assert is_signed(target, PACKAGE.digest, SIGNER)
    assert list(service.tokens.values())[-1] == {"pull"}


@pytest.mark.parametrize("expires", [is_layer_upload, lambda request: request.path.endswith("/latest")])
def test_a_token_that_expires_in_the_middle_is_renewed(secure, target, expires):
    service, expired = TokenService(secure), []

    def expire_once(request):
        if expires(request) and not expired:
            expired.append(service.tokens.popitem())
        return service.respond(request)

    secure.intercept = expire_once
    assert publishes(target)
    assert expired


def test_read_only_credentials_do_only_when_there_is_nothing_to_write(secure, target):
    service = TokenService(secure)
    publish(target, PACKAGE, "latest", SIGNER)
    service.allowed = {"pull"}
    assert publishes(target)
    message = failure(target, RegistryRefusedError, pack_files({"b.yaml": b""}, {}))
    assert "DENIED" in message
    assert "may push to it" in message


@pytest.mark.parametrize("status", [429, 503])
def test_every_request_is_repeated_after_the_pause_that_the_registry_asks_for(secure, target, monkeypatch, status):
    pauses, seen = [], set()
    monkeypatch.setattr(downloads.time, "sleep", pauses.append)

    def fail_once(request):
        kind = (request.method, "upload" if "/uploads/" in request.path else request.path)
        if kind not in seen:
            seen.add(kind)
            return Response(status, headers={"Retry-After": "7"})

    secure.intercept = fail_once
    assert publishes(target)
    assert pauses.count(7) == len(seen)


def test_a_failed_upload_starts_anew_and_is_given_up_in_the_end(secure, target):
    addresses = []

    def fail(request):
        if is_layer_upload(request):
            addresses.append(request.path)
            return Response(500)

    secure.intercept = fail
    assert "HTTP 500, in 4 attempts" in failure(target, RegistryUnavailableError)
    assert len(set(addresses)) == 4
    assert tagged_digest(target, "latest") is None


def test_a_pause_of_an_hour_is_not_waited_for(secure, target):
    secure.intercept = lambda request: Response(429, headers={"Retry-After": "3600"})
    assert "no time to wait" in failure(target, RegistryUnavailableError)


def test_a_registry_that_hangs_is_given_up(secure, target, monkeypatch):
    released = threading.Event()

    def hang(request):
        if is_layer_upload(request) or request.path.endswith("/latest"):
            released.wait(10)

    secure.intercept = hang
    try:
        monkeypatch.setattr(lookups, "LOOKUP_SECONDS", 0.2)
        with pytest.raises(RegistryUnavailableError, match="did not arrive within"):
            tagged_digest(target, "latest")
        monkeypatch.setattr(downloads, "SILENCE_SECONDS", 0.3)
        monkeypatch.setattr(downloads, "RETRY_PAUSES", (0,))
        assert "timed out" in failure(target, RegistryUnavailableError)
    finally:
        released.set()


def test_a_registry_that_is_not_there_is_unavailable():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        target = Target(f"oci://127.0.0.1:{unused.getsockname()[1]}/fleet", {})
        assert "refused" in failure(target, RegistryUnavailableError)


def test_no_credential_goes_to_an_upload_address_on_another_host(secure, target, tmp_path):
    authorizations = []

    def store(request):
        authorizations.append(request.headers["Authorization"])
        return secure.forward(request) if len(authorizations) < 2 else UNAUTHORIZED

    def send_elsewhere(request):
        if request.method == "POST":
            path = secure.forward(request).headers["Location"]
            return Response(202, headers={"Location": f"https://{storage.address}{path}?signature=hunter2"})

    with HttpsServer(tmp_path / "storage", store, secure.authority, "storage.sandbox.test") as storage:
        secure.intercept = lambda request: request.headers["Authorization"] and send_elsewhere(request)
        assert "another host, which gets no login" in failure(target, RegistryRefusedError)
    assert authorizations == [None, None]


def test_nothing_is_uploaded_from_tls_to_plain_http(secure, target):
    plain = Response(202, headers={"Location": f"http://{secure.open_address}/v2/fleet/blobs/uploads/1"})
    secure.intercept = lambda request: plain if request.method == "POST" else None
    assert "from TLS to plain HTTP" in failure(target)


def test_a_repository_that_must_be_made_first_is_named(secure, target):
    secure.intercept = lambda request: refusal(404, "NAME_UNKNOWN", "The repository does not exist in the registry")
    assert tagged_digest(target, "latest") is None
    assert "Amazon ECR: create it first" in failure(target)


@pytest.mark.parametrize(
    "answer",
    [
        refusal(400, "TAG_INVALID", "The image tag 'latest' already exists and cannot be overwritten"),
        refusal(412, "PRECONDITION", "'fleet:latest' configured as immutable"),
    ],
)
def test_an_immutable_tag_is_named(secure, target, answer):
    secure.intercept = lambda request: answer if (request.method, request.path[-7:]) == ("PUT", "/latest") else None
    assert "tags are immutable there" in failure(target)


def test_a_credential_that_the_registry_echoes_is_not_shown(secure, target):
    def echo(request):
        if request.method == "POST":
            return refusal(400, "UNKNOWN", f"{secure.password} {request.headers['Authorization']}\x1b[2J")

    secure.intercept = echo
    assert "UNKNOWN: *** Basic *** [2J" in failure(target)


def test_a_damaged_blob_is_not_read_and_gets_no_tag(secure, target):
    def damage(request):
        if request.method == "GET" and request.path.endswith(LAYER.digest):
            return Response(200, secure.forward(request).body.replace(b"aaaa", b"aaab"))

    secure.intercept = damage
    assert "does not match its digest" in failure(target)
    assert tagged_digest(target, "latest") is None
    with pytest.raises(ArtifactError, match="does not match its digest"):
        read_files(target, PACKAGE.digest)


def test_an_upload_that_is_damaged_on_the_way_is_an_error(secure, target):
    def damage(request):
        if is_layer_upload(request):
            return secure.forward(dataclasses.replace(request, body=request.body[::-1]))

    secure.intercept = damage
    assert "DIGEST_INVALID" in failure(target)


def test_a_manifest_that_the_registry_rewrites_is_an_error(secure, target):
    rewritten = Response(201, headers={"Docker-Content-Digest": digest_of(b"")})
    secure.intercept = lambda request: rewritten if (request.method, request.path[-7:]) == ("PUT", "/latest") else None
    assert "stored under another digest" in failure(target)


def test_a_folder_that_changed_since_it_was_packed_is_not_pushed(target, tmp_path):
    package = pack_directory(write(tmp_path / "folder", FILES), None, {})
    write(tmp_path / "folder", {"a.yaml": b"b" * 300_000})
    assert "changed after its digest was taken" in failure(target, package=package)
    assert tagged_digest(target, "latest") is None


def push_archive(target, name, size=0, **attributes):
    packed, member = io.BytesIO(), tarfile.TarInfo(name)
    for attribute, value in {"size": size, **attributes}.items():
        setattr(member, attribute, value)
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(member, io.BytesIO(bytes(size)))
    config, layer = PACKAGE.blobs[0], documents.Blob.of(LAYER.media_type, gzip.compress(packed.getvalue()))
    manifest = documents.manifest(config, [layer.descriptor()])
    publish(target, Package(digest_of(manifest), 1, 1, manifest, (config, layer)), "latest", None)
    return digest_of(manifest)


def test_an_unsafe_archive_is_refused(target, monkeypatch):
    monkeypatch.setattr(archives, "EXPANDED_LIMIT", 100_000)
    unsafe = {
        "leads outside": [{"name": name} for name in ("../a", "a/../../b", "/a", "..\\a", "C:/a")],
        "a link": [{"name": "a", "type": kind, "linkname": "b"} for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE)],
        "expands to more": [{"name": "a", "size": 200_000}],
    }
    for complaint, members in unsafe.items():
        for member in members:
            with pytest.raises(ArtifactError, match=complaint):
                read_files(target, push_archive(target, **member))


def test_a_huge_layer_is_not_downloaded(secure, target, monkeypatch):
    publish(target, PACKAGE, "latest", None)
    monkeypatch.setattr(archives, "SIZE_LIMIT", 1000)
    secure.requests.clear()
    with pytest.raises(ArtifactError, match="is larger than"):
        read_files(target, PACKAGE.digest)
    assert not any("/blobs/" in path for _, path in secure.requests)


PUSH = """
import re, sys
from pathlib import Path
from flux_components.clients.oci import Signer, Target, pack_directory, publish
package = pack_directory(sys.argv[1], None, {})
publish(Target(sys.argv[2], {}, insecure=True), package, "latest", Signer(key=sys.stdin.read()))
print(package.digest, re.search(r"VmHWM:\\s*(\\d+) kB", Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_packing_and_pushing_500_mb_stays_under_150_mb(registry, tmp_path):
    with (write(tmp_path / "large", {}) / "data.bin").open("wb") as sparse:
        sparse.truncate(500 * 1000**2)
    url = f"oci://{registry.address}/large"
    command = [sys.executable, "-c", PUSH, tmp_path / "large", url]
    digest, peak_kib = subprocess.check_output(command, input=SIGNER.key, text=True, timeout=300).split()
    assert tagged_digest(Target(url, {}, insecure=True), "latest") == digest
    assert int(peak_kib) * 1024 < 150 * 1000**2
