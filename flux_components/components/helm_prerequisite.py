"""HelmPrerequisite."""

from typing import TypeVar, Unpack

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.claim import owner_name
from flux_components.components.children.parent import Parent, Policy
from flux_components.components.children.receipts import Receipt
from flux_components.components.children.retention import Unretained, retain_if
from flux_components.components.children.withheld_deletes import withhold_deletes_unless_run
from flux_components.components.placement import name_or_default
from flux_components.model.stored import Props, inputs
from flux_components.options.helm import release_name
from flux_components.options.inputs import refuse_unknown
from flux_components.options.prerequisite import HelmPrerequisiteArgs, PrerequisiteSettings, prerequisite_settings
from flux_components.options.settings import lifecycle_settings
from flux_components.program import Program
from flux_components.render.fields import without_none
from flux_components.render.helm import split_values
from flux_components.render.secrets import push_credentials
from flux_components.steps.prerequisite import HelmClaim, HelmInstall
from flux_components.steps.step import StepResource

S = TypeVar("S", bound=StepResource)


class HelmPrerequisite(pulumi.ComponentResource):
    """A chart that must run before Flux can, such as a network plugin.

    Pulumi releases it until a HelmRelease for the same release appears, and from then on never touches it again.

    Args:
        name: The component's name.
        opts: Resource options. Name this component in the installer's `depends_on`.
        **args: See `HelmPrerequisiteArgs`.

    Attributes:
        version: The version of the chart that runs, as of the last change or refresh. None if Flux has uninstalled it.
        release_name: Helm's name for the release.
        target_namespace: The namespace of the release and of its history.
        claim: The step that refuses a takeover, and clears a failed first install away on destroy.
        release: The step that installs, upgrades and uninstalls the chart.
    """

    version: pulumi.Output[str | None]
    release_name: pulumi.Output[str]
    target_namespace: pulumi.Output[str]
    claim: HelmClaim
    release: HelmInstall

    def __init__(
        self, name: str, opts: pulumi.ResourceOptions | None = None, **args: Unpack[HelmPrerequisiteArgs]
    ) -> None:
        refuse_unknown("HelmPrerequisite", args, HelmPrerequisiteArgs.__annotations__)
        settings, lifecycle = prerequisite_settings(args), lifecycle_settings(args)
        chosen = settings.release_name
        called = release_name("release_name", name_or_default("release_name", None, name)) if chosen is None else chosen
        super().__init__("flux-components:index:HelmPrerequisite", name, None, opts)
        parent = Parent(self, lifecycle, opts)
        policy = Policy.of(parent)
        if not policy.keeps_all:
            Program.current().memory(Unretained).add(self)

        aliases = [urn.apply(owner_name) for urn in pulumi_internals.aliases_of(self)]
        shared = inputs(
            connection=parent.provider_settings.connection,
            timeout=parent.timeout,
            checks=inputs(preview=pulumi.runtime.is_dry_run(), adopt=lifecycle.adopt, aliases=aliases),
        )
        claimed = inputs(
            owner=parent.urn.apply(owner_name),
            namespace=settings.target_namespace,
            release_name=called,
            name_is_chosen=chosen is not None,
            retained=policy.keeps_all,
        )
        options = policy.whole_options(parent, [], parent.opts.deleted_with)
        # A destroy still calls the claim of a release that is retained, so that a later `up` may resume that.
        first = pulumi.ResourceOptions(depends_on=parent.opts.depends_on, retain_on_delete=False)
        self.claim, found = _checked(parent, HelmClaim, "claim", shared | claimed, options.merge(first))
        retain_if(self, parent.name("release"), found.apply(lambda known: bool(known.get("stays"))))

        settled = {field: self.claim.output(field) for field in ("cluster", "scope", "namespace", "release_name")}
        how = inputs(adopt=lifecycle.adopt, wait=lifecycle.wait_for_ready, create_namespace=settings.create_namespace)
        self.release, _ = _checked(
            parent, HelmInstall, "release", shared | inputs(**settled) | how | _what(settings), options
        )
        self.version, self.release_name = self.release.version, self.release.output("release_name")
        self.target_namespace = self.release.output("namespace")
        self.register_outputs({"version": self.version, "releaseName": self.release_name})


def _checked(
    parent: Parent, kind: type[S], suffix: str, props: Props, options: pulumi.ResourceOptions
) -> tuple[S, pulumi.Output[Props]]:
    """Makes a step, and shows the notices of its check. Returns its receipt too."""
    receipt = Receipt()
    step = kind(parent.name(suffix), props | receipt.inputs, options)
    found = receipt.of(step).apply(lambda known: known or {})
    found.apply(lambda known: parent.warn(*known.get("notices", ())))
    withhold_deletes_unless_run(parent.component, step, step.output("timeout"))
    return step, found


def _what(settings: PrerequisiteSettings) -> Props:
    values, secret_values = split_values(settings.values)
    given = push_credentials(settings.auth, settings.tls, settings.proxy)
    return inputs(
        chart=without_none(settings.chart),
        path=settings.path,
        credentials=without_none(dict(given)) or None,
        values=values,
        secret_values=secret_values,
    )
