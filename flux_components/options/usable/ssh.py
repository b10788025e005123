"""SSH keys and `known_hosts`, as Go's SSH library reads them."""

import fnmatch
import hmac
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from flux_components.errors import OptionError
from flux_components.options import addresses, keys

NOT_FOR_AZURE_DEVOPS = (
    'is not an RSA key, and Azure DevOps takes no other kind. Use DeployKey(..., algorithm="rsa"), '
    "or a key from `ssh-keygen -t rsa`."
)

_KEY, _HOSTS = "SshAuth.private_key", "SshAuth.known_hosts"
_REWRITE = "`ssh-keygen -p -f FILE` rewrites it in OpenSSH's format"
_MAGIC = b"openssh-key-v1\0"
_CIPHERS = (b"none", b"aes256-ctr", b"aes256-cbc")
_ONLY_GO_DECRYPTS = re.compile(r"^DEK-Info: (DES-CBC|AES-192-CBC),", re.MULTILINE)
_MOST_ROUNDS = 2048
_SHORTEST_RSA_KEY = 1024
_COMMON_HOST_KEYS = re.compile(rb"ssh-(rsa|ed25519)|ecdsa-sha2-nistp\d+")
_RARE_HOST_KEYS = re.compile(rb"ssh-dss|\S+@openssh\.com")
_HASHED = re.compile(r"\|1\|([A-Za-z0-9+/]+=*)\|([A-Za-z0-9+/]+=*)")
_WITH_PORT = re.compile(r"\[(.*)\]:(.*)|([^:]*):([^:]*)")


def private_key(text: str, passphrase: str | None) -> str:
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

    label, body = keys.blocks(text)[0]
    if label == "ENCRYPTED PRIVATE KEY":
        raise OptionError(_KEY, f"is an encrypted PKCS#8 key, which Flux cannot read. {_REWRITE}.")
    if body.startswith(_MAGIC):
        cipher, _, derivation = _fields(body.removeprefix(_MAGIC), 3)
        if cipher not in _CIPHERS:
            raise OptionError(_KEY, f"is encrypted with a cipher that Flux lacks. {_REWRITE}, with aes256-ctr.")
        if int.from_bytes(derivation[-4:]) > _MOST_ROUNDS:
            raise OptionError(_KEY, f"takes more than {_MOST_ROUNDS} rounds to open, too many for Flux. {_REWRITE}.")
    if passphrase and _ONLY_GO_DECRYPTS.search(text):
        return text
    key = keys.ssh_key(_KEY, text, passphrase)
    is_short = isinstance(key, rsa.RSAPrivateKey) and key.key_size < _SHORTEST_RSA_KEY
    is_dsa = not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey)
    if is_short or (is_dsa and label != "DSA PRIVATE KEY"):
        raise OptionError(_KEY, "is a DSA key or a very short RSA key, which Flux cannot use. Make an Ed25519 key.")
    return text


def key_for_host(text: str, passphrase: str | None, url: str) -> str:
    from cryptography.hazmat.primitives.asymmetric import rsa

    if not addresses.is_azure_devops(url) or _ONLY_GO_DECRYPTS.search(text):
        return text
    if not isinstance(keys.ssh_key(_KEY, text, passphrase), rsa.RSAPrivateKey):
        raise OptionError(_KEY, NOT_FOR_AZURE_DEVOPS)
    return text


def known_hosts(text: str, url: str) -> str:
    """`text` is as `keys.known_hosts` returns it."""
    for number, entry in enumerate(text.splitlines(), start=1):
        *marker, names, _, key = entry.split()
        has_hosts = marker == ["@revoked"] or not names.startswith("|") or _HASHED.fullmatch(names)
        if marker not in ([], ["@revoked"], ["@cert-authority"]) or not has_hosts or not _is_whole(key):
            raise OptionError(
                _HOSTS,
                f"entry {number} is damaged or cut short, and Flux then reads none of them. "
                "Pass what `ssh-keyscan HOST` prints.",
            )
    # Flux fills a variable in, so the host is not known here.
    if "${" not in urlsplit(url).netloc and not pins_host(text, url):
        raise OptionError(
            _HOSTS,
            f"has no host key for {addresses.ssh_host(url)}. "
            "Add the lines that `ssh-keyscan` prints for that host and port.",
        )
    return text


def pins_host(text: str, url: str) -> bool:
    parts = urlsplit(url)
    entries = [entry.split() for entry in text.splitlines()]
    revoked = {entry[-1] for entry in entries if entry[0] == "@revoked"}
    return any(
        key not in revoked and _names_host(names, str(parts.hostname), str(parts.port or 22))
        for *_, names, _, key in entries
    )


def _names_host(names: str, host: str, port: str) -> bool:
    if hashed := _HASHED.fullmatch(names):
        salt, digest = map(keys.from_base64, hashed.groups())
        spellings = [f"[{host}]:{port}", *([host, f"[{host}]"] if port == "22" else [])]
        return any(hmac.digest(salt, spelling.encode(), "sha1") == digest for spelling in spellings)
    matching = [name for name in names.lower().split(",") if _matches(name.removeprefix("!"), host, port)]
    return bool(matching) and not any(name.startswith("!") for name in matching)


def _matches(pattern: str, host: str, port: str) -> bool:
    split = _WITH_PORT.fullmatch(pattern)
    hosts, only_port = (part for part in split.groups() if part is not None) if split else (pattern, "22")
    return only_port == port and fnmatch.fnmatchcase(host, hosts.replace("[", "[[]"))


def _is_whole(host_key: str) -> bool:
    from cryptography.hazmat.primitives.serialization import load_ssh_public_key

    (kind,) = _fields(keys.from_base64(host_key), 1)
    try:
        if _COMMON_HOST_KEYS.fullmatch(kind):
            return bool(load_ssh_public_key(kind + b" " + host_key.encode()))
    except keys.unreadable():
        return False
    return bool(_RARE_HOST_KEYS.fullmatch(kind))


def _fields(blob: bytes, count: int) -> Iterator[bytes]:
    """SSH puts each after its length."""
    for _ in range(count):
        end = 4 + int.from_bytes(blob[:4])
        yield blob[4:end]
        blob = blob[end:]
