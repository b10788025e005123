"""Authenticated connections to an API server."""

import base64
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from flux_components import bounded_files
from flux_components.clients.http import proxies, tls
from flux_components.clients.http.transport import Transport
from flux_components.clients.kube import kubeconfig_plugins, oidc
from flux_components.clients.kube.kubeconfig import Selection
from flux_components.errors import UnreachableError

Headers = list[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class Endpoint:
    server: str
    transport: Transport
    headers: Headers


def open_endpoint(selection: Selection) -> Endpoint:
    server = str(selection.cluster["server"]).rstrip("/")
    server = server if "://" in server else f"https://{server}"
    cluster = {**selection.cluster, "server": server}
    try:
        context, headers = tls.context(), _impersonation(selection.user)
        # As with kubectl, a server without TLS gets no login.
        if server.lower().startswith("https"):
            user = selection.user | _fetched_credentials(selection, cluster)
            context, headers = _tls_context(cluster, user), headers + _authorization(user)
    except (OSError, ValueError) as error:
        raise UnreachableError(f"The kubeconfig's certificates or credentials cannot be used: {error}") from None
    proxy = cluster.get("proxy-url") or proxies.as_in_go(server)
    transport = Transport(lambda: context, lambda _: proxy, server_name=cluster.get("tls-server-name"))
    return Endpoint(server, transport, headers)


def _fetched_credentials(selection: Selection, cluster: dict[str, Any]) -> dict[str, str]:
    """The fields to add to the user's entry. As in kubectl, a credential that is written there comes first."""
    user = selection.user
    has_token = any(key in user for key in ("token", "tokenFile", "username"))
    has_certificate = "client-certificate" in user or "client-certificate-data" in user
    if "exec" in user and not has_token and not has_certificate:
        wants_cluster = user["exec"].get("provideClusterInfo")
        return kubeconfig_plugins.credentials(user["exec"], _for_plugin(cluster) if wants_cluster else None)
    if "auth-provider" in user and not has_token:
        return {"token": oidc.id_token(selection)}
    return {}


def _for_plugin(cluster: dict[str, Any]) -> dict[str, Any]:
    shown = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    fields = {key: cluster[key] for key in shown if key in cluster}
    if authority := _pem(cluster, "certificate-authority"):
        fields["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = cluster.get("extensions")
    for entry in extensions if isinstance(extensions, list) else ():
        if isinstance(entry, dict) and entry.get("name") == "client.authentication.k8s.io/exec":
            fields["config"] = entry.get("extension")
    return fields


def _authorization(user: dict[str, Any]) -> Headers:
    if token := _token_in_file(user) or str(user.get("token") or "").strip():
        # The HTTP library's own complaint would quote it.
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token holds a line break or a character that is not ASCII. Copy it again.")
        return [("Authorization", f"Bearer {token}")]
    if "username" in user and "password" in user:
        return [("Authorization", proxies.basic_authorization(f"{user['username']}:{user['password']}".encode()))]
    return []


def _token_in_file(user: dict[str, Any]) -> str:
    """As in kubectl, a `token` beside it serves only while the file gives none."""
    try:
        return bounded_files.read(Path(user["tokenFile"])).decode("utf-8-sig").strip() if "tokenFile" in user else ""
    except OSError:
        if "token" not in user:
            raise
        return ""


def _tls_context(cluster: dict[str, Any], user: dict[str, Any]) -> ssl.SSLContext:
    is_insecure = cluster.get("insecure-skip-tls-verify")
    authority = b"" if is_insecure else _pem(cluster, "certificate-authority")
    certificate = _pem(user, "client-certificate")
    context = tls.context(authority, certificate and certificate + b"\n" + _pem(user, "client-key"))
    if is_insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif not authority:
        tls.trust_machine(context)
    return context


def _pem(entry: dict[str, Any], field: str) -> bytes:
    if data := entry.get(f"{field}-data"):
        return base64.b64decode(data)
    return bounded_files.read(Path(entry[field])) if field in entry else b""


def _impersonation(user: dict[str, Any]) -> Headers:
    wanted = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
    wanted += [("Group", group) for group in user.get("as-groups", ())]
    for key, values in user.get("as-user-extra", {}).items():
        wanted += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    return [(f"Impersonate-{name}", str(value)) for name, value in wanted if value]
