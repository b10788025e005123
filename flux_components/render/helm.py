"""The objects of a Helm release that Flux runs: a source, a HelmRelease, and the values that it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from flux_components.model.marks import PRUNE_ON_DESTROY
from flux_components.model.objects import CHART_LAYER, HELM_API, SOURCE_API
from flux_components.model.secrecy import NO_VALUES
from flux_components.options.helm import HelmReleaseSettings, HelmSource, is_chart_itself, is_helm_repository
from flux_components.options.settings import LifecycleSettings
from flux_components.options.sources import OciSource, SourceRef
from flux_components.render import secrets
from flux_components.render.fields import without_none
from flux_components.render.placeholders import late_values
from flux_components.render.release import Manifest
from flux_components.render.sync import SyncObjects, as_fields, render_source
from flux_components.render.text import to_yaml

_VALUES_KEY = "values.yaml"


@dataclass
class HelmObjects(SyncObjects):
    """They have a HelmRelease, and no Kustomization."""

    release: Manifest = field(default_factory=dict)

    @property
    def flux_objects(self) -> list[Manifest]:
        return [item for item in (self.source, self.release) if item]


def render_chart_source(
    objects: HelmObjects, settings: HelmReleaseSettings, scanned_hosts: pulumi.Input[str] | None
) -> None:
    source = settings.source
    if isinstance(source, HelmSource):
        login, tls = secrets.secret_data(source.auth), secrets.secret_data(source.tls)
        spec = {
            "url": source.url,
            "secretRef": objects.secret_ref("auth", "source.auth", source.auth, login, secrets.LOGIN_KEYS),
            "certSecretRef": objects.secret_ref("tls", "source.tls", source.tls, tls, secrets.TLS_KEYS),
            "interval": settings.interval,
            "timeout": source.timeout,
        }
        objects.source = objects.manifest(SOURCE_API, "HelmRepository", spec=without_none(spec))
    elif not isinstance(source, SourceRef):
        render_source(objects, source, settings.interval, scanned_hosts)
    if isinstance(source, OciSource):
        # A signed chart has a second layer, and unpacking would drop files by Flux's ignore rules.
        layer = CHART_LAYER if source.layer_media_type is None else source.layer_media_type
        objects.source["spec"]["layerSelector"] = {"mediaType": layer, "operation": "copy"}


def render_release(
    objects: HelmObjects,
    settings: HelmReleaseSettings,
    lifecycle: LifecycleSettings,
    *,
    depends_on: Sequence[Mapping[str, pulumi.Input[str]]],
) -> None:
    def chosen(*values: Any) -> Any:
        return next(value for value in values if value is not None)

    # By default Flux takes over any object in the chart's way.
    hands_off = {"disableTakeOwnership": not lifecycle.adopt}
    others = [as_fields(holder) for holder in settings.values_from]
    spec = {
        "releaseName": chosen(settings.release_name, objects.name),
        "targetNamespace": chosen(settings.target_namespace, objects.namespace),
        "storageNamespace": chosen(settings.storage_namespace, settings.target_namespace, objects.namespace),
        "install": hands_off | ({"createNamespace": True} if settings.create_namespace else {}),
        "upgrade": hands_off,
        "valuesFrom": [*others, *_render_values(objects, settings.values)] or None,
        "dependsOn": [dict(other) for other in depends_on] or None,
        "serviceAccountName": settings.service_account,
        "interval": settings.interval,
        "timeout": settings.timeout or lifecycle.ready_timeout,
        "suspend": settings.suspend or None,
    }
    objects.release = objects.manifest(HELM_API, "HelmRelease", spec=without_none(spec | _chart(objects, settings)))
    if settings.prune_on_destroy:
        objects.release["metadata"]["annotations"] = {PRUNE_ON_DESTROY: "true"}
    objects.is_held = settings.suspend or bool(objects.source.get("spec", {}).get("suspend"))


def split_values(values: Any) -> tuple[pulumi.Input[str], pulumi.Output[str] | None]:
    """The values that are not secret and, if any is an Output, those that are. A list goes whole to one side.

    They are text, since Pulumi would drop a null, with which a chart's default is taken out.
    """
    if not any(True for _ in late_values(values)):
        return to_yaml([values]), None

    def text(*, secret: bool) -> pulumi.Output[str]:
        part: pulumi.Output[Any] = pulumi.Output.from_input(_part({"all": values}, secret=secret))
        return part.apply(lambda known: to_yaml([known["all"]]) if known.get("all") else NO_VALUES)

    return text(secret=False), text(secret=True)


async def _part(values: Mapping[str, Any], *, secret: bool) -> dict[str, Any]:
    part = {}
    for key, item in values.items():
        if isinstance(item, dict) and item:
            if inner := await _part(item, secret=secret):
                part[key] = inner
        elif any([await output.is_secret() for output in late_values(item)]) == secret:
            part[key] = item
    return part


def _chart(objects: HelmObjects, settings: HelmReleaseSettings) -> Manifest:
    source = settings.source
    named = (
        as_fields(source) if isinstance(source, SourceRef) else {"kind": objects.source["kind"], "name": objects.name}
    )
    if is_chart_itself(source):
        return {"chartRef": named}
    strategy = None if is_helm_repository(source) else settings.reconcile_strategy or "Revision"
    spec = {"chart": settings.chart, "version": settings.version, "reconcileStrategy": strategy, "sourceRef": named}
    return {"chart": {"spec": without_none(spec)}}


def _render_values(objects: HelmObjects, values: Any) -> list[Manifest]:
    """Not in the HelmRelease, which is applied last: a new chart would first be released with the old values."""
    if isinstance(values, dict) and not values:
        return []
    public, hidden = split_values(values)
    objects.config_map = objects.manifest("v1", "ConfigMap", "-values", data={_VALUES_KEY: public})
    # Whether an Output is secret shows only later, so any Output gets a Secret ready for it.
    secret = objects.secret_ref("values", "values", None, {_VALUES_KEY: hidden}, [])
    holders = [{"kind": "ConfigMap", "name": objects.config_map["metadata"]["name"]}]
    return [*holders, {"kind": "Secret", **secret}] if secret else holders
