"""Removes the syncs that have left a bootstrap, as carefully as a destroy would.

Pulumi would delete their Kustomizations by name, and Flux would then prune with nothing spared and in any order.
"""

import pulumi

from flux_components.model.destroy import RetireRecord
from flux_components.steps.step import Step, StepResource


class RetireProvider(Step[RetireRecord]):
    record = RetireRecord

    def apply(self, record: RetireRecord) -> RetireRecord:
        if record.scope.former_syncs:
            from flux_components.ownership.destroy import retire

            retire(self.run, record)
        return record


class Retire(StepResource, module="flux-components", name="Retire"):
    step = RetireProvider
    timeout: pulumi.Output[float]
