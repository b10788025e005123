"""Flux's dialect of `${name}`, which looks like the shell's and differs from it in many corners."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from flux_components.bounded_yaml import SIZE_LIMIT

DEPTH_LIMIT = 32
"""Of `${...}` within `${...}`."""
TRIMMED_LIMIT = 4096
"""Of the value and the pattern in `${name#pattern}` and `${name%pattern}`, whose cost is quadratic."""

# `:+` and `:?` too give a default in Flux.
_DEFAULTS = ("=", ":=", ":-", ":+", ":?")
_START = re.compile(r"\$[${]")
_HEAD = re.compile(r"#(?P<measured>\w+)|(?P<name>\w+)(?P<operator>:[-=?+]|:(?=[ -~\n])|=|[,^]{1,2}|/[/#%]?|##?|%%?|)")
_ARGUMENT = re.compile(r"(?:(?!\$\{)[^}])++")
_OFFSET = re.compile(r"(?:(?!\$\{)[^:}])++")
_SOUGHT = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^/])++")
_REPLACEMENT = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^}])++")
_ESCAPE = re.compile(r"\$(\$)|\\([/\\])")
_COLONS, _SLASHES, _END = re.compile(":+"), re.compile("/+"), re.compile("}")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,18}")
_MEMBER = r"(\\.|[^\\\]-])(?:-(\\.|[^\\\]-]))?"
_GLOB_PART = re.compile(rf"\[(?P<negated>\^?+)(?P<members>(?:{_MEMBER})++)\]|\\.|[^\[\\]", re.DOTALL)


_check_time: ContextVar[Callable[[], None]] = ContextVar("check_time", default=lambda: None)


class BadExpressionError(Exception):
    """Flux rejects it."""


class LimitError(Exception):
    """Flux may accept it, but it would cost us too much. The text speaks of what is being filled in as "it"."""


@contextlib.contextmanager
def checking_time(check: Callable[[], None]) -> Iterator[None]:
    """Has `check` called before each expression, so that it can stop the work by raising."""
    earlier = _check_time.set(check)
    try:
        yield
    finally:
        _check_time.reset(earlier)


@dataclass(frozen=True)
class Expression:
    name: str
    operator: str
    arguments: tuple["str | Expression", ...] = ()

    @property
    def has_default(self) -> bool:
        return self.operator in _DEFAULTS


Template = Sequence[str | Expression]


def parse(text: str, *, is_lenient: bool = False) -> Template:
    """With `is_lenient`, what Flux would reject stays text."""
    parts: list[str | Expression] = []
    reader = _Reader(text)
    while found := _START.search(text, reader.position):
        parts.append(text[reader.position : found.start()])
        reader.position = found.end()
        try:
            parts.append("$" if found[0] == "$$" else reader.expression())
        except BadExpressionError:
            if not is_lenient:
                raise
            parts.append(text[found.start() : reader.position])
    return [part for part in (*parts, text[reader.position :]) if part]


def expressions(template: Template) -> Iterator[Expression]:
    for part in template:
        if isinstance(part, Expression):
            yield part
            yield from expressions(part.arguments)


def expand(template: Template, values: Mapping[str, str]) -> str:
    """An unset variable is empty."""
    return "".join(_expanded(template, values))


def _expanded(template: Template, values: Mapping[str, str]) -> list[str]:
    texts, size = [], 0
    for part in template:
        if isinstance(part, Expression):
            _check_time.get()()
            part = _apply(part.operator, values.get(part.name, ""), _expanded(part.arguments, values))
        texts.append(part)
        _check_size(size := size + len(part))
    return texts


def _check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise LimitError(f"its variables expand to more than {SIZE_LIMIT // 2**20} MiB")


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self.position = text, 0

    def expression(self, depth: int = 1) -> Expression:
        """Reads on from `${`."""
        if depth > DEPTH_LIMIT:
            raise LimitError(f"its variables are nested more than {DEPTH_LIMIT} deep")
        head = self._take(_HEAD)
        operator, arguments = "length" if head["measured"] else head["operator"], []
        if operator in _DEFAULTS:
            while not self._is_at("}"):
                arguments.append(self._argument(_ARGUMENT, depth))
        elif operator == ":":
            arguments.append(self._argument(_OFFSET, depth))
            if not self._is_at("}"):
                self._take(_COLONS)
                arguments.append(self._argument(_ARGUMENT, depth))
        elif operator.startswith("/"):
            arguments.append(self._argument(_SOUGHT, depth))
            self._take(_SLASHES)
            if not self._is_at("}"):
                arguments.append(self._argument(_REPLACEMENT, depth))
        elif operator.startswith(("#", "%")):
            arguments.append(self._argument(_ARGUMENT, depth))
        self._take(_END)
        return Expression(head["measured"] or head["name"], operator, tuple(arguments))

    def _argument(self, pattern: re.Pattern[str], depth: int) -> str | Expression:
        if self._is_at("${"):
            self.position += 2
            return self.expression(depth + 1)
        text = self._take(pattern)[0]
        return _ESCAPE.sub(r"\1\2", text) if pattern in (_SOUGHT, _REPLACEMENT) else text

    def _is_at(self, text: str) -> bool:
        return self._text.startswith(text, self.position)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if not (found := pattern.match(self._text, self.position)):
            raise BadExpressionError
        self.position = found.end()
        return found


def _apply(operator: str, value: str, arguments: list[str]) -> str:
    match operator, arguments:
        case "length", _:
            return str(len(_bytes(value)))
        case "," | ",," | "^" | "^^", _:
            end = 1 if len(operator) == 1 else len(value)
            change = str.lower if "," in operator else str.upper
            # Go maps each letter to one letter, so it leaves `ß` alone.
            return "".join(new if len(new := change(old)) == 1 else old for old in value[:end]) + value[end:]
        case ":", _:
            return _slice(value, arguments)
        case "#" | "##", [pattern]:
            return _trim(value, pattern, is_greedy=operator == "##")
        case "%" | "%%", [pattern]:
            rest = _trim(value[::-1], pattern[::-1], is_greedy=operator == "%%")
            return _STRAY_BYTE.sub("\N{REPLACEMENT CHARACTER}", rest)[::-1]
        case "/" | "//", [old, *rest]:
            new, times = "".join(rest), value.count(old) if operator == "//" else 1
            _check_size(times * len(new))
            return value.replace(old, new, times)
        case "/#", [old, new] if value.startswith(old):
            return new + value.removeprefix(old)
        case "/%", [old, new] if value.endswith(old):
            return value.removesuffix(old) + new
    return value or ("".join(arguments) if operator in _DEFAULTS else "")


def _slice(value: str, arguments: list[str]) -> str:
    if not all(map(_WHOLE_NUMBER.fullmatch, arguments)):
        return value
    content, start = _bytes(value), int(arguments[0])
    start = max(len(content) + start, 0) if start < 0 else start
    end = start + int(arguments[1]) if arguments[1:] else len(content)
    if end < min(start, len(content)):
        raise BadExpressionError
    return _text(content[start:end])


def _trim(value: str, glob: str, *, is_greedy: bool) -> str:
    if max(len(value), len(glob)) > TRIMMED_LIMIT:
        raise LimitError(f"it trims a variable, and that or its pattern is longer than {TRIMMED_LIMIT}")
    if not (pattern := _compile(glob)):
        return value
    content = _bytes(value)
    ends = range(len(content), 0, -1) if is_greedy else range(1, len(content) + 1)
    return _text(content[next((end for end in ends if pattern.fullmatch(_text(content[:end]))), 0) :])


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _text(content: bytes) -> str:
    """Flux cuts bytes. Half a character makes the YAML unreadable, here as there."""
    return content.decode(errors="surrogateescape")


def _compile(glob: str) -> re.Pattern[str] | None:
    """None for a pattern that Go cannot read, and that so matches nothing."""
    chunks, position = [""], 0
    while position < len(glob):
        if not (part := _GLOB_PART.match(glob, position)):
            return None
        position = part.end()
        if part[0] == "*":
            chunks.append("")
        elif part["members"]:
            ranges = [(low[-1], (high or low)[-1]) for low, high in re.findall(_MEMBER, part["members"], re.DOTALL)]
            members = "|".join(f"[{re.escape(low)}-{re.escape(high)}]" for low, high in ranges if low <= high)
            chunks[-1] += f"(?{'!' if part['negated'] else '='}{members or '(?!)'})."
        else:
            chunks[-1] += "." if part[0] == "?" else re.escape(part[0][-1])
    # Atomic groups, so that many stars cannot make it backtrack for ever.
    middle = "".join(f"(?>.*?{chunk})" for chunk in chunks[1:-1])
    return re.compile(chunks[0] + middle + (f".*{chunks[-1]}" if chunks[1:] else ""), re.DOTALL)
