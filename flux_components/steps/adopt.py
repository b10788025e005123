"""Frees objects from the tool that installed them, just before we apply ours over them."""

from dataclasses import replace

import pulumi

from flux_components.adoption import adopting
from flux_components.adoption.plan import plan_adoption
from flux_components.model.adoption import AdoptRecord
from flux_components.steps.step import Step, StepResource


class AdoptProvider(Step[AdoptRecord]):
    record = AdoptRecord
    triggers = ("work", "report")

    def settle(self, old: AdoptRecord | None, new: AdoptRecord) -> AdoptRecord:
        if not new.checks or not (cluster := self.run.cluster_to_inspect(new)):
            return new
        plan = plan_adoption(new.checks, adopting.take_snapshot(cluster, new.checks, is_first_run=old is None))
        return replace(new, work=plan.work, report=plan.report) if plan else new

    def apply(self, record: AdoptRecord) -> AdoptRecord:
        if record.work:
            adopting.carry_out(self.run.recorded_cluster(record), record.work)
        return record


class Adopt(StepResource, module="flux-components", name="Adopt"):
    step = AdoptProvider
    found = ("report",)
    report: pulumi.Output[str | None]
