"""A credential that Flux could not use never becomes a Secret, and every one that it can use does."""

import base64
import json
import subprocess

import pulumi
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa, x25519
from cryptography.hazmat.primitives.serialization import PrivateFormat

from flux_components import (
    DockerConfigAuth,
    Existing,
    FluxSync,
    GitHubAppAuth,
    GitSource,
    OciSource,
    OptionError,
    Sops,
    SshAuth,
    Tls,
    testing,
)
from flux_components.render.secrets import push_credentials
from tests.sandbox import openpgp, tools
from tests.sandbox.certificates import Authority, new_key

SSH, HTTPS, OCI = "ssh://git@git.example.test/a", "https://git.example.test/a", "oci://registry.example.test/acme/apps"
AZURE = "git@ssh.dev.azure.com:v3/acme/infra/fleet"
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
HOSTS = f"git.example.test {HOST_KEY}\n"
# 32 bytes of 0x42, the example of age's specification.
AGE = "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"
PASSPHRASE = "s3cret words"
CURVE, RSA, AUTHORITY = new_key(), rsa.generate_private_key(65537, 2048), Authority("test")
CERTIFICATE, CLIENT_KEY = AUTHORITY.client_certificate("flux")
LOGIN = {"auth": base64.b64encode(b"me:s3cret").decode()}


def pem(key, form=PrivateFormat.PKCS8, *, locked=False):
    lock = serialization.BestAvailableEncryption(PASSPHRASE.encode()) if locked else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, lock).decode()


def public(key, form=serialization.PublicFormat.SubjectPublicKeyInfo):
    return key.public_key().public_bytes(serialization.Encoding.PEM, form).decode()


def without_a_line(text):
    lines = text.splitlines(keepends=True)
    return "".join(lines[:-3] + lines[-2:])


KEY = pem(CURVE)
LOCKED_OPENSSH = pem(ed25519.Ed25519PrivateKey.generate(), PrivateFormat.OpenSSH, locked=True)
LOCKED_PEM = pem(RSA, PrivateFormat.TraditionalOpenSSL, locked=True)
LOCKED_CLIENT_KEY = pem(serialization.load_pem_private_key(CLIENT_KEY.encode(), None), locked=True)


def ssh(key=KEY, hosts=HOSTS, passphrase=None, url=SSH):
    return lambda given: {"source": GitSource(url, auth=SshAuth(given(key), given(hosts), passphrase=passphrase))}


def app(key, app_id=1):
    def arguments(given):
        return {
            "source": GitSource(HTTPS, auth=GitHubAppAuth(app_id=app_id, installation_id=2, private_key=given(key)))
        }

    return arguments


def tls(**fields):
    return lambda given: {"source": OciSource(OCI, tls=Tls(**{name: given(text) for name, text in fields.items()}))}


def docker(auths, url=OCI):
    return lambda given: {"source": OciSource(url, auth=DockerConfigAuth(given(json.dumps({"auths": auths}))))}


def verify(*keys):
    return lambda given: {"source": OciSource(OCI, verify=[given(key) for key in keys])}


def sops(**fields):
    return lambda given: {
        "source": GitSource(HTTPS),
        "decryption": Sops(**{name: given(text) for name, text in fields.items()}),
    }


