"""Reads files from the tip of a branch."""

import contextlib
from collections.abc import Iterable, Iterator

from flux_components.clients.git import names
from flux_components.clients.git.clone import Change, Clone, Tips, open_clone
from flux_components.clients.git.errors import GitError
from flux_components.clients.git.remote import Remote
from flux_components.clients.git.trees import Tree

SIZE_LIMIT = 64 * 2**20


class Snapshot:
    """A branch as it was when fetched. A missing one reads as the default branch, from which it would be started.

    Attributes:
        commit: The branch's tip, or None if the branch does not exist.
        base: The commit that is read: the tip, or that of the default branch. None in an empty repository.
    """

    def __init__(self, clone: Clone, tips: Tips, branch: str) -> None:
        tip = tips.branches.get(branch)
        base = tip or tips.default
        self.commit = tip.commit if tip else None
        self.base = base.commit if base else None
        self.tree = Tree(clone, base.tree if base else None)
        self._clone = clone

    def has(self, path: str) -> bool:
        """Whether a file or folder is there. The empty path is the top folder."""
        return self.tree.has(names.split_path(path))

    def find_in_folders(self, path: str, name: str) -> list[str]:
        """The paths of the files of that name in the folders directly under `path`."""
        parent = names.split_path(path)
        wanted = [(*parent, folder, *names.split_path(name)) for folder in self.tree.folders_in(parent)]
        return [names.join_path(found) for found in self.tree.regular_files(wanted)]

    def last_change(self, path: str) -> Change | None:
        """It costs another connection."""
        return self._clone.last_change(self.base, path) if self.base else None

    def expect(self, contents: Iterable[bytes]) -> None:
        """Reading files that turn out to have these contents then costs no connection."""
        self._clone.expect(contents)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Every regular file at or under these paths, by its full path."""
        files = self.tree.files_under({names.split_path(path) for path in paths})
        contents = self._clone.read({entry.object_id for entry in files.values()})
        if sum(len(contents[entry.object_id]) for entry in files.values()) > SIZE_LIMIT:
            raise GitError(
                f"What is to be read from {self._clone.url} is larger than {SIZE_LIMIT} bytes. "
                "Move large files out of that folder."
            )
        return {names.join_path(path): contents[entry.object_id] for path, entry in sorted(files.items())}


@contextlib.contextmanager
def snapshot(remote: Remote, branch: str) -> Iterator[Snapshot]:
    names.check_branch(branch)
    with open_clone(remote) as clone:
        yield Snapshot(clone, clone.fetch_tips([branch]), branch)
