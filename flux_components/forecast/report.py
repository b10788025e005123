"""A forecast as data that holds no secret. Its JSON form is documented."""

from collections.abc import Iterator
from dataclasses import dataclass

from flux_components.forecast.effects import Action, Effect
from flux_components.forecast.foresight import Foresight, Outlook
from flux_components.forecast.naming import FieldChange, Naming
from flux_components.forecast.outcomes import FluxFailsError
from flux_components.model.objects import Ref


@dataclass(frozen=True, kw_only=True)
class ObjectReport:
    action: Action
    name: str
    fields: tuple[FieldChange, ...] = ()
    takes_along: tuple[str, ...] = ()
    reason: str | None = None
    without_this_run: bool = False
    """Whether Flux would delete it anyway."""


@dataclass(frozen=True, kw_only=True)
class KustomizationReport:
    namespace: str
    name: str
    revision: str | None = None
    state: str = "applies"
    """Or "suspended", "removed", "waits", "fails" or "not foreseen"."""
    reason: str | None = None
    objects: tuple[ObjectReport, ...] = ()


def report_of(foresight: Foresight) -> list[KustomizationReport]:
    naming = Naming(foresight)
    return [_kustomization(foresight, naming, outlook) for outlook in foresight.outlooks]


def not_foreseen(kustomization: Ref, reason: str) -> KustomizationReport:
    return KustomizationReport(
        namespace=kustomization.namespace, name=kustomization.name, state="not foreseen", reason=reason
    )


def _kustomization(foresight: Foresight, naming: Naming, outlook: Outlook) -> KustomizationReport:
    build = outlook.build
    reason = naming.problem(outlook) if build.problem or build.failure_of_source else None
    if build.problem:
        state = "fails" if isinstance(build.problem, FluxFailsError) else "not foreseen"
    elif build.failure_of_source:
        state = "fails"
    elif outlook.waits_for and not build.is_suspended:
        state, reason = "waits", f"it depends on {naming.name(outlook.waits_for)}, which fails. Once that is mended:"
    elif build.is_remote and not build.is_suspended and not outlook.is_leaving:
        state, reason = "not foreseen", "it applies to another cluster, of which only its inventory is known"
    else:
        state = "removed" if outlook.is_leaving else "suspended" if build.is_suspended else "applies"
    _, namespace, name = naming.name(build.ref).split("/")
    return KustomizationReport(
        namespace=namespace,
        name=name,
        revision=naming.revision(outlook),
        state=state,
        reason=reason,
        objects=tuple(_object(foresight, naming, outlook, effect) for effect in outlook.effects),
    )


def _object(foresight: Foresight, naming: Naming, outlook: Outlook, effect: Effect) -> ObjectReport:
    along = list(effect.going or ())[1:]
    return ObjectReport(
        action=effect.action,
        name=naming.name(effect.ref),
        fields=tuple(dict.fromkeys(naming.field(outlook, effect.ref, one) for one in effect.differences)),
        takes_along=tuple(dict.fromkeys(naming.name(one.ref) for one in along)),
        reason=next(_reasons(naming, effect), None),
        without_this_run=bool(effect.going) and effect.ref in foresight.lost_anyway,
    )


def _reasons(naming: Naming, effect: Effect) -> Iterator[str]:
    if effect.reason:
        yield effect.reason
    if effect.moves_to:
        yield f"it moves to {naming.name(effect.moves_to)}"
    if effect.action is Action.RACE:
        yield "the source and the Kustomization do not change at the same moment"
    yield from (one.unchecked for one in effect.going or () if one.unchecked)
