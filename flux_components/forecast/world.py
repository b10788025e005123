"""The cluster as it will be: what Flux delivers, over what the program gives, over what is there."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from flux_components.bootstrap.pause_rules import Suspended, suspension_of
from flux_components.forecast.comparison import overlap
from flux_components.forecast.live import Live
from flux_components.forecast.outcomes import Built, FieldPath, NotForeseenError
from flux_components.model.marks import FIELD_MANAGER, is_managed_by_git, owner_of
from flux_components.model.objects import VERSION_LABEL, Object, Ref, annotations, inventory_of, labels_of
from flux_components.model.secrecy import Secrecy, applier_of, variable_secrets
from flux_components.model.stored import is_known

_MARKS = "kustomize.toolkit.fluxcd.io"
_FIRST_STRICT_RELEASE = (2, 9)
_APPLIERS = ("kustomize-controller", "flux-operator", FIELD_MANAGER)
# Flux takes these managers' fields over.
_KUBECTL = ("kubectl", "before-first-apply")


class UnknownInputError(NotForeseenError):
    def __init__(self, ref: Ref) -> None:
        super().__init__(f"{ref} has a value that is known only during `up`")


@dataclass(frozen=True)
class Delivery:
    by: Ref
    built: Built


@dataclass
class World:
    live: Live
    given: Mapping[Ref, Object | None] = field(default_factory=dict)
    """None for what leaves the program."""
    delivered: dict[Ref, Delivery] = field(default_factory=dict)
    """Only the kinds that Flux reads."""
    pruned: set[Ref] = field(default_factory=set)
    reencrypted: set[Ref] = field(default_factory=set)
    """What is delivered encrypted, and not as it would be without this run. For the rest, the live object stands in."""

    def get(self, ref: Ref) -> Object | None:
        if ref not in self.delivered and ref not in self.given:
            return None if ref in self.pruned else self.live.get(ref)
        delivery = self.delivered.get(ref)
        if not (wanted := delivery.built.item if delivery else self.given[ref]):
            return None
        try:
            live = self.live.get(ref) if delivery or ref.kind != "Secret" else None
        except NotForeseenError:
            live = None
        if not live:
            return wanted
        if delivery and (is_left_alone(wanted, live) or self._is_as_it_was(ref)):
            return live
        # An adoption takes every field from the tool that had set it.
        giving_way = (*_APPLIERS, *_KUBECTL) if delivery else _APPLIERS if owner_of(live) else ("",)
        result = _over(live, wanted, giving_way)
        is_held = ref in self.given and ref.is_flux_kind and _is_suspended_by_hand(live)
        return result | {"spec": result["spec"] | {"suspend": True}} if is_held else result

    def _is_as_it_was(self, ref: Ref) -> bool:
        return bool(self.delivered[ref].built.unknown_fields) and ref not in self.reencrypted

    def data(self, ref: Ref, reader: Ref) -> dict[str, bytes] | None:
        """Of a Secret or ConfigMap that a source or Kustomization names."""
        if ref.kind == "Secret" and ref not in self.delivered and not self._is_vouched_for(reader):
            raise NotForeseenError(f"{reader} is declared with too few rights to be trusted with {ref}")
        if not (item := self.get(ref)):
            return None
        if not is_known(item):
            raise UnknownInputError(ref)
        if ref in self.delivered and self.delivered[ref].built.unknown_fields and item is not self.live.get(ref):
            raise NotForeseenError(f"{ref} is encrypted with a key that is not at hand")
        decode = base64.b64decode if ref.kind == "Secret" else str.encode
        try:
            stored = {key: decode(text) for key, text in (item.get("data") or {}).items() if text is not None}
            return stored | {key: text.encode() for key, text in (item.get("stringData") or {}).items()}
        except (AttributeError, TypeError, ValueError):
            raise NotForeseenError(f"{ref} holds a value that Kubernetes will not accept") from None

    def holds_secrets(self, ref: Ref, *spec_fields: str, seen: tuple[Ref, ...] = ()) -> bool:
        """Whether a secret may have fed the object, or else one of these fields of its spec."""
        if ref.kind == "Secret":
            return True
        paths: list[FieldPath] = [("spec", name) for name in spec_fields] or [()]
        if delivery := self.delivered.get(ref):
            return any(overlap(path, fed) for path in paths for fed in delivery.built.secret_fields)
        if not (item := self.given[ref] if ref in self.given else self.live.get(ref)):
            return False
        applier = self.live.kustomizations.get(applier_of(item) or ref) if applier_of(item) else None
        related = {one: self.live.get(one) for one in (Ref.of(applier), *variable_secrets(applier))} if applier else {}
        given: Sequence[str | None] = (
            [name for name in spec_fields if item.get("spec", {}).get(name)] if spec_fields else [None]
        )
        if any(Secrecy(related).holds_secret(item, name) for name in given):
            return True
        # A Kustomization can pass a secret on in its own spec.
        is_filled_in = given and applier and ref not in seen and (not owner_of(item) or is_managed_by_git(item))
        return bool(is_filled_in and applier and self.holds_secrets(Ref.of(applier), "postBuild", seen=(*seen, ref)))

    @property
    def is_strict(self) -> bool:
        """Whether an unset variable is known to fail a build, which then prunes nothing."""
        if gate := self._flag("feature-gates=", "StrictPostBuildSubstitutions="):
            return gate.lower() == "true"
        release = labels_of(self._controller).get(VERSION_LABEL, "").removeprefix("v").split(".")[:2]
        return all(map(str.isdigit, release)) and tuple(map(int, release)) >= _FIRST_STRICT_RELEASE

    @property
    def _controller(self) -> Object:
        running = self.live.controller
        refs = [Ref.of(running)] if running else filter(is_kustomize_controller, self.delivered)
        return next(
            (self.delivered[ref].built.item for ref in refs if ref in self.delivered), running or {"metadata": {}}
        )

    def _flag(self, name: str, key: str = "") -> str | None:
        pod = self._controller.get("spec", {}).get("template", {}).get("spec", {})
        arguments = [str(argument) for one in pod.get("containers") or () for argument in one.get("args") or ()]
        values = [one.removeprefix(f"--{name}") for one in arguments if one.startswith(f"--{name}")]
        return next((one.removeprefix(key) for one in ",".join(values).split(",")[::-1] if one.startswith(key)), None)

    def _is_vouched_for(self, ref: Ref, seen: tuple[Ref, ...] = ()) -> bool:
        """Whether Flux could apply it. A tenant's repository could otherwise send any Secret to an address of its own.

        A Kustomization with a service account has shown that only where it has applied such objects before.
        """
        if ref in seen or not (delivery := self.delivered.get(ref)):
            return True
        parent = self.get(delivery.by) or {"spec": {}}
        if parent["spec"].get("serviceAccountName") or self._flag("default-service-account="):
            applied = inventory_of(self.live.kustomizations.get(delivery.by, {}))
            is_programs = delivery.by in self.given and not self._is_tenants(delivery.by)
            if not is_programs and not any(one.is_flux_kind and one.namespace == ref.namespace for one in applied):
                return False
        return "kubeConfig" not in parent["spec"] and self._is_vouched_for(delivery.by, (*seen, ref))

    def _is_tenants(self, ref: Ref) -> bool:
        return (self.given[ref] or {}).get("spec", {}).get("serviceAccountName") not in (None, "kustomize-controller")


def is_read_by_flux(ref: Ref) -> bool:
    return (
        ref.is_flux_kind or (ref.group, ref.kind) in (("", "Secret"), ("", "ConfigMap")) or is_kustomize_controller(ref)
    )


def is_kustomize_controller(ref: Ref) -> bool:
    return (ref.kind, ref.name) == ("Deployment", "kustomize-controller")


def mark_of(item: Object, name: str) -> str:
    """Flux reads its marks from labels and annotations alike."""
    return str((labels_of(item) | annotations(item)).get(f"{_MARKS}/{name}", "")).lower()


def is_ignored(item: Object) -> bool:
    return mark_of(item, "reconcile") == "disabled" or mark_of(item, "ssa") == "ignore"


def is_left_alone(wanted: Object, live: Object) -> bool:
    return is_ignored(wanted) or is_ignored(live) or mark_of(wanted, "ssa") == "ifnotpresent"


def _is_suspended_by_hand(live: Object) -> bool:
    """An apply lifts only a suspension that an earlier one has made."""
    entries = live["metadata"].get("managedFields") or ()
    managers = {one.get("manager") for one in entries if "f:suspend" in one.get("fieldsV1", {}).get("f:spec", {})}
    return suspension_of(live) is Suspended.BY_SOMEONE_ELSE and not (managers and managers.issubset(_APPLIERS))


def _over(live: Object, wanted: Object, giving_way: tuple[str, ...]) -> Object:
    """An apply leaves the fields that others have set, such as `suspend`, or a key in a ConfigMap."""
    result = wanted | {"status": live.get("status", {})}
    for entry in live["metadata"].get("managedFields") or ():
        is_bootstraps = (entry.get("manager"), entry.get("operation")) == ("flux", "Apply")
        if is_bootstraps or entry.get("manager", "").startswith(giving_way):
            continue
        for section in ("spec", "data"):
            owned = entry.get("fieldsV1", {}).get(f"f:{section}", {})
            kept = {key: value for key, value in (live.get(section) or {}).items() if f"f:{key}" in owned}
            if kept and isinstance(own := result.get(section) or {}, dict):
                result[section] = kept | own
    return result
