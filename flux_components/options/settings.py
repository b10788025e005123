"""Components' arguments once they are checked and have their defaults."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options import kustomization, pod_fields, scalars
from flux_components.options.controllers import Controllers
from flux_components.options.credentials import Sops
from flux_components.options.existing import Existing
from flux_components.options.inputs import Parser, checked, plain, refuse_unknown
from flux_components.options.kustomization import (
    HealthCheckExpression,
    IgnoreDrift,
    Image,
    KubeconfigFrom,
    VariablesFrom,
)
from flux_components.options.parts import Part, parts
from flux_components.options.scalars import each, instance_of, record

DEFAULT_NAMESPACE = "flux-system"
_BUILD_METADATA = scalars.one_of_kinds("originAnnotations", "transformerAnnotations")
_FLUXS_OWN_LABELS = ("kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace")


@dataclass(frozen=True)
class LifecycleSettings:
    adopt: bool
    retain: frozenset[Part]
    protect: frozenset[Part]
    force_destroy: bool
    wait_for_ready: bool
    ready_timeout: str


@dataclass(frozen=True)
class InstallSettings:
    version: str
    namespace: pulumi.Input[str]
    existing_namespace: Existing | None
    controllers: Controllers
    distribution: str | os.PathLike[str] | None


@dataclass(frozen=True)
class DeliverySettings:
    path: pulumi.Input[str]
    variables: Mapping[str, pulumi.Input[str]]
    interval: str
    drift_interval: str
    prune: bool
    decryption: Sops | Existing | None
    health_checks: bool | tuple[dict[str, pulumi.Input[str]], ...]
    target_namespace: pulumi.Input[str] | None
    service_account: pulumi.Input[str] | None
    prune_on_destroy: bool
    allow_prune: bool | tuple[str, ...]
    patches: tuple[dict[str, Any], ...]
    images: tuple[Image, ...]
    components: tuple[pulumi.Input[str], ...]
    ignore_missing_components: bool
    name_prefix: pulumi.Input[str] | None
    name_suffix: pulumi.Input[str] | None
    common_labels: Mapping[str, pulumi.Input[str]]
    common_annotations: Mapping[str, pulumi.Input[str]]
    build_metadata: tuple[str, ...]
    variables_from: tuple[VariablesFrom, ...]
    always_substitute: bool
    health_check_expressions: tuple[HealthCheckExpression, ...]
    ignore_drift: tuple[IgnoreDrift, ...]
    retry_interval: str | None
    timeout: str | None
    force: bool
    suspend: bool
    remote_kubeconfig: pulumi.Input[str] | Existing | KubeconfigFrom | None


class Given:
    """Arguments as they were passed. None is the same as leaving one out."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = arguments

    def plain(self, name: str, parse: Parser[Any], default: Any = None) -> Any:
        value = plain(name, self._arguments.get(name))
        return default if value is None else parse(name, value)

    def input(self, name: str, parse: Parser[Any], default: Any = None) -> Any:
        value = self._arguments.get(name)
        return default if value is None else checked(name, value, parse)


def lifecycle_settings(arguments: Mapping[str, Any]) -> LifecycleSettings:
    given = Given(arguments)
    return LifecycleSettings(
        adopt=given.plain("adopt", scalars.flag, False),
        retain=given.plain("retain", parts, frozenset()),
        protect=given.plain("protect", parts, frozenset()),
        force_destroy=given.plain("force_destroy", scalars.flag, False),
        wait_for_ready=given.plain("wait_for_ready", scalars.flag, True),
        ready_timeout=given.plain("ready_timeout", scalars.duration, "5m0s"),
    )


def install_settings(arguments: Mapping[str, Any], version: Parser[str] = scalars.flux_version) -> InstallSettings:
    namespace = arguments.get("namespace")
    return InstallSettings(
        version=version("version", arguments.get("version")),
        namespace=DEFAULT_NAMESPACE if namespace is None else namespace_of(namespace),
        existing_namespace=namespace if isinstance(namespace, Existing) else None,
        controllers=scalars.option_group("controllers", arguments.get("controllers"), Controllers),
        distribution=Given(arguments).plain("distribution", _origin),
    )


