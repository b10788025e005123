"""Host keys that are scanned once and then remembered in the state."""

from dataclasses import replace

import pulumi

from flux_components.clients.host_keys import scan
from flux_components.model.publishing import HostKeysRecord
from flux_components.steps.step import Step, StepResource


class HostKeysProvider(Step[HostKeysRecord]):
    record = HostKeysRecord
    outputs = ("known_hosts",)

    def apply(self, record: HostKeysRecord) -> HostKeysRecord:
        return replace(record, known_hosts=scan(record.host))


class HostKeys(StepResource, module="flux-components", name="HostKeys"):
    step = HostKeysProvider
    found = ("known_hosts",)

    knownHosts: pulumi.Output[str]
