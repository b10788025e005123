"""Who may change a root or a tag that other clusters may sync from. What needs no change is open to all."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flux_components.bootstrap import root_files
from flux_components.bootstrap.root_files import Files
from flux_components.errors import OwnershipError
from flux_components.model.marks import Owner

_WAYS_ON = (
    "Use another {}, or pass adopt=True to take it over. To share a stack's root, give every cluster the same options "
    "and shared_generation=1, and run that stack first."
)
_WAYS_ON_FOR_A_FOLDER = (
    "Use another tag, sync from that artifact as it is with OciSource(...), or pass adopt=True to move the tag."
)
BY_NAME_ALONE = (
    "{} was written by a stack with this one's name, and this stack's state has no record of it. That is so after a "
    "destroy. If another backend holds a stack of this name, this changes the clusters of that stack too."
)


@dataclass(frozen=True, kw_only=True)
class Writer:
    """A component that wants to publish, and what its state says. Generation 0 is that of a root that is not shared."""

    stacks: tuple[str, ...]
    """The hashes of its stack's name, and of that stack's former names."""
    state: str | None = None
    """The hash of its claim's id, which a stack of the same name in another backend does not have."""
    adopt: bool = False
    generation: int = 0
    has_run: bool = False
    """Whether its last `up` was for this same place. The fields below say what that run left or found there."""
    last_generation: int = 0
    last_digest: str | None = None
    last_files: Mapping[str, str] = field(default_factory=dict)
    last_version: str | None = None
    """None in a state from before it was stored."""
    predecessor: str | None = None

    @classmethod
    def of(cls, owner: Owner) -> "Writer":
        stacks = root_files.writers(owner.owners)
        return cls(stacks=stacks, state=root_files.short_hash(owner.claim_id) if owner.claim_id else None)

    @property
    def may_take_over(self) -> bool:
        """A member of a fleet may also replace what a stranger has put in the place of the fleet's root."""
        return self.adopt or bool(self.generation and self.last_generation)


@dataclass(frozen=True, kw_only=True)
class Tagged:
    """The artifact that a tag names, and the `owner-` tags that say who moved it there."""

    digest: str
    is_root: bool = False
    is_folder: bool = False
    """It is neither if another tool pushed it."""
    files: Files = field(default_factory=dict)
    of_stack: frozenset[str] = frozenset()
    """What stacks with the writer's name last pushed."""
    of_state: str | None = None
    """What the writer itself last pushed."""


def check_folder(name: str, present: Files, wanted: Files, writer: Writer, difference: str) -> bool:
    """Refuse a change in Git that must not be made. Returns whether only the stack's name allows it."""
    check_generation(name, present, wanted, writer, difference)
    if not present or root_files.generation_of(present) or writer.may_take_over:
        return False
    stack, state = root_files.writer_of(present), root_files.state_of(present)
    # An edit by hand may have lost the writer's name.
    if writer.has_run and not stack:
        return False
    who = "stack" if stack else "tool"
    if stack in writer.stacks:
        if not writer.has_run:
            return state is None or state != writer.state
        if state in (None, writer.state, writer.predecessor) or not writer.state:
            return False
        # Two components of one program may write the same files.
        if root_files.digests_of(present) == writer.last_files:
            return False
        who = "stack with this one's name"
    raise OwnershipError(
        f"path: {name} was written by another {who}, and this would change it for every cluster that syncs from it:\n"
        f"{difference}\n{_WAYS_ON.format('path')}"
    )


def check_release(name: str, present: Files, wanted: Files, writer: Writer) -> None:
    """Refuse to take back an upgrade or a revert that someone has made in Git."""
    theirs, ours = root_files.version_of(present), root_files.version_of(wanted)
    if not theirs or not ours or theirs in (ours, writer.last_version) or writer.adopt or writer.generation:
        return
    is_newer = _numbers(theirs) > _numbers(ours)
    if not writer.last_version and (not is_newer or root_files.digests_of(present) == writer.last_files):
        return
    raise OwnershipError(
        f"version: {name} holds Flux {theirs}, which this stack did not put there, and the program has {ours}.\n"
        f'To go on with what Git holds, pass version="{theirs}". To leave upgrades to Git, pass managed_by="git". '
        f"To commit {ours} over it, pass adopt=True once."
    )


