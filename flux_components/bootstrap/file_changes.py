"""Says in a few lines what a commit would change."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from flux_components.bootstrap.root_files import documents
from flux_components.model.objects import listing

_MOST_LINES = 8
_LONGEST_VALUE = 60


def describe(present: Mapping[str, bytes], edits: Mapping[str, bytes]) -> str:
    return "\n".join(
        f"{path}:\n{listing(_changes(present[path], content), _MOST_LINES)}" if path in present else _new(path, content)
        for path, content in sorted(edits.items())
    )


def _new(path: str, content: bytes) -> str:
    # We wrote the file, so its lines tell, and much sooner than a parser.
    count = (b"\n" + content).count(b"\nmetadata:\n")
    return f"{path}: new, with {count} objects" if count else f"{path}: new"


# One run describes the same files several times.
@functools.lru_cache(maxsize=6)
def _objects(content: bytes) -> dict[str, Any]:
    return {
        f"{item.get('kind')} {item['metadata'].get('name')}": item
        for item in documents(content) or ()
        if isinstance(item, dict) and isinstance(item.get("metadata"), dict)
    }


def _changes(before: bytes, after: bytes) -> list[str]:
    """A change that several objects share is one line."""
    old, new = _objects(before), _objects(after)
    shared: dict[str, list[str]] = {}
    for name in sorted({*old, *new}):
        if name not in old or name not in new:
            changes = ["added" if name in new else "removed"]
        elif name.startswith("CustomResourceDefinition ") and old[name].get("spec") != new[name]["spec"]:
            changes = ["new schema"]
        else:
            changes = list(dict.fromkeys(_differences(old[name], new[name], "")))
        for change in changes:
            shared.setdefault(change, []).append(name)
    lines = [f"{_group(names)}: {change}" for change, names in sorted(shared.items(), key=lambda pair: -len(pair[1]))]
    return lines or ["rewritten"]


def _group(names: list[str]) -> str:
    kinds = {name.partition(" ")[0] for name in names}
    return (
        ", ".join(names) if len(names) <= 2 else f"{len(names)} {f'{kinds.pop()} ' if len(kinds) == 1 else ''}objects"
    )


def _differences(old: Any, new: Any, field: str) -> Iterator[str]:
    if old == new:
        return
    if isinstance(old or {}, dict) and isinstance(new or {}, dict) and dict in (type(old), type(new)):
        old, new = old or {}, new or {}
        for key in sorted({*old, *new}, key=str):
            yield from _differences(old.get(key), new.get(key), str(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from _differences(*pair, field)
    elif isinstance(old, list) or isinstance(new, list):
        old, new = (side if isinstance(side, list) else [] for side in (old, new))
        yield from (f"{field} - {_short(item)}" for item in old if item not in new)
        yield from (f"{field} + {_short(item)}" for item in new if item not in old)
    else:
        yield f"{field} {_short(old)} -> {_short(new)}"


def _short(value: Any) -> str:
    text = "(none)" if value is None else " ".join(str(value).split())
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
