"""Refuses a Pulumi transform whose change to a published object Flux would undo.

Pulumi shows a child to the transforms only after the commit that it waits for. So they are first run on a copy of it.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi.output import Unknown
from pulumi.runtime import rpc

from flux_components import pulumi_internals
from flux_components.bootstrap.undone_changes import undone
from flux_components.components.children.object_inputs import resource_inputs
from flux_components.errors import OptionError
from flux_components.model.marks import marks
from flux_components.model.objects import Ref
from flux_components.model.stored import Props, inputs
from flux_components.program import Program
from flux_components.render.field_paths import dotted
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.release import Manifest

_MOST_FIELDS = 3
_SET_BY_THE_CLAIM = (NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER)


@dataclass(frozen=True)
class PublishedChild:
    resource: pulumi.CustomResource
    options: pulumi.ResourceOptions
    planned: Manifest
    final: pulumi.Output[Manifest]
    """With the repository's overlay and the variables in it."""
    placeholders: Placeholders


class Rehearsals:
    """Those of one component. Make it before any transformation of ours is added to the component."""

    def __init__(self, component: pulumi.ComponentResource) -> None:
        self._component = component
        self._in_program = pulumi_internals.transformations_of(component)
        self._in_engine = pulumi_internals.watch_transforms(component)
        self._as_planned: list[asyncio.Future[OptionError | None]] = []
        self._as_final: dict[tuple[str, str], asyncio.Future[None]] = {}
        self._transformed_copies: dict[pulumi.Resource, Props] = {}

    def add(self, child: PublishedChild) -> None:
        values = {key: value for key, value in child.placeholders.values.items() if key not in _SET_BY_THE_CLAIM}
        as_planned = asyncio.ensure_future(self._refusal(child, child.planned, Placeholders(values)))
        self._as_planned.append(as_planned)
        as_final = asyncio.ensure_future(self._check_final(child, as_planned))
        self._as_final[child.resource.pulumi_resource_type, child.resource.pulumi_resource_name] = as_final
        # As an Output, it fails the program even if nothing waits for it.
        pulumi.Output.all(as_final)

    async def passed(self, urn: str) -> str:
        """For the claim to wait on. It needs nothing that the claim or a later step gives."""
        if refusal := next(filter(None, await asyncio.gather(*self._as_planned)), None):
            raise refusal
        return urn

    async def passed_by(self, token: str, name: str) -> None:
        """For the child of that type and name to wait on."""
        if as_final := self._as_final.get((token, name)):
            await as_final

    async def transformed(self) -> list[Props]:
        """A `Transformed` for each child so far, if there are transforms."""
        await asyncio.gather(*self._as_final.values())
        return [*self._transformed_copies.values()]

    async def _check_final(self, child: PublishedChild, as_planned: asyncio.Future[OptionError | None]) -> None:
        """What a transform adds may be a field that only the overlay publishes."""
        final = await child.final.future()
        refusal = await as_planned
        if final and not refusal and (final != child.planned or NAMESPACE_PLACEHOLDER in str(Ref.of(final))):
            refusal = await self._refusal(child, final, child.placeholders)
        if refusal:
            raise refusal

    async def _refusal(
        self, child: PublishedChild, manifest: Manifest, placeholders: Placeholders
    ) -> OptionError | None:
        urn, host = await self._component.urn.future() or "", Program.current().host
        transforms = [host.transforms] if host else await self._in_engine()
        if not transforms and not self._in_program:
            return None
        # In the shape that the child's own inputs have, where the overlay makes some of them Outputs.
        final = pulumi.Output.from_input(0).apply(lambda _: manifest)
        props = resource_inputs(manifest, final, marks(Ref.of(manifest), urn, None, retained=False), placeholders)
        published = await _plain(placeholders.fill(manifest))
        try:
            changed = await self._transformed(child, props, urn, transforms)
        except Exception:
            # Pulumi reports it, if the transform fails on the child itself too.
            return None
        self._transformed_copies[child.resource] = inputs(before=published, after=changed)
        fields = [*map(dotted, undone(published, changed, _is_unknown))]
        return _undone(manifest, fields) if fields else None

    async def _transformed(
        self, child: PublishedChild, props: Any, urn: str, transforms: list[pulumi_internals.EngineTransform]
    ) -> dict[str, Any]:
        resource, options = child.resource, pulumi.ResourceOptions.merge(child.options, None)
        token, name = resource.pulumi_resource_type, resource.pulumi_resource_name
        for transformation in self._in_program:
            if result := transformation(pulumi.ResourceTransformationArgs(resource, token, name, props, options)):
                props, options = result.props, result.opts
        properties = await rpc.serialize_properties(props, {})
        for transform in (*await pulumi_internals.as_engine_transforms(options.transforms or ()), *transforms):
            properties = await transform(token, name, urn, properties)
        return _decoded(properties)


def explain_failure(make: Callable[[], pulumi.CustomResource], manifest: Manifest) -> pulumi.CustomResource:
    """For a published child, whose transformations may take for plain values what are Outputs here."""
    try:
        return make()
    except TypeError as error:
        if "Output" not in str(error):
            raise
    raise OptionError(
        "transformations",
        f"one of them fails on {_named(manifest)}, whose body, labels and annotations are Outputs in a bootstrap. "
        f"{_way_on(manifest)} To add only a label or an annotation, use apply(), or transforms.",
    )


def _undone(manifest: Manifest, fields: list[str]) -> OptionError:
    more = f" and {len(fields) - _MOST_FIELDS} more" if fields[_MOST_FIELDS:] else ""
    return OptionError(
        "transforms",
        f"a Pulumi transform or transformation changes {', '.join(fields[:_MOST_FIELDS])}{more} of {_named(manifest)}. "
        f"Flux applies that object as it is published, and would undo the change.\n{_way_on(manifest)} "
        "The transform may still set resource options, and add what is not published, such as a label.",
    )


def _way_on(manifest: Manifest) -> str:
    arguments = "the arguments of its sync" if Ref.of(manifest).is_flux_kind else "Controllers(...) or its patches"
    return f"Make the change with {arguments} instead, so that it is published."


def _named(manifest: Manifest) -> str:
    name = manifest["metadata"]["name"].replace(NAMESPACE_PLACEHOLDER, "<namespace>")
    return f'the {manifest["kind"]} "{name}"'


async def _plain(manifest: Manifest) -> dict[str, Any]:
    return _decoded(await rpc.serialize_properties(manifest, {}))


def _decoded(properties: Any) -> dict[str, Any]:
    fields = rpc.deserialize_properties(properties, keep_unknowns=True)
    return {key: rpc.unwrap_rpc_secret(value) for key, value in fields.items()}


def _is_unknown(value: Any) -> bool:
    return isinstance(value, Unknown) or (isinstance(value, str) and any(word in value for word in _SET_BY_THE_CLAIM))
