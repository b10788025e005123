"""What a component gives for its forecast, and how it shows the result."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from flux_components.components.children.object_inputs import detached
from flux_components.components.children.secret_fields import with_secret_fields
from flux_components.model.forecast import EVERYTHING, ForecastText
from flux_components.model.objects import Ref
from flux_components.model.stored import Props, inputs
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.release import Manifest
from flux_components.render.sync import SyncObjects


def syncs_input(
    syncs: Sequence[tuple[SyncObjects, bool | tuple[str, ...]]],
    placeholders: Placeholders,
    published: Mapping[Ref, Manifest] | None = None,
) -> Props:
    """Each sync comes with its `allow_prune`. Names keep their placeholders, so that an unknown one hides no object."""
    names = (NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER)
    others = Placeholders({key: value for key, value in placeholders.values.items() if key not in names})

    def given(manifest: Manifest) -> Any:
        manifest = (published or {}).get(Ref.of(manifest), manifest)
        marks = with_secret_fields({}, manifest, others)
        return detached(others.fill(manifest | {"metadata": manifest["metadata"] | {"annotations": marks}}))

    read_by_flux = (item for one, _ in syncs for item in (*one.flux_objects, one.config_map, *one.secrets.values()))
    return inputs(
        objects=[given(item) for item in read_by_flux if item],
        allow_prune={
            Ref.of(one.flux_objects[-1]).stored: [EVERYTHING] if allowed is True else list(allowed or ())
            for one, allowed in syncs
        },
        namespace_placeholder=NAMESPACE_PLACEHOLDER,
    )


def show(forecast: ForecastText | None, component: pulumi.Resource) -> None:
    if forecast:
        (pulumi.log.warn if forecast.has_blind_spots else pulumi.log.info)(forecast.text, component)
