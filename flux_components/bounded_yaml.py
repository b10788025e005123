"""The one reader of YAML. It limits depth, size and what aliases repeat, and its errors never quote the text."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from flux_components.errors import FluxError

DEPTH_LIMIT = 100
VALUE_LIMIT = 500_000
SIZE_LIMIT = 64 * 2**20

CORE_TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 100
_TOO_DEEP = f"is nested more than {DEPTH_LIMIT} levels deep", "Check its brackets and indentation."
_TOO_MANY = f"holds more than {VALUE_LIMIT:,} values, counting what aliases repeat", "Make it smaller."
_TOO_LONG = f"holds more than {SIZE_LIMIT // 2**20} MiB of text, counting what aliases repeat", "Make it smaller."
_NO_COLON = "could not find expected ':'"
_WAYS_ON = {
    _NO_COLON: "Put a colon and a space after the key.",
    "mapping values are not allowed": (
        'Check the indentation, and that the key above has a space after its colon. Quote a value that holds ": ".'
    ),
}


class YamlError(FluxError):
    """`problem` reads on from the name of what was read."""

    def __init__(self, problem: str, way_on: str, mark: Any = None) -> None:
        self.problem, self.way_on = problem, way_on
        self.line: int | None = mark.line + 1 if mark else None
        self.located = f"{problem} (line {self.line})" if self.line else problem
        super().__init__(f"{self.located}. {way_on}")


class YamlLimitError(YamlError):
    """The text may be valid, but is beyond a limit."""


def load(content: str | bytes, *, only_true_and_false: bool = False) -> list[Any]:
    """The documents that are not empty, as Kubernetes' tools read them: keys, dates, `12:30` and `=` are text.

    With `only_true_and_false`, so are `yes`, `no`, `on` and `off`.
    """
    with _explained():
        loader = (_StrictBooleansLoader if only_true_and_false else _Loader)(_within_size(content))
        return [document for node in loader.nodes() if (document := loader.construct_document(node)) is not None]


def compose(content: str | bytes) -> list[yaml.Node]:
    """Every document as a tree of nodes, which know their lines and their tags under YAML 1.1."""
    with _explained():
        return list(_Loader(_within_size(content)).nodes())


def scalar(node: yaml.ScalarNode) -> Any:
    """The number, `true` or `false` that a node spells, or else its text."""
    text: str = node.value
    kind = node.tag.removeprefix(CORE_TAG)
    if kind == "bool":
        return {"true": True, "false": False}.get(text.lower(), text)
    # Python refuses to print a very long number.
    if kind in ("int", "float") and ":" not in text and len(text) <= _LONGEST_NUMBER:
        with contextlib.suppress(ValueError, IndexError):
            return _NUMBERS.construct_yaml_int(node) if kind == "int" else _NUMBERS.construct_yaml_float(node)
    return text


def _within_size(content: str | bytes) -> str | bytes:
    if len(content) > SIZE_LIMIT:
        raise YamlLimitError(*_TOO_LONG)
    return content


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        # Newer builds of libyaml have a limit of their own, which the scanner meets while it looks ahead.
        if error.problem == "exceeded maximum nesting depth":
            raise YamlLimitError(*_TOO_DEEP, error.problem_mark) from None
        # The parser's whole message quotes the text, which may hold credentials.
        cause = ", ".join(filter(None, (error.context, error.problem)))
        hint = ", such as a tab or ```" if "cannot start any token" in cause else ""
        way_on = next((way_on for words, way_on in _WAYS_ON.items() if words in cause), "Correct it.")
        # The parser misses a key's colon only once it is on a later line.
        mark = error.context_mark if _NO_COLON in cause else error.problem_mark
        raise YamlError(f"is not valid YAML: {cause}{hint}", way_on, mark) from None
    except (yaml.YAMLError, UnicodeError):
        raise YamlError("holds bytes that are not text", "Save it as UTF-8.") from None


class _Extent(NamedTuple):
    """Of a node, once its aliases are written out."""

    values: int
    characters: int
    depth: int


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def __init__(self, content: str | bytes) -> None:
        super().__init__(content)
        self._depth = self._written = 0

    def descend_resolver(self, parent: yaml.Node | None, index: Any) -> None:
        """The composer calls this before each node. That of libyaml recurses in C, and would overflow the stack."""
        self._depth += 1
        self._written += 1
        if self._depth > DEPTH_LIMIT:
            raise YamlLimitError(*_TOO_DEEP, parent and parent.start_mark)
        if self._written > VALUE_LIMIT:
            raise YamlLimitError(*_TOO_MANY)

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def nodes(self) -> Iterator[yaml.Node]:
        values = characters = 0
        while self.check_node():
            extent = _measure(node := self.get_node(), {})
            values, characters = values + extent.values, characters + extent.characters
            _check(_Extent(values, characters, extent.depth), node)
            yield node

    def construct_mapping(self, node: yaml.Node, deep: bool = False) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            self.refuse_tag(node)
        self.flatten_mapping(node)
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise YamlError("has a key that is not text", "Put it in quotes.", key.start_mark)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}

    def construct_plain(self, node: yaml.Node) -> Any:
        return scalar(node) if isinstance(node, yaml.ScalarNode) else self.refuse_tag(node)

    def construct_boolean(self, node: yaml.Node) -> Any:
        value = self.construct_plain(node)
        return self.bool_values.get(str(value).lower(), value)

    def refuse_tag(self, node: yaml.Node) -> None:
        raise YamlError("has a tag with no meaning here", "Remove it, or put the value in quotes.", node.start_mark)


for _kind in ("int", "float", "timestamp", "value", "merge", "binary"):
    _Loader.add_constructor(CORE_TAG + _kind, _Loader.construct_plain)
for _tag in (None, *(CORE_TAG + kind for kind in ("set", "omap", "pairs"))):
    _Loader.add_constructor(_tag, _Loader.refuse_tag)
_Loader.add_constructor(f"{CORE_TAG}bool", _Loader.construct_boolean)


class _StrictBooleansLoader(_Loader):
    pass


_StrictBooleansLoader.add_constructor(f"{CORE_TAG}bool", _Loader.construct_plain)
_NUMBERS = yaml.constructor.SafeConstructor()


def _measure(node: yaml.Node, seen: dict[yaml.Node, _Extent | None]) -> _Extent:
    """An alias is its anchor's node once more, so each is walked once."""
    if isinstance(node, yaml.ScalarNode):
        return _Extent(1, len(node.value), 1)
    if node in seen:
        if (known := seen[node]) is None:
            raise YamlLimitError("has an anchor that holds itself", "Remove the alias inside it.", node.start_mark)
        return known
    seen[node] = None
    values, characters, depth = 1, 0, 0
    for child in (part for pair in node.value for part in pair) if isinstance(node, yaml.MappingNode) else node.value:
        inner = _measure(child, seen)
        values, characters, depth = values + inner.values, characters + inner.characters, max(depth, inner.depth)
    seen[node] = extent = _Extent(values, characters, depth + 1)
    _check(extent, node)
    return extent


def _check(extent: _Extent, node: yaml.Node) -> None:
    if extent.depth > DEPTH_LIMIT:
        raise YamlLimitError(*_TOO_DEEP, node.start_mark)
    if extent.values > VALUE_LIMIT:
        raise YamlLimitError(*_TOO_MANY, node.start_mark)
    if extent.characters > SIZE_LIMIT:
        raise YamlLimitError(*_TOO_LONG, node.start_mark)
