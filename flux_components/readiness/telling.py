"""Puts causes into words. Every message of Flux's that we pass on leaves through here."""

import base64
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from flux_components.clients.kube.cluster import Cluster
from flux_components.clients.kube.secrecy import read_secrecy
from flux_components.errors import ApiError
from flux_components.model.marks import is_managed_by_git, owner_of
from flux_components.model.objects import Object, Ref, source_of
from flux_components.model.secrecy import applier_of, variable_secrets
from flux_components.readiness import instance_readiness, reconciliation, workloads
from flux_components.readiness.tree import Standing, Tree, checked_by
from flux_components.readiness.tree_reading import unless_forbidden
from flux_components.readiness.verdicts import Cause

Report = Callable[[str], None]

_QUIET_SECONDS = 10
_PROGRESS_SECONDS = 3
_SHORTEST_SECRET = 3


def say_nothing(_line: str) -> None:
    pass


class Progress:
    """Says what a wait is for, once it has become long or has met trouble, and whenever that changes."""

    def __init__(self, report: Report) -> None:
        self._report, self._due = report, time.monotonic()
        self._quiet_until = self._due + _QUIET_SECONDS
        # An object that is retried goes back and forth between two states.
        self._last: deque[str] = deque(maxlen=2)

    def show(self, describe: Callable[[], str], *, at_once: bool = False) -> None:
        if self._report is say_nothing or time.monotonic() < max(self._due, 0 if at_once else self._quiet_until):
            return
        self._due = time.monotonic() + _PROGRESS_SECONDS
        line = describe().partition("\n")[0]
        # Each attempt has its own port, duration or request id.
        if (gist := re.sub(r"\w*\d\w*", "", line) if at_once else line) not in self._last:
            self._last.append(gist)
            self._report(f"Waiting for {line}")


class Teller:
    """Speaks of one tree, in which secret variables may have gone into names too."""

    def __init__(self, cluster: Cluster, tree: Tree) -> None:
        self._cluster, self._tree = cluster, tree
        self._secrets = _secret_values(cluster, [tree[ref] for ref in tree.members])

    def name(self, ref: Ref) -> str:
        return str(self._masked(ref))

    def why(self, ref: Ref, *, briefly: bool = False) -> str:
        """The object, each that it waits for, and the cause of the last. `briefly` gives only the reason."""
        return self._words(*self._bottom(ref), briefly=briefly)

    def chain(self, ref: Ref, *, briefly: bool) -> str | None:
        """Likewise, but None if it waits for no other object."""
        chain, item, cause = self._bottom(ref)
        return self._words(chain, item, cause, briefly=briefly) if chain[1:] else None

    def _words(self, chain: list[Ref], item: Object, cause: Cause, *, briefly: bool) -> str:
        cause = replace(cause, holder=self._masked(cause.holder))
        names = ", which waits for ".join(map(self.name, chain))
        return f"{names}: {cause.reason if briefly else told(self._cluster, item, cause)}"

    def _bottom(self, ref: Ref) -> tuple[list[Ref], Object, Cause]:
        tree, chain = self._tree, self._tree.chain(ref)
        item = tree[chain[-1]]
        is_checking = item and tree.standing(chain[-1]) in (Standing.CHECKING, Standing.OCCUPIED, Standing.UNHEALTHY)
        if is_checking or (item and item["kind"] == "HelmRelease" and tree.standing(chain[-1]) is Standing.WORKING):
            with unless_forbidden():
                if found := workloads.first_unready(self._cluster, checked_by(item)):
                    workload, cause = found
                    # The advice may name a pod, and is about our own controllers.
                    return [*chain, Ref.of(workload)], workload, replace(cause, advice="")
        return chain, item, tree.cause(chain[-1])

    def _masked(self, ref: Ref) -> Ref:
        item = self._tree[ref]
        if item and (_is_the_programs(item) or self._tree.members.get(ref, ref) is None):
            return ref
        namespace, name = (self._secrets.sub("[secret]", part) for part in (ref.namespace, ref.name))
        return Ref(ref.api_version, ref.kind, namespace, name)


def told(cluster: Cluster, live: Object, cause: Cause, sync: Sequence[Ref] = ()) -> str:
    """`sync` is that of a FluxInstance."""
    if not cause.message:
        return cause.told(withhold=False)

    def may_quote_secret(item: Object) -> bool:
        source = cluster.get(source_of(item)) if item["kind"] in ("Kustomization", "HelmChart", "HelmRelease") else None
        secrecy = read_secrecy(cluster, filter(None, (item, source)))
        return reconciliation.may_quote_secret(item, source, secrecy) or _is_fed_secrets(cluster, item, source)

    quoted = instance_readiness.quoted_syncs(live, cause, sync) if live["kind"] == "FluxInstance" else set()
    try:
        withhold = any(map(may_quote_secret, filter(None, (live, *map(cluster.get, quoted)))))
    except ApiError:
        withhold = True
    return cause.told(withhold=withhold)


def _is_fed_secrets(cluster: Cluster, *items: Object | None) -> bool:
    """A secret variable can be handed down through any number of Kustomizations and ConfigMaps."""
    level, seen = [*filter(None, items)], set[Ref]()
    while level:
        refs = {ref for item in level for ref in _feeders(item)} - seen
        seen |= refs
        level = [*filter(None, map(cluster.get, refs))]
        if any(map(read_secrecy(cluster, level).holds_secret, level)):
            return True
    return False


def _feeders(item: Object) -> list[Ref]:
    spec, namespace = item.get("spec", {}), item["metadata"].get("namespace", "")
    read = [*(spec.get("postBuild", {}).get("substituteFrom") or ()), *(spec.get("valuesFrom") or ())]
    config_maps = [Ref("v1", "ConfigMap", namespace, one["name"]) for one in read if one["kind"] == "ConfigMap"]
    # The marks on our own objects tell all.
    return [*config_maps, *filter(None, [None if _is_the_programs(item) else applier_of(item)])]


def _is_the_programs(item: Object) -> bool:
    return bool(owner_of(item)) and not is_managed_by_git(item)


def _secret_values(cluster: Cluster, items: Sequence[Object]) -> re.Pattern[str]:
    values: set[str] = set()
    for ref in {ref for item in items for ref in variable_secrets(item)}:
        with unless_forbidden():
            data = (cluster.get(ref) or {}).get("data") or {}
            values.update(base64.b64decode(value).decode(errors="replace").replace("\n", "") for value in data.values())
    longest_first = sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE)
