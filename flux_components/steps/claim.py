"""The step that all children stand on. It admits a component to a cluster, and removes it again.

Children are `deleted_with` their claim. The Kubernetes provider deletes by name, in whatever cluster its kubeconfig
reaches by then. The claim deletes only what carries its mark, in the cluster that it recorded, after the guard's
check, and it exists however early an `up` failed.
"""

from dataclasses import replace
from typing import Any

import pulumi

from flux_components import pulumi_internals
from flux_components.bootstrap import early_fetch
from flux_components.model.claim import ClaimRecord, ClaimRequest
from flux_components.model.connection import Connection, InCluster
from flux_components.model.git_folders import GitBranch
from flux_components.model.stored import Props, decode, encode
from flux_components.ownership import admission_run, lock, wanted
from flux_components.readiness import patience
from flux_components.readiness.tree_reading import note_baseline
from flux_components.steps import start
from flux_components.steps.step import Step, StepResource


class ClaimProvider(Step[ClaimRecord]):
    record = ClaimRecord
    triggers = ("take_back", "mark_anew")

    def settle_with_receipt(self, olds: Props, news: Props) -> tuple[Props, Props]:
        request, old = decode(ClaimRequest, news), self.last_record(olds)
        admitted, receipt = admission_run.claim(self.run, request, old, self.new_id(request))
        if not request.checks.preview and not receipt.is_unreachable:
            note_baseline(self.run, request.connection, admitted)
            patience.note(self.run, request, admitted)
        if isinstance(request.checks.branch, GitBranch) and isinstance(request.connection, Connection):
            early_fetch.begin(self.run, admitted.scope.name, request.checks.branch)
        start.claim_has_passed.set()
        last = old if old and old.cluster == admitted.cluster else None
        if request.checks.syncs:
            from flux_components.forecast import requests

            receipt = replace(receipt, forecast=requests.of_claim(self.run, request, admitted, last))
        return news | encode(admitted), encode(receipt)

    def new_id(self, request: ClaimRequest) -> str:
        return wanted.new_id(request, pulumi_internals.seed_of_this_check())

    def apply(self, record: ClaimRecord) -> ClaimRecord:
        admission_run.take_back(self.run, record)
        return record

    def observe(self, record: ClaimRecord) -> ClaimRecord:
        self.run.recorded_cluster(record)
        return record

    def undo(self, record: ClaimRecord) -> None:
        from flux_components.ownership.destroy import destroy

        destroy(self.run, record)
        if cluster := self.run.cluster_to_clean(record):
            lock.remove(cluster, lock.lease_of(record.namespace, record.object_name), record.scope.claim_id)


class Claim(StepResource, module="flux-components", name="Claim"):
    step = ClaimProvider
    found = ("cluster", "claim_id", "scope", "object_name", "former_objects", "borrowed", "handed_over", "notices")

    cluster: pulumi.Output[str]
    owner: pulumi.Output[str]
    namespace: pulumi.Output[str]
    objects: pulumi.Output[Any]
    borrowed: pulumi.Output[Any]
    pruning: pulumi.Output[Any]
    notices: pulumi.Output[Any]
    timeout: pulumi.Output[float]


class AnchorProvider(Step[InCluster]):
    record = InCluster


class Anchor(StepResource, module="flux-components", name="Anchor"):
    """Stands in for the claim in `deleted_with` on old CLIs, which corrupt the state when that resource is renamed."""

    step = AnchorProvider
