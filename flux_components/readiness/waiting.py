"""Has Flux act now, and looks until the verdict is in."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from flux_components.clients.kube.cluster import Cluster, side_by_side, wait_until_none
from flux_components.clients.kube.secrecy import read_secrecy
from flux_components.errors import ClusterError, OutageError
from flux_components.model.choices import Choices
from flux_components.model.marks import is_managed_by_git, owner_of
from flux_components.model.objects import Object, Ref, annotations, condition, inventory_of, listing, source_of
from flux_components.model.readiness import BLAMED, REQUEST
from flux_components.readiness import instance_readiness, reconciliation, rollout, workloads
from flux_components.readiness.overrides import Override, overrides
from flux_components.readiness.patience import CONFIRM_SECONDS, Patience
from flux_components.readiness.rulings import Earlier, FirstAttempts, Ruling, all_healthy
from flux_components.readiness.telling import Progress, Report, Teller, say_nothing, told
from flux_components.readiness.tree import MAY_HEAL, Standing, Tree, is_judged
from flux_components.readiness.tree_reading import read_tree
from flux_components.readiness.tree_watch import RUN_AGAIN, WAIT_LONGER, BrokenTreeError, TreeWatch
from flux_components.readiness.tree_watch import request as request
from flux_components.readiness.verdicts import History, Outlook, State, Verdict

_LONGEST_PAUSE_SECONDS = 15
_UNQUESTIONED_SECONDS = 2
_REPORT_SECONDS = 5
_LOOK_SECONDS = 1
_FIRST_ATTEMPT_SECONDS = 5


class Fetches(set[tuple[str, str, int]]):
    """Those that a run has waited for, each as the component, and the source's UID and generation."""


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What the run and the program tell a wait for a sync."""

    report: Report = say_nothing
    warn: Report = say_nothing
    before: Mapping[Ref, Earlier] = field(default_factory=dict)
    old_credentials: Collection[str] = ()
    borrows_source: bool = False
    fetches: Fetches | None = None
    newcomers: Collection[Ref] = ()


_SILENT = Setting()


def wait_for_fetch(cluster: Cluster, source: Ref, deadline: float, setting: Setting = _SILENT) -> None:
    """The fetch starts after this call, so it brings any commit that was pushed before, or a later one."""
    _Watch(cluster, source, setting).wait(deadline, reconciliation.judge)


def wait_while_applying(cluster: Cluster, ref: Ref, seconds: float) -> Object | None:
    """Returns the object as it was last seen."""
    seen: list[Object | None] = [None]

    def applying() -> list[Object]:
        seen[0] = live = cluster.get(ref)
        return [live] if live and reconciliation.is_applying(live) else []

    wait_until_none(applying, seconds)
    return seen[0]


def wait_for_sync(
    cluster: Cluster, source: Ref, kustomization: Ref, seconds: float, setting: Setting = _SILENT
) -> str | None:
    """Returns the applied revision."""
    # The margin lets Flux's own verdict on a health check, which has the same limit, arrive first.
    deadline = time.monotonic() + seconds + _REPORT_SECONDS
    at_first = cluster.get(kustomization)
    was_untried = reconciliation.is_untried(at_first or {}) or _succeeds_unasked(cluster, at_first, deadline, setting)
    _fetch_once(cluster, source, owner_of(at_first) if at_first else None, deadline, setting)
    below = _Below(cluster, kustomization, setting)

    def judge(live: Object) -> Verdict:
        verdict = reconciliation.judge(live, was_untried=was_untried)
        if reconciliation.is_checking_health(live) and below.glance(live):
            return Verdict(State.FAILING, verdict.cause, outlook=Outlook.PASSING)
        is_final = verdict.state is State.READY or (was_untried and verdict.state is State.FAILED)
        if is_final and reconciliation.is_behind(live, cluster.get(source_of(live)) or {}):
            return Verdict(State.UNANSWERED, verdict.cause)
        return verdict

    with below.blaming():
        live = _Watch(cluster, kustomization, setting, asks_first=not was_untried).wait(deadline, judge)
        below.wait(live, deadline)
    return shown_revision(cluster, live)


def wait_for_instance(
    cluster: Cluster, instance: Ref, sync: Sequence[Ref], seconds: float, setting: Setting = _SILENT
) -> tuple[str, str | None]:
    """`sync` is the source and its Kustomization, or empty. Returns Flux's version, and the sync's revision.

    The operator reports a failing pod or sync only after minutes, so we look at them once it has applied.
    """
    deadline, watch = time.monotonic() + seconds, _Watch(cluster, instance, setting, sync)

    def left() -> float:
        return max(1, round(deadline - time.monotonic()))

    def wait(*, until_applied: bool) -> Object:
        return watch.wait(
            time.monotonic() + left(),
            lambda live: instance_readiness.judge(
                live, watch.requests, watch.since_failure, until_applied=until_applied
            ),
        )

    names = [ref.name for ref in inventory_of(wait(until_applied=True)) if ref.kind == "Deployment"]
    wait_for_controllers(cluster, instance.namespace, names, left(), setting.report)
    revision = wait_for_sync(cluster, sync[0], sync[1], left(), setting) if sync else None
    return instance_readiness.installed_version(wait(until_applied=False)), revision


@contextlib.contextmanager
def in_effect(cluster: Cluster, asked: Mapping[Ref, Choices]) -> Iterator[None]:
    """Fails after the wait unless what was asked for runs. Not before it, since Flux takes back some edits itself."""
    failure = ""
    try:
        yield
    except OutageError:
        raise
    except ClusterError as error:
        if not (found := overridden(cluster, asked)):
            raise
        failure = f"\n{error}"
    else:
        found = overridden(cluster, asked)
    if found:
        raise ClusterError(f"What the program asks for is not in effect:\n{listing([*map(str, found)])}{failure}")


def overridden(cluster: Cluster, asked: Mapping[Ref, Choices]) -> list[Override]:
    live = filter(None, side_by_side(cluster.get, asked))
    return [found for item in live for found in overrides(asked[Ref.of(item)], item)]


def wait_for_controllers(
    cluster: Cluster, namespace: str, names: Collection[str], seconds: float, report: Report = say_nothing
) -> list[Object]:
    """Returns the namespace's Deployments."""
    histories: dict[str, History] = defaultdict(History)
    found: list[Object] = []
    progress = Progress(report)
    # Asking why costs more requests than the wait itself, and most rollouts need no reason.
    ask_from = time.monotonic() + min(_UNQUESTIONED_SECONDS, seconds / 2)

    def why(name: str, live: Object | None) -> str:
        cause = histories[name].cause
        return told(cluster, live, cause) if live and cause else "it has not started" if live else "it does not exist"

    def summary(waiting: Mapping[str, Object | None]) -> str:
        sharing: dict[str, list[str]] = defaultdict(list)
        for name, live in waiting.items():
            cause = histories[name].cause
            words = cause.reason if cause and not histories[name].may_heal else why(name, live).partition("\n")[0]
            sharing[words].append(f"{namespace}/{name}")
        return "; ".join(f"{', '.join(names)}: {words}" for words, names in sharing.items())

    def pending() -> list[tuple[str, Object | None]]:
        found[:] = deployments(cluster, namespace)
        waiting = rollout.unfinished(found, names)
        for name, live in waiting.items() if time.monotonic() >= ask_from else ():
            verdict = rollout.judge(workloads.read_rollout(cluster, live)) if live else Verdict(State.FAILING)
            histories[name] = histories[name].after(verdict, time.monotonic())
            if not histories[name].may_heal and histories[name].seconds_failing > CONFIRM_SECONDS:
                raise ClusterError(f"{namespace}/{name} does not start: {why(name, live)}\n{RUN_AGAIN}")
        if waiting:
            progress.show(lambda: summary(waiting), at_once=any(histories[name].may_heal for name in waiting))
        return list(waiting.items())

    if late := wait_until_none(pending, seconds):
        causes = listing([f"{name}: {why(name, live)}" for name, live in late])
        raise ClusterError(f"These controllers are not ready after {seconds:g} s:\n{causes}\n{WAIT_LONGER}")
    return found


