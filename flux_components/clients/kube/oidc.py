"""The ID token of a kubeconfig's `oidc` auth provider, renewed and saved when it has expired.

Many issuers honour a refresh token only once. Unless its successor is saved, the Kubernetes provider and kubectl are
locked out.
"""

import base64
import contextlib
import json
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, urlencode

from flux_components import bounded_files, bounded_yaml
from flux_components.clients.http import proxies, tls
from flux_components.clients.http.errors import explain, public_url
from flux_components.clients.http.transport import Limits, NoReplyError, TooLargeError, TooSlowError, Transport
from flux_components.clients.kube import kubeconfig_tokens
from flux_components.clients.kube.kubeconfig import Selection
from flux_components.errors import UnreachableError

Config = dict[str, str]

_EARLY_SECONDS = 10
_LIMITS = Limits(connect=8, silence=15, total=15, size=2**20)
_SAME_LOGIN = ("idp-issuer-url", "client-id", "refresh-token")

_renewing = threading.Lock()
_unsaved: dict[tuple[str | None, ...], Config] = {}
"""Renewed settings that no file holds, by the login that the kubeconfig gives."""
_homes: dict[tuple[str | None, ...], Path] = {}
"""The file in which a login was found, which holds its successor from then on."""


def id_token(selection: Selection) -> str:
    provider, user = selection.user["auth-provider"], selection.user_name
    if provider["name"] != "oidc":
        raise UnreachableError(
            f'The kubeconfig\'s user "{user}" has the auth provider "{provider["name"]}", which Kubernetes\' clients '
            "no longer have. Get a new kubeconfig from your cloud, with an exec plugin."
        )
    given = {key: str(value) for key, value in (provider.get("config") or {}).items() if value not in (None, "")}
    if _is_valid(given):
        return given["id-token"]
    login = tuple(map(given.get, _SAME_LOGIN))
    with _renewing, contextlib.ExitStack() as held:
        file = selection.user_file or _homes.get(login) or _file_with(login, selection)
        if file:
            _homes[login] = file
            held.enter_context(kubeconfig_tokens.turn(file))
        # Another process may have renewed it since the kubeconfig was read.
        stored = kubeconfig_tokens.read(file, user) if file else {}
        is_same_client = all(stored.get(key) == given.get(key) for key in ("idp-issuer-url", "client-id"))
        current = given | _unsaved.get(login, stored if is_same_client else {})
        if _is_valid(current):
            return current["id-token"]
        tokens = _renewed(current, user)
        if not (file and stored and is_same_client and _is_saved(file, user, tokens)):
            _unsaved[login] = tokens
        return tokens["id-token"]


def _file_with(login: tuple[str | None, ...], selection: Selection) -> Path | None:
    """A kubeconfig that is given as text was often read from one of the user's own files."""
    for file in selection.default_files:
        if tuple(map(kubeconfig_tokens.read(file, selection.user_name).get, _SAME_LOGIN)) == login:
            return file
    return None


def _is_saved(file: Path, user: str, tokens: Config) -> bool:
    try:
        kubeconfig_tokens.save(file, user, tokens)
    except (OSError, bounded_yaml.YamlError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not valid YAML"
        print(
            f"The renewed OIDC tokens cannot be saved in {file} ({cause}). You may have to log in again.",
            file=sys.stderr,
        )
        return False
    return True


def _is_valid(config: Config) -> bool:
    try:
        _, claims, _ = config["id-token"].split(".")
        return bool(json.loads(base64.urlsafe_b64decode(f"{claims}=="))["exp"] > time.time() + _EARLY_SECONDS)
    except (ValueError, TypeError, LookupError, RecursionError):
        return False


def _renewed(config: Config, user: str) -> Config:
    def failure(cause: str) -> UnreachableError:
        return UnreachableError(f'The OIDC token of the kubeconfig\'s user "{user}" cannot be renewed: {cause}')

    if missing := [key for key in _SAME_LOGIN if not config.get(key)]:
        raise failure(f"it has no {missing[0]}. Log in again.")
    authority = base64.b64decode(config.get("idp-certificate-authority-data", ""))
    if not authority and config.get("idp-certificate-authority"):
        authority = bounded_files.read(Path(config["idp-certificate-authority"]))
    context = tls.context(authority) if authority else tls.system_context()

    def ask(url: str, form: Config | None = None, authorization: str | None = None) -> tuple[int, dict[str, Any]]:
        headers = [("Content-Type", "application/x-www-form-urlencoded")] if form else []
        headers += [("Authorization", authorization)] if authorization else []
        body = urlencode(form).encode() if form else None
        try:
            with contextlib.closing(Transport(lambda: context, proxies.as_in_go)) as transport:
                reply = transport.send("POST" if form else "GET", url, headers, body, _LIMITS)
        except NoReplyError as error:
            problem = explain(error.cause, url)
            way_on = "Check the network, idp-issuer-url and idp-certificate-authority."
            raise failure(f"{str(getattr(problem, 'problem', problem)).rstrip('.')}. {way_on}") from None
        except (TooSlowError, TooLargeError):
            raise failure(f"{public_url(url)} gave no usable answer. Check the issuer.") from None
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(document := json.loads(reply.content), dict):
                return reply.status, document
        return reply.status, {}

    issuer = config["idp-issuer-url"].rstrip("/")
    status, discovered = ask(f"{issuer}/.well-known/openid-configuration")
    if not isinstance(endpoint := discovered.get("token_endpoint"), str):
        raise failure(f"{public_url(issuer)} names no token endpoint (HTTP {status}). Check idp-issuer-url.")
    grant = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    client, secret = config["client-id"], config.get("client-secret", "")
    # Issuers differ in where they want the client's login, so Go tries both, in this order.
    status, answer = ask(
        endpoint, grant, proxies.basic_authorization(f"{quote_plus(client)}:{quote_plus(secret)}".encode())
    )
    if status != 200:
        status, answer = ask(endpoint, grant | {"client_id": client} | ({"client_secret": secret} if secret else {}))
    if status != 200:
        raise failure(f"{public_url(issuer)} refused the refresh token (HTTP {status}). Log in again.")
    if not answer.get("id_token"):
        raise failure(f'{public_url(issuer)} sent no ID token. Log in again, with the scope "openid".')
    return {
        "id-token": str(answer["id_token"]),
        "refresh-token": str(answer.get("refresh_token") or config["refresh-token"]),
    }
