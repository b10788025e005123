"""Makes the cluster fit for the release, or refuses the release, before anything is published or applied."""

from dataclasses import replace

import pulumi

from flux_components.model.objects import listing
from flux_components.model.upgrade import MigrationRecord
from flux_components.steps.step import Step, StepResource
from flux_components.upgrade import compatibility, migrating


class MigrationProvider(Step[MigrationRecord]):
    record = MigrationRecord
    idle_inputs = ("connection", "notice")
    bookkeeping = ("api_versions",)
    triggers = ("changes", "outdated")

    def settle(self, old: MigrationRecord | None, new: MigrationRecord) -> MigrationRecord:
        if not (cluster := self.run.cluster_to_inspect(new)):
            return replace(new, notice=old.notice if old and old.version == new.version else None)
        plan = migrating.plan_upgrade(cluster, new.version, new.api_versions, new.checks)
        return replace(
            new,
            notice=compatibility.kubernetes_shortfall(cluster.kubernetes_version(), new.version),
            changes=listing([*map(str, plan.moves)], most=len(plan.moves)) or None,
            outdated=plan.outdated,
        )

    def apply(self, record: MigrationRecord) -> MigrationRecord:
        cluster = self.run.recorded_cluster(record)
        plan = migrating.plan_upgrade(cluster, record.version, record.api_versions)
        if plan.outdated:
            self.run.report(plan.outdated)
        for move in plan.moves:
            migrating.migrate(cluster, move, self.run.report)
        return record


class Migration(StepResource, module="flux-components", name="Migration"):
    step = MigrationProvider
    found = ("notice", "changes", "outdated")
    version: pulumi.Output[str]
    notice: pulumi.Output[str | None]
    changes: pulumi.Output[str | None]
    outdated: pulumi.Output[str | None]
