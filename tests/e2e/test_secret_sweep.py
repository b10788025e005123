"""No secret shows anywhere, in runs that succeed or fail. Credentials are given as plain text, which is harder."""

import base64
import json
import re
import secrets
import subprocess
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from tests.e2e import leaks, sops, story
from tests.e2e.artifacts import write_folder
from tests.e2e.stack import OPERATOR_VERSION, VERSION
from tests.e2e.story import config_map, files
from tests.sandbox import BucketServer, ProxyServer, SecureRegistry, openpgp, tools

PLACES = {"output", "events", "state", "history", "backups", "Git", "registry", "arguments", "temporary files", "cache"}
NEVER_IN_THE_CLUSTER = {"push_key", "signing_key", "signing_passphrase", "pgp_ring", "pgp_passphrase", "cosign_key"}
NEVER_IN_THE_CLUSTER |= {"cosign_password", "push_password", "kube_token", "kube_key"}

SETTING = """
    import pulumi_kubernetes as k8s
    secret = types.SimpleNamespace(**given.secrets | {name: given.secrets["wrong"] for name in given.wrong})
    opts = ResourceOptions(providers=[k8s.Provider("cluster", kubeconfig=Output.secret(given.kubeconfig))])
    ssh = SshAuth(secret.ssh_key, given.known_hosts, passphrase=secret.ssh_passphrase)
    git_tls, registry_tls = Tls(ca=given.git_ca), Tls(ca=given.registry_ca)
    proxy = Proxy(given.proxy, username="gate", password=secret.proxy_password)
    signing = Signing(secret.cosign_key, passphrase=secret.cosign_password)
    pull, push = BasicAuth("sandbox", secret.registry_password), BasicAuth("pusher", secret.push_password)
    install = dict(namespace=Existing("flux-system"), opts=opts, controllers=Controllers(
        components=["source-controller", "kustomize-controller"],
        registry="mirror.example.test/flux", registry_credentials=BasicAuth("puller", secret.pull_password)))
    # A new credential that is refused would get 90 s.
    install |= dict(ready_timeout="15s") if given.wrong else {}
    variables = {name: Output.secret(getattr(secret, name)) for name in ("variable", "hidden_name", "hidden_path")}

    artifact = OciArtifact("folder", url=given.oci + "/folder", directory="folder", tls=registry_tls,
        auth=pull, push_auth=push, signing=signing)
    syncs = {name: dict(source=source, path="apps") for name, source in dict(
        basic=GitSource(given.https_url, auth=BasicAuth("sandbox", secret.password), tls=git_tls),
        bearer=GitSource(given.proxied_url, auth=BearerAuth(secret.token), tls=git_tls, proxy=proxy),
        mutual=GitSource(given.mtls_url, tls=Tls(ca=given.git_ca, certificate=given.certificate, key=secret.tls_key)),
        app=GitSource(given.https_url, tls=git_tls, auth=GitHubAppAuth(private_key=secret.app_key, **given.app)),
        existing=GitSource(given.https_url, auth=Existing("theirs")),
        bucket=BucketSource("manifests", endpoint=given.bucket, insecure=True,
            auth=AccessKeyAuth(secret.access_key, secret.secret_key)),
    ).items()}
    syncs["folder"] = dict(source=artifact)
    syncs["docker"] = dict(source=OciSource(artifact.url, auth=DockerConfigAuth(given.docker), tls=registry_tls))
    syncs["sealed"] = dict(source=GitSource(given.url, auth=ssh), path="sealed",
        decryption=Sops(age_key=secret.age_key), variables=variables)
"""
PLANTED_LEAKS = """
    import base64, subprocess, sys, tempfile, urllib.parse
    from flux_components.clients import cache
    pulumi.log.warn("https://me:" + urllib.parse.quote(secret.decoy, safe="") + "@example.test")
    pulumi.export("decoy", base64.b64encode(f"me:{secret.decoy}".encode()).decode())
    cache.store(base64.b64encode(base64.b64encode(f"x{secret.decoy}".encode())))
    if not pathlib.Path(tempfile.gettempdir(), "left").exists():
        pathlib.Path(tempfile.gettempdir(), "left").write_text(secret.decoy)
        subprocess.run([sys.executable, "-c", "import time; time.sleep(2)", secret.decoy])
"""
IN_BOOTSTRAP = """
    syncs["hidden"] = dict(source=GitSource(given.https_url.replace("repository.git", "${hidden_path}"),
        auth=BasicAuth("sandbox", given.secrets["password"]), tls=git_tls), path="apps", allow_prune=True)
    install |= dict(variables=variables, syncs=[Sync(name, **sync) for name, sync in syncs.items()])
"""
INSTALLERS = {
    "git": f"""{IN_BOOTSTRAP}
    signer = (secret.signing_key, secret.signing_passphrase) if given.signs_with_ssh else (
        secret.pgp_ring, secret.pgp_passphrase)
    FluxBootstrapGit("prod", version="{VERSION}", source=GitSource(given.url, auth=ssh), path="clusters/prod",
        push_auth=SshAuth(secret.push_key, given.known_hosts), delete_files=True, **install,
        commit_options=CommitOptions(signing_key=signer[0], passphrase=signer[1],
            key_id=None if given.signs_with_ssh else given.pgp_id))
    """,
    "git over https": f"""{IN_BOOTSTRAP}
    FluxBootstrapGit("prod", version="{VERSION}", path="clusters/prod", push_proxy=proxy, delete_files=True, **install,
        source=GitSource(given.proxied_url, auth=BearerAuth(given.secrets["token"]), tls=git_tls, proxy=proxy),
        push_auth=GitHubAppAuth(private_key=secret.app_key, **given.app))
    """,
    "oci": f"""{IN_BOOTSTRAP}
    FluxBootstrapOci("prod", version="{VERSION}", source=OciSource(given.oci + "/root", auth=pull, tls=registry_tls),
        push_auth=push, signing=signing, **install)
    """,
    "operator": f"""
    controllers = install.pop("controllers")
    operator = FluxOperator("operator", version="{OPERATOR_VERSION}", **install)
    flux = FluxInstance("flux", operator=operator, version="2.8.3", controllers=controllers, **syncs.pop("sealed"))
    for name, sync in syncs.items():
        FluxSync(name, install=flux, **sync)
    """,
}


