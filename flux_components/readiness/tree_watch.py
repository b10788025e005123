"""Carries out the rulings on a tree, one look after another."""

import time
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime

from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.errors import ClusterError
from flux_components.model.objects import Ref, listing
from flux_components.model.readiness import REQUEST
from flux_components.readiness.patience import Patience
from flux_components.readiness.reconciliation import RETRY_SECONDS
from flux_components.readiness.rulings import Ruling
from flux_components.readiness.telling import Progress, Teller
from flux_components.readiness.tree import MAY_HEAL, Standing, Tree, delivered_by, sources_of
from flux_components.readiness.tree_reading import unless_forbidden
from flux_components.readiness.verdicts import Outlook

RUN_AGAIN = "Correct that, then run again."
WAIT_LONGER = "Correct that, or raise ready_timeout."
_LINGER_SECONDS = 8
_INVENTORY_SECONDS = 1
_MOST_CAUSES = 10
_AT_WORK = (Standing.WORKING, Standing.CHECKING, Standing.OCCUPIED)


class BrokenTreeError(ClusterError):
    def __init__(self, message: str, uids: Collection[str]) -> None:
        super().__init__(message)
        self.uids = uids


def request(cluster: Cluster, ref: Ref) -> str:
    """Returns the token that the object's status repeats once the request is answered."""
    token = datetime.now(UTC).isoformat()
    cluster.patch(ref, {"metadata": {"annotations": {REQUEST: token}}})
    return token


