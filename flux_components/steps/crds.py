"""All CRDs as one step, which keeps the preview short and the state small. On destroy, the claim deletes them."""

from dataclasses import replace

import pulumi

from flux_components.model.stored import Props, key_of
from flux_components.model.upgrade import CrdsRecord
from flux_components.readiness import patience
from flux_components.steps.interlock import Interlocking
from flux_components.steps.step import StepResource, kind_of_change
from flux_components.upgrade import crds
from flux_components.upgrade.former_crds import plan_former


class CrdsProvider(Interlocking[CrdsRecord]):
    """It shields the namespace after an `up` that failed before the step `Interlock`."""

    record = CrdsRecord
    outputs = ("states",)
    idle_inputs = ("connection", "notice")
    bookkeeping = ("crds", "to_delete")
    triggers = ("to_delete", "changes")

    def settle(self, old: CrdsRecord | None, new: CrdsRecord) -> CrdsRecord:
        """Decide what becomes of the CRDs that the install no longer has."""
        if not new.checks or not (cluster := self.run.cluster_to_inspect(new)):
            return replace(new, notice=old.notice if old else None)
        former = crds.read_former(cluster, new.crds, new.checks)
        plan = plan_former(former, new.checks, old.crds if old else (), retained=new.retained)
        return replace(new, to_delete=plan.to_delete or None, changes=plan.changes or None, notice=plan.notice or None)

    def shown(self, olds: Props, news: Props, changed: set[str]) -> dict[str, str]:
        """Of the CRDs, those that come, go or get another schema. An upgrade changes a label on all."""
        if (mode := key_of("managed_by_git")) in changed:
            return {mode: kind_of_change(olds.get(mode), news.get(mode))}
        old, new = (_schemas(props.get(key_of("crds"))) for props in (olds, news))
        paths = {
            f'{key_of("crds")}["{name}"]{".spec" * (name in old and name in new)}': kind_of_change(
                old.get(name), new.get(name)
            )
            for name in {*old, *new}
            if old.get(name) != new.get(name)
        }
        return super().shown(olds, news, changed) | paths

    def apply(self, record: CrdsRecord) -> CrdsRecord:
        cluster, seconds = self.run.recorded_cluster(record), patience.for_the_cluster(self.run, record.owner)
        states = crds.apply_crds(cluster, crds.manifests(record), seconds)
        crds.delete_if_empty(cluster, record.to_delete or {}, seconds)
        return replace(record, states=states)

    def observe(self, record: CrdsRecord) -> CrdsRecord:
        return replace(record, drifted=crds.have_drifted(self.run.recorded_cluster(record), record) or None)


def _schemas(stored: object) -> dict[str, object]:
    summaries = stored if isinstance(stored, dict) else {}
    return {name: one[key_of("spec")] if isinstance(one, dict) else one for name, one in summaries.items()}


class Crds(StepResource, module="flux-components", name="Crds"):
    step = CrdsProvider
    found = ("notice", "changes")
    notice: pulumi.Output[str | None]
    changes: pulumi.Output[str | None]
