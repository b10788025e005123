"""Reads tar archives in memory, within limits. Nothing is ever unpacked to disk."""

import contextlib
import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath

from flux_components.errors import DistributionError, FluxError

MEBIBYTE = 1024 * 1024
SIZE_LIMIT = 64 * MEBIBYTE
EXPANDED_LIMIT = 256 * MEBIBYTE
MEMBER_LIMIT = 20_000

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz")
GZIP_MAGIC = b"\x1f\x8b"


class ArchiveError(FluxError):
    """An archive is damaged or unsafe. The message reads on from its name."""


class TooLargeError(ArchiveError):
    """An archive is beyond one of the limits."""


def read_archive(content: bytes, label: str) -> dict[str, bytes]:
    """Return the files of a tar archive, gzipped or not, by relative path. `label` names the archive in errors."""
    with in_distribution(label):
        return unpack(content, strict=False)


@contextlib.contextmanager
def in_distribution(label: str) -> Iterator[None]:
    """Report an ArchiveError as a fault of the origin that `label` names."""
    try:
        yield
    except TooLargeError as error:
        raise DistributionError(
            f"{label} {error}, far more than Flux's manifests need. Name an origin with only those."
        ) from None
    except ArchiveError as error:
        raise DistributionError(f"{label} {error}. Download or pack it again.") from None


def unpack(content: bytes, *, strict: bool) -> dict[str, bytes]:
    """With `strict`, links, devices and paths that lead outside are refused, and not passed over."""
    with _opened(content) as archive:
        return _read_members(archive, strict)


def list_members(content: bytes, member_limit: int) -> list[tuple[tarfile.TarInfo, bytes]]:
    """Every member as it is stored, for a caller with rules of its own. Only a regular file has content."""
    members: list[tuple[tarfile.TarInfo, bytes]] = []
    expanded = 0
    with _opened(content) as archive:
        for member in archive:
            if len(members) == member_limit:
                raise TooLargeError(f"has more than {member_limit} members")
            expanded += abs(member.size)
            check_expansion(expanded, EXPANDED_LIMIT)
            stream = archive.extractfile(member) if member.isfile() else None
            members.append((member, stream.read() if stream else b""))
    return members


@contextlib.contextmanager
def _opened(content: bytes) -> Iterator[tarfile.TarFile]:
    check_size(len(content))
    try:
        with tarfile.open(fileobj=io.BytesIO(decompress(content, EXPANDED_LIMIT)), mode="r:") as archive:
            yield archive
    except (tarfile.TarError, OSError, EOFError, ValueError, OverflowError, RecursionError, zlib.error) as error:
        raise ArchiveError(f"is not a readable .tar.gz archive ({error})") from None


def decompress(content: bytes, limit: int) -> bytes:
    """What is not gzipped is returned as it is."""
    # Done apart from tarfile, which reads extended headers of any size and never reaches gzip's closing checksum.
    if not content.startswith(GZIP_MAGIC):
        return content
    expanded = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
        while chunk := stream.read(MEBIBYTE):
            expanded.write(chunk)
            check_expansion(expanded.tell(), limit)
    return expanded.getvalue()


def _read_members(archive: tarfile.TarFile, strict: bool) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    expanded = 0
    for count, member in enumerate(archive, start=1):
        if count > MEMBER_LIMIT:
            raise TooLargeError(f"has more than {MEMBER_LIMIT} members")
        if strict:
            _refuse_unsafe(member)
        path = _relative_path(member.name)
        if not path:
            continue
        if member.islnk() and (target := _relative_path(member.linkname)) in files:
            expanded += len(files[target])
            check_expansion(expanded, EXPANDED_LIMIT)
            files[path] = files[target]
        elif member.isfile() and (stream := archive.extractfile(member)):
            # A sparse member is larger than the room that it takes in the archive.
            expanded += abs(member.size)
            check_expansion(expanded, EXPANDED_LIMIT)
            files[path] = stream.read()
    return files


def _refuse_unsafe(member: tarfile.TarInfo) -> None:
    shown = repr(member.name[:200])
    as_on_windows = PureWindowsPath(member.name)
    if as_on_windows.anchor or ".." in as_on_windows.parts:
        raise ArchiveError(f"holds {shown}, a path that leads outside it")
    if not (member.isfile() or member.isdir()):
        raise ArchiveError(f"holds {shown}, which is a link or a device")


def check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise TooLargeError(f"is larger than {SIZE_LIMIT / MEBIBYTE:g} MiB")


def check_expansion(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(f"expands to more than {limit / MEBIBYTE:g} MiB")


def _relative_path(name: str) -> str:
    parts = PurePosixPath(name.lstrip("/")).parts
    return "" if ".." in parts else "/".join(parts)
