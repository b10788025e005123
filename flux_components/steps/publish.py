"""Commits Flux's files, and holds the root still until Pulumi has applied the same objects."""

from collections.abc import Mapping
from dataclasses import replace

import pulumi

from flux_components.bootstrap import git_comparison, git_root, pause
from flux_components.bootstrap.overlay import Build
from flux_components.model.forecast import PublishReceipt
from flux_components.model.objects import Object
from flux_components.model.publishing import PublishRecord
from flux_components.model.stored import Props, encode
from flux_components.steps.step import Step, StepResource


class PublishProvider(Step[PublishRecord]):
    record = PublishRecord
    outputs = ("commit",)
    idle_inputs = (
        *("connection", "git_access", "message", "objects", "overlay"),
        *("push", "review_branch", "allow_prune", "predecessor", "version"),
    )
    bookkeeping = ("files", "variables", "message", "overlay", "predecessor", "version")
    triggers = ("changes", "notice", "paused")
    assumed_unchanged = ("connection", "cluster", "root", "objects", "url", "branch", "git_access")

    def settle(self, old: PublishRecord | None, new: PublishRecord) -> PublishRecord:
        return replace(
            git_comparison.compare(self.run, old, new, _kustomize), paused=pause.prepare(self.run, new) or None
        )

    def receipt(self, old: PublishRecord | None, settled: PublishRecord) -> Props:
        from flux_components.forecast import requests

        return encode(PublishReceipt(forecast=requests.of_commit(self.run, old, settled)))

    def apply(self, record: PublishRecord) -> PublishRecord:
        return replace(record, commit=git_root.publish(self.run, record))


def _kustomize(files: Mapping[str, bytes], spec: Object) -> Build:
    from flux_components.forecast.build.overlay import kustomize

    return kustomize(files, spec)


class Publish(StepResource, module="flux-components", name="Publish"):
    step = PublishProvider
    found = ("commit", "overlay", "changes", "notice")

    commit: pulumi.Output[str]
    folder: pulumi.Output[str]
    overlay: pulumi.Output[str]
    changes: pulumi.Output[str | None]
    notice: pulumi.Output[str | None]
