"""Makes the cluster safe for Flux Operator to act on our FluxInstance, or refuses, before the instance changes."""

import pulumi

from flux_components.flux_operator import preparing
from flux_components.model.instance import PrepareRecord
from flux_components.ownership.destroy import remember_syncs
from flux_components.steps.step import Step, StepResource


class PrepareProvider(Step[PrepareRecord]):
    record = PrepareRecord
    triggers = ("work", "report")

    def settle(self, old: PrepareRecord | None, new: PrepareRecord) -> PrepareRecord:
        return preparing.settle(self.run, old, new)

    def apply(self, record: PrepareRecord) -> PrepareRecord:
        if record.work and (dropped := record.work.dropped) and dropped.scope:
            remember_syncs(self.run, record, dropped.scope, dropped.kustomizations)
        preparing.carry_out(self.run, record)
        return record


class Prepare(StepResource, module="flux-components", name="Prepare"):
    step = PrepareProvider
    found = ("report",)
    version: pulumi.Output[str]
    report: pulumi.Output[str | None]
