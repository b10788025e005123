"""Refuses to take over objects, or a Flux, that a component did not make."""

from collections.abc import Iterable, Mapping

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import OwnershipError
from flux_components.model.marks import Owner, is_released, is_retained, owner_of, stack_of
from flux_components.model.objects import CRD, Object, Ref, listing

_TAKE_OVER = "or adopt=True to own it and delete it on destroy."


def refuse_takeover(live: Mapping[Ref, Object], owner: Owner, *, adopt: bool) -> None:
    """Stop if an object that we would create is there and not ours."""
    foreign = {ref: item for ref, item in live.items() if not owner.may_resume(item)}
    namesakes = [ref for ref, item in foreign.items() if owner_of(item) in owner.owners]
    for ref, item in foreign.items():
        other, is_given_up = owner_of(item), is_retained(item) or is_released(item)
        if other and stack_of(other) == stack_of(owner.name) and ref not in namesakes and not is_given_up:
            urn = other.partition("/")[2]
            raise OwnershipError(
                f"{ref} belongs to another component of this stack, {urn}.\n"
                f'If this is the same one, renamed or moved, add opts=pulumi.ResourceOptions(aliases=["{urn}"]).\n'
                "Otherwise use it as Existing(...), or run `pulumi up` with retain=True on the other component, "
                "remove that, and pass adopt=True here."
            )
    if namesakes and not adopt:
        raise OwnershipError(
            f"These objects carry this component's name, but this stack's state did not make them:\n"
            f"{listing([*map(str, namesakes)], most=8)}\n"
            "A stack of the same name made them, perhaps on another backend, or this one did before its state was "
            "lost.\nIf another stack still manages them, leave them to it. Otherwise pass adopt=True once, to own "
            "them and delete them on destroy.\nA claim that is being replaced has lost its proof too: leave it out of "
            "--replace, or run `pulumi state untaint`."
        )
    if foreign and not adopt:
        raise OwnershipError(_takeover_message(foreign))


def _takeover_message(foreign: Mapping[Ref, Object]) -> str:
    lines = [f"{ref} (of {owner})" if (owner := owner_of(item)) else str(ref) for ref, item in foreign.items()]
    first, kinds = next(iter(foreign)), {ref.kind for ref in foreign}
    if kinds == {"Namespace"}:
        return (
            f'namespace: "{first.name}" already exists and this component did not create it.\n'
            f'Pass namespace=Existing("{first.name}") to use it as it is, {_TAKE_OVER}'
        )
    if "FluxInstance" in kinds:
        way_on = "To use its Flux as it is, drop this instance and pass namespace=Existing(...) to FluxSync. Or pass"
    elif kinds & {CRD, "Deployment"}:
        way_on = "To use that Flux as it is, drop the installer and pass namespace=Existing(...) to FluxSync. Or pass"
    elif kinds <= {"Namespace", "Secret"}:
        way_on = f'Pass Existing("{first.name}") in its place to use it as it is, or'
    elif any(ref.is_flux_kind or ref.kind == "ConfigMap" for ref in foreign):
        way_on = "Give this component another object_name, pass a Secret as Existing(...), or pass"
    else:
        way_on = "Only a namespace or Secret can be Existing(...). Remove these, use another namespace, or pass"
    return (
        f"These objects already exist and this component did not create them:\n{listing(lines, most=8)}\n"
        f"{way_on} adopt=True to own them and delete them on destroy."
    )


def running_controllers(cluster: Cluster) -> list[Ref]:
    labels = "app.kubernetes.io/part-of=flux,app.kubernetes.io/component in (source-controller,kustomize-controller)"
    return [*map(Ref.of, cluster.find("apps/v1", "Deployment", labels=labels, metadata_only=True))]


def refuse_second_flux(controllers: Iterable[Ref], namespace: str) -> None:
    """CRDs that are resumed or adopted may still serve controllers elsewhere, which ours would fight."""
    for ref in controllers:
        if (other := ref.namespace) != namespace:
            raise OwnershipError(
                f'namespace: Flux already runs in "{other}", and a second one in "{namespace}" would fight it.\n'
                f'Pass namespace="{other}" or Existing("{other}"), or remove that Flux first.'
            )
