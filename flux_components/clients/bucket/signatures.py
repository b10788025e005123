"""AWS Signature Version 4, for a GET from S3."""

import hashlib
import hmac
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

_NO_BODY = hashlib.sha256().hexdigest()


@dataclass(frozen=True, repr=False)
class Keys:
    access: str
    secret: str


def sign(url: str, keys: Keys, region: str, now: datetime) -> tuple[dict[str, str], str]:
    """The headers to send, and the authorization. The URL must be fully escaped, with its query in order."""
    parts, moment = urlsplit(url), f"{now:%Y%m%dT%H%M%SZ}"
    headers = {"x-amz-content-sha256": _NO_BODY, "x-amz-date": moment}
    signed = {"host": parts.netloc, **headers}
    lines = "".join(f"{name}:{value}\n" for name, value in signed.items())
    request = "\n".join(("GET", parts.path, parts.query, lines, ";".join(signed), _NO_BODY))
    scope = (moment[:8], region, "s3", "aws4_request")
    statement = "\n".join(("AWS4-HMAC-SHA256", moment, "/".join(scope), hashlib.sha256(request.encode()).hexdigest()))
    signature = f"AWS4{keys.secret}".encode()
    for step in (*scope, statement):
        signature = hmac.digest(signature, step.encode(), "sha256")
    fields = f"Credential={keys.access}/{'/'.join(scope)},SignedHeaders={';'.join(signed)},Signature={signature.hex()}"
    return headers, f"AWS4-HMAC-SHA256 {fields}"
