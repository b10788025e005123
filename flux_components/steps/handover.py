"""The steps of a bootstrap whose Flux Git manages. Its objects are no children, and the claim deletes them."""

from collections.abc import Sequence
from dataclasses import replace

from flux_components.bootstrap import handover
from flux_components.clients.kube.cluster import Cluster
from flux_components.model.objects import Object
from flux_components.model.publishing import HandoverRecord, RunningRecord
from flux_components.model.stored import Props, encode
from flux_components.steps.step import Step, StepResource


class HandoverProvider(Step[HandoverRecord]):
    record = HandoverRecord
    idle_inputs = ("connection", "timeout")
    triggers = ("starts",)

    def settle(self, old: HandoverRecord | None, new: HandoverRecord) -> HandoverRecord:
        return replace(new, starts=new.cluster in self.run.memory(handover.Starts) or None)

    def apply(self, record: HandoverRecord) -> HandoverRecord:
        handover.hand_over(self.run, record, _substitute)
        return record


class NamespaceSeedProvider(HandoverProvider):
    def apply(self, record: HandoverRecord) -> HandoverRecord:
        handover.make_namespace(self.run, record)
        return record


class RunningProvider(Step[RunningRecord]):
    record = RunningRecord

    def receipt(self, old: RunningRecord | None, settled: RunningRecord) -> Props:
        return encode(handover.what_runs(self.run, settled))


def _substitute(cluster: Cluster, objects: Sequence[Object]) -> tuple[list[Object], bool]:
    from flux_components.forecast.build.overlay import substitute

    return substitute(cluster, objects)


class Handover(StepResource, module="flux-components", name="Handover"):
    """Starts the Flux that Git holds where none runs, and lets go of its objects."""

    step = HandoverProvider


class NamespaceSeed(StepResource, module="flux-components", name="NamespaceSeed"):
    """Makes the namespace, which the Secrets need before Flux starts."""

    step = NamespaceSeedProvider


class Running(StepResource, module="flux-components", name="Running"):
    """Reads the outputs. They come in its receipt, so that a commit makes no change in the state."""

    step = RunningProvider
