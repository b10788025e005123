"""Where a small component that stands on Flux has its objects, and how it claims them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components.components.children.adoption import adopt_if_asked
from flux_components.components.children.children import Children
from flux_components.components.children.claim import make_claim
from flux_components.components.children.contents import Contents
from flux_components.components.children.parent import After, Parent, Policy
from flux_components.components.children.sync import refuse_missing_controllers
from flux_components.components.installer import Foundation, Installer
from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.existing import Existing
from flux_components.options.inputs import plain
from flux_components.options.parts import Part
from flux_components.options.settings import LifecycleSettings, namespace_of
from flux_components.render.placeholders import Placeholders
from flux_components.render.secrets import Need
from flux_components.steps.ready import InstanceReady


@dataclass(frozen=True, kw_only=True)
class Placement:
    """The arguments `install`, `namespace` and `object_name`, checked."""

    subject: str
    """What errors call the component, such as "sync"."""
    install: Installer | None
    namespace: pulumi.Input[str]
    namespace_is_resource: bool
    object_name: str
    name_is_chosen: bool

    @classmethod
    def of(
        cls, name: str, install: Any, namespace: Any, object_name: Any, *, subject: str, controllers: tuple[str, ...]
    ) -> "Placement":
        """`controllers` are those that the installer must run."""
        if (plain("install", install) is None) == (namespace is None):
            raise OptionError(
                "install", "pass either the installer of this program, or namespace= when Flux is managed elsewhere."
            )
        if install is not None:
            if not isinstance(install, Installer):
                raise OptionError(
                    "install", f"got {scalars.described(install)}. Pass a FluxInstall, a bootstrap or a FluxInstance."
                )
            refuse_missing_controllers("install", install._foundation.controllers.selected, controllers, subject)
        return cls(
            subject=subject,
            install=install,
            namespace=install.namespace if install else namespace_of(namespace),
            namespace_is_resource=isinstance(namespace, Existing) and namespace.is_resource,
            object_name=name_or_default("object_name", object_name, name),
            name_is_chosen=object_name is not None,
        )

    @property
    def flux(self) -> Foundation | None:
        return self.install._foundation if self.install else None

    @property
    def waits(self) -> list[pulumi.Resource]:
        """What a step that waits for Flux's answer must follow."""
        return [self.install.ready] if self.install and self.install.ready else []

    def parent(
        self, component: pulumi.ComponentResource, lifecycle: LifecycleSettings, opts: pulumi.ResourceOptions | None
    ) -> Parent:
        return Parent(component, lifecycle, opts, self.flux.children.parent.provider_settings if self.flux else None)

    def claim(
        self,
        parent: Parent,
        contents: Contents,
        *,
        after: After = (),
        checks: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Children:
        """Claims the contents, and adopts them if asked to. They are named by the placeholders for names."""
        flux, policy = self.flux, Policy.of(parent)
        if flux:
            flux.refuse_retaining_more(policy, self.subject, (Part.CONTROLLERS, Part.CRDS, Part.NAMESPACE))
        else:
            namespace = Need("namespace", "Namespace", self.namespace, self.namespace_is_resource, [])
            contents = Contents(needs=(namespace,)) + contents
        children = make_claim(
            parent,
            policy,
            contents,
            Placeholders(),
            installer=flux.children if flux else None,
            # Until then, the operator may not have made Flux's CRDs.
            after=[*after, *(wait for wait in self.waits if isinstance(wait, InstanceReady))],
            checks={"name_is_chosen": self.name_is_chosen, "needs_flux": flux is None, **(checks or {})},
            namespace=self.namespace,
            object_name=self.object_name,
            **fields,
        )
        return adopt_if_asked(children)


def name_or_default(argument: str, chosen: Any, component_name: Any) -> str:
    """Flux and Helm put it in a label, so it has the limits of a namespace's name."""
    if chosen is not None:
        return scalars.namespace_name(argument, plain(argument, chosen))
    derived = re.sub(r"[^a-z0-9]+", "-", scalars.text("name", plain("name", component_name)).lower()).strip("-")
    if not 0 < len(derived) <= 63:
        raise OptionError(argument, f'no Kubernetes name can be made of "{component_name}". Pass one.')
    return derived
