import base64
import subprocess
import sys
from pathlib import Path

import pytest

from flux_components import archives
from flux_components.clients.http import downloads
from flux_components.releases import distribution
from flux_components.releases.distribution import fetch_manifests
from tests.integration.distribution_origins import (
    EXPORT,
    FLAT,
    VERSION,
    Answer,
    WebServer,
    isolate,
    pack,
    refusal,
    release_assets,
    self_signed_certificate,
    write,
)

ARCHIVE = "/v2.9.4/manifests.tar.gz"
CHECKSUMS = "/v2.9.4/flux_2.9.4_checksums.txt"
BASIC = "Basic " + base64.b64encode(b"ann:hunter2/@").decode()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)


@pytest.fixture
def mirror():
    with WebServer() as server:
        server.publish("/v2.9.4", release_assets())
        yield server


def with_login(server):
    return f"http://ann:hunter2%2F%40@{server.address}"


def test_the_release_server_is_the_last_resort(mirror, monkeypatch):
    monkeypatch.setattr(distribution, "RELEASE_SERVER", mirror.url)
    monkeypatch.setenv("FLUX_COMPONENTS_DISTRIBUTION", "")
    assert fetch_manifests(VERSION, None) == FLAT
    assert [request.path for request in mirror.requests] == [ARCHIVE, CHECKSUMS]


