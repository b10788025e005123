"""The children that stand between Pulumi's deletes and a component's objects."""

from collections.abc import Iterable

import pulumi

from flux_components.components.children.children import Children
from flux_components.model.interlock import IRREPLACEABLE_KINDS
from flux_components.model.stored import inputs
from flux_components.options.parts import Part
from flux_components.steps.guard import Guard
from flux_components.steps.interlock import Interlock


def make_guard(children: Children, objects: Iterable[pulumi.CustomResource]) -> Guard:
    """It comes after all objects, and so is deleted before any."""
    parent, policy, claim = children.parent, children.policy, children.claim
    interlock = _make_interlock(children, list(objects))
    options = policy.whole_options(parent, [interlock], parent.opts.deleted_with)
    kept = None
    if Part.CONTROLLERS in policy.retained:
        handed = policy.retained - {Part.NAMESPACE, Part.SECRETS, Part.INSTANCE}
        kept = claim.objects.apply(lambda parts: sorted(ref for ref in parts if parts[ref] in handed))
    if policy.keeps_all:
        # The one child that a destroy still calls, so that it can hand the others over.
        options.retain_on_delete = False
    props = children.step_inputs(
        scope=claim.output("scope"),
        installer_scope=children.installer and children.installer.output("scope"),
        pruning=claim.pruning,
        kept=kept,
        checks=inputs(objects=claim.objects, former_objects=claim.output("former_objects")),
        keeps_all=policy.keeps_all or None,
    )
    return Guard(parent.name("guard"), props, options)


def _make_interlock(children: Children, objects: list[pulumi.CustomResource]) -> Interlock:
    irreplaceable = [child for child in objects if child.pulumi_resource_type.split(":")[-1] in IRREPLACEABLE_KINDS]
    props = children.step_inputs(
        owner=children.claim.owner,
        irreplaceable=depending_on(irreplaceable),
        replaceable=depending_on([child for child in objects if child not in irreplaceable]),
    )
    options = pulumi.ResourceOptions(
        parent=children.parent.component,
        deleted_with=children.anchor,
        retain_on_delete=children.policy.keeps_all or None,
    )
    return Interlock(children.parent.name("interlock"), props, options)


def depending_on(objects: list[pulumi.CustomResource]) -> pulumi.Output[bool]:
    """Always known, and always the same."""
    return pulumi.Output.all(*(child.urn for child in objects)).apply(lambda _: True)
