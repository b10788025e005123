"""Which objects the running program still wants.

One process serves every step of a run, and Pulumi deletes only after it has checked all that the program declares.
So a delete can tell a destroy, where nothing was declared, from a component that leaves a program which goes on.
"""

import contextlib
import hashlib
import tempfile
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from flux_components.errors import OwnershipError
from flux_components.model.objects import Ref

_NOTE_PREFIX = "flux-components-run-"
_LONGEST_RUN_SECONDS = 2 * 24 * 3600


@dataclass(frozen=True)
class InUse:
    """What this run's components own or borrow in one cluster. Empty in a destroy."""

    owned: frozenset[Ref] = frozenset()
    borrowed: frozenset[Ref] = frozenset()

    def __contains__(self, ref: object) -> bool:
        return ref in self.owned or ref in self.borrowed

    @property
    def syncs(self) -> list[Ref]:
        return sorted((ref for ref in self.owned if ref.kind == "Kustomization"), key=str)


class Declarations:
    """`engine` tells this run from every other. An empty file of that name says that a process has declared in it."""

    def __init__(self, engine: str | None) -> None:
        name = _NOTE_PREFIX + hashlib.sha256(str(engine).encode()).hexdigest()[:24]
        self._note = Path(tempfile.gettempdir(), name) if engine else None
        self._has_declared = self._came_second = False
        self._lock = threading.Lock()
        self._owned: dict[tuple[str, Ref], str] = {}
        self._borrowed: set[tuple[str, Ref]] = set()
        self._unlisted: dict[tuple[str, Ref], list[Ref]] = {}

    def declare(self, cluster: str, owner: str, owned: Iterable[Ref], borrowed: Iterable[Ref] = ()) -> None:
        with self._lock:
            self._leave_note()
            for ref in owned:
                if (other := self._owned.setdefault((cluster, ref), owner)) != owner:
                    raise OwnershipError(
                        f"Two components of this program would both own {ref}: this one and "
                        f"{other.partition('/')[2]}.\n"
                        "Keep one installer to a cluster, and give each sync an object_name of its own."
                    )
            self._borrowed.update((cluster, ref) for ref in borrowed)

    def refuse_if_lost(self) -> None:
        if self._came_second or (self._note and not self._has_declared and self._note.exists()):
            raise OwnershipError(
                "The process that serves this package's steps was started anew during the run, and no longer knows "
                "what the program still wants. Nothing was deleted. Run the same command again."
            )

    def in_use(self, cluster: str) -> InUse:
        with self._lock:
            return InUse(
                owned=frozenset(ref for uid, ref in self._owned if uid == cluster),
                borrowed=frozenset(ref for uid, ref in self._borrowed if uid == cluster),
            )

    def declare_unlisted(self, cluster: str, root: Ref, refs: list[Ref]) -> None:
        """What a root that is being adopted would prune once our files no longer list it."""
        self._unlisted[cluster, root] = refs

    def unlisted(self, cluster: str, root: Ref) -> list[Ref]:
        return self._unlisted.get((cluster, root), [])

    def _leave_note(self) -> None:
        if self._note and not self._has_declared:
            self._came_second = self._note.exists()
            self._note.touch()
            # No process can know that it is the last of its run, so later runs clear up.
            for note in self._note.parent.glob(f"{_NOTE_PREFIX}*"):
                with contextlib.suppress(OSError):
                    if time.time() - note.stat().st_mtime > _LONGEST_RUN_SECONDS:
                        note.unlink()
        self._has_declared = True
