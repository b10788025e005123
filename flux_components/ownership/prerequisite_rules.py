"""Whose the release of a HelmPrerequisite is."""

import enum
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from flux_components.errors import OwnershipError
from flux_components.model.marks import Owner, is_managed_by_git, is_released, owner_of, stack_of
from flux_components.model.objects import Object, managers_of
from flux_components.ownership.helm_history import Revision, Target, helm_release_of, installed


class Standing(enum.Enum):
    ABSENT = enum.auto()
    OURS = enum.auto()
    FLUXS = enum.auto()
    FOREIGN = enum.auto()


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    target: Target
    history: Sequence[Revision] = ()
    helm_releases: Collection[Object] = ()
    """Those of the whole cluster."""
    objects: Collection[Object] = ()
    """The metadata of what the latest revision lists."""

    @property
    def latest(self) -> Revision | None:
        return installed(self.history)

    @property
    def has_never_worked(self) -> bool:
        """Helm installs such a release anew, where it would upgrade another."""
        return not self.latest or not any(one.status in ("deployed", "superseded") for one in self._since_install)

    @property
    def signed(self) -> Object | None:
        """The marks of whichever component has had it last."""
        return next((one.marked for one in reversed(self._since_install) if owner_of(one.marked)), None)

    @property
    def _since_install(self) -> Sequence[Revision]:
        ends = [index for index, one in enumerate(self.history) if one.status == "uninstalled"]
        return self.history[max(ends, default=-1) + 1 :]


def standing_of(snapshot: Snapshot, owner: Owner, *, has_claimed: bool) -> Standing:
    """`has_claimed` says that the state has a claim, which was admitted before any install of ours began."""
    if _is_fluxs(snapshot):
        return Standing.FLUXS
    if not snapshot.latest:
        return Standing.ABSENT
    # Helm puts its own description on a revision that fails or is cut short.
    is_ours = owner.may_resume(snapshot.signed) if snapshot.signed else has_claimed and snapshot.has_never_worked
    return Standing.OURS if is_ours else Standing.FOREIGN


def refuse_takeover(snapshot: Snapshot, owner: Owner, *, adopt: bool) -> None:
    """For a release that is foreign."""
    other = snapshot.signed and owner_of(snapshot.signed)
    is_held = other and snapshot.signed and not is_released(snapshot.signed)
    if other and is_held and stack_of(other) == stack_of(owner.name) and other not in owner.owners and not adopt:
        urn = other.partition("/")[2]
        raise OwnershipError(
            f"The {snapshot.target} belongs to another component of this stack, {urn}.\n"
            f'If this is the same one, renamed or moved, add opts=pulumi.ResourceOptions(aliases=["{urn}"]).'
        )
    if not adopt:
        whose = f" It was last released for {other}, by another state than this." if other and is_held else ""
        raise OwnershipError(
            f"release_name: the {snapshot.target} already exists, and this component did not install it.{whose}\n"
            "Take the component out to leave the release as it is. Or pass adopt=True to upgrade it in place, with "
            "this program's values alone, and to uninstall it on destroy."
        )


def refusal_to_move(last: Target, argument: str) -> OwnershipError:
    return OwnershipError(
        f"{argument}: changing it would uninstall the {last}, since Helm can neither rename nor move one.\n"
        "Put the old value back. To replace the release, give the component another name too, with no alias."
    )


def _is_fluxs(snapshot: Snapshot) -> bool:
    """A HelmRelease with another name or history takes the objects over too, and uninstalling would delete them."""
    unsigned = [one for one in snapshot.history if not owner_of(one.marked) or is_released(one.marked)]
    return (
        any(map(snapshot.target.is_run_by, snapshot.helm_releases))
        or any(
            is_managed_by_git(one.stored) or "helm-controller" in managers_of(one.stored) for one in snapshot.history
        )
        or any(one.deliverer for one in unsigned)
        or any(map(helm_release_of, snapshot.objects))
    )
