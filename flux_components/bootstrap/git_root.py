"""Writes a root's folder in Git, and deletes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from flux_components.bootstrap import (
    file_changes,
    git_managed,
    pause,
    root_files,
    write_rules,
)
from flux_components.bootstrap.published_folder import OUR_FILES, PublishedFolder, listing_of
from flux_components.bootstrap.root_files import SYNC_FILE, Files, with_writer
from flux_components.bootstrap.write_rules import Writer
from flux_components.clients import cache, git
from flux_components.errors import DistributionError
from flux_components.model.claim import ClaimRecord
from flux_components.model.git_folders import GitAccess, GitFolder
from flux_components.model.marks import Owner
from flux_components.model.publishing import Commit, PublishRecord, RootInCluster, known_part, part
from flux_components.model.stored import Unknown
from flux_components.run.run import FORCE_VARIABLE, Run


@dataclass(frozen=True)
class Wanted:
    files: Files
    writer: Writer
    variables: str | None = None
    only_seeds: bool = False
    """Whether Git manages Flux, so that a file which it holds stays as it is."""
    leaving_to_git: Files = field(default_factory=dict)
    """The program's files, in the run that switches to that."""


@dataclass(frozen=True)
class FolderPlan:
    edits: dict[str, bytes]
    is_by_name_alone: bool = False


class Publications:
    """What this run's components publish. It is not stored, since it holds for one run only."""

    def __init__(self) -> None:
        self.with_record: set[GitFolder] = set()
        """A step that moves to another cluster is checked a second time, and without its record."""
        self.files: dict[GitFolder, Mapping[str, str]] = {}
        self.wanted: dict[object, Wanted] = {}
        self.edits: dict[object, Mapping[str, bytes]] = {}
        """Both by cluster."""


def plan_edits(name: str, folder: PublishedFolder, wanted: Wanted) -> FolderPlan:
    """Ask again for the very commit that ours follows, so that the verdict holds in a race too."""
    writer = wanted.writer
    if wanted.only_seeds:
        return FolderPlan(folder.seeds(wanted.files, writer.stacks[0], writer.state) | _handing_over(folder, wanted))
    edits = folder.edits(wanted.files, None if writer.generation else writer.stacks[0], writer.state)
    if not folder.changes_root(edits):
        return FolderPlan(edits)
    if not folder.root:
        write_rules.check_neighbours(name, folder.neighbours(), writer)
    difference = file_changes.describe(folder.present, edits)
    is_by_name_alone = write_rules.check_folder(name, folder.root, wanted.files, writer, difference)
    write_rules.check_release(name, folder.root, wanted.files, writer)
    return FolderPlan(edits, is_by_name_alone)


def _handing_over(folder: PublishedFolder, wanted: Wanted) -> dict[str, bytes]:
    """Pulumi will no longer remove what leaves our files, so Flux must. A file that someone has changed is theirs."""
    present, writer = folder.root, wanted.writer
    ours = {
        name: git_managed.as_seeded(content)
        for name, content in wanted.leaving_to_git.items()
        if root_files.are_same_objects(present.get(name, b""), content)
    }
    if not ours or root_files.generation_of(present) or not write_rules.may_delete_files(present, writer):
        return {}
    return folder.edits(ours, writer.stacks[0] if root_files.SYNC_FILE in ours else None, writer.state)


def as_committed(wanted: Wanted) -> list[bytes]:
    """What the folder's files hold after our commit, unless someone has had a hand in them."""
    sync = with_writer(wanted.files.get(SYNC_FILE, b""), wanted.writer.stacks[0], wanted.writer.state)
    return [*wanted.files.values(), sync, listing_of(OUR_FILES)]


def planned_edits(run: Run, record: PublishRecord) -> Mapping[str, bytes] | None:
    """By path in the repository. None if `compare` could not tell."""
    return run.memory(Publications).edits.get(record.cluster)


