"""Forms that people really type work, and mistakes name their argument and the fix."""

import subprocess
from datetime import timedelta
from pathlib import PureWindowsPath

import pytest

from flux_components import (
    AccessKeyAuth,
    BasicAuth,
    BearerAuth,
    BucketSource,
    ControllerOptions,
    Controllers,
    DockerConfigAuth,
    Existing,
    GitHubAppAuth,
    GitSource,
    OciSource,
    OptionError,
    Proxy,
    Sops,
    SshAuth,
    Tls,
    WorkloadIdentity,
)
from flux_components.options.settings import delivery_settings, install_settings, lifecycle_settings
from flux_components.options.sources import any_source
from flux_components.render.secrets import push_credentials, secret_data
from tests.sandbox import tools
from tests.sandbox.certificates import Authority, new_key, private_pem

KEY = private_pem(new_key())
CA = Authority("test").pem
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
HOSTS = f"git.example.test {HOST_KEY}\n"
HTTPS, SSH = "https://git.example.test/fleet", "ssh://git@git.example.test/fleet"


def sync(**arguments):
    return delivery_settings(arguments)


def ssh_keygen(*arguments):
    command = [tools.program("ssh-keygen"), "-q", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, timeout=30)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("git@host.test:org/repo.git", "ssh://git@host.test/org/repo.git"),
        ("git@host.test:/srv/repo.git\n", "ssh://git@host.test/srv/repo.git"),
        ("git@ssh.dev.test:v3/org/project/repo", "ssh://git@ssh.dev.test/v3/org/project/repo"),
        ("git+ssh://git@host.test:2222/repo/", "ssh://git@host.test:2222/repo"),
        (" HTTPS://org@host.test/My%20Project/_git/repo ", "https://org@host.test/My%20Project/_git/repo"),
    ],
)
def test_git_urls(typed, clean):
    assert GitSource(typed, auth=Existing("auth")).url == clean


@pytest.mark.parametrize("typed", ["a/b", "./a/b/", "/a//b", "a\\b", " a/b\n", "a/c/../b", PureWindowsPath("a/b")])
def test_paths(typed):
    assert sync(path=typed).path == "./a/b"


def test_versions_durations_and_the_root_path():
    assert {install_settings({"version": typed}).version for typed in ("2.9.4", "v2.9.4", " V2.9.4\n")} == {"2.9.4"}
    assert {sync(interval=typed).interval for typed in ("90s", "90 s", 90, 90.0, timedelta(minutes=1.5))} == {"90s"}
    assert {sync(path=typed).path for typed in (None, "", ".", "./", "/")} == {"./"}
    assert lifecycle_settings({"retain": "CRDs"}).retain == {"crds"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: f"# from the vault\n\n{text}\n\n",
        lambda text: "".join(f"    {line}  \n" for line in text.splitlines()),
        str.encode,
    ],
)
def test_keys_as_they_are_really_saved_equal_clean_ones(saved):
    assert SshAuth(saved(KEY), saved(HOSTS)) == SshAuth(KEY, HOSTS)
    assert Tls(ca=saved(CA + CA)).ca == CA + CA
    assert Sops(age_key=saved("AGE-SECRET-KEY-1ABC\n")).age_key == "AGE-SECRET-KEY-1ABC\n"


def test_a_key_on_one_line_and_a_password_with_spaces():
    assert SshAuth(KEY.replace("\n", "\\n"), HOSTS).private_key == KEY
    assert BasicAuth("me\n", " pass word \r\n") == BasicAuth("me", " pass word ")


@pytest.mark.parametrize(
    "kind", [("-t", "ed25519"), ("-t", "rsa", "-b", "2048", "-m", "PEM"), ("-t", "ecdsa", "-m", "PKCS8")]
)
def test_keys_from_ssh_keygen(tmp_path, kind):
    ssh_keygen(*kind, "-N", "", "-C", "", "-f", tmp_path / "open")
    ssh_keygen(*kind, "-N", "a passphrase", "-f", tmp_path / "locked")
    data = secret_data(SshAuth((tmp_path / "open").read_text(), HOSTS))
    assert data["identity.pub"].split() == (tmp_path / "open.pub").read_text().split()

    locked = (tmp_path / "locked").read_text()
    opened = SshAuth(locked, HOSTS, passphrase="a passphrase")
    assert push_credentials(opened, None, None)["password"] == "a passphrase"
    if "PKCS8" in kind:
        with pytest.raises(OptionError, match="encrypted PKCS#8"):
            secret_data(opened)
    else:
        assert secret_data(opened)["password"] == "a passphrase"
    with pytest.raises(OptionError, match="passphrase="):
        secret_data(SshAuth(locked, HOSTS))


def test_hashed_and_patterned_known_hosts(tmp_path):
    (tmp_path / "known_hosts").write_text(f"[git.example.test]:2222 {HOST_KEY}\n")
    ssh_keygen("-H", "-f", tmp_path / "known_hosts")
    hashed = SshAuth(KEY, (tmp_path / "known_hosts").read_text())
    assert GitSource("ssh://git.example.test:2222/fleet", auth=hashed).auth.known_hosts.startswith("|1|")
    assert GitSource(SSH, auth=SshAuth(KEY, f"@cert-authority *.example.test {HOST_KEY}")).url == SSH
    with pytest.raises(OptionError, match=r"no host key for git\.example\.test"):
        GitSource(SSH, auth=hashed)


