"""Builds the user's kustomization files around Flux's own objects, without its keys."""

from collections.abc import Mapping, Sequence

from flux_components.bootstrap.overlay import Build, BuildError
from flux_components.clients.kube.cluster import Cluster
from flux_components.clients.kubernetes_plugin import KubernetesPlugin, KustomizeError, PluginError
from flux_components.errors import OptionError
from flux_components.forecast.build import age, limits
from flux_components.forecast.build.decryption import decrypt_files, stand_in
from flux_components.forecast.build.identity import checked_ref
from flux_components.forecast.build.layout import TOP, lay_out
from flux_components.forecast.build.substitution import Substitution
from flux_components.forecast.build.tree import Tree
from flux_components.forecast.inputs import variables_of
from flux_components.forecast.live import Live
from flux_components.forecast.outcomes import Built, FluxFailsError, NotForeseenError
from flux_components.forecast.world import World
from flux_components.model.objects import Object, Ref
from flux_components.render.fields import with_whole_numbers


def kustomize(files: Mapping[str, bytes], spec: Object) -> Build:
    """Remote bases are fetched, as Flux does: this is the folder that the user has given us to apply."""
    plugin = KubernetesPlugin(
        seconds=limits.SECONDS_LIMIT, memory_limit=limits.MEMORY_LIMIT, output_limit=limits.SIZE_LIMIT, may_fetch=True
    )

    def objects(filler: str) -> list[Object]:
        contents = dict(files) | {path: stand_in(files[path], how, filler) for path, how in encrypted.items()}
        copies = {name: contents[path] for name, path in layout.origins.items() if name not in layout.written}
        return [*map(with_whole_numbers, plugin.kustomize(layout.written | copies, TOP))]

    try:
        with limits.timed():
            layout = lay_out(Tree(files), spec, keeps_addresses=True)
            encrypted = decrypt_files(layout.decryptable, files, age.identities_in({})).unknown
        items = objects("unknown")
        others = objects("encrypted") if encrypted else items
        return Build(
            {checked_ref(item): item for item in items},
            {checked_ref(item) for item, other in zip(items, others, strict=True) if item != other or "sops" in item},
        )
    except KustomizeError as error:
        raise BuildError(layout.in_own_names(error.complaint.partition('": ')[2]), fails_in_flux=True) from None
    except (NotForeseenError, PluginError) as error:
        raise BuildError(str(error), fails_in_flux=isinstance(error, FluxFailsError)) from None
    finally:
        plugin.stop()


def substitute(cluster: Cluster, objects: Sequence[Object]) -> tuple[list[Object], bool]:
    """With the variables of the root, which comes last. Also says whether one is secret."""
    root = objects[-1]
    is_forced = (root["spec"].get("postBuild") or {}).get("substituteStrategy") == "Always"
    try:
        held = {Ref.of(item): item for item in objects if item["kind"] in ("ConfigMap", "Secret")}
        given = {ref: item for ref, item in held.items() if not cluster.get(ref, metadata_only=True)}
        world = World(Live(cluster, root["metadata"]["namespace"]), {**given, Ref.of(root): root})
        values = variables_of(world, root).values
        substitution = Substitution(values, is_forced=is_forced, is_strict=False)
        with limits.timed():
            filled = [substitution.apply(Built(item)).item for item in objects]
    except NotForeseenError as error:
        raise OptionError("variables", f"Flux cannot be started as Git holds it: {error}.") from None
    return filled, any(one.is_secret for one in values.values())
