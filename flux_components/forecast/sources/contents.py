"""An artifact with its folders, and the checks of its paths and size."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from flux_components.forecast.outcomes import Artifact, NotForeseenError
from flux_components.forecast.sources import limits


@dataclass(frozen=True, repr=False)
class Fetched(Artifact):
    empty_folders: frozenset[str] = frozenset()
    """Those with no file at any depth. A path to one builds nothing and prunes all, where a missing path fails."""

    @classmethod
    def of(cls, revision: str, files: Mapping[str, bytes], folders: Iterable[str] = ()) -> "Fetched":
        limits.check_count(len(files), limits.FILE_LIMIT, "files")
        limits.check_size(sum(map(len, files.values())), limits.SIZE_LIMIT)
        filled, named = folders_of(files), set(folders)
        every = filled | named | folders_of(named)
        if not every.isdisjoint(files):
            raise NotForeseenError("its source has a file and a folder of one name")
        return cls(revision, dict(sorted(files.items())), frozenset(every - filled))


def folders_of(paths: Iterable[str]) -> set[str]:
    """Those on the way to any of the paths, without the top one."""
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def clean_path(path: str) -> str:
    """Without empty and `.` names. The top folder is the empty path."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    if ".." in names or "\0" in path:
        raise NotForeseenError("its source has a path that may lead outside it")
    limits.check_count(len(names), limits.DEPTH_LIMIT, "levels of folders")
    return "/".join(names)


def edited(files: Mapping[str, bytes], edits: Mapping[str, bytes | None]) -> dict[str, bytes]:
    return {path: content for path, content in {**files, **edits}.items() if content is not None}
