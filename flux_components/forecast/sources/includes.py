"""What a GitRepository's `include` copies from other artifacts."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import limits
from flux_components.forecast.sources.contents import Fetched, clean_path, folders_of
from flux_components.forecast.sources.request import Request


@dataclass(repr=False)
class Included:
    files: dict[str, bytes] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    places: list[str] = field(default_factory=list)

    def check_room(self, paths: Iterable[str]) -> None:
        """Flux moves an include into place, which works for nothing but a free path or a file over a file."""
        paths = set(paths)
        taken = {"", *folders_of(paths), *(paths - self.files.keys())}
        if not taken.isdisjoint(self.places):
            raise FluxFailsError("its source includes another at a path that is taken")
        if not paths.isdisjoint(folders_of(self.places)):
            raise NotForeseenError("its source includes another below a file, a link or a submodule")


def collect(request: Request) -> Included:
    included = Included()
    for include in request.spec.get("include", ()):
        name = include["repository"]["name"]
        artifact = request.included(name)
        origin, place = clean_path(include.get("fromPath") or ""), clean_path(include.get("toPath") or name)
        files = {new: artifact.files[old] for old, new in _moved(artifact.files, origin, place).items()}
        folders = _moved(artifact.empty_folders if isinstance(artifact, Fetched) else (), origin, place).values()
        if origin and not files and not folders:
            raise FluxFailsError(f"its source includes a path that the GitRepository {name!r} does not have")
        Included(files, places=[place]).check_room([*included.files, *included.folders])
        included.files |= files
        included.folders |= {*folders, place} - files.keys()
        included.places.append(place)
        limits.check_count(len(included.files) + len(included.folders), limits.FILE_LIMIT, "files")
    return included


def _moved(paths: Iterable[str], origin: str, place: str) -> dict[str, str]:
    inside = (path for path in paths if not origin or f"{path}/".startswith(f"{origin}/"))
    return {path: clean_path(f"{place}/{path.removeprefix(origin)}") for path in inside}