def password():
    """With characters that each encoding changes."""
    return f"{secrets.token_hex(6)}@/+ <é>{secrets.token_hex(6)}"


def ssh_key(passphrase=None):
    key, layout = ed25519.Ed25519PrivateKey.generate(), serialization.PrivateFormat.OpenSSH
    lock = serialization.NoEncryption()
    if passphrase:
        lock = layout.encryption_builder().kdf_rounds(1).build(passphrase.encode())
    public = key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return key.private_bytes(serialization.Encoding.PEM, layout, lock).decode(), public.decode()


def cosign_key(folder, passphrase):
    environment = {"HOME": str(folder), "COSIGN_PASSWORD": passphrase}
    command = [tools.program("cosign"), "generate-key-pair"]
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True, timeout=60)
    return (folder / "cosign.key").read_text()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def providers_copies(temporary):
    """Every Kubernetes provider that is given a kubeconfig as text leaves a copy. The docs say so."""
    copies = list(temporary.glob("kubeconfig[0-9]*"))
    assert {copy.stat().st_mode & 0o777 for copy in copies} == {0o600}
    return copies


@pytest.fixture
def registry(tmp_path):
    with SecureRegistry(tmp_path / "registry") as started:
        yield started


@pytest.fixture
def marked(tmp_path, cluster, git, registry, stack):
    """Every secret by name. The servers take them, and the program is given them."""
    names = ("ssh_passphrase", "signing_passphrase", "cosign_password", "password", "registry_password", "decoy")
    names += ("push_password", "pull_password", "proxy_password", "variable", "existing", "sealed", "wrong")
    made = {name: password() for name in names}
    made["wrong"] = made["wrong"].replace(" ", "")
    git.password, git.read_only_password = made["password"], made["existing"]
    registry.password = made["registry_password"]
    for name, passphrase in (("ssh_key", "ssh_passphrase"), ("signing_key", "signing_passphrase"), ("push_key", None)):
        made[name], public = ssh_key(made.get(passphrase))
        git.authorize(public, read_only=name != "push_key")
    certificate, made["kube_key"] = cluster.client_certificate()
    kubeconfig = cluster.kubeconfig_document()
    kubeconfig["users"][0]["user"] |= {
        "client-certificate-data": encoded(certificate),
        "client-key-data": encoded(made["kube_key"]),
    }
    bucket = BucketServer(tmp_path / "bucket")
    bucket.access_key = secrets.token_hex(10)
    with bucket, ProxyServer("gate", made["proxy_password"]) as proxy, openpgp.key_ring() as ring:
        made |= {
            "kube_token": cluster.token,
            "token": git.token,
            "tls_key": git.client_key,
            "app_key": git.github_app_key,
            "app_token": git.github_installation_token,
            "cosign_key": cosign_key(tmp_path, made["cosign_password"]),
            "pgp_ring": ring.private,
            "pgp_passphrase": openpgp.PASSPHRASE,
            "age_key": sops.new_age_key().splitlines()[-1],
            "access_key": bucket.access_key,
            "secret_key": bucket.secret_key,
            "hidden_name": f"n{secrets.token_hex(10)}",
            "hidden_path": f"p{secrets.token_hex(10)}.git",
            # Also finds a key that was unlocked or converted on the way.
            "any private key": "PRIVATE KEY-----",
        }
        (git.folder / made["hidden_path"]).symlink_to(git.directory)
        bucket.put("apps/map.yaml", json.dumps(config_map("hello")))
        app = {"app_id": git.github_app_id, "installation_id": git.github_installation_id}
        stack.given = {
            "secrets": made,
            "kubeconfig": json.dumps(kubeconfig),
            **{name: getattr(git, name) for name in ("url", "https_url", "mtls_url", "known_hosts")},
            "proxied_url": git.https_url.replace("127.0.0.1", "git.sandbox.test"),
            "git_ca": git.ca_pem,
            "certificate": git.client_certificate,
            "app": app | {"base_url": git.github_api_url},
            "oci": f"oci://{registry.address}/team",
            "registry_ca": registry.ca_pem,
            "docker": json.dumps({"auths": {registry.address: {"auth": encoded(f"sandbox:{registry.password}")}}}),
            "proxy": proxy.address,
            "bucket": bucket.endpoint,
            "pgp_id": ring.locked_id,
        }
        yield made


