"""Reads and writes a cluster's objects."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from flux_components.clients.kube import kubeconfig
from flux_components.clients.kube.api_server import ApiServer
from flux_components.errors import ApiError, ClusterError, UnreachableError
from flux_components.model.marks import FIELD_MANAGER
from flux_components.model.objects import Object, Ref, namespace_ref

T = TypeVar("T")
R = TypeVar("R")

_PAGE = 500
_EDIT_ATTEMPTS = 8
_SHORTEST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 2.0
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str
    is_namespaced: bool

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}"


class Cluster:
    """Reads return None, or nothing, for what does not exist, also when its kind is not served."""

    def __init__(self, selection: kubeconfig.Selection) -> None:
        self._api = ApiServer(selection)
        self._kinds: dict[tuple[str, str], Kind] = {}
        self._discovering: dict[str, threading.Lock] = {}

    @property
    def server(self) -> str:
        return self._api.address

    def uid(self) -> str:
        """What tells this cluster from every other, whatever its address."""
        try:
            found = self._api.request("GET", "/api/v1/namespaces/kube-system")
        except ApiError as error:
            if error.status == 403 or self._api.has_answered:
                raise
            raise UnreachableError(str(error)) from None
        if not found or "metadata" not in found:
            raise UnreachableError(f"{self.server} has no {namespace_ref('kube-system')}. Is it a Kubernetes cluster?")
        return str(found["metadata"]["uid"])

    def kubernetes_version(self) -> str:
        return str((self._api.request("GET", "/version") or {}).get("gitVersion", ""))

    def get(self, ref: Ref, *, metadata_only: bool = False) -> Object | None:
        path = self._path(ref)
        found = path and self._api.request("GET", path, accept=_METADATA.format("") if metadata_only else None)
        return found | {"apiVersion": ref.api_version, "kind": ref.kind} if found else None

    def get_all(self, refs: Iterable[Ref]) -> dict[Ref, Object]:
        """The metadata of those that exist."""
        found = side_by_side(lambda ref: self.get(ref, metadata_only=True), refs)
        return {Ref.of(item): item for item in found if item}

    def find(
        self,
        api_version: str,
        kind: str,
        namespace: str = "",
        *,
        labels: str = "",
        metadata_only: bool = False,
        must_be_served: bool = False,
    ) -> list[Object]:
        path = self._path(Ref(api_version, kind, namespace, ""))
        found: list[Object] = []
        query = {"limit": str(_PAGE), "labelSelector": labels}
        accept = _METADATA.format("List") if metadata_only else None
        while path and (page := self._api.request("GET", f"{path}?{urlencode(query)}", accept=accept)):
            found += [item | {"apiVersion": api_version, "kind": kind} for item in page.get("items") or ()]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return found
        if must_be_served:
            raise ClusterError(f"{self.server} does not serve {kind} in {api_version}. Check its CRD, then run again.")
        return found

    def create(self, item: Object) -> Object | None:
        """None if there is one of that name."""
        path = self._path(Ref(item["apiVersion"], item["kind"], item["metadata"].get("namespace", ""), ""))
        try:
            created = path and self._api.request("POST", f"{path}?fieldManager={FIELD_MANAGER}-steps", item)
        except ApiError as error:
            if error.status == 409:
                return None
            raise
        if not created:
            raise ClusterError(f"{self.server} has no place for {Ref.of(item)}. Check that its namespace exists.")
        return created

    def apply(self, item: Object, manager: str = FIELD_MANAGER) -> Object:
        path = f"{self._path(Ref.of(item))}?fieldManager={manager}&force=true"
        applied = self._api.request("PATCH", path, item, "application/apply-patch+yaml")
        if applied is None:
            raise ClusterError(f"{self.server} does not serve {item['kind']} in {item['apiVersion']}.")
        return applied

    def patch(self, ref: Ref, changes: Object, subresource: str = "", *, dry_run: bool = False) -> Object | None:
        """A merge patch, under a manager of its own so that our next apply leaves these fields alone."""
        if not (path := self._path(ref)):
            return None
        path += f"{subresource and '/'}{subresource}?fieldManager={FIELD_MANAGER}-steps{'&dryRun=All' * dry_run}"
        return self._api.request("PATCH", path, changes, "application/merge-patch+json")

    def edit_metadata(self, item: Object, edit: Callable[[Object], Object | None]) -> None:
        """Patch in the fields that `edit` makes of the metadata, starting again if someone else wrote first."""
        current: Object | None = item
        for attempts_left in reversed(range(_EDIT_ATTEMPTS)):
            is_same = current is not None and current["metadata"]["uid"] == item["metadata"]["uid"]
            if not current or not is_same or not (fields := edit(current["metadata"])):
                return
            try:
                self.patch(
                    Ref.of(item), {"metadata": fields | {"resourceVersion": current["metadata"]["resourceVersion"]}}
                )
                return
            except ApiError as error:
                if error.status != 409 or not attempts_left:
                    raise
                current = self.get(Ref.of(item), metadata_only=True)

    def delete(self, item: Object, *, at_once: bool = False) -> None:
        """Delete this very object, and not another that has taken its name since."""
        options: Object = {"preconditions": {"uid": item["metadata"]["uid"]}, "propagationPolicy": "Background"}
        try:
            if path := self._path(Ref.of(item)):
                self._api.request("DELETE", path, options | ({"gracePeriodSeconds": 0} if at_once else {}))
        except ApiError as error:
            if error.status != 409:
                raise

    def deletable_kinds(self) -> list[Kind]:
        """Every kind that can be listed and deleted, each in one version."""
        return self.discover()[0]

    def discover(self) -> tuple[list[Kind], list[str]]:
        """The deletable kinds, and the API versions whose extension server does not answer."""
        versions = ["v1"]
        for group in (self._api.request("GET", "/apis", is_discovery=True) or {}).get("groups", ()):
            versions += [version["groupVersion"] for version in group["versions"]]
        kinds: dict[str, Kind] = {}
        answers = dict(zip(versions, side_by_side(self._discover_if_available, versions), strict=True))
        for served in filter(None, answers.values()):
            for kind, verbs in served:
                if {"list", "delete"} <= verbs:
                    kinds.setdefault(kind.crd_name, kind)
        return list(kinds.values()), [version for version, served in answers.items() if served is None]

    def serves(self, api_version: str, kind: str) -> bool:
        return any(served.name == kind for served, _ in self._discover(api_version))

    def kind(self, api_version: str, name: str) -> Kind | None:
        """Unlike `serves`, it remembers a kind that it has found."""
        with self._discovering.setdefault(api_version, threading.Lock()):
            if (api_version, name) not in self._kinds:
                self._discover(api_version)
        return self._kinds.get((api_version, name))

    def review_access(self, attributes: Mapping[str, str]) -> Object:
        """The server's verdict on whether the user may make such a request. Nothing is stored."""
        review = {"spec": {"resourceAttributes": attributes}}
        answer = self._api.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        return dict((answer or {}).get("status") or {})

    def _discover_if_available(self, api_version: str) -> list[tuple[Kind, set[str]]] | None:
        try:
            return self._discover(api_version)
        except ApiError as error:
            # An extension server that is down, such as that for metrics, must not make destroy impossible.
            if error.status == 503 and "." in api_version and not api_version.partition("/")[0].endswith("fluxcd.io"):
                return None
            raise

    def _discover(self, api_version: str) -> list[tuple[Kind, set[str]]]:
        resources = (self._api.request("GET", _api_path(api_version), is_discovery=True) or {}).get("resources") or ()
        served = [
            (Kind(api_version, entry["kind"], entry["name"], entry["namespaced"]), set(entry.get("verbs") or ()))
            for entry in resources
            if "/" not in entry["name"]
        ]
        self._kinds.update({(api_version, kind.name): kind for kind, _ in served})
        return served

    def _path(self, ref: Ref) -> str | None:
        if not (kind := self.kind(ref.api_version, ref.kind)):
            return None
        scope = ["namespaces", ref.namespace] if kind.is_namespaced and ref.namespace else []
        parts = [*scope, kind.plural, *filter(None, [ref.name])]
        return "/".join([_api_path(ref.api_version), *(quote(part, safe=":") for part in parts)])


def connect(settings: Mapping[str, Any]) -> Cluster:
    return Cluster(kubeconfig.select(settings))


def side_by_side(function: Callable[[T], R], values: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(max_workers=8) as threads:
        return list(threads.map(function, values))


def wait_until_none(pending: Callable[[], list[T]], seconds: float) -> list[T]:
    """Poll until nothing is pending or the time is up, and return what is still pending."""
    started = time.monotonic()
    while (left := pending()) and (waited := time.monotonic() - started) < seconds:
        time.sleep(min(_LONGEST_POLL_SECONDS, max(_SHORTEST_POLL_SECONDS, waited / 20)))
    return left


def _api_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
