"""OIDC tokens and exec plugins are used as kubectl and the Kubernetes provider use them."""

import base64
import json
import subprocess
import sys

import pytest
import yaml

from flux_components.clients.kube import kubeconfig, kubeconfig_plugins, kubeconfig_tokens
from flux_components.clients.kube.endpoint import open_endpoint
from flux_components.errors import UnreachableError
from tests.sandbox.certificates import Authority
from tests.sandbox.issuer import Issuer, unsigned_token

API = "client.authentication.k8s.io/v1"
ANSWER = f"print({json.dumps({'apiVersion': API, 'kind': 'ExecCredential', 'status': {'token': 'fetched'}})!r})"


@pytest.fixture
def issuer(tmp_path):
    with Issuer(tmp_path / "issuer", unsigned_token(3600)) as started:
        yield started


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    return tmp_path / "config"


def document(user, **cluster):
    return {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "ann"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1", **cluster}}],
        "users": [{"name": "other", "user": {"token": "0123"}}, {"name": "ann", "user": user}],
    }


def token_of(selection):
    return dict(open_endpoint(selection).headers)["Authorization"].removeprefix("Bearer ")


def as_text(user, **cluster):
    return kubeconfig.select({"kubeconfig": json.dumps(document(user, **cluster))})


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
@pytest.mark.parametrize("given_as", ["default", "path", "text"])
def test_renewed_tokens_are_saved_and_nothing_else_changes(issuer, file, tmp_path, dump, given_as):
    (target := tmp_path / "target").write_text(dump(document(issuer.user())))
    target.chmod(0o600)
    file.symlink_to(target)
    settings = {"kubeconfig": {"default": None, "path": str(file), "text": file.read_text()}[given_as]}
    stale = kubeconfig.select(settings)
    assert token_of(stale) == token_of(stale) == token_of(kubeconfig.select(settings)) == issuer.id_token
    assert issuer.renewals == 1
    assert yaml.safe_load(target.read_text()) == document(issuer.user(id_token=issuer.id_token))
    assert file.is_symlink() and target.stat().st_mode & 0o777 == 0o600


def test_only_the_users_own_file_is_written(issuer, file, tmp_path, monkeypatch):
    file.write_text(first := "# Mine\n" + yaml.safe_dump(document({}) | {"users": []}))
    (second := tmp_path / "second").write_text(yaml.safe_dump({"users": document(issuer.user(id_token=None))["users"]}))
    monkeypatch.setenv("KUBECONFIG", f"{file}:{second}")
    assert token_of(kubeconfig.select({})) == issuer.id_token
    assert file.read_text() == first
    assert issuer.refresh_token in second.read_text()


def test_text_is_renewed_in_memory_and_leaves_a_namesake_alone(issuer, file):
    file.write_text(namesake := json.dumps(document(issuer.user(refresh_token="another"))))
    issuer.id_token, issuer.takes_login_in_form = unsigned_token(0), True
    selection = as_text(issuer.user())
    assert token_of(selection) == token_of(selection) == issuer.id_token
    assert issuer.renewals == 2
    assert file.read_text() == namesake


def test_a_file_that_cannot_be_written_is_named_and_the_run_goes_on(issuer, file, monkeypatch, capsys):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(kubeconfig_tokens, "save", refuse)
    file.write_text(json.dumps(document(issuer.user())))
    assert token_of(kubeconfig.select({})) == token_of(kubeconfig.select({})) == issuer.id_token
    assert f"cannot be saved in {file} (Permission denied)" in capsys.readouterr().err


def test_stacks_that_run_side_by_side_spend_the_refresh_token_once(issuer, file):
    file.write_text(json.dumps(document(issuer.user())))
    program = (
        "from flux_components.clients.kube import kubeconfig, oidc; chosen = kubeconfig.select({});"
        "print(flush=True); input(); print(oidc.id_token(chosen))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    stacks = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(3)]
    for stack in stacks:
        stack.stdout.readline()
    for stack in stacks:
        print(file=stack.stdin, flush=True)
    assert [stack.communicate(timeout=120)[0].strip() for stack in stacks] == [issuer.id_token] * 3
    assert issuer.renewals == 1


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"refresh_token": "s3cret-spent"}, "refused the refresh token (HTTP 401). Log in again."),
        ({"refresh_token": None}, "has no refresh-token"),
        ({"idp_certificate_authority_data": None}, "is not trusted"),
    ],
)
def test_a_renewal_that_fails_says_why(issuer, changes, complaint):
    with pytest.raises(UnreachableError) as refusal:
        token_of(as_text(issuer.user(**changes)))
    assert complaint in str(refusal.value)
    assert "s3cret" not in str(refusal.value)
    assert issuer.renewals == 0


