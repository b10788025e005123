"""The step that waits until a Receiver takes calls."""

from dataclasses import replace

from flux_components.model.receiver import ReceiverReadyRecord
from flux_components.readiness import receivers, waiting
from flux_components.steps.ready import _Wait
from flux_components.steps.step import StepResource


class ReceiverReadyProvider(_Wait[ReceiverReadyRecord]):
    record = ReceiverReadyRecord
    outputs = ("path",)

    def apply(self, record: ReceiverReadyRecord) -> ReceiverReadyRecord:
        cluster, setting = self.run.recorded_cluster(record), self._setting(record)
        return replace(record, path=receivers.wait_for_receiver(cluster, record.receiver, record.timeout, setting))

    def observe(self, record: ReceiverReadyRecord) -> ReceiverReadyRecord:
        """Another path means another token, which the next `up` either puts back or learns of."""
        path = receivers.path_of(waiting.unless_broken(self.run.recorded_cluster(record), record.receiver))
        return record if path == record.path else replace(record, drifted=True)


class ReceiverReady(StepResource, module="flux-components", name="ReceiverReady"):
    step = ReceiverReadyProvider
    found = secret_outputs = ("path",)
