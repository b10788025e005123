"""Picks the cluster and user that the Kubernetes provider would pick from the same settings."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flux_components import bounded_files, bounded_yaml
from flux_components.data_shapes import Maybe, misfit
from flux_components.errors import UnreachableError

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_HOST = re.compile(r"[-.\w:%]+")
_SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}

# As in kubectl, a number will do for text.
_TEXT = Maybe((str, int, float))
_NAMES = {"current-context": _TEXT} | {
    section: Maybe([Maybe({"name": _TEXT, field: Maybe(dict)})]) for section, field in _SECTIONS.items()
}
_CONTEXT = {"cluster": _TEXT, "user": _TEXT}
_CLUSTER = {"server": str, "insecure-skip-tls-verify": Maybe(bool)} | dict.fromkeys(
    ("certificate-authority", "certificate-authority-data", "proxy-url", "tls-server-name"), Maybe(str)
)
_USER = {
    "exec": Maybe({"command": str, "args": Maybe([_TEXT]), "env": Maybe([{"name": str, "value": _TEXT}])}),
    "auth-provider": Maybe({"name": str, "config": Maybe({str: _TEXT})}),
    "as-groups": Maybe([_TEXT]),
    "as-user-extra": Maybe({str: [_TEXT]}),
    **dict.fromkeys(("token", "username", "password", "as", "as-uid"), _TEXT),
    **dict.fromkeys(("client-certificate", "client-certificate-data", "client-key", "client-key-data"), Maybe(str)),
    "tokenFile": Maybe(str),
}


@dataclass(frozen=True, repr=False)
class Selection:
    """One `cluster` and one `user` entry of a kubeconfig, with absolute paths."""

    cluster: dict[str, Any]
    user: dict[str, Any]
    user_name: str = ""
    user_file: Path | None = None
    """None for a kubeconfig that is given as text."""
    default_files: tuple[Path, ...] = ()
    """Those that KUBECONFIG names."""


@dataclass(frozen=True, repr=False)
class _Entry:
    label: str
    fields: dict[str, Any]
    folder: Path
    file: Path | None

    def checked(self, shape: Mapping[str, Any]) -> dict[str, Any]:
        """Only the entries that are used are checked."""
        if wrong := misfit(self.fields, shape):
            raise UnreachableError(f"The kubeconfig's {self.label} cannot be used: {wrong}. Correct it.")
        paths = {
            key: str(self.folder / self.fields[key]) for key in _FILE_FIELDS if key in shape and key in self.fields
        }
        if "exec" in shape and os.sep in (command := self.fields.get("exec", {}).get("command", "")):
            return self.fields | paths | {"exec": self.fields["exec"] | {"command": str(self.folder / command)}}
        return self.fields | paths


def select(settings: Mapping[str, Any], files: str = "") -> Selection:
    """The settings are the provider's: `kubeconfig` (text or a path), `context` and `cluster`. `files` stands in for
    KUBECONFIG.

    Files are merged here because the Python client lets the last `current-context` win, where the provider and
    kubectl let the first.
    """
    entries: dict[str, dict[str, _Entry]] = {section: {} for section in _SECTIONS}
    current = ""
    for document, folder, file in _documents(settings.get("kubeconfig") or "", files):
        current = current or str(document.get("current-context") or "")
        for section, field in _SECTIONS.items():
            for entry in document.get(section) or ():
                if entry and entry.get(field) is not None:
                    name = str(entry.get("name"))
                    given = {key: value for key, value in entry[field].items() if value not in (None, "")}
                    entries[section].setdefault(name, _Entry(f'{field} "{name}"', given, folder, file))
    if not entries["clusters"] and not settings.get("kubeconfig") and not files and (own := _own_cluster()):
        return own
    name = settings.get("context") or current
    offered = ", ".join(entries["contexts"]) or "none"
    if name and name not in entries["contexts"]:
        raise UnreachableError(f'The kubeconfig has no context "{name}". It has: {offered}.')
    context = entries["contexts"][name].checked(_CONTEXT) if name else {}
    cluster = entries["clusters"].get(settings.get("cluster") or str(context.get("cluster")))
    if entries["contexts"] and not name and not settings.get("cluster"):
        raise UnreachableError(f"The kubeconfig has no current-context. Set it, or a context, to one of: {offered}.")
    if name and (not cluster or "server" not in cluster.fields):
        raise UnreachableError(f'The kubeconfig has no server for the cluster of the context "{name}". Add it.')
    if not cluster or "server" not in cluster.fields:
        raise UnreachableError(
            "No kubeconfig names a cluster. Pass a Kubernetes provider, set kubernetes:kubeconfig and "
            "kubernetes:context, or set KUBECONFIG."
        )
    user = entries["users"].get(user_name := str(context.get("user")))
    selection = Selection(
        cluster.checked(_CLUSTER),
        user.checked(_USER) if user else {},
        user_name,
        user.file if user else None,
        tuple(map(Path, _paths(files))),
    )
    for key in ("server", "proxy-url"):
        if key in selection.cluster and not _has_host(selection.cluster[key]):
            # Not quoted, since it may hold a password.
            raise UnreachableError(f"The kubeconfig's {cluster.label} has no valid host and port in {key}. Correct it.")
    return selection


def context_names(files: str) -> list[str]:
    listed = (entry for document, _, _ in _documents("", files) for entry in document.get("contexts") or ())
    return [*dict.fromkeys(str(entry.get("name")) for entry in listed if entry and entry.get("context") is not None)]


def _has_host(url: str) -> bool:
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        return bool(_HOST.fullmatch(parts.hostname or "")) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def _paths(files: str) -> list[str]:
    listed = files or os.environ.get("KUBECONFIG") or "~/.kube/config"
    # Unlike pathlib, it leaves an unknown "~name" as it is.
    return [os.path.expanduser(path) for path in listed.split(os.pathsep) if path]  # noqa: PTH111


def _documents(given: str, files: str) -> list[tuple[dict[str, Any], Path, Path | None]]:
    """Each with the folder that its paths start from, and its file."""
    if given:
        # The provider resolves paths in a kubeconfig that it is given against the working folder.
        content = _read(given)
        file = None if content is None else Path(given).expanduser().absolute()
        return [(_parse(given if content is None else content, "The kubeconfig setting"), Path.cwd(), file)]
    return [
        (_parse(content, path), Path(path).absolute().parent, Path(path).absolute())
        for path in _paths(files)
        if (content := _read(path)) is not None
    ]


def _read(path: str) -> bytes | None:
    try:
        return bounded_files.read(Path(path).expanduser())
    except bounded_files.FileTooLargeError as error:
        raise UnreachableError(f"The kubeconfig {path} cannot be read ({error.strerror}). Check the path.") from None
    except PermissionError:
        raise UnreachableError(f"The kubeconfig {path} may not be read. Check its permissions.") from None
    except (OSError, ValueError, RuntimeError):
        return None


def _parse(content: str | bytes, origin: str) -> dict[str, Any]:
    try:
        # kubectl, too, reads only the first.
        document: object = next(iter(bounded_yaml.load(content)), {})
    except bounded_yaml.YamlError as error:
        raise UnreachableError(f"{origin} {error}") from None
    if not isinstance(document, dict):
        raise UnreachableError(f"{origin} is neither a kubeconfig nor the path of one.")
    if wrong := misfit(document, _NAMES):
        raise UnreachableError(f"{origin} is not a valid kubeconfig: {wrong}. Correct it.")
    return document


def _own_cluster() -> Selection | None:
    """Inside a pod, and with no kubeconfig, the provider uses the pod's ServiceAccount."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port or not (_SERVICE_ACCOUNT / "token").is_file():
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Selection(
        {"server": server, "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt")},
        {"tokenFile": str(_SERVICE_ACCOUNT / "token")},
    )
