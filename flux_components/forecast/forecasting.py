"""The way in: decides whether a run calls for a forecast, makes it, and stops the run if it must."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import OptionError, OwnershipError
from flux_components.forecast.inputs import fingerprint
from flux_components.forecast.live import Live
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.publications import Publication, publication_for
from flux_components.forecast.world import World, is_ignored
from flux_components.model.forecast import EVERYTHING, FORECAST_VARIABLE, ForecastText
from flux_components.model.objects import Object, Ref, inventory_of, source_of
from flux_components.run.run import Run

if TYPE_CHECKING:
    from flux_components.forecast.report import KustomizationReport


@dataclass(frozen=True, kw_only=True, repr=False)
class Request:
    owner: str
    main: Ref
    """The component's root, or its only Kustomization."""
    given: Mapping[Ref, Object | None]
    """None for what leaves the program."""
    allow_prune: Mapping[Ref, Collection[str]]
    ours: Collection[Ref]
    publications: Sequence[Publication] = ()
    is_taking_over: bool = False
    """Whether the run changes more than the objects show: it adopts a sync, or publishes a root in another place."""
    is_root: bool = False
    """A bootstrap pauses its root while it changes."""
    spared: Collection[Ref] = ()
    """What the run takes off the inventory of `main`."""
    sought: Mapping[Ref, Callable[[Object], None]] = field(default_factory=dict)
    """Each is called with that object, if Flux is going to apply it in this cluster."""
    since: float | None = None
    """A source may be taken as another forecast has fetched it after this time."""


def forecast(run: Run, cluster: Cluster, request: Request) -> ForecastText | None:
    """None if the run changes nothing that decides what Flux builds. Raises OwnershipError."""
    world = World(Live(cluster, request.main.namespace), request.given)
    try:
        if not _is_called_for(world, request):
            _write(run, request.owner, None)
            return None
        report, refusal = _foresee(run, world, request)
    except NotForeseenError as error:
        from flux_components.forecast.report import not_foreseen

        has_applied = inventory_of(cluster.get(request.main) or {})
        report, refusal = [not_foreseen(request.main, str(error))], None
        if has_applied and EVERYTHING not in request.allow_prune[request.main]:
            refusal = f"What Flux would delete cannot be told: {error}. Grant that, or pass allow_prune=True."
    return _tell(run, request.owner, report, refusal)


def without_cluster(run: Run, owner: str, main: Ref, reason: str) -> ForecastText:
    from flux_components.forecast.report import not_foreseen

    return _tell(run, owner, [not_foreseen(main, reason)], None)


def _is_called_for(world: World, request: Request) -> bool:
    live = world.live
    live.read_ahead(ref for ref in request.given if ref.is_flux_kind)
    for ref in (ref for ref in request.given if ref.kind == "Kustomization"):
        wanted, running = world.get(ref), live.get(ref)
        if not wanted or not running:
            if wanted or running:
                return True
            continue
        source = world.get(source_of(wanted))
        publication = source and publication_for(source, request.publications)
        if (publication and publication.has_changes) or fingerprint(world, wanted) != fingerprint(World(live), running):
            return True
    return request.is_taking_over


def _foresee(run: Run, world: World, request: Request) -> tuple[list["KustomizationReport"], str | None]:
    # Only here, so that a run with nothing to foresee does not pay for loading them.
    from flux_components.forecast import guard
    from flux_components.forecast.foresight import foresee
    from flux_components.forecast.reconciling import Reconciler
    from flux_components.forecast.report import report_of
    from flux_components.forecast.sharing import Sharing

    sources = {ref: item for ref, item in request.given.items() if item and ref.is_flux_kind}
    with run.memory(Sharing).tools(request.since) as (fetcher, builder):
        foresight = foresee(
            world,
            Reconciler(fetcher, builder, sources, request.publications),
            ours=request.ours,
            forced=[request.main] * request.is_taking_over,
            spared={request.main: request.spared},
            paused=[request.main] * request.is_root,
        )
    for build in (one.build for one in foresight.outlooks if not one.build.is_remote and not one.build.is_suspended):
        for ref in request.sought.keys() & build.objects.keys():
            if not is_ignored(item := build.objects[ref].item):
                request.sought[ref](item)
    report = report_of(foresight)
    root = next((one.build for one in foresight.outlooks if one.build.ref == request.main), None)
    is_committing = any(one.has_changes and not one.is_push for one in request.publications)
    refusal = guard.refusal(foresight, request.allow_prune, request.main)
    if is_committing and root and isinstance(root.problem, FluxFailsError) and root.revision and not refusal:
        refusal = "Flux could not build the root with this commit, so nothing was changed. Correct the cause below."
    return report, refusal


def _tell(run: Run, owner: str, report: list["KustomizationReport"], refusal: str | None) -> ForecastText:
    from flux_components.forecast import layout

    data = {"component": owner, "refusal": refusal, "kustomizations": [*map(dataclasses.asdict, report)]}
    markdown = layout.as_markdown(_title(owner), report, refusal)
    _write(run, owner, {".json": json.dumps(data, indent=2) + "\n", ".md": markdown})
    text = layout.on_screen(report, FORECAST_VARIABLE)
    if refusal:
        raise OwnershipError(f"{layout.printable(refusal)}\n\n{text}")
    return ForecastText(text=text, has_blind_spots=any(one.state in ("fails", "not foreseen") for one in report))


def _write(run: Run, owner: str, files: Mapping[str, str] | None) -> None:
    """With no files, it removes those of an earlier run, which CI would post again."""
    if not (folder := run.variable(FORECAST_VARIABLE)):
        return
    name = f"{re.sub(r'[^-A-Za-z0-9_.]+', '-', _title(owner))[:100]}-{hashlib.sha256(owner.encode()).hexdigest()[:8]}"
    try:
        for suffix in (".json", ".md"):
            file = Path(folder).expanduser() / f"{name}{suffix}"
            if files:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(files[suffix], encoding="utf-8", errors="replace")
            else:
                file.unlink(missing_ok=True)
    except OSError as error:
        raise OptionError(
            FORECAST_VARIABLE, f"{folder} cannot be written to ({error.strerror}). Name a folder."
        ) from None


def _title(owner: str) -> str:
    """The stack, and the component's name."""
    stack, _, _, name = owner.partition("urn:pulumi:")[2].split("::", 3)
    return f"{stack} {name}"
