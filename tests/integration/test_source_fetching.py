"""Fetching from real servers: pending edits, logins, limits, and what is never contacted.

That the content is Flux's own is shown in `tests/e2e/test_source_oracle.py`.
"""

import re
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from flux_components import archives
from flux_components.clients.http import downloads
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import hosts, limits
from flux_components.forecast.sources.fetching import Fetcher, Pending
from tests.sandbox import ProxyServer, SecureRegistry
from tests.sandbox.certificates import Authority
from tests.sandbox.git import become_new_user
from tests.sandbox.web import Exchange, HttpsServer, LoopbackServer, Response
from tests.sources import (
    LINK,
    add_entry,
    add_submodule,
    docker_config,
    fetch,
    layer,
    named,
    push,
    resolve_only_loopback,
    source,
)

FILES = {"a.yaml": b"a"}


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    resolve_only_loopback(monkeypatch)
    monkeypatch.delenv("DOCKER_CONFIG", raising=False)
    monkeypatch.setattr(downloads, "RETRY_PAUSES", ())
    yield become_new_user(monkeypatch, tmp_path)
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.fixture
def git(git):
    git.commit({"a.yaml": "a"})
    return git


@pytest.fixture
def secure_registry(tmp_path):
    with SecureRegistry(tmp_path / "registry") as started:
        push(started.open_address, "latest", layer({"a.yaml": "a"}))
        yield started


class StandInServer(LoopbackServer):
    """Answers plain HTTP with `respond`, and keeps the requests."""

    def __init__(self, log):
        super().__init__(lambda *connection: Exchange(*connection, self.answer, log))
        self.address, self.requests = f"127.0.0.1:{self.port}", []
        self.respond = lambda request: Response(404)

    def answer(self, request):
        self.requests.append(request)
        return self.respond(request)


@pytest.fixture
def server(tmp_path):
    with StandInServer(tmp_path / "requests.log") as started:
        yield started


def from_git(git, spec=None, login=None, **options):
    given = {"url": git.url, "ref": {"branch": "main"}, "secretRef": named("login")} | (spec or {})
    return fetch(source("GitRepository", **given), {"login": login or git.ssh_credentials}, **options)


def from_registry(registry, secrets=None, **options):
    secrets = {"certSecretRef": {"ca.crt": registry.ca_pem}} | (secrets or {})
    spec = {"url": f"oci://{registry.address}/app"} | {field: named(field) for field in secrets}
    return fetch(source("OCIRepository", **spec), secrets, **options)


def bucket_at(server, **spec):
    return source("Bucket", endpoint=server.address, bucketName="app", insecure=True, **spec)


def stand_in_listing(keys, size=1, token=None):
    items = "".join(f'<Contents><Key>{key}</Key><ETag>"1"</ETag><Size>{size}</Size></Contents>' for key in keys)
    more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>" if token else ""
    return Response(200, f"<ListBucketResult>{items}{more}</ListBucketResult>".encode())


def not_foreseen(call, *arguments, **options):
    with pytest.raises(NotForeseenError) as caught:
        call(*arguments, **options)
    assert not isinstance(caught.value, FluxFailsError)
    assert "marked" not in "".join(traceback.format_exception(caught.value, limit=0))
    return str(caught.value)


def test_pending_edits_are_laid_over_the_branch_before_the_ignore_rules(git):
    git.commit({"old/b.yaml": "b", "logo.png": "png"})
    edits = {"old/b.yaml": None, "c.yaml": b"c", "d.yaml": b"d", ".sourceignore": b"d.yaml"}
    artifact = from_git(git, pending=Pending(edits, revision="main@sha1:new"))
    assert artifact.files.keys() == {".sourceignore", "a.yaml", "c.yaml", "logo.png"}
    assert (artifact.revision, artifact.empty_folders) == ("main@sha1:new", set())


def test_a_branch_that_the_push_creates_starts_from_the_default_one_or_from_nothing(git):
    new, pending = {"ref": {"branch": "new"}}, Pending({"b.yaml": b"b"}, may_create_branch=True)
    with pytest.raises(FluxFailsError, match="branch 'new' does not exist"):
        from_git(git, new, pending=Pending(pending.edits))
    assert from_git(git, new, pending=pending).files == FILES | pending.edits
    git.run("update-ref", "-d", "refs/heads/main")
    assert from_git(git, new, pending=pending).files == pending.edits


def test_an_old_commit_is_found_on_a_server_that_hands_over_only_branches(git, home):
    old = git.log()[0]
    git.commit({"b.yaml": "b"})
    git.run("config", "--remove-section", "uploadpack")
    (home / ".gitconfig").write_text(
        f"[protocol]\nversion = 0\n[http]\nextraHeader = Authorization: Bearer {git.token}"
    )
    spec = {"url": git.https_url, "ref": {"commit": old}}
    assert from_git(git, spec, {"ca.crt": git.ca_pem}, is_programs=True).files == FILES


