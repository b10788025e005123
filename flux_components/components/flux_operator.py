"""FluxOperator."""

from typing import Unpack

import pulumi

from flux_components.components.children.adoption import adopt_if_asked
from flux_components.components.children.guard import make_guard
from flux_components.components.children.install import (
    claim_install,
    make_controllers,
    make_controllers_ready,
    make_namespace,
)
from flux_components.components.children.kustomize import kustomize_in_provider
from flux_components.components.children.operator import agree_on_pruning, follow_operator, own_objects, seed_operator
from flux_components.components.children.operator_handover import make_handover
from flux_components.components.children.parent import Parent
from flux_components.components.children.shared_controllers import SharedControllers
from flux_components.components.installer import Foundation, InstallAttributes
from flux_components.manifests import plan_operator
from flux_components.options.arguments import OperatorArgs
from flux_components.options.inputs import refuse_unknown
from flux_components.options.management import ManagedBy, is_managed_by_git
from flux_components.options.scalars import operator_version
from flux_components.options.settings import install_settings, lifecycle_settings
from flux_components.program import Program
from flux_components.steps.ready import ControllersReady


class FluxOperator(pulumi.ComponentResource, InstallAttributes):
    """Flux Operator and its CRDs. It runs no Flux until there is a `FluxInstance`.

    Args:
        name: The component's name.
        opts: Resource options. `retain_on_delete` and `protect` there mean all parts.
        managed_by: With `"git"`, `version` and `controllers` only seed the operator, and its manifests in Git rule.
        **args: See `OperatorArgs`.

    Attributes:
        namespace: The name of its namespace. A resource that uses it is deleted before the operator is.
        version: The operator's release, without a leading `v`. If Git manages it, the one that runs.
        namespace_resource: The Namespace, unless it is `Existing`.
        pull_secret: The Secret made from `registry_credentials`.
        crds: The step that applies the CRDs, unless Git manages them.
        deployments: Its Deployment, by name. Empty if Git manages it, as is the next.
        objects: All its other objects too, by `Kind/name`.
        provider: The Kubernetes provider of these children.
        claim: The step that refuses takeovers, and deletes on destroy.
        guard: The step that stops a destroy which would take something along.
        ready: The step that waits for the operator, unless `wait_for_ready` is False.
    """

    ready: ControllersReady | None

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        managed_by: ManagedBy = "pulumi",
        **args: Unpack[OperatorArgs],
    ) -> None:
        refuse_unknown("FluxOperator", args, [*OperatorArgs.__annotations__, "managed_by"])
        in_git = is_managed_by_git(managed_by)
        settings, lifecycle = install_settings(args, operator_version), lifecycle_settings(args)
        super().__init__("flux-components:index:FluxOperator", name, None, opts)
        plan = plan_operator(settings, Program.current().releases, kustomize_in_provider)
        self._shared_controllers = SharedControllers(plan)
        parent, self._has_instance_in_git = Parent(self, lifecycle, opts), False
        # It is read only once the program has made its components.
        agree_on_pruning(plan, parent.urn.apply(lambda _: self._has_instance_in_git))

        children = claim_install(parent, settings, plan, is_operator=True, managed_by_git=in_git or None)
        handover, children = make_handover(children, settings.version, own_objects(plan), in_git=in_git)
        children = adopt_if_asked(children)
        namespace = make_namespace(children)
        if in_git:
            made, seed = seed_operator(children, plan, handover, namespace)
            guard = make_guard(children, [*made.resources, seed])
            self.ready, version = follow_operator(children, plan, guard, settings.version)
        else:
            made = make_controllers(children, plan, namespace)
            guard = make_guard(children, made.resources)
            self.ready = make_controllers_ready(children, made, guard)
            version = pulumi.Output.from_input(settings.version)

        self._foundation = Foundation(children, settings.controllers, settings.version)
        self._instance_name: str | None = None
        self._is_managed_by_git = in_git
        self._show(children, made, guard, version)
        self.register_outputs({"namespace": self.namespace, "version": self.version})
