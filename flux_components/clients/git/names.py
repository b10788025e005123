"""Refuses URLs, branches and paths that Git, SSH or a checkout would take for something else."""

import re
from urllib.parse import unquote, urlsplit

from flux_components.clients.git.errors import GitError

PathParts = tuple[bytes, ...]

# An SSH user may be a mail address. Both `ssh` and Flux take the host from after the last "@", and curl does not.
_URL = re.compile(r"(ssh://(\w[^/:?#]*@)?|https?://(\w[^@/:?#]*@)?)(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d+)?/[^?#]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_NOT_IN_BRANCH = re.compile(r"[ ~^:?*\[\\]|\.\.|@\{|//|^[-+/]|(^|/)\.|\.lock(/|$)|[/.]$|^(@|HEAD|)$|^refs/")
# NTFS and HFS+ each have more spellings of `.git`.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE)
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def check_url(url: str) -> None:
    if not _is_plain_url(url):
        # Not quoted, since it may hold a password.
        raise GitError(
            "The repository's URL cannot be used. It must start with ssh://, https:// or http://, name a host and a "
            'path, and hold no password, option or "..", as in "ssh://git@github.com/acme/fleet.git".'
        )


def _is_plain_url(url: str) -> bool:
    # Git decodes an SSH URL before it splits it.
    decoded = unquote(url)
    if not _URL.fullmatch(url) or re.search(r"[\s\\]", url) or _CONTROL.search(url + decoded):
        return False
    try:
        parts = urlsplit(url)
        path = unquote(parts.path)
        return parts.port != 0 and not path.startswith("/-") and ".." not in path.split("/")
    except ValueError:
        return False


def check_branch(branch: str) -> None:
    if _NOT_IN_BRANCH.search(branch) or _CONTROL.search(branch):
        raise GitError(f'{branch!r} cannot be used as a branch. Pass a plain name, such as "main" or "flux/staging".')


def is_full_ref(name: str) -> bool:
    """Whether it can name one ref, as `HEAD` and `refs/tags/v1` do."""
    is_plain = not _NOT_IN_BRANCH.search(f"any/{name}") and not _CONTROL.search(name)
    return name == "HEAD" or (name.startswith("refs/") and is_plain)


def split_path(path: str) -> PathParts:
    """The names on the way to a path. The root has none."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    if path.startswith(("/", "-")) or "\\" in path or _CONTROL.search(path) or any(map(is_reserved, names)):
        raise GitError(
            f"{path!r} cannot be used as a path in the repository. "
            'Pass one that is relative to its root, does not start with "-", and holds no ".." or ".git".'
        )
    return tuple(name.encode() for name in names)


def join_path(parts: PathParts) -> str:
    return b"/".join(parts).decode(errors="surrogateescape")


def is_reserved(name: str) -> bool:
    """Whether a file of this name would land outside its folder, or among Git's own files."""
    return name in ("", ".", "..") or "/" in name or bool(_GIT_FOLDER.fullmatch(_IGNORED_BY_HFS.sub("", name)))
