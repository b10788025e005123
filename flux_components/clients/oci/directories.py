"""Lists the files of a folder that go into an artifact."""

import functools
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from flux_components import bounded_files
from flux_components.clients import ignore_rules
from flux_components.clients.ignore_rules import IGNORE_FILE, Parts, Rule
from flux_components.clients.oci.errors import ArtifactError
from flux_components.clients.oci.layers import Member, portable_name

ENTRY_LIMIT = 500_000
DEPTH_LIMIT = 100
IGNORE_FILE_LIMIT = 2**20

# Those of `flux push artifact`.
_DEFAULTS = ".gitignore .gitmodules .gitattributes *.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip"
_CHUNK_SIZE = 1024 * 1024


def list_members(directory: Path, ignore: str | None) -> list[Member]:
    """Return the files that are not ignored. A link stands for a copy of its target, which must be in the folder."""
    try:
        if not directory.is_dir():
            raise ArtifactError(f"{directory} is not a folder. Name the folder that holds the manifests.")
        root = Path(os.path.realpath(directory))
        defaults = ignore_rules.parse(_DEFAULTS.replace(" ", "\n") if ignore is None else "")
        members = list(_Walk(root, ignore_rules.parse(ignore or "")).members((root,), (), defaults))
    except OSError as error:
        raise _unreadable(error.filename or directory, error) from None
    if all(member.name.rpartition("/")[2] == IGNORE_FILE for member in members):
        raise ArtifactError(
            f"{directory} holds no file that is not ignored, and Flux would prune all that it applied from it. "
            f"Check the path, `ignore` and {IGNORE_FILE}."
        )
    return members


class _Walk:
    def __init__(self, root: Path, callers_rules: list[Rule]) -> None:
        self._root = root
        # Kept apart from the folder's own rules, so that a `!` in either cannot undo the other.
        self._callers_rules = callers_rules
        self._entries = 0

    def members(self, trail: tuple[Path, ...], parts: Parts, rules: list[Rule]) -> Iterator[Member]:
        """`trail` has the real path of each folder from the root down to this one."""
        folder = trail[-1]
        rules = rules + self._rules_in(folder, parts)
        for path in sorted(folder.iterdir()):
            # Differs from one clone to the next, and its configuration may hold a token.
            if path.name == ".git":
                continue
            self._count(len(parts))
            inner = (*parts, portable_name(os.fsencode(path.name).decode(errors="surrogateescape")))
            is_folder = os.path.isdir(path)  # noqa: PTH112  # Path.is_dir raises for a target that we may not see.
            is_ignored = any(ignore_rules.ignores(each, inner, is_folder) for each in (rules, self._callers_rules))
            if is_ignored and not (is_folder and self._may_keep_something(path, inner, rules)):
                continue
            if not is_folder:
                file, size = self._regular_file(path)
                yield Member("/".join(inner), size, functools.partial(_read, file))
            elif (target := self._inside(path)) in trail:
                raise ArtifactError(f"{path} is a link to a folder that holds it. Remove the link, or ignore it.")
            else:
                yield from self.members((*trail, target), inner, rules)

    def _may_keep_something(self, folder: Path, parts: Parts, rules: list[Rule]) -> bool:
        if folder.is_symlink() or not os.access(folder, os.R_OK | os.X_OK):
            return False
        return not any(ignore_rules.ignores_all_inside(each, parts) for each in (rules, self._callers_rules))

    def _count(self, depth: int) -> None:
        # Links to folders can multiply a small tree.
        self._entries += 1
        if self._entries > ENTRY_LIMIT or depth > DEPTH_LIMIT:
            raise ArtifactError(
                f"{self._root} has more than {ENTRY_LIMIT} entries or {DEPTH_LIMIT} levels. "
                "Ignore what Flux does not need."
            )

    def _rules_in(self, folder: Path, parts: Parts) -> list[Rule]:
        if not os.path.lexists(folder / IGNORE_FILE):
            return []
        file, _ = self._regular_file(folder / IGNORE_FILE)
        content = bounded_files.read(file, IGNORE_FILE_LIMIT)
        if b"\0" in content:
            # As PowerShell's `>` writes it. No rule would match, and what was to stay out would be published.
            raise ArtifactError(f"{file} is UTF-16, or is not text. Save it as UTF-8.")
        # Editors on Windows put a byte order mark before the first rule.
        return ignore_rules.parse(content.decode("utf-8-sig", errors="surrogateescape"), parts)

    def _inside(self, path: Path) -> Path:
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(self._root):
            raise ArtifactError(
                f"{path} is a link that leads outside {self._root}. Put a copy in its place, or ignore it."
            )
        if not target.exists():
            raise ArtifactError(f"{path} is a link that leads nowhere. Remove it, or ignore it.")
        return target

    def _regular_file(self, path: Path) -> tuple[Path, int]:
        status = path.lstat()
        target = self._inside(path) if stat.S_ISLNK(status.st_mode) else path
        status = status if target == path else target.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ArtifactError(f"{path} is not a regular file. Remove it, or ignore it.")
        return target, status.st_size


def _read(file: Path) -> Iterator[bytes]:
    try:
        with file.open("rb") as stream:
            while chunk := stream.read(_CHUNK_SIZE):
                yield chunk
    except OSError as error:
        raise _unreadable(file, error) from None


def _unreadable(path: object, error: OSError) -> ArtifactError:
    return ArtifactError(f"{path} cannot be read ({error.strerror}). Correct that, or ignore it.")
