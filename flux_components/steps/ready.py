"""Steps that wait until Flux works, and fail early with the cause when it does not."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, TypeVar

import pulumi
from pulumi import dynamic

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import FluxError
from flux_components.flux_operator import handover
from flux_components.model.choices import Choices
from flux_components.model.objects import Ref, latest_snapshot
from flux_components.model.readiness import (
    ControllersReadyRecord,
    InstanceReadyRecord,
    ReceiverReadyRecord,
    ReleaseReadyRecord,
    SyncReadyRecord,
    WaitRecord,
)
from flux_components.model.stored import Props, decode
from flux_components.readiness import (
    instance_readiness,
    patience,
    receivers,
    rollout,
    tree_reading,
    unconfirmed,
    waiting,
)
from flux_components.readiness.helm_release import wait_for_release
from flux_components.readiness.replacements import Replacements
from flux_components.run.declarations import Newcomers
from flux_components.steps.step import Step, StepResource, with_plain_errors

W = TypeVar("W", bound=WaitRecord)


class _Wait(Step[W]):
    bookkeeping = ("digest", "controllers", "asked")
    # The digest changes along with `asked`, so a state that lacks that gets it without a wait.
    idle_inputs = ("connection", "asked")
    triggers: ClassVar[tuple[str, ...]] = ("replaced", "retry")

    def awaited(self, record: W) -> list[Ref]:
        raise NotImplementedError

    def wait(self, cluster: Cluster, record: W) -> W:
        """Returns the record with its outputs."""
        raise NotImplementedError

    def settle(self, old: W | None, new: W) -> W:
        cluster = self.run.cluster_to_inspect(new) if old else None
        retry = bool(cluster and unconfirmed.marked(cluster, self.awaited(new)))
        return replace(new, replaced=new.cluster in self.run.memory(Replacements) or None, retry=retry or None)

    def apply(self, record: W) -> W:
        cluster = self.run.recorded_cluster(record)
        waited = self.wait(cluster, record)
        # Also when it is new, since it may take the place of another kind of wait that has failed.
        unconfirmed.clear(cluster, self.awaited(record))
        return waited

    @with_plain_errors
    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        try:
            return super().update(_id, _olds, _news)
        except FluxError:
            if cluster := self.run.cluster_to_inspect(record := decode(self.record, _news)):
                unconfirmed.mark(cluster, self.awaited(record))
            raise

    def _setting(self, record: W, *, borrows_source: bool = False) -> waiting.Setting:
        return waiting.Setting(
            report=self.run.report,
            warn=self._warn_once,
            before=tree_reading.baseline(self.run, record.cluster),
            old_credentials=patience.old_credentials(self.run, record.cluster),
            borrows_source=borrows_source,
            fetches=self.run.memory(waiting.Fetches),
            newcomers=self.run.memory(Newcomers).get(record.cluster, ()),
        )


class ControllersReadyProvider(_Wait[ControllersReadyRecord]):
    record = ControllersReadyRecord
    outputs = ("fingerprint",)

    def awaited(self, record: ControllersReadyRecord) -> list[Ref]:
        return [Ref("apps/v1", "Deployment", record.namespace, name) for name in record.controllers]

    def wait(self, cluster: Cluster, record: ControllersReadyRecord) -> ControllersReadyRecord:
        names = record.controllers
        with waiting.in_effect(cluster, _asked(record)):
            live = waiting.wait_for_controllers(cluster, record.namespace, names, record.timeout, self.run.report)
        return replace(record, fingerprint=rollout.fingerprint(live, names))

    def observe(self, record: ControllersReadyRecord) -> ControllersReadyRecord:
        """An edited Deployment may well be ready now, but its repair rolls the pods."""
        live = waiting.deployments(self.run.recorded_cluster(record), record.namespace)
        is_edited = record.fingerprint not in (None, rollout.fingerprint(live, record.controllers))
        return replace(record, drifted=is_edited or bool(rollout.unfinished(live, record.controllers)) or None)


class SyncReadyProvider(_Wait[SyncReadyRecord]):
    record = SyncReadyRecord
    outputs = ("revision",)

    def awaited(self, record: SyncReadyRecord) -> list[Ref]:
        return [record.kustomization]

    def wait(self, cluster: Cluster, record: SyncReadyRecord) -> SyncReadyRecord:
        setting = self._setting(record, borrows_source=bool(record.borrows_source))
        with waiting.in_effect(cluster, _asked(record)):
            revision = waiting.wait_for_sync(cluster, record.source, record.kustomization, record.timeout, setting)
        return replace(record, revision=revision)

    def observe(self, record: SyncReadyRecord) -> SyncReadyRecord:
        cluster = self.run.recorded_cluster(record)
        revision = _revision(cluster, record.kustomization)
        is_drifted = not revision or waiting.overridden(cluster, _asked(record))
        return replace(record, revision=revision or record.revision, drifted=bool(is_drifted) or None)


class ReleaseReadyProvider(_Wait[ReleaseReadyRecord]):
    record = ReleaseReadyRecord
    outputs = ("version",)

    def awaited(self, record: ReleaseReadyRecord) -> list[Ref]:
        return [record.release]

    def wait(self, cluster: Cluster, record: ReleaseReadyRecord) -> ReleaseReadyRecord:
        if record.only_asks:
            # Flux does not watch the values, and after a failure it never looks at them again by itself.
            waiting.request(cluster, record.release)
            return record
        setting = self._setting(record, borrows_source=bool(record.borrows_source))
        with waiting.in_effect(cluster, _asked(record)):
            return replace(record, version=wait_for_release(cluster, record.release, record.timeout, setting))

    def observe(self, record: ReleaseReadyRecord) -> ReleaseReadyRecord:
        if record.only_asks:
            return record
        cluster = self.run.recorded_cluster(record)
        version = latest_snapshot(waiting.unless_broken(cluster, record.release) or {}).get("chartVersion")
        is_drifted = not version or waiting.overridden(cluster, _asked(record))
        return replace(record, version=version or record.version, drifted=bool(is_drifted) or None)


class ReceiverReadyProvider(_Wait[ReceiverReadyRecord]):
    record = ReceiverReadyRecord
    outputs = ("path",)

    def awaited(self, record: ReceiverReadyRecord) -> list[Ref]:
        return [record.receiver]

    def wait(self, cluster: Cluster, record: ReceiverReadyRecord) -> ReceiverReadyRecord:
        setting = self._setting(record)
        return replace(record, path=receivers.wait_for_receiver(cluster, record.receiver, record.timeout, setting))

    def observe(self, record: ReceiverReadyRecord) -> ReceiverReadyRecord:
        """Another path means another token, which the next `up` either puts back or learns of."""
        path = receivers.path_of(waiting.unless_broken(self.run.recorded_cluster(record), record.receiver))
        return record if path == record.path else replace(record, drifted=True)


class InstanceReadyProvider(_Wait[InstanceReadyRecord]):
    record = InstanceReadyRecord
    outputs = ("installed", "revision")

    def awaited(self, record: InstanceReadyRecord) -> list[Ref]:
        return [record.instance]

    def wait(self, cluster: Cluster, record: InstanceReadyRecord) -> InstanceReadyRecord:
        with handover.unless_applied_from_git(cluster, record.instance):
            return self._waited(cluster, record)

    def _waited(self, cluster: Cluster, record: InstanceReadyRecord) -> InstanceReadyRecord:
        setting = self._setting(record)
        with waiting.in_effect(cluster, _asked(record)):
            found = waiting.wait_for_instance(cluster, record.instance, record.sync, record.timeout, setting)
        return replace(record, installed=found[0], revision=found[1])

    def observe(self, record: InstanceReadyRecord) -> InstanceReadyRecord:
        cluster = self.run.recorded_cluster(record)
        if not (live := waiting.unless_broken(cluster, record.instance)):
            return replace(record, drifted=True)
        revision = _revision(cluster, record.sync[-1]) if record.sync else None
        is_broken = record.sync and not revision
        return replace(
            record,
            installed=instance_readiness.installed_version(live),
            revision=revision or record.revision,
            drifted=bool(is_broken or waiting.overridden(cluster, _asked(record))) or None,
        )


def _asked(record: WaitRecord) -> Mapping[Ref, Choices]:
    return record.asked if isinstance(record.asked, Mapping) else {}


def _revision(cluster: Cluster, kustomization: Ref) -> str | None:
    live = waiting.unless_broken(cluster, kustomization)
    return waiting.shown_revision(cluster, live) if live else None


class ControllersReady(StepResource, module="flux-components", name="ControllersReady"):
    step = ControllersReadyProvider


class SyncReady(StepResource, module="flux-components", name="SyncReady"):
    step = SyncReadyProvider
    found = ("revision",)
    revision: pulumi.Output[str]


class ReleaseReady(StepResource, module="flux-components", name="ReleaseReady"):
    step = ReleaseReadyProvider
    found = ("version",)
    version: pulumi.Output[str]


class ReceiverReady(StepResource, module="flux-components", name="ReceiverReady"):
    step = ReceiverReadyProvider
    found = secret_outputs = ("path",)


class InstanceReady(StepResource, module="flux-components", name="InstanceReady"):
    step = InstanceReadyProvider
    found = ("installed", "revision")
    installed: pulumi.Output[str]
    revision: pulumi.Output[str | None]
