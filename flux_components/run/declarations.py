"""What the running program still wants.

Pulumi deletes only after it has checked all that the program declares. So a delete can tell a destroy, where nothing
was declared, from a component that leaves a program which goes on.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from flux_components.errors import OwnershipError
from flux_components.model.digests import json_digest
from flux_components.model.git_folders import GitFolder
from flux_components.model.objects import Ref
from flux_components.run.journal import Journal


def flux_release_ref(namespace: str, name: str) -> Ref:
    """A Helm release is no object, but is declared as one."""
    return Ref("helm.sh/v3", "Release", namespace, name)


def prerequisite_ref(namespace: str, name: str) -> Ref:
    """Apart from Flux's, to which it may hand the release over in one program."""
    return Ref("helm.sh/v3", "Prerequisite", namespace, name)


@dataclass(frozen=True)
class InUse:
    """What this run's components own or borrow in one cluster. Empty in a destroy."""

    owned: frozenset[Ref] = frozenset()
    borrowed: frozenset[Ref] = frozenset()

    def __contains__(self, ref: object) -> bool:
        return ref in self.owned or ref in self.borrowed

    @property
    def syncs(self) -> list[Ref]:
        return sorted((ref for ref in self.owned if ref.kind == "Kustomization"), key=str)


class Newcomers(dict[str, set[Ref]]):
    """By cluster: the objects that this run makes. Use `Run.memory`.

    Flux sees one only after all that its component follows, and its Secrets and variables, are in place.
    """


class Declarations:
    """`engine` tells this run from every other."""

    def __init__(self, engine: str | None) -> None:
        self._journal = Journal(engine)
        self._unlisted: dict[tuple[str, Ref], list[Ref]] = {}

    def declare(self, cluster: str, owner: str, owned: Iterable[Ref], borrowed: Iterable[Ref] = ()) -> None:
        owned = list(owned)
        self._journal.add(("owned", cluster, ref.stored, owner) for ref in owned)
        first_owners = {Ref.parse(ref): first for ref, first in reversed(self._journal.under("owned", cluster))}
        for ref in owned:
            if (other := first_owners[ref]) != owner:
                raise OwnershipError(
                    f"Two components of this program would both own {ref}: this one and "
                    f"{other.partition('/')[2]}.\n"
                    "Keep one installer to a cluster, and give any other its own object_name or release_name."
                )
        self._journal.add(("borrowed", cluster, ref.stored) for ref in borrowed)

    def in_use(self, cluster: str) -> InUse:
        return InUse(
            owned=frozenset(Ref.parse(ref) for ref, _ in self._journal.under("owned", cluster)),
            borrowed=frozenset(Ref.parse(ref) for (ref,) in self._journal.under("borrowed", cluster)),
        )

    def declare_components(self, owners: Iterable[str]) -> None:
        """Every name, present or former, of a component whose claim this run checks."""
        self._journal.add(("component", owner) for owner in owners)

    def has_component(self, owner: str) -> bool:
        return bool(self._journal.under("component", owner))

    def declare_folder(self, published: GitFolder) -> None:
        # A digest, since the URL may be secret.
        self._journal.add([("folder", json_digest(astuple(published)))])

    def has_folder(self, published: GitFolder | None) -> bool:
        return bool(published and self._journal.under("folder", json_digest(astuple(published))))

    def declare_unlisted(self, cluster: str, root: Ref, refs: list[Ref]) -> None:
        """What a root that is being adopted would prune once our files no longer list it."""
        self._unlisted[cluster, root] = refs

    def unlisted(self, cluster: str, root: Ref) -> list[Ref]:
        return self._unlisted.get((cluster, root), [])
