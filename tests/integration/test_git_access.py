"""How the Git client logs in to real servers, what it says when it cannot, and where credentials never go."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from flux_components.clients.git import CommitSettings, GitError, GitUnavailableError, Remote, publish, workspace
from tests.sandbox import ProxyServer, wait_until
from tests.sandbox.git import become_new_user
from tests.sandbox.web import Response

PASSPHRASE = "marked-passphrase"


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    yield become_new_user(monkeypatch, tmp_path)
    assert list((tmp_path / "tmp").iterdir()) == []


def write(url, credentials, content=b"text\n"):
    return publish(Remote(url, credentials), "main", lambda _: {"a.txt": content}, CommitSettings("Flux", "", "Add"))


def failure(url, credentials, kind=GitUnavailableError):
    """The error's message, once its whole traceback has been found free of secrets."""
    with pytest.raises(kind) as caught:
        write(url, credentials)
    shown = "".join(traceback.format_exception(caught.value)) + repr(Remote(url, credentials))
    assert [secret for secret in secrets_of(credentials) if secret in shown] == []
    return str(caught.value)


def secrets_of(credentials):
    keys = ("identity", "password", "bearerToken", "githubAppPrivateKey", "tls.key", "proxy.password")
    return [line for key in keys for line in credentials.get(key, "").splitlines() if len(line) > 9 and line[0] != "-"]


def new_key(layout=serialization.PrivateFormat.OpenSSH, encryption=None):
    key = ed25519.Ed25519PrivateKey.generate()
    private = key.private_bytes(serialization.Encoding.PEM, layout, encryption or serialization.NoEncryption())
    public = key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return private.decode(), public.decode()


def script(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return file


def by_client_id(app, client_id):
    return {key: value for key, value in app.items() if key != "githubAppID"} | {"githubAppClientID": client_id}


def github_app(git, **installation):
    return {
        "githubAppID": git.github_app_id,
        "githubAppPrivateKey": git.github_app_key,
        "githubAppBaseURL": git.github_api_url,
        "ca.crt": git.ca_pem,
        **(installation or {"githubAppInstallationID": git.github_installation_id}),
    }


def protected_key(git, layout):
    private, public = new_key(layout, serialization.BestAvailableEncryption(PASSPHRASE.encode()))
    git.authorize(public)
    return git.ssh_credentials | {"identity": private, "password": PASSPHRASE}


def own_ssh_command(git, home):
    (home / "key").touch(mode=0o600)
    (home / "key").write_text(git.private_key)
    return f"ssh -i {home / 'key'}"


def processes_naming(text):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [line] if text in (line := file.read_text(errors="replace")) else []
    return found


LOGINS = {
    "ssh key, no user in the URL": lambda git: (git.url.replace("git@", ""), git.ssh_credentials),
    "OpenSSH key with passphrase": lambda git: (git.url, protected_key(git, serialization.PrivateFormat.OpenSSH)),
    "PEM key with passphrase": lambda git: (git.url, protected_key(git, serialization.PrivateFormat.PKCS8)),
    "password": lambda git: (git.https_url, git.https_credentials),
    "bearer token": lambda git: (git.https_url, {"bearerToken": git.token, "ca.crt": git.ca_pem}),
    "app by installation": lambda git: (git.https_url, github_app(git)),
    "app by client ID": lambda git: (git.https_url, by_client_id(github_app(git), git.github_client_id)),
    "app by owner": lambda git: (git.https_url, github_app(git, githubAppInstallationOwner="sandbox-owner")),
    "client certificate": lambda git: (
        git.mtls_url,
        {"tls.crt": git.client_certificate, "tls.key": git.client_key, "ca.crt": git.ca_pem},
    ),
}


@pytest.mark.parametrize("login", LOGINS)
def test_each_credential_pushes_whatever_the_users_setup_and_is_in_no_argument(git, home, monkeypatch, login):
    url, credentials = LOGINS[login](git)
    (home / ".gitconfig").write_text(f'[url "{home}/nowhere"]\ninsteadOf = {url}\n')
    monkeypatch.setenv("GIT_SSH_COMMAND", "false")
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'url.{home}/nowhere.insteadOf={url}'")

    with git.before_pushes(f"cat /proc/[0-9]*/cmdline > {home}/arguments; true"):
        assert [write(url, credentials).commit] == git.log()

    arguments = (home / "arguments").read_text(errors="replace")
    assert "\0push\0" in arguments
    assert [secret for secret in secrets_of(credentials) if secret in arguments] == []


@pytest.mark.parametrize(
    ("scheme", "login", "refusal"),
    [
        ("http", "ssh key, no user in the URL", "through the proxy"),
        ("http", "password", "through the proxy"),
        ("http", "app by installation", "wants a valid login"),
        ("socks5", "ssh key, no user in the URL", "through the proxy"),
        ("socks5", "password", "through the proxy"),
        ("socks5", "app by installation", "wants a valid login"),
    ],
)
def test_a_proxy_carries_the_connection(git, monkeypatch, scheme, login, refusal):
    url, credentials = LOGINS[login](git)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ProxyServer("user", "marked p@ss:word é密", scheme=scheme) as proxy:
        credentials |= {"proxy.address": proxy.address, "proxy.username": "user", "proxy.password": proxy.password}
        assert refusal in failure(url, credentials | {"proxy.password": "marked and wrong"})
        assert write(url, credentials).pushed and len(proxy.connections) >= 2


def test_the_usual_proxy_and_ca_variables_apply(git, home, monkeypatch):
    (home / "ca.pem").write_text(git.ca_pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "ca.pem"))
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with ProxyServer() as proxy:
        monkeypatch.setenv("https_proxy", proxy.address)
        assert write(git.https_url, {"bearerToken": git.token}).pushed and proxy.connections


