"""Fetches a bootstrap's branch from the moment that its claim has passed.

The engine checks one resource at a time, and comes to the publisher only after it has started the Kubernetes provider.
A fetch that no publisher takes up goes with this process, as every private folder does.
"""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING

from flux_components.clients.background import in_background
from flux_components.model.digests import json_digest
from flux_components.model.git_folders import GitBranch
from flux_components.model.stored import encode
from flux_components.run.run import Run

if TYPE_CHECKING:
    from flux_components.clients import git

# By default an SSH server turns logins away once ten are under way.
_turns = threading.Semaphore(4)

_Fetched = tuple["git.Snapshot", contextlib.ExitStack]


class _Begun(dict[tuple[str, str], Future[_Fetched]]):
    """By component too: one that depends on another must see that one's commit."""


def begin(run: Run, owner: str, branch: GitBranch) -> None:
    run.memory(_Begun)[owner, json_digest(encode(branch))] = in_background(lambda: _fetch(branch))


@contextlib.contextmanager
def snapshot(run: Run, owner: str | None, branch: GitBranch) -> Iterator["git.Snapshot"]:
    begun = run.memory(_Begun).pop((owner or "", json_digest(encode(branch))), None)
    found, closing = begun.result() if begun else _fetch(branch)
    with closing:
        yield found


def _fetch(branch: GitBranch) -> _Fetched:
    from flux_components.clients import git

    with _turns, contextlib.ExitStack() as closing:
        found = closing.enter_context(git.snapshot(git.Remote(branch.url, branch.credentials), branch.name))
        return found, closing.pop_all()