def test_pulumi_kubernetes_args_are_the_same_as_dicts():
    from pulumi_kubernetes.core.v1 import ResourceRequirementsArgs, TolerationArgs

    typed = Controllers(
        tolerations=[TolerationArgs(key="a", toleration_seconds=5)],
        resources=ResourceRequirementsArgs(limits={"example.test/my_gpu": "1"}),
    )
    assert typed.tolerations == ({"key": "a", "tolerationSeconds": 5},)
    assert typed.resources == {"limits": {"example.test/my_gpu": "1"}}


MISTAKES = [
    (lambda: install_settings({}), "version", "is required"),
    (lambda: install_settings({"version": "latest"}), "version", '"2.9.4"'),
    (lambda: install_settings({"version": 2.9}), "version", "in full"),
    (lambda: install_settings({"version": "2.5.1"}), "version", "2.6.0 or newer"),
    (lambda: install_settings({"version": "2.9.4", "namespace": "Flux_System"}), "namespace", "lower-case"),
    (lambda: install_settings({"version": "2.9.4", "controllers": ["helm-controller"]}), "controllers", "Controllers("),
    (lambda: lifecycle_settings({"retain": ["crd"]}), "retain", 'Did you mean "crds"'),
    (lambda: lifecycle_settings({"adopt": "false"}), "adopt", "True or False"),
    (lambda: lifecycle_settings({"ready_timeout": "1d"}), "ready_timeout", "1h30m"),
    (lambda: sync(interval="5"), "interval", "units"),
    (lambda: sync(interval="0s"), "interval", "positive"),
    (lambda: sync(path="../other"), "path", "inside the source"),
    (lambda: any_source("source", HTTPS), "source", "GitSource(...)"),
    (lambda: sync(variables={"my-name": "a"}), "variables", "cannot substitute"),
    (lambda: sync(variables={"tag": 1.10}), 'variables["tag"]', "quotes"),
    (lambda: sync(health_checks=[{"kind": "Deployment"}]), "health_checks[0]", '"name"'),
    (lambda: GitSource(), "GitSource", "'url'"),
    (lambda: GitSource(HTTPS, brnach="main"), "brnach", 'Did you mean "branch"'),
    (lambda: GitSource("github.com/acme/fleet"), "GitSource.url", "ssh://"),
    (lambda: GitSource("ssh://git@github.com:acme/fleet"), "GitSource.url", "port"),
    (lambda: GitSource(HTTPS, tag=1.10), "GitSource.tag", "quotes"),
    (lambda: GitSource(HTTPS, branch="a b"), "GitSource.branch", "Git accepts"),
    (lambda: GitSource(HTTPS, branch="main", tag="v1"), "GitSource.branch", "cannot be used with tag"),
    (lambda: GitSource(HTTPS, commit="abc1234"), "GitSource.commit", "full hash"),
    (lambda: GitSource(HTTPS, auth="git-auth"), "GitSource.auth", "Existing(...)"),
    (lambda: GitSource(SSH), "GitSource.auth", "SshAuth"),
    (lambda: GitSource(HTTPS, auth=SshAuth(KEY, HOSTS)), "GitSource.auth", "ssh://"),
    (lambda: GitSource(HTTPS, auth=WorkloadIdentity("gcp")), "GitSource.auth", "BasicAuth"),
    (lambda: GitSource(HTTPS, auth=Existing("a"), tls=Tls(ca=CA)), "GitSource.tls", "one Secret"),
    (lambda: OciSource("oci://host.test/apps:v1"), "OciSource.url", "tag="),
    (lambda: OciSource("https://host.test/apps"), "OciSource.url", "oci://"),
    (lambda: OciSource("oci://host.test/Apps"), "OciSource.url", "lower-case"),
    (lambda: OciSource("oci://host.test/apps", verify=[]), "OciSource.verify", "at least one"),
    (lambda: OciSource("oci://host.test/apps", verify=KEY), "OciSource.verify", "PUBLIC KEY"),
    (lambda: BucketSource("s3://fleet", endpoint="host.test"), "BucketSource.bucket", "without s3://"),
    (lambda: BucketSource("fleet", endpoint="http://host.test"), "BucketSource.endpoint", "insecure=True"),
    (lambda: SshAuth(KEY), "SshAuth.known_hosts", "scan_host_keys=True"),
    (lambda: SshAuth("~/.ssh/id_ed25519", HOSTS), "SshAuth.private_key", "not its path"),
    (lambda: SshAuth(KEY[:-30], HOSTS), "SshAuth.private_key", "whole"),
    (lambda: SshAuth(KEY, f"{HOST_KEY} me@laptop"), "SshAuth.known_hosts", "line 1"),
    (lambda: BasicAuth("me", None), "BasicAuth.password", "got None"),
    (lambda: GitHubAppAuth(installation_id=2, private_key=KEY), "GitHubAppAuth.app_id", "client_id"),
    (lambda: GitHubAppAuth(app_id=1, client_id="Iv23", private_key=KEY), "GitHubAppAuth.app_id", "client_id"),
    (lambda: GitHubAppAuth(app_id=1, private_key=KEY), "GitHubAppAuth.installation_id", "installation_owner"),
    (lambda: DockerConfigAuth('{"credsStore": "desktop"}'), "DockerConfigAuth.config", "helpers"),
    (lambda: Tls(certificate=CA), "Tls.certificate", "both"),
    (lambda: Sops(age_key="age1public"), "Sops.age_key", "AGE-SECRET-KEY-"),
    (lambda: Controllers(log_level="warn"), "Controllers.log_level", "debug, info, error"),
    (lambda: Controllers(overrides={"helm": {}}), "Controllers.overrides", "helm-controller"),
    (lambda: Controllers(tolerations=[{"kye": "a"}]), "Controllers.tolerations[0]", 'Did you mean "key"'),
    (lambda: Controllers(tolerations=[{"operator": "exists"}]), "Controllers.tolerations[0]", "Exists"),
    (lambda: Controllers(resources={"limits": {"memory": "1GB"}}), "Controllers.resources.limits.memory", "1Gi"),
    (lambda: Controllers(labels={"app": "mine"}), "Controllers.labels", "another key"),
    (lambda: Controllers(host_network="yes"), "Controllers.host_network", "True or False"),
    (lambda: Controllers(first_host_port=80), "Controllers.first_host_port", "from 1024"),
    (lambda: Controllers(dns_policy="ClusterFirst"), "Controllers.dns_policy", "ClusterFirstWithHostNet"),
    (lambda: Controllers(api_server="http://10.0.0.1:8080"), "Controllers.api_server", "https://10.0.0.10:6443"),
    (lambda: Controllers(api_server="fd00::10"), "Controllers.api_server", "[fd00::10]:6443"),
    (lambda: Controllers(api_server="api.test:70000"), "Controllers.api_server", "host and port"),
    (lambda: Controllers(image_digests={"helm": "x"}), "Controllers.image_digests", "helm-controller"),
    (
        lambda: Controllers(image_digests={"helm-controller": "sha256:abc"}),
        'Controllers.image_digests["helm-controller"]',
        "64 hex digits",
    ),
    (lambda: ControllerOptions(replicas=-1), "ControllerOptions.replicas", "0 or more"),
    (lambda: Controllers(patches=["- {op: remove, path: /a}"]), "Controllers.patches[0]", "needs a target"),
    (lambda: Controllers(patches=["a: [b"]), "Controllers.patches[0]", "not valid YAML"),
    (
        lambda: Controllers(image_pull_secret=Existing("a"), registry_credentials="a:b"),
        "Controllers.image_pull_secret",
        "never written",
    ),
]


