"""Makes the steps that wait for syncs, and tells every wait what the program has asked for."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import pulumi

from flux_components import pulumi_internals
from flux_components.components.children.children import Children
from flux_components.components.children.parent import After
from flux_components.model.choices import Choices, choices_of
from flux_components.model.objects import SOURCE_API, Ref
from flux_components.options.inputs import lift
from flux_components.options.parts import Part
from flux_components.program import Program
from flux_components.render.release import Manifest
from flux_components.render.sync import SyncObjects
from flux_components.steps.ready import SyncReady

R = TypeVar("R", bound=pulumi.Resource)


def make_sync_ready(
    children: Children,
    prefix: str,
    objects: SyncObjects,
    root: SyncObjects,
    after: Sequence[pulumi.Resource],
    after_names: Sequence[str] = (),
    *,
    git_decides: bool = False,
    **fields: Any,
) -> SyncReady | None:
    """`root` is the sync whose variables this one shares, or the sync itself.

    With `git_decides`, whichever ref and release are in effect will do.
    """
    parent = children.parent
    if not parent.lifecycle.wait_for_ready or objects.is_held:
        return None
    shared = [objects.shared] if objects.shared and objects.shared is not root else []
    secrets = [secret for one in (objects, root, *shared) for secret in one.secrets.values()]
    source = (objects.shared or objects).source
    digest = children.digest([source, objects.kustomization, objects.config_map, root.config_map, *secrets])
    # A root applies the controllers too, and may bring another release.
    controllers = children.contents.of_part(Part.CONTROLLERS) if objects is root else []
    applied = [source, objects.kustomization, *(item for item in controllers if item["kind"] == "Deployment")]

    def make(earlier: After) -> SyncReady:
        return children.step(
            SyncReady,
            f"{prefix}ready",
            earlier,
            source=_stored_source(children, objects.kustomization),
            borrows_source=not source or None,
            kustomization=children.stored(objects.kustomization),
            digest=pulumi.Output.secret(digest) if secrets else digest,
            asked=None if git_decides else asked_for(children, applied),
            timeout=parent.timeout,
            **fields,
        )

    return Program.current().memory(WaitingSyncs).in_turn(make, after, after_names, parent.timeout)


def asked_for(children: Children, manifests: Iterable[Manifest]) -> pulumi.Output[dict[str, Choices]]:
    """Has a step make sure that these objects' refs and releases are the ones in effect."""
    return children.all_as_applied(
        filter(None, manifests), lambda known: {Ref.of(item).stored: choices_of(item) for item in known}
    )


def _stored_source(children: Children, kustomization: Manifest) -> Any:
    named = kustomization["spec"]["sourceRef"]
    parts = [named["kind"], named.get("namespace", kustomization["metadata"]["namespace"]), named["name"]]
    return lift(lambda *known: Ref(SOURCE_API, *known).stored, *children.placeholders.fill(parts))


class WaitingSyncs:
    """Keeps syncs that wait from holding every one of the engine's places, and so stalling what they wait for."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(max(1, (pulumi_internals.engine_parallelism() or sys.maxsize) // 2))
        self._applied: dict[str, list[pulumi.Resource]] = defaultdict(list)

    def note(self, name: str, applied: pulumi.Resource) -> None:
        """`applied` is registered once the sync of that name is done."""
        self._applied[name].append(applied)

    def in_turn(
        self, make: Callable[[After], R], after: Sequence[pulumi.Resource], names: Sequence[str], seconds: float
    ) -> R:
        """Make a step that waits. `names` are the Kustomizations that Flux applies before its sync."""
        if pulumi.runtime.is_dry_run():
            return make(after)

        async def turn() -> pulumi.Resource:
            await asyncio.gather(*(resource.urn.future() for resource in after))
            earlier = [asyncio.ensure_future(one.urn.future()) for name in names for one in self._applied[name]]
            if earlier:
                # Bounded, since syncs can wait for each other.
                await asyncio.wait(earlier, timeout=seconds)
            await self._turns.acquire()
            asyncio.ensure_future(step.urn.future()).add_done_callback(end_turn)
            return after[0]

        def end_turn(registration: asyncio.Future[str | None]) -> None:
            self._turns.release()
            # The step reports its own failure.
            _ = registration.cancelled() or registration.exception()

        step = make([pulumi.Output.from_input(turn()), *after])
        return step
