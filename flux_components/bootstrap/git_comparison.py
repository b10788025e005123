"""Compares a branch with what a bootstrap wants there, and makes every refusal that comes before the push."""

import posixpath
from dataclasses import replace

from flux_components.bootstrap import (
    early_fetch,
    file_changes,
    git_managed,
    pause,
    placement,
    pruning,
    root_files,
    write_rules,
)
from flux_components.bootstrap.git_root import FolderPlan, Publications, Wanted, as_committed, plan_edits, wanted_by
from flux_components.bootstrap.handover import Starts
from flux_components.bootstrap.overlay import Kustomize
from flux_components.bootstrap.published_folder import PublishedFolder
from flux_components.bootstrap.reading import Reading
from flux_components.bootstrap.repository import Repository
from flux_components.bootstrap.undone_commits import undone_commits
from flux_components.clients import git
from flux_components.errors import OwnershipError
from flux_components.model.git_folders import GitAccess, GitBranch, GitFolder
from flux_components.model.marks import Owner
from flux_components.model.objects import listing
from flux_components.model.publishing import PublishRecord, RootInCluster, known_part, part
from flux_components.model.stored import Unknown
from flux_components.run.run import Run


def compare(run: Run, old: PublishRecord | None, new: PublishRecord, kustomize: Kustomize) -> PublishRecord:
    """Read the branch: the user's overlay, and what a commit would change."""
    new = replace(new, overlay=(old and old.overlay) or "")
    if old:
        folder = old.folder if isinstance(new.folder, Unknown) else new.folder
        new = replace(new, folder=folder, predecessor=old.predecessor)
    if not (place := known_part(GitFolder, new)):
        return new
    wanted = _declare(run, place, old, new)
    new = replace(new, version=root_files.version_of(wanted.files) if wanted else old.version if old else None)
    if isinstance(new.git_access, Unknown) or not (new.checks and new.checks.planned):
        return new
    root = known_part(RootInCluster, new)
    reader = Reading(place, new.checks.planned, run.cluster_to_inspect(root) if root else None, kustomize)
    is_preview = new.checks.preview
    owner = new.checks.scope.name if isinstance(new.checks.scope, Owner) else None
    to_read = GitBranch(url=place.url, name=place.branch, credentials=new.git_access.credentials)
    try:
        with early_fetch.snapshot(run, owner, to_read) as branch:
            new = _compared(run, branch, reader, wanted, old, new)
    except git.GitUnavailableError as error:
        if not is_preview:
            raise
        return replace(new, notice=f"{error}\nThis preview could not compare the repository.")
    if new.push or not new.changes:
        return new
    problem = (
        f'commit_options: push is False, and "{place.branch}" needs these changes:\n{new.changes}\n'
        "Have them committed, for instance through review_branch, then run again."
    )
    if not is_preview:
        raise git.GitError(problem + pause.pause_until_merged(run, part(RootInCluster, new)))
    return replace(new, changes=None, notice=problem)


def _declare(run: Run, place: GitFolder, old: PublishRecord | None, new: PublishRecord) -> Wanted | None:
    program = run.memory(Publications)
    run.declarations.declare_folder(place)
    program.with_record.update([place] if old else [])
    if isinstance(new.files, Unknown) or not (wanted := wanted_by(new)):
        return None
    # No repository can tell a preview that.
    if program.files.setdefault(place, new.files) != new.files:
        raise OwnershipError(
            f"path: two components of this program would commit different files to {place}.\n"
            "Give them the same options and keep what differs in variables, or give each a path of its own."
        )
    if old and known_part(GitFolder, old) == place:
        # In another cluster the component may have another claim, which its last commit does not name.
        state = wanted.writer.state if old.cluster == new.cluster else None
        last = replace(
            wanted.writer,
            state=state,
            has_run=True,
            last_generation=old.generation or 0,
            last_files={} if isinstance(old.files, Unknown) else old.files,
            last_version=old.version,
            predecessor=old.predecessor,
        )
        wanted = replace(wanted, writer=last)
    program.wanted[new.cluster] = wanted
    return wanted


