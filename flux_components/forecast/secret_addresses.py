"""Whether a secret has gone into a Git source's URL. Git hands that to its helpers as an argument, for all to read."""

from collections.abc import Callable, Mapping

from flux_components.forecast.comparison import overlap
from flux_components.forecast.inputs import builds_with_secrets, sources_of
from flux_components.forecast.live import Live
from flux_components.forecast.outcomes import Built, NotForeseenError
from flux_components.forecast.world import World
from flux_components.model.objects import Object, Ref, annotations, deliverer_of
from flux_components.model.secrecy import SECRET_FIELDS, Secrecy, applier_of


class SecretAddressError(NotForeseenError):
    def __init__(self) -> None:
        super().__init__("its source's URL may hold a secret, which Git would show in the list of processes")


def has_secret_url(
    world: World, source: Object, in_program: Object | None, applied_by: Callable[[Live, Object], Mapping[Ref, Built]]
) -> bool:
    """`applied_by` builds a running Kustomization as it is now."""
    ref, url, running = Ref.of(source), source["spec"].get("url"), World(world.live)
    if in_program and in_program["spec"].get("url") == url:
        return Secrecy().holds_secret(in_program, "url")
    if (delivery := world.delivered.get(ref)) and delivery.built.item["spec"].get("url") == url:
        return _is_fed(delivery.built)
    source = world.live.get(ref) or source
    if SECRET_FIELDS in annotations(source) or not (named := applier_of(source)):
        return Secrecy().holds_secret(source, "url")
    if not (applier := world.live.get(named)):
        return True
    if named.kind != "Kustomization":
        return SECRET_FIELDS in annotations(applier)
    if not builds_with_secrets(running, applier) or _declares_itself(running, ref):
        return False
    # Comparing with the secrets' text would miss one that has changed since.
    built = applied_by(world.live, applier).get(ref)
    return not built or built.item["spec"].get("url") != url or _is_fed(built)


def _is_fed(built: Built) -> bool:
    return any(overlap(("spec", "url"), field) for field in built.secret_fields)


def _declares_itself(running: World, source: Ref) -> bool:
    """As a root does, whose URL was given before any variable could be filled in."""
    above: list[Ref] = []
    waiting = [source]
    for ref in waiting:
        item = running.live.get(ref)
        if applier := item and running.live.kustomizations.get(deliverer_of(item) or ref):
            found = [one for one in sources_of(running, applier) if one not in above]
            above += found
            waiting += found
    return source in above
