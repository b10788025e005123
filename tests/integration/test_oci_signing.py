"""What we push and sign, judged by the real cosign, flux and crane."""

import base64
import json
import os
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from flux_components.clients.cosign import binary
from flux_components.clients.oci import (
    ArtifactError,
    Signer,
    Target,
    is_signed,
    pack_directory,
    pack_files,
    publish,
    publishing,
    read_files,
    tagged_digest,
)
from tests.integration.distribution_origins import isolate, script, write
from tests.sandbox import SecureRegistry, tools
from tests.sandbox.certificates import Authority, new_key, private_pem
from tests.sandbox.proxy import ProxyServer
from tests.sandbox.web import Response

FILES = {"kustomization.yaml": b"resources: [apps]\n", f"apps/{'long-' * 30}/café.yaml": b"kind: Namespace\n"}
ANNOTATIONS = {"org.opencontainers.image.source": "https://git.sandbox.test/fleet", "team": "platform"}
PACKAGE = pack_files(FILES, ANNOTATIONS)
SIGNATURE_TAG = PACKAGE.digest.replace(":", "-") + ".sig"


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No program finds the user's logins, or a way past loopback."""
    isolate(monkeypatch, tmp_path)
    # In place of the public authorities, which take longer to load than a request takes.
    monkeypatch.setenv("SSL_CERT_FILE", str(write(tmp_path, {"public.pem": Authority("public").pem}) / "public.pem"))
    monkeypatch.setattr(publishing, "SIGNING_PAUSES", (0, 0, 0))
    monkeypatch.delenv("SIGSTORE_ID_TOKEN", raising=False)
    with ProxyServer() as proxy:
        for variable in ("HTTPS_PROXY", "HTTP_PROXY", "TUF_MIRROR"):
            monkeypatch.setenv(variable, proxy.address)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("TUF_ROOT", str(tmp_path / "tuf"))
        monkeypatch.setenv("COSIGN_PASSWORD", "")
        monkeypatch.chdir(tmp_path)
        yield
    assert proxy.connections == []


@pytest.fixture
def secure(tmp_path):
    with SecureRegistry(tmp_path / "registry") as started:
        yield started


@pytest.fixture
def target(secure):
    return Target(f"oci://{secure.address}/fleet/root", secure.credentials())


@pytest.fixture
def image(secure):
    return f"{secure.open_address}/fleet/root"


