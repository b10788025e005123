"""May the run go on? Pure: a foresight and what the user has allowed go in, and any refusal comes out."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from flux_components.forecast.build.building import SubstitutionFailsError
from flux_components.forecast.effects import Action
from flux_components.forecast.foresight import Foresight, Outlook
from flux_components.forecast.naming import Naming
from flux_components.forecast.outcomes import KeyTakenError, VariableUse
from flux_components.forecast.pruning import Going
from flux_components.forecast.reconciling import Build
from flux_components.model.forecast import EVERYTHING
from flux_components.model.objects import Ref, listing, source_of
from flux_components.model.stored import is_known

_HOW = {
    Action.PRUNE: "is pruned",
    Action.REMAKE: "is deleted and made anew",
    Action.UNINSTALL: "is uninstalled",
    Action.MOVE: "moves to another Kustomization, and the first may delete it before that one has taken it",
    Action.RACE: "is pruned if Flux builds before both the source and the Kustomization have changed",
}
_WAYS_ON = {
    Action.PRUNE: "To keep an object, first have Flux apply it with the annotation kustomize.toolkit.fluxcd.io/prune: "
    "disabled. Or turn prune off for its Kustomization: with prune=False, or in Git if it is declared there.",
    Action.MOVE: "To move an object, first have Flux apply it with the annotation kustomize.toolkit.fluxcd.io/prune: "
    "disabled.",
    Action.RACE: "To rule the race out, turn prune off for its Kustomization first, and on again afterwards.",
}


@dataclass(frozen=True)
class Loss:
    name: str
    """What to allow."""
    line: str
    action: Action | None = None


def refusal(foresight: Foresight, allowed: Mapping[Ref, Collection[str]], main: Ref) -> str | None:
    """What `main` allows holds everywhere, and what another sync allows holds below it."""
    naming, running = Naming(foresight), [one for one in foresight.outlooks if not one.build.is_suspended]
    if spoilt := dict.fromkeys(line for one in running for line in _spoilt_variables(foresight, naming, one)):
        return f"variables: these would not arrive as they are given:\n{listing(spoilt)}"
    if locked := [one.build for one in running if isinstance(one.build.problem, KeyTakenError)]:
        return (
            "decryption: Flux could no longer decrypt what it applies, so nothing was changed:\n"
            f"{listing([f'{naming.name(one.ref)}: {one.problem}' for one in locked])}\n"
            "Keep that key until the files are encrypted for one that stays: run `sops updatekeys` on each, and push."
        )
    if futile := [*_deleted_and_read(foresight), *_idle(foresight, naming)]:
        return "\n".join(dict.fromkeys(futile))
    losses: dict[str, Loss] = {}
    # One that this run suspends may build once more before that arrives.
    racing = [
        replace(one, effects=[effect for effect in one.effects if effect.action is Action.RACE], at_stake=[])
        for one in foresight.outlooks
        if one.build.is_suspended
    ]
    for outlook in (one for one in (*running, *racing) if not one.is_leaving):
        names = {name.lower() for ref in (main, outlook.build.ref, *outlook.ancestors) for name in allowed.get(ref, ())}

        def is_allowed(ref: Ref, names: Collection[str] = names) -> bool:
            spellings = (naming.name(ref), "/".join(filter(None, (ref.kind, ref.namespace, ref.name))), EVERYTHING)
            return ref in foresight.lost_anyway or any(one.lower() in names for one in spellings)

        for loss in _losses(outlook, naming, is_allowed):
            losses.setdefault(loss.line, loss)
    if not losses:
        return None
    names_to_paste = [*dict.fromkeys([*allowed.get(main, ()), *(loss.name for loss in losses.values())])]
    ways_on = [_WAYS_ON[action] for action in _WAYS_ON if any(loss.action is action for loss in losses.values())]
    return "\n".join(
        (
            "Flux would delete what Git cannot bring back, so nothing was changed:",
            listing(losses, most=len(losses)),
            *ways_on,
            f"If you mean it, pass allow_prune={json.dumps(names_to_paste)}",
        )
    )


def _deleted_and_read(foresight: Foresight) -> Iterator[str]:
    """A reference is no way to keep what has left the program: Pulumi deletes it all the same."""
    given = foresight.after.given
    for ref, item in given.items():
        if item and ref.kind == "Kustomization" and is_known(item["spec"]["sourceRef"]):
            source = source_of(item)
            if source in given and not foresight.after.get(source):
                yield (
                    f"source: {source} is this component's, and this change would delete it. Keep it in the program, "
                    "or have the SourceRef name a source that is made elsewhere."
                )


def _idle(foresight: Foresight, naming: Naming) -> Iterator[str]:
    for ref, option in foresight.idle:
        yield (
            f"{option}: matches nothing that {naming.name(ref)} builds, so it would have no effect. Name the object "
            "or the image as the source has it, or commit that first."
        )


def _losses(outlook: Outlook, naming: Naming, is_allowed: Callable[[Ref], bool]) -> Iterator[Loss]:
    going = [effect.going for effect in outlook.effects if effect.going]
    # Allowing a namespace or a CRD covers what Flux also prunes one by one from within it.
    covered = {one.ref for tree in going if tree.is_precious for branch in tree.along for one in branch}
    for effect in outlook.effects:
        for lost in _refused(effect.going, is_allowed) if effect.going and effect.ref not in covered else ():
            how = _HOW[effect.action] if lost.ref == effect.ref else f"goes with {naming.name(effect.ref)}"
            why = f", since {effect.reason}" if effect.reason else ""
            unchecked = f". It may hold data: {lost.unchecked}" if lost.unchecked else ""
            yield Loss(name := naming.name(lost.ref), f"{name} {how}{why}{unchecked}", effect.action)
    at_stake = [lost for tree in outlook.at_stake for lost in _refused(tree, is_allowed)]
    if at_stake and not is_allowed(outlook.build.ref):
        name, more = naming.name(outlook.build.ref), f" and {len(at_stake) - 1} more" * (len(at_stake) > 1)
        line = f"{name} holds {naming.name(at_stake[0].ref)}{more}, and what this run makes it prune is not foreseen"
        yield Loss(name, line, Action.PRUNE)


def _refused(tree: Going, is_allowed: Callable[[Ref], bool]) -> Iterator[Going]:
    if is_allowed(tree.ref):
        return
    if tree.is_precious:
        yield tree
    else:
        for branch in tree.along:
            yield from _refused(branch, is_allowed)


def _spoilt_variables(foresight: Foresight, naming: Naming, outlook: Outlook) -> Iterator[str]:
    """Only the program's own, and only what this run spoils."""
    build, last, programs = outlook.build, outlook.last, foresight.after.given
    values, before = build.variables.values, last.variables if last else None
    spoilt_before = {(ref, use.name, use.field) for ref, use in _uses(last) if use.damage} if last else set()
    for ref, use in _uses(build):
        place = f"{naming.name(ref)} at {'.'.join(map(str, use.field))}" if use.field else naming.name(ref)
        if use.name in values:
            is_old = (
                before
                and (ref, use.name, use.field) in spoilt_before
                and before.values.get(use.name) == values[use.name]
            )
            if use.damage and build.variables.origins[use.name] in programs and not is_old:
                yield f"${{{use.name}}} in {place}: {use.damage}"
        elif not use.has_default and before and before.origins.get(use.name) in programs:
            yield (
                f"${{{use.name}}} in {place}: it is removed, and the manifest has no default. "
                f"Keep the variable until the manifest no longer uses it, or write ${{{use.name}:=value}} there."
            )


def _uses(build: Build) -> list[tuple[Ref, VariableUse]]:
    if isinstance(build.problem, SubstitutionFailsError):
        return [*build.problem.uses]
    return [(ref, use) for ref, built in build.objects.items() for use in built.uses]
