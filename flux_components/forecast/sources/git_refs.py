"""The commit that a GitRepository's `ref` selects, and its revision."""

from collections.abc import Mapping
from dataclasses import dataclass

from flux_components.clients.git.reading import COMMIT_ID, Commit, Reader
from flux_components.forecast.outcomes import FluxFailsError
from flux_components.forecast.sources import limits, versions

DEFAULT_BRANCH = "master"


@dataclass(frozen=True)
class Selected:
    revision: str
    commit: str | None
    """None for a branch that is to start from nothing."""
    cloned: str | None = None
    """The ref that Flux clones first, if it moves to the commit only afterwards."""


def select(
    reader: Reader, ref: Mapping[str, str], deadline: limits.Deadline, *, may_create_branch: bool, with_files: bool
) -> Selected:
    def fetch(name: str, noun: str, shown: str) -> Commit:
        if (commit := reader.fetch(name, with_files=with_files)) is None:
            raise FluxFailsError(f"the {noun} {shown!r} does not exist in its source")
        return commit

    if wanted := ref.get("commit", "").lower():
        if not COMMIT_ID.fullmatch(wanted):
            raise FluxFailsError("the commit of its source is not a whole SHA-1")
        cloned = f"refs/heads/{ref['branch']}" if "branch" in ref else "HEAD"
        return _at(ref.get("name") or ref.get("branch"), fetch(wanted, "commit", wanted), cloned)
    if name := ref.get("name"):
        is_cloned = name.startswith(("refs/heads/", "refs/tags/"))
        # The `refs/` keeps a commit's ID from passing for a name.
        full_name = f"refs/{name}" if COMMIT_ID.fullmatch(name) else name.removesuffix("^{}")
        return _at(name, fetch(full_name, "ref", name), None if is_cloned else "HEAD")
    if tag := ref.get("tag"):
        return _at(tag, fetch(f"refs/tags/{tag}", "tag", tag))
    if "semver" in ref:
        tags = versions.highest(reader.tags(), ref["semver"], deadline)
        commits = {tag: fetch(f"refs/tags/{tag}", "tag", tag) for tag in tags}
        newest = max(tags, key=lambda tag: commits[tag].time)
        return _at(newest, commits[newest], "HEAD")

    branch = ref.get("branch", DEFAULT_BRANCH)
    if not may_create_branch:
        return _at(branch, fetch(f"refs/heads/{branch}", "branch", branch))
    start = reader.fetch(f"refs/heads/{branch}", with_files=with_files) or reader.fetch("HEAD", with_files=with_files)
    return _at(branch, start) if start else Selected(branch, None)


def _at(name: str | None, commit: Commit, cloned: str | None = None) -> Selected:
    return Selected(f"{name}@sha1:{commit.id}" if name else f"sha1:{commit.id}", commit.id, cloned)
