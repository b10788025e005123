"""The steps that let Git manage Flux Operator or its instance, and that keep the program from fighting it."""

from dataclasses import replace

import pulumi

from flux_components.clients.kube.cluster import Cluster
from flux_components.flux_operator import following, handover, seeding
from flux_components.model.objects import Ref
from flux_components.model.operator_handover import OperatorHandoverRecord, OperatorSeedRecord, OperatorStatusRecord
from flux_components.model.readiness import ControllersReadyRecord, InstanceReadyRecord
from flux_components.model.stored import Props, encode
from flux_components.steps.interlock import Interlocking
from flux_components.steps.ready import ControllersReady, ControllersReadyProvider, InstanceReady, InstanceReadyProvider
from flux_components.steps.step import Step, StepResource


class OperatorHandoverProvider(Step[OperatorHandoverRecord]):
    record = OperatorHandoverRecord
    triggers = ("take_back", "notice")
    bookkeeping = ("seeded",)

    def settle(self, old: OperatorHandoverRecord | None, new: OperatorHandoverRecord) -> OperatorHandoverRecord:
        return handover.settle(self.run, old, new)

    def receipt(self, old: OperatorHandoverRecord | None, settled: OperatorHandoverRecord) -> Props:
        return encode(handover.receipt(self.run, old, settled))

    def apply(self, record: OperatorHandoverRecord) -> OperatorHandoverRecord:
        handover.take_back(self.run, record)
        return record


class OperatorSeedProvider(Interlocking[OperatorSeedRecord]):
    """It shields the namespace after an `up` that failed before the step `Interlock`."""

    record = OperatorSeedRecord
    triggers = ("to_apply", "to_let_go")

    def settle(self, old: OperatorSeedRecord | None, new: OperatorSeedRecord) -> OperatorSeedRecord:
        return seeding.settle(self.run, old, new)

    def apply(self, record: OperatorSeedRecord) -> OperatorSeedRecord:
        seeding.seed(self.run, record)
        return record


class OperatorStatusProvider(Step[OperatorStatusRecord]):
    """Its receipt tells what runs now, so that the outputs follow Git in a run that changes nothing."""

    record = OperatorStatusRecord
    outputs = ("running",)
    bookkeeping = ("digest",)

    def receipt(self, old: OperatorStatusRecord | None, settled: OperatorStatusRecord) -> Props:
        cluster = self.run.cluster_to_inspect(settled)
        return encode(following.read_running(cluster, settled.subject)) if cluster else {}

    def apply(self, record: OperatorStatusRecord) -> OperatorStatusRecord:
        return replace(record, running=following.read_running(self.run.recorded_cluster(record), record.subject))


class SeededOperatorReadyProvider(ControllersReadyProvider):
    def wait(self, cluster: Cluster, record: ControllersReadyRecord) -> ControllersReadyRecord:
        """An edit of the Deployment is no drift here."""
        return replace(super().wait(cluster, record), fingerprint=None)


class SeededInstanceReadyProvider(InstanceReadyProvider):
    """Git decides whether there is a sync, and what it is called."""

    def wait(self, cluster: Cluster, record: InstanceReadyRecord) -> InstanceReadyRecord:
        def wait(sync: tuple[Ref, ...], seconds: float) -> InstanceReadyRecord:
            return self._waited(cluster, replace(record, sync=sync, timeout=seconds))

        ready = following.until_at_rest(cluster, record.instance, record.timeout, wait, self.run.report)
        return replace(ready, sync=record.sync, timeout=record.timeout)

    def observe(self, record: InstanceReadyRecord) -> InstanceReadyRecord:
        sync = following.sync_of(self.run.recorded_cluster(record).get(record.instance))
        return replace(super().observe(replace(record, sync=sync)), sync=record.sync)


class OperatorHandover(StepResource, module="flux-components", name="OperatorHandover"):
    step = OperatorHandoverProvider
    found = ("notice",)
    secret_inputs = ("seeded",)
    notice: pulumi.Output[str | None]


class OperatorSeed(StepResource, module="flux-components", name="OperatorSeed"):
    step = OperatorSeedProvider


class OperatorStatus(StepResource, module="flux-components", name="OperatorStatus"):
    step = OperatorStatusProvider
    found = ("running",)


class SeededOperatorReady(ControllersReady, module="flux-components", name="SeededOperatorReady"):
    step = SeededOperatorReadyProvider


class SeededInstanceReady(InstanceReady, module="flux-components", name="SeededInstanceReady"):
    step = SeededInstanceReadyProvider
