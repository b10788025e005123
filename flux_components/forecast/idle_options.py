"""The patches and images that a run gives a sync, and that find nothing in its build.

Kustomize is silent about them. So the sync is built once more, with each leaving a mark on what it finds.
"""

import json
from collections.abc import Collection, Iterator

from flux_components.forecast.reconciling import Build
from flux_components.forecast.walk import Walk
from flux_components.model.objects import Object

# A patch with no target fails the build if it finds nothing.
_FINDS_BY = {"patches": "target", "images": "name"}


def idle_options(walk: Walk, build: Build) -> Iterator[str]:
    """Only new ones, so that a commit which removes a patch's object stops no later run."""
    given = walk.world.given.get(build.ref)
    if not given or build.problem or build.failure_of_source:
        return
    spec, running = build.kustomization["spec"], walk.world.live.kustomizations.get(build.ref, {}).get("spec", {})

    def unmarked(field: str, entries: list[Object], chosen: Collection[int]) -> list[int]:
        marking = spec | {field: [*_marking(field, entries, chosen)]}
        marked = walk.reconciler.build(walk.world, build.kustomization | {"spec": marking})
        text = json.dumps([one.item for one in marked.objects.values()], default=str)
        return [] if marked.problem else [index for index in chosen if _mark(index) not in text]

    for field, key in _FINDS_BY.items():
        entries = spec.get(field) or []
        ours, old = ([one.get(key) for one in where.get(field) or ()] for where in (given["spec"], running))
        new = [index for index, one in enumerate(entries) if one.get(key) in ours and one.get(key) not in (None, *old)]
        for index in unmarked(field, entries, new) if new else ():
            # What comes after the mark may have removed it, or its object.
            if unmarked(field, [*entries[:index], {key: entries[index][key]}], [index]):
                yield f"{field}[{index}]"


def _marking(field: str, entries: list[Object], chosen: Collection[int]) -> Iterator[Object]:
    for index, entry in enumerate(entries):
        if index not in chosen:
            yield entry
        elif field == "images":
            yield entry | {"newTag": _mark(index), "digest": None}
        else:
            metadata = {"name": "any", "annotations": {_mark(index): "true"}}
            yield entry | {"patch": json.dumps({"apiVersion": "v1", "kind": "Any", "metadata": metadata})}
            yield from [entry] * ("patch" in entry)


def _mark(index: int) -> str:
    return f"flux-components-found-{index}x"
