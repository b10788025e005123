"""The artifact of a GitRepository."""

from collections.abc import Mapping
from dataclasses import dataclass

from flux_components.clients.git import Remote
from flux_components.clients.git.trees import Entry
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import git_refs, git_remotes, includes, limits
from flux_components.forecast.sources.contents import Fetched, clean_path, edited, folders_of
from flux_components.forecast.sources.git_checkout import Checkout, submodule_commits
from flux_components.forecast.sources.ignoring import Ignoring, is_ignore_file
from flux_components.forecast.sources.memory import Memory
from flux_components.forecast.sources.request import Request


@dataclass(frozen=True, repr=False)
class _Read:
    revision: str
    entries: Mapping[str, Entry]
    """All that is checked out."""
    files: Mapping[str, bytes]
    """Those that the rules keep."""
    ignoring: Ignoring


def fetch(request: Request, memory: Memory) -> Fetched:
    remote, included, pending = git_remotes.of_source(request), includes.collect(request), request.pending
    edits = {path: content for path, content in pending.edits.items() if _is_checked_out(request, path)}
    added = {**edits, **included.files}
    # Ignored files are never read, so new rules make for other content. No other edit does.
    new_rules = {path: content for path, content in added.items() if is_ignore_file(path)}
    source = request.key(remote.credentials, "url", "ref", "sparseCheckout", "recurseSubmodules", "ignore")
    key = source, frozenset(new_rules.items()), pending.may_create_branch
    read = memory.once(key, lambda: _read(request, remote, new_rules))

    paths = {*read.entries, *edits} - {path for path, content in edits.items() if content is None}
    folders = folders_of(paths) | {path for path, entry in read.entries.items() if entry.is_submodule}
    for wanted in request.spec.get("sparseCheckout", ()):
        if (path := clean_path(wanted)) and path not in folders and path not in paths:
            raise FluxFailsError(f"the folder {wanted!r} of its source's sparseCheckout does not exist")
    included.check_room(paths)

    deadline = limits.Deadline()
    kept = set(read.ignoring.kept(added, deadline))
    files = edited(read.files, {path: content if path in kept else None for path, content in added.items()})
    folders |= included.folders | folders_of([*included.files, *included.folders])
    empty = read.ignoring.kept(folders - folders_of(files), deadline, are_folders=True)
    return Fetched.of(pending.revision or read.revision, files, empty)


def _read(request: Request, remote: Remote, new_rules: Mapping[str, bytes | None]) -> _Read:
    spec, deadline = request.spec, limits.Deadline()
    with Checkout(deadline) as checkout:
        revision = _list(request, remote, checkout, deadline)
        entries = {path: entry for path, entry in checkout.entries.items() if _is_checked_out(request, path)}
        if any(is_ignore_file(path) and not entry.is_file for path, entry in entries.items()):
            raise NotForeseenError("its source has a .sourceignore that is a link")
        ignoring = Ignoring(edited(checkout.read(filter(is_ignore_file, entries)), new_rules), spec.get("ignore", ""))
        # Flux leaves links out, wherever they lead.
        kept = ignoring.kept((path for path, entry in entries.items() if entry.is_file), deadline)
        return _Read(revision, entries, checkout.read(kept), ignoring)


def _list(request: Request, remote: Remote, checkout: Checkout, deadline: limits.Deadline) -> str:
    """Fill the checkout, and return its revision."""
    spec, reader = request.spec, checkout.open(remote)
    selected = git_refs.select(
        reader,
        spec.get("ref", {}),
        deadline,
        may_create_branch=request.pending.may_create_branch,
        # Either field suggests a large repository of which Flux wants a little.
        with_files="sparseCheckout" not in spec and "ignore" not in spec,
    )
    entries = checkout.add(reader, selected.commit) if selected.commit else {}
    # For a sparse checkout Flux clones without files, and so without submodules.
    if "sparseCheckout" not in spec:
        recurses = "recurseSubmodules" in spec
        if selected.cloned and (tip := reader.fetch(selected.cloned, with_files=False)):
            _check_move(reader.entries(tip.id, limits.ENTRY_LIMIT), entries, recurses=recurses)
        if recurses:
            checkout.add_submodules(remote, reader, entries)
    return selected.revision


def _check_move(tip: dict[str, Entry], commit: dict[str, Entry], *, recurses: bool) -> None:
    """Flux checks the tip out first. Moving on, it leaves submodules as they are, and removes a link's target."""
    if recurses and submodule_commits(tip) != submodule_commits(commit):
        raise NotForeseenError("its source's submodules differ between the commit and the tip of the branch")
    if any(not (entry.is_file or entry.is_folder or entry.is_submodule) for _, entry in tip.items() - commit.items()):
        raise NotForeseenError("its source's branch has a link that the commit lacks, whose target Flux may leave out")


def _is_checked_out(request: Request, path: str) -> bool:
    """Flux compares text, so `apps` brings `apps-old` too."""
    return any(path.startswith(start.removeprefix("./")) for start in request.spec.get("sparseCheckout", [""]))
