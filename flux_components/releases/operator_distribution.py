"""Fetches Flux Operator's install.yaml from whichever origin the user named."""

import os
from pathlib import Path

from flux_components import archives
from flux_components.errors import DistributionError
from flux_components.releases import layouts
from flux_components.releases.checksums import listed_checksum, operator_checksum_file_name, verify_checksum
from flux_components.releases.distribution import chosen_origin, on_disk, reading
from flux_components.releases.folders import DiskFolder, Folder, MemoryFolder
from flux_components.releases.servers import file_on_server

OPERATOR_ARTIFACT = "oci://ghcr.io/controlplaneio-fluxcd/flux-operator-manifests"

_FILE = "install.yaml"
_ORIGINS = "Name an oci:// copy of its artifact, an https:// mirror of its releases, a folder, an archive or that file."


def fetch_operator(version: str, origin: str | os.PathLike[str] | None) -> str:
    """The text does not have to be of `version`: the caller checks its image. Raises `DistributionError`."""
    scheme, location = chosen_origin(origin, OPERATOR_ARTIFACT)
    if scheme == "oci":
        from flux_components.releases.artifacts import folder_in_artifact

        return folder_in_artifact(location, version, _search)
    if scheme == "http":
        return file_on_server(location, version, _FILE, lambda content, label: _in_file(content, label, version))
    if location == "flux":
        raise DistributionError(f"the flux binary does not hold Flux Operator's {_FILE}. {_ORIGINS}")
    path = on_disk(location)
    with reading(path):
        return _from_disk(path, version)


def _from_disk(path: Path, version: str) -> str:
    if path.is_dir():
        return _search(DiskFolder(path), version)
    if not path.is_file():
        raise DistributionError(f"{path} is neither a file nor a folder. {_ORIGINS}")
    return _in_file(_verified(DiskFolder(path.parent), path.name, version), str(path), version)


def _in_file(content: bytes, label: str, version: str) -> str:
    if content.startswith(archives.GZIP_MAGIC):
        return _search(MemoryFolder(label, archives.read_archive(content, label)), version)
    return layouts.decode_text(content, label)


def _verified(folder: Folder, name: str, version: str) -> bytes:
    """Checked against the release's checksum file, if that lies beside it and lists it."""
    content, checksums = folder.read(name), operator_checksum_file_name(version)
    if checksums in folder.files():
        listing = layouts.decode_text(folder.read(checksums), f"{folder.label}/{checksums}")
        if expected := listed_checksum(listing, name):
            verify_checksum(content, expected, f"{folder.label}/{name}")
    return content


def _search(top: Folder, version: str) -> str:
    """As in the artifact, or as on a mirror of the releases, and also inside one enclosing folder."""
    for parent in [top, *map(top.enter, top.folders() if len(top.folders()) == 1 else ())]:
        home = parent.enter("flux-operator") if "flux-operator" in parent.folders() else parent
        for folder in [*(home.enter(name) for name in (f"v{version}", version) if name in home.folders()), home]:
            if _FILE in folder.files():
                return layouts.decode_text(_verified(folder, _FILE, version), f"{folder.label}/{_FILE}")
    raise DistributionError(
        f"{top.label} does not have Flux Operator's {_FILE}: at the top, in v{version}/ or in flux-operator/. "
        "Add it, or give FluxOperator a distribution of its own."
    )
