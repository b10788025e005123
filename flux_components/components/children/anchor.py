"""What children are `deleted_with`."""

import hashlib

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.parent import Parent
from flux_components.model.stored import inputs
from flux_components.steps.claim import Anchor, Claim


def deletion_anchor(parent: Parent, claim: Claim) -> pulumi.Resource:
    """The claim itself, except on old CLIs.

    Those leave `deleted_with` pointing at the old URN when an alias renames its target, and then reject their own
    state. There the target is a step that goes whenever the claim does, and that no alias can match.
    """
    # No feature stands for that fix. This one, of CLI 3.182, came after it.
    if pulumi_internals.engine_supports("resourceHooks"):
        return claim

    def make(urn: str) -> pulumi.Output[str]:
        position = hashlib.sha256(urn.split("::", 2)[2].encode()).hexdigest()[:8]
        options = pulumi.ResourceOptions(parent=parent.component, depends_on=[claim], protect=False)
        return Anchor(parent.name(f"anchor-{position}"), inputs(cluster=claim.cluster), options).urn

    return pulumi_internals.resource_with_urn(parent.urn.apply(make))
