"""FluxHelmRelease."""

from collections.abc import Sequence
from typing import Any, Unpack

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.children import Children
from flux_components.components.children.contents import Contents
from flux_components.components.children.forecast import syncs_input
from flux_components.components.children.guard import make_guard
from flux_components.components.children.parent import After
from flux_components.components.children.sync import scan_host_keys
from flux_components.components.children.waiting import WaitingSyncs, asked_for
from flux_components.components.installer import Installer
from flux_components.components.placement import Placement
from flux_components.errors import OptionError
from flux_components.model.objects import Ref, source_named_by
from flux_components.options import scalars
from flux_components.options.existing import Existing
from flux_components.options.helm import HelmReleaseArgs, helm_release_settings
from flux_components.options.inputs import refuse_unknown
from flux_components.options.kustomization import Dependency, dependency
from flux_components.options.parts import Part
from flux_components.options.scalars import LONGEST_RELEASE_NAME
from flux_components.options.settings import lifecycle_settings
from flux_components.options.sources import GitSource
from flux_components.program import Program
from flux_components.render.helm import HelmObjects, render_chart_source, render_release
from flux_components.render.lockdown import exempt_from_lockdown
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.sync import as_fields
from flux_components.render.sync_releases import refuse_newer_fields
from flux_components.steps.claim import Claim
from flux_components.steps.guard import Guard
from flux_components.steps.host_keys import HostKeys
from flux_components.steps.ready import ReleaseReady

_OWN_ARGUMENTS = ("install", "namespace", "after", "object_name")
_CONTROLLERS = ("source-controller", "helm-controller")


class FluxHelmRelease(pulumi.ComponentResource):
    """A HelmRelease, with its source and its values.

    Args:
        name: The component's name.
        opts: Resource options. With no provider, it uses its installer's.
        install: The installer whose Flux runs this release. The HelmRelease lives in its namespace.
        namespace: Instead of `install`, when Flux is managed elsewhere: an existing namespace for the HelmRelease.
        after: What must be ready before this one is released: releases, names of HelmReleases, or a `Dependency`.
        object_name: The name of the source and the HelmRelease. By default the component's first name.
        **args: See `HelmReleaseArgs`.

    Attributes:
        version: The released version of the chart, as of the last change or refresh. None if `wait_for_ready` is
            False, or the release is suspended.
        release_name: Helm's name for the release.
        namespace: The namespace of the HelmRelease.
        object_name: The name of the source and the HelmRelease.
        source: The OCIRepository, HelmRepository, GitRepository or Bucket. None with a `SourceRef`.
        helm_release: The HelmRelease.
        secrets: The Secrets that it owns, by role: `values`, and those of its source.
        config_map: The ConfigMap of the values that are not secret.
        host_keys: The step that scanned the host keys, with `scan_host_keys`.
        provider: The Kubernetes provider of these children.
        claim: The step that refuses takeovers and uninstalls, and deletes on destroy.
        guard: The step that stops a destroy which would take something along.
        ready: The step that waits for Flux, unless `wait_for_ready` is False.
    """

    version: pulumi.Output[str | None]
    release_name: pulumi.Output[str]
    namespace: pulumi.Output[str]
    object_name: pulumi.Output[str]
    source: pulumi.CustomResource | None
    helm_release: pulumi.CustomResource
    secrets: dict[str, pulumi.CustomResource]
    config_map: pulumi.CustomResource | None
    host_keys: HostKeys | None
    provider: pulumi.ProviderResource
    claim: Claim
    guard: Guard
    ready: ReleaseReady | None
    _is_held: bool
    _fetches: dict[str, pulumi.Input[str]]
    """The kind, name and namespace of the source that it reads."""

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        install: Installer | None = None,
        namespace: pulumi.Input[str] | Existing | None = None,
        after: "Sequence[FluxHelmRelease | str | Dependency]" = (),
        object_name: str | None = None,
        **args: Unpack[HelmReleaseArgs],
    ) -> None:
        refuse_unknown("FluxHelmRelease", args, [*HelmReleaseArgs.__annotations__, *_OWN_ARGUMENTS])
        settings, lifecycle = helm_release_settings(args), lifecycle_settings(args)
        place = Placement.of(name, install, namespace, object_name, subject="release", controllers=_CONTROLLERS)
        if settings.release_name is None and len(place.object_name) > LONGEST_RELEASE_NAME:
            raise OptionError("release_name", f'is needed, since "{place.object_name}" is too long for Helm. Pass one.')
        earlier = [_earlier(other) for other in scalars.items("after", after)]
        releases = [other for other in earlier if isinstance(other, FluxHelmRelease)]
        super().__init__("flux-components:index:FluxHelmRelease", name, None, opts)
        end_outputs = pulumi_internals.begin_outputs()
        parent = place.parent(self, lifecycle, opts)

        source = settings.source
        self.host_keys = scan_host_keys(parent, "", source, source.auth) if isinstance(source, GitSource) else None
        objects = HelmObjects(NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER)
        render_chart_source(objects, settings, self.host_keys.output("known_hosts") if self.host_keys else None)
        render_release(objects, settings, lifecycle, depends_on=[*map(_reference, earlier)])
        self._is_held = objects.is_held or any(other._is_held for other in releases)
        if place.flux:
            exempt_from_lockdown(objects, place.flux.controllers)
            refuse_newer_fields(objects, place.flux.exact_version)

        children = place.claim(
            parent,
            _contents(objects, prunes=settings.prune_on_destroy),
            after=[other.ready or other.guard for other in releases],
            checks={"syncs": syncs_input([(objects, settings.allow_prune)], Placeholders())},
        )
        self.guard = make_guard(children, self._make_objects(children, objects))
        names = [other.name for other in earlier if isinstance(other, Dependency)]
        step = None if self._is_held else _make_ready(children, objects, [self.guard, *place.waits], names)
        self.ready = step if lifecycle.wait_for_ready else None
        Program.current().memory(WaitingSyncs).note(_turn(place.object_name), self.ready or self.guard)

        self.claim, self.provider = children.claim, children.provider.resource
        self.namespace, self.object_name = self.claim.namespace, self.claim.output("object_name")
        self.release_name = children.placeholders.resolve(objects.release["spec"]["releaseName"])
        self.version = self.ready.version if self.ready else pulumi.Output.from_input(None)
        self._fetches = children.placeholders.fill(
            {"namespace": NAMESPACE_PLACEHOLDER} | source_named_by(objects.release)
        )
        self.register_outputs({"version": self.version, "releaseName": self.release_name, "namespace": self.namespace})
        end_outputs()

    def _make_objects(self, children: Children, objects: HelmObjects) -> list[pulumi.CustomResource]:
        self.secrets = {role: children.object(role, item, Part.SECRETS) for role, item in objects.secrets.items()}
        self.config_map = children.object("values", objects.config_map, Part.SYNC) if objects.config_map else None
        made = [*self.secrets.values(), *filter(None, [self.config_map])]
        self.source = children.object("source", objects.source, Part.SYNC, made) if objects.source else None
        made += filter(None, [self.source])
        self.helm_release = children.object("release", objects.release, Part.SYNC, made)
        return [*made, self.helm_release]


