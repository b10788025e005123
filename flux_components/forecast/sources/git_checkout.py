"""Lists what Flux would check out of a repository, and reads only the files that are asked for."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from flux_components.clients.git import Remote, names
from flux_components.clients.git.reading import Reader, open_reader
from flux_components.clients.git.trees import Entry
from flux_components.forecast.outcomes import NotForeseenError
from flux_components.forecast.sources import git_remotes, limits
from flux_components.forecast.sources.contents import clean_path


class Checkout(contextlib.ExitStack):
    """A repository and its submodules. Their clones, and the keys beside them, go when it is closed."""

    def __init__(self, deadline: limits.Deadline) -> None:
        super().__init__()
        self.entries: dict[str, Entry] = {}
        """Files, links and submodules, by path."""
        self._deadline = deadline
        self._readers: dict[str, Reader] = {}
        self._downloaded: list[int] = []
        self._listed = 0

    def open(self, remote: Remote) -> Reader:
        number = len(self._downloaded)
        limits.check_count(number, limits.SUBMODULE_LIMIT, "submodules")
        self._downloaded.append(0)

        def watch(size: int) -> None:
            self._deadline.check()
            self._downloaded[number] = size
            limits.check_size(sum(self._downloaded), limits.GIT_DOWNLOAD_LIMIT, "the download of its source")

        return self.enter_context(open_reader(remote, watch))

    def add(self, reader: Reader, commit: str, folder: str = "") -> dict[str, Entry]:
        """Put a commit's files under `folder`, which is empty or ends with a slash. Return its own entries."""
        entries = reader.entries(commit, limits.ENTRY_LIMIT)
        self._listed += len(entries)
        limits.check_count(self._listed, limits.ENTRY_LIMIT, "files and folders")
        for path, entry in entries.items():
            if clean_path(folder + path) != folder + path or names.is_reserved(path.rpartition("/")[2]):
                raise NotForeseenError("its source has a path that is not safe to check out")
            if not entry.is_folder:
                self.entries[folder + path], self._readers[folder + path] = entry, reader
        return entries

    def add_submodules(self, remote: Remote, reader: Reader, entries: dict[str, Entry], folder: str = "") -> None:
        commits = submodule_commits(entries)
        if not commits or ".gitmodules" not in entries:
            return
        for path, url in reader.submodule_urls(entries[".gitmodules"]).items():
            if path in commits:
                inner = self.open(address := git_remotes.of_submodule(remote, url))
                if inner.fetch(commits[path], with_files=True) is None:
                    raise NotForeseenError("its source has a submodule whose commit cannot be fetched")
                inside = f"{folder}{path}/"
                self.add_submodules(address, inner, self.add(inner, commits[path], inside), inside)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted: defaultdict[Reader, dict[str, str]] = defaultdict(dict)
        for path in paths:
            wanted[self._readers[path]][path] = self.entries[path].object_id
        limits.check_count(sum(map(len, wanted.values())), limits.FILE_LIMIT, "files")
        files: dict[str, bytes] = {}
        for reader, object_ids in wanted.items():
            contents = reader.read(set(object_ids.values()))
            files |= {path: contents[object_id] for path, object_id in object_ids.items()}
            limits.check_size(sum(map(len, files.values())), limits.SIZE_LIMIT)
        return files


def submodule_commits(entries: dict[str, Entry]) -> dict[str, str]:
    return {path: entry.object_id for path, entry in entries.items() if entry.is_submodule}