def deployments(cluster: Cluster, namespace: str) -> list[Object]:
    return cluster.find("apps/v1", "Deployment", namespace)


def unless_broken(cluster: Cluster, ref: Ref) -> Object | None:
    """None if it is gone or failing."""
    live = cluster.get(ref)
    if live is None or condition(live, "Ready").get("status") == "False":
        return None
    # The operator notices a deleted object only at its next interval.
    listed = inventory_of(live) if ref.kind == "FluxInstance" else {}
    return live if len(cluster.get_all(listed)) == len(listed) else None


def shown_revision(cluster: Cluster, kustomization: Object) -> str | None:
    """What it has applied, without the name of a branch or tag that may be secret."""
    source = cluster.get(source_of(kustomization), metadata_only=True)
    named = source is not None and not read_secrecy(cluster, [source]).holds_secret(source, "ref")
    return reconciliation.applied_revision(kustomization, named=named)


def _fetch_once(cluster: Cluster, source: Ref, component: str | None, deadline: float, setting: Setting) -> None:
    """All waits of a component follow all its changes, so one fetch serves every sync of a bootstrap."""
    live = cluster.get(source)
    if setting.borrows_source and not _may_be_asked(live):
        return
    if live and owner_of(live) == component and _succeeds_unasked(cluster, live, deadline, setting):
        return
    if not (live and component and setting.fetches is not None):
        wait_for_fetch(cluster, source, deadline, setting)
        return
    fetch = component, live["metadata"]["uid"], live["metadata"]["generation"]
    if fetch not in setting.fetches or condition(live, "Ready").get("status") != "True":
        wait_for_fetch(cluster, source, deadline, setting)
        setting.fetches.add(fetch)


