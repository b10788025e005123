"""YAML as go-yaml v2 writes and reads it. Flux substitutes between the two, so the quotes decide what arrives."""

import base64
import io
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from flux_components import bounded_yaml
from flux_components.bounded_yaml import CORE_TAG, YamlError
from flux_components.render.field_paths import spelt

# go-yaml is a port of libyaml, and folds lines at the same places.
_EMITTER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_WORDS: dict[str, Any] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: math.inf for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,64}|0[oO][0-7]{1,64}|0[bB][01]{1,64}|(0[0-7]{0,64})|[1-9][0-9]{0,20})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_DATE_OR_BASE_60 = re.compile(
    r"\d{4}-\d\d?-\d\d?([Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)| \d\d?:\d\d?:\d\d?(\.\d+)?)?"
    r"|[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?",
    re.ASCII,
)
# Versions of libyaml differ on these.
_ESCAPED = re.compile("[\t\x85\U00010000-\U0010ffff]")


def dump(value: Any, *, width: int = 80) -> str:
    text = io.StringIO()
    emitter = _EMITTER(text, width=width, allow_unicode=True)
    start, end = (yaml.StreamStartEvent(), yaml.DocumentStartEvent()), (yaml.DocumentEndEvent(), yaml.StreamEndEvent())
    for event in (*start, *_events(value), *end):
        emitter.emit(event)
    return text.getvalue()


def load(content: str | bytes) -> Any:
    """The first document, as it is once Flux has made JSON of it. Raises `YamlError`."""
    documents = bounded_yaml.compose(content)
    return _value(documents[0]) if documents else None


def number(value: float) -> int | float:
    """JSON has one kind of number, and Go writes 1.0 as 1."""
    return int(value) if value.is_integer() and abs(value) < 1e21 else value


def _events(value: Any) -> Iterator[yaml.Event]:
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key in sorted(value):
            yield _scalar(key)
            yield from _events(value[key])
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for inner in value:
            yield from _events(inner)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def _scalar(value: Any) -> yaml.Event:
    style = None
    if isinstance(value, str):
        if _ESCAPED.search(value) or value == "<<" or _plain(value) is not value or _DATE_OR_BASE_60.fullmatch(value):
            style = '"'
        elif "\n" in value:
            style = "|"
    return yaml.ScalarEvent(None, None, (True, True), spelt(value), style=style)


def _plain(text: str) -> Any:
    """What a scalar without quotes means."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    if (found := _INTEGER.fullmatch(digits)) and -(2**63) <= (whole := int(digits, 8 if found[2] else 0)) < 2**64:
        return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(fraction := float(digits)):
        return number(fraction)
    return text


def _value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_value(inner) for inner in node.value]
    if isinstance(node, yaml.MappingNode):
        return dict(pair for key, inner in node.value for pair in _pairs(key, _value(inner)))
    if node.tag == f"{CORE_TAG}binary":
        try:
            return base64.b64decode(node.value).decode(errors="replace")
        except ValueError:
            raise YamlError("has binary data that is not base64", "Correct it.") from None
    # A node does not say whether its tag was written out, but that takes room before the value.
    is_tagged = node.end_mark.column - node.start_mark.column > len(node.value) > 0
    is_text = getattr(node, "style", None) or not node.tag.startswith(CORE_TAG)
    value = node.value if is_text or (is_tagged and node.tag == f"{CORE_TAG}str") else _plain(node.value)
    if isinstance(value, float) and not math.isfinite(value):
        raise YamlError("has a number that JSON lacks", "Put it in quotes.")
    return value


def _pairs(key: yaml.Node, value: Any) -> list[tuple[str, Any]]:
    if key.tag == f"{CORE_TAG}merge":
        merged = value if isinstance(value, list) else [value]
        if all(isinstance(inner, dict) for inner in merged):
            return [pair for inner in reversed(merged) for pair in inner.items()]
    elif isinstance(name := _value(key), str | int | float):
        return [(spelt(name), value)]
    raise YamlError("has a key that is not text", "Put it in quotes.")
