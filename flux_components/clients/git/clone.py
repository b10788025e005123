"""A temporary bare clone that holds the tips of a few branches, and only those files that were asked for."""

import contextlib
import hashlib
import random
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from flux_components.clients.git import access, failures, http_access, ssh_access
from flux_components.clients.git.errors import GitError, GitUnavailableError
from flux_components.clients.git.remote import Remote
from flux_components.clients.git.workspace import Workspace, open_workspace
from flux_components.clients.processes import Outcome

BUSY_SERVER_PAUSES = (1.0, 2.0, 4.0)

# Not `origin`, for which the user's configuration may have settings.
REMOTE = "flux-components"
_DEFAULT_BRANCH = "refs/default/HEAD"
_RECENT_COMMITS = 200
_FETCH = ("fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
# Given only to `fetch`, so that no other command fetches a missing file by itself, one connection each.
PARTIAL = {f"remote.{REMOTE}.promisor": "true", f"remote.{REMOTE}.partialCloneFilter": "blob:none"}


@dataclass(frozen=True)
class Tip:
    commit: str
    tree: str


@dataclass(frozen=True)
class Tips:
    branches: dict[str, Tip]
    default: Tip | None


@dataclass(frozen=True)
class Change:
    commit: str
    author: str
    subject: str


class Clone:
    def __init__(self, remote: Remote, workspace: Workspace) -> None:
        self.url = remote.url
        self._workspace = workspace
        self._refspecs: list[str] = []
        self._expected: dict[str, bytes] = {}
        # By hand, since `git init` would cost a process and bring in the user's templates.
        repository = str(workspace.write("clone/HEAD", "ref: refs/heads/flux-components/unborn\n").parent)
        workspace.write("clone/config", "[core]\nrepositoryformatversion = 1\nbare = true\n")
        workspace.write("clone/objects/info/packs", "")
        workspace.write("clone/refs/.keep", "")
        self._local_variables = {**access.isolated_variables(), "GIT_DIR": repository}

        self._access = access.without_login(remote, repository)
        self._access.settings[f"remote.{REMOTE}.url"] = remote.url
        if not remote.is_ssh:
            http_access.use_credentials(self._access, remote, workspace)
        if remote.uses_own_setup:
            ssh_access.extend_own_command(self._access, remote, workspace)
        elif remote.is_ssh:
            ssh_access.use_identity(self._access, remote, workspace)

    def fetch_tips(self, branches: Sequence[str]) -> Tips:
        """Those of the branches that exist, and the default branch, in one connection."""
        # A pattern may match nothing where a name may not. With the star inside it, it seldom matches anything else.
        patterns = [f"refs/heads/{branch[:-1]}*{branch[-1]}" for branch in branches]
        self._refspecs = [*(f"+{pattern}:{pattern}" for pattern in patterns), f"+HEAD*:{_DEFAULT_BRANCH}*"]
        outcome = self._fetch(self._refspecs, "--depth=1", "--prune", settings=PARTIAL)
        if failures.found_nothing(outcome):
            return Tips({}, None)
        self._check(outcome)
        listing = self._run("for-each-ref", "--format=%(refname) %(objectname) %(tree)").decode(errors="replace")
        tips = {ref: Tip(commit, tree) for ref, commit, tree in (line.split(" ") for line in listing.split("\n")[:-1])}
        found = {branch: tips[ref] for branch in branches if (ref := f"refs/heads/{branch}") in tips}
        return Tips(found, tips.get(_DEFAULT_BRANCH))

    def expect(self, contents: Iterable[bytes]) -> None:
        """A file that has one of these contents, as its ID tells, need not be fetched."""
        self._expected |= {object_id("blob", content): content for content in contents}

    def read(self, object_ids: Collection[str]) -> dict[str, bytes]:
        """The content of objects. Those not yet here are fetched in one connection."""
        found = {name: self._expected[name] for name in object_ids if name in self._expected}
        found |= self._read_present([name for name in object_ids if name not in found])
        if missing := set(object_ids) - found.keys():
            self._fetch_files(missing)
            found |= self._read_present(missing)
            if missing - found.keys():
                raise GitUnavailableError(f"{self.url} changed while it was being read. Try again.")
        return found

    def last_change(self, commit: str, path: str) -> Change | None:
        """The last commit that changed a file, if it is a recent one."""
        self._check(self._fetch(self._refspecs, f"--depth={_RECENT_COMMITS}", settings=PARTIAL))
        log = self._run("log", "-1", "--format=%P%x00%h%x00%an%x00%s", commit, "--", f":(literal){path}")
        parents, *fields = log.decode(errors="replace").rstrip("\n").split("\0")
        # The oldest commit that was fetched seems to have made every file.
        return Change(*fields) if parents else None

    def store(self, kind: str, content: bytes) -> str:
        """Add an object exactly as given, out of reach of attributes and filters, and return its ID."""
        name = object_id(kind, content)
        self._workspace.write(f"clone/objects/{name[:2]}/{name[2:]}", zlib.compress(_framed(kind, content), 1))
        return name

    def push(self, commit: str, branch: str) -> None:
        # A thin pack would need the old content of the changed files.
        options = ("--porcelain", "--progress", "--no-thin", "--no-verify", "--no-signed", "--no-follow-tags")
        outcome = self._contact("push", *options, "--recurse-submodules=no", REMOTE, f"{commit}:refs/heads/{branch}")
        if not outcome.succeeded:
            raise failures.of_push(self.url, branch, outcome, self._access.secrets)

    def _fetch_files(self, object_ids: Collection[str]) -> None:
        # Told which commits are here, the server would take their files to be here too.
        settings = {**PARTIAL, "fetch.negotiationAlgorithm": "noop"}
        outcome = self._fetch(object_ids, settings=settings)
        if not outcome.succeeded and "unadvertised object" in outcome.stderr:
            # The server leaves files out, yet under Git's older protocol it will not hand them over one by one.
            everything = ("--depth=1", "--refetch", "--no-filter")
            outcome = self._fetch(self._refspecs, *everything, settings=settings)
        self._check(outcome)

    def _fetch(self, refspecs: Collection[str], *options: str, settings: dict[str, str]) -> Outcome:
        """Not as arguments, which other users can see: a secret variable may have fed a branch's name."""
        return self._contact(*_FETCH, *options, "--stdin", REMOTE, settings=settings, stdin=_lines(refspecs))

    def _read_present(self, object_ids: Collection[str]) -> dict[str, bytes]:
        output = self._run("cat-file", "--batch", "--buffer", stdin=_lines(object_ids)) if object_ids else b""
        found, position = {}, 0
        while position < len(output):
            start = output.index(b"\n", position) + 1
            name, *kind_and_size = output[position:start].decode().split()
            position = start
            if kind_and_size != ["missing"]:
                end = start + int(kind_and_size[1])
                found[name], position = output[start:end], end + 1
        return found

    def _contact(self, *arguments: str, settings: dict[str, str] | None = None, stdin: bytes = b"") -> Outcome:
        outcome = self._try(arguments, settings or {}, stdin)
        if not outcome.succeeded and "Authentication failed" in outcome.stderr and self._access.unasked_login:
            # Offered NTLM too, as by Azure DevOps Server, Git picks that, and a token serves only as Flux sends it.
            second = self._try(arguments, (settings or {}) | self._access.unasked_login, stdin)
            if not failures.lacks_login(second):
                self._access.settings |= self._access.unasked_login
                return second
        return outcome

    def _try(self, arguments: Sequence[str], settings: dict[str, str], stdin: bytes) -> Outcome:
        command, variables = self._access.git(*arguments, **settings)
        pauses = list(BUSY_SERVER_PAUSES)
        while True:
            outcome = self._workspace.run(command, variables, stdin)
            if outcome.succeeded or not pauses or not failures.is_passing(outcome):
                return outcome
            time.sleep(pauses.pop(0) * random.uniform(0.5, 1.5))

    def _check(self, fetch: Outcome) -> None:
        if not fetch.succeeded:
            raise failures.of_fetch(self.url, fetch, self._access.secrets)

    def _run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        outcome = self._workspace.run(["git", *arguments], self._local_variables, stdin)
        if outcome.overflowed:
            raise GitError(f"What is to be read from {self.url} is too large. Move large files out of that folder.")
        if not outcome.succeeded:
            raise GitUnavailableError(
                f"What {self.url} sent could not be read. Check it with `git fsck`.{failures.quoted(outcome.stderr)}"
            )
        return outcome.stdout


@contextlib.contextmanager
def open_clone(remote: Remote) -> Iterator[Clone]:
    with open_workspace() as workspace:
        yield Clone(remote, workspace)


def object_id(kind: str, content: bytes) -> str:
    return hashlib.sha1(_framed(kind, content), usedforsecurity=False).hexdigest()


def _framed(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content


def _lines(names: Collection[str]) -> bytes:
    return "".join(f"{name}\n" for name in dict.fromkeys(names)).encode()