def test_threads_share_one_fetch_but_another_credential_does_not(git):
    with Fetcher() as fetcher, ThreadPoolExecutor(4) as pool:
        edits = [Pending({f"{number}.yaml": b""}) for number in range(4)]
        artifacts = list(pool.map(lambda pending: from_git(git, fetcher=fetcher, pending=pending), edits))
        assert [artifact.files for artifact in artifacts] == [FILES | pending.edits for pending in edits]
        assert git.ssh_connections == 1
        not_foreseen(from_git, git, login={"known_hosts": git.known_hosts}, fetcher=fetcher)


def test_each_kind_of_git_credential(git):
    ca = {"caFile": git.ca_pem}
    app = {
        "githubAppInstallationID": git.github_installation_id,
        "githubAppPrivateKey": git.github_app_key,
        "githubAppBaseURL": git.github_api_url,
    }
    for spec, login in [
        ({"url": git.https_url}, {"bearerToken": git.token}),
        ({"url": git.https_url, "provider": "github"}, app | {"githubAppID": git.github_app_id}),
        ({"url": git.https_url, "provider": "github"}, app | {"githubAppClientID": git.github_client_id}),
        ({"url": git.https_url.replace("://", f"://{git.username}:{git.password}@")}, {}),
        ({"url": git.mtls_url}, {"tls.crt": git.client_certificate, "tls.key": git.client_key}),
    ]:
        assert from_git(git, spec, login | ca).files == FILES


def test_sources_go_through_their_proxy(git, secure_registry):
    with ProxyServer("gate", "word") as proxy:
        login = {"address": proxy.address, "username": "gate", "password": "word"}
        for url, secret in ((git.url, git.ssh_credentials), (git.https_url, git.https_credentials)):
            spec = {"url": url, "ref": {"branch": "main"}, "secretRef": named("git"), "proxySecretRef": named("proxy")}
            assert fetch(source("GitRepository", **spec), {"git": secret, "proxy": login}).files == FILES
        pull = {".dockerconfigjson": docker_config(secure_registry)}
        assert from_registry(secure_registry, {"secretRef": pull, "proxySecretRef": login}).files == FILES
    assert len(set(proxy.connections)) == 3


def test_a_reason_is_short_and_holds_no_credential_or_url(git, secure_registry):
    url = git.https_url.replace("://", "://marked:marked@")
    assert not_foreseen(from_git, git, {"url": url}, {"ca.crt": git.ca_pem}) == "its source refused the credential"
    secure_registry.intercept = lambda _: Response(403, b'{"errors": [{"code": "NO) marked. (", "message": "marked"}]}')
    assert not_foreseen(from_registry, secure_registry) == "access to its source was refused"
    inside = source("OCIRepository", url="oci://registry.platform.svc.cluster.local:5000/marked")
    assert not_foreseen(fetch, inside) == "its source has an address that only the cluster can reach"


@pytest.mark.parametrize("way", ["helper", "netrc", "insteadOf"])
def test_this_machines_git_login_goes_only_to_the_programs_address(git, home, way):
    with_login = git.https_url.replace("://", f"://{git.username}:{git.password}@")
    name, text = {
        "helper": (".gitconfig", "[credential]\nhelper = store"),
        "netrc": (".netrc", f"machine 127.0.0.1 login {git.username} password {git.password}"),
        "insteadOf": (".gitconfig", f'[url "{with_login}"]\ninsteadOf = {git.https_url}'),
    }[way]
    (home / name).write_text(f"{text}\n")
    (home / ".git-credentials").write_text(f"{with_login}\n")
    arguments = git, {"url": git.https_url}, {"ca.crt": git.ca_pem}
    with Fetcher() as fetcher:
        assert from_git(*arguments, is_programs=True, fetcher=fetcher).files == FILES
        assert "asks for a login" in not_foreseen(from_git, *arguments, fetcher=fetcher)


def test_this_machines_ssh_key_goes_only_to_the_programs_address(git, home, monkeypatch):
    (key := home / "key").touch(mode=0o600)
    key.write_text(git.private_key)
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -i {key}")
    assert "needs an SSH key" in not_foreseen(from_git, git, login={"known_hosts": git.known_hosts})
    assert git.ssh_connections == 0
    assert from_git(git, login={"known_hosts": git.known_hosts}, is_programs=True).files == FILES