@pytest.fixture
def cosign_verifies(image, tmp_path):
    def verifies(public_key):
        (tmp_path / "key.pub").write_text(public_key)
        command = [tools.program("cosign"), "verify", "--key=key.pub", "--insecure-ignore-tlog", f"{image}:latest"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0 or "no matching" in result.stderr, result.stderr
        return result.returncode == 0

    return verifies


@pytest.fixture
def on_path(monkeypatch, tmp_path):
    """Makes a shell script the only `cosign` that we find."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda body: script(tmp_path / "bin" / "cosign", body)


def run(program, *arguments):
    result = subprocess.run([tools.program(program), *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout


def new_signer():
    return Signer(key=private_pem(new_key()))


def pkcs8(key, passphrase=None):
    encryption = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode()


def sign_as_a_stranger(image, *flags):
    run("cosign", "generate-key-pair", "--output-key-prefix=stranger")
    offline = ("--use-signing-config=false", "--tlog-upload=false", "--yes")
    run("cosign", "sign", "--key=stranger.key", *offline, *flags, f"{image}@{PACKAGE.digest}")


def test_flux_and_crane_accept_what_we_push(target, image, tmp_path):
    files = FILES | {"data/noise.bin": os.urandom(200_000), "empty": b""}
    package = pack_directory(write(tmp_path / "source", files), None, ANNOTATIONS)
    publish(target, package, "latest", new_signer())
    assert run("crane", "digest", f"{image}:latest").strip() == package.digest == tagged_digest(target, "latest")
    run("crane", "validate", f"--remote={image}:latest")
    manifest = json.loads(run("crane", "manifest", f"{image}:latest"))
    assert manifest["annotations"].items() >= ANNOTATIONS.items()
    pulled = write(tmp_path / "pulled", {})
    run("flux", "pull", "artifact", f"oci://{image}:latest", f"--output={pulled}")
    assert {str(path.relative_to(pulled)): path.read_bytes() for path in pulled.rglob("*") if path.is_file()} == files
    assert read_files(target, package.digest) == files


def test_we_read_what_flux_pushes_and_pack_the_same_files_in_the_same_form(target, image, tmp_path):
    ignored = dict.fromkeys(["logo.png", "a/b.tar.gz", ".git/config", ".gitignore", "a/.gitattributes"], "ignored")
    folder = write(tmp_path / "source", FILES | ignored | {".github/ci.yaml": "kept"})
    run("flux", "push", "artifact", f"oci://{image}:theirs", f"--path={folder}", "--source=s", "--revision=r")
    publish(target, pack_directory(folder, None, ANNOTATIONS), "ours", None)
    theirs, ours = (read_files(target, tagged_digest(target, tag)) for tag in ("theirs", "ours"))
    assert theirs == ours == FILES | {".github/ci.yaml": b"kept"}

    def form(tag):
        manifest = json.loads(run("crane", "manifest", f"{image}:{tag}"))
        parts = (manifest, manifest["config"], *manifest["layers"])
        return [part["mediaType"] for part in parts], set(manifest["annotations"]) - {"team"}

    assert form("ours") == form("theirs")


@pytest.mark.parametrize(
    "make_signer",
    [
        pytest.param(new_signer, id="SEC1"),
        pytest.param(lambda: Signer(key=private_pem(rsa.generate_private_key(65537, 2048))), id="PKCS#1"),
        pytest.param(lambda: Signer(key=pkcs8(new_key(), b"hunter2"), passphrase="hunter2"), id="encrypted PKCS#8"),
        pytest.param(lambda: Signer(key=pkcs8(ec.generate_private_key(ec.SECP224R1()))), id="P-224"),
        pytest.param(lambda: Signer(key=pkcs8(ec.generate_private_key(ec.SECP384R1()))), id="P-384"),
        pytest.param(lambda: Signer(key=pkcs8(ec.generate_private_key(ec.SECP521R1()))), id="P-521"),
        pytest.param(lambda: Signer(key=pkcs8(ed25519.Ed25519PrivateKey.generate())), id="Ed25519"),
    ],
)
def test_cosign_verifies_each_kind_of_key(target, cosign_verifies, make_signer):
    signer = make_signer()
    publish(target, PACKAGE, "latest", signer)
    assert cosign_verifies(signer.public_key())
    assert is_signed(target, PACKAGE.digest, signer)
    assert not is_signed(target, PACKAGE.digest, new_signer())


@pytest.mark.parametrize("password", ["", "pässword"])
def test_a_key_made_by_cosign_signs(target, cosign_verifies, monkeypatch, tmp_path, password):
    monkeypatch.setenv("COSIGN_PASSWORD", password)
    run("cosign", "generate-key-pair")
    key, public_key = (tmp_path / "cosign.key").read_text(), (tmp_path / "cosign.pub").read_text()
    assert Signer(key=key, passphrase=password or "not needed").public_key() == public_key
    publish(target, PACKAGE, "latest", Signer(key=key.replace("\n", "\r\n"), passphrase=password or None))
    assert cosign_verifies(public_key)
    if password:
        with pytest.raises(ArtifactError, match="passphrase is wrong"):
            Signer(key=key, passphrase="hunter2").public_key()


def test_the_tag_moves_last_and_a_second_call_writes_nothing(secure, target):
    signer = new_signer()
    assert tagged_digest(target, "latest") is None
    publish(target, PACKAGE, "latest", signer)
    manifests = [path.rpartition("/")[2] for _, path in secure.writes() if "/manifests/" in path]
    assert manifests == [PACKAGE.digest, SIGNATURE_TAG, "latest"]
    secure.requests.clear()
    publish(target, PACKAGE, "latest", signer)
    assert secure.writes() == []
    publish(target, pack_files({"other.yaml": b""}, {}), "latest", None)
    secure.requests.clear()
    publish(target, PACKAGE, "latest", signer)
    assert secure.writes() == [("PUT", "/v2/fleet/root/manifests/latest")]


def test_signatures_that_are_there_are_kept(target, image, cosign_verifies, tmp_path):
    old, new = new_signer(), new_signer()
    publish(target, PACKAGE, "latest", old)
    sign_as_a_stranger(image, "--new-bundle-format=false")
    assert not cosign_verifies(new.public_key())
    publish(target, PACKAGE, "latest", new)
    stranger = (tmp_path / "stranger.pub").read_text()
    assert all(map(cosign_verifies, (old.public_key(), stranger, new.public_key())))


def test_a_signature_copied_from_another_artifact_does_not_count(target, image):
    signer, other = new_signer(), pack_files({"other.yaml": b""}, {})
    publish(target, PACKAGE, "latest", signer)
    publish(target, other, "other", None)
    run("crane", "tag", f"{image}:{SIGNATURE_TAG}", other.digest.replace(":", "-") + ".sig")
    assert not is_signed(target, other.digest, signer)


def test_a_strangers_bundle_masks_our_signature_until_we_add_a_bundle(secure, target, image, cosign_verifies, tmp_path):
    signer = new_signer()
    publish(target, PACKAGE, "latest", signer)
    sign_as_a_stranger(image)
    assert not cosign_verifies(signer.public_key())
    assert not is_signed(target, PACKAGE.digest, signer)
    publish(target, PACKAGE, "latest", signer)
    assert is_signed(target, PACKAGE.digest, signer)
    assert cosign_verifies(signer.public_key())
    assert cosign_verifies((tmp_path / "stranger.pub").read_text())
    secure.requests.clear()
    publish(target, PACKAGE, "latest", signer)
    assert secure.writes() == []


def test_a_registry_that_lists_referrers_itself_gets_no_index_tag(secure, target, image):
    signer = new_signer()
    publish(target, PACKAGE, "latest", signer)
    sign_as_a_stranger(image)
    index_tag = f"{image}:{SIGNATURE_TAG.removesuffix('.sig')}"
    index = json.loads(run("crane", "manifest", index_tag))
    run("crane", "delete", index_tag)

    def stand_in_for_the_referrers_api(request):
        if "/referrers/" in request.path:
            return Response(200, json.dumps(index).encode(), {"Content-Type": index["mediaType"]})
        if request.method == "PUT" and b'"subject"' in request.body and "/manifests/" in request.path:
            index["manifests"].append({"digest": request.path.rpartition("/")[2], "size": len(request.body)})

    secure.intercept = stand_in_for_the_referrers_api
    assert not is_signed(target, PACKAGE.digest, signer)
    publish(target, PACKAGE, "latest", signer)
    assert is_signed(target, PACKAGE.digest, signer)
    assert index_tag not in run("crane", "ls", "--full-ref", image).split()


@pytest.mark.parametrize("lost", [1, 99])
def test_a_signature_that_the_registry_loses_is_sent_again_or_the_tag_stays(secure, target, lost):
    signer, losses = new_signer(), [Response(201)] * lost

    def lose(request):
        return losses.pop() if losses and request.method == "PUT" and request.path.endswith(".sig") else None

    secure.intercept = lose
    if lost == 1:
        publish(target, PACKAGE, "latest", signer)
        assert is_signed(target, PACKAGE.digest, signer)
    else:
        with pytest.raises(ArtifactError, match="the tag was not moved"):
            publish(target, PACKAGE, "latest", signer)
        assert tagged_digest(target, "latest") is None


def test_a_bad_key_stops_the_push_before_any_request(secure, target):
    with pytest.raises(ArtifactError, match="damaged"):
        publish(target, PACKAGE, "latest", Signer(key="hunter2"))
    assert secure.requests == []


def test_the_real_cosign_signs_with_a_key_file_in_the_place_of_a_kms(target, image, cosign_verifies, on_path, tmp_path):
    on_path(f'exec {tools.program("cosign")} "$@"')
    run("cosign", "generate-key-pair")
    signer = Signer(kms="cosign.key")
    publish(target, PACKAGE, "latest", signer)
    assert cosign_verifies(signer.public_key())
    sign_as_a_stranger(image)
    publish(target, PACKAGE, "latest", signer)
    assert cosign_verifies((tmp_path / "cosign.pub").read_text())


@pytest.mark.parametrize(
    ("stand_in", "seconds", "complaint"),
    [
        ("exec sleep 60", 0.3, "did not finish within"),
        ("echo 'Error: AccessDenied' >&2; exit 1", 30, "AccessDenied"),
        ("echo AAAA", 30, "could not verify what this KMS key signs"),
    ],
)
def test_a_kms_that_fails_leaves_the_tag(target, on_path, monkeypatch, stand_in, seconds, complaint):
    monkeypatch.setattr(binary, "TIMEOUT_SECONDS", seconds)
    on_path(f"[ $1 = public-key ] && echo '{new_signer().public_key()}' && exit\n{stand_in}")
    with pytest.raises(ArtifactError, match=complaint):
        publish(target, PACKAGE, "latest", Signer(kms="awskms:///alias/flux"))
    assert tagged_digest(target, "latest") is None


def test_a_missing_cosign_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ArtifactError, match="cosign, which is not on PATH"):
        Signer(kms="awskms:///alias/flux").public_key()


def identity_token(subject, serial=0):
    claims = json.dumps({"iss": "https://oidc.sandbox.test", "sub": subject, "jti": serial}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2lnbmVk"


@pytest.fixture
def keyless_stand_in(on_path, tmp_path):
    """Stands in for Fulcio and Rekor: runs the real cosign with a key, then adds a certificate and a receipt."""
    certificate, key = Authority("stand-in for Fulcio").server_certificate()
    (tmp_path / "ephemeral.pem").write_text(key)
    run("cosign", "import-key-pair", "--key=ephemeral.pem", "--output-key-prefix=ephemeral")
    parsed = x509.load_pem_x509_certificate(certificate.encode())
    in_pem = base64.b64encode(certificate.encode()).decode()
    in_der = base64.b64encode(parsed.public_bytes(serialization.Encoding.DER)).decode()
    receipt = '{"SignedEntryTimestamp":"AAAA","Payload":{"body":"e30=","integratedTime":1,"logIndex":1,"logID":"00"}}'
    on_path(f"""set -e
echo "$*" >> arguments; echo "$SIGSTORE_ID_TOKEN" >> tokens
{tools.program("cosign")} "$@" --key=ephemeral.key --tlog-upload=false
for argument; do case $argument in --bundle=*) bundle=${{argument#*=}} ;; esac; done
edited=$(sed -e 's|"base64Signature"|"cert":"{in_pem}","rekorBundle":{receipt},&|' \\
  -e 's|"publicKey"|"certificate":{{"rawBytes":"{in_der}"}},"tlogEntries":[{{}}],&|' "$bundle")
printf %s "$edited" > "$bundle"
""")


def test_keyless_signing_with_a_stand_in(secure, target, image, keyless_stand_in, cosign_verifies, tmp_path):
    signer = Signer(keyless=True, identity_token=identity_token("ci"))
    assert signer.public_key() is None
    publish(target, PACKAGE, "latest", signer)
    assert cosign_verifies((tmp_path / "ephemeral.pub").read_text())
    assert not is_signed(target, PACKAGE.digest, Signer(keyless=True, identity_token=identity_token("another")))
    secure.requests.clear()
    publish(target, PACKAGE, "latest", Signer(keyless=True, identity_token=identity_token("ci", serial=1)))
    assert secure.writes() == []

    sign_as_a_stranger(image)
    assert not is_signed(target, PACKAGE.digest, signer)
    publish(target, PACKAGE, "latest", signer)
    assert is_signed(target, PACKAGE.digest, signer)
    assert (tmp_path / "tokens").read_text().split() == [signer.identity_token] * 2
    assert signer.identity_token not in (tmp_path / "arguments").read_text()
    assert list(tmp_path.glob("flux-components-*/*.json")) == []


def test_only_an_identity_that_flux_accepts_counts_as_ours(target, keyless_stand_in):
    def signer(subject):
        return Signer(keyless=True, identities=[["", subject]])

    with pytest.raises(ArtifactError, match='signed as "localhost"'):
        publish(target, PACKAGE, "latest", signer("^release"))
    assert tagged_digest(target, "latest") is None
    publish(target, PACKAGE, "latest", signer("^local"))
    assert is_signed(target, PACKAGE.digest, signer("^local"))
    assert not is_signed(target, PACKAGE.digest, signer("^release"))


@pytest.mark.parametrize(
    ("stand_in", "complaint"),
    [
        ('echo "Error: $SIGSTORE_ID_TOKEN has expired" >&2; exit 1', "has expired"),
        ('for each; do case $each in --bundle=*) echo {} > "${each#*=}" ;; esac; done', "gave no signature"),
    ],
)
def test_failed_keyless_signing_leaves_no_token_file_or_tag(target, on_path, tmp_path, stand_in, complaint):
    on_path(stand_in)
    token = identity_token("ci")
    with pytest.raises(ArtifactError, match=complaint) as raised:
        publish(target, PACKAGE, "latest", Signer(keyless=True, identity_token=token))
    assert token not in str(raised.value)
    assert list(tmp_path.glob("flux-components-*/*.json")) == []
    assert tagged_digest(target, "latest") is None
