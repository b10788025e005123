"""The children that come from published manifests: a namespace, CRDs and controllers, of Flux or of its operator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pulumi

from flux_components.components.children.children import Children
from flux_components.components.children.claim import make_claim, need_inputs, shard_inputs
from flux_components.components.children.contents import Contents
from flux_components.components.children.guard import depending_on
from flux_components.components.children.object_inputs import detached
from flux_components.components.children.parent import After, Parent, Policy
from flux_components.components.children.providers import read_namespace
from flux_components.components.children.waiting import asked_for
from flux_components.components.children.withheld_deletes import withhold_deletes_unless_run
from flux_components.manifests import InstallPlan
from flux_components.model.crds import stored_fields, version_names
from flux_components.model.objects import CRD, VOLUME_CLAIM, Ref, namespace_ref
from flux_components.model.stored import Props, inputs
from flux_components.options.parts import Part
from flux_components.options.settings import InstallSettings
from flux_components.render.install import base_name
from flux_components.render.release import Manifest
from flux_components.render.secrets import Need
from flux_components.steps.crds import Crds
from flux_components.steps.guard import Guard
from flux_components.steps.migration import Migration
from flux_components.steps.ready import ControllersReady
from flux_components.upgrade.crds import summarise


@dataclass(frozen=True)
class InstallChildren:
    namespace: pulumi.CustomResource | None
    crds: Crds
    pull_secret: pulumi.CustomResource | None
    deployments: dict[str, pulumi.CustomResource]
    objects: dict[str, pulumi.CustomResource]

    @property
    def resources(self) -> list[pulumi.CustomResource]:
        return [*filter(None, (self.namespace, self.crds, self.pull_secret)), *self.objects.values()]


def claim_install(
    parent: Parent,
    settings: InstallSettings,
    plan: InstallPlan,
    syncs: Contents | None = None,
    *,
    needs_of_syncs: Sequence[Need] = (),
    branch: pulumi.Output[Props] | None = None,
    **fields: Any,
) -> Children:
    """`needs_of_syncs` is read only once the program has made its components."""
    contents = Contents(
        objects=tuple((_part(item), item) for item in (*plan.objects, plan.pull_secret) if item),
        needs=tuple(plan.needs),
        volumes={Ref.of(item).stored: item["spec"] for item in plan.objects if item["kind"] == VOLUME_CLAIM},
    ) + (syncs or Contents())
    policy = Policy.of(parent)
    if any(need.kind == "Secret" for need in contents.needs):
        policy = replace(policy, retained=policy.retained | {Part.NAMESPACE})
    return make_claim(
        parent,
        policy,
        contents,
        plan.placeholders,
        checks={
            "needs_of_syncs": parent.urn.apply(lambda _: [*map(need_inputs, needs_of_syncs)]),
            "branch": detached(branch),
            "shards": shard_inputs(settings.controllers),
        },
        namespace=settings.namespace,
        sweeps_syncs=bool(policy.protected),
        **fields,
    )


def make_migration(children: Children, version: str, *, is_in_git: bool = False) -> tuple[Migration, Children]:
    parent = children.parent
    crds = {crd["metadata"]["name"]: crd for crd in children.contents.of_part(Part.CRDS)}
    api_versions = {name: version_names(crd) for name, crd in crds.items()}
    checks = inputs(is_in_git=is_in_git, spec_fields={name: [*stored_fields(crd)] for name, crd in crds.items()})
    step, children = children.gate(Migration, "migration", version=version, api_versions=api_versions, checks=checks)
    withhold_deletes_unless_run(parent.component, step, step.version)
    step.notice.apply(parent.warn)
    step.outdated.apply(parent.warn)
    parent.announce("To migrate", step.changes)
    return step, children


def make_namespace(children: Children) -> pulumi.CustomResource | None:
    for manifest in children.contents.of_part(Part.NAMESPACE):
        return children.object("namespace", manifest, Part.NAMESPACE)
    claim = children.claim

    def let_go(is_handed_over: bool, objects: dict[str, str], name: str) -> None:
        # Reading it under the former child's name ends Pulumi's ownership without a delete. A claim that this run
        # leaves out still lists it.
        if is_handed_over or namespace_ref(name).stored in (objects or ()):
            read_namespace(children.parent, "namespace", children.provider.resource, claim.namespace)

    pulumi.Output.all(claim.output("handed_over"), claim.objects, claim.namespace).apply(lambda known: let_go(*known))
    return None


def make_controllers(
    children: Children, plan: InstallPlan, namespace: pulumi.CustomResource | None, pods_after: After = ()
) -> InstallChildren:
    """With their CRDs. The Deployments come last, so that their pods find all the rest."""
    in_namespace = [*filter(None, [namespace])]
    crds = _make_crds(children, in_namespace)
    pull_secret = (
        children.object("pull-secret", plan.pull_secret, Part.SECRETS, in_namespace) if plan.pull_secret else None
    )

    def make(manifests: list[Manifest], after: After) -> dict[tuple[str, str], pulumi.CustomResource]:
        named = {(item["kind"], base_name(item, plan.namespace)): item for item in manifests}
        return {key: children.object(key[1], item, Part.CONTROLLERS, after) for key, item in named.items()}

    controllers = children.contents.of_part(Part.CONTROLLERS)
    rest = make([item for item in controllers if item["kind"] != "Deployment"], in_namespace)
    before_pods = [*in_namespace, *pods_after, crds, *filter(None, [pull_secret]), *rest.values()]
    deployments = make(_deployments(children), before_pods)
    return InstallChildren(
        namespace=namespace,
        crds=crds,
        pull_secret=pull_secret,
        deployments={name: child for (_, name), child in deployments.items()},
        objects={f"{kind}/{name}": child for (kind, name), child in (rest | deployments).items()},
    )


def make_controllers_ready(children: Children, made: InstallChildren, guard: Guard) -> ControllersReady | None:
    if not children.parent.lifecycle.wait_for_ready:
        return None
    return children.step(
        ControllersReady,
        "ready",
        [guard],
        namespace=children.claim.namespace,
        controllers=list(made.deployments),
        digest=children.digest(_deployments(children)),
        asked=asked_for(children, _deployments(children)),
        timeout=children.parent.timeout,
    )


def make_no_crds(children: Children) -> Crds:
    """Where Git manages them. The step stays, since a protected one cannot leave the program."""
    props = children.step_inputs(crds={}, managed_by_git=True, owner=children.claim.owner, retained=False)
    options = children.part_options(Part.CRDS).merge(pulumi.ResourceOptions(deleted_with=children.anchor))
    return Crds(children.parent.name("crds"), props, options)


def _make_crds(children: Children, namespace: list[pulumi.CustomResource]) -> Crds:
    parent, policy, claim = children.parent, children.policy, children.claim

    def summary(crd: Manifest) -> Any:
        return children.placeholders.fill(summarise(crd))

    finals = [(crd, children.final(crd)) for crd in children.contents.of_part(Part.CRDS)]
    props = children.step_inputs(
        crds={
            crd["metadata"]["name"]: summary(crd) if final is None else final.apply(summary) for crd, final in finals
        },
        owner=claim.owner,
        claim_id=claim.output("claim_id"),
        retained=Part.CRDS in policy.retained,
        irreplaceable=depending_on(namespace),
        checks=inputs(
            scope=claim.output("scope"),
            controllers=[item["metadata"]["name"] for item in _deployments(children)],
            # Pulumi refuses to delete a protected controller, which then needs its CRDs.
            protected=bool(policy.protected & {Part.CRDS, Part.CONTROLLERS}),
        ),
    )
    options = children.part_options(Part.CRDS).merge(pulumi.ResourceOptions(deleted_with=children.anchor))
    crds = Crds(parent.name("crds"), props, options)
    crds.notice.apply(parent.warn)
    parent.announce("CRDs that leave the install", crds.changes)
    return crds


def _deployments(children: Children) -> list[Manifest]:
    return [item for item in children.contents.of_part(Part.CONTROLLERS) if item["kind"] == "Deployment"]


def _part(manifest: Manifest) -> Part:
    return {"Namespace": Part.NAMESPACE, CRD: Part.CRDS, "Secret": Part.SECRETS}.get(manifest["kind"], Part.CONTROLLERS)
