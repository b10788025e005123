"""Makes the children of a component that has its claim, each with its marks and resource options."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.contents import Contents
from flux_components.components.children.forecast import show
from flux_components.components.children.late_verdicts import Verdict
from flux_components.components.children.object_inputs import resource_inputs, type_token
from flux_components.components.children.parent import After, Parent, Policy
from flux_components.components.children.providers import DerivedProvider, sdk_version
from flux_components.components.children.receipts import Receipt
from flux_components.components.children.rehearsals import PublishedChild, explain_failure
from flux_components.model.claim import ClaimReceipt
from flux_components.model.digests import json_digest
from flux_components.model.forecast import PublishReceipt
from flux_components.model.marks import INSTALLER, marks
from flux_components.model.objects import Ref
from flux_components.model.stored import Props, decode, inputs
from flux_components.options.parts import Part
from flux_components.program import Program
from flux_components.render.placeholders import Placeholders
from flux_components.render.release import Manifest
from flux_components.steps.claim import Claim
from flux_components.steps.step import StepResource

S = TypeVar("S", bound=StepResource)
T = TypeVar("T")


@dataclass(frozen=True)
class Children:
    """`make_claim` returns the first one, and `gate` one whose children wait for a further step."""

    parent: Parent
    policy: Policy
    contents: Contents
    placeholders: Placeholders
    claim: Claim
    receipt: pulumi.Output[ClaimReceipt | None]
    anchor: pulumi.Resource
    provider: DerivedProvider
    installer: Claim | None
    gates: tuple[pulumi.Resource, ...]
    """The steps that make refusals. Every change to the cluster waits for them."""
    is_unchecked: pulumi.Output[bool]
    """Whether this run leaves a gate out. A child then fails, unless the run leaves that out too."""
    final: Callable[[Manifest], pulumi.Output[Manifest] | None] = lambda _: None
    """What a published object has become by the time that it is applied."""

    def gate(self, kind: type[S], suffix: str, *, is_retained: bool = False, **fields: Any) -> tuple[S, "Children"]:
        """`is_retained` has a destroy show that what the step stands for stays."""
        receipt, retaining = Receipt(), pulumi.ResourceOptions(retain_on_delete=is_retained or None)
        options = self.parent.options(self.gates).merge(retaining)
        step = kind(self.parent.name(suffix), self.step_inputs(**fields) | receipt.inputs, options)
        found = receipt.of(step)
        found.apply(lambda props: show(decode(PublishReceipt, props or {}).forecast, self.parent.component))
        return step, self.behind(step, found)

    def behind(self, gate: pulumi.Resource, receipt: pulumi.Output[Props | None]) -> "Children":
        """Those that wait for a further gate, which has no receipt in a run that leaves it out."""
        is_unchecked = pulumi.Output.all(self.is_unchecked, receipt).apply(lambda got: got[0] or got[1] is None)
        return replace(self, gates=(*self.gates, gate), is_unchecked=is_unchecked)

    def step(self, kind: type[S], suffix: str, after: After, **fields: Any) -> S:
        return kind(self.parent.name(suffix), self.step_inputs(**fields), self.parent.options(after))

    def step_inputs(self, **fields: Any) -> Props:
        return inputs(
            connection=self.parent.provider_settings.connection,
            cluster=self.claim.cluster,
            unchecked=self.is_unchecked.apply(lambda is_unchecked: is_unchecked or None),
            **fields,
        )

    def object(self, suffix: str, manifest: Manifest, part: Part, after: After = ()) -> pulumi.CustomResource:
        claim = self.claim
        ours = marks(Ref.of(manifest), claim.owner, claim.output("claim_id"), retained=part in self.policy.retained)
        ours |= {INSTALLER: self.installer.owner} if self.installer else {}
        final = self.final(manifest)
        props = resource_inputs(manifest, final, ours, self.placeholders)
        token, name = type_token(manifest["apiVersion"], manifest["kind"]), self.parent.name(suffix)
        self.parent.late_verdicts.expect(token, name, lambda: self._verdict(manifest, token, name))
        options = pulumi.ResourceOptions(
            provider=self.provider.resource,
            version=sdk_version(),
            deleted_with=self.anchor,
            additional_secret_outputs=_secret_outputs(manifest),
        )
        options = self.part_options(part, after).merge(options)

        def make() -> pulumi.CustomResource:
            with pulumi_internals.without_source_position():
                return pulumi.CustomResource(token, name, props, options)

        if final is None:
            return make()
        child = explain_failure(make, manifest)
        self.parent.rehearsals.add(PublishedChild(child, options, manifest, final, self.placeholders))
        return child

    def let_go(self, suffix: str, ref: Ref, after: After = ()) -> pulumi.CustomResource:
        """Reading an object under its former child's name ends Pulumi's hold on it without a delete."""
        options = pulumi.ResourceOptions(
            parent=self.parent.component,
            provider=self.provider.resource,
            version=sdk_version(),
            depends_on=list(after),
            id=f"{ref.namespace}/{ref.name}".lstrip("/"),
            # A secret may have filled any field.
            additional_secret_outputs=["metadata", "spec", "status", "__inputs"],
        )
        with pulumi_internals.without_source_position():
            return pulumi.CustomResource(type_token(ref.api_version, ref.kind), self.parent.name(suffix), {}, options)

    def part_options(self, part: Part, after: After = ()) -> pulumi.ResourceOptions:
        """Set on each child because older CLIs do not inherit them. None leaves room for a parent's options."""
        return pulumi.ResourceOptions(
            parent=self.parent.component,
            depends_on=[*self.gates, *after],
            retain_on_delete=part in self.policy.retained or None,
            protect=part in self.policy.protected or None,
        )

    def stored(self, manifest: Manifest) -> Any:
        """The object's name as steps take it."""
        return self.placeholders.fill(Ref.of(manifest).stored)

    def as_applied(self, manifest: Manifest) -> pulumi.Output[Manifest]:
        final = self.final(manifest)
        return self.placeholders.resolve(manifest) if final is None else final.apply(self.placeholders.resolve)

    def all_as_applied(self, manifests: Iterable[Manifest], then: Callable[[list[Manifest]], T]) -> pulumi.Output[T]:
        """They travel as text, since `Output.all` would make several Outputs of every field."""
        texts = pulumi.Output.all(*(self.as_applied(item).apply(json.dumps) for item in manifests))
        return texts.apply(lambda known: then([*map(json.loads, known)]))

    def digest(self, manifests: Iterable[Manifest]) -> pulumi.Output[str]:
        """Changes whenever one of the objects does."""
        return self.all_as_applied(manifests, json_digest)

    async def _verdict(self, manifest: Manifest, token: str, child: str) -> Verdict:
        """A child that is replaced is deleted first, or the provider would apply the new one and then delete that."""
        if Program.current().is_mocked:
            return Verdict()
        await self.parent.rehearsals.passed_by(token, child)
        await self.provider.has_connected.future()
        receipt, name = await self.receipt.future(), await pulumi.Output.from_input(self.stored(manifest)).future()
        if not receipt or await self.is_unchecked.future():
            return Verdict(must_fail=True)
        return Verdict(delete_before_replace=bool(name and Ref.parse(name) not in receipt.created_first) or None)


def _secret_outputs(manifest: Manifest) -> list[str] | None:
    if Ref.of(manifest).is_flux_kind or manifest["kind"] == "Deployment":
        # Controllers quote manifests and addresses there, with secret variables filled in and files decrypted.
        return ["status"]
    return ["data", "stringData"] if manifest["kind"] == "Secret" else None
