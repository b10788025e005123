"""Changes that are carried out by deleting the object, or what it stands for, and making it anew."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from flux_components.forecast.comparison import Difference, quantity
from flux_components.forecast.outcomes import FieldPath, NotForeseenError
from flux_components.forecast.world import mark_of
from flux_components.model.objects import CRD, SOURCE_API, VOLUME_CLAIM, Object, Ref

Lookup = Callable[[Ref], Object | None]

# Of the kinds that can hold data or own it: what in `spec` may change. Any other change is refused as immutable.
_MUTABLE = {
    VOLUME_CLAIM: ("resources", "volumeAttributesClassName"),
    "PersistentVolume": (
        *("accessModes", "capacity", "claimRef", "mountOptions", "persistentVolumeReclaimPolicy", "storageClassName"),
        "volumeAttributesClassName",
    ),
    "StatefulSet": (
        *("minReadySeconds", "ordinals", "persistentVolumeClaimRetentionPolicy", "replicas", "revisionHistoryLimit"),
        *("template", "updateStrategy"),
    ),
}
_IMMUTABLE: dict[str, tuple[FieldPath, ...]] = {
    CRD: (("spec", "scope"), ("spec", "names", "kind")),
    "DaemonSet": (("spec", "selector"),),
    "Deployment": (("spec", "selector"),),
    "Job": (("spec", "selector"), ("spec", "template"), ("spec", "completionMode")),
    "RoleBinding": (("roleRef",),),
    "ClusterRoleBinding": (("roleRef",),),
    "Secret": (("type",),),
    "Service": (("spec", "clusterIP"),),
}


def is_forced(kustomization: Object, wanted: Object, live: Object) -> bool:
    return bool(kustomization["spec"].get("force")) or "enabled" in (mark_of(wanted, "force"), mark_of(live, "force"))


def immutable_change(live: Object, changes: Sequence[Difference], crd: Object | None) -> Difference | None:
    kind, fixed = live["kind"], [*_IMMUTABLE.get(live["kind"], ()), *_fixed_by_rules(crd)]
    if live.get("immutable"):
        fixed += [("data",), ("binaryData",), ("immutable",)]
    for change in changes:
        names = tuple(part for part in change.path if isinstance(part, str))
        is_fixed = kind in _MUTABLE and names[0] == "spec" and not set(names[1:2]) & set(_MUTABLE[kind])
        if kind == VOLUME_CLAIM and names[:2] == ("spec", "resources"):
            is_bound = live.get("status", {}).get("phase", "Bound") == "Bound"
            is_fixed = not is_bound or (quantity(change.new) or 0) < (quantity(change.old) or 0)
        if is_fixed or any(names[: len(path)] == path[: len(names)] for path in fixed):
            return change
    return None


def release_change(wanted: Object, live: Object, after: Lookup, before: Lookup) -> str | None:
    """What makes helm-controller uninstall a release that it has installed. The lookups find its chart's source."""
    if wanted["kind"] != "HelmRelease" or not live.get("status", {}).get("history"):
        return None
    new, old = _release(wanted, after), _release(live, before)
    if (wanted["spec"].get("upgrade") or {}).get("chartNameChangeStrategy") == "InPlaceUpdate":
        del new["chart"]
    return next((name for name in new if new[name] and old[name] and new[name] != old[name]), None)


def _release(item: Object, look_up: Lookup) -> dict[str, Any]:
    name, namespace, spec = item["metadata"]["name"], item["metadata"].get("namespace", ""), item["spec"]
    target, chart = spec.get("targetNamespace"), (spec.get("chart") or {}).get("spec") or {}
    if named := spec.get("chartRef"):
        with contextlib.suppress(NotForeseenError):
            source = look_up(Ref(SOURCE_API, named["kind"], named.get("namespace") or namespace, named["name"]))
            chart = (source or {}).get("spec") or {}
    return {
        "release name": _shortened(str(spec.get("releaseName") or "-".join(map(str, filter(None, (target, name)))))),
        "target namespace": target or namespace,
        "storage namespace": spec.get("storageNamespace") or namespace,
        # A path in Git, or a registry's repository, ends in the chart's name by custom.
        "chart": str(chart.get("chart") or chart.get("url") or "").rstrip("/").rpartition("/")[2],
    }


def _shortened(name: str) -> str:
    """As helm-controller fits a name into Helm's 53 characters."""
    return name if len(name) <= 53 else f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _fixed_by_rules(crd: Object | None) -> Iterator[FieldPath]:
    """A rule that looks at a field's old value may forbid a change."""

    def below(path: FieldPath, schema: Object) -> Iterator[FieldPath]:
        rules = [rule.get("rule", "") for rule in schema.get("x-kubernetes-validations") or ()]
        for rule in (rule for rule in rules if "oldSelf" in rule):
            named = [name for name in schema.get("properties") or () if f"oldSelf.{name}" in rule]
            yield from [(*path, name) for name in named] or [path]
        for name, inner in (schema.get("properties") or {}).items():
            yield from below((*path, name), inner)
        if isinstance(schema.get("items"), dict):
            yield from below(path, schema["items"])

    for version in crd["spec"]["versions"] if crd else ():
        yield from below((), version.get("schema", {}).get("openAPIV3Schema") or {})
