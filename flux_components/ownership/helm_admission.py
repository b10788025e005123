"""May a FluxHelmRelease go on? The claim has admitted its objects; these rules are about the release behind them."""

from collections.abc import Collection
from dataclasses import dataclass

from flux_components.errors import OwnershipError
from flux_components.model.marks import Owner
from flux_components.model.objects import Object, Ref, latest_snapshot
from flux_components.ownership.helm_history import Revision, Target


@dataclass(frozen=True, kw_only=True)
class Newcomer:
    """A HelmRelease that is about to run a release which it has not run so far."""

    ref: Ref
    target: Target
    owner: Owner
    adopt: bool
    is_in_state: bool
    """Whether an earlier `up` of this stack has had the HelmRelease."""
    follows_prerequisite: bool
    """Whether a HelmPrerequisite of this program stands for the release, and so hands it over."""


def refuse_takeover(new: Newcomer, present: Collection[Revision], rivals: Collection[Ref]) -> None:
    """`present` has the latest revision from each namespace that holds a history of the release."""
    for rival in rivals:
        raise OwnershipError(
            f"release_name: {rival} already runs the {new.target}, and two would fight over it.\n"
            "Choose another release_name. Or take that HelmRelease over, with its namespace, adopt=True and "
            f'object_name="{rival.name}". If it is this component under an old name, give it that alias.'
        )
    for revision in present:
        if (storage := revision.ref.namespace) != new.target.storage_namespace:
            raise OwnershipError(
                f'storage_namespace: the {new.target} has its history in "{storage}", and a second one would share its '
                f'objects.\nPass storage_namespace="{storage}" and adopt=True, or choose another release_name.'
            )
        if revision.namespace != new.target.namespace:
            raise OwnershipError(
                f'target_namespace: the history in "{storage}" is that of a release in "{revision.namespace}".\n'
                "Pass that namespace and adopt=True, or choose another release_name."
            )
        is_ours = new.owner.may_resume(revision.marked) or (new.is_in_state and revision.deliverer == new.ref)
        # A prerequisite refuses a release that is not its own, unless Flux has had that.
        is_handed_over = new.follows_prerequisite and not revision.deliverer
        if not (is_ours or is_handed_over or new.adopt):
            raise OwnershipError(
                f"release_name: the {new.target} already exists, with the chart {revision.chart} {revision.version}, "
                "and this component did not install it.\nChoose another release_name to leave it as it is, or pass "
                "adopt=True to have Flux upgrade it in place, with this program's values alone."
            )


def uninstalling_edit(live: Object, target: Target, chart: str | None) -> str | None:
    """Why Flux would uninstall what the live HelmRelease has released. `chart` is None if that keeps its name."""
    if not (current := Target.released_by(live)):
        return None
    fields = {"release_name": "name", "target_namespace": "namespace", "storage_namespace": "storage_namespace"}
    kept = {
        name: getattr(current, field) for name, field in fields.items() if vars(current)[field] != vars(target)[field]
    }
    if kept:
        return f"To keep it, pass {', '.join(f'{name}={value!r}' for name, value in kept.items())}".replace("'", '"')
    if chart not in (None, released := latest_snapshot(live)["chartName"]):
        return f'To keep it, use a chart whose name is "{released}"'
    return None


def refusal_to_uninstall(live: Object, way_on: str) -> OwnershipError:
    return OwnershipError(
        f"allow_prune: after this change Flux would uninstall the {Target.released_by(live)}, with its workloads and "
        f"volumes, and install it anew. Nothing was changed.\n{way_on}. To let it go, pass allow_prune=True."
    )
