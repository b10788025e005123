"""Makes sure that all that was ready before a cluster's run is ready after it.

A stack waits only for the syncs that have themselves changed, which an upgrade of Flux does not do.
"""

import time
from collections.abc import Sequence

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ClusterError
from flux_components.fleet import trees
from flux_components.fleet.file import Member
from flux_components.model.digests import json_digest
from flux_components.model.objects import KUSTOMIZATION_CRD, Ref, annotations, source_of
from flux_components.model.readiness import AWAITED
from flux_components.options import scalars
from flux_components.readiness.rulings import Ruling, ready_again
from flux_components.readiness.telling import Progress, Report, Teller, say_nothing
from flux_components.readiness.tree import Standing, Tree, was_ready
from flux_components.readiness.tree_watch import TreeWatch


class Confirmation:
    """What was ready is noted in the cluster, so that a rerun cannot take what a run broke for an old trouble."""

    def __init__(self, cluster: Cluster, member: Member, report: Report = say_nothing) -> None:
        self._cluster, self._report, self._lifecycle = cluster, report, member.config.lifecycle

    def is_owed(self) -> bool:
        return self._lifecycle.wait_for_ready and bool(self._noted())

    def note_what_is_ready(self) -> None:
        if self._lifecycle.wait_for_ready:
            tree = trees.survey(self._cluster, ()).tree
            running = [ref for ref in tree.members if not tree[ref]["spec"].get("suspend")]
            ready, noted = {_digest(ref) for ref in running if was_ready(tree[ref])}, self._noted()
            if ready - noted:
                self._note(" ".join(sorted(ready | noted)))

    def regressions(self) -> str:
        """What was noted as ready, and is failing."""
        tree, noted = trees.survey(self._cluster, ()).tree, self._noted()
        broken = [one for one in trees.findings(tree, ()) if one.kind == "broken" and _digest(one.ref) in noted]
        return "\n".join(f"{Teller(self._cluster, tree).name(one.ref)} {one.words}." for one in broken)

    def forget(self) -> None:
        if self.is_owed():
            self._note(None)

    def confirm(self, syncs: Sequence[Ref], *, anew: bool) -> None:
        """The stack's own syncs must be ready in any case. With `anew`, no verdict from before this call counts."""
        if not self._lifecycle.wait_for_ready:
            return
        noted, first = self._noted(), trees.survey(self._cluster, syncs)
        for found in trees.findings(first.tree, syncs):
            if found.is_trouble and found.kind != "broken":
                raise ClusterError(f"{found.ref} {found.words}. Undo that, or put it in the file.")
        own = {*syncs, *(source_of(first.tree[ref]) for ref in syncs if first.tree[ref])}
        required = own | {ref for ref in first.tree.members if _digest(ref) in noted}

        def rule(tree: Tree, ref: Ref) -> Ruling:
            return ready_again(required, tree, ref)

        watch = TreeWatch(self._cluster, rule, first.ours.__contains__)
        left_alone = (Standing.SUSPENDED,) if anew else (Standing.SUSPENDED, Standing.READY)
        watch.ask(ref for ref in required & first.tree.members.keys() if first.tree.standing(ref) not in left_alone)
        deadline = time.monotonic() + scalars.seconds(self._lifecycle.ready_timeout)
        subject = "What was ready before this run" if noted else "What the stack syncs"
        watch.wait(lambda: trees.survey(self._cluster, syncs).tree, deadline, Progress(self._report), subject)

    def _noted(self) -> set[str]:
        crd = self._cluster.get(KUSTOMIZATION_CRD, metadata_only=True)
        return {*annotations(crd).get(AWAITED, "").split()} if crd else set()

    def _note(self, digests: str | None) -> None:
        self._cluster.patch(KUSTOMIZATION_CRD, {"metadata": {"annotations": {AWAITED: digests}}})


def _digest(ref: Ref) -> str:
    return json_digest(str(ref))[:10]