def test_no_proxy_is_read_as_the_flux_cli_reads_it(git, monkeypatch):
    with ProxyServer() as proxy:
        monkeypatch.setenv("https_proxy", proxy.address)
        # curl knows neither a port nor "*.".
        monkeypatch.setenv("NO_PROXY", f"*.corp.example,{git.https_url.split('/')[2]}")
        assert write(git.https_url, git.https_credentials).pushed and not proxy.connections


def test_a_token_serves_where_the_server_also_offers_windows_logins(git, monkeypatch):
    """As Azure DevOps Server does."""
    offer = Response(401, headers={"WWW-Authenticate": 'Basic realm="sandbox"', "www-authenticate": "NTLM"})
    monkeypatch.setattr("tests.sandbox.git.UNAUTHORIZED", offer)
    assert [write(git.https_url, git.https_credentials).commit] == git.log()
    wrong = git.https_credentials | {"password": "marked and wrong"}
    assert all("refused the credential" in failure(url, wrong) for url in (git.https_url, git.redirector()))


@pytest.mark.parametrize("status", [502, 504])
def test_a_gateway_that_fails_once_is_tried_again(git, monkeypatch, status):
    backend, faults = git._run_backend, [Response(status)]
    monkeypatch.setattr(git, "_run_backend", lambda request: faults.pop() if faults else backend(request))
    assert write(git.https_url, git.https_credentials).pushed and not faults


def test_without_a_credential_the_users_helper_logs_in(git, home, monkeypatch):
    helper = script(home / "helper", f'echo username={git.username}; echo "password=$GIT_TOKEN"')
    monkeypatch.setenv("GIT_TOKEN", git.password)
    (home / ".gitconfig").write_text(f"[credential]\nhelper = {helper}\n")
    assert [write(git.https_url, {"ca.crt": git.ca_pem}).commit] == git.log()


def test_without_a_credential_the_users_rewrite_and_ssh_command_apply(git, home, monkeypatch):
    command = own_ssh_command(git, home)
    (home / ".gitconfig").write_text(
        f'[url "{git.url}"]\ninsteadOf = {git.https_url}\n[core]\nsshCommand = {command}\n'
    )
    assert write(git.https_url, {"known_hosts": git.known_hosts}).pushed

    (home / ".gitconfig").unlink()
    (home / ".ssh").mkdir()
    (home / ".ssh/known_hosts").write_text(git.known_hosts)
    monkeypatch.setenv("GIT_SSH_COMMAND", command)
    assert write(git.url, {}, b"again").pushed and git.files() == {"a.txt": "again"}


