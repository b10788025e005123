"""The fields of an object that choose what runs, and who has set them."""

from collections.abc import Mapping
from typing import Any

from flux_components.model.objects import Object

Choices = Mapping[str, str]
"""Values by their paths. A container's name stands in brackets."""

REF = "spec.ref."
# Of these, source-controller follows the first that is set.
_PRECEDENCE = ("commit", "digest", "name", "semver", "tag", "branch")
_DEFAULT_REFS = {"GitRepository": {"branch": "master"}, "OCIRepository": {"tag": "latest"}}
_FIELDS = {
    "GitRepository": ("spec.url",),
    "OCIRepository": ("spec.url",),
    "Bucket": ("spec.endpoint", "spec.bucketName", "spec.prefix"),
    "Kustomization": ("spec.path", "spec.sourceRef.kind", "spec.sourceRef.name"),
    "HelmRepository": ("spec.url",),
    "HelmRelease": ("spec.chart.spec.chart", "spec.chart.spec.version", "spec.releaseName"),
    "FluxInstance": ("spec.distribution.version", "spec.sync.url", "spec.sync.ref", "spec.sync.path"),
}


def choices_of(item: Object) -> Choices:
    """Of a manifest or of a live object. A field that another one overrides is left out."""
    if item["kind"] == "Deployment":
        return _releases(item)
    found = {path: value for path in _FIELDS.get(item["kind"], ()) if (value := _at(item, path.split(".")))}
    if item["kind"] == "HelmRelease" and item["spec"].get("values"):
        # They win over the program's, which lie in a ConfigMap and a Secret.
        found["spec.values"] = "set"
    if item["kind"] in _DEFAULT_REFS:
        ref = {key: value for key, value in (item["spec"].get("ref") or {}).items() if value}
        ref = ref if ref.keys() & _PRECEDENCE else _DEFAULT_REFS[item["kind"]]
        first = next(key for key in _PRECEDENCE if key in ref)
        keys = (first, "semverFilter") if first == "semver" else (first,)
        found |= {REF + key: ref[key] for key in keys if key in ref}
    return found


def setters_of(item: Object, path: str) -> list[str]:
    """The field managers that hold the field."""
    keys = []
    for part in path.split("."):
        field, _, name = part.removesuffix("]").partition("[")
        keys += [f"f:{field}", *([f'k:{{"name":"{name}"}}'] if name else [])]
    entries = item["metadata"].get("managedFields") or ()
    return sorted({entry.get("manager", "") for entry in entries if _at(entry.get("fieldsV1"), keys) is not None})


def _releases(deployment: Object) -> Choices:
    """Only each image's tag, since admission webhooks put in mirrors and digests."""
    found = {}
    for container in deployment["spec"]["template"]["spec"]["containers"]:
        if tag := container.get("image", "").partition("@")[0].rpartition("/")[2].partition(":")[2]:
            found[f"spec.template.spec.containers[{container['name']}].image"] = tag
    return found


def _at(value: Any, keys: list[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
