"""The first child of every component that works in a cluster."""

import time
from collections.abc import Mapping
from typing import Any

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.anchor import deletion_anchor
from flux_components.components.children.children import Children
from flux_components.components.children.contents import Contents
from flux_components.components.children.forecast import show
from flux_components.components.children.object_inputs import detached
from flux_components.components.children.parent import After, Parent, Policy
from flux_components.components.children.providers import make_provider
from flux_components.components.children.receipts import Receipt
from flux_components.components.children.retention import Unretained
from flux_components.components.children.withheld_deletes import withhold_deletes_unless_run
from flux_components.model.adoption import immutable_field
from flux_components.model.claim import ClaimReceipt
from flux_components.model.objects import Ref
from flux_components.model.stored import Props, decode, inputs
from flux_components.options.controllers import Controllers
from flux_components.options.parts import Part
from flux_components.program import Program
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders, late_values
from flux_components.render.secrets import Need
from flux_components.steps.claim import Claim


def make_claim(
    parent: Parent,
    policy: Policy,
    contents: Contents,
    placeholders: Placeholders,
    *,
    installer: Children | None = None,
    after: After = (),
    checks: Mapping[str, Any],
    **fields: Any,
) -> Children:
    """`fields` and `checks` are those of a `ClaimRequest`. The claim settles the placeholders for names."""
    if Part.CONTROLLERS in policy.retained:
        Program.current().memory(Unretained).refuse_standing_on(parent.opts.depends_on)
    needs = [need_inputs(need) for need in contents.needs]
    props = inputs(
        connection=parent.provider_settings.connection,
        owner=parent.urn.apply(owner_name),
        objects={Ref.of(item).stored: str(part) for part, item in contents.objects},
        retained=sorted(map(str, policy.retained)),
        pruning=[] if Part.SYNC in policy.retained else list(contents.pruning),
        force_destroy=parent.lifecycle.force_destroy,
        timeout=parent.timeout,
        installer_scope=installer and installer.claim.output("scope"),
        **fields,
    )
    # The claim waits for every late value, so that a bad one stops the run before the cluster changes, and so
    # that the resources behind them are still there when the claim deletes.
    arrived = pulumi.Output.all(*late_values([props, needs, contents.objects, placeholders.values])).apply(len)
    props |= inputs(
        checks=inputs(
            preview=pulumi.runtime.is_dry_run(),
            adopt=parent.lifecycle.adopt,
            aliases=[urn.apply(owner_name) for urn in pulumi_internals.aliases_of(parent.component)],
            needs=needs,
            volumes=placeholders.fill(dict(contents.volumes)),
            namespace_placeholder=NAMESPACE_PLACEHOLDER,
            name_placeholder=NAME_PLACEHOLDER,
            installer_cluster=installer and installer.claim.cluster,
            immutable={
                Ref.of(item).stored: placeholders.fill(immutable_field(item))
                for _, item in contents.objects
                if parent.lifecycle.adopt and immutable_field(item)
            },
            arrived=arrived,
            due_since=_time_when_done(arrived, after),
            **checks,
        )
    )
    # While a protected installer stays, its syncs must too. Left to the installer's claim, they go only with it.
    holder = installer if installer and installer.policy.protected and Part.INSTANCE not in policy.parts else None
    options = policy.whole_options(parent, after, holder.anchor if holder else parent.opts.deleted_with)
    users_order, asked = pulumi.ResourceOptions(depends_on=parent.opts.depends_on), Receipt()
    claim = Claim(parent.name("claim"), props | asked.inputs, pulumi.ResourceOptions.merge(users_order, options))

    placeholders.values |= {NAMESPACE_PLACEHOLDER: claim.namespace, NAME_PLACEHOLDER: claim.output("object_name")}
    claim.notices.apply(lambda notices: parent.warn(*notices or ()))
    receipt = asked.of(claim).apply(lambda found: None if found is None else decode(ClaimReceipt, found))
    receipt.apply(lambda found: show(found.forecast if found else None, parent.component))
    has_claimed = withhold_deletes_unless_run(parent.component, claim, claim.timeout)
    if installer and installer.parent.provider_settings is parent.provider_settings:
        provider = installer.provider
    else:
        # CLI 3.277 crashes when it has to skip a provider that exists, so the program must fail first.
        provider = make_provider(parent, has_claimed.apply(lambda _: claim.cluster), receipt)
    return Children(
        parent=parent,
        policy=policy,
        contents=contents,
        placeholders=placeholders,
        claim=claim,
        receipt=receipt,
        anchor=deletion_anchor(parent, claim),
        provider=provider,
        installer=installer.claim if installer else None,
        gates=(claim,),
        is_unchecked=receipt.apply(lambda found: found is None),
    )


def _time_when_done(arrived: pulumi.Output[int], after: After) -> Any:
    """The component's URN is among what has arrived, and it follows the user's `depends_on`."""
    earlier: list[pulumi.Output[Any]] = [*map(pulumi.Output.from_input, after)]
    urns = (one.urn for one in earlier)
    return detached(pulumi.Output.all(arrived, *urns).apply(lambda _: time.monotonic(), run_with_unknowns=True))


def need_inputs(need: Need) -> Props:
    return inputs(
        argument=need.argument, kind=need.kind, name=need.name, is_resource=need.is_resource, key_sets=need.key_sets
    )


def shard_inputs(controllers: Controllers) -> Props | None:
    if not (sharding := controllers.sharding):
        return None
    sharded = [*filter(controllers.shards_of, controllers.selected)]
    return inputs(key=sharding.key, names=list(sharding.shards), controllers=sharded)


def owner_name(urn: str) -> str:
    return f"{pulumi.get_organization()}/{urn}"
