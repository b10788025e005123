"""Fetches one Flux version's manifests from whichever origin the user named."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from flux_components.archives import ARCHIVE_SUFFIXES, GZIP_MAGIC
from flux_components.errors import DistributionError
from flux_components.releases import layouts
from flux_components.releases.flux_binary import manifests_in_binary
from flux_components.releases.folders import DiskFolder
from flux_components.releases.servers import RELEASE_SERVER, manifests_on_server

DISTRIBUTION_VARIABLE = "FLUX_COMPONENTS_DISTRIBUTION"

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_ORIGINS = "Name an https:// mirror, an oci:// artifact, a folder, a .tar.gz archive, an exported .yaml file or flux."


def fetch_manifests(version: str, origin: str | os.PathLike[str] | None) -> dict[str, str]:
    """Return the manifests of Flux `version`, such as "2.9.4", as file name to YAML text.

    They are either a release's flat files (`<component>.yaml`, `rbac.yaml`, `policies.yaml`), or only
    `gotk-components.yaml`, an export whose version label the caller has to check. With no `origin`, it is taken from
    FLUX_COMPONENTS_DISTRIBUTION, or else is Flux's release server. Raises `DistributionError`.
    """
    scheme, location = chosen_origin(origin, RELEASE_SERVER)
    if scheme == "http":
        return manifests_on_server(location, version)
    if scheme == "oci":
        from flux_components.releases.artifacts import folder_in_artifact

        return folder_in_artifact(location, version, layouts.manifests_in_folder)
    path = on_disk(_flux_on_path() if location == "flux" else location)
    with reading(path):
        return _from_folder(path, version) if path.is_dir() else _from_file(path, version)


def chosen_origin(origin: str | os.PathLike[str] | None, default: str) -> tuple[str, str]:
    """Its kind, which is "http", "oci" or "disk", and its URL or path."""
    if isinstance(origin, os.PathLike):
        return "disk", "./flux" if os.fspath(origin) == "flux" else os.fspath(origin)
    origin = (origin or "").strip() or os.environ.get(DISTRIBUTION_VARIABLE, "").strip() or default
    match scheme[1].lower() if (scheme := _SCHEME.match(origin)) else None:
        case "http" | "https":
            return "http", origin
        case "oci":
            return "oci", origin
        case "file":
            return "disk", _file_url_path(origin)
        case None:
            return "disk", origin
        case other:
            raise DistributionError(f"{other}:// is not a supported origin. {_ORIGINS}")


def _file_url_path(url: str) -> str:
    host, _, path = url.partition("://")[2].partition("/")
    if host not in ("", "localhost"):
        raise DistributionError("a file:// URL takes an absolute path and no host. Write it as file:///path.")
    return unquote(path if os.name == "nt" else f"/{path}")


def _flux_on_path() -> str:
    if (binary := shutil.which("flux")) is None:
        raise DistributionError('there is no flux on PATH. Install it, give its path, or write "./flux" for a folder.')
    return binary


def on_disk(location: str) -> Path:
    try:
        # Not resolved: a version manager's shim is a link that acts on the name it is called by.
        path = Path(location).expanduser().absolute()
        path.stat()
    except (OSError, RuntimeError, ValueError) as error:
        # A URL with a mistyped scheme ends up here, with its credentials.
        shown = re.sub(r"^.*@", "...@", location, flags=re.DOTALL).partition("?")[0]
        cause = error.strerror if isinstance(error, OSError) else "not a valid path"
        raise DistributionError(f'"{shown}" cannot be opened ({cause}). {_ORIGINS}') from None
    return path


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DistributionError(
            f"{error.filename or path} cannot be read ({error.strerror}). Check its permissions."
        ) from None


def _from_folder(path: Path, version: str) -> dict[str, str]:
    folder = DiskFolder(path)
    manifests = layouts.manifests_in_folder(folder, version)
    # Flat files do not say their version, so the folder's name is the only sign of a mix-up.
    named = layouts.VERSION_NAME.fullmatch(path.name)
    if named and named["version"] != version and "rbac.yaml" in manifests and not folder.folders():
        raise DistributionError(
            f"{path} is named for Flux {named['version']}, but version is {version}. "
            "Name the folder above it, which may hold several versions, or correct the version."
        )
    return manifests


def _from_file(path: Path, version: str) -> dict[str, str]:
    if not path.is_file():
        raise DistributionError(f"{path} is neither a file nor a folder. {_ORIGINS}")
    folder, name = DiskFolder(path.parent), path.name
    if name == layouts.RELEASE_ARCHIVE:
        return layouts.manifests_in_release_archive(folder, version)
    with path.open("rb") as file:
        is_gzip = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    if is_gzip or name.lower().endswith(ARCHIVE_SUFFIXES):
        return layouts.manifests_in_archive(folder.read(name), version, str(path))
    # Names come before modes, since some file systems mark every file as executable.
    if name.lower().endswith(layouts.YAML_SUFFIXES):
        return layouts.manifests_in_export(folder.read(name), str(path))
    if os.access(path, os.X_OK):
        return manifests_in_binary(path, version)
    raise DistributionError(
        f"{path} is not a .tar.gz archive, a .yaml file or an executable. For a flux binary, run `chmod +x` on it."
    )