def _succeeds_unasked(cluster: Cluster, live: Object | None, deadline: float, setting: Setting) -> bool:
    """Any attempt on an object that this run has made counts. A request would only have Flux do the same once more.

    Before the first has begun, a request does help: Flux adds its finalizer, and then lets the object lie for 0.75 s.
    """
    if not live or (ref := Ref.of(live)) not in setting.newcomers or live["spec"].get("suspend"):
        return False
    if reconciliation.is_applying(live):
        live = wait_while_applying(cluster, ref, min(_FIRST_ATTEMPT_SECONDS, (deadline - time.monotonic()) / 2)) or live
    ready = condition(live, "Ready")
    return ready.get("status") == "True" and ready.get("observedGeneration") == live["metadata"]["generation"]


def _may_be_asked(borrowed: Object | None) -> bool:
    """Someone else's source is never annotated."""
    return bool(borrowed and owner_of(borrowed) and not borrowed["spec"].get("suspend"))


class _Below:
    """What one sync delivers."""

    def __init__(self, cluster: Cluster, top: Ref, setting: Setting) -> None:
        self._cluster, self._top, self._setting = cluster, top, setting
        self._subject = f"What {top} delivers"
        self._watch = TreeWatch(cluster, self._rule, old_credentials=setting.old_credentials)
        self._next_glance, self._is_troubled = time.monotonic() + _LOOK_SECONDS, False
        self._live: Object = {}

    def glance(self, live: Object) -> bool:
        """Whether a member is in trouble. Flux's own health check would sit out its whole timeout on a broken one."""
        if time.monotonic() >= self._next_glance:
            is_checking = (tree := self._read(live)).members and tree.standing(self._top) is Standing.CHECKING
            left = self._watch.look(tree, self._subject) if is_checking else []
            self._is_troubled = any(tree.standing(ref) in MAY_HEAL for ref in left)
            self._next_glance = time.monotonic() + _LOOK_SECONDS
        return self._is_troubled

    def wait(self, live: Object, deadline: float) -> None:
        self._live = live
        if any(ref != self._top and self._follows(ref) for ref in inventory_of(live)):
            progress = Progress(self._setting.report)
            for warning in self._watch.wait(lambda: self._read(live), deadline, progress, self._subject):
                self._setting.warn(f"warning: {warning}")

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        """Keeps on the sync what has failed this run, which the next one would else take for an old trouble."""
        try:
            yield
        except BrokenTreeError as error:
            if error.uids:
                self._cluster.patch(self._top, {"metadata": {"annotations": {BLAMED: " ".join(sorted(error.uids))}}})
            raise
        if BLAMED in annotations(self._live):
            self._cluster.patch(self._top, {"metadata": {"annotations": {BLAMED: None}}})

    def _read(self, live: Object) -> Tree:
        self._live = live
        return read_tree(self._cluster, [self._top], {self._top: live}, self._follows)

    def _follows(self, ref: Ref) -> bool:
        is_whole = self._live["spec"].get("wait")
        return is_judged(ref) and bool(is_whole or ref.kind in ("Kustomization", "ResourceSet"))

    def _rule(self, tree: Tree, ref: Ref) -> Ruling:
        if ref == self._top:
            return Ruling.PASS
        if self._live["spec"].get("wait"):
            return all_healthy(tree, ref)
        # A sync of a program has a wait of its own, for all that it delivers too.
        above: Ref | None = ref
        while above and above != self._top:
            if owner_of(tree[above]) and not is_managed_by_git(tree[above]):
                return Ruling.PASS
            above = tree.members[above]
        return FirstAttempts(self._setting.before, annotations(self._live).get(BLAMED, "").split())(tree, ref)


