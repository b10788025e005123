"""A Receiver and the Secret of its token."""

import hashlib
from collections.abc import Sequence

import pulumi

from flux_components.options.receiver import ReceiverResource, ReceiverSettings
from flux_components.render.fields import without_none
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER
from flux_components.render.release import Manifest
from flux_components.render.secrets import KeySets, secret

TOKEN_KEYS: KeySets = [["token"]]


def token_secret(token: pulumi.Input[str]) -> Manifest:
    made = secret(f"{NAME_PLACEHOLDER}-token", NAMESPACE_PLACEHOLDER, {"token": token})
    # From Flux 2.7, the path then follows a new token at once, also in a run that does not wait.
    made["metadata"]["labels"] = {"reconcile.fluxcd.io/watch": "Enabled"}
    return made


def receiver(
    settings: ReceiverSettings, resources: Sequence[ReceiverResource], secret_name: pulumi.Input[str]
) -> Manifest:
    spec = {
        "type": settings.type,
        "events": list(settings.events) or None,
        "resourceFilter": settings.resource_filter,
        "secretRef": {"name": secret_name},
        # With no apiVersion, the controller takes that of its own release.
        "resources": [
            without_none({"kind": one.kind, "name": one.name, "namespace": one.namespace}) for one in resources
        ],
    }
    return {
        "apiVersion": "notification.toolkit.fluxcd.io/v1",
        "kind": "Receiver",
        "metadata": {"name": NAME_PLACEHOLDER, "namespace": NAMESPACE_PLACEHOLDER},
        "spec": without_none(spec),
    }


def webhook_path(token: str, name: str, namespace: str) -> str:
    """As notification-controller derives it."""
    return f"/hook/{hashlib.sha256((token + name + namespace).encode()).hexdigest()}"