def delivery_settings(arguments: Mapping[str, Any]) -> DeliverySettings:
    given, kubeconfig = Given(arguments), arguments.get("remote_kubeconfig")
    settings = DeliverySettings(
        path=given.input("path", scalars.source_path, "./"),
        variables=given.plain("variables", _variables, {}),
        interval=given.plain("interval", scalars.duration, "1m0s"),
        drift_interval=given.plain("drift_interval", scalars.duration, "10m0s"),
        prune=given.plain("prune", scalars.flag, True),
        decryption=given.plain("decryption", instance_of(Sops, Existing)),
        health_checks=given.plain("health_checks", _health_checks, False),
        target_namespace=given.input("target_namespace", scalars.namespace_name),
        service_account=given.input("service_account", scalars.object_name),
        prune_on_destroy=given.plain("prune_on_destroy", scalars.flag, False),
        allow_prune=given.plain("allow_prune", _allowed, False),
        patches=given.plain("patches", kustomization.sync_patches, ()),
        images=given.plain("images", each(record(Image)), ()),
        components=given.plain("components", each(kustomization.component), ()),
        ignore_missing_components=given.plain("ignore_missing_components", scalars.flag, False),
        name_prefix=given.input("name_prefix", kustomization.name_affix),
        name_suffix=given.input("name_suffix", kustomization.name_affix),
        common_labels=given.plain("common_labels", pod_fields.labels, {}),
        common_annotations=given.plain("common_annotations", pod_fields.annotations, {}),
        build_metadata=given.plain("build_metadata", each(_BUILD_METADATA), ()),
        variables_from=given.plain("variables_from", each(record(VariablesFrom)), ()),
        always_substitute=given.plain("always_substitute", scalars.flag, False),
        health_check_expressions=given.plain("health_check_expressions", each(record(HealthCheckExpression)), ()),
        ignore_drift=given.plain("ignore_drift", each(record(IgnoreDrift)), ()),
        retry_interval=given.plain("retry_interval", scalars.duration),
        timeout=given.plain("timeout", scalars.duration),
        force=given.plain("force", scalars.flag, False),
        suspend=given.plain("suspend", scalars.flag, False),
        remote_kubeconfig=None
        if kubeconfig is None
        else kustomization.remote_kubeconfig("remote_kubeconfig", kubeconfig),
    )
    for name, needed in (("ignore_missing_components", "components"), ("health_check_expressions", "health_checks")):
        if getattr(settings, name) and not getattr(settings, needed):
            raise OptionError(name, f"has no effect without {needed}. Pass that too, or drop it.")
    for key in (key for key in settings.common_labels if key in _FLUXS_OWN_LABELS):
        raise OptionError("common_labels", f'Flux tells by "{key}" what is a sync\'s own. Leave it out.')
    return settings


def refuse_interval_of_shared_source(arguments: Mapping[str, Any], sync: str) -> None:
    if arguments.get("interval") is not None:
        raise OptionError(
            "interval",
            f'has no effect on "{sync}", which shares another\'s source. Set it where that source is made, or use '
            "drift_interval.",
        )


def namespace_of(value: Any) -> pulumi.Input[str]:
    if isinstance(value, Existing):
        return value.name("namespace", "Namespace")
    if isinstance(value, pulumi.Resource):
        raise OptionError("namespace", "got a resource. Pass Existing(resource) to use it as it is.")
    return checked("namespace", value, scalars.namespace_name)


def _origin(argument: str, value: Any) -> str | os.PathLike[str]:
    return value if isinstance(value, os.PathLike) else scalars.verbatim(argument, value)


def _variables(argument: str, value: Any) -> dict[str, pulumi.Input[str]]:
    variables = scalars.mapping(argument, value)
    for name in variables:
        if not re.fullmatch(r"[_a-zA-Z][_a-zA-Z0-9]*", name):
            raise OptionError(
                argument, f'Flux cannot substitute "{name}". Use letters, "_" and, after the first, digits.'
            )
    return {name: checked(f'{argument}["{name}"]', item, scalars.setting) for name, item in variables.items()}


def _health_checks(argument: str, value: Any) -> bool | tuple[dict[str, pulumi.Input[str]], ...]:
    if isinstance(value, bool):
        return value
    checks = []
    for index, item in enumerate(scalars.items(argument, value)):
        where = f"{argument}[{index}]"
        check = {key.replace("api_version", "apiVersion"): text for key, text in scalars.mapping(where, item).items()}
        refuse_unknown(where, check, ("apiVersion", "kind", "name", "namespace"))
        if "kind" not in check or "name" not in check:
            raise OptionError(where, 'needs "kind" and "name".')
        checks.append({key: checked(f"{where}.{key}", text, scalars.word) for key, text in check.items()})
    return tuple(checks)


def _allowed(argument: str, value: Any) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) or not isinstance(value, Collection):
        raise OptionError(
            argument, f'got {scalars.described(value)}. Pass True, or a list such as ["Namespace/legacy"].'
        )
    names = tuple(scalars.text(argument, plain(argument, name)).strip() for name in scalars.items(argument, value))
    for name in (name for name in names if not re.fullmatch(r"[A-Za-z0-9]+(/[^/*\s]+){1,2}", name)):
        raise OptionError(
            argument, f'"{name}" names no object. Write Kind/name or Kind/namespace/name, as a refusal does.'
        )
    return names
