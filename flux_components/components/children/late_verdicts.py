"""Applies to a Kubernetes child what is known only once the steps before it have been checked."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.nulls import WithoutNulls
from flux_components.steps.step import UNCHECKED


@dataclass(frozen=True)
class Verdict:
    must_fail: bool = False
    """Unless the run leaves the child out, which only the engine knows."""
    delete_before_replace: bool | None = None


class LateVerdicts:
    """Those of one component. They are applied after the user's transformations, which thus see plain inputs."""

    def __init__(self, component: pulumi.ComponentResource) -> None:
        self._expected: dict[tuple[str, str], Callable[[], Awaitable[Verdict]]] = {}
        pulumi_internals.transform_children(component, last=[self._transform])

    def expect(self, type_token: str, name: str, verdict: Callable[[], Awaitable[Verdict]]) -> None:
        """Call it just before the child is made."""
        self._expected[type_token, name] = verdict

    def _transform(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if not (decide := self._expected.pop((args.type_, args.name), None)):
            return None
        options = pulumi_internals.editable_options(args.opts)
        props: dict[str, Any] = {key: WithoutNulls(value) for key, value in args.props.items()}

        async def metadata() -> Any:
            verdict = await decide()
            options.delete_before_replace = verdict.delete_before_replace
            given = await props["metadata"]
            return pulumi.Output.from_input(given).apply(_invalid) if verdict.must_fail else given

        # Not an Output, which one unknown field would make unknown as a whole.
        return pulumi.ResourceTransformationResult(props | {"metadata": asyncio.ensure_future(metadata())}, options)


def _invalid(metadata: Any) -> Any:
    """The API server rejects such a key in any kind of object, and quotes it."""
    return metadata | {"annotations": {**metadata.get("annotations", {}), UNCHECKED: ""}}