@pytest.fixture
def temporary(stack):
    """Short enough for gpg's socket, whose folder would otherwise go elsewhere."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        stack.environment["TMPDIR"] = folder
        yield Path(folder)


@pytest.mark.parametrize(
    "installer", [pytest.param(name, marks=[] if name == "git" else [pytest.mark.matrix]) for name in INSTALLERS]
)
def test_only_the_planted_leak_is_found(installer, tmp_path, cluster, git, registry, stack, marked, temporary):
    sweep = leaks.Sweep(marked)
    theirs = story.secret("theirs", **git.https_credentials | {"password": marked["existing"]})
    cluster.apply(story.namespace("flux-system"), theirs)
    sealed = sops.encrypted_secret("database", marked["sealed"], marked["age_key"])
    git.commit(files(apps=[config_map("hello")], sealed=[sealed, config_map("${hidden_name}", value="${variable}")]))
    git.commit({"leak": marked["decoy"]}, branch="dropped")
    git.run("update-ref", "-d", "refs/heads/dropped")
    write_folder(stack.folder / "folder", config_map("from-folder", leak=marked["decoy"]))
    noted = leaks.note_arguments(stack.environment, tmp_path / "noting")

    def take_push(request):
        sweep.search("registry", request.target)
        sweep.search("registry", request.body)
        is_pusher = request.headers.get("Authorization") == f"Basic {encoded('pusher:' + marked['push_password'])}"
        return registry.forward(request) if is_pusher else None

    def run(command, *flags, wrong=(), signs_with_ssh=False, fails=False):
        stack.given |= {"wrong": wrong, "signs_with_ssh": signs_with_ssh}
        stack.program(SETTING, PLANTED_LEAKS, INSTALLERS[installer])
        with leaks.sampling_arguments() as sampled:
            output = stack.pulumi(command, "--diff", *flags, "--event-log", str(events), fails=fails)
        sweep.search("arguments", b"\n".join(sampled))
        sweep.search("output", output)
        sweep.search("events", events.read_bytes())
        folders = {"state": state / "stacks", "history": state / "history", "backups": state / "backups"}
        folders |= {"temporary files": temporary, "cache": Path(stack.environment["FLUX_COMPONENTS_CACHE"])}
        for place, folder in folders.items():
            sweep.search_files(place, folder, but=providers_copies(temporary))
        inputs = [stack.folder / "given.json", stack.folder / "folder"]
        sweep.search_files("other files", stack.backend, but=[*inputs, *folders.values()])
        return output

    registry.intercept = take_push
    events, state = tmp_path / "events.log", stack.backend / "state/.pulumi"
    at_once = ("--yes", "--skip-preview")

    run("preview")
    run("up", *at_once)
    assert cluster.get("ConfigMap", marked["hidden_name"], "default")["data"] == {"value": marked["variable"]}
    assert story.decoded(cluster.get("Secret", "database", "default")) == {"value": marked["sealed"]}
    in_cluster = leaks.Sweep(marked)
    in_cluster.search("cluster", json.dumps([*cluster.list("Secret"), *cluster.list("ConfigMap")]))
    assert {"ssh_key", "pull_password", "variable"} <= in_cluster.found.keys()
    assert NEVER_IN_THE_CLUSTER & in_cluster.found.keys() == set()

    # Flux's own messages quote the name that it cannot apply, and the address that it cannot fetch.
    wrong = ("password", "token", "secret_key", "hidden_name", "hidden_path")
    failures = run("up", *at_once, "--continue-on-error", wrong=wrong, signs_with_ssh=True, fails=True)
    # The syncs of an instance wait for its own.
    assert installer == "operator" or "GitRepository flux-system/basic is not ready in time" in failures
    assert re.search(r"Kustomization flux-system/\S+ failed\. \w+\.\s+The message may quote", failures), failures
    run("refresh", *at_once)
    run("preview", wrong=("push_password", "cosign_password", "pgp_passphrase"), fails=True)
    run("destroy", *at_once, "--continue-on-error")

    sweep.search("arguments", noted.read_bytes() if noted.exists() else b"")
    sweep.search("Git", git.all_objects())
    leaked = {key: sample for key, sample in sweep.samples.items() if not key.startswith("decoy")}
    assert not leaked, "\n\n".join(f"{key}: {sample}" for key, sample in leaked.items())
    assert sweep.found == {"decoy": PLACES}
