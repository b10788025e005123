"""Reads who sets the operator's objects or the FluxInstance, and takes them back from Git."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from flux_components.adoption import field_managers
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.errors import ClusterError, OutageError
from flux_components.flux_operator import handover_rules
from flux_components.flux_operator.handover_rules import Snapshot, is_of_sync
from flux_components.model.objects import CRD, Object, Ref, annotations, deliverer_of, is_terminating
from flux_components.model.operator_handover import (
    SKIPPED,
    CopiesInGit,
    HandoverReceipt,
    OperatorHandoverRecord,
    Settings,
)
from flux_components.run.run import Run

_OF_A_CHILD = "pulumi.com/patchFieldManager"


def settle(run: Run, old: OperatorHandoverRecord | None, new: OperatorHandoverRecord) -> OperatorHandoverRecord:
    if not (ours := new.checks) or not (cluster := run.cluster_to_inspect(new)):
        return new
    last = old.seeded if old and old.cluster == new.cluster else None
    snapshot = take_snapshot(cluster, {**(last.objects if isinstance(last, Settings) else {}), **ours.objects})
    copy = run.memory(CopiesInGit).get(new.cluster)
    copy = copy if copy and Ref.of(copy) in ours.objects else None
    if not new.in_git:
        handover_rules.refuse_rival(ours.objects, snapshot)
        if copy and SKIPPED not in annotations(snapshot.live.get(Ref.of(copy), copy)):
            handover_rules.refuse_coming_rival(ours.objects, copy)
        seeded, notice = handover_rules.plan_taking_back(ours, snapshot)
        return replace(new, take_back=seeded or None, notice=notice)
    handover_rules.refuse_marks_in_git(snapshot)
    if old and old.cluster == new.cluster and not old.in_git:
        handover_rules.refuse_handing_over_part(ours, snapshot)
    if not isinstance(last, Settings):
        return replace(new, notice=handover_rules.handover_notice(ours, snapshot, copy))
    handover_rules.refuse_edits(last, ours, snapshot)
    return new


def receipt(run: Run, old: OperatorHandoverRecord | None, new: OperatorHandoverRecord) -> HandoverReceipt:
    """The provider's annotation goes only after the state has let go, so a run that was cut short leaves it."""
    if not new.in_git or not new.checks:
        return HandoverReceipt()
    refs = [ref for ref in new.checks.objects if ref.kind != CRD and not is_of_sync(ref)]
    is_switching = old is not None and not old.in_git
    if not (cluster := run.cluster_to_inspect(new)):
        return HandoverReceipt(former_children=tuple(refs) * is_switching)
    live = cluster.get_all(refs).items()
    return HandoverReceipt(
        former_children=tuple(ref for ref, item in live if is_switching or _OF_A_CHILD in annotations(item))
    )


def take_back(run: Run, record: OperatorHandoverRecord) -> None:
    """Have the provider's next apply replace all that Git, or the seed, has set."""
    if record.take_back:
        cluster = run.recorded_cluster(record)
        live = take_snapshot(cluster, record.take_back).live.values()
        side_by_side(lambda item: field_managers.take_over(cluster, item, stays_delivered=False), live)


@contextlib.contextmanager
def unless_applied_from_git(cluster: Cluster, instance: Ref) -> Iterator[None]:
    """For the default mode's wait, during which the sync may bring a copy. That explains a failure best too."""

    def refuse() -> None:
        always_set: Object = {"spec": {"distribution": {}, "kustomize": {}}}
        handover_rules.refuse_rival({instance: always_set}, take_snapshot(cluster, [instance]))

    try:
        yield
    except OutageError:
        raise
    except ClusterError:
        refuse()
        raise
    refuse()


def take_snapshot(cluster: Cluster, refs: Iterable[Ref]) -> Snapshot:
    found = side_by_side(lambda ref: cluster.get(ref, metadata_only=ref.kind == CRD), refs)
    live = {Ref.of(item): item for item in found if item and not is_terminating(item)}
    deliverers = side_by_side(cluster.get, {*filter(None, map(deliverer_of, live.values()))})
    return Snapshot(live=live, deliverers={Ref.of(item): item for item in deliverers if item})