class TreeWatch:
    """`may_ask` says which members may be asked to try again. One that is well is never asked."""

    def __init__(
        self,
        cluster: Cluster,
        rule: Callable[[Tree, Ref], Ruling],
        may_ask: Callable[[Ref], bool] = lambda _: True,
        old_credentials: Collection[str] = (),
    ) -> None:
        self._patience = Patience(cluster, old_credentials)
        self._cluster, self._rule, self._may_ask = cluster, rule, may_ask
        self._started = time.monotonic()
        self._tree = Tree()
        self._rulings: dict[Ref, Ruling] = {}
        self._troubled_since: dict[Ref, float] = {}
        self._checking_since: dict[Ref, float] = {}
        self._asked: dict[Ref, float] = {}
        self._failed_once: set[Ref] = set()

    def wait(self, read: Callable[[], Tree], deadline: float, progress: Progress, subject: str) -> list[str]:
        """Returns the warnings."""

        def pending() -> list[Ref]:
            # An attempt that is under way at the timeout would hide the cause.
            if left := self.look(read(), subject, may_repeat=deadline - time.monotonic() > RETRY_SECONDS):
                troubled = [ref for ref in left if self._tree.standing(ref) in MAY_HEAL]
                is_waited_out = any(self._rulings[ref] is not Ruling.RECHECK for ref in troubled)
                progress.show(lambda: self._summary(troubled or left, briefly=not troubled), at_once=is_waited_out)
            return left

        if late := wait_until_none(pending, deadline - time.monotonic()):
            message = f"{subject} is not ready in time:\n{self._causes(self._tops(late))}\n{WAIT_LONGER}"
            raise BrokenTreeError(message, self._uids(ref for ref in late if ref in self._failed_once))
        warned, hidden = self._ruled(Ruling.WARN), sorted(self._tree.unreadable, key=str)
        if not warned and not hidden:
            return []
        teller = Teller(self._cluster, self._tree)
        lines = [teller.why(ref) for ref in warned[:_MOST_CAUSES]]
        lines += [teller.why(ref, briefly=True) for ref in warned[_MOST_CAUSES:]]
        return [*lines, *(f"{teller.name(ref)}: you may not read it, so it was not checked" for ref in hidden)]

    def look(self, tree: Tree, subject: str, *, may_repeat: bool = True) -> list[Ref]:
        """Returns the members that are still waited for."""
        self._tree, self._rulings, now = tree, {}, time.monotonic()
        due = []
        for ref in tree.members:
            self._rulings[ref] = ruling = self._tempered(ref, self._rule(tree, ref), now)
            is_urged = ruling in (Ruling.URGE, Ruling.RECHECK, Ruling.FAIL) and tree.standing(ref) not in _AT_WORK
            pause = max(RETRY_SECONDS, (now - self._started) / 10)
            if is_urged and (ref not in self._asked or (may_repeat and now - self._asked[ref] > pause)):
                due.append(ref)
        self._failed_once.update(self._ruled(Ruling.URGE), failed := self._ruled(Ruling.FAIL))
        if any(now - self._troubled_since[ref] > self._seconds_for(ref) for ref in failed):
            raise BrokenTreeError(f"{subject} fails:\n{self._causes(failed)}\n{RUN_AGAIN}", self._uids(failed))
        # A correction may lie in a repository that is not due to be fetched.
        first_failures = [ref for ref in due if ref not in self._asked and self._rulings[ref] is Ruling.FAIL]
        self.ask([*self._delivered_sources(first_failures), *due])
        return [ref for ref, ruling in self._rulings.items() if ruling not in (Ruling.PASS, Ruling.WARN)]

    def ask(self, refs: Iterable[Ref]) -> None:
        def ask(ref: Ref) -> None:
            self._asked[ref] = time.monotonic()
            if self._may_ask(ref):
                with unless_forbidden():
                    request(self._cluster, ref)

        side_by_side(ask, dict.fromkeys(refs))

    def _tempered(self, ref: Ref, ruling: Ruling, now: float) -> Ruling:
        standing = self._tree.standing(ref)
        if ruling is Ruling.PASS and ref in self._asked and standing is Standing.WORKING:
            return Ruling.WAIT
        if standing is not Standing.CHECKING:
            self._checking_since.pop(ref, None)
        elif now - self._checking_since.setdefault(ref, now) < _INVENTORY_SECONDS:
            # Its new inventory is written just after that condition, and nothing says when.
            return Ruling.WAIT
        if ruling in (Ruling.PASS, Ruling.URGE):
            self._troubled_since.pop(ref, None)
        if ruling is Ruling.RECHECK and ref in self._asked:
            return Ruling.WARN
        parent = self._tree.members[ref]
        if ruling is Ruling.FAIL and parent and self._tree.standing(parent) is Standing.WORKING:
            # That one may be about to correct or remove it.
            return Ruling.WAIT
        if ruling in (Ruling.FAIL, Ruling.LINGER):
            is_late = now - self._troubled_since.setdefault(ref, now) > _LINGER_SECONDS
            return Ruling.WARN if is_late and ruling is Ruling.LINGER else ruling
        return ruling

    def _seconds_for(self, ref: Ref) -> float:
        is_refused = self._tree.standing(ref) is Standing.REFUSED
        return self._patience.seconds(Outlook.REFUSED if is_refused else Outlook.LASTING, self._tree[ref])

    def _uids(self, refs: Iterable[Ref]) -> list[str]:
        return [self._tree[ref]["metadata"]["uid"] for ref in refs]

    def _delivered_sources(self, refs: list[Ref]) -> list[Ref]:
        tree = self._tree
        sources = {source for ref in refs for source in sources_of(tree[ref]) if tree[source]}
        delivered = {other for ref in tree.members for other in delivered_by(tree[ref])} if sources else set()
        return [source for source in sources & delivered if tree.standing(source) is not Standing.SUSPENDED]

    def _ruled(self, ruling: Ruling) -> list[Ref]:
        return [ref for ref, given in self._rulings.items() if given is ruling]

    def _tops(self, refs: list[Ref]) -> list[Ref]:
        """For each object at the bottom of a chain, the one with the longest chain to it."""
        chains = sorted(map(self._tree.chain, refs), key=len)
        tops = {chain[-1]: chain[0] for chain in chains}.values()
        return [ref for ref in refs if ref in tops]

    def _causes(self, refs: list[Ref]) -> str:
        teller = Teller(self._cluster, self._tree)
        lines = [teller.why(ref).replace("\n", "\n    ") for ref in refs[:_MOST_CAUSES]]
        return listing([*lines, *[""] * len(refs[_MOST_CAUSES:])], _MOST_CAUSES)

    def _summary(self, refs: list[Ref], *, briefly: bool) -> str:
        first, *others = self._tops(refs)
        more = f" (and {len(others)} more)" if others else ""
        return Teller(self._cluster, self._tree).why(first, briefly=briefly).partition("\n")[0] + more
