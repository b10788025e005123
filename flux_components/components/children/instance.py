"""The children of a FluxInstance."""

from dataclasses import dataclass, replace

import pulumi

from flux_components.components.children import sync as syncing
from flux_components.components.children.children import Children
from flux_components.components.children.contents import Contents
from flux_components.components.children.forecast import syncs_input
from flux_components.components.children.operator_handover import make_seed, make_status
from flux_components.components.children.parent import Parent
from flux_components.components.children.waiting import asked_for
from flux_components.components.children.withheld_deletes import withhold_deletes_unless_run
from flux_components.manifests import plan_pull_secret
from flux_components.model.objects import VOLUME_CLAIM, Ref
from flux_components.model.operator_handover import HandoverReceipt
from flux_components.model.stored import Props, inputs
from flux_components.options.instance import InstanceSettings
from flux_components.options.parts import Part
from flux_components.render import secrets
from flux_components.render.instance import expected_objects, render_instance
from flux_components.render.lockdown import exempt_from_lockdown
from flux_components.render.network_policies import operator_policy
from flux_components.render.placeholders import NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.release import Manifest
from flux_components.render.storage import requested
from flux_components.render.sync import SyncObjects, render_kustomization, render_source
from flux_components.render.sync_releases import refuse_newer_fields
from flux_components.steps.guard import Guard
from flux_components.steps.host_keys import HostKeys
from flux_components.steps.operator_handover import SeededInstanceReady
from flux_components.steps.prepare import Prepare
from flux_components.steps.ready import InstanceReady


@dataclass(frozen=True)
class InstancePlan:
    settings: InstanceSettings
    manifest: Manifest
    sync: SyncObjects | None
    secrets: dict[str, Manifest]
    pull_secret: Manifest | None
    contents: Contents
    placeholders: Placeholders

    @property
    def applied_by_operator(self) -> list[Manifest]:
        """The source and the Kustomization."""
        return self.sync.flux_objects if self.sync else []

    @property
    def in_effect(self) -> list[Manifest]:
        """The instance, and what the operator makes of its sync."""
        if not self.sync:
            return [self.manifest]
        root = self.sync.kustomization
        return [self.manifest, self.sync.source, root | {"spec": root["spec"] | {"deletionPolicy": "Orphan"}}]

    @property
    def for_forecast(self) -> Props | None:
        return syncs_input([(self.sync, self.settings.delivery.allow_prune)], self.placeholders) if self.sync else None


@dataclass(frozen=True)
class InstanceChildren:
    instance: pulumi.CustomResource
    secrets: dict[str, pulumi.CustomResource]
    pull_secret: pulumi.CustomResource | None
    config_map: pulumi.CustomResource | None
    policies: list[pulumi.CustomResource]

    @property
    def resources(self) -> list[pulumi.CustomResource]:
        optional = filter(None, (self.pull_secret, self.config_map))
        return [*self.secrets.values(), *optional, *self.policies, self.instance]


def plan_instance(
    parent: Parent,
    settings: InstanceSettings,
    namespace: pulumi.Output[str],
    host_keys: HostKeys | None,
    *,
    owns_namespace: bool,
) -> InstancePlan:
    placeholders = Placeholders({NAMESPACE_PLACEHOLDER: namespace})
    sync, of_sync = _plan_sync(parent, settings, host_keys)
    beside, auth = SyncObjects("flux", NAMESPACE_PLACEHOLDER), settings.artifact_auth
    pull_secret_name, pull_secret = plan_pull_secret(settings.controllers, NAMESPACE_PLACEHOLDER, beside.needs)
    login = secrets.registry_data(settings.artifact or "", auth)
    artifact_secret = beside.secret_ref("distribution", "distribution_auth", auth, login, secrets.REGISTRY_KEYS)
    manifest = render_instance(
        settings,
        NAMESPACE_PLACEHOLDER,
        placeholders,
        own_namespace=owns_namespace,
        sync=sync,
        pull_secret=pull_secret_name,
        artifact_secret=artifact_secret["name"] if artifact_secret else None,
    )
    own_secrets = filter(None, (pull_secret, *beside.secrets.values()))
    volume, storage = Ref("v1", VOLUME_CLAIM, NAMESPACE_PLACEHOLDER, "source-controller"), settings.controllers.storage
    contents = of_sync + Contents(
        objects=(*((Part.SECRETS, secret) for secret in own_secrets), (Part.INSTANCE, manifest)),
        needs=tuple(beside.needs),
        volumes={volume.stored: requested(storage)} if storage else {},
    )
    if settings.controllers.network_policy and not owns_namespace:
        contents += Contents(objects=((Part.CONTROLLERS, operator_policy(NAMESPACE_PLACEHOLDER)),))
    by_role = {**(sync.secrets if sync else {}), **beside.secrets}
    return InstancePlan(settings, manifest, sync, by_role, pull_secret, contents, placeholders)


