"""What a wait does about each member of a tree."""

import enum
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from flux_components.model.objects import Object, Ref, condition
from flux_components.readiness.tree import Standing, Tree, is_handled, revision_of, was_ready


class Ruling(enum.Enum):
    PASS = enum.auto()
    WARN = enum.auto()
    WAIT = enum.auto()
    URGE = enum.auto()
    """Wait, and have it try again meanwhile."""
    LINGER = enum.auto()
    """Wait a short while, and then warn."""
    RECHECK = enum.auto()
    """Have it try once more, and then warn."""
    FAIL = enum.auto()
    """Urge it, and fail if that does not help. A new credential is given time to spread."""


@dataclass(frozen=True)
class Earlier:
    """A Kustomization before the run."""

    uid: str
    generation: int
    revision: str | None
    was_failing: bool
    was_handled: bool

    @classmethod
    def of(cls, item: Object) -> "Earlier":
        metadata, ready = item["metadata"], condition(item, "Ready")
        is_untried = not ready or ready.get("reason") == "DependencyNotReady"
        revision = item.get("status", {}).get("lastAttemptedRevision")
        was_failing = not is_untried and not was_ready(item)
        return cls(metadata["uid"], metadata["generation"], revision, was_failing, is_handled(item))


@dataclass(frozen=True)
class FirstAttempts:
    """The default: each Kustomization that the run has brought in or changed gets its first attempt."""

    before: Mapping[Ref, Earlier] = field(default_factory=dict)
    blamed: Collection[str] = ()
    """The UIDs of those that failed the last run. Running again is no way to get past them."""

    def __call__(self, tree: Tree, ref: Ref) -> Ruling:
        if ref.kind != "Kustomization":
            return Ruling.PASS
        metadata, earlier = tree[ref]["metadata"], self.before.get(ref)
        if earlier and (earlier.uid != metadata["uid"] or earlier.uid in self.blamed):
            earlier = None
        inputs = (metadata["generation"], revision_of(tree.source(ref)))
        is_changed = not earlier or (earlier.generation, earlier.revision) != inputs
        was_failing = bool(earlier and earlier.was_failing)
        match tree.standing(ref):
            case Standing.READY | Standing.CHECKING | Standing.HELD:
                return Ruling.PASS
            case Standing.SUSPENDED:
                return Ruling.WARN if earlier and is_changed else Ruling.PASS
            case Standing.WORKING if earlier and not earlier.was_handled and not is_handled(tree[ref]):
                # No controller may watch its namespace or its shard.
                return Ruling.LINGER
            case Standing.WORKING if is_changed or _has_changed_source(tree.source(ref)):
                return Ruling.WAIT
            case Standing.WORKING:
                return Ruling.LINGER if was_failing else Ruling.PASS
            case Standing.DUE:
                return Ruling.URGE if is_changed else Ruling.PASS
            case Standing.OCCUPIED:
                return Ruling.LINGER
            case Standing.STARVED | Standing.UNHEALTHY:
                return Ruling.WARN
            case Standing.BROKEN | Standing.REFUSED if is_changed and not was_failing:
                return Ruling.FAIL
            case Standing.HINDERED if is_changed and not was_failing:
                return Ruling.URGE
            case Standing.BROKEN | Standing.REFUSED | Standing.HINDERED | Standing.LACKING | Standing.UNSERVED:
                return Ruling.RECHECK


def all_healthy(tree: Tree, ref: Ref) -> Ruling:
    """With `health_checks=True`. What one member lacks, another may be about to supply."""
    match tree.standing(ref):
        case Standing.READY:
            return Ruling.PASS
        case Standing.SUSPENDED:
            return Ruling.WARN
        case Standing.HELD | Standing.STARVED if tree[tree.chain(ref)[-1]].get("spec", {}).get("suspend"):
            return Ruling.WARN
        case Standing.WORKING | Standing.CHECKING | Standing.OCCUPIED | Standing.HELD | Standing.STARVED:
            return Ruling.WAIT
        case Standing.DUE | Standing.LACKING | Standing.UNSERVED | Standing.HINDERED:
            return Ruling.URGE
        case Standing.BROKEN | Standing.REFUSED | Standing.UNHEALTHY:
            return Ruling.FAIL


def ready_again(required: Collection[Ref], tree: Tree, ref: Ref) -> Ruling:
    """For a fleet, after the whole program has run. Nothing more is going to be supplied."""
    if ref not in required:
        return Ruling.PASS
    return Ruling.FAIL if tree.standing(ref) is Standing.LACKING else all_healthy(tree, ref)


def _has_changed_source(source: Object) -> bool:
    """Until that has fetched, its revision tells nothing."""
    observed = source.get("status", {}).get("observedGeneration")
    return bool(source) and observed is not None and observed != source["metadata"]["generation"]
