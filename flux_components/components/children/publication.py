"""What a bootstrap publishes, and what Pulumi applies because of it."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components.bootstrap import reading, shared_policies
from flux_components.errors import OptionError
from flux_components.model.objects import Ref
from flux_components.options.settings import InstallSettings
from flux_components.releases import conversions
from flux_components.render import bootstrap
from flux_components.render.placeholders import NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.release import Manifest
from flux_components.render.substitution import substitute
from flux_components.render.sync import SyncObjects


@dataclass(frozen=True)
class Applied:
    """The published objects as Flux will apply them, and the overlay's own that the pods may need."""

    objects: Mapping[Ref, Manifest]
    seeds: list[Manifest]


class Publication:
    def __init__(
        self,
        settings: InstallSettings,
        install: list[Manifest],
        syncs: list[SyncObjects],
        variables: Mapping[str, pulumi.Input[str]],
        placeholders: Placeholders,
        *,
        is_shared: bool,
    ) -> None:
        self._settings, self._variables, self._placeholders = settings, variables, placeholders
        placeholders.values[NAMESPACE_PLACEHOLDER] = settings.namespace
        self._syncs: list[Manifest] = placeholders.hide([item for objects in syncs for item in objects.flux_objects])
        objects = [*install, *self._syncs]
        bootstrap.mark_published(objects, has_variables=bool(variables))
        # As one more late value, so that the claim waits for the verdict.
        placeholders.hide(self._refuse_secrets([(Ref.of(item), placeholders.used_by(item)) for item in objects]))
        self._published_install = shared_policies.as_published(install) if is_shared else install
        self._install = shared_policies.as_applied(install) if is_shared else install
        self.without_overlay = self._applied([*self._install, *self._syncs], [])

    def files(self) -> pulumi.Output[dict[str, bytes]]:
        def written(objects: list[list[Manifest]]) -> dict[str, bytes]:
            version, components = self._settings.version, self._settings.controllers.selected
            texts = bootstrap.published_files(version, components, objects[0], objects[1], conversions.to_yaml)
            return {name: text.encode() for name, text in texts.items()}

        return self._placeholders.resolve([self._published_install, self._syncs], written)

    @functools.cached_property
    def planned(self) -> str:
        """What the publisher builds the user's overlay around."""
        return reading.store_planned(self._install, self._syncs)

    def with_overlay(self, digest: object) -> Applied:
        found = reading.Overlaid.load(digest, self.planned)
        return self._applied(found.objects, found.seeds) if found else self.without_overlay

    def seed_text(self, applied: Applied) -> pulumi.Output[str]:
        return self._placeholders.resolve(applied.seeds).apply(lambda seeds: json.dumps(seeds, sort_keys=True))

    def _applied(self, ours: list[Manifest], seeds: list[Manifest]) -> Applied:
        planned = map(Ref.of, (*self._install, *self._syncs))
        return Applied(
            {
                ref: substitute(item, self._variables, self._placeholders)
                for ref, item in zip(planned, ours, strict=True)
            },
            [substitute(item, self._variables, self._placeholders) for item in seeds],
        )

    @staticmethod
    async def _refuse_secrets(late: list[tuple[Ref, Mapping[str, Any]]]) -> bool:
        for ref, values in late:
            for placeholder, value in values.items():
                if isinstance(value, pulumi.Output) and await value.is_secret():
                    is_namespace = placeholder == NAMESPACE_PLACEHOLDER
                    argument = "namespace" if is_namespace else "source" if ref.is_flux_kind else "controllers"
                    raise OptionError(
                        argument,
                        f"a secret Output would be published in Flux's {ref.kind}. Pass it in variables and write "
                        "${name} in its place, or wrap it in Output.unsecret if it is no secret.",
                    )
        return True
