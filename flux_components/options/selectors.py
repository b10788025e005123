"""The `target` by which a patch or a rule picks objects."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from flux_components.options import scalars
from flux_components.options.inputs import refuse_unknown

_PATTERNS = ("group", "version", "kind", "name", "namespace")
_SELECTORS = {"labelSelector": "labels", "annotationSelector": "annotations"}
_REQUIREMENT = re.compile(
    r"\s*(?P<absent>!)?\s*(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==|!=|=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?\s*(?:,|$)"
)


def target(argument: str, value: Any) -> dict[str, str]:
    fields = {name: scalars.text(f"{argument}.{name}", text) for name, text in scalars.mapping(argument, value).items()}
    refuse_unknown(argument, fields, (*_PATTERNS, *_SELECTORS))
    return fields


def _matches(pattern: str, text: str) -> bool | None:
    try:
        return bool(re.fullmatch(pattern, text))
    except re.error:
        return None


def selects(
    chosen: Mapping[str, Any], item: Mapping[str, Any], matches: Callable[[str, str], bool | None] = _matches
) -> bool | None:
    """None if that turns on a pattern or a selector that cannot be read."""
    metadata, (group, _, version) = item["metadata"], item["apiVersion"].rpartition("/")
    texts = (group, version, item["kind"], metadata["name"], metadata.get("namespace") or "")
    verdicts = [
        *(matches(str(chosen[name]), text) for name, text in zip(_PATTERNS, texts, strict=True) if chosen.get(name)),
        *(_meets(str(chosen[name]), metadata.get(of) or {}) for name, of in _SELECTORS.items() if chosen.get(name)),
    ]
    return False if False in verdicts else None if None in verdicts else True


def _meets(selector: str, marks: Mapping[str, str]) -> bool | None:
    position, is_met = 0, True
    while position < len(selector):
        if not (found := _REQUIREMENT.match(selector, position)):
            return None
        position, value = found.end(), marks.get(found["key"])
        if operator := found["sign"] or found["word"]:
            listed = [one.strip() for one in (found["value"] or found["values"] or "").split(",")]
            is_met &= (value in listed) != (operator in ("!=", "notin"))
        else:
            is_met &= (value is None) == bool(found["absent"])
    return is_met
