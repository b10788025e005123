"""Turns a manifest into the inputs of a Kubernetes resource."""

import asyncio
from collections.abc import Mapping
from typing import Any

import pulumi

from flux_components.components.children.secret_fields import with_secret_fields
from flux_components.model.marks import FIELD_MANAGER
from flux_components.render.placeholders import Placeholders
from flux_components.render.release import Manifest

_PROVIDER_ANNOTATIONS = {
    # The default manager differs on each create, so resuming a retained object would conflict with itself.
    "pulumi.com/patchFieldManager": FIELD_MANAGER,
    # The claim has shown that the object is ours, so a field that someone edited is taken back.
    "pulumi.com/patchForce": "true",
    # The ready step waits instead. It fails sooner, says why, and leaves the guard in place when it does.
    "pulumi.com/skipAwait": "true",
    # Otherwise a Deployment is still being deleted when its replacement is applied, and takes that along.
    "pulumi.com/deletionPropagationPolicy": "background",
}
_OPTIONAL_FIELDS = {"ServiceAccount": ("automountServiceAccountToken", "imagePullSecrets", "secrets")}


def type_token(api_version: str, kind: str) -> str:
    return f"kubernetes:{api_version if '/' in api_version else f'core/{api_version}'}:{kind}"


def resource_inputs(
    planned: Manifest, final: pulumi.Output[Manifest] | None, marks: Mapping[str, Any], placeholders: Placeholders
) -> dict[str, Any]:
    """`final` is the manifest after an overlay, which is read only while Pulumi runs."""

    def annotations(manifest: Manifest) -> Any:
        given = {**manifest["metadata"].get("annotations", {}), **marks, **_PROVIDER_ANNOTATIONS}
        return with_secret_fields(filled(given), manifest, placeholders)

    def filled(value: Any) -> Any:
        return detached(placeholders.fill(value))

    inputs = placeholders.fill(planned | {"metadata": planned["metadata"] | {"annotations": annotations(planned)}})
    if "data" in inputs:
        is_secret = planned["kind"] == "Secret"
        inputs["data"] = pulumi.Output.from_input(inputs["data"]).apply(lambda data: _given(data, is_secret))
    if final is not None:
        for field in {*planned, *_OPTIONAL_FIELDS.get(planned["kind"], ())} - {"apiVersion", "kind", "metadata"}:
            inputs[field] = final.apply(lambda manifest, field=field: filled(manifest.get(field)))  # type: ignore[misc]
        inputs["metadata"]["labels"] = final.apply(lambda manifest: filled(manifest["metadata"].get("labels")))
        inputs["metadata"]["annotations"] = final.apply(annotations)
    independent: dict[str, Any] = detached(inputs)
    return independent


def detached(value: Any) -> Any:
    """The same values, depending on no resource. The claim keeps the order.

    Pulumi replaces an object along with any resource that one of its fields comes from and that is deleted before
    it is replaced, as a Secret is when it changes.
    """
    if isinstance(value, dict):
        return {key: detached(item) for key, item in value.items()}
    if isinstance(value, list):
        return [detached(item) for item in value]
    if isinstance(value, pulumi.Output):
        # As tasks: once the value fails, Pulumi awaits no other part, and Python warns of each bare coroutine.
        start = asyncio.ensure_future
        return pulumi.Output(
            set(), start(value.future(with_unknowns=True)), start(value.is_known()), start(value.is_secret())
        )
    return value


def _given(data: Mapping[str, str | None], is_secret: bool) -> Any:
    """None where nothing is left: the API server drops an empty map, which would show as a change for ever."""
    given = {key: value for key, value in data.items() if value is not None} or None
    return pulumi.Output.secret(given) if given and is_secret else given
