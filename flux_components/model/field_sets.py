"""Set operations on the `fieldsV1` of an object's `managedFields`."""

import json
from dataclasses import dataclass
from typing import Any

Fields = dict[str, Any]
"""A field set. An empty dict is a leaf, and "." stands for the enclosing item itself."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Transformed:
    """A published object, and what the user's Pulumi transforms make of it."""

    before: Any
    after: Any


def union(fields: Fields, others: Fields) -> Fields:
    return fields | {key: union(fields.get(key, {}), inner) for key, inner in others.items()}


def minus(fields: Fields, others: Fields) -> Fields:
    rest = {key: minus(inner, others[key]) if key in others else inner for key, inner in fields.items() if key != "."}
    kept = {key: inner for key, inner in rest.items() if inner or key not in others}
    return kept | {".": {}} if kept and "." in fields else kept


def without(fields: Fields, branches: Fields) -> Fields:
    """Unlike in `minus`, a leaf of `branches` stands for all that is below it."""
    return {
        key: rest if key in branches else inner
        for key, inner in fields.items()
        if (rest := branches.get(key) and without(inner, branches[key])) or key not in branches
    }


def within(fields: Fields, branches: Fields) -> Fields:
    """What `without` leaves out."""
    found = {
        key: within(fields[key], inner) if inner else fields[key] for key, inner in branches.items() if key in fields
    }
    return {key: inner for key, inner in found.items() if inner or not branches[key]}


def present_in(fields: Fields, value: Any) -> Fields:
    """Those that `value` sets."""
    found: Fields = {key: {} if key == "." else _part(value, key) for key in fields}
    kept = {key: present_in(fields[key], part) for key, part in found.items() if part is not None}
    return {key: inner for key, inner in kept.items() if inner or not fields[key]}


def _part(value: Any, key: str) -> Any:
    kind, _, name = key.partition(":")
    if kind == "f":
        return value.get(name) if isinstance(value, dict) else None
    wanted, items = json.loads(name), value if isinstance(value, list) else []
    if kind == "v":
        return wanted if wanted in items else None
    # The API server may have filled in part of a key, such as a port's protocol.
    matching = (item for item in items if isinstance(item, dict) and item.keys() & wanted.keys())
    return next((item for item in matching if all(item.get(one, wanted[one]) == wanted[one] for one in wanted)), None)
