"""What adopting does to an old install, and how the preview says so."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from flux_components.adoption import field_changes, old_install
from flux_components.adoption.helm_records import Record, Release, releases_of
from flux_components.adoption.old_install import OldInstall
from flux_components.model.adoption import AdoptChecks, AdoptionWork, immutable_field
from flux_components.model.marks import LEFT_OVER, with_implied_marks
from flux_components.model.objects import Object, Ref, annotations, listing, namespace_ref
from flux_components.model.operator_handover import is_set_from_git
from flux_components.model.secrecy import Secrecy

_MOST_LINES = 60


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    old: OldInstall
    """Its contested objects are those that are not ours. All but the CRDs are whole."""
    helm: Mapping[Release, Sequence[Record]] = field(default_factory=dict)
    secrecy: Secrecy = field(default_factory=Secrecy)


@dataclass(frozen=True)
class Plan:
    work: AdoptionWork
    report: str


def plan_adoption(checks: AdoptChecks, snapshot: Snapshot) -> Plan | None:
    """None if there is nothing to adopt. Raises OwnershipError for what cannot be adopted in place."""
    old, scope = snapshot.old, checks.scope
    given = zip(checks.manifests, checks.are_secret, strict=True)
    known = [(json.loads(text), is_secret) for text, is_secret in given if isinstance(text, str)]
    ours = {Ref.of(item): item for item, _ in known}
    old_install.refuse_replacement(old, {ref: immutable_field(item) for ref, item in ours.items()})
    leftovers = _leftovers(checks, old)
    if not old.contested and not leftovers:
        return None
    releases = releases_of(old.contested.values())
    # Flux would not survive the loss of what it borrows either.
    taken = {*checks.objects, *leftovers, namespace_ref(checks.namespace), *checks.borrowed}
    work = AdoptionWork(
        owner=scope.name,
        claim_id=scope.claim_id,
        has_root=scope.root is not None,
        adopted=_sorted(old.contested),
        leftovers=_sorted(leftovers),
        releases=tuple((release.namespace, release.name) for release in releases),
        taken_from_helm=_sorted(taken) if releases else (),
    )
    pairs = {ref: (live, ours[ref]) for ref, live in old.contested.items() if ref in ours}
    if scope.managed_by_git:
        pairs = {ref: pair for ref, pair in pairs.items() if not is_set_from_git(pair[0])}
    secret = {Ref.of(item) for item, is_secret in known if is_secret}
    secret |= {ref for ref, (live, _) in pairs.items() if snapshot.secrecy.may_hold_secret(live)}
    return Plan(work, "\n".join(_report(work, field_changes.describe(pairs, secret), snapshot.helm)))


def _leftovers(checks: AdoptChecks, old: OldInstall) -> dict[Ref, Object]:
    if old_install.are_an_install(old.contested):
        return old_install.leftovers(old, checks.objects)
    # Those of an earlier adoption, which a destroy that retained the controllers has left.
    marked = {
        ref: with_implied_marks(item, None) for ref, item in old.labelled.items() if LEFT_OVER in annotations(item)
    }
    return {
        ref: item
        for ref, item in marked.items()
        if ref not in checks.objects and checks.scope.may_resume(item) and not checks.scope.owns(item)
    }


def _report(work: AdoptionWork, changes: list[str], helm: Mapping[Release, Sequence[Record]]) -> Iterator[str]:
    if work.adopted:
        yield f"To adopt, in place and not created anew:\n{_by_kind(work.adopted)}"
    if changes:
        yield f"Settings that this program lacks or changes:\n{listing(changes, _MOST_LINES)}"
    if work.leftovers:
        yield "The old install also has these. They stay as they are, and destroy removes them with Flux:"
        yield _by_kind(work.leftovers)
    for release in (Release(*names) for names in work.releases):
        if not (records := helm.get(release)):
            yield f"The Helm release {release} has no record here. If it has one elsewhere, do not uninstall it."
        elif rest := records[-1].objects_but(work.taken_from_helm):
            yield f"Flux leaves the Helm release {release}. Uninstalling that then deletes only:\n{_by_kind(rest)}"
            if hooks := records[-1].delete_hooks:
                yield f"It also runs these hooks, which may remove Flux, unless you pass --no-hooks: {', '.join(hooks)}"
        else:
            yield f"Flux leaves the Helm release {release}. Uninstalling that then deletes nothing."


def _sorted(refs: Collection[Ref]) -> tuple[Ref, ...]:
    return tuple(sorted(refs, key=str))


def _by_kind(refs: Collection[Ref]) -> str:
    names: dict[str, list[str]] = {}
    for ref in _sorted(refs):
        names.setdefault(ref.kind, []).append(ref.name)
    return listing([f"{kind} {', '.join(each)}" for kind, each in names.items()], _MOST_LINES)
