"""The keys of `flux` for what stands around Flux itself. Each holds the arguments of components, by their names."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import pulumi

from flux_components.components.age_key import AgeKey
from flux_components.components.flux_helm_release import FluxHelmRelease
from flux_components.components.flux_receiver import FluxReceiver
from flux_components.components.helm_prerequisite import HelmPrerequisite
from flux_components.components.installer import Installer
from flux_components.config.nodes import Node
from flux_components.config.shapes import (
    SECRET,
    TEXT,
    Field,
    Free,
    Listing,
    Record,
    Table,
    fields_of,
    shape_of,
    with_meanings,
)
from flux_components.config.values import located
from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.arguments import LifecycleArgs
from flux_components.options.generated import age_key_settings
from flux_components.options.helm import HelmReleaseArgs, helm_release_settings
from flux_components.options.inputs import suggestion
from flux_components.options.kustomization import Dependency
from flux_components.options.prerequisite import HelmPrerequisiteArgs, prerequisite_settings
from flux_components.options.receiver import ReceiverArgs, ReceiverResource, receiver_settings
from flux_components.options.settings import lifecycle_settings

Arguments = Mapping[str, Any]

ROOT = "root"
"""The name of the first sync."""
_KEY = r"(?:\\.|[^.\[\]\\])+"
_PATH = re.compile(rf"{_KEY}(?:\.{_KEY}|\[[0-9]{{1,5}}\])*")
_CONTROLLERS = {"helm_releases": ("source-controller", "helm-controller"), "receivers": ("notification-controller",)}


def _by_name(name: str, fields: Mapping[str, Field], meaning: str, *checks: Callable[[Arguments], object]) -> Field:
    def build(secret_values: Arguments | None = None, **arguments: Any) -> Arguments:
        for path, secret in (secret_values or {}).items():
            arguments["values"] = _with_value(arguments.get("values", {}), path, secret)
        for check in checks:
            check(arguments)
        return arguments

    return Field((Table((Record(name, with_meanings(fields, LifecycleArgs), build),)),), False, meaning)


def _with_value(values: Any, path: str, value: object) -> Any:
    """The path is written as for `helm --set`."""

    def put(holder: Any, steps: list[tuple[str, str]]) -> Any:
        if not steps and holder is None:
            return value
        index, key = steps[0] if steps else ("", "")
        if index and isinstance(holder, list) and (place := int(index)) < len(holder):
            return [*holder[:place], put(holder[place], steps[1:]), *holder[place + 1 :]]
        if key and isinstance(holder, dict | None):
            key, holder = re.sub(r"\\(.)", r"\1", key), holder or {}
            return holder | {key: put(holder.get(key), steps[1:])}
        raise OptionError("secret_values", f'"{path}" is set already, or does not fit what values has on its way.')

    if not _PATH.fullmatch(path):
        raise OptionError("secret_values", f'"{path}" is no path. Write it as auth.password, or as users[0].key.')
    return put(values, re.findall(rf"\[([0-9]+)\]|({_KEY})", path))


def _with_values(fields: dict[str, Field]) -> dict[str, Field]:
    """Charts have keys called `secret` of their own, so {secret: NAME} cannot stand among their values."""
    return fields | {
        "values": Field((Table((Free(),)),), False, "The chart's values that are not secret."),
        "secret_values": Field((Table((SECRET,)),), False, "Further values by their paths, such as auth.password."),
    }


_PREREQUISITE = _with_values(fields_of(HelmPrerequisiteArgs))
# A fleet could not tell that a folder has changed, and `fleet export` could not take it along.
_PREREQUISITE["source"] = replace(_PREREQUISITE["source"], is_required=True)
_AFTER = Field((Listing((TEXT, *shape_of(Dependency))),), False, "The HelmReleases that must be ready first.")
_RESOURCES = Field(
    (Listing((TEXT, *shape_of(ReceiverResource))),),
    False,
    f'What a call asks to fetch. The name of a sync or a Helm release stands for its source. By default "{ROOT}".',
)
FIELDS = {
    "helm_prerequisites": _by_name(
        "HelmPrerequisite",
        _PREREQUISITE,
        "Charts that must run before Flux can.",
        prerequisite_settings,
        lifecycle_settings,
    ),
    "helm_releases": _by_name(
        "FluxHelmRelease",
        _with_values(fields_of(HelmReleaseArgs)) | {"after": _AFTER},
        "Charts that Flux releases.",
        helm_release_settings,
        lifecycle_settings,
    ),
    "age_keys": _by_name(
        "AgeKey", fields_of(AgeKey), "Keys for SOPS. {secret: NAME} stands for the private half.", age_key_settings
    ),
    "receivers": _by_name(
        "FluxReceiver",
        fields_of(ReceiverArgs) | {"resources": _RESOURCES},
        "Webhooks that have sources fetch at once.",
        receiver_settings,
        lifecycle_settings,
    ),
}


def check(
    node: Node,
    path: str,
    arguments: Arguments,
    *,
    syncs: Collection[str],
    controllers: Collection[str],
    secrets: Collection[str],
) -> None:
    """What no single entry shows. The keyword arguments are names."""
    for key in FIELDS:
        for name, entry in node.at(key).entries.items():
            where = f"{path}.{key}.{name}"
            with located(node.at(key), f"{path}.{key}"):
                scalars.namespace_name(name, name)
            for missing in (one for one in _CONTROLLERS.get(key, ()) if one not in controllers):
                raise entry.error(where, f"needs {missing}. Add it to controllers.components.")
            for stray in _naming_secrets(entry.at("values"), secrets):
                raise stray.error(
                    f"{where}.values", "would give the chart a secret's name, not its value. Use secret_values."
                )
    with located(node, path):
        _in_order(releases := arguments.get("helm_releases", {}))
    known = [*syncs, *releases]
    for name, own in arguments.get("receivers", {}).items():
        place, where = node.at("receivers", name, "resources"), f"{path}.receivers.{name}.resources"
        if not (resources := own.get("resources", [ROOT])):
            raise place.error(where, "is empty. Name a sync, or leave it out.")
        for other in (other for other in resources if isinstance(other, str) and other not in known):
            way_on = suggestion(other, known) if known else "Name a source, as {kind: GitRepository, name: NAME}."
            raise place.error(where, f'nothing here is called "{other}". {way_on}')


def _naming_secrets(node: Node, secrets: Collection[str]) -> Iterator[Node]:
    if list(node.entries) == ["secret"] and str(node.at("secret").value) in secrets:
        yield node
    for inner in node.value if isinstance(node.value, list) else node.entries.values():
        yield from _naming_secrets(inner, secrets)


def _in_order(releases: Arguments) -> list[str]:
    earlier = {name: [one for one in own.get("after", ()) if isinstance(one, str)] for name, own in releases.items()}
    try:
        return [name for name in TopologicalSorter(earlier).static_order() if name in releases]
    except CycleError as error:
        raise OptionError("helm_releases", f"these wait for each other: {', '.join(error.args[1][1:])}.") from None


def make_age_keys(arguments: Arguments) -> dict[str, AgeKey]:
    return {name: AgeKey(f"age-key-{name}", **own) for name, own in arguments.get("age_keys", {}).items()}


def make_prerequisites(arguments: Arguments) -> list[pulumi.Resource]:
    return [
        HelmPrerequisite(f"prerequisite-{name}", **{"release_name": name, **own})
        for name, own in arguments.get("helm_prerequisites", {}).items()
    ]


def make_releases(arguments: Arguments, installer: Installer, lifecycle: Arguments) -> dict[str, FluxHelmRelease]:
    made: dict[str, FluxHelmRelease] = {}
    for name in _in_order(releases := arguments.get("helm_releases", {})):
        after = [made.get(one, one) if isinstance(one, str) else one for one in releases[name].get("after", ())]
        given = {**lifecycle, **releases[name], "after": after}
        made[name] = FluxHelmRelease(f"release-{name}", install=installer, object_name=name, **given)
    return made


def make_receivers(
    arguments: Arguments, installer: Installer, lifecycle: Arguments, *named: Mapping[str, Any]
) -> dict[str, FluxReceiver]:
    """Each of `named` has what stands for the source of a name. A sync and a release may share one."""

    def meant_by(one: Any) -> list[Any]:
        return [sources[one] for sources in named if one in sources] if isinstance(one, str) else [one]

    def make(name: str, own: Arguments) -> FluxReceiver:
        resources = [source for one in own.get("resources", [ROOT]) for source in meant_by(one)]
        given = {**lifecycle, **own, "resources": resources}
        return FluxReceiver(f"receiver-{name}", install=installer, object_name=name, **given)

    return {name: make(name, own) for name, own in arguments.get("receivers", {}).items()}


def outputs(
    keys: Mapping[str, AgeKey], releases: Mapping[str, FluxHelmRelease], receivers: Mapping[str, FluxReceiver]
) -> dict[str, Any]:
    found: dict[str, Any] = {
        "age_keys": {name: {"recipient": key.recipient, "private_key": key.private_key} for name, key in keys.items()},
        "helm_releases": {name: {"version": release.version} for name, release in releases.items()},
        "receivers": {name: {"path": one.path, "token": one.token} for name, one in receivers.items()},
    }
    return {name: value for name, value in found.items() if value}
