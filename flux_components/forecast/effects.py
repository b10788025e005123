"""What each build of a walk does to the cluster."""

import enum
import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from flux_components.forecast import comparison, pruning, remaking
from flux_components.forecast.comparison import Difference
from flux_components.forecast.drift_rules import is_left_to_others
from flux_components.forecast.outcomes import Built, FieldPath, NotForeseenError
from flux_components.forecast.pruning import Going
from flux_components.forecast.reconciling import Build
from flux_components.forecast.walk import Walk
from flux_components.forecast.world import is_ignored, is_left_alone
from flux_components.model.objects import Object, Ref, crd_ref, inventory_of, source_of


class Action(enum.StrEnum):
    CREATE = "create"
    CHANGE = "change"
    PRUNE = "prune"
    REMAKE = "remake"
    UNINSTALL = "uninstall"
    MOVE = "move"
    """The Kustomization that it leaves may delete it before the next one has taken it."""
    RACE = "race"
    """Pruned if Flux builds while only one of a Kustomization and its source has changed."""
    UNKNOWN = "unknown"


@dataclass(frozen=True, repr=False)
class Effect:
    action: Action
    ref: Ref
    differences: Sequence[Difference] = ()
    going: Going | None = None
    """What is or may be deleted."""
    reason: str | None = None
    moves_to: Ref | None = None


def effects_of(walk: Walk, build: Build, last: Build | None, ours: Collection[Ref]) -> list[Effect]:
    """`last` is its build without this run. Pulumi's own lines show the changes to `ours`."""
    live = walk.world.live
    wanted = {ref: built for ref, built in build.objects.items() if ref not in ours and not is_ignored(built.item)}
    earlier = last.objects if last else {}
    live.read_ahead(() if build.is_remote else wanted)
    listed = inventory_of(live.kustomizations.get(build.ref, {}))
    found = (_applying(walk, build, ref, earlier.get(ref), is_listed=ref in listed) for ref in wanted)
    applied = filter(None, found)
    return [*deleting(walk, build, walk.stale(build)), *applied, *_through_sources(walk, build)]


def deleting(walk: Walk, build: Build, refs: Sequence[Ref], action: Action = Action.PRUNE) -> list[Effect]:
    effects = []
    for ref in sorted(refs, key=str):
        taker = next((one.ref for one in walk.builds.values() if ref in one.objects and one.ref != build.ref), None)
        gone = pruning.going(walk.world.live, ref, is_remote=build.is_remote)
        is_move = taker and action is Action.PRUNE and not build.is_remote
        effects.append(Effect(Action.MOVE if is_move else action, ref, going=gone, moves_to=taker if is_move else None))
    return effects


def _applying(walk: Walk, build: Build, ref: Ref, last: Built | None, *, is_listed: bool) -> Effect | None:
    live, built = walk.world.live, build.objects[ref]
    try:
        if build.is_remote:
            raise NotForeseenError("it is in another cluster")
        item = live.get(ref)
    except NotForeseenError as error:
        if not (last and is_listed):
            is_new = build.is_remote and not is_listed
            return Effect(Action.CREATE, ref) if is_new else Effect(Action.UNKNOWN, ref, reason=str(error))
        # Its last manifest stands for it, as installed.
        item = comparison.as_stored(last.item) | {"status": {"history": [{}]}}
    if not item:
        return Effect(Action.CREATE, ref)
    if is_left_alone(built.item, item):
        return None
    found = comparison.differences(built.item, item, last.item if last else None)
    changes = [
        one
        for one in found
        if not _is_encrypted(built, one.path) and not is_left_to_others(build.kustomization, built.item, one.path)
    ]
    if uninstalling := _uninstalling(walk, built.item, item, changes):
        return uninstalling
    is_forced = changes and remaking.is_forced(build.kustomization, built.item, item)
    if is_forced and remaking.immutable_change(item, changes, _definition(walk, ref)):
        gone = pruning.going(live, ref, is_remote=build.is_remote)
        return Effect(Action.REMAKE, ref, changes, gone, "force is on, and a field cannot change")
    if changes:
        return Effect(Action.CHANGE, ref, changes)
    is_new_text = built.unknown_fields and not (last and last.item == built.item)
    return Effect(Action.UNKNOWN, ref, reason="it is encrypted with a key that is not at hand") if is_new_text else None


def _through_sources(walk: Walk, build: Build) -> Iterator[Effect]:
    """A HelmRelease that no build applies can still get another chart from a source that this one declares or reads."""
    for source in dict.fromkeys((source_of(build.kustomization), *(() if build.is_remote else build.objects))):
        releases = walk.releases_left_as_they_are.get(source, ())
        yield from filter(None, (_uninstalling(walk, release, release, ()) for release in releases))


def _uninstalling(walk: Walk, wanted: Object, item: Object, changes: Sequence[Difference]) -> Effect | None:
    ref, files = Ref.of(item), functools.partial(walk.reconciler.files, walk.world)
    part = remaking.release_change(wanted, item, walk.world.get, walk.world.live.get, files)
    return Effect(Action.UNINSTALL, ref, changes, Going(ref, is_precious=True), f"its {part} changes") if part else None


def _is_encrypted(built: Built, path: FieldPath) -> bool:
    return any(comparison.overlap(path, field) for field in built.unknown_fields)


def _definition(walk: Walk, ref: Ref) -> Object | None:
    kind = walk.world.live.kind_of(ref)
    try:
        return walk.world.live.get(crd_ref(kind.crd_name)) if kind and "." in ref.group else None
    except NotForeseenError:
        return None
