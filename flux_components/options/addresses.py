"""Parsers for the addresses of Git repositories, registries, buckets and proxies."""

import re
from typing import Any
from urllib.parse import SplitResult, urlsplit

from flux_components.errors import OptionError
from flux_components.options import scalars

_SCP_FORM = re.compile(r"(?P<user>[^/:]+@)?(?P<host>\[[0-9a-fA-F:]+\]|[^@/:]{2,}):(?P<path>[^@:][^@]*)")
_GITLAB_TOKEN_KINDS = "agent|cbt|dt|ffct|ft|imt|oas|pat|ptt|rt|rtr|soat|wt"
_TOKEN_AS_USER = re.compile(rf"gh[pousr]_|github_pat_|gl({_GITLAB_TOKEN_KINDS})-|[A-Za-z0-9]{{40,}}$")
_AZURE_DEVOPS = ("ssh.dev.azure.com", "vs-ssh.visualstudio.com")
_REPOSITORY_PART = re.compile(r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*")


def _split(argument: str, url: str, example: str) -> SplitResult:
    """Errors never quote the URL, which may hold a password."""
    try:
        parts = urlsplit(url)
        if parts.password is not None or _has_token_as_user(parts):
            raise OptionError(
                argument,
                "holds a credential, which everyone who can read the cluster would see. "
                "Take it out of the URL and pass it in its own argument.",
            )
        if parts.hostname and parts.port != 0 and "-" not in (parts.hostname[0], parts.netloc[0]):
            return parts
    except ValueError:
        pass
    raise OptionError(argument, f'has no valid host and port. Write it like "{example}".')


def _has_token_as_user(parts: SplitResult) -> bool:
    user = parts.username or ""
    # Azure DevOps gives the organisation, which may have any name, as the user and as the path's first part.
    is_organisation = parts.path.startswith(f"/{user}/")
    return parts.scheme != "ssh" and not is_organisation and bool(_TOKEN_AS_USER.match(user))


def git_url(argument: str, value: Any) -> str:
    example = "ssh://git@github.com/acme/fleet.git"
    url = scalars.word(argument, value)
    if "://" not in url and (short := _SCP_FORM.fullmatch(url)):
        url = f"ssh://{short['user'] or ''}{short['host']}/{short['path'].lstrip('/')}"
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower().removeprefix("git+")
    if scheme not in ("ssh", "https", "http"):
        raise OptionError(argument, f'must start with ssh://, https:// or http://, as in "{example}".')
    url = f"{scheme}://{rest.rstrip('/')}"
    parts = _split(argument, url, example)
    if not parts.path or parts.query or parts.fragment:
        raise OptionError(argument, f'must end with the path of the repository, as in "{example}".')
    return url


def is_ssh(url: str) -> bool:
    return url.startswith("ssh://")


def ssh_host(url: str) -> str:
    """The host as `known_hosts` spells it."""
    parts = urlsplit(url)
    return str(parts.hostname) if parts.port in (None, 22) else f"[{parts.hostname}]:{parts.port}"


def is_azure_devops(ssh_url: str) -> bool:
    return urlsplit(ssh_url).hostname in _AZURE_DEVOPS


def oci_url(argument: str, value: Any) -> str:
    example = "oci://ghcr.io/acme/fleet"
    scheme, separator, rest = scalars.word(argument, value).rpartition("://")
    if separator and scheme.lower() != "oci":
        raise OptionError(argument, f'must start with oci://, as in "{example}". For plain HTTP add insecure=True.')
    url = f"oci://{rest.rstrip('/')}"
    parts = _split(argument, url, example)
    if ":" in parts.path or "@" in parts.path:
        raise OptionError(argument, "holds a tag or digest. Take it out and pass it as tag= or digest=.")
    repository = url.split("/")[3:]
    if parts.username or not repository or not all(_REPOSITORY_PART.fullmatch(part) for part in repository):
        raise OptionError(argument, f'needs a host and a lower-case repository, as in "{example}".')
    if len("/".join(repository)) < 2:
        raise OptionError(argument, "Flux cannot pull from a repository whose name is one character. Use a longer one.")
    return url


def registry_host(url: str) -> str:
    return url.removeprefix("oci://").split("/")[0]


def image_registry(argument: str, value: Any) -> str:
    registry = re.sub(r"^(https?|oci)://", "", scalars.word(argument, value)).rstrip("/")
    _split(argument, f"oci://{registry}", "ghcr.io/fluxcd")
    return registry


def bucket_endpoint(argument: str, value: Any) -> str:
    endpoint = scalars.word(argument, value).rstrip("/")
    parts = _split(argument, endpoint if "://" in endpoint else f"https://{endpoint}", "s3.amazonaws.com")
    if parts.scheme not in ("http", "https"):
        raise OptionError(argument, 'expected the storage server, as in "s3.amazonaws.com". The bucket is given apart.')
    return endpoint


def web_url(argument: str, value: Any) -> str:
    return _url_with_scheme(argument, value, ("https", "http"), "https://github.example.com/api/v3")


def helm_url(argument: str, value: Any) -> str:
    if scalars.word(argument, value).lower().startswith("oci://"):
        raise OptionError(argument, 'is a registry. Pass OciSource("oci://host/path/chart", tag=...) instead.')
    return _url_with_scheme(argument, value, ("https", "http"), "https://helm.cilium.io").removesuffix("/index.yaml")


def proxy_url(argument: str, value: Any) -> str:
    return _url_with_scheme(argument, value, ("http", "https", "socks5"), "http://proxy.example.com:3128")


def _url_with_scheme(argument: str, value: Any, schemes: tuple[str, ...], example: str) -> str:
    url = scalars.word(argument, value).rstrip("/")
    if _split(argument, url, example).scheme not in schemes:
        raise OptionError(argument, f'must start with {" or ".join(f"{s}://" for s in schemes)}, as in "{example}".')
    return url
