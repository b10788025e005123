"""Changes that are carried out by deleting the object, or what it stands for, and making it anew."""

import contextlib
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flux_components import bounded_yaml
from flux_components.forecast.comparison import Difference, quantity
from flux_components.forecast.outcomes import FieldPath, NotForeseenError
from flux_components.forecast.world import mark_of
from flux_components.model.objects import CRD, VOLUME_CLAIM, Object, Ref, source_of
from flux_components.model.stored import is_known
from flux_components.ownership.helm_history import Target

Lookup = Callable[[Ref], Object | None]
Files = Callable[[Ref], Mapping[str, bytes]]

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


class _Release(NamedTuple):
    release_name: str | None
    target_namespace: str | None
    storage_namespace: str | None
    chart: str | None


class _Folder(NamedTuple):
    source: Ref
    path: object
    fetched_from: object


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


def release_change(wanted: Object, live: Object, after: Lookup, before: Lookup, files: Files) -> str | None:
    """What makes helm-controller uninstall a release that it has installed. The lookups find its chart's source."""
    status = live.get("status", {})
    if wanted["kind"] != "HelmRelease" or not status.get("history"):
        return None
    new, old, last = _release(wanted, after), _release(live, before), status["history"][0]
    # The controller compares with what it has installed, from which a failing or suspended spec may have moved on.
    installed = _Release(last.get("name"), last.get("namespace"), status.get("storageNamespace"), last.get("chartName"))
    is_resumed = live["spec"].get("suspend") and not (after(Ref.of(live)) or wanted)["spec"].get("suspend")
    if installed.chart and (folder := _folder(wanted, after)) and (is_resumed or folder != _folder(live, before)):
        with contextlib.suppress(NotForeseenError, bounded_yaml.YamlError, LookupError, TypeError):
            description = files(folder.source)[posixpath.normpath(f"./{folder.path}/Chart.yaml")]
            name = str(bounded_yaml.load(description)[0]["name"])
            new, old = new._replace(chart=name), old._replace(chart=installed.chart)
    if (wanted["spec"].get("upgrade") or {}).get("chartNameChangeStrategy") == "InPlaceUpdate":
        new = new._replace(chart=None)
    for part, then, now, running in zip(_Release._fields, new, old, installed, strict=True):
        if then and now and then != (running or now) and (then != now or is_resumed):
            return part.replace("_", " ")
    return None


def chart_sources(release: Object, look_up: Lookup) -> set[Ref]:
    """Those whose spec can change which chart it gets."""
    named = {source_of(release)} if release["spec"].get("chartRef") else set()
    return named | {folder.source} if (folder := _folder(release, look_up)) else named


def _release(item: Object, look_up: Lookup) -> _Release:
    target, chart = Target.wanted_by(item), _chart(item, look_up)
    return _Release(
        target.name,
        target.namespace,
        target.storage_namespace,
        # A path in Git, or a registry's repository, ends in the chart's name by custom.
        str(chart.get("chart") or chart.get("url") or "").rstrip("/").rpartition("/")[2],
    )


def _chart(release: Object, look_up: Lookup) -> Object:
    """The spec of its template, or of the source that it names in place of one."""
    if release["spec"].get("chartRef"):
        return _spec(source_of(release), look_up)
    return (release["spec"].get("chart") or {}).get("spec") or {}


def _folder(release: Object, look_up: Lookup) -> _Folder | None:
    """None for a chart that comes packaged, from a repository or a registry."""
    chart = _chart(release, look_up)
    if (chart.get("sourceRef") or {}).get("kind") not in ("GitRepository", "Bucket"):
        return None
    home = (release["spec"].get("chartRef") or {}).get("namespace") or release["metadata"]["namespace"]
    source = source_of({"metadata": {"namespace": home}, "spec": chart})
    spec = _spec(source, look_up)
    return _Folder(source, chart.get("chart"), [spec.get(field) for field in ("url", "ref", "bucketName", "prefix")])


def _spec(ref: Ref, look_up: Lookup) -> Object:
    with contextlib.suppress(NotForeseenError):
        return {key: value for key, value in ((look_up(ref) or {}).get("spec") or {}).items() if is_known(value)}
    return {}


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