class _Watch:
    """Asks a controller to reconcile one object. `sync` is that of a FluxInstance."""

    def __init__(
        self, cluster: Cluster, ref: Ref, setting: Setting, sync: Sequence[Ref] = (), *, asks_first: bool = True
    ) -> None:
        self._patience = Patience(cluster, setting.old_credentials)
        self._cluster, self._ref, self._report, self._sync = cluster, ref, setting.report, sync
        self._history = History()
        self._live: Object = {}
        self._is_healing = False
        self.requests: set[str] = set()
        self._requested = time.monotonic()
        if asks_first:
            self._request()

    @property
    def since_failure(self) -> float | None:
        return None if self._history.last_failure is None else time.monotonic() - self._history.last_failure

    def wait(self, deadline: float, judge: Callable[[Object], Verdict]) -> Object:
        progress = Progress(self._report)

        def pending() -> list[bool]:
            if self._is_ready(judge):
                return []
            progress.show(self._briefly, at_once=self._is_healing)
            return [True]

        if wait_until_none(pending, deadline - time.monotonic()):
            raise ClusterError(f"{self._ref} is not ready in time: {self._why()}\n{WAIT_LONGER}")
        return self._live

    def _request(self) -> None:
        self._requested = time.monotonic()
        self.requests.add(request(self._cluster, self._ref))

    def _is_ready(self, judge: Callable[[Object], Verdict]) -> bool:
        if not (live := self._cluster.get(self._ref)):
            raise ClusterError(f"{self._ref} does not exist. Run `pulumi up --refresh` to make it again.")
        self._live = live
        self.requests.update(filter(None, [annotations(live).get(REQUEST)]))
        verdict, now = judge(live), time.monotonic()
        self._history = self._history.after(verdict, now)
        failing = self._history.seconds_failing
        patience = self._patience.seconds(self._history.outlook, live)
        left, self._is_healing = patience - failing, patience > CONFIRM_SECONDS
        if verdict.state is State.FAILED or left < 0:
            raise ClusterError(f"{self._ref} failed. {self._why()}\n{RUN_AGAIN}")
        # Ever more rarely, since hosts lock out those who keep failing, but once more just before the time is up.
        pause = min(failing / 4, left, _LONGEST_PAUSE_SECONDS)
        if verdict.ask_again_after is not None and now - self._requested > max(verdict.ask_again_after, pause):
            self._request()
        return verdict.state is State.READY

    def _why(self) -> str:
        if cause := self._history.cause:
            chain = self._chain(briefly=False)
            return told(self._cluster, self._live, cause, self._sync) + (f"\nThe wait was for {chain}" if chain else "")
        handler = "the operator" if self._ref.kind == "FluxInstance" else "its controller"
        return f"{handler} has not handled it. Is it running?"

    def _briefly(self) -> str:
        if chain := self._chain(briefly=not self._is_healing):
            return chain
        if (cause := self._history.cause) and self._is_healing:
            return f"{self._ref}: {told(self._cluster, self._live, cause, self._sync)}"
        return f"{self._ref}: {cause.reason if cause else 'it has not answered'}"

    def _chain(self, *, briefly: bool) -> str | None:
        """None if it waits for no other object."""
        if self._ref.kind != "Kustomization":
            return None
        tree = read_tree(self._cluster, [self._ref], {self._ref: self._live})
        return Teller(self._cluster, tree).chain(self._ref, briefly=briefly)
