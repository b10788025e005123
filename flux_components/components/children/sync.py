"""The children of one sync, for every component that syncs."""

from collections.abc import Iterable
from dataclasses import dataclass

import pulumi

from flux_components.components.children.children import Children
from flux_components.components.children.contents import Contents
from flux_components.components.children.parent import After, Parent
from flux_components.errors import OptionError
from flux_components.model.objects import NEEDED_TO_SYNC, Ref
from flux_components.model.stored import inputs
from flux_components.options import addresses
from flux_components.options.credentials import SshAuth
from flux_components.options.inputs import lift
from flux_components.options.parts import Part
from flux_components.options.sources import GitSource, Source
from flux_components.render.release import Manifest
from flux_components.render.sync import SyncObjects
from flux_components.steps.host_keys import HostKeys
from flux_components.steps.ready import SyncReady


@dataclass
class SyncChildren:
    """The children of one sync.

    Attributes:
        source: The GitRepository, OCIRepository or Bucket, unless the sync shares another's.
        kustomization: The Kustomization.
        secrets: The Secrets that it owns, by role.
        config_map: The ConfigMap of its variables.
        ready: The step that waits for Flux, unless `wait_for_ready` is False or the sync is suspended. Its
            `revision` is the applied one.
    """

    source: pulumi.CustomResource | None
    kustomization: pulumi.CustomResource
    secrets: dict[str, pulumi.CustomResource]
    config_map: pulumi.CustomResource | None
    ready: SyncReady | None = None

    @property
    def resources(self) -> list[pulumi.CustomResource]:
        return [*self.secrets.values(), *filter(None, (self.config_map, self.source, self.kustomization))]


def check_flux_can_sync(argument: str, components: Iterable[str]) -> None:
    refuse_missing_controllers(argument, components, NEEDED_TO_SYNC, "sync")


def refuse_missing_controllers(argument: str, components: Iterable[str], needed: Iterable[str], subject: str) -> None:
    if missing := set(needed).difference(components):
        raise OptionError(argument, f"does not run {min(missing)}, which a {subject} needs. Add it to the components.")


def scan_host_keys(parent: Parent, prefix: str, source: Source | None, auth: object) -> HostKeys | None:
    if not (isinstance(source, GitSource) and isinstance(auth, SshAuth) and auth.scan_host_keys):
        return None
    props = inputs(host=lift(addresses.ssh_host, source.url))
    return HostKeys(parent.name(f"{prefix}host-keys"), props, parent.options())


def contents_of_sync(objects: SyncObjects) -> Contents:
    ref = Ref.of(objects.kustomization).stored
    return Contents(
        objects=(
            *((Part.SECRETS, secret) for secret in objects.secrets.values()),
            *((Part.SYNC, item) for item in (objects.config_map, *objects.flux_objects) if item),
        ),
        needs=tuple(objects.needs),
        pruning=(ref,) if objects.kustomization["spec"]["deletionPolicy"] != "Orphan" else (),
    )


def make_sync_inputs(
    children: Children, prefix: str, objects: SyncObjects, after: After
) -> tuple[dict[str, pulumi.CustomResource], pulumi.CustomResource | None]:
    """Its Secrets by role, and the ConfigMap of its variables."""
    secrets = {
        role: children.object(prefix + role, item, Part.SECRETS, after) for role, item in objects.secrets.items()
    }
    variables = objects.config_map
    return secrets, children.object(f"{prefix}variables", variables, Part.SYNC, after) if variables else None


def make_sync_objects(children: Children, prefix: str, objects: SyncObjects, after: After = ()) -> SyncChildren:
    def make(suffix: str, manifest: Manifest, earlier: After) -> pulumi.CustomResource:
        return children.object(prefix + suffix, manifest, Part.SYNC, [*after, *earlier])

    secrets, config_map = make_sync_inputs(children, prefix, objects, after)
    read_by_flux = [*secrets.values(), *filter(None, [config_map])]
    source = make("source", objects.source, read_by_flux) if objects.source else None
    kustomization = make("kustomization", objects.kustomization, [*filter(None, [source]), *read_by_flux])
    return SyncChildren(source, kustomization, secrets, config_map)
