"""Which fields an apply changes, as far as that shows without the API server's defaults."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from flux_components.forecast.outcomes import FieldPath
from flux_components.model import field_sets
from flux_components.model.field_sets import Fields
from flux_components.model.objects import Object

# Flux takes over what kubectl has set.
_APPLIERS = ("kustomize-controller", "kubectl", "before-first-apply")
_HOLDING_QUANTITIES = {"limits", "requests", "hard", "capacity", "sizeLimit", "default", "defaultRequest", "max", "min"}
_FACTORS = {suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)} | {
    f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)
}
_FILLED_IN = ("protocol", "targetPort", "divisor")
_NOT_APPLIED = (("apiVersion",), ("status",), ("metadata", "namespace"), ("metadata", "creationTimestamp"))


@dataclass(frozen=True, repr=False)
class Difference:
    path: FieldPath
    """In the manifest. A removed item of a list has the place that it has in the live object."""
    old: Any
    new: Any
    """None for a field that is absent."""


def differences(wanted: Object, live: Object, last: Object | None = None) -> list[Difference]:
    """`last` is the manifest that was applied before. Within a list that is applied whole, only it shows a removal."""
    owned: Fields = {}
    for entry in live["metadata"].get("managedFields") or ():
        if entry.get("manager", "").startswith(_APPLIERS) and not entry.get("subresource"):
            owned = field_sets.union(owned, entry.get("fieldsV1") or {})
    found = _compare((), as_stored(wanted), live, as_stored(last) if last else None, owned)
    return [one for one in found if not any(one.path[: len(path)] == path for path in _NOT_APPLIED)]


def as_stored(item: Object) -> Object:
    if item["kind"] != "Secret" or not isinstance(texts := item.get("stringData"), dict):
        return item
    encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in texts.items()}
    return {key: value for key, value in item.items() if key != "stringData"} | {
        "data": (item.get("data") or {}) | encoded
    }


def overlap(one: FieldPath, other: FieldPath) -> bool:
    """Whether one lies within the other. A Secret's `stringData` is stored as its `data`."""
    return all(a == b or {a, b} == {"data", "stringData"} for a, b in zip(one, other, strict=False))


def _compare(path: FieldPath, new: Any, old: Any, last: Any, owned: Fields) -> Iterator[Difference]:
    if isinstance(new, dict) and isinstance(old, dict | None) and (old is not None or not _is_empty(new)):
        old, last = old or {}, last if isinstance(last, dict) else {}
        for key in new:
            yield from _compare((*path, key), new[key], old.get(key), last.get(key), owned.get(f"f:{key}", {}))
        for key in (key for key in old if key not in new):
            yield from _removal((*path, key), old[key], last.get(key), owned.get(f"f:{key}"), is_in_atom=not owned)
    elif isinstance(new, list) and isinstance(old, list):
        yield from _compare_lists(path, new, old, last if isinstance(last, list) else [], owned)
    elif not _is_same(path, new, old):
        yield Difference(path, old, new)


def _removal(path: FieldPath, old: Any, last: Any, owned: Fields | None, *, is_in_atom: bool) -> Iterator[Difference]:
    if owned and isinstance(old, dict | list):
        yield from _compare(path, type(old)(), old, last, owned)
    elif last is None and (isinstance(old, dict) or path[-1] in _FILLED_IN):
        # Flux applies built-in kinds with every empty struct, and so owns what the API server puts there.
        return
    elif (owned is not None or (is_in_atom and last is not None)) and not _is_empty(old):
        yield Difference(path, old, None)


def _compare_lists(
    path: FieldPath, new: list[Any], old: list[Any], last: list[Any], owned: Fields
) -> Iterator[Difference]:
    keys = {entry: json.loads(entry[2:]) for entry in owned if entry.startswith(("k:", "v:"))}
    if not keys:
        if len(new) != len(old):
            yield Difference(path, old, new)
            return
        for index, (ours, theirs) in enumerate(zip(new, old, strict=True)):
            yield from _compare((*path, index), ours, theirs, last[index] if index < len(last) else None, {})
        return

    def place(items: list[Any], key: Any) -> int | None:
        return next((index for index, item in enumerate(items) if _has_key(item, key)), None)

    matched = set()
    for entry, key in keys.items():
        ours, theirs, before = place(new, key), place(old, key), place(last, key)
        if ours is not None and theirs is not None:
            matched.add(ours)
            earlier = None if before is None else last[before]
            yield from _compare((*path, ours), new[ours], old[theirs], earlier, owned[entry])
        elif theirs is not None:
            yield Difference((*path, theirs), old[theirs], None)
    for index, item in enumerate(new):
        if index not in matched and all(any(_compare(path, item, other, None, {})) for other in old):
            yield Difference((*path, index), None, item)


def _has_key(item: Any, key: Any) -> bool:
    """A manifest may leave a part of the key to a default, such as a port's protocol."""
    if not isinstance(key, dict) or not isinstance(item, dict):
        return bool(item == key)
    return any(name in item for name in key) and all(item.get(name, value) == value for name, value in key.items())


def _is_same(path: FieldPath, new: Any, old: Any) -> bool:
    if new is None or old is None:
        # The API server leaves most empty fields out, but a ConfigMap keeps an empty key.
        return new is old or (_is_empty(new) and _is_empty(old) and path[0] != "data")
    if new == old:
        return isinstance(new, bool) == isinstance(old, bool)
    return not _HOLDING_QUANTITIES.isdisjoint(path[-2:]) and quantity(new) == (quantity(old) or object())


def _is_empty(value: Any) -> bool:
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else not value


def quantity(value: Any) -> Decimal | None:
    number = str(value).rstrip("numkKMGTPEi")
    try:
        return Decimal(number) * _FACTORS[str(value).removeprefix(number)]
    except (ArithmeticError, KeyError):
        return None