def test_this_machines_docker_login_goes_only_to_the_programs_address(secure_registry, home):
    (home / ".docker").mkdir()
    (home / ".docker/config.json").write_text(docker_config(secure_registry))
    assert "refused" in not_foreseen(from_registry, secure_registry)
    assert from_registry(secure_registry, is_programs=True).files == FILES


def test_this_machines_aws_keys_go_nowhere(server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "marked")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "marked")
    not_foreseen(fetch, bucket_at(server), is_programs=True)
    assert {request.headers["Authorization"] for request in server.requests} == {None}


def test_no_source_is_read_from_this_machines_disk(git, home):
    for url in (f"file://{git.directory}", str(git.directory), "ext::true"):
        assert "URL cannot be used" in not_foreseen(from_git, git, {"url": url}, is_programs=True)
        add_submodule(git, "main", "vendor", url, git.log()[0])
        assert "URL cannot be used" in not_foreseen(from_git, git, {"recurseSubmodules": True}, is_programs=True)
    (home / ".gitconfig").write_text(f'[url "file://{git.directory}"]\ninsteadOf = {git.https_url}\n')
    not_foreseen(from_git, git, {"url": git.https_url}, {"ca.crt": git.ca_pem}, is_programs=True)


def test_a_forbidden_host_gets_no_request_from_a_repositorys_source(server, monkeypatch):
    # Loopback stands in for a metadata address.
    monkeypatch.setattr(hosts, "is_metadata", lambda host: host == "127.0.0.1")
    secrets = {"proxy": {"address": f"http://{server.address}"}}
    for item in (
        source("GitRepository", url=f"http://{server.address}/app"),
        source("GitRepository", url="http://git.sandbox.test/app", proxySecretRef=named("proxy")),
        source("OCIRepository", url=f"oci://{server.address}/app"),
        source("OCIRepository", url="oci://registry.sandbox.test/app", insecure=True, proxySecretRef=named("proxy")),
        bucket_at(server),
    ):
        assert "link-local" in not_foreseen(fetch, item, secrets)
    assert server.requests == []
    not_foreseen(fetch, bucket_at(server), is_programs=True)
    assert server.requests


def test_a_forbidden_host_gets_no_request_by_way_of_another(server, secure_registry, git, tmp_path, monkeypatch):
    # A name that leads nowhere stands in for a metadata address.
    monkeypatch.setattr(hosts, "is_metadata", lambda host: host == "forbidden.sandbox.test")
    elsewhere = "https://forbidden.sandbox.test/path"
    for answer in (
        Response(302, headers={"Location": elsewhere}),
        Response(401, headers={"WWW-Authenticate": f'Bearer realm="{elsewhere}"'}),
    ):
        secure_registry.intercept = lambda _, answer=answer: answer
        assert "link-local" in not_foreseen(from_registry, secure_registry)
    app = {"githubAppID": "1", "githubAppInstallationID": "1", "githubAppPrivateKey": git.github_app_key}
    spec = {"url": git.https_url, "provider": "github"}
    assert "link-local" in not_foreseen(from_git, git, spec, app | {"githubAppBaseURL": elsewhere})

    authority = Authority("stand-in")
    with HttpsServer(tmp_path / "target", server.answer, authority, "target.sandbox.test") as target:
        moved = {"url": git.redirector(f"https://{target.address}/app")}
        assert "redirects" in not_foreseen(from_git, git, moved, {"ca.crt": git.ca_pem + authority.pem})
    assert server.requests == []


def test_a_name_that_leads_elsewhere_the_second_time_gets_no_request(server, monkeypatch):
    # The first answer lets loopback through, and the second does not.
    answers = iter([False, False, True])
    monkeypatch.setattr(hosts, "is_metadata", lambda _: next(answers, False))
    assert "link-local" in not_foreseen(fetch, bucket_at(server))
    assert server.requests == []


def test_ssh_goes_to_the_host_that_was_checked(git):
    with LoopbackServer(lambda *_: None) as closing, ProxyServer() as proxy:
        url = f"ssh://git%40other.sandbox.test%3A{closing.port}%2F@127.0.0.1/app"
        spec = {"url": url, "secretRef": named("git"), "proxySecretRef": named("proxy")}
        secrets = {"git": git.ssh_credentials, "proxy": {"address": proxy.address}}
        not_foreseen(fetch, source("GitRepository", **spec), secrets)
    assert set(proxy.connections) == {f"127.0.0.1:{closing.port}"}


def test_a_url_that_redirects_is_tried_with_dot_git(git, server):
    server.respond = lambda request: Response(404 if ".git/" in request.path else 301, headers={"Location": "/other"})
    assert "not found" in not_foreseen(fetch, source("GitRepository", url=f"http://{server.address}/app"))
    assert [request.path for request in server.requests] == ["/app/info/refs", "/app.git/info/refs"]


