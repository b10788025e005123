"""Compares the program's settings with objects that were written by hand in Git, and so spell things their own way."""

from collections.abc import Iterator, Mapping
from typing import Any

from flux_components import bounded_yaml
from flux_components.model.digests import json_digest
from flux_components.model.objects import CRD, SYNC_KINDS, Object
from flux_components.model.stored import Unknown, is_known

Path = tuple[str, ...]

_MEMBER = "[]"
_SETS = ("args", "components", "patches", "shards", "tolerations")
_SYNC_TARGETS = [{"kind": kind} for _, kind in SYNC_KINDS]


def unmatched_edits(old: Object | None, new: Object | None, live: Object | None) -> list[str]:
    """The fields that the program has changed, and that the live object has otherwise. Values may be secret."""
    before, after, running = _fields(old), _fields(new), _fields(live)
    unknown = [path for path, value in after.items() if not is_known(value)]
    changed = [path for path in {*before, *after} if before.get(path) != after.get(path)]
    known = [path for path in changed if not any(path[: len(other)] == other for other in unknown)]

    def is_matched(path: Path) -> bool:
        if path in after:
            return _covers(running.get(path), after[path])
        return live is None or path not in running or _is_a_default(live, path)

    return _named(path for path in known if not is_matched(path))


def differences(ours: Object, live: Object | None) -> list[str]:
    """The fields that the program sets and the live object has otherwise."""
    return unmatched_edits(None, ours, live)


def _fields(item: Object | None) -> dict[Path, Any]:
    if item is None:
        return {}
    metadata = {key: item["metadata"].get(key) for key in ("labels", "annotations")}
    body = {key: value for key, value in item.items() if key not in ("apiVersion", "status")}
    if item["kind"] == CRD:
        body.pop("spec", None)
    if item["kind"] == "FluxInstance":
        body["spec"] = _without_sync(item["spec"])
    return dict(_flattened(body | {"metadata": metadata}, ()))


def _without_sync(spec: Object) -> Object:
    """The source and the Kustomization are compared themselves, however the instance spells them."""
    parsed = [patch | {"patch": _parsed(patch["patch"])} for patch in spec.get("kustomize", {}).get("patches", ())]
    patches = [patch for patch in parsed if not _sets_the_sync(patch)]
    return {key: value for key, value in spec.items() if key != "sync"} | {"kustomize": {"patches": patches}}


def _sets_the_sync(patch: Object) -> bool:
    match patch["patch"]:
        case Unknown() | [[{"op": "replace", "path": "/spec"}]]:
            return patch.get("target") in _SYNC_TARGETS
    return False


def _parsed(text: str | Unknown) -> Any:
    try:
        return bounded_yaml.load(text) if isinstance(text, str) else text
    except bounded_yaml.YamlError:
        return text


def _flattened(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(inner, (*path, key))
    elif isinstance(value, list) and path[-1] in _SETS and is_known(value):
        yield from (((*path, _MEMBER, json_digest(with_integers(item))), True) for item in value)
    elif isinstance(value, list) and value and all(isinstance(item, Mapping) and _is_named(item) for item in value):
        for item in value:
            yield from _flattened(item, (*path, f"[{item['name']}]"))
    elif value not in (None, []):
        yield path, value


def _is_named(item: Mapping[str, Any]) -> bool:
    """Variables' sources share a name, and differ in their kind."""
    return isinstance(item.get("name"), str) and "kind" not in item


def with_integers(value: Any) -> Any:
    """Pulumi has only one kind of number, and passes a null on."""
    if isinstance(value, Mapping):
        return {key: with_integers(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [*map(with_integers, value)]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _covers(running: Any, ours: Any) -> bool:
    """The API server adds its defaults."""
    if isinstance(ours, Mapping) and isinstance(running, Mapping):
        return all(_covers(running.get(key), value) for key, value in ours.items())
    if isinstance(ours, list) and isinstance(running, list):
        return len(ours) == len(running) and all(map(_covers, running, ours))
    return bool(running == ours)


def _is_a_default(live: Object, path: Path) -> bool:
    """Nobody manages a field that the API server has filled in."""

    def holds(fields: Object, rest: Path) -> bool:
        if not rest or rest[0] == _MEMBER:
            return True
        if rest[0].startswith("["):
            return not fields or any(holds(inner, rest[1:]) for key, inner in fields.items() if key.startswith("k:"))
        return not fields or (f"f:{rest[0]}" in fields and holds(fields[f"f:{rest[0]}"], rest[1:]))

    return not any(holds(entry["fieldsV1"], path) for entry in live["metadata"].get("managedFields") or ())


def _named(paths: Iterator[Path]) -> list[str]:
    whole = (path[: path.index(_MEMBER)] if _MEMBER in path else path for path in paths)
    return sorted({".".join(path).replace(".[", "[") for path in whole})
