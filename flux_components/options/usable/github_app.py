"""What Flux needs to log in as a GitHub App."""

import contextlib
import re

from flux_components.errors import OptionError
from flux_components.options import keys


def number(argument: str, text: str) -> str:
    if not re.fullmatch(r"\+?0*[1-9][0-9]*", text):
        raise OptionError(argument, "is not a number. Pass the numeric ID. An app's client ID goes in client_id.")
    return text


def private_key(text: str) -> str:
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import load_der_private_key

    with contextlib.suppress(*keys.unreadable()):
        if isinstance(load_der_private_key(keys.blocks(text)[0][1], None), rsa.RSAPrivateKey):
            return text
    raise OptionError(
        "GitHubAppAuth.private_key",
        "is not a whole, unencrypted RSA key in PEM form. Pass the contents of the .pem file as GitHub made it.",
    )
