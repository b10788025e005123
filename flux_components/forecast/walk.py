"""Follows a run's effects through the tree of Kustomizations, until no build's inputs change any more."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from flux_components.clients.kube.cluster import side_by_side
from flux_components.forecast import pruning, remaking
from flux_components.forecast.inputs import Fingerprint, fingerprint, sources_of
from flux_components.forecast.outcomes import NotForeseenError
from flux_components.forecast.publications import Publication, publication_for
from flux_components.forecast.reconciling import Build, Reconciler
from flux_components.forecast.world import Delivery, World, is_read_by_flux
from flux_components.model.objects import KUSTOMIZE_API, Object, Ref, deliverer_of, is_terminating, source_of

DEPTH_LIMIT = 30
BUILD_LIMIT = 2000
SECONDS_LIMIT = 600
_KUSTOMIZE_GROUP = KUSTOMIZE_API.partition("/")[0]


@dataclass
class Walk:
    """`world` ends up as the cluster will be."""

    world: World
    reconciler: Reconciler
    forced: Collection[Ref] = ()
    """Built although their inputs stay as they are."""
    spared: Mapping[Ref, Collection[Ref]] = field(default_factory=dict)
    """What the run takes off each inventory."""
    builds: dict[Ref, Build] = field(default_factory=dict)
    _built_from: dict[Ref, Fingerprint] = field(default_factory=dict)
    _running_on: dict[Ref, Fingerprint] = field(default_factory=dict)

    def run(self) -> "Walk":
        deadline, count = time.monotonic() + SECONDS_LIMIT, 0
        self.world.live.read_ahead(map(source_of, self.world.live.kustomizations.values()))
        for _ in range(DEPTH_LIMIT):
            ready = self._without_children(due := self._due())
            count += len(ready)
            if not ready or count > BUILD_LIMIT or time.monotonic() > deadline:
                break
            for build in side_by_side(lambda ref: self.reconciler.build(self.world, due[ref][0]), ready):
                self.builds[build.ref], self._built_from[build.ref] = build, due[build.ref][1]
            self._deliver()
        limits = f"{DEPTH_LIMIT} rounds, {BUILD_LIMIT:,} builds or {SECONDS_LIMIT // 60} minutes"
        for ref, (kustomization, _) in self._due().items():
            self.builds[ref] = Build(kustomization, problem=NotForeseenError(f"the tree takes more than {limits}"))
        return self

    def running_on(self, ref: Ref) -> Fingerprint | None:
        """The inputs that it has now. None for a new one."""
        if ref not in self._running_on and (running := self.world.live.kustomizations.get(ref)):
            self._running_on[ref] = fingerprint(World(self.world.live), running)
        return self._running_on.get(ref)

    def changes_build(self, build: Build) -> bool:
        """By more than a commit of our own files. A push replaces all that a tag holds."""
        was, now = self.running_on(build.ref), fingerprint(self.world, build.kustomization)
        is_replaced = any(one.is_push for one in self._pending_for(build.kustomization))
        is_resumed = was is not None and "suspend" in was.switches - now.switches
        return is_replaced or is_resumed or not was or (was.settings, was.source) != (now.settings, now.source)

    def ancestors(self, ref: Ref) -> list[Ref]:
        """The nearest first."""
        line = [ref]
        while (parent := self._parent(line[-1])) and parent not in line:
            line.append(parent)
        return line[1:]

    def stale(self, build: Build) -> list[Ref]:
        return pruning.stale(self.world.live, build, self.spared.get(build.ref, ()))

    @cached_property
    def releases_left_as_they_are(self) -> dict[Ref, list[Object]]:
        """Once it has run: the HelmReleases that nothing applies or prunes, by the sources of their charts."""
        world, found = self.world, dict[Ref, list[Object]]()
        for release in world.live.helm_releases:
            if not any(Ref.of(release) in changed for changed in (world.delivered, world.given, world.pruned)):
                for source in remaking.chart_sources(release, world.live.get):
                    found.setdefault(source, []).append(release)
        return found

    def _due(self) -> dict[Ref, tuple[Object, Fingerprint]]:
        world, due = self.world, {}
        for ref in sorted({*world.live.kustomizations, *world.given, *world.delivered}, key=str):
            if not _is_kustomization(ref) or not (item := world.get(ref)) or is_terminating(item):
                continue
            inputs = fingerprint(world, item)
            if ref in self._built_from:
                is_due = inputs != self._built_from[ref]
            else:
                is_due = inputs != self.running_on(ref) or ref in self.forced or bool(self._pending_for(item))
            if is_due:
                due[ref] = item, inputs
        return due

    def _pending_for(self, kustomization: Object) -> list[Publication]:
        pending = [one for one in self.reconciler.publications if one.has_changes and self.reconciler.has_published]
        sources = filter(None, map(self.world.get, sources_of(self.world, kustomization))) if pending else ()
        return [*filter(None, (publication_for(source, pending) for source in sources))]

    def _without_children(self, due: Collection[Ref]) -> list[Ref]:
        """A parent may change or prune them. In a cycle, all go at once."""
        return [ref for ref in due if not any(one in due for one in self.ancestors(ref))] or [*due]

    def _parent(self, ref: Ref) -> Ref | None:
        if delivery := self.world.delivered.get(ref):
            return delivery.by
        running = self.world.live.kustomizations.get(ref)
        return deliverer_of(running) if running else None

    def _deliver(self) -> None:
        """A Kustomization that is pruned, or no longer declared, delivers nothing, and so on downwards."""
        world = self.world
        while True:
            running = [build for build in self.builds.values() if not build.is_suspended and not build.is_remote]
            world.delivered = {
                ref: Delivery(build.ref, built)
                for build in running
                for ref, built in build.objects.items()
                if is_read_by_flux(ref)
            }
            world.pruned = self._with_inventories([ref for build in running for ref in self.stale(build)])
            if not (gone := [ref for ref in self.builds if not world.get(ref)]):
                return
            for ref in gone:
                del self.builds[ref], self._built_from[ref]

    def _with_inventories(self, refs: list[Ref]) -> set[Ref]:
        live, found = self.world.live, set(refs)
        for ref in refs:
            if running := live.kustomizations.get(ref):
                more = [] if running["spec"].get("kubeConfig") else pruning.taken_along(live, running)
            else:
                more = [one for one in live.kustomizations if ref.kind == "Namespace" and one.namespace == ref.name]
            refs += [one for one in more if one not in found]
            found.update(more)
        return found


def _is_kustomization(ref: Ref) -> bool:
    return (ref.group, ref.kind) == (_KUSTOMIZE_GROUP, "Kustomization")
