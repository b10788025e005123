"""Reads a tree from the cluster."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.errors import ApiError
from flux_components.model.claim import Admitted
from flux_components.model.connection import Connection
from flux_components.model.objects import KUSTOMIZE_API, Object, Ref, is_terminating
from flux_components.model.stored import Unknown
from flux_components.readiness.rulings import Earlier
from flux_components.readiness.tree import Tree, delivered_by, dependencies_of, is_judged, sources_of
from flux_components.run.run import Run

_WORTH_A_LIST = 12


class _Baselines(dict[tuple[str, str], Mapping[Ref, Earlier] | None]):
    """By cluster and namespace. The empty one stands for all, and has None if the user may not list those."""


def note_baseline(run: Run, connection: Connection | Unknown, claim: Admitted) -> None:
    """Call it before a component changes anything. The run's first look counts."""
    if isinstance(connection, Unknown) or isinstance(claim.cluster, Unknown) or isinstance(claim.namespace, Unknown):
        return
    baselines = run.memory(_Baselines)
    for scope in ("", claim.namespace):
        if (key := (claim.cluster, scope)) not in baselines:
            listed = _list(run.connect(connection), KUSTOMIZE_API, "Kustomization", scope)
            found = None if listed is None else {ref: Earlier.of(item) for ref, item in listed.items()}
            baselines.setdefault(key, found)
        if baselines[key] is not None:
            return


def baseline(run: Run, uid: str) -> dict[Ref, Earlier]:
    noted = [found for (cluster, _), found in dict(run.memory(_Baselines)).items() if cluster == uid and found]
    return {ref: earlier for found in noted for ref, earlier in found.items()}


def read_tree(
    cluster: Cluster,
    tops: Iterable[Ref],
    known: Mapping[Ref, Object | None],
    follows: Callable[[Ref], bool] = is_judged,
) -> Tree:
    """`known` was read just now. An object is read after the one that delivers it, so it is never the older."""
    objects, unreadable = dict(known), set[Ref]()

    def read(refs: Iterable[Ref]) -> list[Ref]:
        missing = {*refs} - objects.keys() - unreadable
        objects.update(_read(cluster, missing))
        unreadable.update(missing - objects.keys())
        return [ref for ref in missing if objects.get(ref)]

    members: dict[Ref, Ref | None] = {}
    level: dict[Ref, Ref | None] = dict.fromkeys(tops)
    while level:
        read(level)
        present = {ref: item for ref in level if (item := objects.get(ref)) and not is_terminating(item)}
        members |= {ref: level[ref] for ref in present}
        below = ((other, ref) for ref, item in present.items() for other in delivered_by(item))
        level = {other: ref for other, ref in below if follows(other) and other not in members}
    hidden, fresh = frozenset(unreadable), list(members)
    while fresh:
        items = filter(None, map(objects.get, fresh))
        fresh = read(other for item in items for other in (*sources_of(item), *dependencies_of(item)))
    return Tree(members, objects, hidden)


@contextlib.contextmanager
def unless_forbidden() -> Iterator[None]:
    """A tree may reach into namespaces in which the user has no rights."""
    try:
        yield
    except ApiError as error:
        if error.status != 403:
            raise


def _read(cluster: Cluster, refs: Iterable[Ref]) -> dict[Ref, Object | None]:
    """Without those that the user may not read."""
    found: dict[Ref, Object | None] = {}
    by_kind: dict[tuple[str, str], list[Ref]] = defaultdict(list)
    for ref in refs:
        by_kind[ref.api_version, ref.kind].append(ref)

    def get(ref: Ref) -> None:
        with unless_forbidden():
            found[ref] = cluster.get(ref)

    for (api_version, kind), of_kind in by_kind.items():
        if len(of_kind) >= _WORTH_A_LIST and (listed := _list(cluster, api_version, kind)) is not None:
            found |= {ref: listed.get(ref) for ref in of_kind}
        else:
            side_by_side(get, of_kind)
    return found


def _list(cluster: Cluster, api_version: str, kind: str, namespace: str = "") -> dict[Ref, Object] | None:
    listed = None
    with unless_forbidden():
        listed = {Ref.of(item): item for item in cluster.find(api_version, kind, namespace)}
    return listed