def test_an_auth_provider_that_kubernetes_has_removed_is_named():
    with pytest.raises(UnreachableError, match=r'"gcp", which .* with an exec plugin'):
        token_of(as_text({"auth-provider": {"name": "gcp"}}))


def plugin(program, **more):
    return {"exec": {"apiVersion": API, "command": sys.executable, "args": ["-c", program], **more}}


def test_a_plugins_prompt_is_shown_while_it_waits_for_the_login(tmp_path, monkeypatch):
    class Reader:
        def write(self, text):
            with (tmp_path / "seen").open("a") as seen:
                seen.write(text)

        def flush(self):
            pass

    program = (
        "import os, sys, time\nprint('Enter the code ABCD: ', end='', file=sys.stderr, flush=True)\n"
        f"while not os.path.exists(os.environ['SEEN']): time.sleep(0.01)\n{ANSWER}"
    )
    monkeypatch.setattr(kubeconfig_plugins, "_PLUGIN_SECONDS", 30)
    monkeypatch.setattr(sys, "stderr", Reader())
    assert token_of(as_text(plugin(program, env=[{"name": "SEEN", "value": str(tmp_path / "seen")}]))) == "fetched"
    assert (tmp_path / "seen").read_text() == "Enter the code ABCD: "


def test_a_plugin_that_asks_is_told_of_the_cluster(tmp_path, capsys):
    (authority := tmp_path / "ca.pem").write_text(Authority("cluster").pem)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    cluster = {"certificate-authority": str(authority), "extensions": [extension]}
    program = f"import os, sys; print(os.environ['KUBERNETES_EXEC_INFO'], file=sys.stderr); {ANSWER}"
    token_of(as_text(plugin(program, interactiveMode="Never"), **cluster))
    assert json.loads(capsys.readouterr().err)["spec"] == {"interactive": False}
    token_of(as_text(plugin(program, provideClusterInfo=True), **cluster))
    assert json.loads(capsys.readouterr().err)["spec"]["cluster"] == {
        "server": "https://127.0.0.1:1",
        "certificate-authority-data": base64.b64encode(authority.read_bytes()).decode(),
        "config": {"audience": "a"},
    }


def test_a_token_file_comes_before_the_plugin(tmp_path):
    (tmp_path / "token").write_text("written")
    assert token_of(as_text(plugin(ANSWER) | {"tokenFile": str(tmp_path / "token")})) == "written"


def test_a_token_file_comes_before_a_token_while_it_can_be_read(tmp_path):
    user = {"token": "first", "tokenFile": str(tmp_path / "token")}
    assert token_of(as_text(user)) == "first"
    (tmp_path / "token").write_text("renewed\n")
    assert token_of(as_text(user)) == "renewed"


@pytest.mark.parametrize("user", [{"token": "s3cret"}, {"username": "ann", "password": "s3cret"}, plugin(ANSWER)])
def test_no_login_is_sent_without_tls(user):
    """As behind `kubectl proxy`."""
    endpoint = open_endpoint(as_text(user | {"as": "bob"}, server="http://127.0.0.1:1"))
    assert endpoint.headers == [("Impersonate-User", "bob")]


@pytest.mark.parametrize(
    ("user", "complaint"),
    [
        (plugin("", command="/no/such/plugin", installHint="Ask the platform team."), "Ask the platform team."),
        (plugin("print('s3cret')"), "printed no ExecCredential"),
        (plugin(ANSWER, apiVersion=f"{API}beta1"), "printed no ExecCredential"),
        (plugin(ANSWER, apiVersion=None), "has no apiVersion"),
    ],
)
def test_a_plugin_that_gives_no_credential_is_named(user, complaint):
    with pytest.raises(UnreachableError) as refusal:
        token_of(as_text(user))
    assert complaint in str(refusal.value)
    assert "s3cret" not in str(refusal.value)
