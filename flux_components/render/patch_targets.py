"""Finds the patches that select no object, which kustomize passes over without a word.

Where it cannot tell, a patch counts as selecting something.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flux_components.render.release import Manifest

Patch = Mapping[str, Any]

_PLAIN_NAME = re.compile(r"(?:[a-z0-9]|\\?[-.])+")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
_REQUIREMENT = re.compile(
    r"\s*(?P<absent>!)?\s*(?P<key>[-\w./]+)\s*"
    r"(?:(?P<sign>==?|!=)\s*(?P<value>[-\w.]*)|(?P<word>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?\s*"
)


@dataclass(frozen=True)
class Candidate:
    """An object that a patch may select. None stands for what is not known."""

    kind: str
    group: str
    name: str
    version: str | None = None
    namespace: str | None = None
    labels: Mapping[str, str] | None = None
    annotations: Mapping[str, str] | None = None
    is_pattern: bool = False
    """Whether `name` is a regular expression for the names that it may have."""

    @classmethod
    def of(cls, item: Manifest) -> "Candidate":
        metadata, (group, _, version) = item["metadata"], item["apiVersion"].rpartition("/")
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        return cls(item["kind"], group, metadata["name"], version, metadata.get("namespace", ""), labels, annotations)


def unmatched(patches: Sequence[Patch], candidates: Sequence[Candidate]) -> Iterator[int]:
    """Their positions. A patch without a target is left to kustomize."""
    earlier = ""
    for index, patch in enumerate(patches):
        target, body = patch["target"], patch["patch"]
        selected = [one for one in candidates if _selects(target, one, earlier)]
        if not selected:
            yield index
        is_sure = target and not target.keys() & {"labelSelector", "annotationSelector"}
        if is_sure and isinstance(body, Mapping) and body.get("$patch") == "delete":
            candidates = [one for one in candidates if one not in selected or one.is_pattern]
        earlier += json.dumps(body, default=str).replace("~1", "/")


def _selects(target: Mapping[str, str], candidate: Candidate, earlier: str) -> bool:
    name = target.get("name", "")
    if candidate.is_pattern:
        has_name = not _PLAIN_NAME.fullmatch(name) or _fits(candidate.name, name.replace("\\", ""))
    else:
        has_name = _fits(name, candidate.name)
    return (
        has_name
        and all(_fits(target.get(key), getattr(candidate, key)) for key in ("kind", "group", "version", "namespace"))
        and _meets(target.get("labelSelector"), candidate.labels, earlier)
        and _meets(target.get("annotationSelector"), candidate.annotations, earlier)
    )


def _fits(pattern: str | None, text: str | None) -> bool:
    # Go has classes such as `[[:alpha:]]`, which Python would read as something else.
    if not pattern or text is None or "[:" in pattern:
        return True
    try:
        return bool(re.fullmatch(pattern, text))
    except re.error:
        return True


def _meets(selector: str | None, marks: Mapping[str, str] | None, earlier: str) -> bool:
    """An `earlier` patch that names a key may have set it."""
    if not selector or marks is None:
        return True
    requirements = map(_REQUIREMENT.fullmatch, _COMMA_OUTSIDE_BRACKETS.split(selector))
    return all(not one or _is_named(one["key"], earlier) or _holds(one, marks) for one in requirements)


def _is_named(key: str, patches: str) -> bool:
    return f'{key}"' in patches


def _holds(requirement: re.Match[str], marks: Mapping[str, str]) -> bool:
    found = marks.get(requirement["key"])
    if requirement["sign"]:
        return (found == requirement["value"]) != (requirement["sign"] == "!=")
    if requirement["word"]:
        return (found in [value.strip() for value in requirement["values"].split(",")]) != (
            requirement["word"] == "notin"
        )
    return (found is None) == bool(requirement["absent"])
