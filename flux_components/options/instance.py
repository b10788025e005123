"""The arguments of `FluxInstance`, checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options import addresses, pod_fields, scalars, version_ranges
from flux_components.options.arguments import DeliveryArgs
from flux_components.options.controllers import Controllers
from flux_components.options.credentials import BasicAuth, BearerAuth, DockerConfigAuth
from flux_components.options.existing import Existing
from flux_components.options.inputs import suggestion
from flux_components.options.profiles import deployment_name
from flux_components.options.scalars import instance_of
from flux_components.options.settings import DeliverySettings, Given, delivery_settings
from flux_components.options.sources import Source, any_source

_VARIANTS = ("upstream-alpine", "enterprise-alpine", "enterprise-distroless", "enterprise-distroless-fips")
_COMPONENTS = (
    "source-controller",
    "kustomize-controller",
    "helm-controller",
    "notification-controller",
    "image-reflector-controller",
    "image-automation-controller",
    "source-watcher",
)
FOR_THE_OPERATOR = ("common_labels", "common_annotations")
"""In other components these are the sync's."""
_SCHEDULE = {
    "reconcile_every": "reconcileEvery",
    "reconcile_artifact_every": "reconcileArtifactEvery",
    "reconcile_timeout": "reconcileTimeout",
}
_ARTIFACT = re.compile(r"(?P<repository>oci://[^/]+/[^:@]+)(?P<pin>(?::\w[-.\w]{0,127})?(?:@sha256:[0-9a-f]{64})?)")


@dataclass(frozen=True)
class InstanceSettings:
    version: str
    controllers: Controllers
    variant: str | None
    artifact: pulumi.Input[str] | None
    artifact_auth: BasicAuth | BearerAuth | DockerConfigAuth | Existing | None
    common_labels: Mapping[str, pulumi.Input[str]]
    common_annotations: Mapping[str, pulumi.Input[str]]
    migrate_resources: bool | None
    wait: bool | None
    schedule: Mapping[str, str | None]
    source: Source | None
    delivery: DeliverySettings
    sync_name: str | None

    @property
    def exact_version(self) -> str | None:
        return self.version if scalars.is_exact_version(self.version) else None

    @property
    def oldest_version(self) -> str:
        """The release, or the first minor release that the range admits."""
        return self.exact_version or version_ranges.first_minor(self.version)

    @property
    def newest_version(self) -> str | None:
        """The release, or the last minor release that the range admits. None if the range has no such end."""
        return self.exact_version or version_ranges.last_minor(self.version)

    @property
    def deployments(self) -> list[str]:
        chosen = self.controllers
        return [deployment_name(name, shard) for name in chosen.selected for shard in (None, *chosen.shards_of(name))]


def instance_settings(arguments: Mapping[str, Any]) -> InstanceSettings:
    given, of_sync = Given(arguments), {key: value for key, value in arguments.items() if key not in FOR_THE_OPERATOR}
    settings = InstanceSettings(
        # With no version, the parser of exact ones says that it is required.
        version=given.plain("version", version_ranges.version_or_range) or scalars.flux_version("version", None),
        controllers=_controllers(arguments.get("controllers")),
        variant=given.plain("variant", scalars.one_of(*_VARIANTS)),
        artifact=given.input("distribution", _artifact),
        artifact_auth=given.plain("distribution_auth", instance_of(BasicAuth, BearerAuth, DockerConfigAuth, Existing)),
        common_labels=given.plain("common_labels", pod_fields.labels, {}),
        common_annotations=given.plain("common_annotations", pod_fields.annotations, {}),
        migrate_resources=given.plain("migrate_resources", scalars.flag),
        wait=given.plain("wait", scalars.flag),
        schedule={key: given.plain(argument, scalars.duration) for argument, key in _SCHEDULE.items()},
        source=given.plain("source", any_source),
        delivery=delivery_settings(of_sync),
        sync_name=given.plain("sync_name", scalars.namespace_name),
    )
    needs = dict.fromkeys((*DeliveryArgs.__annotations__, "sync_name"), "source")
    needs |= dict.fromkeys(("distribution_auth", "reconcile_artifact_every"), "distribution")
    for argument, needed in needs.items():
        if of_sync.get(argument) is not None and arguments.get(needed) is None:
            raise OptionError(argument, f"has no effect without {needed}. Pass that too, or drop it.")
    if settings.delivery.suspend or (settings.source and settings.source.suspend):
        raise OptionError(
            "suspend", "the operator waits for its sync, and a suspended one may never be ready. Use a FluxSync."
        )
    return settings


def _controllers(value: Any) -> Controllers:
    controllers = scalars.option_group("controllers", value, Controllers)
    for name in controllers.selected:
        if name not in _COMPONENTS:
            raise OptionError(
                "Controllers.components", f'the operator does not run "{name}". {suggestion(name, _COMPONENTS)}'
            )
    return controllers


def _artifact(argument: str, value: Any) -> str:
    found = _ARTIFACT.fullmatch(value.strip()) if isinstance(value, str) else None
    if not found:
        raise OptionError(
            argument,
            "the operator fetches this from inside the cluster, and only from a registry. Write it as "
            "oci://host/repository:tag, or leave it out to use the releases in the operator's image.",
        )
    return addresses.oci_url(argument, found["repository"]) + found["pin"]