def check_neighbours(name: str, neighbours: Mapping[str, Files], writer: Writer) -> None:
    """For a new root. Each cluster applies the whole path, and so its neighbours too."""
    for neighbour, files in neighbours.items():
        if writer.generation or root_files.generation_of(files):
            raise OwnershipError(
                f'namespace: "{neighbour}" already holds Flux for this path, and {name} would be a second copy that '
                "every cluster applies.\nUse that folder's name as the namespace, or another path."
            )


def may_delete_files(present: Files, writer: Writer) -> bool:
    stack, state = root_files.writer_of(present), root_files.state_of(present)
    return stack in (None, *writer.stacks) and state in (None, writer.state)


def check_tag(name: str, tagged: Tagged, writer: Writer, *, is_root: bool) -> bool:
    """Refuse a move of a tag that must not be made. Returns whether it takes the tag from someone."""
    if root_files.generation_of(tagged.files) or _is_writers_to_move(tagged, writer, is_root=is_root):
        return False
    if not writer.may_take_over:
        ways_on = _WAYS_ON.format("tag") if is_root else _WAYS_ON_FOR_A_FOLDER
        raise OwnershipError(f"tag: {name} already names an artifact of someone else's, {tagged.digest}.\n{ways_on}")
    return True


def _is_writers_to_move(tagged: Tagged, writer: Writer, *, is_root: bool) -> bool:
    if not is_root:
        # Stacks may take turns at a folder's tag once each has pushed there, since their syncs go by the digest.
        return not tagged.is_root if writer.has_run else tagged.is_folder and bool(tagged.of_stack)
    if not writer.has_run:
        return tagged.digest in tagged.of_stack
    # A stranger's artifact is moved off our tag. Another stack's root is not, since that stack would do the same.
    if not tagged.is_root:
        return True
    if tagged.digest == writer.last_digest:
        # A stack that only follows a root has pushed nothing.
        return bool(tagged.of_stack)
    # The `owner-` tags move first, so they also tell of a run that was cut short.
    return tagged.digest == tagged.of_state if writer.state else tagged.digest in tagged.of_stack


def check_generation(name: str, present: Files, wanted: Files, writer: Writer, difference: str) -> None:
    """A shared root changes only for a generation that is new to it, and to the component."""
    found, asked = root_files.generation_of(present), writer.generation
    if found and not asked:
        raise OwnershipError(
            f"shared_generation: is missing, and {name} is shared, at generation {found}.\n"
            f"To join its clusters, pass shared_generation={found} and their options. Otherwise publish elsewhere."
        )
    if not asked:
        return
    theirs, ours = root_files.version_of(present), root_files.version_of(wanted)
    if theirs and ours and _numbers(theirs)[:2] > _numbers(ours)[:2]:
        raise OwnershipError(
            f"version: {name} has Flux {theirs}, and {ours} would downgrade every cluster that syncs from it.\n"
            f'Pass version="{theirs}"{f", shared_generation={found}" if found else ""} and the options that go with it.'
        )
    if found > asked:
        raise OwnershipError(
            f"shared_generation: is {asked}, and {name} has moved on to {found}. This would take every cluster back:\n"
            f"{difference}\nPass shared_generation={found} and the options that go with it."
        )
    if found == asked:
        raise OwnershipError(
            f"shared_generation: {name} holds generation {found} with other content. This would change every "
            f"cluster:\n{difference}\nGive this cluster the options of the others, and keep what differs in variables. "
            f"To change them all, or to undo an edit by hand, pass shared_generation={found + 1} to each."
        )
    if (last := writer.last_generation) >= asked:
        raise OwnershipError(
            f"shared_generation: {name} has lost generation {last}, and this stack cannot know whether that was the "
            "latest.\nRestore the root, or pass each cluster a higher shared_generation than any that was in use."
        )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]
