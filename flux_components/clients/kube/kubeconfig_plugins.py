"""Runs a kubeconfig's exec plugin, as kubectl and the Kubernetes provider do."""

import base64
import contextlib
import json
import shutil
import sys
from typing import Any

from flux_components.clients import processes
from flux_components.errors import UnreachableError

_PLUGIN_SECONDS = 120
_OUTPUT_LIMIT = 2**20
_QUOTED_CHARACTERS = 2000
_CERTIFICATE_FIELDS = {"clientCertificateData": "client-certificate-data", "clientKeyData": "client-key-data"}


def credentials(plugin: dict[str, Any], cluster: dict[str, Any] | None) -> dict[str, str]:
    """The fields to add to the user's entry. `cluster` is what the plugin is told of it."""
    label = f'The kubeconfig\'s plugin "{plugin["command"]}"'
    if not plugin.get("apiVersion"):
        raise UnreachableError(f"{label} has no apiVersion. Add the one that the plugin's manual gives.")
    is_interactive = plugin.get("interactiveMode") != "Never" and bool(sys.stdin and sys.stdin.isatty())
    spec = {"interactive": is_interactive} | ({"cluster": cluster} if cluster else {})
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {entry["name"]: _text(entry.get("value")) for entry in plugin.get("env") or ()}
    try:
        outcome = processes.run(
            # On Windows, only `which` finds a .cmd file by its bare name.
            [shutil.which(plugin["command"]) or plugin["command"], *map(_text, plugin.get("args") or ())],
            seconds=_PLUGIN_SECONDS,
            output_limit=_OUTPUT_LIMIT,
            stdin=None if is_interactive else b"",
            variables=variables | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
            check_limits=False,
            relay=_show,
        )
    except processes.ProcessError as error:
        raise UnreachableError(
            f"{label} {error}. {plugin.get('installHint') or 'Install it, or add it to PATH.'}"
        ) from None
    said = f": {words}" if (words := outcome.stderr.strip()[-_QUOTED_CHARACTERS:]) else "."
    if outcome.timed_out:
        raise UnreachableError(f"{label} gave no answer in {_PLUGIN_SECONDS} s{said}\nLog in with kubectl first.")
    if outcome.status and not outcome.overflowed:
        raise UnreachableError(f"{label} failed with status {outcome.status}{said}")
    if not (fields := _fields_in(outcome.stdout, plugin["apiVersion"])):
        # Not quoted, since it may hold a credential.
        raise UnreachableError(
            f"{label} printed no ExecCredential of {plugin['apiVersion']} with a token or a certificate. "
            "Check its arguments and its apiVersion."
        )
    return fields


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _show(chunk: bytes) -> None:
    """This is where a plugin asks the user to log in, and it then waits for that."""
    with contextlib.suppress(OSError, ValueError):
        print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _fields_in(printed: bytes, api_version: str) -> dict[str, str]:
    try:
        answer = json.loads(printed)
        status = answer["status"]
        fields = {
            key: base64.b64encode(status[field].encode()).decode()
            for field, key in _CERTIFICATE_FIELDS.items()
            if status.get(field)
        }
        token = {"token": status["token"]} if status.get("token") else {}
        return fields | token if answer["apiVersion"] == api_version else {}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return {}