def make_prepare(children: Children, plan: InstancePlan, *, owns_namespace: bool) -> tuple[Prepare, Children]:
    parent, settings = children.parent, plan.settings
    expected = [*expected_objects(settings, NAMESPACE_PLACEHOLDER), *plan.applied_by_operator]
    sync = inputs(objects=[*map(children.stored, plan.applied_by_operator)], name=settings.sync_name)
    checks = inputs(
        scope=children.claim.output("scope"),
        adopt=parent.lifecycle.adopt,
        borrows_namespace=not owns_namespace,
        components=list(settings.controllers.selected),
        expected=[*map(children.stored, expected)],
        sync=sync if plan.sync else False,
        oldest=settings.oldest_version,
        newest=settings.newest_version,
        protected=sorted(map(str, children.policy.protected)),
        migrate=settings.migrate_resources is not False,
    )
    instance = children.stored(plan.manifest)
    step, children = children.gate(Prepare, "prepare", instance=instance, version=settings.version, checks=checks)
    withhold_deletes_unless_run(parent.component, step, step.version)
    step.report.apply(parent.warn)
    return step, children


def make_instance_objects(
    children: Children, plan: InstancePlan, handover: pulumi.Output[HandoverReceipt] | None
) -> InstanceChildren:
    """With `handover`, the instance is only seeded."""

    def make(suffix: str, manifest: Manifest | None, part: Part) -> pulumi.CustomResource | None:
        return children.object(suffix, manifest, part) if manifest else None

    by_role = {role: children.object(role, secret, Part.SECRETS) for role, secret in plan.secrets.items()}
    pull_secret = make("pull-secret", plan.pull_secret, Part.SECRETS)
    config_map = make("variables", plan.sync.config_map if plan.sync else None, Part.SYNC)
    read_by_flux = [*by_role.values(), *filter(None, (pull_secret, config_map))]
    policies = [
        children.object("operator-policy", one, Part.CONTROLLERS) for one in plan.contents.of_part(Part.CONTROLLERS)
    ]
    # Once the operator has narrowed its own policies, nothing else isolates its pod.
    after = [*read_by_flux, *policies]
    if handover is None:
        instance = children.object("instance", plan.manifest, Part.INSTANCE, after)
    else:
        instance = make_seed(children, handover, [("instance", Part.INSTANCE, plan.manifest)], None, after)
    return InstanceChildren(instance, by_role, pull_secret, config_map, policies)


def make_instance_ready(
    children: Children, plan: InstancePlan, operator_version: str | None, guard: Guard, *, in_git: bool
) -> InstanceReady | None:
    if not children.parent.lifecycle.wait_for_ready:
        return None
    return children.step(
        SeededInstanceReady if in_git else InstanceReady,
        "ready",
        [guard],
        instance=children.stored(plan.manifest),
        sync=[*map(children.stored, plan.applied_by_operator)],
        asked=None if in_git else asked_for(children, [plan.manifest, *plan.applied_by_operator]),
        operator=operator_version,
        digest=_digest(children, plan),
        timeout=children.parent.timeout,
    )


def follow_instance(
    children: Children, plan: InstancePlan, after: pulumi.Resource
) -> tuple[pulumi.Output[str], pulumi.Output[str | None]]:
    """The release that runs, and the applied revision."""
    running = make_status(children, plan.manifest, _digest(children, plan), [after])
    version = running.apply(lambda found: found.get("version", plan.settings.version))
    return version, running.apply(lambda found: found.get("revision"))


def _digest(children: Children, plan: InstancePlan) -> pulumi.Output[str]:
    digest = children.digest(item for _, item in plan.contents.objects)
    return pulumi.Output.secret(digest) if plan.secrets or plan.pull_secret else digest


def _plan_sync(
    parent: Parent, settings: InstanceSettings, keys: HostKeys | None
) -> tuple[SyncObjects | None, Contents]:
    if settings.source is None:
        return None, Contents()
    # As a bootstrap names it, so that its Secret is adopted in place.
    name, delivery = settings.sync_name or NAMESPACE_PLACEHOLDER, settings.delivery
    sync = SyncObjects(name, NAMESPACE_PLACEHOLDER, secret_names={"auth": "flux-system"})
    render_source(sync, settings.source, delivery.interval, keys.output("known_hosts") if keys else None)
    render_kustomization(sync, delivery, sync.source, depends_on=[], health_timeout=parent.lifecycle.ready_timeout)
    exempt_from_lockdown(sync, settings.controllers)
    refuse_newer_fields(sync, settings.newest_version)
    contents = syncing.contents_of_sync(sync)
    # The operator applies the source and the Kustomization.
    ours = tuple((part, item) for part, item in contents.objects if not Ref.of(item).is_flux_kind)
    return sync, replace(contents, objects=ours)
