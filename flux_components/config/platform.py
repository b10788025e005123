"""The keys of `flux` for what stands around Flux itself. Each holds the arguments of components, by their names."""

from collections.abc import Callable, Mapping
from typing import Any

from flux_components.components.age_key import AgeKey
from flux_components.components.flux_receiver import FluxReceiver
from flux_components.components.installer import Installer
from flux_components.config.nodes import Node
from flux_components.config.shapes import TEXT, Field, Listing, Record, Table, fields_of, shape_of, with_meanings
from flux_components.config.values import located
from flux_components.options import scalars
from flux_components.options.arguments import LifecycleArgs
from flux_components.options.generated import age_key_settings
from flux_components.options.inputs import suggestion
from flux_components.options.receiver import ReceiverArgs, ReceiverResource, receiver_settings
from flux_components.options.settings import lifecycle_settings

Arguments = Mapping[str, Any]

ROOT = "root"
"""The name of the first sync."""


def _by_name(name: str, fields: Mapping[str, Field], meaning: str, *checks: Callable[[Arguments], object]) -> Field:
    def build(**arguments: Any) -> Arguments:
        for check in checks:
            check(arguments)
        return arguments

    return Field((Table((Record(name, with_meanings(fields, LifecycleArgs), build),)),), False, meaning)


_RESOURCES = Field(
    (Listing((TEXT, *shape_of(ReceiverResource))),),
    False,
    f'What a call asks to fetch. The name of a sync or a Helm release stands for its source. By default "{ROOT}".',
)
FIELDS = {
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


def check(node: Node, path: str, arguments: Arguments, syncs: list[str], controllers: tuple[str, ...]) -> None:
    """What no single entry shows. `syncs` are the names of all syncs."""
    for key in FIELDS:
        for name in arguments.get(key, ()):
            with located(node.at(key), f"{path}.{key}"):
                scalars.namespace_name(name, name)
    for name, own in arguments.get("receivers", {}).items():
        place, where = node.at("receivers", name), f"{path}.receivers.{name}"
        if "notification-controller" not in controllers:
            raise place.error(where, "needs notification-controller. Add it to controllers.components.")
        if not (resources := own.get("resources", [ROOT])):
            raise place.at("resources").error(f"{where}.resources", "is empty. Name a sync, or leave it out.")
        for other in resources:
            if isinstance(other, str) and other not in syncs:
                way_on = suggestion(other, syncs) if syncs else "Name a source, as {kind: GitRepository, name: NAME}."
                raise place.at("resources").error(f"{where}.resources", f'nothing here is called "{other}". {way_on}')


def make_age_keys(arguments: Arguments) -> dict[str, AgeKey]:
    return {name: AgeKey(f"age-key-{name}", **own) for name, own in arguments.get("age_keys", {}).items()}


def make_receivers(
    arguments: Arguments, installer: Installer, sources: Mapping[str, Any], lifecycle: Arguments
) -> dict[str, FluxReceiver]:
    """`sources` has what stands for the source of each name."""

    def make(name: str, own: Arguments) -> FluxReceiver:
        resources = [sources[one] if isinstance(one, str) else one for one in own.get("resources", [ROOT])]
        given = {**lifecycle, **own, "resources": resources}
        return FluxReceiver(f"receiver-{name}", install=installer, object_name=name, **given)

    return {name: make(name, own) for name, own in arguments.get("receivers", {}).items()}


def outputs(keys: Mapping[str, AgeKey], receivers: Mapping[str, FluxReceiver]) -> dict[str, Any]:
    found: dict[str, Any] = {
        "age_keys": {name: {"recipient": key.recipient, "private_key": key.private_key} for name, key in keys.items()},
        "receivers": {name: {"path": one.path, "token": one.token} for name, one in receivers.items()},
    }
    return {name: value for name, value in found.items() if value}
