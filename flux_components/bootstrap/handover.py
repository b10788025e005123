"""Starts the Flux that Git holds, if none runs, and leaves nothing of ours on its objects but the marks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from flux_components.adoption import field_managers
from flux_components.bootstrap.seeds import apply_as_root
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.clients.kube.marked_objects import live_objects
from flux_components.model.marks import GIT, MANAGED_BY
from flux_components.model.objects import (
    CRD,
    VERSION_LABEL,
    Object,
    Ref,
    annotations,
    deliverer_of,
    labels_of,
    namespace_ref,
)
from flux_components.model.publishing import HandoverRecord, Running, RunningRecord
from flux_components.readiness import patience, waiting
from flux_components.run.run import Run
from flux_components.upgrade import crds

Substitute = Callable[[Cluster, Sequence[Object]], tuple[list[Object], bool]]
"""Fills the variables of the root, which comes last, into the objects, and says whether one was secret."""


@dataclass(frozen=True, repr=False)
class Start:
    objects: list[Object]
    """As Git holds them. The root comes last."""
    may_change: bool
    """False for a root that is suspended or has moved on, under which only what is missing is made."""


class Starts(dict[object, Start]):
    """By cluster, what the publisher has found to do."""


def make_namespace(run: Run, record: HandoverRecord) -> None:
    """Bare, for the Secrets. Git's labels come before any pod does."""
    cluster, ref = run.recorded_cluster(record), namespace_ref(record.root.namespace)
    if ref in record.objects and not cluster.get(ref, metadata_only=True):
        cluster.apply(_marks_alone(ref, record))


def hand_over(run: Run, record: HandoverRecord, substitute: Substitute) -> None:
    cluster = run.recorded_cluster(record)

    def let_go(item: Object) -> None:
        field_managers.hand_to_flux(cluster, item)
        cluster.apply(_marks_alone(Ref.of(item), record))

    # The claim has admitted them.
    side_by_side(let_go, cluster.get_all(record.objects).values())
    if start := run.memory(Starts).get(record.cluster):
        _start(run, record, start, substitute)


def what_runs(run: Run, record: RunningRecord) -> Running:
    """In a preview, what is about to."""
    if record.checks and record.checks.preview and (start := run.memory(Starts).get(record.cluster)):
        return Running(version=_version_of(start.objects))
    if not (cluster := run.cluster_to_inspect(record)) or not (root := cluster.get(record.root)):
        return Running()
    deployments = waiting.deployments(cluster, record.root.namespace)
    return Running(version=_version_of(deployments), revision=waiting.shown_revision(cluster, root))


def marked(item: Object, record: HandoverRecord) -> Object:
    marks = annotations(_marks_alone(Ref.of(item), record))
    return item | {"metadata": item["metadata"] | {"annotations": annotations(item) | marks}}


def _start(run: Run, record: HandoverRecord, start: Start, substitute: Substitute) -> None:
    cluster, seconds = run.recorded_cluster(record), patience.for_the_cluster(run, record.scope.name)
    objects, has_secrets = substitute(cluster, start.objects)
    live = live_objects(cluster, map(Ref.of, objects), record.root)

    def apply(item: Object) -> Object:
        ref, found = Ref.of(item), live.get(Ref.of(item))
        is_fluxs = found and (record.scope.may_resume(found) or deliverer_of(found) == record.root)
        if found and not (start.may_change and is_fluxs):
            return found
        if ref not in record.objects:
            return apply_as_root(cluster, item, record.root, has_secrets=has_secrets)
        # With the marks from the first moment, so that a run which is killed here can be resumed.
        apply_as_root(cluster, marked(item, record), record.root, has_secrets=has_secrets)
        return cluster.apply(_marks_alone(ref, record))

    def of_kinds(matches: Callable[[Ref], bool]) -> list[Object]:
        return [item for item in objects if matches(Ref.of(item))]

    crds.wait_until_served(cluster, side_by_side(apply, of_kinds(lambda ref: ref.kind == CRD)), seconds)
    side_by_side(apply, of_kinds(lambda ref: ref.kind not in (CRD, "Deployment") and not ref.is_flux_kind))
    deployments = side_by_side(apply, of_kinds(lambda ref: ref.kind == "Deployment"))
    for item in of_kinds(lambda ref: ref.is_flux_kind):
        apply(item)
    if record.timeout:
        names = [item["metadata"]["name"] for item in deployments]
        waiting.wait_for_controllers(cluster, record.root.namespace, names, record.timeout, run.report)


def _marks_alone(ref: Ref, record: HandoverRecord) -> Object:
    marks = record.scope.marks(ref, retained=record.objects[ref] in record.retained) | {MANAGED_BY: GIT}
    place = {"namespace": ref.namespace} if ref.namespace else {}
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "metadata": {"name": ref.name, "annotations": marks} | place,
    }


def _version_of(objects: Iterable[Object]) -> str | None:
    found = (
        item for item in objects if (item["kind"], item["metadata"]["name"]) == ("Deployment", "source-controller")
    )
    return labels_of(next(found, {"metadata": {}})).get(VERSION_LABEL, "").removeprefix("v") or None
