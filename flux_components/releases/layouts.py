"""Finds one Flux version's manifests in a folder, an archive or an exported file."""

import contextlib
import re

import yaml

from flux_components.archives import read_archive
from flux_components.errors import DistributionError
from flux_components.releases.checksums import CHECKSUM_FILE, checksum_file_name, required_checksum, verify_checksum
from flux_components.releases.folders import Folder, MemoryFolder
from flux_components.render.release import COMPONENTS_FILE

RELEASE_ARCHIVE = "manifests.tar.gz"
YAML_SUFFIXES = (".yaml", ".yml")
VERSION_NAME = re.compile(r"v?(?P<version>\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)[\w.]*)?)")

_SHARED_FILES = ("policies.yaml", "rbac.yaml")
# Searched in the text after a line break. With "^" instead, each of a release's characters would be tried.
_DEPLOYMENT = re.compile(r"""\nkind: +["']?Deployment\b""")


def manifests_in_folder(folder: Folder, version: str) -> dict[str, str]:
    return _search(folder, version, open_archives=True)


def manifests_in_archive(content: bytes, version: str, label: str) -> dict[str, str]:
    return _search(MemoryFolder(label, read_archive(content, label)), version, open_archives=True)


def manifests_in_export(content: bytes, label: str) -> dict[str, str]:
    text = decode_text(content, label)
    if not _DEPLOYMENT.search(f"\n{text}"):
        raise DistributionError(f"{label} holds no Flux controller. Write it with `flux install --export`.")
    return {COMPONENTS_FILE: text}


def decode_text(content: bytes, label: str) -> str:
    """As PyYAML decodes a file, which may have passed through Windows: PowerShell's `>` writes UTF-16 with CRLF."""
    try:
        text: str = yaml.reader.Reader(content).prefix(len(content))
    except yaml.YAMLError:
        raise DistributionError(
            f"{label} is not UTF-8 or UTF-16 text, the latter with a byte order mark. Copy it again from its source."
        ) from None
    return text.strip("\ufeff\0").replace("\r\n", "\n")


def _search(root: Folder, version: str, *, open_archives: bool) -> dict[str, str]:
    subfolders = root.folders()
    tops = [root, root.enter(subfolders[0])] if len(subfolders) == 1 else [root]
    for top in tops:
        # Flat files do not say their version, so they are no answer where other versions have folders beside them.
        releases = _release_folders(top)
        if releases and version not in releases:
            raise _missing_version(top, version, list(releases))
        folder = releases.get(version, top)
        if manifests := _read_release(folder, version, open_archives=open_archives):
            return manifests
        if releases:
            raise _no_manifests([folder], version)
    raise _no_manifests(tops, version)


def _release_folders(top: Folder) -> dict[str, Folder]:
    parents = [top.enter("flux"), top] if "flux" in top.folders() else [top]
    return {
        match["version"]: parent.enter(name)
        for parent in parents
        for name in parent.folders()
        if (match := VERSION_NAME.fullmatch(name))
    }


def _read_release(folder: Folder, version: str, *, open_archives: bool) -> dict[str, str] | None:
    names = folder.files()
    if set(_SHARED_FILES) <= set(names) and (components := _component_files(folder)):
        return {
            name: decode_text(folder.read(name), f"{folder.label}/{name}")
            for name in sorted([*components, *_SHARED_FILES])
        }
    if open_archives and RELEASE_ARCHIVE in names:
        return manifests_in_release_archive(folder, version)
    if COMPONENTS_FILE in names:
        return manifests_in_export(folder.read(COMPONENTS_FILE), f"{folder.label}/{COMPONENTS_FILE}")
    return None


def _component_files(folder: Folder) -> list[str]:
    """The files that hold a Deployment of their own name, which is how a component of any release looks."""
    found = []
    for name in folder.files():
        if name.endswith(".yaml") and name not in _SHARED_FILES:
            own_name = rf"""\n +name: +["']?{re.escape(name.removesuffix(".yaml"))}["']? *$"""
            content = folder.read(name)
            # Any other file may lie beside the release.
            with contextlib.suppress(DistributionError):
                text = decode_text(content, name)
                if _DEPLOYMENT.search(f"\n{text}") and re.search(own_name, f"\n{text}", re.MULTILINE):
                    found.append(name)
    return found


def manifests_in_release_archive(folder: Folder, version: str) -> dict[str, str]:
    """Read the folder's manifests.tar.gz, verified when a checksum file lies beside it."""
    label = f"{folder.label}/{RELEASE_ARCHIVE}"
    content = folder.read(RELEASE_ARCHIVE)
    _verify_release_archive(folder, content, version)
    # An archive can contain itself, so the search ends at this one.
    return _search(MemoryFolder(label, read_archive(content, label)), version, open_archives=False)


def _verify_release_archive(folder: Folder, content: bytes, version: str) -> None:
    versions = [match["version"] for file in folder.files() if (match := CHECKSUM_FILE.fullmatch(file))]
    if not versions:
        return
    if version not in versions:
        raise _missing_version(folder, version, versions)
    checksum_label = f"{folder.label}/{checksum_file_name(version)}"
    checksums = decode_text(folder.read(checksum_file_name(version)), checksum_label)
    expected = required_checksum(checksums, RELEASE_ARCHIVE, checksum_label)
    verify_checksum(content, expected, f"{folder.label}/{RELEASE_ARCHIVE}")


def _missing_version(folder: Folder, version: str, present: list[str]) -> DistributionError:
    ordered = sorted(present, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    return DistributionError(
        f"{folder.label} does not have Flux {version}. It has {', '.join(ordered)}. "
        f"Set version to one of those, or add the files of {version}."
    )


def _no_manifests(searched: list[Folder], version: str) -> DistributionError:
    for folder in searched:
        missing = [name for name in _SHARED_FILES if name not in folder.files()]
        if missing and _component_files(folder):
            return DistributionError(
                f"{folder.label} has controllers but no {' or '.join(missing)}. "
                f"Unpack the whole of the release's {RELEASE_ARCHIVE} there."
            )
    return DistributionError(
        f"{searched[0].label} holds no Flux manifests. It needs a release's {RELEASE_ARCHIVE}, the files in it, or "
        f"{COMPONENTS_FILE} from `flux install --export`: at the top, in v{version}/ or in flux/v{version}/."
    )
