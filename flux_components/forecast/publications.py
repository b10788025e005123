"""What this run is about to commit or push. Every source with that address gets it."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from flux_components import archives
from flux_components.bootstrap.tags import WantedTag
from flux_components.forecast.outcomes import NotForeseenError
from flux_components.forecast.sources.pending import Pending
from flux_components.model.git_folders import GitFolder
from flux_components.model.objects import Object

_FIRST_THAT_COUNTS = ("commit", "digest", "name", "semver", "tag", "branch")


@dataclass(frozen=True, repr=False)
class Publication:
    url: str
    names: tuple[str, ...]
    """The branch, or the tag and the digest."""
    read: Callable[[], Pending]
    has_changes: bool = True
    is_push: bool = False
    credentials: Mapping[str, str] | None = None
    """Those that push to Git. They read it too, since the cluster's may be new, or an identity that only it has."""


def of_commit(place: GitFolder, edits: Mapping[str, bytes], credentials: Mapping[str, str]) -> Publication:
    pending = Pending(edits, may_create_branch=True)
    return Publication(place.url, (place.branch,), lambda: pending, bool(edits), credentials=credentials)


def of_push(wanted: WantedTag) -> Publication:
    package = wanted.package

    @functools.cache
    def read() -> Pending:
        try:
            archives.check_size(package.blobs[-1].size)
            files = archives.unpack(b"".join(package.blobs[-1].chunks()), strict=False)
        except archives.ArchiveError as error:
            raise NotForeseenError(f"its artifact {error}") from None
        return Pending(files, replaces_all=True, revision=f"{wanted.tag}@{package.digest}")

    return Publication(wanted.target.url, (wanted.tag, package.digest), read, is_push=True)


def publication_for(source: Object, publications: Iterable[Publication]) -> Publication | None:
    spec = source["spec"]
    ref = spec["ref"] if isinstance(spec.get("ref"), dict) else {}
    default = "master" if source["kind"] == "GitRepository" else "latest"
    name = str(next(filter(None, map(ref.get, _FIRST_THAT_COUNTS)), default)).removeprefix("refs/heads/")
    return next((one for one in publications if _plain(one.url) == _plain(spec.get("url")) and name in one.names), None)


def _plain(url: object) -> str:
    return str(url).rstrip("/").removesuffix(".git")
