"""Reads whole commits, at any ref, into memory."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flux_components.clients.git import names
from flux_components.clients.git.clone import PARTIAL, REMOTE, Clone
from flux_components.clients.git.errors import GitError
from flux_components.clients.git.remote import Remote
from flux_components.clients.git.trees import Entry
from flux_components.clients.git.workspace import Workspace, open_workspace
from flux_components.clients.http.routes import Route
from flux_components.clients.processes import Outcome

COMMIT_ID = re.compile(r"[0-9a-f]{40}")

_ABSENT = re.compile(r"couldn't find remote ref|not our ref|no matching remote head", re.IGNORECASE)
_WHOLE_HISTORY = "--depth=2147483647"


class Commit(NamedTuple):
    id: str
    time: int


class Reader(Clone):
    def __init__(self, remote: Remote, workspace: Workspace) -> None:
        Route(remote.proxy, check_host=remote.check_host).check(remote.url)
        super().__init__(remote, workspace)
        # Also under the user's own set-up, whose `insteadOf` may lead to a folder or a program.
        self._access.variables["GIT_ALLOW_PROTOCOL"] = "ssh:https:http"
        self._access.settings["fetch.unpackLimit"] = "1"

    def tags(self) -> list[str]:
        outcome = self._contact("ls-remote", "--tags", "--refs", REMOTE)
        self._check(outcome)
        return re.findall(r"\trefs/tags/(.+)", outcome.stdout.decode(errors="replace"))

    def fetch(self, name: str, *, with_files: bool) -> Commit | None:
        """The commit of this ID or full ref, if there is one. Large files come only when they are read."""
        if not (COMMIT_ID.fullmatch(name) or names.is_full_ref(name)):
            return None
        settings = {**PARTIAL, f"remote.{REMOTE}.partialCloneFilter": f"blob:limit={2**18 if with_files else 0}"}
        self._refspecs = [f"+{name}:refs/read"]
        outcome = self._fetch(self._refspecs, "--depth=1", settings=settings)
        if "unadvertised object" in outcome.stderr:
            # Under Git's older protocol, a server may hand a commit over only as part of a branch.
            self._refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
            self._check(self._fetch(self._refspecs, _WHOLE_HISTORY, settings=settings))
            return self._commit(name) if self._read_present([name]) else None
        if not outcome.succeeded and _ABSENT.search(outcome.stderr):
            return None
        self._check(outcome)
        return self._commit("refs/read")

    def entries(self, commit: str, limit: int) -> dict[str, Entry]:
        """All that a commit holds, folders too, by path."""
        listing = self._run("ls-tree", "-r", "-t", "-z", commit)
        if listing.count(b"\0") > limit:
            raise GitError(f"{self.url} holds more than {limit} files and folders. Use a smaller repository.")
        entries = {}
        for row in listing.split(b"\0")[:-1]:
            details, _, path = row.partition(b"\t")
            mode, _, object_id = details.split(b" ")
            entries[path.decode(errors="surrogateescape")] = Entry(mode, object_id.decode())
        return entries

    def submodule_urls(self, gitmodules: Entry) -> dict[str, str]:
        """By path."""
        self.read([gitmodules.object_id])
        listing = self._run("config", "--no-includes", "--null", "--list", f"--blob={gitmodules.object_id}")
        settings = dict(row.partition("\n")[::2] for row in listing.decode(errors="replace").split("\0"))
        modules = (key.removesuffix(".path") for key in settings if re.fullmatch(r"submodule\..*\.path", key))
        return {settings[f"{module}.path"]: settings.get(f"{module}.url", "") for module in modules}

    def _commit(self, name: str) -> Commit:
        time, commit_id = self._run("rev-list", "--timestamp", "--max-count=1", f"{name}^{{commit}}").split()
        return Commit(commit_id.decode(), int(time))

    def _contact(self, *arguments: str, settings: dict[str, str] | None = None, stdin: bytes = b"") -> Outcome:
        outcome = super()._contact(*arguments, settings=settings, stdin=stdin)
        key = f"remote.{REMOTE}.url"
        if "returned error: 30" in outcome.stderr and not self._access.settings[key].endswith(".git"):
            # The one redirect that is common, and safe to take unseen.
            self._access.settings[key] = f"{self.url.rstrip('/')}.git"
            return super()._contact(*arguments, settings=settings, stdin=stdin)
        return outcome


@contextlib.contextmanager
def open_reader(remote: Remote, watch: Callable[[int], None]) -> Iterator[Reader]:
    """`watch` is told several times a second how many bytes have arrived, and may raise."""
    with open_workspace() as workspace:

        def measure() -> None:
            # Git renames its files as it goes.
            with contextlib.suppress(FileNotFoundError):
                watch(sum(file.stat().st_size for file in workspace.folder.glob("clone/objects/pack/*")))

        workspace.watch = measure
        yield Reader(remote, workspace)
