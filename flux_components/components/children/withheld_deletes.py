"""Keeps `up --continue-on-error` from deleting after a step has failed or was skipped, and so without its refusals."""

from typing import Any

import pulumi

from flux_components.components.children.engine_state import state_in_this_run
from flux_components.errors import FluxError


def withhold_deletes_unless_run(
    component: pulumi.Resource, step: pulumi.CustomResource, plain_input: pulumi.Output[Any]
) -> pulumi.Output[None]:
    """A program that fails gets no deletes, so ours then fails, once all other resources are done.

    A resource with the result among its inputs is not registered then, and ends the program at once.
    """

    async def check() -> None:
        if not pulumi.runtime.is_dry_run() and not await _has_run(step, plain_input):
            raise FluxError(
                f'"{component.pulumi_resource_name}" could not make all its checks, since something failed. '
                "To be safe, this run deletes nothing. Correct the failure, then run again."
            )

    return pulumi.Output.from_input(check())


async def _has_run(step: pulumi.CustomResource, plain_input: pulumi.Output[Any]) -> bool:
    """A new step that `--target` leaves out counts as run. Newer CLIs answer for it just as for a skipped one."""
    if not await plain_input.is_known():
        return False
    return await step.id.is_known() or await state_in_this_run(str(await step.urn.future())) is not None
