"""Whether a secret has gone into an object, so that what Flux or Kubernetes says about it may quote that secret.

A message cannot be cleaned: by the time that a value is quoted it may have been parsed, escaped, cut or reordered.
"""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from flux_components.model.chart_templates import templated_source
from flux_components.model.marks import is_managed_by_git, owner_of
from flux_components.model.objects import (
    OPERATOR_API,
    OPERATOR_GROUP,
    Object,
    Ref,
    annotations,
    deliverer_of,
    labels_of,
)

SECRET_FIELDS = "flux-components/secret-fields"
"""On our Deployments and Flux objects: the fields of `spec` that hold a secret Output, with commas between them."""
NO_VALUES = "{}\n"
"""What the Secret of a release's values holds when none of its Outputs is secret."""


@dataclass(frozen=True)
class Secrecy:
    """`related` has the objects that the answers depend on, and None for one that does not exist.

    One that it lacks counts as secret.
    """

    related: Mapping[Ref, Object | None] = field(default_factory=dict)

    def holds_secret(self, item: Object, spec_field: str | None = None) -> bool:
        """Whether the object itself may hold one, or that field of its spec."""
        if marked := annotations(item).get(SECRET_FIELDS):
            return spec_field is None or spec_field in marked.split(",")
        # The marks on what we apply ourselves tell all, even if our root applies it too.
        is_ours = owner_of(item) and applier_of(item) == deliverer_of(item) and not is_managed_by_git(item)
        return not is_ours and self._may_have_been_filled(item)

    def may_hold_secret(self, item: Object) -> bool:
        """Likewise, for an object that this run has not applied. An older release of ours may have marked it."""
        return self.holds_secret(item) or self._may_have_been_filled(item)

    def _may_have_been_filled(self, item: Object) -> bool:
        """Whether what applies the object has secrets to put in it."""
        if not (ref := applier_of(item)):
            return False
        if (applier := self.related.get(ref)) and templated_source(applier) == Ref.of(item):
            return self.holds_secret(applier, "chart")
        if not applier or ref.kind not in ("Kustomization", "FluxInstance"):
            return True
        if ref.kind == "FluxInstance" and is_managed_by_git(applier):
            return self.holds_secret(applier)
        return SECRET_FIELDS in annotations(applier) or self.builds_with_secrets(applier)

    def builds_with_secrets(self, kustomization: Object) -> bool:
        secrets = variable_secrets(kustomization)
        return bool(kustomization.get("spec", {}).get("decryption")) or any(
            ref not in self.related or (self.related[ref] or {}).get("data") for ref in secrets
        )

    def releases_with_secrets(self, helm_release: Object) -> bool:
        empty = base64.b64encode(NO_VALUES.encode()).decode()
        held = ((self.related.get(ref) or {}).get("data") or {} for ref in value_secrets(helm_release))
        return any(list(data.values()) != [empty] for data in held)


def applier_of(item: Object) -> Ref | None:
    name, namespace = (labels_of(item).get(f"{OPERATOR_GROUP}/{key}", "") for key in ("name", "namespace"))
    return Ref(OPERATOR_API, "FluxInstance", namespace, name) if name else deliverer_of(item)


def variable_secrets(kustomization: Object) -> list[Ref]:
    sources = kustomization.get("spec", {}).get("postBuild", {}).get("substituteFrom") or ()
    return _secrets_among(sources, kustomization)


def value_secrets(helm_release: Object) -> list[Ref]:
    return _secrets_among(helm_release.get("spec", {}).get("valuesFrom") or (), helm_release)


def _secrets_among(sources: Iterable[Object], reader: Object) -> list[Ref]:
    namespace = reader["metadata"].get("namespace", "")
    return [Ref("v1", "Secret", namespace, source["name"]) for source in sources if source["kind"] == "Secret"]


def kubectl_get(ref: Ref) -> str:
    return kubectl("get", ref)


def kubectl(verb: str, ref: Ref) -> str:
    resource = ".".join(filter(None, (ref.kind.lower(), ref.group)))
    return f"kubectl {verb} {resource} {ref.name}" + (f" -n {ref.namespace}" if ref.namespace else "")