def _compared(
    run: Run,
    branch: git.Snapshot,
    reader: Reading,
    wanted: Wanted | None,
    old: PublishRecord | None,
    new: PublishRecord,
) -> PublishRecord:
    place = reader.place
    if wanted:
        branch.expect(as_committed(wanted))
    folder = PublishedFolder(branch, place.folder)
    is_left_to_git = bool(new.managed_by_git) and reader.finds_flux_running(wanted.writer if wanted else None)
    if wanted and wanted.only_seeds:
        git_managed.refuse_edits(place, folder.root, wanted.files, wanted.writer.last_files)
        # What a running Flux lacks in Git, someone has taken out.
        offered = {} if is_left_to_git and wanted.writer.has_run else wanted.files
        missing = {name: content for name, content in offered.items() if name not in folder.root}
        seeds = reader.listed(Repository(branch, folder.missing_kustomization()), missing)
        leaving = wanted.files if old and not old.managed_by_git else {}
        wanted = run.memory(Publications).wanted[new.cluster] = replace(wanted, files=seeds, leaving_to_git=leaving)
    plan = plan_edits(str(place), folder, wanted) if wanted else FolderPlan({})
    if wanted:
        run.memory(Publications).edits[new.cluster] = plan.edits
    if wanted and not (wanted.writer.has_run and wanted.writer.state):
        found = root_files.state_of(folder.root)
        new = replace(new, predecessor=None if found == wanted.writer.state else found)
    is_first_run = place not in run.memory(Publications).with_record
    if is_left_to_git and not plan.edits and not is_first_run:
        return replace(new, overlay="")

    _refuse_new_place(run, place, branch, folder, old, new)
    repository = Repository(branch, plan.edits if wanted else folder.missing_kustomization())
    if not folder.root:
        placement.refuse_place_inside_another_root(
            branch, repository, place, known_part(GitFolder, old) if old else None
        )
    overlaid = None if new.managed_by_git else reader.overlaid(repository)
    if wanted and wanted.only_seeds:
        start = reader.start(repository, is_first_run=is_first_run)
        run.memory(Starts).update({} if is_left_to_git else {new.cluster: start})
    author = new.git_access.author_name if isinstance(new.git_access, GitAccess) else None
    lines = (
        None if branch.commit else f'The branch "{place.branch}" is new.',
        file_changes.describe(folder.present, plan.edits),
        *(undone_commits(branch, folder, plan.edits, wanted.files, wanted.writer, author) if wanted else ()),
    )
    return replace(
        new,
        overlay=overlaid.store() if overlaid else "",
        changes="\n".join(filter(None, lines)) or None,
        notice=write_rules.BY_NAME_ALONE.format(place) if plan.is_by_name_alone else None,
    )


def _refuse_new_place(
    run: Run,
    place: GitFolder,
    branch: git.Snapshot,
    folder: PublishedFolder,
    old: PublishRecord | None,
    new: PublishRecord,
) -> None:
    if not branch.commit and old and (old.url, old.branch) == (place.url, place.branch):
        _refuse_revival(run, new, f'the branch "{place.branch}"')
    elif not branch.commit and not new.allow_prune and pruning.is_running(run, new):
        raise OwnershipError(
            f'source: the branch "{place.branch}" does not exist, and this cluster\'s Flux would move to it.\n'
            "Check its spelling, or push it first. To have it made from the default branch, pass allow_prune=True."
        )
    elif not folder.present and not branch.has(path := posixpath.dirname(place.folder)):
        _refuse_revival(run, new, f'the folder "{path}"')


def _refuse_revival(run: Run, record: PublishRecord, missing: str) -> None:
    """Flux keeps everything while its branch or path is missing. Once we make that anew, it prunes."""
    if at_risk := pruning.at_risk(run, record):
        raise OwnershipError(
            f"path: {missing} is not in the repository. If we made it with only Flux's files, Flux would delete:\n"
            f"{listing(at_risk, most=8)}\n"
            "Restore it in Git, change the program to where it has moved, or pass allow_prune=True."
        )