def publish(run: Run, record: PublishRecord) -> str | None:
    """Returns the commit that holds the files."""
    commit, root = part(Commit, record), part(RootInCluster, record)
    if not (wanted := run.memory(Publications).wanted.get(root.cluster)):
        raise git.GitError("The process that serves this package's steps was started anew. Run the same command again.")

    def push() -> str | None:
        published = _commit_files(commit, wanted)
        if published.needs_review:
            raise git.GitError(
                f'commit_options: the change is on the branch "{commit.review_branch}". Merge it into '
                f'"{commit.branch}", then run `pulumi up` again.{pause.pause_until_merged(run, root)}'
            )
        return published.commit

    if wanted.only_seeds:
        return push()
    if commit.review_branch and record.changes:
        # This stops the run, so the root need not be paused for what Pulumi applies.
        push()
    return pause.publish_paused(run, root, wanted.files, wanted.variables, push)


def _commit_files(commit: Commit, wanted: Wanted) -> git.Published:
    def edit(branch: git.Snapshot) -> dict[str, bytes]:
        edits = plan_edits(str(commit), PublishedFolder(branch, commit.folder), wanted).edits
        if edits and not commit.push:
            raise git.GitError("commit_options: push is False, and the branch changed during this run. Run again.")
        return edits

    access = commit.git_access
    remote, settings = git.Remote(commit.url, access.credentials), _settings(access, commit.message)
    return git.publish(remote, commit.branch, edit, settings, review_branch=commit.review_branch)


def delete_files(run: Run, claim: ClaimRecord, *, force: bool) -> None:
    """Files that another stack wrote, that someone has changed, or that a component of this run publishes, stay."""
    published, access = claim.published_files, claim.git_access
    if not (published and access) or run.declarations.has_folder(known_part(GitFolder, published)):
        return

    def removals(branch: git.Snapshot) -> dict[str, None]:
        folder = PublishedFolder(branch, published.folder)
        is_ours = write_rules.may_delete_files(folder.root, Writer.of(claim.scope))
        doomed = folder.removals(published.fingerprints) if is_ours else {}
        if folder.root and not doomed:
            why = "someone has changed them" if is_ours else "another stack wrote them, or this one before a destroy"
            run.report(f"delete_files: Flux's files in {published} stay, since {why}.")
        return doomed

    remote, settings = git.Remote(published.url, access.credentials), _settings(access, published.message)
    try:
        git.publish(remote, published.branch, removals, settings, review_branch=published.review_branch)
    except git.GitError as error:
        if not force:
            raise git.GitError(
                f"delete_files: Flux is gone from the cluster, and its files are still in Git. {error}\n"
                f"Run again once that works, or set {FORCE_VARIABLE}=1 to leave them."
            ) from None


def wanted_by(record: PublishRecord) -> Wanted | None:
    """As for a first run. None while our files are not known."""
    checks = record.checks
    if isinstance(record.files, Unknown) or not checks or not isinstance(checks.scope, Owner):
        return None
    writer = replace(Writer.of(checks.scope), adopt=checks.adopt, generation=record.generation or 0)
    variables = checks.variables if isinstance(checks.variables, str) else None
    return Wanted(cached_files(record.files), writer, variables, only_seeds=bool(record.managed_by_git))


def cached_files(digests: Mapping[str, str]) -> dict[str, bytes]:
    files = {name: content for name, digest in digests.items() if (content := cache.load(digest)) is not None}
    if len(files) < len(digests):
        raise DistributionError("the cache lost Flux's files during this run. Run again.")
    return files


def _settings(access: GitAccess, message: str) -> git.CommitSettings:
    is_pgp = "BEGIN PGP" in (access.signing_key or "")
    return git.CommitSettings(
        author_name=access.author_name,
        author_email=access.author_email,
        message=message,
        pgp_key=access.signing_key if is_pgp else None,
        pgp_key_id=access.key_id,
        ssh_key=None if is_pgp else access.signing_key,
        passphrase=access.passphrase,
    )
