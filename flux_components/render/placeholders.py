"""Placeholders for values that are not known yet.

Rendering with them keeps every object and every other field known in a preview, and lets late values pass through
kustomize.
"""

import copy
import dataclasses
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pulumi

from flux_components.options.inputs import is_late, lift

NAMESPACE_PLACEHOLDER = "late0namespace0slot"
NAME_PLACEHOLDER = "late0name0slot"
_PLACEHOLDER = re.compile(r"(late0[a-z0-9]+?0slot)")


class Placeholders:
    def __init__(self, values: Mapping[str, pulumi.Input[Any]] | None = None) -> None:
        self.values: dict[str, pulumi.Input[Any]] = dict(values or {})

    def hide(self, value: Any) -> Any:
        """A copy with a placeholder for each late value."""
        if isinstance(value, str):
            return value
        if is_late(value):
            placeholder = f"late0value{len(self.values)}x0slot"
            self.values[placeholder] = pulumi.Output.from_input(value)
            return placeholder
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            hidden = copy.copy(value)
            for field in dataclasses.fields(value):
                object.__setattr__(hidden, field.name, self.hide(getattr(value, field.name)))
            return hidden
        if isinstance(value, Mapping):
            return {key: self.hide(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide(item) for item in value]
        return value

    def fill(self, value: Any) -> Any:
        """A copy with each placeholder replaced by its value."""
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        if not isinstance(value, str) or self.values.keys().isdisjoint(_PLACEHOLDER.findall(value)):
            return value
        if value in self.values:
            return self.values[value]
        pieces = (self.values.get(piece, piece) for piece in _PLACEHOLDER.split(value))
        return lift(lambda *known: "".join(map(str, known)), *pieces)

    def used_by(self, value: Any) -> dict[str, pulumi.Input[Any]]:
        """The values behind the placeholders in a manifest that `hide` has made."""
        return {
            placeholder: self.values[placeholder]
            for placeholder in _PLACEHOLDER.findall(json.dumps(value, default=str))
            if placeholder in self.values
        }

    def resolve(self, value: Any, then: Callable[[Any], Any] = lambda whole: whole) -> pulumi.Output[Any]:
        """The whole as one Output. `Output.from_input` would make an Output of every field on the way.

        `then` is as a further `apply`, but spares Pulumi its search of the whole for unknown values.
        """
        hidden = self.hide(value)
        used = self.used_by(hidden)
        known: pulumi.Output[list[Any]] = pulumi.Output.from_input(list(used.values()))
        return known.apply(lambda values: then(Placeholders(dict(zip(used, values, strict=True))).fill(hidden)))


def has_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def late_values(value: Any) -> Iterator[pulumi.Output[Any]]:
    """Every Output inside a manifest."""
    if isinstance(value, pulumi.Output):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from late_values(item)
