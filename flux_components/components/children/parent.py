"""A component as its children see it, before any of them is made."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.aliases import pass_aliases_on
from flux_components.components.children.late_verdicts import LateVerdicts
from flux_components.components.children.provider_settings import ProviderSettings
from flux_components.components.children.rehearsals import Rehearsals
from flux_components.components.children.retention import honour_transforms
from flux_components.options import scalars
from flux_components.options.parts import ALL_PARTS, Part, with_foundations
from flux_components.options.settings import LifecycleSettings

After = Sequence[pulumi.Input[pulumi.Resource]]


class Parent:
    """`inherited` are the settings of the component that this one stands on. They serve unless it has a provider."""

    def __init__(
        self,
        component: pulumi.ComponentResource,
        lifecycle: LifecycleSettings,
        opts: pulumi.ResourceOptions | None,
        inherited: ProviderSettings | None = None,
    ) -> None:
        self.component, self.lifecycle, self.opts = component, lifecycle, opts or pulumi.ResourceOptions()
        self.timeout = scalars.seconds(lifecycle.ready_timeout)
        given = component.get_provider("kubernetes::")
        is_inherited = inherited and given in (None, inherited.given)
        self.provider_settings = inherited if inherited and is_inherited else ProviderSettings.of(given)
        self.rehearsals = Rehearsals(component)
        # The component's own Output would make a child depend on the component, and so on its siblings.
        urn: pulumi.Output[Any] = pulumi.Output.from_input(component.urn.future())
        self._registered = honour_transforms(component, urn)
        pass_aliases_on(component)
        self.late_verdicts = LateVerdicts(component)

    @functools.cached_property
    def urn(self) -> pulumi.Output[str]:
        """The claim waits for it. It is made on first use, so that it covers the children that follow the claim."""
        checked: pulumi.Output[str] = self._registered.apply(self.rehearsals.passed)
        return checked

    def name(self, suffix: str) -> str:
        return f"{self.component.pulumi_resource_name}-{suffix}"

    def options(self, after: After = ()) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self.component, depends_on=list(after))

    def warn(self, *notices: str | None) -> None:
        for notice in filter(None, notices):
            pulumi.log.warn(notice, self.component)

    def announce(self, heading: str, changes: pulumi.Output[str | None]) -> None:
        changes.apply(lambda lines: pulumi.log.info(f"{heading}:\n{lines}", self.component) if lines else None)


@dataclass(frozen=True)
class Policy:
    """Which parts are retained and which are protected."""

    retained: frozenset[Part]
    protected: frozenset[Part]
    parts: frozenset[Part] = ALL_PARTS

    @property
    def keeps_all(self) -> bool:
        return self.retained >= self.parts

    @classmethod
    def of(cls, parent: Parent) -> "Policy":
        return cls(
            retained=with_foundations(ALL_PARTS if parent.opts.retain_on_delete else parent.lifecycle.retain),
            protected=ALL_PARTS if pulumi_internals.is_protected(parent.component) else parent.lifecycle.protect,
        )

    def whole_options(
        self, parent: Parent, after: After, deleted_with: pulumi.Resource | None
    ) -> pulumi.ResourceOptions:
        """For a step that stands for all parts."""
        return pulumi.ResourceOptions(
            parent=parent.component,
            depends_on=list(after),
            # When any part is, or `destroy --skip-preview` would get to the other parts first.
            protect=bool(self.protected) or None,
            retain_on_delete=self.keeps_all or None,
            deleted_with=deleted_with,
        )
