"""Reads what an upgrade is judged and planned from, and migrates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from flux_components.clients.kube.api_versions import objects_of
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.clients.kube.secrecy import read_secrecy
from flux_components.errors import ApiError, ClusterError
from flux_components.model.crds import storage_version
from flux_components.model.objects import KUSTOMIZE_API, Object, Ref, crd_ref, is_terminating, listing
from flux_components.model.upgrade import MigrationChecks
from flux_components.upgrade import compatibility, migration
from flux_components.upgrade.compatibility import Installed
from flux_components.upgrade.migration import Move, Versions

_BATCH = 250


@dataclass(frozen=True)
class Plan:
    moves: list[Move]
    outdated: str | None
    """A warning about what only the user can migrate."""


def plan_upgrade(cluster: Cluster, version: str, wanted: Versions, checks: MigrationChecks | None = None) -> Plan:
    """Raises OptionError for a release that cannot follow the cluster's."""
    installed, checks = read_installed(cluster, wanted), checks or MigrationChecks()
    compatibility.refuse_unsafe_change(installed, version, wanted, is_in_git=checks.is_in_git)
    losing = [crd for crd in installed.crds if migration.dropped_versions(crd, wanted)]
    kustomizations = cluster.find(KUSTOMIZE_API, "Kustomization") if losing else []
    outdated = migration.outdated_manifests(losing, kustomizations, version, wanted)
    dropped = ((crd, migration.dropped_fields(crd, checks.spec_fields or {})) for crd in installed.crds)
    at_risk = ((one, lost) for crd, lost in dropped if lost for one in objects_of(cluster, crd, metadata_only=False))
    warnings = (outdated, migration.lost_settings(at_risk, version))
    return Plan(plan_moves(cluster, losing, wanted), "\n".join(filter(None, warnings)) or None)


def read_installed(cluster: Cluster, crd_names: Iterable[str]) -> Installed:
    found = side_by_side(lambda name: cluster.get(crd_ref(name)), sorted(crd_names))
    crds = [crd for crd in found if crd and not is_terminating(crd)]
    if not crds or any(map(compatibility.release_of, crds)):
        return Installed(crds)
    return Installed(crds, cluster.find("apps/v1", "Deployment", labels=compatibility.IN_STEP_WITH_FLUX))


def plan_moves(cluster: Cluster, crds: Iterable[Object], wanted: Versions) -> list[Move]:
    losing = [crd for crd in crds if migration.dropped_versions(crd, wanted)]
    return [*filter(None, side_by_side(lambda crd: migration.plan_move(crd, objects_of(cluster, crd)), losing))]


def migrate(cluster: Cluster, move: Move, report: Callable[[str], None]) -> None:
    """Each write stands alone and the CRD's record goes last, so a run that is cut short can simply be repeated."""
    version = storage_version(move.crd)
    for start in range(0, len(move.objects), _BATCH):
        batch = move.objects[start : start + _BATCH]
        if refusals := list(filter(None, side_by_side(lambda item: _rewrite(cluster, item), batch))):
            raise ClusterError(
                f"version: these objects could not be migrated to {version}, so Flux was left as it is:\n"
                f"{listing(refusals, most=5)}\nCorrect that, or delete them, then run again."
            )
        report(f"Migrated {start + len(batch)} of {move}.")
    if move.stored:
        cluster.patch(Ref.of(move.crd), {"status": {"storedVersions": [version]}}, "status")


def _rewrite(cluster: Cluster, item: Object) -> str | None:
    """Returns why the API server refused, if it did."""
    ref = Ref.of(item)
    try:
        if migration.has_older_managers(item):
            cluster.edit_metadata(item, lambda now: {"managedFields": migration.managers_in(ref.api_version, now)})
        else:
            # Any write stores the object in the storage version.
            cluster.patch(ref, {})
    except ApiError as error:
        if not read_secrecy(cluster, [item]).may_hold_secret(item):
            return f"{ref}: {error}"
        retry = f"kubectl patch {ref.kind.lower()}.{ref.group} {ref.name} -n {ref.namespace} --type=merge -p '{{}}'"
        return f"{ref}: HTTP {error.status}. The message may quote a secret. To read it: {retry}"
    return None
