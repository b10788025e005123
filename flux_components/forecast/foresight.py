"""The whole of a forecast: the walk with this run, set beside the walk without it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from flux_components.forecast import pruning, races
from flux_components.forecast.effects import Action, Effect, deleting, effects_of
from flux_components.forecast.idle_options import idle_options
from flux_components.forecast.outcomes import FluxFailsError
from flux_components.forecast.reconciling import Build, Reconciler
from flux_components.forecast.walk import Walk
from flux_components.forecast.world import UnknownInputError, World
from flux_components.model.objects import Ref
from flux_components.ownership.deliveries import prunes_when_deleted


@dataclass(frozen=True, repr=False)
class Outlook:
    """What one Kustomization will do."""

    build: Build
    last: Build | None = None
    """Its build without this run."""
    effects: list[Effect] = field(default_factory=list)
    ancestors: list[Ref] = field(default_factory=list)
    at_stake: list[pruning.Going] = field(default_factory=list)
    """All that it could prune, if the run changes its build and that cannot be foreseen."""
    is_leaving: bool = False
    waits_for: Ref | None = None
    """A dependency that will fail. The effects come once that is mended, and so the guard still counts them."""


@dataclass(frozen=True, repr=False)
class Foresight:
    outlooks: list[Outlook]
    after: World
    before: World
    lost_anyway: Collection[Ref] = ()
    """What Flux would delete without this run too."""
    idle: Collection[tuple[Ref, str]] = ()
    """The program's Kustomizations, each with an option of its that finds nothing to change."""


def foresee(
    world: World,
    reconciler: Reconciler,
    *,
    ours: Collection[Ref] = (),
    forced: Collection[Ref] = (),
    spared: Mapping[Ref, Collection[Ref]],
    paused: Collection[Ref] = (),
) -> Foresight:
    live = world.live
    walk = Walk(world, reconciler, forced, spared).run()
    unaided = Walk(World(live), replace(reconciler, has_published=False), [*walk.builds], spared).run()
    encrypted = {ref: one.built.item for ref, one in world.delivered.items() if one.built.unknown_fields}
    same = {ref for ref, one in unaided.world.delivered.items() if one.built.item == encrypted.get(ref)}
    if reencrypted := encrypted.keys() - same:
        world.reencrypted = reencrypted
        unaided.forced = [*walk.run().builds]
        unaided.run()
    outlooks = {ref: _outlook(walk, build, unaided.builds.get(ref), ours) for ref, build in walk.builds.items()}
    for ref, running in live.kustomizations.items():
        if ref in world.given and not world.get(ref):
            gone = pruning.taken_along(live, running | {"spec": running["spec"] | {"suspend": False}})
            effects = deleting(walk, Build(running), gone) if prunes_when_deleted(running) else []
            outlooks[ref] = Outlook(Build(running), effects=effects, is_leaving=True)
    for build in races.builds_in_between(walk, paused):
        outlook = outlooks.get(build.ref) or Outlook(build, ancestors=walk.ancestors(build.ref))
        applying = [other for other in outlooks.values() if not other.build.is_suspended]
        certain = {one.ref for other in applying for effect in other.effects for one in effect.going or ()}
        if raced := [ref for ref in walk.stale(build) if ref not in certain and not build.is_suspended]:
            outlooks[build.ref] = replace(
                outlook, effects=[*deleting(walk, build, raced, Action.RACE), *outlook.effects]
            )
    anyway = [
        effect
        for build in unaided.builds.values()
        if not build.is_suspended
        for effect in effects_of(unaided, build, build, ours)
    ]
    return Foresight(
        outlooks=sorted(outlooks.values(), key=lambda one: [*map(str, one.ancestors[::-1]), str(one.build.ref)]),
        after=world,
        before=unaided.world,
        lost_anyway={one.ref for effect in anyway for one in effect.going or ()},
        idle=[(ref, option) for ref, build in walk.builds.items() for option in idle_options(walk, build)],
    )


def _failing_dependency(walk: Walk, build: Build) -> Ref | None:
    awaited = races.dependencies_of(build.kustomization)
    for ref in awaited:
        if (other := walk.builds.get(ref)) and not other.is_suspended:
            if isinstance(other.problem, FluxFailsError):
                return ref
            awaited += [one for one in races.dependencies_of(other.kustomization) if one not in awaited]
    return None


def _outlook(walk: Walk, build: Build, last: Build | None, ours: Collection[Ref]) -> Outlook:
    outlook = Outlook(build, last, ancestors=walk.ancestors(build.ref), waits_for=_failing_dependency(walk, build))
    if not build.problem:
        return replace(outlook, effects=effects_of(walk, build, last, ours))
    if isinstance(build.problem, FluxFailsError | UnknownInputError) or not walk.changes_build(build):
        return outlook
    could_go = [ref for ref in walk.stale(Build(build.kustomization)) if ref not in ours]
    return replace(
        outlook, at_stake=[pruning.going(walk.world.live, ref, is_remote=build.is_remote) for ref in could_go]
    )
