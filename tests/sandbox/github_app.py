"""A stand-in for the calls of GitHub's App API that Flux makes: a signed JWT for an installation token."""

import base64
import functools
import json
import secrets
import time
from datetime import UTC, datetime, timedelta

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from .certificates import private_pem
from .web import Response


class GitHubAppStandIn:
    PREFIX = "/api/v3"

    def __init__(self):
        self.app_id = "1234"
        self.client_id = "Iv23liSandbox"
        self.installation_id = "5678"
        self.owner = "sandbox-owner"
        self.installation_token = secrets.token_hex(20)

    @property
    def private_key(self):
        return private_pem(self._key)

    def respond(self, request):
        path = f"{self.PREFIX}/app/installations/{self.installation_id}/access_tokens"
        if not self._is_valid(request.headers.get("Authorization", "").removeprefix("Bearer ")):
            return json_response(401, message="The JSON web token is not this app's (sandbox stand-in for GitHub)")
        if (request.method, request.target) == ("GET", f"{self.PREFIX}/users/{self.owner}/installation"):
            return json_response(200, id=int(self.installation_id))
        if (request.method, request.target) != ("POST", path):
            return json_response(404, message="Not Found (sandbox stand-in for GitHub)")
        expiry = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
        return json_response(201, token=self.installation_token, expires_at=expiry)

    @functools.cached_property
    def _key(self):
        return rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def _is_valid(self, token):
        try:
            header, payload, signature = token.split(".")
            signed = f"{header}.{payload}".encode()
            self._key.public_key().verify(decode(signature), signed, padding.PKCS1v15(), hashes.SHA256())
            claims = json.loads(decode(payload))
        except (ValueError, InvalidSignature):
            return False
        return str(claims.get("iss")) in (self.app_id, self.client_id) and claims.get("exp", 0) > time.time()


def decode(segment):
    return base64.urlsafe_b64decode(segment + "=" * (-len(segment) % 4))


def json_response(status, **fields):
    return Response(status, json.dumps(fields).encode(), {"Content-Type": "application/json"})
