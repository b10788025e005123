"""Flux's folder in a repository: what it holds, and what we would change in it."""

import hashlib
import json
import posixpath
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol

import yaml

from flux_components import bounded_yaml
from flux_components.bootstrap import kept_text, root_files
from flux_components.bootstrap.root_files import COMPONENTS_FILE, SYNC_FILE, documents
from flux_components.clients.git import GitError

OUR_FILES = (COMPONENTS_FILE, SYNC_FILE)
KUSTOMIZATION_FILE = "kustomization.yaml"
KUSTOMIZATION_NAMES = (KUSTOMIZATION_FILE, "kustomization.yml", "Kustomization")


class Branch(Protocol):
    def read(self, paths: Iterable[str]) -> dict[str, bytes]: ...

    def find_in_folders(self, path: str, name: str) -> list[str]: ...


def fingerprint(content: bytes) -> str:
    """The same for files that hold the same objects, in any order."""
    return _digest(sorted(documents(content) or (), key=_digest))


def _has_fingerprint(content: bytes, stored: str) -> bool:
    """A state may also hold the digest of the objects in their order."""
    return stored in (fingerprint(content), _digest(documents(content)))


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


class PublishedFolder:
    def __init__(self, branch: Branch, folder: str) -> None:
        self._branch, self._folder = branch, folder
        # Naming our files makes a symbolic link in the place of one an error.
        self.present = branch.read([folder, *map(self.path_of, (*OUR_FILES, *KUSTOMIZATION_NAMES))])
        found = {name: self.present.get(self.path_of(name), b"") for name in OUR_FILES}
        # Flux's guides have users commit these with only a comment, so that their overlay builds.
        self.root = {name: content for name, content in found.items() if not root_files.is_blank(content)}

    def edits(self, ours: Mapping[str, bytes], writer: str | None = None, state: str | None = None) -> dict[str, bytes]:
        """The files to write. One that only reads differently, through line ends or wrapping, is left alone.

        A change to the root names the stack and the state of its `writer`.
        """
        wanted = {self.path_of(name): content for name, content in ours.items()} | self.missing_kustomization()
        edits = {
            path: self._rewritten(path, content)
            for path, content in wanted.items()
            if path not in self.present or not root_files.are_same_objects(self.present[path], content)
        }
        sync_path = self.path_of(SYNC_FILE)
        is_named = (root_files.writer_of(self.root), root_files.state_of(self.root)) == (writer, state)
        if writer and (sync_path in edits or (self.changes_root(edits) and not is_named)):
            edits[sync_path] = root_files.with_writer(self._rewritten(sync_path, ours[SYNC_FILE]), writer, state)
        return edits

    def seeds(self, ours: Mapping[str, bytes], writer: str, state: str | None) -> dict[str, bytes]:
        """The files to write where those that are there must stay."""
        signed = {
            name: root_files.with_writer(text, writer, state) if name == SYNC_FILE else text
            for name, text in ours.items()
        }
        missing = {self.path_of(name): content for name, content in signed.items() if name not in self.root}
        return missing | (self.missing_kustomization() if missing else {})

    def neighbours(self) -> dict[str, root_files.Files]:
        """The roots that were bootstrapped from the same path into other namespaces, by folder."""
        paths = self._branch.find_in_folders(posixpath.dirname(self._folder), SYNC_FILE)
        others = [path for path in paths if path != self.path_of(SYNC_FILE)]
        found = self._branch.read(others) if others else {}
        return {posixpath.dirname(path): {SYNC_FILE: content} for path, content in found.items()}

    def changes_root(self, edits: Collection[str]) -> bool:
        return any(self.path_of(name) in edits for name in OUR_FILES)

    def removals(self, fingerprints: Mapping[str, str]) -> dict[str, None]:
        """Our files, if they still hold what we published, and the kustomization.yaml if it only lists them."""
        if not all(_has_fingerprint(content, fingerprints[name]) for name, content in self.root.items()):
            return {}
        names = [*self.root, KUSTOMIZATION_FILE] if self._only_lists_ours(self.present) else [*self.root]
        return dict.fromkeys(map(self.path_of, names))

    def path_of(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def _rewritten(self, path: str, content: bytes) -> bytes:
        return kept_text.rewritten(self.present[path], content) if path in self.present else content

    def _users_files(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """One that is beyond the limits must neither reach kustomize nor be left off a listing, and so pruned."""
        theirs = {path: content for path, content in files.items() if path not in map(self.path_of, OUR_FILES)}
        for path, content in theirs.items():
            if path.endswith((".yaml", ".yml", "/Kustomization")):
                refuse_beyond_limits(path, content)
        return theirs

    def _only_lists_ours(self, files: Mapping[str, bytes]) -> bool:
        return documents(files.get(self.path_of(KUSTOMIZATION_FILE), b"")) == documents(listing_of(OUR_FILES))

    def missing_kustomization(self) -> dict[str, bytes]:
        """Flux applied the manifests in a folder that had none, so ours lists them too."""
        if any(self.path_of(name) in self.present for name in KUSTOMIZATION_NAMES):
            return {}
        names = [path.removeprefix(f"{self._folder}/") for path in self._users_files(self.present)]
        nested = {posixpath.dirname(name) for name in names if posixpath.basename(name) in KUSTOMIZATION_NAMES}
        manifests = {
            name
            for name in names
            if name.endswith((".yaml", ".yml")) and _holds_objects(self.present[self.path_of(name)])
        }
        listed = [name for name in manifests | nested if not any(name.startswith(f"{folder}/") for folder in nested)]
        return {self.path_of(KUSTOMIZATION_FILE): listing_of(sorted({*OUR_FILES, *listed}))}


def listing_of(resources: Iterable[str]) -> bytes:
    """A kustomization.yaml that only lists these."""
    content = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": list(resources)}
    return yaml.safe_dump(content).encode()


def refuse_beyond_limits(path: str, content: bytes) -> None:
    try:
        bounded_yaml.compose(content)
    except bounded_yaml.YamlLimitError as error:
        raise GitError(
            f"path: {path} in the repository {error.located}. Correct it, or keep it apart from Flux's folder."
        ) from None
    except bounded_yaml.YamlError:
        # Kustomize reports it, if the file is used at all.
        return


def _holds_objects(content: bytes) -> bool:
    """Judged by the keys alone, since Flux also reads tags that we do not."""
    try:
        found = [node for node in bounded_yaml.compose(content) if node.value and not node.tag.endswith(":null")]
    except bounded_yaml.YamlError:
        return False
    return bool(found) and all(map(_is_object, found))


def _is_object(node: yaml.Node) -> bool:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    keys = [key.value for key, _ in pairs]
    return "kind" in keys and ("metadata" in keys or "items" in keys)
