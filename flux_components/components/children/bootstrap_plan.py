"""What a bootstrap is to publish and apply: an install and its syncs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pulumi

from flux_components.components.children import sync as syncing
from flux_components.components.children.contents import Contents
from flux_components.components.children.forecast import syncs_input
from flux_components.components.children.kustomize import kustomize_in_provider
from flux_components.components.children.parent import Parent
from flux_components.components.children.publication import Publication
from flux_components.errors import OptionError
from flux_components.manifests import InstallPlan, plan_install
from flux_components.model.publishing import GENERATION
from flux_components.model.stored import Props
from flux_components.options.bootstrap import Sync
from flux_components.options.settings import DeliverySettings, InstallSettings, refuse_interval_of_shared_source
from flux_components.options.sources import Source
from flux_components.program import Program
from flux_components.render.bootstrap import ROOT, render_syncs
from flux_components.render.release import Manifest
from flux_components.render.root_options import refuse_changes_to_flux, refuse_for_any_root
from flux_components.render.sync import SyncObjects
from flux_components.render.sync_releases import refuse_newer_fields


@dataclass(frozen=True)
class BootstrapPlan:
    """Syncs go by their names, and the root by `ROOT`."""

    install: InstallPlan
    delivery: DeliverySettings
    syncs: list[Sync]
    rendered: Mapping[str, SyncObjects]
    scanned_hosts: Mapping[str, pulumi.Output[str]]
    generation: int | None
    publication: Publication

    @property
    def root(self) -> SyncObjects:
        return self.rendered[ROOT]

    @property
    def contents(self) -> Contents:
        """What the syncs add to the claim."""
        return sum(map(syncing.contents_of_sync, self.rendered.values()), Contents())

    @property
    def for_forecast(self) -> Props:
        settings = {ROOT: self.delivery} | {sync.name: sync.settings for sync in self.syncs}
        syncs = [(objects, settings[name].allow_prune) for name, objects in self.rendered.items()]
        return syncs_input(syncs, self.install.placeholders, self.publication.without_overlay.objects)


def check_bootstrap(settings: InstallSettings, source: Source, root: DeliverySettings, syncs: list[Sync]) -> None:
    refuse_for_any_root(source, root)
    syncing.check_flux_can_sync("controllers", settings.controllers.selected)
    for sync in syncs:
        if not sync.source:
            refuse_interval_of_shared_source(sync.arguments, sync.name)
        if root.health_checks is True and any(other.name == settings.namespace for other in sync.dependencies):
            raise OptionError(
                "syncs",
                f'"{sync.name}" is after the root, which with health_checks=True waits for it. Drop that after.',
            )


def plan_bootstrap(
    parent: Parent,
    settings: InstallSettings,
    source: Source,
    delivery: DeliverySettings,
    syncs: list[Sync],
    generation: int | None,
    **secret_names: str,
) -> BootstrapPlan:
    """`secret_names` are those of the root's Secrets, by role."""
    install = plan_install(settings, Program.current().releases, kustomize_in_provider)
    sources = {ROOT: source} | {sync.name: sync.source for sync in syncs if sync.source}
    scans = {name: syncing.scan_host_keys(parent, prefix_of(name), one, one.auth) for name, one in sources.items()}
    scanned_hosts = {name: step.output("known_hosts") for name, step in scans.items() if step}
    rendered = render_syncs(
        install.namespace,
        source,
        delivery,
        syncs,
        controllers=settings.controllers,
        secret_names=secret_names,
        health_timeout=parent.lifecycle.ready_timeout,
        scanned_hosts=scanned_hosts,
    )
    if generation:
        rendered[ROOT].kustomization["metadata"].setdefault("annotations", {})[GENERATION] = str(generation)
    for objects in rendered.values():
        refuse_newer_fields(objects, settings.version)
    _refuse_shared_secret_names(rendered.values(), install.pull_secret)
    publication = Publication(
        settings,
        install.objects,
        [*rendered.values()],
        delivery.variables,
        install.placeholders,
        is_shared=bool(generation),
    )
    flux_objects = [item for objects in rendered.values() for item in objects.flux_objects]
    refuse_changes_to_flux(delivery, [*install.objects, *flux_objects], install.placeholders)
    return BootstrapPlan(install, delivery, syncs, rendered, scanned_hosts, generation, publication)


def _refuse_shared_secret_names(syncs: Iterable[SyncObjects], pull_secret: Manifest | None) -> None:
    secrets = [pull_secret, *(secret for objects in syncs for secret in objects.secrets.values())]
    for name, count in Counter(secret["metadata"]["name"] for secret in secrets if secret).items():
        if count > 1:
            raise OptionError(
                "syncs", f'two Secrets would be called "{name}". Rename the sync, or the Secret that you named so.'
            )


def prefix_of(sync_name: str) -> str:
    return "" if sync_name == ROOT else f"sync-{sync_name}-"