UNUSABLE = {
    "encrypted PKCS#8": (ssh(pem(CURVE, locked=True), passphrase=PASSPHRASE), "SshAuth.private_key", "ssh-keygen -p"),
    "wrong passphrase": (ssh(LOCKED_OPENSSH, passphrase="s3cret"), "SshAuth.private_key", "this passphrase"),
    "wrong PEM passphrase": (ssh(LOCKED_PEM, passphrase="s3cret"), "SshAuth.private_key", "this passphrase"),
    "no passphrase": (ssh(LOCKED_OPENSSH), "SshAuth.private_key", "passphrase="),
    "locked P-224": (
        ssh(
            pem(ec.generate_private_key(ec.SECP224R1()), PrivateFormat.TraditionalOpenSSL, locked=True),
            HOSTS,
            PASSPHRASE,
        ),
        "SshAuth.private_key",
        "P-256 and up",
    ),
    "Azure DevOps": (ssh(hosts=f"* {HOST_KEY}", url=AZURE), "SshAuth.private_key", 'algorithm="rsa"'),
    "another host": (ssh(hosts=f"other.test {HOST_KEY}"), "SshAuth.known_hosts", "no host key for git.example.test"),
    "another port": (ssh(hosts=f"* {HOST_KEY}", url="ssh://git.example.test:23/a"), "SshAuth.known_hosts", "]:23"),
    "another pattern": (ssh(hosts=f"*.other.test {HOST_KEY}"), "SshAuth.known_hosts", "no host key"),
    "excepted host": (ssh(hosts=f"*.test,!git.* {HOST_KEY}"), "SshAuth.known_hosts", "no host key"),
    "revoked host key": (ssh(hosts=f"{HOSTS}@revoked * {HOST_KEY}"), "SshAuth.known_hosts", "no host key"),
    "short host key": (ssh(hosts=f"{HOSTS}other.test {HOST_KEY[:-8]}"), "SshAuth.known_hosts", "entry 2"),
    "app key on a curve": (app(KEY), "GitHubAppAuth.private_key", "RSA"),
    "locked app key": (app(LOCKED_PEM), "GitHubAppAuth.private_key", "unencrypted"),
    "app key for SSH": (app(pem(RSA, PrivateFormat.OpenSSH)), "GitHubAppAuth.private_key", "PEM"),
    "client ID": (app(pem(RSA), "Iv23liAbc"), "GitHubAppAuth.app_id", "numeric"),
    "damaged CA": (tls(ca=without_a_line(AUTHORITY.pem)), "Tls.ca", "no certificate"),
    "damaged certificate": (tls(certificate=without_a_line(CERTIFICATE), key=CLIENT_KEY), "Tls.certificate", "PEM"),
    "another's TLS key": (tls(certificate=CERTIFICATE, key=KEY), "Tls.key", "does not belong"),
    "chain upside down": (tls(certificate=AUTHORITY.pem + CERTIFICATE, key=CLIENT_KEY), "Tls.key", "before the rest"),
    "locked TLS key": (tls(certificate=CERTIFICATE, key=LOCKED_CLIENT_KEY), "Tls.key", "openssl pkey"),
    "another registry": (docker({"other.test": LOGIN}), "DockerConfigAuth.config", "no login"),
    "another repository": (docker({"registry.example.test/b": LOGIN}), "DockerConfigAuth.config", "no login"),
    "login in a helper": (docker({"registry.example.test": {}, "b": LOGIN}), "DockerConfigAuth.config", "no login"),
    "login not in base64": (docker({"registry.example.test": {"auth": "s3cret"}}), "DockerConfigAuth.config", "base64"),
    "damaged public key": (verify(public(CURVE), without_a_line(public(RSA))), "OciSource.verify", "damaged"),
    "key that cannot sign": (verify(public(x25519.X25519PrivateKey.generate())), "OciSource.verify", "cosign.pub"),
    "short age key": (sops(age_key=f"{AGE}\n{AGE[:-1]}"), "Sops.age_key", "key 2"),
    "mistyped age key": (sops(age_key=AGE.replace("GFP", "GPF", 1)), "Sops.age_key", "mistyped"),
    "no OpenPGP key": (sops(pgp_key=KEY), "Sops.pgp_key", "OpenPGP"),
}
USABLE = {
    "RSA for Azure DevOps": ssh(LOCKED_PEM, f"* {HOST_KEY}", PASSPHRASE, AZURE),
    "locked OpenSSH": ssh(LOCKED_OPENSSH, passphrase=PASSPHRASE),
    "locked PEM": ssh(LOCKED_PEM, passphrase=PASSPHRASE),
    "needless passphrase": ssh(passphrase=PASSPHRASE),
    "patterns": ssh(hosts=f"other.test {HOST_KEY}\n!a.test,g?t.*.test {HOST_KEY}"),
    "port without brackets": ssh(hosts=f"git.example.test:23 {HOST_KEY}", url="ssh://git.example.test:23/a"),
    "port 22": ssh(hosts=f"[git.example.test]:22 {HOST_KEY}"),
    "IPv6": ssh(hosts=f"fd00::1 {HOST_KEY}", url="ssh://git@[fd00::1]/a"),
    "host in a variable": ssh(url="ssh://git@${host}/a"),
    "app in PKCS#1": app(pem(RSA, PrivateFormat.TraditionalOpenSSL)),
    "app in PKCS#8": app(pem(RSA), "12"),
    "bundle with one damaged CA": tls(ca=without_a_line(AUTHORITY.pem) + AUTHORITY.pem),
    "chain": tls(certificate=CERTIFICATE + AUTHORITY.pem, key=CLIENT_KEY),
    "registry as a URL": docker({"https://registry.example.test/v1/": LOGIN, "other.test": {}}),
    "registry as a pattern": docker({"*.example.test/acme": {"username": "me", "password": "s3cret"}}),
    "Docker Hub": docker({"https://index.docker.io/v1/": LOGIN}, "oci://docker.io/acme/apps"),
    "public keys": verify(public(CURVE), public(RSA), public(RSA, serialization.PublicFormat.PKCS1)),
    "age": sops(age_key=f"# created\n{AGE}\n{AGE}"),
}
plain_and_late = pytest.mark.parametrize("given", [str, pulumi.Output.secret], ids=["plain", "late"])


