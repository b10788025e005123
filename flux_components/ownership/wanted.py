"""What a component wants, worked out from its request and its last record, with no cluster."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.errors import OwnershipError
from flux_components.model.claim import ClaimRecord, ClaimRequest, Need, Scope
from flux_components.model.digests import json_digest
from flux_components.model.marks import Owner
from flux_components.model.objects import Ref, namespace_ref
from flux_components.model.stored import Unknown, is_known


@dataclass(frozen=True, kw_only=True)
class Wanted:
    request: ClaimRequest
    last: ClaimRecord | None
    """None unless the last `up` was in this same cluster."""
    owner: Owner
    namespace: str
    """A placeholder while the name is not known."""
    object_name: str | None
    objects: Mapping[Ref, str]
    """With their parts, and the namespace first."""
    root: Ref | None
    pruning: tuple[Ref, ...]
    volumes: Mapping[Ref, Any]
    immutable: Mapping[Ref, Any]

    @property
    def is_namespace_known(self) -> bool:
        return self.namespace != self.request.checks.namespace_placeholder

    @property
    def earlier(self) -> dict[Ref, str]:
        """All that the component has ever had in this cluster."""
        return {**self.last.former_objects, **self.last.objects} if self.last else {}

    @property
    def dropped(self) -> dict[Ref, str]:
        return {ref: part for ref, part in self.earlier.items() if ref not in self.objects}

    @property
    def borrowed(self) -> dict[Ref, str]:
        """While the name of an `Existing` object is not known, it may be any of the last ones."""
        needs = {need: self.ref_of(need) for need in self.request.checks.needs}
        known = {ref: "resource" if need.is_resource else "name" for need, ref in needs.items() if ref}
        return {**self.last.borrowed, **known} if self.last and None in needs.values() else known

    def ref_of(self, need: Need) -> Ref | None:
        """None while its name is not known."""
        if need.kind == "Namespace":
            return namespace_ref(self.namespace)
        return None if isinstance(need.name, Unknown) else Ref("v1", need.kind, self.namespace, need.name)

    def changed_volumes(self) -> dict[Ref, Any]:
        """Only a change in the program is checked, since a patch in Git or an autoscaler may have had its say."""
        recorded = (self.last and self.last.volumes) or {}
        return {ref: spec for ref, spec in self.volumes.items() if digest_of(spec) not in (None, recorded.get(ref))}


def wanted_by(request: ClaimRequest, last: ClaimRecord | None, fresh_id: str) -> Wanted:
    """Raises OwnershipError for a name that Kubernetes cannot change."""
    checks, namespace, object_name = request.checks, request.namespace, request.object_name
    if last:
        if not isinstance(namespace, Unknown) and namespace != last.namespace:
            raise _refusal_to_move(last, namespace)
        if last.object_name and checks.name_is_chosen and object_name != last.object_name:
            raise OwnershipError(
                f'object_name: the objects are called "{last.object_name}", and Kubernetes cannot rename them.\n'
                + _way_to_rename(last)
            )
        namespace, object_name = last.namespace, last.object_name or object_name
    place = checks.namespace_placeholder if isinstance(namespace, Unknown) else namespace

    def named(ref: Ref) -> Ref:
        placed = ref.stored.replace(checks.namespace_placeholder, place)
        return Ref.parse(placed.replace(checks.name_placeholder, object_name or ""))

    former_names = {*(last.scope.owners if last else ()), *checks.aliases} - {request.owner}
    objects = {named(ref): part for ref, part in request.objects.items()}
    return Wanted(
        request=request,
        last=last,
        owner=Owner(
            owners=(request.owner, *sorted(former_names)),
            claim_id=(last and last.scope.claim_id) or fresh_id,
            owns_by_name=last is not None and last.scope.owns_by_name,
        ),
        namespace=place,
        object_name=object_name,
        objects=dict(sorted(objects.items(), key=lambda pair: (pair[0].kind != "Namespace", str(pair[0])))),
        root=request.root and named(request.root),
        pruning=tuple(map(named, request.pruning)),
        volumes={named(ref): spec for ref, spec in checks.volumes.items()},
        immutable={named(ref): value for ref, value in checks.immutable.items() if is_known(value)},
    )


def new_id(request: ClaimRequest, random: bytes) -> str:
    """A sync or an instance takes its installer's, which the same state holds.

    Pulumi drops a sync from the state when a protected installer stops a destroy, and it must then resume its objects.
    """
    installers = request.installer_scope.claim_id if isinstance(request.installer_scope, Scope) else None
    return installers or id_from(random)


def id_from(random: bytes) -> str:
    return hashlib.sha256(random).hexdigest()[:20]


def digest_of(value: object) -> str | None:
    """None while it is not known."""
    return json_digest(value) if is_known(value) else None


def _way_to_rename(last: ClaimRecord) -> str:
    if any(ref.kind == "HelmRelease" for ref in last.objects):
        return (
            "Keep that. Or run `pulumi up` without prune_on_destroy, take the component out and run it again, and then "
            "put it back with the release's present release_name and target_namespace, and with adopt=True."
        )
    return "Keep that, or rename the component too, with no alias. The workloads then pass to the new sync."


def _refusal_to_move(last: ClaimRecord, namespace: str) -> OwnershipError:
    old = last.namespace
    cause = f'namespace: changing it from "{old}" to "{namespace}" would delete what is in the first.\n'
    if last.object_name:
        return OwnershipError(cause + _way_to_rename(last))
    if last.scope.is_operator or last.scope.instance:
        return OwnershipError(
            f'{cause}Keep that. Or pass retain=["crds"] to the instance and retain=["namespace"] to the operator, run '
            "`pulumi up`, take both out and run it again, and then put them back with the new namespace."
        )
    options = 'retain=["crds"]'
    in_git = f'have each sourceRef that names a source of this program name it in "{namespace}"'
    if last.scope.root:
        in_git = f'have each sourceRef that names the root\'s source say name and namespace "{namespace}"'
        if last.published_files or f"GitRepository {old}/{old}" in map(str, last.objects):
            options += " and delete_files=True"
            in_git = f'move any files of your own from the folder "{old}" to "{namespace}", and {in_git}'
    return OwnershipError(
        f"{cause}To move Flux while the workloads and their Flux objects stay:\n"
        f'  1. Put "{old}" back, pass {options}, take every prune_on_destroy out, and run `pulumi up`.\n'
        "  2. Take this component and its syncs out of the program, and run `pulumi up`.\n"
        f"  3. In the manifests that Flux applies, {in_git}.\n"
        f'  4. Put the components back under the same names, with the namespace "{namespace}", and run `pulumi up`.'
    )
