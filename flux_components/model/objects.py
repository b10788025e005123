"""Names of cluster objects, and ways to read a live one. A name's stored form is a storage format."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.errors import FluxError

Object = dict[str, Any]


PRUNE = "kustomize.toolkit.fluxcd.io/prune"
COMPONENT_LABEL = "app.kubernetes.io/component"
VERSION_LABEL = "app.kubernetes.io/version"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
CRD_API = "apiextensions.k8s.io/v1"
CRD = "CustomResourceDefinition"
VOLUME_CLAIM = "PersistentVolumeClaim"
SOURCE_API = "source.toolkit.fluxcd.io/v1"
KUSTOMIZE_API = "kustomize.toolkit.fluxcd.io/v1"
HELM_API = "helm.toolkit.fluxcd.io/v2"
CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
OPERATOR_GROUP = "fluxcd.controlplane.io"
OPERATOR_API = f"{OPERATOR_GROUP}/v1"
NEEDED_TO_SYNC = ("source-controller", "kustomize-controller")
SYNC_KINDS = (
    (KUSTOMIZE_API, "Kustomization"),
    (SOURCE_API, "GitRepository"),
    (SOURCE_API, "OCIRepository"),
    (SOURCE_API, "Bucket"),
)


@dataclass(frozen=True)
class Ref:
    """Two refs that differ only in the API's version name the same object."""

    api_version: str = field(compare=False)
    kind: str
    namespace: str
    name: str
    group: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "group", self.api_version.rpartition("/")[0])

    @classmethod
    def of(cls, item: Mapping[str, Any]) -> "Ref":
        return cls(item["apiVersion"], item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"])

    @classmethod
    def parse(cls, stored: str) -> "Ref":
        if stored.count(" ") < 2:
            raise FluxError(f"The stack's state names an object as {stored!r}. Restore the state from before its edit.")
        api_version, kind, path = stored.split(" ", 2)
        namespace, _, name = path.rpartition("/")
        return cls(api_version, kind, namespace, name)

    @property
    def stored(self) -> str:
        return f"{self.api_version} {self}"

    @property
    def is_flux_kind(self) -> bool:
        return is_fluxs(self.group)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def is_fluxs(domain: str) -> bool:
    """Whether an API group, or the prefix of a finalizer, is Flux's or its operator's."""
    return domain.endswith(".fluxcd.io") or domain == OPERATOR_GROUP


def namespace_ref(name: str) -> Ref:
    return Ref("v1", "Namespace", "", name)


def crd_ref(name: str) -> Ref:
    return Ref(CRD_API, CRD, "", name)


KUSTOMIZATION_CRD = crd_ref("kustomizations.kustomize.toolkit.fluxcd.io")
INSTANCE_CRD = crd_ref(f"fluxinstances.{OPERATOR_GROUP}")


def annotations(item: Object) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def labels_of(item: Object) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def managers_of(item: Object) -> list[str]:
    return [entry.get("manager", "") for entry in item["metadata"].get("managedFields") or ()]


def source_of(reader: Object) -> Ref:
    """Of a Kustomization, a HelmChart or a HelmRelease."""
    named = source_named_by(reader)
    return Ref(SOURCE_API, named["kind"], named.get("namespace") or reader["metadata"]["namespace"], named["name"])


def source_named_by(reader: Object) -> Object:
    spec = reader["spec"]
    named: Object = spec.get("chartRef") or spec.get("sourceRef") or spec["chart"]["spec"]["sourceRef"]
    return named


def latest_snapshot(helm_release: Object) -> Object:
    """What it has last released. Empty if nothing."""
    snapshots: list[Object] = helm_release.get("status", {}).get("history") or [{}]
    return max(snapshots, key=lambda one: one.get("version", 0))


def deliverer_of(item: Object) -> Ref | None:
    """What the object's labels say applies it. Only that one's inventory proves it."""
    for prefix, api_version, kind in (
        ("helm.toolkit.fluxcd.io", HELM_API, "HelmRelease"),
        ("kustomize.toolkit.fluxcd.io", KUSTOMIZE_API, "Kustomization"),
        (f"resourceset.{OPERATOR_GROUP}", OPERATOR_API, "ResourceSet"),
    ):
        if name := labels_of(item).get(f"{prefix}/name"):
            return Ref(api_version, kind, labels_of(item).get(f"{prefix}/namespace", ""), name)
    return None


def inventory_of(kustomization: Object) -> dict[Ref, Object]:
    """What it has applied, each with its entry. Flux Operator's kinds keep the same list."""
    found = {}
    for entry in kustomization.get("status", {}).get("inventory", {}).get("entries") or ():
        namespace, _, rest = entry["id"].partition("_")
        name, group, kind = rest.rsplit("_", 2)
        found[Ref(f"{group}/{entry['v']}".lstrip("/"), kind, namespace, name.replace("__", ":"))] = entry
    return found


def is_kept_from_pruning(item: Object) -> bool:
    marked = labels_of(item) | annotations(item)
    return marked.get(PRUNE, "").lower() == "disabled" or marked.get("helm.sh/resource-policy") == "keep"


def is_terminating(item: Object) -> bool:
    return "deletionTimestamp" in item["metadata"]


def condition(item: Object, kind: str) -> Object:
    return next((found for found in item.get("status", {}).get("conditions") or () if found["type"] == kind), {})


def listing(lines: Collection[str], most: int = 20) -> str:
    shown = [f"  {line}" for line in list(lines)[:most]]
    return "\n".join([*shown, f"  and {len(lines) - most} more"] if len(lines) > most else shown)
