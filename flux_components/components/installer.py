"""What the components that install Flux show to programs, and to the syncs that stand on them."""

from dataclasses import dataclass

import pulumi

from flux_components.components.children.children import Children
from flux_components.components.children.install import InstallChildren
from flux_components.components.children.parent import Policy
from flux_components.errors import OptionError
from flux_components.options.controllers import Controllers
from flux_components.options.parts import Part
from flux_components.render.release import Manifest
from flux_components.render.secrets import Need
from flux_components.steps.claim import Claim
from flux_components.steps.crds import Crds
from flux_components.steps.guard import Guard
from flux_components.steps.ready import ControllersReady, InstanceReady


@dataclass(frozen=True)
class Foundation:
    """An installer or an operator, as a component that stands on it sees it."""

    children: Children
    controllers: Controllers
    exact_version: str | None
    """None while only a range is known."""
    below: "Foundation | None" = None
    """An instance's operator, whose namespace it is in."""
    needs_of_syncs: list[Need] | None = None
    """Where syncs add the Secrets that must exist before the installer changes anything, if it looks for them."""
    root_source: Manifest | None = None
    """The source of a bootstrap's root, or of an instance's sync."""

    def deleter_of(self, part: Part) -> pulumi.Resource | None:
        """The component whose destroy deletes that part, unless it is kept."""
        if part == Part.NAMESPACE and not self.children.contents.of_part(part):
            return self.below.deleter_of(part) if self.below else None
        return None if part in self.children.policy.retained else self.children.parent.component

    def refuse_retaining_more(self, policy: Policy, subject: str, parts: tuple[Part, ...]) -> None:
        """A component cannot change the options of one that it stands on."""
        for part in parts:
            if part in policy.retained and (deleter := self.deleter_of(part)):
                raise OptionError(
                    "retain",
                    f'what this {subject} retains stands on the {part} of "{deleter.pulumi_resource_name}", which '
                    f'destroy would delete. Add retain=["{part}"] to that installer.',
                )


class Installer(pulumi.ComponentResource):
    """A component that installs Flux, and so can be the `install` of a `FluxSync`.

    Attributes:
        namespace: The name of Flux's namespace. A resource that uses it is deleted before Flux is.
        version: The Flux release, without a leading `v`.
        pull_secret: The Secret made from `registry_credentials`.
        provider: The Kubernetes provider of its children.
        claim: The step that refuses takeovers, and deletes on destroy.
        guard: The step that stops a destroy which would take something along.
        ready: The step that waits for Flux, unless `wait_for_ready` is False.
    """

    namespace: pulumi.Output[str]
    version: pulumi.Output[str]
    pull_secret: pulumi.CustomResource | None
    provider: pulumi.ProviderResource
    claim: Claim
    guard: Guard
    ready: ControllersReady | InstanceReady | None
    _foundation: Foundation


class InstallAttributes:
    """Those of every component whose children come from published manifests."""

    namespace: pulumi.Output[str]
    version: pulumi.Output[str]
    namespace_resource: pulumi.CustomResource | None
    pull_secret: pulumi.CustomResource | None
    crds: Crds
    deployments: dict[str, pulumi.CustomResource]
    objects: dict[str, pulumi.CustomResource]
    provider: pulumi.ProviderResource
    claim: Claim
    guard: Guard

    def _show(self, children: Children, made: InstallChildren, guard: Guard, version: pulumi.Input[str]) -> None:
        self.claim, self.provider, self.guard = children.claim, children.provider.resource, guard
        self.namespace_resource, self.crds, self.pull_secret = made.namespace, made.crds, made.pull_secret
        self.deployments, self.objects = made.deployments, made.objects
        self.namespace, self.version = once_guarded(guard, children.claim.namespace), once_guarded(guard, version)


def once_guarded(guard: Guard, value: pulumi.Input[str]) -> pulumi.Output[str]:
    """A resource that uses the result is made after the component's objects, and deleted before its check."""
    return pulumi.Output.all(value, guard.urn).apply(lambda known: known[0])
