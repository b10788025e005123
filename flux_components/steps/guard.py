"""The last check before a destroy deletes anything."""

from flux_components.model.destroy import GuardRecord
from flux_components.ownership import guard
from flux_components.steps.step import Step, StepResource


class GuardProvider(Step[GuardRecord]):
    record = GuardRecord
    triggers = ("marking",)

    def settle(self, old: GuardRecord | None, new: GuardRecord) -> GuardRecord:
        return guard.settle(self.run, old, new)

    def apply(self, record: GuardRecord) -> GuardRecord:
        guard.mark(self.run, record)
        return record

    def undo(self, record: GuardRecord) -> None:
        guard.check_and_hand_over(self.run, record)


class Guard(StepResource, module="flux-components", name="Guard"):
    """Depends on every child, so that a refused destroy leaves the state as whole as the cluster."""

    step = GuardProvider