@pytest.mark.parametrize(("mistake", "argument", "advice"), MISTAKES, ids=[case[1] for case in MISTAKES])
def test_a_mistake_names_its_argument_and_the_fix(mistake, argument, advice):
    with pytest.raises(OptionError) as raised:
        mistake()
    assert raised.value.argument == argument
    assert advice in raised.value.problem


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: GitSource("https://me:s3cret@host.test/fleet"),
        lambda: GitSource("https://ghp_s3cret@host.test/fleet"),
        lambda: GitSource("me:s3cret@host.test/fleet"),
        lambda: OciSource("oci://me:s3cret@host.test/fleet"),
        lambda: Proxy("http://me:s3cret@host.test"),
        lambda: Controllers(registry="me:s3cret@host.test"),
        lambda: Controllers(registry_credentials="s3cret"),
        lambda: Controllers(api_server="https://me:s3cret@host.test"),
        lambda: BearerAuth("s3cret token"),
        lambda: SshAuth("s3cret", HOSTS),
        lambda: SshAuth(KEY, "s3cret"),
    ],
)
def test_a_misplaced_credential_is_refused_and_not_repeated(mistake):
    with pytest.raises(OptionError) as raised:
        mistake()
    assert "s3cret" not in str(raised.value)


def test_repr_hides_credentials():
    values = [
        GitSource(SSH, auth=SshAuth(KEY, HOSTS, passphrase="s3cret")),
        GitSource(
            HTTPS, auth=BasicAuth("s3cret", "s3cret"), proxy=Proxy("http://a.test", username="a", password="s3cret")
        ),
        GitSource(
            HTTPS, auth=GitHubAppAuth(app_id=1, installation_id=2, private_key=KEY), tls=Tls(certificate=CA, key=KEY)
        ),
        BearerAuth("s3cret"),
        AccessKeyAuth("s3cret", "s3cret"),
        DockerConfigAuth('{"auths": {"a": {"auth": "s3cret"}}}'),
        Sops(age_key="AGE-SECRET-KEY-s3cret"),
        Controllers(registry_credentials="me:s3cret", env={"TOKEN": "s3cret"}),
    ]
    shown = repr(values)
    assert "git.example.test" in shown
    assert "s3cret" not in shown
    assert KEY.splitlines()[1] not in shown
