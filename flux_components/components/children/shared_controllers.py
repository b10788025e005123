"""Refuses what has no effect on an operator or on its instance, though one `Controllers` may serve both."""

import asyncio

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.instance import InstancePlan
from flux_components.manifests import InstallPlan
from flux_components.render.idle_options import use_by_instance

# The program may itself be waiting for the operator. It then goes on, and is refused when it ends.
_SECONDS_FOR_THE_PROGRAM = 10
_SECONDS_BETWEEN_LOOKS = 0.05


class SharedControllers:
    """Make it before the operator's claim, which then waits until the program has shown whether an instance follows."""

    def __init__(self, operator: InstallPlan) -> None:
        self._use, self._has_instance = operator.use, False
        if self._use.idle:
            verdict = asyncio.ensure_future(self._refuse_if_alone())
            # As an Output, it fails the program whenever it comes.
            pulumi.Output.all(verdict)
            operator.placeholders.hide(self._await_briefly(verdict))

    def share_with(self, instance: InstancePlan) -> None:
        self._has_instance, settings = True, instance.settings
        use = use_by_instance(settings.controllers, settings.newest_version, instance.applied_by_operator)
        self._use.refuse_idle(use)
        use.refuse_idle(self._use)

    async def _refuse_if_alone(self) -> None:
        while not self._has_instance and not pulumi_internals.has_program_ended():
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        if not self._has_instance:
            self._use.refuse_idle()

    @staticmethod
    async def _await_briefly(verdict: asyncio.Future[None]) -> bool:
        await asyncio.wait([verdict], timeout=_SECONDS_FOR_THE_PROGRAM)
        if verdict.done():
            verdict.result()
        return True
