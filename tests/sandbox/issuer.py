"""An OIDC issuer that honours each refresh token once."""

import base64
import json
import threading
import time
from urllib.parse import parse_qsl

from .certificates import Authority
from .web import HttpsServer, Response, basic


def unsigned_token(seconds):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds}).encode())
    return f"e30.{claims.decode().rstrip('=')}.c2ln"


class Issuer(HttpsServer):
    """Hands out `id_token`. `renewals` counts how often."""

    def __init__(self, folder, id_token):
        self.authority = Authority("issuer")
        super().__init__(folder, self._answer, self.authority, "issuer.sandbox.test")
        self.id_token, self.renewals, self.takes_login_in_form = id_token, 0, False
        self._lock = threading.Lock()

    @property
    def refresh_token(self):
        return f"s3cret-refresh-{self.renewals}"

    def user(self, **changes):
        """A kubeconfig's user whose ID token has expired."""
        config = {
            "idp-issuer-url": f"https://{self.address}",
            "idp-certificate-authority-data": base64.b64encode(self.authority.pem.encode()).decode(),
            "client-id": "kubectl",
            "client-secret": "s3cret",
            "id-token": unsigned_token(-60),
            "refresh-token": self.refresh_token,
        } | {key.replace("_", "-"): value for key, value in changes.items()}
        return {"auth-provider": {"name": "oidc", "config": {key: value for key, value in config.items() if value}}}

    def _answer(self, request):
        if request.path == "/.well-known/openid-configuration":
            return _json(200, token_endpoint=f"https://{self.address}/token")
        form = dict(parse_qsl(request.body.decode()))
        in_form = basic(form.get("client_id"), form.get("client_secret"))
        if (in_form if self.takes_login_in_form else request.headers["Authorization"]) != basic("kubectl", "s3cret"):
            return _json(401, error="invalid_client")
        with self._lock:
            if (form.get("grant_type"), form.get("refresh_token")) != ("refresh_token", self.refresh_token):
                return _json(400, error="invalid_grant")
            self.renewals += 1
            return _json(200, access_token="unused", id_token=self.id_token, refresh_token=self.refresh_token)


def _json(status, **fields):
    return Response(status, json.dumps(fields).encode(), {"Content-Type": "application/json"})
