"""The record of the step `ReceiverReady`."""

from dataclasses import dataclass, field

from flux_components.model.objects import Ref
from flux_components.model.readiness import WaitRecord


@dataclass(frozen=True, kw_only=True)
class ReceiverReadyRecord(WaitRecord):
    receiver: Ref
    path: str | None = field(default=None, repr=False)
