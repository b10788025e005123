"""The children of a bootstrap, which applies its objects just as they are published."""

from dataclasses import dataclass, replace
from typing import Any

import pulumi

from flux_components.bootstrap.root_files import digest_of_variables
from flux_components.components.children import sync as syncing
from flux_components.components.children.adoption import adopt_if_asked
from flux_components.components.children.bootstrap_plan import BootstrapPlan, prefix_of
from flux_components.components.children.children import Children
from flux_components.components.children.guard import make_guard
from flux_components.components.children.install import (
    InstallChildren,
    make_controllers,
    make_controllers_ready,
    make_namespace,
)
from flux_components.components.children.parent import After
from flux_components.components.children.publication import Applied
from flux_components.components.children.sync import SyncChildren
from flux_components.components.children.waiting import make_sync_ready
from flux_components.components.children.withheld_deletes import withhold_deletes_unless_run
from flux_components.model.objects import Ref
from flux_components.model.stored import Props, inputs
from flux_components.render.bootstrap import ROOT
from flux_components.render.release import Manifest
from flux_components.steps.guard import Guard
from flux_components.steps.ready import ControllersReady
from flux_components.steps.resume import Resume
from flux_components.steps.retire import Retire
from flux_components.steps.seed import Seed


@dataclass(frozen=True)
class BootstrapChildren:
    install: InstallChildren
    guard: Guard
    ready: ControllersReady | None
    root: SyncChildren
    syncs: dict[str, SyncChildren]
    resume: Resume
    revision: pulumi.Output[Any]
    version: pulumi.Output[str] | None = None
    """None if it is the program's."""


def publisher_fields(children: Children, plan: BootstrapPlan, **checks: Any) -> dict[str, Any]:
    """What the steps that commit and that push take alike."""
    claim, root = children.claim, plan.root
    variables = {ROOT: dict(plan.delivery.variables)} | {
        sync.name: dict(sync.settings.variables) for sync in plan.syncs
    }
    return {
        "generation": plan.generation,
        "checks": inputs(
            preview=pulumi.runtime.is_dry_run(),
            adopt=children.parent.lifecycle.adopt,
            scope=claim.output("scope"),
            variables=pulumi.Output.from_input(variables).apply(digest_of_variables),
            syncs=plan.for_forecast,
            former_objects=claim.output("former_objects"),
            retained=sorted(map(str, children.policy.retained)),
            **checks,
        ),
        "allow_prune": plan.delivery.allow_prune is True,
        "prune": plan.delivery.prune,
        "root": children.stored(root.kustomization),
        # New values change the objects too, so the root must be paused for them.
        "variables": children.digest([root.config_map, root.secrets.get("variables", {})]),
        "objects": inputs(
            owned=claim.objects.apply(sorted), borrowed=claim.borrowed.apply(lambda refs: sorted(refs or ()))
        ),
    }


def apply_published(
    children: Children, plan: BootstrapPlan, release: pulumi.Output[str], applied: pulumi.Output[Applied]
) -> BootstrapChildren:
    """All that follows publishing. `release` changes whenever the publisher has made something new."""
    children = adopt_if_asked(_as_published(children, plan, applied))
    namespace = make_namespace(children)
    seed = _make_seed(children, plan, applied, namespace)
    install = make_controllers(children, plan.install, namespace, pods_after=[seed])
    syncs = _make_syncs(children, plan, after=[*install.deployments.values()])
    guard = make_guard(children, [*install.resources, *(child for one in syncs.values() for child in one.resources)])
    ready = make_controllers_ready(children, install, guard)
    resume = make_resume(children, plan, release, after=ready or guard, checks=_fields_for_flux(children, plan))
    _wait_for_syncs(children, plan, syncs, release, resume)
    make_retire(children, syncs, release, resume)
    root = syncs.pop(ROOT)
    revision = root.ready.revision if root.ready else pulumi.Output.from_input(None)
    return BootstrapChildren(install, guard, ready, root, syncs, resume, revision)


def _as_published(children: Children, plan: BootstrapPlan, applied: pulumi.Output[Applied]) -> Children:
    """Pulumi applies each object as the root will, with the user's overlay and the variables in it."""

    def final(manifest: Manifest) -> pulumi.Output[Manifest] | None:
        if not manifest or (ref := Ref.of(manifest)) not in plan.publication.without_overlay.objects:
            return None
        return applied.apply(lambda known: known.objects[ref])

    return replace(children, final=final)


def _make_seed(
    children: Children, plan: BootstrapPlan, applied: pulumi.Output[Applied], namespace: pulumi.Resource | None
) -> pulumi.Output[pulumi.Resource]:
    """Returns what the pods wait for."""

    def make(known: Applied) -> pulumi.Resource:
        if not known.seeds:
            return children.gates[-1]
        root, objects = children.stored(plan.root.kustomization), plan.publication.seed_text(known)
        after = [*children.gates, *filter(None, [namespace])]
        has_secrets: pulumi.Output[bool] = pulumi.Output.from_input(objects.is_secret())
        return children.step(Seed, "seed", after, root=root, objects=objects, has_secrets=has_secrets)

    return applied.apply(make)


def _make_syncs(children: Children, plan: BootstrapPlan, after: After) -> dict[str, SyncChildren]:
    made = {ROOT: syncing.make_sync_objects(children, "", plan.root, after)}
    for sync in plan.syncs:
        earlier = [made[other].kustomization for other in (ROOT, *sync.after)]
        made[sync.name] = syncing.make_sync_objects(children, prefix_of(sync.name), plan.rendered[sync.name], earlier)
    return made


def make_resume(
    children: Children, plan: BootstrapPlan, release: pulumi.Output[str], after: pulumi.Resource, **fields: Any
) -> Resume:
    return children.step(
        Resume,
        "resume",
        [after],
        source=children.stored(plan.root.source),
        root=children.stored(plan.root.kustomization),
        release=release,
        timeout=children.parent.timeout,
        **fields,
    )


def _fields_for_flux(children: Children, plan: BootstrapPlan) -> Props | None:
    if pulumi.runtime.is_dry_run():
        return None
    published = [children.placeholders.fill(ref.stored) for ref in plan.publication.without_overlay.objects]
    transformed: pulumi.Output[Any] = pulumi.Output.secret(children.parent.rehearsals.transformed())
    return inputs(published=published, transformed=transformed)


def _wait_for_syncs(
    children: Children, plan: BootstrapPlan, made: dict[str, SyncChildren], release: pulumi.Output[str], resume: Resume
) -> None:
    root = plan.root
    made[ROOT].ready = make_sync_ready(children, "root-", root, root, [resume], release=release)
    for sync in plan.syncs:
        after = [*filter(None, (made[other].ready for other in (ROOT, *sync.after)))]
        made[sync.name].ready = make_sync_ready(children, prefix_of(sync.name), plan.rendered[sync.name], root, after)


def make_retire(children: Children, made: dict[str, SyncChildren], release: pulumi.Output[str], resume: Resume) -> None:
    claim = children.claim
    retire = children.step(
        Retire,
        "retire",
        [resume, *filter(None, (sync.ready for sync in made.values()))],
        scope=claim.output("scope"),
        namespace=claim.namespace,
        borrowed=claim.borrowed,
        release=release,
        timeout=children.parent.timeout,
    )
    withhold_deletes_unless_run(children.parent.component, retire, retire.timeout)
