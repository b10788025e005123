"""Clusters that are bootstrapped from one Git path or OCI tag, where one commit changes them all."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import FluxError, UnreachableError
from flux_components.fleet import live
from flux_components.fleet.file import Fleet, Member
from flux_components.fleet.project import Project, anchored_origin
from flux_components.fleet.stacks import ClusterStack
from flux_components.manifests import render
from flux_components.model.crds import version_names
from flux_components.model.objects import CRD, annotations
from flux_components.model.publishing import GENERATION
from flux_components.options.arguments import LifecycleArgs
from flux_components.options.controllers import Controllers
from flux_components.options.sources import GitSource
from flux_components.upgrade import migrating, migration

_GENERATION_KEY = "shared_generation"
# Not published, at whichever depth they stand.
_EACH_CLUSTERS_OWN = {
    *LifecycleArgs.__annotations__,
    *("allow_prune", "commit_options", "distribution", "variables", "url", "push_auth", "push_proxy", "push_tls"),
    *("auth", "decryption", "proxy", "registry_credentials", "signing", "tls", "verify"),
}


def shared_roots(fleet: Fleet) -> list[list[Member]]:
    """The clusters of each root that has several. Refuses a file that promises them what one root cannot give."""
    roots: dict[object, list[Member]] = defaultdict(list)
    for member in fleet.members:
        if member.config.mode in ("git", "oci"):
            roots[_root_of(member)].append(member)
    shared = [members for members in roots.values() if len(members) > 1]
    for first, *others in shared:
        for member in others:
            _check_fits(member, first)
    return shared


def _root_of(member: Member) -> tuple[object, ...]:
    config, source = member.config, member.config.arguments["source"]
    if isinstance(source, GitSource):
        url = source.url.removesuffix(".git") if isinstance(source.url, str) else source.url
        return url, source.branch, config.delivery.path
    return getattr(source, "url", None), getattr(source, "tag", None)


def _check_fits(member: Member, first: Member) -> None:
    cause = f'this cluster shares its root with "{first.name}", and one commit changes both at once'
    way_on = "To go in waves, use the mode install, or give each wave a path or tag of its own."
    if member.wave != first.wave:
        raise member.error("wave", f"{cause}, so waves do not apply. Give them the same wave. {way_on}")
    if member.config.version != first.config.version:
        raise member.error("flux.version", f"{cause}. Give them the same version. {way_on}")
    if _generation(member) is None or _generation(member) != _generation(first):
        raise member.error(
            f"flux.{_GENERATION_KEY}", f"{cause}. Give them the same number, and raise it for each shared change."
        )
    ours, theirs = _shared(member.options), _shared(first.options)
    for key in sorted({*ours, *theirs} - {"version", "path"}):
        if ours.get(key) != theirs.get(key):
            owner, other = (member, first) if key in ours else (first, member)
            raise owner.error(
                f"flux.{key}",
                f'differs from that of "{other.name}", which shares this root, and would be published for both. '
                "Move it to the defaults, and keep what differs in variables.",
            )


def _shared(options: Any) -> Any:
    if isinstance(options, Mapping):
        return {key: _shared(value) for key, value in options.items() if key not in _EACH_CLUSTERS_OWN}
    return [*map(_shared, options)] if isinstance(options, list) else options


def _generation(member: Member) -> int | None:
    return member.config.arguments.get(_GENERATION_KEY)


@dataclass(frozen=True)
class Progress:
    """How a cluster stands to its root's next commit. `follows` if its Flux would apply that by itself."""

    member: Member
    follows: bool = False
    has_applied: bool = False
    must_migrate: bool = False
    obstacle: str | None = None


def progress_of(project: Project, member: Member) -> Progress:
    """It makes the refusals of a migration, and writes nothing."""
    adopts = member.config.lifecycle.adopt
    try:
        outputs = ClusterStack(project, member).outputs("cluster", "version", "namespace", "sync")
        if not outputs.get("cluster") and not adopts:
            return Progress(member)
        try:
            cluster = live.reach(member)
            uid = cluster.uid()
        except UnreachableError as error:
            is_same_release = outputs.get("version") == member.config.version
            return Progress(member, True, obstacle=None if is_same_release else str(error))
        if outputs.get("cluster", uid) != uid:
            return Progress(member, True, obstacle="Its kubeconfig leads to another cluster than its stack's.")
        root = live.first_sync(cluster, outputs)
        has_applied = bool(root and annotations(root).get(GENERATION) == str(_generation(member)))
        return Progress(member, True, has_applied, must_migrate=bool(_moves(cluster, project.fleet, member)))
    except FluxError as error:
        return Progress(member, True, obstacle=str(error))


def obstacles(clusters: Sequence[Progress], chosen: Sequence[Member]) -> dict[str, str]:
    """Why the root may not change now, by cluster."""
    names = {member.name for member in chosen}
    left_out = "--select leaves it out, and the commit would change it all the same. Select it too."
    found = {one.member.name: one.obstacle for one in clusters if one.obstacle}
    return found | {one.member.name: left_out for one in clusters if one.follows and one.member.name not in names}


def migrate(fleet: Fleet, member: Member, report: Callable[[str], None]) -> str | None:
    """Returns what stood in the way."""
    try:
        cluster = live.reach(member)
        for move in _moves(cluster, fleet, member):
            migrating.migrate(cluster, move, report)
    except FluxError as error:
        return str(error)
    return None


def _moves(cluster: Cluster, fleet: Fleet, member: Member) -> list[migration.Move]:
    config = member.config
    origin = anchored_origin(config.arguments.get("distribution", ""), fleet.folder)
    wanted = _api_versions(config.version, origin, config.controllers.selected)
    return migrating.plan_upgrade(cluster, config.version, wanted).moves


@functools.cache
def _api_versions(version: str, origin: str, components: tuple[str, ...]) -> migration.Versions:
    objects = render(version=version, distribution=origin, controllers=Controllers(components=components))
    return {item["metadata"]["name"]: version_names(item) for item in objects if item["kind"] == CRD}
