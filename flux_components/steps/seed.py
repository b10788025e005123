"""Makes objects of the user's overlay that the controllers need before they can apply it themselves."""

from flux_components.bootstrap import seeds
from flux_components.model.publishing import SeedRecord
from flux_components.steps.step import Step, StepResource


class SeedProvider(Step[SeedRecord]):
    record = SeedRecord

    def apply(self, record: SeedRecord) -> SeedRecord:
        seeds.create_missing(self.run, record)
        return record


class Seed(StepResource, module="flux-components", name="Seed"):
    step = SeedProvider
    secret_inputs = ("objects",)
