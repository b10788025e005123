"""Walks the fields of an object."""

import json
from collections.abc import Collection, Iterator
from typing import Any

FieldPath = tuple[str | int, ...]
"""The keys and list positions that lead to a field of an object."""

ABSENT = object()
NAMESPACE: FieldPath = ("metadata", "namespace")
IDENTITY: frozenset[FieldPath] = frozenset({("apiVersion",), ("kind",), ("metadata", "name"), NAMESPACE})


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every field, each before those below it."""
    yield path, value
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(inner, (*path, step))


def leaves(value: Any) -> Iterator[tuple[FieldPath, Any]]:
    return ((path, inner) for path, inner in walk(value) if not isinstance(inner, dict | list))


def at(value: Any, path: FieldPath) -> Any:
    for step in path:
        if not isinstance(value, dict | list):
            return ABSENT
        try:
            value = value[step]  # type: ignore[index]
        except (LookupError, TypeError):
            return ABSENT
    return value


def is_within(path: FieldPath, fields: Collection[FieldPath]) -> bool:
    return any(path[:length] in fields for length in range(len(path) + 1))


def dotted(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def spelt(scalar: Any) -> str:
    return scalar if isinstance(scalar, str) else json.dumps(scalar)
