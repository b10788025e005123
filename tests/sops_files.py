"""Encrypts as SOPS does, with a valid MAC, since the sandbox has no `sops`. The real `age` wraps the data key."""

import base64
import hashlib
import json
import os
import re
import subprocess

import yaml
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.sandbox import tools

MODIFIED = "2026-01-01T00:00:00Z"
SECRET_DATA = "^(data|stringData)$"


def run(program, *arguments, stdin=b""):
    command = [tools.program(program), *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, check=True, timeout=30).stdout.decode()


def new_age_key():
    return run("age-keygen")


def encrypt(document, age_key, regex=SECRET_DATA):
    """`age_key` is either half. `regex` is SOPS's `encrypted_regex`, and None encrypts every value.

    The MAC depends on the order of the keys.
    """
    data_key, mac = os.urandom(32), hashlib.sha512()

    def sealed(value, context):
        nonce = os.urandom(32)
        box = AESGCM(data_key).encrypt(nonce, str(value).encode(), context.encode())
        data, iv, tag = (base64.b64encode(part).decode() for part in (box[:-16], nonce, box[-16:]))
        return f"ENC[AES256_GCM,data:{data},iv:{iv},tag:{tag},type:{type(value).__name__}]"

    def walk(value, keys):
        if isinstance(value, dict):
            return {key: walk(inner, [*keys, key]) for key, inner in value.items()}
        if isinstance(value, list):
            return [walk(inner, keys) for inner in value]
        if value is None or value == "":
            return value
        mac.update(str(value).encode())
        is_chosen = regex is None or any(re.search(regex, key) for key in keys)
        return sealed(value, ":".join(keys) + ":") if is_chosen else value

    encrypted = walk(document, [])
    recipient = age_key if age_key.startswith("age1") else run("age-keygen", "-y", stdin=age_key.encode()).strip()
    metadata = {
        "age": [{"recipient": recipient, "enc": run("age", "--armor", "-r", recipient, stdin=data_key)}],
        "lastmodified": MODIFIED,
        "mac": sealed(mac.hexdigest().upper(), MODIFIED),
        **({"encrypted_regex": regex} if regex else {"unencrypted_suffix": "_unencrypted"}),
        "version": "3.9.0",
    }
    return encrypted | {"sops": metadata}


def encrypted_yaml(document, age_key, regex=SECRET_DATA):
    return yaml.safe_dump(encrypt(document, age_key, regex), sort_keys=False, width=2**30)


def encrypted_json(document, age_key):
    return json.dumps(encrypt(document, age_key, None), indent="\t")


def encrypted_binary(text, age_key):
    return encrypted_json({"data": text}, age_key)


def encrypted_dotenv(variables, age_key):
    values = encrypt(variables, age_key, None)
    metadata = values.pop("sops")
    values |= {f"sops_age__list_0__map_{key}": value for key, value in metadata.pop("age")[0].items()}
    values |= {f"sops_{key}": value for key, value in metadata.items()}
    return "".join(f"{key}={value}".replace("\n", "\\n") + "\n" for key, value in values.items())