def _contents(objects: HelmObjects, *, prunes: bool) -> Contents:
    return Contents(
        objects=(
            *((Part.SECRETS, secret) for secret in objects.secrets.values()),
            *((Part.SYNC, item) for item in (objects.config_map, *objects.flux_objects) if item),
        ),
        needs=tuple(objects.needs),
        pruning=(Ref.of(objects.release).stored,) if prunes else (),
    )


def _make_ready(
    children: Children, objects: HelmObjects, after: Sequence[pulumi.Resource], names: Sequence[str]
) -> ReleaseReady:
    digest = children.digest([*objects.flux_objects, objects.config_map, *objects.secrets.values()])

    def make(earlier: After) -> ReleaseReady:
        return children.step(
            ReleaseReady,
            "ready",
            earlier,
            release=children.stored(objects.release),
            borrows_source=not objects.source or None,
            only_asks=not children.parent.lifecycle.wait_for_ready or None,
            digest=pulumi.Output.secret(digest) if objects.secrets else digest,
            asked=asked_for(children, objects.flux_objects),
            timeout=children.parent.timeout,
        )

    return Program.current().memory(WaitingSyncs).in_turn(make, after, [*map(_turn, names)], children.parent.timeout)


def _turn(name: str) -> str:
    """Apart from a Kustomization of that name."""
    return f"HelmRelease/{name}"


def _earlier(other: Any) -> FluxHelmRelease | Dependency:
    if isinstance(other, pulumi.Resource) and not isinstance(other, FluxHelmRelease):
        raise OptionError("after", "Flux has a release wait only for other releases. Pass this in depends_on of opts.")
    return other if isinstance(other, FluxHelmRelease) else dependency("after", other)


def _reference(other: FluxHelmRelease | Dependency) -> dict[str, pulumi.Input[str]]:
    return (
        as_fields(other) if isinstance(other, Dependency) else {"name": other.object_name, "namespace": other.namespace}
    )
