"""Asks each context, and writes the fleet file."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from flux_components.clients.background import in_background
from flux_components.clients.kube import kubeconfig
from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import FluxError, OptionError
from flux_components.fleet.init.clusters import read_flux
from flux_components.fleet.init.controllers import common
from flux_components.fleet.init.reading import Options, Reading, given
from flux_components.forecast.layout import printable
from flux_components.render.text import to_yaml

_LONGEST_NAME = 50
HELD = "Adopting would drop or change what is listed here. Carry over what you need, and then add `adopt: true`:"


@dataclass
class Context:
    """With a `failure` it is left out of the file, as is one that leads to the same cluster as `twin_of`."""

    name: str
    uid: str | None = None
    reading: Reading | None = None
    failure: str | None = None
    twin_of: str | None = None

    @property
    def is_listed(self) -> bool:
        return not self.failure and not self.twin_of

    @property
    def remarks(self) -> list[str]:
        if not self.is_listed:
            return [f"Left out: {self.failure or f'it leads to the same cluster as {self.twin_of}.'}"]
        found = self.reading or Reading()
        return [*[HELD] * bool(found.missing), *(f"- {line}" for line in found.missing), *found.notes]


def ask(
    names: Sequence[str],
    files: str,
    version: str | None,
    *,
    seconds: float,
    parallel: int,
    report: Callable[[str], None],
) -> list[Context]:
    def read(name: str) -> Context:
        cluster = Cluster(kubeconfig.select({"context": name}, files))
        return Context(name, cluster.uid(), read_flux(cluster, version))

    def bounded(name: str) -> Context:
        report(name)
        outcome = in_background(lambda: read(name))
        if outcome not in wait([outcome, stopped], seconds, FIRST_COMPLETED).done:
            return Context(name, failure=f"it was not read within {seconds:g} s. Check it, or raise --timeout.")
        if error := outcome.exception():
            # Another error's own words may quote what it stumbled on.
            said = error if isinstance(error, FluxError) else f"its Flux has an unknown shape ({type(error).__name__})."
            return Context(name, failure=str(said))
        return outcome.result()

    stopped: Future[Context] = Future()
    with ThreadPoolExecutor(parallel) as threads:
        try:
            contexts = list(threads.map(bounded, names))
        finally:
            # Ctrl-C need not wait for a cluster that does not answer.
            stopped.set_result(Context(""))
    first: dict[str | None, str] = {}
    for context in (context for context in contexts if not context.failure):
        context.twin_of = None if first.setdefault(context.uid, context.name) == context.name else first[context.uid]
    hold_shared_roots([context for context in contexts if context.is_listed])
    return contexts


def fleet_text(name: str, contexts: Sequence[Context], version: str | None, defaults: Options) -> str:
    """`version` is for the clusters that have no Flux. A cluster that would lose a setting gets no `adopt`."""
    own: dict[str, Options] = {}
    for context in (context for context in contexts if context.is_listed):
        if found := context.reading:
            own[context.name] = found.flux | ({} if found.missing else {"adopt": True})
        elif version:
            own[context.name] = {"mode": "install", "version": version}
        else:
            raise OptionError("--version", f'"{context.name}" has no Flux yet. Name a release for it, such as 2.9.4.')
    shared = common([*own.values()])
    # A cluster that is added later must not inherit the right to take over.
    shared = {key: value for key, value in shared.items() if key != "adopt" and "mode" in shared}
    lines = [to_yaml([{"name": name}]), to_yaml([given(defaults=defaults | given(flux=shared))]), "clusters:\n"]
    for context, cluster in zip(contexts, _cluster_names(contexts), strict=True):
        remarks = context.remarks if context.is_listed else [f"{context.name}: {context.remarks[0]}"]
        lines += [f"  # {line}\n" for line in printable("\n".join(remarks)).splitlines()]
        if context.is_listed:
            settings = given(
                context=None if cluster == context.name else context.name,
                secrets=context.reading and context.reading.secrets,
                flux={key: value for key, value in own[context.name].items() if key not in shared},
            )
            lines.append(re.sub(r"(?m)^(?=.)", "  ", to_yaml([{cluster: settings}])))
    return "".join(line for line in lines if line != "{}\n")


def _cluster_names(contexts: Sequence[Context]) -> Iterator[str]:
    taken: set[str] = set()
    for context in contexts:
        # The context of a cloud's cluster may be a long path that ends in its name.
        base = (
            re.sub(r"[^a-z0-9]+", "-", context.name.rpartition("/")[2].lower())[-_LONGEST_NAME:].strip("-") or "cluster"
        )
        name = next(one for one in (base, *(f"{base}-{n + 2}" for n in range(len(taken)))) if one not in taken)
        taken.add(name)
        yield name


def hold_shared_roots(contexts: Sequence[Context]) -> None:
    roots: dict[str, list[tuple[str, Reading]]] = {}
    for context in contexts:
        if (found := context.reading) and found.flux["mode"] in ("git", "oci"):
            (source,) = found.flux["source"].values()
            place = (
                source["url"].removesuffix(".git"),
                source.get("branch"),
                source.get("tag"),
                found.flux.get("path"),
            )
            roots.setdefault(repr(place), []).append((context.name, found))
    for sharing in (sharing for sharing in roots.values() if len(sharing) > 1):
        for _, found in sharing:
            found.flux["shared_generation"] = 1
            found.missing.append(
                f"One commit changes {', '.join(name for name, _ in sharing)}, which share a root. "
                "First `flux suspend` the root of each but one"
            )
