"""Marks as retained a child that a user's transform retains.

The claim deletes by the marks in the cluster. A transform that sets `retain_on_delete` changes only Pulumi's state,
so without this the preview would say "retain" and the claim would delete all the same.
"""

import asyncio
from typing import Any

import pulumi

from flux_components import pulumi_internals
from flux_components.errors import OptionError
from flux_components.model.marks import OWNER, RETAINED
from flux_components.model.stored import inputs
from flux_components.program import Program

_CRDS_STEP = ("pulumi-python:dynamic/flux-components:Crds", ":steps:Crds")


class Unretained(set[pulumi.Resource]):
    """The program's prerequisites that destroy would uninstall. Use `Program.memory`."""

    def refuse_standing_on(self, depends_on: object) -> None:
        """For a component that keeps Flux running. It cannot change the options of one that it stands on."""
        for other in depends_on if isinstance(depends_on, list | tuple) else [depends_on]:
            if isinstance(other, pulumi.Resource) and other in self:
                raise OptionError(
                    "retain",
                    f'what this component retains stands on "{other.pulumi_resource_name}", which destroy would '
                    "uninstall. Add retain=True there.",
                )


class _StackTransform:
    registration: asyncio.Future[None] | None = None


def honour_transforms(component: pulumi.ComponentResource, urn: pulumi.Output[str]) -> pulumi.Output[str]:
    """Passes the component's URN on once children can be registered. Both observers must run after the user's."""
    pulumi_internals.transform_children(component, last=[_after_transformations])
    pulumi_internals.follow_stack_transforms(_after_transforms)
    ours = Program.current().memory(_StackTransform)

    async def after_ancestors_are_registered(urn: str) -> str:
        if not ours.registration and (register := pulumi_internals.stack_transform_registrar()):
            # In a thread, since the engine answers only once this event loop has served its running transforms.
            ours.registration = asyncio.ensure_future(asyncio.to_thread(register, _after_transforms))
        if ours.registration:
            await ours.registration
        return urn

    registered: pulumi.Output[str] = urn.apply(after_ancestors_are_registered)
    return registered


def retain_if(component: pulumi.ComponentResource, child: str, stays: pulumi.Output[bool]) -> None:
    """For the step of that name, which is made next. It is registered once `stays` is known."""

    def transform(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if args.name != child:
            return None
        options = pulumi_internals.editable_options(args.opts)

        async def decided() -> None:
            options.retain_on_delete = await stays.future() or options.retain_on_delete

        # An input that comes to nothing, and is left out.
        return pulumi.ResourceTransformationResult({**args.props, "decided": asyncio.ensure_future(decided())}, options)

    pulumi_internals.transform_children(component, last=[transform])


def _after_transformations(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
    props = args.opts.retain_on_delete and marked_as_retained(args.type_, args.props)
    return pulumi.ResourceTransformationResult(props, args.opts) if props else None


def _after_transforms(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
    props = args.opts.retain_on_delete and marked_as_retained(args.type_, args.props)
    return pulumi.ResourceTransformResult(props, args.opts) if props else None


def marked_as_retained(token: str, props: Any) -> dict[str, Any] | None:
    """None for a resource that is not ours, or needs no mark."""
    if not isinstance(props, dict):
        return None
    if token.endswith(_CRDS_STEP):
        return props | inputs(retained=True)
    metadata = props.get("metadata")
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    if isinstance(annotations, pulumi.Output):
        annotations = annotations.apply(_retained)
    elif isinstance(annotations, dict) and OWNER in annotations and RETAINED not in annotations:
        annotations = _retained(annotations)
    else:
        return None
    return props | {"metadata": {**props["metadata"], "annotations": annotations}}


def _retained(annotations: dict[str, Any]) -> dict[str, Any]:
    return annotations | {RETAINED: "true"} if OWNER in annotations else annotations
