"""Which children Pulumi must let go, and not delete, when Git comes to manage a bootstrap's Flux."""

from collections.abc import Mapping

from flux_components.adoption.field_managers import has_transforms_additions
from flux_components.errors import OwnershipError
from flux_components.model.marks import is_managed_by_git
from flux_components.model.objects import NEEDED_TO_SYNC, Object, Ref
from flux_components.ownership.wanted import Wanted


def children_to_let_go(wanted: Wanted, live: Mapping[Ref, Object] | None) -> frozenset[Ref]:
    """`live` is None in a preview with no cluster. The first mark is set only once all have been let go."""
    if not (wanted.request.managed_by_git and wanted.root and wanted.last):
        return frozenset()
    is_switching = not wanted.last.scope.managed_by_git
    if live is None:
        return frozenset(wanted.last.objects if is_switching else ())
    if not is_switching:
        # One that has left the program may still bear the mark of an earlier handover.
        is_done = any(is_managed_by_git(item) for ref, item in live.items() if ref in wanted.objects)
        return frozenset(() if is_done else live)
    for ref, item in live.items():
        if ref in wanted.objects and ref.kind not in ("Secret", "ConfigMap") and has_transforms_additions(item):
            raise OwnershipError(
                f"managed_by: a Pulumi transform has added to {ref}, and Flux would remove that.\n"
                'Make the change with Controllers(...) instead, and run `pulumi up` with managed_by="pulumi" first.'
            )
    for ref in wanted.last.objects.keys() & wanted.objects.keys() - live.keys():
        # It would be made anew, and then deleted as a child that has left the program.
        if ref.kind != "Secret" and ref.name in (wanted.namespace, *NEEDED_TO_SYNC):
            raise OwnershipError(
                f"managed_by: {ref} is missing, and only a whole Flux can be handed over.\n"
                'Run `pulumi up --refresh` with managed_by="pulumi" first, and with the version that Git holds.'
            )
    return frozenset(live)
