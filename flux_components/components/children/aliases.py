"""Gives children the aliases of their component.

The engine does that only while the component's new name is not in the state. A refused `up --skip-preview` puts it
there, and the alias that the refusal asks for would then have no effect.
"""

import pulumi

from flux_components import pulumi_internals


def pass_aliases_on(component: pulumi.ComponentResource) -> None:
    former_urns, prefix = pulumi_internals.aliases_of(component), component.pulumi_resource_name

    def with_aliases(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
        if args.opts.parent is not component or not args.name.startswith(prefix):
            return None

        def under(old_urn: str) -> pulumi.Output[str]:
            return pulumi.create_urn(old_urn.split("::", 3)[3] + args.name.removeprefix(prefix), args.type_, old_urn)

        aliases: list[pulumi.Output[str]] = [urn.apply(under) for urn in former_urns]
        opts = pulumi.ResourceOptions.merge(args.opts, pulumi.ResourceOptions(aliases=aliases))
        return pulumi.ResourceTransformationResult(args.props, opts)

    if former_urns:
        pulumi_internals.transform_children(component, first=[with_aliases])
