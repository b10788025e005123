"""The cluster as a forecast reads it: each thing once, and with no more than the right to read."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from flux_components.clients.kube.cluster import Cluster, Kind, side_by_side
from flux_components.errors import ApiError
from flux_components.forecast.outcomes import NotForeseenError
from flux_components.model.objects import COMPONENT_LABEL, CRD, HELM_API, KUSTOMIZE_API, Object, Ref
from flux_components.ownership import injected

_WORTH_A_LIST = 4
# Their neighbours are large: Helm's history, and other people's schemas.
_NEVER_LISTED_WHOLE = ("Secret", CRD)


class Live:
    """What may not be read raises NotForeseenError."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._objects: dict[Ref, Object | None] = {}
        self._served: dict[tuple[str, str], Kind | None] = {}
        self._lists: dict[tuple[str, str, str], list[Object]] = {}

    def get(self, ref: Ref) -> Object | None:
        if ref not in self._objects:
            with _if_readable(ref.kind):
                self._objects[ref] = self._cluster.get(ref) if self.kind_of(ref) else None
        return self._objects[ref]

    def read_ahead(self, refs: Iterable[Ref]) -> None:
        """Makes `get` quick for these."""
        groups = defaultdict(list)
        for ref in dict.fromkeys(refs):
            if ref not in self._objects:
                groups[ref.api_version, ref.kind, ref.namespace].append(ref)

        def read_together(key: tuple[str, str, str]) -> None:
            if len(groups[key]) >= _WORTH_A_LIST and key[1] not in _NEVER_LISTED_WHOLE:
                with contextlib.suppress(NotForeseenError), _if_readable(key[1]):
                    found = {Ref.of(item): item for item in self._cluster.find(*key)}
                    self._objects |= {ref: found.get(ref) for ref in groups[key]}

        def read(ref: Ref) -> None:
            with contextlib.suppress(NotForeseenError):
                self.get(ref)

        side_by_side(read_together, groups)
        side_by_side(read, [ref for group in groups.values() for ref in group if ref not in self._objects])

    def kind_of(self, ref: Ref) -> Kind | None:
        """None if the cluster does not serve it."""
        if (key := (ref.api_version, ref.kind)) not in self._served:
            self._served[key] = self._cluster.kind(*key)
        return self._served[key]

    def metadata_of_all(self, api_version: str, kind: str, namespace: str = "") -> list[Object]:
        if (key := (api_version, kind, namespace)) not in self._lists:
            with _if_readable(kind):
                self._lists[key] = self._cluster.find(*key, metadata_only=True)
        return self._lists[key]

    def contents(self, namespace: str) -> list[Object]:
        """The metadata of all that can be listed in a namespace. For "", of all that is in none."""

        def of_kind(kind: Kind) -> list[Object]:
            try:
                return self.metadata_of_all(kind.api_version, kind.name, namespace)
            except (NotForeseenError, ApiError):
                return []

        found = side_by_side(of_kind, [kind for kind in self._kinds if kind.is_namespaced == bool(namespace)])
        return [item for items in found for item in items]

    @functools.cached_property
    def kustomizations(self) -> dict[Ref, Object]:
        found = {Ref.of(item): item for item in self._everywhere_or_here(KUSTOMIZE_API, "Kustomization")}
        self._objects |= found
        return found

    @functools.cached_property
    def helm_releases(self) -> list[Object]:
        """As far as they can be seen."""
        with contextlib.suppress(NotForeseenError):
            return self._everywhere_or_here(HELM_API, "HelmRelease")
        return []

    @functools.cached_property
    def controller(self) -> Object | None:
        """The Deployment of kustomize-controller, if it can be seen."""
        with contextlib.suppress(NotForeseenError):
            found = self._everywhere_or_here("apps/v1", "Deployment", f"{COMPONENT_LABEL}=kustomize-controller")
            return min(found, key=lambda item: len(item["metadata"]["name"]), default=None)
        return None

    @functools.cached_property
    def _kinds(self) -> list[Kind]:
        kinds = self._cluster.deletable_kinds()
        return [one for one in kinds if (one.api_version.rpartition("/")[0], one.name) not in injected.NEVER_LISTED]

    def _everywhere_or_here(self, api_version: str, kind: str, labels: str = "") -> list[Object]:
        """A tenant may see no more than its own namespace."""
        with contextlib.suppress(NotForeseenError), _if_readable(kind):
            return self._cluster.find(api_version, kind, labels=labels)
        with _if_readable(kind):
            return self._cluster.find(api_version, kind, self._namespace, labels=labels)


@contextlib.contextmanager
def _if_readable(kind: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 403:
            raise
        raise NotForeseenError(f"this kubeconfig may not read objects of the kind {kind}") from None
