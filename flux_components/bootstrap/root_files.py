"""What a root's files, in Git or in an artifact, say about themselves. The marks are a storage format."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from flux_components import bounded_yaml
from flux_components.bootstrap import kept_text
from flux_components.model.digests import json_digest
from flux_components.model.marks import stack_of
from flux_components.model.objects import VERSION_LABEL, Object
from flux_components.model.publishing import GENERATION

COMPONENTS_FILE = "gotk-components.yaml"
SYNC_FILE = "gotk-sync.yaml"

Files = Mapping[str, bytes]
"""By their names in Flux's folder."""

# Read from the text, so that a file which an edit has broken still says that it is shared.
_GENERATION = re.compile(GENERATION.encode() + rb"""["']?: *["']?([0-9]{1,9})\b""")
_VERSION = re.compile(rb"^# Flux Version: v([0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4})", re.MULTILINE)
_RELEASE = re.compile(VERSION_LABEL.encode() + rb"""["']?: *["']?v([0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4})""")
_WRITER_LINE = "# Written by the stack "
_WRITER = re.compile(rf"^{_WRITER_LINE}([0-9a-f]{{16}})".encode(), re.MULTILINE)
_STATE_WORDS = " from the state "
_STATE = re.compile(rf"^{_WRITER_LINE}[0-9a-f]{{16}}{_STATE_WORDS}([0-9a-f]{{16}})".encode(), re.MULTILINE)


@dataclass(frozen=True, repr=False)
class Root:
    """A root Kustomization, and its GitRepository."""

    kustomization: Object
    source: Object

    @property
    def path(self) -> str:
        """The top folder is the empty path."""
        return posixpath.normpath(f"/{self.kustomization['spec'].get('path') or ''}").lstrip("/")

    @property
    def branch(self) -> str | None:
        """None if it follows a tag or a commit."""
        ref = self.source["spec"].get("ref") or {}
        if any(map(ref.get, ("commit", "semver", "tag"))) and not ref.get("name"):
            return None
        return str(ref.get("name") or ref.get("branch") or "master").removeprefix("refs/heads/")

    @property
    def address(self) -> tuple[str, str | None, str]:
        return repository_of(str(self.source["spec"].get("url"))), self.branch, self.path

    def has(self, field: str) -> bool:
        return bool(self.kustomization["spec"].get(field))

    def __str__(self) -> str:
        url = re.sub(r"//[^/]*@", "//", str(self.source["spec"].get("url")))
        ref = f'the branch "{self.branch}"' if self.branch else "a tag or commit"
        return f'"{self.path or "./"}" on {ref} of {url}'


def repository_of(url: str) -> str:
    """The same over SSH and over HTTPS."""
    parts = urlsplit(url)
    return f"{parts.hostname}/{parts.path.strip('/').removesuffix('.git')}"


def root_among(objects: Iterable[Any], namespace: str) -> Root | None:
    """The objects may come from a file that anyone has edited."""
    found = {
        (item.get("kind"), item["metadata"].get("name")): item
        for item in objects
        if isinstance(item, dict) and all(isinstance(item.get(key), dict) for key in ("metadata", "spec"))
        if item["metadata"].get("namespace") == namespace
    }
    kustomization = found.get(("Kustomization", namespace))
    named = kustomization and kustomization["spec"].get("sourceRef")
    source = found.get(("GitRepository", named.get("name"))) if isinstance(named, dict) else None
    is_sound = source and isinstance(source["spec"].get("ref") or {}, dict)
    return Root(kustomization, source) if kustomization and source and is_sound else None


def root_in(sync_file: bytes, namespace: str) -> Root | None:
    return root_among(documents(sync_file) or (), namespace)


def is_blank(content: bytes) -> bool:
    """Whether a file holds comments at most."""
    return len(content) < 2**16 and documents(content) == []


def documents(content: bytes) -> list[Any] | None:
    """None if it is not YAML, or is beyond the limits."""
    try:
        return [item for item in bounded_yaml.load(content) if item]
    except bounded_yaml.YamlError:
        return None


def are_same_objects(one: bytes, other: bytes) -> bool:
    """Whatever their comments, quotes, line ends and order."""
    if one == other:
        return True
    ours, theirs = documents(one), documents(other)
    if ours is None or theirs is None or len(ours) != len(theirs):
        return False
    return all(item in theirs for item in ours) and all(item in ours for item in theirs)


def are_same_files(one: Files, other: Files) -> bool:
    return one.keys() == other.keys() and all(are_same_objects(one[name], other[name]) for name in one)


def generation_of(files: Files) -> int:
    """0 for a root that is not shared."""
    return max(map(int, _GENERATION.findall(files.get(SYNC_FILE, b""))), default=0)


def version_of(files: Files) -> str | None:
    """By the objects' labels, since an edit may have left the heading as it was."""
    content = files.get(COMPONENTS_FILE, b"")
    return found[1].decode() if (found := _RELEASE.search(content) or _VERSION.search(content)) else None


def writer_of(files: Files) -> str | None:
    return found[1].decode() if (found := _WRITER.search(files.get(SYNC_FILE, b""))) else None


def state_of(files: Files) -> str | None:
    return found[1].decode() if (found := _STATE.search(files.get(SYNC_FILE, b""))) else None


def with_writer(sync_file: bytes, writer: str, state: str | None) -> bytes:
    """A comment reaches no cluster, and makes no difference between the files of two stacks."""
    return sync_file + f"{_WRITER_LINE}{writer}{_STATE_WORDS + state if state else ''}\n".encode()


def digests_of(files: Files) -> dict[str, str]:
    """As the cache names them, and so without the line that names their writer."""
    unsigned = {name: text.partition(_WRITER_LINE.encode())[0] for name, text in files.items()}
    return {name: kept_text.digest_of(text) for name, text in unsigned.items()}


def writers(owners: Iterable[str]) -> tuple[str, ...]:
    """The stacks of these components, under names that give nothing away."""
    return tuple(dict.fromkeys(short_hash("::".join(stack_of(owner))) for owner in owners))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def digest_of_variables(by_sync: Mapping[str, Mapping[str, object]]) -> str:
    """The root's go by the empty name."""
    values = {name: variables for name, variables in by_sync.items() if variables}
    return json_digest(values)
