"""FluxReceiver."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.children import Children
from flux_components.components.children.contents import Contents
from flux_components.components.children.guard import make_guard
from flux_components.components.children.parent import After
from flux_components.components.flux_helm_release import FluxHelmRelease
from flux_components.components.flux_sync import FluxSync
from flux_components.components.installer import Installer
from flux_components.components.placement import Placement
from flux_components.errors import OptionError
from flux_components.model.stored import inputs
from flux_components.options import scalars
from flux_components.options.existing import Existing
from flux_components.options.inputs import lift, plain, refuse_unknown
from flux_components.options.parts import Part
from flux_components.options.receiver import ReceiverArgs, ReceiverResource, receiver_settings
from flux_components.options.settings import lifecycle_settings
from flux_components.options.sources import SourceRef
from flux_components.render import receiver as rendering
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.release import Manifest
from flux_components.render.secrets import Need
from flux_components.steps.claim import Claim
from flux_components.steps.generated import Token
from flux_components.steps.guard import Guard
from flux_components.steps.ready import ReceiverReady

_OWN_ARGUMENTS = ("install", "namespace", "resources", "object_name")


class FluxReceiver(pulumi.ComponentResource):
    """A webhook that has sources fetch at once.

    Args:
        name: The component's name.
        opts: Resource options. With no provider, the receiver uses its installer's.
        resources: What a call asks to fetch. A component stands for its source, and an installer for its root's.
        install: The installer whose notification-controller serves it. The receiver lives in its namespace.
        namespace: Instead of `install`, when Flux is managed elsewhere: an existing namespace for the receiver.
        object_name: The name of the Receiver. By default the component's first name.
        **args: See `ReceiverArgs` and `LifecycleArgs`.

    Attributes:
        path: The secret path to call on the Service `webhook-receiver`, as `/hook/...`. None if the token is
            `Existing` and `wait_for_ready` is False.
        token: The secret with which the caller signs. None if it is `Existing`.
        namespace: The namespace of the receiver's objects.
        object_name: The name of the Receiver.
        receiver: The Receiver.
        secret: The Secret `<object_name>-token`, unless the token is `Existing`.
        provider: The Kubernetes provider of these children.
        claim: The step that refuses takeovers, and deletes on destroy.
        guard: The step that stops a destroy which would take something along.
        ready: The step that waits for Flux, unless `wait_for_ready` is False.
    """

    path: pulumi.Output[str]
    token: pulumi.Output[str]
    namespace: pulumi.Output[str]
    object_name: pulumi.Output[str]
    receiver: pulumi.CustomResource
    secret: pulumi.CustomResource | None
    provider: pulumi.ProviderResource
    claim: Claim
    guard: Guard
    ready: ReceiverReady | None

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        resources: Sequence[FluxSync | FluxHelmRelease | Installer | SourceRef | ReceiverResource] = (),
        install: Installer | None = None,
        namespace: pulumi.Input[str] | Existing | None = None,
        object_name: str | None = None,
        **args: Unpack[ReceiverArgs],
    ) -> None:
        refuse_unknown("FluxReceiver", args, [*ReceiverArgs.__annotations__, *_OWN_ARGUMENTS])
        settings, lifecycle = receiver_settings(args), lifecycle_settings(args)
        place = Placement.of(
            name, install, namespace, object_name, subject="receiver", controllers=("notification-controller",)
        )
        asked = _resources(resources, place)
        super().__init__("flux-components:index:FluxReceiver", name, None, opts)
        end_outputs = pulumi_internals.begin_outputs()
        parent = place.parent(self, lifecycle, opts)

        token: pulumi.Output[Any] | None = None
        if isinstance(settings.token, Existing):
            need = Need.secret("token", settings.token, rendering.TOKEN_KEYS)
            secret, secret_name, contents = None, need.name, Contents(needs=(need,))
        else:
            token = pulumi.Output.secret(
                Token(parent.name("new-token"), inputs(rotation=settings.rotation), parent.options()).output("token")
                if settings.token is None
                else settings.token
            )
            secret = rendering.token_secret(token)
            secret_name, contents = secret["metadata"]["name"], Contents(objects=((Part.SECRETS, secret),))
        receiver = rendering.receiver(settings, asked, secret_name)
        makers = [one.guard for one in scalars.items("resources", resources) if hasattr(one, "guard")]
        children = place.claim(parent, contents + Contents(objects=((Part.SYNC, receiver),)), after=makers)

        self.secret = children.object("token", secret, Part.SECRETS) if secret else None
        self.receiver = children.object("receiver", receiver, Part.SYNC, [*filter(None, [self.secret])])
        self.guard = make_guard(children, filter(None, (self.secret, self.receiver)))
        self.ready = _make_ready(children, receiver, secret or _edition(settings.token), [self.guard, *place.waits])

        self.claim, self.provider = children.claim, children.provider.resource
        self.namespace, self.object_name = self.claim.namespace, self.claim.output("object_name")
        path: Any = self.ready and self.ready.output("path")
        if token is not None:
            # Not the step's, which a preview does not know whenever the step is to wait again.
            path = lift(rendering.webhook_path, token, self.object_name, self.namespace)
        # The caller is registered once its calls are taken, and removed before they no longer are.
        known: pulumi.Output[Any] = pulumi.Output.all(path, token, (self.ready or self.guard).urn)
        self.path, self.token = pulumi.Output.secret(known[0]), pulumi.Output.secret(known[1])
        self.register_outputs(
            {"path": self.path, "token": self.token, "namespace": self.namespace, "objectName": self.object_name}
        )
        end_outputs()


def _edition(token: object) -> Manifest | None:
    """Changes along with an `Existing` Secret that the program makes, and holds none of its values."""
    if not isinstance(token, Existing) or not token.is_resource:
        return None
    metadata: pulumi.Output[Any] = vars(token.target)["metadata"]
    return {"version": metadata.apply(lambda known: known.get("resource_version") or known.get("resourceVersion"))}


def _make_ready(children: Children, receiver: Manifest, secret: Manifest | None, after: After) -> ReceiverReady | None:
    if not children.parent.lifecycle.wait_for_ready:
        return None
    digest = children.digest(filter(None, (receiver, secret)))
    stored, timeout = children.stored(receiver), children.parent.timeout
    return children.step(ReceiverReady, "ready", after, receiver=stored, digest=digest, timeout=timeout)


def _resources(given: Any, place: Placement) -> list[ReceiverResource]:
    if not (found := scalars.each(_resource)("resources", given)):
        raise OptionError("resources", "is empty. Pass the syncs, or the bootstrap, whose sources are to fetch.")
    if not place.flux or not place.flux.controllers.multitenant:
        return [*found]

    def own(theirs: str, ours: str) -> str:
        if theirs != ours:
            raise OptionError(
                "resources",
                f'one is in "{theirs}", and with multitenant=True a receiver reaches only its own namespace. '
                "Give that one a FluxReceiver with namespace=.",
            )
        return ours

    return [
        one if one.namespace is None else replace(one, namespace=lift(own, one.namespace, place.namespace))
        for one in found
    ]


def _resource(argument: str, value: Any) -> ReceiverResource:
    named: Any = plain(argument, value)
    if isinstance(value, FluxSync):
        theirs = Placeholders({NAME_PLACEHOLDER: value.object_name, NAMESPACE_PLACEHOLDER: value.namespace})
        named = {"namespace": value.namespace} | theirs.fill(value._objects.kustomization["spec"]["sourceRef"])
    elif isinstance(value, FluxHelmRelease):
        named = {key: value._fetches[key] for key in ("kind", "name", "namespace")}
    elif isinstance(value, Installer):
        if not (root := value._foundation.root_source):
            raise OptionError(argument, f'"{value.pulumi_resource_name}" has no source. Pass a FluxSync of it.')
        name = value._foundation.children.placeholders.fill(root["metadata"]["name"])
        named = {"kind": root["kind"], "name": name, "namespace": value.namespace}
    elif isinstance(value, SourceRef):
        named = {"kind": value.kind, "name": value.name, "namespace": value.namespace}
    elif not isinstance(value, ReceiverResource | Mapping):
        raise OptionError(
            argument, f"got {scalars.described(value)}. Pass a component with a source, or ReceiverResource(...)."
        )
    if isinstance(named, Mapping) and named.get("kind") == "ExternalArtifact":
        raise OptionError(argument, "an ExternalArtifact fetches nothing. Pass the source that it is made from.")
    return scalars.record(ReceiverResource)(argument, named)