def test_the_users_hooks_settings_and_variables_do_not_alter_the_commit(git, home, monkeypatch):
    git.commit({".gitattributes": "* text eol=lf\n"})
    for hook in ("pre-push", "reference-transaction"):
        script(home / "hooks" / hook, f"touch {home}/hook-ran")
    (home / ".gitconfig").write_text(
        f"[core]\nhooksPath = {home}/hooks\nautocrlf = true\n[commit]\ngpgSign = true\n[push]\ngpgSign = true\n"
    )
    monkeypatch.setenv("GIT_SSH_COMMAND", own_ssh_command(git, home))
    for name in ("DIR", "WORK_TREE", "OBJECT_DIRECTORY", "COMMON_DIR", "INDEX_FILE", "AUTHOR_NAME", "TRACE"):
        monkeypatch.setenv(f"GIT_{name}", str(home / "elsewhere"))

    write(git.url, {"known_hosts": git.known_hosts}, b"one\r\ntwo\n")

    assert git.files()["a.txt"] == "one\r\ntwo\n"
    assert git.run("log", "-1", "--format=%an %G?") == "Flux N"
    assert not (home / "hook-ran").exists() and not (home / "elsewhere").exists()


def test_nothing_prompts(git, home, monkeypatch):
    askpass = script(home / "askpass", f"touch {home}/asked; echo no")
    (home / ".gitconfig").write_text(f"[core]\naskPass = {askpass}\n")
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(askpass))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    monkeypatch.setenv("GIT_SSH", str(script(home / "wrapper", 'exec ssh "$@"')))

    assert "asks for a login" in failure(git.https_url, {"ca.crt": git.ca_pem})
    assert "unknown host key" in failure(git.url, {})
    assert not (home / "asked").exists()


