"""FluxSync."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children import sync as syncing
from flux_components.components.children.forecast import syncs_input
from flux_components.components.children.guard import make_guard
from flux_components.components.children.parent import Parent, Policy
from flux_components.components.children.waiting import WaitingSyncs, make_sync_ready
from flux_components.components.installer import Installer
from flux_components.components.placement import Placement
from flux_components.errors import OptionError
from flux_components.model.objects import NEEDED_TO_SYNC
from flux_components.options import scalars
from flux_components.options.arguments import DeliveryArgs, LifecycleArgs
from flux_components.options.existing import Existing
from flux_components.options.inputs import is_late, lift, refuse_unknown
from flux_components.options.kustomization import Dependency, dependency
from flux_components.options.parts import Part
from flux_components.options.settings import (
    DeliverySettings,
    delivery_settings,
    lifecycle_settings,
    refuse_interval_of_shared_source,
)
from flux_components.options.sources import Source, SourceMaker, SourceRef, any_source, of_manifests
from flux_components.program import Program
from flux_components.render.lockdown import exempt_from_lockdown
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.secrets import Need
from flux_components.render.sync import SyncObjects, as_fields, render_kustomization, render_source
from flux_components.render.sync_releases import refuse_newer_fields
from flux_components.steps.claim import Claim
from flux_components.steps.guard import Guard
from flux_components.steps.host_keys import HostKeys
from flux_components.steps.ready import SyncReady

_OWN_ARGUMENTS = ("install", "namespace", "after", "object_name")
_READ_BY_THE_KUSTOMIZATION = ("decryption", "remote-kubeconfig", "variables")


class FluxSyncArgs(DeliveryArgs, LifecycleArgs):
    """The keyword arguments of `FluxSync` that it shares with other components."""

    source: "Source | SourceMaker | SourceRef | FluxSync"


class FluxSync(pulumi.ComponentResource):
    """A Kustomization, and the source that it applies unless that is shared.

    Args:
        name: The component's name.
        opts: Resource options. With no provider, the sync uses its installer's.
        install: The installer whose Flux runs this sync. The sync lives in its namespace.
        namespace: Instead of `install`, when Flux is managed elsewhere: an existing namespace for the sync.
        after: What must be ready before this one is applied: syncs, names of Kustomizations, or a `Dependency`.
        object_name: The name of the source and the Kustomization. By default the component's first name.
        **args: See `SyncArgs` and `LifecycleArgs`. `source` may also be another `FluxSync` of the namespace, whose
            source it then shares, or a `SourceRef`.

    Attributes:
        revision: The applied revision, such as `main@sha1:...`, as of the last change or refresh. None if
            `wait_for_ready` is False, or the sync is suspended.
        namespace: The namespace of the sync's objects.
        object_name: The name of the source and the Kustomization.
        source: The GitRepository, OCIRepository or Bucket. None with a `SourceRef`.
        kustomization: The Kustomization.
        secrets: The Secrets that it owns, by role: `auth`, `registry`, `tls`, `proxy`, `verify`, `trusted-root`,
            `sts`, `sts-tls`, `decryption`, `remote-kubeconfig` and `variables`. Each is named `<object_name>-<role>`.
        config_map: The ConfigMap of the variables.
        host_keys: The step that scanned the host keys, with `scan_host_keys`.
        provider: The Kubernetes provider of these children.
        claim: The step that refuses takeovers, and deletes on destroy.
        guard: The step that stops a destroy which would take something along.
        ready: The step that waits for Flux, unless `wait_for_ready` is False.
    """

    revision: pulumi.Output[str | None]
    namespace: pulumi.Output[str]
    object_name: pulumi.Output[str]
    source: pulumi.CustomResource | None
    kustomization: pulumi.CustomResource
    secrets: dict[str, pulumi.CustomResource]
    config_map: pulumi.CustomResource | None
    host_keys: HostKeys | None
    provider: pulumi.ProviderResource
    claim: Claim
    guard: Guard
    ready: SyncReady | None
    _objects: SyncObjects
    _policy: Policy
    _owner_of_source: "FluxSync | None"

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        install: Installer | None = None,
        namespace: pulumi.Input[str] | Existing | None = None,
        after: "Sequence[FluxSync | str | Dependency]" = (),
        object_name: str | None = None,
        **args: Unpack[FluxSyncArgs],
    ) -> None:
        refuse_unknown("FluxSync", args, [*FluxSyncArgs.__annotations__, *_OWN_ARGUMENTS])
        source = _source(args.get("source"))
        settings, lifecycle = delivery_settings(args), lifecycle_settings(args)
        place = Placement.of(name, install, namespace, object_name, subject="sync", controllers=NEEDED_TO_SYNC)
        earlier = _earlier(after)
        owner = self._owner_of_source = source if isinstance(source, FluxSync) else None
        if not isinstance(source, Source):
            refuse_interval_of_shared_source(args, name)
        super().__init__("flux-components:index:FluxSync", name, None, opts)
        end_outputs = pulumi_internals.begin_outputs()
        parent = place.parent(self, lifecycle, opts)
        policy = Policy.of(parent)

        self.host_keys = syncing.scan_host_keys(parent, "", source, source.auth) if isinstance(source, Source) else None
        objects = _render(parent, source, settings, earlier, self.host_keys)
        self._objects, self._policy = objects, policy
        if owner:
            place = replace(place, namespace=_beside(owner, place.namespace, policy))
        if flux := place.flux:
            exempt_from_lockdown(objects, flux.controllers)
            refuse_newer_fields(objects, flux.exact_version)
            if flux.needs_of_syncs is not None and not earlier and not parent.opts.depends_on:
                flux.needs_of_syncs.extend(need for need in objects.needs if not _is_late(need))
        syncs = syncs_input([(_with_shared_source(objects), settings.allow_prune)], Placeholders())

        before = [other.ready or other.guard for other in earlier if isinstance(other, FluxSync)]
        before += [owner.guard] if owner else []
        children = place.claim(parent, syncing.contents_of_sync(objects), after=before, checks={"syncs": syncs})
        made = syncing.make_sync_objects(children, "", objects)
        self.guard = make_guard(children, made.resources)
        waits = [self.guard, *place.waits]
        names = [other.name for other in earlier if isinstance(other, Dependency)]
        self.ready = make_sync_ready(children, "", objects, objects, waits, names)
        Program.current().memory(WaitingSyncs).note(place.object_name, self.ready or self.guard)

        self.claim, self.provider = children.claim, children.provider.resource
        self.source, self.kustomization = owner.source if owner else made.source, made.kustomization
        self.secrets, self.config_map = made.secrets, made.config_map
        self.namespace, self.object_name = self.claim.namespace, self.claim.output("object_name")
        self.revision = self.ready.revision if self.ready else pulumi.Output.from_input(None)
        self.register_outputs({"revision": self.revision, "namespace": self.namespace, "objectName": self.object_name})
        end_outputs()


def _source(value: Any) -> Source | SourceRef | FluxSync:
    """A sync that is given stands for the one that makes its source."""
    if not isinstance(value, FluxSync):
        return of_manifests("source", value) if isinstance(value, SourceRef) else any_source("source", value)
    if value._objects.source or value._owner_of_source:
        return value._owner_of_source or value
    raise OptionError("source", f'"{value.pulumi_resource_name}" makes no source. Pass the same SourceRef instead.')


def _beside(owner: FluxSync, place: pulumi.Input[str], policy: Policy) -> pulumi.Input[str]:
    """The namespace, once it is seen to be that of the sync whose source is shared."""
    name = owner.pulumi_resource_name
    if Part.SYNC in policy.retained and Part.SYNC not in owner._policy.retained:
        raise OptionError(
            "retain",
            f'what this sync retains stands on the source of "{name}", which destroy would delete. '
            'Add retain=["sync"] there.',
        )

    def same(ours: str, theirs: str) -> str:
        if ours != theirs:
            raise OptionError("source", f'"{name}" is in another namespace. Pass SourceRef(..., namespace=...).')
        return ours

    return lift(same, place, owner.namespace)


def _with_shared_source(objects: SyncObjects) -> SyncObjects:
    """For the forecast, which in a preview may find the source missing or about to change."""
    if not (shared := objects.shared):
        return objects
    secrets = {f"shared-{role}": secret for role, secret in shared.secrets.items()}
    return replace(objects, source=shared.source, secrets=objects.secrets | secrets)


def _render(
    parent: Parent,
    source: Source | SourceRef | FluxSync,
    settings: DeliverySettings,
    earlier: list[FluxSync | Dependency],
    keys: HostKeys | None,
) -> SyncObjects:
    objects = SyncObjects(NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER)
    if isinstance(source, FluxSync):
        theirs, named = source._objects, Placeholders({NAME_PLACEHOLDER: source.object_name})
        of_source = {role: one for role, one in theirs.secrets.items() if role not in _READ_BY_THE_KUSTOMIZATION}
        objects.shared = SyncObjects("", "", source=named.fill(theirs.source), secrets=named.fill(of_source))
    elif not isinstance(source, SourceRef):
        render_source(objects, source, settings.interval, keys.output("known_hosts") if keys else None)
    read = source if isinstance(source, SourceRef) else (objects.shared or objects).source
    depends_on = [_reference(other) for other in earlier]
    timeout = parent.lifecycle.ready_timeout
    render_kustomization(objects, settings, read, depends_on=depends_on, health_timeout=timeout)
    objects.is_held |= any(other._objects.is_held for other in earlier if isinstance(other, FluxSync))
    return objects


def _earlier(after: Any) -> list[FluxSync | Dependency]:
    return [
        other if isinstance(other, FluxSync) else dependency("after", other) for other in scalars.items("after", after)
    ]


def _reference(other: FluxSync | Dependency) -> dict[str, pulumi.Input[str]]:
    return (
        as_fields(other) if isinstance(other, Dependency) else {"name": other.object_name, "namespace": other.namespace}
    )


def _is_late(need: Need) -> bool:
    return is_late(need.name) or is_late(need.key_sets)
