"""Tells whether a value has changed. These digests are stored and published, so their form is fixed."""

import hashlib
import json


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
