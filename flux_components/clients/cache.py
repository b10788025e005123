"""A store of bytes by their SHA-256, shared by every process of one user."""

import contextlib
import hashlib
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

import platformdirs

from flux_components.errors import DistributionError

CACHE_VARIABLE = "FLUX_COMPONENTS_CACHE"

_NAME = "flux-components"
_DIGEST_LENGTH = 64
_DIGEST = re.compile(rf"[0-9a-f]{{{_DIGEST_LENGTH}}}")


def store(content: bytes) -> str:
    """Keep `content` and return its SHA-256 in hex, which `load` takes in this process or another."""
    digest = hashlib.sha256(content).hexdigest()
    if load(digest) is None:
        _write(f"sha256/{digest}", content)
    return digest


def load(digest: str) -> bytes | None:
    """Return the content with this SHA-256, or None when it is absent or corrupt."""
    if not _DIGEST.fullmatch(digest):
        return None

    def read_if_whole(file: BufferedReader) -> bytes | None:
        # Hashed in pieces first, since a damaged entry can be of any size.
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            return None
        file.seek(0)
        return file.read()

    return next(_copies(f"sha256/{digest}", read_if_whole), None)


def remember(name: str, content: bytes) -> None:
    """Keep `content` for `recall(name)` where that is possible: it only saves fetching it again."""
    with contextlib.suppress(DistributionError):
        _write(_name_entry(name), store(content).encode())


def recall(name: str) -> bytes | None:
    """Return what was remembered under `name`, or None when it is absent or corrupt."""
    for digest in _copies(_name_entry(name), lambda file: file.read(_DIGEST_LENGTH)):
        if (content := load(digest.decode(errors="replace"))) is not None:
            return content
    return None


def _name_entry(name: str) -> str:
    # Hashed, since a name may be a URL with a token in its query.
    return f"names/{hashlib.sha256(name.encode(errors='backslashreplace')).hexdigest()}"


def _copies(entry: str, read: Callable[[BufferedReader], bytes | None]) -> Iterator[bytes]:
    # Every folder is read, because the process that wrote the entry may have had to fall back.
    for find_folder in (_preferred_folder, _temporary_folder):
        with contextlib.suppress(OSError):
            # Opening a pipe would wait for good.
            if (path := find_folder(create=False) / entry).is_file():
                with path.open("rb") as file:
                    content = read(file)
                if content is not None:
                    yield content


def _write(entry: str, content: bytes) -> None:
    failures = []
    for find_folder in (_preferred_folder, _temporary_folder):
        try:
            _replace(find_folder(create=True) / entry, content)
            return
        except OSError as error:
            failures.append(str(error))
    raise DistributionError(
        f"no cache folder can be written ({'; '.join(failures)}). Set {CACHE_VARIABLE} to a writable folder."
    )


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _preferred_folder(*, create: bool) -> Path:
    chosen = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir(_NAME, appauthor=False, opinion=False)
    try:
        folder = Path(chosen).expanduser()
    except RuntimeError:
        raise FileNotFoundError("this user has no home folder") from None
    if create:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _temporary_folder(*, create: bool) -> Path:
    # Windows gives each user a temporary folder of their own, and has no user ids.
    user = None if sys.platform == "win32" else os.geteuid()
    folder = Path(tempfile.gettempdir()) / (_NAME if user is None else f"{_NAME}-{user}")
    if create:
        folder.mkdir(mode=0o700, exist_ok=True)
    # Anyone can make this folder first, and its entries decide what is applied to a cluster.
    status = folder.lstat()
    if user is not None and (not stat.S_ISDIR(status.st_mode) or status.st_uid != user or status.st_mode & 0o077):
        raise PermissionError(f"{folder} is not private to this user")
    return folder
