"""Stops Pulumi from deleting children by name, which it does when a run reaches only part of a component."""

from typing import TypeVar

from pulumi import dynamic

from flux_components.model.interlock import InterlockRecord
from flux_components.model.stored import Props, is_known, key_of
from flux_components.ownership import guards_mark, partial_runs
from flux_components.ownership.lock import Locks
from flux_components.readiness.replacements import Replacements
from flux_components.steps.step import Step, StepResource, with_plain_errors

R = TypeVar("R", bound=InterlockRecord)


class Interlocking(Step[R]):
    """For a step that depends on children, and is `deleted_with` the claim."""

    @with_plain_errors
    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        """Before the engine deletes a child in order to replace it, it asks with the inputs from that child unknown.

        A destroy with `--target` asks in the same way, and checks no claim.
        """
        if (record := self.last_record(_olds)) and self._is_wanted(record):
            if not is_known(_news.get(key_of("irreplaceable"))):
                raise partial_runs.refusal_to_replace()
            if not is_known(_news.get(key_of("replaceable"))):
                self.run.memory(Replacements).add(record.cluster)
        return super().diff(_id, _olds, _news)

    def undo(self, record: R) -> None:
        """It is called only if the claim stays."""
        if record.irreplaceable and not self._is_wanted(record):
            guards_mark.put_mark_back(self.run, record.cluster, record.owner)
            raise partial_runs.refusal_to_destroy_part(record.owner)

    def _is_wanted(self, record: R) -> bool:
        return self.run.declarations.has_component(record.owner)


class InterlockProvider(Interlocking[InterlockRecord]):
    record = InterlockRecord

    def settle(self, old: InterlockRecord | None, new: InterlockRecord) -> InterlockRecord:
        """Every object carries our marks by now."""
        self.run.memory(Locks).release(new.cluster, new.owner)
        return new


class Interlock(StepResource, module="flux-components", name="Interlock"):
    step = InterlockProvider