def secrets_of(arguments, given=str):
    result = testing.run(lambda: FluxSync("apps", namespace=Existing("flux-system"), **arguments(given)))
    return [item for item in result.objects if item.kind == "Secret"]


@plain_and_late
@pytest.mark.parametrize(("arguments", "argument", "advice"), UNUSABLE.values(), ids=UNUSABLE)
def test_what_flux_cannot_use_is_refused(arguments, argument, advice, given):
    with pytest.raises(OptionError) as raised:
        secrets_of(arguments, given)
    assert raised.value.argument == argument
    assert advice in raised.value.problem and "s3cret" not in raised.value.problem


@plain_and_late
@pytest.mark.parametrize("arguments", USABLE.values(), ids=USABLE)
def test_what_flux_can_use_becomes_a_secret(arguments, given):
    assert len(secrets_of(arguments, given)) == 1


def test_a_key_that_would_take_hours_to_open_is_not_tried():
    first, *lines, last = LOCKED_OPENSSH.splitlines()
    body = base64.b64decode("".join(lines)).replace((16).to_bytes(4) + (1).to_bytes(4), b"\0\1\0\0\0\0\0\1")
    with pytest.raises(OptionError, match="2048 rounds"):
        secrets_of(ssh(f"{first}\n{base64.b64encode(body).decode()}\n{last}", passphrase=PASSPHRASE))


def test_a_key_that_only_pushes_need_not_suit_flux():
    locked = pem(CURVE, locked=True)
    assert push_credentials(SshAuth(locked, HOSTS, passphrase=PASSPHRASE), None, None)["identity"] == locked


def test_of_opensshs_ciphers_flux_has_two(tmp_path):
    def locked_with(cipher):
        options = ["-q", "-t", "ed25519", "-a", "1", "-N", PASSPHRASE, "-Z", cipher, "-f", tmp_path / cipher]
        subprocess.run([tools.program("ssh-keygen"), *options], check=True, timeout=30)
        return ssh((tmp_path / cipher).read_text(), passphrase=PASSPHRASE)

    assert secrets_of(locked_with("aes256-cbc"))
    with pytest.raises(OptionError, match="cipher that Flux lacks"):
        secrets_of(locked_with("aes256-gcm@openssh.com"))


def test_an_openpgp_ring_needs_a_whole_key_that_decrypts_without_a_passphrase():
    with openpgp.key_ring() as ring:

        def exported(name, algorithm, usage, passphrase):
            gpg = [tools.program("gpg"), "--homedir", ring.home, "--batch", "--pinentry-mode", "loopback"]
            openpgp.run(*gpg, "--passphrase", passphrase, "--quick-generate-key", name, algorithm, usage)
            return openpgp.run(*gpg, "--passphrase", passphrase, "--armor", "--export-secret-keys", name).stdout

        on_curve, by_rsa = exported("Curve", "future-default", "default", ""), exported("Rsa", "rsa2048", "encr", "")
        locked = exported("Guarded", "future-default", "default", PASSPHRASE)
    for usable in (on_curve, by_rsa, locked + on_curve):
        assert secrets_of(sops(pgp_key=usable))
    lines = by_rsa.splitlines(keepends=True)
    for unusable in (locked, ring.private, "".join(lines[:8] + lines[-1:])):
        with pytest.raises(OptionError, match="without a passphrase"):
            secrets_of(sops(pgp_key=unusable))
