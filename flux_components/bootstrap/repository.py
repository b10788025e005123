"""A branch as a root Kustomization reads it, with the edits that we are about to commit."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.bootstrap.published_folder import KUSTOMIZATION_NAMES, Branch, refuse_beyond_limits
from flux_components.bootstrap.root_files import documents
from flux_components.clients import ignore_rules
from flux_components.clients.git import GitError, names
from flux_components.clients.git.errors import LinkError
from flux_components.clients.ignore_rules import IGNORE_FILE
from flux_components.model.objects import Object

_LISTS = ("resources", "bases", "components")
_KEYS_THAT_ONLY_LIST = frozenset({"apiVersion", "kind", "metadata", "resources", "bases"})
_MANIFESTS = (".yaml", ".yml", ".json")
_MOST_KUSTOMIZATIONS = 200
_DEEPEST_OVERLAY = 10


@dataclass(frozen=True)
class KustomizationFile:
    path: str
    settings: Object | None
    """None if it cannot be read."""

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def only_lists(self) -> bool:
        return self.settings is not None and self.settings.keys() <= _KEYS_THAT_ONLY_LIST

    @property
    def entries(self) -> list[str]:
        """As paths in the repository."""
        lists = ((self.settings or {}).get(key) for key in _LISTS)
        texts = (text for one in lists if isinstance(one, list) for text in one if isinstance(text, str))
        return [path for text in texts if (path := _inside(self.folder, text))]


@dataclass(frozen=True)
class Way:
    """The kustomization files between a root's path and a manifest, from the top down."""

    files: tuple[KustomizationFile, ...] = ()
    arrives: bool = True
    """If not, the last of them is the one that leaves the manifest out."""


class Repository:
    def __init__(self, branch: Branch, edits: Mapping[str, bytes]) -> None:
        self._branch, self._edits = branch, edits
        self._read: dict[str, bytes | None] = dict(edits)

    def way_to(self, top: str, manifest: str) -> Way:
        """Flux lists a folder that has no kustomization file by itself."""
        on_the_way = [folder for folder in folders_above(manifest) if _holds(top, folder)]
        first = next(self._kustomizations(on_the_way), None)
        return self._way_from(first, manifest, set()) if first else Way()

    def what_ignores(self, path: str, source: Object) -> str | None:
        """What keeps a file out of that source's artifact."""
        starts = source["spec"].get("sparseCheckout") or [""]
        if not any(path.startswith(str(start).removeprefix("./")) for start in starts):
            return "the source's sparse checkout"
        files = self._files(posixpath.join(folder, IGNORE_FILE) for folder in folders_above(path))
        rules = {
            name: ignore_rules.parse(text.decode(errors="surrogateescape"), _parts(name)[:-1])
            for name, text in files.items()
        }
        rules["the source's ignore"] = ignore_rules.parse(str(source["spec"].get("ignore") or ""))
        matching = [(name, rule) for name, own in rules.items() for rule in own if rule.matches(_parts(path), False)]
        return matching[-1][0] if matching and not matching[-1][1].keeps else None

    def files_to_build(self, folder: str) -> dict[str, bytes]:
        """The folder, and all that its kustomization files can reach."""
        files = self._branch.read([folder]) | dict(self._edits)
        asked = {folder}
        for _ in range(_DEEPEST_OVERLAY):
            if not (outside := {path for path in _references(files) if not any(_holds(one, path) for one in asked)}):
                break
            files = self._read_unlinked(sorted(outside)) | files
            asked |= outside
        for path, content in files.items():
            if path not in self._edits and path.endswith((".yaml", ".yml", "/Kustomization")):
                refuse_beyond_limits(path, content)
        return files

    def _way_from(self, here: KustomizationFile, manifest: str, seen: set[str]) -> Way:
        if here.settings is None or manifest in here.entries:
            return Way((here,))
        seen.add(here.folder)
        folders = [entry for entry in here.entries if not entry.endswith(_MANIFESTS) and entry not in seen]
        # Each batch costs a connection, and the way usually leads straight down.
        straight = [folder for folder in folders if _holds(folder, manifest)]
        blamed: tuple[KustomizationFile, ...] = ()
        for batch in (straight, [folder for folder in folders if folder not in straight]):
            for inner in self._kustomizations(batch if len(seen) < _MOST_KUSTOMIZATIONS else []):
                if (way := self._way_from(inner, manifest, seen)).arrives:
                    return Way((here, *way.files))
                blamed = way.files if batch is straight else blamed
        return Way((here, *blamed), arrives=False)

    def _kustomizations(self, folders: list[str]) -> Iterator[KustomizationFile]:
        found = self._files(posixpath.join(folder, name) for folder in folders for name in KUSTOMIZATION_NAMES)
        for path, content in found.items():
            settings: Any = next(iter(loaded), {}) if (loaded := documents(content)) is not None else None
            yield KustomizationFile(path, settings if isinstance(settings, dict) else None)

    def _files(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Those that exist, in their order."""
        paths = list(paths)
        if new := [path for path in paths if path not in self._read]:
            self._read |= dict.fromkeys(new) | self._read_unlinked(new)
        return {path: content for path in paths if (content := self._read.get(path)) is not None}

    def _read_unlinked(self, paths: list[str]) -> dict[str, bytes]:
        """Flux leaves a link out of its artifact, and this clone has no submodule."""
        try:
            return self._branch.read(paths)
        except LinkError:
            each = (self._read_unlinked([path]) for path in paths if len(paths) > 1)
            return {path: content for files in each for path, content in files.items()}


def folders_above(path: str) -> list[str]:
    """From the top folder, which is the empty path, down to the one that holds it."""
    parts = _parts(path)
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def _parts(path: str) -> tuple[str, ...]:
    return tuple(path.split("/"))


def _holds(folder: str, path: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _inside(folder: str, text: str) -> str | None:
    """The path that a kustomization in `folder` means, unless it is an address or lies outside the repository."""
    path = posixpath.normpath(posixpath.join(folder, text))
    try:
        return path if "://" not in text and names.split_path(path) else None
    except GitError:
        return None


def _references(files: Mapping[str, bytes]) -> Iterator[str]:
    """What a kustomization names above its own folder. A generator's file may have its key in front."""
    for path, content in files.items():
        if posixpath.basename(path) in KUSTOMIZATION_NAMES:
            for text in (text.rpartition("=")[2] for text in _texts(documents(content))):
                if "../" in text and (target := _inside(posixpath.dirname(path), text)):
                    yield target


def _texts(value: Any, depth: int = 5) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth and isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item, depth - 1)
