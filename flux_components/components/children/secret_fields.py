"""Marks an object whose spec holds a secret Output, so that no step passes on a message that may quote it."""

from collections.abc import Mapping
from typing import Any

import pulumi

from flux_components.model.objects import Ref
from flux_components.model.secrecy import SECRET_FIELDS
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders, late_values
from flux_components.render.release import Manifest


def with_secret_fields(
    annotations: Mapping[str, Any], manifest: Manifest, placeholders: Placeholders
) -> pulumi.Input[Mapping[str, Any]]:
    """The annotations stay a plain mapping unless the spec has an Output of the user's."""
    if manifest["kind"] != "Deployment" and not Ref.of(manifest).is_flux_kind:
        return annotations
    users = Placeholders(placeholders.values | {NAME_PLACEHOLDER: "", NAMESPACE_PLACEHOLDER: ""})
    late = [(field, output) for field, value in manifest["spec"].items() for output in late_values(users.fill(value))]

    def marked(are_secret: list[bool]) -> Mapping[str, Any]:
        fields = sorted({field for (field, _), is_secret in zip(late, are_secret, strict=True) if is_secret})
        return {**annotations, SECRET_FIELDS: ",".join(fields)} if fields else annotations

    return pulumi.Output.all(*(output.is_secret() for _, output in late)).apply(marked) if late else annotations
