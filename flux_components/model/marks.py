"""The annotations that say whose an object is. They are a storage format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.model.objects import PRUNE, Object, Ref, annotations, labels_of
from flux_components.model.readiness import AWAITED, BLAMED, SOAKED, UNCONFIRMED

FIELD_MANAGER = "flux-components"
LEFTOVERS_MANAGER = "flux-components-leftovers"

OWNER = "flux-components/owner"
"""`<organisation>/<URN of the component>`."""
CLAIM = "flux-components/claim"
"""The random id that the component's state holds, or `released` on what a destroy has kept."""
OBJECT = "flux-components/object"
"""The object's kind and name, so that a copy is not taken for ours."""
RETAINED = "flux-components/retained"
"""Present when destroy must leave the object."""
INSTALLER = "flux-components/installer"
"""On a sync's objects: the owner of its installer."""
LEFT_OVER = "flux-components/left-over"
"""On what an adopted install has beyond our objects: the owner."""
PAUSED = "flux-components/paused"
"""On a root that an `up` has suspended, with a value of that run's, and on a FluxInstance that a destroy has."""
GUARDED = "flux-components/guarded"
"""On one object of a component, until its `Guard` has made its check: the claim's id."""
PRUNE_ON_DESTROY = "flux-components/prune-on-destroy"
"""On a HelmRelease, whose spec has no such field."""
MANAGED_BY = "flux-components/managed-by"
"""With the value `GIT`, on what Pulumi has let go."""
GIT = "git"
DELIVERED_PREFIX = "flux-components/delivered-"
"""On the Kustomization or FluxInstance CRD: a short digest of each object that a deleted sync had delivered."""
RELEASED_PREFIX = "flux-components/released-"
"""What 0.1.0 wrote in its place, and is still read: the names of the deleted syncs."""

_RELEASED = "released"


@dataclass(frozen=True, kw_only=True)
class Owner:
    """A component, as its state proves it. Names alone prove nothing: two backends can hold stacks of one name."""

    owners: tuple[str, ...]
    """`<organisation>/<URN>`: its present name, and then its former ones."""
    claim_id: str | None = None
    """Random, and only in this state. None in a state of 0.1.0."""
    owns_by_name: bool = True
    """Whether the state began before there were ids, so that objects without one may be its own."""

    @property
    def name(self) -> str:
        return self.owners[0]

    def owns(self, item: Object) -> bool:
        if owner_of(item) not in self.owners:
            return False
        return annotations(item)[CLAIM] == self.claim_id if CLAIM in annotations(item) else self.owns_by_name

    def may_resume(self, item: Object) -> bool:
        """Whether it is ours, or a destroy of a component with our name has left it."""
        return self.owns(item) or (owner_of(item) in self.owners and is_released(item))

    def may_delete(self, item: Object) -> bool:
        return self.owns(item) and not is_retained(item)

    def marks(self, ref: Ref, *, retained: bool) -> dict[str, str]:
        return marks(ref, self.name, self.claim_id, retained=retained)


def marks(ref: Ref, owner: Any, claim_id: Any, *, retained: bool) -> dict[str, Any]:
    """The owner and the id may be Outputs."""
    given = {OWNER: owner, CLAIM: claim_id, OBJECT: str(ref), RETAINED: "true" if retained else None}
    return {key: value for key, value in given.items() if value is not None}


def owner_of(item: Object) -> str | None:
    """A copy that someone made of our object carries the marks too, but they name the original."""
    return annotations(item).get(OWNER) if annotations(item).get(OBJECT) == str(Ref.of(item)) else None


def stack_of(owner: str) -> list[str]:
    """An owner is `<organisation>/<URN>`, and a URN starts with the stack and the project."""
    return owner.split("::")[:2]


def is_retained(item: Object) -> bool:
    return RETAINED in annotations(item)


def is_managed_by_git(item: Object) -> bool:
    return annotations(item).get(MANAGED_BY) == GIT


def is_released(item: Object) -> bool:
    return annotations(item).get(CLAIM, _RELEASED if is_retained(item) else None) == _RELEASED


def released_marks(ref: Ref, owner: str) -> dict[str, str]:
    """For what a component leaves behind without having marked it."""
    return marks(ref, owner, _RELEASED, retained=False)


def release_marks(item: Object) -> dict[str, str | None]:
    """For a merge patch. A retained object just loses its id, so that no field of ours outlasts a handover."""
    notes_of_runs = {key: None for key in (UNCONFIRMED, BLAMED, AWAITED, SOAKED) if key in annotations(item)}
    return {CLAIM: None if is_retained(item) else _RELEASED, **notes_of_runs}


def as_restored(item: Object, root: Object | None, *, is_wanted: bool = False) -> Object:
    """Our root makes our published objects too, when they are missing, but without marks. These get the root's.

    `is_wanted` says that the program has this object, which another release in Git may have brought first.
    """
    deliverer = [labels_of(item).get(f"kustomize.toolkit.fluxcd.io/{field}") for field in ("namespace", "name")]
    if root is None or {OWNER, LEFT_OVER} & annotations(item).keys():
        return item
    is_of_a_release = is_wanted and labels_of(item).get("app.kubernetes.io/part-of") == "flux"
    # We publish no Secret and no variables, so those are the repository's own.
    is_gits = is_managed_by_git(root) and item["kind"] not in ("Secret", "ConfigMap")
    if not (annotations(item).get(PRUNE) == "disabled" or is_of_a_release or is_gits):
        return item
    if not (owner := owner_of(root)) or deliverer != [root["metadata"]["namespace"], root["metadata"]["name"]]:
        return item
    claim_id = _RELEASED if is_released(root) else annotations(root).get(CLAIM)
    return _annotated(item, marks(Ref.of(item), owner, claim_id, retained=False))


def with_implied_marks(item: Object, root: Object | None, *, is_wanted: bool = False) -> Object:
    """What an adopted install had beyond our objects goes with them on destroy. No other step takes it for ours."""
    if OWNER in annotations(item) or LEFT_OVER not in annotations(item):
        return as_restored(item, root, is_wanted=is_wanted)
    return _annotated(item, {OWNER: annotations(item)[LEFT_OVER]})


def _annotated(item: Object, more: Mapping[str, str]) -> Object:
    return item | {"metadata": item["metadata"] | {"annotations": {**annotations(item), **more}}}


def guards_mark(owner: Owner) -> str:
    return owner.claim_id or "true"


def has_guards_mark(item: Object, owner: Owner) -> bool:
    return annotations(item).get(GUARDED) == guards_mark(owner)
