"""The last check before a destroy deletes anything."""

from flux_components.model.destroy import GuardRecord
from flux_components.ownership import guards_mark
from flux_components.steps.step import Step, StepResource


class GuardProvider(Step[GuardRecord]):
    record = GuardRecord
    triggers = ("marking",)

    def settle(self, old: GuardRecord | None, new: GuardRecord) -> GuardRecord:
        return guards_mark.settle(self.run, old, new)

    def apply(self, record: GuardRecord) -> GuardRecord:
        guards_mark.mark(self.run, record)
        return record

    def undo(self, record: GuardRecord) -> None:
        from flux_components.ownership.guard import check_and_hand_over

        check_and_hand_over(self.run, record)


class Guard(StepResource, module="flux-components", name="Guard"):
    """Depends on every child, so that a refused destroy leaves the state as whole as the cluster."""

    step = GuardProvider