def test_only_the_given_host_key_is_trusted(git, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/known_hosts").write_text(git.known_hosts)
    host, other_key = git.known_hosts.split()[0], new_key()[1]
    assert "other than the known one" in failure(git.url, git.ssh_credentials | {"known_hosts": f"{host} {other_key}"})
    assert "unknown host key" in failure(git.url, git.ssh_credentials | {"known_hosts": f"other.test {other_key}"})
    assert "Pass known_hosts" in failure(git.url, {"identity": git.private_key}, GitError)


def test_the_users_agent_does_not_stand_in_for_a_wrong_key(git, home, monkeypatch):
    own_ssh_command(git, home)
    programs = Path(shutil.which("ssh-keygen")).resolve().parent
    monkeypatch.chdir(home)
    monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
    with subprocess.Popen([programs / "ssh-agent", "-D", "-a", "agent"], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(lambda: subprocess.run([programs / "ssh-add", "-q", "key"]).returncode == 0)
            assert "refused the SSH key" in failure(git.url, git.ssh_credentials | {"identity": new_key()[0]})
            assert write(git.url, {"known_hosts": git.known_hosts}).pushed
        finally:
            agent.terminate()


def test_the_users_netrc_does_not_stand_in_for_a_wrong_password(git, home):
    (home / ".netrc").write_text(f"machine 127.0.0.1 login {git.username} password {git.password}\n")
    assert "refused the credential" in failure(git.https_url, git.https_credentials | {"password": "marked and wrong"})


def test_each_failure_to_log_in_names_its_cause(git, monkeypatch):
    ssh, https = git.ssh_credentials, git.https_credentials
    locked = protected_key(git, serialization.PrivateFormat.PKCS8)
    monkeypatch.setenv("GIT_SSL_NO_VERIFY", "1")
    assert "passphrase is wrong" in failure(git.url, locked | {"password": "marked and wrong"}, GitError)
    assert "control character" in failure(git.https_url, {"bearerToken": "marked-token\nX-Other: 1"}, GitError)
    assert "not trusted" in failure(git.https_url, https | {"ca.crt": ""})
    assert "was not found" in failure(git.url + "x", ssh)
    assert "was not found" in failure(git.https_url + "x", https)
    assert "needs an SSH key" in failure(git.url, https, GitError)
    assert "cannot take an SSH key" in failure(git.https_url, ssh, GitError)
    assert "refused the GitHub App" in failure(git.https_url, github_app(git) | {"githubAppID": "1"})
    assert "no such installation" in failure(git.https_url, github_app(git, githubAppInstallationOwner="nobody"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "could not be reached" in failure(f"ssh://127.0.0.1:{closed.getsockname()[1]}/a", ssh)
    monkeypatch.setenv("PATH", "")
    assert "`git` is not on PATH" in failure(git.url, ssh, GitError)


def test_a_read_only_credential_reads_but_does_not_push(git):
    private, public = new_key()
    git.authorize(public, read_only=True)
    tip = git.commit({"a.txt": "old"})
    for url, credentials in (
        (git.url, git.ssh_credentials | {"identity": private}),
        (git.https_url, git.https_credentials | {"password": git.read_only_password}),
    ):
        assert write(url, credentials, b"old").commit == tip
        assert "read but not write" in failure(url, credentials, GitError)


def test_a_credential_that_the_server_repeats_is_masked(git):
    with git.before_pushes(f"echo 'No entry for {git.password}' >&2; exit 1"):
        assert "No entry for ***" in failure(git.https_url, git.https_credentials, GitError)


def test_no_credential_follows_a_redirect_to_another_host(git):
    elsewhere = git.redirector(git.https_url.replace("127.0.0.1", "localhost"))
    assert "none for that host" in failure(elsewhere, git.https_credentials)
    assert "redirects" in failure(elsewhere, LOGINS["bearer token"](git)[1])
    assert "redirects" in failure(git.redirector(git.mtls_url), LOGINS["client certificate"](git)[1])
    assert write(git.redirector(), git.https_credentials).pushed


@pytest.mark.parametrize("command", ["git-upload-pack", "git-receive-pack"])
def test_a_server_that_hangs_is_given_up_and_no_process_stays(git, tmp_path, monkeypatch, command):
    with monkeypatch.context() as patch, git.hanging(command):
        patch.setattr(workspace, "SILENCE_SECONDS", 1.5)
        assert "was silent for 1.5 s" in failure(git.url, git.ssh_credentials)
        wait_until(lambda: not processes_naming(str(tmp_path / "tmp")))
    assert write(git.url, git.ssh_credentials).pushed


def test_a_server_that_talks_for_ever_is_given_up(git, home, monkeypatch):
    monkeypatch.setattr(workspace, "DEADLINE_SECONDS", 1)
    with git.before_pushes(f"while [ ! -e {home}/stop ] && echo Checking >&2; do sleep 0.1; done"):
        try:
            assert "did not finish within 1 s" in failure(git.url, git.ssh_credentials)
        finally:
            (home / "stop").touch()


def test_a_connection_that_a_busy_server_drops_is_tried_again(git, home, monkeypatch):
    dropped = "echo 'kex_exchange_identification: read: Connection reset by peer' >&2; exit 255"
    ssh = script(home / "ssh", f'mkdir {home}/once 2>&- && {{ {dropped}; }}; exec {own_ssh_command(git, home)} "$@"')
    monkeypatch.setenv("GIT_SSH", str(ssh))
    assert write(git.url, {"known_hosts": git.known_hosts}).pushed and (home / "once").exists()


def test_a_killed_program_leaves_no_key_and_no_process(git, tmp_path):
    program = (
        "import os, flux_components.clients.git as client;"
        "client.snapshot(client.Remote(os.environ['url'], os.environ), 'main').__enter__()"
    )
    variables = os.environ | git.ssh_credentials | {"url": git.url}
    with git.hanging(), subprocess.Popen([sys.executable, "-c", program], env=variables) as child:
        try:
            wait_until(lambda: git.ssh_connections)
            assert [file.stat().st_mode & 0o777 for file in (tmp_path / "tmp").glob("*/identity")] == [0o600]
        finally:
            child.kill()
        wait_until(lambda: not processes_naming(str(tmp_path / "tmp")) and not any((tmp_path / "tmp").iterdir()))
