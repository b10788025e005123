"""The children that let Git manage Flux Operator or its instance."""

from collections.abc import Sequence
from typing import Any

import pulumi

from flux_components.components.children.children import Children
from flux_components.components.children.guard import depending_on
from flux_components.components.children.object_inputs import detached
from flux_components.components.children.parent import After
from flux_components.components.children.receipts import Receipt
from flux_components.components.children.secret_fields import with_secret_fields
from flux_components.components.children.withheld_deletes import withhold_deletes_unless_run
from flux_components.model.objects import CRD, Ref
from flux_components.model.operator_handover import HandoverReceipt
from flux_components.model.secrecy import SECRET_FIELDS
from flux_components.model.stored import Props, decode, inputs
from flux_components.options.parts import Part
from flux_components.render.release import Manifest
from flux_components.steps.operator_handover import OperatorHandover, OperatorSeed, OperatorStatus
from flux_components.upgrade.crds import summarise


def make_handover(
    children: Children, version: str, manifests: Sequence[Manifest], *, in_git: bool
) -> tuple[pulumi.Output[HandoverReceipt], Children]:
    """The step that refuses what the program and Git would disagree on."""
    settings = inputs(version=version, manifests=[_given(children, item) for item in manifests])
    parent, receipt = children.parent, Receipt()
    props = children.step_inputs(in_git=in_git, seeded=settings if in_git else None, checks=settings)
    step = OperatorHandover(parent.name("handover"), props | receipt.inputs, parent.options(children.gates))
    withhold_deletes_unless_run(parent.component, step, step.output("in_git"))
    step.notice.apply(parent.warn)
    found = receipt.of(step)
    return found.apply(lambda told: decode(HandoverReceipt, told or {})), children.behind(step, found)


def make_seed(
    children: Children,
    handover: pulumi.Output[HandoverReceipt],
    seeds: Sequence[tuple[str, Part, Manifest]],
    namespace: pulumi.CustomResource | None,
    after: After,
) -> OperatorSeed:
    """Each seed comes with the name that its child has in the default mode."""
    claim, manifests = children.claim, [item for _, _, item in seeds]
    names = [children.stored(item) for item in manifests]
    suffixes = [suffix for suffix, _, _ in seeds]

    def release_children(known: list[Any]) -> list[pulumi.CustomResource]:
        receipt, *stored = known
        named = zip(suffixes, map(Ref.parse, stored), strict=True)
        return [children.let_go(suffix, ref) for suffix, ref in named if ref in receipt.former_children]

    def secret_fields(manifest: Manifest) -> pulumi.Output[str]:
        marked: pulumi.Output[Any] = pulumi.Output.from_input(with_secret_fields({}, manifest, children.placeholders))
        return marked.apply(lambda annotations: annotations.get(SECRET_FIELDS, ""))

    released = pulumi.Output.all(handover, *names).apply(release_children)
    props = children.step_inputs(
        owner=claim.owner,
        claim_id=claim.output("claim_id"),
        seeds=[
            inputs(
                manifest=_given(children, item),
                is_retained=part in children.policy.retained,
                secret_fields=secret_fields(item),
            )
            for _, part, item in seeds
        ],
        irreplaceable=depending_on([namespace]) if namespace else None,
        # Not a dependency, which would change once they have left the state.
        released=detached(released.apply(depending_on)),
    )
    options = pulumi.ResourceOptions(deleted_with=children.anchor)
    return OperatorSeed(
        children.parent.name("seed"), props, children.parent.options([*children.gates, *after]).merge(options)
    )


def make_status(
    children: Children, subject: Manifest, digest: pulumi.Output[str], after: After
) -> pulumi.Output[Props]:
    """What runs, as a `Running`. It is not known in a preview that changes the digest."""
    receipt = Receipt()
    props = children.step_inputs(subject=children.stored(subject), digest=digest) | receipt.inputs
    step = OperatorStatus(children.parent.name("status"), props, children.parent.options(after))
    return pulumi.Output.all(receipt.of(step), step.output("running")).apply(lambda known: known[0] or known[1] or {})


def _given(children: Children, manifest: Manifest) -> Any:
    """A CRD's bulk reaches the steps through the cache."""
    brief = manifest | {"spec": summarise(manifest)["spec"]} if manifest["kind"] == CRD else manifest
    return detached(children.placeholders.fill(brief))
