"""Reads what an adoption is planned from, and carries the plan out."""

from collections.abc import Iterable
from dataclasses import replace

from flux_components.adoption import field_managers, helm_records, old_install
from flux_components.adoption.helm_records import Record, Release
from flux_components.adoption.plan import Snapshot
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.clients.kube.marked_objects import live_objects
from flux_components.clients.kube.secrecy import read_secrecy
from flux_components.model.adoption import AdoptChecks, AdoptionWork, left_over_marks
from flux_components.model.marks import Owner
from flux_components.model.objects import CRD, Object, Ref


def take_snapshot(cluster: Cluster, checks: AdoptChecks, *, is_first_run: bool) -> Snapshot:
    scope = checks.scope
    live = live_objects(cluster, checks.objects, scope.root)
    foreign = _whole(cluster, sorted((ref for ref, item in live.items() if not scope.may_resume(item)), key=str))
    namespace = None if scope.is_operator else checks.namespace
    old = old_install.survey(cluster, foreign, scope.root, namespace=namespace)
    if namespace and is_first_run and old_install.are_an_install(live) and not old.labelled:
        old = replace(old, labelled=old_install.find_labelled(cluster, namespace))
    helm = {release: helm_history(cluster, release) for release in helm_records.releases_of(foreign)}
    return Snapshot(old=old, helm=helm, secrecy=read_secrecy(cluster, foreign))


def carry_out(cluster: Cluster, work: AdoptionWork) -> None:
    """Each part can be done twice, and all are done before the first of our marks makes an object ours."""
    owner = Owner(owners=(work.owner,), claim_id=work.claim_id)
    for names in work.releases:
        for record in helm_history(cluster, Release(*names)):
            if changes := record.patch_without(work.taken_from_helm, owner.marks(record.ref, retained=False)):
                cluster.patch(record.ref, changes)
    for ref, item in cluster.get_all(work.leftovers).items():
        old_install.mark(cluster, item, left_over_marks(owner, ref))
    side_by_side(
        lambda item: field_managers.take_over(cluster, item, stays_delivered=work.has_root),
        _whole(cluster, work.adopted),
    )


def helm_history(cluster: Cluster, release: Release) -> list[Record]:
    """Every revision, since a rollback makes an old one current. The latest is last."""
    return sorted(map(Record, stored_revisions(cluster, release)), key=lambda record: record.revision)


def stored_revisions(cluster: Cluster, release: Release) -> list[Object]:
    labels = f"owner=helm,name={release.name}"
    return [
        item for kind in ("Secret", "ConfigMap") for item in cluster.find("v1", kind, release.namespace, labels=labels)
    ]


def _whole(cluster: Cluster, refs: Iterable[Ref]) -> list[Object]:
    """Of a CRD, which is large, the metadata is enough."""
    return [item for item in side_by_side(lambda ref: cluster.get(ref, metadata_only=ref.kind == CRD), refs) if item]
