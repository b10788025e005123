"""The children of a bootstrap whose Flux Git manages: its Secrets and variables, and the steps that start it."""

from collections.abc import Iterator
from typing import Any

import pulumi

from flux_components.components.children import sync as syncing
from flux_components.components.children.adoption import adopt_if_asked
from flux_components.components.children.bootstrap import BootstrapChildren, make_resume, make_retire
from flux_components.components.children.bootstrap_plan import BootstrapPlan, prefix_of
from flux_components.components.children.children import Children
from flux_components.components.children.guard import make_guard
from flux_components.components.children.install import InstallChildren, make_no_crds
from flux_components.components.children.receipts import Receipt
from flux_components.components.children.sync import SyncChildren
from flux_components.components.children.waiting import make_sync_ready
from flux_components.model import publishing
from flux_components.model.claim import ClaimReceipt, Scope
from flux_components.model.objects import CRD, Ref
from flux_components.model.stored import decode, inputs
from flux_components.options.parts import Part
from flux_components.render.bootstrap import ROOT
from flux_components.render.install import base_name
from flux_components.render.release import Manifest
from flux_components.steps.handover import Handover, NamespaceSeed, Running
from flux_components.steps.ready import SyncReady


def hand_over(children: Children, plan: BootstrapPlan, release: pulumi.Output[str], seed: str) -> BootstrapChildren:
    """All that follows publishing. `seed` is the version that the program names."""
    children = adopt_if_asked(children, compares=False)
    fields = _fields(children, plan)
    namespace = children.step(NamespaceSeed, "namespace-seed", [*children.gates, _let_go(children, plan)], **fields)
    pull_secret = plan.install.pull_secret and children.object(
        "pull-secret", plan.install.pull_secret, Part.SECRETS, [namespace]
    )
    read = {
        name: syncing.make_sync_inputs(children, prefix_of(name), one, [namespace])
        for name, one in plan.rendered.items()
    }
    made = [child for secrets, variables in read.values() for child in (*secrets.values(), variables) if child]
    made += [pull_secret] if pull_secret else []
    timeout = children.parent.timeout if children.parent.lifecycle.wait_for_ready else None
    handover = children.step(Handover, "handover", [namespace, *made], timeout=timeout, **fields)

    crds = make_no_crds(children)
    guard = make_guard(children, [crds, handover, *made])
    resume = make_resume(children, plan, release, after=guard)
    syncs = {name: SyncChildren(None, handover, *inputs_of_sync) for name, inputs_of_sync in read.items()}
    syncs[ROOT].ready = ready = _make_root_ready(children, plan, resume)
    make_retire(children, syncs, release, resume)
    running = _make_running(children, plan, ready or resume)
    return BootstrapChildren(
        install=InstallChildren(None, crds, pull_secret or None, {}, {}),
        guard=guard,
        ready=None,
        root=syncs.pop(ROOT),
        syncs=syncs,
        resume=resume,
        version=running.apply(lambda found: found.version or seed),
        revision=running.apply(lambda found: (found.revision or ready.revision) if ready else None),
    )


def _make_root_ready(children: Children, plan: BootstrapPlan, after: pulumi.Resource) -> SyncReady | None:
    """Git decides which other syncs there are."""
    return make_sync_ready(children, "root-", plan.root, plan.root, [after], git_decides=True)


def _fields(children: Children, plan: BootstrapPlan) -> dict[str, Any]:
    published = plan.publication.without_overlay.objects
    parts = [
        (children.stored(item), str(part)) for part, item in children.contents.objects if Ref.of(item) in published
    ]
    return {
        "scope": children.claim.output("scope"),
        "root": children.stored(plan.root.kustomization),
        "objects": pulumi.Output.from_input([list(pair) for pair in parts]).apply(dict),
        # So that what an adoption has freed is let go too.
        "adopt": children.parent.lifecycle.adopt,
        "retained": sorted(map(str, children.policy.retained)),
    }


def _let_go(children: Children, plan: BootstrapPlan) -> pulumi.Output[pulumi.Resource]:
    """What the steps that mark the objects wait for."""
    former = [*_former_children(children, plan)]
    names = pulumi.Output.from_input([children.stored(manifest) for _, manifest in former])

    def read_all(receipt: ClaimReceipt | None, scope: Any, stored: list[str]) -> pulumi.Output[pulumi.Resource]:
        refs = [*map(Ref.parse, stored)]
        # A claim that this run leaves out still has its last record.
        held = receipt.let_go if receipt else () if decode(Scope, scope).managed_by_git else refs
        reads = [
            children.let_go(suffix, ref, children.gates)
            for (suffix, _), ref in zip(former, refs, strict=True)
            if ref in held
        ]
        return pulumi.Output.all(*(one.urn for one in reads)).apply(lambda _: children.gates[-1])

    known = pulumi.Output.all(children.claim.output("scope"), names)
    return children.receipt.apply(lambda receipt: known.apply(lambda got: read_all(receipt, *got)))


def _former_children(children: Children, plan: BootstrapPlan) -> Iterator[tuple[str, Manifest]]:
    for item in plan.install.objects:
        if item["kind"] != CRD:
            yield base_name(item, plan.install.namespace), item
    for name, objects in plan.rendered.items():
        for suffix, manifest in (("source", objects.source), ("kustomization", objects.kustomization)):
            if manifest:
                yield prefix_of(name) + suffix, manifest


def _make_running(children: Children, plan: BootstrapPlan, after: pulumi.Resource) -> pulumi.Output[publishing.Running]:
    receipt, checks = Receipt(), inputs(preview=pulumi.runtime.is_dry_run())
    step = children.step(
        Running, "running", [after], root=children.stored(plan.root.kustomization), checks=checks, **receipt.inputs
    )
    return receipt.of(step).apply(lambda found: decode(publishing.Running, found or {}))
