"""Configuration as a tree whose values know where they were written."""

from dataclasses import dataclass
from typing import Any

from flux_components.errors import OptionError


@dataclass(frozen=True)
class Node:
    """`value` is a scalar, a list of nodes or a dict of nodes. `place` is `file:line`, where that is known."""

    value: Any
    place: str = ""
    is_blank: bool = False
    """A null that was not spelt out: a key with nothing after it."""
    output: Any = None
    """The Output that a program gave it in. It is `value` too, for a single value that is secret or not known."""

    @classmethod
    def of(cls, data: Any, place: str = "") -> "Node":
        if isinstance(data, dict):
            return cls({key: cls.of(item, place) for key, item in data.items()}, place)
        return cls([cls.of(item, place) for item in data] if isinstance(data, list) else data, place)

    @property
    def data(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.data for key, item in self.value.items()}
        return [item.data for item in self.value] if isinstance(self.value, list) else self.value

    @property
    def entries(self) -> dict[str, "Node"]:
        """Those of a mapping that are not null."""
        found = self.value if isinstance(self.value, dict) else {}
        return {key: item for key, item in found.items() if item.value is not None}

    def at(self, *keys: str) -> "Node":
        """The node under these keys, or a null at the nearest place above it."""
        node = self
        for key in keys:
            node = node.entries.get(key, Node(None, node.place))
        return node

    def error(self, path: str, problem: str) -> OptionError:
        return OptionError(": ".join(filter(None, (self.place, path))), problem)
