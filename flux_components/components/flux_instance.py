"""FluxInstance."""

from typing import Any, Unpack

import pulumi

from flux_components.components.children import sync as syncing
from flux_components.components.children.adoption import adopt_if_asked
from flux_components.components.children.claim import make_claim, shard_inputs
from flux_components.components.children.guard import make_guard
from flux_components.components.children.instance import (
    follow_instance,
    make_instance_objects,
    make_instance_ready,
    make_prepare,
    plan_instance,
)
from flux_components.components.children.operator_handover import make_handover
from flux_components.components.children.parent import Parent, Policy
from flux_components.components.flux_operator import FluxOperator
from flux_components.components.installer import Foundation, Installer, once_guarded
from flux_components.errors import OptionError
from flux_components.model.objects import Ref
from flux_components.options import scalars
from flux_components.options.arguments import InstanceArgs
from flux_components.options.inputs import plain, refuse_unknown
from flux_components.options.instance import instance_settings
from flux_components.options.management import ManagedBy, is_managed_by_git
from flux_components.options.parts import ALL_PARTS, Part
from flux_components.options.settings import lifecycle_settings
from flux_components.render.text import to_yaml
from flux_components.steps.host_keys import HostKeys
from flux_components.steps.prepare import Prepare


class FluxInstance(Installer):
    """The Flux that a `FluxOperator` runs, in its namespace, with an optional sync. A cluster can have only one.

    Args:
        name: The component's name. The object is always called `flux`.
        opts: Resource options. With no provider, the instance uses its operator's.
        operator: The operator of this program.
        managed_by: With `"git"`, the arguments only seed the FluxInstance, and a copy of it in Git rules.
        **args: See `InstanceArgs`.

    Attributes:
        version: The Flux release that runs, as of the last change or refresh. If `wait_for_ready` is False, the one
            or the range that was asked for. If Git manages it, this and the next are read anew in each run.
        revision: The sync's applied revision, as of the last change or refresh. None without a source, or if
            `wait_for_ready` is False.
        instance: The FluxInstance object, or the step that seeds it if Git manages it.
        manifest: The FluxInstance as YAML, to commit to Git. It is secret if it holds a secret Output.
        secrets: The Secrets of the sync by role, as in `FluxSync`, and `distribution`.
        config_map: The ConfigMap of the variables.
        host_keys: The step that scanned the host keys, with `scan_host_keys`.
        prepare: The step that refuses what the operator would take over or delete, and migrates stored objects.
    """

    revision: pulumi.Output[str | None]
    instance: pulumi.CustomResource
    manifest: pulumi.Output[str]
    secrets: dict[str, pulumi.CustomResource]
    config_map: pulumi.CustomResource | None
    host_keys: HostKeys | None
    prepare: Prepare

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        operator: FluxOperator | None = None,
        managed_by: ManagedBy = "pulumi",
        **args: Unpack[InstanceArgs],
    ) -> None:
        if "namespace" in args:
            raise OptionError("namespace", "an instance is always in its operator's. Pass it to FluxOperator.")
        refuse_unknown("FluxInstance", args, [*InstanceArgs.__annotations__, "operator", "managed_by"])
        in_git = is_managed_by_git(managed_by)
        settings, lifecycle = instance_settings(args), lifecycle_settings(args)
        if source := settings.source:
            syncing.check_flux_can_sync("controllers", settings.controllers.selected)
        operator = _taken(operator, name)
        super().__init__("flux-components:index:FluxInstance", name, None, opts)
        below, operator._has_instance_in_git = operator._foundation, in_git
        parent = Parent(self, lifecycle, opts, below.children.parent.provider_settings)
        policy, owns_namespace = _policy(parent, below), operator.namespace_resource is not None
        if in_git or operator._is_managed_by_git:
            _refuse_retaining_only_the_sync(policy)

        self.host_keys = syncing.scan_host_keys(parent, "", source, source and source.auth)
        plan = plan_instance(parent, settings, operator.namespace, self.host_keys, owns_namespace=owns_namespace)
        operator._shared_controllers.share_with(plan)
        children = make_claim(
            parent,
            policy,
            plan.contents,
            plan.placeholders,
            installer=below.children,
            after=[operator.ready or operator.guard],
            checks={"syncs": plan.for_forecast, "shards": shard_inputs(settings.controllers)},
            namespace=operator.namespace,
            instance=plan.placeholders.fill(Ref.of(plan.manifest).stored),
            sweeps_syncs=bool(policy.protected),
            managed_by_git=in_git or None,
        )
        handover, children = make_handover(children, settings.version, plan.in_effect, in_git=in_git)
        self.prepare, children = make_prepare(children, plan, owns_namespace=owns_namespace)
        children = adopt_if_asked(children)
        made = make_instance_objects(children, plan, handover if in_git else None)
        self.guard = make_guard(children, made.resources)
        self.ready = ready = make_instance_ready(children, plan, below.exact_version, self.guard, in_git=in_git)

        exact_version, root_source = None if in_git else settings.exact_version, plan.sync.source if plan.sync else None
        self._foundation = Foundation(children, settings.controllers, exact_version, below, root_source=root_source)
        self.claim, self.provider, self.instance = children.claim, children.provider.resource, made.instance
        self.secrets, self.pull_secret, self.config_map = made.secrets, made.pull_secret, made.config_map
        self.namespace = once_guarded(self.guard, self.claim.namespace)
        self.manifest = children.as_applied(plan.manifest).apply(lambda item: to_yaml([item]))
        if in_git:
            self.version, self.revision = follow_instance(children, plan, ready or self.guard)
        else:
            self.version = ready.installed if ready else once_guarded(self.guard, settings.version)
            self.revision = ready.revision if ready and plan.sync else pulumi.Output.from_input(None)
        self.register_outputs({"namespace": self.namespace, "version": self.version, "revision": self.revision})


def _policy(parent: Parent, operator: Foundation) -> Policy:
    policy = Policy.of(parent)
    # Pulumi retains every child of such a component, so nothing would be left to delete the object.
    stands_on = (Part.CONTROLLERS, Part.NAMESPACE) if parent.opts.retain_on_delete else (Part.NAMESPACE,)
    operator.refuse_retaining_more(policy, "instance", stands_on)
    # Without the operator, or with some of Flux gone, the object would only be in the way.
    stays = policy.retained == ALL_PARTS and not operator.deleter_of(Part.CONTROLLERS)
    is_protected = policy.protected or operator.children.policy.protected
    return Policy(
        parts=ALL_PARTS | {Part.INSTANCE},
        retained=policy.retained | ({Part.INSTANCE} if stays else set()),
        protected=policy.protected | ({Part.INSTANCE} if is_protected else set()),
    )


def _refuse_retaining_only_the_sync(policy: Policy) -> None:
    if Part.SYNC in policy.retained and Part.INSTANCE not in policy.retained:
        raise OptionError(
            "retain",
            'with managed_by="git", a sync that stays would bring back what destroy removes. Pass retain=True to '
            'both components, or retain=["controllers"], or take their manifests out of Git and pass '
            'managed_by="pulumi".',
        )


def _taken(operator: Any, name: str) -> FluxOperator:
    if not isinstance(plain("operator", operator), FluxOperator):
        raise OptionError("operator", f"got {scalars.described(operator)}. Pass this program's FluxOperator.")
    taken: FluxOperator = operator
    if taken._instance_name is not None:
        raise OptionError(
            "operator",
            f'already runs "{taken._instance_name}", and a cluster can have only one FluxInstance. '
            "For a further source, use FluxSync(install=...).",
        )
    taken._instance_name = name
    return taken
