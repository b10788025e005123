"""Pushes and signs an artifact. Only its address and digest are stored, and destroy leaves the registry as it is."""

from dataclasses import replace
from datetime import UTC, datetime

import pulumi

from flux_components.bootstrap import artifacts, pause
from flux_components.model.forecast import PublishReceipt
from flux_components.model.publishing import PushRecord, PushRootRecord
from flux_components.model.stored import Props, encode
from flux_components.steps.step import Step, StepResource

_NEVER_STORED = ("content", "registry_access", "signing", "checks")


class PushProvider(Step[PushRecord]):
    record = PushRecord
    idle_inputs = ("owner",)
    triggers = ("changes", "notice")
    never_stored = _NEVER_STORED

    def settle(self, old: PushRecord | None, new: PushRecord) -> PushRecord:
        return artifacts.compare(self.run, old, new)

    def apply(self, record: PushRecord) -> PushRecord:
        artifacts.push(self.run, record)
        return record


class PushRootProvider(Step[PushRootRecord]):
    record = PushRootRecord
    outputs = ("release",)
    idle_inputs = ("connection", "objects", "allow_prune", "owner")
    bookkeeping = ("variables",)
    triggers = ("changes", "notice", "paused")
    never_stored = _NEVER_STORED
    assumed_unchanged = ("connection", "cluster", "root", "objects")

    def settle(self, old: PushRootRecord | None, new: PushRootRecord) -> PushRootRecord:
        return replace(artifacts.compare_root(self.run, old, new), paused=pause.prepare(self.run, new) or None)

    def receipt(self, old: PushRootRecord | None, settled: PushRootRecord) -> Props:
        from flux_components.forecast import requests

        return encode(PublishReceipt(forecast=requests.of_push(self.run, old, settled)))

    def apply(self, record: PushRootRecord) -> PushRootRecord:
        digest = artifacts.push_root(self.run, record)
        # New each time, so that Flux is waited for also when only the tag or a signature was put right.
        return replace(record, digest=digest, release=f"{digest} {datetime.now(UTC).isoformat()}")


class _PushResource(StepResource):
    secret_inputs = ("registry_access", "signing")

    digest: pulumi.Output[str]
    url: pulumi.Output[str]
    tag: pulumi.Output[str]
    changes: pulumi.Output[str | None]
    notice: pulumi.Output[str | None]


class Push(_PushResource, module="flux-components", name="Push"):
    step = PushProvider
    found = ("digest", "changes", "notice")


class PushRoot(_PushResource, module="flux-components", name="PushRoot"):
    """Also holds the root still until Pulumi has applied the same objects."""

    step = PushRootProvider
    found = ("digest", "changes", "notice", "release")

    release: pulumi.Output[str]