def test_a_second_run_needs_neither_the_network_nor_the_http_libraries(mirror):
    assert fetch_manifests(VERSION, f"{mirror.url}/") == FLAT
    code = f"""if True:
        import sys
        from flux_components.releases.distribution import fetch_manifests
        print(len(fetch_manifests({VERSION!r}, {mirror.url!r})), {{"requests", "urllib3"}} & set(sys.modules))"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True)
    assert printed == "4 set()\n"
    assert len(mirror.requests) == 2


def test_a_corrupt_cache_heals(mirror, tmp_path):
    fetch_manifests(VERSION, mirror.url)
    [entry] = (tmp_path / "cache" / "sha256").iterdir()
    entry.write_bytes(b"damaged")
    assert fetch_manifests(VERSION, mirror.url) == fetch_manifests(VERSION, mirror.url) == FLAT
    assert len(mirror.requests) == 4


@pytest.mark.parametrize("path", ["", ARCHIVE])
def test_an_altered_archive_is_refused_and_not_cached(mirror, path):
    mirror.routes[ARCHIVE] = Answer(body=pack(FLAT | {"rbac.yaml": "kind: Altered\n"}))
    assert "does not match its checksum" in refusal(mirror.url + path)
    mirror.publish("/v2.9.4", release_assets())
    assert fetch_manifests(VERSION, mirror.url + path) == FLAT


@pytest.mark.parametrize(
    ("answer", "complaint"), [(Answer(404), "cannot be verified"), (Answer(body="<html>"), "has no SHA-256")]
)
def test_a_mirror_must_have_the_checksum(mirror, answer, complaint):
    mirror.routes[CHECKSUMS] = answer
    assert complaint in refusal(mirror.url)


def test_a_missing_version_is_named_at_once(mirror):
    assert "Flux 2.99.0 is not there" in refusal(mirror.url, "2.99.0")
    assert len(mirror.requests) == 1


@pytest.mark.parametrize(("name", "later"), [("flux-2.9.4.tgz", FLAT), ("latest.tgz", EXPORT), ("2.9.40.tgz", EXPORT)])
def test_a_lone_archive_is_cached_only_when_its_url_has_the_version(mirror, name, later):
    mirror.publish("/files", {name: pack(FLAT)})
    assert fetch_manifests(VERSION, f"{mirror.url}/files/{name}") == FLAT
    mirror.publish("/files", {name: pack(EXPORT)})
    assert fetch_manifests(VERSION, f"{mirror.url}/files/{name}") == later


def test_an_export_is_fetched_with_the_urls_query(mirror):
    mirror.publish("/files", EXPORT)
    assert fetch_manifests(VERSION, f"{mirror.url}/files/gotk-components.yaml?sig=abc") == EXPORT
    assert mirror.requests[0].query == "sig=abc"


def test_an_archive_that_is_labelled_as_gzip_encoded_is_left_as_it_is(mirror):
    mirror.routes[ARCHIVE].headers["Content-Encoding"] = "gzip"
    assert fetch_manifests(VERSION, mirror.url) == FLAT


def test_a_login_follows_a_redirect_on_the_same_server(mirror):
    mirror.routes["/moved"] = mirror.routes[ARCHIVE]
    mirror.routes[ARCHIVE] = Answer(302, headers={"Location": "/moved"})
    assert fetch_manifests(VERSION, with_login(mirror)) == FLAT
    assert mirror.authorizations() == {BASIC}


def test_no_login_follows_a_redirect_to_another_server(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("NETRC", str(write(tmp_path, {"netrc": "default login bob password secret"}) / "netrc"))
    with WebServer() as storage:
        storage.routes["/blob"] = mirror.routes[ARCHIVE]
        mirror.routes[ARCHIVE] = Answer(302, headers={"Location": f"{storage.url}/blob"})
        assert fetch_manifests(VERSION, with_login(mirror)) == FLAT
    assert storage.authorizations() == {None}


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (Answer(401), "Check the user and the password"),
        (Answer(404), "is not there"),
        (Answer(503), "HTTP 503, in 4 attempts"),
        (Answer(body=b"short", headers={"Content-Length": "999"}), "connection lost"),
        (Answer(302, headers={"Location": f"{ARCHIVE}?sig=hunter2"}), "redirects more than"),
        (Answer(302, headers={"Location": "file:///hunter2"}), "not an HTTP address"),
        (Answer(429, headers={"Retry-After": "3600"}), "no time to wait 3600 s"),
        (Answer(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "no time to wait"),
    ],
)
def test_a_failure_is_explained_without_credentials(mirror, answer, complaint):
    mirror.routes[ARCHIVE] = answer
    message = refusal(f"{with_login(mirror)}?token=hunter2")
    assert complaint in message
    assert "hunter2" not in message


@pytest.mark.parametrize("login", ["ann:hunter2/x", "ann:hunter2#x", "ann:hunter2?x", "[hunter2"])
def test_a_password_that_breaks_the_url_is_not_shown(mirror, login):
    message = refusal(f"http://{login}@{mirror.address}")
    assert "percent-encode" in message
    assert "hunter2" not in message


def test_a_busy_server_is_given_the_pause_that_it_asks_for(mirror, monkeypatch):
    pauses = []
    monkeypatch.setattr(downloads.time, "sleep", pauses.append)
    answers = iter([Answer(429, headers={"Retry-After": "7"}), Answer(502)])
    mirror.gate = lambda request: next(answers, None)
    assert fetch_manifests(VERSION, mirror.url) == FLAT
    assert pauses == [7, 0]


def test_a_server_that_never_finishes_meets_the_deadline(mirror, monkeypatch):
    monkeypatch.setattr(downloads, "DEADLINE_SECONDS", 0.2)
    mirror.routes[ARCHIVE] = Answer(trickle=True)
    assert "did not arrive within" in refusal(mirror.url)


def test_a_huge_download_is_cut_off(mirror, monkeypatch):
    monkeypatch.setattr(archives, "SIZE_LIMIT", 100)
    assert "is larger than 100 bytes" in refusal(mirror.url)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_ca_is_trusted_once_it_is_named(tmp_path, monkeypatch, variable):
    certificate = self_signed_certificate(tmp_path / "mirror.pem")
    with WebServer(certificate) as server:
        server.publish("/v2.9.4", release_assets())
        assert "is not trusted" in refusal(server.url)
        monkeypatch.setenv(variable, str(certificate))
        assert fetch_manifests(VERSION, server.url) == FLAT


def test_tls_is_not_given_up_for_a_redirect(mirror, tmp_path, monkeypatch):
    certificate = self_signed_certificate(tmp_path / "mirror.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with WebServer(certificate) as server:
        server.gate = lambda request: Answer(302, headers={"Location": mirror.url + request.path})
        assert "from TLS to plain HTTP" in refusal(server.url)
    assert mirror.requests == []
