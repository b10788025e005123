"""The steps of a HelmPrerequisite. The claim exists however early an install failed, and proves whose that was."""

import pulumi

from flux_components import pulumi_internals
from flux_components.model.prerequisite import HelmClaimRecord, HelmClaimRequest, HelmInstallRecord
from flux_components.model.stored import Props, decode, encode, inputs, is_known, key_of
from flux_components.ownership import prerequisite, wanted
from flux_components.steps.step import Step, StepResource


class HelmClaimProvider(Step[HelmClaimRecord]):
    record = HelmClaimRecord
    never_stored = ("checks", "name_is_chosen")

    def settle_with_receipt(self, olds: Props, news: Props) -> tuple[Props, Props]:
        request = decode(HelmClaimRequest, news)
        admitted, notices = prerequisite.claim(self.run, request, self.last_record(olds), self.new_id())
        stays = prerequisite.is_left_to_flux(self.run, request, admitted)
        return news | encode(admitted), inputs(notices=notices, stays=stays)

    def new_id(self) -> str:
        return wanted.id_from(pulumi_internals.seed_of_this_check())

    def undo(self, record: HelmClaimRecord) -> None:
        prerequisite.give_up(self.run, record)


class HelmInstallProvider(Step[HelmInstallRecord]):
    record = HelmInstallRecord
    outputs = ("version",)
    idle_inputs = ("connection", "credentials", "scope", "adopt", "timeout", "wait", "create_namespace")
    triggers = ("repair",)

    def settle_with_receipt(self, olds: Props, news: Props) -> tuple[Props, Props]:
        last = {key: olds[key] for key in ("connection",) if key in olds and not is_known(news.get(key))}
        settled, notices = prerequisite.settle(self.run, self.last_record(olds), decode(HelmInstallRecord, news | last))
        found = inputs(handed_over=settled.handed_over, repair=settled.repair)
        return news | {key: value for key, value in found.items() if value}, inputs(notices=notices)

    def apply(self, record: HelmInstallRecord) -> HelmInstallRecord:
        return prerequisite.release(self.run, record)

    def observe(self, record: HelmInstallRecord) -> HelmInstallRecord:
        return prerequisite.observe(self.run, record)

    def undo(self, record: HelmInstallRecord) -> None:
        prerequisite.uninstall(self.run, record)

    def _changed(self, olds: Props, news: Props) -> set[str]:
        """The engine stores checked inputs even with no change, so a handover is remembered without being one."""
        changed = super()._changed(olds, news) - {key_of("handed_over"), "path"}
        return changed & {"connection", "cluster"} if news.get(key_of("handed_over")) else changed


class HelmClaim(StepResource, module="flux-components", name="HelmClaim"):
    step = HelmClaimProvider
    found = ("cluster", "scope")


class HelmInstall(StepResource, module="flux-components", name="HelmInstall"):
    step = HelmInstallProvider
    found = ("version",)
    secret_inputs = ("credentials", "secret_values")

    version: pulumi.Output[str | None]
