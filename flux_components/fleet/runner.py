"""Runs one operation on the chosen clusters, some at a time."""

import functools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Protocol, TypeVar

from flux_components.clients.background import in_background
from flux_components.errors import FluxError
from flux_components.fleet import changes, live, shared_roots, soak
from flux_components.fleet.confirmation import Confirmation
from flux_components.fleet.file import Member
from flux_components.fleet.interruption import StoppedError
from flux_components.fleet.project import Project
from flux_components.fleet.results import Result, State
from flux_components.fleet.stacks import ClusterStack, Record
from flux_components.forecast.layout import HEADING
from flux_components.model.objects import listing
from flux_components.options.scalars import is_exact_version
from flux_components.run.run import FORGET_VARIABLE, Run

T = TypeVar("T")
Task = Callable[[Member, ClusterStack, Result], None]


class Progress(Protocol):
    def started(self, cluster: str) -> None: ...

    def finished(self, result: Result, output: str) -> None: ...

    def note(self, text: str) -> None: ...


@dataclass(frozen=True)
class Runner:
    """With `refresh`, a cluster is run even though its stack is up to date."""

    project: Project
    chosen: Sequence[Member]
    parallel: int
    progress: Progress
    refresh: bool = False
    _to_watch: dict[str, soak.Watched] = field(default_factory=dict)

    def up(self) -> list[Result]:
        results: list[Result] = []
        for _, group in groupby(self.chosen, lambda member: member.wave):
            wave = list(group)
            if failed := next((result for result in results if result.state in (State.FAILED, State.HELD)), None):
                held = dict.fromkeys((member.name for member in wave), f"Wave {failed.wave} did not succeed.")
            else:
                held = self._prepare_shared_roots(wave, migrate=True)
            results += self._soaked(self._each(wave, self._up, held))
        return results

    def preview(self) -> list[Result]:
        return self._each(self.chosen, self._preview, self._prepare_shared_roots(self.chosen, migrate=False))

    def status(self) -> list[Result]:
        results = self._each(self.chosen, self._status)
        fleet = self.project.fleet
        if len(self.chosen) == len(fleet.members):
            message = "It has a stack, and is not in the file. To remove Flux from it, list it again and destroy it."
            for name in sorted({*self.project.clusters_with_stacks()} - {member.name for member in fleet.members}):
                results.append(Result(name, fleet.stack_name(name), None, State.UNLISTED, message=message))
        return results

    def destroy(self) -> list[Result]:
        return self._each(self.chosen, self._destroy)

    def _up(self, member: Member, stack: ClusterStack, result: Result) -> None:
        record = self._inspect(member, stack, result)
        cluster = live.reach(member)
        confirmation = Confirmation(cluster, member, lambda line: self.progress.note(f"{member.name}: {line}"))
        outputs, is_run, is_owed = record.outputs, result.state is State.PENDING, confirmation.is_owed()
        soaked, to_soak = soak.soaked_for(cluster), self.project.fleet.soak_seconds(member.wave)
        if is_run:
            confirmation.note_what_is_ready()
            # Before the run, so that one which is killed leaves no soak to be taken for its own.
            if soaked:
                soak.note_soaked(cluster, 0)
            outputs = stack.up(record, refresh=self.refresh)
            if soaked := 0 if stack.log.changes else soaked:
                soak.note_soaked(cluster, soaked)
        if is_run or is_owed or soaked < to_soak or member.wave != self.chosen[-1].wave:
            syncs, anew = live.own_syncs(member, outputs), is_owed or bool(stack.log.changes and record.last)
            self.project.interruption.unless_asked(1, lambda: confirmation.confirm(syncs, anew=anew))
            if soaked < to_soak:
                confirmation.note_what_is_ready()
            else:
                confirmation.forget()
            self._note_health(live.health(cluster, member, outputs), member, result, is_applied=True)
        if to_soak:
            self._to_watch[member.name] = soak.Watched(cluster, member, outputs, is_due=soaked < to_soak)
        result.state, result.message = State.UPDATED if stack.log.changes else State.CURRENT, None

    def _soaked(self, results: list[Result]) -> list[Result]:
        """The results of one wave, once it has soaked. All of it is watched, if any of it is due."""
        wave, fleet = results[0].wave, self.project.fleet
        watched = {one.cluster: self._to_watch.pop(one.cluster) for one in results if one.cluster in self._to_watch}
        if len(watched) < len(results) or not any(one.is_due for one in watched.values()):
            return results
        seconds, duration = fleet.soak_seconds(wave), fleet.soak[str(wave)]
        self.progress.note(f"Wave {wave} soaks for {duration}.")

        def troubles_with(work: Callable[[soak.Watched], None]) -> dict[str, str]:
            def trouble(member: Member) -> BaseException | None:
                outcome = in_background(lambda: work(watched[member.name]))
                return self.project.interruption.unless_asked(1, outcome.exception)

            found = self._side_by_side(trouble, [one.member for one in watched.values()])
            self.project.interruption.stop_if_asked()
            return {name: str(error) for name, error in zip(watched, found, strict=True) if error}

        try:
            troubles = soak.watch(seconds, lambda: troubles_with(soak.Watched.look), self.project.interruption)
            troubles = troubles or troubles_with(lambda one: one.passed(seconds))
        except StoppedError:
            message = f"Its soak of {duration} was stopped. A rerun starts it anew."
            return [replace(result, state=State.INTERRUPTED, message=message) for result in results]
        for result in (result for result in results if result.cluster in troubles):
            result.state = State.FAILED
            result.message = f"While it soaked: {troubles[result.cluster]}\nCorrect that. A rerun soaks it anew."
        return results

    def _preview(self, member: Member, stack: ClusterStack, result: Result) -> None:
        record = self._inspect(member, stack, result)
        if result.state is State.PENDING:
            forecasts = stack.preview(record, refresh=self.refresh)
            foreseen = [change for forecast in forecasts for change in changes.of_forecast(forecast)]
            result.plan = sorted({*stack.log.plan, *foreseen})
            built = (one for forecast in forecasts for one in forecast["kustomizations"] if one["revision"])
            result.revisions = {f"{one['namespace']}/{one['name']}": one["revision"] for one in built}
            # The plan has the forecast, and whole.
            result.notes = [text for text in stack.log.notes if not text.startswith(HEADING)]
            stack.log.warnings = [text for text in stack.log.warnings if not text.startswith(HEADING)]
            result.state, result.message = State.PENDING if stack.log.changes else State.CURRENT, None

    def _status(self, member: Member, stack: ClusterStack, result: Result) -> None:
        record = self._inspect(member, stack, result)
        if record.last and not record.last.endswith("succeeded"):
            result.state, result.message = State.FAILED, f"The last run did not succeed ({record.last}). Run it again."
        elif result.state is State.PENDING and not record.last:
            result.state = State.ABSENT
        elif result.state is State.CURRENT and self._is_only_unsoaked(member):
            result.state, result.message = State.PENDING, "It has yet to soak. Run `up`."
        elif result.state is State.CURRENT and Confirmation(live.reach(member), member).is_owed():
            result.state = State.FAILED
            result.message = "The last run has not seen all that was ready before it ready again. Run it again."
        elif result.state is State.CURRENT and "broken" in result.tree:
            result.state = State.DEGRADED

    def _is_only_unsoaked(self, member: Member) -> bool:
        if not (seconds := self.project.fleet.soak_seconds(member.wave)):
            return False
        cluster = live.reach(member)
        return soak.soaked_for(cluster) < seconds and not Confirmation(cluster, member).regressions()

    def _destroy(self, _member: Member, stack: ClusterStack, result: Result) -> None:
        result.state = State.ABSENT
        if stack.record().exists:
            stack.destroy()
            result.state = State.DESTROYED

    def _inspect(self, member: Member, stack: ClusterStack, result: Result) -> Record:
        """Leaves the result pending if Pulumi has to run. A stack's word is not enough to let the next wave go."""
        cluster = live.reach(member)
        uid, record = cluster.uid(), stack.record()
        if (recorded := record.outputs.get("cluster")) != uid:
            if recorded and not Run().is_forgotten(recorded):
                raise FluxError(
                    f"Its kubeconfig now leads to another cluster, at {cluster.server}, and `up` would remove Flux "
                    "from the first.\nCorrect the kubeconfig or the context, or destroy this stack with the old one "
                    f"first. If that cluster is gone or is to be left as it is, set {FORGET_VARIABLE}={recorded}"
                )
            return record
        health = live.health(cluster, member, record.outputs)
        # A run that was killed leaves the record of the one before it.
        is_chosen = is_exact_version(member.config.version) and not live.is_managed_by_git(member)
        runs_another = is_chosen and health.version not in (None, member.config.version)
        is_applied = not self.refresh and not runs_another and stack.is_applied(record)
        self._note_health(health, member, result, is_applied=is_applied)
        if is_applied:
            result.state = State.CURRENT
        return record

    def _note_health(self, health: live.Health, member: Member, result: Result, *, is_applied: bool) -> None:
        result.version, result.revision = health.version, health.revision
        result.tree, result.warnings, result.message = health.tree, list(health.notes), health.trouble
        if is_applied and health.trouble and member.config.lifecycle.wait_for_ready:
            raise FluxError(f"{health.trouble} Correct that, or repair drift with `up --refresh`.")

    def _prepare_shared_roots(self, members: Sequence[Member], *, migrate: bool) -> dict[str, str]:
        """Every cluster of a root that is about to change is migrated first. Returns why clusters must wait."""
        names = {member.name for member in members}
        held: dict[str, str] = {}
        for root in shared_roots.shared_roots(self.project.fleet):
            if names.isdisjoint(member.name for member in root):
                continue
            look = functools.partial(shared_roots.progress_of, self.project)
            # One cluster that has the commit is enough, and usually the first has it.
            found = self._side_by_side(look, root[:1])
            if found and not found[0].has_applied:
                found += self._side_by_side(look, root[1:])
            if any(one.has_applied for one in found):
                continue
            obstacles = shared_roots.obstacles(found, self.chosen)
            if migrate and not obstacles:
                behind = [one.member for one in found if one.must_migrate]
                troubles = zip(behind, self._side_by_side(self._migrate, behind), strict=False)
                obstacles = {member.name: trouble for member, trouble in troubles if trouble}
            if obstacles:
                reasons = listing([f"{name}: {reason}" for name, reason in obstacles.items()], most=5)
                message = f"One commit changes every cluster of its root, and these are not ready for it:\n{reasons}"
                held |= dict.fromkeys((member.name for member in root), message)
        return held

    def _migrate(self, member: Member) -> str | None:
        def report(line: str) -> None:
            self.progress.note(f"{member.name}: {line}")

        try:
            return self.project.interruption.unless_asked(
                2, lambda: shared_roots.migrate(self.project.fleet, member, report)
            )
        except StoppedError as error:
            return str(error)

    def _each(self, members: Sequence[Member], task: Task, held: dict[str, str] | None = None) -> list[Result]:
        def run(member: Member) -> Result:
            started, stack = time.monotonic(), ClusterStack(self.project, member)
            result = Result(member.name, self.project.fleet.stack_name(member.name), member.wave, State.PENDING)
            try:
                if self.project.interruption.count:
                    raise StoppedError("It was not started.")
                if held and member.name in held:
                    result.state, result.message = State.HELD, held[member.name]
                else:
                    self.progress.started(member.name)
                    task(member, stack, result)
            except StoppedError as error:
                result.state, result.message = State.INTERRUPTED, str(error)
            except FluxError as error:
                result.state, result.message = State.FAILED, str(error)
            except Exception as error:
                # One cluster's surprise must not cost the report on all the others.
                result.state, result.message = State.FAILED, f"{type(error).__name__}: {error}"
            seconds = round(time.monotonic() - started, 1)
            warnings = [*stack.log.warnings, *result.warnings]
            result = replace(result, changes=stack.log.changes, warnings=warnings, seconds=seconds)
            self.progress.finished(result, stack.output)
            return result

        with ThreadPoolExecutor(self.parallel) as threads:
            return list(threads.map(run, members))

    def _side_by_side(self, function: Callable[[Member], T], members: Sequence[Member]) -> list[T]:
        """After an interruption the list is incomplete, and nothing will be started."""
        with ThreadPoolExecutor(self.parallel) as threads:
            found = threads.map(lambda member: [] if self.project.interruption.count else [function(member)], members)
            return [value for values in found for value in values]
