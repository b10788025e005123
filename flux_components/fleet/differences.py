"""The fields in which two objects differ."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

Path = tuple[str | int, ...]
Difference = tuple[Path, Any, Any]
"""A field, and its old and new value. None is absence."""


def differences(old: Any, new: Any, path: Path = ()) -> Iterator[Difference]:
    """Items of a list are told apart by their names. Those that have none come and go, at the list's own path."""
    if old == new:
        return
    if isinstance(old, str) and isinstance(new, str) and _data(old) and _data(new):
        old, new = _data(old), _data(new)
    if all(isinstance(side, dict | None) for side in (old, new)) and (old or new):
        old, new = old or {}, new or {}
        for key in sorted({*old, *new}):
            yield from differences(old.get(key), new.get(key), (*path, key))
    elif all(isinstance(side, list | None) for side in (old, new)) and (old or new):
        yield from _of_lists(old or [], new or [], path)
    else:
        yield path, old, new


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    value = _data(value) or value if isinstance(value, str) else value
    inner = value if isinstance(value, dict) else _by_name(value) if isinstance(value, list) else None
    if inner:
        for key, item in inner.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


def _of_lists(old: list[Any], new: list[Any], path: Path) -> Iterator[Difference]:
    before, after = _by_name(old), _by_name(new)
    if before is not None and after is not None:
        for name in {**before, **after}:
            if name in before and name in after:
                yield from differences(before[name], after[name], (*path, name))
            else:
                yield (*path, name), before.get(name), after.get(name)
        if [name for name in before if name in after] != [name for name in after if name in before]:
            yield path, [*before], [*after]
    elif len(old) == len(new) and all(isinstance(item, dict) for item in (*old, *new)):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, (*path, index))
    elif [item for item in old if item in new] == [item for item in new if item in old]:
        gone, added = [item for item in old if item not in new], [item for item in new if item not in old]
        yield from ((path, *pair) for pair in zip_longest(gone, added)) if gone or added else [(path, old, new)]
    else:
        yield path, old, new


def _by_name(items: list[Any]) -> dict[str, Any] | None:
    named = {str(item["name"]): item for item in items if isinstance(item, dict) and "name" in item}
    return named if len(named) == len(items) else None


def _data(text: str) -> Any:
    """A FluxInstance holds its patches as JSON text."""
    try:
        return json.loads(text) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None
