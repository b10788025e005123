"""Rewrites a file so that only the lines of what differs change, however another tool has laid out the rest."""

import difflib
import functools
import hashlib
import json
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from flux_components import bounded_yaml

_ORIGIN_LINE = "# Holds the objects of sha256:"
_ORIGIN = re.compile(rf"^{_ORIGIN_LINE}([0-9a-f]{{64}})".encode(), re.MULTILINE)
_OUR_COMMENT = re.compile(
    rf"^(# (This manifest was generated|Flux Version:|Components:|Written by the stack)|{_ORIGIN_LINE}).*\n?",
    re.MULTILINE,
)
_SEPARATOR = re.compile(r"^---[ \t]*\n", re.MULTILINE)
_HEADER = re.compile(r"\A(?:#.*\n|---\n)*")
_DASH = re.compile(r"( *)-(?: |$)")
_OPENING = re.compile(r":( +#.*| *)$")


class _Block(NamedTuple):
    """A value, and the lines that spell it."""

    value: Any
    lines: list[str]

    @property
    def indent(self) -> int:
        return next((_indent(line) for line in self.lines if _has_content(line)), 0)


# One run plans the same files several times.
@functools.lru_cache(maxsize=4)
def rewritten(present: bytes, wanted: bytes) -> bytes:
    """The header and the objects of `wanted`, in the text and the order of `present` wherever the two agree."""
    try:
        old = _documents(_OUR_COMMENT.sub("", present.decode("utf-8-sig").replace("\r\n", "\n")))
    except (ValueError, bounded_yaml.YamlError):
        return wanted
    header: str = _HEADER.findall(wanted.decode())[0]
    new = _documents(wanted.decode().removeprefix(header))
    text = header + "---\n".join(_document(old.get(key), new[key]) for key in _in_old_order(list(old), list(new)))
    line_end = "\r\n" if b"\r\n" in present else "\n"
    if text.replace("\n", line_end).encode() != wanted:
        text += f"{_ORIGIN_LINE}{digest_of(wanted)}\n"
    return text.replace("\n", line_end).encode()


def digest_of(content: bytes) -> str:
    """Of the file as it was rendered, which is how a stack's state knows it."""
    return found[1].decode() if (found := _ORIGIN.search(content)) else hashlib.sha256(content).hexdigest()


def _documents(text: str) -> dict[Hashable, _Block]:
    """Raises ValueError if they are not set apart by lines that hold only `---`."""
    pieces = (piece.removesuffix("\n").split("\n") for piece in _SEPARATOR.split(text))
    found: dict[Hashable, _Block] = {}
    items = bounded_yaml.load(text)
    for item, lines in zip(items, (lines for lines in pieces if any(map(_has_content, lines))), strict=True):
        match item:
            case {"kind": str(kind), "metadata": {"name": str(name)} as metadata}:
                found[kind, str(metadata.get("namespace")), name] = _Block(item, lines)
    return found


def _document(old: _Block | None, new: _Block) -> str:
    """Lines are told apart by their indentation alone, so the result is read back before it is trusted."""
    kept = "\n".join(_merged(old, new)) + "\n" if old else ""
    try:
        is_right = _spelt(bounded_yaml.load(kept)) == _spelt([new.value])
    except bounded_yaml.YamlError:
        is_right = False
    return kept if is_right else "\n".join(new.lines) + "\n"


def _merged(old: _Block, new: _Block) -> list[str]:
    if old.value == new.value:
        return old.lines
    before, after = _entries(old), _entries(new)
    if not before or not after or type(old.value) is not type(new.value):
        return _shifted(new, old.indent)
    pairs = _paired_fields(old, new, before, after) if isinstance(old.value, dict) else _paired_items(before, after)
    return [line for was, now in pairs for line in (_entry(was, now) if was else _shifted(now, old.indent))]


def _entries(block: _Block) -> list[_Block]:
    """The fields or the items, each with the comments above it. Empty if it is not laid out as one to a line."""
    if not isinstance(block.value, dict | list):
        return []
    is_list, indent, lines = isinstance(block.value, list), block.indent, block.lines
    starts: list[int] = []
    for index, line in enumerate(lines):
        if _has_content(line) and _indent(line) == indent and bool(_DASH.match(line)) == is_list:
            if not is_list and line.lstrip().startswith("{"):
                return []
            while index and lines[index - 1].startswith(" " * indent + "#"):
                index -= 1
            starts.append(index if starts else 0)
    values = list(block.value.values() if isinstance(block.value, dict) else block.value)
    if len(starts) != len(values):
        return []
    ends = [*starts[1:], len(lines)]
    return [_Block(value, lines[start:end]) for value, start, end in zip(values, starts, ends, strict=False)]


def _paired_fields(
    old: _Block, new: _Block, before: list[_Block], after: list[_Block]
) -> Iterator[tuple[_Block | None, _Block]]:
    was, now = dict(zip(old.value, before, strict=True)), dict(zip(new.value, after, strict=True))
    return ((was.get(key), now[key]) for key in _in_old_order(list(was), list(now)))


def _paired_items(before: list[_Block], after: list[_Block]) -> Iterator[tuple[_Block | None, _Block]]:
    def name(item: _Block) -> str:
        return _spelt(item.value.get("name", item.value) if isinstance(item.value, dict) else item.value)

    matcher = difflib.SequenceMatcher(None, [*map(name, before)], [*map(name, after)], autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        counterparts = iter(before[old_start:old_end])
        yield from ((next(counterparts, None), item) for item in after[new_start:new_end])


def _entry(old: _Block, new: _Block) -> list[str]:
    """One field or item, with its key or its dash."""
    if old.value == new.value:
        return old.lines
    first = next(index for index, line in enumerate(old.lines) if _has_content(line))
    comments, (opening, *rest) = old.lines[:first], old.lines[first:]
    if isinstance(old.value, dict) and isinstance(new.value, dict) and _DASH.match(opening):
        inner = _merged(_without_dash(old.value, opening, *rest), _without_dash(new.value, *new.lines))
        return [*comments, " " * old.indent + "-" + inner[0][old.indent + 1 :], *inner[1:]]
    is_nested = all(isinstance(item.value, dict | list) and item.value for item in (old, new))
    if is_nested and type(old.value) is type(new.value) and _OPENING.search(opening) and not _DASH.match(opening):
        return [*comments, opening, *_merged(_Block(old.value, rest), _Block(new.value, new.lines[1:]))]
    return [*comments, *_shifted(new, old.indent)]


def _in_old_order(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Any]:
    """Each that is new follows what it follows in `new`."""
    order = [key for key in old if key in new]
    for index, key in enumerate(new):
        if key not in order:
            order.insert(order.index(new[index - 1]) + 1 if index else 0, key)
    return order


def _without_dash(value: Any, opening: str, *rest: str) -> _Block:
    return _Block(value, [opening.replace("-", " ", 1), *rest])


def _shifted(block: _Block, indent: int) -> list[str]:
    margin = block.indent
    return [line and " " * indent + line[margin:] for line in block.lines]


def _has_content(line: str) -> bool:
    return line.lstrip(" ")[:1] not in ("", "#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _spelt(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
