"""Whose commits a commit of ours takes back."""

import contextlib
from collections.abc import Collection

from flux_components.bootstrap.published_folder import PublishedFolder
from flux_components.bootstrap.root_files import Files, digests_of
from flux_components.bootstrap.write_rules import Writer
from flux_components.clients import git


def undone_commits(
    branch: git.Snapshot,
    folder: PublishedFolder,
    edits: Collection[str],
    ours: Files,
    writer: Writer,
    author: str | None,
) -> list[str]:
    """A line for each. Where the program has changed too, its own last commit is told by its `author`."""
    present, wanted, lines = digests_of(folder.root), digests_of(ours), []
    for name, last in writer.last_files.items():
        if folder.path_of(name) not in edits or present.get(name) == last:
            continue
        is_undo = wanted.get(name) == last
        # The line is a courtesy, and a server may refuse to give more history.
        with contextlib.suppress(git.GitError):
            if (change := branch.last_change(folder.path_of(name))) and (is_undo or change.author != author):
                verb = "undoes" if is_undo else "goes over"
                lines.append(f"This {verb} commit {change.commit} by {change.author[:80]!r}: {change.subject[:120]!r}")
    return [*dict.fromkeys(lines)]
