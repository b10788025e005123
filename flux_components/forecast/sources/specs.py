"""Checks the fields of a source that decide its artifact. One from a repository has met no API server yet."""

from typing import Any

from flux_components.data_shapes import IfPresent, misfit
from flux_components.forecast.outcomes import NotForeseenError
from flux_components.model.objects import Object

_TEXT, _SWITCH, _NAMED = IfPresent(str), IfPresent(bool), IfPresent({"name": str})
_SHARED = {"provider": _TEXT, "ignore": _TEXT, "secretRef": _NAMED, "proxySecretRef": _NAMED}
_SHAPES = {
    "GitRepository": {
        **_SHARED,
        "url": str,
        "ref": IfPresent({str: str}),
        "recurseSubmodules": _SWITCH,
        "sparseCheckout": IfPresent([str]),
        "include": IfPresent([{"repository": {"name": str}, "fromPath": _TEXT, "toPath": _TEXT}]),
    },
    "OCIRepository": {
        **_SHARED,
        "url": str,
        "ref": IfPresent({str: str}),
        "layerSelector": IfPresent({str: str}),
        "insecure": _SWITCH,
        "certSecretRef": _NAMED,
    },
    "Bucket": {
        **_SHARED,
        "endpoint": str,
        "bucketName": str,
        "region": _TEXT,
        "prefix": _TEXT,
        "insecure": _SWITCH,
        "certSecretRef": _NAMED,
    },
}


def checked_spec(source: Object) -> dict[str, Any]:
    """Without its empty fields, which Flux takes as not set."""
    if (kind := str(source.get("kind"))) not in _SHAPES:
        raise NotForeseenError(f"its source is of the kind {kind}, whose artifact only the cluster can make")
    spec: dict[str, Any] = _without_empty_fields(source.get("spec"), depth=3)
    if problem := misfit(spec, _SHAPES[kind], "spec"):
        raise NotForeseenError(f"in its source, {problem}")
    return spec


def _without_empty_fields(value: Any, depth: int) -> Any:
    if depth and isinstance(value, list):
        return [_without_empty_fields(item, depth - 1) for item in value]
    if depth and isinstance(value, dict):
        fields = {key: _without_empty_fields(item, depth - 1) for key, item in value.items()}
        return {key: item for key, item in fields.items() if item not in (None, "", [], {}, False)}
    return value
