"""A Kustomization and its source are two objects. When both change, Flux may build the new one with the old other."""

from collections.abc import Collection, Iterator

from flux_components.forecast.inputs import fingerprint
from flux_components.forecast.reconciling import Build
from flux_components.forecast.walk import Walk
from flux_components.forecast.world import World
from flux_components.model.objects import KUSTOMIZE_API, Object, Ref, source_of


def builds_in_between(walk: Walk, paused: Collection[Ref]) -> Iterator[Build]:
    after, before = walk.world, World(walk.world.live)
    # Pulumi applies a sync's variables before its source.
    with_variables = World(
        after.live, {ref: item for ref, item in after.given.items() if item and not ref.is_flux_kind}
    )
    for ref, old in after.live.kustomizations.items():
        new, was = after.get(ref), walk.running_on(ref)
        if ref in paused or not was or (new and ref not in walk.builds):
            continue
        now = fingerprint(after, new) if new else None
        if new and now and (now.settings, now.switches, source_of(new)) == (was.settings, was.switches, source_of(old)):
            continue
        parents = [one for one in map(after.get, walk.ancestors(ref)) if one and one["kind"] == "Kustomization"]
        # Flux holds a Kustomization back until one that it depends on has applied the same revision.
        is_held = any(source_of(one) == source_of(old) and Ref.of(one) in dependencies_of(old) for one in parents[:1])
        if fingerprint(after, old).source != was.source and not is_held:
            yield walk.reconciler.build(with_variables, old, after)
        is_declared_by_it = new and ref not in after.given and any(source_of(one) == source_of(new) for one in parents)
        if new and now and fingerprint(before, new).source != now.source and not is_declared_by_it:
            yield walk.reconciler.build(after, new, before, as_stored=True)


def dependencies_of(kustomization: Object) -> list[Ref]:
    namespace = kustomization["metadata"]["namespace"]
    named = kustomization["spec"].get("dependsOn") or ()
    return [Ref(KUSTOMIZE_API, "Kustomization", one.get("namespace") or namespace, one["name"]) for one in named]
