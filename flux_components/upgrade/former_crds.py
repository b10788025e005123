"""Our CRDs that the install no longer has, since their controller was dropped or the release does not ship them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from flux_components.model.claim import Scope
from flux_components.model.marks import as_restored, is_retained
from flux_components.model.objects import Object, Ref, is_terminating, listing
from flux_components.model.upgrade import CrdsChecks


@dataclass(frozen=True)
class FormerCrd:
    """`controllers` are the Deployments that handle it, unless the install still has that controller."""

    crd: Object
    objects: Sequence[Ref] = ()
    controllers: Sequence[Object] = ()


@dataclass(frozen=True)
class Plan:
    to_delete: Mapping[str, str]
    changes: str
    notice: str


def former_among(crds: Iterable[Object], wanted: Collection[str], scope: Scope, root: Object | None) -> list[Object]:
    """One that the root made anew has no marks, and is ours only if the component once listed it."""
    marked = (as_restored(crd, root) if Ref.of(crd) in scope.objects else crd for crd in crds)
    return [crd for crd in marked if Ref.of(crd).name not in wanted and scope.owns(crd) and not is_terminating(crd)]


def plan_former(former: Iterable[FormerCrd], checks: CrdsChecks, listed: Collection[str], *, retained: bool) -> Plan:
    """`listed` are the CRDs of the last run. Why one stays is news only in the run that drops it."""
    to_delete, lines, unattended = {}, [], []
    for one in former:
        name = one.crd["metadata"]["name"]
        user = next((Ref.of(item) for item in one.controllers if not checks.scope.may_delete(item)), None)
        if not (reason := _reason_to_stay(one, user, retained=retained, protected=checks.protected)):
            to_delete[name] = one.crd["metadata"]["uid"]
            lines.append(f"{name} is deleted: it has no objects")
        elif name in listed:
            lines.append(f"{name} stays: {reason}")
        if one.objects and not user:
            unattended.append(name)
    return Plan(to_delete, listing(lines, most=len(lines)), _warning(unattended) if unattended else "")


def _reason_to_stay(one: FormerCrd, user: Ref | None, *, retained: bool, protected: bool) -> str | None:
    if one.objects:
        return f"it has {one.objects[0]}" + (f" and {len(one.objects) - 1} more" if one.objects[1:] else "")
    if retained or is_retained(one.crd):
        return "it is retained"
    if protected:
        return "it is protected"
    return f"{user} uses it" if user else None


def _warning(unattended: list[str]) -> str:
    """It names no object, since the step would then change whenever one comes or goes."""
    return (
        f"controllers: no controller of this install handles the objects of these CRDs:\n{listing(unattended)}\n"
        "They are kept, but nothing reconciles them, and deleting one, or its namespace, hangs on Flux's finalizer.\n"
        "Delete them while their controller runs, or else clear their metadata.finalizers first. "
        "The next `pulumi up` then deletes each CRD that is empty, unless it is retained or protected."
    )
