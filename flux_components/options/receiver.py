"""The arguments of a receiver, once they are checked."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Required, get_args

import pulumi

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.arguments import LifecycleArgs
from flux_components.options.existing import Existing
from flux_components.options.generated import FIRST_ROTATION, rotation_name
from flux_components.options.inputs import Value, checked, value_type
from flux_components.options.settings import Given

ReceiverType = Literal[
    "github",
    "gitlab",
    "bitbucket",
    "generic",
    "generic-hmac",
    "harbor",
    "dockerhub",
    "quay",
    "gcr",
    "nexus",
    "acr",
    "cdevents",
]
FetchingKind = Literal["GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart", "ImageRepository"]

_WITH_EVENTS = ("github", "gitlab", "bitbucket", "cdevents")


@value_type
class ReceiverResource(Value):
    """An object that a `FluxReceiver` asks to fetch, and that no component of the program makes.

    Args:
        kind: `"GitRepository"`, `"OCIRepository"`, `"Bucket"`, `"HelmRepository"`, `"HelmChart"` or
            `"ImageRepository"`.
        name: Its name.
        namespace: Its namespace, if it is not the receiver's.
    """

    kind: FetchingKind
    name: pulumi.Input[str]
    _: KW_ONLY
    namespace: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._set("kind", scalars.one_of_kinds(*get_args(FetchingKind))(self._argument("kind"), self.kind))
        self._required("name", scalars.object_name)
        self._optional("namespace", scalars.namespace_name)


class ReceiverArgs(LifecycleArgs, total=False):
    """Who may call a `FluxReceiver`, and with what.

    Attributes:
        type: Who calls, and so how Flux checks a call. `generic`, `dockerhub`, `quay` and `acr` go by the path alone.
        events: The events to act on, such as `push`. All by default. Only for `github`, `gitlab`, `bitbucket` and
            `cdevents`.
        resource_filter: A CEL expression on `req` and `res` that says whether a call is for that resource.
        token: The shared secret, or an `Existing` Secret with the key `token`. By default a random one is made.
        rotation: Any label, such as a date or a counter. Changing it makes a new token, and so a new path.
    """

    type: Required[ReceiverType]
    events: Sequence[pulumi.Input[str]]
    resource_filter: pulumi.Input[str] | None
    token: pulumi.Input[str] | Existing | None
    rotation: str | int | None


@dataclass(frozen=True)
class ReceiverSettings:
    type: str
    events: tuple[pulumi.Input[str], ...]
    resource_filter: pulumi.Input[str] | None
    token: pulumi.Input[str] | Existing | None
    """None if one is to be made."""
    rotation: str


def receiver_settings(arguments: Mapping[str, Any]) -> ReceiverSettings:
    given, token = Given(arguments), arguments.get("token")
    if (kind := given.plain("type", scalars.one_of(*get_args(ReceiverType)))) is None:
        raise OptionError("type", f"is required. Name who calls: {', '.join(get_args(ReceiverType))}.")
    settings = ReceiverSettings(
        type=kind,
        events=given.plain("events", scalars.each(lambda name, event: checked(name, event, scalars.text)), ()),
        resource_filter=given.input("resource_filter", scalars.text),
        token=token if isinstance(token, Existing) else given.input("token", _token),
        rotation=given.plain("rotation", rotation_name, FIRST_ROTATION),
    )
    if settings.events and kind not in _WITH_EVENTS:
        raise OptionError("events", f'Flux ignores them for the type "{kind}". Drop them, or use resource_filter.')
    if token is not None and arguments.get("rotation") is not None:
        raise OptionError("rotation", "has no effect on a token that you pass. Change that one, and drop this.")
    if kind == "gcr" and not isinstance(token, Existing):
        raise OptionError(
            "token", 'the type "gcr" reads "email" and "audience" beside "token". Pass an Existing Secret with them.'
        )
    return settings


def _token(argument: str, value: Any) -> str:
    """Some senders put it in a header."""
    if not (token := scalars.text(argument, value)).isprintable():
        raise OptionError(argument, "holds a line break or a control character. Remove it.")
    return token
