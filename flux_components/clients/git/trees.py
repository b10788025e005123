"""Walks and rebuilds Git's trees, along the given paths only, and never through a link."""

import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from flux_components.clients.git import names
from flux_components.clients.git.clone import Clone, object_id
from flux_components.clients.git.errors import GitError, GitUnavailableError, LinkError
from flux_components.clients.git.names import PathParts

ENTRY_LIMIT = 10_000
DEPTH_LIMIT = 100

_ENTRY = re.compile(rb"([0-7]{5,7}) ([^\0]+)\0(.{20})", re.DOTALL)
_FILE_MODE, _FOLDER_MODE = b"100644", b"40000"


class Entry(NamedTuple):
    mode: bytes
    object_id: str

    @property
    def is_folder(self) -> bool:
        return int(self.mode, 8) & 0o170000 == stat.S_IFDIR

    @property
    def is_file(self) -> bool:
        return int(self.mode, 8) & 0o170000 == stat.S_IFREG

    @property
    def is_submodule(self) -> bool:
        return self.mode == b"160000"


class Tree:
    """The files of one commit. `root` is None where there is no commit."""

    def __init__(self, clone: Clone, root: str | None) -> None:
        self._clone = clone
        self._root = Entry(_FOLDER_MODE, root) if root else None
        self._listings: dict[str, dict[bytes, Entry]] = {}

    def has(self, path: PathParts) -> bool:
        return path in self._find([path])

    def folders_in(self, path: PathParts) -> list[bytes]:
        folder = self._find([path]).get(path)
        if not folder or not folder.is_folder:
            return []
        self._load([folder])
        return sorted(name for name, entry in self._listings[folder.object_id].items() if entry.is_folder)

    def regular_files(self, paths: Collection[PathParts]) -> list[PathParts]:
        """Those of the paths at which one lies."""
        found = self._find(paths)
        return [path for path in paths if path in found and found[path].is_file]

    def files_under(self, paths: Collection[PathParts]) -> dict[PathParts, Entry]:
        found = self._find(paths)
        level = {path: found[path] for path in paths if path in found}
        files: dict[PathParts, Entry] = {}
        seen = set(level)
        while level:
            files |= {path: entry for path, entry in level.items() if entry.is_file}
            folders = {path: entry for path, entry in level.items() if entry.is_folder}
            self._load(folders.values())
            level = {}
            for folder, entry in folders.items():
                for name, child in self._listings[entry.object_id].items():
                    level[(*folder, name)] = child
                    seen.add((*folder, name))
                    _check_listed(folder, name, len(seen))
        return files

    def differences(self, wanted: Mapping[PathParts, bytes | None]) -> dict[PathParts, bytes | None]:
        """The part of `wanted` that is not so already. Needs no file's old content."""
        found = self._find(wanted)
        changes = {}
        for path, content in wanted.items():
            entry = found.get(path)
            if not path or (entry and entry.is_folder):
                raise GitError(
                    f"{names.join_path(path)!r} is a folder in the repository. Move it, or use another path."
                )
            if (entry and entry.object_id) != (None if content is None else object_id("blob", content)):
                changes[path] = content
            for way in (path[:length] for length in range(1, len(path)) if content is not None):
                if wanted.get(way) is not None or (way in found and found[way].is_file):
                    raise GitError(
                        f"{names.join_path(way)!r} is a file, so it cannot hold {names.join_path(path)!r}. "
                        "Move it, or use another path."
                    )
        return changes

    def with_changes(self, changes: Mapping[PathParts, bytes | None]) -> str:
        """Store the tree that results from these differences, and return its ID."""
        rebuilt = self._rebuild(self._root, changes)
        return rebuilt.object_id if rebuilt else self._clone.store("tree", b"")

    def _rebuild(self, folder: Entry | None, changes: Mapping[PathParts, bytes | None]) -> Entry | None:
        entries: dict[bytes, Entry | None] = dict(self._listings[folder.object_id]) if folder else {}
        deeper: defaultdict[bytes, dict[PathParts, bytes | None]] = defaultdict(dict)
        for (name, *rest), content in changes.items():
            if rest:
                deeper[name][tuple(rest)] = content
            elif content is None:
                entries[name] = None
            else:
                old = entries.get(name)
                entries[name] = Entry(old.mode if old else _FILE_MODE, self._clone.store("blob", content))
        for name, inside in deeper.items():
            entries[name] = self._rebuild(entries.get(name), inside)
        kept = [(name, entry) for name, entry in entries.items() if entry]
        kept.sort(key=lambda pair: pair[0] + b"/" if pair[1].is_folder else pair[0])
        listing = b"".join(b"%s %s\0%s" % (entry.mode, name, bytes.fromhex(entry.object_id)) for name, entry in kept)
        return Entry(_FOLDER_MODE, self._clone.store("tree", listing)) if kept else None

    def _find(self, paths: Collection[PathParts]) -> dict[PathParts, Entry]:
        """What exists at these paths and on the way to them."""
        found: dict[PathParts, Entry] = {(): self._root} if self._root else {}
        for depth in range(max(map(len, paths), default=0)):
            steps = {path[: depth + 1] for path in paths if len(path) > depth}
            folders = {step: folder for step in steps if (folder := found.get(step[:-1])) and folder.is_folder}
            self._load(folders.values())
            for step, folder in folders.items():
                if entry := self._listings[folder.object_id].get(step[-1]):
                    _refuse_link(step, entry)
                    found[step] = entry
        return found

    def _load(self, folders: Iterable[Entry]) -> None:
        for name, content in self._clone.read({folder.object_id for folder in folders} - self._listings.keys()).items():
            rows = _ENTRY.findall(content)
            listing = {child: Entry(mode, raw_id.hex()) for mode, child, raw_id in rows}
            # Rebuilding a damaged folder would drop what could not be told apart.
            if len(listing) != len(rows) or _ENTRY.sub(b"", content):
                raise GitUnavailableError(f"{self._clone.url} has a damaged folder. Check it with `git fsck`.")
            self._listings[name] = listing


def _refuse_link(path: PathParts, entry: Entry) -> None:
    if not (entry.is_file or entry.is_folder):
        kind = "symbolic link" if entry.mode == b"120000" else "submodule"
        raise LinkError(
            f"{names.join_path(path)!r} is a {kind} in the repository, and is never followed. "
            "Replace it with a real file or folder, or use another path."
        )


def _check_listed(folder: PathParts, name: bytes, count: int) -> None:
    if count > ENTRY_LIMIT or len(folder) >= DEPTH_LIMIT:
        raise GitError(
            f"What is to be read, such as {names.join_path(folder)!r}, holds more than {ENTRY_LIMIT} files and "
            f"folders or is more than {DEPTH_LIMIT} deep. Move the rest out of it."
        )
    if names.is_reserved(shown := names.join_path((name,))):
        raise GitError(f"{names.join_path(folder)!r} holds an entry named {shown!r}, which is not safe. Remove it.")
