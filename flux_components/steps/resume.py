"""Ends the pause in which publishing holds the root."""

from dataclasses import replace

from flux_components.bootstrap import pause
from flux_components.model.publishing import ResumeRecord
from flux_components.steps.step import Step, StepResource


class ResumeProvider(Step[ResumeRecord]):
    record = ResumeRecord
    triggers = ("paused",)

    def settle(self, old: ResumeRecord | None, new: ResumeRecord) -> ResumeRecord:
        # In the check, since any child may have been applied, also one that only repairs drift.
        pause.hand_fields_back(self.run, new)
        return replace(new, paused=pause.needs_resuming(self.run, new) or None)

    def apply(self, record: ResumeRecord) -> ResumeRecord:
        pause.resume(self.run, record)
        return record


class Resume(StepResource, module="flux-components", name="Resume"):
    """Lets the root run again, once its source holds what was published."""

    step = ResumeProvider
