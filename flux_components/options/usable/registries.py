"""Registry logins and cosign's public keys, as source-controller reads them."""

import contextlib
import fnmatch
import json
import re
from typing import Any

from flux_components.errors import OptionError
from flux_components.options import addresses, keys

DOCKER_HUB_HOSTS = ("docker.io", "index.docker.io", "registry-1.docker.io")

_CONFIG = "DockerConfigAuth.config"
_SECRET_FIELDS = ("auth", "password", "identitytoken", "registrytoken")


def docker_config(text: str, url: str) -> str:
    """`text` is JSON with a mapping under "auths"."""
    logins = {registry: _fields(entry) for registry, entry in json.loads(text)["auths"].items()}
    host, _, repository = url.removeprefix("oci://").lower().partition("/")
    # Flux fills a variable in, so the host is not known here.
    if not url or "${" in url:
        return text
    usable = (key for key, login in logins.items() if any(map(login.get, _SECRET_FIELDS)))
    if not any(closeness(key, host, repository) for key in usable):
        raise OptionError(
            _CONFIG,
            f"has no login for this repository of {addresses.registry_host(url)}, so Flux would pull with none. "
            'Add one under "auths", or leave the credential out if the repository is public.',
        )
    return text


def verification_key(text: str) -> str:
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    with contextlib.suppress(*keys.unreadable()):
        key = load_der_public_key(keys.blocks(text)[0][1])
        is_nist = isinstance(key, ec.EllipticCurvePublicKey) and re.fullmatch(
            r"secp(224|256|384|521)r1", key.curve.name
        )
        if is_nist or isinstance(key, rsa.RSAPublicKey | ed25519.Ed25519PublicKey):
            return text
    raise OptionError(
        "OciSource.verify",
        "holds a key that is damaged, or of a kind that cosign cannot use. "
        "Pass the contents of cosign.pub: an ECDSA, RSA or Ed25519 public key.",
    )


def _fields(entry: Any) -> dict[str, Any]:
    """One entry that Go cannot decode makes it drop the whole file."""
    if isinstance(entry, dict | None):
        fields = {name.lower(): value for name, value in (entry or {}).items()}
        are_text = all(isinstance(fields.get(name), str | None) for name in ("username", *_SECRET_FIELDS))
        if are_text and (not fields.get("auth") or b":" in keys.from_base64(fields["auth"] + "==")):
            return fields
    raise OptionError(
        _CONFIG,
        'has an entry that Flux cannot read. Its fields must be text, and "auth" the base64 of "user:password".',
    )


def closeness(key: str, host: str, repository: str) -> tuple[bool, int, bool] | None:
    """None if this key of "auths" is not for the repository. Of the others, Flux takes the greatest."""
    pattern, _, path = key.lower().split("://")[-1].partition("/")
    prefix = re.sub(r"^v[12](/|$)", "", path)
    is_named = pattern == host or {pattern, host} <= {*DOCKER_HUB_HOSTS}
    # A star stands for no more than one part of a name.
    parts, patterns = re.split("[.:]", host), re.split("[.:]", pattern)
    is_host = is_named or (len(parts) == len(patterns) and all(map(fnmatch.fnmatchcase, parts, patterns)))
    return (is_named, len(prefix), key == host) if is_host and repository.startswith(prefix) else None