def test_what_flux_may_read_otherwise_is_not_guessed_at(git):
    first = git.log()[0]
    old = add_submodule(git, "main", "vendor", git.url, first)
    pinned = {"recurseSubmodules": True, "ref": {"commit": old}}
    assert from_git(git, pinned).files == FILES | {"vendor/a.yaml": b"a"}
    add_submodule(git, "main", "vendor", git.url, old)
    assert "submodules differ" in not_foreseen(from_git, git, pinned)
    add_entry(git, "main", ".sourceignore", LINK, "a.yaml")
    assert "is a link" in not_foreseen(from_git, git)
    assert "a link that the commit lacks" in not_foreseen(from_git, git, {"ref": {"commit": first}})


@pytest.mark.parametrize("name", ["..", ".git"])
def test_a_path_that_leads_out_of_a_checkout_is_refused(git, name):
    add_entry(git, "main", name, "100644", "text")
    assert "a path that" in not_foreseen(from_git, git)


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("FILE_LIMIT", 2, "more than 2 files"),
        ("ENTRY_LIMIT", 2, "more than 2 files and folders"),
        ("DEPTH_LIMIT", 2, "levels of folders"),
        ("SIZE_LIMIT", 100, "its source is larger"),
        ("TOTAL_SIZE_LIMIT", 100, "the sum"),
        ("IGNORE_SIZE_LIMIT", 2, "ignore rules"),
        ("GIT_DOWNLOAD_LIMIT", 100, "the download"),
        ("SUBMODULE_LIMIT", 0, "submodules"),
    ],
)
def test_a_repository_beyond_a_limit_is_not_foreseen(git, monkeypatch, limit, value, reason):
    add_submodule(git, "main", "vendor", git.url, git.commit({"b/c/d.yaml": "d" * 200, ".sourceignore": "none"}))
    monkeypatch.setattr(limits, limit, value)
    assert reason in not_foreseen(from_git, git, {"recurseSubmodules": True})


def test_ignored_files_do_not_count(git, monkeypatch):
    git.commit({"film.flv": "x" * 300_000})
    monkeypatch.setattr(limits, "SIZE_LIMIT", 100)
    assert from_git(git).files == FILES


def test_a_silent_server_is_given_up_on(git, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 1)
    with git.hanging():
        assert not_foreseen(from_git, git) == "its source could not be read within 1 s"


def test_a_layer_beyond_a_limit_is_not_foreseen(registry, monkeypatch):
    push(registry.address, "latest", layer({"a": "a" * 100_000, "b": ""}))
    item = source("OCIRepository", url=f"oci://{registry.address}/app", insecure=True)
    monkeypatch.setattr(limits, "FILE_LIMIT", 1)
    assert "more than 1 members" in not_foreseen(fetch, item)
    monkeypatch.setattr(archives, "EXPANDED_LIMIT", 50_000)
    assert "expands" in not_foreseen(fetch, item)
    monkeypatch.setattr(archives, "SIZE_LIMIT", 10)
    assert "larger" in not_foreseen(fetch, item)


def test_a_bucket_is_read_page_by_page_in_the_region_that_it_names(server):
    def stand_in_s3(request):
        if "/eu-north-1/" not in request.headers["Authorization"]:
            return Response(400, b"<Error><Region>eu-north-1</Region></Error>")
        if request.path == "/app/":
            return stand_in_listing(["b/", "c"]) if "token=2" in request.target else stand_in_listing("a", token="2")
        return Response(404) if "sourceignore" in request.path else Response(200, b"x")

    server.respond = stand_in_s3
    artifact = fetch(bucket_at(server, secretRef=named("keys")), {"keys": {"accesskey": "id", "secretkey": "key"}})
    assert artifact.files == {"a": b"x", "c": b"x"}


@pytest.mark.parametrize(
    ("listing", "reason"),
    [
        (stand_in_listing("a", size=2**30), "larger than 64 MiB"),
        (stand_in_listing(["../other/a"]), "outside"),
        (stand_in_listing([], token="again"), "within|timed out"),
        (Response(200, b"<html/>"), "no list"),
        (Response(200, b'<!DOCTYPE a [<!ENTITY b "c">]><ListBucketResult/>'), "no list"),
    ],
)
def test_a_bad_listing_ends_before_any_object_is_read(server, monkeypatch, listing, reason):
    monkeypatch.setattr(limits, "SECONDS", 2)
    server.respond = lambda request: listing if request.path == "/app/" else Response(404)
    assert re.search(reason, not_foreseen(fetch, bucket_at(server)))
    assert {request.path for request in server.requests} == {"/app/", "/app/.sourceignore"}
