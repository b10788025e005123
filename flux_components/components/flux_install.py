"""FluxInstall."""

from typing import Unpack

import pulumi

from flux_components.components.children.adoption import adopt_if_asked
from flux_components.components.children.guard import make_guard
from flux_components.components.children.install import (
    claim_install,
    make_controllers,
    make_controllers_ready,
    make_migration,
    make_namespace,
)
from flux_components.components.children.kustomize import kustomize_in_provider
from flux_components.components.children.parent import Parent
from flux_components.components.installer import Foundation, InstallAttributes, Installer
from flux_components.manifests import plan_install
from flux_components.options.arguments import InstallArgs
from flux_components.options.inputs import refuse_unknown
from flux_components.options.settings import install_settings, lifecycle_settings
from flux_components.program import Program
from flux_components.render.secrets import Need
from flux_components.steps.migration import Migration
from flux_components.steps.ready import ControllersReady


class FluxInstall(Installer, InstallAttributes):
    """Flux's controllers and CRDs. It writes nowhere but to the cluster.

    Args:
        name: The component's name.
        opts: Resource options. `retain_on_delete` and `protect` there mean all parts.
        **args: See `InstallArgs`.

    Attributes:
        namespace_resource: The Namespace, unless it is `Existing`. A bootstrap has these too, beside an `Installer`'s.
        migration: The step that refuses a release which cannot follow the cluster's, and migrates stored objects.
        crds: The step that applies the CRDs.
        deployments: Each controller's Deployment, by name.
        objects: Every object of the controllers, by `Kind/name`.
    """

    migration: Migration
    ready: ControllersReady | None

    def __init__(self, name: str, opts: pulumi.ResourceOptions | None = None, **args: Unpack[InstallArgs]) -> None:
        refuse_unknown("FluxInstall", args, InstallArgs.__annotations__)
        settings, lifecycle = install_settings(args), lifecycle_settings(args)
        super().__init__("flux-components:index:FluxInstall", name, None, opts)
        plan = plan_install(settings, Program.current().releases, kustomize_in_provider)
        needs_of_syncs: list[Need] = []

        children = claim_install(Parent(self, lifecycle, opts), settings, plan, needs_of_syncs=needs_of_syncs)
        self.migration, children = make_migration(children, settings.version)
        children = adopt_if_asked(children)
        namespace = make_namespace(children)
        made = make_controllers(children, plan, namespace)
        guard = make_guard(children, made.resources)
        self.ready = make_controllers_ready(children, made, guard)

        # A namespace that is yet to be made holds no Secret.
        looked_for = None if namespace else needs_of_syncs
        self._foundation = Foundation(children, settings.controllers, settings.version, needs_of_syncs=looked_for)
        self._show(children, made, guard, settings.version)
        self.register_outputs({"namespace": self.namespace, "version": self.version})
