"""Sets up Git's logins, certificates and proxy for HTTP."""

import contextlib
import os
import re
import shlex
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from flux_components.clients.git.access import Access
from flux_components.clients.git.errors import GitError
from flux_components.clients.git.remote import Remote
from flux_components.clients.git.workspace import Workspace
from flux_components.clients.http import proxies
from flux_components.model.github_apps import app_of

_CA_VARIABLES = ("GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


def use_credentials(access: Access, remote: Remote, workspace: Workspace) -> None:
    credentials = remote.credentials
    if ca_bundle := _ca_bundle(remote, workspace):
        access.variables["GIT_SSL_CAINFO"] = ca_bundle
    if proxy := remote.proxy:
        access.settings |= {"http.proxy": proxy, "http.proxyAuthMethod": "basic"}
        access.variables |= {"no_proxy": None, "NO_PROXY": None}
    if remote.check_host:
        access.settings["http.followRedirects"] = "false"
    if remote.uses_own_setup:
        return

    access.variables |= {"HOME": str(workspace.folder), "NETRC": None}  # Or curl would log in from ~/.netrc.
    if not proxy and proxies.is_excepted(remote.url):
        # curl knows only some of the forms that Go reads there.
        access.variables["no_proxy"] = urlsplit(remote.url).hostname
    if "tls.crt" in credentials:
        _use_client_certificate(access, remote, workspace)
    if app_of(credentials):
        from flux_components.clients.git import github_app  # Slow to import.

        token = github_app.installation_token(credentials, ca_bundle, proxy, remote.check_host)
        _use_password(access, remote, "x-access-token", token)
    elif "bearerToken" in credentials:
        access.settings["http.extraHeader"] = f"Authorization: Bearer {_one_line('token', credentials['bearerToken'])}"
    elif "username" in credentials:
        _use_password(access, remote, credentials["username"], credentials.get("password", ""))
    elif "identity" in credentials and "tls.crt" not in credentials:
        raise GitError(f"{remote.url} cannot take an SSH key. Use the repository's ssh:// URL, or another credential.")
    if "tls.crt" in credentials or "http.extraHeader" in access.settings:
        # Git would present these two to whichever host it is sent on to.
        access.settings["http.followRedirects"] = "false"


def _use_password(access: Access, remote: Remote, username: str, password: str) -> None:
    """Through a credential helper for this server alone, so that a redirect within it still works."""
    username, password = _one_line("username", username), _one_line("password", password)
    parts = urlsplit(remote.url)
    server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    # Not `echo` or `printf`, which where they are not built in would have the password among their arguments.
    script = 'test "$1" != get || printenv FLUX_GIT_LOGIN'
    helper = f"credential.{server}.helper"
    access.settings[helper] = f"!sh -c {shlex.quote(script)} sh"
    access.variables["FLUX_GIT_LOGIN"] = f"username={username}\npassword={password}"
    basic = proxies.basic_authorization(f"{username}:{password}".encode())
    access.unasked_login = {helper: "", "http.extraHeader": f"Authorization: {basic}", "http.followRedirects": "false"}
    access.secrets += [password, basic.removeprefix("Basic ")]


def _use_client_certificate(access: Access, remote: Remote, workspace: Workspace) -> None:
    if "tls.key" not in remote.credentials:
        raise GitError("The client certificate has no key. Pass tls.key with tls.crt.")
    access.settings["http.sslCert"] = str(workspace.write("tls.crt", remote.credentials["tls.crt"]))
    access.settings["http.sslKey"] = str(workspace.write("tls.key", remote.credentials["tls.key"]))


def _ca_bundle(remote: Remote, workspace: Workspace) -> str | None:
    usual = next((file for name in _CA_VARIABLES if os.access(file := os.environ.get(name, ""), os.R_OK)), None)
    if "ca.crt" not in remote.credentials:
        return None if remote.uses_own_setup else usual
    trusted = b""
    if file_in_effect := usual or ssl.get_default_verify_paths().cafile:
        with contextlib.suppress(OSError):
            trusted = Path(file_in_effect).read_bytes()
    return str(workspace.write("ca.crt", remote.credentials["ca.crt"].encode(errors="replace") + b"\n" + trusted))


def _one_line(name: str, value: str) -> str:
    value = value.rstrip("\r\n")
    if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", value):
        raise GitError(f"The {name} holds a line break or another control character. Pass it as one line.")
    return value
