"""An artifact's files as folders. The top one is ""."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from flux_components.forecast.outcomes import FluxFailsError

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def shown(path: str) -> str:
    """A repository chooses its paths, so they reach a terminal short and without control characters."""
    return repr(path[:200] or ".")


class Tree:
    def __init__(self, files: Mapping[str, bytes], empty_folders: Iterable[str] = ()) -> None:
        self.files = files
        self._entries: defaultdict[str, set[str]] = defaultdict(set, {path: set() for path in ("", *empty_folders)})
        for path in (*files, *self._entries):
            while path and path not in (siblings := self._entries[path.rpartition("/")[0]]):
                siblings.add(path)
                path = path.rpartition("/")[0]

    def is_folder(self, path: str) -> bool:
        return path in self._entries

    def kustomization_file(self, folder: str) -> str | None:
        found = [path for name in KUSTOMIZATION_FILES if (path := posixpath.join(folder, name)) in self.files]
        if len(found) > 1:
            raise FluxFailsError(f"{shown(folder)} has more than one kustomization file")
        return found[0] if found else None

    def manifests(self, folder: str) -> Iterator[str]:
        """What Flux lists where `folder` has no kustomization file: YAML files, and the folders that have one."""
        pending = sorted(self._entries[folder], reverse=True)
        while pending:
            if not self.is_folder(path := pending.pop()):
                if path.endswith((".yaml", ".yml")):
                    yield path
            elif self.kustomization_file(path):
                yield path
            else:
                pending += sorted(self._entries[path], reverse=True)
